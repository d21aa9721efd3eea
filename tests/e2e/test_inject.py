"""What a profile of a running process holds, and how it ends."""
import os
import pty
import re
import shutil
import signal
from pathlib import Path

import pytest

from attaching import (A_HUNDRED, armed_threads, assert_unharmed, attach, descriptors,
                       finish_attached, has_library, have_timers, let_run, start_attached,
                       start_host, timer_count)
from harness import PATIENCE, some, wait_until
from needs import need_namespaces, needs_root
from nginx import Nginx
from profiles import Profile
from shares import ENOUGH, FAST, assert_alike, assert_at_least, assert_nearly_all, seconds_at

INJECTED = ("--engine", "signal")
FOR_EVER = 1000


def start_split(box, *interpreter, script="split.lua", case="loops"):
    target = box.start(*interpreter, box.scripts / script, case, FOR_EVER)
    let_run(target.pid, 0.1)
    return target


@pytest.mark.full
@pytest.mark.parametrize("interpreter, script, case, function", [
    ("lua5.4", "split.lua", "loops", "heavy"),
    ("lua5.4", "split.lua", "coroutine", "worker"),
    ("luajit", "split.lua", "loops", "heavy"),
    ("perl", "split.pl", "loops", "main::heavy")])
def test_matches_the_preloaded_profile(box, interpreter, script, case, function):
    def in_the_parts(profile):
        """Only one of the two has seen the interpreter start."""
        return profile.where(lambda stack: re.search(r"(heavy|medium|light|worker) \(", stack[-1]))

    def preloaded():
        run = box.run(box.luasamp, "record", *FAST, "-o", "out.folded", "--", interpreter,
                      box.scripts / script, case, 2 * seconds_at(FAST))
        return in_the_parts(Profile.read(box.dir / "out.folded", run.stderr))

    def attached():
        target = start_split(box, interpreter, script=script, case=case)
        profile = attach(box, target.pid, *INJECTED, *FAST, "--max", 2 * ENOUGH + 1000)
        target.kill()
        assert_nearly_all(profile, "__libc_start_main", "<main>")
        return in_the_parts(profile)
    assert assert_alike(attached, preloaded).share(function) > 40


ARITHMETIC = """
local function heavy() local x = 0 for i = 1, 9000 do x = (x + i * 3) % 1001 end end
local function light() local x = 0 for i = 1, 3000 do x = (x + i * 3) % 1001 end end
function gateway.authorize() heavy() light() end
return gateway"""


@pytest.mark.full
def test_nginx_workers_match_the_preloaded_profile(box):
    """Only interpreted arithmetic costs the same in every process: the JIT inlines differently each
    time, and strings and tables hash differently. Of the rest, the frames must be the same."""
    requests = []

    def serve(server):
        gateway = box.dir / "gateway.lua"
        gateway.write_text("jit.off() " + gateway.read_text().replace("return gateway", ARITHMETIC))
        return server

    def computing(profile):
        assert_nearly_all(profile, "main")
        requests.append(profile.through("ngx_http_lua_run_thread", "gateway.list_orders"))
        return profile.where(lambda stack: re.match("heavy |light ", stack[-1]))

    def preloaded():
        with serve(Nginx(box, daemon=False)) as server:
            agent = server.start(box.luasamp, "record", *FAST, "-f", "--")
            server.work(cpu_seconds=1.5)
            server.stop()
            return computing(Profile.parse(*agent.communicate(timeout=PATIENCE)))

    def attached():
        with serve(Nginx(box)) as server:
            server.start()
            agent = start_attached(box, server.master, *INJECTED, *FAST)
            wait_until(lambda: have_timers(server.workers()), "the workers")
            server.work(cpu_seconds=1.5)
            profile = finish_attached(box, agent, interrupt=True)
            server.stop()
        return computing(profile)
    assert assert_alike(attached, preloaded).share("gateway.authorize", "heavy") > 50
    for one, other in (requests[0], requests[-1]), (requests[-1], requests[0]):
        assert set(some(frame for frame in one.frames() if one.share(frame) > 5)) <= other.frames()


@pytest.mark.full(but=["False"])
@pytest.mark.parametrize("root", [False, pytest.param(True, marks=needs_root)])
def test_covers_nginx_workers_across_a_reload(box, root):
    with Nginx(box) as server:
        server.start(root=root)
        agent = start_attached(box, server.master, *INJECTED, "--by", "pid", root=root)
        served = []
        for _ in range(2):
            workers = server.workers()
            wait_until(lambda: have_timers(workers), "the workers")
            server.work(cpu_seconds=0.5)
            served.append(workers)
            server.reload()
        profile = finish_attached(box, agent, interrupt=True)
        server.stop()
    in_lua = profile.where(lambda stack: any("gateway.lua" in frame for frame in stack))
    for workers in some(served):
        assert any(str(pid) in frame for pid in workers for frame in in_lua.frames()), profile


