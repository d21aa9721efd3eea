#include "agent/sink/memory/heaps.h"

#include <setjmp.h>
#include <stdarg.h>

#include <cmocka.h>

/* Lua 5.4 gives no sign that it is closing, and a tick or a poll may meet it halfway. */
static void a_closed_vm_has_the_size_at_which_closing_began(void **state)
{
    (void)state;
    static const struct {
        enum heap_event event;
        uint64_t bytes;
    } steps[] = {{HEAP_OPENED, 8000}, {HEAP_BLOCK_FREED, 900000}, {HEAP_BLOCK_FREED, 700000},
                 {HEAP_SEEN, 500000}, {HEAP_BLOCK_FREED, 300000}, {HEAP_CLOSED, 9000}};
    struct resolver *resolver = resolver_new();
    struct program *program =
        program_new(resolver, &(struct program_identity){.pid = 1, .name = "", .directory = "/"});
    struct heaps heaps;
    const struct heap_vm *vm = NULL;
    heaps_init(&heaps);
    for (size_t i = 0; i < sizeof steps / sizeof *steps; i++) {
        struct heap_record record = {
            .event = (uint8_t)steps[i].event,
            .global = 0x10000,
            .serial = 1,
            .status = {.allocator = 0x20000, .bytes = steps[i].bytes, .white = 1}};
        vm = heaps_take(&heaps, program, &record, false);
    }
    assert_int_equal(vm->bytes, 900000);
    heaps_free(&heaps);
    program_free(program);
    resolver_free(resolver);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_closed_vm_has_the_size_at_which_closing_began),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
