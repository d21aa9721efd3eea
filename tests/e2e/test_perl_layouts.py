"""Layout tables: the shipped ones, and those made for an unknown perl.

The library in hosts/perl has no tables, so every perl is unknown to it."""
import re
import shutil
import subprocess

import pytest

import perls
from harness import NOBODY, REPO, some
from needs import needs_root
from perls import is_perl, record_text
from shares import assert_nearly_all

JOB = "sub work { spin(1) } work(); print 'done'"


@pytest.fixture
def stranger(box):
    """A luasamp that knows no perl."""
    shutil.copy(box.hosts / "perl/libluasamp.so", box.dir)
    return shutil.copy(box.luasamp, box.dir)


def cached_tables(box):
    return list((box.dir / ".cache/luasamp").glob("perl-*"))


def assert_only_native(profile, warning):
    assert profile.run.stdout == "done"
    assert profile.run.stderr.count(warning) == 1, profile.run.stderr
    assert_nearly_all(profile.through("perl"), "Perl_runops_standard")
    assert not any(map(is_perl, some(profile.frames())))


@pytest.mark.full
@pytest.mark.parametrize("version", perls.CONDA)
def test_shipped_tables_match_the_headers(version):
    made = subprocess.run(["make", "-s", "perl-layout", f"PERL={perls.find(version)}"],
                          cwd=REPO, check=True, capture_output=True, text=True).stdout
    shipped = REPO / f"preload/calibrate/perl/layouts/x86_64/{version[:4]}-threads.inc"
    assert made == shipped.read_text()


@pytest.mark.full(but=["system"])
@pytest.mark.parametrize("version", perls.ENDS)
def test_a_table_is_made_once_and_cached(box, stranger, version):
    perl = perls.find(version)
    assert record_text(box, JOB, perl, luasamp=stranger).through("<main>", "main::work").total
    assert len(cached_tables(box)) == 1
    without_compiler = record_text(box, JOB, perl, luasamp=stranger, env={"PATH": box.dir})
    assert_nearly_all(without_compiler, "<main>", "main::work")


def test_without_a_compiler_the_warning_names_the_fix(box, stranger):
    assert_only_native(record_text(box, JOB, luasamp=stranger, env={"PATH": box.dir}),
                       "needs a C compiler: install gcc or clang")


@pytest.mark.full
def test_a_wrong_table_is_not_trusted(box, stranger):
    record_text(box, JOB, luasamp=stranger)
    table, = cached_tables(box)
    table.write_text(re.sub(r"gv_name \d+", "gv_name 40", table.read_text()))
    assert_only_native(record_text(box, JOB, luasamp=stranger), "does not match its memory")


@pytest.mark.full
def test_a_damaged_table_is_made_again(box, stranger):
    record_text(box, JOB, luasamp=stranger)
    table, = cached_tables(box)
    whole = table.read_text()
    table.write_text(whole[:len(whole) // 2])
    assert record_text(box, JOB, luasamp=stranger).through("main::work").total
    assert table.read_text() == whole


@pytest.mark.full
@needs_root
def test_root_makes_the_table_as_the_target(box, stranger):
    """Only root can read this perl's headers, so its own user must fail to."""
    prefix = box.dir / "perl"
    shutil.copytree(perls.find("5.44.0").parents[1], prefix, symlinks=True)
    next(prefix.rglob("CORE/sv.h")).chmod(0o600)
    box.write("job.pl", JOB)
    profile = perls.record(box, "setpriv", f"--reuid={NOBODY}", f"--regid={NOBODY}",
                           "--clear-groups", prefix / "bin/perl", "-MBusy", "job.pl",
                           luasamp=stranger, root=True)
    assert_only_native(profile, "its headers do not compile")
    assert not cached_tables(box)
