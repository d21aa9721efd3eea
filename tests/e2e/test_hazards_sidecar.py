"""The host never notices the agent: neither that it is there, nor that it is in trouble."""
import os
import re
import signal
import socket
import subprocess
from pathlib import Path

import pytest

from attaching import timer_count
from harness import PATIENCE, wait_until
from hazards import OUTPUT, WAYS, Play, assert_sampled
from needs import need_namespaces
from profiles import Profile

both_ways = pytest.mark.parametrize("way", ("preloaded", "injected"))
NAMESPACES = ("unshare", "--map-root-user", "--mount")
# A /dev whose system log is the socket `log`, if the test has made one.
OWN_DEVICES = ("mkdir dev && touch dev/null && mount --bind /dev/null dev/null && "
               "ln -s $PWD/log dev/log && mount --rbind dev /dev")


def serve(play, milliseconds):
    play.tell(milliseconds)
    assert play.host.stdout.readline() == "served\n"


def start_serving(box, way, **options):
    play = Play(box, way, "serves", **options)
    play.tell()
    serve(play, 300)
    return play


@pytest.mark.full(but=["preloaded"])
@pytest.mark.parametrize("way", WAYS)
def test_the_reader_of_a_pipeline_sees_its_end(box, way):
    reading, writing = os.pipe()
    play = Play(box, way, "ends_its_output_early", pass_fds=[writing])
    os.close(writing)
    play.tell()
    assert (play.host.stdout.read(), play.host.stderr.read()) == ("unharmed\n", "")
    assert os.read(reading, 1) == b"" and play.host.poll() is None
    os.close(reading)
    assert_sampled(play.finish(output=""), way, "ends_its_output_early")


@pytest.mark.full(but=["init-preloaded"])
@pytest.mark.parametrize("way", ("alone", "preloaded"))
@pytest.mark.parametrize("role", ["subreaper", "init"])
def test_a_host_that_collects_orphans_finds_none_of_ours(box, role, way):
    if role == "init":
        need_namespaces(box)
    prefix = (*NAMESPACES, "--pid", "--fork", "--mount-proc") if role == "init" else \
        (box.hosts / "hazards/subreaper",)
    profile = Play(box, way, "waits_for_any_child", prefix=prefix).finish()
    assert_sampled(profile, way, "waits_for_any_child")


def test_a_host_without_standard_descriptors(box):
    box.run_preloaded("sh", "-c", 'exec env "$@" <&- >&- 2>&-', "sh", f"LD_PRELOAD={box.library}",
                      f"LUASAMP_OUTPUT={OUTPUT}", "lua5.4", "-e", """
                while os.clock() < 0.3 do end
                for fd = 0, 9 do assert(not io.open("/proc/self/fdinfo/" .. fd)) end""")
    assert Profile.read(box.dir / OUTPUT).total > 10


@pytest.mark.full(but=["preloaded"])
@pytest.mark.parametrize("way", WAYS)
def test_the_host_outlives_a_killed_agent(box, way):
    play = start_serving(box, way)
    play.signal_agent(signal.SIGKILL)
    play.end_agent()
    for _ in range(5):
        serve(play, 100)
    play.end_host()


def counted_losses(play):
    return sum(map(int, re.findall(r"(\d+) (?:samples were )?lost", play.end_agent())))


@pytest.mark.full
def test_a_stopped_sidecar_holds_nobody_up_and_counts_what_it_missed(box):
    play = start_serving(box, "preloaded")
    play.signal_agent(signal.SIGSTOP)
    try:
        # Longer than the library's patience, after which it only counts.
        serve(play, 3500)
        play.end_host()
    finally:
        play.signal_agent(signal.SIGCONT)
    assert counted_losses(play) > 0
    assert_sampled(Profile.read(box.dir / OUTPUT), "preloaded", "serves")


@pytest.mark.full
def test_an_injected_host_disarms_itself_without_its_agent(box):
    play = start_serving(box, "injected")
    play.signal_agent(signal.SIGKILL)
    wait_until(lambda: serve(play, 100) or not timer_count(play.host.pid), "the timer to go")
    play.end_agent()
    play.end_host()


@pytest.mark.full
@both_ways
def test_a_full_disk_leaves_the_last_good_profile(box, way):
    need_namespaces(box)
    keeper = box.start(*NAMESPACES, "sh", "-c", f"{OWN_DEVICES} && mkdir small && mount -t tmpfs "
                       "-o size=64k none small && echo && exec cat", stdin=subprocess.PIPE)
    assert keeper.stdout.readline() == "\n"
    small = Path(f"/proc/{keeper.pid}/cwd/small")
    play = start_serving(box, way, output=f"small/{OUTPUT}", prefix=(
        "nsenter", "--target", keeper.pid, "--user", "--mount", "--wd", "--preserve-credentials"))
    wait_until((small / OUTPUT).exists, "the first profile")
    good = (small / OUTPUT).read_bytes()
    assert "No space" in box.run("cp", "/dev/zero", small / "filler", status=1).stderr
    serve(play, 300)
    said = play.host.communicate(timeout=PATIENCE)[1] + play.end_agent()
    assert play.host.returncode == 0
    assert (small / OUTPUT).read_bytes() == good
    assert_sampled(Profile.read(small / OUTPUT), way, "serves")
    assert "No space left" in said
    assert {path.name for path in small.iterdir()} <= {OUTPUT, f"{OUTPUT}.log", "filler"}


@pytest.mark.full(but=["file"])
@pytest.mark.parametrize("stderr", ["pipe", "file", "closed"])
def test_a_removed_folder_is_reported(box, stderr):
    need_namespaces(box)
    redirection = {"pipe": "2>&1 | cat >said", "file": "2>said", "closed": "2>&-; touch said"}
    with socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as system_log:
        system_log.bind(str(box.dir / "log"))
        (box.dir / "log").chmod(0o666)
        box.run_preloaded(*NAMESPACES, "sh", "-c", f"""{OWN_DEVICES} && mkdir gone &&
            LD_PRELOAD=$0 LUASAMP_OUTPUT=gone/x perl -e 'rmdir "gone"' {redirection[stderr]}""",
                          box.library)
        assert b"cannot write gone/x: No such file" in system_log.recv(4096, socket.MSG_DONTWAIT)
    assert ("cannot write gone/x" in (box.dir / "said").read_text()) == (stderr != "closed")


@pytest.mark.full(but=["offcpu"])
@pytest.mark.parametrize("mode", ["cpu", "offcpu", "wall"])
def test_the_sidecar_may_read_the_host_under_yama(box, mode):
    """The first program, a fork, and a program that joins later each name it."""
    play = Play(box, "preloaded", command=("perl", "-e", "$| = 1; print qq(ready\\n); <STDIN>; "
                                           "fork or exec 'true'; wait; print qq(unharmed\\n)"),
                prefix=("strace", "-f", "-qq", "-o", "calls", "-e", "trace=prctl"),
                env={"LUASAMP_MODE": mode})
    play.finish()
    named = re.findall(r"PR_SET_PTRACER, (\d+)", (box.dir / "calls").read_text())
    assert named == [str(play.agent_pid)] * (0 if mode == "cpu" else 3)
