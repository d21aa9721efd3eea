#include "agent/runtime/go/release.h"

#include "agent/observe/file_facts.h"
#include "agent/runtime/go/detect.h"
#include "collapse/base/text.h"

#include <stdio.h>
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

/* The tables are found later, in memory: in the file of a PIE their pointers are not filled in. */
static bool inspect(const struct inspection *inspection, struct facts *facts)
{
    char version[GO_VERSION_SIZE];
    if (facts->walker[0] || !go_identify(inspection->file, inspection->size, version))
        return false;
    snprintf(facts->walker, sizeof facts->walker, GO_WALKER);
    snprintf(facts->version, sizeof facts->version, "%s", *version ? version : "Go before 1.18");
    facts->problem[0] = '\0';
    return true;
}

INSPECTOR(go_inspector, .inspect = inspect);
