"""Perl programs that have broken other profilers: each behaves as usual and is still profiled."""
import re

import pytest

import needs
import perls
from harness import some
from perls import calls, is_clean, record, record_text
from profiles import Profile, function_of
from shares import assert_at_least, assert_nearly_all

both_ways = pytest.mark.parametrize("profile_of", [record_text, perls.attach_text],
                                    ids=["launched", "attached"])


def test_bare_preload(box):
    box.write("job.pl", "sub work { spin(0.5) } work(); print join(',', sort keys %INC)")
    command = perls.SYSTEM, f"-I{box.scripts}/perl", "-MBusy", "job.pl"
    run = box.run_preloaded(*command, env={"LD_PRELOAD": box.library,
                                           "LUASAMP_OUTPUT": "out.folded"})
    assert run.stdout == box.run(*command).stdout
    assert_nearly_all(Profile.read(box.dir / "out.folded"), "<main>", "main::work")


@pytest.mark.full
@both_ways
def test_alarm_and_sleep_keep_their_times(box, profile_of):
    profile = profile_of(box, """
use Time::HiRes qw(time alarm);
my $alarms = 0;
$SIG{ALRM} = sub { $alarms++; spin(0.1); die "timeout\\n" };
for (1 .. 3) { eval { alarm 0.1; 1 while 1 }; print $@ }
for my $wait (sub { sleep 1 }, sub { select undef, undef, undef, 1 }) {
    my $began = time;
    $wait->();
    print time - $began >= 0.99 ? "slept\\n" : "woken\\n";
}
print "$alarms\\n";
""")
    assert profile.run.stdout == "timeout\n" * 3 + "slept\n" * 2 + "3\n"
    assert profile.through("<main>", "(eval)", "main::__ANON__", "main::spin").total > 30


@pytest.mark.full(but=["attached"])
@both_ways
def test_a_script_that_takes_sigprof(box, profile_of):
    profile = profile_of(box, """
my $seen = 0;
$SIG{PROF} = sub { $seen++ };
sub handled { spin(0.3) } handled();
kill PROF => $$;
$SIG{$_} = 'DEFAULT' for grep { !/^__/ } keys %SIG;
sub after_reset { spin(0.3) } after_reset();
print $seen;
""")
    assert profile.run.stdout == "1"
    assert min(profile.share("main::handled"), profile.share("main::after_reset")) > 30


@pytest.mark.full(but=["launched-system"])
@pytest.mark.parametrize("version", perls.ENDS)
@both_ways
def test_each_ithread_has_its_own_stack(box, profile_of, version):
    if not perls.has_threads(perls.find(version)):
        needs.skip("ithreads", version)
    profile = profile_of(box, """
use threads;
sub left { spin(1.5); 1 } sub right { spin(1.5); 2 } sub middle { spin(1.5) }
my @threads = map { threads->create($_) } \\&left, \\&right;
middle();
print map { $_->join } @threads;
threads->create(sub { 1 })->join for 1 .. 100;
""", perls.find(version))
    assert profile.run.stdout == "12"
    spinning = profile.through("main::spin")
    assert {calls(stack)[:calls(stack).index("main::spin")] for stack in spinning.stacks} == \
        {("main::left",), ("main::right",), ("<main>", "main::middle")}
    assert all(spinning.share(f"main::{name}") > 10 for name in ("left", "right", "middle"))
    assert_at_least(profile.where(is_clean), profile, 99)


@pytest.mark.full
@both_ways
def test_coro_threads_have_their_own_stacks(box, profile_of):
    profile = profile_of(box, """
use Coro;
use List::Util 'first';
sub step { my $x = rand 200; $x++ while $x < 300; cede }
sub plain { step() until $done }
sub from_c { first { step() until $done } 1 }
my @coros = (async(\\&plain), async(\\&from_c));
sub waiting { cede while busy(2) }
waiting();
$done = 1;
$_->join for @coros;
print "done";
""")
    assert profile.run.stdout == "done"
    stepping = profile.through("main::step")
    assert min(stepping.share("main::plain"), stepping.share("main::from_c")) > 30, profile
    for stack in some(stepping.stacks):
        assert len({"main::plain", "main::from_c", "main::waiting"} & set(calls(stack))) == 1, stack


@pytest.mark.full
@pytest.mark.parametrize("version", perls.ENDS)
def test_constant_calls_and_destructors_give_only_real_stacks(box, version):
    profile = record_text(box, """
sub Mortal::DESTROY { leaf() }
sub leaf { 1 }
sub thrower { die "x\\n" }
sub catcher { eval { thrower() } }
sub maker { my $object = bless [], 'Mortal'; 1 }
sub sorter { my @sorted = sort { leaf() } 1, 2 }
sub churn { for (1 .. 1000) { maker(); catcher(); sorter(); leaf() } }
churn() while busy(3);
""", perls.find(version)).through("main::churn")
    real = ["main::maker;Mortal::DESTROY;main::leaf", "Mortal::DESTROY;main::leaf", "main::leaf",
            "main::catcher;(eval);main::thrower", "main::sorter;(sort block);main::leaf"]
    for stack in some(profile.stacks):
        path = ";".join(calls(stack)[2:])
        assert any(whole.startswith(path) for whole in real), stack
    assert_at_least(profile.where(is_clean), profile, 99.5)


