#include "preload/host/preloading.h"

#include "preload/arch/arch.h"
#include "preload/host/session.h"
#include "preload/signal/emit.h"
#include "preload/signal/process.h"
#include "preload/wire/executable.h"

#include <dlfcn.h>
#include <fcntl.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#define PRELOAD "LD_PRELOAD="
#define SESSION SESSION_VARIABLE "="
#define SEPARATORS ": "
#define TRY_PTRACE "; `luasamp record --engine ptrace` samples them"

static char own_entry[sizeof PRELOAD + PATH_MAX] = PRELOAD;
static char *const own_path = own_entry + sizeof PRELOAD - 1;
static char sibling_path[PATH_MAX + sizeof LIBC_MUSL_LIBRARY];
static const char *own_name = "";
static char session_entry[sizeof SESSION + sizeof(struct invitation)];
static struct stat own_file;
_Atomic bool preloading_is_forbidden;

static bool has_name(const char *variable, const char *name)
{
    return strncmp(variable, name, strlen(name)) == 0;
}

/* The last counts, for the loader. */
static char *const *find(char *const *variables, const char *name)
{
    char *const *found = NULL;
    for (; variables && *variables; variables++)
        found = has_name(*variables, name) ? variables : found;
    return found;
}

static bool is_named(const char *item, size_t size, const char *name)
{
    size_t name_size = strlen(name);
    return name_size && size >= name_size &&
           memcmp(item + size - name_size, name, name_size) == 0 &&
           (size == name_size || item[size - name_size - 1] == '/');
}

static bool is_own(const char *item, size_t size)
{
    return is_named(item, size, libc_library_name(LIBC_OWN)) || is_named(item, size, own_name);
}

/* The first item of the list that is this library or its sibling, or NULL. */
static const char *find_item(const char *list, size_t *size)
{
    for (; *(list += strspn(list, SEPARATORS)); list += *size) {
        *size = strcspn(list, SEPARATORS);
        if (is_own(list, *size) || is_named(list, *size, libc_library_name(LIBC_OTHER)))
            return list;
    }
    return NULL;
}

/* Copies the variable with `replacement` for our first item, and without any others of ours. */
static char *rewrite(char *out, const char *variable, const char *replacement)
{
    const char *rest = variable + strlen(PRELOAD);
    char *list = stpcpy(out, PRELOAD), *end = list;
    size_t size;
    for (const char *item; (item = find_item(rest, &size)); replacement = "") {
        end = stpcpy(mempcpy(end, rest, (size_t)(item - rest)), replacement);
        rest = item + size + (*replacement ? 0 : strspn(item + size, SEPARATORS));
    }
    for (end = stpcpy(end, rest); end > list && strchr(SEPARATORS, end[-1]);)
        *--end = '\0';
    return out;
}

/* Not with setenv: shells bring their own, and it allocates. */
static void rewrite_own(const char *replacement)
{
    char **place = (char **)find(environ, PRELOAD);
    char *text = place ? mmap(NULL, strlen(*place) + strlen(replacement) + 1,
                              PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0)
                       : MAP_FAILED;
    if (text != MAP_FAILED)
        *place = rewrite(text, *place, replacement);
}

void preloading_start(void)
{
    Dl_info library;
    if (!dladdr(own_entry, &library))
        return;
    if (library.dli_fname[0] == '/')
        strncpy(own_path, library.dli_fname, PATH_MAX - 1);
    else if (!realpath(library.dli_fname, own_path))
        *own_path = '\0';
    stat(own_path, &own_file);
    own_name = *own_path ? strrchr(own_path, '/') + 1 : own_path;
    stpcpy(mempcpy(sibling_path, own_path, (size_t)(own_name - own_path)),
           libc_library_name(LIBC_OTHER));
    executable_note_loader();
    const char *list = session_variable("LD_PRELOAD");
    size_t size;
    const char *item = list ? find_item(list, &size) : NULL;
    if (item && is_own(item, size) && (*item != '/' || memchr(item, '$', size)) && *own_path &&
        !strpbrk(own_path, SEPARATORS))
        rewrite_own(own_path);
}

void preloading_remember_session(void)
{
    char *const *session = find(environ, SESSION);
    if (session)
        strncpy(session_entry, *session, sizeof session_entry - 1);
}

/* `access` asks with the rights that the new program will have. A path through /proc holds a pid,
 * which may be another's by now. */
static bool can_read(const char *path)
{
    struct stat file;
    bool is_ours = strcmp(path, own_path) == 0 || strcmp(path, sibling_path) == 0;
    return access(path, R_OK) == 0 &&
           (!is_ours || !has_name(path, "/proc/") ||
            (stat(own_path, &file) == 0 && file.st_dev == own_file.st_dev &&
             file.st_ino == own_file.st_ino));
}

static const char *replacement_for(enum preloading_change change)
{
    return change == PRELOADING_OWN ? own_path : change == PRELOADING_SIBLING ? sibling_path : "";
}

/* NULL if there is none; empty if it is not worth a word. Leaves the program's path in `path`, and
 * says in `change` if it needs the other library. */
