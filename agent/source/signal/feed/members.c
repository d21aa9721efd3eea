#include "agent/source/signal/feed/members.h"

#include "agent/os/proc.h"
#include "agent/session/samples.h"
#include "agent/source/signal/records.h"

#include <errno.h>
#include <unistd.h>

enum {
    MAX_MEMBERS = 1 << 17
};

static void release(void *value)
{
    struct member *member = value;
    if (member->joined.program)
        joined_program_release(&member->joined);
}

void members_init(struct members *members, struct session *session, uint32_t frequency)
{
    *members = (struct members){.session = session, .map.release = release, .frequency = frequency};
}

static struct member *add(struct members *members, uint64_t id)
{
    if (members->map.count == MAX_MEMBERS || id_map_find(&members->map, id))
        return NULL;
    struct member *member = id_map_add(&members->map, id, sizeof *member);
    member->joined.id = id;
    member->rate.seed = id ^ clock_now();
    return member;
}

bool members_add(struct members *members, const struct process *process,
                 const struct port_recording *recording)
{
    const struct program_identity *identity = &process->program->identity;
    struct proc_status status;
    struct member *member = add(members, recording->member.program);
    if (!member)
        return false;
    member->owner = (struct guest){process->pid, identity->uid, identity->gid};
    member->address = recording->member_address;
    member->joined.is_apart = proc_status(process->pid, &status) && status.inner != process->pid;
    member->joined.is_followed = true;
    for (size_t i = 0; i < FEED_TOPICS; i++)
        member->tallies[i].first = member->tallies[i].highest = recording->member.counts[i];
    session_follow(members->session, process->pid);
    return true;
}

/* Leaves errno at EACCES if the process lives, but is not ours to read. */
static bool shows_program(const struct member *member)
{
    uint64_t program = 0;
    pid_t id = proc_live_thread(member->owner.pid);
    errno = 0;
    int fd = id ? proc_open(id, "mem") : -1;
    if (fd < 0)
        return false;
    off_t place = (off_t)(member->address + offsetof(struct feed_member, program));
    bool is_read = pread(fd, &program, sizeof program, place) == sizeof program;
    close(fd);
    return is_read && program == member->joined.id;
}

bool member_is_running(const struct member *member)
{
    return shows_program(member) || errno == EACCES;
}

/* A fork names its own pid, which is believed if the process there says the same. */
static struct member *add_fork(struct members *members, const struct program_record *record)
{
    const struct member *parent = id_map_find(&members->map, record->parent);
    struct member *member = parent && members->session->options.settings.children
                                ? add(members, record->record.program)
                                : NULL;
    if (!member)
        return NULL;
    pid_t outer = parent->joined.is_apart ? joined_child_pid(parent->owner.pid, record->pid)
                                          : (pid_t)record->pid;
    member->owner = parent->owner;
    member->owner.pid = outer ? outer : parent->owner.pid;
    member->address = parent->address;
    member->joined.is_apart = parent->joined.is_apart;
    if ((member->joined.is_followed = shows_program(member)))
        session_follow(members->session, member->owner.pid);
    return member;
}

void members_take_program(struct members *members, const struct record *record)
{
    const struct program_record *told = (const void *)record;
    const char *directory = records_text_after(record, sizeof *told);
    if (!directory || (pid_t)told->pid <= 0)
        return;
    struct member *member = id_map_find(&members->map, record->program);
    member = member ? member : add_fork(members, told);
    if (member && !member->joined.program)
        member->joined.program =
            joined_program_new(members->session->resolver, &member->owner, told, directory);
}

static void tell(struct members *members, const struct member *member, enum call_outcome outcome,
                 uint64_t time_ns)
{
    if (member->joined.program)
        samples_add_call(members->session, member->joined.program,
                         &(struct call){.time_ns = time_ns, .outcome = (uint8_t)outcome});
}

void members_tell(struct members *members, enum call_outcome outcome, uint64_t time_ns)
{
    for (size_t i = 0; i < members->map.count; i++)
        tell(members, members->map.items[i].value, outcome, time_ns);
}

static uint64_t missed(const struct member *member, enum feed_topic topic)
{
    const struct tally_of_topic *tally = &member->tallies[topic];
    uint64_t count = tally->highest - tally->first - tally->taken;
    return count < UINT64_C(1) << 40 ? count : 0;
}

static void remove_at(struct members *members, size_t place)
{
    const struct member *member = members->map.items[place].value;
    struct session *session = members->session;
    const struct settings *ours = &session->options.settings;
    if (members->has_missed && ours->time_calls)
        session->totals.lost += missed(member, FEED_CALLS);
    else if (members->has_missed && members->frequency)
        session->totals.lost += missed(member, FEED_ALLOCATIONS) +
                                missed(member, FEED_SAMPLES) * ours->frequency / members->frequency;
    tell(members, member, CALL_UNHEARD, 0);
    id_map_remove_at(&members->map, place);
}

void members_sweep(struct members *members)
{
    for (size_t i = members->map.count; i-- > 0;) {
        struct member *member = members->map.items[i].value;
        if (member->joined.has_ended)
            remove_at(members, i);
        else
            member->joined.has_ended = !member_is_running(member);
    }
}

void members_clear(struct members *members)
{
    while (members->map.count)
        remove_at(members, members->map.count - 1);
    id_map_clear(&members->map);
}
