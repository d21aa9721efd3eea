/* The agent on a region that a profiled process corrupts: seeded damage to good records, to the
 * rings' positions and to the facts. An argument gives the number of seeds. */
#include "agent/sink/sinks.h"
#include "agent/source/signal/record_reader.h"
#include "preload/walk/hash.h"
#include "preload/walk/module.h"

#include <errno.h>
#include <fcntl.h>
#include <setjmp.h>
#include <signal.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/uio.h>
#include <unistd.h>

#include <cmocka.h>

#define PROGRAM "/bin/sh"
#define COUNT(array) (sizeof(array) / sizeof *(array))

enum {
    ROUNDS = 40,
    RECORDS = 25, /* in a round */
    KEYS = 16,
    RINGS = 3,
    BLOCKS = 200,
};

struct bench {
    uint64_t seed, fingerprint, program;
    struct session *session;
    struct join_server *server;
    struct region *region;
    struct record_reader *reader;
    int sockets[2];
    bool allocates; /* the next sample */
};

union any_record {
    struct record record;
    struct program_record program;
    struct module_record module;
    struct definition definition;
    struct sample sample;
    struct call call;
    struct heap_record heap;
    uint8_t bytes[RECORD_MAX_SIZE];
};

static unsigned long seeds = 24;
static char output[] = "/tmp/luasamp-intake-XXXXXX";

/* A damaged pid must lead to no other process. */
int kill(pid_t pid, int number)
{
    assert_int_equal(number, 0);
    errno = ESRCH;
    return pid == getpid() ? 0 : -1;
}

ssize_t process_vm_readv(pid_t pid, const struct iovec *ours, unsigned long count,
                         const struct iovec *theirs, unsigned long their_count, unsigned long flags)
{
    (void)pid, (void)ours, (void)count, (void)theirs, (void)their_count, (void)flags;
    errno = EPERM;
    return -1;
}

static uint64_t draw(struct bench *bench, uint64_t limit)
{
    bench->seed = hash_word(bench->seed, 1);
    return (bench->seed >> 16) % limit;
}

static void expect_text(const char *text)
{
    for (; *text; text++)
        assert_true((uint8_t)*text >= ' ');
}

static void open_bench(struct bench *bench, uint64_t seed, const char *format)
{
    char *words[] = {"record",
                     "-o",
                     output,
                     "--format",
                     (char *)format,
                     "--by",
                     "pid,thread,handle",
                     seed % 2 ? "--lines" : "-v",
                     "--mode",
                     !strcmp(format, "pprof") || !strcmp(format, "html") ? "cpu,alloc,live" : "cpu",
                     "--",
                     "true",
                     NULL};
    struct options options;
    struct error error;
    struct greeting greeting;
    uint8_t head[MODULE_HEAD_SIZE];
    options_default(&options);
    assert_true(options_from_arguments(&options, (struct syntax){FOR_RECORD, OPERANDS_COMMAND},
                                       COUNT(words) - 1, words, expect_text, &error));
    *bench = (struct bench){.seed = seed, .session = session_new(&options, getpid(), expect_text)};
    assert_true(memory_sink_add(bench->session, &error));
    assert_true(file_sink_add(bench->session, &error));
    bench->server =
        join_server_open(&(struct join_server_request){.settings = options.settings}, &error);
    assert_non_null(bench->server);
    bench->region = bench->server->region;
    bench->reader = record_reader_new(bench->session, bench->server, NULL, NULL);

    /* The descriptor stays in the socket, and so holds the ticket. */
    assert_int_equal(socketpair(AF_UNIX, SOCK_SEQPACKET, 0, bench->sockets), 0);
    assert_true(join_server_admit(bench->server, bench->sockets[0],
                                  &(struct guest){getpid(), getuid(), getgid()}));
    assert_int_equal(recv(bench->sockets[1], &greeting, sizeof greeting, MSG_PEEK),
                     sizeof greeting);
    bench->program = (uint64_t)greeting.ticket << 32;

    int fd = open(PROGRAM, O_RDONLY);
    assert_int_equal(read(fd, head, sizeof head), sizeof head);
    close(fd);
    bench->fingerprint = module_fingerprint(head);
}

