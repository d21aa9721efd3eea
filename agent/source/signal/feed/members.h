/* The programs whose records a subscriber takes from a feed: those that it has named, and their
 * forks. The recording may have many others. */
#pragma once

#include "agent/session/session.h"
#include "agent/source/signal/feed/terms.h"
#include "agent/source/signal/joined_programs.h"

struct member {
    struct joined_program joined; /* its program is NULL until its first record has come */
    struct guest owner;
    uint64_t address; /* of its struct feed_member */
    struct tally_of_topic {
        uint64_t first, highest; /* in its count: when we came, and the latest seen */
        uint64_t taken;
    } tallies[FEED_TOPICS];
    struct rate_change rate;
};

struct members {
    struct session *session;
    struct id_map map;  /* of struct member, by program */
    uint32_t frequency; /* the recording's */
    bool has_missed;    /* or else a number that never came belongs to a record still on its way */
};

void members_init(struct members *members, struct session *session, uint32_t frequency);

/* Adds the process that `recording` was read from. False if it is there already. */
bool members_add(struct members *members, const struct process *process,
                 const struct port_recording *recording);

/* For each RECORD_PROGRAM. */
void members_take_program(struct members *members, const struct record *record);

/* Whether its process still runs that program, as far as we may look. */
bool member_is_running(const struct member *member);

/* Gives the sinks a call that only has this outcome, for each member. */
void members_tell(struct members *members, enum call_outcome outcome, uint64_t time_ns);

/* Forgets those that had ended by the last sweep. Take the feed's records between sweeps. */
void members_sweep(struct members *members);

/* Forgets all. Those that are forgotten add what was missed of them to the session's totals. */
void members_clear(struct members *members);
