#include "agent/inject/inject_frame_x86_64.h"

#include <cpuid.h>
#include <elf.h>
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
    /* rt_sigreturn ignores an alternate stack with unknown flags, which leaves the thread's own. */
    KEEP_ALTERNATE_STACK = 0x100,
};

bool vectors_get(pid_t tid, struct vectors *vectors)
{
    struct iovec span = {vectors->bytes, sizeof vectors->bytes};
    if (ptrace(PTRACE_GETREGSET, tid, NT_X86_XSTATE, &span) != 0)
        return false;
    vectors->size = span.iov_len;
    return span.iov_len >= XSAVE_FIXED_SIZE && span.iov_len < sizeof vectors->bytes;
}

bool vectors_set(pid_t tid, const struct vectors *vectors)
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
void vectors_for_frame(const struct vectors *vectors, struct vectors *framed)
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

struct signal_frame signal_frame_of(const struct user_regs_struct *registers, uint64_t vectors,
                                    uint64_t mask, const struct return_path *path)
{
    const uint64_t values[NGREG] = {
        [REG_R8] = registers->r8,
        [REG_R9] = registers->r9,
        [REG_R10] = registers->r10,
        [REG_R11] = registers->r11,
        [REG_R12] = registers->r12,
        [REG_R13] = registers->r13,
        [REG_R14] = registers->r14,
        [REG_R15] = registers->r15,
        [REG_RDI] = registers->rdi,
        [REG_RSI] = registers->rsi,
        [REG_RBP] = registers->rbp,
        [REG_RBX] = registers->rbx,
        [REG_RDX] = registers->rdx,
        [REG_RAX] = registers->rax,
        [REG_RCX] = registers->rcx,
        [REG_RSP] = registers->rsp,
        [REG_RIP] = registers->rip,
        [REG_EFL] = registers->eflags,
        [REG_CSGSFS] = registers->cs | registers->ss << SS_SHIFT,
    };
    struct signal_frame frame = {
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
    memcpy(frame.context.gregs, values, sizeof values);
    return frame;
}

static uint64_t find_code(struct memory *memory, const struct module *module, const uint8_t *wanted,
                          size_t wanted_size)
{
    uint8_t code[16 * 1024];
    struct module_function first, last;
    if (!module_function(memory, module, 0, &first) ||
        !module_function(memory, module, module_function_count(memory, module) - 1, &last))
        return 0;
    for (uint64_t at = first.start; at < last.end; at += sizeof code - wanted_size) {
        size_t size = last.end - at < sizeof code ? last.end - at : sizeof code;
        if (!memory_read(memory, at, code, size))
            break;
        const uint8_t *found = memmem(code, size, wanted, wanted_size);
        if (found)
            return at + (uint64_t)(found - code);
    }
    return 0;
}

static bool find_keeper(struct memory *memory, const struct module *libc, struct return_path *path)
{
    static const uint8_t make_room[] = {0x48, 0x83, 0xec};      /* sub $N, %rsp */
    static const uint8_t save_rax[] = {0x48, 0x89, 0x04, 0x24}; /* mov %rax, (%rsp) */
    uint8_t code[16];
    path->keeper = module_export(memory, libc, "__fentry__");
    if (!path->keeper || !memory_read(memory, path->keeper, code, sizeof code))
        return false;
    const uint8_t *room = memmem(code, sizeof code / 2, make_room, sizeof make_room);
    if (!room || memcmp(room + sizeof make_room + 1, save_rax, sizeof save_rax) != 0)
        return false;
    path->result_depth = room[sizeof make_room];
    return true;
}

bool return_path_find(struct memory *memory, const struct module *libc, struct return_path *path)
{
    static const uint8_t pop_rdi[] = {0x5f, 0xc3};
    /* mov $SYS_rt_sigreturn, %rax (or %eax); syscall */
    static const uint8_t wide[] = {0x48, 0xc7, 0xc0, 0x0f, 0, 0, 0, 0x0f, 0x05};
    static const uint8_t narrow[] = {0xb8, 0x0f, 0, 0, 0, 0x0f, 0x05};
    path->set_argument = find_code(memory, libc, pop_rdi, sizeof pop_rdi);
    path->raise = module_export(memory, libc, "raise");
    path->restorer = find_code(memory, libc, wide, sizeof wide);
    if (!path->restorer)
        path->restorer = find_code(memory, libc, narrow, sizeof narrow);
    return path->set_argument && path->raise && path->restorer && find_keeper(memory, libc, path);
}
