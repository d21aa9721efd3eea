#include "agent/os/child.h"

#include "preload/wire/clock.h"

#include <fcntl.h>
#include <setjmp.h>
#include <signal.h>
#include <stdarg.h>
#include <sys/wait.h>
#include <unistd.h>

#include <cmocka.h>

enum {
    STRAY_FD = 100
};

struct replies {
    uint32_t values[4];
    unsigned count;
};

static void take(const void *reply, void *context)
{
    struct replies *replies = context;
    assert_true(replies->count < 4);
    replies->values[replies->count++] = *(const uint32_t *)reply;
}

static void send_bytes(const void *bytes, size_t size)
{
    if (write(CHILD_REPLY, bytes, size) != (ssize_t)size)
        _exit(1);
}

static struct child child_that(void (*work)(void *), struct replies *replies)
{
    return (struct child){work, take, replies, sizeof(uint32_t), 60 * SECOND, .messages = -1};
}

static void answer_in_pieces(void *context)
{
    (void)context;
    const uint32_t values[] = {0x01020304, 0x05060708, 0x090a0b0c};
    send_bytes(values, 3);
    usleep(1000);
    send_bytes((const char *)values + 3, sizeof values - 4);
    _exit(7);
}

static void only_whole_replies_are_taken(void **state)
{
    (void)state;
    struct replies replies = {0};
    struct child child = child_that(answer_in_pieces, &replies);
    int status;
    assert_int_equal(child_run(&child, &status), CHILD_ENDED);
    assert_int_equal(WEXITSTATUS(status), 7);
    assert_int_equal(replies.count, 2);
    assert_int_equal(replies.values[0], 0x01020304);
    assert_int_equal(replies.values[1], 0x05060708);
}

static void list_descriptors(void *context)
{
    (void)context;
    uint32_t open_count = 0, given = 1;
    for (int fd = 0; fd <= STRAY_FD; fd++)
        open_count += fcntl(fd, F_GETFD) >= 0;
    send_bytes(&open_count, sizeof open_count);
    if (read(CHILD_REPLY + 1, &given, sizeof given) == sizeof given)
        send_bytes(&given, sizeof given);
    _exit(0);
}

static void it_has_only_the_descriptors_that_it_is_given(void **state)
{
    (void)state;
    struct replies replies = {0};
    struct child child = child_that(list_descriptors, &replies);
    int status;
    child.files[child.file_count++] = open("/dev/zero", O_RDONLY | O_CLOEXEC);
    assert_int_equal(dup2(STDERR_FILENO, STRAY_FD), STRAY_FD);
    assert_int_equal(child_run(&child, &status), CHILD_ENDED);
    close(STRAY_FD);
    close(child.files[0]);
    assert_int_equal(replies.count, 2);
    assert_int_equal(replies.values[0], CHILD_REPLY + 2);
    assert_int_equal(replies.values[1], 0);
}

/* The grandchild keeps the file that it was given open for as long as it lives. */
static void leave_a_grandchild(void *context)
{
    (void)context;
    if (fork() == 0) {
        close(CHILD_REPLY);
        sleep(20);
        _exit(write(CHILD_REPLY + 1, "", 1) < 0);
    }
    _exit(0);
}

static void what_it_has_started_ends_with_it(void **state)
{
    (void)state;
    struct replies replies = {0};
    struct child child = child_that(leave_a_grandchild, &replies);
    int ends[2], status;
    char byte;
    assert_int_equal(pipe(ends), 0);
    child.files[child.file_count++] = ends[1];
    assert_int_equal(child_run(&child, &status), CHILD_ENDED);
    close(ends[1]);
    assert_int_equal(read(ends[0], &byte, 1), 0);
    close(ends[0]);
}

static void hang(void *context)
{
    (void)context;
    sleep(20);
}

static void one_that_hangs_is_killed(void **state)
{
    (void)state;
    struct replies replies = {0};
    struct child child = child_that(hang, &replies);
    int status;
    child.patience_ns = 0;
    assert_int_equal(child_run(&child, &status), CHILD_LATE);
    assert_true(WIFSIGNALED(status) && WTERMSIG(status) == SIGKILL);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(only_whole_replies_are_taken),
        cmocka_unit_test(it_has_only_the_descriptors_that_it_is_given),
        cmocka_unit_test(what_it_has_started_ends_with_it),
        cmocka_unit_test(one_that_hangs_is_killed),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
