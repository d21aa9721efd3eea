"""Judging the programs of tests/scripts/labels, whose function as_X runs under the route X."""
from harness import some
from profiles import function_of

ROUTES = {"main", "cart", "7", "none"}


def environment(box):
    return {"LUA_PATH": f"{box.modules}/?.lua;;", "PERL5LIB": box.modules}


def command(box, interpreter, *words):
    script = "routes.pl" if "perl" in str(interpreter).rpartition("/")[2] else "routes.lua"
    return interpreter, box.scripts / "labels" / script, *words


def value(stack, key):
    """That of the stack's root frame, or "none"."""
    return next((frame[len(key) + 2:-1] for frame in stack if frame.startswith(f"[{key} ")), "none")


def pairs(stacks, label_of=lambda stack: value(stack, "route")):
    """The route that the innermost such function should have, and the one that it has."""
    found = set()
    for stack in stacks:
        due = [route for frame in stack for route in ROUTES
               if function_of(frame).removeprefix("main::") == f"as_{route}"]
        if due:
            found.add((due[-1], label_of(stack)))
    return found


def assert_routes(profile, routes=frozenset(ROUTES)):
    assert pairs(profile.stacks) == {(route, route) for route in some(routes)}, profile
