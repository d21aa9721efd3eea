#include "preload/loader/loaded.h"

#include "preload/calibrate/calibrate.h"
#include "preload/libc/libc.h"
#include "preload/loader/next.h"
#include "preload/signal/emit.h"
#include "preload/signal/process.h"
#include "preload/signal/runtimes.h"
#include "preload/signal/sampler.h"
#include "preload/walk/hash.h"
#include "preload/walk/walker.h"

#include <sched.h>
#include <string.h>
#include <sys/syscall.h>

enum {
    MAX_MODULES = 2048,
    MAX_NEW = 512, /* in one pass; the next takes the rest */
    ADOPTION_TRIES = 1000,
};

struct identities {
    uint32_t count;
    uint64_t values[MAX_MODULES];
};

/* Guards everything below. Acquire pairs with the release at the end of catch_up. */
static atomic_flag busy = ATOMIC_FLAG_INIT;

static struct memory reader;
static struct facts facts;
static struct identities before, now;
static struct loaded_module fresh[MAX_NEW];
static uint32_t fresh_count;
static bool are_original;

void *loaded_pin(struct memory *memory, const struct loaded_module *loaded)
{
    char path[FILE_MAX_SIZE];
    size_t size;
    struct module module;
    if (!memory_string(memory, loaded->path, path, sizeof path, &size))
        return NULL;
    void *pin = NEXT(dlopen)(size && !loaded->is_original ? path : NULL, RTLD_LAZY | RTLD_NOLOAD);
    if (!pin)
        dlerror();
    if (pin && (!module_describe(memory, loaded->module.start, &module) ||
                module.fingerprint != loaded->module.fingerprint)) {
        loaded_unpin(pin);
        return NULL;
    }
    return pin;
}

void loaded_unpin(void *pin)
{
    dlclose(pin);
}

static bool was_there(uint64_t identity)
{
    for (uint32_t i = 0; i < before.count; i++)
        if (before.values[(now.count + i) % before.count] == identity)
            return true;
    return false;
}

static void list_fresh(void)
{
    reader_begin(&reader, sampler_can_guard());
    now.count = fresh_count = 0;
    for (struct loader_entry entry = {0};
         now.count < MAX_MODULES && modules_next(&reader, &entry);) {
        uint64_t identity = hash_word(hash_word(entry.link_map, entry.start), entry.path);
        if (!was_there(identity)) {
            struct module module;
            if (fresh_count == MAX_NEW || !module_describe(&reader, entry.start, &module))
                continue;
            fresh[fresh_count++] = (struct loaded_module){module, entry.path, are_original};
        }
        now.values[now.count++] = identity;
    }
    before.count = now.count;
    memcpy(before.values, now.values, now.count * sizeof *now.values);
}

static void learn_runtime(struct region *region, struct loaded_module *loaded)
{
    struct candidate candidate = {&reader, &loaded->module, &process.settings};
    const struct calibrator *calibrator = calibrate_detect(&candidate);
    void *pin = calibrator ? loaded_pin(&reader, loaded) : NULL;
    if (!pin)
        return;
    bool is_new = !region_facts(region, loaded->module.fingerprint, &facts) ||
                  strncmp(facts.walker, WALKER_UNKNOWN, sizeof facts.walker) == 0;
    if (is_new) {
        calibrate_run(calibrator, &candidate, &facts);
        region_publish(region, &facts);
    }
    for (unsigned i = 0;
         i < ADOPTION_TRIES && !runtimes_notice(&loaded->module, is_new ? &facts : NULL); i++)
        sched_yield();
    /* This has the agent look at the facts, and mend or report a problem. */
    emit_module(&reader, &loaded->module, loaded->path, true);
    loaded_unpin(pin);
}

static bool catch_up(struct region *region)
{
    if (atomic_flag_test_and_set_explicit(&busy, memory_order_acquire))
        return false;
    list_fresh();
    for (uint32_t i = 0; i < fresh_count; i++)
        learn_runtime(region, &fresh[i]);
    hooks_bind(&reader, fresh, fresh_count);
    are_original = false;
    atomic_flag_clear_explicit(&busy, memory_order_release);
    return true;
}

/* Under a constructor, pinning a module would run its own constructors before their turn. */
bool loaded_catch_up(void)
{
    struct region *region = process_region();
    return !region || (!libc_is_in_loader((pid_t)syscall(SYS_gettid)) && catch_up(region));
}

void loaded_start(void)
{
    struct region *region = process_region();
    before.count = 0;
    are_original = !process.attached;
    if (region)
        catch_up(region);
}

void loaded_report(int fd)
{
    static const struct settings everything = {.max_depth = SAMPLE_MAX_DEPTH, .lines = true};
    list_fresh();
    for (uint32_t i = 0; i < fresh_count; i++) {
        struct candidate candidate = {&reader, &fresh[i].module, &everything};
        const struct calibrator *calibrator = calibrate_detect(&candidate);
        if (!calibrator)
            continue;
        calibrate_run(calibrator, &candidate, &facts);
        if (write(fd, &facts, sizeof facts) != sizeof facts)
            return;
    }
}

void loaded_after_fork(void)
{
    if (atomic_flag_test_and_set_explicit(&busy, memory_order_relaxed))
        before.count = 0;
    atomic_flag_clear_explicit(&busy, memory_order_relaxed);
}
