#include "preload/walk/puc/facts.h"

#include <string.h>

const char *const puc_matcher_names[PUC_MATCHERS] = {
    [PUC_MATCHER_FIND] = "string.find",
    [PUC_MATCHER_MATCH] = "string.match",
    [PUC_MATCHER_GSUB] = "string.gsub",
    [PUC_MATCHER_ITERATOR] = "string.gmatch iterator",
};

void puc_facts_give_role(struct puc_facts *facts, uint32_t function, unsigned role)
{
    offsets_set(&facts->roles, function, (uint8_t)(offsets_get(&facts->roles, function) | role));
}

bool puc_facts_know_collector(const struct puc_facts *facts)
{
    for (unsigned i = 0; i < OFFSETS_SIZE; i++)
        if (facts->roles.values[i] & PUC_COLLECTS)
            return true;
    return false;
}

void puc_facts_give_name(struct puc_facts *facts, uint32_t function, const char *name)
{
    uint32_t count = puc_bounded(facts->library_count, PUC_MAX_LIBRARY), place = 0;
    while (place < count && facts->library_functions[place] < function)
        place++;
    size_t later = count - place;
    if (!function || strlen(name) >= PUC_LIBRARY_NAME_SIZE || count == PUC_MAX_LIBRARY ||
        (later && facts->library_functions[place] == function))
        return;
    uint32_t *functions = &facts->library_functions[place];
    char *text = facts->library_names[place];
    memmove(functions + 1, functions, later * sizeof *functions);
    memmove(text + PUC_LIBRARY_NAME_SIZE, text, later * PUC_LIBRARY_NAME_SIZE);
    *functions = function;
    memcpy(text, name, strlen(name) + 1);
    facts->library_count++;
    for (unsigned i = 0; i < PUC_MATCHERS; i++)
        if (strcmp(name, puc_matcher_names[i]) == 0)
            facts->matchers[i] = function;
}
