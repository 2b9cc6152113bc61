//! The opcode table, and decoding by it.

use crate::descriptor::{JavaType, Kind};
use crate::instruction::{Bci, BinaryOp, Condition, Instruction, InvokeKind, Shuffle, Switch};
use crate::reader::Reader;

#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
pub enum DecodeError {
    #[error("Bad instruction")]
    BadInstruction,
    #[error("Code stops in the middle of an instruction")]
    Truncated,
    #[error("Illegal target of jump or branch")]
    BadTarget,
    #[error("Illegal newarray instruction")]
    BadArrayType,
    #[error("Bad wide instruction")]
    BadWide,
    #[error("Bad switch instruction")]
    BadSwitch,
}

/// A cursor in the operands of the instruction at `bci`.
struct Operands<'a> {
    reader: Reader<'a>,
    bci: Bci,
    code_len: usize,
}

impl<'a> Operands<'a> {
    #[inline]
    fn u8(&mut self) -> Result<u8, DecodeError> {
        self.reader.u8().ok_or(DecodeError::Truncated)
    }

    #[inline]
    fn u16(&mut self) -> Result<u16, DecodeError> {
        self.reader.u16().ok_or(DecodeError::Truncated)
    }

    fn i32(&mut self) -> Result<i32, DecodeError> {
        self.reader.i32().ok_or(DecodeError::Truncated)
    }

    /// A pool index and two bytes that only the verifier reads.
    fn padded_index(&mut self) -> Result<u16, DecodeError> {
        Ok((self.i32()? >> 16) as u16)
    }

    #[inline]
    fn target(&self, offset: i32) -> Result<Bci, DecodeError> {
        let target = Bci::try_from(i64::from(self.bci) + i64::from(offset)).ok();
        target.filter(|&target| usize::from(target) < self.code_len).ok_or(DecodeError::BadTarget)
    }

    #[inline]
    fn near_target(&mut self) -> Result<Bci, DecodeError> {
        let offset = self.u16()? as i16;
        self.target(offset.into())
    }

    fn far_target(&mut self) -> Result<Bci, DecodeError> {
        let offset = self.i32()?;
        self.target(offset)
    }

    fn element_type(&mut self) -> Result<JavaType, DecodeError> {
        use JavaType::*;
        let types = [Boolean, Char, Float, Double, Byte, Short, Int, Long];
        types.get(usize::from(self.u8()?.wrapping_sub(4))).copied().ok_or(DecodeError::BadArrayType)
    }

    fn wide(&mut self) -> Result<Instruction<'a>, DecodeError> {
        let (opcode, local) = (self.u8()?, self.u16()?);
        match decode(&[opcode, 0, 0], 0) {
            Ok((Instruction::Load(kind, _), 2)) => Ok(Instruction::Load(kind, local)),
            Ok((Instruction::Store(kind, _), 2)) => Ok(Instruction::Store(kind, local)),
            Ok((Instruction::Ret(_), _)) => Ok(Instruction::Ret(local)),
            Ok((Instruction::Increment(..), _)) => Ok(Instruction::Increment(local, self.u16()? as i16)),
            _ => Err(DecodeError::BadWide),
        }
    }

    fn switch(&mut self, is_table: bool) -> Result<Switch<'a>, DecodeError> {
        self.reader.bytes(usize::from(!self.bci & 3)).ok_or(DecodeError::Truncated)?;
        let default = self.far_target()?;
        let first = self.i32()?;
        let (low, words) = match is_table {
            true => (Some(first), Some(i64::from(self.i32()?) - i64::from(first) + 1).filter(|&count| count > 0)),
            false => (None, Some(2 * i64::from(first))),
        };
        let words = words.and_then(|count| usize::try_from(count).ok()).ok_or(DecodeError::BadSwitch)?;
        let words = self.reader.entries(words).ok_or(DecodeError::Truncated)?;
        let switch = Switch { default, low, bci: self.bci, words };
        (0..switch.case_count()).try_for_each(|index| self.target(switch.key_and_offset(index).1).map(drop))?;
        Ok(switch)
    }
}

