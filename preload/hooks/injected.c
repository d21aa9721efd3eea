/* An injected library interposes nothing, so its hooks on libc go into import slots. */
#include "preload/hooks/hooks.h"
#include "preload/loader/imports.h"
#include "preload/signal/process.h"

extern const char __ehdr_start[] __attribute__((visibility("hidden")));

static struct import_hook hooks[] = {
    {.name = "dlopen"},
    {.name = "dlsym"},
    {.name = "pthread_create"},
    {.name = "thrd_create"},
    {.name = "sigaction"},
    {.name = "__sigaction"},
    {.name = "signal"},
    {.name = "bsd_signal"},
    {.name = "ssignal"},
    {.name = "sysv_signal"},
    {.name = "sigset"},
    {.name = "__sysv_signal"},
    {.name = "sigignore"},
    {.name = "sigprocmask"},
    {.name = "pthread_sigmask"},
    {.name = "sigaltstack"},
    {.name = "prctl"},
    {.name = "syscall"},
    {.name = "execve"},
    {.name = "execv"},
    {.name = "execvp"},
    {.name = "execvpe"},
    {.name = "execl"},
    {.name = "execle"},
    {.name = "execlp"},
    {.name = "execveat"},
    {.name = "fexecve"},
    {.name = "posix_spawn"},
    {.name = "posix_spawnp"},
    {.name = "system"},
    {.name = "popen"},
    {.name = "wordexp"},
    {.name = "pthread_setname_np"},
    {0},
};

/* Their plain names lead to whoever came first. */
static bool find_own_hooks(struct memory *memory)
{
    struct module own;
    if (!module_describe(memory, (uint64_t)__ehdr_start, &own))
        return false;
    for (struct import_hook *hook = hooks; hook->name; hook++)
        hook->hook = (void *)module_export(memory, &own, hook->name);
    return true;
}

void hooks_bind_injected(struct memory *memory, const struct loaded_module *modules, uint32_t count)
{
    if (!process.attached || (!hooks->hook && !find_own_hooks(memory)))
        return;
    for (uint32_t i = 0; i < count; i++)
        if (modules[i].module.start != (uint64_t)__ehdr_start)
            imports_hook(memory, &modules[i], hooks);
}
