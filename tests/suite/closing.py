"""The closing lines of a run: what it did not test, how to test that, and the known faults."""
import collections
import textwrap

import pytest

left_out = set()


def pytest_deselected(items):
    left_out.update(item.nodeid for item in items
                    if item.get_closest_marker("full") and item.config.option.markexpr)


def pytest_sessionfinish(session):
    """Tests are collected in the workers, and reported by the process that started them."""
    if hasattr(session.config, "workeroutput"):
        session.config.workeroutput["left_out"] = list(left_out)


@pytest.hookimpl(optionalhook=True)
def pytest_testnodedown(node):
    left_out.update(getattr(node, "workeroutput", {}).get("left_out", []))


def write_counted(terminal, heading, reasons):
    counts = collections.Counter(reasons)
    if counts:
        terminal.section(heading, yellow=True, bold=True)
    for reason, count in counts.items():
        terminal.line(textwrap.fill(f"{count:4} test{'s' if count > 1 else ' '}  {reason}", 100,
                                    subsequent_indent=" " * 12, break_on_hyphens=False))


@pytest.hookimpl(trylast=True)
def pytest_terminal_summary(terminalreporter):
    stats = terminalreporter.stats
    write_counted(terminalreporter, "known faults",
                  sorted(report.wasxfail.removeprefix("reason: ")
                         for report in stats.get("xfailed", [])))
    skips = sorted(report.longrepr[2].removeprefix("Skipped: ")
                   for report in stats.get("skipped", []))
    skips.sort(key=lambda reason: "skynet" not in reason)
    write_counted(terminalreporter, "NOT TESTED", skips + len(left_out) * [
        "Every version, the whole hazard matrix and the long soak: run `make test-full`."])
