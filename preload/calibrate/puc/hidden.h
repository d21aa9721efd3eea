/* A PUC Lua that exports no API. The agent would find it too, but only after the first samples. */
#pragma once

#include "preload/calibrate/calibrator.h"

bool hidden_detect(const struct candidate *candidate);

/* In the throwaway copy. False if the module's file cannot be read. */
bool hidden_survey(const struct candidate *candidate, struct facts *facts);
