"""Running the checking builds, which walk each stack both ways: see checking.c."""
import mmap
import shutil
import struct

PROGRAMS = ["libluasamp.so", "luasamp"]


def fill_checking_stage(root, stage):
    for entry in stage.iterdir():
        if entry.name in PROGRAMS:
            shutil.copy(stage / "hosts/checking" / entry.name, root)
        elif entry.is_file():
            shutil.copy(entry, root)
        elif not entry.name.startswith("box-"):
            (root / entry.name).symlink_to(entry)
    root.chmod(0o755)


class Tally:
    """Of the programs that have `env`."""

    def __init__(self, box):
        path = box.write("tally", bytes(32))
        path.chmod(0o666)
        with path.open("rb") as file:
            self.counts = mmap.mmap(file.fileno(), 0, prot=mmap.PROT_READ)
        self.env = {"CHECKED_WALKS": path}

    def read(self):
        self.walks, self.native_joins, self.script_joins, self.differences = \
            struct.unpack("4Q", self.counts)
        return self

    def __repr__(self):
        return (f"{self.walks} walks, {self.native_joins} joined native frames and "
                f"{self.script_joins} script frames, {self.differences} differed")
