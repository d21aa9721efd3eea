#include "agent/sink/keeper.h"

#include "collapse/base/alloc.h"
#include "collapse/write/mark.h"
#include "preload/wire/clock.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <fnmatch.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#define ABANDONED_AGE (60 * SECOND) /* of a temporary file */

enum {
    MOST_LISTED = 1024,
    /* Listing the folder finds what other runs have written. It takes one part in so many of the
     * time. */
    COST_LIMIT = 10000,
    BLOCK_SIZE = 512,
};

struct kept_file {
    char *name;
    uint64_t time_ns, size;
};

struct keeper {
    const struct destination *destination;
    uint64_t most_ns, most_bytes; /* 0 for no limit */
    char *folder, *globs[2];      /* for the names of periods and of logs */
    struct kept_file oldest[2 * MOST_LISTED];
    size_t next, count;
    uint64_t total; /* of all files but the current one */
    uint64_t listing_due_ns;
};

struct keeper *keeper_new(const struct destination *destination, const struct options *options)
{
    struct keeper *self = alloc_zeroed(1, sizeof *self);
    self->destination = destination;
    self->most_ns = options->keep.age_ns;
    self->most_bytes = options->keep.bytes;
    self->folder = alloc_format("%.*s.", (int)(basename(destination->path) - destination->path),
                                destination->path);
    self->globs[0] = destination_glob(destination);
    self->globs[1] = alloc_format("%s" DESTINATION_LOG, self->globs[0]);
    return self;
}

static void shorten(struct keeper *self, size_t count)
{
    while (self->count > count)
        free(self->oldest[--self->count].name);
}

void keeper_free(struct keeper *self)
{
    if (!self)
        return;
    shorten(self, 0);
    free(self->folder);
    free(self->globs[0]);
    free(self->globs[1]);
    free(self);
}

static bool is_own(const struct keeper *self, int folder, const char *name, struct stat *file)
{
    return (fnmatch(self->globs[0], name, 0) == 0 || fnmatch(self->globs[1], name, 0) == 0) &&
           fstatat(folder, name, file, AT_SYMLINK_NOFOLLOW) == 0 &&
           mark_is_on(file, self->destination->request.owner, name);
}

/* A file system may pack a file, or count its blocks late. */
static uint64_t size_on_disk(const struct stat *file)
{
    uint64_t taken = (uint64_t)file->st_blocks * BLOCK_SIZE;
    return taken > (uint64_t)file->st_size ? taken : (uint64_t)file->st_size;
}

static int by_age(const void *left_file, const void *right_file)
{
    const struct kept_file *left = left_file, *right = right_file;
    return left->time_ns != right->time_ns
               ? (left->time_ns > right->time_ns) - (left->time_ns < right->time_ns)
               : strcmp(left->name, right->name);
}

static void keep_oldest(struct keeper *self)
{
    qsort(self->oldest, self->count, sizeof *self->oldest, by_age);
    shorten(self, MOST_LISTED);
}

/* A writer that was killed leaves one. */
static void remove_if_abandoned(const struct keeper *self, int folder, const char *name)
{
    struct stat file;
    if (mark_is_temporary(name, self->destination->request.owner) &&
        fstatat(folder, name, &file, AT_SYMLINK_NOFOLLOW) == 0 && S_ISREG(file.st_mode) &&
        mark_time(&file) + ABANDONED_AGE < clock_read(CLOCK_REALTIME))
        unlinkat(folder, name, 0);
}

static void list(struct keeper *self, DIR *folder)
{
    const char *current = basename(self->destination->path);
    uint64_t began_ns = clock_read(CLOCK_THREAD_CPUTIME_ID);
    shorten(self, 0);
    self->next = self->total = 0;
    for (const struct dirent *entry; (entry = readdir(folder));) {
        struct stat file;
        remove_if_abandoned(self, dirfd(folder), entry->d_name);
        if (strcmp(entry->d_name, current) == 0 ||
            !is_own(self, dirfd(folder), entry->d_name, &file))
            continue;
        self->total += size_on_disk(&file);
        self->oldest[self->count++] =
            (struct kept_file){alloc_string(entry->d_name), mark_time(&file), size_on_disk(&file)};
        if (self->count == sizeof self->oldest / sizeof *self->oldest)
            keep_oldest(self);
    }
    keep_oldest(self);
    self->listing_due_ns =
        clock_now() + COST_LIMIT * (clock_read(CLOCK_THREAD_CPUTIME_ID) - began_ns);
}

/* Returns whether the limits hold, as far as the list can tell. A file that has changed since it
 * was listed is left to the next listing. */
static bool remove_listed(struct keeper *self, int folder, uint64_t current_size,
                          struct error *error)
{
    for (; self->next < self->count; self->next++) {
        const struct kept_file *listed = &self->oldest[self->next];
        struct stat file;
        if (!(self->most_ns && listed->time_ns + self->most_ns < clock_read(CLOCK_REALTIME)) &&
            !(self->most_bytes && self->total + current_size > self->most_bytes))
            return true;
        self->total -= listed->size;
        if (is_own(self, folder, listed->name, &file) && mark_time(&file) == listed->time_ns &&
            unlinkat(folder, listed->name, 0) != 0 && errno != ENOENT)
            error_set(error, "--keep cannot remove old periods from %s: %s", self->folder,
                      strerror(errno));
    }
    return false;
}

bool keeper_apply(struct keeper *self, bool is_complete, struct error *error)
{
    DIR *folder = opendir(self->folder);
    if (!folder)
        return error_set(error, "--keep cannot list %s: %s", self->folder, strerror(errno));
    struct stat file;
    uint64_t size = is_own(self, dirfd(folder), basename(self->destination->path), &file)
                        ? size_on_disk(&file)
                        : 0;
    *error->text = '\0';
    /* One listing at most, so that a backlog does not hold up sampling. */
    if (clock_now() >= self->listing_due_ns || !remove_listed(self, dirfd(folder), size, error)) {
        list(self, folder);
        remove_listed(self, dirfd(folder), size, error);
    }
    self->total += is_complete ? size : 0;
    closedir(folder);
    return !*error->text;
}
