/* --stall: hooks on the calls in which event loops wait. They exist only in import slots, and only
 * in such a profile. A hook holds nothing, so a handler may jump out of it. */
#include "preload/hooks/entering.h"
#include "preload/hooks/hooks.h"
#include "preload/loader/imports.h"

extern const char __ehdr_start[] __attribute__((visibility("hidden")));

/* All of them take whole numbers and pointers, six at most. */
typedef int wait_function(uint64_t, uint64_t, uint64_t, uint64_t, uint64_t, uint64_t);

#define SELECT_RANK ((int)a > 0 && (b || c || d) ? WAIT_FOR_MANY : WAIT_EMPTY_SELECT)
#define POLL_RANK (b > 1 ? WAIT_FOR_MANY : b ? WAIT_FOR_ONE : WAIT_EMPTY_SELECT)
#define SITE ((uint64_t)__builtin_return_address(0))

#define WAITS(X)                                                                                   \
    X(epoll_wait, ENTRY_AFTER_EPOLL, WAIT_EPOLL, 0)                                                \
    X(epoll_pwait, ENTRY_AFTER_EPOLL, WAIT_EPOLL, 0)                                               \
    X(epoll_pwait2, ENTRY_AFTER_EPOLL, WAIT_EPOLL, 0)                                              \
    X(select, ENTRY_AFTER_SELECT, SELECT_RANK, 0)                                                  \
    X(pselect, ENTRY_AFTER_SELECT, SELECT_RANK, 0)                                                 \
    X(poll, ENTRY_AFTER_POLL, POLL_RANK, SITE)                                                     \
    X(ppoll, ENTRY_AFTER_POLL, POLL_RANK, SITE)                                                    \
    X(__poll_chk, ENTRY_AFTER_POLL, POLL_RANK, SITE)                                               \
    X(__ppoll_chk, ENTRY_AFTER_POLL, POLL_RANK, SITE)                                              \
    X(accept, ENTRY_AFTER_ACCEPT, WAIT_FOR_MANY, 0)                                                \
    X(accept4, ENTRY_AFTER_ACCEPT, WAIT_FOR_MANY, 0)                                               \
    X(nanosleep, ENTRY_AFTER_SLEEP, WAIT_SLEEP, 0)                                                 \
    X(clock_nanosleep, ENTRY_AFTER_SLEEP, WAIT_SLEEP, 0)                                           \
    X(usleep, ENTRY_AFTER_SLEEP, WAIT_SLEEP, 0)                                                    \
    X(sleep, ENTRY_AFTER_SLEEP, WAIT_SLEEP, 0)

#define PLACE(name, ...) PLACE_OF_##name,
#define DECLARATION(name, ...) static wait_function hook_##name;
#define ROW(function, ...) {.name = #function, .hook = hook_##function},

enum place {
    WAITS(PLACE) PLACES
};

WAITS(DECLARATION)

static struct import_hook hooks[PLACES + 1] = {WAITS(ROW)};

#define DEFINITION(name, kind, rank, site)                                                         \
    static int hook_##name(uint64_t a, uint64_t b, uint64_t c, uint64_t d, uint64_t e, uint64_t f) \
    {                                                                                              \
        wait_function *function = (wait_function *)hooks[PLACE_OF_##name].next;                    \
        if (!entering_wait((struct noted_wait){kind, rank, site}))                                 \
            return function(a, b, c, d, e, f);                                                     \
        int result = function(a, b, c, d, e, f);                                                   \
        entering_turn(kind);                                                                       \
        return result;                                                                             \
    }

WAITS(DEFINITION)

void hooks_bind_waits(struct memory *memory, const struct loaded_module *modules, uint32_t count)
{
    for (uint32_t i = 0; process.settings.stall_ms && i < count; i++)
        if (modules[i].module.start != (uint64_t)__ehdr_start)
            imports_hook(memory, &modules[i], hooks);
}
