"""--no-idle: which waits are idle, and what the output says of them."""
import os
import re

import pytest

import gos
import offcpu
import pprofs
from harness import some, wait_until
from needs import needs_skynet
from nginx import Nginx, free_port
from profiles import Profile
from reporting import report, stacks_of

MAIN = "p;_start;__libc_start_main;main"
THREAD = "p;clone3;start_thread"
PERL = f"{MAIN};<main> (a.pl:0)"
LUA = f"{MAIN};lua_pcall;<main> (a.lua:0)"
SELECT = "IO::Select::can_read (IO/Select.pm:1);CORE::sselect;select"
TURN = "AnyEvent::Loop::one_event (Loop.pm:1)"
IDLE = [
    f"{MAIN};ngx_master_process_cycle;sigsuspend",
    f"{MAIN};[p+0x10];[p+0x20];[p+0x30];epoll_wait;sys_epoll_wait_[k];do_epoll_wait_[k]",
    f"{MAIN};skynet_start;start;[libc.so.6+0x8ab];[libc.so.6+0x85f]",
    "p;[libc.so.6+0x109];[libc.so.6+0x891];thread_worker;pthread_cond_wait;[libc.so.6+0x85f]",
    f"{THREAD};[p+0x40];ngx_thread_cond_wait;pthread_cond_wait;__futex_abstimed_wait_common",
    "p;[thread 7 p];[blocked];clone3;start_thread;thread_timer;usleep;__GI___clock_nanosleep",
    f"{PERL};main::event_loop (a.pl:3);{SELECT}",
    f"{PERL};main::run (a.pl:3);{SELECT}",
    f"{PERL};{TURN};CORE::sselect;select",
    f"{PERL};A::run_child (A.pm:1);A::accept (A.pm:9);CORE::flock;flock",
    f"{LUA};copas.loop (copas.lua:9);copas.step (copas.lua:5);socket.select;[core.so+0x7];select",
    "p;<main> (a.pl:0);IO::Socket::accept (IO/Socket.pm:1);CORE::accept",
    "p;main.main;net.(*TCPListener).Accept;internal/poll.(*FD).Accept;runtime.gopark;[IO wait]",
    "p;main.consume;runtime.chanrecv1;runtime.gopark;[chan receive]",
]
NOT_IDLE = [
    "p;[not sampled]",
    "p;[waiting for a CPU]",
    f"p;[running];{MAIN[2:]};epoll_wait",
    f"{THREAD};thread_worker;pthread_mutex_lock;__lll_lock_wait",
    f"{THREAD};thread_worker;store;pthread_cond_wait",
    "p;[unwind failed];nanosleep",
    "p;[service db];clone3;start_thread;work;epoll_wait",
    f"{MAIN};ngx_http_core_content_phase;<main> (h.lua:0);poll",
    f"{MAIN};resolve;getaddrinfo;poll",
    f"{PERL};CORE::readline;read",
    f"{PERL};CORE::system;Perl_wait4pid;wait4",
    f"{PERL};DBI::db::do;PQexec;[libpq.so.5+0x10];poll",
    f"{PERL};main::event_loop (a.pl:3);main::lookup (a.pl:7);{SELECT}",
    f"{PERL};main::event_loop (a.pl:3);main::order (a.pl:7);main::read_loop (a.pl:9);{SELECT}",
    f"{PERL};{TURN};main::__ANON__ (a.pl:4);{TURN};CORE::sselect;select",
    f"{PERL};main::save (a.pl:2);CORE::flock;flock",
    f"{LUA};tcp:receive;[core.so+0x7];poll",
    f"{MAIN};lua_pcall;on_timer (a.lua:4);nap.sleep;nanosleep",
    "p;net/http.(*conn).serve;net/http.serverHandler.ServeHTTP;main.page;runtime.gopark;[select]",
]


def folded(box, idle_weight=1000):
    return box.write("waits.folded", "".join([f"{stack} {idle_weight}\n" for stack in IDLE] +
                                             [f"{stack} 10\n" for stack in NOT_IDLE]))


def kept(box, *paths):
    return Profile.parse(report(box, "--no-idle", "-f", *paths).stdout)


def test_each_kind_of_wait(box):
    assert {";".join(stack) for stack in stacks_of(box, "--no-idle", folded(box))} == set(NOT_IDLE)


def test_the_output_says_how_much_and_suggests_it(box):
    path, share = folded(box), 100 * len(IDLE) / (len(IDLE) + len(NOT_IDLE) / 100)
    remark = f"Idle waits are left out: {len(IDLE)}.0 ms, or {share:.1f}% of all."
    text = report(box, "--mode", "offcpu", "--no-idle", path).stdout
    assert remark in text and "leaves them out" not in text
    assert remark in report(box, "--mode", "offcpu", "--no-idle", "-f", path).stderr
    both = box.run(box.luasamp, "diff", "--mode", "offcpu", "--no-idle", path, path).stdout
    assert both.count(remark) == 2 and "sigsuspend" not in both
    assert f"{share:.1f}% of this; --no-idle leaves" in report(box, "--mode", "offcpu", path).stdout
    assert "--no-idle" not in report(box, "--mode", "offcpu", folded(box, 1)).stdout


