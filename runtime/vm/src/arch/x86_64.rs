//! The x86-64 stubs. `r15` holds the thread.
//!
//! An *activation* is a frame of `rjit_interpret`. It calls Rust to run interpreted frames, and Rust
//! returns to it to call compiled code. So no Rust frame lies between Java frames unless Rust itself
//! called Java, and activations hold no state: unwinding and moving stacks only deal with frame records.

use std::arch::{asm, global_asm};
use std::mem::offset_of;
use std::ops::Range;

use rjit_abi::call::Stub;

use crate::code::{deoptimize, helpers};
use crate::interpreter::{Exit, activation};
use crate::native::NativeCode;
use crate::stack::{ANCHOR_IS_ACTIVATION, ANCHOR_IS_NATIVE, frozen, unwind};
use crate::thread::Registers;
use crate::{Handle, Method, Thread};

/// Where the entry stub keeps the anchor of the Java frames below it, from its frame pointer.
pub(crate) const SAVED_ANCHOR: isize = -48;

global_asm!(
    r#"
    .text
    .macro stub name
    .globl \name
    .hidden \name
\name:
    .endm
    .macro record
    push rbp
    mov rbp, rsp
    .endm
    .macro call_rust function
    mov [r15 + {anchor}], rbp
    mov rdi, r15
    call \function
    .endm
    .macro integer_arguments move
    \move rdi, 0
    \move rsi, 1
    \move rdx, 2
    \move rcx, 3
    \move r8, 4
    \move r9, 5
    .endm
    .macro save_integer register, index
    mov [r15 + {integers} + 8 * \index], \register
    .endm
    .macro load_integer register, index
    mov \register, [r15 + {integers} + 8 * \index]
    .endm

    // From Rust, once the interpreter stack is ready for an activation.
    .p2align 4
    stub rjit_enter
    record
    .irp register, rbx, r12, r13, r14, r15
    push \register
    .endr
    mov r15, rdi
    push [r15 + {anchor}]
    call 4f
    stub rjit_enter_return
    lea rsp, [rbp + {saved_anchor}]
    pop [r15 + {anchor}]
    .irp register, r15, r14, r13, r12, rbx, rbp
    pop \register
    .endr
    ret
4:  record
    mov rax, rsi
    test rcx, rcx
    jz 2f
    // Thawing: rdx bytes of frames go below this record.
    sub rsp, rdx
    mov rsi, rbp
    mov rdx, rcx
    call {fill}
    mov rbp, rax
    lea rax, [rip + {returned}]
    jmp 2f

    // The entry of a native method that has an activity.
    .p2align 4
    stub rjit_native
    mov edi, edi
    mov eax, [rdi + {activity}]
    mov eax, [rax + {native}]
    test eax, eax
    jz rjit_interpret
    mov r11, [rax + {direct}]
    test r11, r11
    jz rjit_interpret
    record
    .irp register, r9, r8, rcx, rdx, rsi, rdi
    push \register
    .endr
    lea rcx, [rbp + {is_native}]
    mov [r15 + {anchor}], rcx
    mov rdi, r15
    mov rsi, rsp
    mov rdx, [rax + {data}]
    call r11
    cmp qword ptr [r15 + {exception}], 0
    jne 6f
    movq xmm0, rax
    leave
    ret

    // The entry of a method that has a kernel.
    .p2align 4
    stub rjit_kernel
    record
    integer_arguments save_integer
    mov esi, edi
    mov rdi, r15
    call {kernel}
    test edx, edx
    jz 8f
    pop rbp
    ret

    // The entry of every other method that has no compiled code.
    .p2align 4
    stub rjit_interpret
    record
    integer_arguments save_integer
    .irp index, 0, 1, 2, 3, 4, 5, 6, 7
    movq [r15 + {floats} + 8 * \index], xmm\index
    .endr
8:  lea rax, [rip + {called}]
2:  lea rcx, [rbp + {is_activation}]
    mov [r15 + {anchor}], rcx
    mov rdi, r15
    call rax
    cmp eax, {return_action}
    jb 3f
    ja 6f
    mov rax, [r15 + {result}]
    movq xmm0, rax
    pop rbp
    ret
3:  integer_arguments load_integer
    .irp index, 0, 1, 2, 3, 4, 5, 6, 7
    movq xmm\index, [r15 + {floats} + 8 * \index]
    .endr
    test eax, eax
    jnz 5f
    call [r15 + {target}]
7:  mov [r15 + {result}], rax
    lea rax, [rip + {returned}]
    jmp 2b
5:  call [r15 + {target}]
    movq rax, xmm0
    jmp 7b
    stub rjit_interpret_end

    // Throws the pending exception into the frame that the record in rbp returns to.
6:  mov rsp, rbp
    call_rust {unwind}
    lea rsp, [rax + 16]
    mov rbp, [rax]
    jmp rdx

    // Stands in for the return address into a compiled frame that must not go on.
    stub rjit_deoptimize_on_return
    mov [r15 + {result}], rax
    movq [r15 + {float_result}], xmm0
    lea rax, [rip + rjit_deoptimize_on_return]
    push rax
    stub rjit_deoptimize
    record
    call_rust {deoptimize}
    // The compiled frame's record becomes that of an activation.
    mov rbp, [rbp]
    mov rsp, rbp
    lea rax, [rip + {resume}]
    jmp 2b

    .p2align 4
    stub rjit_helper
    record
    mov esi, edi
    call_rust {helper}
    test al, al
    jz 6b
    pop rbp
    ret

    .p2align 4
    stub rjit_preserving_helper
    record
    sub rsp, 16 * 16 + 8
    .irp index, 0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15
    movups [rsp + 8 + 16 * \index], xmm\index
    .endr
    .irp register, rax, rcx, rdx, rsi, rdi, r8, r9, r10, r11
    push \register
    .endr
    mov esi, edi
    call_rust {helper}
    test al, al
    jz 6b
    .irp register, r11, r10, r9, r8, rdi, rsi, rdx, rcx, rax
    pop \register
    .endr
    .irp index, 0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15
    movups xmm\index, [rsp + 8 + 16 * \index]
    .endr
    leave
    ret
    "#,
    anchor = const offset_of!(Thread, anchor),
    result = const offset_of!(Thread, result),
    float_result = const offset_of!(Thread, float_result),
    integers = const offset_of!(Thread, registers) + offset_of!(Registers, integers),
    floats = const offset_of!(Thread, registers) + offset_of!(Registers, floats),
    target = const offset_of!(Thread, registers) + offset_of!(Registers, target),
    exception = const offset_of!(Thread, exception),
    activity = const Method::ACTIVITY_OFFSET,
    native = const Method::NATIVE_OFFSET_IN_ACTIVITY,
    direct = const offset_of!(NativeCode, direct),
    data = const offset_of!(NativeCode, data),
    is_native = const ANCHOR_IS_NATIVE,
    is_activation = const ANCHOR_IS_ACTIVATION,
    return_action = const Exit::Return as u32,
    saved_anchor = const SAVED_ANCHOR,
    fill = sym frozen::fill,
    kernel = sym crate::native::run_kernel,
    called = sym activation::called,
    returned = sym activation::returned,
    resume = sym activation::resume,
    unwind = sym unwind::find_handler,
    deoptimize = sym deoptimize::deoptimize_caller,
    helper = sym helpers::run,
);

