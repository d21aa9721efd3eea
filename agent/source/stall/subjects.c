#include "agent/source/stall/subjects.h"

#include "agent/os/access.h"
#include "agent/os/proc.h"

enum {
    MAX_PREPARED = 4
};

struct subject {
    struct process *process; /* or NULL */
};

static void release(void *value)
{
    process_close(((struct subject *)value)->process);
}

void subjects_init(struct subjects *subjects, struct session *session,
                   const struct programs *programs)
{
    *subjects = (struct subjects){session, programs, {.release = release}, 0};
}

static pid_t pid_of(const struct subjects *subjects, uint64_t id)
{
    return programs_find(subjects->programs, id)->identity.pid;
}

static struct process *open_subject(struct subjects *subjects, uint64_t id, struct error *error)
{
    struct observer observer = session_observer(subjects->session);
    struct subject *subject = id_map_find(&subjects->processes, id);
    if (!subject)
        subject = id_map_add(&subjects->processes, id, sizeof *subject);
    if (!subject->process && subjects->programs->may_read(subjects->programs->reader, id))
        subject->process = process_open(pid_of(subjects, id), &observer, error);
    return subject->process && process_update(subject->process) ? subject->process : NULL;
}

struct process *subjects_open(struct subjects *subjects, uint64_t id)
{
    struct error error = {""};
    struct process *process = open_subject(subjects, id, &error);
    pid_t pid = pid_of(subjects, id);
    /* One that was opened earlier fails without a cause. */
    if (!process && (*error.text ? proc_live_thread(pid) != 0 : access_is_refused(pid, &error)))
        session_warn(subjects->session, "stalls have no blocked stacks: %s", error.text);
    return process;
}

void subjects_prepare(struct subjects *subjects, uint64_t id)
{
    if (subjects->prepared == MAX_PREPARED || id_map_find(&subjects->processes, id))
        return;
    subjects->prepared++;
    open_subject(subjects, id, &(struct error){""});
}

static bool is_forgotten(struct id_item *item, void *subjects)
{
    return !programs_find(((struct subjects *)subjects)->programs, item->id);
}

void subjects_sweep(struct subjects *subjects)
{
    id_map_remove_if(&subjects->processes, is_forgotten, subjects);
}

void subjects_free(struct subjects *subjects)
{
    id_map_clear(&subjects->processes);
}
