/* pusher URL [KEY=VALUE]...: pushes periods that no recording could make in a test's time.
 *
 * Each line of input is `FILE SECONDS`: a profile, and the length of its period, which ends now.
 * Prints a line when that is queued; and the warnings and the closing line once the input ends. */
#include "agent/sink/push/push_sink.h"
#include "collapse/read/read.h"
#include "preload/wire/clock.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static bool queue(struct push *push, char *line, struct error *error)
{
    char *seconds = strchrnul(line, ' ');
    uint64_t duration_ns = strtoull(seconds, NULL, 10) * SECOND;
    *seconds = '\0';
    struct profile *profile = read_profile(line, NULL, error);
    if (!profile)
        return false;
    struct profile_header *header = profile_header(profile);
    header->unit = PROFILE_CPU_SAMPLES;
    header->frequency = 100;
    header->start_ns = clock_read(CLOCK_REALTIME) - duration_ns;
    header->duration_ns = duration_ns;
    push_profile(push, profile);
    profile_free(profile);
    return puts("queued") >= 0 && fflush(stdout) == 0;
}

int main(int argc, char **argv)
{
    struct error error = {"usage: pusher URL [KEY=VALUE]..."};
    struct push *push =
        argc > 1 ? push_start(argv[1], (const char *const *)argv + 2, (size_t)argc - 2, &error)
                 : NULL;
    bool is_well = push != NULL;
    for (char line[4096]; is_well && fgets(line, sizeof line, stdin);)
        is_well = queue(push, line, &error);
    if (is_well) {
        while (push_next_warning(push, &error))
            puts(error.text);
        is_well = push_finish(push, &error);
    }
    puts(error.text);
    return is_well ? EXIT_SUCCESS : EXIT_FAILURE;
}
