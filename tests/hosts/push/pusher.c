/* pusher URL [KEY=VALUE]...: pushes periods that no recording could make in a test's time.
 *
 * Each line of input is `FILE SECONDS`: a profile, and the length of its period, which ends now.
 * Prints a line when that is queued; and the warnings and the closing line once the input ends. */
#include "agent/sink/sinks.h"
#include "collapse/base/table.h"
#include "collapse/read/read.h"
#include "preload/wire/clock.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static void say(const char *text)
{
    puts(text);
}

static bool queue(struct session *session, char *line, struct error *error)
{
    char *seconds = strchrnul(line, ' ');
    uint64_t duration_ns = strtoull(seconds, NULL, 10) * SECOND;
    *seconds = '\0';
    struct profile *empty = session->profiles[0], *profile = read_profile(line, NULL, error);
    if (!profile)
        return false;
    struct profile_header *header = profile_header(profile);
    header->mode = modes;
    header->frequency = 100;
    header->start_ns = clock_read(CLOCK_REALTIME) - duration_ns;
    header->duration_ns = duration_ns;
    session->profiles[0] = profile;
    session->sinks->sink->take_profile(session->sinks->self, PROFILE_OF_PERIOD, error);
    session->profiles[0] = empty;
    profile_free(profile);
    return puts("queued") >= 0 && fflush(stdout) == 0;
}

int main(int argc, char **argv)
{
    struct error error = {"usage: pusher URL [KEY=VALUE]..."};
    struct options options = {.mode = modes, .push = argv[1]};
    for (int i = 2; i < argc && options.label_count < OPTIONS_MAX_LABELS; i++)
        options.labels[options.label_count++] = argv[i];
    struct session *session = session_new(&options, 1, say);
    bool is_well = options.push && push_sink_add(session, &error);
    for (char line[4096]; is_well && fgets(line, sizeof line, stdin);)
        is_well = queue(session, line, &error);
    if (!is_well || !session_run(session, &error)) {
        puts(error.text);
        return EXIT_FAILURE;
    }
    /* The closing line is a remark only if nothing was dropped. */
    is_well = table_count(session->remarks) > 0;
    if (is_well)
        puts(table_key(session->remarks, 0, NULL));
    session_free(session);
    return is_well ? EXIT_SUCCESS : EXIT_FAILURE;
}
