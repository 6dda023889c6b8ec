"""sd-journal says nothing when it cannot open a file, as happens by chance while journald writes."""

import json

import pytest
from record_support import keep_the_journal_on_disk
from throwaway import wait_for

pytestmark = pytest.mark.packages("strace")

TRACE = "/var/tmp/trace"


@pytest.fixture
def host(host):
    keep_the_journal_on_disk(host)
    return host


def with_a_miss(host, command, when="1"):
    """Runs a command whose first try to open the live journal file fails."""
    result = host.run(
        f"""journalctl --sync; ASAN_OPTIONS=detect_leaks=0 strace -o {TRACE} -P /var/log/journal/*/system.journal \
            -e inject=openat:error=ENODATA:when={when} {command}"""
    )
    assert "(INJECTED)" in host.read(TRACE)
    return result


@pytest.mark.parametrize("options", ["", "--cursor-file=/var/tmp/cursor"])
def test_audit_still_has_the_records(host, options):
    host.shell("echo one").ok()
    host.record("exit")
    lines = with_a_miss(host, f"paddock audit --json --event=command {options}").ok().splitlines()
    assert [json.loads(line)["PADDOCK_COMMAND"] for line in lines] == ["echo one"]


def test_audit_needs_no_inotify(host):
    host.shell("echo one").ok()
    host.record("exit")
    result = host.run(f"""ASAN_OPTIONS=detect_leaks=0 strace -o {TRACE} -e inject=inotify_init1:error=EMFILE \
        paddock audit --json --event=command""")
    assert json.loads(result.ok())["PADDOCK_COMMAND"] == "echo one"
    assert "(INJECTED)" in host.read(TRACE)


def test_doctor_still_finds_the_journal_and_the_record_that_excuses_a_process(host):
    host.policy('sandbox = { failIfUnavailable = false; bwrapPath = "/usr/bin/missing"; };', "t.conf")
    host.spawn(host.door("runuser", "sleep 601; true"))
    host.record("session-open", confined="no")
    host.spawn(["tail", "-f", "/dev/null"], user="agent")
    wait_for(lambda: host.run("pgrep -u agent -x sleep && pgrep -u agent -x tail").returncode == 0, "both processes")
    report = with_a_miss(host, "paddock doctor", when="1+2").stdout
    strays = [line for line in report.splitlines() if "outside the sandbox" in line and "(process" in line]
    assert len(strays) == 1 and "/usr/bin/tail" in strays[0], report
    assert "is persistent" in report
