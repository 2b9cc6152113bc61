//! The compiler's [`Vm`] trait, in terms of facts.
//!
//! What follows from a class's content and supertypes alone is read directly, since the cache checks those
//! for every class that a fact names.

use std::io::Write;

use rjit_abi::frames::Reason;
use rjit_classfile::{Instruction, InvokeKind, Kind, access};
use rjit_jit::{
    At, Bytecode, Call, ClassId, ClassInfo, Constant, Dispatch, Field, MethodId, MethodInfo, ObjectId, Storage,
    TypeProfile, Vm,
};
use rjit_vm::Class;
use rjit_vm::agent;
use rjit_vm::class::{Annotation, State, dispatch};
use rjit_vm::link::resolve::FieldUse;
use smallvec::SmallVec;

use crate::fact::{Part, Question, Term, is_call_site_target};
use crate::observations::site_at;
use crate::session::Session;

fn class_in(term: Term) -> Option<ClassId> {
    if let Part::Class(index) = term { Some(ClassId(index)) } else { None }
}

fn method_in(term: Term) -> Option<MethodId> {
    if let Part::Method(index) = term { Some(MethodId(index)) } else { None }
}

fn object_in(term: Term) -> Option<ObjectId> {
    if let Part::Object(index) = term { Some(ObjectId(index)) } else { None }
}

fn constant_in(term: Term, kind: Kind) -> Option<Constant> {
    let Part::Bits(bits) = term else { return object_in(term).map(Constant::Object) };
    Some(match kind {
        Kind::Int => Constant::Int(bits as i32),
        Kind::Long => Constant::Long(bits as i64),
        Kind::Float => Constant::Float(bits as u32),
        Kind::Double => Constant::Double(bits),
        Kind::Reference => Constant::Null,
    })
}

/// The compiler only prints names and compares them with the class library's, which are ASCII.
fn text(name: &[u8]) -> &str {
    str::from_utf8(name).unwrap_or("?")
}

