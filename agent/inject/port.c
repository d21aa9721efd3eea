#include "agent/inject/port.h"

#include "agent/os/proc.h"
#include "collapse/base/table.h"
#include "preload/wire/clock.h"

#include <errno.h>
#include <signal.h>
#include <stdio.h>
#include <sys/stat.h>
#include <unistd.h>

#define HEARTBEAT_PATIENCE (3 * SECOND)
#define HEARTBEAT_REST (10 * MILLISECOND)

enum {
    MAX_THREADS = 1 << 16
};

static bool fetch(const struct inject_host *host, uint64_t address, void *out, size_t size)
{
    return memory_read_now(host->process->memory, address, out, size);
}

bool port_read(const struct inject_host *host, struct attach_port *port)
{
    return host->port && fetch(host, host->port, port, sizeof *port) &&
           port->version == WIRE_VERSION && module_contains(&host->library, port->entry);
}

struct attach_owner port_own_identity(void)
{
    static struct attach_owner own; /* remembered: the process of trace_in_helper has another id */
    struct stat space = {0};
    if (!own.pid) {
        stat("/proc/self/ns/pid", &space);
        own = (struct attach_owner){(uint64_t)getpid(), proc_stat(getpid(), STAT_START_TIME),
                                    space.st_ino};
    }
    return own;
}

/* False unless a profile is running. */
static bool read_heartbeat(const struct inject_host *host, const struct attach_port *port,
                           uint32_t *heartbeat)
{
    uint64_t region;
    uint32_t stopped;
    return fetch(host, port->region, &region, sizeof region) && region &&
           fetch(host, region + offsetof(struct region, stopped), &stopped, sizeof stopped) &&
           !stopped &&
           fetch(host, region + offsetof(struct region, heartbeat), heartbeat, sizeof *heartbeat);
}

bool port_is_ours(const struct inject_host *host)
{
    const struct attach_owner own = port_own_identity();
    struct attach_port port;
    uint32_t heartbeat;
    return port_read(host, &port) && memcmp(&port.owner, &own, sizeof own) == 0 &&
           read_heartbeat(host, &port, &heartbeat);
}

static bool is_alive(const struct attach_owner *owner)
{
    struct proc_status status;
    pid_t pid = (pid_t)owner->pid;
    if (!proc_status(pid, &status))
        return pid > 0 && kill(pid, 0) != 0 && errno == EPERM; /* /proc may hide other users */
    return status.state != 'Z' && proc_stat(pid, STAT_START_TIME) == owner->start_time;
}

static bool heart_beats(const struct inject_host *host, const struct attach_port *port,
                        uint32_t first)
{
    uint32_t now;
    for (uint64_t deadline = clock_now() + HEARTBEAT_PATIENCE;
         clock_now() < deadline && read_heartbeat(host, port, &now);
         usleep(HEARTBEAT_REST / MICROSECOND))
        if (now != first)
            return true;
    return false;
}

static bool read_recording(const struct inject_host *host, const struct attach_port *port,
                           struct port_recording *recording, struct attach_owner *recorder)
{
    uint32_t heartbeat;
    struct feed feed;
    *recording = (struct port_recording){.member_address = port->member};
    if (!read_heartbeat(host, port, &heartbeat) ||
        !fetch(host, port->region, &recording->region, sizeof recording->region) ||
        !fetch(host, recording->region + offsetof(struct region, feed), &feed, sizeof feed) ||
        !fetch(host, recording->region + offsetof(struct region, settings), &recording->settings,
               sizeof recording->settings) ||
        !fetch(host, port->member, &recording->member, sizeof recording->member))
        return false;
    recording->identity = feed.identity;
    recording->descriptor = feed.descriptor;
    *recorder = feed.recorder;
    return true;
}

bool port_read_recording(const struct inject_host *host, struct port_recording *recording)
{
    struct attach_port port;
    struct attach_owner recorder;
    return port_read(host, &port) && read_recording(host, &port, recording, &recorder);
}

bool port_is_taken(const struct inject_host *host, struct port_recording *recording)
{
    struct attach_port port;
    struct attach_owner recorder;
    uint32_t heartbeat;
    if (!port_read(host, &port) || !read_recording(host, &port, recording, &recorder))
        return false;
    if (recorder.pid_namespace != port_own_identity().pid_namespace || !recorder.start_time)
        return read_heartbeat(host, &port, &heartbeat) && heart_beats(host, &port, heartbeat) &&
               read_recording(host, &port, recording, &recorder);
    recording->recorder = is_alive(&recorder) ? (pid_t)recorder.pid : 0;
    return recording->recorder != 0;
}

struct port_name port_recorder_name(const struct port_recording *recording)
{
    struct port_name name = {"another luasamp"};
    if (recording->recorder)
        snprintf(name.text, sizeof name.text, "luasamp (pid %d)", recording->recorder);
    return name;
}

struct table *port_armed_threads(const struct inject_host *host, const struct attach_port *port)
{
    struct table *armed = table_new(0);
    uint64_t link = port->threads, block;
    for (unsigned i = 0; i < MAX_THREADS && fetch(host, link, &block, sizeof block) && block; i++) {
        int timer;
        pid_t tid;
        if (fetch(host, block + port->thread_timer, &timer, sizeof timer) && timer >= 0 &&
            fetch(host, block + port->thread_tid, &tid, sizeof tid))
            table_add(armed, &tid, sizeof tid, NULL);
        link = block + port->thread_next;
    }
    return armed;
}
