//! The procedure call standard of aarch64.

use std::arch::naked_asm;

pub const INTEGER_REGISTERS: usize = 8;

/// Both result registers. Such a pair is itself returned in `x0` and `x1`.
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
        "stp x29, x30, [sp, -16]!",
        "mov x29, sp",
        ".cfi_def_cfa x29, 16",
        ".cfi_offset x29, -16",
        ".cfi_offset x30, -8",
        "mov x9, x1",
        "mov x10, x2",
        "mov x11, x3",
        "cbz x4, 3f",
        "2: add x12, x10, x4",
        "ldrb w13, [x12, 5]",
        "ldrb w14, [x12, 6]",
        "ldr x13, [x9, x13, lsl 3]",
        "ldr x14, [x9, x14, lsl 3]",
        "stp x13, x14, [sp, -16]!",
        "sub x4, x4, 2",
        "cbnz x4, 2b",
        "3:",
        ".irp number, 1, 2, 3, 4, 5, 6, 7",
        "ldrb w\\number, [x10, \\number - 1]",
        "ldr x\\number, [x9, x\\number, lsl 3]",
        ".endr",
        "blr x11",
        "fmov x1, d0",
        "mov sp, x29",
        "ldp x29, x30, [sp], 16",
        "ret",
        ".cfi_endproc",
    )
}
