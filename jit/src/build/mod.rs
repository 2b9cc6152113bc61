//! Turns bytecode into a graph, inlining as it goes.
//!
//! Each method's blocks are parsed in the order of its [`Plan`]. A path that reaches a later block waits
//! there as an [`Edge`] until all have arrived.
//!
//! A guard does not resume at its own bytecode but at the *checkpoint*: the first state since the last
//! side effect. The interpreter repeats the pure work in between, so many guards share one state and exit.

mod calls;
mod control;
mod exceptions;
mod frame;
mod inlining;
mod instructions;
mod intrinsics;
mod loops;
mod objects;
mod plan;
mod profiling;
mod receivers;

use cranelift_codegen::isa::TargetIsa;
use std::rc::Rc;

use frame::{Edge, Frame};
use hashbrown::HashMap;
use plan::Plan;
use rjit_abi::frames::{Reason, Resume};
use rjit_classfile::flow::SlotKinds;
use rjit_classfile::{Bci, MethodDescriptor, access};

use crate::Error;
use crate::fold::Folder;
use crate::ir::{Bet, Condition, Graph, Kind, Op, Sampler, StateId, Test, Type, Value};
use crate::request::{Feature, Request, Tier};
use crate::vm::{At, MethodId, MethodInfo, Vm};

/// Past this many instructions a method is not compiled.
const MAX_INSTRUCTIONS: usize = 200_000;

/// Why parsing does not go on along this path.
enum Stop {
    /// The path has ended, or waits elsewhere.
    Ended,
    Failed(Error),
}

type Step<T = ()> = Result<T, Stop>;

/// Runs a step after which the path is of no more interest.
fn settle<T>(step: Step<T>) -> Step {
    if let Err(failure @ Stop::Failed(_)) = step { Err(failure) } else { Ok(()) }
}

/// One method being parsed.
struct Scope<'a> {
    method: MethodId,
    info: MethodInfo<'a>,
    plan: Rc<Plan<'a>>,
    caller: Option<StateId>,
    /// For each node of the plan, the paths that have reached it.
    waiting: Vec<Vec<Edge>>,
    node: usize,
    bci: Bci,
    /// The top of the stack before this bytecode popped its operands.
    top_before: usize,
    /// The paths that leave an inlined method, each with its result or exception.
    returns: Vec<(Edge, Value)>,
    throws: Vec<(Edge, Value)>,
}

struct Builder<'a> {
    folder: Folder<'a>,
    vm: &'a dyn Vm,
    request: &'a Request,
    plans: HashMap<MethodId, Rc<Plan<'a>>>,
    scope: Scope<'a>,
    /// The scopes that `scope` is inlined into, outermost first.
    callers: Vec<Scope<'a>>,
    frame: Frame,
    /// With the number of values that existed when it was taken.
    checkpoint: Option<(StateId, usize)>,
    /// Whether escape analysis may need checkpoints at which to allocate.
    has_allocations: bool,
    /// Whether this bytecode is being parsed once for each path that reaches it.
    is_threading: bool,
    /// By how much the trips of the enclosing loops exceed what inlining counts them as.
    loop_discount: f32,
    isa: &'a dyn TargetIsa,
    bytecode_size: u32,
}

/// The graph of a method, and how many bytecodes went into it.
pub fn build(vm: &dyn Vm, request: &Request, isa: &dyn TargetIsa) -> Result<(Graph, u32), Error> {
    let mut graph = Graph::new();
    graph.journal = (request.tier == Tier::Optimizing && vm.wants_notes()).then(Box::default);
    let plan = Rc::new(Plan::new(vm, request.method, request.osr_bci)?);
    let mut builder = Builder {
        folder: Folder::new(&mut graph, vm, &request.options),
        vm,
        request,
        plans: HashMap::new(),
        frame: Frame::new(&plan.bytecode.code),
        bytecode_size: plan.bytecode.code.bytecode.len() as u32,
        scope: Scope::new(vm, request.method, plan, None),
        callers: Vec::new(),
        checkpoint: None,
        has_allocations: false,
        is_threading: false,
        loop_discount: 1.0,
        isa,
    };
    let entered = if let Some(bci) = request.osr_bci { builder.enter_loop_frame(bci) } else { builder.enter_method() };
    if let Err(Stop::Failed(error)) = entered.and_then(|()| builder.parse_method()) {
        return Err(error);
    }
    let size = builder.bytecode_size;
    drop(builder);
    Ok((graph, size))
}

