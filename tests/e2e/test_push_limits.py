"""--push against Pyroscope's limits and outages: no period is lost that could be delivered."""
import collections
import subprocess
import time

import pytest

import pprofs
from harness import PATIENCE, some, wait_until
from pyroscope import LEGACY, MIB, OUTAGE, PUSH_API, Pyroscope

SMALL = "p;small 7\n"


def wide(count, name_size):
    return "".join(f"p;f{number:0{name_size}} {number + 1}\n" for number in range(count))


def stacks(*texts):
    found = collections.Counter()
    for line in "".join(texts).splitlines():
        stack, count = line.rsplit(" ", 1)
        found[tuple(stack.split(";"))] += int(count)
    return found


def received(server):
    found = collections.Counter()
    for profile in server.profiles:
        for sample in profile.samples:
            found[sample.frames] += sample.values[0]
    return found


class Pusher:
    def __init__(self, box, url, *labels):
        self.box = box
        self.process = box.start(box.hosts / "push/pusher", url, *labels, stdin=subprocess.PIPE,
                                 env={"ASAN_OPTIONS": "detect_leaks=0"})

    def add(self, *periods, seconds=10):
        for content in some(periods):
            self.process.stdin.write(f"{self.box.write('period', content).name} {seconds}\n")
            self.process.stdin.flush()
            assert self.process.stdout.readline() == "queued\n"
            time.sleep(0.002)  # the server tells periods apart by their millisecond
        return self

    def finish(self, status=0):
        said, errors = self.process.communicate(timeout=PATIENCE)
        assert (self.process.returncode, errors) == (status, ""), said
        return said


@pytest.mark.full(but=["bytes"])
@pytest.mark.parametrize("large, route", [
    pytest.param(wide(2400, 900), "", id="bytes"),
    pytest.param(wide(2400, 900), LEGACY, id="bytes-legacy"),
    pytest.param(wide(32001, 1), "", id="stacks")])
def test_a_large_period_goes_in_parts_that_the_default_limits_let_through(box, large, route):
    with Pyroscope() as server:
        said = Pusher(box, server.url + route).add(large, SMALL).finish()
    assert received(server) == stacks(large, SMALL) and "pushed 2 profiles" in said
    assert {(request.status, request.path) for request in server.requests} \
        == {(200, route or PUSH_API)}


