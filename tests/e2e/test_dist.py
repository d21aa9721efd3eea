"""The packages of `make dist` on old and new systems, and the source on Debian 11 and 13."""
import os
import re
import shutil
import subprocess

import pytest

import acceptance
import conda
import needs
import roots
from attaching import A_HUNDRED, assert_unharmed, has_library
from harness import BUILD, CACHE, REPO
from profiles import Profile
from shares import assert_nearly_all

pytestmark = [pytest.mark.full, pytest.mark.xdist_group("dist")]

CPU = os.uname().machine
OLD_GLIBC = BUILD / "dist/inputs" / CPU / "glibc"
LANGUAGES = {"lua": "lua", "lua5.4": "lua", "luajit": "lua", "perl": "perl"}
CARRIED = ["bin/luasamp", "bin/luasamp-inject", "lib/libluasamp.so", "lib/libluasamp-musl.so",
           "share/bash-completion/completions/luasamp", "share/zsh/site-functions/_luasamp",
           "share/man/man1/luasamp.1", "share/lua/5.1/luasamp.lua", "share/perl5/Luasamp.pm",
           *(f"share/doc/luasamp/licences/{name}" for name in
             ("libunwind", "elfutils", "libiberty", "zlib", "ncurses", "LGPL-3", "GPL-3"))]


def make(target):
    if not needs.HAS_MICROMAMBA:
        needs.skip("micromamba")
    subprocess.run(["make", "-s", "-C", REPO, target, f"BUILD={os.path.relpath(BUILD, REPO)}"],
                   check=True, env={**os.environ, "MAKEFLAGS": ""})


def package(stage, ending, cpu=CPU):
    """A copy that every user can read."""
    (path,) = BUILD.glob(f"dist/luasamp-*-linux-{cpu}.{ending}")
    return shutil.copy(path, stage)


def unpack(stage, folder, cpu=CPU):
    folder.mkdir()
    subprocess.run(["tar", "-xf", package(stage, "tar.gz", cpu), "-C", folder], check=True)
    (top,) = folder.iterdir()
    return top


@pytest.fixture(scope="module")
def unpacked(stage):
    make("dist")
    return unpack(stage, stage / "unpacked")


def accept(box, root, prefix, interpreter, setup=""):
    language = LANGUAGES[os.path.basename(interpreter)]
    command = acceptance.command(box, "results", language, interpreter,
                                 luasamp=f"{prefix}/bin/luasamp",
                                 library=f"{prefix}/lib/libluasamp.so")
    roots.run(box, root, *command, setup=setup)
    acceptance.judge(box.dir / "results", language)


def test_the_archive_carries_everything(unpacked):
    assert [name for name in CARRIED if not (unpacked / name).is_file()] == []
    assert "\n    elfutils 0." in (unpacked / "share/doc/luasamp/NOTICE").read_text()


@needs.needs_root
@pytest.mark.parametrize("name, program", [("lua=5.4.8", "lua"), ("luajit-openresty", "luajit"),
                                           ("perl=5.32.1", "perl")])
def test_the_archive_on_glibc_2_17(box, unpacked, name, program):
    accept(box, OLD_GLIBC, unpacked, conda.environment(name) / "bin" / program)


@needs.needs_root
@pytest.mark.parametrize("interpreter", roots.INTERPRETERS)
def test_the_deb_on_debian_13(box, unpacked, interpreter):
    accept(box, roots.debian(13), "/usr", interpreter, setup=f"dpkg -i {package(box.stage, 'deb')}")


@needs.needs_root
def test_the_deb_puts_files_where_they_are_looked_for(box, unpacked):
    out = roots.run(box, roots.debian(13), "sh", "-ec", """
        dpkg --verify luasamp
        lua5.4 -l luasamp -e '' && luajit -l luasamp -e '' && perl -MLuasamp -e ''
        LD_PRELOAD=libluasamp.so grep libluasamp /proc/self/maps""",
                    setup=f"dpkg -i {package(box.stage, 'deb')}")
    assert {line.split()[-1] for line in out.splitlines()} == {"/usr/lib/libluasamp.so"}


def test_the_rpm_installs_and_verifies(box, unpacked):
    file = package(box.stage, "rpm")
    needed = box.run("rpm", "-qp", "--requires", file).stdout.splitlines()
    assert {line for line in needed if not line.startswith("rpmlib(")} == \
        {"/bin/sh", "libc.so.6(GLIBC_2.17)(64bit)"}
    rpm = ("rpm", "--dbpath", box.dir / "database", "--nodeps")
    box.run(*rpm, "-i", "--noscripts", "--prefix", box.dir / "opt", file)
    verify = (*rpm, "-V", "--nouser", "--nogroup", "luasamp")
    assert box.run(*verify).stdout == ""
    said = box.run(box.dir / "opt/bin/luasamp", "doctor", status=None).stdout
    assert re.search(f"^ok +library +{box.dir}/opt/lib/libluasamp.so", said, re.M)
    (box.dir / "opt/bin/luasamp").write_text("")
    assert "bin/luasamp" in box.run(*verify, status=1).stdout


