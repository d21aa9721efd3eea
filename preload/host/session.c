#include "preload/host/session.h"

#include <sys/mman.h>
#include <unistd.h>

enum {
    NOWHERE = '0' /* fills an invitation to nowhere; a real one has only letters */
};

/* Not getenv: a shell's own does not work yet when the library starts. */
char *session_variable(const char *name)
{
    size_t size = strlen(name);
    for (char **entry = environ; entry && *entry; entry++)
        if (strncmp(*entry, name, size) == 0 && (*entry)[size] == '=' && (*entry)[size + 1])
            return *entry + size + 1;
    return NULL;
}

void session_renounce(void)
{
    char *value = session_variable(SESSION_VARIABLE);
    if (value)
        memset(value, NOWHERE, strlen(value));
}

bool session_is_renounced(const char *value)
{
    return value && *value == NOWHERE;
}

/* Not with setenv: shells bring their own, and it allocates. */
void session_export(const struct invitation *invitation)
{
    static char entry[sizeof SESSION_VARIABLE + sizeof *invitation] = SESSION_VARIABLE "=";
    memcpy(entry + sizeof SESSION_VARIABLE, invitation, sizeof *invitation - 1);
    size_t count = 0, kept = 0;
    while (environ[count])
        count++;
    char **copy = mmap(NULL, (count + 2) * sizeof *copy, PROT_READ | PROT_WRITE,
                       MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (copy == MAP_FAILED)
        return;
    for (size_t i = 0; i < count; i++)
        if (strncmp(environ[i], entry, sizeof SESSION_VARIABLE) != 0)
            copy[kept++] = environ[i];
    copy[kept] = entry;
    environ = copy;
}

void session_forgo(void)
{
    struct invitation nowhere = {0};
    memset(&nowhere, NOWHERE, sizeof nowhere - 1);
    if (environ)
        session_export(&nowhere);
}
