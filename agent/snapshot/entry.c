#include "agent/snapshot/entry.h"

#include "agent/os/proc.h"
#include "collapse/base/alloc.h"
#include "collapse/base/table.h"
#include "collapse/base/text.h"
#include "collapse/write/escape.h"

#include <inttypes.h>
#include <limits.h>
#include <stdlib.h>
#include <string.h>

struct page {
    FILE *out;
    struct program *program;
    struct profile *names; /* cleans frames, and spells them as profiles do */
    uint32_t *frames;      /* of the stack last named */
    size_t depth, capacity;
};

static void name_stack(struct page *page, const struct sample *stack)
{
    page->depth = 0;
    for (uint16_t i = 0; stack && i < stack->depth; i++) {
        struct profile_frame inlined[PROGRAM_MAX_INLINED];
        size_t count = program_resolve(page->program, &stack->frames[i], true, inlined);
        page->frames =
            alloc_grow(page->frames, &page->capacity, page->depth + count + 1, sizeof(uint32_t));
        for (size_t j = 0; j < count; j++)
            page->frames[page->depth++] = profile_intern(page->names, &inlined[j]);
    }
}

static const char *service_of(const struct page *page, const struct sample *stack)
{
    return stack && stack->labels.of[WIRE_LABEL_SERVICE]
               ? program_text(page->program, stack->labels.of[WIRE_LABEL_SERVICE])
               : NULL;
}

static const char *state_name(char state)
{
    static const char *const names[UCHAR_MAX + 1] = {
        ['R'] = "running", ['D'] = "uninterruptible", ['T'] = "stopped", ['t'] = "traced"};
    return names[(unsigned char)state] ? names[(unsigned char)state] : "sleeping";
}

static uint64_t coroutine_count(const struct snapshot *snapshot, bool are_idle)
{
    uint64_t count = 0;
    for (size_t i = 0; i < snapshot->group_count; i++)
        count += snapshot->groups[i].is_idle == are_idle ? snapshot->groups[i].count : 0;
    return count;
}

static void put_text(struct page *page, const char *before, const char *raw, const char *after)
{
    char *text = text_printable(raw, strlen(raw));
    fprintf(page->out, "%s%s%s", before, text, after);
    free(text);
}

/* Ends the heading with the service. */
static void put_stack(struct page *page, const struct sample *stack)
{
    const char *service = service_of(page, stack);
    if (service)
        put_text(page, " in service ", service, "");
    if (stack && stack->labels.of[WIRE_LABEL_HANDLE])
        fprintf(page->out, " :%08" PRIx32, (uint32_t)stack->labels.of[WIRE_LABEL_HANDLE]);
    fputc('\n', page->out);
    name_stack(page, stack);
    for (size_t i = 0; i < page->depth; i++)
        fprintf(page->out, "    %s\n", profile_frame_text(page->names, page->frames[i]));
}

/* How many there are of each name, in the order of first sight. */
static void count_name(struct table *counts, const char *name, uint64_t count)
{
    *(uint64_t *)table_value(counts, table_add(counts, name, strlen(name), NULL)) += count;
}

/* Ends the line, and frees the table. */
static void put_counts(struct page *page, struct table *counts)
{
    for (uint32_t i = 0; i < table_count(counts); i++) {
        uint64_t count = *(uint64_t *)table_value(counts, i);
        put_text(page, i ? ", " : " (", table_key(counts, i, NULL), "");
        if (count > 1)
            fprintf(page->out, " x%" PRIu64, count);
    }
    fputs(table_count(counts) ? ")\n" : "\n", page->out);
    table_free(counts);
}

static void put_idle(struct page *page, const struct snapshot *snapshot)
{
    struct table *services = table_new(sizeof(uint64_t));
    for (size_t i = 0; i < snapshot->group_count; i++) {
        const struct snapshot_group *group = &snapshot->groups[i];
        if (group->is_idle && service_of(page, group->stack))
            count_name(services, service_of(page, group->stack), group->count);
    }
    fprintf(page->out, "Of those, idle in pools: %" PRIu64, coroutine_count(snapshot, true));
    put_counts(page, services);
}

