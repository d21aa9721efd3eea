"""Which tests `make test` runs. All do, but those marked `full`, which `make test-full` adds.

    @pytest.mark.full                                  every case of this test
    @pytest.mark.full(but=["lua5.4-signal", "perl"])   every case but those with these ids
"""
import pytest


@pytest.hookimpl(hookwrapper=True)
def pytest_pycollect_makeitem():
    """Takes the mark off the cases that it excepts."""
    made = (yield).get_result()
    cases = made if isinstance(made, list) else []
    mark = cases and cases[0].get_closest_marker("full")
    if not mark or "but" not in mark.kwargs:
        return
    by_id = {case.callspec.id: case for case in cases}
    for name in mark.kwargs["but"]:
        if name not in by_id:
            pytest.fail(f"{cases[0].originalname} has no case {name}, only {list(by_id)}", False)
        by_id[name].own_markers.remove(mark)
