#include "collapse/write/stall_list.h"

#include "collapse/base/alloc.h"
#include "collapse/base/text.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

#define MILLISECOND UINT64_C(1000000)

enum {
    LEAST_PARTS = 10,       /* a smaller part of its state's time gets no line */
    LEAST_STATE_PARTS = 20, /* nor a state with a smaller part of the stall any stack */
};

struct text {
    char text[48];
};

static struct text length_of(uint64_t time_ns)
{
    struct text length;
    double ms = (double)time_ns / MILLISECOND;
    if (ms >= 9999.5)
        snprintf(length.text, sizeof length.text, "%.1f s", ms / 1000);
    else
        snprintf(length.text, sizeof length.text, "%.0f ms", ms);
    return length;
}

/* As --from takes it. */
static struct text moment_of(uint64_t time_ns)
{
    struct text moment;
    struct tm parts = {0};
    char day[24], zone[8];
    time_t seconds = (time_t)(time_ns / MILLISECOND / 1000);
    localtime_r(&seconds, &parts);
    strftime(day, sizeof day, "%FT%T", &parts);
    strftime(zone, sizeof zone, "%z", &parts);
    snprintf(moment.text, sizeof moment.text, "%s.%03u%s", day,
             (unsigned)(time_ns / MILLISECOND % 1000), parts.tm_gmtoff ? zone : "Z");
    return moment;
}

static void put_place(const struct stall *stall, FILE *out)
{
    const char *service = labels_value(stall->labels, LABEL_SERVICE),
               *handle = labels_value(stall->labels, LABEL_HANDLE),
               *pid = labels_value(stall->labels, LABEL_PID),
               *tid = labels_value(stall->labels, LABEL_TID);
    if (*service)
        fprintf(out, "service %s%s%s, ", service, *handle ? " " : "", handle);
    fprintf(out, "%s %s", stall->program, pid);
    if (strcmp(pid, tid) != 0)
        fprintf(out, ", thread %s", tid);
    fprintf(out, ", %s", stall->entry);
}

static void put_split(const struct stall *stall, FILE *out)
{
    uint64_t left_ns = stall->duration_ns;
    for (enum stall_state state = 0; state < STALL_STATES; left_ns -= stall->in_state_ns[state++])
        fprintf(out, "%s%s %s", state ? ", " : "", stall_state_name(state),
                length_of(stall->in_state_ns[state]).text);
    if (left_ns >= MILLISECOND)
        fprintf(out, ", and %s in one of the last two", length_of(left_ns).text);
}

static bool is_script(const struct profile_frame *frame)
{
    return frame->kind == PROFILE_LUA || frame->kind == PROFILE_PERL;
}

/* The host's frames under the first script are the same in every stall. */
static struct stall_stack from_script(struct stall_stack stack, const struct profile *frames)
{
    for (size_t i = 0; i < stack.depth; i++)
        if (is_script(profile_frame(frames, stack.frames[i])))
            return (struct stall_stack){stack.state, stack.time_ns, stack.frames + i,
                                        stack.depth - i};
    return stack;
}

struct tree {
    const struct profile *frames;
    uint64_t least_ns;
    FILE *out;
};

/* Some stacks that agree up to a depth. */
struct branch {
    struct stall_stack *stacks;
    size_t count, depth;
    uint64_t time_ns;
};

static uint64_t time_through(const struct branch *branch, uint32_t frame)
{
    uint64_t time_ns = 0;
    for (const struct stall_stack *at = branch->stacks; at < branch->stacks + branch->count; at++)
        time_ns +=
            at->depth > branch->depth && at->frames[branch->depth] == frame ? at->time_ns : 0;
    return time_ns;
}

/* Takes the stacks of the heaviest callee out of the branch. */
static struct branch take_heaviest(struct branch *branch)
{
    struct branch callee = {branch->stacks, 0, branch->depth + 1, 0};
    uint32_t frame = 0;
    for (const struct stall_stack *at = branch->stacks; at < branch->stacks + branch->count; at++) {
        uint64_t time_ns =
            at->depth > branch->depth ? time_through(branch, at->frames[branch->depth]) : 0;
        if (time_ns > callee.time_ns) {
            callee.time_ns = time_ns;
            frame = at->frames[branch->depth];
        }
    }
    for (size_t i = 0; callee.time_ns && i < branch->count; i++) {
        struct stall_stack stack = branch->stacks[i];
        if (stack.depth > branch->depth && stack.frames[branch->depth] == frame) {
            branch->stacks[i] = callee.stacks[callee.count];
            callee.stacks[callee.count++] = stack;
        }
    }
    branch->stacks += callee.count;
    branch->count -= callee.count;
    return callee;
}

