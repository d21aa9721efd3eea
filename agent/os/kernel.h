/* The running kernel's age, and the calls that luasamp cannot do without. */
#pragma once

#include "collapse/base/error.h"

/* As `uname -r` prints it. */
const char *kernel_release(void);

/* Only for what cannot be tried, since distributions port features back. */
bool kernel_is_before(unsigned major, unsigned minor);

/* Tries each of those calls. If one is missing, names it and the oldest kernel. */
bool kernel_suffices(struct error *error);

#define KERNEL_OLDEST "3.17"
