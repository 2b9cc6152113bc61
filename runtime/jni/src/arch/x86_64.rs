//! The System V convention on x86-64.

use std::arch::naked_asm;

pub const INTEGER_REGISTERS: usize = 6;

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