/* Callers come first. Only a choice of callees is indented, and a time shows where it changes. */
static void put_tree(const struct tree *tree, struct branch root)
{
    struct line {
        struct branch branch;
        uint64_t above_ns;
        int indent;
    } waiting[LEAST_PARTS + 1] = {{root, 0, 0}};
    for (size_t count = 1; count;) {
        struct line line = waiting[--count];
        struct branch *branch = &line.branch, callees[LEAST_PARTS + 1];
        if (branch->depth)
            fprintf(tree->out, "%12s%9s  %*s%s\n", "",
                    branch->time_ns == line.above_ns ? "" : length_of(branch->time_ns).text,
                    line.indent, "",
                    profile_frame_text(tree->frames, branch->stacks->frames[branch->depth - 1]));
        size_t found = 0;
        while (count + found < LEAST_PARTS &&
               (callees[found] = take_heaviest(branch)).time_ns >= tree->least_ns)
            found++;
        for (size_t i = found; i-- > 0;)
            waiting[count++] = (struct line){callees[i], branch->depth ? branch->time_ns : 0,
                                             line.indent + (found > 1 && branch->depth ? 2 : 0)};
    }
}

static void put_state(const struct stall *stall, enum stall_state state,
                      const struct profile *frames, FILE *out)
{
    struct branch root = {alloc_zeroed(stall->stack_count + 1, sizeof *root.stacks), 0, 0, 0};
    for (size_t i = 0; i < stall->stack_count; i++) {
        if (stall->stacks[i].state != state)
            continue;
        root.stacks[root.count++] = from_script(stall->stacks[i], frames);
        root.time_ns += stall->stacks[i].time_ns;
    }
    fprintf(out, "%12s%s%s\n", "", stall_state_name(state),
            root.time_ns ? " in" : ", but no sample saw where");
    put_tree(&(struct tree){frames, root.time_ns / LEAST_PARTS + 1, out}, root);
    free(root.stacks);
}

static const char *const endings[STALL_ENDS] = {
    [STALL_ENDED] = "",
    [STALL_GOES_ON] = "; it had not ended",
    [STALL_CUT] = "; the thread or program ended in it",
};

void stall_list_one(const struct stall *stall, const struct profile *frames, FILE *out)
{
    fprintf(out, "\n%10s  %s  ", length_of(stall->duration_ns).text,
            moment_of(stall->start_ns).text);
    put_place(stall, out);
    fprintf(out, "%s\n%12s", endings[stall->end], "");
    put_split(stall, out);
    fputc('\n', out);
    bool has_stacks = false;
    for (enum stall_state state = 0; state < STALL_STATES; state++) {
        /* The wait for a CPU has no stacks but those of the other states. */
        if (stall->in_state_ns[state] < stall->duration_ns / LEAST_STATE_PARTS ||
            (state == STALL_READY && has_stacks))
            continue;
        put_state(stall, state, frames, out);
        has_stacks = true;
    }
}

void stall_list_all(const struct stalls *stalls, size_t top, FILE *out)
{
    if (stalls->count)
        fprintf(out, "%zu stall%s", stalls->count, stalls->count == 1 ? "" : "s");
    else
        fputs("No stall", out);
    if (stalls->limit_ms)
        fprintf(out, " over %" PRIu32 " ms", stalls->limit_ms);
    fputs(stalls->count > 1 ? ", longest first.\n" : ".\n", out);
    if (stalls->left_out)
        fprintf(out, "%" PRIu64 " shorter ones were too many for their files; raise --stall.\n",
                stalls->left_out);
    for (size_t i = 0; i < stalls->count && (!top || i < top); i++)
        stall_list_one(&stalls->items[i], stalls->frames, out);
    if (top && stalls->count > top)
        fprintf(out, "\n... and %zu more; --top 0 shows all\n", stalls->count - top);
}

/* The innermost function that has a file, in the heaviest stack; or else its leaf. */
static const char *culprit_of(const struct stall *stall, const struct profile *frames)
{
    const struct stall_stack *heaviest = stall->stacks;
    for (size_t i = 1; i < stall->stack_count; i++)
        heaviest = stall->stacks[i].time_ns > heaviest->time_ns ? &stall->stacks[i] : heaviest;
    for (size_t i = heaviest->depth; i-- > 0;) {
        const struct profile_frame *frame = profile_frame(frames, heaviest->frames[i]);
        if (is_script(frame) && *frame->file)
            return profile_frame_text(frames, heaviest->frames[i]);
    }
    return profile_frame_text(frames, heaviest->frames[heaviest->depth - 1]);
}

char *stall_list_line(const struct stall *stall, const struct profile *frames)
{
    char *raw;
    size_t size;
    FILE *out = alloc_stream(&raw, &size);
    fprintf(out, "stall of %s%s from %s: ", length_of(stall->duration_ns).text,
            stall->end == STALL_GOES_ON ? " so far" : "", moment_of(stall->start_ns).text);
    put_place(stall, out);
    fputs("; ", out);
    put_split(stall, out);
    if (stall->stack_count)
        fprintf(out, "; most often in %s", culprit_of(stall, frames));
    fclose(out);
    char *line = text_printable(raw, size);
    free(raw);
    return line;
}