macro_rules! opcodes {
    (|$at:ident| $($opcode:literal $mnemonic:literal $instruction:expr;)*) => {
        /// The specification's name for an opcode.
        pub fn mnemonic(opcode: u8) -> &'static str {
            [$($mnemonic),*].get(usize::from(opcode)).unwrap_or(&"<illegal>")
        }

        /// The instruction at `bci`, and where the next one starts.
        pub fn decode(code: &[u8], bci: Bci) -> Result<(Instruction<'_>, Bci), DecodeError> {
            decode_inline(code, bci)
        }

        /// For the passes that every method takes before it runs, which keep little of an instruction.
        #[inline(always)]
        pub fn decode_inline(code: &[u8], bci: Bci) -> Result<(Instruction<'_>, Bci), DecodeError> {
            use {BinaryOp::*, Condition::*, Instruction::*, Kind::*, self::Shuffle::*};
            let reader = Reader::new(code.get(bci.into()..).unwrap_or_default());
            let mut $at = Operands { reader, bci, code_len: code.len() };
            let instruction = match $at.u8()? {
                $($opcode => $instruction,)*
                _ => return Err(DecodeError::BadInstruction),
            };
            let next = Bci::try_from(code.len() - $at.reader.rest.len()).map_err(|_| DecodeError::Truncated)?;
            Ok((instruction, next))
        }
    };
}