impl<'a> Scope<'a> {
    fn new(vm: &'a dyn Vm, method: MethodId, plan: Rc<Plan<'a>>, caller: Option<StateId>) -> Self {
        let waiting = std::iter::repeat_with(Vec::new).take(plan.nodes.len()).collect();
        let (info, top_before) = (vm.method(method), plan.bytecode.code.max_locals.into());
        let (returns, throws) = (Vec::new(), Vec::new());
        Self { method, info, plan, caller, waiting, node: 0, bci: 0, top_before, returns, throws }
    }

    fn is_synchronized(&self) -> bool {
        self.info.flags & access::SYNCHRONIZED != 0
    }

    fn is_static(&self) -> bool {
        self.info.flags & access::STATIC != 0
    }
}

impl Builder<'_> {
    fn enter_method(&mut self) -> Step {
        let MethodInfo { holder, descriptor, .. } = self.scope.info;
        let receiver = (!self.scope.is_static()).then(|| Type::declared(self.vm, holder).non_null());
        let others = MethodDescriptor::new(descriptor).parameters().map(|it| Type::described(self.vm, holder, it));
        // Only the verifier's `int` is certain of a narrower parameter.
        let widened = others.map(|ty| if ty.kind == Some(Kind::Int) { Type::INT } else { ty });
        let types: Vec<Type> = receiver.into_iter().chain(widened).collect();
        let parameters: Vec<Value> = (0..).zip(types).map(|(n, ty)| self.emit(Op::Parameter(n), &[], ty)).collect();
        self.pass_arguments(&parameters);
        let state = self.state(Resume::Entry, self.frame.top);
        self.folder.emit(Op::StackCheck, &[], Type::VOID, Some(state));
        self.lock_method();
        self.profile_entry();
        Ok(())
    }

    fn enter_loop_frame(&mut self, bci: Bci) -> Step {
        let plan = self.scope.plan.clone();
        let (block, bytecode) = (plan.blocks.index_at(bci), &plan.bytecode);
        let kinds = SlotKinds::new(&plan.blocks, &bytecode.member, bytecode.pool);
        let kinds = kinds.at_entry(block).filter(|kinds| kinds.stack.is_empty() && plan.blocks[block].start == bci);
        let kinds = kinds.ok_or(Stop::Failed(Error::Malformed(format!("no loop can be entered at {bci}"))))?;
        let types = self.parameters_never_assigned();
        for local in plan.liveness.at_entry(block).iter() {
            if let Some(kind) = kinds.locals[usize::from(local)] {
                let declared = types.iter().find(|it| it.0 == local && kind == Kind::Reference);
                let value = self.emit(Op::OsrSlot(local), &[], declared.map_or(Type::of(kind), |it| it.1));
                self.frame.slots[usize::from(local)] = value;
            }
        }
        let monitors = plan.monitor_depth(block).ok_or(Stop::Failed(Error::UnbalancedMonitors))?;
        for slot in (bytecode.code.max_locals..).take(monitors + usize::from(self.scope.is_synchronized())) {
            let object = self.emit(Op::OsrSlot(slot), &[], Type::NON_NULL);
            self.frame.locks.push(object);
        }
        Ok(())
    }

    /// The locals that always hold their parameter, with its type.
    fn parameters_never_assigned(&self) -> Vec<(u16, Type)> {
        let MethodInfo { holder, descriptor, .. } = self.scope.info;
        let mut types =
            Vec::from_iter((!self.scope.is_static()).then(|| (0, Type::declared(self.vm, holder).non_null())));
        let mut local = types.len() as u16;
        for ty in MethodDescriptor::new(descriptor).parameters().map(|it| Type::described(self.vm, holder, it)) {
            types.push((local, ty));
            local += ty.kind.map_or(0, Kind::slots);
        }
        for decoded in self.scope.plan.bytecode.code.instructions() {
            if let rjit_classfile::Instruction::Store(_, local) = decoded.instruction {
                types.retain(|it| it.0 != local);
            }
        }
        types
    }

    fn pass_arguments(&mut self, arguments: &[Value]) {
        let mut local = 0;
        for &argument in arguments {
            self.frame.slots[local] = argument;
            local += usize::from(self.folder.graph.kind(argument).slots());
        }
    }

    fn at(&self) -> At {
        At { method: self.scope.method, bci: self.scope.bci }
    }

    fn has(&self, feature: Feature) -> bool {
        self.request.options.has(feature)
    }

    fn applied(&mut self, feature: Feature) {
        self.folder.graph.applied.insert(feature);
    }

    fn is_optimizing(&self) -> bool {
        self.request.tier == Tier::Optimizing
    }

    fn frequency(&self) -> f32 {
        self.folder.graph.blocks[self.folder.block].frequency
    }

    /// Appends an instruction that needs no state.
    fn emit(&mut self, op: Op, args: &[Value], ty: Type) -> Value {
        self.emit_with_state(op, args, ty, None)
    }

    fn emit_with_state(&mut self, op: Op, args: &[Value], ty: Type, state: Option<StateId>) -> Value {
        let value = self.folder.emit(op, args, ty, state);
        if op.has_side_effect() {
            self.checkpoint = None;
        }
        value
    }

    /// The state that guards here resume at.
    fn checkpoint(&mut self) -> StateId {
        self.checkpoint.map_or_else(|| self.new_checkpoint(), |checkpoint| checkpoint.0)
    }

    /// Makes the state before this bytecode the checkpoint.
    fn new_checkpoint(&mut self) -> StateId {
        let state = self.state_before();
        self.checkpoint = Some((state, self.folder.graph.insts.len()));
        if self.is_optimizing() {
            self.folder.emit(Op::Checkpoint, &[], Type::VOID, Some(state));
        }
        if self.request.options.stress_deopt {
            self.sample(Sampler::Stress, self.lone_bet(Reason::Stress));
        }
        state
    }

    /// Loses a bet now and then.
    fn sample(&mut self, sampler: Sampler, bet: Bet) {
        let state = Some(self.checkpoint());
        self.folder.emit(Op::Guard(Test::Sample(sampler), false, Some(bet)), &[Value::NONE; 2], Type::VOID, state);
    }

    /// Ensures a checkpoint where an object may escape, so that it can be allocated here.
    fn prepare_for_escape(&mut self) {
        if self.has_allocations {
            self.checkpoint();
        }
    }

    fn traps(&self, reason: Reason) -> u32 {
        self.vm.traps(self.at(), reason)
    }

    /// A bet whose loss the interpreter's profile will show.
    fn profiled_bet(&mut self, reason: Reason) -> Bet {
        let state = self.checkpoint();
        let shares_exit = self.vm.traps(self.folder.graph.states[state].at, Reason::Shared) < 3;
        Bet { reason, at: self.at(), shares_exit }
    }

    /// A bet that only its own trap can correct.
    fn lone_bet(&self, reason: Reason) -> Bet {
        Bet { reason, at: self.at(), shares_exit: false }
    }

    /// Deoptimizes unless the condition holds. The bet is asked for only if a guard is needed.
    fn guard(&mut self, condition: Condition, bet: impl FnOnce(&mut Self) -> Option<Bet>) -> Step {
        match self.folder.decide(condition) {
            Ok(true) => Ok(()),
            Ok(false) => {
                let bet = bet(self);
                self.deoptimize(bet)
            }
            Err(condition) => {
                let (bet, state) = (bet(self), self.checkpoint());
                let op = Op::Guard(condition.test, condition.expected, bet);
                self.folder.emit(op, &condition.operands, Type::VOID, Some(state));
                self.folder.assume(condition);
                Ok(())
            }
        }
    }

    fn bet_on(&mut self, condition: Condition, reason: Reason) -> Step {
        self.guard(condition, |this| Some(this.profiled_bet(reason)))
    }

    fn deoptimize<T>(&mut self, bet: Option<Bet>) -> Step<T> {
        let state = self.checkpoint();
        self.folder.emit(Op::Deoptimize(bet), &[], Type::VOID, Some(state));
        Err(Stop::Ended)
    }

    /// Leaves it to the interpreter to resolve this bytecode's operand. If that has not helped before,
    /// it fails for good, and the code is kept.
    fn resolved<T>(&mut self, operand: Option<T>) -> Step<T> {
        let Some(operand) = operand else {
            let bet = (self.traps(Reason::Unresolved) < 2).then(|| self.lone_bet(Reason::Unresolved));
            return self.deoptimize(bet);
        };
        Ok(operand)
    }
}
