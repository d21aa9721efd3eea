"""What the hooks add to a lua_pcall: while recording, while timing calls, and after detaching.

The host calls an empty function through its import slot and by the function's own address, in
turns, and gives the median difference."""
import subprocess

import benching
from beside import Recorded, start_beside
from harness import PATIENCE

TARGET_NS = 10


def show(what, output, is_hooked=True):
    hooked, direct, added = output.split("\n")[0].split()
    assert int(hooked) == is_hooked, f"{what}: the slot is not as it should be"
    print(f"{what:<32} {float(added):+7.1f} ns on a call of {float(direct):.0f} ns", flush=True)
    return float(added)


def after_detaching(box, program):
    host = box.start(program, "wait", stdin=subprocess.PIPE)
    host.stdout.readline()
    box.run(box.luasamp, "latency", "-t", 0.1, "-p", host.pid, status=None)
    return host.communicate("\n", timeout=PATIENCE)[0]


def beside_a_recording(box, program):
    first = Recorded(box, "preloaded", program, "wait", stdin=subprocess.PIPE)
    first.process.stdout.readline()
    start_beside(box, first.pid, "latency")
    first.process.stdin.write("\n")
    return first.finish()[0]


def hooks(box):
    program = box.hosts / "latency/hook_cost"
    show("no luasamp", box.run(program).stdout, is_hooked=False)
    costs = [show("luasamp record", box.run(box.luasamp, "record", "--", program).stdout),
             show("after luasamp latency -p", after_detaching(box, program))]
    show("luasamp latency", box.run(box.luasamp, "latency", "--", program).stdout)
    show("latency -p, beside a recording", beside_a_recording(box, program))
    print(f"target: at most {TARGET_NS} ns a call, unless calls are being timed")
    return max(costs) <= TARGET_NS


if __name__ == "__main__":
    benching.main(hooks)
