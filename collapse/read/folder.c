#include "collapse/read/folder.h"

#include "collapse/base/alloc.h"
#include "collapse/base/table.h"
#include "collapse/base/text.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>

static const char *const readable[] = {".pb.gz",     ".pprof", ".pb",    ".folded",
                                       ".folded.gz", ".bt",    ".bt.gz", NULL};
static const char *const unreadable[] = {".log",  ".tmp", ".html", ".htm", ".svg",
                                         ".json", ".txt", ".bak",  "~",    NULL};

static bool ends_with_any(const char *name, const char *const *endings)
{
    while (*endings && !text_ends_with(name, *endings))
        endings++;
    return *endings;
}

/* Such as 20260301T140500; "" if there is none. */
static const char *time_in(const char *name)
{
    static const char digits[] = "0123456789";
    const size_t date = 8, clock = 6;
    for (const char *at = strchr(name, 'T'); at; at = strchr(at + 1, 'T'))
        if ((size_t)(at - name) >= date && strspn(at - date, digits) == date &&
            strspn(at + 1, digits) == clock)
            return at - date;
    return "";
}

static int by_time(const void *left_path, const void *right_path)
{
    const char *left = basename(*(char *const *)left_path),
               *right = basename(*(char *const *)right_path);
    int order = strcmp(time_in(left), time_in(right));
    return order ? order : strcmp(left, right);
}

/* A period may have any extension, or none. */
static bool is_profile(const char *name)
{
    return *name != '.' &&
           (ends_with_any(name, readable) || (*time_in(name) && !ends_with_any(name, unreadable)));
}

static void add_all(struct folder *folder, DIR *listing, const char *path)
{
    size_t capacity = 0;
    for (const struct dirent *entry; (entry = readdir(listing));) {
        if (!is_profile(entry->d_name))
            continue;
        folder->paths =
            alloc_grow(folder->paths, &capacity, folder->count + 1, sizeof *folder->paths);
        folder->paths[folder->count++] =
            alloc_format("%s%s%s", path, text_ends_with(path, "/") ? "" : "/", entry->d_name);
    }
    if (folder->count)
        qsort(folder->paths, folder->count, sizeof *folder->paths, by_time);
}

/* From the last, so that periods come before other files. One that cannot be examined stays, and
 * reading it will tell why. */
static void drop_strangers(struct folder *folder)
{
    struct table *seen = table_new(0);
    bool has_periods = false;
    size_t kept = 0;
    for (size_t i = folder->count; i-- > 0;) {
        struct stat file;
        bool is_wanted = true, is_period = *time_in(basename(folder->paths[i]));
        if (stat(folder->paths[i], &file) == 0) {
            table_add(seen, (uint64_t[]){file.st_dev, file.st_ino}, 2 * sizeof(uint64_t),
                      &is_wanted);
            is_wanted &= S_ISREG(file.st_mode);
        }
        has_periods |= is_wanted && is_period;
        folder->others += is_wanted && has_periods && !is_period;
        if (!is_wanted || has_periods != is_period) {
            free(folder->paths[i]);
            folder->paths[i] = NULL;
        }
    }
    for (size_t i = 0; i < folder->count; i++)
        if (folder->paths[i])
            folder->paths[kept++] = folder->paths[i];
    folder->count = kept;
    table_free(seen);
}

bool folder_list(struct folder *folder, const char *path, struct error *error)
{
    *folder = (struct folder){0};
    DIR *listing = opendir(path);
    if (!listing)
        return error_set(error, "cannot read %s: %s", path, strerror(errno));
    add_all(folder, listing, path);
    closedir(listing);
    drop_strangers(folder);
    return folder->count ||
           error_set(error, "there is no pprof, folded or bt file in the folder %s", path);
}

void folder_free(struct folder *folder)
{
    for (size_t i = 0; i < folder->count; i++)
        free(folder->paths[i]);
    free(folder->paths);
}
