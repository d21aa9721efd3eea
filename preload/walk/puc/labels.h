/* The labels that a script has set. As in struct walker. */
#pragma once

#include "preload/walk/walker.h"

void puc_read_labels(struct walk *walk, const struct runtime *runtime, struct label_texts *texts);
