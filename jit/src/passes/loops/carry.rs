//! Carries a value that a loop stores round to the load that reads it back, in a register.
//!
//! Reading back a store takes several cycles, and each iteration waits for the last: a position in a
//! buffer, a sum in a field, the left neighbour in a table. The stores stay, so memory is always current.

use cranelift_entity::SecondaryMap;
use rjit_abi::frames::Reason;

use super::counted::{Counted, split_constant};
use super::hoist::subject;
use super::{Shape, Wager, Writer};
use crate::ir::{Access, Block, Cfg, Graph, Op, Order, Place, Test, Type, Value};
use crate::vm::{Storage, Vm};

const MIN_TRIPS: f32 = 4.0;
/// Each takes a register.
const MAX_FIELDS: usize = 4;
/// A field is carried if at least this share of the iterations store it, and at most that share may lose it.
const MIN_STORED: f32 = 0.5;
const MAX_LOST: f32 = 0.05;

/// Returns the number of loads removed.
pub fn carry_stores(graph: &mut Graph, vm: &dyn Vm) -> usize {
    let cfg = Cfg::new(graph);
    let dominators = cfg.dominators(graph);
    let mut removed = 0;
    for shape in Shape::worthwhile(graph, &cfg) {
        if shape.is_innermost() && shape.trips(graph) >= MIN_TRIPS {
            removed += carry_elements(graph, vm, &shape, &dominators).unwrap_or(0);
            removed +=
                hot_fields(graph, &shape).into_iter().map(|load| carry_field(graph, &shape, load)).sum::<usize>();
        }
    }
    if removed > 0 {
        graph.resolve_aliases();
    }
    removed
}

/// Whether the object can be read before the loop: no test in the loop is what makes that safe.
fn is_readable(graph: &Graph, shape: &Shape, object: Value) -> bool {
    let is_about = |&arg: &Value| subject(graph, arg) == subject(graph, object);
    let tests =
        |inst: Value| matches!(graph[inst].op, Op::Guard(..) | Op::Branch(_)) && graph[inst].args.iter().any(is_about);
    shape.is_invariant(graph, object) && (graph[object].op.is_floating() || !shape.insts(graph).any(tests))
}

fn may_change(op: Op, access: Access) -> bool {
    match op {
        Op::Leaf(_) if access.place != Place::Element => false,
        _ => op.clobbers_memory() || matches!(op, Op::Store(other) if other.is_same_place(access)),
    }
}

/// A load of each field that is worth carrying.
fn hot_fields(graph: &Graph, shape: &Shape) -> Vec<Value> {
    let mut chosen = Vec::<Value>::new();
    for load in shape.insts(graph) {
        let Op::Load(access @ Access { place: Place::Field(_) | Place::Static(_), order: Order::Plain, .. }) =
            graph[load].op
        else {
            continue;
        };
        let (object, mut stored, mut lost) = (graph[load].args[0], 0.0, 0.0);
        let is_chosen = chosen.iter().any(|&it| graph[it].op == graph[load].op && graph[it].args[0] == object);
        if is_chosen
            || chosen.len() == MAX_FIELDS
            || access.storage == Storage::Reference
            || !shape.is_invariant(graph, object)
        {
            continue;
        }
        for inst in shape.insts(graph).filter(|&it| may_change(graph[it].op, access)) {
            let is_own = graph[inst].op == Op::Store(access) && graph[inst].args[0] == object;
            *(if is_own { &mut stored } else { &mut lost }) += graph.blocks[graph[inst].block].frequency;
        }
        let iterations = graph.blocks[shape.header].frequency;
        if stored >= MIN_STORED * iterations && lost <= MAX_LOST * iterations && is_readable(graph, shape, object) {
            chosen.push(load);
        }
    }
    chosen
}

