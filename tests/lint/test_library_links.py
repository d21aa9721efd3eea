"""What includes cannot show: the library's calls run down its layers."""
import re
import subprocess
from pathlib import Path

from harness import BUILD, REPO, some
from layers import may_include, read_orders

# The walk is given its process at link time: this one in the library, another in the agent.
GIVEN_TO_THE_WALK = {"memory_read", "memory_holds", "module_find", "names_known", "names_define",
                     "names_warn", "walk_native", "walk_native_changes", "native_saved_span"}
SOURCES = sorted(path.relative_to(REPO) for path in (REPO / "preload").rglob("*.c"))


def symbols(*options):
    """Pairs of a source and a name. A source without an object is for another CPU or C library."""
    objects = [source.with_suffix(".o") for source in SOURCES]
    built = [path for path in objects if (BUILD / "obj" / path).exists()]
    listing = subprocess.check_output(["nm", "-A", "--format=posix", *options, *built], text=True,
                                      cwd=BUILD / "obj")
    return [(Path(file), name) for file, name in re.findall(r"(?m)^(\S+)\.o: (\S+)", listing)]


def test_no_folder_calls_one_above_it():
    orders = read_orders((REPO / "tests/lint/layers.txt").read_text())
    hooks = (REPO / "tests/lint/exports.txt").read_text().split()
    homes = {name: source for source, name in symbols("--defined-only", "--extern-only")
             if name not in hooks}
    calls = some((source, name) for source, name in symbols("--undefined-only")
                 if name in homes and name not in GIVEN_TO_THE_WALK)
    assert [f"{source} uses {name} of {homes[name]}" for source, name in calls
            if not may_include(source, homes[name], orders)] == []
