"""Tests run side by side, but one marked `alone` has the machine to itself.

Mark a test that allows for the load that it measures, and so would check little beside others.
It must pass under load all the same."""
import fcntl

import pytest


def pytest_collection_modifyitems(items):
    """Last, when no other is left to wait for."""
    items.sort(key=lambda item: bool(item.get_closest_marker("alone")))


@pytest.fixture(autouse=True)
def turn(request, tmp_path_factory, worker_id):
    own = tmp_path_factory.getbasetemp()
    with open((own if worker_id == "master" else own.parent) / "turns", "a") as lock:
        is_alone = request.node.get_closest_marker("alone")
        fcntl.flock(lock, fcntl.LOCK_EX if is_alone else fcntl.LOCK_SH)
        yield
