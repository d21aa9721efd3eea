/* A Go program's own account of its code: .gopclntab, which stripping leaves in place, reached
 * through the runtime's moduledata. Read from the process, as needed; untrusted. */
#pragma once

#include "agent/runtime/go/release.h"
#include "preload/walk/module.h"

struct go_range {
    uint64_t start, end;
};

/* Holds addresses in one process. */
struct go_tables {
    struct memory *memory;
    const struct go_format *format;
    uint64_t names, units, files, values, functions, index;
    uint32_t function_count;
    uint8_t quantum; /* the bytes in which lengths of code are counted */
    uint64_t text;
    uint64_t function_data; /* 0 if unknown: inlined calls are then not seen */
    struct go_range code, data, bss;
};

/* The address of the module's moduledata, or 0. Searches its data, so keep the answer. */
uint64_t go_tables_locate(struct memory *memory, const struct module *module);

/* `release` may be NULL. */
bool go_tables_open(struct go_tables *tables, struct memory *memory, uint64_t moduledata,
                    const struct go_release *release);

enum go_function_flag {
    GO_TOP_FRAME = 1,
    GO_WRITES_SP = 2, /* it changes stacks */
};

struct go_function {
    struct go_range code;
    uint32_t name;
    uint8_t flags;

    /* Private: where its tables are. */
    uint32_t unit, sp_table, file_table, line_table, inline_table;
    uint64_t inline_tree;
};

bool go_function_at(const struct go_tables *tables, uint64_t pc, struct go_function *function);

/* Searches them all. */
bool go_function_named(const struct go_tables *tables, const char *name,
                       struct go_function *function);

/* The bytes between the stack pointer and the return address at `pc`; negative if unknown. */
int32_t go_frame_size(const struct go_tables *tables, const struct go_function *function,
                      uint64_t pc);

/* A place in the source. `name` and `file` are addresses of text; `file` may be 0. */
struct go_call {
    uint64_t name, file;
    uint32_t line;
};

/* The calls in progress at `pc`, innermost first; the last is `function`. Returns how many. */
size_t go_calls_at(const struct go_tables *tables, const struct go_function *function, uint64_t pc,
                   struct go_call *calls, size_t capacity);
