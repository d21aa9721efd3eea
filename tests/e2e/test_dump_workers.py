"""luasamp dump of a process with children."""
import re

import pytest

from harness import some, wait_until
from nginx import Nginx, free_port
from outside import dump, names, start_ready

# Three equal workers, one with a child of its own, one that nobody may read, another program, and
# one that has ended.
MASTER = """$| = 1; pipe R, W; my %pids;
sub idle { close W; sleep 600; exit }  sub stuck { idle() }
sub spawn { my ($name, $code) = @_; my $pid = fork or $code->(); print STDERR "$name $pid\\n" }
spawn("idle$_", \\&idle) for 1 .. 3;
spawn(hidden => sub { syscall 157, 4, 0; idle() });
spawn(stuck => sub { spawn(grandchild => \\&stuck); stuck() });
spawn(other => sub { exec "sleep", 600 });
spawn(ended => sub { exit });
close W; <R>; print "ready\\n"; sleep 600;
"""


def start_master(box):
    process = start_ready(box, "perl", box.write("master.pl", MASTER))
    pids = {name: int(pid) for name, pid in (process.stderr.readline().split() for _ in range(8))}

    def have_settled():
        children = dump(box, process.pid, "--children")["children"]
        return len(children) == 7 and all(
            "clock_nanosleep" in names(thread)
            for thread in some(thread for child in children for thread in child["threads"]))
    wait_until(have_settled, "the workers to sleep")
    return process.pid, pids


def test_covers_the_children_that_a_recording_follows(box):
    master, pids = start_master(box)
    found = dump(box, master)
    assert found["pid"] == master and [thread["tid"] for thread in found["threads"]] == [master]
    children = {child["pid"]: child for child in found["children"]}
    assert children.keys() == {pid for name, pid in pids.items() if name not in ("other", "ended")}
    assert children[pids["grandchild"]]["parent"] == pids["stuck"]
    assert "main::stuck" in names(children[pids["stuck"]]["threads"][0])
    assert "not dumpable" in children[pids["hidden"]]["problem"]
    assert pids["other"] in [child["pid"] for child in dump(box, master, "--children")["children"]]
    assert "children" not in dump(box, master, "--no-children")

    text = box.run(box.luasamp, "dump", master).stdout
    equal = sorted(pids[f"idle{number}"] for number in (1, 2, 3))
    assert f"The same in 2 more processes: {equal[1]}, {equal[2]}\n" in text
    assert len(re.findall(r"^Process ", text, re.M)) == 5 and "\nNot read: " in text


@pytest.mark.full
def test_the_requests_that_wait_in_nginxs_workers(box):
    with Nginx(box) as server:
        server.start()
        server.start_load(60, "/slow?seconds=60")

        def waiting():
            children = dump(box, server.master, "--coroutines")["children"]
            assert {child["pid"] for child in children} == set(server.workers())
            return sum(group["count"] for child in children for group in child["coroutines"]
                       if "wait_for_stock" in " ".join(names(group)))
        wait_until(lambda: waiting() >= 32, "the requests")


@pytest.mark.full
def test_starmans_idle_workers_are_shown_once(box):
    server = box.start("starman", "--listen", f"127.0.0.1:{free_port()}", "--workers", 4,
                       box.examples / "perl/app.psgi")

    def text():
        return box.run(box.luasamp, "dump", server.pid, status=None).stdout
    wait_until(lambda: "The same in 3 more processes" in (now := text()) and
               now.count("CORE::accept") == 1, "the workers")
    for child in some(dump(box, server.pid)["children"]):
        assert "CORE::accept" in names(child["threads"][0])
