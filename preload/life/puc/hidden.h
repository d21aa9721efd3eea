/* A PUC Lua that exports no API. The agent would find it too, but only after the first samples. */
#pragma once

#include "preload/life/calibrator.h"

bool hidden_detect(const struct probe *probe);

/* In the throwaway copy. False if the module's file cannot be read. */
bool hidden_survey(const struct probe *probe, struct facts *facts);
