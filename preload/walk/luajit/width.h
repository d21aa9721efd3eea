/* How narrow builds differ from wide ones, which layout.h describes. */
#pragma once

#include "preload/walk/luajit/layout.h"

/* Sizes and offsets, in bytes. */
struct luajit_width {
    uint8_t reference;  /* to an object, or to memory of the VM's */
    uint8_t frame_head; /* the function and the link, a reference each */
    uint8_t kind;       /* in an object */
    uint8_t state_global, state_status, state_size;
    uint8_t proto_size, table_size, userdata_size;
    uint8_t lua_upvalues, c_function; /* in a closure */
    uint8_t upvalue_pointer, upvalue_next, upvalue_size;
    uint8_t cdata_value;
    uint8_t trace_start_pc, penalty_size;
    uint8_t white, objects, finalizable, estimate; /* among the collector's fields */
};

/* clang-format off */
static const struct luajit_width luajit_wide = {
    .reference = 8, .frame_head = 16, .kind = 9,
    .state_global = 16, .state_status = 11, .state_size = 96,
    .proto_size = 104, .table_size = 64, .userdata_size = 48,
    .lua_upvalues = 40, .c_function = 40,
    .upvalue_pointer = 32, .upvalue_next = 24, .upvalue_size = 48,
    .cdata_value = 16, .trace_start_pc = 72, .penalty_size = 16,
    .white = 16, .objects = 24, .finalizable = 64, .estimate = 80,
}, luajit_narrow = {
    .reference = 4, .frame_head = 8, .kind = 5,
    .state_global = 8, .state_status = 7, .state_size = 64,
    .proto_size = 64, .table_size = 32, .userdata_size = 24,
    .lua_upvalues = 20, .c_function = 24,
    .upvalue_pointer = 16, .upvalue_next = 12, .upvalue_size = 24,
    .cdata_value = 8, .trace_start_pc = 52, .penalty_size = 8,
    .white = 8, .objects = 16, .finalizable = 36, .estimate = 44,
};
/* clang-format on */

/* For a struct luajit or its facts. Both numbers become constants in the code, which spares each
 * sample a cache miss. */
#define LUAJIT_WIDTH(owner, field)                                                                 \
    ((uint64_t)((owner)->is_narrow ? luajit_narrow.field : luajit_wide.field))

enum {
    LUAJIT_NARROW_MOST = 88 /* of luajit_narrow_size */
};

/* These are marked cold, which keeps them out of the code that a wide build's samples load. */

/* The bytes of a narrow object that `size` bytes of its struct come from. */
__attribute__((cold)) size_t luajit_narrow_size(enum luajit_kind kind, size_t size);

/* Fills the first `size` bytes of that kind's struct, or a struct luajit_object. */
__attribute__((cold)) void luajit_widen(enum luajit_kind kind, const uint8_t *narrow, void *out,
                                        size_t size);

/* A narrow value has its tag in the upper half. A light userdata loses its address. */
__attribute__((cold)) uint64_t luajit_widen_value(uint64_t value);
