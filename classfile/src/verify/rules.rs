//! What each instruction requires of the frame, and does to it. Calls and fields are in `calls.rs`.

use super::frame::{BAD_STACK, mismatch};
use super::types::Type;
use super::{Fault, Verdict, Verifier, require};
use crate::code::Handler;
use crate::decode::mnemonic;
use crate::descriptor::{JavaType, Kind, MethodDescriptor};
use crate::instruction::{Instruction, Switch};
use crate::mutf8::to_str;
use crate::pool::Tag;

const LDC2_W: u8 = 20;
const MAX_DIMENSIONS: u16 = 255;

/// What an instruction did to the locals, which the handlers that cover it must hear of.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Locals {
    Same,
    Changed,
    /// A constructor was called. It may throw before or after it has initialized its object.
    Constructed {
        was_this: bool,
    },
}

impl<'a> Verifier<'_, 'a> {
    /// Turns the frame before an instruction into the frame after it.
    pub(super) fn execute(&mut self, instruction: &Instruction) -> Verdict<Locals> {
        use Instruction::*;
        let of = Type::of_kind;
        match *instruction {
            Nop | Goto(_) => {}
            NullConst => self.push(Type::Null)?,
            IntConst(_) => self.push(Type::Int)?,
            LongConst(_) => self.push(Type::Long)?,
            FloatConst(_) => self.push(Type::Float)?,
            DoubleConst(_) => self.push(Type::Double)?,
            Ldc(index) => self.load_constant(index)?,
            Load(kind, local) => self.load(kind, local).and_then(|value| self.push(value))?,
            Store(kind, local) => return self.store(kind, local).map(|()| Locals::Changed),
            Increment(local, _) => drop(self.load(Kind::Int, local)?),
            ArrayLoad(element) => self.pop_array_and_index(element).and_then(|value| self.push(value))?,
            ArrayStore(element) => {
                self.pop(element.kind().map_or(Type::Top, of))?;
                self.pop_array_and_index(element)?;
            }
            Shuffle(shuffle) => self.shuffle(shuffle)?,
            Arithmetic(kind, op) if op.is_shift() => self.operate(&[of(kind), Type::Int], Some(of(kind)))?,
            Arithmetic(kind, _) => self.operate(&[of(kind); 2], Some(of(kind)))?,
            Negate(kind) => self.operate(&[of(kind)], Some(of(kind)))?,
            Convert(from, to) => self.operate(&[of(from)], to.kind().map(of))?,
            Compare(kind, _) => self.operate(&[of(kind); 2], Some(Type::Int))?,
            If(..) => self.operate(&[Type::Int], None)?,
            IfIntCompare(..) => self.operate(&[Type::Int; 2], None)?,
            IfReferenceCompare(..) => drop((self.pop_reference()?, self.pop_reference()?)),
            IfNull(..) | MonitorEnter | MonitorExit => drop(self.pop_reference()?),
            Jsr(_) | Ret(_) => return Err(Fault::new("Bad instruction")),
            Switch(switch) => self.switch(switch)?,
            Return(kind) => self.return_value(kind)?,
            GetStatic(_) | PutStatic(_) | GetField(_) | PutField(_) => self.access_field(instruction)?,
            Invoke(kind, index) => return self.invoke(kind, index),
            InvokeDynamic(index) => self.invoke_dynamic(index)?,
            New(index) => {
                require(self.class_constant(index)?.dimensions() == 0, "Illegal new instruction")?;
                // An object from an earlier round of a loop must not pass for this one.
                let changed = self.frame.replace(Type::Uninitialized(self.bci), Type::Top);
                self.push(Type::Uninitialized(self.bci))?;
                return Ok(if changed { Locals::Changed } else { Locals::Same });
            }
            NewPrimitiveArray(element) => self.operate(&[Type::Int], Some(Type::primitive_array(element)))?,
            NewReferenceArray(index) => {
                let array = self.class_constant(index)?.array_of();
                let problem = match self.file.version.major {
                    ..50 => "Array with too many dimensions",
                    _ => "Illegal anewarray instruction, array has more than 255 dimensions",
                };
                require(array.dimensions() <= MAX_DIMENSIONS, problem)?;
                self.operate(&[Type::Int], Some(array))?;
            }
            NewMultiArray(index, lengths) => {
                let array = self.class_constant(index)?;
                if !(1..=array.dimensions()).contains(&lengths.into()) {
                    return Err(Fault::new(format!("Illegal dimension in multianewarray instruction: {lengths}")));
                }
                (0..lengths).try_for_each(|_| self.pop(Type::Int).map(drop))?;
                self.push(array)?;
            }
            ArrayLength => {
                self.pop_array(|_| true)?;
                self.push(Type::Int)?;
            }
            Throw => self.operate(&[Type::THROWABLE], None)?,
            CheckCast(index) => self.operate(&[Type::OBJECT], Some(self.class_constant(index)?))?,
            InstanceOf(index) => {
                self.class_constant(index).and_then(|_| self.operate(&[Type::OBJECT], Some(Type::Int)))?
            }
        }
        Ok(Locals::Same)
    }

    /// The last operand is on top.
    pub(super) fn operate(&mut self, operands: &[Type<'a>], result: Option<Type<'a>>) -> Verdict {
        operands.iter().rev().try_for_each(|&operand| self.pop(operand).map(drop))?;
        result.map_or(Ok(()), |result| self.push(result))
    }

    #[cold]
    pub(super) fn bad_constant(&self, index: u16) -> Fault {
        let class = to_str(self.file.name);
        match (1..self.file.pool.count()).contains(&index) {
            true => Fault::new(format!("Illegal type at constant pool entry {index} in class {class}")),
            false => Fault::new(format!("Illegal constant pool index {index} in class {class}")),
        }
    }

    pub(super) fn class_constant(&self, index: u16) -> Verdict<Type<'a>> {
        self.file.pool.class_name(index).map(Type::of_constant).ok_or_else(|| self.bad_constant(index))
    }

    /// The byte at this offset into the current instruction.
    pub(super) fn byte(&self, offset: usize) -> u8 {
        self.code.bytecode[usize::from(self.bci) + offset]
    }

    fn load_constant(&mut self, index: u16) -> Verdict {
        let pool = &self.file.pool;
        let value = match pool.tag(index) {
            Some(Tag::String) => Some(Type::class(b"java/lang/String")),
            Some(Tag::Class) => (self.file.version.major >= 49).then_some(Type::class(b"java/lang/Class")),
            Some(Tag::MethodType) => Some(Type::class(b"java/lang/invoke/MethodType")),
            Some(Tag::MethodHandle) => Some(Type::class(b"java/lang/invoke/MethodHandle")),
            Some(Tag::Dynamic) => pool.descriptor(index).map(Type::of_descriptor),
            _ => pool.loadable_kind(index).map(Type::of_kind),
        };
        let value = value.filter(|value| value.is_wide() == (self.byte(0) == LDC2_W));
        self.push(value.ok_or_else(|| self.bad_constant(index))?)
    }

    /// Gives the type that loading from it pushes.
    fn pop_array(&mut self, may_hold: impl FnOnce(JavaType) -> bool) -> Verdict<Option<Type<'a>>> {
        let array = self.pop_reference()?;
        match array.component() {
            Some((stored, loaded)) if may_hold(stored) => Ok(Some(loaded)),
            None if array == Type::Null => Ok(None),
            _ => {
                let (problem, index) = (format!("{BAD_STACK} in {}", mnemonic(self.byte(0))), self.frame.stack.len());
                Err(Fault::because(problem, format!("Invalid type: {array} (current frame, stack[{index}])")))
            }
        }
    }

    fn pop_array_and_index(&mut self, element: JavaType) -> Verdict<Type<'a>> {
        self.pop(Type::Int)?;
        let loaded =
            self.pop_array(|stored| stored == element || (stored, element) == (JavaType::Boolean, JavaType::Byte))?;
        Ok(loaded.or(element.kind().filter(|&kind| kind != Kind::Reference).map(Type::of_kind)).unwrap_or(Type::Null))
    }

    fn switch(&mut self, switch: Switch) -> Verdict {
        let is_padded_with_zeros = (1..=usize::from(!self.bci & 3)).all(|offset| self.byte(offset) == 0);
        let problem = "Nonzero padding byte in lookupswitch or tableswitch";
        require(is_padded_with_zeros || self.file.version.major >= 51, problem)?;
        require(switch.cases().is_sorted_by(|a, b| a.0 < b.0), "Bad lookupswitch instruction")?;
        self.operate(&[Type::Int], None)
    }

    fn return_value(&mut self, kind: Option<Kind>) -> Verdict {
        let expected = Type::of_descriptor(MethodDescriptor::new(self.method.descriptor).result());
        let found = match kind {
            None => {
                require(expected == Type::Top, "Method expects a return value")?;
                return require(
                    !self.frame.this_is_uninitialized,
                    "Constructor must call super() or this() before return",
                );
            }
            Some(Kind::Reference) => self.pop_reference()?,
            Some(kind) => self.pop(Type::of_kind(kind))?,
        };
        require(expected != Type::Top, "Method does not expect a return value")?;
        if !found.is_assignable_to(expected, self.hierarchy)? {
            let expected = format!("{expected} (from method signature)");
            return Err(mismatch("Bad return type", found, "stack", self.frame.stack.len(), expected));
        }
        Ok(())
    }

    /// The type that a handler finds on its stack.
    pub(super) fn caught_type(&self, handler: Handler) -> Type<'a> {
        self.file.pool.class_name(handler.catch_type).map_or(Type::THROWABLE, Type::of_constant)
    }

    pub(super) fn check_caught_types(&mut self) -> Verdict {
        for handler in self.code.handlers {
            if !self.caught_type(handler).is_assignable_to(Type::THROWABLE, self.hierarchy)? {
                let target = handler.target;
                return Err(Fault::new(format!(
                    "Catch type is not a subclass of Throwable in exception handler {target}"
                )));
            }
        }
        Ok(())
    }
}
