//! Decoded instructions, shared by the interpreter, the compiler and the verifier.
//!
//! Short forms and `wide` are folded in, and branch targets are absolute.

use crate::descriptor::{JavaType, Kind, MethodDescriptor};
use crate::pool::ConstantPool;
use crate::reader::Table;

/// An offset into a method's bytecode.
pub type Bci = u16;

/// The count of a shift is always an `int`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum BinaryOp {
    Add,
    Sub,
    Mul,
    Div,
    Rem,
    Shl,
    Shr,
    Ushr,
    And,
    Or,
    Xor,
}

impl BinaryOp {
    pub fn is_shift(self) -> bool {
        matches!(self, Self::Shl | Self::Shr | Self::Ushr)
    }
}

/// In the order of the opcodes.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Condition {
    Eq,
    Ne,
    Lt,
    Ge,
    Gt,
    Le,
}

impl Condition {
    pub const ALL: [Self; 6] = [Self::Eq, Self::Ne, Self::Lt, Self::Ge, Self::Gt, Self::Le];

    pub fn negated(self) -> Self {
        Self::ALL[self as usize ^ 1]
    }

    /// The condition that gives the same answer with the operands exchanged.
    pub fn swapped(self) -> Self {
        [Self::Eq, Self::Ne, Self::Gt, Self::Le, Self::Lt, Self::Ge][self as usize]
    }

    #[inline]
    pub fn holds<T: Ord>(self, left: T, right: T) -> bool {
        match self {
            Self::Eq => left == right,
            Self::Ne => left != right,
            Self::Lt => left < right,
            Self::Ge => left >= right,
            Self::Gt => left > right,
            Self::Le => left <= right,
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum InvokeKind {
    Virtual,
    Special,
    Static,
    Interface,
}

/// The instructions that rearrange the top slots of the stack, whatever they hold.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Shuffle {
    Pop,
    Pop2,
    Dup,
    DupX1,
    DupX2,
    Dup2,
    Dup2X1,
    Dup2X2,
    Swap,
}

impl Shuffle {
    /// How many slots it pops, and which of them it then pushes, in order. 0 is the deepest.
    #[inline]
    pub fn permutation(self) -> (usize, &'static [u8]) {
        match self {
            Self::Pop => (1, &[]),
            Self::Pop2 => (2, &[]),
            Self::Dup => (1, &[0, 0]),
            Self::DupX1 => (2, &[1, 0, 1]),
            Self::DupX2 => (3, &[2, 0, 1, 2]),
            Self::Dup2 => (2, &[0, 1, 0, 1]),
            Self::Dup2X1 => (3, &[1, 2, 0, 1, 2]),
            Self::Dup2X2 => (4, &[2, 3, 0, 1, 2, 3]),
            Self::Swap => (2, &[1, 0]),
        }
    }

    /// Rearranges a stack that has one entry for each slot. `None` if it is too short.
    #[inline]
    pub fn apply<T: Clone>(self, stack: &mut Vec<T>) -> Option<()> {
        let (popped, pushed) = self.permutation();
        let base = stack.len().checked_sub(popped)?;
        for &slot in pushed {
            stack.push(stack[base + usize::from(slot)].clone());
        }
        stack.drain(base..base + popped);
        Some(())
    }
}

/// A `tableswitch` or `lookupswitch`. Its targets lie within the method.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Switch<'a> {
    pub default: Bci,
    /// The first key of a `tableswitch`, whose keys are consecutive.
    pub low: Option<i32>,
    pub(crate) bci: Bci,
    /// Offsets from `bci`; in a `lookupswitch`, each follows its key.
    pub(crate) words: Table<'a, i32>,
}

impl<'a> Switch<'a> {
    pub fn case_count(&self) -> usize {
        self.words.len() >> u32::from(self.low.is_none())
    }

    pub(crate) fn key_and_offset(&self, index: usize) -> (i32, i32) {
        let word = |index| self.words.get(index).unwrap_or(0);
        match self.low {
            Some(low) => (low.wrapping_add(index as i32), word(index)),
            None => (word(2 * index), word(2 * index + 1)),
        }
    }

    /// Each key and its target. In verified code the keys ascend.
    pub fn cases(self) -> impl ExactSizeIterator<Item = (i32, Bci)> + DoubleEndedIterator + Clone {
        (0..self.case_count()).map(move |index| {
            let (key, offset) = self.key_and_offset(index);
            (key, self.bci.wrapping_add(offset as Bci))
        })
    }
}

/// A `u16` is a local for `Load`, `Store`, `Increment` and `Ret`, and otherwise a constant pool index.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Instruction<'a> {
    Nop,
    NullConst,
    IntConst(i32),
    LongConst(i64),
    FloatConst(f32),
    DoubleConst(f64),
    /// `ldc`, `ldc_w` and `ldc2_w`. [`ConstantPool::loadable_kind`] says what it pushes.
    Ldc(u16),
    Load(Kind, u16),
    Store(Kind, u16),
    Increment(u16, i16),
    /// `Byte` also serves `boolean` arrays, here and in `ArrayStore`.
    ArrayLoad(JavaType),
    ArrayStore(JavaType),
    Shuffle(Shuffle),
    Arithmetic(Kind, BinaryOp),
    Negate(Kind),
    Convert(Kind, JavaType),
    /// Pushes -1, 0 or 1, and the given one of these if an operand is NaN.
    Compare(Kind, i8),
    /// Compares an `int` with zero.
    If(Condition, Bci),
    IfIntCompare(Condition, Bci),
    /// The condition is `Eq` or `Ne`, here and in `IfNull`.
    IfReferenceCompare(Condition, Bci),
    IfNull(Condition, Bci),
    Goto(Bci),
    /// No tier sees `Jsr` or `Ret`: subroutines are inlined when the class is linked.
    Jsr(Bci),
    Ret(u16),
    Switch(Switch<'a>),
    Return(Option<Kind>),
    GetStatic(u16),
    PutStatic(u16),
    GetField(u16),
    PutField(u16),
    Invoke(InvokeKind, u16),
    InvokeDynamic(u16),
    New(u16),
    NewPrimitiveArray(JavaType),
    /// With the element class.
    NewReferenceArray(u16),
    /// With the array class and the number of lengths on the stack.
    NewMultiArray(u16, u8),
    ArrayLength,
    Throw,
    CheckCast(u16),
    InstanceOf(u16),
    MonitorEnter,
    MonitorExit,
}

/// What an instruction does to the operand stack, in slots: `long` and `double` take two.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct StackEffect {
    pub pops: u16,
    pub pushes: u16,
    /// The one value pushed. `None` if there is none, and for `Shuffle` and `Jsr`.
    pub result: Option<Kind>,
}

