#include "collapse/model/frame_roles.h"

#include "collapse/base/text.h"
#include "collapse/model/tally.h"

#include <ctype.h>
#include <string.h>
#include <strings.h>

struct rule {
    enum frame_role role;
    const char *const *texts;
};

#define RULE(role, ...)                                                                            \
    {                                                                                              \
        role, (const char *const[])                                                                \
        {                                                                                          \
            __VA_ARGS__, NULL                                                                      \
        }                                                                                          \
    }

/* Whole names, less the C library's prefixes. One that ends in * is a prefix. The first rule wins.
 */
static const struct rule names[] = {
    RULE(ROLE_WORK, "[running]", "[waiting for a CPU]", "[service *", "[coroutine]", "ngx_http_*",
         "ngx_stream_*", "Plack::Util::run_app", "net/http.serverHandler.ServeHTTP", "system",
         "CORE::system", "[regex *", "os.execute", "pclose", "getaddrinfo"),
    RULE(ROLE_ONLY_WAITS, "skynet_start", "background_thread_entry", "runtime.stopm",
         "runtime.sysmon", "runtime.netpoll", "runtime.templateThread", "runtime.stoplockedm",
         "runtime.bgsweep", "runtime.bgscavenge", "runtime.forcegchelper", "[GC worker (idle)]",
         "[finalizer wait]", "[cleanup wait]", "[select (no cases)]", "os/signal.signal_recv",
         "internal/poll.(*FD).Accept", "net/http.(*conn).serve",
         "net/http.(*connReader).backgroundRead", "net/http.(*persistConn).readLoop",
         "net/http.(*persistConn).writeLoop"),
    RULE(ROLE_DISPATCHER, "AnyEvent::Loop::one_event", "EV::run", "uv_run",
         "Mojo::Reactor::Poll::one_tick", "Starman::Server::process_request"),
    RULE(ROLE_TOP, "main", "<main>"),
    RULE(ROLE_AWAITS_CLIENT, "accept4"),
    RULE(ROLE_AWAITS_EVENT, "epoll_wait", "epoll_pwait", "epoll_pwait2", "io_uring_enter",
         "sigsuspend", "sigwait", "sigwaitinfo", "sigtimedwait", "pause"),
    RULE(ROLE_POLLS, "ppoll", "pselect", "CORE::sselect", "IO::Select::*", "IO::Poll::*"),
    RULE(ROLE_NAPS, "pthread_cond_*", "ngx_thread_cond_wait", "uv_cond_wait",
         "std::condition_variable::wait*", "sem_wait", "sem_timedwait", "sem_clockwait", "[sleep]",
         "[select]", "[chan receive]", "[sync.Cond.Wait]", "sync.(*Cond).Wait"),
    RULE(ROLE_AWAITS_CHILD, "wait", "wait3", "wait4", "waitpid", "waitid", "CORE::wait",
         "CORE::waitpid", "pthread_join", "pthread_clockjoin_ex"),
    RULE(ROLE_LOCKS_FILE, "flock", "CORE::flock"),
    RULE(ROLE_PLUMBING, "clone", "clone3", "start_thread", "start_main", "start_call_main",
         "execute_native_thread_routine", "syscall", "syscall_cancel*", "internal_syscall_cancel",
         "futex_abstimed_wait*", "futex_wait_cancelable", "do_futex_wait*", "new_sem_wait*",
         "[libc*", "[libpthread*", "[blocked]", "[tail call]", "-", "(eval)", "pcall", "xpcall",
         "cdata:__call", "lj_*", "Perl_*", "runtime.*", "sync.runtime_*"),
};

/* The last word of a name, as in `socket.select` and `Time::HiRes::sleep`. */
static const struct rule last_words[] = {
    RULE(ROLE_AWAITS_CLIENT, "accept"),
    RULE(ROLE_POLLS, "select", "poll"),
    RULE(ROLE_NAPS, "sleep", "usleep", "nanosleep"),
};

/* Any word of a name without its package. */
static const struct rule words[] = {
    RULE(ROLE_WORK, "handle", "handler", "callback", "retry"),
    RULE(ROLE_LOOP, "loop", "mainloop", "eventloop", "serve", "reactor", "cycle", "idle", "events",
         "parent", "supervise"),
};

/* A whole name without its package. */
static const struct rule short_names[] = {
    RULE(ROLE_STEP, "step", "tick", "wait"),
    RULE(ROLE_START, "main", "run", "start", "server", "worker", "daemon"),
};

#define FIND(rules, text, size) find(rules, sizeof(rules) / sizeof *(rules), text, size)

static enum frame_role find(const struct rule *rules, size_t count, const char *text, size_t size)
{
    for (const struct rule *rule = rules; rule < rules + count; rule++) {
        for (const char *const *known = rule->texts; *known; known++) {
            size_t length = strlen(*known);
            bool is_prefix = (*known)[length - 1] == '*';
            length -= is_prefix;
            if ((is_prefix ? size >= length : size == length) && !strncasecmp(text, *known, length))
                return rule->role;
        }
    }
    return ROLE_ORDINARY;
}

static const char *without_libc_prefix(const char *name)
{
    static const char *const prefixes[] = {"GI_", "libc_"};
    name += strspn(name, "_");
    for (size_t i = 0; i < sizeof prefixes / sizeof *prefixes; i++) {
        name += text_starts_with(name, prefixes[i]) ? strlen(prefixes[i]) : 0;
        name += strspn(name, "_");
    }
    return name;
}

/* Words end at an underscore, or before a capital that follows a small letter. */
static size_t word_size(const char *text)
{
    size_t size = 0;
    while (text[size] && text[size] != '_' &&
           !(size && isupper((unsigned char)text[size]) && islower((unsigned char)text[size - 1])))
        size++;
    return size;
}

static enum frame_role role_of_words(const char *name)
{
    for (const char *mark; (mark = strpbrk(name, ".:"));)
        name = mark + 1;
    enum frame_role role = FIND(short_names, name, strlen(name));
    for (const char *word = name + strspn(name, "_"); *word && role != ROLE_WORK;) {
        size_t size = word_size(word);
        enum frame_role found = FIND(words, word, size);
        if (!found && !role && !word[size])
            found = FIND(last_words, word, size);
        role = found ? found : role;
        word += size + strspn(word + size, "_");
    }
    return role;
}

enum frame_role frame_role(const struct profile_frame *frame)
{
    if (frame->kind == PROFILE_KERNEL || strcmp(frame->name, "_start") == 0)
        return ROLE_PLUMBING;
    if (strstr(frame->file, "_by_lua"))
        return ROLE_WORK;
    const char *name = without_libc_prefix(frame->name);
    enum frame_role role = FIND(names, name, strlen(name));
    if (frame->kind == PROFILE_ROOT)
        return *name == '[' && role ? role : ROLE_PLUMBING;
    if (role)
        return role;
    return tally_is_unnamed(frame) ? ROLE_UNNAMED : role_of_words(name);
}
