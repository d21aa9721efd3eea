/* A PUC Lua that no calibrator has been able to run is surveyed in its file. */
#include "agent/observe/file_facts.h"

#include "preload/walk/puc/survey.h"

#include <string.h>

static bool survey(const struct module_file *file, struct facts *facts)
{
    const struct puc_facts *known = (const void *)facts->data;
    bool is_ours = strncmp(facts->walker, PUC_WALKER, sizeof facts->walker) == 0;
    bool is_wanting = facts->problem[0]
                          ? strncmp(facts->problem, PUC_UNREAD, sizeof facts->problem) == 0
                          : !known->execute;
    return (!facts->walker[0] || (is_ours && is_wanting)) && puc_survey(&file->elf, facts);
}

FILE_FACTS(survey);
