/* The further steps that a CPU's kernel needs, so that a stopped thread's system call goes on as if
 * there had been no stop. */
#pragma once

#include "agent/os/trace.h"

/* Just before a thread is asked to stop. */
void restart_prepare(pid_t tid);

/* For a thread that is to make remote calls: may move it on to another stop, at which its registers
 * say whether the kernel has a record of its sleep. */
struct trace_stop restart_settle(pid_t tid, struct trace_stop stop);

/* Before a detach that is to deliver `signal`: sees to it that a handler ends a call which we have
 * set up to be issued again. Returns the signal that is still to be delivered, or 0. */
int restart_finish(pid_t tid, int signal);