static void close_bench(struct bench *bench)
{
    struct error error;
    assert_true(session_run(bench->session, &error));
    record_reader_free(bench->reader);
    join_server_free(bench->server);
    session_free(bench->session);
    close(bench->sockets[0]);
    close(bench->sockets[1]);
}

static struct frame some_frame(struct bench *bench)
{
    struct frame frame = {.kind = (uint8_t)draw(bench, FRAME_MARKER + 1),
                          .position = (uint32_t)draw(bench, 0x20000),
                          .past_start = (uint8_t)draw(bench, 64)};
    frame.key = frame.kind == FRAME_NATIVE   ? bench->fingerprint
                : frame.kind == FRAME_MARKER ? draw(bench, MARKER_COUNT)
                                             : 1 + draw(bench, KEYS);
    return frame;
}

static size_t add_text(union any_record *out, size_t at, const char *text)
{
    memcpy(out->bytes + at, text, strlen(text) + 1);
    return at + strlen(text) + 1;
}

/* Fills in all but the header, and returns the size. */
static size_t compose(struct bench *bench, enum record_type type, union any_record *out)
{
    static const char file[] = "tests/scripts/split.lua";
    switch (type) {
    case RECORD_PROGRAM:
        out->program = (struct program_record){.pid = (uint32_t)getpid(), .name = "host"};
        return add_text(out, sizeof out->program, ".");
    case RECORD_MODULE:
        out->module = (struct module_record){.fingerprint = bench->fingerprint, .start = 1 << 20};
        return add_text(out, sizeof out->module, PROGRAM);
    case RECORD_DEFINITION:
        out->definition = (struct definition){.key = 1 + draw(bench, KEYS),
                                              .native = some_frame(bench),
                                              .line = (uint32_t)draw(bench, 50),
                                              .language = (uint8_t)draw(bench, LANGUAGE_COUNT),
                                              .flags = (uint8_t)draw(bench, 4),
                                              .name_size = 4,
                                              .file_size = sizeof file - 1};
        return add_text(out, add_text(out, sizeof out->definition, "name") - 1, file);
    case RECORD_WARNING:
        return add_text(out, sizeof out->record, "a warning");
    case RECORD_CALL:
        out->call = (struct call){.function = some_frame(bench), .tid = 1};
        return sizeof out->call;
    case RECORD_HEAP:
        out->heap = (struct heap_record){.time_ns = draw(bench, 1000),
                                         .global = draw(bench, 4) << 20,
                                         .serial = draw(bench, 3),
                                         .block = draw(bench, BLOCKS),
                                         .labels.of[WIRE_LABEL_SERVICE] = draw(bench, KEYS),
                                         .status = {.allocator = 1,
                                                    .bytes = draw(bench, 1 << 30),
                                                    .white = (uint8_t)draw(bench, 3),
                                                    .phase = (uint8_t)draw(bench, 4),
                                                    .is_generational = (uint8_t)draw(bench, 2)},
                                         .event = (uint8_t)draw(bench, HEAP_PROGRAM_ENDS + 1)};
        return sizeof out->heap;
    default:
        out->sample = (struct sample){.time_ns = draw(bench, 1000),
                                      .weight = 1,
                                      .labels.of[WIRE_LABEL_SERVICE] = draw(bench, KEYS),
                                      .depth = (uint16_t)draw(bench, draw(bench, 99) ? 12 : 1025),
                                      .thread = "worker"};
        if (bench->allocates) {
            out->sample.kind = SAMPLE_ALLOCATED;
            out->sample.block = draw(bench, BLOCKS);
            out->sample.global = draw(bench, 4) << 20;
        }
        for (unsigned i = 0; i < out->sample.depth; i++)
            out->sample.frames[i] = some_frame(bench);
        return sizeof out->sample + out->sample.depth * sizeof(struct frame);
    }
}

static void damage(struct bench *bench, void *bytes, size_t size)
{
    const uint64_t values[] = {0, 1, 8, 0x7f, 0x80, UINT64_MAX, INT32_MAX, '\n', bench->seed};
    size_t width = (size_t)1 << draw(bench, 4);
    memcpy((uint8_t *)bytes + draw(bench, size / width) * width,
           &values[draw(bench, COUNT(values))], width);
}

