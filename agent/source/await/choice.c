/* A server that makes a coroutine for each request has a few that wait among thousands that are
 * dead and not yet freed. Those few are the newest, or they have lasted. So the roster is split
 * into groups by age and by what the last search saw, and each group gets a part of the
 * poll. That depends only on the past, and so bends no share. */
#include "agent/source/await/choice.h"

#include "collapse/base/table.h"

#include <stdlib.h>

enum {
    YOUNGEST = 64,
    GROWTH = 4, /* from one group's oldest age to the next's */
    MOST_GROUPS = 6,
};

/* Ages among the young; or else places among the entries. */
struct group {
    uint32_t first, size;
    bool is_young;
};

static bool is_young(const struct roster *roster, const struct roster_entry *entry)
{
    return entry->birth && roster->births - entry->birth < ROSTER_YOUNG && !entry->was_waiting;
}

/* NULL if the place is empty, or if its entry belongs to another group. */
static struct roster_entry *entry_at(const struct roster *roster, const struct group *group,
                                     uint32_t place)
{
    if (!group->is_young) {
        struct roster_entry *entry = table_value(roster->entries, place);
        return is_young(roster, entry) ? NULL : entry;
    }
    uint64_t birth = roster->births - place;
    struct roster_entry *entry = roster_find(roster, roster->young[birth % ROSTER_YOUNG]);
    return entry && entry->birth == birth && is_young(roster, entry) ? entry : NULL;
}

static int by_size(const void *left, const void *right)
{
    const struct group *one = left, *other = right;
    return (one->size > other->size) - (one->size < other->size);
}

/* Takes one at random from each of `count` equal runs. */
static uint32_t choose_in(const struct roster *roster, const struct group *group, uint32_t count,
                          struct choice *chosen)
{
    uint32_t taken = 0;
    double run = (double)group->size / count;
    for (uint32_t i = 0; i < count; i++) {
        uint32_t place = count == group->size ? i : (uint32_t)((i + drand48()) * run) % group->size;
        struct roster_entry *entry = entry_at(roster, group, group->first + place);
        if (entry && entry->module)
            chosen[taken++] = (struct choice){entry, run};
    }
    return taken;
}

/* The first group's: half of what is left is shared equally, and half by size. */
static uint32_t part_of(const struct group *groups, uint32_t count, uint32_t left)
{
    uint64_t total = 0;
    for (uint32_t i = 0; i < count; i++)
        total += groups[i].size;
    if (!groups->size)
        return 0;
    uint32_t part = (left / count + (uint32_t)(left * (uint64_t)groups->size / total) + 1) / 2;
    part = part < left - (count - 1) ? part : left - (count - 1);
    return part < groups->size ? part : groups->size;
}

uint32_t choice_from_roster(const struct roster *roster, uint32_t most, struct choice *chosen)
{
    uint32_t total = table_count(roster->entries), count = 0, taken = 0;
    if (total <= most) {
        for (; count < total; count++)
            chosen[count] = (struct choice){table_value(roster->entries, count), 1};
        return count;
    }
    struct group groups[MOST_GROUPS] = {{0, roster->lasting, false},
                                        {roster->lasting, total - roster->lasting, false}};
    count = 2;
    for (uint32_t age = 0, end = YOUNGEST; age < ROSTER_YOUNG && age < roster->births;
         age = end, end *= GROWTH)
        groups[count++] = (struct group){
            age, (end < roster->births ? end : (uint32_t)roster->births) - age, true};
    qsort(groups, count, sizeof *groups, by_size);
    for (uint32_t i = 0, left = most; i < count; i++) {
        uint32_t part = part_of(groups + i, count - i, left);
        taken += part ? choose_in(roster, &groups[i], part, chosen + taken) : 0;
        left -= part;
    }
    return taken;
}

/* One at random from each of `most` equal parts of the weight. */
void choice_thin(struct choice *chosen, uint32_t count, uint32_t most)
{
    double total = 0, passed = 0, mark = drand48();
    if (count <= most)
        return;
    for (uint32_t i = 0; i < count; i++)
        total += chosen[i].weight;
    for (uint32_t i = 0, part = 0; i < count; i++) {
        passed += chosen[i].weight * most / total;
        chosen[i].weight = 0;
        for (; part < most && (mark < passed || i + 1 == count); mark = ++part + drand48())
            chosen[i].weight += total / most;
    }
}
