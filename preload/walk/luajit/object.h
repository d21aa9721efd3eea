/* Reading LuaJIT's objects. Each reader checks what it has read, since any address may be stale. */
#pragma once

#include "preload/walk/lua/chunk.h"
#include "preload/walk/luajit/facts.h"
#include "preload/walk/luajit/width.h"
#include "preload/walk/walk.h"

/* One call of the walker. */
struct luajit {
    struct walk *walk;
    struct memory *memory;
    const struct runtime *runtime;
    const struct luajit_facts *facts;
    uint64_t interpreter;
    bool is_narrow;
    uint64_t token; /* stands for the C frame whose Lua frames are being added; 0 leaves no marks */
    struct chunk_memo chunks;
};

static inline bool luajit_is_narrow(const struct luajit_facts *facts)
{
    return LUAJIT_MAY_BE_NARROW && facts->is_narrow;
}

/* For reading objects, without a walk. */
static inline struct luajit luajit_open_memory(struct memory *memory, const struct runtime *runtime)
{
    const struct luajit_facts *facts = (const struct luajit_facts *)runtime->facts->data;
    return (struct luajit){.memory = memory,
                           .runtime = runtime,
                           .facts = facts,
                           .interpreter = runtime->module.base + facts->interpreter,
                           .is_narrow = luajit_is_narrow(facts)};
}

static inline struct luajit luajit_open(struct walk *walk, const struct runtime *runtime)
{
    struct luajit vm = luajit_open_memory(walk->memory, runtime);
    vm.walk = walk;
    return vm;
}

enum luajit_note {
    LUAJIT_NOTE_THREAD,
    LUAJIT_NOTE_GLOBAL,      /* of the VM that it last ran */
    LUAJIT_NOTE_TRACES = 16, /* and as many again: see luajit_trace_inlines */
};

static inline uint64_t *luajit_notes(const struct luajit *vm)
{
    return vm->walk->notes[vm->runtime->index % WALK_MAX_RUNTIMES];
}

static inline bool luajit_in_interpreter(const struct luajit *vm, uint64_t address)
{
    return address - vm->interpreter < vm->facts->interpreter_size;
}

/* From the bytes of a reference and whatever follows it. */
static inline uint64_t luajit_reference(const struct luajit *vm, uint64_t word)
{
    return vm->is_narrow ? (uint32_t)word : word;
}

static inline bool luajit_read_reference(const struct luajit *vm, uint64_t address, uint64_t *out)
{
    *out = 0;
    return memory_read(vm->memory, address, out, LUAJIT_WIDTH(vm, reference));
}

/* From the bytes of a slot. Everything else here takes values in this, the wide form. */
static inline uint64_t luajit_value(const struct luajit *vm, uint64_t slot)
{
    return vm->is_narrow ? luajit_widen_value(slot) : slot;
}

static inline bool luajit_read_value(const struct luajit *vm, uint64_t address, uint64_t *value)
{
    if (!memory_u64(vm->memory, address, value))
        return false;
    *value = luajit_value(vm, *value);
    return true;
}

/* The bits of the same number as a double, where the value is an integer. */
static inline uint64_t luajit_number(uint64_t value)
{
    return ~value >> LUAJIT_ADDRESS_BITS == LUAJIT_INTEGER ? bytes_u64(&(double){(int32_t)value}, 0)
                                                           : value;
}

/* The address in a value of that kind, or 0. */
static inline uint64_t luajit_unbox(uint64_t value, enum luajit_kind kind)
{
    return ~value >> LUAJIT_ADDRESS_BITS == kind ? value & ((1ull << LUAJIT_ADDRESS_BITS) - 1) : 0;
}

static inline uint64_t luajit_box(uint64_t address, enum luajit_kind kind)
{
    return ~(uint64_t)kind << LUAJIT_ADDRESS_BITS | address;
}

struct luajit_function {
    uint64_t address; /* 0 for an inlined closure of which only the prototype is known */
    struct luajit_closure closure;
    struct luajit_proto proto; /* of a Lua function */
};

static inline bool luajit_is_lua(const struct luajit_function *function)
{
    return function->closure.builtin == LUAJIT_LUA_FUNCTION;
}

/* A program counter points past the instruction that is running. */
static inline bool luajit_holds_pc(const struct luajit_function *function, uint64_t pc)
{
    return luajit_is_lua(function) && pc % LUAJIT_INSTRUCTION == 0 &&
           (pc - function->closure.code) / LUAJIT_INSTRUCTION <= function->proto.code_count;
}

static inline uint64_t luajit_proto_of(const struct luajit *vm,
                                       const struct luajit_function *function)
{
    return function->closure.code - LUAJIT_WIDTH(vm, proto_size);
}

static inline uint64_t luajit_text(const struct luajit *vm, uint64_t string)
{
    return string + vm->facts->string_text;
}

/* Where a trace's constant has its address or number. A wide one takes two instructions. */
static inline uint64_t luajit_constant_at(const struct luajit *vm, uint64_t instructions,
                                          uint64_t index)
{
    return instructions + (index + !vm->is_narrow) * sizeof(struct luajit_ir);
}

/* Fills the first `size` bytes of that kind's struct, whatever is at the address. */
bool luajit_read_as(const struct luajit *vm, uint64_t address, enum luajit_kind kind, void *out,
                    size_t size);

/* The same, if the object is of that kind. */
bool luajit_read(const struct luajit *vm, uint64_t address, enum luajit_kind kind, void *out,
                 size_t size);

static inline bool luajit_read_state(const struct luajit *vm, uint64_t address,
                                     struct luajit_state *state)
{
    return luajit_read(vm, address, LUAJIT_STATE, state, sizeof *state);
}

bool luajit_read_function(const struct luajit *vm, uint64_t address,
                          struct luajit_function *function);

bool luajit_read_string(const struct luajit *vm, uint64_t address, uint32_t *length);

/* What the global state says is running. */
struct luajit_running {
    uint64_t state, trace_base;
};

bool luajit_read_running(const struct luajit *vm, uint64_t global, struct luajit_running *running);

/* An enum luajit_mode, or else not negative. */
bool luajit_read_mode(const struct luajit *vm, uint64_t global, int32_t *mode);

/* The Lua function that a program counter lies in, without its closure. */
bool luajit_function_around(const struct luajit *vm, uint64_t pc, struct luajit_function *function);

/* The line of the running instruction, or 0. */
uint32_t luajit_line(const struct luajit *vm, const struct luajit_function *function, uint64_t pc);
