#include "tests/unit/rig/rig.h"

#include "preload/arch/arch.h"
#include "preload/calibrate/calibrator.h"
#include "preload/walk/hash.h"
#include "preload/walk/names.h"
#include "preload/walk/native/learn.h"
#include "preload/wire/marker.h"
#include "tests/unit/rig/reuse.h"
#include "tests/unit/word_by_word.h"

#include <dlfcn.h>
#include <errno.h>
#include <link.h>
#include <setjmp.h>
#include <signal.h>
#include <stdarg.h>
#include <string.h>

#include <cmocka.h>

enum {
    MAX_MODULES = 64,
    NAME_SLOTS = 4096,
    TRAP_FLAG = 0x100,
    RED_ZONE_WORDS = 16,
    LITTER_WORDS = 256,
    TRAP_STACK_SIZE = 1 << 20,
};

struct rig rig;

extern const struct calibrator *const __start_luasamp_calibrators[];

static struct module modules[MAX_MODULES];
static unsigned module_count;
static struct kept_name {
    struct name name;
    char text[NAME_MAX_SIZE + 1], file[FILE_MAX_SIZE + 1];
} names[NAME_SLOTS];

/* Calibration looks for a local on the real stack, from which newer sanitizers would move it. */
const char *__asan_default_options(void)
{
    return "detect_stack_use_after_return=0";
}

/* A copy that the sanitizers do not see, and that a fault cuts short. Gives the bytes left. */
size_t rig_copy(void *out, uint64_t address, int unused, size_t size);
extern const char rig_copy_end[];
__asm__(".text\nrig_copy: rep movsb\nrig_copy_end: mov %rcx, %rax\n ret\n");

static void on_fault(int number, siginfo_t *info, void *context)
{
    (void)info;
    greg_t *ip = &((ucontext_t *)context)->uc_mcontext.gregs[REG_RIP];
    if (*ip == (greg_t)rig_copy)
        *ip = (greg_t)rig_copy_end;
    else
        signal(number, SIG_DFL);
}

static uint64_t random_below(uint64_t limit)
{
    return (hash_word(0, rig.random++) >> 32) % limit;
}

static bool damage(uint8_t *out, uint64_t address, size_t size)
{
    size_t at = random_below(size), word = at / 8 * 8, width = size - word < 8 ? size - word : 8;
    uint64_t values[] = {0, UINT64_MAX, address, address - 8 * random_below(16),
                         hash_word(1, rig.random)};
    switch (random_below(4)) {
    case 0:
        return false;
    case 1:
        out[at] ^= (uint8_t)(1 << random_below(8));
        return true;
    case 2:
        out[at] = (uint8_t)random_below(256);
        return true;
    default:
        memcpy(out + word, &values[random_below(sizeof values / sizeof *values)], width);
        return true;
    }
}

bool memory_read(struct memory *memory, uint64_t address, void *out, size_t size)
{
    (void)memory;
    rig.reads++;
    memset(out, 0xa5, size); /* has the sanitizer check the destination */
    if (rig_copy(out, address, 0, size))
        return false;
    /* Unwind rules are kept for good, so one from a damaged table would spoil later tests. */
    if (learn_is_under_way())
        return true;
    reuse_see_read(address, out, size);
    return !rig.damage || !size || random_below(rig.damage) || damage(out, address, size);
}

size_t memory_holds(struct memory *memory, const struct memory_word *words, size_t count)
{
    (void)memory;
    return rig.is_blind ? count : holds_word_by_word(words, count);
}

const struct module *module_find(struct memory *memory, uint64_t address)
{
    (void)memory;
    for (unsigned i = 0; i < module_count; i++)
        if (modules[i].start <= address && address < modules[i].end)
            return &modules[i];
    return NULL;
}

static struct kept_name *slot_of(uint64_t key)
{
    size_t at = (key >> 8) % NAME_SLOTS;
    for (unsigned i = 0; i < 16 && names[at].name.key && names[at].name.key != key; i++)
        at = (at + 1) % NAME_SLOTS;
    return &names[at];
}

const struct name *rig_name(uint64_t key)
{
    return slot_of(key)->name.key == key ? &slot_of(key)->name : NULL;
}

void rig_forget_names(void)
{
    for (unsigned i = 0; i < NAME_SLOTS; i++)
        names[i].name.key = 0;
    reuse_forget();
}

bool names_known(struct walk *walk, uint64_t key)
{
    (void)walk;
    return rig_name(key);
}

void names_define(struct walk *walk, const struct name *name)
{
    (void)walk;
    struct kept_name *kept = slot_of(name->key);
    assert_true(name->key && name->text_size <= NAME_MAX_SIZE && name->file_size <= FILE_MAX_SIZE);
    kept->name = *name;
    kept->name.text = kept->text, kept->name.file = kept->file;
    *(char *)mempcpy(kept->text, name->text, name->text_size) = 0;
    *(char *)mempcpy(kept->file, name->file ? name->file : "", name->file_size) = 0;
}

void names_warn(struct walk *walk, const char *text)
{
    (void)walk;
    if (!rig.damage)
        fail_msg("%s", text);
}

