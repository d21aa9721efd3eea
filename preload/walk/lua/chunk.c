#include "preload/walk/lua/chunk.h"

#include "preload/walk/text.h"

#include <string.h>

enum {
    SOURCE_SHOWN = 40
};

/* Of source text only the start is shown, and a name is fitted. */
bool chunk_read(struct memory *memory, uint64_t address, struct chunk *chunk)
{
    if (address && memory_string(memory, address, chunk->text, sizeof chunk->text, &chunk->size)) {
        bool is_named = chunk_is_file(chunk) || chunk->text[0] == '=';
        if (chunk->size + 1 < sizeof chunk->text || !is_named)
            return true;
        if (text_read(memory, address, chunk->text, sizeof chunk->text, &chunk->size))
            return false;
    }
    memcpy(chunk->text, "=?", sizeof "=?");
    chunk->size = strlen("=?");
    return false;
}

/* As Lua's own messages show it: [string "first line..."]. */
static void quote_source(struct chunk *chunk)
{
    static const char opening[] = "[string \"";
    size_t shown = 0;
    while (shown < chunk->size && shown < SOURCE_SHOWN && chunk->text[shown] != '\n')
        shown++;
    while (shown && shown < chunk->size && (chunk->text[shown] & 0xc0) == 0x80)
        shown--; /* not in the middle of a UTF-8 character */
    const char *closing = shown < chunk->size ? "...\"]" : "\"]";
    memmove(chunk->text + strlen(opening), chunk->text, shown);
    memcpy(chunk->text, opening, sizeof opening - 1);
    memcpy(chunk->text + strlen(opening) + shown, closing, strlen(closing) + 1);
    chunk->size = strlen(opening) + shown + strlen(closing);
}

__attribute__((cold)) void chunk_describe(struct chunk *chunk, struct name *name)
{
    size_t prefix = chunk->size > 1 && (chunk_is_file(chunk) || chunk->text[0] == '=');
    if (!prefix)
        quote_source(chunk);
    name->flags |= chunk_is_file(chunk) ? DEFINITION_LUA_FILE : 0;
    name->file = chunk->text + prefix;
    name->file_size = chunk->size - prefix;
}
