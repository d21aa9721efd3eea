/* Naming the service that a coroutine has called: see preload/walk/lua/callee.h. */
#pragma once

#include "agent/runtime/skynet/services.h"

/* The handle in a MARKER_CALLEE; else 0. */
uint32_t skynet_callee_handle(const struct frame *frame);

/* `[call to NAME]`, or with the handle if `name` is NULL. */
struct frame skynet_callee_frame(struct program *program, uint32_t handle, const char *name);

/* Gives a suspended stack's leaf the name of the service, if it stands for one. `skynet` is NULL if
 * its table was not found. */
void skynet_name_callee(const struct skynet *skynet, struct program *program,
                        struct sample *sample);