static const char *find_obstacle(const struct new_program *program, const char *item, size_t size,
                                 char path[EXECUTABLE_PATH_SIZE], enum preloading_change *change)
{
    bool is_path =
        size < EXECUTABLE_PATH_SIZE && memchr(item, '/', size) && !memchr(item, '$', size);
    if (is_path)
        *(char *)mempcpy(path, item, size) = '\0';
    bool has_own = is_own(item, size);
    bool is_readable = can_read(is_path ? path : has_own ? own_path : sibling_path);
    if (program->is_searched)
        executable_find(program->path, session_variable("PATH"), path);
    else
        *stpncpy(path, program->path, EXECUTABLE_PATH_SIZE - 1) = '\0';
    enum executable_kind kind = executable_judge(program->folder, path);
    if (executable_loads(kind) && ((enum libc_kind)kind == LIBC_OWN) != has_own) {
        *change = has_own ? PRELOADING_SIBLING : PRELOADING_OWN;
        is_readable = !strpbrk(own_path, SEPARATORS) && can_read(replacement_for(*change));
    }
    switch (kind) {
    case EXECUTABLE_MISSING:
        return "";
    case EXECUTABLE_UNREADABLE:
        return "it cannot be read, so it may be unable to load libluasamp.so";
    case EXECUTABLE_OTHER_MACHINE:
        return "it is no " CPU_NAME " program";
    case EXECUTABLE_OTHER_LIBC:
        return "it has an older glibc or another C library, and cannot load "
               "libluasamp.so" TRY_PTRACE;
    case EXECUTABLE_MUSL:
        return is_readable ? NULL
                           : "it has musl, and " LIBC_MUSL_LIBRARY " is missing, or cannot be read "
                             "by its user or in its root" TRY_PTRACE;
    default:
        return is_readable ? NULL : "libluasamp.so cannot be read by its user, or in its root";
    }
}

static void warn(char path[EXECUTABLE_PATH_SIZE], const char *obstacle)
{
    enum {
        LONGEST_NAME = 256
    };
    char *end = *path ? path + strnlen(path, LONGEST_NAME) : stpcpy(path, "a program");
    stpcpy(stpcpy(end, " and its children are not sampled: "), obstacle);
    emit_warning(path);
}

/* nginx starts its new binary with an emptied environment, in which NGINX names the listeners. */
static bool is_nginx_upgrade(char *const *variables)
{
    return find(variables, "NGINX=") && *session_entry && process_region() &&
           !preloading_is_forbidden && !strpbrk(own_path, SEPARATORS);
}

enum preloading_change preloading_decide(const struct new_program *program, char *const *variables)
{
    char *const *preload = find(variables, PRELOAD), *const *session = find(variables, SESSION);
    size_t size;
    const char *item = preload ? find_item(*preload + strlen(PRELOAD), &size) : NULL;
    if (item &&
        (preloading_is_forbidden || (session && session_is_renounced(*session + strlen(SESSION)))))
        return PRELOADING_REMOVE;
    bool restores = (item ? !session : !preload) && is_nginx_upgrade(variables);
    if (!*own_path || !program->path || (!item && !restores))
        return PRELOADING_KEEP;
    char path[EXECUTABLE_PATH_SIZE];
    enum preloading_change change = restores ? PRELOADING_RESTORE : PRELOADING_KEEP;
    const char *obstacle = find_obstacle(program, item ? item : own_path,
                                         item ? size : strlen(own_path), path, &change);
    if (!obstacle)
        return change;
    if (*obstacle)
        warn(path, obstacle);
    return PRELOADING_REMOVE;
}

/* Two more variables, and the end. */
static size_t pointers_for(char *const *variables)
{
    size_t count = 0;
    while (variables[count])
        count++;
    return count + 3;
}

size_t preloading_room(enum preloading_change change, char *const *variables)
{
    char *const *preload = find(variables, PRELOAD);
    size_t text_size = preload ? strlen(*preload) + strlen(replacement_for(change)) : 0;
    return pointers_for(variables) + text_size / sizeof(char *) + 1;
}

void preloading_apply(enum preloading_change change, char *const *variables, char **changed)
{
    char *const *preload = find(variables, PRELOAD);
    char *text = (char *)(changed + pointers_for(variables));
    for (char *const *at = variables; *at; at++)
        if (change == PRELOADING_RESTORE || !has_name(*at, PRELOAD))
            *changed++ = *at;
        else if (at == preload && rewrite(text, *at, replacement_for(change))[strlen(PRELOAD)])
            *changed++ = text;
    if (change == PRELOADING_RESTORE && !preload)
        *changed++ = own_entry;
    if (change == PRELOADING_RESTORE && !find(variables, SESSION))
        *changed++ = session_entry;
    *changed = NULL;
}

void preloading_suit_shell(void)
{
    static const struct new_program shell = {AT_FDCWD, "/bin/sh", false};
    enum preloading_change change =
        process.is_confined ? PRELOADING_KEEP : preloading_decide(&shell, environ);
    if (change != PRELOADING_KEEP && change != PRELOADING_RESTORE)
        rewrite_own(replacement_for(change));
}