def test_cpu_samples_are_never_idle(box):
    path = folded(box)
    assert "--no-idle" not in report(box, "--mode", "cpu", path).stdout
    text = report(box, "--mode", "cpu", "--no-idle", path).stdout
    assert "leaves nothing out of CPU samples" in text and "sigsuspend" in text
    refusal = box.run(box.luasamp, "record", "--no-idle", "--", "true", status=2).stderr
    assert "--no-idle goes with --mode offcpu or wall" in refusal


def test_record_leaves_out_a_scripts_own_loop(box):
    script = box.write("loop.pl", """use IO::Select; pipe R, W;
        sub lookup { select undef, undef, undef, 0.04 }
        sub event_loop { for (1 .. 5) { IO::Select->new(\\*R)->can_read(0.1); lookup() } }
        event_loop();""")
    run = box.run(box.luasamp, "record", "--mode", "offcpu", "--no-idle", "-o", "p.pb.gz", "--",
                  "perl", script)
    assert "Idle waits are left out: " in run.stderr and "can_read" not in run.stderr
    samples = pprofs.decode((box.dir / "p.pb.gz").read_bytes()).samples
    frames = {frame.split()[0] for sample in samples for frame in sample.frames}
    assert "main::lookup" in frames and "IO::Select::can_read" not in frames
    assert re.search(r"Filtered: .*\nIdle waits are left out", report(box, "p.pb.gz").stdout)


@pytest.mark.full
def test_nginx_keeps_only_the_handlers_sleep(box):
    with Nginx(box, daemon=False) as server:
        conf = box.dir / "nginx.conf"
        conf.write_text(conf.read_text().replace("location /slow", """location /nap {
            content_by_lua_block { local ffi = require "ffi" ffi.cdef "int poll(void *, long, int);"
                                   ffi.C.poll(nil, 0, 1000) } } location /slow"""))
        process = server.start(box.luasamp, "record", "--mode", "offcpu", "-o", "n.folded", "--")
        server.get("/nap")
        server.stop()
        assert "--no-idle leaves them out" in process.communicate()[1]
    whole, left = Profile.read(box.dir / "n.folded"), kept(box, "n.folded")
    assert left.through("poll").total == whole.through("poll").total > 0
    assert not left.through("epoll_wait").total + left.through("sigsuspend").total


@pytest.mark.full
def test_starman_keeps_only_the_applications_waits(box):
    address = f"127.0.0.1:{free_port()}"
    app = box.write("app.psgi", """use IO::Select;
        sub { pipe my $r, my $w; IO::Select->new($r)->can_read(1); [200, [], ["ok"]] }""")
    process = box.start(box.luasamp, "record", "--mode", "offcpu", "-o", "s.folded", "--",
                        "starman", "--listen", address, "--workers", 2, app)
    wait_until(lambda: box.run("perl", "-MHTTP::Tiny", "-e",
                               f"print HTTP::Tiny->new->get('http://{address}')->{{content}}")
               .stdout == "ok", "starman")
    process.terminate()
    process.communicate()
    left = kept(box, "s.folded")
    whole = Profile.read(box.dir / "s.folded")
    assert left.through("IO::Select::can_read").total == \
        whole.through("Plack::Util::run_app", "IO::Select::can_read").total > 0
    assert whole.through("CORE::accept").total
    assert not left.through("CORE::accept").total


@pytest.mark.full
@needs_skynet
def test_skynets_threads_are_idle(box):
    skynet, example = os.path.realpath(os.environ["SKYNET_DIR"]), box.examples / "skynet"
    whole = offcpu.record(box, "--mode", "offcpu", "--", f"{skynet}/skynet", example / "config",
                          env={"SKYNET_DIR": skynet, "GAME_DIR": example, "GAME_SECONDS": 1})
    left = kept(box, "off.folded", box.write("rest.folded", "skynet;[not sampled] 1\n"))
    for thread in some(["thread_worker", "thread_timer", "thread_socket", "thread_monitor"]):
        assert left.through(thread).total < whole.through(thread).total / 10


@pytest.mark.full
def test_goroutines_that_wait_for_a_lock_are_not_idle(box):
    process = offcpu.start_ready(box, gos.program(box), "parked", stdin=-1)
    whole = offcpu.record(box, "--mode", "offcpu", "--frames", "all", "-t", 0.5, "-p", process.pid)
    left = kept(box, "off.folded")
    assert whole.through("main.sleeper").total and whole.through("runtime.bgsweep").total
    assert not left.through("main.sleeper", "[sleep]").total + left.through("runtime.bgsweep").total
    assert left.through("main.locker").total == whole.through("main.locker").total > 0
