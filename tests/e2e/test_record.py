"""`luasamp record` and a bare LD_PRELOAD: options, variables, messages and exit status."""
import os
import re
import shutil
import signal
import subprocess
import time
from pathlib import Path

import pytest

import luas
from attaching import let_run
from harness import BUILD, PATIENCE, REPO, wait_until
from profiles import Profile
from shares import FAST, assert_mostly_sampled, assert_nearly_all, assert_true_shares


def busy(seconds=0.4):
    return ["lua5.4", "-e", f"local function busy() while os.clock() < {seconds} do "
                            "for i = 1, 1e5 do end end end busy()"]


EXIT_PATIENCE = 0.95  # seconds
FOREVER = ["lua5.4", "-e", "print('ready') io.stdout:flush() while true do end"]


def preload(box, *command, status=0, library=None, **variables):
    env = {f"LUASAMP_{name.upper()}": value for name, value in variables.items()}
    return box.run_preloaded(*command, status=status,
                             env={"LD_PRELOAD": library or box.library, **env})


def test_a_bare_preload_leaves_one_complete_file(box):
    """It is there when the program has ended, unless that has waited for it as long as it may."""
    result = box.run("sh", "-c", 'echo $$; exec "$@"', "sh", *busy(1), "-e",
                     "print(os.clock(), io.open('/proc/uptime'):read('n'))",
                     env={"LD_PRELOAD": box.library})
    pid, seconds, last_line_ran = result.stdout.split()
    if time.clock_gettime(time.CLOCK_BOOTTIME) - float(last_line_ran) >= EXIT_PATIENCE:
        wait_until(lambda: not box.sidecars(), "the sidecar to end")
    assert result.stderr == ""
    assert os.listdir(box.dir) == [f"luasamp-{pid}.folded"]
    profile = Profile.read(next(box.dir.iterdir()))
    # The books balance, which is no chance: samples may be at most four ahead of the clock.
    assert -3 <= profile.total + profile.unsampled - round(99 * float(seconds)) <= 4
    assert_mostly_sampled(profile)
    assert_nearly_all(profile, "lua5.4", "busy")


def test_variables_are_options(box):
    preload(box, *busy(), output="%p-%%.out", format="bt", frequency=200, frames="script", lines=1,
            max=30, by="pid", no_children="yes")
    path, = box.dir.glob("*-%.out")
    assert sum(map(int, re.findall(r"^\t(\d+)$", path.read_text(), re.M))) == 30
    assert f"[pid {path.name.split('-')[0]}]" in path.read_text()


@pytest.mark.parametrize("variables, message", [
    ({"frequency": "fast"}, "LUASAMP_FREQUENCY needs a whole number from 1 to 10000, not 'fast'"),
    ({"lines": "maybe"}, "LUASAMP_LINES needs 1 or 0"),
    ({"output": "/no/such/x.folded"}, "/no/such/x.folded"),
    ({"output": "-"}, "set LUASAMP_OUTPUT to a file"),
])
def test_a_bad_variable_gives_one_warning_and_a_running_host(box, variables, message):
    result = preload(box, "sh", "-c", "/bin/echo hello; /bin/true; exit 3", status=3, **variables)
    assert result.stdout == "hello\n" and not os.listdir(box.dir)
    assert message in result.stderr and result.stderr.endswith("the program runs unprofiled\n")
    assert result.stderr.count("\n") == 1


def test_a_missing_sidecar_is_named(box):
    (box.dir / "deep/lib").mkdir(parents=True)
    alone = shutil.copy(box.library, box.dir / "deep/lib")
    result = preload(box, "/bin/echo", "hello", library=alone)
    assert result.stdout == "hello\n"
    assert "the sidecar program `luasamp` is neither in" in result.stderr


def test_the_summary(box):
    result = box.run(box.luasamp, "record", *busy())
    path, = box.dir.glob("luasamp-*.folded")
    profile = Profile.read(path)
    assert f"luasamp: {profile.total + profile.unsampled} samples, " in result.stderr
    assert re.search(r"at \d+ Hz.*\n  0 lost; native walk failed in", result.stderr)
    assert re.search(r"%  busy \(\(command line\):1\)\n", result.stderr)
    assert result.stderr.endswith(f"Wrote {path.name}\n")


def test_an_empty_profile_says_why(box):
    assert "the process was idle" in luas.record(box, "sleep", 1, options=["-F", 1]).said
    assert "none matched" in luas.record(box, *busy(), options=["--service", "none"]).said


def test_folded_to_stdout_quietly(box):
    result = box.run(box.luasamp, "record", "-fq", "-l", 1, "--", *busy())
    assert result.stderr == "" and not os.listdir(box.dir)
    assert Profile.parse(result.stdout).share("busy") == 100 and result.stdout.count("\n") == 1


def test_the_format_names_the_default_file(box):
    box.run(box.luasamp, "record", "--format", "pprof", "true")
    assert len(list(box.dir.glob("luasamp-*.pb.gz"))) == 1


