"""Running luasamp as a user would. Started as root, everything runs as nobody."""
import os
import shutil
import signal
import subprocess
import tempfile
import time
from pathlib import Path

REPO = Path(__file__).resolve().parents[2]
BUILD = Path(os.environ.get("LUASAMP_TEST_BUILD", REPO / "build"))
CACHE = Path(os.environ.get("LUASAMP_TEST_CACHE", BUILD))  # what is kept between runs
IS_ROOT = os.geteuid() == 0
NOBODY = 65534
PATIENCE = 180  # seconds after which a program counts as hung


def fill_stage(root):
    for program in [*BUILD.glob("luasamp*"), *BUILD.glob("*.so")]:
        shutil.copy(program, root)
    for folder in (BUILD / "hosts", REPO / "tests/scripts", REPO / "tests/acceptance",
                   REPO / "examples", REPO / "modules"):
        if folder.exists():
            shutil.copytree(folder, root / folder.name)
    subprocess.run(["chmod", "-R", "a+rX", root], check=True)


def some(things):
    """As a list. A check of each of them would pass if there were none, so that fails here."""
    things = list(things)
    assert things, "there is nothing to check"
    return things


def wait_until(condition, what, seconds=PATIENCE):
    deadline = time.monotonic() + seconds
    while not (result := condition()):
        assert time.monotonic() < deadline, f"timed out waiting for {what}"
        time.sleep(0.01)
    return result


class Box:
    def __init__(self, stage):
        self.stage = stage
        self.luasamp = stage / "luasamp"
        self.library = stage / "libluasamp.so"
        self.hosts = stage / "hosts"
        self.scripts = stage / "scripts"
        self.examples = stage / "examples"
        self.modules = stage / "modules"
        self.dir = Path(tempfile.mkdtemp(dir=stage, prefix="box-"))
        self.dir.chmod(0o755)
        if IS_ROOT:
            os.chown(self.dir, NOBODY, NOBODY)
        self._started = []

    def write(self, name, content):
        path = self.dir / name
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
        path.chmod(0o644)
        return path

    def start(self, *command, env=None, root=False, **options):
        """Starts a program in a process group of its own, which ends with the test."""
        if IS_ROOT and not root:
            options.update(user=NOBODY, group=NOBODY, extra_groups=[])
        environment = {"PATH": "/usr/local/bin:/usr/bin:/bin:/usr/sbin", "HOME": str(self.dir),
                       "LANG": "C.UTF-8", **{k: str(v) for k, v in (env or {}).items()}}
        options = {"stdin": subprocess.DEVNULL, "stdout": subprocess.PIPE,
                   "stderr": subprocess.PIPE, "cwd": self.dir, "encoding": "utf-8",
                   "errors": "surrogateescape", **options}
        process = subprocess.Popen([str(word) for word in command], env=environment,
                                   start_new_session=True, **options)
        self._started.append(process)
        return process

    def run(self, *command, status=0, input=None, **options):
        """Runs a program to its end and checks its exit status, unless that is None."""
        if input is not None:
            options["stdin"] = subprocess.PIPE
        process = self.start(*command, **options)
        out, err = process.communicate(input, timeout=PATIENCE)
        assert status in (None, process.returncode), f"exit {process.returncode}\n{out}\n{err}"
        return subprocess.CompletedProcess(command, process.returncode, out, err)

    def run_preloaded(self, *command, **options):
        """Also waits for the sidecar, as the program itself does for only a second."""
        result = self.run(*command, **options)
        wait_until(lambda: not self.sidecars(), "the sidecar to end")
        return result

    def sidecars(self):
        """Those that were started for this box, which is their home."""
        found = []
        for process in Path("/proc").glob("[0-9]*"):
            try:
                if (process / "cmdline").read_bytes().endswith(b"luasamp\0sidecar\0") and \
                        f"HOME={self.dir}\0".encode() in (process / "environ").read_bytes():
                    found.append(int(process.name))
            except OSError:
                pass
        return found

    def close(self):
        for process in self._started:
            if process.poll() is None:
                os.killpg(process.pid, signal.SIGKILL)
                process.wait()
        shutil.rmtree(self.dir, ignore_errors=True)
