/* What the closing summary says about time off the CPU, and the histogram of --distr. */
#pragma once

#include "agent/source/offcpu/thread_waits.h"

void wait_summary_remark(struct session *session, const struct waits_shared *shared);
