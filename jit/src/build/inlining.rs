//! Which calls are inlined, and how.
//!
//! The larger a call's share of the compiled method's time, the larger the callee may be. So may one
//! that is passed a new object or a constant one, since it can then remove the object or the calls on it.

use std::rc::Rc;

use rjit_abi::frames::Reason;
use rjit_classfile::access;

use super::calls::Site;
use super::frame::Frame;
use super::plan::Plan;
use super::{Builder, Scope, Step, Stop, settle};
use crate::ir::{Bet, Sampler, Value};
use crate::notes::{Decision, Ground};
use crate::request::Feature;
use crate::vm::MethodId;

/// In bytecodes: no larger than the call itself, a small method, and the largest that is inlined.
const TRIVIAL_SIZE: usize = 10;
const SMALL_SIZE: usize = 35;
const HOT_SIZE: usize = 325;
const MIN_RUNS: u32 = 100;
/// In bytes of machine code. A method this large gains little from saving a call.
const LARGE_CODE: u32 = 2500;
/// Without, and with, the methods that ask to be inlined.
const MAX_DEPTH: usize = 15;
const MAX_FORCED_DEPTH: usize = 80;
/// In instructions: the size up to which any warm call is inlined, one in a loop, and anything at all.
const WARM_GRAPH: usize = 1200;
const HOT_GRAPH: usize = 4000;
const MAX_GRAPH: usize = 16_000;
/// Up to this size, a small method that calls itself is inlined two levels deep.
const RECURSIVE_GRAPH: usize = 400;