static void put_coroutines(struct page *page, const struct snapshot *snapshot)
{
    uint64_t idle = coroutine_count(snapshot, true);
    fprintf(page->out, "\nSuspended coroutines: %" PRIu64 "%s\n",
            idle + coroutine_count(snapshot, false),
            snapshot->is_exact ? "" : " (counted while the process ran)");
    if (idle)
        put_idle(page, snapshot);
    for (size_t i = 0; i < snapshot->group_count; i++) {
        uint64_t count = snapshot->groups[i].count;
        if (snapshot->groups[i].is_idle)
            continue;
        fprintf(page->out, "\n%" PRIu64 " coroutine%s", count, count == 1 ? "" : "s");
        put_stack(page, snapshot->groups[i].stack);
    }
}

static void put_mailboxes(struct page *page, const struct snapshot *snapshot)
{
    const struct skynet_service *at = snapshot->services, *end = at + snapshot->service_count;
    fputs("\nMessages in mailboxes:\n", page->out);
    for (; at < end && at->mailbox > 0; at++) {
        fprintf(page->out, "%8" PRId64, at->mailbox);
        put_text(page, "  ", at->name, "");
        fprintf(page->out, " :%08" PRIx32 "\n", at->handle);
    }
    for (int64_t length = 0; at < end; length--) {
        struct table *names = table_new(sizeof(uint64_t));
        size_t count = 0;
        for (; at < end && at->mailbox == length; at++, count++)
            count_name(names, at->name, 1);
        if (count) {
            fprintf(page->out, "%8s  %zu service%s", length ? "unread" : "0", count,
                    count == 1 ? "" : "s");
            put_counts(page, names);
        } else {
            table_free(names);
        }
    }
}

static struct page page_open(const struct dump_entry *entry, FILE *out)
{
    return (struct page){.out = out,
                         .program = entry->process ? entry->process->program : NULL,
                         .names = profile_new()};
}

static const struct facts *runtime_of(const struct dump_entry *entry, unsigned number)
{
    return entry->process ? entry->process->facts[number] : NULL;
}

void entry_text(const struct dump_entry *entry, bool shows_ids, FILE *out)
{
    const struct snapshot *snapshot = &entry->snapshot;
    struct page page = page_open(entry, out);
    char *command = proc_command_line(entry->pid);
    put_text(&page, ": ", command, "\n");
    if (entry->problem)
        put_text(&page, "Not read: ", entry->problem, "\n");
    const struct facts *facts;
    for (unsigned i = 0; (facts = runtime_of(entry, i)); i++)
        if (facts->version[0])
            put_text(&page, "Runtime: ", facts->version, "\n");
    for (size_t i = 0; i < snapshot->thread_count; i++) {
        const struct snapshot_thread *thread = &snapshot->threads[i];
        fprintf(out, "\nThread %d", shows_ids ? thread->tid : 0);
        put_text(&page, " \"", thread->state.name, "\": ");
        fputs(state_name(thread->state.state), out);
        put_stack(&page, thread->stack);
        if (thread->problem)
            put_text(&page, "    no stack: ", thread->problem, "\n");
    }
    if (snapshot->service_count)
        put_mailboxes(&page, snapshot);
    if (snapshot->has_coroutines)
        put_coroutines(&page, snapshot);
    free(command);
    free(page.frames);
    profile_free(page.names);
}

static void put_member(struct page *page, const char *before, const char *key, const char *raw)
{
    if (!raw)
        return;
    char *text = text_printable(raw, strlen(raw));
    fprintf(page->out, "%s\"%s\": ", before, key);
    escape_json(text, page->out);
    free(text);
}

