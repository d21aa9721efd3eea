#include "preload/walk/text.h"

#include <string.h>

enum {
    PIECE = 256,
    DIGEST_DIGITS = 8,
    FNV_PRIME = 16777619,
};

__attribute__((cold)) void text_add(struct text *text, const void *bytes, size_t size)
{
    for (const char *at = bytes; size--; at++, text->size++) {
        if (text->size < text->capacity)
            text->out[text->size] = *at;
        text->tail[text->size % TEXT_TAIL_SIZE] = *at;
        text->digest = (text->digest ^ (uint8_t)*at) * FNV_PRIME + 1;
    }
}

__attribute__((cold)) bool text_add_string(struct text *text, struct memory *memory,
                                           uint64_t address)
{
    char piece[PIECE + 1];
    for (size_t at = 0, size = PIECE; size == PIECE && at < TEXT_MAX_SIZE; at += size) {
        if (!memory_string(memory, address + at, piece, sizeof piece, &size))
            return false;
        text_add(text, piece, size);
    }
    return true;
}

static bool continues_character(char byte)
{
    return (byte & 0xc0) == 0x80;
}

__attribute__((cold)) size_t text_end(struct text *text)
{
    char mark[] = "...#00000000...";
    size_t size = text->size;
    if (size >= text->capacity && text->capacity < sizeof mark + TEXT_TAIL_SIZE) {
        size = text->capacity - 1;
    } else if (size >= text->capacity) {
        size = text->capacity - sizeof mark - TEXT_TAIL_SIZE;
        while (size && continues_character(text->out[size]))
            size--;
        for (unsigned i = 0; i < DIGEST_DIGITS; i++)
            mark[strlen("...#") + i] = "0123456789abcdef"[text->digest >> 4 * i & 0xf];
        memcpy(text->out + size, mark, sizeof mark);
        size += sizeof mark - 1;
        size_t at = text->size - TEXT_TAIL_SIZE;
        while (at < text->size && continues_character(text->tail[at % TEXT_TAIL_SIZE]))
            at++;
        while (at < text->size)
            text->out[size++] = text->tail[at++ % TEXT_TAIL_SIZE];
    }
    text->out[size] = 0;
    return size;
}

bool text_read(struct memory *memory, uint64_t address, char *out, size_t capacity, size_t *length)
{
    if (!memory_string(memory, address, out, capacity, length))
        return false;
    if (*length + 1 < capacity)
        return true;
    struct text text = text_begin(out, capacity);
    bool is_read = text_add_string(&text, memory, address);
    *length = text_end(&text);
    return is_read;
}

__attribute__((cold)) bool text_is_better(const char *name, const char *other)
{
    size_t size = strlen(name), other_size = strlen(other);
    return size &&
           (!other_size || size < other_size || (size == other_size && strcmp(name, other) < 0));
}
