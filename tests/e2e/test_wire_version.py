"""The wire version follows from the sources, and two versions that meet harm nobody."""
import re
import shutil
import subprocess

import pytest

from attaching import A_HUNDRED, assert_unharmed, attach, descriptors, start_host
from harness import BUILD, REPO, some
from profiles import Profile

OTHER_VERSION = "it has another version of libluasamp.so loaded"
MISMATCH = "libluasamp.so and luasamp are of different versions; the program runs unprofiled"


@pytest.fixture
def tree(tmp_path):
    shutil.copytree(REPO / "preload", tmp_path / "preload")
    return tmp_path


def version_of(tree):
    return subprocess.run(["preload/wire/version.sh"], cwd=tree, check=True, text=True,
                          capture_output=True).stdout


def version_with(tree, path, edit):
    before = path.read_text()
    assert edit(before) != before
    path.write_text(edit(before))
    version = version_of(tree)
    path.write_text(before)
    return version


def test_the_build_has_the_version_of_the_sources(tree):
    built = (BUILD / "generated/wire_version.h").read_text()
    assert built == version_of(tree)
    assert 2 < int(re.search(r"0x[0-9a-f]+", built)[0], 16) < 1 << 32


@pytest.mark.full(but=["wire/record.h"])
@pytest.mark.parametrize("headers", ["wire/record.h", "wire/*.h", "walk/*/layout.h",
                                     "walk/*/facts.h", "arch/cpu_*.h"])
def test_editing_a_header_changes_it(tree, headers):
    before = version_of(tree)
    for header in some((tree / "preload").glob(headers)):
        assert version_with(tree, header, lambda text: text + "enum { NEW };\n") != before, header


def test_comments_and_layout_do_not_change_it(tree):
    def reword(text):
        text = re.sub(r"/\*.*?\*/", '/* "Another\n * text. */', text, flags=re.S)
        return text.replace("    ", " ")
    assert version_with(tree, tree / "preload/wire/record.h", reword) == version_of(tree)


def start_with_version_1(box, way):
    other = box.hosts / "version-1"
    if way == "preloaded":
        return start_host(box, "awkward", "plain", env={"LD_PRELOAD": other / "libluasamp.so",
                                                        "LUASAMP_OUTPUT": "first.folded"})
    host = start_host(box, "awkward", "plain")
    box.run(other / "luasamp", "record", "-p", host.pid, "--engine", "signal", "--max", 1,
            "-o", "first.folded")
    return host


@pytest.mark.full(but=["injected"])
@pytest.mark.parametrize("way", ["injected", "preloaded"])
def test_a_process_that_holds_another_version_is_sampled_with_ptrace(box, way):
    host = start_with_version_1(box, way)
    before = descriptors(host.pid)
    profile = attach(box, host.pid, *A_HUNDRED)
    assert f"with ptrace, since it cannot be injected into: {OTHER_VERSION}" in profile.said
    assert profile.share("main") > 90
    refusal = box.run(box.luasamp, "record", "-p", host.pid, "--engine", "signal", status=1)
    assert OTHER_VERSION in refusal.stderr
    assert OTHER_VERSION in box.run(box.luasamp, "doctor", host.pid).stdout
    assert descriptors(host.pid) == before
    assert_unharmed(host)


@pytest.mark.full
def test_the_other_version_can_still_use_its_library(box):
    host = start_with_version_1(box, "injected")
    attach(box, host.pid, "--max", 1)
    box.run(box.hosts / "version-1/luasamp", "record", "-p", host.pid, "--engine", "signal",
            *A_HUNDRED, "-o", "again.folded")
    assert Profile.read(box.dir / "again.folded").share("main") > 90
    assert_unharmed(host)


@pytest.mark.parametrize("older", ["agent", "library"])
def test_a_library_does_not_join_the_session_of_another_version(box, older):
    agent, library = (box.hosts / "version-1" if older == part else box.stage
                      for part in ("agent", "library"))
    run = box.run(agent / "luasamp", "record", "-o", "out.folded", "--", "sh", "-c",
                  f"LD_PRELOAD={library}/libluasamp.so lua5.4 -e 'print(6 * 7)'")
    assert run.stdout == "42\n"
    assert MISMATCH in run.stderr
