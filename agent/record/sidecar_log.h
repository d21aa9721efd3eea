/* Where a sidecar's messages go. It must not hold on to its host's stderr, or a pipe's reader would
 * never see the end. So they go to a file, and if that cannot be written, to the system log and to
 * the stderr that the host started with, as long as it still has that. */
#pragma once

#include <stdbool.h>
#include <stdio.h>
#include <sys/types.h>

/* While our stderr is still the host's. Keeps `path`, and removes an earlier file there. */
void sidecar_log_start(char *path, pid_t host);

/* The file, to append to; NULL on failure. */
FILE *sidecar_log_open(void);

/* False before sidecar_log_start. */
bool sidecar_log_say(const char *text);