unsafe extern "C" {
    fn rjit_enter(thread: *mut std::ffi::c_void, first_step: usize, frozen_size: usize, frozen: Option<Handle>);
    fn rjit_enter_return();
    fn rjit_native();
    fn rjit_kernel();
    fn rjit_interpret();
    fn rjit_interpret_end();
    fn rjit_deoptimize_on_return();
    fn rjit_deoptimize();
    fn rjit_helper();
    fn rjit_preserving_helper();
}

fn address(stub: unsafe extern "C" fn()) -> usize {
    stub as usize
}

/// Runs an activation that starts with `first_step`. It ends with the thread's result or exception set.
///
/// # Safety
/// The interpreter stack is as `first_step` expects it.
pub(crate) unsafe fn enter(thread: &mut Thread, first_step: activation::Step) {
    // SAFETY: the stub keeps the C convention; the rest is passed on from the caller.
    unsafe { rjit_enter(std::ptr::from_mut(thread).cast(), first_step as usize, 0, None) }
}

/// Like [`enter`], for an activation that continues frozen frames, `size` bytes of which are native.
///
/// # Safety
/// `frozen` is a frozen stack, for which there is room.
pub(crate) unsafe fn thaw(thread: &mut Thread, size: usize, frozen: Handle) {
    // SAFETY: as in `enter`.
    unsafe { rjit_enter(std::ptr::from_mut(thread).cast(), 0, size, Some(frozen)) }
}

/// The return address of a frame that Rust called.
pub(crate) fn enter_return() -> usize {
    address(rjit_enter_return)
}

/// The code of activations; it starts with the entry of interpreted methods.
pub(crate) fn activation_code() -> Range<usize> {
    address(rjit_interpret)..address(rjit_interpret_end)
}

pub(crate) fn native_entry() -> usize {
    address(rjit_native)
}

pub(crate) fn kernel_entry() -> usize {
    address(rjit_kernel)
}

pub(crate) fn deoptimize_on_return() -> usize {
    address(rjit_deoptimize_on_return)
}

pub fn stub_address(stub: Stub) -> usize {
    address(match stub {
        Stub::PreservingHelper => rjit_preserving_helper,
        Stub::Helper => rjit_helper,
        Stub::Deoptimize => rjit_deoptimize,
    })
}

/// Machine code that jumps to `target` from anywhere, and changes no register.
pub fn far_jump(target: usize) -> Vec<u8> {
    [&[0xff, 0x25, 0, 0, 0, 0][..], &target.to_le_bytes()].concat()
}

#[inline(always)]
pub fn stack_pointer() -> usize {
    let pointer;
    // SAFETY: it only reads a register.
    unsafe { asm!("mov {}, rsp", out(reg) pointer, options(nomem, nostack, preserves_flags)) };
    pointer
}
