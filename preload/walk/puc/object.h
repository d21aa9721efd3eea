/* States, values, strings and functions of PUC Lua, read with a check of their tags. */
#pragma once

#include "preload/walk/lua/chunk.h"
#include "preload/walk/puc/facts.h"

/* For one walk. */
struct puc {
    struct walk *walk;
    struct memory *memory;
    const struct module *module;
    const struct puc_facts *facts;
    const struct puc_layout *layout;
    struct chunk_memo chunks;
};

static inline struct puc puc_open(struct walk *walk, const struct runtime *runtime)
{
    const struct puc_facts *facts = (const void *)runtime->facts->data;
    return (struct puc){walk, walk->memory, &runtime->module, facts, &facts->layout, {0}};
}

struct puc_state {
    uint64_t address, global, top, stack, stack_last;
    uint64_t call, base_call, error_jump, pc;
    uint8_t status;
};

bool puc_state_read(const struct puc *vm, uint64_t address, struct puc_state *state);

struct puc_value {
    uint64_t bits;
    uint8_t tag;
};

bool puc_value_read(const struct puc *vm, uint64_t address, struct puc_value *value);

static inline bool puc_value_is(struct puc_value value, unsigned type)
{
    return (value.tag & PUC_TYPE_MASK) == type;
}

/* The address of a string's bytes; 0 if there is no string. */
uint64_t puc_string_text(const struct puc *vm, uint64_t string);

/* From a copy of the string's head. */
uint64_t puc_string_length(const struct puc_layout *layout, const uint8_t *head);

struct puc_function {
    uint64_t value;  /* the closure, or a C function that has none */
    uint64_t target; /* the prototype or the C function */
    bool is_lua;
    uint8_t upvalue_count; /* C */
    uint64_t code, source; /* Lua, as are the rest */
    uint32_t code_count, constant_count, first_line, last_line;
};

bool puc_function_read(const struct puc *vm, struct puc_value value, struct puc_function *function);

/* Whether a program counter, which points past the instruction being run, is in a Lua function. */
static inline bool puc_function_holds(const struct puc_function *function, uint64_t pc)
{
    return pc - function->code <= function->code_count * sizeof(uint32_t) && pc % 4 == 0;
}

/* The number of the instruction being run. */
static inline uint32_t puc_function_index(const struct puc_function *function, uint64_t pc)
{
    return pc == function->code ? 0 : (uint32_t)((pc - function->code) / sizeof(uint32_t) - 1);
}

/* 0 if the function was stripped. */
uint32_t puc_function_line(const struct puc *vm, const struct puc_function *function, uint64_t pc);
