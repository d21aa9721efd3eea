"""The table by service, in reports and in the summary."""
import re

import pytest

import pprofs
from harness import some
from reporting import report, table

WORLD = """sk;[service gate];work;parse (g.lua:1) 500
sk;[service gate];work;route (g.lua:9);[sk+0x10] 100
sk;[service 大厅];work;enter (l.lua:1) 250
sk;thread_timer 100
sk;[not sampled] 50
"""


def services(text):
    """By name, in order: the share, the margin or None, the weight, and the hottest function."""
    body = re.search(r"^ *Service +Share .*Hottest function\n(.*?)\n\n", text, re.M | re.S)[1]
    rows = [re.fullmatch(r" *(.*?) +([\d.]+)% (±\S+)? *(\S+(?: \S+)?)(?:  (.*))?", line).groups()
            for line in body.splitlines()]
    return {name: (float(share), *rest) for name, share, *rest in rows}


def test_the_rows_add_up_and_leave_the_functions_alone(box):
    path = box.write("world.folded", WORLD)
    text = report(box, path).stdout
    rows = services(text)
    assert [(name, row[0], row[2], row[3]) for name, row in rows.items()] == [
        ("gate", 60, "600", "parse (g.lua:1)"), ("大厅", 25, "250", "enter (l.lua:1)"),
        ("[no service]", 10, "100", "thread_timer"), ("[not sampled]", 5, "50", None)]
    assert table(text) == table(text[:text.index("Service ")])
    by_service = report(box, "--by", "service", path).stdout
    assert f"60.0% {rows['gate'][1]}" in by_service and "Hottest function" not in by_service
    assert "Service" not in report(box, box.write("plain.folded", "lua;f (a.lua:1) 5\n")).stdout


def test_a_wait_is_charged_to_its_script_function(box):
    path = box.write("w.folded", "sk;[service db];query (d.lua:1);io.read;read 2000\n")
    assert services(report(box, "--mode", "offcpu", path).stdout) == {
        "db": (100, None, "2.0 ms", "query (d.lua:1)")}


def test_labels_of_a_thousand_services(box):
    path = box.write("many.pb", pprofs.encode([("samples", "count")], [
        (f"sk;f{number}", [number], {"service": f"s{number}"}) for number in range(1, 1001)]))
    rows = services(report(box, "--top", 3, path).stdout)
    assert list(rows) == ["s1000", "s999", "s998", "[997 more]"]
    assert rows["[997 more]"][3] == "f997" and sum(int(row[2]) for row in rows.values()) == 500500
    assert len(services(report(box, "--top", 0, path).stdout)) == 1000


@pytest.mark.full(but=["cpu"])
@pytest.mark.parametrize("mode", ["cpu", "wall", "alloc"])
def test_the_summary_agrees_with_the_report(box, mode):
    often = ["--alloc-interval", "1K"] if mode == "alloc" else []
    run = box.run(box.luasamp, "record", "--mode", mode, *often, "-F", 499, "-o", "s.pb.gz", "--",
                  box.hosts / "lua/services", box.scripts / "lua/service.lua", 100, "agent", "gate")
    rows = services(run.stderr)
    assert rows == services(report(box, "s.pb.gz").stdout)
    assert "agent" in rows
    assert sum(row[0] for row in some(rows.values())) == pytest.approx(100, abs=0.3)


def test_each_alternative_of_a_filter_may_be_a_bracketed_name(box):
    path = box.write("world.folded", WORLD)
    text = report(box, "--focus", "[service 大厅]|[not sampled]|^thread_(a|timer)$", path).stdout
    assert list(services(text)) == ["大厅", "[no service]", "[not sampled]"]
