/* What a file tells of the PUC Lua in it, where that cannot be run on a scratch state: it exports
 * no API, is in a static program, or needs another C library. The layout is not among it: the
 * walker proves one on the running VM. */
#pragma once

#include "preload/walk/elf_file.h"
#include "preload/walk/puc/facts.h"

/* Messages of luaV_execute begin with this, and go on with one of puc_for_messages. */
#define PUC_FOR "'for' "
extern const char *const puc_for_messages[2];

/* False, with the facts untouched, unless the file holds PUC Lua. Keeps a calibrated layout. */
bool puc_survey(const struct elf_file *file, struct facts *facts);
