/* Checks the frames of --patterns at every instruction of a script. */
#pragma once

/* Forgets what was seen. `stacks` ends in NULL. Each is the end of a stack
 * as rig_describe gives it, from the function that matches to its pattern. */
void rig_patterns_expect(const char *const *stacks);

/* Starts or stops the stepping. */
void rig_patterns_step(long on);

/* NULL if each of the stacks was seen, and no other with a pattern; else the first that is wrong.
 */
const char *rig_patterns_fault(void);
