//! The rules for calls, constructors and fields, protected access included.

use super::frame::mismatch;
use super::rules::Locals;
use super::types::Type;
use super::{Fault, Verdict, Verifier, require};
use crate::decode::decode;
use crate::descriptor::MethodDescriptor;
use crate::instruction::{Instruction, InvokeKind};
use crate::pool::{MemberRef, Tag};

const INTERNAL_METHOD: &str = "Illegal call to internal method";

impl<'a> Verifier<'_, 'a> {
    fn member(&self, index: u16, tags: &[Tag]) -> Verdict<MemberRef<'a>> {
        let pool = &self.file.pool;
        let is_suitable = pool.tag(index).is_some_and(|tag| tags.contains(&tag));
        pool.member(index).filter(|_| is_suitable).ok_or_else(|| self.bad_constant(index))
    }

    pub(super) fn access_field(&mut self, instruction: &Instruction) -> Verdict {
        use Instruction::*;
        let (GetStatic(index) | PutStatic(index) | GetField(index) | PutField(index)) = *instruction else {
            return Ok(());
        };
        let field = self.member(index, &[Tag::Field])?;
        let (holder, value) = (Type::of_constant(field.class_name), Type::of_descriptor(field.descriptor));
        require(holder.dimensions() == 0, "Expecting reference to class")?;
        match instruction {
            GetStatic(_) => self.push(value),
            PutStatic(_) => self.operate(&[value], None),
            GetField(_) => {
                let object = self.pop(holder)?;
                self.check_protected(&field, object, "Bad access to protected data in getfield")?;
                self.push(value)
            }
            _ => {
                self.pop(value)?;
                // A constructor may set its own class's fields before it calls another.
                let is_own = || self.file.fields().any(|it| (it.name, it.descriptor) == (field.name, field.descriptor));
                if self.frame.stack.last() == Some(&Type::UninitializedThis) && holder == self.this_type() && is_own() {
                    return self.pop_reference().map(drop);
                }
                let object = self.pop(holder)?;
                self.check_protected(&field, object, "Bad access to protected data in putfield")
            }
        }
    }

    /// A protected member of a superclass in another package may be used only on objects of this class.
    fn check_protected(&mut self, member: &MemberRef, object: Type<'a>, problem: &str) -> Verdict {
        let this = self.this_type();
        if object == this || member.class_name == self.file.name || !self.hierarchy.is_foreign_protected(member) {
            return Ok(());
        }
        let is_array_clone =
            object.dimensions() > 0 && member.name == b"clone" && member.class_name == b"java/lang/Object";
        match is_array_clone || object != Type::OBJECT && object.is_assignable_to(this, self.hierarchy)? {
            true => Ok(()),
            false => Err(mismatch(problem, object, "stack", self.frame.stack.len(), this)),
        }
    }

    /// Gives the slots that they took, and the type of the result.
    fn pop_arguments(&mut self, descriptor: &'a [u8]) -> Verdict<(usize, Option<Type<'a>>)> {
        let mut parameters = MethodDescriptor::new(descriptor).parameters();
        let types: smallvec::SmallVec<Type, 8> = parameters.by_ref().map(Type::of_descriptor).collect();
        let depth = self.frame.stack.len();
        self.operate(&types, None)?;
        let result = Some(Type::of_descriptor(parameters.result())).filter(|&result| result != Type::Top);
        Ok((depth - self.frame.stack.len(), result))
    }

    pub(super) fn invoke_dynamic(&mut self, index: u16) -> Verdict {
        let pool = &self.file.pool;
        let site = pool.dynamic(index).filter(|_| pool.tag(index) == Some(Tag::InvokeDynamic));
        let site = site.ok_or_else(|| self.bad_constant(index))?;
        let is_padded = self.byte(3) == 0 && self.byte(4) == 0;
        require(is_padded, "Third and fourth operand bytes of invokedynamic must be zero")?;
        require(!site.name.starts_with(b"<"), INTERNAL_METHOD)?;
        let (_, result) = self.pop_arguments(site.descriptor)?;
        self.operate(&[], result)
    }

    pub(super) fn invoke(&mut self, kind: InvokeKind, index: u16) -> Verdict<Locals> {
        let tags: &[Tag] = match kind {
            InvokeKind::Interface => &[Tag::InterfaceMethod],
            InvokeKind::Special | InvokeKind::Static if self.file.version.major >= 52 => {
                &[Tag::Method, Tag::InterfaceMethod]
            }
            _ => &[Tag::Method],
        };
        let method = self.member(index, tags)?;
        let holder = Type::of_constant(method.class_name);
        let is_constructor = kind == InvokeKind::Special && method.name == b"<init>";
        require(is_constructor || !method.name.starts_with(b"<"), INTERNAL_METHOD)?;
        if kind == InvokeKind::Special && !is_constructor {
            self.check_special_holder(&method, holder)?;
        }
        // A call with over 255 slots of arguments fails only when it is linked.
        let (slots, result) = self.pop_arguments(method.descriptor)?;
        match kind {
            InvokeKind::Static => {}
            InvokeKind::Special if is_constructor => return self.construct(&method, holder),
            InvokeKind::Special => drop(self.pop(self.this_type())?),
            InvokeKind::Virtual => {
                let object = self.pop(holder)?;
                self.check_protected(&method, object, "Bad access to protected data in invokevirtual")?;
            }
            InvokeKind::Interface => {
                require(usize::from(self.byte(3)) == slots + 1, "Inconsistent args count operand in invokeinterface")?;
                require(self.byte(4) == 0, "Fourth operand byte of invokeinterface must be zero")?;
                self.pop(holder)?;
            }
        }
        self.operate(&[], result).map(|()| Locals::Same)
    }

    /// `invokespecial` may name this class, a superclass or a direct superinterface.
    fn check_special_holder(&mut self, method: &MemberRef, holder: Type<'a>) -> Verdict {
        let mut direct = self.file.interface_names().chain([self.file.name]).chain(self.file.super_name());
        if direct.any(|name| name == method.class_name) {
            return Ok(());
        }
        let is_supertype = self.this_type().is_assignable_to(holder, self.hierarchy)?;
        require(is_supertype, "Bad invokespecial instruction: current class isn't assignable to reference class.")?;
        let problem = "Bad invokespecial instruction: interface method reference is in an indirect superinterface.";
        require(!method.is_interface, problem)
    }

    fn construct(&mut self, constructor: &MemberRef, holder: Type<'a>) -> Verdict<Locals> {
        let object = self.pop_reference()?;
        let initialized = match object {
            Type::UninitializedThis => {
                let is_own_or_super =
                    [Some(self.file.name), self.file.super_name()].contains(&Some(constructor.class_name));
                require(is_own_or_super, "Bad <init> method call")?;
                self.frame.this_is_uninitialized = false;
                self.this_type()
            }
            Type::Uninitialized(bci) => {
                let Ok((Instruction::New(index), _)) = decode(self.code.bytecode, bci) else {
                    return Err(Fault::new("Expecting new instruction"));
                };
                require(self.class_constant(index)? == holder, "Call to wrong <init> method")?;
                self.check_protected(constructor, holder, "Bad access to protected <init> method")?;
                holder
            }
            _ => {
                let problem = "Bad operand type when invoking <init>";
                return Err(mismatch(problem, object, "stack", self.frame.stack.len(), "an uninitialized type"));
            }
        };
        self.frame.replace(object, initialized);
        Ok(Locals::Constructed { was_this: object == Type::UninitializedThis })
    }
}
