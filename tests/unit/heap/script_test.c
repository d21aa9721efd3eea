/* The heap reader of the Lua or LuaJIT that this is linked with, on a VM in one block of memory. */
#include "tests/unit/heap/corrupt.h"
#include "tests/unit/rig/rig.h"

#include "preload/loader/next.h"

#include <lauxlib.h>
#include <lualib.h>
#include <sanitizer/asan_interface.h>
#include <setjmp.h>
#include <signal.h>
#include <stdarg.h>
#include <stdlib.h>
#include <string.h>

#include <cmocka.h>

#ifdef LUA_JITLIBNAME
#define RUNTIME(part) luajit_##part
#else
#define RUNTIME(part) puc_##part

void *next_address(enum next_function function)
{
    assert_int_equal(function, NEXT_sigaction);
    return sigaction;
}
#endif

extern const struct walker RUNTIME(walker);
extern const struct object_reader RUNTIME(objects);

enum {
    ARENA_SIZE = 1 << 20,
    ALIGNMENT = 16,
    ROUNDS = 500,
    SLACK = 64, /* LuaJIT's builds differ in the size of the FFI's state */
};

static const char everything[] =
    "local shared = {('long'):rep(400), file = io.stdout}\n"
    "cache = {users = {}, weak = setmetatable({[shared] = {}}, {__mode = 'k'})}\n"
    "for i = 1, 100 do cache.users['u' .. i] = {id = i, shared, last = last} last = {last} end\n"
    "workers = {}\n"
    "for i = 1, 20 do\n"
    "  workers[i] = coroutine.create(function(...)\n"
    "    local own = {function() return shared, i end}\n"
    "    pcall(function() return own end)\n"
    "    coroutine.yield(own)\n"
    "  end)\n"
    "  coroutine.resume(workers[i], {}, {})\n"
    "end\n"
    "if jit then\n"
    "  local ffi = require('ffi')\n"
    "  data = {ffi.new('int[?]', 100), ffi.new('struct { double x, y; }')}\n"
    "  data.buffer = require('string.buffer').new():put(shared[1])\n"
    "  for i = 1, 200 do shared.count = i end\n"
    "end\n";

static struct segment arena;
static struct image image = {&arena, .count = 1};
static const struct heap_input input = {&image, &rig.walk, &rig.runtime};

/* Frees nothing, as an allocator may seem to. */
static void *allocate(void *data, void *block, size_t old_size, size_t size)
{
    (void)data;
    uint8_t *fresh = arena.bytes + arena.size;
    if (!size)
        return NULL;
    arena.size += (size + ALIGNMENT - 1) / ALIGNMENT * ALIGNMENT;
    assert_true(arena.size <= ARENA_SIZE);
    if (block)
        memcpy(fresh, block, old_size < size ? old_size : size);
    return fresh;
}

static lua_State *open_vm(void)
{
    rig_reset();
    lua_State *state = lua_newstate(allocate, NULL);
    luaL_openlibs(state);
    if (luaL_loadbuffer(state, everything, strlen(everything), "=t") || lua_pcall(state, 0, 0, 0))
        fail_msg("%s", lua_tostring(state, -1));
    return state;
}

static int open_arena(void **unused)
{
    (void)unused;
    arena = (struct segment){.bytes = calloc(1, ARENA_SIZE)};
    arena.start = (uint64_t)arena.bytes;
    return 0;
}

static int close_arena(void **unused)
{
    (void)unused;
    free(arena.bytes);
    return 0;
}

static void a_closed_vm_is_left_out_and_the_other_adds_up(void **unused)
{
    (void)unused;
    struct retention retention;
    lua_close(open_vm());
    lua_State *state = open_vm();
    uint64_t count =
        (uint64_t)lua_gc(state, LUA_GCCOUNT, 0) * 1024 + (uint64_t)lua_gc(state, LUA_GCCOUNTB, 0);
    corrupt_nothing(&RUNTIME(objects), &input, &retention);
    assert_int_equal(retention.vm_count, 1);
    assert_int_equal(retention.own_count, count);
    assert_in_range(retention.total.bytes, count - SLACK, count);
    retention_free(&retention);
    lua_close(state);
}

static void survives_a_damaged_image(void **unused)
{
    (void)unused;
    lua_State *state = open_vm();
    ASAN_POISON_MEMORY_REGION(arena.bytes + arena.size, ARENA_SIZE - arena.size);
    assert_true(corrupt_and_read(&RUNTIME(objects), &input, ROUNDS) > ROUNDS / 4);
    rig.damage = 50; /* the walker's own reads fail too */
    for (unsigned i = 0; i < ROUNDS / 4; i++) {
        struct retention retention;
        struct error error;
        retention_init(&retention);
        retention_add(&retention, &RUNTIME(objects), &input, &error);
        retention_free(&retention);
    }
    ASAN_UNPOISON_MEMORY_REGION(arena.bytes, ARENA_SIZE);
    lua_close(state);
}

static int calibrate(void **unused)
{
    (void)unused;
    rig_calibrate(&RUNTIME(walker), (uint64_t)lua_pushnil);
    return 0;
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test_setup_teardown(a_closed_vm_is_left_out_and_the_other_adds_up, open_arena,
                                        close_arena),
        cmocka_unit_test_setup_teardown(survives_a_damaged_image, open_arena, close_arena),
    };
    return cmocka_run_group_tests(tests, calibrate, NULL);
}
