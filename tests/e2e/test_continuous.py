"""--every and --push."""
import base64
import re
import socket

import pytest

import pprofs
from harness import PATIENCE, some, wait_until
from pyroscope import HANG, LEGACY, PUSH_API, Pyroscope


def start(box, *options, env=None):
    return box.start(box.luasamp, "record", *options, "--", "lua5.4",
                     box.scripts / "until_stop.lua", env=env)


def finish(box, process):
    box.write("stop", "")
    _, errors = process.communicate(timeout=PATIENCE)
    assert process.returncode == 0, errors
    return errors


def record_120_samples(box, *options):
    return box.run(box.luasamp, "record", "--max", "120", *options, "--", "lua5.4",
                   box.scripts / "split.lua", "loops", "1.6").stderr


def periods(box):
    """The files written so far that hold samples, oldest first."""
    profiles = (pprofs.decode(path.read_bytes()) for path in sorted(box.dir.glob("p-*.pb.gz")))
    return [profile for profile in profiles if profile.total]


def push(box, server, until, *options, env=None):
    process = start(box, "--every", "0.1", "-o", "p.pb.gz", "--push", server.url, *options, env=env)
    wait_until(lambda: until() or process.poll() is not None, "the server's requests")
    return finish(box, process)


def test_periods_follow_each_other_and_add_up_to_the_whole(box):
    errors = record_120_samples(box, "--every", "0.2", "-o", "p.pb.gz")
    profiles = periods(box)
    assert len(profiles) >= 5 and sum(profile.total for profile in profiles) == 120, errors
    for before, after in some(zip(profiles, profiles[1:])):
        assert before.start_ns + before.duration_ns <= after.start_ns + 10**6
    merged = box.run(box.luasamp, "report", *box.dir.glob("p-*.pb.gz")).stdout
    assert merged.startswith("CPU profile: 120 samples at 99 Hz") and "heavy (" in merged


def test_every_period_arrives_with_its_labels_and_credentials(box):
    secrets = {"PYROSCOPE_BASIC_AUTH_USER": "ops", "PYROSCOPE_BASIC_AUTH_PASSWORD": "s3:cret",
               "PYROSCOPE_TENANT_ID": "games"}
    with Pyroscope() as server:
        errors = push(box, server, lambda: len(server.profiles) >= 5, "--label", "env=zone a&b",
                      env=secrets)
    assert [(profile.start_ns, profile.total) for profile in server.profiles] \
        == [(profile.start_ns, profile.total) for profile in periods(box)]
    assert f"pushed {len(server.profiles)} profiles to {server.url}" in errors
    profile, headers = server.profiles[2], server.requests[2].headers
    assert {"service_name": "lua5.4", "env": "zone a&b", "hostname": socket.gethostname()}.items() \
        <= profile.series.items()
    assert profile.type == "process_cpu:cpu:nanoseconds:cpu:nanoseconds"
    assert profile.types == [("samples", "count"), ("cpu", "nanoseconds")]
    assert headers["Authorization"] == "Basic " + base64.b64encode(b"ops:s3:cret").decode()
    assert headers["X-Scope-OrgID"] == "games"


@pytest.mark.full(but=["offcpu"])
@pytest.mark.parametrize("mode, route, kind", [
    pytest.param("offcpu", PUSH_API, "off_cpu:off_cpu:nanoseconds::", id="offcpu"),
    ("offcpu", LEGACY, "blocked:blocked:nanoseconds:blocked:nanoseconds"),
    ("wall", PUSH_API, "wall:wall:nanoseconds:wall:nanoseconds")])
def test_time_off_the_cpu_is_not_filed_as_cpu(box, mode, route, kind):
    with Pyroscope(routes=[route]) as server:
        box.run(box.luasamp, "record", "--mode", mode, "--push", server.url, "--", "sleep", "1")
    assert [profile.type for profile in server.profiles][:1] == [kind]
    assert not list(box.dir.iterdir())


def test_idle_waits_can_be_left_out_of_a_push(box):
    def pushed(*options):
        with Pyroscope() as server:
            box.run(box.luasamp, "record", "--mode", "offcpu", *options, "--push", server.url, "--",
                    "perl", "-MIO::Socket", "-e", "alarm 1; $SIG{ALRM} = sub { exit }; "
                    "IO::Socket::INET->new(Listen => 1, LocalAddr => '127.0.0.1')->accept")
        return {name for profile in server.profiles for sample in profile.samples
                for name in sample.frames}
    assert "accept4" in pushed() - pushed("--no-idle")


