"""luasamp dump."""
import os
import re
import shutil
import signal
import socket
import subprocess
from pathlib import Path

import pytest

import gos
from attaching import assert_unharmed, has_library, let_run, start_host
from harness import PATIENCE, REPO, some, wait_until
from needs import need_namespaces, needs_root
from nginx import Nginx
from outside import (dump, names, places, start_ready, start_situation, status_of, threads_of,
                     wait_for_states)

LUAS = ["lua5.3", "lua5.4", "luajit", "luajit -joff"]


def start_stuck(box, *interpreter, script="stuck.lua", **options):
    process = start_ready(box, *interpreter, box.scripts / "outside" / script, **options)
    let_run(process.pid, 0.03)
    return process


def start_waiting(box, *interpreter, **options):
    return start_ready(box, *interpreter, box.scripts / "outside/waiting.lua",
                       stdin=subprocess.PIPE, **options)


def build_embedder(box, *linking):
    box.write("host.c", (REPO / "tests/hosts/outside/embedder.c").read_text())
    box.run("cc", "host.c", "-o", "host", *linking)


@pytest.mark.parametrize("lua", LUAS)
def test_names_an_endless_lua_loop(box, lua):
    process = start_stuck(box, *lua.split())
    found = dump(box, process.pid)
    (thread,) = found["threads"]
    assert (found["pid"], found["said"], thread["state"]) == (process.pid, "", "running")
    assert places(thread) == [("spin", 2), ("serve", 8), ("<main>", 12)]
    assert names(thread)[0] == "spin" and "__libc_start_main" in " ".join(names(thread))
    assert not has_library(process.pid) and status_of(process.pid, "TracerPid") == "0"


def test_names_an_endless_perl_loop(box):
    (thread,) = dump(box, start_stuck(box, "perl", script="stuck.pl").pid)["threads"]
    spin, serve = places(thread)[:2]
    assert (spin, serve) == (("main::spin", 5), ("main::serve", 10))


def test_names_an_endless_loop_in_nginx(box):
    with Nginx(box, workers=1) as server:
        gateway = box.dir / "gateway.lua"
        gateway.write_text(re.sub(r"ngx\.sleep.*", "while true do end", gateway.read_text()))
        server.start()
        (worker,) = server.workers()
        with socket.create_connection(("127.0.0.1", server.port)) as client:
            client.sendall(b"GET /slow HTTP/1.0\r\n\r\n")
            let_run(worker, 0.1)
            (thread,) = dump(box, worker)["threads"]
    assert names(thread)[0].endswith("wait_for_stock")
    assert "ngx_http_core_content_phase" in names(thread)


def test_text_lists_frames_leaf_first(box):
    process = start_stuck(box, "lua5.4")
    script = box.scripts / "outside/stuck.lua"
    text = box.run(box.luasamp, "dump", "--frames", "script", process.pid).stdout
    assert re.sub(r"Lua 5\.4\.\d+", "Lua", text).startswith(
        f"Process {process.pid}: lua5.4 {script}\nRuntime: Lua\n\n"
        f'Thread {process.pid} "lua5.4": running\n'
        f"    spin ({script}:2)\n    serve ({script}:8)\n    <main> ({script}:12)\n")


@pytest.mark.parametrize("lua", LUAS)
def test_reads_a_blocked_script_without_waking_it(box, lua):
    process = start_waiting(box, *lua.split())
    wait_for_states(process.pid, "S")
    sleeps = status_of(process.pid, "voluntary_ctxt_switches")
    found = dump(box, process.pid, "--coroutines")
    assert status_of(process.pid, "voluntary_ctxt_switches") == sleeps
    (thread,) = found["threads"]
    assert thread["state"] == "sleeping" and "io.read" in names(thread)
    assert places(thread) == [("await_input", 21), ("<main>", 30)]
    assert found["coroutines_exact"]
    assert [(group["count"], places(group)) for group in found["coroutines"]] == [
        (30, [("await_query", 2), ("request", 7)]), (7, [("await_lock", 3), ("request", 9)])]


