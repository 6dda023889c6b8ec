"""The throwaway host itself: the other tests, and the machine, depend on these."""

import os
from pathlib import Path

import pytest
from throwaway import DOORS, Host, Terminal


def test_the_machine_is_left_as_it_was():
    def state():
        files = [Path("/etc/passwd"), Path("/etc/group"), *Path("/etc/pam.d").iterdir()]
        return {path: path.read_bytes() for path in files}, Path("/proc/mounts").read_text()

    before = state()
    with Host() as host:
        host.add_account("visitor", enroll=False)
        host.write("/etc/pam.d/common-account", "changed\n")
        sleeper = host.spawn("sleep 600").outer_pid()
        assert "visitor" in host.read("/etc/passwd")
    assert state() == before
    assert not os.path.exists(f"/proc/{sleeper}")


def test_every_door_reaches_an_ordinary_account(bare_host):
    bare_host.add_account("person", enroll=False)
    bare_host.run("mkdir ~/work", user="person").ok()
    bare_host.start("sshd")
    for door in set(DOORS) - {"shell"}:
        result = bare_host.through(door, "id -un; exit 3", "person")
        assert (door, result.stdout.strip(), result.returncode) == (door, "person", 3)


def test_servers_terminals_and_the_journal(bare_host):
    server = bare_host.serve("pong", "192.0.2.7")
    assert bare_host.run(f"curl -sS http://192.0.2.7:{server.port}/ping").ok() == "pong"
    assert [head.split()[1] for head in server.requests()] == ["/ping"]

    with Terminal(bare_host, "tty; read -r; stty size") as terminal:
        terminal.expect("/dev/pts/0")
        terminal.resize(31, 99)
        terminal.type("\n")
        terminal.expect("31 99")
        with pytest.raises(EOFError):
            terminal.expect("more")

    bare_host.run("logger -t probe before").ok()
    bare_host.mark()
    bare_host.run("logger -t probe after").ok()
    assert [entry["MESSAGE"] for entry in bare_host.journal("SYSLOG_IDENTIFIER=probe")] == ["after"]
