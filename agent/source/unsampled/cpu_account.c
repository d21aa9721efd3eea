/* Each live process has an account of its own. One that has been waited for is in its parent's
 * figure for children, along with all that came and went unseen, so those share one account. */
#include "agent/source/unsampled/cpu_account.h"

#include "agent/os/cpu_clocks.h"
#include "agent/os/proc.h"
#include "agent/os/threads.h"
#include "agent/session/samples.h"
#include "collapse/base/alloc.h"
#include "preload/wire/schedule.h"

#include <stdlib.h>
#include <string.h>
#include <sys/param.h>
#include <unistd.h>

#define READING_INTERVAL (2 * SECOND)
/* At first, and while io_uring has workers, whose time is known only while they live. */
#define SHORT_INTERVAL (100 * MILLISECOND)

enum {
    /* A gap of less than one part in so many is left for later: it may be only rounding. */
    TOLERANCE = 50,
    /* So many periods of a running process may yet be claimed by its next samples. */
    CLAIMABLE = 10,
};

struct account {
    pid_t pid;
    struct cpu_clocks clocks; /* the last reading */
    /* How much of `used_ns` and of `children_ns` is in the profile, or came before it. */
    uint64_t own_covered_ns, children_covered_ns;
    uint64_t seen_ns;            /* when it was last read, on the clock of clock_now */
    uint64_t earlier_gaps_ns[2]; /* its own and its children's, as the last settlement left them */
    uint64_t workers_ns,
        workers_open_ns;               /* io_uring's: the last reading, and their part of the gap */
    char sampled_as[THREAD_NAME_SIZE]; /* its name when the library last spoke in it; or empty */
    bool is_gone;
};

struct accounts {
    struct wakeup wakeup;
    struct account *items; /* parents before their children */
    size_t count, capacity;
    uint64_t period_ns, began_ns;
    uint64_t reserve_ns;            /* left open in each account by this settlement */
    uint64_t booked_ns, settled_ns; /* when that was last done */
    uint64_t sampled_ns;            /* since the last settlement */
    bool counts_children, has_settled_in_full;
    /* Covered in the accounts of processes that are gone, and yet to show in a parent's figure. */
    uint64_t inherited_ns, inherited_earlier_ns;
};

static struct account *find(struct accounts *self, pid_t pid)
{
    for (size_t i = self->count; i-- > 0;)
        if (self->items[i].pid == pid)
            return &self->items[i];
    return NULL;
}

static void follow(void *state, pid_t pid)
{
    struct accounts *self = state;
    struct account account = {.pid = pid, .seen_ns = clock_now()};
    const struct account *known = find(self, pid);
    if ((known && !known->is_gone) || !cpu_clocks_read(pid, &account.clocks))
        return;
    if (!self->wakeup.session->options.command && account.clocks.began_ns < self->began_ns) {
        account.own_covered_ns = account.clocks.used_ns;
        account.children_covered_ns = account.clocks.children_ns;
        account.workers_ns = threads_kernel_workers_time(pid);
    }
    self->items = alloc_grow(self->items, &self->capacity, self->count + 1, sizeof *self->items);
    self->items[self->count++] = account;
}

static void observe(void *state, struct program *program, struct sample *sample)
{
    struct accounts *self = state;
    const struct program_identity *identity = &program->identity;
    struct account *account = find(self, identity->pid);
    self->sampled_ns += sample->weight * self->period_ns;
    if (!account) {
        self->inherited_ns += sample->weight * self->period_ns;
        return;
    }
    account->own_covered_ns += sample->weight * self->period_ns;
    strncpy(account->sampled_as, identity->name, sizeof account->sampled_as - 1);
}

/* Some never announce themselves: a static program, or one with a cleared environment. */
static void find_children(struct accounts *self, pid_t parent)
{
    struct pid_list children = {0};
    proc_children(parent, &children);
    for (size_t i = 0; i < children.count; i++)
        if (children.ids[i] != getpid())
            follow(self, children.ids[i]);
    free(children.ids);
}

