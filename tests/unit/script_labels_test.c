/* The agent's side of labels: what it keeps of an endless stream of them, and damaged texts. */
#include "agent/session/sample_labels.h"

#include <inttypes.h>
#include <setjmp.h>
#include <stdarg.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

#include <cmocka.h>

size_t __sanitizer_get_current_allocated_bytes(void); /* NOLINT: the sanitizer's */

static struct session *session;
static struct program *program;
static char warning[512];

static void keep_warning(const char *text)
{
    snprintf(warning, sizeof warning, "%s", text);
}

static int set_up(void **state)
{
    (void)state;
    struct options options;
    options_default(&options);
    session = session_new(&options, getpid(), keep_warning);
    session->keeps_labels = true;
    program =
        program_new(session->resolver,
                    &(struct program_identity){.pid = getpid(), .name = "", .directory = "/"});
    warning[0] = '\0';
    return 0;
}

static int tear_down(void **state)
{
    (void)state;
    program_free(program);
    session_free(session);
    return 0;
}

static void define(uint64_t key, const char *text, size_t size)
{
    program_define(
        program,
        &(struct name){.key = key, .flags = DEFINITION_LABELS, .file = text, .file_size = size});
}

static const char *value_of(uint64_t texts, const char *key)
{
    static struct sample_labels room;
    const struct sample sample = {.labels.of[WIRE_LABEL_TEXTS] = texts};
    return labels_value(sample_labels_of(&room, program, &sample), key);
}

static void fresh_ids_take_bounded_memory(void **state)
{
    (void)state;
    const uint64_t held = 1, forgotten = 2, first = 3, count = 200000;
    size_t before = __sanitizer_get_current_allocated_bytes();
    define(held, "route\0cart", sizeof "route\0cart");
    define(forgotten, "route\0home", sizeof "route\0home");
    for (uint64_t id = first; id < first + count; id++) {
        char text[sizeof "id" + LABELS_LONGEST_VALUE + 1] = "id";
        snprintf(text + sizeof "id", LABELS_LONGEST_VALUE + 1, "%0200" PRIx64, id);
        define(id, text, sizeof text);
        if (id % 100 == 0) {
            assert_string_equal(value_of(id, "id"), id <= 100 * (uint64_t)SCRIPT_LABELS_MOST_VALUES
                                                        ? text + sizeof "id"
                                                        : SCRIPT_LABELS_OTHER);
            assert_string_equal(value_of(held, "route"), "cart");
        }
    }
    assert_in_range(__sanitizer_get_current_allocated_bytes() - before, 1 << 20, 24 << 20);
    assert_string_equal(value_of(forgotten, "route"), "");
    assert_non_null(strstr(warning, "lost their labels"));
}

static void keys_are_limited_too(void **state)
{
    (void)state;
    for (unsigned i = 1; i <= SCRIPT_LABELS_MOST_KEYS + 1; i++) {
        char text[] = "k000\0v";
        snprintf(text, sizeof "k000", "k%03u", i);
        define(i, text, sizeof text);
        assert_string_equal(value_of(i, text), i <= SCRIPT_LABELS_MOST_KEYS ? "v" : "");
    }
    assert_non_null(strstr(warning, "over 64 keys"));
}

static void a_path_counts_only_if_asked_for_and_after_the_script_s(void **state)
{
    (void)state;
    define(1, "\0/a/7", sizeof "\0/a/7");
    define(2, "uri\0/a/N\0\0/a/7", sizeof "uri\0/a/N\0\0/a/7");
    assert_string_equal(value_of(1, LABEL_URI), "");
    session->options.settings.uri = true;
    assert_string_equal(value_of(1, LABEL_URI), "/a/7");
    assert_string_equal(value_of(2, LABEL_URI), "/a/N");
}

static void a_damaged_text_keeps_its_sound_start(void **state)
{
    (void)state;
    static char text[2 * LABELS_TEXT_SIZE] = "a\0b";
    for (unsigned stride = 2; stride < 300; stride++) {
        for (size_t i = sizeof "a\0b"; i < sizeof text; i++)
            text[i] = (char)(i % stride ? 'c' + i % 23 : 0);
        define(stride, text, sizeof "a\0b" + stride * 31 % (sizeof text / 2));
        assert_string_equal(value_of(stride, "a"), "b");
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test_setup_teardown(fresh_ids_take_bounded_memory, set_up, tear_down),
        cmocka_unit_test_setup_teardown(keys_are_limited_too, set_up, tear_down),
        cmocka_unit_test_setup_teardown(a_path_counts_only_if_asked_for_and_after_the_script_s,
                                        set_up, tear_down),
        cmocka_unit_test_setup_teardown(a_damaged_text_keeps_its_sound_start, set_up, tear_down),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
