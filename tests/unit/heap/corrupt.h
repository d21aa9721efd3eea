/* Running a heap reader on damaged images. It may find anything, but must end, and stay within the
 * image. The damage is seeded; HEAP_FUZZ_SECONDS goes on with more seeds for that long. */
#pragma once

#include "agent/heap/graph/retention.h"

/* Reads the image as it is, and fails the test unless that works. The caller frees the result. */
void corrupt_nothing(const struct object_reader *reader, const struct heap_input *input,
                     struct retention *retention);

/* Each round changes a few words that are not 0, reads the image, and puts them back. The segments
 * should come from malloc, so that the sanitizer knows their ends. Returns the number of rounds
 * whose total differed from the true one. */
unsigned corrupt_and_read(const struct object_reader *reader, const struct heap_input *input,
                          unsigned rounds);
