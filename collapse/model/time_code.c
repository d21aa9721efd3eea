#include "collapse/model/time_code.h"

#include "collapse/base/alloc.h"
#include "collapse/base/table.h"
#include "collapse/model/range_coder.h"

#include <endian.h>
#include <stdlib.h>
#include <string.h>
#include <zlib.h>

enum {
    GAP_KINDS = 3,
    MOST_READ = 8 * EVENTS_MOST,
};

/* Numbers, grouped by lane and otherwise in order. */
struct grouping {
    uint32_t *numbers;
    uint32_t *ends; /* of each lane's */
};

/* An event as it is coded. Step 0 is no time, and step 1 is time_code.first_step. */
struct entry {
    uint64_t step, length, amount;
    uint32_t place; /* of its sample, among those of the lane */
};

struct coding {
    const struct time_code *code;
    struct range_coder coder;
    uint32_t lane_count;
    struct grouping samples;

    /* Of the lane in hand. What is left of each sample is at a leaf of this tree, whose root is
     * node 1. Node N holds the sum of 2N and 2N + 1. */
    uint64_t *left;
    const uint32_t *members;
    uint32_t member_count;
    uint64_t step, gap;

    uint64_t usual_amounts[2]; /* of the last event of one step, and of the last span */
    struct number_odds gaps[GAP_KINDS], lengths, amounts[2];
    struct bit_odds is_usual[2];
};

uint32_t time_code_lane(struct table *lanes, struct labels labels)
{
    const char *tid = labels_value(labels, LABEL_TID);
    return table_add(lanes, tid, strlen(tid), NULL);
}

uint32_t time_code_checksum(const struct time_code *code)
{
    uLong sum = 0;
    for (uint32_t i = 0; i < code->sample_count; i++) {
        uint64_t words[] = {htole64(code->samples[i].lane), htole64(code->samples[i].amount)};
        sum = crc32(sum, (const Bytef *)words, sizeof words);
    }
    return (uint32_t)sum;
}

/* Of the events, or without them of the samples. */
static struct grouping group(const struct coding *coding, const struct events *events)
{
    const struct time_code_sample *samples = coding->code->samples;
    uint32_t count = events ? (uint32_t)events_count(events) : coding->code->sample_count;
    struct grouping grouping = {alloc_zeroed(count, sizeof(uint32_t)),
                                alloc_zeroed(coding->lane_count + 1UL, sizeof(uint32_t))};
    for (uint32_t i = 0; i < count; i++)
        grouping.ends[samples[events ? events_at(events, i).stack : i].lane + 1]++;
    for (uint32_t lane = 1; lane < coding->lane_count; lane++)
        grouping.ends[lane] += grouping.ends[lane - 1];
    for (uint32_t i = 0; i < count; i++)
        grouping.numbers[grouping.ends[samples[events ? events_at(events, i).stack : i].lane]++] =
            i;
    return grouping;
}

static uint32_t *numbers_of(const struct grouping *grouping, uint32_t lane, uint32_t *count)
{
    uint32_t first = lane ? grouping->ends[lane - 1] : 0;
    *count = grouping->ends[lane] - first;
    return grouping->numbers + first;
}

static struct coding coding_new(const struct time_code *code, struct range_coder coder)
{
    struct coding coding = {.code = code, .coder = coder, .usual_amounts = {1, 1}};
    for (uint32_t i = 0; i < code->sample_count; i++)
        if (code->samples[i].lane >= coding.lane_count)
            coding.lane_count = code->samples[i].lane + 1;
    coding.samples = group(&coding, NULL);
    coding.left = alloc_zeroed(2 * (code->sample_count + 1UL), sizeof *coding.left);
    return coding;
}

static void coding_free(struct coding *coding)
{
    free(coding->samples.numbers);
    free(coding->samples.ends);
    free(coding->left);
}

static void begin_lane(struct coding *coding, uint32_t lane)
{
    coding->members = numbers_of(&coding->samples, lane, &coding->member_count);
    size_t count = coding->member_count;
    for (size_t i = 0; i < count; i++)
        coding->left[count + i] = coding->code->samples[coding->members[i]].amount;
    for (size_t node = count; node-- > 1;)
        coding->left[node] = coding->left[2 * node] + coding->left[2 * node + 1];
    coding->step = coding->gap = 0;
}

/* Returns the leaf. */
static size_t code_sample(struct coding *coding, uint32_t place)
{
    size_t leaf = coding->member_count + (size_t)place, node = 1;
    for (int below = 63 - __builtin_clzll(leaf); node < coding->member_count; below--)
        node =
            2 * node + range_coder_share(&coding->coder, coding->left[2 * node + 1],
                                         coding->left[node], below > 0 && leaf >> (below - 1) & 1);
    return node;
}

