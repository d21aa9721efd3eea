/* What differs between Go releases for 64-bit CPUs. */
#pragma once

#include <stdint.h>

#define GO_WALKER "go"
#define GO_KNOWN_RELEASES "1.18 to 1.27"

/* Offsets in the runtime's structs. */
struct go_release {
    unsigned first, last; /* the N of Go 1.N */
    uint16_t module_gofunc;
    uint16_t g_syscall_sp, g_status, g_id, g_wait_reason;
    uint16_t m_thread_id;
};

/* For the version in a struct facts, such as "go1.19.8". NULL if that release is unknown. */
const struct go_release *go_release(const char *version);
