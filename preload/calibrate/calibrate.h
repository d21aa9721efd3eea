/* Running the calibrators. One thread at a time. */
#pragma once

#include "preload/calibrate/calibrator.h"

/* The calibrator that recognises the probed module, or NULL. */
const struct calibrator *calibrate_detect(const struct candidate *candidate);

/* Always fills the facts, with a problem if calibration crashed or hung. */
void calibrate_run(const struct calibrator *calibrator, const struct candidate *candidate,
                   struct facts *facts);
