import os
from pathlib import Path

import pytest

from tests.support.programs import MissingProgram

_LIVE = Path(__file__).parent / "live"


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(items):
    for item in items:
        if _LIVE in item.path.parents:
            item.add_marker(pytest.mark.live)


@pytest.hookimpl(wrapper=True)
def _skip_without_programs():
    """A missing program skips the test on a workstation. In CI it is a failure, or nothing would be tested."""
    try:
        return (yield)
    except MissingProgram as missing:
        if os.environ.get("CI") == "true":
            raise
        pytest.skip(str(missing))


pytest_runtest_setup = pytest_runtest_call = _skip_without_programs
