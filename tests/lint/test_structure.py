"""Each structure check of `make lint` passes what is right and names what is wrong."""
import graphlib
import re
import runpy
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
    ("agent/observe", "preload/walk/walk.h", True),
    ("agent/sink/top", "agent/sink/sinks.h", True),
    ("preload/wire", "preload/walk/walk.h", False),
    ("preload/walk", "preload/signal/emit.h", False),
    ("preload/signal", "preload/loader/next.h", False),
    ("preload/threads", "preload/hooks/bind.h", False),
    ("preload/threads", "../hooks/bind.h", False),
    ("preload/hooks", "collapse/base/alloc.h", False),
    ("agent/observe", "preload/signal/emit.h", False),
    ("agent/sink", "agent/sink/top/screen.h", False),
    ("agent/sink", "agent/source/signal/join_server.h", False),
    ("collapse/model", "agent/session/session.h", False)])
def test_includes(tmp_path, part, included, is_allowed):
    (tmp_path / part).mkdir(parents=True)
    (tmp_path / part / "file.c").write_text(f'#include "{included}"\n')
    assert_verdict("" if is_allowed else f"{part}/file.c:1", "includes", tmp_path)


def test_no_two_folders_may_include_each_other():
    """Nor any longer circle of them, whatever layers.txt says."""
    layers = runpy.run_path(HERE / "layers.py")
    orders = layers["read_orders"]((HERE / "layers.txt").read_text())
    root = HERE.parent.parent
    folders = {path.parent.relative_to(root) for part in layers["PARTS"]
               for path in (root / part).rglob("*.[ch]")}
    below = {upper: {lower for lower in folders - {upper}
                     if layers["may_include"](upper / "file.c", lower / "file.h", orders)}
             for upper in folders}
    order = list(graphlib.TopologicalSorter(below).static_order())
    assert order.index(Path("agent/os")) < order.index(Path("agent/cmd"))
