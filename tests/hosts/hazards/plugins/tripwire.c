/* Preloaded beside the profiler: aborts if its signal handler enters the allocator, the loader, or
 * a lock that the host can hold.
 *
 * The handler is known by its mask: every signal but the two faults, the C library's own included,
 * which no program can ask for. TRIPWIRE_BAIT names a function to be called from inside it. */
#include <dlfcn.h>
#include <link.h>
#include <pthread.h>
#include <sched.h>
#include <signal.h>
#include <stdbool.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>
#include <sys/syscall.h>
#include <unistd.h>

#define BIT(number) (UINT64_C(1) << ((number)-1))
#define HANDLER_MASK ~(BIT(SIGSEGV) | BIT(SIGBUS) | BIT(SIGKILL) | BIT(SIGSTOP))

void *__libc_malloc(size_t), *__libc_calloc(size_t, size_t), *__libc_realloc(void *, size_t);
void *__libc_memalign(size_t, size_t), __libc_free(void *);

static const char *bait;

static bool is_in_handler(void)
{
    /* The handler has a stack to itself, so a page on which the host has run is not asked about. */
    static __thread uint64_t host_pages[8] __attribute__((tls_model("initial-exec")));
    uint64_t mask = 0, page = (uint64_t)__builtin_frame_address(0) / 4096;
    if (host_pages[page % 8] == page)
        return false;
    syscall(SYS_rt_sigprocmask, SIG_BLOCK, NULL, &mask, sizeof mask);
    if (mask != HANDLER_MASK)
        host_pages[page % 8] = page;
    return mask == HANDLER_MASK;
}

static void trip(const char *name)
{
    const char *words[] = {"tripwire: the handler called ", name, "\n"};
    if (!is_in_handler())
        return;
    for (size_t i = 0; i < sizeof words / sizeof *words; i++)
        syscall(SYS_write, STDERR_FILENO, words[i], strlen(words[i]));
    abort();
}

#define NEXT(name)                                                                                 \
    ({                                                                                             \
        static void *_Atomic next;                                                                 \
        if (!next)                                                                                 \
            next = dlsym(RTLD_NEXT, #name);                                                        \
        (__typeof__(name) *)next;                                                                  \
    })

#define WIRE(type, name, real, parameters, arguments)                                              \
    type name parameters                                                                           \
    {                                                                                              \
        trip(#name);                                                                               \
        return real arguments;                                                                     \
    }

#define NEXT_WIRE(type, name, parameters, arguments)                                               \
    WIRE(type, name, NEXT(name), parameters, arguments)

void *__tls_get_addr(void *index);
typedef int phdr_visitor(struct dl_phdr_info *, size_t, void *);
typedef void once_function(void);

/* dlopen and dlsym depend on their caller, and so have no wire: `make lint` rules them out.
 * clang-format takes a parameter list for a product. */
// clang-format off
WIRE(void *, malloc, __libc_malloc, (size_t size), (size))
WIRE(void *, calloc, __libc_calloc, (size_t count, size_t size), (count, size))
WIRE(void *, realloc, __libc_realloc, (void *old, size_t size), (old, size))
WIRE(void *, aligned_alloc, __libc_memalign, (size_t unit, size_t size), (unit, size))
WIRE(void, free, __libc_free, (void *block), (block))
NEXT_WIRE(int, posix_memalign, (void **out, size_t unit, size_t size), (out, unit, size))
NEXT_WIRE(int, dl_iterate_phdr, (phdr_visitor *visit, void *context), (visit, context))
NEXT_WIRE(int, dladdr, (const void *address, Dl_info *info), (address, info))
NEXT_WIRE(int, dlclose, (void *handle), (handle))
NEXT_WIRE(void *, __tls_get_addr, (void *index), (index))
NEXT_WIRE(int, pthread_once, (pthread_once_t *once, once_function *run), (once, run))
NEXT_WIRE(int, pthread_setspecific, (pthread_key_t key, const void *value), (key, value))
NEXT_WIRE(int, pthread_rwlock_rdlock, (pthread_rwlock_t *lock), (lock))
NEXT_WIRE(int, pthread_rwlock_wrlock, (pthread_rwlock_t *lock), (lock))
NEXT_WIRE(int, pthread_spin_lock, (pthread_spinlock_t *lock), (lock))
NEXT_WIRE(int, pthread_mutex_lock, (pthread_mutex_t *mutex), (mutex))
// clang-format on

static int stop_at_once(struct dl_phdr_info *info, size_t size, void *context)
{
    (void)info, (void)size, (void)context;
    return 1;
}

static void take_bait(void)
{
    static pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;
    static void *volatile block;
    if (strcmp(bait, "malloc") == 0)
        block = malloc(1);
    else if (strcmp(bait, "dl_iterate_phdr") == 0)
        dl_iterate_phdr(stop_at_once, block);
    else if (pthread_mutex_lock(&mutex) == 0)
        pthread_mutex_unlock(&mutex);
}

/* The handler calls this for every sample. */
int sched_getcpu(void)
{
    if (bait && is_in_handler())
        take_bait();
    return NEXT(sched_getcpu)();
}

/* Looks up now what the handler may rightly call. */
__attribute__((constructor)) static void set_wires(void)
{
    pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;
    pthread_mutex_lock(&mutex);
    sched_getcpu();
    bait = getenv("TRIPWIRE_BAIT");
}
