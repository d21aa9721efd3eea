"""A Lua function gets its name from a source file only if that file is the running code."""
import os
import re
import time

import pytest

import luas
from attaching import attach, let_run
from harness import some
from profiles import Profile, function_of
from shares import FAST, assert_true_shares, seconds_at, truths

every_vm = pytest.mark.parametrize("vm", [*luas.DEBIAN, "5.5", "luajit"])
SPIN = "local stop = os.clock() + 0.04 while os.clock() < stop do for i = 1, 1e4 do end end"
DOUBT = "is not known to be the code that runs"


def interpreter(vm):
    return vm if vm == "luajit" else luas.find(vm)


def names_in(frames, file):
    """Of the functions that begin on line 2."""
    return {function_of(frame) for frame in frames if frame.endswith(f"{file}:2)")}


# A module whose function begins on line 2, and which returns something to call. Then the function's
# name in the source, and its name without one.
FORMS = {
    "upvalue": ("\nlocal function NAME()\nBODY end\nreturn function() NAME() end", "NAME", "NAME"),
    "declared": ("return function()\nlocal function NAME()\nBODY end\npcall(NAME) end",
                 "NAME", "NAME"),
    "global": ("\nfunction NAME()\nBODY end\nreturn NAME", "NAME", "NAME"),
    "handler": ("local CMD = {}\nfunction CMD.NAME()\nBODY end\n"
                "return function() local _, f = next(CMD) f() end", "CMD.NAME", "CMD.NAME"),
    "table": ("local NAME = {}\nfunction NAME.move()\nBODY end\n"
              "return function() local _, f = next(NAME) f() end", "NAME.move", "NAME.move"),
    "method": ("local C = {} C.__index = C\nfunction C:NAME()\nBODY end\n"
               "return function() setmetatable({}, C):NAME() end", "C:NAME", "C:NAME"),
    "module": ("local M = {} package.loaded.shop = M\nfunction M.NAME()\nBODY end\n"
               "return M.NAME", "M.NAME", "shop.NAME"),
    "constructor": ("local on = {\nNAME = function()\nBODY end }\n"
                    "return function() on.NAME() end", "NAME", "on.NAME"),
    "swapped": ("\nlocal function NAME()\nBODY end\nlocal function OTHER() end\n"
                "return function() NAME() OTHER() end", "NAME", "NAME"),
    "tail": ("local M = {} package.loaded.tail = M\nlocal function NAME()\nBODY end\n"
             "function M.run() return NAME() end\nreturn M.run", "NAME", "NAME"),
}


def module(form, name, other):
    return FORMS[form][0].replace("NAME", name).replace("OTHER", other).replace("BODY", SPIN)


def write_runner(box, loads, forever=False):
    """`loads` are Lua expressions for chunks. Their top levels are collected before the calls."""
    return box.write("run.lua", f"""
        local calls = {{ {", ".join(load + "()" for load in loads)} }}
        collectgarbage()
        repeat for _, call in ipairs(calls) do call() end until {str(not forever).lower()}""")


@pytest.mark.full(but=["lua5.4", "luajit"])
@every_vm
def test_a_file_that_differs_in_a_name_alone_is_not_believed(box, vm):
    """No file changes here: the program loads other text under the file's name."""
    for form in FORMS:
        box.write(f"{form}.lua", module(form, "never_ran", "grind"))
    runner = write_runner(box, [
        f"(loadstring or load)([[\n{module(form, 'grind', 'never_ran')}]], '@{form}.lua')"
        for form in FORMS])
    profile = luas.record(box, interpreter(vm), runner, options=FAST)
    assert {form: names_in(profile.frames(), f"{form}.lua") for form in FORMS} == \
        {form: {unaided.replace("NAME", "grind")} for form, (_, _, unaided) in FORMS.items()}
    assert DOUBT in profile.said


