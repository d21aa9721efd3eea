"""The LuaJITs under test, and profiles of their scripts."""
import fcntl
import os
import re
import subprocess

import conda
import needs
from harness import CACHE, REPO
from profiles import Profile, function_of
from shares import TICK, assert_at_least

DEBIAN = ["luajit", "luajit2"]
CONDA = ["luajit=2.1.1744318430", "luajit-openresty"]
NARROW = ["luajittex"]  # without GC64
# Paths, as of a fork that has no package.
EXTRA = [f"luajit:{path}" for path in os.environ.get("LUASAMP_TEST_LUAJITS", "").split()]
EVERY = DEBIAN + CONDA + NARROW + EXTRA
TARANTOOLS = ["bookworm", "trixie"]


def unpacked(package, program, release):
    """A program of that Debian release, which is made to run with the libraries of its own."""
    root = CACHE / "amd64" / f"{program}-{release}"
    path, libraries = root / "usr/bin" / program, root / "usr/lib/x86_64-linux-gnu"
    with open(CACHE / "luajits.lock", "a") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        if not (root / "patched").exists():
            subprocess.run([REPO / "tests/arm64/unpack", root, package], check=True,
                           env={**os.environ, "DEBIAN_ARCH": "amd64", "DEBIAN_RELEASE": release})
            subprocess.run(["patchelf", "--force-rpath", "--set-rpath", libraries,
                            "--set-interpreter", libraries / "ld-linux-x86-64.so.2", path],
                           check=True)
            (root / "patched").touch()
    return path


def tarantool(release=TARANTOOLS[0]):
    return unpacked("tarantool", "tarantool", release)


def _luajittex(stage):
    """Behind a script that takes luajit's -jon and -joff."""
    path = stage / "luajittex"
    if not path.exists():
        program = unpacked("texlive-binaries", "luajittex", "bookworm")
        path.write_text(f"""#!/bin/sh
jit=--jiton
case $1 in -jon) shift ;; -joff) jit= && shift ;; esac
exec {program} $jit --luaonly "$@"
""")
        path.chmod(0o755)
    return path


def find(stage, package):
    """The path of an interpreter."""
    if package in EXTRA:
        return package.removeprefix("luajit:")
    if package in NARROW:
        return _luajittex(stage)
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


def assert_states(profile, foreign_percent):
    """Of luajit/states.lua. The percentage is that of an interpreted FFI call in its callee."""
    for percent, work, *frames in [
        (90, "foreign_from_trace", "adler32_z"),
        (foreign_percent, "foreign_from_interpreter", "cdata:__call", "adler32_z"),
        (95, "library", "string.gsub"),
        (95, "scheduler", "coroutine.resume", "[coroutine]", "worker", "compiled"),
    ]:
        part = profile.through(work)
        assert_at_least(part.through(work, *frames), part, percent)
    for frames in [("interpreted", "math.floor"), ("callbacks", "table.sort", "ascending"),
                   ("garbage", "[gc]"), ("compiler", "[jit compiler]")]:
        assert profile.through(*frames).total, frames
    assert not profile.through("compiled").where(lambda stack: calls(stack)[-1] != "compiled").total