impl Instruction<'_> {
    /// Whether the next instruction can run right after this one.
    #[inline]
    pub fn falls_through(&self) -> bool {
        !matches!(self, Self::Goto(_) | Self::Jsr(_) | Self::Ret(_) | Self::Switch(_) | Self::Return(_) | Self::Throw)
    }

    /// The target of a conditional branch, `Goto` or `Jsr`.
    #[inline]
    pub fn branch_target(&self) -> Option<Bci> {
        match *self {
            Self::If(_, target)
            | Self::IfIntCompare(_, target)
            | Self::IfReferenceCompare(_, target)
            | Self::IfNull(_, target)
            | Self::Goto(target)
            | Self::Jsr(target) => Some(target),
            _ => None,
        }
    }

    /// Every place that it can jump to, with repeats. A switch's default comes first.
    #[inline]
    pub fn targets(&self) -> impl Iterator<Item = Bci> {
        let switch = if let Self::Switch(switch) = *self { Some(switch) } else { None };
        let cases = switch.into_iter().flat_map(Switch::cases).map(|(_, target)| target);
        self.branch_target().or(switch.map(|switch| switch.default)).into_iter().chain(cases)
    }

    /// `None` if it names an unsuitable constant.
    #[inline(always)]
    pub fn stack_effect(&self, pool: &ConstantPool) -> Option<StackEffect> {
        let field = |index| JavaType::of(pool.descriptor(index)?).kind();
        let call = |index, has_receiver: bool| {
            let descriptor = MethodDescriptor::new(pool.descriptor(index)?);
            Some((descriptor.parameter_slots().saturating_add(has_receiver.into()), descriptor.return_type().kind()))
        };
        let (pops, result) = match *self {
            Self::Shuffle(shuffle) => {
                let (popped, pushed) = shuffle.permutation();
                return Some(StackEffect { pops: popped as u16, pushes: pushed.len() as u16, result: None });
            }
            Self::Jsr(_) => return Some(StackEffect { pops: 0, pushes: 1, result: None }),
            Self::Nop | Self::Increment(..) | Self::Goto(_) | Self::Ret(_) => (0, None),
            Self::NullConst | Self::New(_) => (0, Some(Kind::Reference)),
            Self::IntConst(_) => (0, Some(Kind::Int)),
            Self::LongConst(_) => (0, Some(Kind::Long)),
            Self::FloatConst(_) => (0, Some(Kind::Float)),
            Self::DoubleConst(_) => (0, Some(Kind::Double)),
            Self::Ldc(index) => (0, Some(pool.loadable_kind(index)?)),
            Self::Load(kind, _) => (0, Some(kind)),
            Self::Store(kind, _) => (kind.slots(), None),
            Self::ArrayLoad(element) => (2, element.kind()),
            Self::ArrayStore(element) => (2 + element.slots(), None),
            Self::Arithmetic(kind, op) if op.is_shift() => (kind.slots() + 1, Some(kind)),
            Self::Arithmetic(kind, _) => (2 * kind.slots(), Some(kind)),
            Self::Negate(kind) => (kind.slots(), Some(kind)),
            Self::Convert(from, to) => (from.slots(), to.kind()),
            Self::Compare(kind, _) => (2 * kind.slots(), Some(Kind::Int)),
            Self::If(..) | Self::IfNull(..) | Self::Switch(_) => (1, None),
            Self::Throw | Self::MonitorEnter | Self::MonitorExit => (1, None),
            Self::IfIntCompare(..) | Self::IfReferenceCompare(..) => (2, None),
            Self::Return(kind) => (kind.map_or(0, Kind::slots), None),
            Self::GetStatic(index) => (0, Some(field(index)?)),
            Self::PutStatic(index) => (field(index)?.slots(), None),
            Self::GetField(index) => (1, Some(field(index)?)),
            Self::PutField(index) => (1 + field(index)?.slots(), None),
            Self::Invoke(kind, index) => call(index, kind != InvokeKind::Static)?,
            Self::InvokeDynamic(index) => call(index, false)?,
            Self::NewPrimitiveArray(_) | Self::NewReferenceArray(_) | Self::CheckCast(_) => (1, Some(Kind::Reference)),
            Self::NewMultiArray(_, dimensions) => (dimensions.into(), Some(Kind::Reference)),
            Self::ArrayLength | Self::InstanceOf(_) => (1, Some(Kind::Int)),
        };
        Some(StackEffect { pops, pushes: result.map_or(0, Kind::slots), result })
    }
}