@pytest.mark.full
@pytest.mark.parametrize("recursion", ["down($n - 1)", "first { down($n - 1) } 1"])
@both_ways
def test_deep_recursion_keeps_its_root_and_its_leaf(box, profile_of, recursion):
    depth = 2000 if "first" in recursion else 10_000
    profile = profile_of(box, f"""
use List::Util 'first';
sub down {{ my $n = shift; $n ? {recursion} : spin(0.7) }}
sub top {{ down({depth}) }}
top();
""")
    assert_at_least(profile.through("<main>", "main::top", "main::down", "[truncated]",
                                    "main::down", "main::spin"), profile, 85)


@pytest.mark.full
@both_ways
def test_freed_subs_never_lend_their_names(box, profile_of):
    profile = profile_of(box, """
for (my $n = 0; busy(1.5); $n++) {
    eval qq{#line 1 "file$n"\\npackage P$n; sub s$n { \\$_[0]++ while \\$_[0] < 7500 } 1} or die;
    "P$n"->can("s$n")->(rand 5000);
    delete $::{"P${n}::"};
}
""")
    names = [frame for frame in profile.frames() if re.search(r"::s\d", frame)]
    assert len(names) > 100
    assert all(re.fullmatch(r"P(\d+)::s\1 \(file\1:1\)", name) for name in some(names)), names


def test_awkward_names_stay_text(box):
    profile = record_text(box, r"""
use Sub::Util 'set_subname';
set_subname("Odd::$_", sub { spin(0.1); $_ })->() for "a;b", "new\nline", "<%s&", "x" x 1000;
eval qq{#line 7 "\xd6\xd0;.pl"\nsub gbk { spin(0.1) } gbk()};
""")
    names = {calls(stack)[1] for stack in profile.through("main::spin").stacks}
    assert len(names) == 5 and "Odd::<%s&" in names
    for pattern in ("Odd::a.{1,4}b", "Odd::new.{1,4}line", r"Odd::x{100,}\.{3}#\w{8}\.{3}x+"):
        assert any(re.fullmatch(pattern, name) for name in names), names
    assert any(re.fullmatch(r"main::gbk \(.+\.pl:7\)", frame) for frame in profile.frames())


@pytest.mark.full
def test_many_children_give_one_profile(box):
    profile = record_text(box, """
sub shell { system('true') == 0 && `echo a` eq "a\\n" or die for 1 .. 500 }
shell();
system $^X, '-MBusy', '-e', 'sub executed { spin(0.3) } executed()';
sub forked { spin(0.3) }
unless (fork) { forked(); exit 7 }
print wait > 0 && $? >> 8, ' ', wait;
""")
    assert profile.run.stdout == "7 -1"
    assert {path.name for path in box.dir.iterdir()} == {"job.pl", "out.folded"}
    assert all(profile.through("<main>", f"main::{name}").total > 10
               for name in ("shell", "executed", "forked")), profile


@pytest.mark.full
@pytest.mark.parametrize("ending, status", [("POSIX::_exit(3)", 3), ("kill KILL => $$", 137),
                                            ("unpack 'p', pack 'Q', 8", 139)])
def test_the_profile_survives(box, ending, status):
    profile = record_text(box, f"use POSIX (); sub work {{ spin(0.3) }} work(); print {ending}",
                          status=status)
    assert profile.through("main::work").total > 30


@pytest.mark.full(but=["late"])
@pytest.mark.parametrize("host", [["embed"], ["loader", "embed.so"]], ids=["static", "late"])
def test_embedded(box, host):
    box.write("job.pl", "use Busy; sub work { spin(0.2) } work();\n"
                        "sub callback { Host::burn(1e6) while busy(0.2); print $ARGV[0] }\n")
    profile = record(box, *(box.hosts / "perl" / name for name in host), "job.pl", 3)
    assert profile.run.stdout == "012"
    assert profile.share("main", "host_round", "<main>", "main::work") > 30, profile
    assert profile.share("host_round", "main::callback", "Host::burn", "host_spin") > 30, profile
    assert not profile.through("<main>", "main::callback").total


@pytest.mark.full
def test_thousands_of_interpreters(box):
    box.write("job.pl", 'eval qq{#line 1 "file$ARGV[0]"\\n'
                        'sub s$ARGV[0] { my \\$x = rand 1e4; \\$x++ while \\$x < 15_000 }};\n'
                        'sub callback { &{"s$ARGV[0]"} }\n')
    profile = record(box, box.hosts / "perl/embed", "job.pl", 2000)
    names = [frame for frame in profile.frames() if function_of(frame).startswith("main::s")]
    assert len(names) > 20
    assert all(re.fullmatch(r"main::s(\d+) \(file\1:1\)", name) for name in some(names)), names
    assert_at_least(profile.where(is_clean), profile, 99)
    assert "layout" not in profile.run.stderr
