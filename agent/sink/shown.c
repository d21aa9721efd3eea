#include "agent/sink/shown.h"

#include "collapse/model/filter.h"

#include <string.h>

struct shown shown_open(const struct session *session)
{
    struct shown shown = {0};
    memcpy(shown.profiles, session->profiles, sizeof shown.profiles);
    if (session->options.filter.hides_idle)
        shown.profiles[0] = shown.copy = filter_without_idle(session->profiles[0]);
    return shown;
}

void shown_close(struct shown *shown)
{
    profile_free(shown->copy);
}
