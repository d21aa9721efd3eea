"""Perl's frames: their names, their order, and their shares."""
import re

import pytest

import perls
from harness import some
from perls import calls, is_clean, is_perl, record, record_text
from profiles import function_of
from shares import FAST, TIMER_ALONE, assert_at_least, assert_true_shares, seconds_at, truths

SPOTS = """begin init named method autoload anonymous closure renamed lexical recursion goto latin
    wide eval_block eval_string begin_in_eval begin_in_require require do_file format sort_sub
    sort_block tie overload destroy multicall multicall_nested regex_inline regex_closure
    substitution signal warn_hook die_hook deleted_package end""".split()
WITHOUT_MAIN = {"thread", "end"}
FROM_C = {*WITHOUT_MAIN, "begin", "init", "begin_in_eval", "begin_in_require", "destroy", "signal"}


def as_caller_sees(stack):
    """What `caller` would say in main::spot, as (sub, where it was called), innermost first."""
    frames = [frame for frame in stack if is_perl(frame) or frame == "(eval)"]
    frames = frames[:[function_of(frame) for frame in frames].index("main::spot") + 1]
    seen, place = [], None
    for frame in frames:
        name = function_of(frame)
        if name not in ("<main>", "(sort block)"):
            seen.append(("require" if name == "do" else name, place))
        place = frame[len(name) + 2:-1] or None
    return seen[::-1]


def agree(seen, said, is_from_c):
    """Where C code made a call, there is no statement to show."""
    return len(seen) == len(said) and all(
        name == said_name and (place == said_place or is_from_c and not place)
        for (name, place), (said_name, said_place) in some(zip(seen, said)))


@pytest.mark.full(but=["system-signal"])
@pytest.mark.parametrize("version, engine", [*((version, "signal") for version in perls.ALL),
                                             *((version, "ptrace") for version in perls.ENDS)])
def test_stacks_agree_with_caller(box, version, engine):
    perl = perls.find(version)
    profile = record(box, perl, box.scripts / "perl/callers.pl",
                     options=["--lines", "--frames", "all", "--engine", engine],
                     env={"AWAIT_STOPS": int(engine == "ptrace")})
    output = re.sub(r"\(eval \d+\)", "(eval)", profile.run.stdout)
    reports = {name: [(sub, f"{file}:{line}") for sub, file, line in zip(*[iter(rest)] * 3)]
               for name, *rest in (line.split("\t") for line in output.splitlines())}
    assert set(SPOTS) <= set(reports)
    assert ("thread" in reports) == perls.has_threads(perl)
    for name, said in some(reports.items()):
        stacks = profile.through(f"main::spin_{name}", "main::spin").stacks
        for stack in some(stacks):
            seen = as_caller_sees(stack)
            assert agree(seen, said, name in FROM_C), f"{name}: {seen}, not {said}"
            assert seen[0] == said[0]
            assert ("<main>" in calls(stack)) == (name not in WITHOUT_MAIN), stack
    assert_at_least(profile.where(is_clean), profile, 99)


def assert_true_split(box, perl, case, rate):
    def record_split():
        profile = record(box, perl, box.scripts / "split.pl", case, seconds_at(rate), options=rate)
        assert_at_least(profile.where(is_clean), profile, 99)
        shares = {f"main::{name}": share for name, share in truths(profile.run.stdout).items()}
        return profile.where(lambda stack: shares.keys() & map(function_of, stack)), shares
    assert_true_shares(record_split)


@pytest.mark.full(but=["calls-system"])
@pytest.mark.parametrize("version", perls.ENDS)
@pytest.mark.parametrize("case", ["loops", "calls", "regex", "sort"])
def test_shares_match_the_truth(box, version, case):
    assert_true_split(box, perls.find(version), case, FAST)


@pytest.mark.full
def test_shares_match_the_truth_at_the_tick(box):
    assert_true_split(box, perls.SYSTEM, "regex", TIMER_ALONE)


@pytest.mark.full(but=["system"])
@pytest.mark.parametrize("version", perls.ENDS)
def test_xs_functions_that_share_an_address_keep_their_names(box, version):
    profile = record_text(box, """
use Digest::SHA qw(sha1 sha256_hex sha512_base64);
my $data = 'x' x 1e6;
sub direct { sha1($data) while busy(0.3) }
sub by_reference { my $code = \\&sha256_hex; $code->($data) while busy(0.3) }
sub jump { goto &sha512_base64 }
sub by_goto { jump($data) while busy(0.3) }
sub by_method { Digest::SHA->new(1)->add($data) while busy(0.3) }
direct(); by_reference(); by_goto(); by_method();
""", perls.find(version))
    xsubs = {"direct": "Digest::SHA::sha1", "by_reference": "Digest::SHA::sha256_hex",
             "by_goto": "Digest::SHA::sha512_base64", "by_method": "Digest::SHA::add"}
    for sub, name in some(xsubs.items()):
        part = profile.through(f"main::{sub}")
        assert_at_least(part.where(lambda stack: name in stack[:-1]), part, 95)
        assert part.frames() & set(xsubs.values()) == {name}


