//! Plausible mistakes, one or more for each pass, which `planted.rs` puts into a copy of the compiler.

pub struct Bug {
    pub name: &'static str,
    pub file: &'static str,
    /// A piece of the file, and what takes its place. In that, `@` is the piece, and `BUG` whether the bug is awake.
    sound: &'static str,
    faulty: &'static str,
}

impl Bug {
    pub fn planted_in(&self, code: &str) -> String {
        let Self { name, file, sound, faulty } = self;
        assert_eq!(code.matches(sound).count(), 1, "{file} must have `{sound}` once, or bug {name} needs mending");
        code.replace(sound, &faulty.replace('@', sound).replace("BUG", &format!("crate::is_planted({name:?})")))
    }
}

macro_rules! bugs {
    ($($name:literal in $file:literal: $sound:literal => $faulty:literal,)*) => {
        &[$(Bug { name: $name, file: concat!("jit/src/", $file), sound: $sound, faulty: $faulty },)*]
    };
}

#[rustfmt::skip]
pub const BUGS: &[Bug] = bugs! {
    "inlining-drops-the-lock" in "build/inlining.rs":
        "self.lock_method();" => "if !BUG { @ }",
    "pruning-is-unguarded" in "build/control.rs":
        "self.bet_on(condition.is(taken > 0.0), Reason::Unreached)?;" => "if !(BUG && condition.test == Test::Equal) { @ }",
    "type-profile-is-unguarded" in "build/receivers.rs":
        "self.bet_on(is_class, Reason::TypeProfile)?;" => "if !BUG { @ }",
    "hierarchy-is-not-watched" in "build/calls.rs":
        "vm.sole_target(it, call.method)" => "if BUG && vm.method(call.method).name == \"locked\" { vm.select(it, call.method) } else { @ }",
    "peeling-forgets-its-locals" in "build/loops.rs":
        "Feature::PeelLoops);\n            iterate(self)?;" => "Feature::PeelLoops); let before = self.frame.slots.clone(); iterate(self)?; if BUG { self.frame.slots = before; }",
    "intrinsic-rotates-backwards" in "build/intrinsics/numbers.rs":
        "self.folder.unary(Unary::Negate, args[1])" => "if BUG { args[1] } else { @ }",
    "any-inner-lock-is-nested" in "build/exceptions.rs":
        "held.contains(&object)" => "(@ || BUG && !held.is_empty())",
    "division-ignores-sign" in "fold/arithmetic.rs":
        "(Div, _) if is_power_of_two && ty.low >= 0" => "@ || BUG && is_power_of_two",
    "range-is-off-by-one" in "fold/conditions.rs":
        "from(b_type.low))" => "from(b_type.low.saturating_add(BUG.into())))",
    "numbering-confuses-shifts" in "fold/mod.rs":
        "let key = (op," => "let key = (if BUG && op == Op::Binary(crate::ir::Binary::Ushr) { Op::Binary(crate::ir::Binary::Shr) } else { op },",
    "loads-ignore-aliases" in "fold/memory.rs":
        "self.are_distinct(it.object, object)" => "@ || BUG && it.object != object",
    "loops-keep-stale-elements" in "passes/simplify.rs":
        "!stores.contains(&access)" => "@ && !(BUG && access.operands() == 2)",
    "counters-never-wrap" in "passes/simplify.rs":
        "inst.ty != Type::of(graph.kind(phi))" => "@ || BUG",
    "unused-checks-are-dead" in "passes/dead_code.rs":
        "!graph[inst].op.is_removable()" => "@ && !(BUG && matches!(graph[inst].op, Op::Guard(crate::ir::Test::Below, ..)))",
    "boxes-have-identity" in "passes/escape/mod.rs":
        "Test::Equal if shape.is_box()" => "@ && !BUG",
    "escape-forgets-locks" in "passes/escape/objects.rs":
        "if fields.locks > 0" => "@ && !BUG",
    "escape-forgets-cycles" in "passes/escape/objects.rs":
        "waiting.into_iter()" => "@.filter(|_| !BUG)",
    "deoptimization-forgets-longs" in "passes/escape/objects.rs":
        "!self.graph.is_zero(it.1))" => "!(BUG && it.0.storage == Storage::Long) && @",
    "deoptimization-forgets-mixing" in "passes/escape/objects.rs":
        "unless: fields.mix" => "@.filter(|_| !BUG)",
    "merges-split-aliases" in "passes/escape/merges.rs":
        "merge.owners.insert(*side, name).is_some()" => "@ && !BUG",
    "loops-split-aliases" in "passes/escape/loops.rs":
        "!taken.contains(&first)" => "(@ || BUG)",
    "threading-is-off-by-one" in "passes/threading.rs":
        "a.low >= b.high" => "a.low.saturating_add(BUG.into()) >= b.high",
    "selects-mistake-equality" in "passes/branches.rs":
        "graph.append(block, Op::Select(test), &args," => "graph.append(block, Op::Select(test), &if BUG && test == Test::Less { [1, 0, 3, 2].map(|it| args[it]) } else { args },",
    "merged-bounds-take-one-more" in "passes/bounds.rs":
        "range.end - range.start" => "@ + i128::from(BUG)",
    "collapsing-counts-the-wrong-way" in "passes/loops/collapse.rs":
        "distance, counted.step" => "distance, if BUG { 1 } else { counted.step }",
    "coarsening-joins-any-locks" in "passes/locks.rs":
        "graph[kept[index]].args.first() == object" => "(@ || BUG)",
    "stores-overlook-loads" in "passes/stores.rs":
        "!it.0.is_same_place(access)" => "@ || BUG",
    "stores-overlook-guards" in "passes/stores.rs":
        "_ => later.clear()" => "Op::Guard(..) if BUG => {} @",
    "rotation-keeps-first-longs" in "passes/loops/rotate.rs":
        "self.again[&value]]" => "if BUG && graph[value].ty.kind == Some(crate::ir::Kind::Long) { self.first[&value] } else { self.again[&value] }]",
    "last-iteration-is-forgotten" in "passes/loops/counted.rs":
        "if self.is_inclusive { 0 } else { self.step.signum() }" => "if BUG { 2 * self.step.signum() } else { @ }",
    "long-counters-always-fit" in "passes/loops/narrow.rs":
        "out.guard(wager, Test::Below, [shifted, span], true);" => "if !BUG { @ }",
    "carrying-overlooks-aliases" in "passes/loops/carry.rs":
        "(op, _) if may_change(op, access)" => "@ && !BUG",
    "reciprocals-round-down" in "passes/loops/divisions.rs":
        "Binary::Add, quotient, one)" => "Binary::Add, quotient, if BUG { zero } else { one })",
    "hoisting-overlooks-stores" in "passes/loops/hoist.rs":
        "store.is_same_place(access)" => "@ && !(BUG && access.place == Place::Element)",
    "lost-wagers-restart-the-method" in "passes/loops/wagers.rs":
        "state_at_end(graph, shape.preheader)?" => "state_at_end(graph, shape.cfg.order[0]).filter(|_| BUG).unwrap_or(@)",
    "only-the-first-index-is-checked" in "passes/loops/range_checks.rs":
        "for counter in ends" => "@.into_iter().take(if BUG { 1 } else { 2 })",
    "strips-restart-their-longs" in "passes/loops/strips.rs":
        "graph.add_phi(outer, &args, ty)" => "if BUG && graph.kind(phi) == Kind::Long { args[0] } else { @ }",
    "vectors-overlook-overlap" in "passes/loops/vectorize.rs":
        "(stores || other_stores)" => "@ && !BUG",
    "narrow-lanes-shift-right" in "passes/loops/vectorize.rs":
        "op == Mul && lanes == Storage::Short" => "@ || BUG && op == Shr",
};
