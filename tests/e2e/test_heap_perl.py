"""`luasamp heap` on Perl. A blob is a string of 100,000 bytes."""
import re
import shutil
import signal
import subprocess
import urllib.request

import pytest

import heaps
import needs
import perls
from harness import PATIENCE, some, wait_until
from nginx import free_port
from profiles import Profile

BLOB = 100_000
CYCLES, HELD = "[leaked cycles]", "[held by C code]"
every_perl = pytest.mark.parametrize("version", perls.ALL)


def start(box, *command, **options):
    job = box.start(*command, env={"PERL5LIB": box.scripts / "perl"}, stdin=subprocess.PIPE,
                    **options)
    assert job.stdout.readline() == "ready\n", job.stderr.read()
    return job


def start_text(box, text, perl=perls.SYSTEM):
    box.write("job.pl", text.lstrip("\n"))
    return start(box, perl, "-MHolder", "job.pl")


def snapshot(box, pid, luasamp=None):
    """The stacks come without the process's name."""
    run = box.run(luasamp or box.luasamp, "heap", "-o", "out.folded", pid)
    heap = Profile({stack[1:]: size for stack, size in
                    Profile.read(box.dir / "out.folded").stacks.items()})
    heap.said = run.stderr
    return heap


def under(heap, *path):
    return heap.where(lambda stack: stack[:len(path)] == path)


def assert_blobs(heap, count, *path):
    """A path holds a little more than its blobs. Old perls leave a quarter of a string spare."""
    assert count * BLOB <= under(heap, *path).total < count * BLOB * 1.3, (path, heap)


@pytest.mark.full(but=["system"])
@every_perl
def test_each_holder_is_named(box, version):
    shutil.copy(box.scripts / "perl/holders.pl", box.dir / "job.pl")
    job = start(box, perls.find(version), "job.pl")
    heap = snapshot(box, job.pid)
    assert job.communicate("", timeout=PATIENCE) == ("done\n", "")

    cycles = [("(Shop::Cart{items}[*] -> Shop::Item{cart})", "notes"),
              ("(HASH{child}{parent})", "notes"),
              ("(main::__ANON__ (job.pl:56) -> my $again)", "my $kept")]
    for path in [("%Shop::cache", "users", "[*]"),
                 ("@Shop::queue", "[*]", "body"),
                 ("%Holder::exported", "name"),
                 (f"{box.scripts}/perl/Holder.pm", "my %private", "name"),
                 ("job.pl", "my %seen", "first"),
                 ("job.pl", "my $hidden"),
                 ("&main::memoize", "state $memo"),
                 ("&main::work", "my @rows", "[*]"),
                 ("job.pl", "my $callback", "main::__ANON__ (job.pl:26)", "my $captured"),
                 ("job.pl", "my $object", "Shop::Order", "payload"),
                 ("job.pl", "my %tied", "[tied]", "Store", "stored"),
                 ("job.pl", "my $socket", "*{HASH}", "buffer"),
                 ("job.pl", "my $owner", "owned"),
                 ("job.pl", "my $chopped"),
                 ("job.pl", "my $named", "notes"),
                 ("[weakly held cycles]", "(ARRAY[*])", "[*]"),
                 (HELD, "REF", "Shop::Saved", "notes"),
                 *((CYCLES, *cycle) for cycle in cycles)]:
        assert_blobs(heap, 1, *path)
    assert under(heap, "job.pl", "my $watcher").total < 100
    assert {stack[1] for stack in under(heap, CYCLES).stacks} == {name for name, _ in cycles}
    assert not any("secret" in frame or frame == "[holder unknown]"
                   for frame in some(heap.frames()))
    assert re.search("op trees.*XS modules.*free slots", heap.said)


