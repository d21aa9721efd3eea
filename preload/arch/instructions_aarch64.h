/* Decoding the few arm64 instructions that say where code goes, and what it does with the stack. */
#pragma once

#include "preload/arch/arch.h"

#define A64_SYSTEM_CALL 0xd4000001u /* svc #0 */

enum {
    A64_SIZE = 4,
    A64_NO_REGISTER = CPU_REGISTER_COUNT,
};

static inline int64_t a64_signed(uint32_t instruction, unsigned low, unsigned bits)
{
    return (int64_t)((uint64_t)instruction << (64 - low - bits)) >> (64 - bits);
}

/* In the instructions here, 31 is the stack pointer. */
static inline unsigned a64_destination(uint32_t instruction)
{
    return instruction & 31;
}

static inline unsigned a64_source(uint32_t instruction)
{
    return instruction >> 5 & 31;
}

static inline bool a64_is_call(uint32_t instruction) /* bl */
{
    return (instruction & 0xfc000000) == 0x94000000;
}

static inline bool a64_is_jump(uint32_t instruction) /* b */
{
    return (instruction & 0xfc000000) == 0x14000000;
}

static inline bool a64_calls_pointer(uint32_t instruction) /* blr, plain or authenticated */
{
    return (instruction & 0xfefff000) == 0xd63f0000;
}

static inline bool a64_jumps_to_pointer(uint32_t instruction) /* br, likewise */
{
    return (instruction & 0xfefff000) == 0xd61f0000;
}

static inline bool a64_is_return(uint32_t instruction) /* ret, retaa, retab */
{
    return instruction == 0xd65f03c0 || (instruction & ~0x400u) == 0xd65f0bff;
}

/* Where a direct call, jump or conditional branch at `address` goes; 0 for anything else. */
static inline uint64_t a64_target(uint32_t instruction, uint64_t address)
{
    int64_t distance;
    if (a64_is_call(instruction) || a64_is_jump(instruction))
        distance = a64_signed(instruction, 0, 26);
    else if ((instruction & 0xff000000) == 0x54000000 || (instruction & 0x7e000000) == 0x34000000)
        distance = a64_signed(instruction, 5, 19); /* b.cond, cbz, cbnz */
    else if ((instruction & 0x7e000000) == 0x36000000)
        distance = a64_signed(instruction, 5, 14); /* tbz, tbnz */
    else
        return 0;
    return address + (uint64_t)distance * A64_SIZE;
}

static inline bool a64_loads_page(uint32_t instruction) /* adrp */
{
    return (instruction & 0x9f000000) == 0x90000000;
}

/* What an adr or adrp at `address` gives; 0 for anything else. */
static inline uint64_t a64_address(uint32_t instruction, uint64_t address)
{
    uint64_t distance = (uint64_t)a64_signed(instruction, 5, 19) << 2 | (instruction >> 29 & 3);
    return (instruction & 0x1f000000) != 0x10000000 ? 0
           : a64_loads_page(instruction)            ? ((address >> 12) + distance) << 12
                                                    : address + distance;
}

/* A 64-bit add or sub of a constant. With 0 it is the mov to or from sp. */
static inline bool a64_adds(uint32_t instruction, int32_t *amount)
{
    int32_t size = (int32_t)(instruction >> 10 & 0xfff) << (instruction >> 22 & 1) * 12;
    *amount = instruction >> 30 & 1 ? -size : size;
    return (instruction & 0xbf800000) == 0x91000000;
}

/* A movz without a shift. */
static inline bool a64_sets(uint32_t instruction, uint32_t *value)
{
    *value = instruction >> 5 & 0xffff;
    return (instruction & 0x7fe00000) == 0x52800000;
}

static inline bool a64_touches_memory(uint32_t instruction)
{
    bool is_scalable = (instruction & 0x9e000000) == 0x84000000;
    return (instruction & 0x0a000000) == 0x08000000 || is_scalable;
}

/* A load or store at a constant offset from a register. */
struct a64_access {
    bool is_load;
    unsigned base;
    unsigned words[2]; /* the whole general registers that it moves, or A64_NO_REGISTER */
    int32_t offset;    /* from the base as it was before */
    int32_t step;      /* what it adds to the base */
};

static inline bool a64_accesses(uint32_t instruction, struct a64_access *access)
{
    enum {
        STEPS = 1,
        STEPS_AFTERWARDS = 1,
    };
    unsigned size = instruction >> 30, mode = 0, second = A64_NO_REGISTER;
    bool is_vector = instruction >> 26 & 1, is_word = !is_vector && size == 3;
    int64_t offset;
    if ((instruction & 0x3a000000) == 0x28000000) { /* a pair */
        is_word = !is_vector && size == 2;
        second = is_word ? instruction >> 10 & 31 : second;
        mode = instruction >> 23 & 3;
        offset = a64_signed(instruction, 15, 7) * (4 << (is_vector ? size : size >> 1));
    } else if ((instruction & 0x3b000000) == 0x39000000) {
        offset = (instruction >> 10 & 0xfff) << (is_vector && instruction >> 23 & 1 ? 4 : size);
    } else if ((instruction & 0x3b200000) == 0x38000000) {
        mode = instruction >> 10 & 3;
        offset = a64_signed(instruction, 12, 9);
    } else {
        return false;
    }
    *access = (struct a64_access){
        .is_load = instruction >> 22 & 1,
        .base = a64_source(instruction),
        .words = {is_word ? a64_destination(instruction) : A64_NO_REGISTER, second},
        .offset = mode == STEPS_AFTERWARDS ? 0 : (int32_t)offset,
        .step = mode & STEPS ? (int32_t)offset : 0,
    };
    return true;
}
