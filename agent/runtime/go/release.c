#include "agent/runtime/go/release.h"

#include "collapse/base/text.h"

#include <stdlib.h>

// clang-format off
static const struct go_release releases[] = {
    {.first = 18, .last = 19, .module_gofunc = 304, .m_thread_id = 72,
     .g_syscall_sp = 112, .g_status = 144, .g_id = 152, .g_wait_reason = 176},
    {.first = 20, .last = 22, .module_gofunc = 320, .m_thread_id = 72,
     .g_syscall_sp = 112, .g_status = 144, .g_id = 152, .g_wait_reason = 176},
    {.first = 23, .last = 24, .module_gofunc = 320, .m_thread_id = 72,
     .g_syscall_sp = 112, .g_status = 152, .g_id = 160, .g_wait_reason = 184},
    {.first = 25, .last = 26, .module_gofunc = 320, .m_thread_id = 64,
     .g_syscall_sp = 104, .g_status = 144, .g_id = 152, .g_wait_reason = 176},
    {.first = 27, .last = 27, .module_gofunc = 344, .m_thread_id = 64,
     .g_syscall_sp = 104, .g_status = 144, .g_id = 152, .g_wait_reason = 176},
};
// clang-format on

const struct go_release *go_release(const char *version)
{
    static const char prefix[] = "go1.";
    if (!text_starts_with(version, prefix))
        return NULL;
    unsigned long minor = strtoul(version + sizeof prefix - 1, NULL, 10);
    for (size_t i = 0; i < sizeof releases / sizeof *releases; i++)
        if (minor >= releases[i].first && minor <= releases[i].last)
            return &releases[i];
    return NULL;
}
