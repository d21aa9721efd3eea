#include "agent/session/pattern_limit.h"

#include "collapse/model/syntax.h"
#include "preload/walk/pattern.h"

void pattern_limit_apply(struct session *session, struct program *program, struct sample *sample)
{
    for (size_t i = 0; sample->flags & SAMPLE_MATCHING && i < sample->depth; i++) {
        struct frame *frame = &sample->frames[i];
        const char *text = frame->kind == FRAME_NAMED ? program_text(program, frame->key) : NULL;
        if (!text || !syntax_is_pattern(text) || pattern_admit(frame->key))
            continue;
        *frame = program_frame(program, LANGUAGE_MARKER, PATTERN_OTHERS, NULL, 0);
        session_warn(session, "%s", PATTERN_WARNING);
    }
}
