/* The terminal on stderr, for a line that is drawn again and again. */
#pragma once

#include <stdbool.h>

#define TERMINAL_ERASE_LINE "\r\033[K"

/* Whether there is one, and it can erase a line. */
bool terminal_can_redraw(void);

/* Whether another job has it now. */
bool terminal_is_taken(void);
