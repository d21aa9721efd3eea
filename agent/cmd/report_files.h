/* The files behind one profile of `report` or `diff`: folders are listed, and --from and --to are
 * found in the recording. */
#pragma once

#include "agent/options/options.h"
#include "collapse/read/read.h"

struct report_file {
    char *path;
    bool is_listed;            /* from a folder: if it cannot be used, the others still are */
    struct time_extent extent; /* zero if it is not known */
    bool is_told;              /* by its first bytes */
    struct profile *profile;   /* of a stream that had to be read for its extent */
};

struct report_files {
    const struct options *options;
    struct report_file *items; /* without those that hold nothing of the range */
    size_t count, capacity;
    const char *name; /* for messages */
    bool has_folder, has_range;
    struct moment_range asked;
    struct time_range range;
    size_t unread, untimed; /* listed files that were left out */
};

/* Gives each side of a diff its range, or report its one. False for bad usage. */
bool report_ranges(const struct options *options, int sides, struct moment_range *ranges,
                   struct error *error);

/* Free the files whether or not this succeeds. */
bool report_files_find(struct report_files *files, const struct options *options, int side,
                       int sides, const struct read_options *reading, struct error *error);
void report_files_free(struct report_files *files);

/* NULL on failure. For a listed file that has then been said, and counted. */
struct profile *report_files_read(struct report_files *files, struct report_file *file,
                                  const struct read_options *reading, struct error *error);

/* Says this on stderr, unless the files are being read again for another mode. */
void report_files_note(const struct report_files *files, const char *format, ...)
    __attribute__((format(printf, 2, 3)));
