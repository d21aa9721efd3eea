#include "agent/snapshot/family.h"

#include "agent/os/proc.h"
#include "collapse/base/alloc.h"

#include <stdlib.h>
#include <unistd.h>

static bool is_wanted(pid_t child, pid_t parent, bool wants_all)
{
    if (!proc_live_thread(child) || proc_same_executable(child, getpid()))
        return false;
    return wants_all ||
           proc_same_file(proc_path(child, "exe").text, proc_path(parent, "exe").text, true);
}

static void add_children(struct family *family, pid_t parent, bool wants_all)
{
    struct pid_list children = {0};
    proc_children(parent, &children);
    for (size_t i = 0; i < children.count && family->count < FAMILY_MOST_MEMBERS; i++) {
        if (!is_wanted(children.ids[i], parent, wants_all))
            continue;
        family->members = alloc_grow(family->members, &family->capacity, family->count + 1,
                                     sizeof *family->members);
        family->members[family->count++] = (struct family_member){children.ids[i], parent};
    }
    free(children.ids);
}

struct family family_of(pid_t pid, bool wants_all)
{
    struct family family = {0};
    add_children(&family, pid, wants_all);
    for (size_t i = 0; i < family.count; i++)
        add_children(&family, family.members[i].pid, wants_all);
    return family;
}
