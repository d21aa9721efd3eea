#include "preload/walk/luajit/regex.h"

#include <stdatomic.h>

enum {
    MATCHER_REACH = 4, /* native frames from the interpreter, through the FFI or a trace */
    KNOWN_MODULES = 32,
    POOL_HEAD_REACH = 256,
    PCRE_MAGIC = 0x50435245, /* opens the code of PCRE, but not that of PCRE2 */
    NEAR_SLOTS = 32,
};

/* ngx_http_lua_regex_t, the first thing in a pool of its own. lua-resty-core declares it too, so
 * it is the same in every release, for streams as well. */
struct compiled {
    uint64_t pool, names;
    int32_t name_count, name_size, capture_count;
    uint64_t captures, code, study, replacement, text;
};

static const char *const matcher_names[] = {"ngx_http_lua_ffi_exec_regex",
                                            "ngx_stream_lua_ffi_exec_regex"};

enum {
    MATCHERS = sizeof matcher_names / sizeof *matcher_names
};

/* Half of a module's fingerprint, above its matcher's offset or 0. Relaxed: each stands alone. */
static _Atomic uint64_t matchers[KNOWN_MODULES][MATCHERS];

static __attribute__((cold, noinline)) uint32_t look_up(struct memory *memory,
                                                        const struct module *module, unsigned which)
{
    uint64_t address = module_export(memory, module, matcher_names[which]);
    return address ? (uint32_t)(address - module->start) : 0;
}

static bool is_matcher(struct memory *memory, const struct native_frame *frame)
{
    const struct module *module = frame->module;
    for (unsigned i = 0; module && frame->function && i < MATCHERS; i++) {
        _Atomic uint64_t *place = &matchers[(module->fingerprint >> 8) % KNOWN_MODULES][i];
        uint64_t known = atomic_load_explicit(place, memory_order_relaxed);
        if (known >> 32 != module->fingerprint >> 32) {
            known = module->fingerprint >> 32 << 32 | look_up(memory, module, i);
            atomic_store_explicit(place, known, memory_order_relaxed);
        }
        if (frame->function - module->start == (uint32_t)known)
            return true;
    }
    return false;
}

bool luajit_regex_is_running(const struct luajit *vm, uint32_t at, uint32_t *matcher)
{
    for (*matcher = at; *matcher && at - *matcher < MATCHER_REACH;)
        if (is_matcher(vm->memory, &vm->walk->native[--*matcher]))
            return true;
    return false;
}

static __attribute__((cold)) bool read_compiled(const struct luajit *vm, uint64_t address,
                                                struct compiled *compiled, bool *is_pcre2)
{
    uint32_t magic;
    if (!memory_is_pointer(address) ||
        !memory_read(vm->memory, address, compiled, sizeof *compiled) ||
        address - compiled->pool - 1 >= POOL_HEAD_REACH || !memory_is_pointer(compiled->captures) ||
        !memory_is_pointer(compiled->text) || !memory_is_pointer(compiled->code) ||
        !memory_u32(vm->memory, compiled->code, &magic))
        return false;
    *is_pcre2 = magic != PCRE_MAGIC;
    return true;
}

/* With PCRE2 the matcher copies the captures afterwards, so it keeps its argument in a register.
 * One that it does not use may still have an earlier pattern, as it has in the caller. */
static __attribute__((cold)) uint64_t find_in_matcher(const struct luajit *vm,
                                                      const struct native_frame *matcher)
{
    struct compiled compiled;
    uint64_t found = 0;
    bool is_pcre2;
    for (unsigned i = 0; i < SAVED_COUNT; i++) {
        uint64_t address = native_saved(matcher, i);
        if (!(matcher->known & 1u << i))
            return 0;
        if (address == found || !read_compiled(vm, address, &compiled, &is_pcre2) || !is_pcre2)
            continue;
        if (found)
            return 0;
        found = address;
    }
    return found;
}

struct search {
    const struct luajit *vm;
    uint64_t captures; /* the array that PCRE is filling */
};

/* A word may be the address, or that of a cdata object with it, or a value with that object. */
static __attribute__((cold)) uint64_t try_word(const struct search *search, uint64_t word)
{
    struct compiled compiled;
    bool is_pcre2;
    uint64_t object = luajit_unbox(word, (enum luajit_kind)LUAJIT_REGEX_CDATA);
    const uint64_t addresses[] = {word, luajit_cdata_pointer(search->vm, object ? object : word)};
    for (unsigned i = 0; i < sizeof addresses / sizeof *addresses; i++)
        if (read_compiled(search->vm, addresses[i], &compiled, &is_pcre2) && !is_pcre2 &&
            compiled.captures == search->captures)
            return addresses[i];
    return 0;
}

static __attribute__((cold)) uint64_t try_slots(const struct search *search, uint64_t start,
                                                uint64_t end)
{
    uint64_t words[NEAR_SLOTS], found = 0;
    size_t size = end - start < sizeof words ? end - start : sizeof words;
    if (!size || !memory_read(search->vm->memory, start, words, size))
        return 0;
    for (size_t i = 0; i < size / sizeof *words && !found; i++)
        found = try_word(search, words[i]);
    return found;
}

/* With PCRE the matcher keeps nothing, but its caller needs the pattern afterwards. That one is
 * known by its array for captures, which is PCRE's seventh argument and so lies on the stack. */
static __attribute__((cold)) uint64_t find_in_caller(const struct luajit *vm,
                                                     const struct native_frame *matcher,
                                                     const struct luajit_cursor *cursor)
{
    const struct native_frame *trace = matcher + 1;
    struct search search = {.vm = vm};
    uint64_t found = 0;
    if (!memory_u64(vm->memory, matcher->sp, &search.captures))
        return 0;
    for (unsigned i = 0; !trace->module && i < SAVED_COUNT && !found; i++)
        found = try_word(&search, native_saved(trace, i));
    if (!trace->module && !found)
        found = try_slots(&search, trace->sp, trace->sp + native_size(vm->walk, trace));
    return found ? found : try_slots(&search, cursor->base, cursor->end);
}

__attribute__((cold)) bool luajit_regex_pattern(const struct luajit *vm,
                                                const struct luajit_activation *activation,
                                                const struct luajit_cursor *cursor,
                                                uint32_t matcher, struct pattern *pattern)
{
    const struct native_frame *frame = &vm->walk->native[matcher];
    struct compiled compiled;
    bool is_pcre2;
    if (frame->flags & NATIVE_INTERRUPTED || matcher + 1 >= vm->walk->native_count)
        return false;
    uint64_t address = find_in_matcher(vm, frame);
    address = address ? address : find_in_caller(vm, frame, cursor);
    return read_compiled(vm, address, &compiled, &is_pcre2) &&
           luajit_regex_text(vm, activation, cursor, address, compiled.text - LUAJIT_STRING_TEXT,
                             pattern);
}
