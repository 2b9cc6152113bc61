//! Calls: finding the target by types, the class hierarchy and the profile, or else at run time.

use rjit_abi::frames::Reason;
use rjit_abi::layout::class;
use rjit_classfile::{Bci, InvokeKind, MethodDescriptor, access};
use smallvec::SmallVec;

use super::frame::Edge;
use super::{Builder, Step, Stop, settle};
use crate::ir::{Condition, Kind, Op, Test, Type, Value};
use crate::notes::{Decision, Ground};
use crate::output::Leaf;
use crate::request::Feature;
use crate::vm::{Call, Dispatch, MethodId};

/// One call bytecode, whose operands are popped.
pub(super) struct Site<'s> {
    /// The descriptor of what it pushes.
    pub result: &'s [u8],
    /// The paths on which it has returned and pushed its result.
    pub returned: Vec<Edge>,
}

impl Builder<'_> {
    /// `kind` is `None` for `invokedynamic`.
    pub(super) fn invoke(&mut self, kind: Option<InvokeKind>, index: u16, next: Bci) -> Step {
        let call = self.resolved(self.vm.resolved_call(self.at(), index))?;
        let descriptor = self.scope.plan.bytecode.pool.descriptor(index).expect("`Blocks` checked the operand");
        let descriptor = MethodDescriptor::new(descriptor);
        let has_receiver = kind.is_some_and(|kind| kind != InvokeKind::Static);
        if kind == Some(InvokeKind::Static) {
            self.initialize(self.vm.method(call.method).holder)?;
        }
        let top = self.frame.top;
        self.frame.top -= usize::from(descriptor.parameter_slots()) + usize::from(has_receiver);
        let popped = self.frame.slots[self.frame.top..top].iter().copied();
        let mut args: SmallVec<Value, 8> = popped.filter(|&slot| slot != Value::NONE).collect();
        args.extend(call.appendix.map(|appendix| self.folder.object(appendix)));
        if has_receiver {
            self.check_non_null(args[0])?;
        }
        let mut site = Site { result: descriptor.result(), returned: Vec::new() };
        let is_interface = kind == Some(InvokeKind::Interface);
        settle(self.dispatch(&mut site, call, &args, is_interface, true))?;
        self.join(site.returned, next)
    }

    /// Ends this path in `site.returned`. The receiver, if there is one, is not null.
    fn dispatch(&mut self, site: &mut Site, call: Call, args: &[Value], is_interface: bool, is_profiled: bool) -> Step {
        let implements = |receiver| Condition::on(Test::Instance(call.named_class, None), receiver);
        if call.dispatch == Dispatch::Direct {
            if is_interface {
                self.guard(implements(args[0]), |_| None)?;
            }
            return self.call_known(site, call.method, args);
        }
        let receiver = args[0];
        let vm = self.vm;
        let select = |class| super::receivers::select(vm, call, class);
        let ty = self.folder.type_of(receiver);
        if is_profiled {
            self.profile_type(receiver);
        }
        if let Some(class) = ty.exact_class() {
            return if let Some(target) = select(class) {
                self.call_known(site, target, args)
            } else {
                self.deoptimize(None)
            };
        }
        let declared = Type::declared(vm, call.named_class).class;
        let known = ty.class.filter(|&class| vm.is_subtype(class, call.named_class)).or(declared);
        if let Some(target) = known.filter(|_| self.has(Feature::UseCHA)).and_then(|it| vm.sole_target(it, call.method))
        {
            self.applied(Feature::UseCHA);
            return self.call_known(site, target, args);
        }

        if is_profiled && self.is_optimizing() && self.has(Feature::UseTypeProfile) {
            self.dispatch_by_profile(site, call, args, is_interface)?;
        }

        if is_interface
            && self.is_optimizing()
            && self.has(Feature::UseCHA)
            && vm.type_profile(self.at()).classes[0].is_none()
            && let Some((class, target)) =
                vm.sole_concrete_subtype(call.named_class).and_then(|it| Some((it, select(it)?)))
        {
            // Only an object that does not implement the interface fails this.
            self.guard(Condition::on(Test::Exactly(class), receiver), |_| None)?;
            return self.call_known(site, target, args);
        }

        let class = self.folder.class_of(receiver);
        if is_interface
            && !matches!(call.dispatch, Dispatch::Interface { interface, .. } if interface == call.named_class)
        {
            self.guard(implements(receiver), |_| None)?;
        }
        let target = match call.dispatch {
            Dispatch::Interface { interface, hash, index } => {
                let target = self.folder.pure(Op::InterfaceMethod { interface, hash, index }, &[class], Type::NATURAL);
                self.require_method(target)?
            }
            Dispatch::Virtual { index } => {
                // Calling it, a native method, would cost several times what it does.
                let info = vm.method(call.method);
                if info.name == "hashCode" && vm.class(info.holder).superclass.is_none() && self.is_optimizing() {
                    let is_identity = self.selects(receiver, index, call.method);
                    self.branch_off(is_identity, 0.3, |this| this.call_known(site, call.method, args))?;
                }
                self.folder.metadata(class, class::vtable_entry(index))
            }
            Dispatch::Direct => unreachable!("direct calls were made above"),
        };
        let reason = match self.is_optimizing() {
            false => Ground::QuickTier,
            true if !self.has(Feature::UseTypeProfile) => Ground::Forbidden,
            true if is_profiled && vm.type_profile(self.at()).classes[0].is_none() => Ground::NoReceiver,
            true => Ground::ManyReceivers,
        };
        self.log_decision(call.method, Err(reason));
        self.call(site, target, args)
    }

    /// Leaves it to the interpreter to throw if no method was found.
    fn require_method(&mut self, target: Value) -> Step<Value> {
        let is_missing = Condition::new(Test::Equal, target, self.folder.graph.int(0));
        let may_share = self.traps(Reason::Threw) + self.traps(Reason::CastCheck) == 0;
        self.guard(is_missing.negated(), |this| may_share.then(|| this.profiled_bet(Reason::CastCheck)))
            .map(|()| target)
    }

    pub(super) fn call_known(&mut self, site: &mut Site, method: MethodId, args: &[Value]) -> Step {
        let info = self.vm.method(method);
        if info.is_boot {
            if info.flags & access::NATIVE != 0 && self.vm.class(info.holder).name == "java/lang/invoke/MethodHandle" {
                return self.call_handle(site, method, args);
            }
            if let Some(result) = self.intrinsic(site, method, args)? {
                return self.finish_call(site, result);
            }
        }
        if let Some(plan) = self.plan_to_inline(method, args) {
            return self.inline(site, method, plan, args);
        }
        let target = self.folder.method(method);
        self.call(site, target, args)
    }

    /// `invokeBasic` and `linkTo*`, from which lambda forms are made.
    fn call_handle(&mut self, site: &mut Site, linker: MethodId, args: &[Value]) -> Step {
        const UNKNOWN: Decision = Err(Ground::VariableHandle);
        let name = self.vm.method(linker).name;
        if name == "invokeBasic" {
            if let Some(target) = self.folder.as_object(args[0]).and_then(|handle| self.vm.handle_target(handle)) {
                return self.call_known(site, target, args);
            }
            self.log_decision(linker, UNKNOWN);
            let form = self.read_named(args[0], "java/lang/invoke/MethodHandle", "form")?;
            let member = self.read_named(form, "java/lang/invoke/LambdaForm", "vmentry")?;
            let target = self.read_named(member, "java/lang/invoke/MemberName", "vmtarget")?;
            return self.call(site, target, args);
        }
        if let ("linkToNative", Some((&entry_point, args))) = (name, args.split_last()) {
            self.log_decision(linker, Err(Ground::Native));
            let method =
                self.read_named(entry_point, "jdk/internal/foreign/abi/NativeEntryPoint", "downcallStubAddress")?;
            let target = self.folder.unary(crate::ir::Unary::Convert(Kind::Int), method);
            return self.call(site, target, args);
        }
        let is_dispatched = matches!(name, "linkToVirtual" | "linkToInterface");
        let Some((&member, args)) =
            args.split_last().filter(|_| is_dispatched || matches!(name, "linkToStatic" | "linkToSpecial"))
        else {
            return self.deoptimize(None);
        };
        if name != "linkToStatic" {
            self.check_non_null(args[0])?;
        }
        if let Some(call) = self.folder.as_object(member).and_then(|member| self.vm.member_target(member)) {
            let call = if is_dispatched { call } else { Call { dispatch: Dispatch::Direct, ..call } };
            return self.dispatch(site, call, args, name == "linkToInterface", false);
        }
        self.log_decision(linker, UNKNOWN);
        let target = if is_dispatched {
            let target = self.folder.pure(Op::Leaf(Leaf::SelectMember), &[args[0], member], Type::NATURAL);
            self.require_method(target)?
        } else {
            self.read_named(member, "java/lang/invoke/MemberName", "vmtarget")?
        };
        self.call(site, target, args)
    }

    /// Reads a field that a JDK class declares.
    pub(super) fn read_named(&mut self, object: Value, class: &str, name: &str) -> Step<Value> {
        let fields = self.vm.find_class(None, class.as_bytes()).map(|class| self.vm.instance_fields(class));
        let field = self.resolved(fields.into_iter().flatten().find(|field| field.name == name))?;
        let is_null = self.folder.is_null(object);
        self.guard(is_null.negated(), |_| None)?;
        Ok(self.read_field(Some(object), &field))
    }

    pub(super) fn call(&mut self, site: &mut Site, target: Value, args: &[Value]) -> Step {
        if args.iter().any(|&arg| self.folder.graph.kind(arg) == Kind::Reference) {
            self.prepare_for_escape();
        }
        let operands: SmallVec<Value, 8> = [target].into_iter().chain(args.iter().copied()).collect();
        let (ty, state) = (Type::described(self.vm, self.scope.info.holder, site.result), self.state_after());
        let result = self.call_that_may_throw(Op::Call, &operands, ty, state)?;
        self.finish_call(site, result)
    }

    /// Ends this path in `site.returned`.
    pub(super) fn finish_call(&mut self, site: &mut Site, result: Value) -> Step {
        if site.result != b"V" {
            self.push(result);
        }
        site.returned.push(self.leave());
        Err(Stop::Ended)
    }
}
