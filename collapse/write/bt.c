/* The SystemTap tools' format: frames leaf first, one on a line, then a tab and the count. */
#include "collapse/write/writers.h"

#include "collapse/base/alloc.h"
#include "collapse/base/buffer.h"
#include "collapse/model/copy.h"
#include "collapse/model/order.h"
#include "collapse/model/syntax.h"
#include "collapse/model/tally.h"
#include "collapse/model/weight.h"

#include <stdlib.h>
#include <string.h>

static char *spell(const struct profile *profile, uint32_t number, bool has_lines)
{
    const struct profile_frame *frame = profile_frame(profile, number);
    if (*frame->file && !profile_named_by_place(frame)) {
        if (frame->kind == PROFILE_LUA)
            return alloc_format("@%s:%u", frame->file, frame->line);
        if (frame->kind == PROFILE_PERL && !has_lines)
            return alloc_string(frame->name);
    }
    char *text = alloc_string(profile_frame_text(profile, number));
    char *offset = tally_is_unnamed(frame) ? strrchr(text, '+') : NULL;
    if (offset)
        *offset = '@';
    return text;
}

static bool reads_as_frame(const char *text)
{
    struct span line = {text, strlen(text)};
    return !syntax_is_count(line) && !syntax_is_banner(line) && !syntax_is_prose(line) &&
           !span_starts_with(line, "-  ") && span_trimmed(line).size == line.size;
}

/* stackcollapse-stap.pl cuts a name at `+` and at ` : `, and hands it to printf as the format. */
static char *escape(const char *text)
{
    bool is_plain = reads_as_frame(text);
    struct buffer out = {0};
    for (const char *at = text; *at; at++) {
        char piece[sizeof "\\xff"] = {*at};
        if (strchr("+%", *at) || (*at == ':' && at > text && at[-1] == ' ' && at[1] == ' ') ||
            (!is_plain && (*at == ' ' || (at == text && strchr("#^0123456789.", *at)))))
            snprintf(piece, sizeof piece, "\\x%02x", (unsigned char)*at);
        buffer_append_text(&out, piece);
    }
    return out.bytes;
}

static uint32_t rename_frame(struct profile *into, const struct profile *from, uint32_t number,
                             void *has_lines)
{
    char *text = spell(from, number, *(bool *)has_lines), *escaped = escape(text);
    number = profile_intern(into, &(struct profile_frame){.name = escaped});
    free(escaped);
    free(text);
    return number;
}

void write_bt(const struct profile *profile, FILE *out)
{
    struct profile *renamed = profile_new();
    copy_renamed(renamed, profile, rename_frame, &(bool){profile_has_lines(profile)});
    size_t count;
    struct order_row *rows = order_rows(renamed, &count);
    order_by_weight(renamed, rows, count);
    for (const struct order_row *row = rows; row < rows + count; row++) {
        for (size_t i = row->depth; i-- > 0;)
            fprintf(out, "%s\n", profile_frame_text(renamed, row->frames[i]));
        fprintf(out, "\t%s\n", weight_number(profile, row->weight).text);
    }
    free(rows);
    profile_free(renamed);
}
