"""The gateway of examples/nginx, on a free loopback port, in a box.

    with Nginx(box) as server:
        server.start()
        server.work(cpu_seconds=1)

/orders keeps the workers busy in gateway.lua and cjson; /slow?seconds=N waits in a coroutine."""
import contextlib
import http.client
import os
import re
import shutil
import signal
import socket
from pathlib import Path

from attaching import cpu_seconds as cpu_used
from harness import PATIENCE, some, wait_until

SYS_CLOCK_NANOSLEEP = 230


def free_port():
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return probe.getsockname()[1]


def _read(path):
    try:
        return Path(path).read_text()
    except (FileNotFoundError, ProcessLookupError):
        return ""


def _is_running(pid):
    return _read(f"/proc/{pid}/stat").rpartition(") ")[2][:1] not in ("", "Z")


class Nginx:
    def __init__(self, box, workers=2, daemon=True):
        """With no workers, the master serves."""
        self.box, self.worker_count = box, workers
        self.port = free_port()
        self.process = self.master = None
        shutil.copy(box.examples / "nginx/gateway.lua", box.dir)
        box.write("nginx.conf", (box.examples / "nginx/nginx.conf").read_text()
                  .replace(":8080", f":{self.port}")
                  .replace("worker_processes 2",
                           f"worker_processes {workers}" if workers else "master_process off")
                  .replace("daemon on", "daemon on" if daemon else "daemon off"))

    def start(self, *prefix, **options):
        """Runs `PREFIX nginx ...` with the options of Box.start, and waits until it serves.
        With root=True the master stays root and the workers become nobody."""
        self.process = self.box.start(*prefix, "nginx", "-p", self.box.dir, "-c", "nginx.conf",
                                      **options)

        def read_pid():
            assert self.process.poll() in (None, 0), self.process.stderr.read() + self.log()
            return _read(self.box.dir / "nginx.pid")
        self.master = int(wait_until(read_pid, "nginx's master"))
        self._wait_for_workers(set())
        self.get("/orders")
        return self.process

    def _wait_for_workers(self, old):
        def are_new():
            workers = set(self.workers())
            return len(workers) == self.worker_count and not workers & old
        wait_until(are_new, "nginx's workers")

    def workers(self):
        children = _read(f"/proc/{self.master}/task/{self.master}/children").split()
        return [int(pid) for pid in children if "worker process" in _read(f"/proc/{pid}/cmdline")]

    def get(self, path):
        connection = http.client.HTTPConnection("127.0.0.1", self.port, timeout=60)
        connection.request("GET", path)
        reply = connection.getresponse()
        body = reply.read().decode()
        connection.close()
        assert reply.status == 200, body + self.log()
        return body

    def start_load(self, seconds, path="/orders", keep_alive=True):
        """A reload closes idle connections, which wrk counts as errors unless keep_alive is off."""
        closing = [] if keep_alive else ["-H", "Connection: close"]
        return self.box.start("wrk", "-t1", "-c32", f"-d{seconds}s", "--timeout", "60s", *closing,
                              f"http://127.0.0.1:{self.port}{path}")

    def finish_load(self, wrk):
        """Checks that no request failed, and gives their number."""
        report, errors = wrk.communicate()
        assert wrk.returncode == 0, errors
        assert "Socket errors" not in report and "Non-2xx" not in report, report + self.log()
        return int(re.search(r"(\d+) requests in", report).group(1))

    def load(self, seconds, path="/orders"):
        return self.finish_load(self.start_load(seconds, path))

    @contextlib.contextmanager
    def loaded(self, path="/orders", keep_alive=True):
        """Under load for as long as the block lasts. wrk heeds Ctrl-C only once it sleeps."""
        wrk = self.start_load(PATIENCE, path, keep_alive)
        wait_until(lambda: _read(f"/proc/{wrk.pid}/syscall").startswith(f"{SYS_CLOCK_NANOSLEEP} "),
                   "wrk to start")
        yield
        wrk.send_signal(signal.SIGINT)
        self.finish_load(wrk)

    def let_workers_run(self, cpu_seconds):
        goals = {pid: cpu_used(pid) + cpu_seconds for pid in self.workers()}
        wait_until(lambda: all(cpu_used(pid) >= goals[pid] for pid in some(goals)), "the workers")

    def work(self, cpu_seconds):
        """Load until each worker has used that much CPU time, however busy the machine is."""
        with self.loaded():
            self.let_workers_run(cpu_seconds)

    def reload(self):
        """Returns when new workers have replaced the old."""
        old = set(self.workers())
        os.kill(self.master, signal.SIGHUP)
        self._wait_for_workers(old)

    def log(self):
        return _read(self.box.dir / "error.log")

    def stop(self):
        """Ends the server, and checks that it logged no trouble."""
        os.kill(self.master, signal.SIGTERM)
        wait_until(lambda: not _is_running(self.master), "nginx to end")
        self.master = None
        assert not re.search(r"\[(error|crit|alert|emerg)\]", self.log()), self.log()

    def __enter__(self):
        return self

    def __exit__(self, *failure):
        """A daemon has left the process group that the box ends."""
        if self.master and _is_running(self.master):
            os.killpg(os.getpgid(self.master), signal.SIGKILL)
