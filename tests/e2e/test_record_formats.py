"""Every format straight from `luasamp record`, and the manual page."""
import itertools
import json
import re
import subprocess

import pytest

import pprofs
from harness import BUILD, REPO, some
from needs import needs_speedscope
from profiles import Profile, function_of
from reporting import report, stacks_of
from viewers import pprof_top, speedscope_table, svg_titles

ODD_CHUNKS = r"""
local body = "local t = os.clock() + 0.2 while os.clock() < t do for i = 1, 1e4 do end end"
for _, name in ipairs({"a\nb", "a;b", "100%s", "</script>", "\xd6\xd0\xce\xc4", "c++ : 3"}) do
  load(body, "@" .. name)()
end
"""
ODD_FRAMES = {f"<main> ({name}:0)" for name in
              (r"a\x0ab", "a:b", "100%s", "</script>", r"\xd6\xd0\xce\xc4", "c++ : 3")}

TICKS = """
local function burn(seconds)
  local stop = os.clock() + seconds
  while os.clock() < stop do for i = 1, 1e4 do end end
end
local function usual() burn(0.2) end
local function slow() burn(0.3) end
usual() slow() usual()
"""


def record(box, script, name, *options):
    box.run(box.luasamp, "record", "-o", name, *options, "--", "lua5.4",
            box.write("job.lua", script).name)
    return box.dir / name


def test_odd_chunk_names_reach_pprof_and_xmllint(box):
    path = record(box, ODD_CHUNKS, "a.pb.gz")
    total = pprofs.decode(path.read_bytes()).total
    heading, rows = pprof_top(path, "-sample_index=samples")
    assert f"of {total} total" in heading and ODD_FRAMES <= set(rows)
    for name in ("a.folded", "a.bt", "a.svg"):
        report(box, "-o", name, path)
    assert ODD_FRAMES <= Profile.read(box.dir / "a.folded").frames()
    assert sum(stacks_of(box, "a.bt").values()) == total
    titles = svg_titles(box.dir / "a.svg")
    assert titles[0] == f"all ({total} samples, 100.00%)"
    assert ODD_FRAMES <= {title.rpartition(" (")[0] for title in titles}


@pytest.mark.full
@needs_speedscope
def test_odd_chunk_names_reach_speedscope(box, browser):
    rows = speedscope_table(browser, record(box, ODD_CHUNKS + TICKS, "a.json", "--max", 150))
    assert rows["lua5.4"][0] == "1.52s (100%)" and ODD_FRAMES <= set(rows)


def test_speedscope_keeps_time_order(box):
    document = json.loads(record(box, TICKS, "a.speedscope.json").read_text())
    names = [function_of(frame["name"]) for frame in document["shared"]["frames"]]
    (thread,) = (each for each in document["profiles"] if "not sampled" not in each["name"])
    ticks = [names[number] for sample in thread["samples"] for number in sample
             if names[number] in ("usual", "slow")]
    assert [name for name, _ in itertools.groupby(ticks)] == ["usual", "slow", "usual"]


def test_speedscope_has_a_profile_for_each_thread(box):
    box.write("job.lua", TICKS)
    box.run(box.luasamp, "record", "-o", "a.json", "--", "sh", "-c",
            "lua5.4 job.lua & lua5.4 job.lua; wait")
    names = [each["name"] for each in json.loads((box.dir / "a.json").read_text())["profiles"]]
    assert len({name for name in names if name.startswith("lua5.4 (pid ")}) == 2


def test_pprof_has_labels_and_lines_for_the_source_view(box):
    path = record(box, TICKS, "a.pb.gz", "--lines")
    labels = pprofs.decode(path.read_bytes()).samples[0].labels
    assert labels["thread"] == "lua5.4" and labels["pid"] == labels["tid"]
    assert "burn (job.lua:2) job.lua:4" in pprof_top(path, "-lines")[1]
    hottest = re.search(r"(\S+)% +\S+% +4    while os.clock", report(box, "--source", path).stdout)
    assert float(hottest[1]) > 80


def test_the_default_name_follows_the_format(box):
    box.run(box.luasamp, "record", "--format", "pprof", "--", "true")
    assert [re.sub(r"\d+", "N", path.name) for path in box.dir.iterdir()] == ["luasamp-N.pb.gz"]


def test_the_manual_page_has_every_command_and_option(box):
    page = (BUILD / "share/man/man1/luasamp.1").read_text()
    commands = re.findall(r"^  (\w+)  ", box.run(box.luasamp, "--help").stdout, re.M)
    assert "record" in commands
    options = set()
    for command in some(commands):
        assert f".It Cm {command}\n" in page
        usage = box.run(box.luasamp, command, "--help").stdout
        options.update(re.findall(r"^ +(?:-\w, )?-(-[\w-]+)", usage, re.M))
    assert "-lines" in options
    for option in some(options):
        assert re.search(rf"Fl {option}\s", page), f"-{option}"


def test_the_demo_ends_with_a_flame_graph(tmp_path):
    result = subprocess.run(["make", "-s", "demo-run", f"BUILD={BUILD}", f"DEMO={tmp_path}",
                             "DEMO_SECONDS=1"], cwd=REPO, capture_output=True, text=True)
    assert result.stdout.endswith(f"file://{tmp_path}/game.html\n"), result.stderr
    assert "pathfind (./ai.lua:" in (tmp_path / "game.html").read_text()
