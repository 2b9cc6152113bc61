//! Where the processor's C convention puts values, as the class library and as Cranelift name those places.
//!
//! A stub's C side has every argument register as a parameter, then the stack slots, and every result register as a
//! result. So a [`Place`] is an index into one of those lists.

use cranelift_codegen::ir::condcodes::IntCC;
use cranelift_codegen::ir::types::{F64, I8, I16, I32, I64};
use cranelift_codegen::ir::{AbiParam, ArgumentPurpose, InstBuilder, MemFlagsData, Signature, Type, Value};
use cranelift_codegen::isa::CallConv;
use cranelift_frontend::FunctionBuilder;
use rjit_classfile::JavaType;
use rjit_vm::known::Reference;
use rjit_vm::{Obj, fatal, known_fields};

known_fields! {
    KIND: u8 = "jdk/internal/foreign/abi/VMStorage" "type";
    INDEX: i32 = "jdk/internal/foreign/abi/VMStorage" "indexOrOffset";
    RESULT_TYPE: Reference = "java/lang/invoke/MethodType" "rtype";
    PARAMETER_TYPES: Reference = "java/lang/invoke/MethodType" "ptypes";
}

struct Processor {
    /// By the processor's own numbers.
    integer_arguments: &'static [i32],
    integer_results: &'static [i32],
    /// What the one further integer register that a call may use is for.
    other_register: Place,
    results: &'static [Type],
    /// The library's number for that kind of place.
    stack: u8,
}

const PROCESSOR: Processor = match cfg!(target_arch = "x86_64") {
    // rdi, rsi, rdx, rcx, r8 and r9; rax and rdx; rax.
    true => Processor {
        integer_arguments: &[7, 6, 2, 1, 8, 9],
        integer_results: &[0, 2],
        other_register: Place::VectorCount,
        results: &[I64, I64, F64, F64],
        stack: 3,
    },
    // The other register is x8.
    false => Processor {
        integer_arguments: &[0, 1, 2, 3, 4, 5, 6, 7],
        integer_results: &[0, 1],
        other_register: Place::ResultAddress,
        results: &[I64, I64, F64, F64, F64, F64],
        stack: 2,
    },
};

const REGISTERS: usize = PROCESSOR.integer_arguments.len() + 8;
/// A vector register's room in a buffer of results.
const VECTOR_SIZE: i32 = 16;
pub const RESULT_BUFFER_SIZE: u32 = VECTOR_SIZE as u32 * PROCESSOR.results.len() as u32;

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub enum Place {
    /// Among the parameters, or the results, of [`Shape::c_signature`].
    C(usize),
    /// How many vector registers a variadic call uses.
    VectorCount,
    /// Where C is to write a large result, if that has a register of its own.
    ResultAddress,
    /// Added to the argument before, which is an array or null.
    Offset,
    Target,
    ResultBuffer,
    ErrorBuffer,
}

impl Place {
    fn of(storage: Option<Obj<'_>>, is_result: bool) -> Self {
        const INTEGER: u8 = 0;
        const VECTOR: u8 = 1;
        const STACK: u8 = PROCESSOR.stack;
        const PLACEHOLDER: u8 = STACK + 1;
        let Some(storage) = storage else { return Self::Offset };
        let integers = if is_result { PROCESSOR.integer_results } else { PROCESSOR.integer_arguments };
        match (storage.get(&KIND), storage.get(&INDEX)) {
            (INTEGER, number) => integers.iter().position(|&it| it == number).map_or(PROCESSOR.other_register, Self::C),
            (VECTOR, number) => Self::C(integers.len() + number as usize),
            (STACK, offset) => Self::C(REGISTERS + offset as usize / 8),
            (PLACEHOLDER, 0) => Self::Target,
            (PLACEHOLDER, 1) => Self::ResultBuffer,
            (PLACEHOLDER, 2) => Self::ErrorBuffer,
            (kind, index) => fatal(format_args!("a foreign call uses the unknown place {index} of kind {kind}")),
        }
    }
}

/// All that a stub depends on.
#[derive(Clone, PartialEq, Eq, Hash)]
pub struct Shape {
    pub arguments: Vec<(JavaType, Place)>,
    pub result: JavaType,
    /// Indices of C's results. More than one go through a buffer.
    pub results: Vec<usize>,
}

impl Shape {
    /// From a `MethodType` and two arrays of `VMStorage`.
    pub fn read(method_type: Obj<'_>, arguments: Obj<'_>, results: Obj<'_>) -> Option<Self> {
        let type_of = |mirror: Option<Obj<'_>>| Some(mirror?.mirrored_class().java_type());
        let types = method_type.reference(&PARAMETER_TYPES)?.references().iter();
        let arguments = types.zip(arguments.references().iter());
        let index_of = |storage| if let Place::C(index) = Place::of(storage, true) { Some(index) } else { None };
        Some(Self {
            arguments: arguments
                .map(|(it, storage)| Some((type_of(it)?, Place::of(storage, false))))
                .collect::<Option<_>>()?,
            result: type_of(method_type.reference(&RESULT_TYPE))?,
            results: results.references().iter().map(index_of).collect::<Option<_>>()?,
        })
    }

