/* A hook that leaves no frame. It calls before_NAME, and jumps to the address which that returns,
 * with its own first two arguments and its caller's return address in place. */
#pragma once

#define JUMPING_HOOK(name)                                                                         \
    __asm__(".text\n"                                                                              \
            ".globl " #name "\n"                                                                   \
            ".type " #name ", @function\n" #name ":\n"                                             \
            "    .cfi_startproc\n"                                                                 \
            "    endbr64\n"                                                                        \
            "    sub $24, %rsp\n"                                                                  \
            "    .cfi_adjust_cfa_offset 24\n"                                                      \
            "    mov %rdi, (%rsp)\n"                                                               \
            "    mov %rsi, 8(%rsp)\n"                                                              \
            "    call before_" #name "\n"                                                          \
            "    mov (%rsp), %rdi\n"                                                               \
            "    mov 8(%rsp), %rsi\n"                                                              \
            "    add $24, %rsp\n"                                                                  \
            "    .cfi_adjust_cfa_offset -24\n"                                                     \
            "    jmp *%rax\n"                                                                      \
            "    .cfi_endproc\n"                                                                   \
            ".size " #name ", . - " #name "\n")
