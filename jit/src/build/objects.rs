//! Fields, arrays, allocation and casts.

use rjit_abi::call::Helper;
use rjit_abi::frames::Reason;
use rjit_abi::layout::class;
use rjit_classfile::Bci;

use super::{Builder, Step};
use crate::ir::{Access, Binary, Condition, Kind, Op, Order, Place, Test, Type, Value};
use crate::request::Feature;
use crate::vm::{ClassId, Field, Storage};

impl Builder<'_> {
    /// Ensures that a class is initialized. No operand may have been popped yet.
    pub(super) fn initialize(&mut self, class: ClassId) -> Step {
        // A static method runs only once its class is initialized, or on the thread that is initializing it.
        let is_entered = self.scopes().any(|scope| scope.is_static() && scope.info.holder == class);
        if is_entered || self.vm.is_initialized(class) {
            return Ok(());
        } else if self.traps(Reason::Unresolved) == 0 {
            return self.resolved(None);
        }
        let address = self.folder.class(class);
        let state = self.folder.pure(Op::Metadata(class::STATE, Storage::Byte), &[address], Type::INT);
        let is_ready = Condition::new(Test::Equal, state, self.folder.graph.int(class::INITIALIZED.into()));
        let [ready, unready] = self.split(is_ready, 0.999);
        let mut paths = Vec::from_iter(ready);
        if let Some(unready) = unready {
            self.adopt(unready);
            let state = self.new_checkpoint();
            self.call_that_may_throw(Op::Runtime(Helper::InitializeClass), &[address], Type::VOID, state)?;
            paths.push(self.leave());
        }
        self.merge_before(paths, self.scope.bci)?;
        if !crate::lower::IS_STRONGLY_ORDERED {
            // A branch does not keep the loads of static fields behind that of the state.
            self.emit(Op::Fence { is_full: false }, &[], Type::VOID);
        }
        // Either way, this thread need not ask again.
        self.folder.assume(is_ready);
        Ok(())
    }

    pub(super) fn field_access(&self, field: &Field, is_static: bool) -> Access {
        let holder = self.vm.class(field.holder);
        // Reflection cannot reach the JDK's final fields either, but the VM sets a call site's target.
        let is_jdk = holder.name.starts_with("java/") && holder.name != "java/lang/invoke/CallSite";
        let order = match field.is_volatile {
            true => Order::Volatile,
            false if field.is_final && !is_static && (holder.has_trusted_finals || is_jdk) => Order::Final,
            false => Order::Plain,
        };
        let place = if is_static { Place::Static(field.holder) } else { Place::Field(field.holder) };
        Access { place, offset: field.offset, storage: field.storage, order }
    }

    pub(super) fn get_field(&mut self, index: u16, is_static: bool) -> Step<Value> {
        let field = self.resolved(self.vm.resolved_field(self.at(), index))?;
        let object = if is_static { self.initialize(field.holder).map(|()| None)? } else { Some(self.pop_object()?) };
        Ok(self.read_field(object, &field))
    }

    /// Reads a field of an object that is not null, or else a static one.
    pub(super) fn read_field(&mut self, object: Option<Value>, field: &Field) -> Value {
        let constant = match object {
            _ if !field.is_final && !field.is_stable => None,
            Some(object) => self.folder.as_object(object).and_then(|object| self.vm.field_constant(object, field)),
            None => self.vm.static_constant(field),
        };
        if let Some(constant) = constant {
            let dimensions = field.descriptor.iter().take_while(|&&letter| letter == b'[' && field.is_stable).count();
            let value = self.folder.constant(constant);
            return self.folder.mark_stable(value, dimensions as u8);
        }
        let (access, ty) =
            (self.field_access(field, object.is_none()), Type::described(self.vm, field.holder, field.descriptor));
        let object = object.unwrap_or_else(|| self.folder.object(self.vm.mirror(field.holder)));
        if field.name == "referent" && self.vm.class(field.holder).name == "java/lang/ref/Reference" {
            // The collector clears it, so it is read afresh each time.
            let referent = self.folder.load(Access { order: Order::Ordered, ..access }, &[object], ty);
            if self.request.options.snapshot_barrier {
                self.emit(Op::KeepAlive, &[referent], Type::VOID);
            }
            return referent;
        }
        self.folder.load(access, &[object], ty)
    }

    pub(super) fn put_field(&mut self, index: u16, is_static: bool) -> Step {
        let field = self.resolved(self.vm.resolved_field(self.at(), index))?;
        if is_static {
            self.initialize(field.holder)?;
        }
        let value = self.frame.pop(field.storage.kind());
        let object = if is_static { self.folder.object(self.vm.mirror(field.holder)) } else { self.pop_object()? };
        let value = self.folder.narrow(field.storage, value);
        self.store(self.field_access(&field, is_static), &[object], value);
        Ok(())
    }

    pub(super) fn store(&mut self, access: Access, place: &[Value], value: Value) {
        if access.storage == Storage::Reference || !matches!(access.place, Place::Field(_) | Place::Static(_)) {
            self.prepare_for_escape();
        }
        // Resuming before an object's allocation undoes the stores into it.
        let is_undone = self.folder.memory.is_private(place[0])
            && self.checkpoint.is_some_and(|(_, values)| place[0].as_u32() as usize >= values);
        self.folder.store(access, place, value);
        if !is_undone {
            self.checkpoint = None;
        }
    }

    /// Pops an array and an index, and checks them.
    fn pop_element(&mut self) -> Step<[Value; 2]> {
        let index = self.frame.pop(Kind::Int);
        let array = self.pop_object()?;
        let length = self.folder.array_length(array);
        self.check(Condition::new(Test::Below, index, length), Helper::IndexException, &[array, index])?;
        Ok([array, index])
    }

    pub(super) fn load_element(&mut self, storage: Storage) -> Step<Value> {
        let place = self.pop_element()?;
        let ty = match self.folder.component(place[0]) {
            Some((Storage::Reference, class)) => Type::declared(self.vm, class),
            component => Type::stored(component.map_or(storage, |it| it.0)),
        };
        Ok(self.folder.load(Access::element(storage), &place, ty))
    }

    pub(super) fn store_element(&mut self, storage: Storage) -> Step {
        let mut value = self.frame.pop(storage.kind());
        let place = self.pop_element()?;
        match (storage, self.folder.component(place[0])) {
            (Storage::Reference, _) => self.check_array_store(place[0], value)?,
            (_, Some((Storage::Boolean, _))) => value = self.folder.narrow(Storage::Boolean, value),
            (Storage::Byte, None) if !self.folder.type_of(value).lies_within(Type::BOOLEAN) => {
                // Nothing says that this is no `boolean` array, which keeps only the low bit.
                // In Java source a store is to one kind of array only, so the second guess is right.
                let has_lost = self.traps(Reason::TypeProfile) > 0;
                let guess = self.resolved(self.vm.find_class(None, if has_lost { b"[Z" } else { b"[B" }))?;
                let is_guess = Condition::on(Test::Exactly(guess), place[0]);
                self.guard(is_guess, |this| (!has_lost).then(|| this.lone_bet(Reason::TypeProfile)))?;
                value = if has_lost { self.folder.narrow(Storage::Boolean, value) } else { value };
            }
            _ => {}
        }
        self.store(Access::element(storage), &place, value);
        Ok(())
    }

    fn check_array_store(&mut self, array: Value, value: Value) -> Step {
        let (ty, inst) = (self.folder.type_of(array), &self.folder.graph[value]);
        let is_own_element = matches!(inst.op, Op::Load(Access { place: Place::Element, .. })) && inst.args[0] == array;
        if is_own_element || self.folder.type_of(value).is_null() {
            return Ok(());
        }
        // Most arrays are of their declared class. `Object[]` says too little, as it is what `T[]` is erased to.
        let declared = ty.class.zip(self.folder.component(array)).filter(|&(_, (_, component))| {
            let is_field = matches!(self.folder.graph[array].op, Op::Load(_));
            is_field || self.vm.class(component).superclass.is_some()
        });
        if let Some((class, _)) = declared.filter(|_| self.is_optimizing() && self.traps(Reason::TypeProfile) == 0) {
            self.guard(Condition::on(Test::Exactly(class), array), |this| Some(this.lone_bet(Reason::TypeProfile)))?;
        }
        let fits = match self.folder.component(array).filter(|_| self.folder.type_of(array).is_exact) {
            Some((_, component)) => Condition::on(Test::Instance(component, Some(true)), value),
            None => {
                let class = self.folder.class_of(array);
                Condition::new(Test::NullOrInstance, value, self.folder.metadata(class, class::COMPONENT))
            }
        };
        self.check(fits, Helper::ArrayStoreException, &[value])
    }

    /// Appends an allocation. Its state decides who catches `OutOfMemoryError`, so it is this bytecode's
    /// own unless no handler is near and the size is fixed.
    pub(super) fn allocate(&mut self, op: Op, args: &[Value], ty: Type) -> Value {
        let is_fixed = !matches!(op, Op::NewArray(_)) || self.folder.type_of(args[1]).high <= 64;
        let earlier = self.checkpoint.map(|it| it.0).filter(|&state| !self.folder.graph.states[state].catches);
        let state = earlier.filter(|_| is_fixed && !self.catches()).unwrap_or_else(|| self.new_checkpoint());
        self.has_allocations = self.is_optimizing();
        self.emit_with_state(op, args, ty, Some(state))
    }

    pub(super) fn new_instance(&mut self, class: ClassId) -> Step<Value> {
        let info = self.vm.class(class);
        if info.is_abstract || info.is_interface || info.name == "java/lang/Class" {
            return self.deoptimize(None);
        }
        Ok(self.allocate(Op::New(class), &[], Type::exactly(class)))
    }

    pub(super) fn new_array_from_stack(&mut self, class: Option<ClassId>) -> Step<Value> {
        let (class, length) = (self.resolved(class)?, self.frame.pop(Kind::Int));
        self.new_array(class, length)
    }

    pub(super) fn new_array(&mut self, class: ClassId, length: Value) -> Step<Value> {
        let (storage, _) = self.vm.class(class).component.expect("an array class has a component");
        let (address, ty) = (self.folder.class(class), Type::exactly(class));
        let is_negative = Condition::new(Test::Less, length, self.folder.graph.int(0));
        if self.traps(Reason::Threw) + self.traps(Reason::BoundsCheck) > 0 {
            let state = self.new_checkpoint();
            return self.call_that_may_throw(Op::Runtime(Helper::NewArray), &[address, length], ty, state);
        }
        self.bet_on(is_negative.negated(), Reason::BoundsCheck)?;
        Ok(self.allocate(Op::NewArray(Access::element(storage).storage), &[address, length], ty))
    }

    pub(super) fn new_multi_array(&mut self, index: u16, dimensions: u8) -> Step<Value> {
        let class = self.resolved(self.vm.resolved_class(self.at(), index))?;
        let state = self.new_checkpoint();
        self.frame.top -= usize::from(dimensions);
        let mut args = vec![self.folder.class(class), self.folder.graph.int(dimensions.into())];
        args.extend(&self.frame.slots[self.frame.top..][..dimensions.into()]);
        self.call_that_may_throw(Op::Runtime(Helper::NewMultiArray), &args, Type::exactly(class), state)
    }

    /// At the end of `Object.<init>`.
    pub(super) fn register_finalizer(&mut self) -> Step {
        let holder = self.scope.info.holder;
        if self.scope.info.name != "<init>" || self.vm.class(holder).superclass.is_some() {
            return Ok(());
        }
        let (object, mut paths) = (self.frame.slots[0], Vec::new());
        let is_finalizable = match self.folder.type_of(object).exact_class() {
            Some(class) => self.folder.graph.int(self.vm.class(class).is_finalizable.into()),
            None => {
                let class = self.folder.class_of(object);
                let traits = self.folder.pure(Op::Metadata(class::TRAITS, Storage::Byte), &[class], Type::INT);
                self.folder.binary_with(Binary::And, traits, class::IS_FINALIZABLE.into())
            }
        };
        let is_plain = Condition::new(Test::Equal, is_finalizable, self.folder.graph.int(0));
        if self.folder.holds(is_plain) {
            return Ok(());
        }
        // Once the helper returns, so has the constructor.
        super::settle(
            self.branch_off(is_plain.negated(), 1e-4, |this| {
                this.prepare_for_escape();
                let state =
                    this.scope.caller.unwrap_or_else(|| this.state(rjit_abi::frames::Resume::Entry, this.frame.top));
                this.emit_with_state(Op::Runtime(Helper::RegisterFinalizer), &[object], Type::VOID, Some(state));
                paths.push(this.leave());
                Ok(())
            })
            .map(|()| paths.push(self.leave())),
        )?;
        self.merge(paths)
    }

    /// Bets that an object is of the one class that the profile saw. That is worth it for an interface,
    /// whose test is slow and gives no type.
    fn sharpen_by_profile(&mut self, object: Value, target: ClassId) -> Step {
        self.profile_type(object);
        let is_decided = self.folder.decide(Condition::on(Test::Instance(target, None), object)).is_ok();
        if is_decided || !self.may_trust_type_profile() {
            return Ok(());
        }
        let seen = self.vm.type_profile(self.at());
        let Some((first, _)) = seen.classes[0].filter(|first| !seen.null_seen && first.1 >= 20) else { return Ok(()) };
        let is_null = self.folder.is_null(object);
        if self.folder.holds(is_null) {
            return Ok(());
        }
        self.bet_on(is_null.negated(), Reason::TypeProfile)?;
        let is_first = Condition::on(Test::Exactly(first), object);
        if self.vm.class(target).is_interface && seen.classes[1].is_none() && self.folder.decide(is_first).is_err() {
            self.bet_on(is_first, Reason::TypeProfile)?;
        }
        Ok(())
    }

    pub(super) fn may_trust_type_profile(&self) -> bool {
        self.is_optimizing() && self.has(Feature::UseTypeProfile) && self.traps(Reason::TypeProfile) < 3
    }

    /// The class of a cast or test, unless it is unresolved and `object` is null, which does not resolve it.
    fn tested_class(&mut self, index: u16, object: Value) -> Step<Option<ClassId>> {
        let class = self.vm.resolved_class(self.at(), index);
        match class {
            Some(class) => self.sharpen_by_profile(object, class)?,
            None => {
                let (is_null, may_help) = (self.folder.is_null(object), self.traps(Reason::Unresolved) < 2);
                self.guard(is_null, |this| may_help.then(|| this.lone_bet(Reason::Unresolved)))?;
            }
        }
        Ok(class)
    }

    pub(super) fn check_cast(&mut self, index: u16) -> Step {
        let object = self.frame.peek();
        let Some(class) = self.tested_class(index, object)? else { return Ok(()) };
        self.check(Condition::on(Test::Instance(class, Some(true)), object), Helper::ClassCastException, &[object])
    }

    pub(super) fn instance_of(&mut self, index: u16, next: Bci) -> Step {
        let object = self.frame.pop(Kind::Reference);
        let Some(class) = self.tested_class(index, object)? else {
            self.frame.push_slot(self.folder.graph.int(0));
            return Ok(());
        };
        self.push_truth(Condition::on(Test::Instance(class, Some(false)), object), next)
    }

    /// Pushes 1 or 0, and goes on at `next`.
    pub(super) fn push_truth(&mut self, condition: Condition, next: Bci) -> Step {
        self.branch_on_result(condition, next)?;
        let sides = self.split(condition, 0.5).into_iter().zip([1, 0]);
        let paths = sides.filter_map(|(side, truth)| {
            side.map(|mut side| {
                side.frame.push_slot(self.folder.graph.int(truth));
                side
            })
        });
        let paths = paths.collect();
        self.join(paths, next)
    }
}