@pytest.mark.full(but=["luajit"])
@pytest.mark.parametrize("lua", ["lua5.4", "luajit"])
def test_counts_coroutines_while_the_collector_runs(box, lua):
    process = start_waiting(box, lua, env={"CHURN": 1})
    for _ in range(5):
        assert [g["count"] for g in dump(box, process.pid, "--coroutines")["coroutines"]] == [30, 7]


def test_adds_up_the_coroutines_of_several_machines(box):
    process = start_waiting(box, box.hosts / "outside/embedder",
                            box.scripts / "outside/waiting.lua")
    print(file=process.stdin, flush=True)
    assert process.stdout.readline() == "ready\n"
    text = box.run(box.luasamp, "dump", "--coroutines", process.pid).stdout
    assert "Suspended coroutines: 74" in text
    assert re.findall(r"^(\d+) coroutines$", text, re.M) == ["60", "14"]


def test_lists_parked_goroutines(box):
    process = start_ready(box, gos.program(box, is_stripped=False), "parked", stdin=subprocess.PIPE)

    def counts():
        groups = dump(box, process.pid, "--coroutines")["coroutines"]
        return [sum(group["count"] for group in groups if name in names(group))
                for name in ("main.locker", "main.sleeper")]
    wait_until(lambda: counts() == [70, 30], "the goroutines to park")


def test_shows_where_nginx_requests_wait(box):
    with Nginx(box, workers=1) as server:
        server.start()
        clients = [socket.create_connection(("127.0.0.1", server.port)) for _ in range(12)]
        for client in clients:
            client.sendall(b"GET /slow?seconds=600 HTTP/1.0\r\n\r\n")

        def waiting():
            groups = dump(box, server.workers()[0], "--coroutines")["coroutines"]
            return sum(g["count"] for g in groups if "wait_for_stock" in " ".join(names(g)))
        wait_until(lambda: waiting() == len(clients), "the requests to wait")
        for client in clients:
            client.close()


@pytest.mark.parametrize("build", ["", "-static"])
def test_shows_both_sides_of_a_deadlock(box, build):
    host = start_situation(box, "deadlock", build)
    wait_for_states(host.pid, "SS")
    found = dump(box, host.pid, "--coroutines")
    assert [thread["tid"] for thread in found["threads"]] == threads_of(host.pid)
    for thread in some(found["threads"]):
        assert "take_both" in names(thread) and "[unwind failed]" not in names(thread)
    assert 'odd"\\x0a\\x1b\\xff' in [thread["name"].lower() for thread in found["threads"]]
    assert "coroutines" not in found and "runs no Lua" in found["said"]
    assert "\033" not in box.run(box.luasamp, "dump", host.pid).stdout


def test_a_stopped_process_stays_stopped(box):
    process = start_stuck(box, "luajit")
    process.send_signal(signal.SIGSTOP)
    wait_for_states(process.pid, "T")
    (thread,) = dump(box, process.pid)["threads"]
    assert (thread["state"], names(thread)[0]) == ("stopped", "spin")
    wait_for_states(process.pid, "T")
    process.send_signal(signal.SIGCONT)
    let_run(process.pid, 0.03)


def test_a_process_whose_first_thread_has_ended(box):
    host = start_situation(box, "leaderless")
    wait_for_states(host.pid, "ZR")
    let_run(host.pid, 0.03)
    (thread,) = dump(box, host.pid)["threads"]
    assert thread["name"] == "survivor" and "polish" in names(thread)


@pytest.mark.full(but=["epoll_wait"])
@pytest.mark.parametrize("call", ["sleep", "epoll_wait", "read", "write"])
def test_a_blocked_call_is_not_disturbed(box, call):
    host = start_host(box, "blocked", call, 1000)
    wait_for_states(host.pid, "S")
    for _ in range(3):
        assert "main" in names(dump(box, host.pid)["threads"][0])
    assert_unharmed(host)


@pytest.mark.parametrize("lua", ["lua5.4", "luajit"])
def test_an_interpreter_replaced_on_disk(box, lua):
    program = Path(shutil.copy(shutil.which(lua), box.dir / "interpreter"))
    process = start_stuck(box, program)
    program.unlink()
    shutil.copy(shutil.which("lua5.3"), program)
    found = dump(box, process.pid)
    assert "5.3" not in found["runtimes"][0]["version"]
    assert places(found["threads"][0])[0] == ("spin", 2)


