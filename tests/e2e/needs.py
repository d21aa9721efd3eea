"""All that a test may be skipped for. Each reason says what is lacking and how to get it, and the
run's closing lines repeat it."""
import ctypes
import errno
import os
import shutil
import time
from pathlib import Path

import pytest

from harness import BUILD, IS_ROOT

CLOCK_MONOTONIC_COARSE = 6
TICK_HZ = round(1 / time.clock_getres(CLOCK_MONOTONIC_COARSE))
SPEEDSCOPE = BUILD / "web/node_modules/speedscope/dist/release/index.html"

REASONS = {
    "skynet": "Real skynet: build it (`make linux` in its source) where every user can read it, "
              "and set SKYNET_DIR to that folder.",
    "root": "Targets that change user, or belong to another: run the tests as root.",
    "kernel": "Whole kernel stacks: run the tests as root, with kernel.kptr_restrict below 2.",
    "perf": "Rates above the tick and timed blocks: allow perf events, with "
            "kernel.perf_event_paranoid at 2 or below and no seccomp filter against them.",
    "slow tick": "Rates above the tick: use a kernel with HZ below 1000.",
    "namespaces": "Containers, Yama and a full disk: allow unprivileged user namespaces, and run "
                  "the tests outside a chroot.",
    "filters": "Reading seccomp filters: run the tests as root, outside any container.",
    "io_uring": "io_uring: allow it, with kernel.io_uring_disabled at 0 and no seccomp filter.",
    "32 bits": "A 32-bit target: use a kernel with IA32 emulation.",
    "musl": "The library for musl: run the tests on x86-64, without MUSL_CC set.",
    "speedscope": "speedscope: install npm.",
    "micromamba": "The interpreters of conda-forge: install micromamba.",
    "luajit": "Debian's package {}: use a release that has it, such as Debian 12, and run "
              "`apt-get update`.",
    "long soak": "The soak's memory checks: set SOAK_SECONDS to {} or more.",
    "ithreads": "Perl's ithreads in {}: name a perl that has threads in LUASAMP_TEST_PERLS.",
}


def skip(lack, *details):
    pytest.skip(REASONS[lack].format(*details))


def _unless(condition, lack):
    return pytest.mark.skipif(not condition, reason=REASONS[lack])


def _is_unfiltered():
    return "Seccomp:\t0" in Path("/proc/self/status").read_text()


def _allows_perf():
    """A container's filter refuses the call, whatever the setting is."""
    return int(Path("/proc/sys/kernel/perf_event_paranoid").read_text()) <= 2 and _is_unfiltered()


def _allows_io_uring():
    """Where io_uring_setup is allowed, it gets as far as its missing argument."""
    setting = Path("/proc/sys/kernel/io_uring_disabled")
    ctypes.CDLL(None, use_errno=True).syscall(425, 1, None)
    return ctypes.get_errno() == errno.EFAULT and \
        not (setting.exists() and int(setting.read_text()))


def _sees_kernel():
    return IS_ROOT and int(Path("/proc/kallsyms").open().readline().split()[0], 16) != 0


HAS_MICROMAMBA = bool(shutil.which("micromamba"))
HAS_PERF = _allows_perf()

needs_root = _unless(IS_ROOT, "root")
needs_kernel = _unless(_sees_kernel(), "kernel")
needs_perf = _unless(HAS_PERF, "perf")
needs_to_read_filters = _unless(IS_ROOT and _is_unfiltered(), "filters")
needs_io_uring = _unless(_allows_io_uring(), "io_uring")
needs_slow_tick = _unless(TICK_HZ < 999, "slow tick")
needs_skynet = _unless(os.environ.get("SKYNET_DIR"), "skynet")
needs_speedscope = _unless(SPEEDSCOPE.exists(), "speedscope")


def need_namespaces(box):
    if box.run("unshare", "--map-root-user", "--mount", "--pid", "--net", "--fork", "--mount-proc",
               "true", status=None).returncode:
        skip("namespaces")
