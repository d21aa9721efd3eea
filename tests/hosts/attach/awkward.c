/* awkward CASE: a busy program in a situation that makes attaching hard. */
#include "tests/hosts/attach/host.h"

#include <dlfcn.h>
#include <link.h>
#include <linux/filter.h>
#include <linux/futex.h>
#include <linux/seccomp.h>
#include <pthread.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <time.h>
#include <ucontext.h>

static OWN_FRAME void busy(void)
{
    while (!host_is_done)
        host_compute(1000);
}

static void plain(void)
{
    host_ready();
    busy();
}

static void under_seccomp(void)
{
    struct sock_filter code[] = {
        BPF_STMT(BPF_LD | BPF_W | BPF_ABS, 0),
        BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, SYS_openat, 0, 1),
        BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_KILL_PROCESS),
        BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW),
    };
    struct sock_fprog filter = {sizeof code / sizeof *code, code};
    prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0);
    host_require(prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &filter) == 0, "seccomp");
    plain();
}

static void not_dumpable(void)
{
    prctl(PR_SET_DUMPABLE, 0);
    plain();
}

static void on_hangup(int number)
{
    (void)number;
    plain();
}

static void in_handler(void)
{
    sigaction(SIGHUP, &(struct sigaction){.sa_handler = on_hangup}, NULL);
    raise(SIGHUP);
}

static int on_module(struct dl_phdr_info *module, size_t size, void *context)
{
    (void)module, (void)size, (void)context;
    plain();
    return 1;
}

static void *hold_loader(void *unused)
{
    dl_iterate_phdr(on_module, NULL);
    return unused;
}

/* The main thread looks safe, but dlopen would block there until the end. */
static void loader_locked(void)
{
    pthread_t thread;
    pthread_create(&thread, NULL, hold_loader, NULL);
    pthread_join(thread, NULL);
}

static void *run_on_small_stack(void *unused)
{
    enum {
        STACK = 2048,
        BELOW = 64 * 1024,
        PATTERN = 0x5a
    };
    static char memory[BELOW + STACK];
    static ucontext_t outer, inner;
    sigset_t all;
    sigemptyset(&all);
    sigaddset(&all, SIGUSR1);
    pthread_sigmask(SIG_BLOCK, &all, NULL);
    memset(memory, PATTERN, BELOW);
    getcontext(&inner);
    inner.uc_stack = (stack_t){.ss_sp = memory + BELOW, .ss_size = STACK};
    inner.uc_link = &outer;
    makecontext(&inner, busy, 0);
    host_ready();
    swapcontext(&outer, &inner);
    for (size_t i = 0; i < BELOW; i++)
        host_require(memory[i] == PATTERN, "the memory below a small stack");
    return unused;
}

static void small_stack(void)
{
    pthread_t thread;
    pthread_create(&thread, NULL, run_on_small_stack, NULL);
    pthread_join(thread, NULL);
}

static void *run_plainly(void *unused)
{
    plain();
    return unused;
}

/* As from glibc 2.42: stacks lie side by side in one mapping, and their guards are within it. The
 * first thread waits as if for a lock, so that only the other can be injected through. */
