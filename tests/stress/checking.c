/* Makes the checking builds of the library and the agent, which walk each stack both ways.
 *
 * The file named by CHECKED_WALKS, made by the caller, gets a struct tally. Each difference is also
 * told on standard error. With CHECKED_BLINDLY set, every word is taken to hold. */
#include "preload/arch/self.h"
#include "tests/stress/both_walks.h"

#include <fcntl.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <unistd.h>

static struct tally {
    _Atomic uint64_t walks, native_joins, script_joins, differences;
} * tally;

static bool is_blind;

void real_walk_sample(struct walk *walk, struct sample *sample) __asm__("__real_walk_sample");
void checked_walk_sample(struct walk *walk, struct sample *sample) __asm__("__wrap_walk_sample");
size_t real_memory_holds(struct memory *memory, const struct memory_word *words,
                         size_t count) __asm__("__real_memory_holds");
size_t blind_memory_holds(struct memory *memory, const struct memory_word *words,
                          size_t count) __asm__("__wrap_memory_holds");

size_t blind_memory_holds(struct memory *memory, const struct memory_word *words, size_t count)
{
    return is_blind ? count : real_memory_holds(memory, words, count);
}

static void say(const char *text)
{
    kernel_call(SYS_write, STDERR_FILENO, (long)text, (long)strlen(text), 0, 0, 0);
}

/* A thread that finds another one checking goes unchecked. */
void checked_walk_sample(struct walk *walk, struct sample *sample)
{
    static struct whole_walk whole;
    static atomic_flag is_taken = ATOMIC_FLAG_INIT;
    real_walk_sample(walk, sample);
    if (!tally || atomic_flag_test_and_set(&is_taken))
        return;
    const char *difference = both_walks_differ(walk, sample, &whole);
    tally->walks++;
    tally->native_joins += walk->native != walk->frames && walk->native_new < walk->native_count;
    tally->script_joins += walk->last.has_joined;
    if (difference && tally->differences++ < 10) {
        say("the walks differ in ");
        say(difference);
        say("\n");
    }
    atomic_flag_clear(&is_taken);
}

__attribute__((constructor(101))) static void open_tally(void)
{
    const char *path = getenv("CHECKED_WALKS");
    int fd = path ? open(path, O_RDWR) : -1;
    if (fd < 0)
        return;
    void *mapped = mmap(NULL, sizeof *tally, PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0);
    tally = mapped == MAP_FAILED ? NULL : mapped;
    is_blind = getenv("CHECKED_BLINDLY");
    close(fd);
}
