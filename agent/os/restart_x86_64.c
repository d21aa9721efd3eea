/* This kernel decides about a restart after the stop, from the registers as we leave them. */
#include "agent/os/restart.h"

void restart_prepare(pid_t tid)
{
    (void)tid;
}

struct trace_stop restart_settle(pid_t tid, struct trace_stop stop)
{
    (void)tid;
    return stop;
}

int restart_finish(pid_t tid, int signal)
{
    (void)tid;
    return signal;
}
