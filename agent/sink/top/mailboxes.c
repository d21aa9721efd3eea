#include "agent/sink/top/mailboxes.h"

#include "agent/os/proc.h"
#include "agent/runtime/skynet/services.h"
#include "agent/session/id_map.h"
#include "collapse/base/table.h"
#include "collapse/base/text.h"

#include <stdlib.h>
#include <string.h>

enum {
    TRIES = 10 /* periods, in which a process may yet turn out to be a skynet */
};

struct host {
    struct process *process;
    struct skynet skynet;
    unsigned tries;
};

struct mailboxes {
    struct wakeup wakeup;
    struct id_map hosts; /* by pid */
    struct table **lengths;
};

static void release_host(void *host)
{
    process_close(((struct host *)host)->process);
}

static void follow(void *state, pid_t pid)
{
    struct mailboxes *self = state;
    id_map_replace(&self->hosts, (uint64_t)pid, sizeof(struct host));
}

/* Opening a process means examining its runtimes, which the others can be spared. */
static bool has_services(pid_t pid)
{
    struct buffer maps = proc_read(pid, "maps");
    bool is_skynet = maps.bytes && strstr(maps.bytes, "/snlua.so");
    free(maps.bytes);
    return is_skynet;
}

static void add_service(const struct skynet_service *service, void *lengths)
{
    char *name = text_printable(service->name, strlen(service->name));
    if (service->mailbox >= 0)
        *(uint64_t *)table_value(lengths, table_add(lengths, name, strlen(name), NULL)) +=
            (uint64_t)service->mailbox;
    free(name);
}

/* False if the process is of no more interest. */
static bool read_host(struct mailboxes *self, struct host *host, pid_t pid)
{
    struct observer observer = session_observer(self->wakeup.session);
    if (!host->process && has_services(pid))
        host->process = process_open(pid, &observer, &(struct error){""});
    if (!host->process)
        return ++host->tries < TRIES;
    if (process_update(host->process) && skynet_find(&host->skynet, host->process)) {
        *self->lengths = *self->lengths ? *self->lengths : table_new(sizeof(uint64_t));
        skynet_each(&host->skynet, 0, UINT64_MAX, add_service, *self->lengths);
    }
    return !process_has_ended(host->process);
}

static void read_all(void *state)
{
    struct mailboxes *self = state;
    if (*self->lengths)
        table_free(*self->lengths);
    *self->lengths = NULL;
    for (size_t i = self->hosts.count; i-- > 0;)
        if (!read_host(self, self->hosts.items[i].value, (pid_t)self->hosts.items[i].id))
            id_map_remove_at(&self->hosts, i);
}

static void close_hosts(void *state)
{
    id_map_clear(&((struct mailboxes *)state)->hosts);
}

void mailboxes_add(struct session *session, struct table **lengths)
{
    static const struct source_calls calls = {
        .follow = follow, .flush = read_all, .close = close_hosts};
    struct mailboxes *self = session_add_source(session, &calls, sizeof *self);
    self->hosts.release = release_host;
    self->lengths = lengths;
}
