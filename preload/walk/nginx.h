/* The path of the HTTP request that nginx is working on.
 *
 * A request begins with a signature and its connection. Where the rest lies depends on the release
 * and the build, so no offset is trusted: each reading proves it anew, by a run of fields that have
 * kept their order in every release, and that must agree with the request's first line. */
#pragma once

#include "preload/walk/labels.h"

/* `request` may be any address. If it is not that of a live request, the native frames are
 * searched for one. */
bool nginx_find_path(struct walk *walk, uint64_t request, struct label_text *path);
