#include "agent/source/signal/lockstep.h"

#include <math.h>
#include <string.h>

enum {
    FEWEST_SAMPLES = 24,
    LONGEST_ROUND = 1000, /* in ticks */
    NEARBY = 101,
    /* Ticks that meet a round at more points than this err by 2 percentage points at most. */
    MOST_POINTS = 25,
};

/* In standard errors. Hundreds of rounds are tried, in windows without end. */
#define REPEAT_SIGMAS 15
#define NEARBY_SIGMAS 5
#define CLOCK_SIGMAS 5
#define CLOCK_TOLERANCE 0.05

/* Shares of the ticks' weight. With events, ticks place only the time in the kernel. */
#define LEAST_READING_CLOCK_IN_KERNEL 0.25
#define LEAST_READING_CLOCK 0.005

static void mix_in(struct lockstep_mixing *mixing, uint32_t tid, uint8_t kind)
{
    uint8_t *last = &mixing->last[tid % LOCKSTEP_THREADS];
    mixing->counts[kind]++;
    mixing->pairs += *last != 0;
    mixing->changes += *last && *last != kind + 1;
    *last = (uint8_t)(kind + 1);
}

/* Two functions of one kind would look like a program that never changes. So they share kinds only
 * once there are too many. */
static uint8_t kind_of(struct lockstep *window, uint64_t function)
{
    for (uint32_t kind = 0; kind < LOCKSTEP_KINDS; kind++) {
        if (kind == window->kind_count)
            window->functions[window->kind_count++] = function;
        if (window->functions[kind] == function)
            return (uint8_t)kind;
    }
    return (uint8_t)((function >> 32) % LOCKSTEP_KINDS);
}

bool lockstep_add(struct lockstep *window, const struct lockstep_sample *sample)
{
    uint8_t kind = kind_of(window, sample->function);
    mix_in(sample->is_at_tick ? &window->at_ticks : &window->at_events, sample->tid, kind);
    if (!sample->is_at_tick) {
        window->event_weight += sample->weight;
        return false;
    }
    window->tick_weight += sample->weight;
    window->clock_weight += sample->is_reading_clock ? sample->weight : 0;
    window->ticks[window->count++] = (struct lockstep_tick){sample->tick, kind};
    return window->count == LOCKSTEP_WINDOW;
}

/* Whether samples change about as often as independent ones would. */
static bool is_mixed(const struct lockstep_mixing *mixing)
{
    double total = 0, squares = 0;
    for (size_t i = 0; i < LOCKSTEP_KINDS; i++) {
        total += mixing->counts[i];
        squares += (double)mixing->counts[i] * mixing->counts[i];
    }
    double chance = total > 0 ? 1 - squares / (total * total) : 0;
    return chance >= 0.1 && mixing->changes >= chance * mixing->pairs / 2;
}

/* Pairs of samples at the same point of a round, and those of them that are of one kind. */
struct pairs {
    double all, alike;
    uint32_t points;
};

static struct pairs count_pairs(const struct lockstep *window, uint32_t round)
{
    uint8_t place[LONGEST_ROUND];
    uint16_t counts[MOST_POINTS + 1][1 + LOCKSTEP_KINDS] = {{0}};
    struct pairs pairs = {0};
    memset(place, 0, round);
    for (const struct lockstep_tick *at = window->ticks; at < window->ticks + window->count; at++) {
        uint8_t *point = &place[at->tick % round];
        if (!*point && ++pairs.points > MOST_POINTS)
            break;
        *point = *point ? *point : (uint8_t)pairs.points;
        pairs.all += counts[*point][0]++;
        pairs.alike += counts[*point][1 + at->kind]++;
    }
    return pairs;
}

static bool exceeds_chance(double found, double expected)
{
    return found > expected + REPEAT_SIGMAS * sqrt(expected);
}

static bool repeats(const struct lockstep *window, uint32_t tick_rate, bool sleeps)
{
    struct pairs any = count_pairs(window, 1);
    for (uint32_t round = 2; round <= tick_rate && round <= LONGEST_ROUND; round++) {
        struct pairs same = count_pairs(window, round);
        if (same.points <= MOST_POINTS &&
            ((sleeps && exceeds_chance(same.all, any.all / round)) ||
             exceeds_chance(same.alike, same.all * any.alike / any.all)))
            return true;
    }
    return false;
}

/* A round that CPU time paces slips against the tick whenever the thread loses the CPU, so it
 * repeats only for a while. */
static bool repeats_nearby(const struct lockstep *window)
{
    struct pairs by_distance[NEARBY] = {{0}}, any = {0};
    for (uint32_t i = 0; i < window->count; i++) {
        for (uint32_t k = 0; k < i; k++) {
            uint64_t distance = window->ticks[i].tick - window->ticks[k].tick;
            if (distance >= NEARBY)
                continue;
            bool is_alike = window->ticks[i].kind == window->ticks[k].kind;
            by_distance[distance].all++, any.all++;
            by_distance[distance].alike += is_alike, any.alike += is_alike;
        }
    }
    for (uint32_t round = 2; round <= MOST_POINTS && any.all > 0; round++) {
        double chance = any.alike / any.all, all = 0, alike = 0;
        for (uint32_t distance = round; distance < NEARBY; distance += round) {
            all += by_distance[distance].all;
            alike += by_distance[distance].alike;
        }
        if (alike > chance * all + NEARBY_SIGMAS * sqrt(chance * (1 - chance) * all))
            return true;
    }
    return false;
}

bool lockstep_shows_in_samples(const struct lockstep *window, uint32_t tick_rate, bool sleeps)
{
    if (window->count < FEWEST_SAMPLES)
        return false;
    /* Where there are events, those show whether the program does change. */
    bool has_events = window->at_events.pairs >= FEWEST_SAMPLES;
    double least = has_events ? LEAST_READING_CLOCK_IN_KERNEL : LEAST_READING_CLOCK;
    bool polls = window->clock_weight > 1 &&
                 (double)window->clock_weight >= least * (double)window->tick_weight;
    return repeats(window, tick_rate, sleeps) || (polls && repeats_nearby(window)) ||
           (polls && !is_mixed(&window->at_ticks) && (!has_events || is_mixed(&window->at_events)));
}

bool lockstep_is_in_doubt(const struct lockstep *window, uint32_t tick_rate, bool sleeps)
{
    return window->at_events.pairs >= FEWEST_SAMPLES && is_mixed(&window->at_events) &&
           (sleeps || window->count < LOCKSTEP_WINDOW / 2 ||
            lockstep_shows_in_samples(window, tick_rate, sleeps));
}

bool lockstep_shows_in_clocks(uint64_t used_ns, uint64_t ticked_ns, uint64_t tick_ns)
{
    double used = (double)used_ns, tick = (double)tick_ns;
    return fabs((double)ticked_ns - used) >
           CLOCK_SIGMAS * sqrt(tick * (used + tick)) + CLOCK_TOLERANCE * used;
}
