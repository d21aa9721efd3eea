#include "agent/sink/jit/explain.h"

#include "agent/sink/jit/words.h"
#include "collapse/base/alloc.h"

#include <inttypes.h>
#include <stdlib.h>

#define INDENT "        "

enum {
    MAX_STARTS = 4, /* under one function */
    MAX_CAUSES = 3, /* under one start */
};

struct list {
    const void **items;
    size_t count, capacity;
};

static void add(struct list *list, const void *item)
{
    list->items = alloc_grow(list->items, &list->capacity, list->count + 1, sizeof(void *));
    list->items[list->count++] = item;
}

static void sort(struct list *list, int (*compare)(const void *, const void *))
{
    if (list->count)
        qsort(list->items, list->count, sizeof(void *), compare);
}

static int falling(uint64_t left, uint64_t right)
{
    return (left < right) - (left > right);
}

static int by_aborts(const void *left_item, const void *right_item)
{
    const struct found_cause *left = *(const void *const *)left_item,
                             *right = *(const void *const *)right_item;
    int order = falling(left->aborts, right->aborts);
    return order ? order : -falling(left->place.line, right->place.line);
}

static int by_importance(const void *left_item, const void *right_item)
{
    const struct found_start *left = *(const void *const *)left_item,
                             *right = *(const void *const *)right_item;
    int order = falling(left->sightings, right->sightings);
    order = order ? order : falling(left->was[JIT_BLACKLISTED], right->was[JIT_BLACKLISTED]);
    return order ? order : -falling(left->place.line, right->place.line);
}

static bool lies_in(struct found_place place, const struct found_function *function)
{
    return place.code && place.code->function == function;
}

static bool is_compiled(const struct found_start *start)
{
    return start->was[JIT_COMPILED] && !start->was[JIT_BLACKLISTED];
}

/* The aborts of a start that was compiled in the end no longer matter, nor do those after which
 * LuaJIT begins again at once. */
static bool is_setback(const struct found_cause *cause)
{
    return cause->aborts && !is_compiled(cause->start) && cause->reason != JIT_RETRY &&
           cause->reason != JIT_DOWN_RECURSION;
}

static bool was_seen_at(const struct findings *findings, struct found_place place)
{
    const struct found_cause *cause;
    for (uint32_t number = 0; (cause = findings_item(findings->causes, number)); number++)
        if (cause->aborts && cause->place.code == place.code && cause->place.line == place.line)
            return true;
    return false;
}

/* The aborts that were seen, or else what the bytecode suggests. */
static struct list causes_of(const struct findings *findings, const struct found_start *start)
{
    struct list causes = {0};
    const struct found_cause *cause;
    for (uint32_t number = 0; (cause = findings_item(findings->causes, number)); number++)
        if (cause->start == start && is_setback(cause))
            add(&causes, cause);
    bool has_aborts = causes.count;
    for (uint32_t number = 0; (cause = findings_item(findings->causes, number)); number++)
        if (cause->start == start && !has_aborts && !cause->aborts &&
            (start->was[JIT_BLACKLISTED] || start->was[JIT_WAITING] ||
             !was_seen_at(findings, cause->place)))
            add(&causes, cause);
    sort(&causes, by_aborts);
    return causes;
}

static bool has_story(const struct findings *findings, const struct found_start *start)
{
    struct list causes = causes_of(findings, start);
    free(causes.items);
    return causes.count || start->was[JIT_BLACKLISTED] ||
           (start->was[JIT_WAITING] && !is_compiled(start));
}

static const char *standing_of(const struct found_start *start)
{
    if (start->was[JIT_BLACKLISTED])
        return start->was[JIT_COMPILED] ? "is blacklisted in some VMs, or was" : "is blacklisted";
    if (start->was[JIT_COMPILED])
        return "is compiled, but not every way through it can be";
    if (start->was[JIT_VARARG])
        return "takes `...`, so it is compiled only as part of a caller";
    return start->was[JIT_WAITING] ? "was neither compiled nor blacklisted when last seen"
                                   : "has had traces abort";
}

static void print_penalty(const struct found_start *start, bool has_suspects, FILE *out)
{
    if (start->reason == JIT_REASON_FORGOTTEN) {
        fputs(INDENT "  no abort was seen, and LuaJIT no longer remembers the reason\n", out);
        return;
    }
    fputs(INDENT "  no abort was seen; LuaJIT remembers that the trace ", out);
    words_print_reason(start->reason, JIT_OTHER_CONSTRUCT, NULL, out);
    fputc('\n', out);
    if (start->reason == JIT_BYTECODE && !has_suspects)
        fputs(INDENT "  derived from the bytecode: no closure is created there, so look at the "
                     "functions that it calls\n",
              out);
}

static void print_story(const struct findings *findings, const struct found_start *start, FILE *out)
{
    struct list causes = causes_of(findings, start);
    fputs(INDENT "The ", out);
    words_print_start(start, out);
    fprintf(out, " %s\n", standing_of(start));
    bool has_aborts = causes.count && ((const struct found_cause *)causes.items[0])->aborts;
    if (!has_aborts && !is_compiled(start) && !start->was[JIT_VARARG])
        print_penalty(start, causes.count, out);
    for (size_t i = 0; i < causes.count && i < MAX_CAUSES; i++) {
        fputs(INDENT "  ", out);
        words_print_cause(causes.items[i], out);
    }
    if (causes.count > MAX_CAUSES)
        fprintf(out, INDENT "  and %zu more\n", causes.count - MAX_CAUSES);
    free(causes.items);
}