@pytest.mark.parametrize("script, status", [("exit 7", 7), ("kill -TERM $$", 143)])
def test_the_exit_status_is_the_commands(box, script, status):
    box.run(box.luasamp, "record", "--", "sh", "-c", script, status=status)


@pytest.mark.parametrize("words, status, message", [
    (["--", "no-such-program"], 127, "cannot run no-such-program: no such program"),
    (["--", "/etc/passwd"], 126, "Permission denied"),
    (["-o", "/no/such/x", "touch", "ran"], 1, "/no/such/x"),
    (["--nonsense", "touch", "ran"], 2, "unknown option '--nonsense'"),
    (["-F", "0", "touch", "ran"], 2, "-F needs a whole number from 1 to 10000, not '0'"),
    (["-t", "1x", "touch", "ran"], 2, "-t needs a number of seconds"),
    (["--frames", "some", "touch", "ran"], 2, "needs one of mixed, all, script, native"),
    (["--lines=1", "touch", "ran"], 2, "takes no value"),
    (["-o"], 2, "-o needs a value"),
    (["-p", "1", "touch", "ran"], 2, "not both"),
    ([], 2, "no system-wide mode"),
])
def test_bad_usage_gets_one_message(box, words, status, message):
    result = box.run(box.luasamp, "record", *words, status=status)
    assert message in result.stderr and result.stderr.count("\n") == 1
    assert not os.listdir(box.dir)


def test_help_has_examples(box):
    for words in (["--help"], ["record", "-h"]):
        assert "Examples:\n  luasamp record -- " in box.run(box.luasamp, *words).stdout


@pytest.mark.parametrize("limit", [["-t", 0.5], ["--max", 20]])
def test_a_limit_ends_the_profile_and_not_the_command(box, limit):
    began = time.monotonic()
    agent = box.start(box.luasamp, "record", "-o", "x.folded", *limit, "--", *FOREVER)
    wait_until((box.dir / "x.folded").exists, "the profile")
    elapsed = time.monotonic() - began
    let_run(int(Path(f"/proc/{agent.pid}/task/{agent.pid}/children").read_text()), 0.6)
    agent.terminate()
    assert agent.wait(PATIENCE) == 128 + signal.SIGTERM
    total = Profile.read(box.dir / "x.folded").total
    assert total == 20 if limit[0] == "--max" else 0 < total <= 1 + 99 * elapsed


def test_a_signal_goes_to_the_command_and_the_profile_is_written(box):
    agent = box.start(box.luasamp, "record", "-o", "x.folded", "--", *FOREVER)
    assert agent.stdout.readline() == "ready\n"
    agent.send_signal(signal.SIGHUP)
    assert "Wrote x.folded" in agent.communicate(timeout=PATIENCE)[1]
    assert agent.returncode == 128 + signal.SIGHUP


@pytest.mark.full
def test_children_share_one_profile(box):
    command = ["sh", "-c", '"$@" & "$@"; wait', "sh", *busy(0.7)]

    def record_both():
        profile = luas.record(box, *command, options=["--by", "pid", *FAST]).through("busy")
        first, _ = sorted({stack[1] for stack in profile.stacks})
        return profile, {first: 50}
    assert_true_shares(record_both)
    assert not luas.record(box, *command, options=["--no-children"]).through("lua5.4").total


def test_cpu_and_thread_filters(box):
    cpus = sorted(os.sched_getaffinity(0))
    pinned = ["taskset", "-c", cpus[0], *busy()]
    assert luas.record(box, *pinned, options=["-C", cpus[0]]).through("busy").total > 100
    assert not luas.record(box, *pinned, options=["-C", cpus[0] + 1]).through("busy").total
    for offset, is_kept in [(0, True), (1, False)]:
        box.run_preloaded("sh", "-c", f'LUASAMP_TID=$(($$ + {offset})) LUASAMP_OUTPUT=x '
                          'LD_PRELOAD=$0 exec "$@"', box.library, *busy())
        assert bool(Profile.read(box.dir / "x").total) == is_kept


def test_kinds_of_frames(box):
    seen = {kind: luas.record(box, *busy(0.1), options=["--frames", kind]).frames()
            for kind in ("mixed", "all", "script", "native")}
    function = "busy ((command line):1)"
    assert [function in seen[kind] for kind in seen] == [True, True, True, False]
    assert ["__libc_start_main" in seen[kind] for kind in seen] == [True, True, False, True]
    assert "lua_pcallk" in seen["all"] & seen["native"] and "lua_pcallk" not in seen["mixed"]


def test_an_installed_copy_stands_alone(box):
    subprocess.run(["make", "-s", "-C", REPO, "install", f"BUILD={os.path.relpath(BUILD, REPO)}",
                    f"DESTDIR={box.dir}", "PREFIX=/usr"], check=True, umask=0o022,
                   env={"PATH": os.environ["PATH"]})
    preload(box, *busy(), library=box.dir / "usr/lib/libluasamp.so", output="bare.folded")
    box.run(box.dir / "usr/bin/luasamp", "record", "-o", "record.folded", *busy())
    for name in ("bare.folded", "record.folded"):
        assert_nearly_all(Profile.read(box.dir / name), "busy")