@pytest.mark.full
@every_perl
def test_a_program_without_cycles_is_accused_of_none(box, version):
    job = start_text(box, """
use Pod::Man; use File::Temp; use Math::BigFloat; use JSON::PP; use Storable; use IO::Socket;
use Scalar::Util 'weaken';
my $parser = Pod::Man->new;
$parser->output_string(\\my $page);
$parser->parse_string_document("=head1 NAME\\n\\nB<bold>\\n");
my $root = Math::BigFloat->new(2)->bsqrt(20);
my $copy = Storable::dclone(decode_json('{"a":[1,{"b":true}]}'));
sub tree { my $up = {}; $up->{down} = { up => $up }; weaken $up->{down}{up}; $up }
my @trees = map { tree() } 1 .. 10;
tree() for 1 .. 10;
eval 'sub { my $x = shift; sub { eval q($x) } }->(1)->()' for 1 .. 10;
my $pattern = qr/a(?{ $copy })/; 'a' =~ $pattern;
ready();
""", perls.find(version))
    heap = snapshot(box, job.pid)
    assert under(heap, "job.pl", "my $parser", "Pod::Man").total
    assert not under(heap, "[holder unknown]").total
    # Perl does leak an @ISA that is replaced, as some of its own modules do.
    assert {stack[1] for stack in under(heap, CYCLES).stacks} <= {"(ARRAY[*] -> [its @ISA])"}


@pytest.mark.full(but=["system"])
@pytest.mark.parametrize("version", perls.ENDS)
def test_what_is_shared_counts_once(box, version):
    job = start_text(box, """
my @copies = do { my $text = blob(); chop $text; ($text) x 50 };
my @records;
{ my $key = blob(); push @records, { $key => 1 } for 1 .. 20 }
ready();
""", perls.find(version))
    heap = snapshot(box, job.pid)
    for name in ("my @copies", "my @records"):
        assert 0.9 * BLOB < under(heap, "job.pl", name).total < 1.3 * BLOB, heap


@pytest.mark.full
def test_a_diff_names_what_grew(box):
    job = start_text(box, "@Shop::steady = blob(9); my %seen;\n"
                          "ready(); $seen{qq(user $_)} = blob() for 1 .. 5; ready()")
    box.run(box.luasamp, "heap", "-o", "before.folded", job.pid)
    print(file=job.stdin, flush=True)
    assert job.stdout.readline() == "ready\n"
    box.run(box.luasamp, "heap", "-o", "after.folded", job.pid)
    changes = box.run(box.luasamp, "diff", "before.folded", "after.folded").stdout
    assert re.search(r"^.*\+4\d\d.*my %seen", changes, re.M), changes


def test_names_and_keys_stay_text(box):
    job = start_text(box, """
use utf8;
%Café::menü = ('clé' => blob(), '鍵' => blob(), "a;b\\n\\0\\e[m" => blob());
{ my $ring = {}; $ring->{"x;\\n\\0y"} = $ring }
ready();
""")
    heap = snapshot(box, job.pid)
    for key in ('"clé"', '"鍵"', r'"a:b\x0a\x00\x1b[m"'):
        assert_blobs(heap, 1, "%Café::menü", key)
    assert under(heap, CYCLES, r"(HASH{x:\x0a\x00y})").total


@pytest.mark.full
def test_a_long_ring_is_one_cycle(box):
    job = start_text(box, """
sub leak { my $last = my $first = {}; $last = { next => $last } for 1 .. 200_000;
           $first->{next} = $last; return }
leak(); ready();
""")
    leaked = under(snapshot(box, job.pid), CYCLES)
    assert {stack[1] for stack in leaked.stacks} == {"(HASH" + "{next}" * 6 + " ...)"}
    assert leaked.total > 200_000 * 100


@pytest.mark.full
def test_fields_of_a_class(box):
    job = start_text(box, """
use feature 'class'; no warnings;
class Base { field $unused; field @items; method add { push @items, shift } }
class Cart :isa(Base) { field $note :param; field $owner; method own { $owner = shift } }
my $cart = Cart->new(note => blob());
$cart->add(blob());
sub leak { my $lost = Cart->new(note => blob()); $lost->own($lost); return }
leak(); ready();
""", perls.find(perls.CONDA[-1]))
    heap = snapshot(box, job.pid)
    assert_blobs(heap, 1, "job.pl", "my $cart", "Cart", "field @items")
    assert_blobs(heap, 1, "job.pl", "my $cart", "Cart", "field $note")
    assert_blobs(heap, 1, CYCLES, "(Cart -> field $owner)")