impl Session<'_> {
    fn first(&self, question: Question, operands: &[Term]) -> Option<Term> {
        self.ask(question, operands).map(|answer| answer[0])
    }

    fn class_for(&self, question: Question, class: ClassId) -> Option<ClassId> {
        self.first(question, &[Part::Class(class.0)]).and_then(class_in)
    }

    fn holder(&self, method: MethodId) -> ClassId {
        ClassId(self.findings.borrow().number_of(self.method_at(method).class()))
    }

    /// The class or version whose constant pool the method uses.
    fn source(&self, id: MethodId) -> Option<ClassId> {
        let method = self.method_at(id);
        if method.is_revision() { self.number_class(method.source()) } else { Some(self.holder(id)) }
    }

    fn describe_field(&self, holder: ClassId, field: &'static rjit_vm::Field) -> Field<'static> {
        Field {
            holder,
            name: text(field.name()),
            descriptor: field.descriptor(),
            offset: field.offset(),
            storage: Storage::of(field.java_type()),
            is_volatile: field.is_volatile(),
            is_final: field.is_final(),
            is_stable: field.is_stable(),
        }
    }

    fn field_behind(&self, field: &Field<'_>, is_static: bool) -> Option<&'static rjit_vm::Field> {
        let mut fields = self.class_at(field.holder).all_fields().iter();
        fields
            .find(|own| own.is_static() == is_static && own.offset() == field.offset)
            .filter(|_| field.is_final || field.is_stable)
    }

    fn describe_call(&self, [method, named, appendix]: [Term; 3], is_dispatched: bool) -> Option<Call> {
        let method = method_in(method)?;
        let target = self.method_at(method);
        let dispatch = match is_dispatched.then(|| target.dispatch()) {
            None | Some(dispatch::Dispatch::Direct) => Dispatch::Direct,
            Some(dispatch::Dispatch::Virtual { index }) => Dispatch::Virtual { index },
            Some(dispatch::Dispatch::Interface { index }) => {
                Dispatch::Interface { interface: self.holder(method), hash: target.class().interface_hash(), index }
            }
        };
        let (named_class, appendix) = (class_in(named)?, object_in(appendix));
        Some(Call { method, dispatch, named_class, appendix })
    }

    /// Records the class that a member reference names. For most members that is all the cache must check.
    fn resolve_member_class(&self, at: At, index: u16) -> Option<ClassId> {
        self.resolved_class(at, self.method_at(at.method).source().pool().member(index)?.class_index)
    }

    fn class_of_term(&self, question: Question, object: ObjectId) -> Option<ClassId> {
        self.first(question, &[Part::Object(object.0)]).and_then(class_in)
    }

    fn number_class(&self, class: &'static Class) -> Option<ClassId> {
        self.introduce(|_| Some(Part::Class(class))).and_then(class_in)
    }
}

impl Vm for Session<'_> {
    fn is_debugged(&self) -> bool {
        agent::is_debugged()
    }

    fn class(&self, id: ClassId) -> ClassInfo<'_> {
        let class = self.class_at(id);
        let component = class.component().map(|component| Storage::of(component.java_type()));
        ClassInfo {
            name: text(class.name()),
            superclass: self.class_for(Question::Superclass, id),
            component: component.and_then(|storage| Some((storage, self.class_for(Question::Component, id)?))),
            is_interface: class.is_interface(),
            is_primitive: class.is_primitive(),
            is_abstract: class.is(access::ABSTRACT),
            is_final: class.is(access::FINAL),
            is_finalizable: class.is_finalizable(),
            instance_size: class.instance_size(),
            check_offset: class.check_offset(),
            interface_hash: if class.is_interface() { class.interface_hash() } else { 0 },
            has_trusted_finals: class.is_hidden() || class.is_record(),
        }
    }

    fn is_initialized(&self, class: ClassId) -> bool {
        self.ask(Question::IsInitialized, &[Part::Class(class.0)]).is_some()
    }

    fn is_subtype(&self, sub: ClassId, sup: ClassId) -> bool {
        sub == sup || self.first(Question::IsSubtype, &[Part::Class(sub.0), Part::Class(sup.0)]) == Some(Part::Bits(1))
    }

    fn find_class(&self, context: Option<ClassId>, name: &[u8]) -> Option<ClassId> {
        let context = context.or_else(|| self.number_class(rjit_vm::known::OBJECT.if_loaded()?))?;
        let loader = self.class_at(context).loader();
        let class = self.introduce(|thread| loader.find_quietly(thread, name).map(Part::Class))?;
        self.ask(Question::Knows, &[Part::Class(context.0), class]).and(class_in(class))
    }

    fn array_class(&self, component: ClassId) -> Option<ClassId> {
        self.class_for(Question::ArrayClass, component)
    }

    fn instance_fields(&self, class: ClassId) -> Vec<Field<'_>> {
        let ancestry = std::iter::successors(Some(class), |&class| self.class_for(Question::Superclass, class));
        let fields =
            ancestry.flat_map(|holder| self.class_at(holder).all_fields().iter().map(move |field| (holder, field)));
        fields
            .filter(|(_, field)| !field.is_static())
            .map(|(holder, field)| self.describe_field(holder, field))
            .collect()
    }

    fn method(&self, id: MethodId) -> MethodInfo<'_> {
        let method = self.method_at(id);
        MethodInfo {
            holder: self.holder(id),
            name: text(method.name()),
            descriptor: method.descriptor(),
            flags: method.access(),
            // An intrinsic would hide the agent's change from the program, or the change of thread from the agent.
            is_boot: method.class().loader().is_boot()
                && !method.is_altered()
                && !(agent::is_debugged() && method.name() == b"setCurrentThread"),
            force_inline: method.has(Annotation::ForceInline) || method.has(Annotation::CompiledLambdaForm),
            dont_inline: method.has(Annotation::DontInline)
                || method.has_breakpoints()
                || crate::settings::forbids_inlining(method)
                || method.has_kernel(),
            is_caller_sensitive: method.has(Annotation::CallerSensitive),
            is_reflection_frame: method.is_reflection_frame(),
        }
    }

    fn has_kernel(&self, method: MethodId) -> bool {
        let method = self.method_at(method);
        method.has_kernel() && rjit_kernels::routine(method).is_some()
    }

    fn code(&self, method: MethodId) -> Option<Bytecode<'_>> {
        // The compiler trusts its input, which only linking verifies.
        let method = Some(self.method_at(method)).filter(|method| method.class().state() != State::Loaded)?;
        Some(Bytecode { code: method.code()?, member: method.member(), pool: method.source().pool() })
    }

    fn resolved_class(&self, at: At, index: u16) -> Option<ClassId> {
        self.class_for(Question::ClassEntry(index), self.source(at.method)?)
    }

    fn resolved_field(&self, at: At, index: u16) -> Option<Field<'_>> {
        let (FieldUse { is_static, is_put }, _) = FieldUse::of(&self.method_at(at.method).instruction_at(at.bci))?;
        self.resolve_member_class(at, index)?;
        let question = Question::FieldEntry { index, is_static, is_put };
        let [Part::Class(holder), Part::Bits(position), _] = self.ask(question, &[Part::Method(at.method.0)])? else {
            return None;
        };
        Some(self.describe_field(ClassId(holder), &self.class_at(ClassId(holder)).all_fields()[position as usize]))
    }

    fn resolved_call(&self, at: At, index: u16) -> Option<Call> {
        let (caller, operands) = (self.method_at(at.method), [Part::Method(at.method.0)]);
        let call = match caller.instruction_at(at.bci) {
            Instruction::Invoke(kind, _) => {
                self.resolve_member_class(at, index)?;
                let answer = self.ask(Question::CallEntry(index, kind), &operands)?;
                self.describe_call(answer, matches!(kind, InvokeKind::Virtual | InvokeKind::Interface))?
            }
            _ => self.describe_call(self.ask(Question::CallSite(at.bci), &operands)?, false)?,
        };
        Some(call)
    }

    fn resolved_constant(&self, at: At, index: u16) -> Option<Constant> {
        use rjit_classfile::Constant as Entry;
        let class = self.method_at(at.method).source();
        Some(match class.pool().get(index)? {
            Entry::Integer(value) => Constant::Int(value),
            Entry::Long(value) => Constant::Long(value),
            Entry::Float(value) => Constant::Float(value.to_bits()),
            Entry::Double(value) => Constant::Double(value.to_bits()),
            Entry::Class(_) => Constant::Object(self.mirror(self.resolved_class(at, index)?)),
            _ => {
                // A literal that the program has not reached stays out of the string table.
                class.resolved_constant(index)?;
                let value = self.first(Question::ConstantEntry(index), &[Part::Class(self.source(at.method)?.0)])?;
                constant_in(value, class.pool().loadable_kind(index)?)?
            }
        })
    }

    fn select(&self, receiver: ClassId, method: MethodId) -> Option<MethodId> {
        self.first(Question::Select, &[Part::Class(receiver.0), Part::Method(method.0)]).and_then(method_in)
    }

    fn sole_target(&self, receiver: ClassId, method: MethodId) -> Option<MethodId> {
        self.first(Question::SoleTarget, &[Part::Class(receiver.0), Part::Method(method.0)]).and_then(method_in)
    }

    fn sole_concrete_subtype(&self, class: ClassId) -> Option<ClassId> {
        self.class_for(Question::SoleSubtype, class)
    }

    fn mirror(&self, class: ClassId) -> ObjectId {
        self.first(Question::Mirror, &[Part::Class(class.0)]).and_then(object_in).expect("a class has a mirror")
    }

    fn mirrored_class(&self, object: ObjectId) -> Option<ClassId> {
        // The object's class is what makes `None` a recorded answer.
        self.class_of(object);
        self.class_of_term(Question::MirroredClass, object)
    }

    fn class_of(&self, object: ObjectId) -> ClassId {
        self.class_of_term(Question::ClassOf, object).expect("an object has a class")
    }

    fn array_length(&self, array: ObjectId) -> i32 {
        match self.first(Question::Length, &[Part::Object(array.0)]) {
            Some(Part::Bits(length)) => length as i32,
            _ => panic!("the compiler asked for the length of what is no array"),
        }
    }

    fn static_constant(&self, field: &Field<'_>) -> Option<Constant> {
        let own = self.field_behind(field, true)?;
        if self.cache.is_some_and(|cache| self.running(|thread| cache.varies(thread, own))) {
            return None;
        }
        let value = self.first(Question::Static(own.position() as u16), &[Part::Class(field.holder.0)])?;
        constant_in(value, own.java_type().kind()?)
    }

    fn field_constant(&self, object: ObjectId, field: &Field<'_>) -> Option<Constant> {
        let own = self.field_behind(field, false).filter(|own| self.folds_call_sites || !is_call_site_target(own))?;
        let value =
            self.first(Question::Field(own.position() as u16), &[Part::Object(object.0), Part::Class(field.holder.0)])?;
        // A call site's constructor has yet to set a null target, and tells nobody.
        constant_in(value, own.java_type().kind()?)
            .filter(|&value| value != Constant::Null || !is_call_site_target(own))
    }

    fn stable_element(&self, array: ObjectId, index: i32) -> Option<Constant> {
        let kind = self.class_at(self.class_of(array)).component()?.java_type().kind()?;
        constant_in(self.first(Question::Element(index as u32), &[Part::Object(array.0)])?, kind)
    }

    fn handle_target(&self, handle: ObjectId) -> Option<MethodId> {
        self.first(Question::HandleTarget, &[Part::Object(handle.0)]).and_then(method_in)
    }

    fn member_target(&self, member: ObjectId) -> Option<Call> {
        let answer = self.ask(Question::MemberTarget, &[Part::Object(member.0)])?;
        self.describe_call(answer, answer[2] == Part::Bits(1))
    }

    fn invocations(&self, method: MethodId) -> u32 {
        self.seen(method).observations.invocations
    }

    fn branch_counts(&self, at: At) -> SmallVec<u32, 4> {
        let seen = self.seen(at.method);
        match site_at(&seen.observations.branches, at.bci) {
            Some(counts) => SmallVec::from(&counts[..]),
            None => seen.layout.cells_at(at.bci).unwrap_or_default().map(|_| 0).collect(),
        }
    }

    fn type_profile(&self, at: At) -> TypeProfile {
        let seen = self.seen(at.method);
        site_at(&seen.observations.types, at.bci).map_or_else(TypeProfile::default, |types| {
            let entry = |&(class, count): &(&'static Class, u32)| Some((self.number_class(class)?, count));
            let classes = std::array::from_fn(|index| types.classes.get(index).and_then(entry));
            TypeProfile { classes, others: types.others, null_seen: types.null_seen }
        })
    }

    fn traps(&self, at: At, reason: Reason) -> u32 {
        let seen = self.seen(at.method);
        seen.observations.traps.iter().find(|trap| (trap.0, trap.1) == (at.bci, reason)).map_or(0, |trap| trap.2)
    }

    fn profile_cell(&self, at: At) -> Option<u32> {
        self.seen(at.method).layout.cells_at(at.bci).map(|cells| cells.start as u32)
    }

    fn optimized_size(&self, method: MethodId) -> Option<u32> {
        let size = self.method_at(method).tier_word().load(std::sync::atomic::Ordering::Relaxed);
        (size != 0).then_some(size)
    }

    fn wants_notes(&self) -> bool {
        crate::observer::OBSERVER.get().is_some()
    }

    fn receive_notes(&self, notes: rjit_jit::notes::Notes) {
        self.findings.borrow_mut().notes = Some(notes);
    }

    fn log(&self, text: &str) {
        let _ = writeln!(std::io::stdout(), "{}", text.trim_end_matches('\n'));
    }
}
