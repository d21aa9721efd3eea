"""The archive for musl systems, in a root that has only musl and busybox."""
import re
import shutil
import tarfile

import pytest

import acceptance
import roots
from harness import BUILD, some
from musls import musl  # noqa: F401
from needs import needs_root
from test_dist import make

pytestmark = [pytest.mark.full, pytest.mark.xdist_group("dist"), needs_root,
              pytest.mark.usefixtures("musl")]
LUASAMP, LIBRARY = "/opt/luasamp/bin/luasamp", "/opt/luasamp/lib/libluasamp-musl.so"


@pytest.fixture(scope="module")
def packed():
    make("dist")
    return list(BUILD.glob("dist/luasamp-*-linux-musl-*.tar.gz"))


@pytest.fixture
def root(box, packed):
    folder = box.dir / "alpine"
    with tarfile.open(packed[0]) as archive:
        archive.extractall(folder / "opt")
    next((folder / "opt").iterdir()).rename(folder / "opt/luasamp")
    for part in ("lib", "etc"):
        (folder / part).mkdir()
    shutil.copy("/lib/ld-musl-x86_64.so.1", folder / "lib")
    (folder / "etc/passwd").write_text("guest:x:405:100::/:/bin/sh\nkeeper:x:0:0::/:/bin/sh\n")
    return folder


def shell(box, root, script):
    """Gives both outputs. `busy` computes in a Lua function of that name."""
    box.write("busy.lua", "local function busy() while os.clock() < 0.5 do end end busy()")
    return roots.run(box, root, "sh", "-c", f"exec 2>&1; PATH=$PATH:/opt/luasamp/bin; "
                     f"busy='{box.hosts}/lua busy.lua'; {script}")


@pytest.mark.parametrize("interpreter", ["lua-shared", "luajit"])
def test_the_main_commands_give_right_results(box, root, interpreter):
    roots.run(box, root, *acceptance.command(box, "results", "lua", box.hosts / interpreter,
                                             luasamp=LUASAMP, library=LIBRARY))
    acceptance.judge(box.dir / "results", "lua", root="main")


def test_the_other_commands(box, root):
    """Without a terminal's description, `top` prints plain text."""
    commands = ["record -q -o a.pb.gz -- $busy; luasamp report a.pb.gz",
                "record -q -o b.folded --engine ptrace -- $busy; luasamp diff a.pb.gz b.folded",
                "report -o page.html a.pb.gz; cat page.html", "top --every 0.2 -- $busy",
                "record --mode wall -o c.folded -- $busy", "record --stall 100 -- $busy"]
    for command in some(commands):
        assert "busy" in shell(box, root, f"set -e; luasamp {command}").replace("busy.lua", "")
    assert "1 call" in shell(box, root, f"luasamp latency -- {box.hosts}/lua-shared busy.lua")
    assert re.search(f"^ok +musl +{LIBRARY}", shell(box, root, "luasamp doctor"), re.M)


def test_users_are_named_from_their_file(box, root):
    other = box.start("sleep", 1000, root=True)
    assert "keeper" in shell(box, root, f"luasamp dump {other.pid} || true")


def test_what_a_static_program_cannot_do_is_explained(box, root):
    box.write("wide.folded", "main;work 1\n".encode("utf-16"))
    said = shell(box, root, "luasamp report wide.folded; "
                            "luasamp record --push http://127.0.0.1:1 -- touch ran; echo status $?")
    assert "save the file as UTF-8" in said and "is static, and cannot load it" in said
    assert "status 1" in said and not (box.dir / "ran").exists()


def test_it_carries_the_licence_of_glibc(root):
    folder = root / "opt/luasamp/share/doc/luasamp"
    assert "    glibc " in (folder / "NOTICE").read_text()
    assert (folder / "licences/glibc").exists() and (folder / "licences/LGPL-2.1").exists()


def test_its_library_for_glibc_names_the_right_one(box, root):
    said = shell(box, root, "LD_PRELOAD=/opt/luasamp/lib/libluasamp.so $busy")
    assert "preload libluasamp-musl.so instead" in said