def test_deep_inside_one_pcall_and_attaching_again(box):
    script = box.write("stuck.lua", """
        local function spin() while true do end end
        local function descend(n) if n == 0 then spin() else descend(n - 1) end return n end
        pcall(descend, 30)""")
    target = box.start("lua5.4", script)
    let_run(target.pid, 0.05)
    for _ in range(2):
        profile = attach(box, target.pid, *INJECTED, "--max", 20)
        assert profile.share("lua5.4", "pcall", *["descend"] * 31, "spin") == 100, profile


def test_samples_old_and_new_threads(box):
    host = start_host(box, "awkward", "more_threads")
    agent = start_attached(box, host.pid)
    host.send_signal(signal.SIGUSR2)
    wait_until(lambda: len(armed_threads(host.pid) - {host.pid}) == 3, "a timer on each thread")
    let_run(host.pid, 1)
    profile = finish_attached(box, agent, interrupt=True)
    for function in ("early_thread", "late_thread", "unhooked_thread"):
        assert profile.share("awkward", function, "busy") > 5, profile
    assert_unharmed(host)


def test_samples_threads_that_block_every_signal(box):
    host = start_host(box, "awkward", "signals_blocked")
    profile = attach(box, host.pid, *INJECTED, *A_HUNDRED)
    assert_nearly_all(profile, "awkward", "deaf_thread", "busy")
    assert_unharmed(host)


@pytest.mark.full
def test_takes_back_a_signal_that_the_host_resets(box):
    host = start_host(box, "awkward", "reset_handlers")
    profile = attach(box, host.pid, *INJECTED, "--max", 250)
    assert_nearly_all(profile, "reset_handlers")
    assert_unharmed(host)


@pytest.mark.full(but=["True"])
@pytest.mark.parametrize("children", [True, False])
def test_a_child_forked_later(box, children):
    host = start_host(box, "awkward", "late_child")
    agent = start_attached(box, host.pid, *([] if children else ["--no-children"]))
    host.send_signal(signal.SIGUSR2)
    let_run(host.pid, 0.7)
    assert_unharmed(host)
    profile = finish_attached(box, agent)
    assert bool(profile.through("late_thread").total) == children, profile


@pytest.mark.full
@pytest.mark.parametrize("option, roots", [((), {"perl"}), (("--children",), {"perl", "lua5.4"})])
def test_children_of_another_executable_only_on_request(box, option, roots):
    parent = box.start("perl", "-e",
                       "fork or exec 'lua5.4', '-e', 'print() while 1 do end'; 1 while 1")
    children = Path(f"/proc/{parent.pid}/task/{parent.pid}/children")
    let_run(int(wait_until(children.read_text, "the child")), 0.1)
    profile = attach(box, parent.pid, *INJECTED, "--max", 100, *option)
    assert {stack[0] for stack in profile.stacks} == roots


@pytest.mark.full
def test_a_program_that_is_only_starting(box):
    for _ in range(10):
        box.run("sh", "-c", f"lua5.4 {box.scripts}/split.lua loops {FOR_EVER} & "
                f"{box.stage}/luasamp-inject --engine signal --max 5 -o early.folded $!; "
                "status=$?; kill $!; exit $status")
        assert Profile.read(box.dir / "early.folded").through("lua5.4", "<main>").total


def test_follows_the_target_through_exec(box):
    host = start_host(box, "awkward", "late_exec")
    agent = start_attached(box, host.pid, *A_HUNDRED)
    host.send_signal(signal.SIGUSR2)
    assert host.stdout.readline() == "ready\n"
    assert_nearly_all(finish_attached(box, agent), "plain", "busy")
    assert_unharmed(host)


@pytest.mark.full(but=["-t", "Ctrl-C"])
@pytest.mark.parametrize("ending", ["-t", "seconds", "Ctrl-C", "SIGTERM", "SIGKILL"])
def test_leaves_nothing_running(box, ending):
    host = start_host(box, "allocating", 2)
    before = descriptors(host.pid)
    if ending in ("-t", "seconds"):
        words = ("-t", 1, host.pid) if ending == "-t" else (host.pid, 1)
        agent = box.start(box.stage / "luasamp-inject", "-o", "attached.folded", *words)
    else:
        agent = start_attached(box, host.pid)
        let_run(host.pid, 0.7)
        agent.send_signal(getattr(signal, ending, signal.SIGINT))
    if ending != "SIGKILL":
        assert_nearly_all(finish_attached(box, agent), "churn")
    wait_until(lambda: not timer_count(host.pid), "the timers to go")
    assert has_library(host.pid) and descriptors(host.pid) == before
    assert not re.search(r" rw-s ", Path(f"/proc/{host.pid}/maps").read_text())
    assert_unharmed(host)


