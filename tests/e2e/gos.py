"""The Go program of tests/hosts/go, as each compiler builds it."""
import os
import subprocess

import conda
from harness import CACHE, REPO

SOURCE = REPO / "tests/hosts/go/main.go"
ENVIRONMENT = {**os.environ, "GOCACHE": str(CACHE / "go-build"), "GOTOOLCHAIN": "local"}
BUILDS = {
    "debian": ("0", []),
    "debian-pie": ("0", ["-buildmode=pie"]),
    "debian-cgo": ("1", ["-ldflags=-s -w -linkmode=external"]),
    "newest": ("0", []),
    "1.27": ("0", []),
}


def compiler(build):
    """conda-forge has no Go 1.27, and Debian's needs nothing but its own two packages."""
    if build != "1.27":
        return conda.environment("go-nocgo") / "bin/go" if build == "newest" else "go"
    root = CACHE / "amd64/go-1.27"
    subprocess.run([REPO / "tests/arm64/unpack", root, "golang-1.27-go"], check=True,
                   env={**os.environ, "DEBIAN_ARCH": "amd64", "DEBIAN_RELEASE": "trixie-backports"})
    return root / "usr/lib/go-1.27/bin/go"


def compile_program(path, build, is_stripped=True, **variables):
    cgo, flags = BUILDS[build]
    subprocess.run([compiler(build), "build", *["-ldflags=-s -w"] * is_stripped, *flags, "-o", path,
                    SOURCE], check=True, env={**ENVIRONMENT, "CGO_ENABLED": cgo, **variables})
    path.chmod(0o755)


def program(box, build="debian", is_stripped=True):
    path = box.stage / f"go-{build}{'' if is_stripped else '-whole'}"
    if not path.exists():
        compile_program(path, build, is_stripped)
    return path
