//! Removes a store that a later one in its block overwrites before anything can see it.

use super::Unit;
use crate::ir::{Access, Op, Value};

/// How many later stores are remembered.
const WINDOW: usize = 16;

/// Whether it changed the graph.
pub fn run(Unit { graph, cfg, .. }: &mut Unit) -> bool {
    let mut has_changed = false;
    for &block in &cfg.order {
        let (mut later, mut dead) = (Vec::<(Access, &[Value])>::new(), Vec::new());
        for &inst in graph.blocks[block].insts.iter().rev() {
            let data = &graph.insts[inst];
            match data.op {
                Op::Store(access) if access.is_simple() => {
                    let place = (access, &data.args[..access.operands()]);
                    if later.contains(&place) {
                        dead.push(inst);
                    } else if later.len() < WINDOW {
                        later.push(place);
                    }
                }
                Op::Load(access) if access.is_simple() => later.retain(|it| !it.0.is_same_place(access)),
                Op::Binary(_) | Op::Unary(_) | Op::Select(_) | Op::ArrayLength | Op::ClassOf => {}
                // The interpreter, a callee or another thread may look.
                _ => later.clear(),
            }
        }
        graph.blocks[block].insts.retain(|inst| !dead.contains(inst));
        has_changed |= !dead.is_empty();
    }
    has_changed
}
