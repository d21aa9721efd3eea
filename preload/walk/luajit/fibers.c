/* Tarantool's structures change from release to release. So only their first fields are taken as
 * known, and the others are found by what they point at.
 *
 * A *cord* is a thread's scheduler. It begins with the running fiber, holds an allocator, and near
 * its end the fiber "sched", which stands for the thread's own stack. */
#include "preload/walk/luajit/fibers.h"

#include "preload/walk/hash.h"
#include "preload/walk/luajit/machine.h"
#include "preload/walk/luajit/running.h"
#include "preload/walk/names.h"
#include "preload/walk/text.h"

#include <string.h>

#define SCHEDULER "sched"
#define OPENING "[fiber "

enum {
    HEAD_WORDS = 12,
    TAIL_SIZE = 4096, /* of a cord: has its own fiber */
    LEAST_STACK = 4096,
    PIECE_WORDS = 64,
    REACH_ABOVE = 64 * 1024, /* from a C frame, for a pointer to its fiber */
    REACH_BELOW = 4096,
};

/* The start of a fiber. */
struct fiber {
    uint64_t sp; /* as it was when it last went to sleep */
    uint64_t slab, stack;
    uint64_t rest[HEAD_WORDS - 3]; /* with the stack's size, and then the cord's allocator */
};

static uint64_t cord_of(const struct luajit *vm)
{
    return vm->runtime->module.base + vm->facts->cord;
}

static bool is_in_cord(const struct luajit *vm, uint64_t address)
{
    return address - cord_of(vm) < vm->facts->cord_size;
}

/* The first of the fields that is neither an address nor a flag. */
static uint64_t stack_size(const struct fiber *fiber)
{
    for (size_t i = 0; i < sizeof fiber->rest / sizeof *fiber->rest; i++)
        if (fiber->rest[i] >= LEAST_STACK && fiber->rest[i] <= UINT32_MAX &&
            fiber->rest[i] < fiber->stack)
            return fiber->rest[i];
    return 0;
}

/* Where the fiber has the address of the cord's allocator, or 0. */
static size_t allocator_field(const struct luajit *vm, const struct fiber *fiber)
{
    for (size_t i = 0; i < sizeof fiber->rest / sizeof *fiber->rest; i++)
        if (is_in_cord(vm, fiber->rest[i]))
            return offsetof(struct fiber, rest) + i * sizeof *fiber->rest;
    return 0;
}

static bool stack_holds(const struct fiber *fiber, uint64_t address)
{
    return address - fiber->stack < stack_size(fiber);
}

/* False unless it is the fiber on whose stack the C frame lies. */
static bool read_owner(const struct luajit *vm, uint64_t address, uint64_t cframe,
                       struct fiber *fiber)
{
    return memory_is_pointer(address) && memory_read(vm->memory, address, fiber, sizeof *fiber) &&
           stack_holds(fiber, cframe) && stack_holds(fiber, fiber->sp) &&
           allocator_field(vm, fiber);
}

bool luajit_fibers_are_known(const struct luajit *vm)
{
    if (vm->facts->has_fibers && !vm->facts->cord)
        names_warn(vm->walk, "sleeping fibers are left out: this Tarantool has no symbol table, so "
                             "use a build that is not stripped");
    return vm->facts->cord;
}

bool luajit_fiber_sleeps(const struct luajit *vm, const struct luajit_state *state)
{
    uint64_t running;
    struct fiber fiber;
    return vm->facts->cord && state->cframe && memory_u64(vm->memory, cord_of(vm), &running) &&
           memory_read(vm->memory, running, &fiber, sizeof fiber) &&
           !stack_holds(&fiber, state->cframe);
}

/* The function that runs a fiber keeps its address in a register, which some callee has saved. */
static uint64_t search_stack(const struct luajit *vm, uint64_t from, uint64_t to, uint64_t cframe,
                             struct fiber *fiber)
{
    uint64_t words[PIECE_WORDS];
    for (uint64_t piece = from / sizeof words * sizeof words;
         piece < to && memory_read(vm->memory, piece, words, sizeof words); piece += sizeof words)
        for (unsigned i = 0; i < PIECE_WORDS; i++)
            if (words[i] >> 32 && words[i] - cframe + REACH_BELOW > 2ull * REACH_BELOW &&
                !module_contains(&vm->runtime->module, words[i]) &&
                read_owner(vm, words[i], cframe, fiber))
                return words[i];
    return 0;
}

