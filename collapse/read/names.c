#include "collapse/read/names.h"

#include "collapse/base/alloc.h"
#include "collapse/base/text.h"
#include "collapse/model/syntax.h"

#include <stdlib.h>
#include <string.h>

static const char *const lua_prefixes[] = {"string.", "table.",   "math.",      "io.",  "os.",
                                           "utf8.",   "debug.",   "package.",   "bit.", "ffi.",
                                           "jit.",    "builtin#", "coroutine.", NULL};
static const char *const perl_suffixes[] = {".pl", ".pm", ".psgi", ".t", ".cgi", NULL};
static const char *const other_suffixes[] = {".c",  ".h",  ".cc", ".cpp", ".hpp",  ".S", ".rs",
                                             ".go", ".py", ".rb", ".js",  ".java", NULL};

static bool any(bool (*test)(const char *, const char *), const char *text, const char *const *list)
{
    for (; *list; list++)
        if (test(text, *list))
            return true;
    return false;
}

/* Finds ":LINE" followed by `end`, spelled as a writer would spell it. Returns the colon. */
static char *find_line(char *text, const char *end, uint32_t *line)
{
    char *colon = strrchr(text, ':');
    if (!colon)
        return NULL;
    size_t digits = strspn(colon + 1, "0123456789");
    if (digits == 0 || digits > 9 || (digits > 1 && colon[1] == '0') ||
        strcmp(colon + 1 + digits, end) != 0)
        return NULL;
    *line = (uint32_t)strtoul(colon + 1, NULL, 10);
    return colon;
}

static enum profile_kind kind_with_file(const char *name, const char *file)
{
    if (any(text_ends_with, file, other_suffixes))
        return PROFILE_NATIVE;
    if (strstr(name, "::") || strcmp(name, "(eval)") == 0 ||
        any(text_ends_with, file, perl_suffixes))
        return PROFILE_PERL;
    return PROFILE_LUA;
}

static enum profile_kind kind_without_file(const char *name, bool is_root)
{
    for (const char *const *key = labels_own_keys; *key; key++)
        if (labels_frame_shows(name, *key))
            return PROFILE_ROOT;
    if (name[0] == '[' && text_ends_with(name, "]"))
        return strstr(name, "0x") ? PROFILE_NATIVE : PROFILE_MARKER;
    if (strcmp(name, "-") == 0 || strcmp(name, "--") == 0)
        return PROFILE_MARKER;
    if (any(text_starts_with, name, lua_prefixes))
        return PROFILE_LUA;
    return is_root ? PROFILE_ROOT : PROFILE_NATIVE;
}

uint32_t names_intern(struct profile *profile, const char *bytes, size_t size, bool is_root)
{
    char *text = text_clean(bytes, size), *chunk = NULL, *colon;
    char *opening = strstr(text, " (");
    struct profile_frame frame = {.name = text};
    if (syntax_is_pattern(text)) {
        frame.kind = PROFILE_MARKER;
    } else if (text_ends_with(text, "_[k]") && strlen(text) > strlen("_[k]")) {
        text[strlen(text) - strlen("_[k]")] = '\0';
        frame.kind = PROFILE_KERNEL;
    } else if (opening && opening > text && (colon = find_line(text, ")", &frame.line)) &&
               colon > opening + 2) {
        *opening = *colon = '\0';
        frame.file = opening + 2;
        frame.kind = kind_with_file(frame.name, frame.file);
    } else if ((colon = find_line(text, "", &frame.line)) && colon > text + 1) {
        /* SystemTap's `@file:line`, or `T:@file:line` for a trace: the place is the name. */
        char *sign = memchr(text, '@', (size_t)(colon - text));
        char *file = sign ? sign + 1 : text;
        frame.file = chunk = alloc_format("%.*s", (int)(colon - file), file);
        frame.kind = kind_with_file(frame.name, frame.file);
    } else {
        frame.kind = kind_without_file(text, is_root);
    }
    frame.start_line = frame.line;
    uint32_t number = profile_intern(profile, &frame);
    free(chunk);
    free(text);
    return number;
}
