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

/* The first item of the list that is this library, or NULL. */
static const char *find_item(const char *list, size_t *size)
{
    for (; *(list += strspn(list, SEPARATORS)); list += *size) {
        *size = strcspn(list, SEPARATORS);
        if (is_named(list, *size, "libluasamp.so") || is_named(list, *size, basename(own_path)))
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
    executable_note_loader();
    const char *list = session_variable("LD_PRELOAD");
    size_t size;
    const char *item = list ? find_item(list, &size) : NULL;
    if (item && (*item != '/' || memchr(item, '$', size)) && *own_path &&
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
    return access(path, R_OK) == 0 && (strcmp(path, own_path) != 0 || !has_name(path, "/proc/") ||
                                       (stat(path, &file) == 0 && file.st_dev == own_file.st_dev &&
                                        file.st_ino == own_file.st_ino));
}

/* NULL if there is none; empty if it is not worth a word. Leaves the program's path in `path`. */
static const char *find_obstacle(const struct new_program *program, const char *item, size_t size,
                                 char path[EXECUTABLE_PATH_SIZE])
{
    bool is_path =
        size < EXECUTABLE_PATH_SIZE && memchr(item, '/', size) && !memchr(item, '$', size);
    if (is_path)
        *(char *)mempcpy(path, item, size) = '\0';
    bool is_readable = can_read(is_path ? path : own_path);
    if (program->is_searched)
        executable_find(program->path, session_variable("PATH"), path);
    else
        *stpncpy(path, program->path, EXECUTABLE_PATH_SIZE - 1) = '\0';
    switch (executable_judge(program->folder, path)) {
    case EXECUTABLE_MISSING:
        return "";
    case EXECUTABLE_UNREADABLE:
        return "it cannot be read, so it may be unable to load libluasamp.so";
    case EXECUTABLE_OTHER_MACHINE:
        return "it is no " CPU_NAME " program";
    case EXECUTABLE_OTHER_LIBC:
        return "it has musl or an older glibc, and cannot load libluasamp.so" TRY_PTRACE;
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
    const char *obstacle =
        find_obstacle(program, item ? item : own_path, item ? size : strlen(own_path), path);
    if (!obstacle)
        return restores ? PRELOADING_RESTORE : PRELOADING_KEEP;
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

size_t preloading_room(char *const *variables)
{
    char *const *preload = find(variables, PRELOAD);
    return pointers_for(variables) + (preload ? strlen(*preload) / sizeof(char *) + 1 : 0);
}

void preloading_apply(enum preloading_change change, char *const *variables, char **changed)
{
    char *const *preload = find(variables, PRELOAD);
    char *text = (char *)(changed + pointers_for(variables));
    for (char *const *at = variables; *at; at++)
        if (change == PRELOADING_RESTORE || !has_name(*at, PRELOAD))
            *changed++ = *at;
        else if (at == preload && rewrite(text, *at, "")[strlen(PRELOAD)])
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
    if (!process.is_confined && preloading_decide(&shell, environ) == PRELOADING_REMOVE)
        rewrite_own("");
}
