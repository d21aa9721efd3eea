#include "agent/options/option_table.h"

#include "preload/wire/clock.h"
#include "preload/wire/record.h"

#include <stddef.h>

#define MAX_FREQUENCY 10000
#define MAX_STALL_MS 3600000

#define FIELD(name)                                                                                \
    {                                                                                              \
        offsetof(struct options, name), sizeof(__typeof__(((struct options *)NULL)->name))         \
    }
#define VALUE(type, name, ...) .value = {option_read_##type, FIELD(name), __VA_ARGS__}
#define TEXT(name) VALUE(text, name, .low = 0)
#define NUMBER(name, least, most) VALUE(number, name, .low = (least), .high = (most))
#define WORDS(type, name, ...) VALUE(type, name, .words = (const char *const[]){__VA_ARGS__, NULL})
#define ABBREVIATIONS(...)                                                                         \
    .abbreviations = (const char *const[])                                                         \
    {                                                                                              \
        __VA_ARGS__, NULL                                                                          \
    }
#define SETS(name, constant) .sets[0] = {FIELD(name), (constant)}
#define ALSO_SETS(name, constant) .sets[1] = {FIELD(name), (constant)}

/* Values that several spellings share. */
#define FREQUENCY NUMBER(settings.frequency, 1, MAX_FREQUENCY)
#define DEPTH NUMBER(settings.max_depth, 3, SAMPLE_MAX_DEPTH)
#define FORMAT VALUE(format, format, .word = format_name)
#define FRAMES WORDS(word, settings.frames, "mixed", "all", "script", "native")
#define MODE VALUE(mode, mode, .word = mode_name)

static const char *mode_name(size_t index)
{
    return modes[index].name;
}

/* A new name must not make a released abbreviation ambiguous. If it would, list that in its own
 * row's ABBREVIATIONS. Variables are read in this order. */
