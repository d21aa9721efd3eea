#include "agent/sink/sinks.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static bool take_profile(void *self, enum profile_moment moment, struct error *error)
{
    (void)error;
    struct session *session = ((struct wakeup *)self)->session;
    if (moment != PROFILE_LAST)
        return true;
    FILE *out = session->path && strcmp(session->path, "-") == 0 ? stderr : stdout;
    char *text = histogram_text(&session->totals.block_lengths, "microseconds");
    if (!*text)
        session_remark(session, "no histogram: no block began and ended during the profile");
    fputs(text, out);
    fflush(out);
    free(text);
    return true;
}

bool histogram_sink_add(struct session *session, struct error *error)
{
    (void)error;
    static const struct sink_calls calls = {.take_profile = take_profile};
    if (session->options.distribution)
        session_add_sink(session, &calls, sizeof(struct wakeup));
    return true;
}
