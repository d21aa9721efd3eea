"""`luasamp latency` on calls that never end, and on why a slow call was slow."""
import os
import re
import signal
from pathlib import Path

import pytest

from harness import PATIENCE, wait_until
from outside import start_situation
from test_latency import attach, demand, detach, host_command, seconds, start_on_demand

NOT_ENDED = r"([\d.]+ [num]?s)  pcall (\S+) .*\n.*in pid (\d+); had not ended\n((?: {12}.*\n)*)"


def cpu_seconds(pid):
    return int(Path(f"/proc/{pid}/schedstat").read_text().split()[0]) / 1e9


def begin(host, case):
    host.stdin.write(case + "\n")
    host.stdin.flush()
    assert host.stdout.readline() == case + "\n"


def let_spin(host):
    goal = cpu_seconds(host.pid) + 0.3
    wait_until(lambda: cpu_seconds(host.pid) > goal, "the host to spin")


@pytest.mark.full(but=["lua5.4-detached"])
@pytest.mark.parametrize("ending", ["detached", "killed"])
@pytest.mark.parametrize("library", ["lua5.4", "luajit-5.1"])
def test_a_call_that_spins_for_ever_comes_first(box, library, ending):
    host = start_on_demand(box, library)
    agent = attach(box, host.pid, "latency")
    begin(host, "spinning")
    let_spin(host)
    if ending == "killed":
        host.kill()
    text = detach(agent) if ending == "detached" else agent.communicate(timeout=PATIENCE)[0]
    assert text.startswith("100 calls of lua_pcall and lua_resume\n1 more had not ended\n")
    (lasted, name, pid, inside), = re.findall(NOT_ENDED, text)
    assert (name, int(pid)) == ("spin", host.pid) and seconds(lasted) > 0.2
    assert "burn (" in inside and "blocked" not in inside


def test_a_call_that_blocks_for_ever_and_the_advice_on_it(box):
    agent = box.start(box.luasamp, "latency", "-t", 0.5, "-o", "report", "--",
                      *host_command(box, "lua5.4", "hanging"))
    assert agent.stdout.readline() == "hanging\n"
    text = wait_until((box.dir / "report").read_text, "the report")
    (_, name, _, inside), = re.findall(NOT_ENDED, text)
    assert text.startswith("0 calls") and name == "dispatch"
    advice = re.search(r"`luasamp (.*)`", inside)[1]
    assert "hang (" in box.run(box.luasamp, *advice.split()).stdout


@pytest.mark.full
def test_a_call_in_which_the_program_exits(box):
    text = box.run(box.luasamp, "latency", "--", *host_command(box, "lua5.4", "exiting")).stdout
    (lasted, _, _, inside), = re.findall(NOT_ENDED, text)
    assert seconds(lasted) > 0.1 and "burn (" in inside


@pytest.mark.full
@pytest.mark.parametrize("library, case", [("lua5.4", "jumps"), ("lua5.4-c++", "jumps"),
                                           ("luajit-5.1", "outcomes"), ("lua5.4", "flood")])
def test_no_call_that_ended_is_said_to_go_on(box, library, case):
    host = start_on_demand(box, library)
    agent = attach(box, host.pid, "latency", "-F", 500)
    demand(host, case)
    demand(host, "pause")
    text = detach(agent)
    assert "The slowest calls" in text and "not ended" not in text


@pytest.mark.full
def test_a_call_that_was_spinning_before_the_attachment(box):
    host = start_on_demand(box, "lua5.4")
    begin(host, "retrying")
    agent = attach(box, host.pid, "latency")
    let_spin(host)
    text = detach(agent)
    assert re.search(r"began before attaching:\n.* of CPU time in pid \d+\n.*burn \(", text), text


def test_a_computation_that_waits_for_its_turn_is_not_said_to_block(box):
    one_cpu = ("taskset", "-c", max(os.sched_getaffinity(0)))
    rivals = [box.start(*one_cpu, "sh", "-c", "echo; while :; do :; done") for _ in range(3)]
    for rival in rivals:
        rival.stdout.readline()
    # The scheduler shares a CPU between sessions first, and each of these has its own.
    text = box.run(box.luasamp, "latency", "--", *one_cpu,
                   *host_command(box, "lua5.4", "computing")).stdout
    for rival in rivals:
        rival.send_signal(signal.SIGKILL)
    ran = re.search(r"ran for (.*?); never blocked, but waited for a CPU", text)
    assert ran and seconds(ran[1]) >= 0.05 and "off the CPU" not in text, text


@pytest.mark.full
def test_the_advice_on_a_call_that_blocks(box):
    command = host_command(box, "lua5.4", "wrapped")
    text = box.run(box.luasamp, "latency", "--", *command).stdout
    advice = re.search(r"resume <anonymous> .*\n.*\n.*`luasamp (.*)`", text)[1]
    stacks = box.run(box.luasamp, *advice.split(), "-f", "--", *command).stdout
    assert re.search(r"cases.wrapped \(.*;host_sleep;", stacks)


def test_the_advice_for_a_process_that_cannot_be_injected_into(box):
    host = start_situation(box, "workers", "-static")
    said = box.run(box.luasamp, "latency", "-p", host.pid, status=1).stderr
    (advice,) = re.findall(r"`luasamp (.*?)`", said)
    assert said.count("--engine ptrace") == 1 and "times no call" in said
    assert box.run(box.luasamp, *advice.split(), "-f", "--max", 3, "-p", host.pid).stdout
