"""The checks that stand between a wrong link and a product."""
import os
import shutil
import subprocess

import pytest

from harness import BUILD, REPO


def link_command(product):
    """As make would run it."""
    build = os.path.relpath(BUILD, REPO)
    said = subprocess.check_output(["make", "-n", "V=1", f"BUILD={build}", f"{build}/{product}",
                                    "-W", "preload/exports.map", "-W", "agent/cmd/exports.list"],
                                   cwd=REPO, text=True, env={"PATH": os.environ["PATH"]})
    (line,) = [line for line in said.replace("\\\n", "").splitlines() if "compat/link" in line]
    return line.replace(f"-o {build}/{product} ", '-o "$0" ')


@pytest.mark.full(but=["library"])
@pytest.mark.parametrize("product, tables", [
    ("libluasamp.so", "calibrators walkers"), ("luasamp", "file_facts object_readers walkers")],
    ids=["library", "agent"])
def test_a_link_that_drops_a_table_fails(tmp_path, product, tables):
    command, output = link_command(product), tmp_path / product
    subprocess.run(["sh", "-c", command, output], cwd=REPO, check=True)
    assert output.exists()
    # The table of commands has strong bounds, for which the linker would fail by itself.
    keep = tmp_path / "keep.ld"
    keep.write_text("SECTIONS { luasamp_commands : { KEEP(*(luasamp_commands)) } } "
                    "INSERT AFTER .data")
    dropping = f"{command} -Wl,-z,start-stop-gc,--script={keep}"
    result = subprocess.run(["sh", "-c", dropping, output], cwd=REPO, capture_output=True,
                            text=True)
    assert f"dropped entries from these tables of {output}: {tables}." in result.stderr
    assert result.returncode and not output.exists()


def test_a_release_may_not_need_more_than_its_glibc():
    def problems(version, name):
        result = subprocess.run([REPO / "dist/check", version, BUILD / name], text=True,
                                capture_output=True)
        assert bool(result.returncode) == bool(result.stderr)
        return result.stderr

    assert problems("2.99", "libluasamp.so") == ""
    assert "needs GLIBC_2.17, but may need only glibc 2.9" in problems("2.9", "libluasamp.so")
    assert "needs libdw.so.1" in problems("2.99", "luasamp")


def test_a_release_says_that_it_needs_micromamba(tmp_path):
    result = subprocess.run([shutil.which("sh"), REPO / "dist/sysroot", tmp_path / "glibc",
                             "x86_64", "2.17"],
                            env={"PATH": str(tmp_path)}, capture_output=True, text=True)
    assert result.returncode and "needs micromamba" in result.stderr