@pytest.mark.full
@pytest.mark.parametrize("limit", [{"burst": MIB // 8}, {"size": 100_000}, {"samples": 300},
                                   {"body": 8000}], ids=lambda limit: next(iter(limit)))
@pytest.mark.parametrize("route", ["", LEGACY])
def test_parts_shrink_to_fit_lower_limits(box, limit, route):
    large = wide(2000, 200)
    with Pyroscope(**limit) as server:
        Pusher(box, server.url + route).add(large, SMALL).finish()
    assert received(server) == stacks(large, SMALL)


@pytest.mark.full(but=[LEGACY])
@pytest.mark.parametrize("route", ["", LEGACY])
def test_an_outage_loses_nothing(box, route):
    with Pyroscope([(OUTAGE, {})]) as server:
        Pusher(box, server.url + route).add(SMALL).finish()
    assert [request.status for request in server.requests] == [422 if route else 503, 200]
    assert received(server) == stacks(SMALL)


@pytest.mark.full
def test_an_hour_of_periods_outlasts_an_outage(box):
    with Pyroscope(otherwise=OUTAGE) as server:
        pusher = Pusher(box, server.url).add(*[SMALL] * 360)
        server.otherwise = None
        assert "pushed 360 profiles" in pusher.finish()
    assert received(server) == stacks(SMALL * 360)


@pytest.mark.parametrize("route", ["", LEGACY])
def test_what_can_never_pass_is_dropped_with_the_reason(box, route):
    with Pyroscope(older=60) as server:
        pusher = Pusher(box, server.url + route, "long=" + "x" * 900)
        said = pusher.add("p;old 1\n", seconds=100).add(SMALL).finish(status=1)
    assert "dropped 1: HTTP 4" in said and "too old" in said
    assert received(server) == stacks(SMALL) and len(server.requests) == 2


@pytest.mark.full
def test_a_period_that_keeps_failing_holds_up_no_other(box):
    with Pyroscope(chokes_on=lambda profile: profile.total == 13) as server:
        pusher = Pusher(box, server.url).add("p;unlucky 13\n", SMALL, SMALL)
        wait_until(lambda: len(server.profiles) == 2, "the later periods")
        said = pusher.finish(status=1)
    assert said.count("will be tried again") == 1 and "pushed 2 profiles" in said


@pytest.mark.full
def test_a_gateway_that_loses_its_server_for_a_while(box):
    with Pyroscope([(None, {}), (404, {}), (401, {})]) as server:
        assert "pushed 2 profiles" in Pusher(box, server.url).add(SMALL, SMALL).finish()
    assert {request.path for request in server.requests} == {PUSH_API}


@pytest.mark.full
def test_the_end_waits_for_a_server_that_is_taking_the_backlog(box):
    large = wide(100, 100)
    with Pyroscope(burst=15_000, rate=15_000) as server:
        Pusher(box, server.url).add(*[large] * 9).finish()
    assert received(server) == stacks(large * 9)
    assert server.requests[-1].time - server.requests[0].time > 6


@pytest.mark.full
def test_the_queue_is_bounded(box):
    with Pyroscope(otherwise=503) as server:
        pusher = Pusher(box, server.url)
        pusher.process.stdin.write(f"{box.write('period', SMALL).name} 10\n" * 4100)
        said = pusher.finish(status=1)
    assert "dropped the oldest profile: the queue is full" in said


@pytest.mark.full(but=["404"])
@pytest.mark.parametrize("unknown", [(404, "no"), (403, "no"), (200, "<!DOCTYPE html>")],
                         ids=["404", "403", "home page"])
def test_a_server_with_only_the_older_route_gets_the_same_series(box, unknown):
    series = []
    for routes in ([PUSH_API], [LEGACY]):
        with Pyroscope(routes=routes, unknown_route=unknown) as server:
            Pusher(box, server.url, "env=a", "env=b").add(SMALL, SMALL).finish()
        assert received(server) == stacks(SMALL, SMALL)
        series.append((server.profiles[0].type, server.profiles[0].series))
    assert [request.path for request in server.requests] == [PUSH_API, LEGACY, LEGACY]
    assert series[0] == series[1] and series[0][1]["env"] == "b"


@pytest.mark.full
@pytest.mark.parametrize("path, route", [
    ("/", PUSH_API), (PUSH_API, PUSH_API), ("/behind", "/behind" + PUSH_API),
    ("/pyroscope/ingest/", "/pyroscope/ingest"), ("/pyroscope", "/pyroscope/ingest")])
def test_addresses(box, path, route):
    with Pyroscope(routes=[route]) as server:
        Pusher(box, server.url + path).add(SMALL).finish()
    assert received(server) == stacks(SMALL)


def test_a_period_longer_than_the_server_s_window_is_stamped_within_both(box):
    with Pyroscope() as server:
        Pusher(box, server.url).add(SMALL, seconds=7200).finish()
    assert received(server) == stacks(SMALL) and server.profiles[0].start_ns < time.time_ns()


def test_a_deep_stack_keeps_its_root_and_its_leaf(box):
    deep, fitting = (["p", *(f"f{n}" for n in range(depth - 1))] for depth in (3000, 1000))
    with Pyroscope() as server:
        Pusher(box, server.url).add(f"{';'.join(deep)} 5\n{';'.join(fitting)} 2\n").finish()
    assert received(server) == {(*deep[:500], "[truncated]", *deep[-499:]): 5, tuple(fitting): 2}


@pytest.mark.parametrize("labels, expected", [
    ([], {"service": "gate", "thread": "worker"}),
    (["service=shop", "thread=all"],
     {"service": "shop", "sample_service": "gate", "thread": "all", "sample_thread": "worker"})])
def test_no_label_replaces_the_samples_own(box, labels, expected):
    strings = ["", "samples", "count", "f", "service", "gate", "thread", "worker", "pid", "77"]
    period = pprofs.message(
        (1, pprofs.message((1, 1), (2, 2))),
        (2, pprofs.message((1, 1), (2, 3),
                           *[(3, pprofs.message((1, key), (2, key + 1))) for key in (4, 6, 8)])),
        (4, pprofs.message((1, 1), (4, pprofs.message((1, 1))))),
        (5, pprofs.message((1, 1), (2, 3))), *[(6, text) for text in strings])
    with Pyroscope() as server:
        Pusher(box, server.url, *labels).add(period).finish()
    for sample in some(server.profiles[0].samples):
        assert expected.items() <= sample.labels.items() and "pid" not in sample.labels
