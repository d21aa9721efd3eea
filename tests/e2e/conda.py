"""Interpreters from conda-forge. Each is installed once, and kept outside the checkout."""
import fcntl
import shutil
import subprocess

import needs
from harness import CACHE


def environment(package):
    """The folder that has the package in it, such as `perl=5.26.2`."""
    prefix = CACHE / package.replace("=", "-")
    is_whole = prefix / "installed"
    if not is_whole.exists() and not needs.HAS_MICROMAMBA:
        needs.skip("micromamba")
    with open(CACHE / "conda.lock", "a") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        if not is_whole.exists():
            shutil.rmtree(prefix, ignore_errors=True)
            subprocess.run(["micromamba", "create", "-qy", "-p", prefix, "-c", "conda-forge",
                            package], check=True, umask=0o022)
            subprocess.run(["chmod", "-R", "a+rX", prefix], check=True)
            is_whole.touch()
    return prefix
