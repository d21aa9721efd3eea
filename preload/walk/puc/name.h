/* Keys and names for PUC Lua's functions, and for skynet's services. */
#pragma once

#include "preload/walk/puc/calls.h"

/* The frame of the cursor's call, with its name defined. */
struct frame puc_name_frame(struct puc *vm, const struct puc_cursor *cursor);

/* Sets the walk's service and handle, if the VM is a skynet service. */
void puc_name_service(const struct puc *vm, uint64_t global);

/* The name of a C function of the standard library; else NULL. */
const char *puc_library_name(const struct puc *vm, uint64_t address);