impl<'a> Builder<'a> {
    pub(super) fn scopes(&self) -> impl Iterator<Item = &Scope<'a>> {
        self.callers.iter().chain([&self.scope])
    }

    pub(super) fn has_room_to_unroll(&self, trips: i64) -> bool {
        trips <= 1 || self.folder.graph.insts.len() < WARM_GRAPH
    }

    /// The reason for inlining, or against it.
    fn weigh(&self, method: MethodId, args: &[Value]) -> Decision {
        let refuse_if = |condition: bool, reason| if condition { Err(reason) } else { Ok(()) };
        let info = self.vm.method(method);
        refuse_if(info.flags & (access::NATIVE | access::ABSTRACT) != 0, Ground::Native)?;
        refuse_if(info.dont_inline || !self.has(Feature::Inline), Ground::Forbidden)?;
        let size = self.vm.code(method).ok_or(Ground::Unlinked)?.code.bytecode.len();
        let graph_size = self.folder.graph.insts.len();
        refuse_if(self.callers.len() >= MAX_FORCED_DEPTH, Ground::TooDeep)?;
        refuse_if(graph_size > MAX_GRAPH, Ground::NoRoom)?;
        let recursion = self.scopes().filter(|scope| scope.method == method).count();
        let is_synchronized = info.flags & access::SYNCHRONIZED != 0;
        if size <= TRIVIAL_SIZE
            && recursion == 0
            && !is_synchronized
            && (self.is_optimizing() || self.callers.len() < 3)
        {
            return Ok(Ground::Trivial);
        }
        refuse_if(!self.is_optimizing(), Ground::QuickTier)?;

        let frequency = self.frequency() / self.loop_discount;
        let is_helpful = |&arg: &Value| match self.folder.graph[arg].op {
            op if op.allocates() => true,
            _ => self.folder.as_object(arg).is_some() && self.folder.component(arg).is_none() && info.force_inline,
        };
        let has_helpful_argument = args.iter().any(is_helpful);
        if info.force_inline && (has_helpful_argument || size <= 4 * SMALL_SIZE || frequency >= 0.1) && recursion < 8 {
            return Ok(Ground::Forced);
        }
        refuse_if(self.scopes().filter(|scope| !scope.info.force_inline).count() > MAX_DEPTH, Ground::TooDeep)?;
        let is_self_call = recursion == self.callers.len() + 1;
        let most_recursion = match size <= 2 * SMALL_SIZE {
            true if is_self_call && graph_size <= RECURSIVE_GRAPH => 2,
            is_small => usize::from(is_small || has_helpful_argument),
        };
        refuse_if(recursion > most_recursion, Ground::Recursive)?;
        refuse_if(info.name == "<init>" && self.is_throwable(info.holder), Ground::MakesException)?;
        // A callee that has run seldom cannot be hot here, whatever the thin profile on the way suggests.
        let least_runs = if size > SMALL_SIZE { MIN_RUNS } else { u32::from(!has_helpful_argument) };
        refuse_if(self.vm.invocations(method) < least_runs, Ground::SeldomRan)?;
        refuse_if(frequency < if has_helpful_argument { 0.004 } else { 0.02 }, Ground::Cold)?;
        let is_hot = frequency >= 2.0 || (has_helpful_argument && frequency >= 0.2);
        refuse_if(
            graph_size > if is_hot || (size <= SMALL_SIZE && frequency >= 0.1) { HOT_GRAPH } else { WARM_GRAPH },
            Ground::NoRoom,
        )?;
        let limit = match frequency * if has_helpful_argument { 4.0 } else { 1.0 } {
            0.25.. => HOT_SIZE,
            0.05.. => 2 * SMALL_SIZE,
            _ => SMALL_SIZE,
        };
        refuse_if(size > limit, Ground::TooLarge)?;
        let code_limit = if has_helpful_argument {
            3 * LARGE_CODE
        } else if is_hot {
            LARGE_CODE
        } else {
            LARGE_CODE / 2
        };
        refuse_if(
            !is_self_call && self.vm.optimized_size(method).is_some_and(|size| size > code_limit),
            Ground::LargeCode,
        )?;
        Ok(if size <= SMALL_SIZE { Ground::Small } else { Ground::Hot })
    }

    fn is_throwable(&self, class: crate::vm::ClassId) -> bool {
        let mut supers =
            std::iter::successors(Some(self.vm.class(class)), |it| it.superclass.map(|it| self.vm.class(it)));
        supers.any(|class| class.name == "java/lang/Throwable")
    }

    /// The callee's plan, if it is to be inlined.
    pub(super) fn plan_to_inline(&mut self, method: MethodId, args: &[Value]) -> Option<Rc<Plan<'a>>> {
        let decision = self.weigh(method, args).and_then(|reason| {
            if !self.plans.contains_key(&method) {
                self.plans.insert(method, Rc::new(Plan::new(self.vm, method, None).map_err(|_| Ground::Malformed)?));
            }
            Ok(reason)
        });
        self.log_decision(method, decision);
        if let Some(at) = self.frame.rare_branch.take_if(|_| decision == Err(Ground::Cold)) {
            // Optimized code has no profile to show that the program has moved on to other work.
            self.sample(Sampler::RarePath, Bet { reason: Reason::Underestimated, at, shares_exit: false });
        }
        decision.ok().map(|_| self.plans[&method].clone())
    }

    pub(super) fn log_decision(&mut self, method: MethodId, decision: Decision) {
        let frequency = self.frequency();
        self.folder.graph.note_call((self.callers.len(), self.scope.bci), method, frequency, decision);
        if self.request.options.print_inlining {
            let (info, indent) = (self.vm.method(method), 2 * self.callers.len() + 4);
            let (verdict, reason) = decision.map_or_else(|it| ("call", it), |it| ("inline", it));
            let (class, name, bci) = (self.vm.class(info.holder).name, info.name, self.scope.bci);
            self.vm.log(&format!(
                "{:indent$}@ {bci} {class}.{name} x{frequency:.3}: {verdict} ({})",
                "",
                reason.clause()
            ));
        }
    }

    pub(super) fn inline(&mut self, site: &mut Site, method: MethodId, plan: Rc<Plan<'a>>, args: &[Value]) -> Step {
        self.applied(Feature::Inline);
        self.bytecode_size += plan.bytecode.code.bytecode.len() as u32;
        if self.vm.method(method).flags & access::SYNCHRONIZED != 0 {
            self.prepare_for_escape();
        }
        let caller = Some(self.state_after());
        let frame = std::mem::replace(&mut self.frame, Frame::new(&plan.bytecode.code));
        self.callers.push(std::mem::replace(&mut self.scope, Scope::new(self.vm, method, plan, caller)));
        self.pass_arguments(args);
        self.frame.rare_branch = frame.rare_branch;
        self.lock_method();
        self.profile_entry();
        settle(self.parse_method())?;
        let caller = self.callers.pop().expect("it was pushed above");
        let Scope { returns, throws, .. } = std::mem::replace(&mut self.scope, caller);

        for (mut edge, result) in returns {
            edge.frame = frame.clone();
            self.adopt(edge);
            settle(self.finish_call(site, result))?;
        }
        for (mut edge, exception) in throws {
            edge.frame = frame.clone();
            self.adopt(edge);
            settle(self.throw(exception))?;
        }
        Err(Stop::Ended)
    }
}
