/* Hot lines beside their source. A line's self weight includes the calls it makes to code that has
 * no source of its own, such as string.gsub or memcpy. */
#include "collapse/write/text.h"

#include "collapse/base/alloc.h"
#include "collapse/base/table.h"
#include "collapse/base/text.h"
#include "collapse/model/copy.h"
#include "collapse/model/tally.h"
#include "collapse/model/weight.h"
#include "collapse/write/heading.h"
#include "collapse/write/source_file.h"

#include <stdlib.h>
#include <string.h>

enum {
    CONTEXT = 2
};

struct place {
    const char *file; /* interned, so equal files have equal pointers */
    uint32_t line;
    uint64_t self, total;
    size_t file_rank; /* of the file's hottest line */
    bool is_chosen;
};

static uint32_t keep_place(struct profile *into, const struct profile *from, uint32_t number,
                           void *unused)
{
    (void)unused;
    struct profile_frame frame = *profile_frame(from, number);
    return profile_intern(into, &(struct profile_frame){.name = "line",
                                                        .file = frame.file,
                                                        .line = frame.line,
                                                        .start_line = frame.line});
}

static void cut_above_source(struct profile_stack *stack, void *profile)
{
    while (stack->depth && !*profile_frame(profile, stack->frames[stack->depth - 1])->file)
        stack->depth--;
}

static int by_file_then_line(const void *left_place, const void *right_place)
{
    const struct place *left = left_place, *right = right_place;
    if (left->file_rank != right->file_rank)
        return left->file_rank < right->file_rank ? -1 : 1;
    return (left->line > right->line) - (left->line < right->line);
}

/* The lines of each file that has one of the `top` hottest. */
static struct place *find_places(const struct profile *lines, size_t top, size_t *count)
{
    struct tally *tally = tally_new(lines, NULL);
    struct place *places = alloc_zeroed(tally->count, sizeof *places);
    struct table *files = table_new(0);
    *count = 0;
    for (size_t i = 0, chosen = 0; i < tally->count; i++) {
        const struct tally_row *row = &tally->rows[i];
        const struct profile_frame *frame = profile_frame(lines, row->frame);
        bool is_chosen = *frame->file && row->self && (!top || chosen++ < top);
        size_t size = strlen(frame->file);
        uint32_t rank = is_chosen ? table_add(files, frame->file, size, NULL)
                                  : table_find(files, frame->file, size);
        if (rank != TABLE_ABSENT)
            places[(*count)++] =
                (struct place){frame->file, frame->line, row->self, row->total, rank, is_chosen};
    }
    qsort(places, *count, sizeof *places, by_file_then_line);
    table_free(files);
    tally_free(tally);
    return places;
}

struct listing {
    const struct profile *profile;
    struct source_file source;
    FILE *out;
    const struct place *next, *end; /* the places at or after the line being printed */
    bool has_if;                    /* a line with a share begins so */
};

static void put_line(struct listing *listing, uint64_t number)
{
    bool has_text = number > 0 && number <= listing->source.count;
    while (listing->next < listing->end && listing->next->line < number)
        listing->next++;
    bool has_share = listing->next < listing->end && listing->next->line == number;
    if (has_share)
        fprintf(listing->out, "%5.1f%% %5.1f%%",
                weight_percent(listing->profile, listing->next->self),
                weight_percent(listing->profile, listing->next->total));
    else if (has_text)
        fprintf(listing->out, "%13s", "");
    else
        return;
    char *shown = has_text ? source_file_shown(&listing->source, number) : alloc_string("");
    fprintf(listing->out, " %6ju%s%s\n", (uintmax_t)number, *shown ? "  " : "", shown);
    const char *first = shown + strspn(shown, " ");
    listing->has_if |=
        has_share && (text_starts_with(first, "if") || text_starts_with(first, "unless"));
    free(shown);
}

static bool is_perl(const struct profile *profile, const char *file)
{
    for (uint32_t i = 0; i < profile_frame_count(profile); i++)
        if (profile_frame(profile, i)->kind == PROFILE_PERL &&
            strcmp(profile_frame(profile, i)->file, file) == 0)
            return true;
    return false;
}

static void put_file(struct listing *listing, const char *root)
{
    const struct place *first = listing->next;
    char *problem = source_file_open(&listing->source, listing->profile, first->file, root);
    if (problem)
        fprintf(listing->out, "%s (%s)\n", first->file, problem);
    else
        fprintf(listing->out, "%s\n", first->file);
    free(problem);
    fprintf(listing->out, "%6s %6s %6s\n", "Self", "Total", "Line");
    uint64_t next = 0;
    for (const struct place *place = first; place < listing->end; place++) {
        if (!place->is_chosen)
            continue;
        uint64_t from = place->line > CONTEXT ? place->line - CONTEXT : 0;
        if (next && from > next)
            fprintf(listing->out, "%20s\n", "...");
        for (next = from > next ? from : next; next <= (uint64_t)place->line + CONTEXT; next++)
            put_line(listing, next);
    }
    if (listing->has_if && is_perl(listing->profile, first->file))
        fputs("An `if` also has the calls that end its one-statement branches, and before perl "
              "5.26 its `elsif`s.\n",
              listing->out);
    fputc('\n', listing->out);
    source_file_free(&listing->source);
}

bool text_has_source(const struct profile *profile)
{
    for (uint32_t i = 0; i < profile_frame_count(profile); i++)
        if (*profile_frame(profile, i)->file)
            return true;
    return false;
}

/* A folded file does not say, but with --lines some function is sure to be at two of them. */
static bool seems_to_have_lines(const struct profile *profile)
{
    struct table *functions = table_new(0);
    bool added = true;
    for (uint32_t i = 0; added && i < profile_frame_count(profile); i++) {
        const struct profile_frame *frame = profile_frame(profile, i);
        const char *key[] = {frame->name, frame->file};
        if (*frame->file)
            table_add(functions, key, sizeof key, &added);
    }
    table_free(functions);
    return !added || profile_has_lines(profile);
}

void text_source(const struct profile *profile, size_t top, const char *root, FILE *out)
{
    struct profile *renamed = profile_new();
    copy_renamed(renamed, profile, keep_place, NULL);
    struct profile *lines = copy_profile(renamed, cut_above_source, renamed);
    size_t count;
    struct place *places = find_places(lines, top, &count);
    heading_describe(profile, "", out);
    fputc('\n', out);
    for (size_t first = 0, end = 0; first < count; first = end) {
        while (end < count && places[end].file == places[first].file)
            end++;
        put_file(
            &(struct listing){
                .profile = profile, .out = out, .next = places + first, .end = places + end},
            root);
    }
    if (!seems_to_have_lines(profile))
        fputs("Unless it was recorded with --lines, a profile has only lines of definition.\n",
              out);
    free(places);
    profile_free(lines);
    profile_free(renamed);
}
