#include "preload/hooks/injected.h"

#include "preload/loader/imports.h"
#include "preload/loader/next.h"
#include "preload/signal/process.h"

#include <string.h>

extern const char __ehdr_start[] __attribute__((visibility("hidden")));

static struct binding {
    const char *name;
    void *hook, *real;
    bool is_default; /* the loader would fill a slot with `real`: the host does not interpose it */
} bindings[] = {
    {.name = "dlopen"},      {.name = "dlsym"},        {.name = "pthread_create"},
    {.name = "thrd_create"}, {.name = "sigaction"},    {.name = "__sigaction"},
    {.name = "signal"},      {.name = "bsd_signal"},   {.name = "ssignal"},
    {.name = "sysv_signal"}, {.name = "sigset"},       {.name = "__sysv_signal"},
    {.name = "sigignore"},   {.name = "sigprocmask"},  {.name = "pthread_sigmask"},
    {.name = "sigaltstack"}, {.name = "prctl"},        {.name = "syscall"},
    {.name = "execve"},      {.name = "execv"},        {.name = "execvp"},
    {.name = "execvpe"},     {.name = "execl"},        {.name = "execle"},
    {.name = "execlp"},      {.name = "execveat"},     {.name = "fexecve"},
    {.name = "posix_spawn"}, {.name = "posix_spawnp"}, {.name = "system"},
    {.name = "popen"},       {.name = "wordexp"},
};

#define BINDINGS_END (bindings + sizeof bindings / sizeof *bindings)

static bool look_up(struct memory *memory)
{
    static bool is_done;
    struct module own;
    if (is_done || !module_describe(memory, (uint64_t)__ehdr_start, &own))
        return is_done;
    void *program = NEXT(dlopen)(NULL, RTLD_LAZY);
    for (struct binding *binding = bindings; binding < BINDINGS_END; binding++) {
        binding->hook = (void *)module_export(memory, &own, binding->name);
        binding->real = NEXT(dlsym)(RTLD_NEXT, binding->name);
        binding->is_default = NEXT(dlsym)(program, binding->name) == binding->real;
    }
    dlerror();
    dlclose(program);
    return is_done = true;
}

static void *choose(const struct import *import, void *context)
{
    (void)context;
    for (const struct binding *binding = bindings; binding < BINDINGS_END; binding++)
        if (import->name[0] == binding->name[0] && strcmp(import->name, binding->name) == 0 &&
            binding->real &&
            (import->is_lazy ? binding->is_default : import->target == (uint64_t)binding->real))
            return binding->hook;
    return NULL;
}

void hooks_bind_injected(struct memory *memory, const struct loaded_module *modules, uint32_t count)
{
    if (!process.attached || !look_up(memory))
        return;
    for (uint32_t i = 0; i < count; i++)
        if (modules[i].module.start != (uint64_t)__ehdr_start)
            imports_rewrite(memory, &modules[i], "", choose, NULL);
}
