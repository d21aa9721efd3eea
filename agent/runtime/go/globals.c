#include "agent/runtime/go/globals.h"

#include "agent/arch/cpu.h"

#include <string.h>

enum {
    MAX_CODE = 1024,
    MAIN_GOROUTINE = 1,
    STRING_SIZE = 16,
    CHUNK = CPU_MIN_PAGE, /* readable whole, or not at all */
    MAX_DATA = 256 << 20,
};

static bool is_goroutine_list(struct memory *memory, uint64_t address,
                              const struct go_release *release)
{
    uint64_t slice[3], first;
    uint8_t g[GO_G_SIZE_READ];
    return memory_read(memory, address, slice, sizeof slice) && slice[1] && slice[1] <= slice[2] &&
           slice[2] <= UINT32_MAX && memory_u64(memory, slice[0], &first) &&
           memory_read(memory, first, g, sizeof g) && bytes_u64(g, GO_G_SELF) == first &&
           bytes_u64(g, release->g_id) == MAIN_GOROUTINE;
}

/* It is among the variables that runtime.allgadd uses. Another of those, allgptr, points to the
 * same array, but that function does not also use a length and a capacity right after it. */
uint64_t go_find_goroutines(const struct go_tables *tables, const struct go_release *release)
{
    struct go_function function;
    uint8_t code[MAX_CODE];
    if (!go_function_named(tables, "runtime.allgadd", &function))
        return 0;
    uint64_t size = function.code.end - function.code.start, used[MAX_CODE];
    if (size > sizeof code || !memory_read(tables->memory, function.code.start, code, size))
        return 0;
    size_t count = cpu_data_references(code, size, function.code.start, used);
    for (size_t i = 0; i < count; i++) {
        if (used[i] < tables->bss.start || used[i] + 16 >= tables->bss.end)
            continue;
        bool uses_length = false, uses_capacity = false;
        for (size_t k = 0; k < count; k++) {
            uses_length |= used[k] == used[i] + 8;
            uses_capacity |= used[k] == used[i] + 16;
        }
        if (uses_length && uses_capacity && is_goroutine_list(tables->memory, used[i], release))
            return used[i];
    }
    return 0;
}

bool go_read_string(struct memory *memory, uint64_t address, char *out, size_t capacity)
{
    uint64_t header[2];
    if (!memory_read(memory, address, header, sizeof header) || header[1] >= capacity ||
        !memory_read(memory, header[0], out, header[1]))
        return false;
    out[header[1]] = '\0';
    return true;
}

static bool is_string(struct memory *memory, uint64_t address, const char *expected)
{
    char text[32];
    return go_read_string(memory, address, text, sizeof text) && strcmp(text, expected) == 0;
}

/* Releases insert reasons here and there, but the first three have never changed. */
uint64_t go_find_wait_reasons(const struct go_tables *tables)
{
    static const char second[] = "GC assist marking", third[] = "IO wait";
    uint64_t words[CHUNK / 8];
    if (tables->data.end - tables->data.start > MAX_DATA)
        return 0;
    for (uint64_t at = tables->data.start & -(uint64_t)CHUNK; at < tables->data.end; at += CHUNK) {
        if (!memory_read(tables->memory, at, words, sizeof words))
            return 0;
        for (size_t i = 0; i < CHUNK / 8; i++) {
            uint64_t header = at + i * 8 - 8;
            if (words[i] == sizeof second - 1 && is_string(tables->memory, header, second) &&
                is_string(tables->memory, header + STRING_SIZE, third) &&
                is_string(tables->memory, header - STRING_SIZE, ""))
                return header - STRING_SIZE;
        }
    }
    return 0;
}
