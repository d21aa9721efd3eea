/* The search for a function's holders, in a VM that no real one could be made to show. */
#include "preload/walk/lua/holders.h"

#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>

#include <cmocka.h>

/* Stale memory can pass for a closure and for a table at once. */
enum {
    BOTH = 0x100000
};

static unsigned functions_read;

static bool read_function(const struct heap *heap, uint64_t closure, struct heap_function *out)
{
    (void)heap;
    functions_read++;
    *out = (struct heap_function){.closure = closure};
    return closure == BOTH;
}

static bool read_table(const struct heap *heap, uint64_t table, struct heap_table *out)
{
    (void)heap;
    *out = (struct heap_table){.node_size = 24};
    return table == BOTH;
}

static struct heap_link read_value(const struct heap *heap, const struct heap_function *function,
                                   enum heap_place place, unsigned index)
{
    (void)heap, (void)function, (void)index;
    return place == HEAP_ENVIRONMENT ? (struct heap_link){.type = HEAP_TABLE, .object = BOTH}
                                     : (struct heap_link){0};
}

static void no_variables(const struct heap *heap, const struct heap_function *function,
                         struct heap_variables *variables)
{
    (void)heap, (void)function, (void)variables;
}

static void no_frames(const struct heap *heap, heap_frame_visitor *visit, void *context)
{
    (void)heap, (void)visit, (void)context;
}

static void test_a_closure_that_is_its_own_environment(void **unused)
{
    (void)unused;
    static const struct heap_reader reader = {.read_function = read_function,
                                              .read_table = read_table,
                                              .read_value = read_value,
                                              .open_variables = no_variables,
                                              .each_frame = no_frames};
    static struct holders_space space;
    struct holders holders;
    holders_find(&(struct heap){.reader = &reader, .function.closure = BOTH}, true, &space,
                 &holders);
    assert_int_equal(functions_read, 1);
    assert_int_equal(holders.count, 0);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_a_closure_that_is_its_own_environment),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
