"""Each structure check of `make lint` passes what is right and names what is wrong."""
import re
import subprocess
from pathlib import Path

import pytest

HERE = Path(__file__).parent
EXPORTS = re.sub("#.*", "", (HERE / "exports.txt").read_text()).split()
BOUND = "-Wl,-z,now,-z,nodelete"


def assert_verdict(complaint, *words):
    result = subprocess.run([HERE / "structure", *words], capture_output=True, text=True)
    assert result.returncode == bool(complaint), result.stderr
    assert len(result.stderr.splitlines()) == bool(complaint) and complaint in result.stderr


def build(folder, source, *flags):
    subprocess.run(["cc", "-w", "-fPIC", "-fno-builtin", "-o", folder / "built", "-x", "c", "-",
                    *flags], input=source, text=True, check=True)
    return folder / "built"


@pytest.mark.parametrize("body, complaint", [
    ("return strlen(0);", ""),
    ("return (long)malloc(1);", "uses malloc"),
    ("static __thread int lazy; return lazy++;", "uses __tls_get_addr")])
def test_handler_calls(tmp_path, body, complaint):
    source = f"#include <stdlib.h>\n#include <string.h>\nlong handler(void) {{ {body} }}"
    assert_verdict(complaint, "handler", build(tmp_path, source, "-c"))


@pytest.mark.parametrize("exports, more, flags, complaint", [
    (EXPORTS, "", [BOUND], ""),
    (EXPORTS, "", ["-Wl,-z,lazy,-z,nodelete"], "binds lazily"),
    (EXPORTS, "", ["-Wl,-z,now"], "can be unloaded"),
    (EXPORTS, "", [BOUND, "-Wl,--no-as-needed", "-lm"], "needs libm.so"),
    ([*EXPORTS, "_Unwind_Resume"], "", [BOUND], "exports _Unwind_Resume"),
    (EXPORTS[:-1], "", [BOUND], f"does not export {EXPORTS[-1]}"),
    (EXPORTS, "static __thread char large[4096];", [BOUND], "4096 bytes of static TLS")])
def test_library(tmp_path, exports, more, flags, complaint):
    source = "".join(f"void {name}(void) {{}}\n" for name in exports) + more
    assert_verdict(complaint, "library", build(tmp_path, source, "-shared", *flags))


@pytest.mark.parametrize("part, included, is_allowed", [
    ("preload/hooks", "preload/wire/ring.h", True),
    ("agent", "preload/walk/walk.h", True),
    ("preload/wire", "preload/walk/walk.h", False),
    ("preload/walk", "preload/signal/emit.h", False),
    ("preload/signal", "preload/loader/next.h", False),
    ("preload/life", "preload/loader/imports.h", False),
    ("preload/life", "../hooks/slots.h", False),
    ("preload/hooks", "collapse/base/alloc.h", False),
    ("agent", "preload/signal/emit.h", False),
    ("collapse", "agent/session/session.h", False)])
def test_includes(tmp_path, part, included, is_allowed):
    for folder in ("wire", "walk", "signal", "life", "hooks", "../agent", "../collapse"):
        (tmp_path / "preload" / folder).mkdir(parents=True)
    (tmp_path / part / "file.c").write_text(f'#include "{included}"\n')
    assert_verdict("" if is_allowed else f"{part}/file.c:1", "includes", tmp_path)