def test_a_library_replaced_on_disk(box):
    """Unlike a program, it can be had only from the process's memory."""
    build_embedder(box, "-llua5.4")
    installed = re.search(r"=> (\S+liblua\S+)", box.run("ldd", "host").stdout).group(1)
    library = Path(shutil.copy(installed, box.dir))
    process = start_stuck(box, "./host", env={"LD_LIBRARY_PATH": box.dir})
    assert str(library) in Path(f"/proc/{process.pid}/maps").read_text()
    library.unlink()
    shutil.copy(installed.replace("5.4", "5.3"), library)
    (thread,) = dump(box, process.pid, "--frames", "all")["threads"]
    assert places(thread)[0] == ("spin", 2) and "lua_pcallk" in names(thread)


def test_a_process_in_other_namespaces(box):
    unshare = ["unshare", "--user", "--map-root-user", "--mount", "--pid", "--fork", "--kill-child"]
    need_namespaces(box)
    hidden = box.dir / "hidden"
    hidden.mkdir()
    shutil.copy(shutil.which("lua5.3"), hidden / "lua")
    (hidden / "job.lua").write_text("local function impostor()\n\nend\n")
    outer = start_ready(box, *unshare, "sh", "-ec", f"""
        mount -t tmpfs none hidden; cd hidden
        cp {shutil.which("lua5.4")} lua; cp {box.scripts}/outside/stuck.lua job.lua
        exec ./lua job.lua""")
    pid = int(Path(f"/proc/{outer.pid}/task/{outer.pid}/children").read_text())
    let_run(pid, 0.03)
    (thread,) = dump(box, pid, "--frames", "all")["threads"]
    assert places(thread)[0] == ("spin", 2) and "lua_pcallk" in names(thread)


@pytest.mark.parametrize("linking, root", [
    ("static", False), ("dynamic", False), pytest.param("dynamic", True, marks=needs_root)])
def test_calibration_has_no_side_effects(box, linking, root):
    """A library's constructor does run in the trial load, but cannot write."""
    box.write("noisy.c", "#include <stdio.h>\n__attribute__((constructor)) static void note(void) {"
              f' FILE *f = fopen("{box.dir}/starts", "a"); if (f) fputs("x", f), fclose(f); }}\n')
    box.run("cc", "-shared", "-fPIC", "noisy.c", "-o", "noisy.so")
    noise = ["-static", "noisy.c"] if linking == "static" else [
        "-Wl,-E,--no-as-needed", box.dir / "noisy.so"]
    build_embedder(box, *noise, "-l:liblua5.4.a", "-lm")
    process = start_stuck(box, "./host")
    assert places(dump(box, process.pid, root=root)["threads"][0])[0] == ("spin", 2)
    assert (box.dir / "starts").read_text() == "x"


def test_a_setuid_interpreter_is_not_loaded(box):
    box.run("cp", shutil.which("luajit"), "lua")
    process = start_stuck(box, "./lua")
    os.chmod(box.dir / "lua", 0o4755)
    found = dump(box, process.pid)
    assert "setuid" in found["said"]
    assert not places(found["threads"][0])


def test_a_process_that_has_a_tracer(box):
    process = start_stuck(box, "lua5.4")
    box.start("strace", "-p", process.pid)
    wait_until(lambda: status_of(process.pid, "TracerPid") != "0", "strace")
    wait_for_states(process.pid, "R")
    result = box.run(box.luasamp, "dump", process.pid, status=1)
    assert "already traced by strace" in result.stderr


def test_a_process_that_is_gone(box):
    process = box.start("true")
    process.wait(PATIENCE)
    assert "no such process" in box.run(box.luasamp, "dump", process.pid, status=1).stderr


@pytest.mark.parametrize("words, message", [
    ([], "one process"), (["7", "8"], "one process"), (["seven"], "seven"),
    (["--frames", "odd", "7"], "odd"), (["7", "--frames"], "--frames"), (["-F9", "7"], "-F9")])
def test_bad_usage(box, words, message):
    result = box.run(box.luasamp, "dump", *words, status=2)
    assert message in result.stderr and not result.stdout
