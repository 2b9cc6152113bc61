//! Checks, throwing and monitors.
//!
//! Nothing is compiled for an exception until the profile shows that one came. From then on it is a
//! branch to the handler, also across inlined methods.

use rjit_abi::call::Helper;
use rjit_abi::frames::{Reason, Resume};

use super::{Builder, Step, Stop, settle};
use crate::ir::{Condition, Kind, Op, State, StateId, Test, Type, Value};
use crate::request::Feature;

/// How often a call or check that has thrown before is taken to throw.
const THROW_CHANCE: f32 = 0.002;

impl Builder<'_> {
    /// Throws what `helper` makes of `operands` unless the condition holds.
    pub(super) fn check(&mut self, condition: Condition, helper: Helper, operands: &[Value]) -> Step {
        let reason = match helper {
            Helper::NullPointerException => Reason::NullCheck,
            Helper::IndexException => Reason::BoundsCheck,
            Helper::ArithmeticException => Reason::ZeroDivisor,
            _ => Reason::CastCheck,
        };
        if self.folder.holds(condition) {
            return Ok(());
        } else if self.traps(reason) == 0 {
            return self.bet_on(condition, reason);
        }
        self.branch_off(condition.negated(), THROW_CHANCE, |this| {
            let zero = this.folder.long(0);
            let operands = [0, 1].map(|index| operands.get(index).copied().unwrap_or(zero));
            let state = this.new_checkpoint();
            let exception = this.emit_with_state(Op::Runtime(helper), &operands, Type::NON_NULL, Some(state));
            this.throw(exception)
        })
    }

    pub(super) fn check_non_null(&mut self, object: Value) -> Step {
        if self.folder.type_of(object).is_non_null() {
            return Ok(());
        }
        let is_null = self.folder.is_null(object);
        self.check(is_null.negated(), Helper::NullPointerException, &[])
    }

    pub(super) fn pop_object(&mut self) -> Step<Value> {
        let object = self.frame.pop(Kind::Reference);
        self.check_non_null(object).map(|()| object)
    }

    /// Appends a call, and the path to the handlers if it has thrown before.
    pub(super) fn call_that_may_throw(&mut self, op: Op, args: &[Value], ty: Type, state: StateId) -> Step<Value> {
        let result = self.emit_with_state(op, args, ty, Some(state));
        if self.folder.graph.states[state].catches && self.traps(Reason::Threw) > 0 {
            let mut paths = self.fork(Op::Try, &[], &[1.0 - THROW_CHANCE, THROW_CHANCE]);
            self.merge(paths.split_off(1))?;
            let exception = self.emit(Op::Caught, &[], Type::NON_NULL);
            settle(self.throw(exception))?;
            self.merge(paths)?;
        }
        Ok(result)
    }

    /// Ends this path at the handlers of this bytecode, or else in the caller.
    pub(super) fn throw(&mut self, exception: Value) -> Step {
        let (plan, base) = (self.scope.plan.clone(), usize::from(self.max_locals()));
        self.frame.top = base;
        self.frame.push_slot(exception);
        if self.vm.is_debugged() {
            return self.throw_in_interpreter(exception);
        }
        for handler in
            plan.bytecode.code.handlers.into_iter().filter(|it| it.covers(self.scope.bci)).collect::<Vec<_>>()
        {
            if handler.catch_type == 0 {
                return self.goto(handler.target);
            }
            let at = crate::vm::At { bci: handler.target, ..self.at() };
            let Some(class) = self.vm.resolved_class(at, handler.catch_type) else {
                return self.throw_in_interpreter(exception);
            };
            self.branch_off(Condition::on(Test::Instance(class, None), exception), 0.5, |this| {
                this.goto(handler.target)
            })?;
        }
        if self.frame.locks.len() != usize::from(self.scope.is_synchronized()) {
            return self.throw_in_interpreter(exception);
        }
        self.unlock();
        if !self.callers.is_empty() {
            let edge = self.leave();
            self.scope.throws.push((edge, exception));
            return Err(Stop::Ended);
        }
        self.frame.slots.fill(Value::NONE);
        let state = self.state(Resume::Entry, base);
        self.end_in_throw(exception, state)
    }

    fn throw_in_interpreter(&mut self, exception: Value) -> Step {
        let state = self.state(Resume::Before, self.max_locals().into());
        self.end_in_throw(exception, state)
    }

    fn end_in_throw(&mut self, exception: Value, state: StateId) -> Step {
        self.emit_with_state(Op::Runtime(Helper::Throw), &[exception], Type::VOID, Some(state));
        self.emit(Op::Unreachable, &[], Type::VOID);
        Err(Stop::Ended)
    }

    fn lock(&mut self, object: Value, resume: Resume) {
        let outer =
            self.scope.caller.into_iter().flat_map(|caller| self.folder.graph.scopes(caller)).flat_map(State::locks);
        let held: Vec<Value> = outer.chain(&self.frame.locks).copied().collect();
        self.frame.locks.push(object);
        // A frame that on-stack replacement takes over has taken all its locks, and paths must agree with it.
        let may_elide = !self.callers.is_empty() || self.request.osr_bci.is_none();
        if may_elide
            && held.contains(&object)
            && held.len() < State::MAX_ELIDED_LOCKS
            && self.has(Feature::EliminateLocks)
        {
            let frequency = self.frequency();
            self.applied(Feature::EliminateLocks);
            self.folder.graph.note_nested_lock(frequency);
            self.frame.nested_locks |= 1 << (self.frame.locks.len() - 1);
            return;
        }
        let state = self.state(resume, self.frame.top);
        self.emit_with_state(Op::MonitorEnter, &[object], Type::VOID, Some(state));
    }

    pub(super) fn lock_method(&mut self) {
        if self.scope.is_synchronized() {
            let mirror = self.scope.is_static().then(|| self.folder.object(self.vm.mirror(self.scope.info.holder)));
            self.lock(mirror.unwrap_or(self.frame.slots[0]), Resume::Before);
        }
    }

    /// Releases the innermost lock, if there is one.
    pub(super) fn unlock(&mut self) {
        let Some(object) = self.frame.locks.pop() else { return };
        let bit = 1u16.checked_shl(self.frame.locks.len() as u32).unwrap_or(0);
        if self.frame.nested_locks & bit == 0 {
            self.emit(Op::MonitorExit, &[object], Type::VOID);
        }
        self.frame.nested_locks &= !bit;
    }

    pub(super) fn monitor_enter(&mut self) -> Step {
        let object = self.pop_object()?;
        self.prepare_for_escape();
        self.lock(object, Resume::After);
        Ok(())
    }

    /// Any but the release of the innermost lock is left to the interpreter.
    pub(super) fn monitor_exit(&mut self) -> Step {
        let object = self.frame.pop(Kind::Reference);
        let Some(&locked) = self.frame.locks[usize::from(self.scope.is_synchronized())..].last() else {
            return self.deoptimize(None);
        };
        self.guard(Condition::new(Test::Equal, object, locked), |_| None)?;
        self.unlock();
        Ok(())
    }
}
