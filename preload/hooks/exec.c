/* Starting other programs: one that cannot load the library is not given it, and each inherits the
 * signal settings that the host believes it has. The C library's own calls among these functions
 * pass no hook, so each needs one. */
#include "preload/arch/self.h"
#include "preload/hooks/hooks.h"
#include "preload/host/limits.h"
#include "preload/host/preloading.h"
#include "preload/loader/next.h"
#include "preload/threads/inherited_signals.h"

#include <errno.h>
#include <fcntl.h>
#include <stdarg.h>
#include <sys/syscall.h>

struct start {
    int (*run)(const struct start *start, char *const variables[]);
    struct new_program program;
    char *const *arguments;
    long call;
    int flags;
    pid_t *pid;
    const posix_spawn_file_actions_t *actions;
    const posix_spawnattr_t *attributes;
};

static int start_program(const struct start *start, char *const variables[])
{
    int saved_errno = errno;
    enum preloading_change change = preloading_decide(&start->program, variables);
    /* On the stack: what a child of vfork maps would stay in its parent. */
    char *changed[change == PRELOADING_KEEP ? 1 : preloading_room(change, variables)];
    if (change != PRELOADING_KEEP)
        preloading_apply(change, variables, changed);
    struct inherited_signals inherited = inherited_signals_begin(true);
    errno = saved_errno;
    int result = start->run(start, change == PRELOADING_KEEP ? variables : changed);
    inherited_signals_end(inherited);
    return result;
}

static int run_exec(const struct start *start, char *const variables[])
{
    const struct new_program *program = &start->program;
    if (start->call == SYS_execveat)
        return (int)NEXT(syscall)(SYS_execveat, program->folder, program->path, start->arguments,
                                  variables, start->flags);
    if (start->call == SYS_execve)
        return (int)NEXT(syscall)(SYS_execve, program->path, start->arguments, variables);
    if (program->folder != AT_FDCWD)
        return NEXT(fexecve)(program->folder, start->arguments, variables);
    return (program->is_searched ? NEXT(execvpe) : NEXT(execve))(program->path, start->arguments,
                                                                 variables);
}

static int exec(const char *path, bool is_searched, char *const arguments[],
                char *const variables[])
{
    return start_program(&(struct start){.run = run_exec,
                                         .program = {AT_FDCWD, path, is_searched},
                                         .arguments = arguments},
                         variables);
}

int exec_by_call(long call, int folder, const char *path, char *const arguments[],
                 char *const variables[], int flags)
{
    return start_program(&(struct start){.run = run_exec,
                                         .program = {folder, path, false},
                                         .arguments = arguments,
                                         .call = call,
                                         .flags = flags},
                         variables);
}

HOOK int execve(const char *path, char *const arguments[], char *const variables[])
{
    return exec(path, false, arguments, variables);
}

HOOK int execvpe(const char *name, char *const arguments[], char *const variables[])
{
    return exec(name, true, arguments, variables);
}

HOOK int execv(const char *path, char *const arguments[])
{
    return exec(path, false, arguments, environ);
}

HOOK int execvp(const char *name, char *const arguments[])
{
    return exec(name, true, arguments, environ);
}

HOOK int execveat(int folder, const char *path, char *const arguments[], char *const variables[],
                  int flags)
{
    return exec_by_call(SYS_execveat, folder, path, arguments, variables, flags);
}

HOOK int fexecve(int fd, char *const arguments[], char *const variables[])
{
    if (fd < 0)
        return NEXT(fexecve)(fd, arguments, variables);
    return start_program(
        &(struct start){.run = run_exec, .program = {fd, "", false}, .arguments = arguments},
        variables);
}

static int exec_list(const char *path, bool is_searched, bool has_variables, const char *first,
                     va_list rest)
{
    va_list counted;
    size_t count = 1;
    va_copy(counted, rest);
    for (const char *word = first; word; word = va_arg(counted, const char *))
        count++;
    va_end(counted);
    char *arguments[count];
    arguments[0] = (char *)first;
    for (size_t i = 1; i < count; i++)
        arguments[i] = va_arg(rest, char *);
    return exec(path, is_searched, arguments, has_variables ? va_arg(rest, char **) : environ);
}

/* The C library declares `first` non-null, yet takes an empty list. */
#define LIST_HOOK(name, is_searched, has_variables)                                                \
    HOOK int hook_##name(const char *path, const char *first, ...) __asm__(#name);                 \
    int hook_##name(const char *path, const char *first, ...)                                      \
    {                                                                                              \
        va_list rest;                                                                              \
        va_start(rest, first);                                                                     \
        int result = exec_list(path, is_searched, has_variables, first, rest);                     \
        va_end(rest);                                                                              \
        return result;                                                                             \
    }

LIST_HOOK(execl, false, false)
LIST_HOOK(execlp, true, false)
LIST_HOOK(execle, false, true)

static int run_spawn(const struct start *start, char *const variables[])
{
    int status;
    do
        status = (start->program.is_searched ? NEXT(posix_spawnp) : NEXT(posix_spawn))(
            start->pid, start->program.path, start->actions, start->attributes, start->arguments,
            variables);
    while (status == EAGAIN && limits_free_tasks());
    return status;
}

#define SPAWN_HOOK(name, is_searched)                                                              \
    HOOK int name(pid_t *pid, const char *path, const posix_spawn_file_actions_t *actions,         \
                  const posix_spawnattr_t *attributes, char *const arguments[],                    \
                  char *const variables[])                                                         \
    {                                                                                              \
        return start_program(&(struct start){.run = run_spawn,                                     \
                                             .program = {AT_FDCWD, path, is_searched},             \
                                             .arguments = arguments,                               \
                                             .pid = pid,                                           \
                                             .actions = actions,                                   \
                                             .attributes = attributes},                            \
                             variables);                                                           \
    }

SPAWN_HOOK(posix_spawn, false)
SPAWN_HOOK(posix_spawnp, true)

static struct inherited_signals before_shell(bool is_brief)
{
    int saved_errno = errno;
    preloading_suit_shell();
    limits_prepare_task();
    struct inherited_signals inherited = inherited_signals_begin(is_brief);
    errno = saved_errno;
    return inherited;
}

HOOK int system(const char *command)
{
    struct inherited_signals inherited = before_shell(false);
    int status = NEXT(system)(command);
    inherited_signals_end(inherited);
    return status;
}

HOOK FILE *popen(const char *command, const char *mode)
{
    struct inherited_signals inherited = before_shell(true);
    FILE *stream = NEXT(popen)(command, mode);
    inherited_signals_end(inherited);
    return stream;
}

HOOK int wordexp(const char *words, wordexp_t *result, int flags)
{
    struct inherited_signals inherited =
        flags & WRDE_NOCMD ? (struct inherited_signals){0} : before_shell(false);
    int status = NEXT(wordexp)(words, result, flags);
    inherited_signals_end(inherited);
    return status;
}

/* The child returns through the caller's frame, so there can be none of ours. */
__attribute__((used)) static void *before_vfork(void)
{
    limits_prepare_task();
    return next_address(NEXT_vfork);
}

JUMPING_HOOK(vfork);

HOOK pid_t fork(void)
{
    pid_t child;
    do
        child = NEXT(fork)();
    while (child < 0 && errno == EAGAIN && limits_free_tasks());
    return child;
}