/* A fiber's name points just past itself, if it is short, as that of the scheduler's fiber is. That
 * fiber begins where its field for the allocator says. Gives 0 if anything disagrees. */
static uint64_t name_field(const struct luajit *vm, const struct fiber *fiber)
{
    size_t size = vm->facts->cord_size < TAIL_SIZE ? vm->facts->cord_size : TAIL_SIZE;
    uint64_t *words = vm->walk->scratch, tail = cord_of(vm) + vm->facts->cord_size - size,
             start = 0;
    size_t field = allocator_field(vm, fiber);
    _Static_assert(sizeof vm->walk->scratch >= TAIL_SIZE, "the tail fits");
    if (!memory_read(vm->memory, tail, words, size))
        return 0;
    for (size_t i = 0; i + 1 < size / sizeof *words; i++) {
        uint64_t address = tail + i * sizeof *words;
        if (words[i] == bytes_u64(fiber, field))
            start = address - field;
        if (words[i] == address + sizeof *words &&
            memcmp(&words[i + 1], SCHEDULER, sizeof SCHEDULER) == 0)
            return start > bytes_u64(fiber, field) ? address - start : 0;
    }
    return 0;
}

static void add_name(const struct luajit *vm, uint64_t address, const struct fiber *fiber)
{
    char bytes[NAME_MAX_SIZE];
    struct text text = text_begin(bytes, sizeof bytes);
    uint64_t field = name_field(vm, fiber), given;
    text_add(&text, OPENING, strlen(OPENING));
    if (!field || !memory_u64(vm->memory, address + field, &given) ||
        !text_add_string(&text, vm->memory, given))
        return;
    text_add(&text, "]", 1);
    uint64_t key = hash_bytes(MARKER_COROUTINE, bytes, text_end(&text)) | 1;
    struct name name = name_with_text(key, LANGUAGE_MARKER, bytes);
    if (!names_known(vm->walk, key))
        names_define(vm->walk, &name);
    walk_add(vm->walk, frame_named(key, 0), vm->walk->native_count);
}

/* From within the call that has put it to sleep, so that the first frame is the caller's. */
static bool load_registers(const struct luajit *vm, const struct fiber *fiber)
{
    struct registers *registers = &vm->walk->registers;
    struct native_frame frame;
    if (!luajit_machine_read_fiber(vm, fiber->sp, &frame))
        return false;
    *registers =
        (struct registers){.value = {[CPU_SP] = frame.sp, [CPU_IP] = frame.ip - CPU_NOP_SIZE},
                           .known = UINT64_C(1) << CPU_SP | UINT64_C(1) << CPU_IP};
    for (unsigned i = 0; i < SAVED_COUNT; i++) {
        registers->value[saved_register_number(i)] = frame.saved[i];
        registers->known |= UINT64_C(1) << saved_register_number(i);
    }
    return true;
}

enum coroutine_state luajit_fiber_look(const struct luajit *vm, uint64_t address,
                                       const struct luajit_state *state)
{
    struct walk *walk = vm->walk;
    struct fiber fiber;
    uint64_t cframe = state->cframe & ~(uint64_t)LUAJIT_CFRAME_BITS;
    uint64_t found = search_stack(vm, cframe, cframe + REACH_ABOVE, cframe, &fiber);
    found = found ? found : search_stack(vm, cframe - REACH_BELOW, cframe, cframe, &fiber);
    if (!found || fiber.sp > cframe || !load_registers(vm, &fiber))
        return COROUTINE_OTHER;
    walk->state = walk->global = 0;
    walk_native(walk);
    walk->activity = ACTIVITY_C; /* the VM's mode is another fiber's */
    luajit_walk(walk, vm->runtime);
    walk->activity = ACTIVITY_OUTSIDE;
    if (walk->state != address)
        return walk->state ? COROUTINE_EXITED : COROUTINE_OTHER;
    /* A server may name a fiber after each client, which is too many names for a profile. */
    if (!walk->settings->lists_coroutines)
        add_name(vm, found, &fiber);
    return COROUTINE_WAITING;
}
