/* A thread's state written out as the kernel's signal frame, and calls that return into one. */
#include "agent/arch/cpu.h"

#include <string.h>
#include <sys/ptrace.h>
#include <sys/uio.h>

enum {
    NOTE_SVE = 0x405,
    NOTE_STREAMING_SVE = 0x40b,
    NOTE_MATRIX = 0x40c,
    NOTE_SHADOW_STACK = 0x410,
    HAS_SVE_REGISTERS = 1,
    VECTORS = 32,
    PREDICATES = 17,
    BRANCH_TYPE = 3 << 10, /* of the flags: the next instruction must be a landing pad */
    /* rt_sigreturn ignores an alternate stack with unknown flags, which leaves the thread's own. */
    KEEP_ALTERNATE_STACK = 0x100,
};

/* Of ptrace's SVE and SME sets. The registers follow. */
struct scalable_head {
    uint32_t size, max_size;
    uint16_t length, max_length, flags, reserved;
};

/* What a struct cpu_bytes holds. `scalable` is there only while the thread has such state. */
struct vectors {
    uint8_t registers[VECTORS][16];
    uint32_t status, control, reserved[2];
    struct scalable_head scalable;
};

/* A frame ends in records, the last of which is empty. */
struct record_head {
    uint32_t magic, size;
};

#define FIXED_MAGIC 0x46508001
#define SCALABLE_MAGIC 0x53564501

struct fixed_record {
    struct record_head head;
    uint32_t status, control;
    uint8_t registers[VECTORS][16];
};

struct scalable_record {
    struct record_head head;
    uint16_t length, reserved[3];
};

enum {
    FIXED_SIZE = offsetof(struct vectors, scalable),
    RECORDS_AT = CPU_SIGNAL_CONTEXT + offsetof(ucontext_t, uc_mcontext.__reserved),
    RECORDS_SIZE = sizeof(((mcontext_t *)0)->__reserved),
};

static bool get(pid_t tid, long note, void *out, size_t size)
{
    memset(out, 0, size);
    return ptrace(PTRACE_GETREGSET, tid, note, &(struct iovec){out, size}) == 0;
}

/* No function can be called in SME's modes, and a shadow stack would refuse its return. */
static bool can_call(pid_t tid)
{
    struct scalable_head streaming, matrix;
    uint64_t shadow[3];
    get(tid, NOTE_STREAMING_SVE, &streaming, sizeof streaming);
    get(tid, NOTE_MATRIX, &matrix, sizeof matrix);
    get(tid, NOTE_SHADOW_STACK, shadow, sizeof shadow);
    return !(streaming.flags & HAS_SVE_REGISTERS) && matrix.size <= sizeof matrix &&
           !(shadow[0] & 1);
}

static size_t scalable_size(size_t length)
{
    return (sizeof(struct scalable_record) + VECTORS * length + PREDICATES * length / 8 + 15) / 16 *
           16;
}

/* After a system call some kernels show registers from before it, which the call has discarded. */
static bool is_scalable_in_use(const struct vectors *head, const uint8_t *bytes)
{
    bool agrees = head->scalable.flags & HAS_SVE_REGISTERS &&
                  head->scalable.size <= sizeof((struct cpu_bytes *)0)->bytes - FIXED_SIZE;
    for (size_t i = 0; agrees && i < VECTORS; i++)
        agrees = !memcmp(bytes + sizeof *head + i * head->scalable.length, head->registers[i], 16);
    return agrees;
}

bool cpu_vectors_get(pid_t tid, struct cpu_bytes *vectors)
{
    struct vectors head;
    if (!can_call(tid) || !get(tid, NT_FPREGSET, vectors->bytes, FIXED_SIZE))
        return false;
    get(tid, NOTE_SVE, vectors->bytes + FIXED_SIZE, sizeof vectors->bytes - FIXED_SIZE);
    memcpy(&head, vectors->bytes, sizeof head);
    bool is_scalable = is_scalable_in_use(&head, vectors->bytes);
    vectors->size = FIXED_SIZE + (is_scalable ? head.scalable.size : 0);
    /* Registers of up to 512 bits fit in a frame of the usual size. */
    return !is_scalable ||
           sizeof(struct fixed_record) + scalable_size(head.scalable.length) < RECORDS_SIZE;
}

bool cpu_vectors_set(pid_t tid, const struct cpu_bytes *vectors)
{
    bool is_scalable = vectors->size > FIXED_SIZE;
    size_t start = is_scalable ? FIXED_SIZE : 0;
    struct iovec span = {(void *)(vectors->bytes + start), vectors->size - start};
    return ptrace(PTRACE_SETREGSET, tid, is_scalable ? NOTE_SVE : NT_FPREGSET, &span) == 0;
}

