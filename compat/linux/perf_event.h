/* Newer flags of perf events. */
#pragma once

#include_next <linux/perf_event.h>
#include <stddef.h>

#ifndef PERF_RECORD_MISC_SWITCH_OUT_PREEMPT
#define PERF_RECORD_MISC_SWITCH_OUT_PREEMPT (1 << 14)
#endif
#ifndef PERF_FLAG_FD_CLOEXEC
#define PERF_FLAG_FD_CLOEXEC (1UL << 3)
#endif

/* Sets the field remove_on_exec, of Linux 5.13. An older kernel refuses the event. */
static inline void perf_event_remove_on_exec(struct perf_event_attr *attributes)
{
    const size_t flags_at = offsetof(struct perf_event_attr, read_format) + sizeof(__u64);
    const unsigned bit = 36;
    unsigned char bytes[sizeof *attributes];
    __builtin_memcpy(bytes, attributes, sizeof bytes);
    bytes[flags_at + bit / 8] |= 1 << bit % 8;
    __builtin_memcpy(attributes, bytes, sizeof bytes);
}