@pytest.mark.full(but=["lua5.4-signal"])
@pytest.mark.parametrize("engine", ["signal", "ptrace"])
@every_vm
def test_the_same_code_keeps_its_names_whatever_its_timestamps(box, vm, engine):
    files = [box.write(f"{form}.lua", module(form, "grind", "idle")) for form in FORMS]
    runner = write_runner(box, [f"loadfile('{file.name}')" for file in files], forever=True)
    target = box.start(interpreter(vm), runner)
    let_run(target.pid, 0.05)
    for file in files:
        file.chmod(0o444)
        os.utime(file)
    profile = attach(box, target.pid, "--engine", engine, "-F", 250, "--max", 200)
    assert {form: names_in(profile.frames(), f"{form}.lua") for form in FORMS} == \
        {form: {name.replace("NAME", "grind")} for form, (_, name, _) in FORMS.items()}
    assert DOUBT not in profile.said


def rolled_back(box, vm, text, way):
    """The name that `dump` gives, after `current` has gone back to an older release."""
    for release, name in ("old", "never_ran"), ("new", "grind"):
        (box.dir / release).mkdir()
        box.write(f"{release}/app.lua", text.replace("NAME", name))
    current = box.dir / "current"
    current.symlink_to("new") if way == "link" else (box.dir / "new").rename(current)
    target = box.start(interpreter(vm), current / "app.lua")
    let_run(target.pid, 0.05)
    if way in ("link", "folder"):
        current.rename(box.dir / "retired")
        current.symlink_to("old") if way == "link" else (box.dir / "old").rename(current)
    elif way == "file":
        (box.dir / "old/app.lua").rename(current / "app.lua")
    return re.search(r"(\S+) \(\S+app.lua:2\)", box.run(box.luasamp, "dump", target.pid).stdout)[1]


@pytest.mark.full(but=["lua5.1", "luajit"])
@every_vm
def test_a_rolled_back_link(box, vm):
    text = "\nlocal function NAME() while true do end end\ncoroutine.wrap(NAME)()"
    assert rolled_back(box, vm, text, "link") == "grind"


@pytest.mark.parametrize("way, name", [
    ("none", "grind"), ("link", "<anonymous>"), ("folder", "<anonymous>"), ("file", "<anonymous>")])
def test_a_name_of_which_the_vm_keeps_no_trace(box, way, name):
    text = "\nlocal function NAME() while true do end end\nreturn NAME()"
    assert rolled_back(box, "lua5.4", text, way) == name


@pytest.mark.parametrize("edit", [("count", "total"), ("clock", "time"), ("end --", "\nend --")],
                         ids=["local", "constant", "length"])
def test_a_file_with_another_body_is_not_believed(box, edit):
    text = f"\nlocal function never_ran() local count\n{SPIN}\nend --\nreturn never_ran"
    box.write("app.lua", text.replace(*edit))
    runner = write_runner(box, [f"load([[\n{text.replace('never_ran', 'grind')}]], '@app.lua')"])
    frames = luas.record(box, "lua5.4", runner, options=FAST).frames()
    assert names_in(frames, "app.lua") == {"call"}


RELOADS = """
local spent, names = { alpha = 0, omega = 0 }, { "alpha", "omega" }
local text = "local M = %s\\nfunction M.%s(stop)\\n"
  .. "while os.clock() < stop do for i = 1, 3e5 do end end\\nend\\nreturn M"
repeat
  for _, name in ipairs(names) do
    if arg[2] == "in place" and package.loaded.rules then
      package.loaded.rules.alpha, package.loaded.rules.omega = nil, nil
    else
      package.loaded.rules = nil
    end
    collectgarbage()
    package.loaded.rules =
      (loadstring or load)(text:format("package.loaded.rules or {}", name), "@rules.lua")()
    local began = os.clock()
    package.loaded.rules[name](began + math.random() / 50)
    spent[name] = spent[name] + os.clock() - began
  end
until os.clock() > tonumber(arg[1])
for name, seconds in pairs(spent) do
  print(("TRUTH rules.%s %f"):format(name, 100 * seconds / os.clock()))
end
"""


@pytest.mark.full(but=["lua5.4-anew-signal"])
@pytest.mark.parametrize("way, engine", [
    ("anew", "signal"), ("in place", "signal"), ("anew", "ptrace")])