def build_elder(box, *flags):
    """It runs with glibc 2.17, outside any root."""
    libraries = box.dir / "lib"
    libraries.mkdir()
    for name in ("libc.so.6", "libdl.so.2", "libpthread.so.0", "ld-2.17.so"):
        shutil.copy(OLD_GLIBC / "lib64" / name, libraries)
    subprocess.run(["cc", f"--sysroot={OLD_GLIBC}", f"-B{OLD_GLIBC}/usr/lib64/",
                    f"-L{OLD_GLIBC}/lib64", f"-L{OLD_GLIBC}/usr/lib64", "-O1", "-D_GNU_SOURCE",
                    f"-I{REPO}", f"-Wl,--disable-new-dtags,-rpath,{libraries}",
                    f"-Wl,--dynamic-linker={libraries}/ld-2.17.so",
                    REPO / "tests/hosts/old/elder.c", "-o", box.dir / "elder", *flags], check=True)
    subprocess.run(["chmod", "-R", "a+rX", box.dir], check=True)
    return box.dir / "elder"


def attach_to_elder(box, unpacked, *command):
    host = box.start(*command)
    assert host.stdout.readline() == "ready\n", host.stderr.read()
    maps = open(f"/proc/{host.pid}/maps").read()
    result = box.run(unpacked / "bin/luasamp-inject", *A_HUNDRED, "-f", host.pid)
    return host, maps, Profile.parse(result.stdout, result.stderr)


def test_injection_without_libdl_and_libpthread(box, unpacked):
    elder = build_elder(box, "-DWITHOUT_THREADS")
    host, maps, profile = attach_to_elder(box, unpacked, elder, "busy")
    assert "libdl" not in maps and "libpthread" not in maps
    assert has_library(host.pid) and "with ptrace" not in profile.said
    assert_nearly_all(profile, "__libc_start_main", "main", "busy")
    assert_unharmed(host)


def test_libpthread_is_no_safe_point(box, unpacked):
    elder = build_elder(box, "-pthread")
    host, _, profile = attach_to_elder(box, unpacked, elder, "spin_in_libpthread")
    assert "stay inside libc" in profile.said and not has_library(host.pid)
    assert_nearly_all(profile, "pthread_spin_lock")
    assert_unharmed(host)


def test_the_hook_of_posix_spawn_calls_its_newest_version(box, unpacked):
    box.write("text", "exit 0\n").chmod(0o755)
    box.run_preloaded("env", f"LD_PRELOAD={unpacked}/lib/libluasamp.so",
                      build_elder(box, "-pthread"), "spawn_text")
    assert list(box.dir.glob("*.folded"))


@pytest.mark.parametrize("flags, status", [((f"-I{REPO}/compat",), 0), ((), 1)],
                         ids=["ours", "glibc's"])
def test_a_clone_leaves_its_callers_ids_alone(box, unpacked, flags, status):
    box.run(build_elder(box, "-pthread", *flags), "raise_after_clone", status=status)


@needs.needs_root
@pytest.mark.parametrize("version", roots.RELEASES)
def test_the_source_on_debian(box, version):
    shutil.copytree(REPO, box.dir / "source", ignore=shutil.ignore_patterns(".git", BUILD.name))
    subprocess.run(["chown", "-R", "--reference", box.dir, box.dir], check=True)
    root = roots.debian(version)
    roots.run(box, root, "make", "-C", "source", "-j2", "CFLAGS=-O2", "install",
              f"PREFIX={box.dir}/installed")
    accept(box, root, box.dir / "installed", "lua5.4")


def test_the_archive_for_arm64(stage, box):
    make("dist-arm64")
    work = box.dir / "work"
    top = unpack(stage, work, "aarch64").name
    shutil.copytree(stage / "acceptance", work / "acceptance")
    subprocess.run([REPO / "tests/arm64/guest", work,
                    "RATE=250 CPU_SECONDS=5 acceptance/run out/lua "
                    f"/guest/{top}/bin/luasamp /guest/{top}/lib/libluasamp.so lua lua5.4"],
                   check=True, env={**os.environ, "LUASAMP_TEST_CACHE": str(CACHE)})
    acceptance.judge(work / "out/lua", "lua")
