"""Fixtures of every end-to-end test."""
import shutil
import signal
import tempfile
from pathlib import Path

import pytest

# A failed assertion in a helper module shows its values too. This must precede their import.
pytest.register_assert_rewrite(*(path.stem for path in Path(__file__).parent.glob("e2e/*.py")))

import harness  # noqa: E402

pytest_plugins = ["tiers", "turns", "closing"]

# Under nohup or `&` these are ignored, and the programs under test would inherit that.
for number in (signal.SIGHUP, signal.SIGINT, signal.SIGQUIT):
    if signal.getsignal(number) == signal.SIG_IGN:
        signal.signal(number, lambda *_: None)


@pytest.fixture(scope="session")
def stage():
    """A copy of the built programs and the test data that any user can read."""
    root = Path(tempfile.mkdtemp(prefix="luasamp-test-"))
    harness.fill_stage(root)
    yield root
    shutil.rmtree(root)


@pytest.fixture
def box(stage):
    """An empty working folder, and the means to run programs there without privileges."""
    sandbox = harness.Box(stage)
    yield sandbox
    sandbox.close()


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(items):
    """One worker runs all the tests that need the browser, which is slow to start."""
    for item in items:
        if "browser" in item.fixturenames:
            item.add_marker(pytest.mark.xdist_group("browser"))


@pytest.fixture(scope="session")
def browser():
    """Headless Chromium, driven by Selenium."""
    import viewers
    driver = viewers.start_browser()
    yield driver
    driver.quit()