/* Writes the entry, or reads it. False if what was read cannot be. */
static bool code_entry(struct coding *coding, struct entry *entry)
{
    struct range_coder *coder = &coding->coder;
    coding->gap = range_coder_number(
        coder, &coding->gaps[coding->gap < GAP_KINDS ? coding->gap : GAP_KINDS - 1],
        entry->step - coding->step);
    entry->step = coding->step += coding->gap;
    entry->length = range_coder_number(coder, &coding->lengths, entry->length);
    size_t leaf = code_sample(coding, entry->place), kind = entry->length > 0;
    entry->place = (uint32_t)(leaf - coding->member_count);
    uint64_t *usual = &coding->usual_amounts[kind];
    if (!range_coder_bit(coder, &coding->is_usual[kind], entry->amount == *usual))
        *usual = range_coder_number(coder, &coding->amounts[kind], entry->amount);
    entry->amount = *usual;
    if (!entry->amount || entry->amount > coding->left[leaf] || coder->has_run_out)
        return false;
    for (size_t node = leaf; node; node /= 2)
        coding->left[node] -= entry->amount;
    return true;
}

static int by_time(const void *left_number, const void *right_number, void *events)
{
    uint32_t left = *(const uint32_t *)left_number, right = *(const uint32_t *)right_number;
    uint64_t left_ns = events_at(events, left).time_ns, right_ns = events_at(events, right).time_ns;
    return left_ns != right_ns ? (left_ns > right_ns) - (left_ns < right_ns)
                               : (left > right) - (left < right);
}

/* A thread's CPU samples are in order already. */
static void sort_by_time(uint32_t *numbers, uint32_t count, const struct events *events)
{
    uint32_t sorted = 1;
    while (sorted < count && by_time(&numbers[sorted - 1], &numbers[sorted], (void *)events) < 0)
        sorted++;
    if (sorted < count)
        qsort_r(numbers, count, sizeof *numbers, by_time, (void *)events);
}

static uint64_t earliest_ns(const struct events *events)
{
    uint64_t earliest = EVENTS_LAST_NS;
    for (size_t i = 0; i < events_count(events); i++) {
        uint64_t time_ns = events_at(events, i).time_ns;
        earliest = time_ns && time_ns < earliest ? time_ns : earliest;
    }
    return earliest;
}

struct buffer time_code_write(struct time_code *code, const struct events *events)
{
    struct buffer bytes = {0};
    uint64_t step_ns = events_step_ns(events);
    code->first_step = earliest_ns(events) / step_ns;
    code->doublings = events->doublings;
    struct coding coding = coding_new(code, range_coder_writing(&bytes));
    struct grouping grouping = group(&coding, events);
    uint32_t *places = alloc_zeroed(code->sample_count, sizeof *places);
    for (uint32_t lane = 0, count; lane < coding.lane_count; lane++) {
        begin_lane(&coding, lane);
        for (uint32_t i = 0; i < coding.member_count; i++)
            places[coding.members[i]] = i;
        uint32_t *numbers = numbers_of(&grouping, lane, &count);
        sort_by_time(numbers, count, events);
        for (uint32_t i = 0; i < count; i++) {
            struct event event = events_at(events, numbers[i]);
            code_entry(
                &coding,
                &(struct entry){event.time_ns ? event.time_ns / step_ns - code->first_step + 1 : 0,
                                event.span_ns / step_ns, event.weight, places[event.stack]});
        }
    }
    range_coder_finish(&coding.coder);
    free(places);
    free(grouping.numbers);
    free(grouping.ends);
    coding_free(&coding);
    return bytes;
}

bool time_code_read(const struct time_code *code, struct span bytes, struct events *events)
{
    if (code->doublings > EVENTS_MOST_DOUBLINGS)
        return false;
    events->doublings = code->doublings;
    uint64_t step_ns = events_step_ns(events), last_step = EVENTS_LAST_NS / step_ns, count = 0;
    struct coding coding = coding_new(code, range_coder_reading(bytes));
    bool is_good = code->first_step <= last_step;
    for (uint32_t lane = 0; is_good && lane < coding.lane_count; lane++) {
        for (begin_lane(&coding, lane); is_good && coding.left[1];) {
            struct entry entry = {0};
            is_good = code_entry(&coding, &entry) && ++count <= MOST_READ &&
                      entry.step <= last_step - code->first_step + 1 && entry.length <= last_step;
            if (is_good)
                events_add(
                    events,
                    (struct event){coding.members[entry.place],
                                   entry.step ? (code->first_step + entry.step - 1) * step_ns : 0,
                                   entry.length * step_ns, entry.amount});
        }
    }
    coding_free(&coding);
    return is_good;
}
