/* Calibrating a runtime in a throwaway child, which loads an inert copy of its file together with
 * libluasamp.so and ends before any main. */
#pragma once

#include "agent/observe/process.h"

enum calibration_outcome {
    CALIBRATION_FAILED,
    CALIBRATION_NO_RUNTIME, /* no calibrator knows the file */
    CALIBRATION_LEARNT,     /* the facts may still state a problem */
};

enum calibration_outcome calibration_child_run(const struct process *process,
                                               const struct loaded_module *loaded,
                                               struct facts *facts, struct error *error);
