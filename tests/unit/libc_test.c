/* What preload/libc says of the C library holds for the one that the tests run with. */
#include "preload/arch/self.h"
#include "preload/libc/libc.h"

#include <dlfcn.h>
#include <pthread.h>
#include <stdarg.h>
#include <unistd.h>

#include <cmocka.h>

static int ask_inside(struct dl_phdr_info *module, size_t size, void *answers)
{
    (void)module, (void)size;
    ((bool *)answers)[0] = libc_is_in_loader(gettid());
    ((bool *)answers)[1] = libc_is_in_loader(getppid());
    return 1;
}

static void knows_which_thread_is_in_the_loader(void **state)
{
    (void)state;
    bool answers[2];
    dl_iterate_phdr(ask_inside, answers);
    assert_true(answers[0]);
    assert_false(answers[1]);
    assert_false(libc_is_in_loader(gettid()));
}

static void finds_the_module_of_an_address(void **state)
{
    (void)state;
    Dl_info info;
    struct link_map *entry;
    uint64_t start;
    assert_true(libc_can_find_module());
    assert_true(dladdr1(getppid, &info, (void **)&entry, RTLD_DL_LINKMAP));
    assert_int_equal(libc_find_module((uint64_t)getppid, &start), (uint64_t)entry);
    assert_int_equal(start, (uint64_t)info.dli_fbase);
    assert_int_equal(libc_find_module((uint64_t)__builtin_frame_address(0), &start), 0);
}

static void finds_the_value_of_a_key(void **state)
{
    pthread_key_t key;
    assert_int_equal(pthread_key_create(&key, NULL), 0);
    assert_int_equal(pthread_setspecific(key, state), 0);
    assert_ptr_equal(*(void **)libc_thread_value_at(cpu_thread_pointer(), key), state);
}

static void names_the_signals_that_cannot_be_blocked(void **state)
{
    (void)state;
    sigset_t all;
    sigfillset(&all);
    for (int number = 1; number <= SIGRTMAX; number++)
        assert_int_equal(libc_own_signals() >> (number - 1) & 1, sigismember(&all, number) != 1);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(knows_which_thread_is_in_the_loader),
        cmocka_unit_test(finds_the_module_of_an_address),
        cmocka_unit_test(finds_the_value_of_a_key),
        cmocka_unit_test(names_the_signals_that_cannot_be_blocked),
    };
    libc_start();
    return cmocka_run_group_tests(tests, NULL, NULL);
}
