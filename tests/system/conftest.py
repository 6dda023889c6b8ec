"""Fixtures that give a test a throwaway host. See docs/contributing.md."""

import contextlib
import sys
from pathlib import Path

import pytest

sys.path.insert(0, str(Path(__file__).resolve().parents[1]))

from throwaway import Host  # noqa: E402
from throwaway.host import image_after_set_up  # noqa: E402
from world import World  # noqa: E402


def pytest_configure(config):
    config.addinivalue_line("markers", "packages(*names): Debian packages to add to the host")
    config.addinivalue_line("markers", "promise: the full tier runs it again with each door leading into a task")
    config.addinivalue_line("markers", "not_in_a_task(reason): that second run is skipped")


def pytest_generate_tests(metafunc):
    if metafunc.definition.get_closest_marker("promise") and "task_name" in metafunc.fixturenames:
        names = [pytest.param(None, id="account"), pytest.param("t", id="task", marks=pytest.mark.full)]
        metafunc.parametrize("task_name", names, indirect=True, scope="module")


@pytest.fixture(scope="module")
def task_name(request):
    return getattr(request, "param", None)


def pytest_runtest_setup(item):
    marker = item.get_closest_marker("not_in_a_task")
    if marker and item.callspec.params["task_name"]:
        pytest.skip(marker.args[0])


def packages_for(node):
    return [name for marker in node.iter_markers("packages") for name in marker.args]


@pytest.hookimpl(hookwrapper=True)
def pytest_runtest_makereport(item, call):
    """Shows the host's side of a failure."""
    report = (yield).get_result()
    if report.when != "call" or not report.failed:
        return
    for host in {value for value in item.funcargs.values() if isinstance(value, Host)}:
        lines = [f"{e.get('SYSLOG_IDENTIFIER')}: {e.get('MESSAGE')}"[:300] for e in host.journal()]
        report.sections.append(("journal", "\n".join(lines[-30:])))
        report.sections.append(("output of services", host.output()[-3000:]))


def set_up_host(node):
    return Host(image=image_after_set_up(frozenset(packages_for(node))))


@contextlib.contextmanager
def checked(host, task):
    """Fails the test if a program of the sanitize build has reported anything."""
    with host:
        host.task = task
        yield host
        reports = host.sanitizer_reports()
    assert not reports, reports


@pytest.fixture
def bare_host(request, task_name):
    """A host of the test's own: the build is installed and journald runs, nothing more."""
    with checked(Host(packages_for(request.node)), task_name) as host:
        yield host


@pytest.fixture
def host(request, task_name):
    """The same with PAM wired, paddockd and sshd running, and the accounts agent and person."""
    with checked(set_up_host(request.node), task_name) as host:
        yield host.open_doors()


@pytest.fixture(scope="module")
def module_host(request, task_name):
    """One provisioned host for all tests of a file, as the last test left it."""
    with checked(set_up_host(request.node), task_name) as host:
        yield host.open_doors()


@pytest.fixture(scope="module")
def shared_world(module_host):
    return World(module_host)


@pytest.fixture
def world(shared_world, module_host):
    """A network for `module_host` to reach, with ok.test and the names below it allowed."""
    shared_world.policy("ok.test", "*.ok.test")
    shared_world.mark()
    return shared_world