opcodes! { |at|
    0   "nop"             Nop;
    1   "aconst_null"     NullConst;
    2   "iconst_m1"       IntConst(-1);
    3   "iconst_0"        IntConst(0);
    4   "iconst_1"        IntConst(1);
    5   "iconst_2"        IntConst(2);
    6   "iconst_3"        IntConst(3);
    7   "iconst_4"        IntConst(4);
    8   "iconst_5"        IntConst(5);
    9   "lconst_0"        LongConst(0);
    10  "lconst_1"        LongConst(1);
    11  "fconst_0"        FloatConst(0.0);
    12  "fconst_1"        FloatConst(1.0);
    13  "fconst_2"        FloatConst(2.0);
    14  "dconst_0"        DoubleConst(0.0);
    15  "dconst_1"        DoubleConst(1.0);
    16  "bipush"          IntConst((at.u8()? as i8).into());
    17  "sipush"          IntConst((at.u16()? as i16).into());
    18  "ldc"             Ldc(at.u8()?.into());
    19  "ldc_w"           Ldc(at.u16()?);
    20  "ldc2_w"          Ldc(at.u16()?);
    21  "iload"           Load(Int, at.u8()?.into());
    22  "lload"           Load(Long, at.u8()?.into());
    23  "fload"           Load(Float, at.u8()?.into());
    24  "dload"           Load(Double, at.u8()?.into());
    25  "aload"           Load(Reference, at.u8()?.into());
    26  "iload_0"         Load(Int, 0);
    27  "iload_1"         Load(Int, 1);
    28  "iload_2"         Load(Int, 2);
    29  "iload_3"         Load(Int, 3);
    30  "lload_0"         Load(Long, 0);
    31  "lload_1"         Load(Long, 1);
    32  "lload_2"         Load(Long, 2);
    33  "lload_3"         Load(Long, 3);
    34  "fload_0"         Load(Float, 0);
    35  "fload_1"         Load(Float, 1);
    36  "fload_2"         Load(Float, 2);
    37  "fload_3"         Load(Float, 3);
    38  "dload_0"         Load(Double, 0);
    39  "dload_1"         Load(Double, 1);
    40  "dload_2"         Load(Double, 2);
    41  "dload_3"         Load(Double, 3);
    42  "aload_0"         Load(Reference, 0);
    43  "aload_1"         Load(Reference, 1);
    44  "aload_2"         Load(Reference, 2);
    45  "aload_3"         Load(Reference, 3);
    46  "iaload"          ArrayLoad(JavaType::Int);
    47  "laload"          ArrayLoad(JavaType::Long);
    48  "faload"          ArrayLoad(JavaType::Float);
    49  "daload"          ArrayLoad(JavaType::Double);
    50  "aaload"          ArrayLoad(JavaType::Reference);
    51  "baload"          ArrayLoad(JavaType::Byte);
    52  "caload"          ArrayLoad(JavaType::Char);
    53  "saload"          ArrayLoad(JavaType::Short);
    54  "istore"          Store(Int, at.u8()?.into());
    55  "lstore"          Store(Long, at.u8()?.into());
    56  "fstore"          Store(Float, at.u8()?.into());
    57  "dstore"          Store(Double, at.u8()?.into());
    58  "astore"          Store(Reference, at.u8()?.into());
    59  "istore_0"        Store(Int, 0);
    60  "istore_1"        Store(Int, 1);
    61  "istore_2"        Store(Int, 2);
    62  "istore_3"        Store(Int, 3);
    63  "lstore_0"        Store(Long, 0);
    64  "lstore_1"        Store(Long, 1);
    65  "lstore_2"        Store(Long, 2);
    66  "lstore_3"        Store(Long, 3);
    67  "fstore_0"        Store(Float, 0);
    68  "fstore_1"        Store(Float, 1);
    69  "fstore_2"        Store(Float, 2);
    70  "fstore_3"        Store(Float, 3);
    71  "dstore_0"        Store(Double, 0);
    72  "dstore_1"        Store(Double, 1);
    73  "dstore_2"        Store(Double, 2);
    74  "dstore_3"        Store(Double, 3);
    75  "astore_0"        Store(Reference, 0);
    76  "astore_1"        Store(Reference, 1);
    77  "astore_2"        Store(Reference, 2);
    78  "astore_3"        Store(Reference, 3);
    79  "iastore"         ArrayStore(JavaType::Int);
    80  "lastore"         ArrayStore(JavaType::Long);
    81  "fastore"         ArrayStore(JavaType::Float);
    82  "dastore"         ArrayStore(JavaType::Double);
    83  "aastore"         ArrayStore(JavaType::Reference);
    84  "bastore"         ArrayStore(JavaType::Byte);
    85  "castore"         ArrayStore(JavaType::Char);
    86  "sastore"         ArrayStore(JavaType::Short);
    87  "pop"             Shuffle(Pop);
    88  "pop2"            Shuffle(Pop2);
    89  "dup"             Shuffle(Dup);
    90  "dup_x1"          Shuffle(DupX1);
    91  "dup_x2"          Shuffle(DupX2);
    92  "dup2"            Shuffle(Dup2);
    93  "dup2_x1"         Shuffle(Dup2X1);
    94  "dup2_x2"         Shuffle(Dup2X2);
    95  "swap"            Shuffle(Swap);
    96  "iadd"            Arithmetic(Int, Add);
    97  "ladd"            Arithmetic(Long, Add);
    98  "fadd"            Arithmetic(Float, Add);
    99  "dadd"            Arithmetic(Double, Add);
    100 "isub"            Arithmetic(Int, Sub);
    101 "lsub"            Arithmetic(Long, Sub);
    102 "fsub"            Arithmetic(Float, Sub);
    103 "dsub"            Arithmetic(Double, Sub);
    104 "imul"            Arithmetic(Int, Mul);
    105 "lmul"            Arithmetic(Long, Mul);
    106 "fmul"            Arithmetic(Float, Mul);
    107 "dmul"            Arithmetic(Double, Mul);
    108 "idiv"            Arithmetic(Int, Div);
    109 "ldiv"            Arithmetic(Long, Div);
    110 "fdiv"            Arithmetic(Float, Div);
    111 "ddiv"            Arithmetic(Double, Div);
    112 "irem"            Arithmetic(Int, Rem);
    113 "lrem"            Arithmetic(Long, Rem);
    114 "frem"            Arithmetic(Float, Rem);
    115 "drem"            Arithmetic(Double, Rem);
    116 "ineg"            Negate(Int);
    117 "lneg"            Negate(Long);
    118 "fneg"            Negate(Float);
    119 "dneg"            Negate(Double);
    120 "ishl"            Arithmetic(Int, Shl);
    121 "lshl"            Arithmetic(Long, Shl);
    122 "ishr"            Arithmetic(Int, Shr);
    123 "lshr"            Arithmetic(Long, Shr);
    124 "iushr"           Arithmetic(Int, Ushr);
    125 "lushr"           Arithmetic(Long, Ushr);
    126 "iand"            Arithmetic(Int, And);
    127 "land"            Arithmetic(Long, And);
    128 "ior"             Arithmetic(Int, Or);
    129 "lor"             Arithmetic(Long, Or);
    130 "ixor"            Arithmetic(Int, Xor);
    131 "lxor"            Arithmetic(Long, Xor);
    132 "iinc"            Increment(at.u8()?.into(), (at.u8()? as i8).into());
    133 "i2l"             Convert(Int, JavaType::Long);
    134 "i2f"             Convert(Int, JavaType::Float);
    135 "i2d"             Convert(Int, JavaType::Double);
    136 "l2i"             Convert(Long, JavaType::Int);
    137 "l2f"             Convert(Long, JavaType::Float);
    138 "l2d"             Convert(Long, JavaType::Double);
    139 "f2i"             Convert(Float, JavaType::Int);
    140 "f2l"             Convert(Float, JavaType::Long);
    141 "f2d"             Convert(Float, JavaType::Double);
    142 "d2i"             Convert(Double, JavaType::Int);
    143 "d2l"             Convert(Double, JavaType::Long);
    144 "d2f"             Convert(Double, JavaType::Float);
    145 "i2b"             Convert(Int, JavaType::Byte);
    146 "i2c"             Convert(Int, JavaType::Char);
    147 "i2s"             Convert(Int, JavaType::Short);
    148 "lcmp"            Compare(Long, 0);
    149 "fcmpl"           Compare(Float, -1);
    150 "fcmpg"           Compare(Float, 1);
    151 "dcmpl"           Compare(Double, -1);
    152 "dcmpg"           Compare(Double, 1);
    153 "ifeq"            If(Eq, at.near_target()?);
    154 "ifne"            If(Ne, at.near_target()?);
    155 "iflt"            If(Lt, at.near_target()?);
    156 "ifge"            If(Ge, at.near_target()?);
    157 "ifgt"            If(Gt, at.near_target()?);
    158 "ifle"            If(Le, at.near_target()?);
    159 "if_icmpeq"       IfIntCompare(Eq, at.near_target()?);
    160 "if_icmpne"       IfIntCompare(Ne, at.near_target()?);
    161 "if_icmplt"       IfIntCompare(Lt, at.near_target()?);
    162 "if_icmpge"       IfIntCompare(Ge, at.near_target()?);
    163 "if_icmpgt"       IfIntCompare(Gt, at.near_target()?);
    164 "if_icmple"       IfIntCompare(Le, at.near_target()?);
    165 "if_acmpeq"       IfReferenceCompare(Eq, at.near_target()?);
    166 "if_acmpne"       IfReferenceCompare(Ne, at.near_target()?);
    167 "goto"            Goto(at.near_target()?);
    168 "jsr"             Jsr(at.near_target()?);
    169 "ret"             Ret(at.u8()?.into());
    170 "tableswitch"     Switch(at.switch(true)?);
    171 "lookupswitch"    Switch(at.switch(false)?);
    172 "ireturn"         Return(Some(Int));
    173 "lreturn"         Return(Some(Long));
    174 "freturn"         Return(Some(Float));
    175 "dreturn"         Return(Some(Double));
    176 "areturn"         Return(Some(Reference));
    177 "return"          Return(None);
    178 "getstatic"       GetStatic(at.u16()?);
    179 "putstatic"       PutStatic(at.u16()?);
    180 "getfield"        GetField(at.u16()?);
    181 "putfield"        PutField(at.u16()?);
    182 "invokevirtual"   Invoke(InvokeKind::Virtual, at.u16()?);
    183 "invokespecial"   Invoke(InvokeKind::Special, at.u16()?);
    184 "invokestatic"    Invoke(InvokeKind::Static, at.u16()?);
    185 "invokeinterface" Invoke(InvokeKind::Interface, at.padded_index()?);
    186 "invokedynamic"   InvokeDynamic(at.padded_index()?);
    187 "new"             New(at.u16()?);
    188 "newarray"        NewPrimitiveArray(at.element_type()?);
    189 "anewarray"       NewReferenceArray(at.u16()?);
    190 "arraylength"     ArrayLength;
    191 "athrow"          Throw;
    192 "checkcast"       CheckCast(at.u16()?);
    193 "instanceof"      InstanceOf(at.u16()?);
    194 "monitorenter"    MonitorEnter;
    195 "monitorexit"     MonitorExit;
    196 "wide"            at.wide()?;
    197 "multianewarray"  NewMultiArray(at.u16()?, at.u8()?);
    198 "ifnull"          IfNull(Eq, at.near_target()?);
    199 "ifnonnull"       IfNull(Ne, at.near_target()?);
    200 "goto_w"          Goto(at.far_target()?);
    201 "jsr_w"           Jsr(at.far_target()?);
}

