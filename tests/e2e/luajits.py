"""The LuaJITs under test, and profiles of their scripts."""
import re

import conda
import needs
from profiles import Profile, function_of
from shares import TICK

DEBIAN = ["luajit", "luajit2"]
CONDA = ["luajit=2.1.1744318430", "luajit-openresty"]


def find(stage, package):
    """The path of an interpreter."""
    if package in CONDA:
        return conda.environment(package) / "bin/luajit"
    if not (stage / "hosts/luajit" / package).exists():
        needs.skip("luajit", package)
    return stage / "hosts/luajit" / package


def environment(box):
    return {"LUA_PATH": f"{box.scripts}/luajit/?.lua;;"}


def record(box, *command, options=()):
    """Gives the profile, which has the finished command as `run`."""
    run = box.run(box.luasamp, "record", *TICK, "-o", "out.folded", *options, "--", *command,
                  env=environment(box))
    profile = Profile.read(box.dir / "out.folded", run.stderr)
    profile.run = run
    return profile


def write_job(box, text):
    """Writes job.lua, whose lines are those of the text, and which can call `busy`."""
    return box.write("job.lua", 'local busy = require("busy") ' + text.lstrip("\n")).name


def record_text(box, text, *flags, options=()):
    return record(box, "luajit", *flags, write_job(box, text), options=options)


def calls(stack):
    """The Lua functions of a stack."""
    return tuple(function_of(frame) for frame in stack if re.search(r" \(.*:\d+\)$", frame))


def is_whole(stack):
    return not {"[unwind failed]", "[truncated]"} & set(stack)