/* The function's own starts; without any, those whose traces abort in it. */
static struct list starts_of(const struct findings *findings, const struct found_function *function)
{
    struct list starts = {0};
    const struct found_start *start;
    for (uint32_t number = 0; (start = findings_item(findings->starts, number)); number++)
        if (lies_in(start->place, function) && has_story(findings, start))
            add(&starts, start);
    bool has_own = starts.count;
    const struct found_cause *cause;
    for (uint32_t number = 0; (cause = findings_item(findings->causes, number)); number++) {
        bool is_new = !has_own && is_setback(cause) && lies_in(cause->place, function);
        for (size_t i = 0; is_new && i < starts.count; i++)
            is_new = starts.items[i] != cause->start;
        if (is_new)
            add(&starts, cause->start);
    }
    sort(&starts, by_importance);
    return starts;
}

/* Frees the list, and gives whether it had any. */
static bool print_stories(const struct findings *findings, struct list starts, FILE *out)
{
    for (size_t i = 0; i < starts.count && i < MAX_STARTS; i++)
        print_story(findings, starts.items[i], out);
    if (starts.count > MAX_STARTS)
        fprintf(out, INDENT "... and %zu more places where traces fail\n",
                starts.count - MAX_STARTS);
    free(starts.items);
    return starts.count;
}

static const struct found_neighbour *heaviest_neighbour(const struct findings *findings,
                                                        const struct found_function *function,
                                                        bool is_caller)
{
    const struct found_neighbour *best = NULL;
    const struct found_neighbour *neighbour;
    for (uint32_t number = 0; (neighbour = findings_item(findings->neighbours, number)); number++)
        if (neighbour->function == function && (neighbour->caller != NULL) == is_caller &&
            (!best || neighbour->weight > best->weight))
            best = neighbour;
    return best;
}

static bool print_switches(const struct findings *findings, const struct found_function *function,
                           FILE *out)
{
    uint64_t looks = 0, looks_while_off = 0;
    bool is_disabled = false;
    const struct found_code *code;
    for (uint32_t number = 0; (code = findings_item(findings->codes, number)); number++) {
        if (code->function != function)
            continue;
        looks += code->looks;
        looks_while_off += code->looks_while_off;
        is_disabled |= code->is_disabled;
    }
    if (is_disabled)
        fputs(INDENT "jit.off has excluded this function\n", out);
    if (looks_while_off)
        fprintf(out, INDENT "The JIT is off%s\n",
                looks_while_off < looks ? " some of the time" : "");
    if (!looks)
        fputs(INDENT "Its bytecode was not read: it may not run in LuaJIT\n", out);
    return is_disabled || looks_while_off == looks;
}

/* A function without a loop is usually compiled as part of its caller. */
static bool print_caller(const struct findings *findings, const struct found_function *function,
                         FILE *out)
{
    const struct found_start *start;
    for (uint32_t number = 0; (start = findings_item(findings->starts, number)); number++)
        if (lies_in(start->place, function) && start->origin == JIT_FROM_LOOP)
            return false;
    const struct found_neighbour *neighbour = heaviest_neighbour(findings, function, true);
    struct list starts = neighbour ? starts_of(findings, neighbour->caller) : (struct list){0};
    if (starts.count) {
        fprintf(out, INDENT "It has no abort of its own, but its main caller has: %s\n",
                neighbour->caller->text);
        starts.count = 1;
    }
    return print_stories(findings, starts, out);
}

/* Whether a call that no trace can contain may be the cause, and no abort has named it. */
static bool may_lack_callee(const struct findings *findings, const struct found_function *function)
{
    const struct found_start *start;
    for (uint32_t number = 0; (start = findings_item(findings->starts, number)); number++)
        if (lies_in(start->place, function) && start->reason == JIT_TOO_SHORT)
            return true;
    return false;
}

void explain_function(const struct findings *findings, const struct found_function *function,
                      FILE *out)
{
    if (print_switches(findings, function, out))
        return;
    bool is_explained = print_stories(findings, starts_of(findings, function), out);
    if (!is_explained && !print_caller(findings, function, out))
        fputs(INDENT "No abort is known, and nothing in it is blacklisted\n", out);
    const struct found_neighbour *call = heaviest_neighbour(findings, function, false);
    if (!call || (is_explained && !may_lack_callee(findings, function)))
        return;
    fprintf(out, INDENT "Its costliest call through the interpreter is of %s", call->callee);
    if (call->line)
        fprintf(out, ", at line %" PRIu64, call->line);
    fputc('\n', out);
}

void explain_all_aborts(const struct findings *findings, FILE *out)
{
    struct list causes = {0};
    const struct found_cause *cause;
    for (uint32_t number = 0; (cause = findings_item(findings->causes, number)); number++)
        if (cause->aborts)
            add(&causes, cause);
    sort(&causes, by_aborts);
    for (size_t i = 0; i < causes.count; i++) {
        cause = causes.items[i];
        fputs("  From the ", out);
        words_print_start(cause->start, out);
        fputs(", ", out);
        words_print_cause(cause, out);
    }
    free(causes.items);
}
