"""Fixtures that give a file's tests a booted guest. See "Guests" in docs/contributing.md."""

import sys
from pathlib import Path

import pytest

sys.path.insert(0, str(Path(__file__).resolve().parents[1]))

from harness import DOORS, Guest  # noqa: E402

pytest.register_assert_rewrite("every_guest")


def pytest_generate_tests(metafunc):
    """`door` is each of the file's DOORS, or each of all. A person has no unit of Paddock's."""
    doors = getattr(metafunc.module, "DOORS", DOORS)
    for name, values in (("door", doors), ("persons_door", [d for d in doors if d != "unit"])):
        if name in metafunc.fixturenames and not _has_values(metafunc, name):
            metafunc.parametrize(name, values)


def _has_values(metafunc, name):
    return any(name in mark.args[0] for mark in metafunc.definition.iter_markers("parametrize"))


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
