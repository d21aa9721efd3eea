#include "preload/walk/luajit/labels.h"

#include "preload/walk/lua/labels.h"
#include "preload/walk/luajit/heap.h"

enum {
    NARROW_HASH_BIAS = -0x04c11db7,
};

/* The start of a set's array, in nginx. */
struct tie {
    uint64_t unused, request, place, context, contexts;
};

static uint32_t rotate(uint32_t word, unsigned bits)
{
    return word << bits | word >> (32 - bits);
}

static uint32_t hash_halves(uint32_t low, uint32_t high)
{
    low = (low ^ high) - rotate(high, 14);
    return (low ^ rotate(high, 19)) - rotate(low, 13);
}

static bool read_table(const struct luajit *vm, uint64_t value, struct luajit_table *table)
{
    return luajit_read(vm, luajit_unbox(value, LUAJIT_TABLE), LUAJIT_TABLE, table, sizeof *table);
}

static uint64_t look_up(const struct luajit *vm, const struct luajit_table *table, uint64_t key,
                        uint32_t hash)
{
    struct luajit_node node;
    uint64_t next = table->nodes + (hash & table->node_mask) * sizeof node;
    for (unsigned i = 0; i < LABELS_LONGEST_CHAIN && memory_is_pointer(next) &&
                         memory_read(vm->memory, next, &node, sizeof node);
         i++, next = luajit_reference(vm, node.next))
        if (luajit_value(vm, node.key) == key)
            return luajit_value(vm, node.value);
    return LUAJIT_NIL;
}

/* These take and give values with their tags. */
static uint64_t at_object(const struct luajit *vm, uint64_t table, uint64_t key)
{
    struct luajit_table parts;
    uint32_t high =
        vm->is_narrow ? (uint32_t)key + (uint32_t)NARROW_HASH_BIAS : (uint32_t)(key >> 32);
    return read_table(vm, table, &parts)
               ? look_up(vm, &parts, key, hash_halves((uint32_t)key, high))
               : LUAJIT_NIL;
}

static uint64_t at_number(const struct luajit *vm, uint64_t table, uint64_t key)
{
    struct luajit_table parts;
    double number;
    uint64_t value;
    key = luajit_number(key);
    __builtin_memcpy(&number, &key, sizeof number);
    if (!read_table(vm, table, &parts))
        return LUAJIT_NIL;
    if (number >= 0 && number < parts.array_count)
        return luajit_read_value(vm, parts.array + (uint64_t)number * LUAJIT_SLOT, &value)
                   ? value
                   : LUAJIT_NIL;
    return look_up(vm, &parts, key, hash_halves((uint32_t)key, (uint32_t)(key >> 32) << 1));
}

static uint64_t number_of(uint64_t address)
{
    return bytes_u64(&(double){(double)address}, 0);
}

/* Whether it is a set, and not that of another request. */
static bool holds(const struct luajit *vm, uint64_t set, uint64_t request)
{
    struct luajit_table table;
    struct tie tie;
    if (!read_table(vm, set, &table))
        return false;
    if (!table.array_count)
        return true;
    if (table.array_count < sizeof tie / LUAJIT_SLOT ||
        !memory_read(vm->memory, table.array, &tie, sizeof tie) ||
        luajit_number(luajit_value(vm, tie.request)) != number_of(request))
        return false;
    uint64_t context = luajit_value(vm, tie.context);
    return !request || (context != LUAJIT_NIL && at_number(vm, luajit_value(vm, tie.contexts),
                                                           luajit_value(vm, tie.place)) == context);
}

static struct label_text read_string(const struct heap *heap, uint64_t text)
{
    const struct luajit *vm = heap->vm;
    uint32_t length;
    return luajit_read_string(vm, text - vm->facts->string_text, &length)
               ? (struct label_text){text, length}
               : (struct label_text){0};
}

/* OpenResty's states end in a word for the host, in which nginx keeps the request. The global state
 * lies right behind the main state, and so tells the size of one. */
static uint64_t request_of(const struct luajit *vm, uint64_t global, uint64_t main_state)
{
    uint64_t size = global - main_state, request;
    return size > LUAJIT_WIDTH(vm, state_size) &&
                   memory_u64(vm->memory, vm->walk->state + LUAJIT_WIDTH(vm, state_size), &request)
               ? request
               : 0;
}

void luajit_read_labels(struct walk *walk, const struct runtime *runtime, struct label_texts *texts)
{
    struct luajit vm = luajit_open(walk, runtime);
    struct luajit_state state;
    uint64_t main_state, registry;
    state.global = walk->global;
    if ((walk->state_runtime != runtime && !luajit_read_state(&vm, walk->state, &state)) ||
        !vm.facts->main_state ||
        !luajit_read_reference(&vm, state.global + vm.facts->main_state, &main_state))
        return;
    uint64_t request = texts->request = request_of(&vm, state.global, main_state);
    if (!vm.facts->registry ||
        !luajit_read_value(&vm, state.global + vm.facts->registry, &registry))
        return;
    uint64_t sets = at_object(&vm, registry, registry);
    uint64_t earlier = sets == LUAJIT_NIL ? sets : at_object(&vm, sets, sets);
    if (!luajit_unbox(earlier, LUAJIT_TABLE))
        return;
    uint64_t set = at_object(&vm, sets, luajit_box(walk->state, LUAJIT_STATE));
    if (set == LUAJIT_NIL && walk->state == main_state)
        set = at_object(&vm, sets, registry);
    if (!holds(&vm, set, request) &&
        !holds(&vm, set = at_number(&vm, earlier, number_of(request)), request))
        return;
    struct heap heap = {.reader = luajit_reader(&vm), .memory = vm.memory, .vm = &vm};
    labels_add_set(walk, texts, &heap, luajit_unbox(set, LUAJIT_TABLE), read_string);
}
