#include "preload/arch/self.h"

__asm__(".text\n"
        ".globl cpu_call_on_stack\n"
        ".hidden cpu_call_on_stack\n"
        ".type cpu_call_on_stack, @function\n"
        "cpu_call_on_stack:\n"
        "    .cfi_startproc\n"
        "    push %rbp\n"
        "    .cfi_def_cfa_offset 16\n"
        "    .cfi_offset %rbp, -16\n"
        "    mov %rsp, %rbp\n"
        "    .cfi_def_cfa_register %rbp\n"
        "    mov %rdx, %rsp\n"
        "    call *%rsi\n"
        "    leave\n"
        "    .cfi_def_cfa %rsp, 8\n"
        "    ret\n"
        "    .cfi_endproc\n"
        ".size cpu_call_on_stack, . - cpu_call_on_stack\n");

/* These use no stack, so that a fault anywhere in them can resume at guarded_failed. */
__asm__(".text\n"
        ".globl guarded_copy, guarded_touch, guarded_failed\n"
        ".hidden guarded_copy, guarded_touch, guarded_failed\n"
        ".type guarded_copy, @function\n"
        "guarded_copy:\n"
        "    .cfi_startproc\n"
        "    cmp $8, %rdx\n"
        "    jb 3f\n"
        "    cmp $16, %rdx\n"
        "    ja 1f\n"
        "    mov (%rsi), %rax\n" /* 8 to 16 bytes: the first word and the last */
        "    mov -8(%rsi,%rdx), %rcx\n"
        "    mov %rax, (%rdi)\n"
        "    mov %rcx, -8(%rdi,%rdx)\n"
        "    jmp 4f\n"
        "1:  movups -16(%rsi,%rdx), %xmm0\n" /* more: 16 at a time, from the end */
        "    movups %xmm0, -16(%rdi,%rdx)\n"
        "    sub $16, %rdx\n"
        "    cmp $16, %rdx\n"
        "    ja 1b\n"
        "    movups (%rsi), %xmm0\n"
        "    movups %xmm0, (%rdi)\n"
        "    jmp 4f\n"
        "2:  movzbl (%rsi,%rdx), %eax\n" /* fewer: one at a time */
        "    mov %al, (%rdi,%rdx)\n"
        "3:  sub $1, %rdx\n"
        "    jnc 2b\n"
        "4:  mov $1, %eax\n"
        "    ret\n"
        "5:  mov (%rdi), %rax\n" /* the first and the last byte of each read */
        "    movzbl 7(%rdi), %ecx\n"
        "    shl $8, %rax\n"
        "    shr $8, %rax\n"
        "    movzbl (%rax), %edx\n"
        "    movzbl (%rax,%rcx), %edx\n"
        "    add $8, %rdi\n"
        "guarded_touch:\n"
        "    sub $1, %rsi\n"
        "    jnc 5b\n"
        "guarded_failed:\n"
        "    xor %eax, %eax\n"
        "    ret\n"
        "    .cfi_endproc\n"
        ".size guarded_copy, . - guarded_copy\n");

bool cpu_may_be_in_kernel(const ucontext_t *context)
{
    return !cpu_proves_user_code(context);
}