static uint64_t less(uint64_t amount, uint64_t part)
{
    return amount > part ? amount - part : 0;
}

static void read_one(struct account *account)
{
    struct cpu_clocks now;
    account->is_gone = account->is_gone || !cpu_clocks_read(account->pid, &now) ||
                       now.began_ns != account->clocks.began_ns;
    if (account->is_gone)
        return;
    account->clocks = now;
    account->seen_ns = clock_now();
    uint64_t workers_ns = threads_kernel_workers_time(account->pid);
    account->workers_open_ns += less(workers_ns, account->workers_ns);
    account->workers_ns = workers_ns;
}

/* If the first process is killed, its parent may wait for it before we can look again. */
static void read_first(void *state)
{
    struct accounts *self = state;
    if (self->count)
        read_one(self->items);
    uint64_t age_ns = clock_read(CLOCK_BOOTTIME) - self->began_ns;
    bool has_workers = self->count && self->items->workers_ns;
    self->wakeup.due_ns =
        clock_now() + (has_workers ? SHORT_INTERVAL : MIN(age_ns, READING_INTERVAL));
}

/* In this order, a child that is waited for meanwhile is never counted twice. */
static void read_all(void *state)
{
    struct accounts *self = state;
    for (size_t i = 0; i < self->count; i++) {
        read_one(&self->items[i]);
        if (self->counts_children && !self->items[i].is_gone)
            find_children(self, self->items[i].pid);
    }
}

/* Takes what samples in its late children have covered off a process's figure for those. */
static void inherit(struct accounts *self, struct account *account)
{
    uint64_t open_ns = less(account->clocks.children_ns, account->children_covered_ns);
    uint64_t taken_ns = open_ns < self->inherited_ns ? open_ns : self->inherited_ns;
    account->children_covered_ns += taken_ns;
    self->inherited_ns -= taken_ns;
    self->inherited_earlier_ns = less(self->inherited_earlier_ns, taken_ns);
}

static uint64_t own_gap(const struct accounts *self, const struct account *account)
{
    return less(account->clocks.used_ns, account->own_covered_ns + self->reserve_ns);
}

static uint64_t children_gap(const struct accounts *self, const struct account *account)
{
    return self->counts_children ? less(account->clocks.children_ns, account->children_covered_ns)
                                 : 0;
}

/* A process that is gone may be in its parent's figure. Without one, its last reading stands. */
static bool is_open(const struct accounts *self, const struct account *account)
{
    return !account->is_gone || !self->counts_children || account == self->items;
}

static void add_gap(const struct accounts *self, const struct account *account,
                    enum unsampled_cause cause, uint64_t weight, struct time_range when)
{
    uint64_t born_ns =
        less(clock_now(), less(clock_read(CLOCK_BOOTTIME), account->clocks.began_ns));
    when.from_ns = when.from_ns > born_ns ? when.from_ns : born_ns;
    when.from_ns = when.from_ns < when.to_ns ? when.from_ns : when.to_ns;
    if (weight)
        samples_add_unsampled(self->wakeup.session, account->pid, account->clocks.name, cause,
                              weight, when);
}

/* Rounds the running sum, so that many small gaps add up. What was open at the last settlement is
 * spread over the time before that, and the rest over the time since. */
static void book(struct accounts *self, struct account *account, enum unsampled_cause cause,
                 uint64_t gap_ns, uint64_t *sum_ns)
{
    uint64_t before = *sum_ns / self->period_ns;
    uint64_t weight = (*sum_ns += gap_ns) / self->period_ns - before;
    uint64_t recent =
        less(weight, account->earlier_gaps_ns[cause == UNSAMPLED_CHILDREN] / self->period_ns);
    add_gap(self, account, cause, weight - recent,
            (struct time_range){self->booked_ns, self->settled_ns});
    add_gap(self, account, cause, recent, (struct time_range){self->settled_ns, account->seen_ns});
    *(cause == UNSAMPLED_CHILDREN ? &account->children_covered_ns : &account->own_covered_ns) +=
        weight * self->period_ns;
}

