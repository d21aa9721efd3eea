"""Known faults of luasamp. Where a system shows one, its tests are expected to fail, and fail the
run when they pass, so an entry goes when its fault is mended."""
import platform
import subprocess

import pytest

from harness import BUILD


def _printed(*command):
    return subprocess.run(command, capture_output=True, text=True).stdout


def _glibc():
    return tuple(map(int, platform.libc_ver()[1].split(".")[:2]))


def _is_debian(release):
    return platform.freedesktop_os_release().get("VERSION_CODENAME") == release


mangled_lua = pytest.mark.xfail(
    "_Z10lua_pcallk" in _printed("nm", "-D", BUILD / "hosts/lua/cxx"), raises=AssertionError,
    reason="A Lua built as C++ with mangled names, as Debian 13's is, gets no script frames.")

computed_call_numbers = pytest.mark.xfail(
    _glibc() >= (2, 41), raises=AssertionError,
    reason="With glibc 2.41, the signal engine does not name a system call that is a cancellation "
           "point, such as `read`, in a program with threads.")

# For each unit, its cases that fail. These faults are in particular builds of the interpreters.
IN_UNITS = {
    "puc_lua5.3": {
        "no_instruction_shows_a_false_stack":
            "Debian 13's Lua 5.3 gets a wrong stack at a few instructions in a coroutine."},
} if _is_debian("trixie") else {}
