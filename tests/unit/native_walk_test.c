/* The native walk against libgcc's unwinder, at every instruction that some code runs; and the
 * reading of loaded modules against the loader's answers. */
#include "preload/arch/arch.h"
#include "preload/walk/names.h"
#include "preload/walk/native/learn.h"
#include "preload/walk/walk.h"
#include "tests/unit/word_by_word.h"

#include <setjmp.h>
#include <stdarg.h>

#include <alloca.h>
#include <cmocka.h>
#include <dlfcn.h>
#include <elf.h>
#include <math.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/auxv.h>
#include <sys/syscall.h>
#include <time.h>
#include <ucontext.h>
#include <unistd.h>
#include <unwind.h>

#define OWN_FRAME __attribute__((noinline))

enum {
    TRAP_FLAG = 0x100,
    MAX_MODULES = 32,
    MAX_FRAMES = 128,
};

bool memory_read(struct memory *memory, uint64_t address, void *out, size_t size)
{
    (void)memory;
    const uint64_t ours[] = {(uint64_t)out, size}, theirs[] = {address, size};
    return syscall(SYS_process_vm_readv, getpid(), ours, 1L, theirs, 1L, 0L) == (long)size;
}

size_t memory_holds(struct memory *memory, const struct memory_word *words, size_t count)
{
    (void)memory;
    return holds_word_by_word(words, count);
}

const struct module *module_find(struct memory *memory, uint64_t address)
{
    static struct module modules[MAX_MODULES];
    static unsigned count;
    for (unsigned i = 0; i < count; i++)
        if (modules[i].start <= address && address < modules[i].end)
            return &modules[i];
    Dl_info info;
    if (count == MAX_MODULES || !dladdr((void *)address, &info) ||
        !module_describe(memory, (uint64_t)info.dli_fbase, &modules[count]))
        return NULL;
    return &modules[count++];
}

/* A native walk names nothing. */
void names_define(struct walk *walk, const struct name *name)
{
    (void)walk, (void)name;
    fail();
}

void names_warn(struct walk *walk, const char *text)
{
    (void)walk;
    fail_msg("%s", text);
}

static struct settings settings = {.max_depth = SAMPLE_MAX_DEPTH};
static struct walk walk = {.settings = &settings};

static void walk_context(const ucontext_t *context)
{
    for (unsigned i = 0; i < CPU_REGISTER_COUNT; i++)
        walk.registers.value[i] = context_register(context, i);
    walk.registers.known = CPU_ALL_KNOWN;
    walk_reset(&walk);
    walk.last.stamp = 1; /* so it reuses the frames of the step before */
    walk_native_changes(&walk);
}

struct comparison {
    uint32_t matched;
    bool differs;
};

static _Unwind_Reason_Code compare_frame(struct _Unwind_Context *theirs, void *argument)
{
    struct comparison *comparison = argument;
    const struct native_frame *ours = &walk.native[comparison->matched];
    uint64_t ip = _Unwind_GetIP(theirs);
    bool is_same = ip == ours->ip && _Unwind_GetCFA(theirs) == ours->sp;
    if (!ip || (!comparison->matched && !is_same))
        return _URC_NO_REASON; /* past the root, or still in the trap's handler */
    is_same &= _Unwind_GetRegionStart(theirs) == ours->function;
    uint64_t saved[SAVED_COUNT];
    is_same &= native_all_saved(&walk, ours, saved) == (1 << SAVED_COUNT) - 1;
    for (unsigned i = 0; i < SAVED_COUNT; i++)
        is_same &= _Unwind_GetGR(theirs, (int)saved_register_number(i)) == saved[i];
    comparison->differs |= !is_same;
    return ++comparison->matched < MAX_FRAMES ? _URC_NO_REASON : _URC_END_OF_STACK;
}

static volatile struct {
    bool is_on;
    unsigned steps, wrong;
    uint64_t first_wrong;
} stepping;

static void on_trap(int number, siginfo_t *info, void *argument)
{
    (void)number, (void)info;
    ucontext_t *context = argument;
    greg_t *flags = &context->uc_mcontext.gregs[REG_EFL];
    *flags = stepping.is_on ? *flags | TRAP_FLAG : *flags & ~TRAP_FLAG;
    walk_context(context);
    struct comparison comparison = {0};
    _Unwind_Backtrace(compare_frame, &comparison);
    stepping.steps++;
    bool is_right = !comparison.differs && comparison.matched == walk.native_count &&
                    !(walk.flags & SAMPLE_NATIVE_FAILED);
    if (!is_right && !stepping.wrong++)
        stepping.first_wrong = walk.native[0].ip;
}

