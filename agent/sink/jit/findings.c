#include "agent/sink/jit/findings.h"

#include <string.h>
#include <sys/param.h>

enum {
    MAX_ITEMS = 1 << 18 /* in one table: a program may load new code without end */
};

void findings_init(struct findings *findings)
{
    *findings = (struct findings){
        .functions = table_new(sizeof(struct found_function)),
        .codes = table_new(sizeof(struct found_code)),
        .starts = table_new(sizeof(struct found_start)),
        .causes = table_new(sizeof(struct found_cause)),
        .neighbours = table_new(sizeof(struct found_neighbour)),
        .vms = table_new(sizeof(struct found_vm)),
        .names = profile_new(),
    };
}

void findings_free(struct findings *findings)
{
    table_free(findings->functions);
    table_free(findings->codes);
    table_free(findings->starts);
    table_free(findings->causes);
    table_free(findings->neighbours);
    table_free(findings->vms);
    profile_free(findings->names);
}

#define ITEM(table, ...)                                                                           \
    item_of(table, (const uint64_t[]){__VA_ARGS__}, sizeof((const uint64_t[]){__VA_ARGS__}))

static void *item_of(struct table *table, const uint64_t *key, size_t size)
{
    return table_value(table, table_add(table, key, size, NULL));
}

static struct profile_frame resolve(struct program *program, const struct frame *frame)
{
    struct profile_frame named[PROGRAM_MAX_INLINED];
    program_resolve(program, frame, false, named);
    return named[0];
}

static const char *text_of(struct findings *findings, const struct profile_frame *frame)
{
    return profile_frame_text(findings->names, profile_intern(findings->names, frame));
}

/* NULL unless the frame is that of a Lua function with a source. */
static struct found_function *function_of(struct findings *findings, struct program *program,
                                          const struct frame *frame)
{
    if (frame->kind != FRAME_NAMED)
        return NULL;
    struct profile_frame named = resolve(program, frame);
    if (named.kind != PROFILE_LUA || !named.file || !named.file[0])
        return NULL;
    const char *text = text_of(findings, &named);
    struct found_function *function = ITEM(findings->functions, (uint64_t)text);
    function->text = text;
    return function;
}

/* NULL unless the VM has called the frame's function. */
static const char *builtin_of(struct findings *findings, struct program *program,
                              const struct frame *frame)
{
    if (frame->kind != FRAME_NAMED)
        return NULL;
    struct profile_frame named = resolve(program, frame);
    return named.kind != PROFILE_MARKER && named.name[0] ? text_of(findings, &named) : NULL;
}

static void add_neighbour(struct findings *findings, struct found_neighbour found)
{
    struct found_neighbour *old = ITEM(findings->neighbours, (uint64_t)found.function,
                                       (uint64_t)found.caller, (uint64_t)found.callee, found.line);
    found.weight += old->weight;
    *old = found;
}

void findings_add_sample(struct findings *findings, struct program *program,
                         const struct sample *sample)
{
    const struct frame *at = sample->frames, *end = at + sample->depth;
    struct found_function *function = NULL;
    while (at < end && !(function = function_of(findings, program, at)))
        at++;
    if (!function)
        return;
    if (sample->activity == ACTIVITY_COMPILED) {
        function->compiled += sample->weight;
        findings->compiled += sample->weight;
        return;
    }
    struct found_neighbour neighbour = {.function = function, .weight = sample->weight};
    if (sample->activity == ACTIVITY_INTERPRETED) {
        function->interpreted += sample->weight;
        findings->interpreted += sample->weight;
        while (++at < end && !neighbour.caller)
            neighbour.caller = function_of(findings, program, at);
    } else if (sample->activity == ACTIVITY_C && at > sample->frames) {
        neighbour.callee = builtin_of(findings, program, at - 1);
        neighbour.line = at->position;
    }
    if (neighbour.caller || neighbour.callee)
        add_neighbour(findings, neighbour);
}

static struct found_code *code_of(struct findings *findings, struct program *program, uint64_t key)
{
    struct profile_frame named = resolve(program, &(struct frame){.kind = FRAME_NAMED, .key = key});
    if (named.kind != PROFILE_LUA)
        return NULL;
    struct found_code *code = ITEM(findings->codes, key);
    code->file = profile_frame(findings->names, profile_intern(findings->names, &named))->file;
    return code;
}

