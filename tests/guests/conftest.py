"""Fixtures that give a file's tests a booted guest. See "Guests" in docs/testing.md."""

import sys
from pathlib import Path

import pytest

sys.path.insert(0, str(Path(__file__).resolve().parents[1]))

from harness import Guest  # noqa: E402

pytest.register_assert_rewrite("every_guest")


@pytest.hookimpl(hookwrapper=True)
def pytest_runtest_makereport(item, call):
    """Shows the guest's side of a failure."""
    report = (yield).get_result()
    if report.when != "call" or not report.failed:
        return
    for guest in {value for value in item.funcargs.values() if isinstance(value, Guest)}:
        report.sections.append(("console", guest.console_log()[-1500:]))
        if guest.qemu.poll() is None:
            report.sections.append(("journal", guest.run("journalctl -n 40 | cut -c -300").stdout))


@pytest.fixture(scope="module")
def bare_guest(request):
    """The guest that the file's GUEST names, freshly booted, as the last test left it."""
    with Guest(request.module.GUEST) as guest:
        yield guest


@pytest.fixture(scope="module")
def guest(bare_guest):
    """The same with the deb installed, and the accounts agent and person."""
    return bare_guest.provision()
