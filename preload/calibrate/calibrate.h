/* Running the calibrators on a module, which is left alone unless one of them recognises it. One
 * thread at a time. */
#pragma once

#include "preload/loader/loaded.h"

/* Makes it a runtime of the profile. It is calibrated unless the region has its facts. */
void calibrate_learn(struct memory *memory, const struct loaded_module *loaded);

/* Writes its facts to a descriptor, with no profile running. False if that fails. */
bool calibrate_report(struct memory *memory, const struct loaded_module *loaded, int fd);
