#include "preload/calibrate/puc/scratch.h"

#include "preload/calibrate/puc/api.h"

#include <string.h>
#include <sys/mman.h>

enum {
    ARENA_SIZE = 16 << 20,
    ALIGNMENT = 16,
};

struct scratch scratch;

/* Where releases differ, later ones add parameters, which earlier ones ignore. */
static struct {
    scratch_state *(*new_state)(void *(*allocate)(void *, void *, size_t, size_t), void *data,
                                unsigned seed);
    int (*load)(scratch_state *, const char *(*read)(scratch_state *, void *, size_t *), void *data,
                const char *name, const char *mode);
    int (*pcall)(scratch_state *, int arguments, int results, int handler, intptr_t, void *);
    void (*push_closure)(scratch_state *, scratch_function *, int upvalues);
} api;

static char *arena;
static size_t arena_used;

static void *allocate(void *data, void *block, size_t old_size, size_t size)
{
    (void)data;
    if (block && !size && scratch.on_free)
        scratch.on_free();
    if (!size || size > ARENA_SIZE - arena_used)
        return NULL;
    char *fresh = arena + arena_used;
    arena_used += (size + ALIGNMENT - 1) / ALIGNMENT * ALIGNMENT;
    if (block)
        memcpy(fresh, block, old_size < size ? old_size : size);
    return fresh;
}

void *scratch_symbol(const char *name)
{
    return (void *)api_export(scratch.candidate->memory, scratch.candidate->module, name);
}

static void *either(const char *name, const char *other)
{
    void *symbol = scratch_symbol(name);
    return symbol ? symbol : scratch_symbol(other);
}

bool scratch_open(const struct candidate *candidate, struct puc_facts *facts)
{
    scratch = (struct scratch){
        .candidate = candidate,
        .facts = facts,
        .vm = {.memory = candidate->memory,
               .module = candidate->module,
               .facts = facts,
               .layout = &facts->layout},
    };
    scratch.to_c_function = scratch_symbol("lua_tocfunction");
    scratch.to_string = scratch_symbol("lua_tolstring");
    api.new_state = scratch_symbol("lua_newstate");
    api.load = scratch_symbol("lua_load");
    api.pcall = either("lua_pcallk", "lua_pcall");
    api.push_closure = scratch_symbol("lua_pushcclosure");
    arena = mmap(NULL, ARENA_SIZE, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    arena_used = 0;
    return arena != MAP_FAILED && api.new_state && api.load && api.pcall && api.push_closure &&
           scratch.to_c_function && scratch.to_string &&
           (scratch.state = api.new_state(allocate, NULL, 0));
}

void scratch_open_libraries(void)
{
    void (*open)(scratch_state *, int loaded, int preloaded) =
        either("luaL_openselectedlibs", "luaL_openlibs");
    if (open)
        open(scratch.state, ~0, 0);
}

static const char *read_once(scratch_state *state, void *data, size_t *size)
{
    (void)state;
    const char **source = data, *text = *source;
    *size = strlen(text);
    *source = "";
    return text;
}

bool scratch_run(const char *source, scratch_function *const *functions)
{
    if (api.load(scratch.state, read_once, &source, SCRATCH_CHUNK, NULL) != 0)
        return false;
    int count = 0;
    while (functions[count])
        api.push_closure(scratch.state, functions[count++], 0);
    return api.pcall(scratch.state, count, 0, 0, 0, NULL) == 0;
}

uint32_t scratch_offset(uint64_t address)
{
    const struct module *module = scratch.candidate->module;
    return module_contains(module, address) ? (uint32_t)(address - module->start) : 0;
}
