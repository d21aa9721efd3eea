"""The path of nginx's request as a label, and labels that its handlers set."""
import re
import shutil

import pytest

import luajits
import luas
import pprofs
from attaching import cpu_seconds
from beside import finish_profile, start_beside
from harness import PATIENCE, some
from labelled import assert_routes, environment, pairs, value
from nginx import Nginx, free_port
from profiles import Profile
from shares import FAST, TICK, assert_at_least

REPORTS = ["/reports/day", "/reports/week", "/reports/quarter"]


def gateway(box, locations=""):
    server = Nginx(box, workers=1, daemon=False)
    text = (box.dir / "nginx.conf").read_text()
    box.write("nginx.conf", text.replace("location /login", f"{locations}\nlocation /login"))
    return server


def record(box, server, work, *options, output="out.folded"):
    """Gives luasamp's messages."""
    with server:
        server.start(box.luasamp, "record", "-o", output, *options, "--")
        work()
        server.stop()
        _, said = server.process.communicate(timeout=PATIENCE)
    assert server.process.returncode == 0, said
    return said


def in_turns(server, paths, seconds):
    """Until the worker has used so much CPU time."""
    worker, = server.workers()
    goal = cpu_seconds(worker) + seconds
    while cpu_seconds(worker) < goal:
        for path in paths * 5:
            server.get(path)


def uris(profile):
    return {value(stack, "uri") for stack in profile.stacks}


def test_the_hot_route_among_three_that_share_a_function(box):
    server = gateway(box)
    paths = [f"{path}?page=2" for path in REPORTS] + ["/orders"]
    said = record(box, server, lambda: in_turns(server, paths, 0.5), *FAST, "--by", "uri")
    profile = Profile.read(box.dir / "out.folded", said)
    reports = profile.through("gateway.report")
    assert uris(reports) <= set(REPORTS) and uris(profile) <= {*REPORTS, "/orders", "none"}
    assert not profile.through("[uri /orders]", "gateway.report").total
    assert_at_least(reports.through("[uri /reports/quarter]"), reports, 70)
    assert re.search(r"\n  uri +Share .*\n  /reports/quarter +\d", said), said


def test_no_path_is_taken_unless_it_is_asked_for(box):
    server = gateway(box)
    record(box, server, lambda: in_turns(server, REPORTS, 0.1), *TICK, output="out.pb.gz")
    samples = pprofs.decode((box.dir / "out.pb.gz").read_bytes()).samples
    assert not any("uri" in sample.labels
                   for sample in some(each for each in samples if "cjson.decode" in each.frames))


@pytest.mark.full
@pytest.mark.parametrize("client", [["--http1.1"], ["--http2-prior-knowledge"]], ids=["1", "2"])
def test_work_outside_lua(box, client):
    """Without the Lua module at all."""
    server = gateway(box)
    other = free_port()
    box.write("big.txt", "".join(f"{number * 7919 % 10007} " for number in range(100_000)))
    box.write("nginx.conf", f"""daemon off; pid nginx.pid; error_log error.log; events {{}}
        http {{ access_log off; client_body_temp_path temp; proxy_temp_path temp;
            fastcgi_temp_path temp; uwsgi_temp_path temp; scgi_temp_path temp;
            server {{ listen 127.0.0.1:{server.port}; root .;
                listen 127.0.0.1:{other} {"http2" if "2" in client[0] else ""};
                gzip on; gzip_types *; gzip_comp_level 9;
                location /orders {{ return 200; }} }} }}""")
    said = record(box, server, lambda: [
        box.run("curl", "-sSf", "--compressed", *client, "-o", "copy",
                f"http://127.0.0.1:{other}/big.txt?v={number}") for number in range(5)],
        *FAST, "--by", "uri")
    packing = Profile.read(box.dir / "out.folded", said).through("deflate")
    assert_at_least(packing.through("[uri /big.txt]"), packing, 99)


@pytest.mark.full
@pytest.mark.parametrize("engine", ["signal", "ptrace"])
def test_attaching_for_one_route(box, engine):
    with gateway(box) as server:
        server.start()
        agent = start_beside(box, *server.workers(), "record", "-f", *TICK, "--engine", engine,
                             "--where", "uri=/orders")
        in_turns(server, ["/orders"] * 10 + REPORTS, 0.4)
        profile = finish_profile(agent)
        server.stop()
    assert profile.through("gateway.list_orders").total
    assert not profile.through("gateway.report").total


def test_a_blocked_worker_and_its_stall_have_the_path(box):
    server = gateway(box)
    record(box, server, lambda: [server.get("/shipping?to=mars") for _ in range(3)],
           "--mode", "wall", "--stall", 100, "--by", "uri", output="out.pb.gz")

    def report(*options):
        return box.run(box.luasamp, "report", *options, "out.pb.gz", status=None).stdout
    assert uris(Profile.parse(report("-f")).through("ask_carrier")) == {"/shipping"}
    assert "ask_carrier" in report("--stalls", "--where", "uri=/shipping")
    assert "ask_carrier" not in report("--stalls", "--where", "uri=/orders")


def test_a_label_stays_with_its_request(box):
    """Requests with and without one take turns at coroutines, and at their own memory."""
    shutil.copy(box.modules / "luasamp.lua", box.dir)
    shutil.copy(box.scripts / "labels/phases.lua", box.dir)
    server = gateway(box, "location /phases {" + "".join(
        f'{phase}_by_lua_block {{ require("phases").{phase}() }}'
        for phase in ("access", "content", "log")) + "}")
    box.write("nginx.conf", (box.dir / "nginx.conf").read_text()
              .replace('{ require("gateway") }', '{ require("gateway") require("phases") }'))

    def work():
        assert server.get("/phases?cart=1") == '{"is_used":true}\n'
        in_turns(server, ["/phases?cart=1", "/phases", "/phases?cart=late"], 0.1)
        with server.loaded("/phases?cart=1"), server.loaded("/phases"):
            server.let_workers_run(0.4)
    said = record(box, server, work, *FAST, "--by", "route,uri")
    profile = Profile.read(box.dir / "out.folded", said)
    assert_routes(profile, {"cart", "7", "none"})
    assert {uri for _, uri in pairs(profile.stacks, lambda stack: value(stack, "uri"))} == \
        {"/phases"}


@pytest.mark.full
def test_only_a_request_that_agrees_with_itself_is_believed(box):
    profile = luas.record(box, luajits.find(box.stage, "luajit2"), "-joff",
                          box.scripts / "labels/requests.lua", options=["--by", "case,uri"],
                          env=environment(box))
    seen = {(value(stack, "case"), value(stack, "uri")) for stack in profile.stacks}
    assert {pair for pair in seen if pair[0] != "none"} == {
        ("sound", "/a/b"), ("moved", "/a/b"),
        *((case, "none") for case in ("unsigned", "freed", "idle", "other-target", "field-added",
                                      "unreadable"))}
