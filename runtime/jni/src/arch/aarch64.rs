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

/// What a `va_list` argument points to. The offsets count up to zero, from the ends of the saved registers.
#[derive(Clone, Copy)]
#[repr(C)]
pub struct VaList {
    stack: *const u64,
    integers_end: *const u64,
    floats_end: *const u64,
    integer_offset: i32,
    float_offset: i32,
}

impl VaList {
    /// The bits of the next argument. The upper half of an `int` is undefined.
    ///
    /// # Safety
    /// There is one, and it is a `double` exactly if `is_double`.
    #[inline]
    pub unsafe fn next(&mut self, is_double: bool) -> u64 {
        let (offset, step, end) = match is_double {
            true => (&mut self.float_offset, 16, self.floats_end),
            false => (&mut self.integer_offset, 8, self.integers_end),
        };
        let place = if *offset < 0 {
            end.wrapping_byte_offset(std::mem::replace(offset, *offset + step) as isize)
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
            "stp x29, x30, [sp, -240]!",
            ".cfi_def_cfa_offset 240",
            ".cfi_offset x29, -240",
            ".cfi_offset x30, -232",
            "mov x29, sp",
            ".irp number, 0, 1, 2, 3, 4, 5, 6, 7",
            "str q\\number, [sp, 48 + 16 * \\number]",
            "str x\\number, [sp, 176 + 8 * \\number]",
            ".endr",
            "add x9, sp, 240",
            "add x10, sp, 176",
            "stp x9, x9, [sp, 16]",
            "str x10, [sp, 32]",
            "mov w9, 8 * {named} - 64",
            "mov w10, -128",
            "stp w9, w10, [sp, 40]",
            "add x{named}, sp, 16",
            "bl {target}",
            "ldp x29, x30, [sp], 240",
            "ret",
            ".cfi_endproc",
            named = const $named,
            target = sym $($target)*,
        )
    };
}

pub(crate) use variadic;