def test_a_preloaded_program_pushes(box):
    with Pyroscope() as server:
        process = box.start("lua5.4", box.scripts / "until_stop.lua", env={
            "LD_PRELOAD": box.library, "LUASAMP_PUSH": server.url, "LUASAMP_EVERY": "0.1",
            "LUASAMP_LABEL": "service_name=game.eu,env=test", "PYROSCOPE_AUTH_TOKEN": "t0ken"})
        wait_until(lambda: len(server.profiles) >= 2, "two profiles")
        assert finish(box, process) == ""
    assert {"service_name": "game.eu", "env": "test"}.items() <= server.profiles[0].series.items()
    assert server.requests[0].headers["Authorization"] == "Bearer t0ken"


@pytest.mark.full
def test_a_failing_or_limiting_server_is_tried_again_later_and_loses_nothing(box):
    with Pyroscope([(500, {}), (503, {}), (429, {"Retry-After": "3"})]) as server:
        errors = push(box, server, lambda: server.profiles, "--every", "1")
    tries = server.requests[:4]
    assert len(tries) == 4 and len({request.body for request in tries}) == 1
    for before, after, least in some(zip(tries, tries[1:], (0.5, 1, 3))):
        assert after.time - before.time >= least
    assert [profile.total for profile in server.profiles] \
        == [profile.total for profile in periods(box)]
    assert r"will be tried again: HTTP 500: no \x1b[2J" in errors and "dropped" not in errors


@pytest.mark.full(but=["422"])
@pytest.mark.parametrize("status", [307, 401, 422])
def test_a_refused_profile_is_dropped_and_the_next_is_sent(box, status):
    with Pyroscope() as elsewhere, Pyroscope([(status, {"Location": elsewhere.url})]) as server:
        errors = push(box, server, lambda: server.profiles)
    assert f"dropped 1: HTTP {status}" in errors
    assert len(server.profiles) == len(periods(box)) - 1 and not elsewhere.requests


@pytest.mark.full
def test_a_silent_server_stalls_no_sampling(box):
    with Pyroscope(otherwise=HANG) as server:
        errors = push(box, server, lambda: len(periods(box)) > 5)
    assert f"pushed 0 profiles to {server.url}, dropped {len(periods(box))}: " in errors


@pytest.mark.full
def test_a_try_that_the_end_cuts_short_does_not_hide_the_cause(box):
    with Pyroscope([(503, {})], otherwise=HANG) as server:
        errors = push(box, server, lambda: len(server.requests) == 2)
    assert re.search(r"dropped \d+: HTTP 503", errors)


@pytest.mark.full
def test_a_server_that_is_down_is_named_without_its_password(box):
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        place = f"127.0.0.1:{closed.getsockname()[1]}"
        errors = record_120_samples(box, "--push", f"http://ops:s3cret@{place}")
    assert re.search(rf"pushed 0 profiles to http://{place}, dropped \d+: .*connect", errors)
    assert "s3cret" not in errors


@pytest.mark.full
def test_tls_checks_the_certificate(box):
    box.run("openssl", "req", "-x509", "-newkey", "ec", "-pkeyopt", "ec_paramgen_curve:P-256",
            "-nodes", "-subj", "/CN=test", "-addext", "subjectAltName=IP:127.0.0.1",
            "-keyout", "key.pem", "-out", "ca.pem")
    both = box.write("both.pem", "".join((box.dir / name).read_text()
                                         for name in ("key.pem", "ca.pem")))
    with Pyroscope(certificate=both) as server:
        assert "certificate" in record_120_samples(box, "--push", server.url)
        assert not server.requests
        push(box, server, lambda: server.profiles, env={"SSL_CERT_FILE": box.dir / "ca.pem"})
    assert server.profiles


@pytest.mark.parametrize("options, message", [
    (["--push", "localhost:4040"], "--push takes a URL such as"),
    (["--push", "file:///dev/null"], "--push takes a URL such as"),
    (["--push", "{url}", "--label", "no-dash=1"], "expected KEY=VALUE"),
    (["--push", "{url}", "--label", "a=b,c"], "without , { or }"),
    (["--push", "{url}", "--label", "service_name=a b"], "a service name has letters"),
    (["--label", "a=b"], "--label goes with --push"),
])
def test_a_bad_setting_stops_the_run_before_it_starts(box, options, message):
    with Pyroscope() as server:
        result = box.run(box.luasamp, "record", *(word.format(url=server.url) for word in options),
                         "--", "touch", "ran", status=None)
    assert result.returncode != 0 and message in result.stderr
    assert not list(box.dir.iterdir())