static void step_through(void (*code)(void), unsigned least_steps)
{
    sigaction(SIGTRAP, &(struct sigaction){.sa_sigaction = on_trap, .sa_flags = SA_SIGINFO}, NULL);
    stepping.steps = stepping.wrong = 0;
    stepping.is_on = true;
    __asm__ volatile("int3" ::: "memory");
    code();
    stepping.is_on = false;
    Dl_info info;
    if (stepping.wrong && dladdr((void *)stepping.first_wrong, &info))
        fail_msg("%u of %u walks differ, the first at %s+%#lx", stepping.wrong, stepping.steps,
                 info.dli_fname, stepping.first_wrong - (uint64_t)info.dli_fbase);
    assert_int_equal(stepping.wrong, 0);
    assert_true(stepping.steps >= least_steps);
}

static int by_text(const void *left, const void *right)
{
    return strcoll(left, right);
}

static void call_libraries(void)
{
    static volatile double angle = 1e22;
    char words[4][16];
    for (int i = 0; i < 4; i++)
        snprintf(words[i], sizeof words[i], "%g", sin(angle * i));
    qsort(words, 4, sizeof *words, by_text);
    clock_gettime(CLOCK_MONOTONIC, &(struct timespec){0});
}

static void follows_libraries_stubs_and_the_vdso(void **state)
{
    (void)state;
    step_through(call_libraries, 5000);
}

static OWN_FRAME void use(volatile char *bytes)
{
    bytes[0] = 1;
}

static OWN_FRAME void realign(size_t size)
{
    _Alignas(128) volatile char aligned[128];
    use(aligned);
    use(alloca(size));
}

static void use_odd_frames(void)
{
    static volatile size_t size = 1000;
    volatile char large[100000];
    use(large);
    realign(size);
}

static void follows_large_growing_and_realigned_frames(void **state)
{
    (void)state;
    step_through(use_odd_frames, 50);
}

static void on_user_signal(int number)
{
    (void)number;
    step_through(use_odd_frames, 50);
}

static void crosses_a_signal_frame(void **state)
{
    (void)state;
    stepping.steps = 0;
    sigaction(SIGUSR1, &(struct sigaction){.sa_handler = on_user_signal}, NULL);
    raise(SIGUSR1);
    assert_true(stepping.steps > 0);
}

static OWN_FRAME void recurse(unsigned depth)
{
    static ucontext_t context;
    if (depth) {
        recurse(depth - 1);
    } else {
        getcontext(&context);
        walk_context(&context);
    }
    __asm__ volatile("" ::: "memory");
}

static void keeps_both_ends_of_a_deep_stack(void **state)
{
    (void)state;
    recurse(0);
    uint64_t root = walk.native[walk.native_count - 1].ip;
    recurse(3 * WALK_MAX_NATIVE);
    assert_int_equal(walk.flags, 0);
    assert_true(walk.native_gap > 0);
    assert_int_equal(walk.native[1].function, (uint64_t)recurse);
    assert_int_equal(walk.native[walk.native_count - 1].ip, root);
}

#define BARE_FRAME __attribute__((noinline, no_sanitize("address")))

/* Calls on with that stack pointer, wherever its own frame begins. */
static BARE_FRAME void grow_to(uint64_t sp)
{
    __asm__ volatile("" : : "r"(alloca((uint64_t)__builtin_frame_address(0) - sp)) : "memory");
    recurse(0);
    __asm__ volatile("" ::: "memory");
}

static BARE_FRAME void pad_and_grow_to(uint64_t sp)
{
    char padding[1024];
    grow_to(sp);
    __asm__ volatile("" : : "r"(padding) : "memory");
}

