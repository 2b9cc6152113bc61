//! Switches, as trees of comparisons that are balanced by the profile, with jump tables where those would be deep.
//!
//! A few well-predicted branches are cheaper than one indirect jump.

use cranelift_codegen::cursor::Cursor;
use cranelift_codegen::ir::condcodes::IntCC;
use cranelift_codegen::ir::types::I32;
use cranelift_codegen::ir::{self as clif, InstBuilder, JumpTableData};

use super::Lowering;
use crate::ir::Value;

/// A table pays from this many comparisons on an average path, and may have this many entries for each run.
const TABLE_DEPTH: f32 = 3.8;
const MAX_TABLE_SPARSENESS: i64 = 12;

/// Consecutive keys with one target. The runs of a switch cover every key that can come.
#[derive(Clone, Copy)]
struct Run {
    first: i64,
    arm: u32,
    weight: f32,
}

impl Lowering<'_> {
    pub(super) fn switch(&mut self, key: Value, cases: &[(i32, u32)]) {
        let (ty, succs) = (self.graph[key].ty, &self.graph.blocks[self.block].succs);
        let mut runs = vec![Run { first: ty.low, arm: 0, weight: 0.0 }];
        let cases =
            cases.iter().map(|&(case, arm)| (i64::from(case), arm)).filter(|case| (ty.low..=ty.high).contains(&case.0));
        for (first, arm) in cases.flat_map(|(case, arm)| [(case, arm), (case + 1, 0)]).filter(|run| run.0 <= ty.high) {
            runs.pop_if(|last| last.first == first);
            runs.extend(runs.last().is_none_or(|last| last.arm != arm).then_some(Run { first, arm, weight: 0.0 }));
        }
        let mut shares = vec![0.0; succs.len()];
        runs.iter().for_each(|run| shares[run.arm as usize] += 1.0);
        let floor = self.graph.blocks[self.block].frequency.max(1e-20) * 0.01 / runs.len() as f32;
        for run in &mut runs {
            run.weight = self.graph.blocks[succs[run.arm as usize]].frequency / shares[run.arm as usize] + floor;
        }
        let key = self.get(key);
        self.search(key, &runs);
    }

    fn arm(&mut self, run: Run) -> clif::Block {
        self.block_for(self.graph.blocks[self.block].succs[run.arm as usize])
    }

    fn search(&mut self, key: clif::Value, runs: &[Run]) {
        let total: f32 = runs.iter().map(|run| run.weight).sum();
        let depth: f32 = runs.iter().map(|run| run.weight / total * (total / run.weight).log2()).sum();
        let (condition, pivot, sides) = match *runs {
            [only] => {
                let target = self.arm(only);
                return self.jump_to(target, &[]);
            }
            [below, one, above] if below.arm == above.arm && above.first == one.first + 1 => {
                (IntCC::Equal, one.first, [&runs[1..2], &runs[..1]])
            }
            [below, .., above]
                if depth >= TABLE_DEPTH && above.first - runs[1].first < MAX_TABLE_SPARSENESS * runs.len() as i64 =>
            {
                if below.arm == above.arm {
                    return self.jump_table(key, runs);
                }
                // Without its first run, and with a copy of its last in that place, the rest fits a table.
                let (pivot, target) = (self.number(I32, runs[1].first), self.arm(below));
                let is_below = self.cursor.ins().icmp(IntCC::SignedLessThan, key, pivot);
                self.leave_if(is_below, target);
                return self.jump_table(key, &[&[above], &runs[1..]].concat());
            }
            _ => {
                let sums = runs[..runs.len() - 1].iter().scan(0.0, |sum, run| {
                    *sum += run.weight;
                    Some((total / 2.0 - *sum).abs())
                });
                let split = 1 + sums.enumerate().min_by(|a, b| a.1.total_cmp(&b.1)).map_or(0, |best| best.0);
                (IntCC::SignedLessThan, runs[split].first, [&runs[..split], &runs[split..]])
            }
        };
        let pivot = self.number(I32, pivot);
        let holds = self.cursor.ins().icmp(condition, key, pivot);
        let targets = sides.map(|side| if let [only] = *side { self.arm(only) } else { self.next_block() });
        self.cursor.ins().brif(holds, targets[0], &[], targets[1], &[]);
        for (side, target) in sides.into_iter().zip(targets).filter(|(side, _)| side.len() > 1) {
            self.cursor.goto_bottom(target);
            self.search(key, side);
        }
    }

    /// The first and the last run are the table's default.
    fn jump_table(&mut self, key: clif::Value, runs: &[Run]) {
        let mut call = |run: Run| {
            let target = self.arm(run);
            self.cursor.func.dfg.block_call(target, &[])
        };
        let entries = runs[1..].windows(2).flat_map(|pair| (pair[0].first..pair[1].first).map(|_| pair[0]));
        let (entries, default): (Vec<_>, _) = (entries.map(&mut call).collect(), call(runs[0]));
        let table = self.cursor.func.create_jump_table(JumpTableData::new(default, &entries));
        let offset = self.number(I32, runs[1].first);
        let index = self.cursor.ins().isub(key, offset);
        let jump = self.cursor.ins().br_table(index, table);
        // Its source location shows where the table ends.
        self.mark(jump);
    }
}
