/* Makes a CPU profile's total the time that the kernel counted for its processes: what no sample
 * stands for is added as [not sampled]. */
#pragma once

#include "agent/session/session.h"

/* Must come before the sources of samples: it settles after they have added theirs. */
void cpu_account_add(struct session *session);
