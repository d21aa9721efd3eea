/* What a stack of an await profile waits for, and who has asked for that. The frames inside
 * skynet.call or a resty library are the same for all of their callers. */
#pragma once

#include "collapse/model/profile.h"

bool awaited_applies(const struct profile *profile);

/* Whether the frame is a function of the program's own scripts. */
bool awaited_is_own(const struct profile_frame *frame);

/* The depth of the frame that names the wait: `[call to scene]`, `tcpsock:receive`, `skynet.sleep`,
 * or the function that has called coroutine.yield. */
size_t awaited_depth(const struct profile *profile, const struct profile_stack *stack);
