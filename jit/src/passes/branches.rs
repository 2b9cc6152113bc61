//! Turns a branch that only chooses between values into a select, unless it is easy to predict.

use super::Unit;
use crate::ir::{Binary, Block, Cfg, Graph, Kind, Op, Test, Unary, Value};

/// A branch whose rarer side has less than this share is predicted well, and does not wait for its condition.
const MIN_SHARE: f32 = 0.12;
/// The most operations and selects that may take a branch's place.
const MAX_COST: usize = 4;

/// Whether it changed the graph.
pub fn run(unit: &mut Unit) -> bool {
    let converted = unit.cfg.order.iter().rev().filter(|&&block| convert(&mut unit.graph, block).is_some()).count();
    if converted > 0 {
        unit.cfg = Cfg::new(&mut unit.graph);
    }
    converted > 0
}

/// Whether an instruction is quick, and safe to run where its block would not have.
fn is_cheap(graph: &Graph, inst: Value) -> bool {
    match graph[inst].op {
        Op::Binary(op) => {
            !matches!(op, Binary::Div | Binary::Rem | Binary::MulHigh | Binary::UnsignedMulHigh)
                && graph[inst].ty.is_integer()
        }
        Op::Unary(Unary::Negate | Unary::SignExtend(_) | Unary::Convert(_)) => {
            graph[inst].ty.is_integer() && graph[graph[inst].args[0]].ty.is_integer()
        }
        Op::Select(test) => !matches!(test, Test::Exactly(_)),
        _ => false,
    }
}

fn convert(graph: &mut Graph, block: Block) -> Option<()> {
    let branch = graph.terminator(block);
    let Op::Branch(test @ (Test::Equal | Test::Less | Test::LessOrEqual | Test::Below)) = graph[branch].op else {
        return None;
    };
    let [yes, no] = graph.blocks[block].succs[..] else { return None };
    let [merge] = graph.blocks[yes].succs[..] else { return None };
    (graph.blocks[no].succs[..] == [merge]).then_some(())?;
    let work = [yes, no].into_iter().flat_map(|side| graph.blocks[side].insts.iter().copied());
    let work: Vec<Value> = work.filter(|&inst| !matches!(graph[inst].op, Op::Jump | Op::Checkpoint)).collect();
    let [from_yes, from_no] = [yes, no].map(|side| graph.blocks[merge].preds.iter().position(|&pred| pred == side));
    let (from_yes, from_no) = (from_yes?, from_no?);
    let phis = graph.blocks[merge].phis.iter().copied();
    let choices: Vec<Value> = phis.filter(|&phi| graph[phi].args[from_yes] != graph[phi].args[from_no]).collect();

    let is_constant =
        |phi: Value| [from_yes, from_no].iter().all(|&side| graph.constant(graph[phi].args[side]).is_some());
    let [often, seldom] =
        [f32::max, f32::min].map(|pick| pick(graph.blocks[yes].frequency, graph.blocks[no].frequency));
    let is_unpredictable = seldom >= MIN_SHARE * (often + seldom) || choices.iter().all(|&phi| is_constant(phi));
    // There is no conditional move of a float.
    let is_movable = |&phi: &Value| !matches!(graph.kind(phi), Kind::Float | Kind::Double);
    let is_small = work.len() + choices.len() <= MAX_COST && work.iter().all(|&inst| is_cheap(graph, inst));
    (is_unpredictable && is_small && choices.iter().all(is_movable)).then_some(())?;

    graph.blocks[block].insts.pop();
    for inst in work {
        // Its range was found under the branch's condition.
        (graph[inst].block, graph[inst].ty) = (block, crate::ir::Type::of(graph.kind(inst)));
        graph.blocks[block].insts.push(inst);
    }
    for phi in choices {
        let args = [graph[branch].args[0], graph[branch].args[1], graph[phi].args[from_yes], graph[phi].args[from_no]];
        graph[phi].args[from_yes] = graph.append(block, Op::Select(test), &args, graph[phi].ty, None);
    }
    graph.append(block, Op::Jump, &[], crate::ir::Type::VOID, None);
    graph.blocks[block].succs = [merge].into_iter().collect();
    graph.blocks[merge].preds[from_yes] = block;
    graph.remove_pred(no, merge);
    Some(())
}
