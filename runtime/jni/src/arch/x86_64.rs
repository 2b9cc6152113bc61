//! The System V convention on x86-64.

use std::arch::naked_asm;

use rjit_vm::native::INTEGER_ARGUMENTS;

pub const INTEGER_REGISTERS: usize = 6;
pub const FLOAT_REGISTERS: usize = 8;

/// Both result registers.
#[repr(C)]
pub struct Returned {
    pub integer: u64,
    pub float: f64,
}

/// Calls `function`. `words` holds the integer registers, the float registers, then `stack_words` more.
///
/// # Safety
/// The words are arguments that suit the function.
#[unsafe(naked)]
pub unsafe extern "C" fn call_c(words: *const u64, function: usize, stack_words: usize) -> Returned {
    naked_asm!(
        ".cfi_startproc",
        "mov r10, rdi",
        "mov r11, rsi",
        "mov rax, rdx",
        "mov rdi, [r10 + 0]",
        "mov rsi, [r10 + 8]",
        "mov rdx, [r10 + 16]",
        "mov rcx, [r10 + 24]",
        "mov r8, [r10 + 32]",
        "mov r9, [r10 + 40]",
        ".irp number, 0, 1, 2, 3, 4, 5, 6, 7",
        "movsd xmm\\number, qword ptr [r10 + 48 + 8 * \\number]",
        ".endr",
        "test rax, rax",
        "jnz 2f",
        "jmp r11",
        "2: push rbp",
        ".cfi_def_cfa_offset 16",
        ".cfi_offset rbp, -16",
        "mov rbp, rsp",
        ".cfi_def_cfa_register rbp",
        "test al, 1",
        "jz 3f",
        "push rax",
        "3: push qword ptr [r10 + 8 * rax + {last_register}]",
        "dec rax",
        "jnz 3b",
        "call r11",
        "leave",
        ".cfi_def_cfa rsp, 8",
        "ret",
        ".cfi_endproc",
        last_register = const 8 * (INTEGER_REGISTERS + FLOAT_REGISTERS - 1),
    )
}

/// Calls `function` with the environment, a class or receiver, more integers, and the float registers.
///
/// # Safety
/// Those that it takes suit it.
#[inline(always)]
pub unsafe fn call_with(
    function: usize,
    first: [u64; 2],
    rest: [u64; INTEGER_ARGUMENTS],
    floats: [f64; FLOAT_REGISTERS],
) -> Returned {
    type Widest =
        unsafe extern "C" fn(u64, u64, u64, u64, u64, u64, u64, f64, f64, f64, f64, f64, f64, f64, f64) -> Returned;
    let ([env, this], [a, b, c, d, e], [s, t, u, v, w, x, y, z]) = (first, rest, floats);
    // SAFETY: passed on from the caller. The convention lets a function ignore further arguments.
    unsafe { std::mem::transmute::<usize, Widest>(function)(env, this, a, b, c, d, e, s, t, u, v, w, x, y, z) }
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
