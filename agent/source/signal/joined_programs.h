/* The programs that write to the region, by the number in their records. */
#pragma once

#include "agent/session/id_map.h"
#include "agent/source/signal/join_server.h"
#include "agent/symbols/program.h"

struct joined_program {
    uint64_t id;
    struct program *program;
    bool is_apart;      /* in another pid namespace */
    bool is_followed;   /* its pid is believed */
    bool has_ended;     /* the next sweep forgets it */
    struct table *tids; /* if apart: its numbers for threads -> ours */
};

/* The program that a record opens, in that process and with its rights. */
struct program *joined_program_new(struct resolver *resolver, const struct guest *guest,
                                   const struct program_record *record, const char *directory);

/* Our id for the child that calls itself `inner`; or 0. */
pid_t joined_child_pid(pid_t parent, uint32_t inner);

/* For the map that holds them. */
void joined_program_release(void *value);

/* NULL if it is there already, or has no right to be. */
struct joined_program *joined_programs_add(struct id_map *programs, struct join_server *server,
                                           struct resolver *resolver,
                                           const struct program_record *record,
                                           const char *directory);

/* Forgets those that had ended by the last sweep. Empty the rings between sweeps. */
void joined_programs_sweep(struct id_map *programs, const struct join_server *server);

/* A thread's id in our pid namespace. */
uint32_t joined_program_tid(struct joined_program *joined, uint32_t inner);
