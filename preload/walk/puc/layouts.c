#include "preload/walk/puc/layout.h"

#include <string.h>

#define STATE(status_, stack_last_, error_jump_, base_call_)                                       \
    .state = {.status = (status_),                                                                 \
              .global = 24,                                                                        \
              .call = 32,                                                                          \
              .stack_last = (stack_last_),                                                         \
              .stack = (stack_last_) + 8,                                                          \
              .error_jump = (error_jump_),                                                         \
              .base_call = (base_call_)}

#define SINCE_52                                                                                   \
    .closure = {.target = 24, .upvalue_count = 10}, .global_data = 8, .global_registry = 64,       \
    .table_nodes = 24

#define PROTO_SINCE_53                                                                             \
    .upvalue_count = 16, .constant_count = 20, .code_count = 24, .line_count = 28,                 \
    .local_count = 36, .upvalue_size = 16

#define LUA_53(source_)                                                                            \
    SINCE_52, .version = 503, .table_metatable = 40, .node_size = 32, .node_key_tag = 24,          \
              .proto = {PROTO_SINCE_53,  .tag = 9,        .size = 112,        .first_line = 40,    \
                        .last_line = 44, .constants = 48, .code = 56,         .lines = 72,         \
                        .locals = 80,    .upvalues = 88,  .source = (source_)},                    \
              .op = {.move = 0,                                                                    \
                     .get_upvalue = 5,                                                             \
                     .get_global = 6,                                                              \
                     .get_field = 7,                                                               \
                     .self = 12,                                                                   \
                     .jump = 30,                                                                   \
                     .call = 36,                                                                   \
                     .set_upvalue = 9,                                                             \
                     .get_index = 7,                                                               \
                     .spread = 45,                                                                 \
                     .extra_argument = 46}

#define CALL_53(...)                                                                               \
    .call = {.size = 72,                                                                           \
             .previous = 16,                                                                       \
             .pc = 40,                                                                             \
             .base = 32,                                                                           \
             .yielded_function = 56,                                                               \
             .status = 66,                                                                         \
             .is_lua = 2,                                                                          \
             .is_tail = 32,                                                                        \
             __VA_ARGS__}

#define SINCE_54(extra_argument_)                                                                  \
    SINCE_52, .upvalue_value = 16, .node_size = 24, .node_key_tag = 9,                             \
              .proto = {PROTO_SINCE_53,   .tag = 10,       .size = 120,     .anchor_count = 40,    \
                        .first_line = 44, .last_line = 48, .constants = 56, .code = 64,            \
                        .upvalues = 80,   .lines = 88,     .anchors = 96,   .locals = 104,         \
                        .source = 112},                                                            \
              .op = {.move = 0,                                                                    \
                     .get_upvalue = 9,                                                             \
                     .get_global = 11,                                                             \
                     .get_field = 14,                                                              \
                     .self = 20,                                                                   \
                     .jump = 56,                                                                   \
                     .call = 68,                                                                   \
                     .set_upvalue = 10,                                                            \
                     .get_index = 12,                                                              \
                     .spread = 80,                                                                 \
                     .extra_argument = (extra_argument_)}

#define LUA_54(...)                                                                                \
    SINCE_54(82),                                                                                  \
        .version = 504, .table_metatable = 40,                                                     \
        .call = {.size = 64, .previous = 16, .pc = 32, .status = 62, .is_c = 2, __VA_ARGS__}

#define LUA_55                                                                                     \
    SINCE_54(84), STATE(11, 40, 88, 96), .version = 505, .table_metatable = 32,                    \
                                         .call = {.size = 64,                                      \
                                                  .previous = 16,                                  \
                                                  .pc = 32,                                        \
                                                  .status = 60,                                    \
                                                  .is_c = 1 << 15,                                 \
                                                  .is_fresh = 1 << 16,                             \
                                                  .is_tail = 1 << 22}

#define PATCHES(first, last) .first_patch = (first), .last_patch = (last)

/* skynet's strings carry an id before their text. */
#define SKYNET .is_skynet = true, .string_text = 32