static void take_registers(const ucontext_t *context, uint32_t known)
{
    for (unsigned i = 0; i < CPU_REGISTER_COUNT; i++)
        rig.walk.registers.value[i] = known >> i & 1 ? context_register(context, i) : 0;
    rig.walk.registers.known = known;
}

const struct sample *rig_sample(const ucontext_t *context, uint32_t known)
{
    take_registers(context, known);
    walk_sample(&rig.walk, &rig.buffer.sample);
    uint64_t reads = rig.reads;
    if (rig.walk.runtime_count)
        reuse_compare();
    rig.reads = reads;
    return &rig.buffer.sample;
}

struct walk *calibrate_backtrace(const struct candidate *candidate)
{
    (void)candidate;
    ucontext_t context;
    getcontext(&context);
    rig_sample(&context, CPU_ALL_KNOWN);
    for (uint32_t at = 0; at < rig.walk.native_count; at++)
        native_unlink(&rig.walk, &rig.walk.native[at]);
    return &rig.walk;
}

void rig_describe(const struct sample *sample, char text[RIG_TEXT_SIZE])
{
    char *end = text;
    *end = 0;
    for (unsigned i = sample->depth; i-- && end < text + RIG_TEXT_SIZE - NAME_MAX_SIZE - 2;) {
        const struct frame *frame = &sample->frames[i];
        if (frame->kind == FRAME_MARKER)
            end = stpcpy(stpcpy(end, marker_name((enum marker)frame->key)), ";");
        else if (frame->kind == FRAME_NAMED)
            end = stpcpy(stpcpy(end, rig_name(frame->key)->text), ";");
    }
}

static int add_module(struct dl_phdr_info *info, size_t size, void *unused)
{
    (void)size, (void)unused;
    uint64_t start = (uint64_t)info->dlpi_phdr / 4096 * 4096;
    module_count += module_describe(NULL, start, &modules[module_count]);
    return module_count == MAX_MODULES;
}

void rig_reset(void)
{
    struct sigaction action = {.sa_sigaction = on_fault, .sa_flags = SA_SIGINFO};
    sigaction(SIGSEGV, &action, NULL);
    sigaction(SIGBUS, &action, NULL);
    rig_forget_names();
    rig.damage = rig.joins = rig.differences = 0;
    rig.is_blind = rig.has_false_facts = false;
    rig.settings = (struct settings){.max_depth = SAMPLE_MAX_DEPTH, .lines = true};
}

void rig_calibrate(const struct walker *walker, uint64_t function)
{
    rig_reset();
    assert_true(learn_start());
    dl_iterate_phdr(add_module, NULL);
    rig.walk.settings = &rig.settings;
    __asm__("mov %%fs:0, %0" : "=r"(rig.walk.thread_pointer));

    const struct calibrator *calibrator = __start_luasamp_calibrators[0];
    struct candidate candidate = {NULL, module_find(NULL, function), &rig.settings};
    for (unsigned i = 0; i < module_count; i++) {
        struct candidate other = {NULL, &modules[i], &rig.settings};
        assert_int_equal(calibrator->detect(&other), other.module == candidate.module);
    }
    calibrator->calibrate(&candidate, &rig.facts);
    assert_string_equal(rig.facts.problem, "");
    rig.runtime = (struct runtime){walker, &rig.facts, *candidate.module, 0};
    rig.walk.runtimes = &rig.runtime;
    rig.walk.runtime_count = 1;
}

static void set_trap_flag(int number, siginfo_t *info, void *context)
{
    (void)info;
    greg_t *flags = &((ucontext_t *)context)->uc_mcontext.gregs[REG_EFL];
    *flags = number == SIGUSR1 ? *flags | TRAP_FLAG : *flags & ~TRAP_FLAG;
}

static void (*stepper)(const ucontext_t *context);

__attribute__((no_sanitize("address"))) static void litter_below(const ucontext_t *context)
{
    volatile uint64_t *word = (uint64_t *)context->uc_mcontext.gregs[REG_RSP] - RED_ZONE_WORDS;
    for (unsigned i = 0; i < LITTER_WORDS; i++)
        *--word = rig.litter;
}

static void on_trap(int number, siginfo_t *info, void *context)
{
    (void)number, (void)info;
    int saved_errno = errno;
    if (rig.litter)
        litter_below(context);
    stepper(context);
    errno = saved_errno;
}

void rig_step(void (*on_step)(const ucontext_t *context))
{
    static char stack[TRAP_STACK_SIZE];
    int number = on_step ? SIGUSR1 : SIGUSR2;
    if (on_step)
        stepper = on_step;
    sigaltstack(&(stack_t){.ss_sp = stack, .ss_size = sizeof stack}, NULL);
    sigaction(SIGTRAP,
              &(struct sigaction){.sa_sigaction = on_trap, .sa_flags = SA_SIGINFO | SA_ONSTACK},
              NULL);
    sigaction(number, &(struct sigaction){.sa_sigaction = set_trap_flag, .sa_flags = SA_SIGINFO},
              NULL);
    raise(number);
}
