"""The real programs on which a sample's cost is measured. Each runs for as long as a block lasts:

    with programs.running(box, "nginx", env) as pid:"""
import contextlib
import os
from pathlib import Path

from nginx import Nginx

ENDLESS = 2000  # rounds


def names():
    if not os.environ.get("SKYNET_DIR"):
        print("skynet is not measured: set SKYNET_DIR")
    return ["dkjson", "luacheck", "pod2text", "nginx"] + ["skynet"] * ("SKYNET_DIR" in os.environ)


def pod2text(box, rounds):
    manual = box.run("perl", "-MCPAN", "-e", "print $INC{'CPAN.pm'}").stdout
    return ["pod2text", *[manual, "/dev/null"] * rounds]


@contextlib.contextmanager
def running(box, name, env):
    """nginx runs as one process, since gperftools does not follow a fork."""
    if name == "nginx":
        with Nginx(box, workers=0, daemon=False) as server:
            server.start(env=env)
            with server.loaded():
                yield server.master
            server.stop()
        return
    if name == "skynet":
        folder, example = Path(os.environ["SKYNET_DIR"]).resolve(), box.examples / "skynet"
        command = [folder / "skynet", example / "config"]
        env = {"SKYNET_DIR": folder, "GAME_DIR": example, "GAME_SECONDS": ENDLESS, **env}
    elif name == "dkjson":
        command = ["lua5.4", box.hosts / "dkjson.lua", ENDLESS]
    elif name == "luacheck":
        # Not through its first line's `env`: gperftools' timer survives an exec, and may kill it.
        command = ["lua5.1", "/usr/bin/luacheck", "--no-config", "-qqq",
                   *["/usr/share/lua/5.1/luacheck"] * ENDLESS]
    else:
        command = pod2text(box, ENDLESS)
    process = box.start(*command, env=env)
    yield process.pid
    assert process.poll() is None, f"{name} has ended too soon: {process.stderr.read()}"
    process.kill()
    process.communicate()
