"""The programs that the tests of waits run: tests/scripts/await.lua and the examples."""
import os
import shutil

import luajits
import luas
from harness import PATIENCE
from nginx import Nginx

EVERY_LUA = luas.DEBIAN + luas.CONDA + luajits.EVERY


def interpreter(box, name):
    return luajits.find(box.stage, name) if name.startswith("luajit") else luas.find(name)


def start_case(box, name, case, *prefix, **how):
    process = box.start(*prefix, interpreter(box, name), box.scripts / "await.lua", case, **how)
    assert process.stdout.readline() == "ready\n", process.stderr.read()
    return process


def stop_case(box, process):
    """Gives what was said on stderr."""
    box.write("stop", "")
    out, said = process.communicate(timeout=PATIENCE)
    (box.dir / "stop").unlink()
    assert (process.returncode, out) == (0, ""), said
    return said


def start_queue(box, *prefix, seconds=PATIENCE, start=None):
    """Real skynet, with players who queue on `scene`; or with another first service, in the box."""
    skynet, config = os.environ["SKYNET_DIR"], box.examples / "skynet/config.queue"
    if start:
        config = box.write("config", (box.examples / "skynet/config").read_text()
                           .replace('"game"', f'"{start}"'))
    process = box.start(*prefix, f"{skynet}/skynet", config,
                        env={"SKYNET_DIR": skynet, "GAME_SECONDS": seconds,
                             "GAME_DIR": box.dir if start else box.examples / "skynet"})
    assert any("KILL self" in line for line in process.stdout), process.stderr.read()
    return process


class Checkout(Nginx):
    """/quote waits for a slow upstream in ask_price; /in_stock ends in ngx.exit."""

    def __init__(self, box, setting=""):
        super().__init__(box)
        shutil.copy(box.examples / "nginx/checkout.lua", box.dir)
        box.write("nginx.conf", (box.examples / "nginx/checkout.conf").read_text()
                  .replace(":8080", f":{self.port}")
                  .replace("access_log off;", f"access_log off; {setting}")
                  .replace("location /quote {",
                           "location /orders { return 200; } location /quote {"))
