/* Learning a LuaJIT's facts from the machine code of its interpreter. That is written in assembler,
 * so it is the same under every compiler, and it has the offsets of the global state built in. */
#pragma once

#include "preload/walk/luajit/facts.h"
#include "preload/walk/module.h"

enum {
    LUAJIT_CODE_MAX_SIZE = 32 * 1024,
    LUAJIT_CODE_RULES_SIZE = 10,
};

/* Finds the interpreter among the module's unwind entries. Needs no symbol. */
bool luajit_code_find(struct memory *memory, const struct module *module,
                      struct module_function *interpreter);

/* Fills in all that the code tells. False unless it is that of a known 2.1. Not reentrant. */
bool luajit_code_read(struct memory *memory, const struct module *module,
                      const struct module_function *interpreter, struct luajit_facts *facts);

/* The rest is between code.c and each CPU's own file. */

struct luajit_code {
    uint8_t bytes[LUAJIT_CODE_MAX_SIZE];
    int size;
    struct luajit_facts *facts;
    unsigned zone_count;
};

/* Of overlapping zones, the first counts. */
void luajit_code_add_zone(struct luajit_code *code, enum luajit_zone_kind kind, int start, int end);

/* Whether an unwind entry that begins with these instructions is the interpreter's. */
bool luajit_code_has_rules(const uint8_t rules[LUAJIT_CODE_RULES_SIZE]);

bool luajit_code_decode(struct luajit_code *code);
