#include "agent/source/kernel/kernel.h"

#include "agent/observe/stack.h"
#include "agent/os/proc.h"

#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static const char *const call_names[] = {
#include "system_calls.inc"
};

void kernel_push(struct kernel_stack *stack, struct program *program, const char *name)
{
    if (stack->depth < KERNEL_MAX_DEPTH)
        stack->frames[stack->depth++] = program_frame(program, LANGUAGE_KERNEL, name, NULL, 0);
}

void kernel_push_call(struct kernel_stack *stack, struct program *program, long number)
{
    char name[48] = "[system call]";
    if (number >= 0)
        snprintf(name, sizeof name, "[system call %ld]", number);
    bool is_known = (size_t)number < sizeof call_names / sizeof *call_names && call_names[number];
    kernel_push(stack, program, is_known ? call_names[number] : name);
}

void kernel_place(const struct options *options, struct program *program,
                  const struct kernel_stack *stack, struct sample *sample)
{
    if (!options->user) {
        sample->depth = 0;
        sample->flags = 0;
    } else if (options->delimited && stack->depth) {
        struct frame delimiter = stack_marker(program, "-");
        stack_add_leaves(sample, &delimiter, 1);
    }
    stack_add_leaves(sample, stack->frames, stack->depth);
}

static char *read_thread_file(const struct thread *thread, const char *file)
{
    char name[64];
    snprintf(name, sizeof name, "task/%d/%s", thread->tid, file);
    return proc_read(thread->pid, name).bytes;
}

/* Lines are as "[<0>] do_epoll_wait+0x4a/0x6c0 [module]". */
static void push_whole_stack(struct kernel_stack *stack, struct program *program, char *text)
{
    char *rest;
    for (char *line = strtok_r(text, "\n", &rest); line; line = strtok_r(NULL, "\n", &rest)) {
        char *name = strchr(line, ' ');
        if (!name++)
            continue;
        name[strcspn(name, "+ ")] = '\0';
        kernel_push(stack, program, name);
    }
}

void kernel_add_blocked(struct session *session, struct program *program,
                        const struct thread *thread, long call, struct sample *sample)
{
    static bool is_refused;
    struct kernel_stack stack;
    stack.depth = 0;
    char *text = is_refused ? NULL : read_thread_file(thread, "stack");
    if (text) {
        push_whole_stack(&stack, program, text);
    } else if (!is_refused && (errno == EACCES || errno == EPERM)) {
        is_refused = true;
        session_warn(session, "the kernel frames of a blocked thread are only its system call and "
                              "wait channel; root (CAP_SYS_ADMIN) gets whole kernel stacks");
    }
    free(text);
    if (!stack.depth) {
        char *channel = read_thread_file(thread, "wchan");
        if (channel && *channel && strcmp(channel, "0") != 0)
            kernel_push(&stack, program, channel);
        free(channel);
        if (call >= 0)
            kernel_push_call(&stack, program, call);
    }
    kernel_place(&session->options, program, &stack, sample);
}