@every_vm
def test_reloaded_functions_that_differ_in_name_alone_stay_two(box, vm, way, engine):
    """Each takes the memory that the other has left."""
    def record():
        profile = luas.record(box, interpreter(vm), box.write("reload.lua", RELOADS),
                              seconds_at(FAST), way, options=[*FAST, "--engine", engine])
        return profile, truths(profile.out)
    assert_true_shares(record)


def assert_cut_apart(names):
    left, right = sorted(names, key=lambda name: name.endswith("Right"))
    assert left.endswith("Left") and right.endswith("Right")
    assert all(re.search(r"\w\.\.\.#[0-9a-f]{8}\.\.\.\w", name) for name in some(names))


@pytest.mark.full(but=["luajit"])
@every_vm
def test_long_lua_names_stay_apart_and_show_their_cut(box, vm):
    long, ends = "x" * 1500, ("Left", "Right")
    box.write("long.lua", "local M = {}\n" + "".join(
        f"function M.{long}{end}()\n{SPIN} end M.{long}{end}()\n"
        f"(loadstring or load)('\\nfunction {long}{end}() {SPIN} end {long}{end}()', '=text')();\n"
        f"(loadstring or load)('{SPIN}', '@{long}{end}')();\n".replace("()\n(", "();\n(")
        for end in ends))
    profile = luas.record(box, interpreter(vm), "long.lua", options=FAST)
    frames = profile.frames()
    assert_cut_apart({function_of(frame) for frame in frames if frame.startswith("M.")})
    assert_cut_apart(names_in(frames, "text"))
    assert_cut_apart({frame[:-3] for frame in frames if frame.startswith("<main> (xxx")})
    assert DOUBT not in profile.said


def test_long_perl_names_stay_apart_and_are_the_same_in_every_run(box):
    box.write("long.pl", """use Sub::Util 'set_subname';
        for my $end (qw(Left Right)) {
            my $spin = 'my $stop = (times)[0] + 0.04; 1 while (times)[0] < $stop;';
            set_subname('Types::' . 'x' x 800 . $end, eval "sub { $spin }")->();
            set_subname('P' x 400 . $end . 'P' x 400 . '::run', eval "sub { $spin }")->();
            (eval qq{#line 1 "${\\ ('f' x 1500)}$end"\\nsub { $spin }})->();
        }""")

    def record():
        out = box.run(box.luasamp, "record", *FAST, "-f", "--", "perl", "long.pl").stdout
        return {frame for frame in Profile.parse(out).frames() if "...#" in frame}
    frames = record()
    assert_cut_apart({function_of(frame) for frame in frames if frame.startswith("Types::")})
    assert len({frame for frame in frames if frame.startswith("PPP")}) == 2
    assert_cut_apart({frame[:-3] for frame in frames if "(fff" in frame})
    assert record() == frames


@pytest.mark.full(but=["lua5.4-out.pb.gz"])
@pytest.mark.parametrize("output", ["out.pb.gz", "out.folded"])
@pytest.mark.parametrize("program, text", [
    ("lua5.4", f"local function grind()\n{SPIN}\nend\ngrind()\n"),
    ("perl", "sub grind {\n1 while (times)[0] < 0.05;\n}\ngrind();\n")], ids=["lua5.4", "perl"])
def test_a_listing_says_when_its_file_is_not_the_one_that_ran(box, program, text, output):
    def listing(source, age):
        os.utime(box.write("app", source), (time.time() - age,) * 2)
        return box.run(box.luasamp, "report", "--source", output).stdout
    box.write("app", text)
    box.run(box.luasamp, "record", *FAST, "--lines", "-o", output, "--", program, "app")
    assert "grind" in listing(text, 1000) and "may not be" not in listing(text, 1000)
    assert re.search("may not be the file that ran: it does not define (main::)?grind",
                     listing(text.replace("grind", "never_ran"), 1000))
    assert "it ends at line 1" in listing("grind\n", 1000)
    assert ("after the recording began" in listing(text, -10)) == (output == "out.pb.gz")
