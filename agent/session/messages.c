/* A session's warnings and remarks. */
#include "agent/session/session.h"

#include "collapse/base/table.h"
#include "collapse/base/text.h"

#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum {
    MAX_WARNINGS = 100
};

static void pass_warning(void *session, const char *text)
{
    session_warn(session, "%s", text);
}

struct observer session_observer(struct session *session)
{
    return (struct observer){.resolver = session->resolver,
                             .trusts_seccomp = session->options.trusts_seccomp,
                             .settings = &session->options.settings,
                             .warn = pass_warning,
                             .context = session};
}

/* Returns the text if it is new. */
__attribute__((format(printf, 2, 0))) static const char *note(struct table *table,
                                                              const char *format, va_list arguments)
{
    char raw[2048];
    vsnprintf(raw, sizeof raw, format, arguments);
    char *text = text_printable(raw, strlen(raw));
    bool is_new = false;
    uint32_t number =
        table_count(table) < MAX_WARNINGS ? table_add(table, text, strlen(text), &is_new) : 0;
    free(text);
    return is_new ? table_key(table, number, NULL) : NULL;
}

void session_show(struct session *session, const char *text)
{
    for (struct stage *stage = session->sinks; stage; stage = stage->next)
        if (stage->sink->take_warning && stage->sink->take_warning(stage->self, text))
            return;
    session->warn(text);
}

void session_warn(struct session *session, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    const char *text = note(session->warnings, format, arguments);
    va_end(arguments);
    if (text)
        session_show(session, text);
}

void session_remark(struct session *session, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    note(session->remarks, format, arguments);
    va_end(arguments);
}