/* Returns the part of a period that is left over. */
static uint64_t book_all(struct accounts *self)
{
    uint64_t sum_ns = 0;
    for (struct account *account = self->items; account < self->items + self->count; account++) {
        if (!is_open(self, account))
            continue;
        bool has_library = strcmp(account->sampled_as, account->clocks.name) == 0;
        book(self, account, UNSAMPLED_IO_URING,
             MIN(account->workers_open_ns, own_gap(self, account)), &sum_ns);
        account->workers_open_ns = 0;
        book(self, account, has_library ? UNSAMPLED_THREADS : UNSAMPLED_PROCESS,
             own_gap(self, account), &sum_ns);
        book(self, account, UNSAMPLED_CHILDREN, children_gap(self, account), &sum_ns);
    }
    self->booked_ns = clock_now();
    return sum_ns % self->period_ns;
}

/* A burst is booked when it happens, though it be little beside a long recording. */
static bool is_worth_booking(const struct accounts *self, uint64_t gap_ns)
{
    const struct session *session = self->wakeup.session;
    uint64_t growth_ns =
        less(gap_ns, session->totals.unbooked_ns + self->count * CLAIMABLE * self->period_ns);
    return gap_ns * TOLERANCE > profile_total(session->profiles[0]) * self->period_ns ||
           growth_ns * TOLERANCE > self->sampled_ns;
}

static void note_gaps(struct accounts *self)
{
    for (struct account *account = self->items; account < self->items + self->count; account++) {
        account->earlier_gaps_ns[0] = own_gap(self, account);
        account->earlier_gaps_ns[1] = children_gap(self, account);
    }
    self->settled_ns = clock_now();
    self->sampled_ns = 0;
}

static void drop_gone(struct accounts *self)
{
    size_t kept = 0;
    for (size_t i = 0; i < self->count; i++)
        if (!self->items[i].is_gone || i == 0)
            self->items[kept++] = self->items[i];
    self->count = kept;
}

static void settle(void *state)
{
    struct accounts *self = state;
    struct session *session = self->wakeup.session;
    struct account *end = self->items + self->count;
    for (struct account *account = self->items; account < end; account++)
        if (!is_open(self, account))
            self->inherited_ns += account->own_covered_ns + account->children_covered_ns;
    /* A file that a process has waited for is not written again for the sake of its last moments.
     */
    bool is_interim = session->is_interim;
    uint64_t unit_ns = self->period_ns > rate_tick_ns() ? self->period_ns : rate_tick_ns();
    self->reserve_ns = is_interim || self->has_settled_in_full ? CLAIMABLE * unit_ns : 0;
    self->has_settled_in_full = !is_interim;
    uint64_t gap_ns = 0;
    for (struct account *account = self->items; account < end; account++) {
        if (!is_open(self, account))
            continue;
        inherit(self, account);
        gap_ns += own_gap(self, account) + children_gap(self, account);
    }
    /* What no parent has shown by now was an orphan's. */
    self->inherited_earlier_ns = self->inherited_ns -= self->inherited_earlier_ns;

    if (is_worth_booking(self, gap_ns))
        gap_ns = book_all(self);
    session->totals.unbooked_ns = gap_ns;
    drop_gone(self);
    note_gaps(self);
}

static void close_accounts(void *state)
{
    struct accounts *self = state;
    settle(self);
    free(self->items);
}

void cpu_account_add(struct session *session)
{
    const struct options *options = &session->options;
    static const struct source_calls calls = {.poll = read_first,
                                              .follow = follow,
                                              .prepare = read_all,
                                              .flush = settle,
                                              .close = close_accounts};
    struct accounts *self = session_add_source(session, &calls, sizeof *self);
    self->wakeup.due_ns = clock_now() + SHORT_INTERVAL;
    self->period_ns = SECOND / options->settings.frequency;
    self->began_ns = clock_read(CLOCK_BOOTTIME);
    self->counts_children = options->settings.children && (!options->pid || options->all_children);
    session_add_filter(session, observe, self);
}
