/* Interpreters that no calibrator or inspector has recognised, known by a message of their core. */
#pragma once

#include "agent/observe/file_facts.h"

/* If the file holds one, names it in the facts, with the reason why it gets no frames. */
bool interpreters_recognise(const struct inspection *inspection, struct facts *facts);
