"""What `--every 10 --stall 100` adds to a plain recording, in points of the server's CPU time.

Throughput cannot show a tenth of a point, so the parts are measured: the sidecar's CPU time, and
the hooks' cost for each entry times the number of entries."""
import os
import re
import statistics
import time
from pathlib import Path

import benching
from benching import process_seconds
from harness import wait_until
from nginx import Nginx

SECONDS, ROUNDS = 20, 5
TARGET = 0.1
PLAIN = {"LUASAMP_OUTPUT": "plain.pb.gz"}
WATCHING = {"LUASAMP_OUTPUT": "%t.pb.gz", "LUASAMP_EVERY": 10, "LUASAMP_STALL": 100}


def hook_nanoseconds(box):
    def added(variables):
        return statistics.median(float(box.run_preloaded(
            box.hosts / "latency/hook_cost",
            env={"LD_PRELOAD": box.library, **variables}).stdout.split()[2]) for _ in range(5))
    return added(WATCHING) - added(PLAIN)


def measure(box, pids, action):
    """What the action gives, and the CPU seconds of the sidecar and the server meanwhile."""
    def clocks():
        return [sum(map(process_seconds, group)) for group in (box.sidecars(), pids)]
    before = clocks()
    result = action()
    return result, *(now - then for now, then in zip(clocks(), before))


def compare(box, name, run):
    """`run` takes variables and an action on the server's id, and gives what `measure` does."""
    def idle(pid):
        time.sleep(SECONDS)

    def count_calls(pid):
        text = box.run(box.luasamp, "latency", "-t", 2, "-p", pid).stdout
        return int(re.match(r"\d+", text)[0])

    def sidecar_share(variables):
        _, sidecar, server = run({"LD_PRELOAD": box.library, **variables}, idle)
        wait_until(lambda: not box.sidecars(), "the sidecar to end")
        return 100 * sidecar / server
    rises = sorted(sidecar_share(WATCHING) - sidecar_share(PLAIN) for _ in range(ROUNDS))
    calls, _, busy = run({}, count_calls)
    nanoseconds = hook_nanoseconds(box)
    hooks = 100 * nanoseconds * 1e-9 * calls / busy
    added = statistics.median(rises) + hooks
    print(f"{name}: sidecar {statistics.median(rises):+.3f} points (median of {ROUNDS}, from "
          f"{rises[0]:+.3f} to {rises[-1]:+.3f}); hooks {hooks:+.3f} ({calls / busy:.0f} calls a "
          f"CPU second, {nanoseconds:.1f} ns each); in all {added:+.3f} (target: {TARGET})")
    return added <= TARGET


def nginx(box):
    def run(env, action):
        with Nginx(box) as server:
            server.start(env=env)
            with server.loaded():
                time.sleep(3)
                result = measure(box, server.workers(), lambda: action(server.master))
            server.stop()
        return result
    return compare(box, "nginx", run)


def skynet(box):
    if not os.environ.get("SKYNET_DIR"):
        print("skynet was not measured: set SKYNET_DIR")
        return False
    folder, example = Path(os.environ["SKYNET_DIR"]).resolve(), box.examples / "skynet"

    def run(env, action):
        server = box.start(folder / "skynet", example / "config", env={
            "SKYNET_DIR": folder, "GAME_DIR": example, "GAME_SECONDS": 1000, **env})
        time.sleep(3)
        result = measure(box, [server.pid], lambda: action(server.pid))
        server.kill()
        server.wait()
        return result
    return compare(box, "skynet", run)


if __name__ == "__main__":
    benching.main(nginx, skynet)
