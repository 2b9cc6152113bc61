// The stubs for x86-64, in Intel syntax. r15 holds the thread.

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
    .macro load_arguments
    integer_arguments load_integer
    .irp index, 0, 1, 2, 3, 4, 5, 6, 7
    movq xmm\index, [r15 + {floats} + 8 * \index]
    .endr
    .endm

    // From Rust, once the interpreter stack is ready for an activation, or the registers for compiled code.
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
    mov [r15 + {result}], rax
    movq [r15 + {float_result}], xmm0
    lea rsp, [rbp + {saved_anchor}]
    pop [r15 + {anchor}]
    .irp register, r15, r14, r13, r12, rbx, rbp
    pop \register
    .endr
    ret
4:  mov rax, rsi
    or rsi, rcx
    jnz 1f
    load_arguments
    jmp [r15 + {target}]
1:  record
    test rcx, rcx
    jz 2f
    // Thawing: rdx bytes of frames go below this record.
    sub rsp, rdx
    mov rsi, rbp
    mov rdx, rcx
    call {fill}
    mov rbp, rax
    mov rax, rdx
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
3:  load_arguments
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
