#include "preload/calibrate/luajit/code.h"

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
    uint8_t rules[LUAJIT_CODE_RULES_SIZE];
    return module_function(memory, module, index, function) &&
           function->end - function->start <= LUAJIT_CODE_MAX_SIZE &&
           memory_read(memory, function->fde + FDE_RULES, rules, sizeof rules) &&
           luajit_code_has_rules(rules);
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

void luajit_code_add_zone(struct luajit_code *code, enum luajit_zone_kind kind, int start, int end)
{
    if (code->zone_count < LUAJIT_ZONES)
        code->facts->zones[code->zone_count++] =
            (struct luajit_zone){(uint16_t)start, (uint16_t)end, (uint8_t)kind};
}

bool luajit_code_read(struct memory *memory, const struct module *module,
                      const struct module_function *interpreter, struct luajit_facts *facts)
{
    static struct luajit_code code;
    code.size = (int)(interpreter->end - interpreter->start);
    code.facts = facts;
    code.zone_count = 0;
    facts->interpreter = (uint32_t)(interpreter->start - module->base);
    facts->interpreter_size = (uint32_t)code.size;
    return memory_read(memory, interpreter->start, code.bytes, (size_t)code.size) &&
           luajit_code_decode(&code);
}