@pytest.mark.full(but=["system"])
@pytest.mark.parametrize("version", perls.ENDS)
def test_callbacks_sit_on_the_code_that_calls_them(box, version):
    profile = record_text(box, """
use List::Util 'first';
sub compare { spin(0.3); 0 }
sub search { first { my @sorted = sort compare 1, 2 } 1 }
search();
""", perls.find(version)).through("main::spin")
    expected = ("<main> (job.pl:0)", "main::search (job.pl:3)", "List::Util::first",
                "main::__ANON__ (job.pl:3)", "CORE::sort", "main::compare (job.pl:2)")
    for stack in some(profile.stacks):
        start = stack.index(expected[0])
        assert stack[start:start + len(expected)] == expected


@pytest.mark.full
@pytest.mark.parametrize("version", perls.ENDS)
def test_slow_ops_and_compiling_are_shown(box, version):
    profile = record_text(box, """
my ($text, $code) = ("lorem ipsum\\n" x 50_000, 'if (0) {' . '$x = $y + 1;' x 5000 . '}');
my @words = map { rand } 1 .. 20_000;
sub match { $text =~ /(?:\\w+\\s)+\\d/ }
sub subst { (my $copy = $text) =~ s/\\w+/x/g }
sub sort { my @sorted = sort @words }
sub readline { open my $in, '<', \\$text; my @lines = <$in> }
sub compile { eval $code }
$text = substr $text, 0, 5000;
for my $name (qw(match subst sort readline compile)) { &$name while busy(0.3) }
""", perls.find(version))
    for name in ("match", "subst", "sort", "readline", "compile"):
        part = profile.through(f"main::{name}")
        leaf = "[compile]" if name == "compile" else f"CORE::{name}"
        assert part.share(leaf) > 20, part
        assert profile.through("main::busy").through(leaf).total == 0


LINES = """
sub work {
    my ($x, $n) = (0, 10_000 + rand 20_000);
    $x = join '', ('a') x $n;
    $x = join '', ('a') x (3 * $n);
}
work() while busy(1.5);
"""


def test_lines_give_the_current_statement(box):
    profile = record_text(box, LINES, options=["--lines"]).through("main::work")
    short, long = (profile.through("<main> (job.pl:6)", f"main::work (job.pl:{line})").total
                   for line in (3, 4))
    assert 0 < short < long and short + long > 0.9 * profile.total, profile


@pytest.mark.full
def test_without_lines_a_sub_is_one_frame(box):
    frames = record_text(box, LINES).frames()
    assert {frame for frame in frames if "job.pl" in frame and "BEGIN" not in frame} == \
        {"<main> (job.pl:0)", "main::work (job.pl:2)"}


def test_runs_of_a_string_eval_merge(box):
    frames = record_text(box, """
eval 'sub { my $x; $x++ while $x < 20_000 }->()' while busy(0.3);
eval qq{#line 1 "(eval of mine)"\\nsub { spin(0.1) }->()};
""").frames()
    assert {frame for frame in frames if frame.startswith("main::__ANON__")} == \
        {"main::__ANON__ ((eval):1)", "main::__ANON__ ((eval of mine):1)"}


@pytest.mark.full
def test_frames_option(box):
    def frames(kind):
        return record_text(box, "spin(0.2)", options=["--frames", kind]).through(
            "Perl_runops_standard" if kind == "native" else "main::spin")
    assert frames("all").share("Perl_runops_standard", "<main>", "main::spin") == 100
    assert frames("mixed").share("main") == 100
    assert "Perl_runops_standard" not in some(frames("mixed").frames())
    assert not any(map(is_perl, some(frames("native").frames())))
    assert {stack[:2] for stack in frames("script").stacks} == {("perl", "<main> (job.pl:0)")}


def test_dump_reads_a_waiting_perl_from_outside(box):
    box.write("job.pl", """use threads; $| = 1; pipe my $never, my $unused;
sub waiting { print "ready\\n"; sysread $never, my $byte, 1 }
sub worker { waiting() }
threads->create(\\&worker);
eval {
    waiting();
};
""")
    job = box.start(perls.SYSTEM, "job.pl")
    assert job.stdout.readline() + job.stdout.readline() == "ready\nready\n"
    dump = box.run(box.luasamp, "dump", job.pid).stdout
    assert dump.count("main::waiting (job.pl:2)") == 2, dump
    for frame in ("main::worker (job.pl:3)", "(eval) (job.pl:6)", "<main> (job.pl:5)"):
        assert dump.count(frame) == 1, dump
