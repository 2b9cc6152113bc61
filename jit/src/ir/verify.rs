//! Checks a graph's invariants:
//!
//! - Each block ends in its one terminator, whose successors name it as a predecessor.
//! - No edge is critical, and a loop is entered only through its header's first predecessor.
//! - A phi has one argument of its own kind for each predecessor.
//! - A definition dominates its uses, those in frame states included, and no alias is left.
//! - Whatever can deoptimize or stop has a state, which describes each removed object that it names.

use cranelift_entity::SecondaryMap;

use super::{Block, Cfg, Graph, Op, Test, Value};

pub fn verify(graph: &Graph, cfg: &Cfg) -> Result<(), String> {
    let dominators = cfg.dominators(graph);
    let mut places = SecondaryMap::<Value, Option<(Block, usize)>>::new();
    for &block in &cfg.order {
        graph.blocks[block].phis.iter().for_each(|&phi| places[phi] = Some((block, 0)));
        graph.blocks[block].insts.iter().zip(1..).for_each(|(&inst, index)| places[inst] = Some((block, index)));
    }
    let is_available = |value: Value, block: Block, index: usize| match places[value] {
        Some((home, position)) if home == block => position < index,
        Some((home, _)) => cfg.dominates(&dominators, home, block),
        None => graph[value].op.is_floating(),
    };

    for &block in &cfg.order {
        let data = &graph.blocks[block];
        let require = |holds: bool, value: Value, rule: &str| match holds {
            true => Ok(()),
            false => Err(format!("b{}, {:?}: {rule}", cfg.position(block), graph[value].op)),
        };
        let last = data.insts.last().copied().unwrap_or_default();
        require(graph[last].op.is_terminator(), last, "the block has no terminator")?;
        let successors = match graph[last].op {
            Op::Jump => 1,
            Op::Branch(_) | Op::Try => 2,
            Op::Switch(_) => data.succs.len(),
            _ => 0,
        };
        require(data.succs.len() == successors, last, "it has the wrong number of successors")?;
        for &next in &data.succs {
            let preds = &graph.blocks[next].preds;
            require(preds.contains(&block), last, "a successor does not name it")?;
            require(preds.len() == 1 || graph[last].op == Op::Jump, last, "an edge is critical")?;
        }
        for (index, &pred) in data.preds.iter().enumerate() {
            require(graph.blocks[pred].succs.contains(&block), last, "a predecessor does not name it")?;
            let is_inside = cfg.loop_headed_by(block).map(|it| cfg.contains(it, pred));
            require(is_inside.is_none_or(|it| it == (index > 0)), last, "the loop has not just one way in")?;
        }
        for &phi in &data.phis {
            require(graph[phi].op == Op::Phi && graph[phi].block == block, phi, "it is no phi of this block")?;
            require(graph[phi].args.len() == data.preds.len(), phi, "it has the wrong number of arguments")?;
            for (&arg, &pred) in graph[phi].args.iter().zip(&data.preds) {
                require(is_available(arg, pred, usize::MAX), phi, "an argument is not available")?;
                require(graph[arg].ty.kind == graph[phi].ty.kind, phi, "an argument is of another kind")?;
            }
        }
        for (&value, index) in data.insts.iter().zip(1..) {
            use Op::*;
            let inst = &graph[value];
            require(inst.block == block, value, "it names another block")?;
            require(!matches!(inst.op, Phi | Alias(_)) && !inst.op.is_floating(), value, "it belongs in no block")?;
            require(inst.op.is_terminator() == (value == last), value, "a terminator is not last")?;
            for &arg in &inst.args {
                require(is_available(arg, block, index), value, "an argument is not available")?;
                require(graph[arg].op != Virtual, value, "an argument was removed")?;
            }
            if let Guard(Test::LessOrEqual, ..) | Branch(Test::LessOrEqual) | Select(Test::LessOrEqual) = inst.op {
                require(!graph[inst.args[0]].ty.is_integer(), value, "that test is for floats")?;
            }
            let allocates = matches!(inst.op, New(_) | NewArray(_) | Box { .. });
            let stops = matches!(inst.op, Guard(..) | Deoptimize(_) | Poll | StackCheck | MonitorEnter);
            require(inst.state.is_some() || !(allocates || stops || inst.op.is_call()), value, "it has no state")?;
            let Some(state) = inst.state else { continue };
            for used in graph.state_values(state) {
                require(is_available(used, block, index), value, "a value of its state is not available")?;
                let is_described = || graph.states[state].removed.iter().any(|it| it.name == used);
                require(graph[used].op != Virtual || is_described(), value, "a removed object is not described")?;
            }
        }
    }
    Ok(())
}
