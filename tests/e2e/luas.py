"""The PUC Lua interpreters that the tests run, and recording with them."""
import conda
from profiles import Profile

DEBIAN = ["lua5.1", "lua5.2", "lua5.3", "lua5.4"]
CONDA = ["5.4.8", "5.5"]


def find(name):
    return name if name in DEBIAN else conda.environment(f"lua={name}") / "bin/lua"


def record(box, *command, options=(), **how):
    """The profile, with the program's output as `out` and luasamp's messages as `said`."""
    result = box.run(box.luasamp, "record", "-F", 499, "-o", "lua.folded", *options, "--", *command,
                     **how)
    profile = Profile.read(box.dir / "lua.folded", result.stderr)
    profile.out = result.stdout
    return profile


def shapes(box, interpreter, *cases, seconds=0.25, **how):
    prefix = interpreter if isinstance(interpreter, list) else [interpreter]
    profile = record(box, *prefix, box.scripts / "lua/shapes.lua", seconds, *cases, **how)
    assert profile.out == "done\n"
    return profile