/* The second time, the first's return addresses still lie in the block from alloca. */
static BARE_FRAME void tells_frames_apart_by_their_frame_pointers(void **state)
{
    (void)state;
    static void (*const volatile ways[])(uint64_t sp) = {pad_and_grow_to, grow_to};
    static volatile unsigned count = 2;
    uint64_t depths[2] = {0}, sps[2] = {0};
    for (unsigned i = 0; i < count; i++) {
        ways[i % 2]((uint64_t)__builtin_frame_address(0) - 8192);
        depths[i % 2] = walk.native_count, sps[i % 2] = walk.native[1].sp;
    }
    assert_int_equal(sps[1], sps[0]);
    assert_int_equal(depths[1], depths[0] - 1);
}

static void marks_a_walk_that_leaves_readable_memory(void **state)
{
    (void)state;
    ucontext_t context = {.uc_mcontext.gregs = {[REG_RIP] = (greg_t)use, [REG_RSP] = 4096}};
    walk_context(&context);
    assert_int_equal(walk.native_count, 1);
    assert_int_equal(walk.flags, SAMPLE_NATIVE_FAILED);
}

static void finds_exports_as_the_loader_does(void **state)
{
    (void)state;
    /* realpath and pthread_cond_wait also have an older, hidden version. */
    static const char *const names[] = {"getpid", "realpath", "pthread_cond_wait", "dlopen"};
    void *libc = dlopen("libc.so.6", RTLD_LAZY);
    const struct module *module = module_find(NULL, (uint64_t)dlsym(libc, "getpid"));
    for (size_t i = 0; i < sizeof names / sizeof *names; i++)
        assert_int_equal(module_export(NULL, module, names[i]), (uint64_t)dlsym(libc, names[i]));
    assert_int_equal(module_export(NULL, module, "getpi"), 0);
    assert_int_equal(module_export(NULL, module, "__libc_stack_end"), 0); /* only imported */
    assert_int_equal(module_export(NULL, module, "errno"), 0);            /* thread-local */
    dlclose(libc);

    /* The vDSO's dynamic section is not relocated. */
    const struct module *vdso = module_find(NULL, getauxval(AT_SYSINFO_EHDR));
    assert_in_range(module_export(NULL, vdso, "__vdso_time"), vdso->start + 1, vdso->end);
}

static void lists_functions_in_order(void **state)
{
    (void)state;
    const struct module *module = module_find(NULL, (uint64_t)use);
    struct module_function function, found;
    uint64_t reached = module->start;
    assert_true(module_function_count(NULL, module) > 20);
    for (uint32_t i = 0; i < module_function_count(NULL, module); i++) {
        assert_true(module_function(NULL, module, i, &function));
        assert_true(function.start >= reached);
        reached = function.end;
        assert_true(module_function_at(NULL, module, function.end - 1, &found));
        assert_int_equal(found.start, function.start);
    }
    assert_true(module_function_at(NULL, module, (uint64_t)use + 1, &found));
    assert_int_equal(found.start, (uint64_t)use);
    assert_false(module_function_at(NULL, module, module->start, &found));
    assert_false(module_function_at(NULL, module, reached, &found));
}

static void count_rule(const struct rule *rule, uint64_t start, uint64_t end, void *count)
{
    (void)rule, (void)start, (void)end;
    assert_true(learn_is_under_way());
    ++*(unsigned *)count;
}

static bool can_learn(void)
{
    unsigned count = 0;
    learn_rules(NULL, module_find(NULL, (uint64_t)use), (uint64_t)use, count_rule, &count);
    return count;
}

static void learns_nothing_while_any_thread_forks(void **state)
{
    (void)state;
    learn_pause();
    learn_pause();
    learn_resume();
    assert_false(can_learn());
    learn_resume();
    assert_true(can_learn());
    assert_false(learn_is_under_way());

    learn_pause();
    assert_true(learn_after_fork());
    assert_true(can_learn());
}

int main(void)
{
    if (!learn_start())
        return EXIT_FAILURE;
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(follows_libraries_stubs_and_the_vdso),
        cmocka_unit_test(follows_large_growing_and_realigned_frames),
        cmocka_unit_test(crosses_a_signal_frame),
        cmocka_unit_test(keeps_both_ends_of_a_deep_stack),
        cmocka_unit_test(tells_frames_apart_by_their_frame_pointers),
        cmocka_unit_test(marks_a_walk_that_leaves_readable_memory),
        cmocka_unit_test(finds_exports_as_the_loader_does),
        cmocka_unit_test(learns_nothing_while_any_thread_forks),
        cmocka_unit_test(lists_functions_in_order),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