/* Damage is done in the ring, after the writer has believed the record's size. */
static void write_record(struct bench *bench, enum record_type type, uint64_t program,
                         unsigned harms)
{
    static union any_record out;
    uint64_t index = draw(bench, RINGS);
    uint32_t size = record_size(compose(bench, type, &out));
    uint64_t at = bench->region->rings[index].head % RING_SIZE;
    out.record = (struct record){size, type, program};
    bool is_written = region_append(bench->region, (uint32_t)index, &out.record, NULL);
    while (is_written && harms-- && at + size <= RING_SIZE)
        damage(bench, bench->region->bytes[index] + at, size);
}

static void damage_region(struct bench *bench)
{
    struct region *region = bench->region;
    struct facts *facts = &region->facts[draw(bench, REGION_FACTS)];
    damage(bench, &region->rings[draw(bench, RINGS)], 3 * sizeof(uint64_t));
    damage(bench, region, offsetof(struct region, facts_for));
    region->facts_for[facts - region->facts] = bench->fingerprint;
    memset(facts, (int)draw(bench, 256), sizeof *facts);
    damage(bench, facts, offsetof(struct facts, data));
}

static void play_round(struct bench *bench, bool does_harm)
{
    uint64_t program = bench->program + draw(bench, 4);
    write_record(bench, RECORD_PROGRAM, program, does_harm && !draw(bench, 4));
    write_record(bench, RECORD_MODULE, program, does_harm && !draw(bench, 2));
    for (unsigned i = 0; i < RECORDS; i++) {
        unsigned harms = does_harm && !draw(bench, 3) ? 1 + (unsigned)draw(bench, 3) : 0;
        write_record(bench, (enum record_type)(1 + draw(bench, RECORD_HEAP)), program, harms);
        write_record(bench, RECORD_SAMPLE, program, harms);
        if ((bench->allocates = bench->session->options.alloc_interval))
            write_record(bench, RECORD_SAMPLE, program, harms);
        bench->allocates = false;
    }
    if (does_harm && !draw(bench, 5))
        damage_region(bench);
    record_reader_take(bench->reader);
    record_reader_sweep(bench->reader);
    struct stage *memory = bench->session->sinks;
    if (memory->sink->poll)
        memory->sink->poll(memory->self);
}

static const char *const formats[] = {"folded", "svg", "html", "pprof", "speedscope", "bt", "text"};

static void good_records_all_arrive(void **state)
{
    (void)state;
    struct bench bench;
    open_bench(&bench, 1, formats[0]);
    for (unsigned round = 0; round < ROUNDS; round++)
        play_round(&bench, false);
    assert_int_equal(bench.session->totals.weight, ROUNDS * RECORDS);
    assert_int_equal(bench.session->totals.lost, 0);
    close_bench(&bench);
}

/* Once the damage has been drained, good samples count again. */
static void damage_costs_only_records(void **state)
{
    (void)state;
    for (uint64_t seed = 1; seed <= seeds; seed++) {
        struct bench bench;
        open_bench(&bench, seed, formats[seed % COUNT(formats)]);
        const struct totals *totals = &bench.session->totals;
        for (unsigned round = 0; round < ROUNDS; round++)
            play_round(&bench, true);
        assert_true(totals->lost > 0);
        bench.program += 100;
        play_round(&bench, false);
        uint64_t weight = totals->weight;
        play_round(&bench, false);
        assert_int_equal(totals->weight - weight, RECORDS);
        close_bench(&bench);
    }
}

int main(int argc, char **argv)
{
    const struct CMUnitTest tests[] = {cmocka_unit_test(good_records_all_arrive),
                                       cmocka_unit_test(damage_costs_only_records)};
    seeds = argc > 1 ? strtoul(argv[1], NULL, 10) : seeds;
    close(mkstemp(output));
    int failures = cmocka_run_group_tests(tests, NULL, NULL);
    unlink(output);
    return failures;
}
