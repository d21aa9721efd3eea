/* The records that every source of samples yields: through a ring from a profiled process, or
 * directly inside the agent. The format is private; WIRE_VERSION guards it. */
#pragma once

#include <stdint.h>

enum {
    SAMPLE_MAX_DEPTH = 1024,
    NAME_MAX_SIZE = 256,
    FILE_MAX_SIZE = 1024,
    THREAD_NAME_SIZE = 16,
};

enum frame_kind {
    FRAME_NATIVE,  /* key: module fingerprint; position: offset from the module's base */
    FRAME_ADDRESS, /* key: an address in no module */
    FRAME_NAMED,   /* key: a definition's; position: the current line, or 0 */
    FRAME_MARKER,  /* key: an enum marker */
};

enum marker {
    MARKER_COROUTINE,
    MARKER_TAIL_CALL,
    MARKER_GC,
    MARKER_JIT_COMPILER,
    MARKER_TRUNCATED,
    MARKER_UNWIND_FAILED,
    MARKER_CALLEE, /* position: the handle of a skynet service, which the agent names */
    MARKER_STRING, /* this and the rest: what was allocated */
    MARKER_TABLE,
    MARKER_FUNCTION,
    MARKER_USERDATA,
    MARKER_THREAD,
    MARKER_MALLOC,
    MARKER_COUNT
};

#define FRAME_NO_START 0xffffffu

struct frame {
    uint64_t key;
    uint32_t position;
    uint32_t past_start : 24; /* native: bytes past the function's start, or FRAME_NO_START */
    uint32_t kind : 8;
};

enum record_type {
    RECORD_SAMPLE,
    RECORD_DEFINITION,
    RECORD_MODULE,
    RECORD_PROGRAM,
    RECORD_WARNING,
    RECORD_CALL,
    RECORD_HEAP,
    RECORD_STALL,
    RECORD_JIT,
};

struct record {
    uint32_t size; /* with this header; a multiple of 8 */
    uint32_t type;
    uint64_t program; /* the program run that wrote it: fork and exec each begin a new one */
};

static inline uint32_t record_size(uint64_t bytes)
{
    return (uint32_t)(bytes + 7) / 8 * 8;
}

/* What a virtual machine was doing. */
enum activity {
    ACTIVITY_OUTSIDE, /* no VM is on this stack */
    ACTIVITY_INTERPRETED,
    ACTIVITY_COMPILED,
    ACTIVITY_C,
    ACTIVITY_GC,
    ACTIVITY_JIT_COMPILER,
    ACTIVITY_COUNT
};

enum sample_flag {
    SAMPLE_NATIVE_FAILED = 1, /* the native walk did not reach the root */
    SAMPLE_SCRIPT_FAILED = 2, /* a VM is on the stack, but its frames were not all read */
    SAMPLE_TRUNCATED = 4,
    SAMPLE_APPROXIMATE =
        8, /* script frames are in order, but not placed exactly among native ones */
    SAMPLE_IN_SYSCALL = 16,   /* the thread had just returned from a system call */
    SAMPLE_COARSE = 32,       /* in compiled code, which may be charged to a neighbour in it */
    SAMPLE_AT_TICK = 64,      /* taken by the CPU-time timer, and so at the kernel's tick */
    SAMPLE_WANTS_EVENT = 128, /* see preload/wire/schedule.h */
    SAMPLE_MATCHING = 256,    /* in a match of a pattern */
};

/* What a sample stands for, and so what its two values count. */
enum sample_kind {
    SAMPLE_CPU,     /* weight: sampling periods on a CPU; count: 1 */
    SAMPLE_BLOCKED, /* weight: microseconds; count: the polls that saw them, perhaps none */
    SAMPLE_READY,   /* the same, waiting for a CPU */
    /* weight: bytes; count: objects. The library gives one object's size, and the mean gap. */
    SAMPLE_ALLOCATED,
    SAMPLE_SUSPENDED, /* of a coroutine, and otherwise as SAMPLE_BLOCKED */
    SAMPLE_KINDS
};

/* What a program tells about a sample beside its stack. A value of 0 is none. */
enum wire_label {
    WIRE_LABEL_SERVICE, /* the key of a skynet service's name */
    WIRE_LABEL_HANDLE,  /* that service's number */
    WIRE_LABEL_TEXTS,   /* the key of a script's own labels, with the request's path */
    WIRE_LABELS
};

/* The name of a service until its loader has given it one. */
#define WIRE_UNNAMED_SERVICE "snlua"

struct wire_labels {
    uint64_t of[WIRE_LABELS];
};

/* One of weight 0 and depth 0 only announces its thread: see preload/wire/schedule.h. */
struct sample {
    struct record record;
    uint64_t time_ns; /* CLOCK_MONOTONIC */
    uint64_t weight, count;
    struct wire_labels labels;
    union {
        struct {
            uint64_t ip, sp; /* of the leaf */
        };
        struct {
            uint64_t block;  /* of an allocation: a serial number, if its release will be told */
            uint64_t global; /* of the VM whose collector will free it; or 0 */
        };
        uint64_t span_ns; /* of a sum that the agent adds: it accrued for so long before time_ns */
    };
    uint64_t coroutine; /* of a SAMPLE_SUSPENDED from the library; else 0 */
    uint32_t tid;
    uint32_t cpu;
    uint32_t entry; /* the serial of the one that it was taken in, or 0: see entry.h */
    uint8_t kind;
    uint8_t activity;
    uint16_t flags;
    uint16_t depth;
    char thread[THREAD_NAME_SIZE]; /* need not end in NUL; empty if not wanted */
    struct frame frames[];         /* leaf first */
};

enum language {
    LANGUAGE_LUA,
    LANGUAGE_PERL,
    LANGUAGE_NATIVE,
    LANGUAGE_KERNEL,
    LANGUAGE_MARKER, /* the name is shown as given, brackets included */
    LANGUAGE_COUNT
};

enum definition_flag {
    /* `file` is the path of a Lua source: its line of definition may give a better name. */
    DEFINITION_LUA_FILE = 1,
    /* `name` is only a guess from a call site: the symbol of `native` is better, if it has one. */
    DEFINITION_PREFER_SYMBOL = 2,
    /* The key is no frame's, but a WIRE_LABEL_TEXTS: see preload/wire/labels.h. */
    DEFINITION_LABELS = 128,
};

/* In the key of a Lua function, so many low bits tell apart the copies that a VM has loaded. */
#define KEY_COPY_BITS 12

/* What a FRAME_NAMED key stands for: shown as `name (file:line)`, or as `name` without a file. */
struct definition {
    struct record record;
    uint64_t key;
    struct frame native;
    uint32_t line, last_line;
    uint8_t language;
    uint8_t flags;
    uint16_t name_size, file_size, evidence_size;
    /* The name's bytes follow the struct, then the file's, then the evidence of evidence.h. */
};

/* A loaded ELF file. Its path follows the struct, ending in NUL. */
struct module_record {
    struct record record;
    uint64_t fingerprint;
    uint64_t start; /* the address of its ELF header */
};

/* Opens a program. Its working directory follows the struct, ending in NUL. */
struct program_record {
    struct record record;
    uint32_t pid;      /* in its own pid namespace */
    uint64_t parent;   /* the program that it was forked from, or 0 */
    uint64_t began_ns; /* CLOCK_REALTIME, when the program was loaded */
    char name[THREAD_NAME_SIZE];
};

/* A RECORD_WARNING is a struct record followed by text that ends in NUL. */
