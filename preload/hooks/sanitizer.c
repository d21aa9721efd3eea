/* AddressSanitizer ends a program in which another library comes before its own. Ours passes every
 * call on to the next, so that check can go. A program's own defaults take the place of these. */
#include "preload/hooks/hooks.h"

HOOK const char *__asan_default_options(void)
{
    return "verify_asan_link_order=0";
}
