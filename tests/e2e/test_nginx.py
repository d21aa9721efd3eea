"""nginx with its Lua module, under load."""
import pytest

from attaching import finish_attached, have_timers, start_attached
from harness import PATIENCE, some, wait_until
from luajits import is_whole
from needs import needs_root
from nginx import Nginx
from profiles import Profile
from shares import assert_at_least

ENTRY = "ngx_http_lua_run_thread"
PATHS = [
    (ENTRY, "[coroutine]", "gateway.list_orders", "fetch_orders", "cjson.decode"),
    (ENTRY, "[coroutine]", "gateway.list_orders", "send_json", "cjson.encode"),
    (ENTRY, "[coroutine]", "gateway.list_orders", "reprice"),
]


def recording(box, *options):
    return box.luasamp, "record", "-F", 250, "--by", "pid", "-o", "out.folded", *options, "--"


def missing_paths(profile, workers):
    return [(pid, path) for pid in some(workers) for path in PATHS
            if not profile.through(f"[pid {pid}]", "main", *path).total]


def assert_workers_profiled(profile, workers):
    assert not missing_paths(profile, workers), profile
    in_lua = profile.through(ENTRY)
    assert_at_least(in_lua.where(is_whole), in_lua, 99)
    assert_at_least(profile.through("main"), profile, 99)


def finish(box, server):
    server.stop()
    _, said = server.process.communicate(timeout=PATIENCE)
    assert server.process.returncode == 0, said
    return Profile.read(box.dir / "out.folded", said)


@pytest.mark.full
@pytest.mark.parametrize("root", [False, pytest.param(True, marks=needs_root)])
def test_every_worker_of_a_daemon_across_a_reload(box, root):
    """Under a root master the workers have another uid. They never have an environment."""
    with Nginx(box) as server:
        server.start(*recording(box), root=root)
        workers = server.workers()
        server.work(cpu_seconds=1)
        with server.loaded(keep_alive=False):
            server.let_workers_run(0.1)
            server.reload()
            server.let_workers_run(0.1)
        workers += server.workers()
        server.work(cpu_seconds=1)
        assert_workers_profiled(finish(box, server), workers)


def test_a_bare_preload(box):
    with Nginx(box) as server:
        server.start(env={"LD_PRELOAD": box.library, "LUASAMP_OUTPUT": "out.folded",
                          "LUASAMP_FREQUENCY": 250, "LUASAMP_BY": "pid"})
        workers = server.workers()
        server.work(cpu_seconds=1)
        assert "in_stock" in server.get("/slow?seconds=0.1")
        server.stop()
        wait_until(lambda: not box.sidecars(), "the sidecar to end")
        assert_workers_profiled(Profile.read(box.dir / "out.folded"), workers)


@pytest.mark.full
def test_attaching_to_the_master_profiles_its_workers(box):
    with Nginx(box) as server:
        server.start()
        workers = server.workers()
        agent = start_attached(box, server.master, "-F", 250, "--by", "pid")
        wait_until(lambda: have_timers(workers), "the workers to be sampled")
        server.work(cpu_seconds=1)
        server.reload()
        workers += server.workers()
        server.work(cpu_seconds=1)
        assert_workers_profiled(finish_attached(box, agent, interrupt=True), workers)
        server.work(cpu_seconds=0.2)
        server.stop()


@pytest.mark.full
def test_jit_exact_takes_effect_with_a_reload(box):
    with Nginx(box) as server:
        server.start()
        agent = start_attached(box, server.master, "-F", 250, "--jit-exact")
        server.reload()
        server.work(cpu_seconds=1)
        profile = finish_attached(box, agent, interrupt=True)
        server.stop()
    assert "% compiled" in profile.said and "no effect" not in profile.said, profile.said


def test_waiting_requests_are_suspended_coroutines(box):
    with Nginx(box, workers=1) as server:
        server.start()
        server.start_load(seconds=PATIENCE, path="/slow?seconds=1000")
        wait_until(lambda: "gateway.wait_for_stock" in box.run(
            box.luasamp, "dump", "--coroutines", server.workers()[0]).stdout, "a waiting request")
        server.stop()
