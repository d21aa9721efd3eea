"""A CPU profile's total is the time that the kernel counted, and what was missed has its cause."""
import re
import signal

import pytest

from attaching import finish_attached, start_attached
from harness import PATIENCE, some
from profiles import Profile

RATE = 99
SPIN = "local stop = os.clock() + 1 repeat for i = 1, 1e6 do end until os.clock() > stop"


def assert_balanced(profile, seconds, rate=RATE):
    assert abs((profile.total + profile.unsampled) / rate - seconds) <= 0.03 * seconds, profile.said


def record_shell(box, script, *options):
    """Gives the profile, and the CPU time of the shell and all that it has waited for."""
    run = box.run(box.luasamp, "record", *options, "-o", "out.folded", "--", "bash", "-c",
                  script + "; times", env={"SPIN": SPIN})
    seconds = sum(60 * int(m) + float(s) for m, s in re.findall(r"(\d+)m([\d.]+)s", run.stdout))
    return Profile.read(box.dir / "out.folded", run.stderr), seconds


@pytest.mark.full(but=["signal"])
@pytest.mark.parametrize("engine", ["signal", "ptrace"])
def test_many_short_programs(box, engine):
    profile, seconds = record_shell(
        box, "for i in {1..400}; do lua5.4 -e 'for i = 1, 3e5 do end'; done", "--engine", engine)
    assert_balanced(profile, seconds)
    assert profile.unsampled and "% not sampled (" in profile.said and "idle" not in profile.said
    assert profile.through("lua5.4", "<main>").total or engine == "ptrace"


def test_a_child_with_a_cleared_environment(box):
    script = 'env -i /usr/bin/lua5.4 -e "$SPIN"'
    profile, seconds = record_shell(box, script)
    assert_balanced(profile, seconds)
    assert profile.as_written[("bash", "[child processes]", "[not sampled]")] > 0.9 * RATE
    assert "without the library" in profile.said


@pytest.mark.parametrize("wrapper", ["env -i", "another record"])
def test_a_command_that_does_not_join_is_not_called_idle(box, wrapper):
    words = ["env", "-i"] if wrapper == "env -i" else [box.luasamp, "record", "-qo", "in", "--"]
    said = box.run(box.luasamp, "record", "-o", "out.folded", "--", *words, "/usr/bin/lua5.4",
                   "-e", SPIN).stderr
    assert "idle" not in said and "% not sampled (" in said
    assert Profile.read(box.dir / "out.folded").unsampled >= 0.97 * RATE


@pytest.mark.full
def test_the_advice_for_a_cleared_environment_works(box):
    command = "--", "env", "-i", "/usr/bin/lua5.4", "-e", SPIN
    said = box.run(box.luasamp, "record", "-o", "out.folded", *command).stderr
    advice = re.search(r"cleared environment.*; try (.*)", said)[1]
    box.run(box.luasamp, "record", *advice.split(), "-o", "out.folded", *command)
    assert Profile.read(box.dir / "out.folded").through("<main>").total > 0.8 * RATE


@pytest.mark.parametrize("script, status", [("kill -9 $$", 137), ("exec ./absent", 127)])
def test_a_command_that_dies_at_once_is_not_called_idle(box, script, status):
    said = box.run(box.luasamp, "record", "-F", 1, "--", "sh", "-c", script, status=status).stderr
    assert re.search(r"no samples: the process used \d+ ms of CPU time", said)


def test_time_behind_a_mask_is_not_charged_to_what_follows(box):
    run = box.run(box.luasamp, "record", "-o", "out.folded", "--", box.hosts / "rates/busy",
                  "masked", 1000)
    profile = Profile.read(box.dir / "out.folded", run.stderr)
    assert_balanced(profile, float(re.search(r"CPU (\S+)", run.stdout)[1]))
    assert profile.unsampled > 0.8 * RATE and profile.silent > 0.8 * RATE, run.stderr


def test_a_child_that_has_ended_keeps_its_known_cause(box):
    profile, seconds = record_shell(
        box, f'{box.hosts}/rates/busy masked 1000; env -i /usr/bin/lua5.4 -e "$SPIN"')
    assert_balanced(profile, seconds)
    unknown = re.search(r"\(([\d.]+) s\): in child processes", profile.said)
    assert profile.silent > 0.8 * RATE and float(unknown[1]) > 0.9, profile.said


@pytest.mark.full
@pytest.mark.parametrize("way", ["attached", "preloaded", "periods"])
def test_short_threads_in_every_way(box, way):
    command = box.hosts / "rates/paced", "threads", 500, 3000
    if way == "attached":
        host = box.start(*command, env={"AWAIT_SIGNAL": 1})
        assert host.stdout.readline() == "ready\n"
        agent = start_attached(box, host.pid)
        host.send_signal(signal.SIGUSR1)
        profile = finish_attached(box, agent)
        printed = host.communicate(timeout=PATIENCE)[0]
    else:
        printed = box.run_preloaded(*command, env={
            "LD_PRELOAD": box.library, "LUASAMP_OUTPUT": "out.folded",
            **({"LUASAMP_EVERY": 0.5} if way == "periods" else {})}).stdout
        profile = Profile.parse("".join(path.read_text()
                                        for path in some(box.dir.glob("out*.folded"))))
    assert_balanced(profile, float(re.search(r"CPU (\S+)", printed)[1]))


def test_a_filter_leaves_the_missed_time_out_and_says_so(box):
    profile, _ = record_shell(box, 'env -i /usr/bin/lua5.4 -e "$SPIN"', "--service", "gate")
    assert not profile.as_written and "% not sampled (" in profile.said