static void on_merged_stack(size_t size)
{
    enum {
        BELOW = 1024 * 1024,
        INSTALL_GUARD = 102
    };
    pthread_attr_t attributes;
    pthread_t thread;
    char *block =
        mmap(NULL, BELOW + size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    madvise(block + BELOW, (size_t)getpagesize(), INSTALL_GUARD);
    pthread_attr_init(&attributes);
    pthread_attr_setstack(&attributes, block + BELOW, size);
    pthread_create(&thread, &attributes, run_plainly, NULL);
    while (!host_is_done)
        syscall(SYS_futex, &host_is_done, FUTEX_WAIT, 0, NULL);
    pthread_join(thread, NULL);
}

static void merged_stack(void)
{
    on_merged_stack(256 * 1024);
}

static void small_merged_stack(void)
{
    on_merged_stack(64 * 1024);
}

static void reset_handlers(void)
{
    sighandler_t (*unhooked)(int, sighandler_t) = (__typeof__(unhooked))dlsym(RTLD_NEXT, "signal");
    host_ready();
    while (!host_is_done) {
        host_compute(200000000);
        for (int number = 1; number < NSIG; number++)
            if (number != SIGUSR1)
                unhooked(number, SIG_DFL);
    }
}

static OWN_FRAME void *early_thread(void *unused)
{
    busy();
    return unused;
}

static OWN_FRAME void *late_thread(void *unused)
{
    host_compute(1);
    busy();
    return unused;
}

static OWN_FRAME void *unhooked_thread(void *unused)
{
    host_compute(2);
    busy();
    return unused;
}

static sigset_t block(int number)
{
    sigset_t set;
    sigemptyset(&set);
    sigaddset(&set, number);
    sigprocmask(SIG_BLOCK, &set, NULL);
    return set;
}

static void await(int number)
{
    sigset_t set = block(number);
    host_ready();
    sigwait(&set, &number);
}

/* Starts two more threads at SIGUSR2, one of them past any import slot. */
static void more_threads(void)
{
    __typeof__(pthread_create) *unhooked = (__typeof__(unhooked))dlsym(RTLD_NEXT, "pthread_create");
    pthread_t threads[3];
    block(SIGUSR2);
    pthread_create(&threads[0], NULL, early_thread, NULL);
    await(SIGUSR2);
    pthread_create(&threads[1], NULL, late_thread, NULL);
    unhooked(&threads[2], NULL, unhooked_thread, NULL);
    for (size_t i = 0; i < 3; i++)
        pthread_join(threads[i], NULL);
}

/* Forks at SIGUSR2. */
static void late_child(void)
{
    await(SIGUSR2);
    pid_t child = fork();
    if (child == 0)
        _exit(late_thread(NULL) != NULL);
    int status = -1;
    busy();
    kill(child, SIGUSR1);
    host_require(wait(&status) == child && status == 0, "the child");
}

static void *in_malloc(void *unused)
{
    while (!host_is_done) {
        void *volatile block = malloc(5000);
        free(block);
        host_compute(10);
    }
    return unused;
}

/* From the 33rd key on, a thread's first pthread_setspecific calls calloc. */
static void many_keys(void)
{
    pthread_key_t key;
    pthread_t threads[3];
    for (int i = 0; i < 40; i++)
        pthread_key_create(&key, NULL);
    for (size_t i = 0; i < 3; i++)
        pthread_create(&threads[i], NULL, in_malloc, NULL);
    host_ready();
    for (size_t i = 0; i < 3; i++)
        pthread_join(threads[i], NULL);
}

static OWN_FRAME void *deaf_thread(void *unused)
{
    sigset_t mask;
    prctl(PR_SET_NAME, "deaf");
    busy();
    pthread_sigmask(SIG_BLOCK, NULL, &mask);
    host_require(sigismember(&mask, SIGURG), "the signal mask");
    return unused;
}

static void signals_blocked(void)
{
    sigset_t all;
    pthread_t threads[2];
    sigfillset(&all);
    sigdelset(&all, SIGUSR1);
    sigprocmask(SIG_SETMASK, &all, NULL);
    for (size_t i = 0; i < 2; i++)
        pthread_create(&threads[i], NULL, deaf_thread, NULL);
    host_ready();
    for (size_t i = 0; i < 2; i++)
        pthread_join(threads[i], NULL);
}

/* Becomes the plain case at SIGUSR2. */
static void late_exec(void)
{
    await(SIGUSR2);
    execl("/proc/self/exe", "awkward", "plain", NULL);
}

int main(int argc, char **argv)
{
    static const struct host_case cases[] = {{"plain", plain},
                                             {"seccomp", under_seccomp},
                                             {"not_dumpable", not_dumpable},
                                             {"in_handler", in_handler},
                                             {"loader_locked", loader_locked},
                                             {"small_stack", small_stack},
                                             {"merged_stack", merged_stack},
                                             {"small_merged_stack", small_merged_stack},
                                             {"reset_handlers", reset_handlers},
                                             {"more_threads", more_threads},
                                             {"late_child", late_child},
                                             {"many_keys", many_keys},
                                             {"signals_blocked", signals_blocked},
                                             {"late_exec", late_exec},
                                             {NULL, NULL}};
    return host_run_case(cases, argc, argv);
}
