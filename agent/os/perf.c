#include "agent/os/perf.h"

#include "agent/os/seccomp.h"
#include "preload/arch/arch.h"

#include <errno.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <time.h>
#include <unistd.h>

int perf_open_event(struct perf_event_attr attributes, pid_t tid)
{
    bool is_safe = seccomp_allows(SYS_perf_event_open);
    attributes.size = sizeof attributes;
    attributes.type = PERF_TYPE_SOFTWARE;
    attributes.exclude_hv = 1;
    errno = EPERM;
    return is_safe
               ? (int)syscall(SYS_perf_event_open, &attributes, tid, -1, -1, PERF_FLAG_FD_CLOEXEC)
               : -1;
}

bool perf_open(struct perf_ring *ring, struct perf_event_attr attributes, pid_t tid, size_t size)
{
    size = size < arch_page_size() ? arch_page_size() : size;
    attributes.use_clockid = 1;
    attributes.clockid = CLOCK_MONOTONIC;
    int fd = perf_open_event(attributes, tid);
    if (fd < 0)
        return false;
    void *page = mmap(NULL, arch_page_size() + size, PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0);
    close(fd); /* the mapping keeps the event */
    if (page == MAP_FAILED) {
        errno = ENOMEM;
        return false;
    }
    *ring = (struct perf_ring){page, size};
    return true;
}

void perf_close(struct perf_ring *ring)
{
    if (ring->page)
        munmap(ring->page, arch_page_size() + ring->size);
    *ring = (struct perf_ring){0};
}

/* Acquire: the kernel moves the head after it has written the record. */
static uint64_t head_of(const struct perf_ring *ring)
{
    return __atomic_load_n(&ring->page->data_head, __ATOMIC_ACQUIRE);
}

/* The kernel reuses the space once it sees the tail. Also orders a later load of the head. */
static void release(struct perf_ring *ring, uint64_t tail)
{
    __atomic_store_n(&ring->page->data_tail, tail, __ATOMIC_RELEASE);
    __atomic_thread_fence(__ATOMIC_SEQ_CST);
}

bool perf_has_news(const struct perf_ring *ring)
{
    return head_of(ring) != ring->page->data_tail;
}

static void copy_out(const struct perf_ring *ring, uint64_t position, void *out, size_t size)
{
    const char *data = (const char *)ring->page + arch_page_size();
    size_t offset = position % ring->size;
    size_t first = size < ring->size - offset ? size : ring->size - offset;
    memcpy(out, data + offset, first);
    memcpy((char *)out + first, data, size - first);
}

bool perf_read(struct perf_ring *ring, size_t largest,
               void (*visit)(const struct perf_event_header *record, void *context), void *context)
{
    union {
        struct perf_event_header header;
        uint64_t words[PERF_MAX_RECORD / 8];
    } record;
    uint64_t tail = ring->page->data_tail, head = head_of(ring);
    if (head == tail)
        return true;
    for (uint64_t at = tail; at < head; at += record.header.size) {
        copy_out(ring, at, &record.header, sizeof record.header);
        if (record.header.size < sizeof record.header)
            break;
        if (record.header.size <= sizeof record) {
            copy_out(ring, at, &record, record.header.size);
            visit(&record.header, context);
        }
    }
    release(ring, head);
    head = head_of(ring);
    if (head - tail + largest < ring->size)
        return true;
    release(ring, head);
    return false;
}

const char *perf_refusal(int number)
{
    switch (number) {
    case EACCES:
    case EPERM:
        return "perf events are not allowed: kernel.perf_event_paranoid is above 2, or a seccomp "
               "filter forbids them";
    case ENOMEM:
        return "the limit on locked memory has no room for more perf events: raise ulimit -l";
    case ENOSYS:
    case ENOENT:
    case EINVAL:
        return "this kernel lacks the perf events needed";
    default:
        return strerror(number);
    }
}