const struct option_row option_rows[] = {
    {"pid", "PID", 'p', FOR_SESSIONS | FOR_DUMP | FOR_DOCTOR | FOR_HEAP, NUMBER(pid, 1, INT32_MAX),
     .unlisted = FOR_SIDECAR | FOR_DUMP | FOR_DOCTOR | FOR_HEAP, .completion = "pid",
     .help = "attach to a running process",
     .manual = "Attach to a running process, and detach at the end."},
    {"output", "FILE", 'o', FOR_SESSIONS | FOR_READING | FOR_HEAP, TEXT(output), .refused = FOR_TOP,
     .completion = "file", .help = "- is stdout; %p is the pid, %t the time [luasamp-%p.folded]",
     .other_help = {{FOR_LATENCY | FOR_JIT, "write the report there [stdout]"},
                    {FOR_READING | FOR_HEAP,
                     "write there, in the format of its extension; - is stdout"}},
     .manual = "The file to write; - is standard output. For record, %p is the process id and %t "
               "the time, the default is luasamp-%p.folded, and the file is replaced atomically "
               "every 10 seconds and at the end. The others write to standard output by default."},
    {"format", "F", 0, FOR_SAMPLING | FOR_READING | FOR_HEAP, FORMAT,
     .refused = FOR_TOP | FOR_LATENCY, .help = "{words} [by extension]",
     .other_help = {{FOR_DIFF, "the format, whatever the extension"}},
     .manual = "The format: {words}. The default goes by the extension: .folded, .svg, .html, .bt, "
               ".txt, .speedscope.json or .pb.gz."},
    {"folded", NULL, 'f', FOR_SAMPLING | FOR_READING | FOR_HEAP, FORMAT, .preset = "folded",
     SETS(to_stdout, true), .unlisted = FOR_SIDECAR, .refused = FOR_TOP | FOR_LATENCY,
     .help = "folded stacks, to stdout",
     .manual = "Write folded stacks, to standard output unless -o says otherwise."},
    {"frequency", "HZ", 'F', FOR_SESSIONS, FREQUENCY,
     .help = "samples per second of each thread [99]",
     .other_help = {{FOR_LATENCY, "CPU samples, which show the inside of slow calls [99]"}},
     .manual = "Samples a second, for each thread: 1 to 10000, and 99 by default."},
    {"duration", "SECONDS", 't', FOR_SESSIONS, VALUE(seconds, duration_ns, .low = MILLISECOND),
     .help = "stop after this long [at exit or Ctrl-C]",
     .manual = "Stop after this long, not at exit or Ctrl-C."},
    {"max", "N", 0, FOR_SAMPLING, NUMBER(max_samples, 0, INT64_MAX),
     .help = "stop after N samples; 0 is no limit",
     .other_help = {{FOR_LATENCY, "stop after N calls"}},
     .manual = "Stop after N samples, or for latency N calls; 0 is no limit."},
    {"limit", "N", 'l', FOR_SESSIONS, NUMBER(limit, 1, INT64_MAX),
     .help = "keep the N heaviest stacks",
     .other_help = {{FOR_TOP, "functions in a plain table [15]"},
                    {FOR_LATENCY, "show the N functions with the longest calls [20]"},
                    {FOR_JIT, "show the N functions that are interpreted most [10]"}},
     .manual = "Keep the N heaviest stacks. For top, latency and jit, show N functions."},
    {"limit", "N", 'l', FOR_REPORT, NUMBER(limit, 0, SIZE_MAX),
     .help = "only the N heaviest stacks", .manual = "Keep the N heaviest stacks; 0 keeps all."},
    {"max-depth", "N", 'D', FOR_SAMPLING | FOR_DUMP, DEPTH,
     .help = "deeper stacks keep their root and leaf [256]",
     .manual = "Deeper stacks keep their root and leaf, around [truncated]: 3 to 1024, and 256 by "
               "default."},
    {"tid", "TID", 'L', FOR_SAMPLING, NUMBER(tid, 1, INT32_MAX), ABBREVIATIONS("t"),
     .help = "only this thread", .manual = "Keep only the thread with this id."},
    {"cpu", "N", 'C', FOR_SAMPLING, NUMBER(cpu, 0, INT32_MAX), .refused = FOR_LATENCY,
     .help = "only this CPU", .manual = "Keep only the samples taken on this CPU."},
    {"service", "NAME", 0, FOR_SAMPLING | FOR_READING | FOR_HEAP | FOR_DUMP, TEXT(service),
     .help = "only this skynet service",
     .manual = "Keep only this skynet service, as --where service=NAME does."},
    {"where", "KEY=VALUE", 0, FOR_SAMPLING | FOR_READING,
     VALUE(where, where, .words = labels_known_keys), .separator = ",", .completion = "key",
     .help = "only samples with that label; may be repeated",
     .manual = "Keep only the samples whose label KEY has this value, or with no VALUE those that "
               "lack it. If it is repeated, each must hold. The keys are those of --by."},
    {"by", "KEY", 0, FOR_SAMPLING | FOR_READING, VALUE(by, by, .words = labels_known_keys),
     .unlisted = FOR_TOP, .completion = "list", .help = "root frames for {words}",
     .other_help = {{FOR_LATENCY, "split the rows by {words}"},
                    {FOR_READING, "a root frame for each value of that label; or a list"}},
     .manual = "Add a root frame [KEY VALUE] for this label; latency splits its rows instead. "
               "It may be a list with commas, or be repeated. The key is one of {words}, or one "
               "that a script sets with luasamp.lua or Luasamp.pm. uri is the path of nginx's "
               "request, and is taken only if --by or --where names it."},
    {"mode", "M", 0, FOR_SAMPLING, MODE, .refused = FOR_LATENCY, .completion = "list",
     .help = "{words}; or several, with commas [cpu]", .other_help = {{FOR_TOP, "{words} [cpu]"}},
     .manual = "What to measure: {modes}. The first is the default. For pprof, HTML and --push it "
               "may be a list with commas, of which at most one measures time."},
    {"mode", "M", 0, FOR_READING, VALUE(text, mode_name, .word = mode_name),
     .help = "{words}; or a pprof type",
     .manual = "What folded and bt files hold, since they do not say: {words}. Of a pprof file "
               "with several modes or sample types, the one to read, such as live or "
               "alloc_objects."},
    {"alloc-interval", "BYTES", 0, FOR_SAMPLING,
     VALUE(bytes, alloc_interval, .low = 1, .high = 1 << 30), .refused = FOR_LATENCY,
     .help = "the mean gap between samples of memory [512K]",
     .manual =
         "In alloc and live mode, the mean number of bytes between samples: 1 to 1G, and 512K "
         "by default."},
    {"malloc", NULL, 0, FOR_SAMPLING, SETS(settings.malloc, true), .refused = FOR_LATENCY,
     .help = "sample native allocations too",
     .manual = "In alloc and live mode, also sample malloc and its kin."},
    {"frames", "K", 0, FOR_SAMPLING | FOR_DUMP, FRAMES, .refused = FOR_LATENCY,
     .help = "mixed, all (the VM's dispatch too), script, native [mixed]",
     .manual = "The frames to show: {words}. The default, mixed, leaves out the interpreter's own "
               "dispatch frames."},
    {"frames", "K", 0, FOR_READING, FRAMES, ABBREVIATIONS("fr"),
     .help = "only script or only native frames",
     .manual = "The frames to show: {words}. Report and diff can only choose among those that were "
               "recorded."},
    {"lines", NULL, 0, FOR_SAMPLING, SETS(settings.lines, true),
     .help = "the current line, not the line of definition",
     .manual = "Show each script function's current line, not its line of definition."},
    {"patterns", NULL, 0, FOR_SAMPLING, SETS(settings.patterns, true),
     .help = "the pattern as a frame under each match",
     .manual = "Add a frame [regex PATTERN] under each match of Perl, ngx.re and Lua's string "
               "functions."},
    {"children", NULL, 0, FOR_SESSIONS | FOR_DUMP, SETS(settings.children, true),
     ALSO_SETS(all_children, true),
     .help = "follow all child processes [with -p, those of the same program]",
     .other_help = {{FOR_DUMP, "all child processes too [those of the same program]"}},
     .manual = "Follow all child processes. By default all of a command's are followed, and "
               "with -p and for dump those that run the same program."},
    {"no-children", NULL, 0, FOR_SESSIONS | FOR_DUMP, SETS(settings.children, false),
     ABBREVIATIONS("n", "no", "no-"), .help = "follow none",
     .other_help = {{FOR_DUMP, "no child process"}}, .manual = "Follow no child process."},
    {"engine", "E", 0, FOR_SESSIONS, WORDS(word, engine, "auto", "signal", "ptrace"),
     .unlisted = FOR_SIDECAR | FOR_LATENCY,
     .help = "signal, or ptrace to sample from outside [auto]",
     .manual = "Sample from inside the process (signal), or from outside (ptrace). The default, "
               "auto, uses ptrace where nothing can be injected."},
    {"trust-seccomp", NULL, 0, FOR_SESSIONS | FOR_HEAP | FOR_DOCTOR, SETS(trusts_seccomp, true),
     .unlisted = FOR_SIDECAR, .help = "inject under a seccomp filter that cannot be read",
     .other_help = {{FOR_HEAP, "make it fork under a seccomp filter that cannot be read"}},
     .manual = "Inject into a process whose seccomp filter cannot be read. That is safe under "
               "Docker's and Kubernetes' default filters and systemd's @system-service. A "
               "stricter filter may kill the process."},
    {"signal", "S", 0, FOR_SESSIONS, WORDS(signal, settings.signal, "PROF", "URG"),
     .help = "sample on PROF or URG [URG with perf events or -p, else PROF]",
     .manual = "The signal to sample on: {words}. A program that resets its handlers survives URG. "
               "That is the default where there are perf events, above the kernel's tick and when "
               "attaching. PROF rules out perf events."},
    {"libunwind", NULL, 0, FOR_SAMPLING | FOR_DUMP, SETS(settings.frame_pointer, false),
     .help = "walk native stacks by unwind tables [default]",
     .manual = "Walk native stacks by unwind tables. This is the default."},
    {"framepointer", NULL, 0, FOR_SAMPLING | FOR_DUMP, SETS(settings.frame_pointer, true),
     .help = "walk them by frame pointers", .manual = "Walk native stacks by frame pointers."},
    {"jit-exact", NULL, 0, FOR_SAMPLING, SETS(settings.jit_exact, true),
     .help = "have LuaJIT mark the functions that it inlines in traces",
     .manual = "Have LuaJIT mark the functions that it inlines in traces. Memory profiles do this "
               "by themselves, except with -p."},
    {"kernel", NULL, 'k', FOR_SAMPLING, SETS(kernel, true), .refused = FOR_LATENCY,
     .help = "add kernel frames", .manual = "Add kernel frames. Whole kernel stacks need root."},
    {"kernel-stacks-only", NULL, 'K', FOR_SAMPLING, SETS(kernel, true), ALSO_SETS(user, false),
     .refused = FOR_LATENCY, .help = "kernel frames only", .manual = "Show only kernel frames."},
    {"user-stacks-only", NULL, 'U', FOR_SAMPLING, SETS(kernel, false), ALSO_SETS(user, true),
     .unlisted = FOR_LATENCY, .help = "user frames only [default]",
     .manual = "Show no kernel frames. This is the default."},
    {"delimited", NULL, 'd', FOR_SAMPLING, SETS(delimited, true), .unlisted = FOR_TOP | FOR_LATENCY,
     .help = "a - frame between user and kernel frames",
     .manual = "Put a frame named - between user and kernel frames."},
    {"min", "US", 0, FOR_SAMPLING, NUMBER(min_us, 0, INT64_MAX / MICROSECOND),
     .unlisted = FOR_LATENCY,
     .help = "off-CPU: ignore blocks shorter than this many microseconds [4]",
     .manual = "Off the CPU, ignore blocks shorter than this many microseconds; 4 by default."},
    {"distr", NULL, 0, FOR_SAMPLING, SETS(distribution, true), .unlisted = FOR_SIDECAR | FOR_TOP,
     .refused = FOR_LATENCY, .help = "off-CPU: print a histogram of block lengths",
     .manual = "Also print a histogram of the lengths of blocks. The mode is then offcpu, unless "
               "another that measures blocks is given."},
    {"every", "SECONDS", 0, FOR_SAMPLING, VALUE(seconds, every_ns, .low = 100 * MILLISECOND),
     .refused = FOR_LATENCY, .help = "one profile per period",
     .other_help = {{FOR_TOP, "the refresh period [1]"}},
     .manual = "Write one profile for each period. For top, refresh this often; 1 by default."},
    {"keep", "AGE|SIZE", 0, FOR_RECORD | FOR_SIDECAR, .value.read = option_read_keep,
     .separator = ",", .help = "with --every, remove older periods: 2h, 7d, 500M",
     .manual = "With --every, remove this output's periods once they are older than an age (90s, "
               "30min, 2h, 7d), or take more than a size (500M, 2G). Give it twice for both. Only "
               "files that luasamp wrote with --keep are removed."},
    {"stall", "MS", 0, FOR_RECORD | FOR_SIDECAR, NUMBER(settings.stall_ms, 1, MAX_STALL_MS),
     .help = "report each entry into script code that holds its thread for longer",
     .manual = "Report each entry into script code that holds its thread for more than so many "
               "milliseconds, with its stacks. The default file is then luasamp-%p.pb.gz."},
    {"push", "URL", 0, FOR_SAMPLING, TEXT(push), .refused = FOR_TOP | FOR_LATENCY,
     .help = "send each period to a Pyroscope server",
     .manual = "Send each period to a Pyroscope server. A period is 10 seconds by default."},
    {"label", "K=V", 0, FOR_SAMPLING, .value.read = option_read_label, .separator = ",",
     .unlisted = FOR_TOP | FOR_LATENCY, .help = "a label for --push; may be repeated",
     .manual = "A label for what --push sends. It may be repeated."},
    {"quiet", NULL, 'q', FOR_SAMPLING, SETS(quiet, true), .unlisted = FOR_TOP | FOR_LATENCY,
     .help = "no summary", .manual = "Print no summary."},
    {"verbose", NULL, 'v', FOR_SESSIONS, SETS(verbose, true), .unlisted = FOR_TOP | FOR_LATENCY,
     .help = "more detail in the summary",
     .other_help = {{FOR_JIT, "list every abort that was seen"}},
     .manual = "Print a longer summary. For jit, list every abort that was seen."},

    {"coroutines", NULL, 0, FOR_DUMP, SETS(coroutines, true),
     .help = "add suspended coroutines, grouped by equal stack",
     .manual = "Add the suspended coroutines or goroutines, grouped by equal stack."},
    {"coroutines", NULL, 0, FOR_LATENCY, SETS(settings.time_work, true),
     .help = "time each request or message as a whole, across its yields",
     .manual = "For latency, time each coroutine's whole piece of work across its yields, and "
               "split it into running, blocked and suspended."},
    {"json", NULL, 0, FOR_DUMP, SETS(json, true), .help = "JSON instead of text",
     .manual = "Print JSON instead of text."},

    {"from", "T", 0, FOR_READING, .value.read = option_read_from,
     .help = "only from then: 14:05:30, an ISO 8601 time, or +SECONDS",
     .manual = "Only what happened from then on: a local time of day such as 14:05 or 14:05:30, a "
               "full ISO 8601 time, or seconds from the start such as +12.5. For diff, a second "
               "range is that of the new side."},
    {"to", "T", 0, FOR_READING, VALUE(to, text.top, .high = SIZE_MAX), .help = "only until then",
     .manual = "Only what happened before then, which is written as for --from."},
    {"focus", "REGEX", 0, FOR_READING, .value.read = option_read_focus,
     .help = "only stacks with a matching frame",
     .manual = "Keep only the stacks with a frame that matches, as an extended regular expression "
               "or as plain text. It may be repeated."},
    {"ignore", "REGEX", 0, FOR_READING, .value.read = option_read_ignore,
     .help = "only stacks without one",
     .manual = "Keep only the stacks without such a frame. It may be repeated."},
    {"no-idle", NULL, 0, FOR_READING | FOR_RECORD | FOR_SIDECAR, SETS(filter.hides_idle, true),
     .help = "off-CPU: leave out the waits of idle threads",
     .manual = "Leave out of an offcpu or wall profile the time in which threads waited for work."},
    {"skip-malformed", NULL, 0, FOR_READING, SETS(skips_malformed, true),
     .help = "skip and count bad lines of folded and bt files",
     .manual = "Skip the malformed lines of folded and bt files, and say how many there were."},
    {"top", "N", 0, FOR_READING | FOR_HEAP, NUMBER(text.top, 0, SIZE_MAX), SETS(has_top, true),
     ABBREVIATIONS("t"), .help = "rows of text; 0 is all [25, or all with -o]",
     .manual = "The number of rows of text; 0 is all. The default is 25, or all with -o."},
    {"sort", "KEY", 0, FOR_READING, WORDS(word, text.by_total, "self", "total"),
     .help = "order of the table: {words} [self]",
     .manual = "Order the table by each function's own share (self, the default), or by its share "
               "with all that it calls (total)."},
    {"unnamed", NULL, 0, FOR_READING, SETS(text.unnamed, true),
     .help = "list native code without a symbol on its own",
     .manual = "List native code without a symbol, instead of counting it for its caller."},
    {"stalls", NULL, 0, FOR_REPORT, SETS(lists_stalls, true),
     .help = "list the stalls of a --stall recording, longest first",
     .manual = "List the stalls of a recording made with --stall, longest first. In another format "
               "than text, write the time of their stacks."},
    {"source", NULL, 0, FOR_REPORT, SETS(source, true),
     .help = "the hot lines of a --lines profile, with their source",
     .manual = "Print the hot lines of a profile recorded with --lines, beside their source."},
    {"source-root", "DIR", 0, FOR_REPORT, TEXT(source_root), SETS(source, true),
     .completion = "folder", .help = "the same, with the source files under DIR",
     .manual = "As --source, but look for the source files under DIR first."},

    {"help", NULL, 'h', ~(unsigned)FOR_SIDECAR, SETS(help, true), .help = "this text",
     .manual = "Print the command's usage and options."},

    /* Other profilers' spellings. */
    {"freq", "HZ", 0, FOR_SAMPLING, FREQUENCY},
    {"include-idle", NULL, 'I', FOR_SAMPLING, MODE, .preset = "wall"},
    {"lua-user-stacks-only", NULL, 0, FOR_SAMPLING, SETS(settings.frames, FRAMES_SCRIPT)},
    {"disable-lua-user-trace", NULL, 0, FOR_SAMPLING, SETS(settings.frames, FRAMES_NATIVE)},
    {"max-frame-depth", "N", 0, FOR_SAMPLING, DEPTH},
    {"perf-max-stack-depth", "N", 0, FOR_SAMPLING, DEPTH},
    {"stack-storage-size", "N", 0, FOR_SAMPLING, ABBREVIATIONS("st", "sta")},
    {NULL, NULL, 'u', FOR_SAMPLING, SETS(user, true)},
    {NULL, "ARGS", 'a', .takers = FOR_SAMPLING},
    {NULL, "COUNT", 'c', FOR_SAMPLING, .value.read = option_refuse_count},
    {0},
};
