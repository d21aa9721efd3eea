#include "preload/signal/backlog.h"

#include "preload/signal/process.h"

/* In units. */
enum {
    MOST_SLACK = 8,
    CLAIMS_PER_SLACK = 64, /* so the slack is a small part of the time that was claimed */
    LONGEST_WAIT = 8,      /* for a tick to come by */
    MOST_OVERDRAFT = 2,    /* a thread's two events may both have just fired */
    SIGMAS = 3,
};

#define LOAD(field) atomic_load_explicit(&backlog->field, memory_order_relaxed)
#define ADD(field, amount) atomic_fetch_add_explicit(&backlog->field, amount, memory_order_relaxed)

static int64_t unit(void)
{
    return (int64_t)process.unit_ns;
}

/* So much may be owed or advanced, so that most ticks weigh just what they stand for. */
static int64_t slack(const struct backlog *backlog)
{
    uint32_t units = 1 + LOAD(claims) / CLAIMS_PER_SLACK;
    return unit() * (units < MOST_SLACK ? units : MOST_SLACK);
}

static int64_t square_root(uint32_t number)
{
    uint32_t root = 0;
    for (uint32_t bit = 1u << 15; bit; bit >>= 1)
        if ((root | bit) * (root | bit) <= number)
            root |= bit;
    return root;
}

static int64_t clamp(int64_t value, int64_t least, int64_t most)
{
    return value < least ? least : value > most ? most : value;
}

uint64_t backlog_add(struct backlog *backlog, int64_t time_ns)
{
    int64_t excess = ADD(owed_ns, time_ns);
    excess = clamp(excess, -INT64_MAX / 4, INT64_MAX / 4) + time_ns;
    /* One long system call is owed until the signal that follows it. */
    excess -= slack(backlog) + LONGEST_WAIT * unit() + (time_ns > 0 ? time_ns : 0);
    if (excess <= 0)
        return 0;
    ADD(owed_ns, -excess);
    return (uint64_t)excess;
}

uint64_t backlog_claim(struct backlog *backlog, uint64_t fair_ns, uint64_t dice)
{
    int64_t fair = (int64_t)fair_ns, period = (int64_t)process.period_ns;
    int64_t chance = unit() * (1 + SIGMAS * square_root(ADD(claims, 1) + 1));
    int64_t owed = clamp(LOAD(owed_ns), -INT64_MAX / 4, INT64_MAX / 4);
    int64_t extra = clamp(LOAD(extra_ns), -chance, chance);
    int64_t amount = clamp(fair, owed - slack(backlog), owed + slack(backlog));
    amount = clamp(amount, 0, fair + chance - extra);
    int64_t weight = (amount + (int64_t)(dice % process.period_ns)) / period;
    ADD(owed_ns, -weight * period);
    atomic_store_explicit(&backlog->extra_ns, extra + amount - fair, memory_order_relaxed);
    return (uint64_t)weight;
}

uint8_t backlog_credit(const struct backlog *backlog)
{
    int64_t period = (int64_t)process.period_ns;
    int64_t room = LOAD(owed_ns) + slack(backlog) + (MOST_OVERDRAFT + 1) * period;
    return (uint8_t)clamp(room / period, 0, UINT8_MAX);
}
