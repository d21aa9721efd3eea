#include "agent/source/signal/porter.h"

#include "collapse/base/alloc.h"
#include "preload/wire/clock.h"

#include <stdlib.h>

#define ROUND (20 * MILLISECOND)

struct porter {
    struct source source;
    struct join_server *server;
};

static void stop(void *session)
{
    session_stop(session);
}

static void porter_poll(struct source *source, struct session *session)
{
    (void)session;
    join_server_tend(((struct porter *)source)->server);
    source->due_ns = clock_now() + ROUND;
}

static void porter_close(struct source *source, struct session *session)
{
    (void)session;
    free(source);
}

void porter_add(struct session *session, struct join_server *server, bool stays)
{
    join_server_on_crowding(server, stop, session);
    join_server_region(server)->spare_tasks = join_server_has_threads(server) || !stays;
    if (join_server_has_threads(server))
        return;
    struct porter *porter = alloc_zeroed(1, sizeof *porter);
    *porter = (struct porter){.source = {.due_ns = clock_now(),
                                         .fd = join_server_listener(server),
                                         .poll = porter_poll,
                                         .close = porter_close},
                              .server = server};
    session_add_source(session, &porter->source);
}
