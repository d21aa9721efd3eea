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
}


def program(box, build="debian", is_stripped=True):
    path = box.stage / f"go-{build}{'' if is_stripped else '-whole'}"
    if not path.exists():
        cgo, flags = BUILDS[build]
        compiler = conda.environment("go-nocgo") / "bin/go" if build == "newest" else "go"
        subprocess.run([compiler, "build", *["-ldflags=-s -w"] * is_stripped, *flags, "-o", path,
                        SOURCE], check=True, env={**ENVIRONMENT, "CGO_ENABLED": cgo})
        path.chmod(0o755)
    return path
