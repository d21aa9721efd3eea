/* The names in a prototype of PUC Lua. Each is a string object, or 0. */
#pragma once

#include "preload/walk/puc/object.h"

uint64_t puc_upvalue_name(const struct puc *vm, const struct puc_function *function,
                          unsigned index);
uint64_t puc_string_constant(const struct puc *vm, const struct puc_function *function,
                             unsigned index);

struct puc_locals {
    struct puc_array rest;
    uint64_t address; /* of `local` */
    struct {
        uint64_t name;
        uint32_t first, end; /* instructions */
    } local;
};

struct puc_locals puc_locals_open(const struct puc *vm, const struct puc_function *function);
bool puc_locals_next(const struct puc *vm, struct puc_locals *locals);

/* The locals that are live at an instruction fill the registers in order. */
bool puc_locals_next_live(const struct puc *vm, struct puc_locals *locals, uint32_t index);