    /// How many parameters of [`Self::c_signature`] come before a result's address.
    fn plain_parameters(&self) -> usize {
        let ends = self.arguments.iter().map(|&(_, place)| if let Place::C(at) = place { at + 1 } else { 0 });
        ends.max().unwrap_or(0)
    }

    /// The index of a place among the parameters of [`Self::c_signature`].
    pub fn parameter(&self, place: Place) -> Option<usize> {
        match place {
            Place::C(index) => Some(index),
            Place::ResultAddress => Some(self.plain_parameters()),
            _ => None,
        }
    }

    pub fn c_signature(&self) -> Signature {
        let floats = PROCESSOR.integer_arguments.len()..REGISTERS;
        let types = (0..self.plain_parameters()).map(|index| if floats.contains(&index) { F64 } else { I64 });
        let mut signature = signature(types, PROCESSOR.results);
        if self.arguments.iter().any(|&(_, place)| place == Place::ResultAddress) {
            signature.params.push(AbiParam::special(I64, ArgumentPurpose::StructReturn));
            signature.returns.clear();
        }
        signature
    }

    /// Each of C's results with its offset in the buffer.
    pub fn buffered_results(&self) -> impl Iterator<Item = (usize, i32)> {
        let size = |index: usize| if PROCESSOR.results[index] == F64 { VECTOR_SIZE } else { 8 };
        self.results.iter().scan(0, move |end, &index| Some((index, std::mem::replace(end, *end + size(index)))))
    }
}

pub fn signature(parameters: impl IntoIterator<Item = Type>, results: &[Type]) -> Signature {
    let (params, returns) = (parameters.into_iter().map(AbiParam::new), results.iter().copied().map(AbiParam::new));
    Signature { params: params.collect(), returns: returns.collect(), call_conv: CallConv::SystemV }
}

/// The same 64 bits as another type.
pub fn as_type(code: &mut FunctionBuilder, value: Value, wanted: Type) -> Value {
    if code.func.dfg.value_type(value) == wanted {
        value
    } else {
        code.ins().bitcast(wanted, MemFlagsData::new(), value)
    }
}

/// C leaves the bits above a narrow value undefined.
pub fn widen(code: &mut FunctionBuilder, value: Value, java_type: JavaType) -> Value {
    let narrow = match java_type {
        JavaType::Boolean | JavaType::Byte => code.ins().ireduce(I8, value),
        JavaType::Char | JavaType::Short => code.ins().ireduce(I16, value),
        JavaType::Int | JavaType::Float => code.ins().ireduce(I32, value),
        _ => return value,
    };
    match java_type {
        JavaType::Boolean => {
            let zero = code.ins().iconst(I8, 0);
            let is_true = code.ins().icmp(IntCC::NotEqual, narrow, zero);
            code.ins().uextend(I64, is_true)
        }
        JavaType::Char | JavaType::Float => code.ins().uextend(I64, narrow),
        _ => code.ins().sextend(I64, narrow),
    }
}

/// Each place's value, or zero where it has none.
pub fn fill(code: &mut FunctionBuilder, places: &[AbiParam], values: &[(usize, Value)]) -> Vec<Value> {
    let fill_one = |(index, place): (usize, &AbiParam)| {
        let value = values.iter().find(|it| it.0 == index).map_or_else(|| code.ins().iconst(I64, 0), |it| it.1);
        as_type(code, value, place.value_type)
    };
    places.iter().enumerate().map(fill_one).collect()
}

pub fn call(code: &mut FunctionBuilder, function: Value, signature: Signature, arguments: &[Value]) -> Vec<Value> {
    let signature = code.import_signature(signature);
    let call = code.ins().call_indirect(signature, function, arguments);
    code.inst_results(call).to_vec()
}

/// Calls a function of the runtime that takes words, and gives the word that it may return.
pub fn call_runtime(code: &mut FunctionBuilder, function: *const (), arguments: &[Value]) -> Value {
    let function = code.ins().iconst(I64, function as i64);
    call(code, function, signature(arguments.iter().map(|_| I64), &[I64]), arguments)[0]
}

/// Like [`call`], but tells the function that any vector register may hold an argument. Cranelift cannot set `al`.
pub fn call_variadic(
    code: &mut FunctionBuilder,
    function: Value,
    signature: Signature,
    arguments: &[Value],
) -> Vec<Value> {
    #[unsafe(naked)]
    extern "C" fn through_pinned_register() {
        #[cfg(target_arch = "x86_64")]
        std::arch::naked_asm!("mov eax, 8", "jmp r15");
        #[cfg(target_arch = "aarch64")]
        std::arch::naked_asm!("br x21");
    }
    let saved = code.ins().get_pinned_reg(I64);
    code.ins().set_pinned_reg(function);
    let trampoline = code.ins().iconst(I64, through_pinned_register as *const () as i64);
    let results = call(code, trampoline, signature, arguments);
    code.ins().set_pinned_reg(saved);
    results
}
