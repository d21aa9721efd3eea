#include "collapse/model/comments.h"

#include "collapse/base/alloc.h"
#include "collapse/base/table.h"
#include "collapse/base/text.h"
#include "collapse/model/heap_sizes.h"
#include "collapse/model/stalls.h"

#include <stdlib.h>
#include <string.h>

#define ROUNDED "Times are rounded to "
#define OUTDATED "Before filtering: "
#define PARTIAL "In some of the files: "
#define LEFT_OUT "Remarks that hold for only some of the files are left out."

enum {
    MOST_PARTIAL = 20
};

bool comments_hold_data(const char *text)
{
    return heap_sizes_is_comment(text) || stalls_is_comment(text);
}

bool comments_tell_of_filter(const char *text)
{
    return text_starts_with(text, COMMENTS_LIMITED) || text_starts_with(text, COMMENTS_FILTERED);
}

static bool tells_of_step(const char *text)
{
    return text_starts_with(text, ROUNDED);
}

void comments_tell_step(struct profile *profile, const char *remedy)
{
    if (!profile_events(profile)->doublings)
        return;
    char *text = alloc_format(ROUNDED "%.2f s, since there are so many samples. For 10 ms, %s.",
                              (double)events_step_ns(profile_events(profile)) / 1e9, remedy);
    profile_drop_comments(profile, tells_of_step);
    profile_comment(profile, text);
    free(text);
}

/* Empties the profile's comments into a set. */
static struct table *take_comments(struct profile *profile)
{
    struct table *taken = table_new(0);
    for (uint32_t i = 0; i < profile_comment_count(profile); i++) {
        const char *text = profile_comment_text(profile, i);
        table_add(taken, text, strlen(text), NULL);
    }
    profile_clear_comments(profile);
    return taken;
}

void comments_outdate(struct profile *profile)
{
    struct table *taken = take_comments(profile);
    for (uint32_t i = 0; i < table_count(taken); i++) {
        const char *text = table_key(taken, i, NULL);
        bool is_stale =
            strchr(text, '%') && !text_starts_with(text, OUTDATED) && !comments_hold_data(text);
        char *marked = alloc_format("%s%s", is_stale ? OUTDATED : "", text);
        profile_comment(profile, marked);
        free(marked);
    }
    table_free(taken);
}

static uint32_t count_partial(const struct profile *profile)
{
    uint32_t count = 0;
    for (uint32_t i = 0; i < profile_comment_count(profile); i++)
        count += text_starts_with(profile_comment_text(profile, i), PARTIAL);
    return count;
}

/* A warning in one period must outlive the sum of a day. A figure would mislead there. */
static bool keep_as_partial(struct profile *profile, const char *text)
{
    if (strpbrk(text, "0123456789") || strcmp(text, LEFT_OUT) == 0 ||
        count_partial(profile) >= MOST_PARTIAL)
        return false;
    char *marked = alloc_format("%s%s", text_starts_with(text, PARTIAL) ? "" : PARTIAL, text);
    profile_comment(profile, marked);
    free(marked);
    return true;
}

/* Gives the profile back what is true of the sum. False if that is not all. */
static bool keep_shared(struct profile *profile, const struct table *own, const struct table *other)
{
    bool is_whole = true;
    for (uint32_t i = 0; i < table_count(own); i++) {
        size_t size;
        const char *text = table_key(own, i, &size);
        if (comments_tell_of_filter(text) || text_starts_with(text, OUTDATED))
            is_whole = false;
        else if (comments_hold_data(text) || table_find(other, text, size) != TABLE_ABSENT)
            profile_comment(profile, text);
        else
            is_whole &= keep_as_partial(profile, text);
    }
    return is_whole;
}

void comments_share(struct profile *left, struct profile *right)
{
    struct table *of_left = take_comments(left), *of_right = take_comments(right);
    bool is_whole = keep_shared(left, of_left, of_right);
    is_whole &= keep_shared(right, of_right, of_left);
    if (!is_whole)
        profile_comment(left, LEFT_OUT);
    table_free(of_left);
    table_free(of_right);
}
