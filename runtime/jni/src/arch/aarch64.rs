//! The procedure call standard of aarch64.

use std::arch::{asm, naked_asm};

use rjit_vm::native::INTEGER_ARGUMENTS;

pub const INTEGER_REGISTERS: usize = 8;
pub const FLOAT_REGISTERS: usize = 8;

/// Both result registers. Such a pair is itself returned in `x0` and `x1`.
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
        "stp x29, x30, [sp, -16]!",
        "mov x29, sp",
        ".cfi_def_cfa x29, 16",
        ".cfi_offset x29, -16",
        ".cfi_offset x30, -8",
        "mov x9, x0",
        "mov x10, x1",
        "sub x11, x29, x2, lsl 3",
        "and sp, x11, -16",
        "add x11, x9, {stack_start}",
        "cbz x2, 3f",
        "2: sub x2, x2, 1",
        "ldr x12, [x11, x2, lsl 3]",
        "str x12, [sp, x2, lsl 3]",
        "cbnz x2, 2b",
        "3:",
        ".irp number, 0, 1, 2, 3, 4, 5, 6, 7",
        "ldr x\\number, [x9, 8 * \\number]",
        "ldr d\\number, [x9, 64 + 8 * \\number]",
        ".endr",
        "blr x10",
        "fmov x1, d0",
        "mov sp, x29",
        "ldp x29, x30, [sp], 16",
        "ret",
        ".cfi_endproc",
        stack_start = const 8 * (INTEGER_REGISTERS + FLOAT_REGISTERS),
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
    let (integer, float);
    // SAFETY: passed on from the caller. No Rust type is returned in both `x0` and `d0`, hence the assembly.
    unsafe {
        asm!(
            "blr {function}",
            function = in(reg) function,
            inout("x0") first[0] => integer, in("x1") first[1],
            in("x2") rest[0], in("x3") rest[1], in("x4") rest[2], in("x5") rest[3], in("x6") rest[4],
            inout("d0") floats[0] => float, in("d1") floats[1], in("d2") floats[2], in("d3") floats[3],
            in("d4") floats[4], in("d5") floats[5], in("d6") floats[6], in("d7") floats[7],
            clobber_abi("C"),
        );
    }
    Returned { integer, float }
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
