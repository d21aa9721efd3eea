"""The lint for checks of nothing passes what is sure to check, and names the rest."""
import pytest

from empty_checks import complaints


@pytest.mark.parametrize("source, complaint", [
    ("for name in truths(out): assert name", "`truths(out)` is empty"),
    ("for name in found.items(): assert_share(name)", "`found.items()` is empty"),
    ("for a, b in zip(NAMES, found): assert a == b", "is empty"),
    ("assert all(x for x in found)", "is empty"),
    ("assert all(x for x in NAMES if x)", "is empty"),
    ("assert not any(map(is_bad, found))", "is empty"),
    ("pytest.skip('why')", "use needs.py"),
    ("for name in some(found): assert name", ""),
    ("for name in ('a', 'b'): assert name", ""),
    ("for name in found: print(name)", ""),
    ("assert all(x for x in NAMES) and any(found)", ""),
    ("assert not any(map(is_bad, some(found)))", "")])
def test_verdict(tmp_path, source, complaint):
    (tmp_path / "test_a.py").write_text(source)
    found = list(complaints(tmp_path / "test_a.py"))
    assert len(found) == bool(complaint) and complaint in "".join(found)
