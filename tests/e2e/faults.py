"""Known faults of luasamp that only some systems show. Their tests are expected to fail there, and
fail the run when they pass, so an entry goes when its fault is mended."""
import subprocess

import pytest

from harness import BUILD


def _printed(*command):
    return subprocess.run(command, capture_output=True, text=True).stdout


mangled_lua = pytest.mark.xfail(
    "_Z10lua_pcallk" in _printed("nm", "-D", BUILD / "hosts/lua/cxx"), raises=AssertionError,
    reason="A Lua built as C++ with mangled names, as Debian 13's is, gets no script frames.")

# For each unit, its cases that fail.
IN_UNITS = {}
