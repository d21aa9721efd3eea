/* Where one release of PUC Lua keeps what the walker reads: byte offsets for a 64-bit CPU and a
 * default luaconf.h. An offset is one byte, so none reaches past a PUC_OBJECT_SIZE buffer. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/* The same in every release. */
enum {
    PUC_OBJECT_SIZE = 256 + 8,
    PUC_OBJECT_NEXT = 0,
    PUC_OBJECT_TAG = 8,
    PUC_VALUE_SIZE = 16,
    PUC_VALUE_TAG = 8,
    PUC_STATE_TOP = 16,
    PUC_JUMP_PREVIOUS = 0,
    PUC_TABLE_LOG_SIZE = 11,
    PUC_NODE_KEY = 16,
    PUC_STATUS_YIELDED = 1,
    PUC_MAIN_BEFORE_GLOBAL = 256, /* up to 5.4: less than two states */

    PUC_TYPE_MASK = 0x0f,
    PUC_TYPE_STRING = 4,
    PUC_TYPE_TABLE = 5,
    PUC_TYPE_FUNCTION = 6,
    PUC_TYPE_USERDATA = 7,
    PUC_TYPE_THREAD = 8,
    PUC_TAG_LONG_STRING = 0x14,
    PUC_TAG_LIGHT_C_FUNCTION = 0x16,
    PUC_TAG_LUA_CLOSURE = 0x46,
    PUC_TAG_C_CLOSURE = 0x66,
};

struct puc_layout {
    uint16_t version;                /* 504 for Lua 5.4 */
    uint8_t first_patch, last_patch; /* of the stock releases that have it */

    struct {
        uint8_t status, global, call, stack, stack_last, error_jump;
        uint8_t base_call; /* 5.1 has a pointer here, later ones the CallInfo itself */
        uint8_t pc;        /* 5.1: the running function's */
    } state;

    struct {
        uint8_t size, function, previous, pc, status;
        uint8_t base;             /* before 5.4, where registers need not follow the function */
        uint8_t yielded_function; /* 5.2 and 5.3 move `function` on a yield, and keep its offset */
        uint32_t is_c, is_lua;    /* bits of `status`; 0 where there is none */
        uint32_t is_fresh, is_reentry, is_tail;
    } call;

    struct {
        uint8_t target; /* the prototype or the C function; a C closure's upvalues follow */
        uint8_t upvalue_count;
        uint8_t is_c;        /* 5.1, whose tags do not tell */
        uint8_t environment; /* 5.1, where it is no upvalue */
    } closure;

    struct {
        uint8_t tag, size;
        uint8_t code, code_count, constants, constant_count, source;
        uint8_t first_line, last_line, lines, line_count, anchors, anchor_count;
        uint8_t upvalues, upvalue_count, upvalue_size, locals, local_count;
    } proto;

    uint8_t string_text;
    uint8_t global_data, global_registry;
    uint8_t upvalue_value; /* where an upvalue points at its value */
    uint8_t table_metatable, table_nodes, node_size, node_key_tag;

    struct {
        uint8_t move, get_upvalue, get_global, get_field, self, jump, call;
        uint8_t set_upvalue, get_index, spread;
        uint8_t extra_argument; /* not in 5.1 */
        uint8_t closure;        /* only 5.1, where operands follow it as instructions */
    } op;

    bool is_skynet;
};

/* 5.4.0 and 5.4.1 enter luaV_execute anew for every call. */
static inline bool puc_layout_always_enters(const struct puc_layout *layout)
{
    return layout->version == 504 && !layout->call.is_fresh;
}

/* 5.2 and 5.3 save the program counter at every instruction. */
static inline bool puc_layout_saves_pc(const struct puc_layout *layout)
{
    return layout->version == 502 || layout->version == 503;
}

extern const struct puc_layout puc_layouts[];
extern const size_t puc_layout_count;

struct puc_release {
    unsigned version, patch;
};

/* From the text of lua_ident, of which `size` bytes may be read. Fills `name` with "Lua 5.4.6". */
bool puc_release_parse(const char *ident, size_t size, struct puc_release *release, char name[16]);
