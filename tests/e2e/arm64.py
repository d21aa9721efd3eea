"""Running tests/arm64/checks in the emulated guest, and reading what it left."""
import os
import shutil
import subprocess

import gos
from harness import BUILD, CACHE, REPO
from profiles import Profile

HERE = REPO / "tests/arm64"
GO_BUILDS = ("debian", "1.27")

# Of the hazards, some that need no plugin.
SCENARIOS = """looks_up_the_next_symbol closes_every_descriptor sleeps_between_bursts
    waits_for_signals handles_and_blocks_every_signal has_its_mask_restored runs_on_tiny_contexts
    disables_its_alternate_stack forks_by_system_call churns_threads
    ends_its_first_thread""".split()

# The second CPU has neither pointer authentication nor SVE.
GUESTS = {
    "4k": ({}, "acceptance steps borrow luas outside modes details gos hazards"),
    "16k": ({"GUEST_PAGES": "16k", "GUEST_CPU": "neoverse-n1"},
            "acceptance steps borrow outside modes"),
    "root": ({"GUEST_USER": "root"}, "events"),
}


class Results:
    def __init__(self, folder):
        self.folder = folder

    def output(self, name, status=0):
        out, err, code = ((self.folder / f"{name}.{part}").read_text()
                          for part in ("out", "err", "status"))
        assert int(code) == status, f"{name} ended with {code}{out}\n{err}"
        return out, err

    def profile(self, name, status=0):
        """With luasamp's messages as `said`, and the standard output as `printed`."""
        out, said = self.output(name, status)
        profile = Profile.read(self.folder / f"{name}.folded", said)
        profile.printed = out
        return profile


def boot(stage, name):
    variables, parts = GUESTS[name]
    work = stage / f"guest-{name}"
    shutil.copytree(BUILD / "arm64/hosts", work / "hosts", ignore=shutil.ignore_patterns("*.a"))
    for file in (BUILD / "arm64/luasamp", BUILD / "arm64/libluasamp.so", HERE / "checks",
                 HERE / "lines.lua"):
        shutil.copy(file, work)
    for folder in ("scripts", "acceptance"):
        (work / folder).symlink_to(stage / folder)
    (work / "scenarios").write_text("".join(f"{scenario}\n" for scenario in SCENARIOS))
    for build in GO_BUILDS if "gos" in parts else ():
        gos.compile_program(work / f"go-{build}", build, GOARCH="arm64")
    subprocess.run([HERE / "guest", work, f"./checks {parts}"], check=True,
                   env={**os.environ, "LUASAMP_TEST_CACHE": str(CACHE), "GUEST_SECONDS": "2400",
                        **variables})
    subprocess.run(["chmod", "-R", "a+rX", work], check=True)
    return Results(work / "out")
