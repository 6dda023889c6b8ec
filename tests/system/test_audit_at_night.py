"""`audit` misleads nobody after a rename or a typing error, and it and `show` page on a terminal."""

import json

import pytest
from collected_support import DIRECTORY, Writer
from collected_support import audit as collected
from record_support import audit, verify
from throwaway import Terminal

pytestmark = pytest.mark.packages("less", "systemd-journal-remote")

XTERM = "export TERM=xterm; "


def test_a_new_host_name_loses_no_record(host):
    host.shell("true").ok()
    host.run("hostname renamed").ok()
    assert verify(host)["missing"] == 0
    host.stop("journald")
    host.start("journald")
    host.shell("true").ok()
    report = verify(host)
    assert {record["_HOSTNAME"] for record in audit(host)} == {"throwaway", "renamed"}
    assert (report["missing"], report["changes"], [boot["host"] for boot in report["boots"]]) == (0, [], ["renamed"])
    host.run("paddock audit --verify").ok()


def test_a_renamed_host_is_one_host_in_every_report_and_its_gaps_still_show(host):
    writer = Writer("old").add(0, "daemon-start").add(1, "heartbeat", policy="a")
    writer.name = "new"
    writer.number += 1
    for seconds in range(300, 1800, 300):
        writer.add(seconds, "heartbeat", policy="b")
    writer.send(host)
    (boot,) = json.loads(collected(host, "--verify", "--json").stdout)["boots"]
    assert (boot["host"], boot["gaps"]) == ("new", [{"first": 3, "last": 3}])
    assert [one["host"] for one in json.loads(collected(host, "--summary", "--json").ok())["hosts"]] == ["new"]
    assert collected(host, "--unconfined", "--until", "2026-03-17 00:30").ok() == ""


def test_an_unknown_account_is_an_error_that_names_the_known_ones(host):
    for name in ("former", "quiet"):
        host.add_account(name)
    host.run("paddock release former && userdel former").ok()
    host.record("release", account="former")
    host.run("logger --journald", input="SYSLOG_IDENTIFIER=paddock\nMESSAGE=x\nPADDOCK_ACCOUNT=forged\n", user="person").ok()
    for options in ("", "--account agent", "--summary", "--unconfined", "--follow", "--cursor-file /tmp/cursor"):
        result = host.run(f"paddock audit {options} --account agnet")
        assert (result.returncode, result.stdout) == (2, "")
        assert result.stderr == 'paddock: no account "agnet" is designated or on record; the known ones are agent, former, quiet\n'
    assert "release" in host.run("paddock audit --account former").ok()
    assert host.run("paddock audit --account quiet --event command").ok() == ""

    Writer("far").add(0, "command", account="remote").send(host)
    assert collected(host, "--account", "remote").ok()
    assert collected(host, "--account", "agent").stderr.endswith("the known ones are remote\n")


@pytest.mark.parametrize("command", [f"audit --directory {DIRECTORY}", "show --account agent"])
def test_a_terminal_gets_a_pager(host, command):
    writer = Writer("one")
    for number in range(3000):
        writer.add(number, "command", "long " * 40 + "far right")
    writer.send(host)
    with Terminal(host, f"{XTERM} paddock {command}; echo status=$?") as terminal:
        assert "far right" not in terminal.expect("lines 1-23").string
        terminal.type("q")
        assert "paddock:" not in terminal.expect("status=0").string
    for way in ("paddock {} --no-pager", "PAGER= paddock {}", "TERM=dumb paddock {}", "paddock {} | cat"):
        with Terminal(host, f"{XTERM} {way.format(command)}; echo status=$?") as terminal:
            assert "lines 1-" not in terminal.expect("status=0").string
    with Terminal(host, f"{XTERM} PAGER='sed s/^/paged:/' paddock {command}; PAGER=absent paddock {command}; echo status=$?") as terminal:
        terminal.expect("paged:")
        terminal.expect("absent: not found")
        terminal.expect("status=1")


def test_under_sudo_the_pager_gives_no_shell(host):
    host.write("/etc/sudoers.d/auditor", "Defaults env_keep += PAGER\nperson ALL=NOPASSWD: /usr/bin/paddock show *\n", mode=0o440)
    with Terminal(host, f"{XTERM} PAGER='touch /root/made' sudo paddock show --account agent; echo status=$?", user="person") as terminal:
        terminal.expect("lines 1-23")
        terminal.type("!")
        terminal.expect("Command not available")
        terminal.type("\nq")
        terminal.expect("status=0")
    assert not host.exists("/root/made")
