/* Steps through calls of libc, in the first thread and in another. At every instruction it compares
 * the native walk with a record of the calls that were really made, and of the registers at each.
 * Prints how many instructions there were, and at how many the walk was wrong or ended early. */
#include "preload/arch/self.h"
#include "preload/walk/native/learn.h"
#include "preload/walk/walk.h"
#include "tests/unit/word_by_word.h"

#include <dlfcn.h>
#include <fnmatch.h>
#include <link.h>
#include <math.h>
#include <pthread.h>
#include <regex.h>
#include <search.h>
#include <setjmp.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>
#include <unistd.h>

enum {
    LONGEST_CALL = 8
};

static struct module modules[8];
static unsigned module_count;
static struct walk walk;
static struct native_frame calls[64];
static unsigned depth, steps, wrong, early;
static uint64_t last_ip, last_sp;
static volatile bool is_over;

bool memory_read(struct memory *memory, uint64_t address, void *out, size_t size)
{
    (void)memory;
    return memcpy(out, (const void *)address, size);
}

size_t memory_holds(struct memory *memory, const struct memory_word *words, size_t count)
{
    (void)memory;
    return holds_word_by_word(words, count);
}

const struct module *module_find(struct memory *memory, uint64_t address)
{
    (void)memory;
    for (unsigned i = 0; i < module_count; i++)
        if (module_contains(&modules[i], address))
            return &modules[i];
    return NULL;
}

static int add_module(struct dl_phdr_info *module, size_t size, void *context)
{
    (void)size, (void)context;
    uint64_t start = (uint64_t)module->dlpi_phdr / CPU_MIN_PAGE * CPU_MIN_PAGE;
    module_count += module_describe(NULL, start, &modules[module_count]);
    return 0;
}

static void follow_calls(const uint64_t *registers)
{
    uint64_t sp = registers[CPU_SP], top = *(const uint64_t *)sp;
    while (depth && calls[depth - 1].sp <= sp)
        depth--;
    if (sp == last_sp - 8 && top - last_ip - 1 < LONGEST_CALL && top != registers[CPU_IP]) {
        calls[depth] = (struct native_frame){.ip = top, .sp = last_sp};
        for (unsigned i = 0; i < SAVED_COUNT; i++)
            calls[depth].saved[i] = registers[saved_register_number(i)];
        depth++;
    }
    last_ip = registers[CPU_IP], last_sp = sp;
}

static bool is_true_frame(const struct native_frame *found, const struct native_frame *call)
{
    uint64_t saved[SAVED_COUNT];
    saved_set known = native_all_saved(&walk, found, saved);
    for (unsigned i = 0; i < SAVED_COUNT; i++)
        if (known & 1 << i && saved[i] != call->saved[i])
            return false;
    return found->ip == call->ip && found->sp == call->sp;
}

static void on_step(int number, siginfo_t *info, void *context)
{
    (void)number, (void)info;
    if (is_over)
        cpu_stop_stepping(context);
    registers_from_context(&walk.registers, context);
    follow_calls(walk.registers.value);
    walk.flags = 0;
    walk.last.stamp = 1; /* so it reuses the frames of the step before */
    walk_native_changes(&walk);
    bool is_whole = !(walk.flags & SAMPLE_NATIVE_FAILED);
    bool is_right = !is_whole || walk.native_count > depth;
    for (unsigned i = 1; i <= depth && i < walk.native_count; i++)
        is_right &= is_true_frame(&walk.native[i], &calls[depth - i]);
    steps++, wrong += !is_right, early += !is_whole;
    if (!is_right || !is_whole)
        dprintf(STDERR_FILENO, "%s at %#lx\n", is_right ? "early" : "wrong",
                last_ip - module_find(NULL, last_ip)->base);
}

static int compare(const void *one, const void *other)
{
    return strcmp(*(char *const *)one, *(char *const *)other);
}

static int do_nothing(struct dl_phdr_info *module, size_t size, void *context)
{
    (void)module, (void)size, (void)context;
    return 0;
}

static __attribute__((noinline)) void use_text(void)
{
    char text[256], *words[] = {"pear", "fig", "apple", "quince", "date", "lime", "cherry"};
    const size_t count = sizeof words / sizeof *words;
    regex_t pattern;
    regmatch_t matches[2];
    void *tree = NULL;
    qsort(words, count, sizeof *words, compare);
    for (size_t i = 0; i < count; i++)
        tsearch(&words[i], &tree, compare);
    snprintf(text, sizeof text, "%.14g %5d %s %lx %c %a", 1e3 / 7, 42, *words, 255ul, 'c', 0.3);
    sscanf(text, "%*f %*d %31s", text + 200);
    regcomp(&pattern, "([a-p]+)e|x{2}", REG_EXTENDED);
    (void)regexec(&pattern, text, 2, matches, 0);
    regfree(&pattern);
    (void)fnmatch("*[a-f]?le*", text, 0);
    strftime(text, sizeof text, "%F %T %a", gmtime(&(time_t){time(NULL)}));
}

static __attribute__((noinline)) void use_system(void)
{
    static volatile double number = 1e22;
    static void *volatile blocks[16];
    char line[128];
    jmp_buf here;
    number =
        sin(number) + pow(number, 0.3) + log(number) + fmod(number, 7) + strtod("1.5e22", NULL);
    number += (double)expl(number / 1e22);
    for (size_t i = 0; i < 16; i++)
        blocks[i] = realloc(calloc(1, i * 8 + 1), 20ul << i);
    for (size_t i = 0; i < 16; i++)
        free(blocks[i]);
    FILE *file = fopen("/proc/self/status", "r");
    while (fgets(line, sizeof line, file) && !strstr(line, "Pid"))
        continue;
    fclose(file);
    free(realpath(".", NULL));
    nanosleep(&(struct timespec){0, 1}, NULL);
    dl_iterate_phdr(do_nothing, NULL);
    (void)dlsym(RTLD_DEFAULT, "absent");
    if (!setjmp(here))
        longjmp(here, 1);
}

static void *step_through(void *is_brief)
{
    is_over = false;
    cpu_start_stepping();
    if (!is_brief)
        use_text();
    use_system();
    is_over = true;
    return NULL;
}

int main(void)
{
    static const struct settings settings;
    pthread_t thread;
    walk.settings = &settings;
    dl_iterate_phdr(add_module, NULL);
    module_count += module_describe(NULL, getauxval(AT_SYSINFO_EHDR), &modules[module_count]);
    sigaction(SIGTRAP, &(struct sigaction){.sa_sigaction = on_step, .sa_flags = SA_SIGINFO}, NULL);
    if (!learn_start())
        return EXIT_FAILURE;
    step_through(NULL);
    pthread_create(&thread, NULL, step_through, &walk);
    pthread_join(thread, NULL);
    printf("%u %u %u\n", steps, wrong, early);
    return EXIT_SUCCESS;
}
