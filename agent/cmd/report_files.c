#include "agent/cmd/report_files.h"

#include "agent/cmd/command.h"
#include "collapse/base/alloc.h"
#include "collapse/read/folder.h"

#include <stdarg.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>

enum {
    MOST_NAMED = 5 /* of files that cannot be read */
};

/* A second range begins at any --from but the first bound, and at a --to that follows one. */
bool report_ranges(const struct options *options, int sides, struct moment_range *ranges,
                   struct error *error)
{
    size_t count = options->bound_count;
    bool is_one =
        sides == 1 || (options->file_count > 1 && count <= 2 &&
                       (count < 2 || options->bounds[0].is_end != options->bounds[1].is_end));
    int side = 0;
    memset(ranges, 0, (size_t)sides * sizeof *ranges);
    for (size_t i = 0; i < count; i++) {
        bool is_end = options->bounds[i].is_end;
        if (!is_one && i > 0 && (!is_end || options->bounds[i - 1].is_end) && ++side == sides)
            return error_set(error,
                             "diff takes two ranges at most, each with its --from before its --to");
        *(is_end ? &ranges[side].to : &ranges[side].from) = options->bounds[i].moment;
    }
    if (is_one)
        ranges[sides - 1] = ranges[0];
    return is_one || side == 1 ||
           error_set(error, "to compare two ranges of one recording, give --from and --to twice, "
                            "first for the old");
}

void report_files_note(const struct report_files *files, const char *format, ...)
{
    char text[2 * sizeof(struct error)];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(text, sizeof text, format, arguments);
    va_end(arguments);
    if (!files->options->quiet)
        command_note(text);
}

static void add_file(struct report_files *files, const char *path, bool is_listed)
{
    files->items =
        alloc_grow(files->items, &files->capacity, files->count + 1, sizeof *files->items);
    files->items[files->count++] = (struct report_file){alloc_string(path), .is_listed = is_listed};
}

static bool is_of_kind(const char *path, mode_t kind)
{
    struct stat file;
    return strcmp(path, "-") != 0 && stat(path, &file) == 0 && (file.st_mode & S_IFMT) == kind;
}

static bool add_operand(struct report_files *files, const char *path, struct error *error)
{
    if (!is_of_kind(path, S_IFDIR)) {
        add_file(files, path, false);
        return true;
    }
    struct folder folder;
    bool is_listed = folder_list(&folder, path, error);
    for (size_t i = 0; i < folder.count; i++)
        add_file(files, folder.paths[i], true);
    if (folder.others)
        report_files_note(files, "%s: left out %zu profile%s whose name has no period's time", path,
                          folder.others, folder.others == 1 ? "" : "s");
    files->has_folder = true;
    folder_free(&folder);
    return is_listed;
}

struct profile *report_files_read(struct report_files *files, struct report_file *file,
                                  const struct read_options *reading, struct error *error)
{
    struct profile *profile =
        file->profile ? file->profile : read_profile(file->path, reading, error);
    file->profile = NULL;
    if (!profile && file->is_listed && files->unread++ < MOST_NAMED)
        report_files_note(files, "%s; it is left out", error->text);
    return profile;
}

/* A name tells nothing for sure: the clock may have been set, or the file renamed. So a file that
 * does not begin with its extent is read for it. False if it is of no use. */
static bool survey(struct report_files *files, struct report_file *file,
                   const struct read_options *reading, struct error *error)
{
    bool can_reread = file->is_listed || is_of_kind(file->path, S_IFREG);
    struct time_extent told;
    file->is_told = can_reread && read_extent(file->path, &told);
    if (file->is_told)
        file->extent = told;
    if (file->is_told || !(files->has_range || file->is_listed))
        return true;
    struct read_options quiet = *reading;
    quiet.warn = NULL;
    quiet.keeps_times &= files->has_range;
    quiet.skips_samples |= !files->has_range;
    struct profile *profile = report_files_read(files, file, can_reread ? &quiet : reading, error);
    if (!profile)
        return false;
    file->extent = time_range_extent(profile);
    if (can_reread)
        profile_free(profile);
    else
        file->profile = profile;
    if (file->extent.range.to_ns || !files->has_range)
        return true;
    files->untimed++;
    return error_set(error,
                     "%s does not say when it was recorded; --from and "
                     "--to need a recording made with -o FILE.pb.gz",
                     read_name(file->path));
}

static bool find_range(struct report_files *files, struct error *error)
{
    struct time_range *parts = alloc_zeroed(files->count, sizeof *parts);
    size_t count = 0;
    bool is_one_of_several = false;
    for (size_t i = 0; i < files->count; i++)
        if (files->items[i].extent.range.to_ns)
            parts[count++] = files->items[i].extent.range;
    bool is_found = count && moment_resolve(&files->asked, parts, count, &files->range,
                                            &is_one_of_several, error);
    if (count && !is_found)
        error_set(error, "%s: %s", files->name, error->text);
    if (is_one_of_several)
        report_files_note(
            files,
            "%s: that time comes more than once in the recording, and the last is taken; for "
            "another, give its date and zone, as in 2026-03-01T14:05+01:00",
            files->name);
    free(parts);
    return is_found;
}

static void drop(struct report_file *file)
{
    free(file->path);
    profile_free(file->profile);
    *file = (struct report_file){0};
}

/* Closes the gaps of those that were dropped, and drops those outside the range. */
static void tidy(struct report_files *files)
{
    size_t kept = 0;
    for (struct report_file *file = files->items; file < files->items + files->count; file++) {
        struct time_range reached = {file->extent.reach_ns, file->extent.range.to_ns};
        if (files->has_range && !time_range_overlaps(reached, files->range))
            drop(file);
        if (file->path)
            files->items[kept++] = *file;
    }
    files->count = kept;
}

bool report_files_find(struct report_files *files, const struct options *options, int side,
                       int sides, const struct read_options *reading, struct error *error)
{
    int count = sides == 1 ? options->file_count : 1;
    char **operands = options->files + (options->file_count > 1 ? side : 0);
    struct moment_range ranges[2];
    *files =
        (struct report_files){options, .name = count > 1 ? "these files" : read_name(*operands)};
    if (!report_ranges(options, sides, ranges, error))
        return false;
    files->asked = ranges[side];
    files->has_range = files->asked.from.kind || files->asked.to.kind;
    for (int i = 0; i < count; i++)
        if (!add_operand(files, operands[i], error))
            return false;
    for (size_t i = 0; (files->has_range || files->has_folder) && i < files->count; i++) {
        if (survey(files, &files->items[i], reading, error))
            continue;
        if (!files->items[i].is_listed)
            return false;
        drop(&files->items[i]);
    }
    if (files->has_range && !find_range(files, error))
        return false;
    tidy(files);
    return true;
}

void report_files_free(struct report_files *files)
{
    for (size_t i = 0; i < files->count; i++)
        drop(&files->items[i]);
    free(files->items);
}
