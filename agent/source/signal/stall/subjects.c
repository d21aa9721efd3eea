#include "agent/source/signal/stall/subjects.h"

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

void subjects_init(struct subjects *subjects, struct session *session)
{
    *subjects = (struct subjects){session, {.release = release}, 0};
}

static struct process *open_subject(struct subjects *subjects, const struct joined_program *joined,
                                    struct error *error)
{
    struct observer observer = session_observer(subjects->session);
    struct subject *subject = id_map_find(&subjects->processes, joined->id);
    if (!subject)
        subject = id_map_add(&subjects->processes, joined->id, sizeof *subject);
    if (!subject->process && joined->is_followed)
        subject->process = process_open(joined->program->identity.pid, &observer, error);
    return subject->process && process_update(subject->process) ? subject->process : NULL;
}

struct process *subjects_open(struct subjects *subjects, const struct joined_program *joined)
{
    struct error error = {""};
    struct process *process = open_subject(subjects, joined, &error);
    if (!process && *error.text && proc_live_thread(joined->program->identity.pid))
        session_warn(subjects->session, "stalls have no blocked stacks: %s", error.text);
    return process;
}

void subjects_prepare(struct subjects *subjects, const struct joined_program *joined)
{
    if (subjects->prepared == MAX_PREPARED || id_map_find(&subjects->processes, joined->id))
        return;
    subjects->prepared++;
    open_subject(subjects, joined, &(struct error){""});
}

static bool is_forgotten(struct id_item *item, void *reader)
{
    return !record_reader_program(reader, item->id);
}

void subjects_sweep(struct subjects *subjects, const struct record_reader *reader)
{
    id_map_remove_if(&subjects->processes, is_forgotten, (void *)reader);
}

void subjects_free(struct subjects *subjects)
{
    id_map_clear(&subjects->processes);
}
