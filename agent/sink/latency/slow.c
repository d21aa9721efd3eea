#include "agent/sink/latency/slow.h"

#include <string.h>

enum {
    WRAPPER_SHARE = 10 /* it adds at most one part in so many */
};

static bool is_wrapper(const struct slow_list *list, const struct call *call)
{
    for (size_t i = 0; i < list->count; i++) {
        const struct call *inner = &list->calls[i].call;
        if (inner->tid == call->tid && inner->time_ns > call->time_ns - call->duration_ns &&
            inner->duration_ns >= call->duration_ns - call->duration_ns / WRAPPER_SHARE)
            return true;
    }
    return false;
}

struct slow_call *slow_place(struct slow_list *list, const struct call *call)
{
    size_t place = list->count;
    while (place && list->calls[place - 1].call.duration_ns < call->duration_ns)
        place--;
    if (place == SLOW_LISTED || (!list->may_overlap && is_wrapper(list, call)))
        return NULL;
    list->count += list->count < SLOW_LISTED;
    struct slow_call *slow = &list->calls[place];
    memmove(slow + 1, slow, (list->count - 1 - place) * sizeof *slow);
    return slow;
}