/// Follows the field's value through the loop. Where a path has lost it, it is read again before that path merges.
fn carry_field(graph: &mut Graph, shape: &Shape, load: Value) -> usize {
    let (Op::Load(access), object) = (graph[load].op, graph[load].args[0]) else { unreachable!("it is a load") };
    let (ty, mut removed) = (Type::stored(access.storage), 0);
    let mut at_end = SecondaryMap::<Block, Option<Value>>::new();
    let leaving = |graph: &mut Graph, at_end: &SecondaryMap<Block, Option<Value>>, block: Block| {
        at_end[block].unwrap_or_else(|| Writer { graph, block }.add(Op::Load(access), &[object], ty, None))
    };
    let first = leaving(graph, &at_end, shape.preheader);
    let carried = graph.add_phi(shape.header, &[first], ty);
    for &block in shape.blocks() {
        let mut current = match graph.blocks[block].preds.clone()[..] {
            _ if block == shape.header => Some(carried),
            [only] => at_end[only],
            ref preds => {
                let inputs: Vec<Value> = preds.iter().map(|&pred| leaving(graph, &at_end, pred)).collect();
                Some(graph.add_phi(block, &inputs, ty))
            }
        };
        for inst in graph.blocks[block].insts.clone() {
            let is_own = graph[inst].args.first() == Some(&object);
            match (graph[inst].op, current) {
                (Op::Load(it), Some(value)) if it == access && is_own => {
                    graph.alias(inst, value);
                    removed += 1;
                }
                (Op::Load(it), None) if it == access && is_own => current = Some(inst),
                (Op::Store(it), _) if it == access && is_own => current = Some(graph[inst].args[1]),
                (op, _) if may_change(op, access) => current = None,
                _ => {}
            }
        }
        at_end[block] = current;
    }
    for &latch in &graph.blocks[shape.header].preds.clone()[1..] {
        let value = leaving(graph, &at_end, latch);
        graph[carried].args.push(value);
    }
    removed
}

/// The last store of an iteration may be what the next reads before it stores anything.
fn carry_elements(
    graph: &mut Graph,
    vm: &dyn Vm,
    shape: &Shape,
    dominators: &SecondaryMap<Block, Block>,
) -> Option<usize> {
    let counted = Counted::of(graph, shape)?;
    let wager = Wager::before(graph, vm, shape, Reason::LoopPredicate).filter(|wager| wager.losses == 0)?;
    let insts: Vec<Value> = shape.insts(graph).collect();
    let mut removed = 0;
    for (position, &load) in insts.iter().enumerate() {
        let Op::Load(access @ Access { place: Place::Element, order: Order::Plain, .. }) = graph[load].op else {
            continue;
        };
        let changes = |inst: &&Value| may_change(graph[**inst].op, access);
        let Some(&store) = insts.iter().rfind(changes).filter(|&&it| graph[it].op == Op::Store(access)) else {
            continue;
        };
        let (array, [read, written]) =
            (graph[load].args[0], [load, store].map(|it| split_constant(graph, graph[it].args[1])));
        let is_read_back = graph[store].args[0] == array
            && read.0 == written.0
            && counted.stride(graph, shape, read.0) == Some(written.1 - read.1)
            && access.storage.size() >= 4
            && access.storage != Storage::Reference;
        if is_read_back
            && !insts[..position].iter().any(|inst| changes(&inst))
            && shape.always_runs(graph, dominators, graph[store].block)
            && is_readable(graph, shape, array)
            && let Some(wager) = wager.on_bounds(graph, vm, (shape, dominators), graph[load].block)
        {
            let (ty, stored, start) = (Type::stored(access.storage), graph[store].args[2], counted.first(graph));
            let mut out = Writer { graph, block: shape.preheader };
            let index = out.graph[load].args[1];
            let index = counted.value_at(&mut out, shape, index, start);
            let length = out.add(Op::ArrayLength, &[array], Type::NATURAL, None);
            out.guard(wager, Test::Below, [index, length], true);
            let first = out.add(Op::Load(access), &[array, index], ty, None);
            let carried = graph.add_phi(shape.header, &[first, stored], ty);
            graph.alias(load, carried);
            removed += 1;
        }
    }
    Some(removed)
}
