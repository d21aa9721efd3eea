#include "preload/loader/loaded.h"

#include "preload/libc/libc.h"
#include "preload/loader/next.h"
#include "preload/signal/process.h"
#include "preload/signal/sampler.h"
#include "preload/walk/hash.h"

#include <string.h>
#include <sys/syscall.h>

enum {
    MAX_MODULES = 2048,
    MAX_NEW = 512, /* in one pass; the next takes the rest */
};

struct identities {
    uint32_t count;
    uint64_t values[MAX_MODULES];
};

static loaded_visitor *_Atomic visitor;

/* Guards everything below. Acquire pairs with the release at the end of catch_up. */
static atomic_flag busy = ATOMIC_FLAG_INIT;

static struct memory reader;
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
    bool may_go = size && !loaded->is_original;
    /* A module that stays for good may still be on its way in, and dladdr waits for that. */
    if (may_go && !LIBC_UNLOADS_MODULES && !dladdr((void *)loaded->module.start, &(Dl_info){0}))
        return NULL;
    void *pin = NEXT(dlopen)(may_go && LIBC_UNLOADS_MODULES ? path : NULL, RTLD_LAZY | RTLD_NOLOAD);
    if (!pin)
        dlerror();
    if (pin && (!module_describe(memory, loaded->module.start, &module) ||
                module.fingerprint != loaded->module.fingerprint)) {
        dlclose(pin);
        return NULL;
    }
    return pin;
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
    bool is_original = are_original;
    for (struct loader_entry entry = {0};
         now.count < MAX_MODULES && modules_next(&reader, &entry);) {
        uint64_t identity = hash_word(hash_word(entry.link_map, entry.start), entry.path);
        if (!was_there(identity)) {
            struct module module;
            if (fresh_count == MAX_NEW || !module_describe(&reader, entry.start, &module))
                continue;
            fresh[fresh_count++] = (struct loaded_module){module, entry.path, is_original};
        }
        /* To one who comes late, that is sure only of the modules up to the loader's own. */
        is_original &= !process.attached || entry.start != libc_loader_start();
        now.values[now.count++] = identity;
    }
    before.count = now.count;
    memcpy(before.values, now.values, now.count * sizeof *now.values);
}

static bool catch_up(void)
{
    if (atomic_flag_test_and_set_explicit(&busy, memory_order_acquire))
        return false;
    list_fresh();
    visitor(&reader, fresh, fresh_count);
    are_original = false;
    atomic_flag_clear_explicit(&busy, memory_order_release);
    return true;
}

/* Under a constructor, pinning a module would run its own constructors before their turn. */
bool loaded_catch_up(void)
{
    return !process_region() || !visitor ||
           (!libc_is_in_loader((pid_t)syscall(SYS_gettid)) && catch_up());
}

void loaded_start(loaded_visitor *visit)
{
    before.count = 0;
    are_original = !process.attached || libc_loader_start();
    visitor = visit;
    catch_up();
}

void loaded_after_fork(void)
{
    if (atomic_flag_test_and_set_explicit(&busy, memory_order_relaxed))
        before.count = 0;
    atomic_flag_clear_explicit(&busy, memory_order_relaxed);
}
