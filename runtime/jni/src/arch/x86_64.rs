//! The System V convention on x86-64.

use std::arch::naked_asm;

pub const INTEGER_REGISTERS: usize = 6;
const FLOAT_REGISTERS: usize = 8;

/// Both result registers.
#[repr(C)]
pub struct Returned {
    pub integer: u64,
    pub float: f64,
}

/// Calls `function` with `first`, the floats, and the `words` that `order` names: one for each further integer
/// register, then `stack_words` more, which is even.
///
/// # Safety
/// Those arguments suit the function.
#[unsafe(naked)]
#[allow(clippy::too_many_arguments, reason = "they are the float argument registers")]
pub unsafe extern "C" fn call_c(
    first: usize,
    words: *const u64,
    order: *const u8,
    function: usize,
    stack_words: usize,
    _: f64,
    _: f64,
    _: f64,
    _: f64,
    _: f64,
    _: f64,
    _: f64,
    _: f64,
) -> Returned {
    naked_asm!(
        ".cfi_startproc",
        "push rbp",
        ".cfi_def_cfa_offset 16",
        ".cfi_offset rbp, -16",
        "mov rbp, rsp",
        ".cfi_def_cfa_register rbp",
        "mov r10, rsi",
        "mov r11, rcx",
        "test r8, r8",
        "jz 3f",
        "2: movzx eax, byte ptr [rdx + r8 + 4]",
        "push qword ptr [r10 + 8 * rax]",
        "movzx eax, byte ptr [rdx + r8 + 3]",
        "push qword ptr [r10 + 8 * rax]",
        "sub r8, 2",
        "jnz 2b",
        "3: movzx esi, byte ptr [rdx]",
        "movzx ecx, byte ptr [rdx + 2]",
        "movzx r8d, byte ptr [rdx + 3]",
        "movzx r9d, byte ptr [rdx + 4]",
        "movzx edx, byte ptr [rdx + 1]",
        ".irp register, rsi, rdx, rcx, r8, r9",
        "mov \\register, [r10 + 8 * \\register]",
        ".endr",
        "call r11",
        "leave",
        ".cfi_def_cfa rsp, 8",
        "ret",
        ".cfi_endproc",
    )
}

/// What a `va_list` argument points to.
#[derive(Clone, Copy)]
#[repr(C)]
pub struct VaList {
    integer_offset: u32,
    float_offset: u32,
    stack: *const u64,
    registers: *const u64,
}

impl VaList {
    const INTEGERS_END: u32 = 8 * INTEGER_REGISTERS as u32;
    const FLOATS_END: u32 = Self::INTEGERS_END + 16 * FLOAT_REGISTERS as u32;

    /// The bits of the next argument. The upper half of an `int` is undefined.
    ///
    /// # Safety
    /// There is one, and it is a `double` exactly if `is_double`.
    #[inline]
    pub unsafe fn next(&mut self, is_double: bool) -> u64 {
        let (offset, step, end) = match is_double {
            true => (&mut self.float_offset, 16, Self::FLOATS_END),
            false => (&mut self.integer_offset, 8, Self::INTEGERS_END),
        };
        let place = if *offset < end {
            self.registers.wrapping_byte_add(std::mem::replace(offset, *offset + step) as usize)
        } else {
            let following = self.stack.wrapping_add(1);
            std::mem::replace(&mut self.stack, following)
        };
        // SAFETY: passed on from the caller.
        unsafe { *place }
    }
}

/// The body of a naked variadic function with `$named` integer parameters, from 1 to 4. It calls
/// `$target` with those and a `va_list` of the rest.
macro_rules! variadic {
    ($named:expr, $($target:tt)*) => {
        std::arch::naked_asm!(
            ".cfi_startproc",
            "sub rsp, 200",
            ".cfi_adjust_cfa_offset 200",
            "mov [rsp + 8], rsi",
            "mov [rsp + 16], rdx",
            "mov [rsp + 24], rcx",
            "mov [rsp + 32], r8",
            "mov [rsp + 40], r9",
            ".irp number, 0, 1, 2, 3, 4, 5, 6, 7",
            "movaps [rsp + 48 + 16 * \\number], xmm\\number",
            ".endr",
            "mov dword ptr [rsp + 176], 8 * {named}",
            "mov dword ptr [rsp + 180], 48",
            "lea rax, [rsp + 208]",
            "mov [rsp + 184], rax",
            "mov [rsp + 192], rsp",
            ".if {named} == 1",
            "lea rsi, [rsp + 176]",
            ".elseif {named} == 2",
            "lea rdx, [rsp + 176]",
            ".elseif {named} == 3",
            "lea rcx, [rsp + 176]",
            ".elseif {named} == 4",
            "lea r8, [rsp + 176]",
            ".endif",
            "call {target}",
            "add rsp, 200",
            ".cfi_adjust_cfa_offset -200",
            "ret",
            ".cfi_endproc",
            named = const $named,
            target = sym $($target)*,
        )
    };
}

pub(crate) use variadic;
