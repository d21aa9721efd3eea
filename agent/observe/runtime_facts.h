/* Learning a runtime's facts from outside the process that runs it. */
#pragma once

#include "agent/observe/process.h"

/* NULL unless the module is a runtime. The facts may state a problem. They are learnt once for each
 * file, and hold until the program ends. */
const struct facts *runtime_facts_of(const struct process *process,
                                     const struct loaded_module *loaded);