const struct puc_layout puc_layouts[] = {
    {
        .version = 501,
        PATCHES(0, 5),
        .state = {.status = 10,
                  .global = 32,
                  .call = 40,
                  .pc = 48,
                  .stack_last = 56,
                  .stack = 64,
                  .base_call = 80,
                  .error_jump = 168},
        .call = {.size = 40, .function = 8, .pc = 24, .status = 36, .is_tail = UINT32_MAX},
        .closure = {.is_c = 10, .upvalue_count = 11, .environment = 24, .target = 32},
        .proto = {.tag = 9,
                  .size = 104,
                  .constants = 16,
                  .code = 24,
                  .lines = 40,
                  .locals = 48,
                  .upvalues = 56,
                  .source = 64,
                  .upvalue_count = 72,
                  .constant_count = 76,
                  .code_count = 80,
                  .line_count = 84,
                  .local_count = 92,
                  .first_line = 96,
                  .last_line = 100,
                  .upvalue_size = 8},
        .string_text = 24,
        .global_data = 24,
        .global_registry = 160,
        .upvalue_value = 16,
        .table_metatable = 16,
        .table_nodes = 32,
        .node_size = 40,
        .node_key_tag = 24,
        .op = {.move = 0,
               .get_upvalue = 4,
               .get_global = 5,
               .get_field = 6,
               .self = 11,
               .jump = 22,
               .call = 28,
               .set_upvalue = 8,
               .get_index = 6,
               .spread = 37,
               .closure = 36},
    },
    {
        SINCE_52,
        .version = 502,
        PATCHES(2, 4),
        STATE(10, 48, 112, 128),
        .call = {.size = 80,
                 .previous = 16,
                 .status = 34,
                 .yielded_function = 40,
                 .base = 48,
                 .pc = 56,
                 .is_lua = 1,
                 .is_reentry = 4,
                 .is_tail = 64},
        .proto = {.tag = 9,
                  .size = 112,
                  .constants = 16,
                  .code = 24,
                  .lines = 40,
                  .locals = 48,
                  .upvalues = 56,
                  .source = 72,
                  .upvalue_count = 80,
                  .constant_count = 84,
                  .code_count = 88,
                  .line_count = 92,
                  .local_count = 100,
                  .first_line = 104,
                  .last_line = 108,
                  .upvalue_size = 16},
        .string_text = 24,
        .upvalue_value = 16,
        .table_metatable = 40,
        .node_size = 40,
        .node_key_tag = 24,
        .op = {.move = 0,
               .get_upvalue = 5,
               .get_global = 6,
               .get_field = 7,
               .self = 12,
               .jump = 23,
               .call = 29,
               .set_upvalue = 9,
               .get_index = 7,
               .spread = 38,
               .extra_argument = 39},
    },
    {LUA_53(104), PATCHES(0, 0), STATE(10, 48, 88, 96), CALL_53(.is_reentry = 8),
     .string_text = 32},
    {LUA_53(104), PATCHES(1, 1), STATE(10, 48, 88, 96), CALL_53(.is_reentry = 8),
     .string_text = 24},
    {LUA_53(104), PATCHES(2, 6), STATE(12, 48, 88, 96), CALL_53(.is_fresh = 8), .string_text = 24},
    {LUA_53(96), SKYNET, STATE(12, 48, 88, 96), CALL_53(.is_fresh = 8)},
    {LUA_54(.is_tail = 16), PATCHES(0, 0), STATE(10, 48, 88, 96), .string_text = 24},
    {LUA_54(.is_tail = 16), PATCHES(1, 1), STATE(10, 40, 80, 88), .string_text = 24},
    {LUA_54(.is_tail = 32, .is_fresh = 4), PATCHES(2, 2), STATE(10, 40, 80, 88), .string_text = 24},
    {LUA_54(.is_tail = 32, .is_fresh = 4), PATCHES(3, 9), STATE(10, 40, 88, 96), .string_text = 24},
    {LUA_54(.is_tail = 32, .is_fresh = 4), SKYNET, STATE(10, 40, 80, 88)},
    {LUA_54(.is_tail = 32, .is_fresh = 4), SKYNET, STATE(10, 40, 88, 96)},
    {LUA_55, PATCHES(0, 1), .string_text = 24},
    {LUA_55, SKYNET},
};

const size_t puc_layout_count = sizeof puc_layouts / sizeof *puc_layouts;

static bool is_digit(char letter)
{
    return letter >= '0' && letter <= '9';
}

bool puc_release_parse(const char *ident, size_t size, struct puc_release *release, char name[16])
{
    static const char start[] = ": Lua ", longest[] = ": Lua 5.4.6";
    for (size_t at = 0; at + sizeof longest <= size && ident[at]; at++) {
        const char *number = ident + at + strlen(start);
        if (memcmp(ident + at, start, strlen(start)) != 0 || !is_digit(number[0]) ||
            number[1] != '.' || !is_digit(number[2]))
            continue;
        bool has_patch = number[3] == '.' && is_digit(number[4]);
        release->version = (unsigned)((number[0] - '0') * 100 + number[2] - '0');
        release->patch = has_patch ? (unsigned)(number[4] - '0') : 0;
        size_t length = has_patch ? strlen("Lua 5.4.6") : strlen("Lua 5.4");
        memcpy(name, ident + at + strlen(": "), length);
        name[length] = '\0';
        return true;
    }
    return false;
}
