//! x86-64.

use std::io;
use std::ops::Range;

macro_rules! stubs {
    () => {
        include_str!("x86_64.s")
    };
}

pub(super) use stubs;

/// Where the entry stub keeps the anchor of the Java frames below it, from its frame pointer.
pub(crate) const SAVED_ANCHOR: isize = -48;

/// Compiled code calls stubs by distance, so the code heap needs jumps to them. This one changes no register.
pub fn far_jump(target: usize) -> Option<Vec<u8>> {
    Some([&[0xff, 0x25, 0, 0, 0, 0][..], &target.to_le_bytes()].concat())
}

/// Instruction fetches see stores without being told.
pub(crate) fn publish_code(_: Range<usize>) -> io::Result<()> {
    Ok(())
}

#[inline(always)]
pub fn stack_pointer() -> usize {
    let pointer;
    // SAFETY: it only reads a register.
    unsafe { std::arch::asm!("mov {}, rsp", out(reg) pointer, options(nomem, nostack, preserves_flags)) };
    pointer
}