/* The last members of a thread or a group. */
static void put_json_stack(struct page *page, const struct sample *stack)
{
    static const char *const kinds[] = {
        [PROFILE_NATIVE] = "native", [PROFILE_LUA] = "lua",       [PROFILE_PERL] = "perl",
        [PROFILE_KERNEL] = "kernel", [PROFILE_MARKER] = "marker", [PROFILE_ROOT] = "marker"};
    put_member(page, ", ", "service", service_of(page, stack));
    if (stack && stack->labels.of[WIRE_LABEL_HANDLE])
        fprintf(page->out, ", \"handle\": %" PRIu32, (uint32_t)stack->labels.of[WIRE_LABEL_HANDLE]);
    fputs(", \"frames\": [", page->out);
    name_stack(page, stack);
    for (size_t i = 0; i < page->depth; i++) {
        const struct profile_frame *frame = profile_frame(page->names, page->frames[i]);
        put_member(page, i ? ",\n      {" : "\n      {", "name", frame->name);
        put_member(page, ", ", "kind", kinds[frame->kind]);
        if (frame->file[0]) {
            put_member(page, ", ", "file", frame->file);
            fprintf(page->out, ", \"line\": %" PRIu32 ", \"start_line\": %" PRIu32, frame->line,
                    frame->start_line);
        }
        fputc('}', page->out);
    }
    fputs("]}", page->out);
}

static void put_json_coroutines(struct page *page, const struct snapshot *snapshot)
{
    fprintf(page->out, ",\n  \"coroutines_exact\": %s,\n  \"coroutines\": [",
            snapshot->is_exact ? "true" : "false");
    for (size_t i = 0; i < snapshot->group_count; i++) {
        fprintf(page->out, "%s\n    {\"count\": %" PRIu64, i ? "," : "", snapshot->groups[i].count);
        fputs(snapshot->groups[i].is_idle ? ", \"idle\": true" : "", page->out);
        put_json_stack(page, snapshot->groups[i].stack);
    }
    fputc(']', page->out);
}

static void put_json_services(struct page *page, const struct snapshot *snapshot)
{
    fputs(",\n  \"services\": [", page->out);
    for (size_t i = 0; i < snapshot->service_count; i++) {
        const struct skynet_service *service = &snapshot->services[i];
        put_member(page, i ? ",\n    {" : "\n    {", "service", service->name);
        fprintf(page->out, ", \"handle\": %" PRIu32, service->handle);
        if (service->mailbox >= 0)
            fprintf(page->out, ", \"mailbox\": %" PRId64, service->mailbox);
        fputc('}', page->out);
    }
    fputc(']', page->out);
}

void entry_json(const struct dump_entry *entry, FILE *out)
{
    const struct snapshot *snapshot = &entry->snapshot;
    struct page page = page_open(entry, out);
    char *command = proc_command_line(entry->pid);
    fprintf(out, "\n  \"pid\": %d", entry->pid);
    if (entry->parent)
        fprintf(out, ",\n  \"parent\": %d", entry->parent);
    put_member(&page, ",\n  ", "command", command);
    put_member(&page, ",\n  ", "problem", entry->problem);
    fputs(",\n  \"runtimes\": [", out);
    const struct facts *facts;
    for (unsigned i = 0; (facts = runtime_of(entry, i)); i++) {
        put_member(&page, i ? ", {" : "{", "version", facts->version);
        put_member(&page, ", ", "problem", facts->problem[0] ? facts->problem : NULL);
        fputc('}', out);
    }
    fputs("],\n  \"threads\": [", out);
    for (size_t i = 0; i < snapshot->thread_count; i++) {
        const struct snapshot_thread *thread = &snapshot->threads[i];
        fprintf(out, "%s\n    {\"tid\": %d", i ? "," : "", thread->tid);
        put_member(&page, ", ", "name", thread->state.name);
        put_member(&page, ", ", "state", state_name(thread->state.state));
        put_member(&page, ", ", "problem", thread->problem);
        put_json_stack(&page, thread->stack);
    }
    fputc(']', out);
    if (snapshot->service_count)
        put_json_services(&page, snapshot);
    if (snapshot->has_coroutines)
        put_json_coroutines(&page, snapshot);
    free(command);
    free(page.frames);
    profile_free(page.names);
}
