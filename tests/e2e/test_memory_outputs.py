"""Several modes in one file, page and push; heap sizes; and the options of memory profiles."""
import re

import pytest
from selenium.webdriver.common.by import By

import pprofs
import viewers
from harness import some, wait_until
from memories import bytes_in, read, work
from pyroscope import LEGACY, PUSH_API, Pyroscope
from reporting import report

ALL = ("--mode", "cpu,alloc,live", "--alloc-interval", "16K", "-F", 999)


def record(box, *options):
    return box.run(box.luasamp, "record", *options, "--", *work(box, "lua5.4", "leak", 100000))


def test_one_pprof_file_holds_every_mode(box):
    run = record(box, *ALL)
    path, = box.dir.glob("luasamp-*.pb.gz")
    profile = pprofs.decode(path.read_bytes())
    assert [kind for kind, _ in profile.types] == [
        "samples", "cpu", "alloc_objects", "alloc_space", "inuse_objects", "inuse_space"]
    for mode, title in [("cpu", "CPU"), ("alloc", "Allocation"), ("live", "Live memory")]:
        text = report(box, "--mode", mode, path).stdout
        assert text.startswith(f"{title} profile: ") and " ±" in text and "heap_size" not in text
    assert report(box, path).stdout.startswith("CPU profile")
    assert "[table]" not in read(box, "cpu", path).frames()
    objects = read(box, "inuse_objects", path).through("leak").total
    assert objects == pytest.approx(2 * 100000, rel=0.3)  # a table and its array
    assert b"leak (" in viewers.pprof("-sample_index=inuse_space", "-top", path)
    last = re.search(r"Lua heap of\n.* (\S+) MB +1  lua5.4, pid \d+\n", report(box, path).stdout)
    assert last[0] in run.stderr and float(last[1]) * 2**20 > bytes_in(run.stdout)


@pytest.mark.parametrize("way", ["recorded", pytest.param("converted", marks=pytest.mark.full)])
def test_one_page_holds_every_mode(box, browser, way):
    record(box, *ALL, "-o", "all.html" if way == "recorded" else "all.pb.gz")
    if way == "converted":
        report(box, "-o", "all.html", "all.pb.gz")
    browser.get((box.dir / "all.html").as_uri())

    def text(selector):
        return browser.execute_script(f"return document.querySelector('{selector}')?.textContent")
    assert text("#notes").startswith("CPU profile")
    browser.find_element(By.XPATH, "//button[.='Live memory']").click()
    wait_until(lambda: (text("#notes") or "").startswith("Live memory profile"), "the other mode")
    assert "leak (" in text("#graph") and text("#modes [aria-pressed=true]") == "Live memory"


@pytest.mark.parametrize("route", [PUSH_API, pytest.param(LEGACY, marks=pytest.mark.full)])
def test_one_push_has_pyroscope_s_own_types(box, route):
    with Pyroscope(routes=[route]) as server:
        record(box, *ALL, "--push", server.url)
    found = {(profile.series["__name__"], tuple(profile.types), profile.period_type)
             for profile in server.profiles}
    assert found == {
        ("process_cpu", (("samples", "count"), ("cpu", "nanoseconds")), ("cpu", "nanoseconds")),
        *(("memory", ((f"{kind}_objects", "count"), (f"{kind}_space", "bytes")), ("space", "bytes"))
          for kind in ("alloc", "inuse"))}
    for profile in some(server.profiles):
        assert profile.series["__delta__"] == "false" and min(profile.samples[0].values) > 0


def test_folded_counts_are_bytes_that_diff_can_compare(box):
    record(box, "--mode", "alloc", "-o", "a.folded")
    assert "`--mode live` or `--mode alloc` compares" in \
        box.run(box.luasamp, "diff", "a.folded", "a.folded").stdout
    box.write("old", "p;cache 1048576\np;fixed 3145728\n")
    box.write("new", "p;cache 5242880\np;fixed 3145728\n")
    text = box.run(box.luasamp, "diff", "--mode", "live", "old", "new").stdout
    assert re.search(r"Function\n +1.0 MB +5.0 MB +\+4.0 MB .* cache\n +3.0 MB +3.0 MB +0 B ", text)
    assert "cache (5.0 MB, 62.50%; was 1.0 MB)" in \
        box.run(box.luasamp, "diff", "--mode", "live", "--format", "svg", "old", "new").stdout


@pytest.mark.parametrize("mode", ["cpu", pytest.param("live", marks=pytest.mark.full)])
def test_top_and_the_summary_show_each_service_s_heap(box, mode):
    server = (box.hosts / "lua/services", box.scripts / "lua/service.lua", 150, "agent", "gate")
    for command, stream in [(("top", "--mode", mode), "stdout"),
                            (("record", "--mode", "alloc"), "stderr")]:
        text = getattr(box.run(box.luasamp, *command, "--", *server), stream)
        assert set(re.findall(r"\d KB +1  service (\w+)\n", text)) == {"agent", "gate"}, text


@pytest.mark.parametrize("words, status, message", [
    (["--mode", "cpu,offcpu"], 2, "cannot have both cpu and offcpu: wall has"),
    (["--mode", "alloc,"], 2, "--mode needs one of cpu, offcpu, wall, await, alloc, live; not ''"),
    (["--malloc"], 2, "--malloc and --alloc-interval go with --mode alloc or live"),
    (["--mode", "live", "--engine", "ptrace"], 2, "cannot be sampled with --engine ptrace"),
    (["--mode", "live", "--alloc-interval", "2G"], 2, "needs a size from 1 to 1.0 GB"),
    (["--mode", "live", "--alloc-interval", "64Q"], 2, "such as 64K, not '64Q'"),
    (["--mode", "cpu,live", "-o", "x.svg"], 1, "svg holds one mode; for several, write .pb.gz"),
])
def test_what_cannot_be_done_is_refused_before_the_program_runs(box, words, status, message):
    run = box.run(box.luasamp, "record", *words, "--", "echo", "ran", status=status)
    assert message in run.stderr and not run.stdout
