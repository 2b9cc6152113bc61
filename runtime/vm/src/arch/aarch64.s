// The stubs for aarch64, step for step as those for x86-64. x21 holds the thread, and x9 and x10 are scratch.

    .text
    .macro stub name
    .globl \name
    .hidden \name
\name:
    .endm
    .macro record
    stp x29, x30, [sp, -16]!
    mov x29, sp
    .endm
    .macro leave_record
    mov sp, x29
    ldp x29, x30, [sp], 16
    ret
    .endm
    .macro address register, symbol
    adrp \register, \symbol
    add \register, \register, :lo12:\symbol
    .endm
    .macro call_rust function
    str x29, [x21, {anchor}]
    mov x0, x21
    bl \function
    .endm
    .macro integer_arguments move
    \move x0, x1, [x21, {integers}]
    \move x2, x3, [x21, {integers} + 16]
    \move x4, x5, [x21, {integers} + 32]
    .endm
    .macro float_arguments move
    \move d0, d1, [x21, {floats}]
    \move d2, d3, [x21, {floats} + 16]
    \move d4, d5, [x21, {floats} + 32]
    \move d6, d7, [x21, {floats} + 48]
    .endm
    // The registers that C preserves, and those that it does not, above the first 16 bytes at sp.
    .macro preserved move
    .irp number, 19, 20, 21, 22, 23, 24, 25, 26, 27, 28
    \move x\number, [sp, 16 + 8 * (\number - 19)]
    .endr
    .irp number, 8, 9, 10, 11, 12, 13, 14, 15
    \move d\number, [sp, 96 + 8 * (\number - 8)]
    .endr
    .endm
    .macro clobbered move
    .irp number, 0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15, 16, 17, 18
    \move x\number, [sp, 8 * \number]
    .endr
    .irp number, 0, 1, 2, 3, 4, 5, 6, 7, 16, 17, 18, 19, 20, 21, 22, 23, 24, 25, 26, 27, 28, 29, 30, 31
    \move d\number, [sp, 160 + 8 * \number]
    .endr
    .endm

    // From Rust, once the interpreter stack is ready for an activation, or the registers for compiled code.
    .p2align 4
    stub rjit_enter
    record
    add sp, sp, {saved_anchor}
    preserved str
    mov x21, x0
    ldr x9, [x21, {anchor}]
    str x9, [sp]
    bl 4f
    stub rjit_enter_return
    str x0, [x21, {result}]
    str d0, [x21, {float_result}]
    add sp, x29, {saved_anchor}
    ldr x9, [sp]
    str x9, [x21, {anchor}]
    preserved ldr
    leave_record
4:  orr x9, x1, x3
    cbnz x9, 1f
    integer_arguments ldp
    float_arguments ldp
    ldr x9, [x21, {target}]
    br x9
1:  record
    mov x9, x1
    cbz x3, 2f
    // Thawing: x2 bytes of frames go below this record.
    sub sp, sp, x2
    mov x1, x29
    mov x2, x3
    bl {fill}
    mov x29, x0
    mov x9, x1
    b 2f

    // The entry of a native method that has an activity. Each load depends on the one before, which orders them.
    .p2align 4
    stub rjit_native
    mov w0, w0
    ldr w9, [x0, {activity}]
    ldr w9, [x9, {native}]
    cbz w9, 9f
    ldr x10, [x9, {direct}]
    cbz x10, 9f
    record
    stp x4, x5, [sp, -16]!
    stp x2, x3, [sp, -16]!
    stp x0, x1, [sp, -16]!
    add x0, x29, {is_native}
    str x0, [x21, {anchor}]
    mov x0, x21
    mov x1, sp
    ldr x2, [x9, {data}]
    blr x10
    ldr x9, [x21, {exception}]
    cbnz x9, 6f
    fmov d0, x0
    leave_record

    // The entry of a method that has a kernel.
    .p2align 4
    stub rjit_kernel
    record
    integer_arguments stp
    mov w1, w0
    mov x0, x21
    bl {kernel}
    cbz w1, 8f
    leave_record

    // The entry of every other method that has no compiled code.
    .p2align 4
    stub rjit_interpret
9:  record
    integer_arguments stp
    float_arguments stp
8:  address x9, {called}
2:  add x10, x29, {is_activation}
    str x10, [x21, {anchor}]
    mov x0, x21
    blr x9
    cmp w0, {return_action}
    b.lo 3f
    b.hi 6f
    ldr x0, [x21, {result}]
    fmov d0, x0
    leave_record
3:  mov w10, w0
    integer_arguments ldp
    float_arguments ldp
    ldr x9, [x21, {target}]
    cbnz w10, 5f
    blr x9
7:  str x0, [x21, {result}]
    address x9, {returned}
    b 2b
5:  blr x9
    fmov x0, d0
    b 7b
    stub rjit_interpret_end

    // Throws the pending exception into the frame that the record in x29 returns to.
6:  mov sp, x29
    call_rust {unwind}
    ldr x29, [x0]
    add sp, x0, 16
    br x1

    // Stands in for the return address into a compiled frame that must not go on.
    stub rjit_deoptimize_on_return
1:  str x0, [x21, {result}]
    str d0, [x21, {float_result}]
    adr x30, 1b
    stub rjit_deoptimize
    record
    call_rust {deoptimize}
    // The compiled frame's record becomes that of an activation.
    ldr x29, [x29]
    mov sp, x29
    address x9, {resume}
    b 2b

    .p2align 4
    stub rjit_helper
    record
    mov w1, w0
    call_rust {helper}
    tbz w0, 0, 6b
    leave_record

    // No vector is live at a site, so half of each float register is enough.
    .p2align 4
    stub rjit_preserving_helper
    record
    sub sp, sp, 416
    clobbered str
    mov w1, w0
    call_rust {helper}
    tbz w0, 0, 6b
    clobbered ldr
    leave_record
