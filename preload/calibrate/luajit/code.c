#include "preload/calibrate/luajit/code.h"

#include <string.h>

enum {
    MIN_FUNCTIONS = 500,
    MIN_SIZE = 10 * 1024,
    TABLE_ENTRIES = 12, /* in .eh_frame_hdr: pairs of a function's start and its entry */
    ENTRIES_AT_ONCE = 128,
    FDE_RULES = 17,
};

static bool is_interpreter(struct memory *memory, const struct module *module, uint32_t index,
                           struct module_function *function)
{
    uint8_t rules[luajit_code_rules_size];
    return module_function(memory, module, index, function) &&
           function->end - function->start <= LUAJIT_CODE_MAX_SIZE &&
           memory_read(memory, function->fde + FDE_RULES, rules, sizeof rules) &&
           memcmp(rules, luajit_code_rules, sizeof rules) == 0;
}

bool luajit_code_find(struct memory *memory, const struct module *module,
                      struct module_function *interpreter)
{
    uint32_t count = module_function_count(memory, module);
    int32_t entries[ENTRIES_AT_ONCE + 1][2];
    for (uint32_t first = 0; count >= MIN_FUNCTIONS && first + 1 < count;
         first += ENTRIES_AT_ONCE) {
        uint32_t read = count - first <= ENTRIES_AT_ONCE ? count - first : ENTRIES_AT_ONCE + 1;
        if (!memory_read(memory, module->eh_frame_hdr + TABLE_ENTRIES + first * sizeof *entries,
                         entries, read * sizeof *entries))
            return false;
        for (uint32_t i = 0; i + 1 < read; i++) {
            int64_t size = (int64_t)entries[i + 1][0] - entries[i][0];
            if (size >= MIN_SIZE && is_interpreter(memory, module, first + i, interpreter))
                return true;
        }
    }
    return false;
}
