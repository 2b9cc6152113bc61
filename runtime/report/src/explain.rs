//! Puts the compiler's notes into words and source lines.

use rjit_abi::frames::Reason;
use rjit_classfile::{Instruction, mutf8};
use rjit_jit::notes::{AllocationNote, CallNote, Decision, Escape, LockFate, LockNote, Need, Spot};
use rjit_tiers::observer::Explanation;
use rjit_vm::Method;

use crate::model::{Call, Decisions, Place, Site};
use crate::names::{Names, short_class, short_method};

struct Explainer<'a> {
    from: Explanation<'a>,
    names: &'a mut Names,
}

pub fn decisions(from: Explanation, names: &mut Names) -> Decisions {
    let notes = from.notes;
    let mut explainer = Explainer { from, names };
    Decisions {
        calls: notes.calls.iter().map(|note| explainer.call(note)).collect(),
        allocations: notes.allocations.iter().map(|note| explainer.allocation(note)).collect(),
        locks: notes.locks.iter().map(|note| explainer.lock(note)).collect(),
    }
}

fn inlining_reason(decision: Decision) -> &'static str {
    decision.unwrap_or_else(|ground| ground).clause()
}

pub fn trap_reason(reason: Reason) -> &'static str {
    match reason {
        Reason::Unreached => "a branch ran for the first time",
        Reason::Unresolved => "a class or constant was used for the first time",
        Reason::NullCheck => "a reference was null",
        Reason::BoundsCheck => "an index was, or might go, out of bounds",
        Reason::ZeroDivisor => "a divisor was zero",
        Reason::CastCheck => "a cast failed",
        Reason::TypeProfile => "an object of a new class arrived",
        Reason::LoopPredicate | Reason::OccasionalCheck => "a check that was moved out of a loop failed",
        Reason::Intrinsic => "a library method met an unusual argument",
        Reason::Threw => "an exception was thrown for the first time",
        Reason::Underestimated => "a rare path became common",
        Reason::Shared => "a new branch or class turned up",
        Reason::Stress => "-XX:+StressDeopt asked for it",
    }
}

impl Explainer<'_> {
    fn callee(&self, call: &CallNote) -> &'static Method {
        self.from.methods[call.method.0 as usize]
    }

    fn method_at(&self, spot: Spot) -> &'static Method {
        spot.within.map_or(self.from.methods[0], |call| self.callee(&self.from.notes.calls[call as usize]))
    }

    /// Generated code has no source, so its caller's line stands for it.
    fn place(&mut self, mut spot: Spot) -> Place {
        while let Some(call) = spot.within.filter(|_| self.method_at(spot).is_hidden()) {
            spot = self.from.notes.calls[call as usize].at;
        }
        self.names.place(self.method_at(spot), spot.bci)
    }

    fn call(&mut self, note: &CallNote) -> Call {
        Call {
            within: note.at.within,
            place: self.place(note.at),
            callee: self.names.of(self.callee(note)),
            frequency: note.frequency,
            is_inlined: note.decision.is_ok(),
            reason: inlining_reason(note.decision),
        }
    }

    fn site(&mut self, at: Spot, frequency: f32, kept: f32, reason: String, escape: Option<Escape>) -> Site {
        let because = escape.filter(|it| it.at != at).map(|it| self.place(it.at));
        Site { within: at.within, place: self.place(at), class: None, frequency, kept, reason, because }
    }

    fn allocation(&mut self, note: &AllocationNote) -> Site {
        let reason = note.escape.map_or("it never leaves the compiled code".into(), |escape| self.escape(escape));
        let kept = if note.escape.is_some() { (note.remaining / note.frequency).clamp(1e-6, 1.0) } else { 0.0 };
        let class = note.class.map_or("array".into(), |class| short_class(self.from.classes[class.0 as usize]));
        let kept = if kept.is_nan() { 1.0 } else { kept };
        Site { class: Some(class), ..self.site(note.at, note.frequency, kept, reason, note.escape) }
    }

    fn lock(&mut self, note: &LockNote) -> Site {
        let (kept, reason, escape) = match note.fate {
            LockFate::Nested => (0.0, "the thread already holds it".into(), None),
            LockFate::Unshared => (0.0, "no other thread can see its object".into(), None),
            LockFate::Coarsened => (0.0, "it is kept from the block just before".into(), None),
            LockFate::Kept(None) => (1.0, "its object comes from outside, where other threads may see it".into(), None),
            LockFate::Kept(Some(escape)) => {
                (1.0, format!("its object exists, since {}", self.escape(escape)), Some(escape))
            }
        };
        self.site(note.at, note.frequency, kept, reason, escape)
    }

    fn escape(&self, Escape { need, at, holder }: Escape) -> String {
        let clause = match need {
            Need::Passed => self.passed(at),
            Need::Stored => self.stored(at),
            Need::Returned => "is returned to a caller that did not inline this code".into(),
            Need::Thrown => "is thrown".into(),
            Need::Locked => "is locked".into(),
            Need::Identity => "has its identity compared or hashed".into(),
            Need::Indexed => "is copied, or accessed at an index that varies".into(),
            Need::Merged => "shares a variable with other objects, across a branch or a loop".into(),
            Need::Length => "is too long, or its length varies".into(),
            Need::Runtime => "is needed by the runtime".into(),
            Need::Unanalysed => "was left alone by escape analysis".into(),
        };
        match holder.map(|class| short_class(self.from.classes[class.0 as usize])) {
            Some(holder) => format!("it is held by the {holder} that {clause}"),
            None => format!("it {clause}"),
        }
    }

    fn passed(&self, at: Spot) -> String {
        let call = self.from.notes.calls.iter().rfind(|call| call.at == at && call.decision.is_err());
        call.map_or("is passed to a call that was not inlined".into(), |call| {
            let callee = self.callee(call);
            let name = short_method(&callee.class().to_string(), &mutf8::to_str(callee.name()));
            format!("is passed to {name}, which was not inlined because {}", inlining_reason(call.decision))
        })
    }

    fn stored(&self, at: Spot) -> String {
        let method = self.method_at(at);
        let field = match method.instruction_at(at.bci) {
            Instruction::PutField(index) | Instruction::PutStatic(index) => method.source().pool().member(index),
            _ => None,
        };
        field.map_or("is stored in an array or object that exists".into(), |field| {
            let class = mutf8::to_str(field.class_name).replace('/', ".");
            format!("is stored in the field {}", short_method(&class, &mutf8::to_str(field.name)))
        })
    }
}
