"""The cmocka programs, which `make test` builds under sanitizers."""
import os
import re
import subprocess

import pytest

from harness import BUILD, PATIENCE, REPO

UNITS = [*sorted(path.stem for path in (REPO / "tests/unit").glob("*_test.c")),
         *(f"{part}_lua5.{minor}" for part in ("puc", "heap") for minor in range(1, 5)),
         "heap_luajit"]
SLOW = {"luajit_steps_test", "perl_steps_test", "puc_lua5.1", "puc_lua5.2", "puc_lua5.3",
        "heap_lua5.2", "heap_lua5.3"}


@pytest.mark.full(but=[unit for unit in UNITS if unit not in SLOW])
@pytest.mark.parametrize("unit", UNITS)
def test_unit(unit):
    run = subprocess.run([BUILD / "unit" / unit], cwd=REPO, text=True, errors="replace",
                         stdout=subprocess.PIPE, stderr=subprocess.STDOUT, timeout=PATIENCE,
                         env={**os.environ, "CMOCKA_MESSAGE_OUTPUT": "TAP"})
    planned = sum(map(int, re.findall(r"^1\.\.(\d+)$", run.stdout, re.M)))
    passed, failed = (re.findall(rf"^{verdict} \d+ - (.*)$", run.stdout, re.M)
                      for verdict in ("ok", "not ok"))
    assert planned == len(passed) + len(failed) > 0, run.stdout
    assert not failed and run.returncode == 0, run.stdout
