/* Rules inferred from code that is made to mislead, and from bytes that are no code at all. */
#include "preload/walk/native/infer.h"

#include <setjmp.h>
#include <stdarg.h>
#include <stdlib.h>
#include <string.h>

#include <cmocka.h>

#define LABELS(each)                                                                               \
    each(code) each(in_start) each(in_failing) each(after_failing) each(in_case) each(in_alloca)   \
        each(in_cold) each(after_copy) each(code_end)

__asm__(".pushsection .rodata\n"
        "code: xor %rbp, %rbp; mov %rsp, %rdi; lea -999(%rip), %rsi; and $-16, %rsp\n"
        "in_start: call 1f\n"
        "1: push %rax; call 2f; call 4f; call 5f; call 7f; call 8f; pop %rax; ret\n"
        /* Ends in a call that never returns, and nothing calls the next function. */
        "2: push %rbx; test %edi, %edi; je 3f; pop %rbx; ret\n"
        "3: in_failing: call 4f\n"
        "after_failing: push %rbp; pop %rbp; ret\n"
        "4: hlt; ret\n"
        "5: push %r12; sub $16, %rsp; jmp *%rax\n"
        "6: add $16, %rsp; pop %r12; ret\n"
        "in_case: inc %eax; jmp 6b\n"
        "7: push %rbp; mov %rsp, %rbp; push %rbx; sub %rdi, %rsp\n"
        "in_alloca: lea -8(%rbp), %rsp; pop %rbx; pop %rbp; ret\n"
        /* The rest of another function, whose frame nothing here tells. */
        "in_cold: call 1b; add $40, %rsp; ret\n"
        "8: push %rbx; mov %rsp, %rbx; push %rax; push %rax; mov %rbx, %rsp\n"
        "after_copy: pop %rbx; ret\n"
        "code_end:\n"
        ".popsection");

#define DECLARE(name) extern const uint8_t name[];
LABELS(DECLARE)

static struct {
    Elf64_Ehdr header;
    Elf64_Phdr segment;
    uint8_t code[16 << 10];
} image;

static struct module module = {.base = (uint64_t)&image, .start = (uint64_t)&image};

bool memory_read(struct memory *memory, uint64_t address, void *out, size_t size)
{
    (void)memory;
    uint64_t offset = address - module.start;
    return offset <= sizeof image && size <= sizeof image - offset &&
           memcpy(out, (const void *)address, size);
}

static void load(size_t size)
{
    memcpy(image.code, code, (size_t)(code_end - code));
    image.header = (Elf64_Ehdr){.e_entry = (uint64_t)image.code - module.start,
                                .e_phoff = sizeof image.header,
                                .e_phnum = 1};
    image.segment = (Elf64_Phdr){
        .p_type = PT_LOAD, .p_flags = PF_X, .p_vaddr = image.header.e_entry, .p_filesz = size};
    module.fingerprint++;
}

struct question {
    uint64_t address;
    struct rule rule;
};

static void keep(const struct rule *rule, uint64_t start, uint64_t end, void *context)
{
    struct question *question = context;
    assert_true(module.start < start && start < end && end <= module.start + sizeof image);
    if (start <= question->address && question->address < end)
        question->rule = *rule;
}

static struct rule rule_at(size_t offset)
{
    struct question question = {.address = (uint64_t)image.code + offset};
    infer_rules(NULL, &module, question.address, keep, &question);
    return question.rule;
}

static void assert_frame(const uint8_t *label, unsigned base, int offset, unsigned saved, int slot)
{
    struct rule rule = rule_at((size_t)(label - code));
    assert_int_equal(rule.kind, RULE_INFERRED);
    assert_int_equal(rule.base, base);
    assert_int_equal(rule.offset, offset);
    assert_int_equal(rule.saved[saved], slot);
}

static void awkward_functions_get_their_frames_or_none(void **state)
{
    (void)state;
    load((size_t)(code_end - code));
    assert_int_equal(rule_at((size_t)(in_start - code)).kind, RULE_ROOT);
    assert_frame(in_failing, CPU_SP, 16, SAVED_RBX, -2);
    assert_frame(after_failing, CPU_SP, 8, SAVED_RBX, RULE_SAME);
    assert_frame(in_case, CPU_SP, 32, SAVED_R12, -2);
    assert_frame(in_alloca, CPU_FP, 16, SAVED_RBX, -3);
    assert_frame(after_copy, CPU_SP, 16, SAVED_RBX, -2);
    assert_int_equal(rule_at((size_t)(in_cold - code)).kind, RULE_NONE);
}

static void a_file_without_musls_entry_code_gets_none(void **state)
{
    (void)state;
    load((size_t)(code_end - code));
    image.code[0] = 0x90;
    assert_int_equal(rule_at((size_t)(in_failing - code)).kind, RULE_NONE);
}

static void only_what_follows_a_call_is_returned_to(void **state)
{
    (void)state;
    load((size_t)(code_end - code));
    assert_true(infer_is_return_address(NULL, (uint64_t)&image.code[after_failing - code]));
    assert_false(infer_is_return_address(NULL, (uint64_t)&image.code[in_alloca - code]));
    assert_false(infer_is_return_address(NULL, 0));
}

/* Pieces of the code above among random bytes, so that there are calls and jumps that arrive. */
static void any_bytes_can_be_read(void **state)
{
    (void)state;
    const size_t size = (size_t)(code_end - code), piece = 12;
    unsigned found = 0;
    for (unsigned round = 0; round < 100; round++) {
        for (size_t at = 0; at < sizeof image.code; at++)
            image.code[at] = (uint8_t)random();
        for (size_t at = 0; at + piece < sizeof image.code; at += piece + round % 4 * 8)
            memcpy(image.code + at, code + (size_t)random() % (size - piece), piece);
        load(sizeof image.code);
        for (unsigned i = 0; i < 20; i++)
            found += rule_at((size_t)random() % sizeof image.code).kind == RULE_INFERRED;
    }
    assert_true(found > 0);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(awkward_functions_get_their_frames_or_none),
        cmocka_unit_test(a_file_without_musls_entry_code_gets_none),
        cmocka_unit_test(only_what_follows_a_call_is_returned_to),
        cmocka_unit_test(any_bytes_can_be_read),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