static struct found_place place_of(struct findings *findings, struct program *program,
                                   struct jit_place place)
{
    const struct found_code *code = code_of(findings, program, place.code);
    return (struct found_place){code, code ? place.line : 0};
}

static struct found_start *start_of(struct findings *findings, struct program *program,
                                    const struct jit_record *record)
{
    struct found_place place = place_of(findings, program, record->start);
    uint32_t count = table_count(findings->starts);
    struct found_start *start =
        ITEM(findings->starts, (uint64_t)place.code, place.line, record->origin);
    if (table_count(findings->starts) > count)
        *start = (struct found_start){
            .place = place, .origin = record->origin, .reason = JIT_REASON_FORGOTTEN};
    return start;
}

static void add_start(struct findings *findings, struct program *program,
                      const struct jit_record *record)
{
    struct found_start *start = start_of(findings, program, record);
    bool is_minor = start->was[JIT_BLACKLISTED] && record->standing != JIT_BLACKLISTED;
    if (record->reason != JIT_REASON_FORGOTTEN && record->standing != JIT_COMPILED && !is_minor)
        start->reason = record->reason;
    start->was[record->standing] = true;
    start->sightings += record->is_running != 0;
}

static void add_cause(struct findings *findings, struct program *program,
                      const struct jit_record *record)
{
    bool is_abort = record->event == JIT_ABORT;
    struct found_cause found = {
        .start = start_of(findings, program, record),
        .place = place_of(findings, program, record->culprit),
        .reason = is_abort ? record->reason : JIT_BYTECODE,
        .construct = record->construct,
        .builtin = builtin_of(findings, program, &record->frame),
    };
    struct found_cause *old =
        ITEM(findings->causes, (uint64_t)found.start, (uint64_t)found.place.code, found.place.line,
             found.reason, found.construct, (uint64_t)found.builtin);
    found.aborts = old->aborts + is_abort;
    *old = found;
}

static void add_function(struct findings *findings, struct program *program,
                         const struct jit_record *record)
{
    struct found_code *code = code_of(findings, program, record->start.code);
    const struct found_function *function = function_of(findings, program, &record->frame);
    if (!code || !function)
        return;
    /* A function that has moved to another variable has two names. */
    if (!code->function || function->interpreted > code->function->interpreted)
        code->function = function;
    code->is_disabled |= record->is_disabled != 0;
    code->looks++;
    code->looks_while_off += record->vm.is_known && !record->vm.is_on;
}

static void add_vm(struct findings *findings, const struct program *program,
                   const struct jit_record *record)
{
    const struct jit_vm *now = &record->vm;
    findings->is_unreadable |= !now->is_known;
    if (!now->is_known)
        return;
    struct found_vm *vm = ITEM(findings->vms, (uint64_t)program->identity.pid, now->identity);
    vm->refusals +=
        record->event == JIT_ABORT && record->reason == JIT_NO_CODE_MEMORY && now->has_all_code;
    if (record->time_ns < vm->last_ns)
        return;
    if (now->code_bytes < vm->last.code_bytes) {
        vm->flushes++;
        vm->has_flushed_full_table |= now->has_all_slots;
    }
    vm->most_traces = MAX(vm->most_traces, now->traces);
    vm->most_code_bytes = MAX(vm->most_code_bytes, now->code_bytes);
    vm->last = *now;
    vm->last_ns = record->time_ns;
}

static bool has_room(const struct findings *findings)
{
    return table_count(findings->codes) < MAX_ITEMS && table_count(findings->starts) < MAX_ITEMS &&
           table_count(findings->causes) < MAX_ITEMS && table_count(findings->vms) < MAX_ITEMS;
}

void findings_add_record(struct findings *findings, struct program *program,
                         const struct jit_record *record)
{
    if (record->origin >= JIT_ORIGINS || record->reason >= JIT_REASONS ||
        record->construct >= JIT_CONSTRUCTS || record->standing >= JIT_STANDINGS)
        return;
    findings->has_luajit = true;
    findings->is_hooked |= record->is_hooked != 0;
    if ((findings->is_cut |= !has_room(findings)))
        return;
    if (record->event == JIT_VM || record->event == JIT_ABORT)
        add_vm(findings, program, record);
    if (record->event == JIT_FUNCTION)
        add_function(findings, program, record);
    else if (record->event == JIT_START)
        add_start(findings, program, record);
    else if (record->event == JIT_SUSPECT || record->event == JIT_ABORT)
        add_cause(findings, program, record);
}
