/* For a 64-bit CPU and a default luaconf.h. skynet's changes move none of these. */
#include "agent/heap/puc/puc_heap.h"

#define STRING_CACHE (53 * 2 * 8)
#define WARNER 16

#define LUA_53(...)                                                                                \
    {                                                                                              \
        .global = {.strings = 48, .lists = {88, 104, 152, 160}, .fixed = 160, __VA_ARGS__},        \
        .state = {.extra = 8},                                                                     \
        .userdata = {.metatable = 16, .length = 24, .value = 32, .size = 40}, .upvalue_size = 32,  \
    }

#define SINCE_54(state_size)                                                                       \
    {                                                                                              \
        .global = {.strings = 48,                                                                  \
                   .lists = {112, 128, 176, 184},                                                  \
                   .fixed = 184,                                                                   \
                   .tail = STRING_CACHE + WARNER},                                                 \
        .state = {.extra = 8, .size = (state_size)},                                               \
        .userdata = {.length = 16, .metatable = 24, .value = 40, .size = 32}, .upvalue_tag = 9,    \
        .upvalue_size = 40,                                                                        \
    }

static const struct puc_heap_layout release_51 = {
    .global = {.lists = {40, 80}, .upvalues = 184, .buffer = 104, .metatables = 224},
    .state = {.call_count = 92, .globals = 120},
    .userdata = {.metatable = 16, .value = 24, .length = 32, .size = 40},
    .upvalue_tag = 10,
    .upvalue_size = 40,
};

static const struct puc_heap_layout release_52 = {
    .global = {.strings = 48, .lists = {96, 104, 168}, .upvalues = 176, .buffer = 232},
    .userdata = {.metatable = 16, .value = 24, .length = 32, .size = 40},
    .upvalue_tag = 10,
    .upvalue_size = 40,
};

static const struct puc_heap_layout release_530 = LUA_53(.buffer = 192);
static const struct puc_heap_layout release_53 = LUA_53(.tail = STRING_CACHE);
static const struct puc_heap_layout release_54 = SINCE_54(0);
static const struct puc_heap_layout release_55 = SINCE_54(208);

const struct puc_heap_layout *puc_heap_layout(const struct puc_layout *layout)
{
    switch (layout->version) {
    case 501:
        return &release_51;
    case 502:
        return &release_52;
    case 503:
        return layout->is_skynet || layout->first_patch >= 2 ? &release_53 : &release_530;
    case 504:
        return &release_54;
    default:
        return &release_55;
    }
}