@pytest.mark.full
@pytest.mark.parametrize("version", perls.ENDS)
def test_ithreads(box, version):
    if not perls.has_threads(perls.find(version)):
        needs.skip("ithreads", version)
    job = start_text(box, """
use threads; use threads::shared;
my ($started, %board) :shared;
threads->create(sub { @Gone::rows = blob(); 1 })->join;
threads->create(sub { @Worker::rows = blob(); { lock $started; $started++ } sleep })->detach
    for 1 .. 2;
threads->yield until $started == 2;
@Boss::rows = blob();
$board{note} = blob(5);
ready();
""", perls.find(version))
    heap = snapshot(box, job.pid)
    assert_blobs(heap, 1, "@Boss::rows")
    assert_blobs(heap, 2, "[other interpreters]", "@Worker::rows")
    assert heap.through("@Gone::rows").total < BLOB
    assert heap.through("job.pl", "my %board", "note").total >= 5 * BLOB, heap
    assert not heap.through(CYCLES).total


@pytest.mark.full
@pytest.mark.parametrize("host", [["embed"], ["loader", "embed.so"]], ids=["static", "late"])
def test_embedded(box, host):
    """Two interpreters have ended by the time of the snapshot."""
    box.write("job.pl", "use Holder; @{'rows' . $ARGV[0]} = blob();\n"
                        "sub callback { ready() if $ARGV[0] == 2 }\n")
    job = start(box, *(box.hosts / "perl" / name for name in host), "job.pl", 3)
    heap = snapshot(box, job.pid)
    assert_blobs(heap, 1, "@main::rows2")
    assert not {"@main::rows0", "@main::rows1"} & heap.frames()


@pytest.mark.full
def test_a_busy_program_is_accused_of_no_cycle(box):
    """Snapshots catch it while hashes split, arrays move and trees are freed."""
    job = start_text(box, """
use Scalar::Util 'weaken';
@Shop::rows = blob();
syswrite STDOUT, "ready\\n";
while (1) {
    my (%nodes, @list);
    for (1 .. rand 3000) {
        my $node = $nodes{$_} = bless { all => \\%nodes, name => "node $_" };
        weaken $node->{all};
        push @list, sub { $node };
    }
}
""")
    for _ in range(20):
        heap = snapshot(box, job.pid)
        assert_blobs(heap, 1, "@Shop::rows")
        assert not under(heap, CYCLES).total
    assert job.poll() is None


@pytest.mark.full
def test_a_perl_without_a_table(box):
    shutil.copy(box.hosts / "perl/libluasamp.so", box.dir)
    stranger = shutil.copy(box.luasamp, box.dir)
    job = start_text(box, "@Shop::rows = blob(); ready()")
    refusal = box.run(stranger, "heap", job.pid, env={"PATH": box.dir}, status=1)
    assert "needs a C compiler: install gcc or clang" in refusal.stderr
    assert_blobs(snapshot(box, job.pid, stranger), 1, "@Shop::rows")


def test_the_leaks_of_the_example_under_starman(box):
    address = f"127.0.0.1:{free_port()}"
    server = box.start("starman", "--listen", address, "--workers", 1,
                       box.examples / "perl/app.psgi")

    def order():
        assert server.poll() is None, server.stderr.read()
        opener = urllib.request.build_opener(urllib.request.ProxyHandler({}))
        try:
            with opener.open(f"http://{address}/order", timeout=60) as reply:
                return reply.read()
        except OSError:
            return None
    wait_until(order, "starman")
    assert all(order() for _ in range(500))
    worker, = heaps.children(server.pid)
    table = box.run(box.luasamp, "heap", worker).stdout
    assert "my %receipts" in table and "(Shop::Cart{items}[*] -> Shop::Item{cart})" in table, table
    assert b'"order":502' in order()
    server.send_signal(signal.SIGQUIT)
    server.communicate(timeout=PATIENCE)
