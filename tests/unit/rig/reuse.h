/* The rig's checks of walks that reuse an earlier sample. Private to the rig. */
#pragma once

#include "tests/unit/rig/rig.h"

/* After rig.walk has taken a sample: walks that instant again, both ways. */
void reuse_compare(void);

/* For each read that has succeeded. May alter it. */
void reuse_see_read(uint64_t address, uint8_t *bytes, size_t size);

/* As after a change of audience. */
void reuse_forget(void);