def test_keeps_the_profile_of_a_target_that_is_killed(box):
    target = start_split(box, "lua5.4")
    agent = start_attached(box, target.pid)
    let_run(target.pid, 0.5)
    target.kill()
    assert finish_attached(box, agent).through("heavy").total


@pytest.mark.full
def test_goes_on_after_being_suspended(box):
    host = start_host(box, "awkward", "plain")
    agent = start_attached(box, host.pid)
    agent.send_signal(signal.SIGSTOP)
    wait_until(lambda: not timer_count(host.pid), "the library to give up")
    agent.send_signal(signal.SIGCONT)
    wait_until(lambda: timer_count(host.pid), "a new injection")
    let_run(host.pid, 0.2)
    assert_nearly_all(finish_attached(box, agent, interrupt=True), "busy")
    assert_unharmed(host)


def test_a_profiler_that_is_dead_is_replaced(box):
    target = start_split(box, "lua5.4")
    first = start_attached(box, target.pid)
    first.kill()
    first.wait()
    assert attach(box, target.pid, *INJECTED, "--max", 50).through("heavy").total


def test_a_preloaded_process_whose_profile_is_over(box):
    host = start_host(box, "awkward", "plain",
                      env={"LD_PRELOAD": box.library, "LUASAMP_DURATION": 0.1})
    wait_until(lambda: not timer_count(host.pid), "the first profile to end")
    assert_nearly_all(attach(box, host.pid, *INJECTED, *A_HUNDRED), "busy")
    assert_unharmed(host)


def test_a_binary_replaced_on_disk(box):
    program = Path(shutil.copy(box.hosts / "attach/awkward", box.dir / "server"))
    host = box.start(program, "plain")
    assert host.stdout.readline() == "ready\n"
    os.replace(shutil.copy(box.hosts / "attach/allocating", box.dir / "new"), program)
    assert_nearly_all(attach(box, host.pid, *INJECTED, *A_HUNDRED), "server", "plain", "busy")
    assert_unharmed(host)


def test_a_source_changed_since_the_start_gives_no_wrong_name(box):
    script = box.write("job.lua", "local function original()\nwhile true do end end\noriginal()")
    target = box.start("lua5.4", script)
    let_run(target.pid, 0.2)
    script.write_text("local function impostor()\nend\n")
    profile = attach(box, target.pid, *INJECTED, "--max", 10)
    assert profile.share("original") == 100, profile


def test_a_container_that_has_neither_luasamp_nor_libunwind(box):
    namespaces = ("unshare", "--map-root-user", "--mount", "--pid", "--net", "--fork")
    need_namespaces(box)
    root = box.dir / "root"
    (root / "proc").mkdir(parents=True)
    for file in re.findall(r"/\S+", box.run("ldd", shutil.which("lua5.4")).stdout):
        (root / file[1:]).parent.mkdir(parents=True, exist_ok=True)
        shutil.copy(file, root / file[1:])
    shutil.copy(shutil.which("lua5.4"), root / "interpreter")
    shutil.copy(box.scripts / "split.lua", root / "inside.lua")
    outer = box.start(*namespaces, f"--root={root}", "--mount-proc",
                      "/interpreter", "/inside.lua", "sort", FOR_EVER)
    children = Path(f"/proc/{outer.pid}/task/{outer.pid}/children")
    pid = int(wait_until(children.read_text, "the container"))
    let_run(pid, 0.1)
    before = descriptors(pid)
    profile = attach(box, pid, *INJECTED, "--max", 200, "--by", "pid")
    assert "libunwind" not in profile.said and descriptors(pid) == before
    assert any(str(pid) in frame for frame in profile.frames()), profile
    assert_at_least(profile.through("__libc_start_main", "<main>"), profile, 99)
    assert profile.through("sorting (/inside.lua:16)", "table.sort", "ascending").total, profile


@pytest.mark.parametrize("words, complaint", [
    ([], "name the process"), (["nginx"], "nginx"), (["1", "nginx"], "not both")])
def test_bad_usage(box, words, complaint):
    assert complaint in box.run(box.stage / "luasamp-inject", *words, status=2).stderr


def test_a_terminal_shows_progress(box):
    host = start_host(box, "awkward", "plain")
    ours, theirs = pty.openpty()
    agent = box.start(box.stage / "luasamp-inject", "-t", 100, host.pid, stderr=theirs)
    shown = b""
    while not re.search(rb"\r\x1b\[Kluasamp: [\d.]+ of 100 s, [1-9]\d* samples", shown):
        shown += os.read(ours, 4096)
    agent.send_signal(signal.SIGINT)
    assert agent.wait() == 0
    os.close(ours)
    os.close(theirs)
    assert "\x1b" not in attach(box, host.pid, "-t", 0.3).said
