/* The room in cgroups, from made-up files. */
#include "agent/heap/take/room.h"

#include "collapse/base/alloc.h"

#include <ftw.h>
#include <setjmp.h>
#include <stdarg.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>

#include <cmocka.h>

enum {
    PID = 7
};

static char root[32];

static void put(const char *name, const char *text)
{
    char *path = alloc_format("%s/%s", root, name);
    for (char *slash = path + strlen(root); (slash = strchr(slash + 1, '/')); *slash = '/') {
        *slash = '\0';
        mkdir(path, S_IRWXU);
    }
    FILE *file = fopen(path, "we");
    assert_non_null(file);
    fputs(text, file);
    fclose(file);
    free(path);
}

static int make_root(void **unused)
{
    (void)unused;
    snprintf(root, sizeof root, "/tmp/luasamp-room-XXXXXX");
    return !mkdtemp(root);
}

static int remove_one(const char *path, const struct stat *status, int kind, struct FTW *place)
{
    (void)status, (void)kind, (void)place;
    return remove(path);
}

static int remove_root(void **unused)
{
    (void)unused;
    return nftw(root, remove_one, 8, FTW_DEPTH);
}

static void the_tightest_ancestor_counts_without_its_idle_cache(void **unused)
{
    (void)unused;
    put("proc/7/cgroup", "0::/pod/server\n");
    put("sys/fs/cgroup/pod/server/memory.max", "max\n");
    put("sys/fs/cgroup/pod/server/memory.current", "300\n");
    assert_int_equal(room_in_cgroups(root, PID), UINT64_MAX);
    put("sys/fs/cgroup/pod/memory.max", "1000\n");
    put("sys/fs/cgroup/pod/memory.current", "700\n");
    put("sys/fs/cgroup/pod/memory.stat", "active_file 50\ninactive_file 200\n");
    assert_int_equal(room_in_cgroups(root, PID), 500);
    put("sys/fs/cgroup/pod/server/memory.high", "250\n");
    assert_int_equal(room_in_cgroups(root, PID), 0);
}

static void a_container_under_version_1_sees_itself_at_the_top(void **unused)
{
    (void)unused;
    put("proc/7/cgroup",
        "5:cpu,cpuacct:/\n4:memory:/docker/abc\n3:pids:/docker/abc\nnonsense\n0::/\n");
    put("sys/fs/cgroup/memory/memory.limit_in_bytes", "1000\n");
    put("sys/fs/cgroup/memory/memory.usage_in_bytes", "900\n");
    put("sys/fs/cgroup/memory/memory.stat", "inactive_file 1\ntotal_inactive_file 20\n");
    put("sys/fs/cgroup/pids/pids.max", "10\n");
    put("sys/fs/cgroup/pids/pids.current", "8\n");
    assert_int_equal(room_in_cgroups(root, PID), 120);
    assert_int_equal(room_for_tasks(root, PID), 2);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test_setup_teardown(the_tightest_ancestor_counts_without_its_idle_cache,
                                        make_root, remove_root),
        cmocka_unit_test_setup_teardown(a_container_under_version_1_sees_itself_at_the_top,
                                        make_root, remove_root),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
