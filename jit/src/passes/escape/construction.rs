//! Which classes have an object that can be met while its final fields are still being set.

use hashbrown::HashSet;

use crate::ir::{Access, Cfg, Graph, Op, Place, Value};
use crate::vm::{ClassId, Vm};

/// The classes whose fields the graph stores, or whose constructors it calls, on an object that may have other names.
pub fn unfinished_classes(graph: &Graph, cfg: &Cfg, vm: &dyn Vm) -> HashSet<ClassId> {
    let (mut classes, mut shared) = (HashSet::new(), HashSet::<Value>::new());
    let blocks = cfg.order.iter().map(|&block| &graph.blocks[block]);
    for inst in blocks.flat_map(|block| block.phis.iter().chain(&block.insts)).map(|&value| &graph[value]) {
        let (written, passed) = match (inst.op, &inst.args[..]) {
            (Op::Store(Access { place: Place::Field(holder), .. }), [object, rest @ ..]) => {
                (Some((holder, *object)), rest)
            }
            (Op::Call, args @ [callee, object, ..]) => match graph[*callee].op {
                Op::Method(method) if vm.method(method).name == "<init>" => {
                    (Some((vm.method(method).holder, *object)), args)
                }
                _ => (None, args),
            },
            (Op::Load(_) | Op::Guard(..) | Op::Branch(_) | Op::ClassOf, _) => continue,
            (_, args) => (None, args),
        };
        let has_one_name =
            |object| matches!(graph[object].op, Op::New(_) | Op::Parameter(_)) && !shared.contains(&object);
        classes.extend(written.filter(|&(_, object)| !has_one_name(object)).map(|(holder, _)| holder));
        shared.extend(passed.iter().filter(|&&value| graph[value].ty.is_reference()));
    }
    classes
}
