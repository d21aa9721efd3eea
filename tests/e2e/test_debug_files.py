"""Native names from wherever distributions and build systems put symbols, and from nowhere else."""
import os
import re
import shutil
import socket

import pytest

import luas
from attaching import let_run
from harness import REPO
from needs import need_namespaces, needs_root
from outside import dump, names, start_ready
from shares import assert_at_least

BOTH = ["inner_work", "outer_work"]
NO_ID = "-Wl,--build-id=none"
IMPOSTOR = "-DOUTER=other_work -DINNER=wrong_work"


def build(box, script):
    """Runs shell commands, among which `make NAME FLAG...` compiles and `split NAME` strips."""
    shutil.copy(REPO / "tests/hosts/symbols/spin.c", box.dir)
    box.run("sh", "-ec", """
        make() { name=$1; shift; cc -g -O1 "$@" spin.c -o $name; }
        split() { objcopy --only-keep-debug $1 $1.debug
                  objcopy -S --add-gnu-debuglink=$1.debug $1; }
        id_path() { readelf -n $1 | sed -nE 's|.*Build ID: (..)(.*)|.build-id/\\1/\\2.debug|p'; }
        put() { mkdir -p $(dirname $2); mv $1 $2; }
        """ + script)


def work_seen(box, *command, **how):
    process = start_ready(box, *command)
    let_run(process.pid, 0.01)
    (thread,) = dump(box, process.pid, **how)["threads"]
    assert thread["frames"]
    return [name for name in names(thread) if name.endswith("_work")]


@pytest.mark.full(but=["beside", "packed", "split-dwarf"])
@pytest.mark.parametrize("script, expected", [
    pytest.param("make p; split p", BOTH, id="beside"),
    pytest.param(f"make p {NO_ID}; split p; put p.debug .debug/p.debug", BOTH, id="by-checksum"),
    pytest.param("make q; split q; put q bin/q; mv q.debug bin; ln -s bin/q p", BOTH, id="link"),
    pytest.param("make p; objcopy --only-keep-debug p p.debug; "
                 "objcopy -g -x --add-gnu-debuglink=p.debug p", BOTH, id="globals-kept"),
    pytest.param("make p; objcopy --only-keep-debug p mini; objcopy -g mini; xz mini; "
                 "objcopy -S --add-section .gnu_debugdata=mini.xz p", ["outer_work"], id="packed"),
    pytest.param("make p -gsplit-dwarf", BOTH, id="split-dwarf"),
    pytest.param("make p -gsplit-dwarf -gdwarf-4; split p", BOTH, id="split-dwarf-4"),
    pytest.param("make p; cp p q; dwz -m shared -M $PWD/shared p q; split p", BOTH, id="dwz"),
    pytest.param("make p; cp p q; dwz -m shared -M shared p q", BOTH, id="dwz-relative"),
])
def test_finds(box, script, expected):
    build(box, script)
    assert work_seen(box, "./p") == expected


@pytest.mark.full(but=["nothing-to-match", "other-dwz", "pipe"])
@pytest.mark.parametrize("script, expected", [
    pytest.param(f"make p; split p; make p.debug {IMPOSTOR}", [], id="other-id"),
    pytest.param(f"make p {NO_ID}; split p; make p.debug {NO_ID} {IMPOSTOR}", [], id="other-sum"),
    pytest.param(f"make p {NO_ID} -s; make p.debug {NO_ID} {IMPOSTOR}", [], id="nothing-to-match"),
    pytest.param(f"make p; cp p q; dwz -m shared -M $PWD/shared p q; make r {IMPOSTOR}; cp r s; "
                 "dwz -m shared r s", ["outer_work"], id="other-dwz"),
    pytest.param(f"make p -gsplit-dwarf; mv p q; make p -gsplit-dwarf {IMPOSTOR}; mv q p",
                 ["outer_work"], id="other-dwo"),
    pytest.param("make p; split p; put p.debug .debug/p.debug; mkfifo p.debug", BOTH, id="pipe"),
    pytest.param("make p -gsplit-dwarf; f=$(echo *.dwo); rm $f; mkfifo $f", ["outer_work"],
                 id="pipe-for-dwo"),
])
def test_passes_over_other_files(box, script, expected):
    build(box, script)
    assert work_seen(box, "./p") == expected


@pytest.mark.full
def test_a_recording_has_the_names_too(box):
    build(box, "make p; split p")
    profile = luas.record(box, "./p", "brief")
    assert_at_least(profile.through("main", "outer_work", "inner_work"), profile, 90)


@pytest.mark.full
@pytest.mark.parametrize("place", ["usr/lib/debug/$(id_path p)", "usr/lib/debug/srv/p.debug",
                                   "srv/.debug/p.debug"])
def test_looks_in_the_root_of_a_container(box, place):
    need_namespaces(box)
    build(box, f"make p -static; split p; put p.debug root/{place}; put p root/srv/p")
    assert work_seen(box, "unshare", "--map-root-user", "--mount", "--root", "root",
                     "/srv/p") == BOTH


@needs_root
@pytest.mark.parametrize("script, secret, expected", [
    ("make p; split p", "p.debug", []), ("make p -gsplit-dwarf", "*.dwo", ["outer_work"])])
def test_reads_no_file_that_the_target_could_not(box, script, secret, expected):
    build(box, script)
    (path,) = box.dir.glob(secret)
    assert work_seen(box, "./p", root=True) == BOTH
    os.chown(path, 0, 0)
    path.chmod(0o600)
    assert work_seen(box, "./p", root=True) == expected


def test_asks_no_server(box):
    build(box, "make p -s")
    with socket.create_server(("127.0.0.1", 0)) as server:
        url = f"http://127.0.0.1:{server.getsockname()[1]}"
        profile = luas.record(box, "sh", "-c", "./p brief; echo $DEBUGINFOD_URLS",
                              env={"DEBUGINFOD_URLS": url, "DEBUGINFOD_TIMEOUT": 1})
        server.setblocking(False)
        with pytest.raises(BlockingIOError):
            server.accept()
    assert profile.out == f"ready\n{url}\n"
    assert [frame for frame in profile.frames() if re.fullmatch(r"\[p\+0x\w+\]", frame)]
