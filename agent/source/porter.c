#include "agent/source/porter.h"

#include "collapse/base/alloc.h"
#include "preload/wire/clock.h"

#include <stdlib.h>

#define ROUND (20 * MILLISECOND)

struct porter {
    struct source source;
    struct door *door;
};

static void stop(void *session)
{
    session_stop(session);
}

static void porter_poll(struct source *source, struct session *session)
{
    (void)session;
    door_tend(((struct porter *)source)->door);
    source->due_ns = clock_now() + ROUND;
}

static void porter_close(struct source *source, struct session *session)
{
    (void)session;
    free(source);
}

void porter_add(struct session *session, struct door *door, bool stays)
{
    door_on_crowding(door, stop, session);
    door_region(door)->spare_tasks = door_has_threads(door) || !stays;
    if (door_has_threads(door))
        return;
    struct porter *porter = alloc_zeroed(1, sizeof *porter);
    *porter = (struct porter){.source = {.due_ns = clock_now(),
                                         .fd = door_listener(door),
                                         .poll = porter_poll,
                                         .close = porter_close},
                              .door = door};
    session_add_source(session, &porter->source);
}
