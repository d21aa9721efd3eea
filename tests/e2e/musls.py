"""What the tests of musl programs share."""
import shutil

import pytest

import needs


@pytest.fixture
def musl(box):
    """A box whose hosts and library are those for musl."""
    box.hosts, box.library = box.hosts / "musl", box.stage / "libluasamp-musl.so"
    if not box.library.exists():
        needs.skip("musl")
    return box


def leave_out_musl(box):
    """From now on the box's luasamp is one that was built without musl-gcc."""
    folder = box.dir / "glibc-only"
    folder.mkdir()
    box.luasamp, box.library = (folder / shutil.copy(file, folder)
                                for file in (box.luasamp, box.stage / "libluasamp.so"))
