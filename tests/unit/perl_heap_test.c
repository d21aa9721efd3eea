/* Perl's heap reader on a damaged image, and with a damaged layout table. The image is a copy of
 * the blocks that an interpreter in this process has from malloc. */
#include "preload/walk/hash.h"
#include "preload/walk/perl/layout.h"
#include "tests/unit/heap/corrupt.h"
#include "tests/unit/perl/script.h"

#include <setjmp.h>
#include <stdarg.h>
#include <stdlib.h>
#include <string.h>

#include <cmocka.h>

int __sanitizer_install_malloc_and_free_hooks(void (*on_malloc)(const volatile void *, size_t),
                                              void (*on_free)(const volatile void *));
int __sanitizer_get_ownership(const volatile void *block);
size_t __sanitizer_get_allocated_size(const volatile void *block);

extern const struct object_reader perl_objects;

enum {
    ROUNDS = 150,
    MAX_BLOCKS = 1 << 16,
    SEGMENT_SIZE = 8192, /* so that damage, which picks a segment first, falls evenly */
};

static const char everything[] =
    "no warnings;\n"
    "sub Store::TIEHASH { bless { rows => [1 .. 9] }, 'Store' } tie my %tied, 'Store';\n"
    "%Shop::cache = map { (\"user $_\" => { id => $_, \"\\xe9\\x{100}\" => 'x' x 50 }) } 1 .. 50;\n"
    "my @keys = keys %Shop::cache; my @copies = ($keys[0] . 'x' x 2000) x 5; shift @copies;\n"
    "my $cut = join '', 1 .. 400; substr $cut, 0, 600, '';\n"
    "my $pattern = qr/a(?{ $cut })/; 'a' =~ $pattern; *Shop::alias = *Shop::cache;\n"
    "sub leak {\n"
    "    my $cart = bless {}, 'Cart'; my $glob = \\do { local *HANDLE };\n"
    "    push @{ $cart->{items} }, { cart => $cart, call => sub { $cart } } for 1 .. 3;\n"
    "    builtin::weaken(${*$glob}{$_} = $cart) for 'a', 'b'; ${*$glob}{self} = $glob; return\n"
    "}\n"
    "leak() for 1 .. 20;\n"
    "sub down { my @rows = @_; local $Shop::saved = [@_]; $_[0] ? down($_[0] - 1) : probe() }\n"
    "down(3);\n";

static struct {
    uint64_t addresses[MAX_BLOCKS];
    size_t count;
    bool is_noting;
} blocks;

static struct segment segments[MAX_BLOCKS];
static struct image image = {.segments = segments};
static const struct heap_input input = {&image, &rig.walk, &rig.runtime};

static void note_block(const volatile void *block, size_t size)
{
    if (blocks.is_noting && size && blocks.count < MAX_BLOCKS)
        blocks.addresses[blocks.count++] = (uint64_t)block;
}

static void ignore_block(const volatile void *block)
{
    (void)block;
}

static int by_address(const void *left, const void *right)
{
    uint64_t one = *(const uint64_t *)left, other = *(const uint64_t *)right;
    return (one > other) - (one < other);
}

static void copy_block(const void *block)
{
    size_t size = __sanitizer_get_allocated_size(block);
    uint64_t start = (uint64_t)block, end = start + (size + 7) / 8 * 8;
    if (!image.count || start - segments[image.count - 1].start >= SEGMENT_SIZE)
        segments[image.count++] = (struct segment){.start = start};
    struct segment *last = &segments[image.count - 1];
    last->bytes = realloc(last->bytes, end - last->start); // NOLINT: it does not fail
    memset(last->bytes + last->size, 0, end - last->start - last->size);
    memcpy(last->bytes + (start - last->start), block, size);
    last->size = end - last->start;
}

static void take_image(void)
{
    blocks.is_noting = false;
    assert_in_range(blocks.count, 1, MAX_BLOCKS - 1);
    qsort(blocks.addresses, blocks.count, sizeof *blocks.addresses, by_address);
    for (size_t i = 0; i < blocks.count; i++)
        if ((!i || blocks.addresses[i] != blocks.addresses[i - 1]) &&
            __sanitizer_get_ownership((void *)blocks.addresses[i]))
            copy_block((void *)blocks.addresses[i]);
}

static void damage_image(long unused)
{
    (void)unused;
    take_image();
    assert_true(corrupt_and_read(&perl_objects, &input, ROUNDS) > ROUNDS / 4);
}

/* The table comes from a child that ran the target's code, or from the target's user's cache. */
static void damage_table(long unused)
{
    (void)unused;
    struct perl_layout *layout = &((struct perl_facts *)rig.facts.data)->layout, sound = *layout;
    unsigned read = 0;
    take_image();
    rig.damage = 200; /* names are read through the rig */
    for (uint64_t round = 0; round < ROUNDS; round++) {
        for (uint64_t i = 0; i <= round % 8; i++) {
            uint64_t choice = hash_word(hash_word(1, round), i);
            uint32_t values[] = {0, UINT32_MAX, (uint32_t)(choice >> 32), (uint8_t)(choice >> 32)};
            size_t word = (choice >> 16) % (sizeof sound / sizeof *values);
            memcpy((uint32_t *)layout + word, &values[(choice >> 60) % 4], sizeof *values);
        }
        struct retention retention;
        struct error error;
        retention_init(&retention);
        read += retention_add(&retention, &perl_objects, &input, &error);
        retention_free(&retention);
        *layout = sound;
    }
    rig.damage = 0;
    assert_in_range(read, ROUNDS / 2, ROUNDS - 1);
}

static void fuzz(void (*probe)(long))
{
    blocks.count = 0;
    blocks.is_noting = true;
    script_run(everything, probe);
    assert_int_not_equal(image.count, 0);
    while (image.count)
        free(segments[--image.count].bytes);
    image.last = 0;
}

static void test_a_damaged_image_is_survived(void **unused)
{
    (void)unused;
    fuzz(damage_image);
}

static void test_a_damaged_table_is_survived(void **unused)
{
    (void)unused;
    fuzz(damage_table);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_a_damaged_image_is_survived),
        cmocka_unit_test(test_a_damaged_table_is_survived),
    };
    __sanitizer_install_malloc_and_free_hooks(note_block, ignore_block);
    return cmocka_run_group_tests(tests, script_start, script_end);
}
