#include "preload/walk/walker.h"

void walk_labels(struct walk *walk)
{
    for (const struct runtime *at = walk->runtimes; at < walk->runtimes + walk->runtime_count; at++)
        if (at->walker->read_labels)
            at->walker->read_labels(walk, at, NULL);
}
