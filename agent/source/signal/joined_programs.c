#include "agent/source/signal/joined_programs.h"

#include "agent/os/proc.h"
#include "collapse/base/table.h"

#include <errno.h>
#include <signal.h>
#include <stdlib.h>

enum {
    MAX_PROGRAMS = 1 << 17
};

static uint32_t ticket_of(uint64_t id)
{
    return (uint32_t)(id >> 32);
}

/* Among the threads or children of a process, the one that calls itself `inner`; or 0. */
static pid_t outer_id(void (*list_of)(pid_t, struct pid_list *), pid_t pid, uint32_t inner)
{
    struct pid_list list = {0};
    struct proc_status status;
    pid_t found = 0;
    list_of(pid, &list);
    for (size_t i = 0; i < list.count && !found; i++)
        if (proc_status(list.ids[i], &status) && status.inner == (pid_t)inner)
            found = list.ids[i];
    free(list.ids);
    return found;
}

pid_t joined_child_pid(pid_t parent, uint32_t inner)
{
    return outer_id(proc_children, parent, inner);
}

struct program *joined_program_new(struct resolver *resolver, const struct guest *guest,
                                   const struct program_record *record, const char *directory)
{
    char name[THREAD_NAME_SIZE + 1] = {0};
    memcpy(name, record->name, THREAD_NAME_SIZE);
    return program_new(resolver, &(struct program_identity){.pid = guest->pid,
                                                            .uid = guest->uid,
                                                            .gid = guest->gid,
                                                            .name = name,
                                                            .directory = directory,
                                                            .began_ns = record->began_ns});
}

/* A forked process, whose relatives lie just before `place`. */
static struct joined_program of_fork(const struct id_map *programs, size_t place,
                                     const struct program_record *record, pid_t *pid)
{
    struct joined_program joined = {.id = record->record.program};
    while (place-- && ticket_of(programs->items[place].id) == ticket_of(joined.id)) {
        const struct joined_program *relative = programs->items[place].value;
        if (!(joined.is_apart = relative->is_apart))
            break;
        pid_t found = joined_child_pid(relative->program->identity.pid, record->pid);
        if (found) {
            *pid = found;
            break;
        }
    }
    if (!joined.is_apart)
        *pid = (pid_t)record->pid;
    return joined;
}

struct joined_program *joined_programs_add(struct id_map *programs, struct join_server *server,
                                           struct resolver *resolver,
                                           const struct program_record *record,
                                           const char *directory)
{
    uint64_t id = record->record.program;
    size_t place = id_map_place(programs, id);
    struct guest guest;
    if (programs->count == MAX_PROGRAMS || id_map_find(programs, id) || (pid_t)record->pid <= 0)
        return NULL;
    if (!join_server_guest(server, ticket_of(id), &guest)) {
        /* A fork of a program that joined long ago. */
        if (!place || ticket_of(programs->items[place - 1].id) != ticket_of(id))
            return NULL;
        const struct joined_program *earlier = programs->items[place - 1].value;
        const struct program_identity *relative = &earlier->program->identity;
        guest = (struct guest){relative->pid, relative->uid, relative->gid};
    }
    struct joined_program joined =
        (uint32_t)id
            ? of_fork(programs, place, record, &guest.pid)
            : (struct joined_program){.id = id, .is_apart = (pid_t)record->pid != guest.pid};
    joined.program = joined_program_new(resolver, &guest, record, directory);
    struct joined_program *slot = id_map_add(programs, id, sizeof *slot);
    *slot = joined;
    return slot;
}

void joined_program_release(void *value)
{
    struct joined_program *joined = value;
    program_free(joined->program);
    if (joined->tids)
        table_free(joined->tids);
}

/* The one that was given the ticket stays as long as any fork, which may need to know its owner. */
static bool has_ended(const struct joined_program *joined, const struct join_server *server)
{
    if ((uint32_t)joined->id && !joined->is_apart && kill(joined->program->identity.pid, 0) != 0 &&
        errno == ESRCH)
        return true;
    return !join_server_is_inside(server, ticket_of(joined->id));
}

void joined_programs_sweep(struct id_map *programs, const struct join_server *server)
{
    for (size_t i = programs->count; i-- > 0;) {
        struct joined_program *joined = programs->items[i].value;
        if (joined->has_ended)
            id_map_remove_at(programs, i);
        else
            joined->has_ended = has_ended(joined, server);
    }
}

uint32_t joined_program_tid(struct joined_program *joined, uint32_t inner)
{
    if (!joined->is_apart)
        return inner;
    if (!joined->tids)
        joined->tids = table_new(sizeof(pid_t));
    bool is_new;
    pid_t *outer =
        table_value(joined->tids, table_add(joined->tids, &inner, sizeof inner, &is_new));
    if (is_new)
        *outer = outer_id(proc_threads, joined->program->identity.pid, inner);
    return *outer ? (uint32_t)*outer : inner;
}
