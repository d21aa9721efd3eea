"""Known faults of luasamp. Where a system shows one, its tests are expected to fail, and fail the
run when they pass, so an entry goes when its fault is mended."""
import platform

import pytest


def _glibc():
    return tuple(map(int, platform.libc_ver()[1].split(".")[:2]))


computed_call_numbers = pytest.mark.xfail(
    _glibc() >= (2, 41), raises=AssertionError,
    reason="With glibc 2.41, the signal engine does not name a system call that is a cancellation "
           "point, such as `read`, in a program with threads.")
