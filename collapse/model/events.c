#include "collapse/model/events.h"

#include "collapse/base/alloc.h"

#include <stdlib.h>

/* Times count steps of EVENTS_STEP_NS, however often the step has doubled. */
struct stored_event {
    uint64_t first, weight;
    uint32_t length, stack;
};

void events_release(struct events *events)
{
    free(events->items);
    *events = (struct events){.most = events->most};
}

size_t events_count(const struct events *events)
{
    return events->count;
}

struct event events_at(const struct events *events, size_t number)
{
    const struct stored_event *item = &events->items[number];
    return (struct event){item->stack, item->first * EVENTS_STEP_NS, item->length * EVENTS_STEP_NS,
                          item->weight};
}

uint64_t events_step_ns(const struct events *events)
{
    return EVENTS_STEP_NS << events->doublings;
}

static uint64_t least(uint64_t left, uint64_t right)
{
    return left < right ? left : right;
}

/* Each end of a span goes to the nearest step. What is then no longer than one goes to the step of
 * its middle. */
static struct stored_event rounded(struct event event, unsigned doublings)
{
    uint64_t time_ns = least(event.time_ns, EVENTS_LAST_NS),
             half_ns = EVENTS_STEP_NS << doublings >> 1;
    uint64_t span_ns = time_ns ? least(event.span_ns, INT32_MAX * EVENTS_STEP_NS) : 0;
    uint64_t first = (time_ns + half_ns) / EVENTS_STEP_NS >> doublings;
    uint64_t length = ((time_ns + span_ns + half_ns) / EVENTS_STEP_NS >> doublings) - first;
    if (length <= 1) {
        first = (time_ns + span_ns / 2) / EVENTS_STEP_NS >> doublings;
        length = 0;
    }
    return (struct stored_event){first << doublings, event.weight, (uint32_t)(length << doublings),
                                 event.stack};
}

static bool coincide(const struct stored_event *left, const struct stored_event *right)
{
    return left->first == right->first && left->length == right->length &&
           left->stack == right->stack;
}

/* Rounds every event again, and adds each to the first that it then coincides with. A table of
 * collapse/base would take several times the memory of the events. */
static void join(struct events *events, unsigned doublings)
{
    const uint64_t spread = 0x9e3779b97f4a7c15U;
    size_t kept = 0, slot_count = 2 * events->count + 1;
    uint32_t *plus_one = alloc_zeroed(slot_count, sizeof *plus_one);
    events->doublings = doublings;
    for (size_t i = 0; i < events->count; i++) {
        struct stored_event item = rounded(events_at(events, i), doublings);
        uint64_t hash = ((item.first * spread + item.length) * spread + item.stack) * spread;
        size_t slot = (size_t)((__uint128_t)hash * slot_count >> 64);
        while (plus_one[slot] && !coincide(&events->items[plus_one[slot] - 1], &item))
            slot = slot + 1 < slot_count ? slot + 1 : 0;
        if (plus_one[slot]) {
            events->items[plus_one[slot] - 1].weight += item.weight;
        } else {
            events->items[kept++] = item;
            plus_one[slot] = (uint32_t)kept;
        }
    }
    events->count = kept;
    free(plus_one);
}

/* No step can bring the events below one for each stack, so the bound rises with the stacks. */
static void make_room(struct events *events)
{
    const size_t per_stack = 4;
    size_t bound = events->most ? events->most : EVENTS_MOST, most = bound;
    for (size_t i = 0; events->count >= bound && i < events->count; i++)
        if (most < per_stack * (events->items[i].stack + 1UL))
            most = per_stack * (events->items[i].stack + 1UL);
    if (events->count >= most) {
        join(events, events->doublings);
        while (events->count > most - most / 4 && events->doublings < EVENTS_MOST_DOUBLINGS)
            join(events, events->doublings + 1);
        if (events->count <= most - most / 4)
            return;
    }
    size_t room = 0, wanted = 2 * events->count + 64;
    if (events->count < most)
        wanted = least(wanted, most > bound ? most + most / 4 : most);
    events->items = alloc_grow(events->items, &room, wanted, sizeof *events->items);
    events->capacity = room;
}

void events_add(struct events *events, struct event event)
{
    if (!event.weight)
        return;
    if (events->count == events->capacity)
        make_room(events);
    struct stored_event item = rounded(event, events->doublings);
    events->items[events->count++] = item;
    events->has_times |= item.first != 0;
}

uint64_t *events_totals(const struct events *events, size_t stack_count)
{
    uint64_t *totals = alloc_zeroed(stack_count, sizeof *totals);
    for (size_t i = 0; i < events->count; i++)
        totals[events->items[i].stack] += events->items[i].weight;
    return totals;
}

static uint64_t part_of(uint64_t amount, uint64_t part, uint64_t whole)
{
    return (uint64_t)((__uint128_t)amount * part / whole);
}

void events_clip(struct events *events, uint64_t from_ns, uint64_t to_ns)
{
    uint64_t from = from_ns / EVENTS_STEP_NS, to = to_ns / EVENTS_STEP_NS;
    size_t kept = 0;
    for (size_t i = 0; i < events->count; i++) {
        struct stored_event item = events->items[i];
        uint64_t length = item.length ? item.length : 1;
        uint64_t first = item.first > from ? item.first : from,
                 end = least(item.first + length, to);
        if (!item.first || first >= end)
            continue;
        item.weight = part_of(item.weight, end - item.first, length) -
                      part_of(item.weight, first - item.first, length);
        item.length = end - first > UINT64_C(1) << events->doublings ? (uint32_t)(end - first) : 0;
        item.first = first;
        if (item.weight)
            events->items[kept++] = item;
    }
    events->count = kept;
}

void events_transfer(struct events *into, const struct events *from,
                     const struct events_move *moves, size_t move_count)
{
    uint64_t *totals = events_totals(from, move_count);
    uint64_t *passed = alloc_zeroed(move_count, sizeof *passed);
    if (into->doublings < from->doublings)
        join(into, from->doublings);
    for (size_t i = 0; i < move_count; i++)
        if (!totals[i])
            events_add(into, (struct event){moves[i].stack, .weight = moves[i].weight});
    for (size_t i = 0; i < from->count; i++) {
        struct event event = events_at(from, i);
        uint64_t weight = moves[event.stack].weight, total = totals[event.stack];
        if (weight != total) {
            uint64_t before = passed[event.stack];
            passed[event.stack] += event.weight;
            event.weight =
                part_of(weight, before + event.weight, total) - part_of(weight, before, total);
        }
        event.stack = moves[event.stack].stack;
        events_add(into, event);
    }
    free(totals);
    free(passed);
}