void cpu_vectors_for_frame(const struct cpu_bytes *vectors, struct cpu_bytes *framed)
{
    (void)vectors;
    framed->size = 0;
}

static void append(struct cpu_bytes *frame, const void *bytes, size_t size)
{
    memcpy(frame->bytes + frame->size, bytes, size);
    frame->size += size;
}

void cpu_embed_vectors(struct cpu_bytes *frame, const struct cpu_bytes *vectors)
{
    struct vectors head = {0};
    if (vectors)
        memcpy(&head, vectors->bytes, sizeof head);
    struct fixed_record fixed = {{FIXED_MAGIC, sizeof fixed}, head.status, head.control, {{0}}};
    memcpy(fixed.registers, head.registers, sizeof fixed.registers);
    frame->size = RECORDS_AT;
    append(frame, &fixed, sizeof fixed);
    if (vectors && vectors->size > FIXED_SIZE) {
        uint32_t size = (uint32_t)scalable_size(head.scalable.length);
        struct scalable_record scalable = {{SCALABLE_MAGIC, size}, head.scalable.length, {0}};
        append(frame, &scalable, sizeof scalable);
        append(frame, vectors->bytes + sizeof head, size - sizeof scalable);
    }
    append(frame, &(struct record_head){0}, sizeof(struct record_head));
}

void cpu_signal_frame(const struct cpu_state *state, uint64_t vectors, uint64_t mask,
                      const struct return_path *path, struct cpu_bytes *frame)
{
    (void)vectors, (void)path;
    ucontext_t context = {.uc_stack.ss_flags = KEEP_ALTERNATE_STACK};
    memcpy(&context.uc_sigmask, &mask, sizeof mask);
    memcpy((char *)&context + context_offset(0), &state->raw.general, sizeof state->raw.general);
    memset(frame->bytes, 0, CPU_SIGNAL_CONTEXT);
    memcpy(frame->bytes + CPU_SIGNAL_CONTEXT, &context, sizeof context);
    cpu_embed_vectors(frame, NULL);
}

static void go_to(struct cpu_state *state, uint64_t address, uint64_t frame)
{
    struct cpu_general general = state->raw.general;
    general.values[CPU_IP] = address;
    general.values[CPU_SP] = frame;
    general.flags &= ~(uint64_t)BRANCH_TYPE;
    *state = cpu_state_of(&general);
}

void cpu_enter_function(struct cpu_state *state, struct remote_call call, uint64_t frame)
{
    memcpy(state->raw.general.values, call.arguments, sizeof call.arguments);
    go_to(state, call.function, frame);
}

void cpu_link_return(struct cpu_state *entry, const struct return_path *path)
{
    entry->raw.general.values[CPU_LINK] = entry->registers.value[CPU_LINK] = path->restorer;
}

void cpu_enter_sigreturn(struct cpu_state *state, const struct return_path *path, uint64_t frame)
{
    go_to(state, path->restorer, frame);
}

/* rt_sigreturn would spoil the kernel's record of a sleep. So the thread makes an idle call in its
 * place, and is moved back to make it again. Should we die between any two steps, it does. */
bool cpu_catch_return(pid_t tid, const struct cpu_state *entry)
{
    struct cpu_general now;
    uint64_t restorer = entry->registers.value[CPU_LINK], frame = entry->registers.value[CPU_SP];
    if (!cpu_general_get(tid, &now) || now.values[CPU_SP] != frame ||
        now.values[CPU_IP] != restorer + sizeof CPU_SIGNAL_RETURN - 1)
        return false;
    now.values[CPU_IP] = restorer;
    now.values[CPU_LINK] = 0; /* for cpu_has_returned */
    return ptrace(PTRACE_POKEDATA, tid, frame, now.values[CPU_X0]) == 0 &&
           cpu_general_set(tid, &now) && cpu_note_call(tid, SYS_gettid);
}

bool cpu_has_returned(const struct cpu_state *entry, const struct cpu_state *now)
{
    const uint64_t *before = entry->registers.value, *values = now->registers.value;
    return values[CPU_SP] == before[CPU_SP] && values[CPU_IP] == before[CPU_LINK] &&
           !values[CPU_LINK];
}

/* In the frame's siginfo_t, which rt_sigreturn does not read. */
uint64_t cpu_result_address(const struct cpu_state *entry, const struct return_path *path)
{
    (void)path;
    return entry->registers.value[CPU_SP];
}
