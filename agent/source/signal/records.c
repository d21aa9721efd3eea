#include "agent/source/signal/records.h"

/* The kinds that the library sends. A greater weight is damage. */
static const uint64_t most_weight[SAMPLE_KINDS] = {[SAMPLE_CPU] = 1 << 20,
                                                   [SAMPLE_ALLOCATED] = UINT64_C(1) << 40,
                                                   [SAMPLE_SUSPENDED] = UINT64_C(1) << 50};

const char *records_text_after(const struct record *record, size_t fixed)
{
    const char *text = (const char *)record + fixed;
    return record->size > fixed && memchr(text, '\0', record->size - fixed) ? text : NULL;
}

size_t records_timed_size(const struct record *record)
{
    static const size_t sizes[] = {[RECORD_SAMPLE] = sizeof(struct sample),
                                   [RECORD_CALL] = sizeof(struct call),
                                   [RECORD_HEAP] = sizeof(struct heap_record),
                                   [RECORD_STALL] = sizeof(struct stall_record),
                                   [RECORD_JIT] = sizeof(struct jit_record)};
    return record->type < sizeof sizes / sizeof *sizes ? sizes[record->type] : 0;
}

const char *records_take_module(struct program *program, const struct record *record)
{
    const struct module_record *module = (const void *)record;
    const char *path = records_text_after(record, sizeof *module);
    if (path)
        program_add_module(program, module->fingerprint, path, module->start);
    return path;
}

static void take_definition(struct session *session, struct program *program,
                            const struct record *record)
{
    const struct definition *definition = (const void *)record;
    if (record->size < sizeof *definition ||
        record->size - sizeof *definition <
            (size_t)definition->name_size + definition->file_size + definition->evidence_size)
        return;
    const char *text = (const char *)(definition + 1);
    const char *warning = program_define(
        program, &(struct name){.key = definition->key,
                                .language = definition->language,
                                .flags = definition->flags,
                                .text = text,
                                .text_size = definition->name_size,
                                .file = text + definition->name_size,
                                .file_size = definition->file_size,
                                .line = definition->line,
                                .native = definition->native,
                                .last_line = definition->last_line,
                                .evidence = text + definition->name_size + definition->file_size,
                                .evidence_size = definition->evidence_size});
    if (warning)
        session_warn(session, "%s", warning);
}

void records_take_text(struct session *session, struct program *program,
                       const struct record *record)
{
    if (record->type == RECORD_DEFINITION)
        take_definition(session, program, record);
    else if (record->type == RECORD_WARNING && records_text_after(record, sizeof *record))
        session_warn(session, "%s", records_text_after(record, sizeof *record));
}

struct sample *records_copy_sample(struct joined_program *joined, const struct sample *taken)
{
    static union sample_buffer buffer;
    size_t size = sizeof *taken + taken->depth * sizeof *taken->frames;
    if (taken->depth > SAMPLE_MAX_DEPTH || taken->record.size < size ||
        taken->kind >= SAMPLE_KINDS || !most_weight[taken->kind] ||
        taken->weight > most_weight[taken->kind])
        return NULL;
    memcpy(&buffer, taken, size);
    buffer.sample.tid = joined_program_tid(joined, taken->tid);
    if (taken->kind == SAMPLE_CPU || !taken->count || taken->count > UINT32_MAX)
        buffer.sample.count = 1;
    return &buffer.sample;
}
