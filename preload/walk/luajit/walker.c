/* The LuaJIT walker. layout.h describes the VM. */
#include "preload/walk/walker.h"

#include "preload/walk/luajit/cframe.h"
#include "preload/walk/luajit/coroutines.h"
#include "preload/walk/luajit/labels.h"
#include "preload/walk/luajit/running.h"

static __attribute__((cold)) bool find_heap(struct walk *walk, const struct runtime *runtime,
                                            uint64_t address, struct vm_heap *heap)
{
    struct luajit vm = luajit_open(walk, runtime);
    struct luajit_state state;
    struct luajit_object table;
    uint64_t registry;
    heap->global = luajit_read_state(&vm, address, &state) ? state.global : address;
    uint64_t collector = vm.facts->collector;
    heap->layout = (struct gc_layout){
        .registry = vm.facts->registry,
        .address_bits = vm.is_narrow ? GC_NARROW_BITS : LUAJIT_ADDRESS_BITS,
        .state_global = (uint8_t)LUAJIT_WIDTH(&vm, state_global),
        .allocator = (uint8_t)(collector - LUAJIT_ALLOCATOR_SIZE),
        .bytes = (uint8_t)collector,
        .estimate = (uint8_t)(collector + LUAJIT_WIDTH(&vm, estimate)),
        .white = (uint8_t)(collector + LUAJIT_WIDTH(&vm, white)),
        .white_bits = LUAJIT_WHITES,
        .first_sweeping = LUAJIT_GC_ATOMIC,
        .last_sweeping = LUAJIT_GC_FINALIZE - 1,
        .finalizing = LUAJIT_GC_FINALIZE,
        .owns_allocator = true,
    };
    return vm.facts->registry && memory_is_pointer(heap->global) &&
           luajit_read_value(&vm, heap->global + vm.facts->registry, &registry) &&
           luajit_read(&vm, luajit_unbox(registry, LUAJIT_TABLE), LUAJIT_TABLE, &table,
                       sizeof table) &&
           gc_read(vm.memory, heap);
}

WALKER(luajit_walker, .name = "luajit", .walk = luajit_walk, .step = luajit_step,
       .coroutines = &luajit_coroutines, .find_heap = find_heap, .read_labels = luajit_read_labels);
