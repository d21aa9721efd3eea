#include "preload/walk/luajit/regex.h"

#include <stdatomic.h>

enum {
    MATCHER_REACH = 4, /* native frames from the interpreter, through the FFI or a trace */
    KNOWN_MODULES = 32,
    POOL_HEAD_REACH = 256,
    NEAR_SLOTS = 32,

    MAGIC = 0x50435245, /* opens PCRE's code, and comes later in PCRE2's */
    PCRE2_MAGIC_AT = 80,
    PCRE2_LATER_MAGIC_AT = 88, /* from 10.45 */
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

enum library {
    NO_LIBRARY, /* it is not a compiled pattern */
    PCRE,
    PCRE2,
};

static __attribute__((cold)) enum library read_compiled(const struct luajit *vm, uint64_t address,
                                                        struct compiled *compiled)
{
    uint8_t head[PCRE2_LATER_MAGIC_AT + sizeof(uint32_t)];
    if (!memory_is_pointer(address) ||
        !memory_read(vm->memory, address, compiled, sizeof *compiled) ||
        address - compiled->pool - 1 >= POOL_HEAD_REACH || !memory_is_pointer(compiled->captures) ||
        !memory_is_pointer(compiled->text - vm->facts->string_text) ||
        !memory_is_pointer(compiled->code) ||
        !memory_read(vm->memory, compiled->code, head, sizeof head))
        return NO_LIBRARY;
    if (bytes_u32(head, 0) == MAGIC)
        return PCRE;
    return bytes_u32(head, PCRE2_MAGIC_AT) == MAGIC ||
                   bytes_u32(head, PCRE2_LATER_MAGIC_AT) == MAGIC
               ? PCRE2
               : NO_LIBRARY;
}

/* Registers and slots also have patterns that ran earlier, and that may have been freed. */
struct search {
    const struct luajit *vm;
    enum library library;
    uint64_t captures; /* the array that PCRE is filling */
    uint64_t found;
    bool is_ambiguous;
};

static __attribute__((cold)) void try_address(struct search *search, uint64_t address)
{
    struct compiled compiled;
    if (address == search->found ||
        read_compiled(search->vm, address, &compiled) != search->library ||
        (search->library == PCRE && compiled.captures != search->captures))
        return;
    search->is_ambiguous |= search->found != 0;
    search->found = address;
}

/* With PCRE2 the matcher copies the captures afterwards, so it keeps its argument in a register. */
static __attribute__((cold)) void search_matcher(struct search *search,
                                                 const struct native_frame *matcher)
{
    search->library = PCRE2;
    uint64_t saved[SAVED_COUNT];
    saved_set known = native_all_saved(search->vm->walk, matcher, saved);
    for (unsigned i = 0; known == (1u << SAVED_COUNT) - 1 && i < SAVED_COUNT; i++)
        try_address(search, saved[i]);
}

/* A trace has the address, or that of a cdata object with it. */
static __attribute__((cold)) void search_trace(struct search *search,
                                               const struct native_frame *trace)
{
    uint64_t words[NEAR_SLOTS + SAVED_COUNT];
    size_t count = native_size(search->vm->walk, trace) / sizeof *words;
    count = count < NEAR_SLOTS ? count : NEAR_SLOTS;
    if (!count || !memory_read(search->vm->memory, trace->sp, words, count * sizeof *words))
        count = 0;
    for (unsigned i = 0; i < SAVED_COUNT; i++)
        words[count++] = native_saved(search->vm->walk, trace, i);
    while (count--) {
        try_address(search, words[count]);
        try_address(search,
                    luajit_cdata_pointer(search->vm, luajit_reference(search->vm, words[count])));
        if (search->vm->is_narrow) /* two references share a word of the stack */
            try_address(search, luajit_cdata_pointer(search->vm, words[count] >> 32));
    }
}

static __attribute__((cold)) void search_frame(struct search *search,
                                               const struct luajit_cursor *cursor)
{
    uint64_t slot = cursor->base, value;
    for (unsigned i = 0; i < NEAR_SLOTS && slot < cursor->end && !search->found &&
                         memory_u64(search->vm->memory, slot, &value);
         i++, slot += LUAJIT_SLOT)
        try_address(search,
                    luajit_cdata_pointer(search->vm, luajit_unbox_cdata(search->vm, value)));
}

/* With PCRE the matcher keeps nothing, but its caller needs the pattern afterwards. That one is
 * known by its array for captures, which is PCRE's seventh argument and so lies on the stack. */
static __attribute__((cold)) void search_caller(struct search *search,
                                                const struct native_frame *matcher,
                                                const struct luajit_cursor *cursor)
{
    search->library = PCRE;
    if (!memory_u64(search->vm->memory, matcher->sp, &search->captures))
        return;
    if (!matcher[1].module)
        search_trace(search, matcher + 1);
    search_frame(search, cursor);
}

__attribute__((cold)) bool luajit_regex_pattern(const struct luajit *vm,
                                                const struct luajit_activation *activation,
                                                const struct luajit_cursor *cursor,
                                                uint32_t matcher, struct pattern *pattern)
{
    const struct native_frame *frame = &vm->walk->native[matcher];
    struct search search = {.vm = vm};
    struct compiled compiled;
    if (frame->flags & NATIVE_INTERRUPTED || matcher + 1 >= vm->walk->native_count)
        return false;
    search_matcher(&search, frame);
    if (!search.found)
        search_caller(&search, frame, cursor);
    return !search.is_ambiguous && read_compiled(vm, search.found, &compiled) != NO_LIBRARY &&
           luajit_regex_text(vm, activation, cursor, search.found,
                             compiled.text - vm->facts->string_text, pattern);
}
