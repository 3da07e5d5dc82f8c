"""The option --require-r, the fixture for live tests, and the closing line about them."""

import os
from functools import cache

import pytest

os.environ["MPLBACKEND"] = "Agg"
RAN_LIVE = ("R", "live")


def pytest_addoption(parser):
    parser.addoption("--require-r", action="store_true", help="fail if R or a package is absent")


@cache
def _absent():
    """Why R cannot run, or else None and the packages that it lacks."""
    from pycare import BridgeError
    from pycare.rbridge.session import missing_packages
    from r_reference.harness import PACKAGES

    try:
        return None, missing_packages(PACKAGES)
    except BridgeError as error:
        return str(error), list(PACKAGES)


@pytest.fixture
def needs_r(request):
    """Call it with the R packages that the test uses."""

    def check(*packages):
        no_r, absent = _absent()
        lacking = [package for package in packages if package in absent]
        if no_r or lacking:
            stop = pytest.fail if request.config.getoption("--require-r") else pytest.skip
            stop(no_r or f"R lacks {', '.join(lacking)}")
        request.node.user_properties.append(RAN_LIVE)

    return check


@pytest.fixture(autouse=True)
def _examples_of_the_bridge_need_r(request):
    if request.node.name.startswith("pycare.rbridge."):
        request.getfixturevalue("needs_r")("care")


def pytest_terminal_summary(terminalreporter):
    no_r, absent = _absent()
    lacking = (", ".join(absent) or "none") + (f" ({no_r})" if no_r else "")
    reports = terminalreporter.getreports("passed") + terminalreporter.getreports("failed")
    count = sum(RAN_LIVE in report.user_properties for report in reports)
    terminalreporter.write_line(f"R parity: {count} cases ran live; R packages absent: {lacking}")
