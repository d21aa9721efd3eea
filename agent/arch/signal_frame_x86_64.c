/* A thread's state written out as the kernel's signal frame, and calls that return into one. */
#include "agent/arch/cpu.h"

#include <cpuid.h>
#include <string.h>
#include <sys/ptrace.h>
#include <sys/uio.h>

enum {
    XSAVE_SOFTWARE_BYTES = 464,
    XSAVE_FEATURES_IN_USE = 512,
    XSAVE_FIXED_SIZE = 576,
    XSAVE_FIXED_FEATURES = 3, /* x87 and SSE */
    CPUID_XSAVE = 0xd,
    FRAME_FLAGS = 7, /* has XSAVE state, has ss, restores ss */
    SS_SHIFT = 48,
    DIRECTION_FLAG = 0x400,
    /* rt_sigreturn ignores an alternate stack with unknown flags, which leaves the thread's own. */
    KEEP_ALTERNATE_STACK = 0x100,
};

struct signal_frame {
    uint64_t alignment; /* a function is entered with rsp at the next */
    uint64_t set_argument, result, keeper;
    /* Repeated, to lift the stack that raise uses clear of the result. */
    struct {
        uint64_t set_argument, signal;
    } steps[32];
    uint64_t raise, restorer;

    uint64_t flags, link;
    stack_t alternate_stack;
    mcontext_t context;
    uint64_t mask;
};

bool cpu_vectors_get(pid_t tid, struct cpu_bytes *vectors)
{
    struct iovec span = {vectors->bytes, sizeof vectors->bytes};
    if (ptrace(PTRACE_GETREGSET, tid, NT_X86_XSTATE, &span) != 0)
        return false;
    vectors->size = span.iov_len;
    return span.iov_len >= XSAVE_FIXED_SIZE && span.iov_len < sizeof vectors->bytes;
}

bool cpu_vectors_set(pid_t tid, const struct cpu_bytes *vectors)
{
    struct iovec span = {(void *)vectors->bytes, vectors->size};
    return ptrace(PTRACE_SETREGSET, tid, NT_X86_XSTATE, &span) == 0;
}

/* Remembered, because cpuid is slow in a virtual machine. */
static uint32_t feature_end(unsigned feature)
{
    static uint32_t ends[64];
    unsigned size, offset, unused;
    if (!ends[feature] && __get_cpuid_count(CPUID_XSAVE, feature, &size, &offset, &unused, &unused))
        ends[feature] = offset + size;
    return ends[feature];
}

/* Only the features in use are described. ptrace gives room for all that the CPU has, and the
 * kernel drops the vector state of a frame that is larger than the thread is entitled to. */
void cpu_vectors_for_frame(const struct cpu_bytes *vectors, struct cpu_bytes *framed)
{
    const uint32_t closing_magic = FP_XSTATE_MAGIC2;
    uint64_t features = bytes_u64(vectors->bytes, XSAVE_FEATURES_IN_USE) | XSAVE_FIXED_FEATURES;
    uint32_t size = XSAVE_FIXED_SIZE;
    for (unsigned feature = 2; feature < 64; feature++)
        if (features >> feature & 1 && feature_end(feature) > size)
            size = feature_end(feature);

    struct _fpx_sw_bytes description = {
        .magic1 = FP_XSTATE_MAGIC1,
        .extended_size = size + (uint32_t)sizeof closing_magic,
        .xstate_bv = features,
        .xstate_size = size,
    };
    memcpy(framed->bytes, vectors->bytes, size);
    memcpy(framed->bytes + XSAVE_SOFTWARE_BYTES, &description, sizeof description);
    memcpy(framed->bytes + size, &closing_magic, sizeof closing_magic);
    framed->size = description.extended_size;
}

void cpu_signal_frame(const struct cpu_state *state, uint64_t vectors, uint64_t mask,
                      const struct return_path *path, struct cpu_bytes *out)
{
    const struct user_regs_struct *raw = &state->raw.general;
    struct signal_frame frame = {
        .set_argument = path->set_argument,
        .result = path->result,
        .keeper = path->keeper,
        .raise = path->raise,
        .restorer = path->restorer,
        .flags = FRAME_FLAGS,
        .alternate_stack.ss_flags = KEEP_ALTERNATE_STACK,
        .context.fpregs = (fpregset_t)vectors,
        .mask = mask,
    };
    for (size_t i = 0; i < sizeof frame.steps / sizeof *frame.steps; i++) {
        frame.steps[i].set_argument = path->set_argument;
        frame.steps[i].signal = RETURN_SIGNAL;
    }
    for (unsigned i = 0; i < CPU_REGISTER_COUNT; i++)
        memcpy((char *)&frame.context + context_offset(i) - offsetof(ucontext_t, uc_mcontext),
               &state->registers.value[i], sizeof(greg_t));
    frame.context.gregs[REG_EFL] = (greg_t)raw->eflags;
    frame.context.gregs[REG_CSGSFS] = (greg_t)(raw->cs | raw->ss << SS_SHIFT);
    memcpy(out->bytes, &frame, sizeof frame);
    out->size = sizeof frame;
}

void cpu_enter_function(struct cpu_state *state, struct remote_call call, uint64_t frame)
{
    struct user_regs_struct raw = state->raw.general;
    raw.rip = call.function;
    raw.rsp = frame + offsetof(struct signal_frame, set_argument);
    raw.rdi = call.arguments[0];
    raw.rsi = call.arguments[1];
    raw.rdx = call.arguments[2];
    raw.rcx = call.arguments[3];
    raw.r8 = call.arguments[4];
    raw.r9 = call.arguments[5];
    raw.rax = 0;
    raw.eflags &= ~(uint64_t)DIRECTION_FLAG;
    *state = cpu_state_of(&raw);
}

/* The frame points to the vector registers, and holds a return path that raises the signal. */
void cpu_embed_vectors(struct cpu_bytes *frame, const struct cpu_bytes *vectors)
{
    (void)frame, (void)vectors;
}

void cpu_link_return(struct cpu_state *entry, const struct return_path *path)
{
    (void)entry, (void)path;
}

bool cpu_catch_return(pid_t tid, const struct cpu_state *entry)
{
    (void)tid, (void)entry;
    return false;
}

void cpu_enter_sigreturn(struct cpu_state *state, const struct return_path *path, uint64_t frame)
{
    struct user_regs_struct raw = state->raw.general;
    raw.rip = path->restorer;
    raw.rsp = frame + offsetof(struct signal_frame, flags);
    *state = cpu_state_of(&raw);
}

static uint64_t frame_of(const struct cpu_state *entry)
{
    return entry->raw.general.rsp - offsetof(struct signal_frame, set_argument);
}

bool cpu_has_returned(const struct cpu_state *entry, const struct cpu_state *now)
{
    uint64_t frame = frame_of(entry), rsp = now->raw.general.rsp;
    return rsp > frame + offsetof(struct signal_frame, steps) &&
           rsp < frame + sizeof(struct signal_frame);
}

uint64_t cpu_result_address(const struct cpu_state *entry, const struct return_path *path)
{
    return path->result
               ? path->result
               : frame_of(entry) + offsetof(struct signal_frame, steps) - path->result_depth;
}