/// An instruction and its place.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Decoded<'a> {
    pub bci: Bci,
    pub next: Bci,
    pub instruction: Instruction<'a>,
}

/// Consecutive instructions. They end early at one that cannot be decoded, which cannot happen in a method
/// that the verifier or [`crate::flow::Blocks::new`] accepted.
#[derive(Clone, Debug)]
pub struct Instructions<'a> {
    code: &'a [u8],
    bci: Bci,
    end: Bci,
}

impl<'a> Instructions<'a> {
    pub fn new(code: &'a [u8]) -> Self {
        Self::between(code, 0, code.len().try_into().unwrap_or(Bci::MAX))
    }

    /// Those that start in `start..end`.
    pub fn between(code: &'a [u8], start: Bci, end: Bci) -> Self {
        Self { code, bci: start, end }
    }
}

impl<'a> Iterator for Instructions<'a> {
    type Item = Decoded<'a>;

    /// It writes its result in place. Copying a fresh instruction stalls the processor, so hot callers borrow it.
    fn next(&mut self) -> Option<Decoded<'a>> {
        if self.bci >= self.end {
            return None;
        }
        let (instruction, next) = decode_inline(self.code, self.bci).ok()?;
        Some(Decoded { bci: std::mem::replace(&mut self.bci, next), next, instruction })
    }
}
