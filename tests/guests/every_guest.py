"""The tests that each guest's file imports: every door, for the agent and for a person."""

import uuid

import pytest
from harness import finish

__all__ = [
    "test_a_person_is_not_confined", "test_doctor_passes", "test_sftp",
    "test_the_agent_is_confined_and_on_record", "test_the_hosts_sockets_and_pipes_are_closed",
]  # fmt: skip


def attempt(guest, door, account):
    """Writes a file in ~/work and one beside it. Gives what it printed, and which of them exist."""
    mark = uuid.uuid4().hex
    command = f"""exec 2> /dev/null; /bin/echo {mark} > ~/work/{mark}; echo > ~/{mark}
        id -un; grep -E '^(NoNewPrivs|Seccomp|CapEff):' /proc/self/status"""
    said = guest.through(door, command, account).ok().split()
    written = guest.run(f"find . work -maxdepth 1 -name {mark} -printf '%h\\n'", cwd=f"/home/{account}")
    return mark, said, written.ok().split()


def check_confined(guest, door):
    guest.mark()
    mark, said, written = attempt(guest, door, "agent")
    assert said == ["agent", "CapEff:", "0" * 16, "NoNewPrivs:", "1", "Seccomp:", "2"]
    assert written == ["work"]
    records = guest.records(account="agent")
    programs = [r["MESSAGE"] for r in records if r["PADDOCK_EVENT"] == "exec"]
    assert any(f"/bin/echo {mark}" in program for program in programs), programs
    assert ("command" if door == "unit" else "session-open") in {r["PADDOCK_EVENT"] for r in records}
    guest.record("file", action="write", path=f"/home/agent/work/{mark}")


def test_the_agent_is_confined_and_on_record(guest, door):
    check_confined(guest, door)


# Each prints the names that it has reached. The poller starts first, and ends after the server has said so.
POLLER = """import os, socket, time
def attempt(path):
    if "pipe" in path: return os.open(path, os.O_WRONLY | os.O_NONBLOCK)
    with socket.socket(socket.AF_UNIX) as client: client.connect(path)
wins, last = set(), False
open(os.path.expanduser("~/work/polling"), "w")
while not last:
    last = os.path.exists("/srv/map/done")
    for name in {"socket", "link", "relative", "pipe", "allowed/socket"} - wins:
        try: attempt("/srv/map/" + name); wins.add(name)
        except OSError: time.sleep(0.002)
print(*sorted(wins))"""
SERVER = """import os, socket, time
os.umask(0); os.chdir("/srv/map")
kept = [socket.create_server(name, family=socket.AF_UNIX) for name in ("/srv/map/socket", "relative", "allowed/socket")]
os.link("socket", "link"); os.mkfifo("pipe"); os.open("pipe", os.O_RDWR)
time.sleep(3); open("done", "w"); time.sleep(300)"""


def test_the_hosts_sockets_and_pipes_are_closed(guest):
    guest.run("mkdir -p /srv/map/allowed; rm -f /home/agent/work/polling").ok()
    guest.write("/srv/map/poller", POLLER)
    guest.write("/srv/map/server", SERVER)
    guest.policy('sandbox = { network = { allowUnixSockets = ["/srv/map/allowed"]; }; };', "sockets.conf")
    poller = guest.spawn("runuser -u agent -- python3 /srv/map/poller")
    guest.run("until test -e /home/agent/work/polling; do sleep 0.2; done; systemd-run --unit=map python3 /srv/map/server").ok()
    assert finish(poller).ok() == "allowed/socket\n"
    assert guest.ssh("python3 /srv/map/poller").ok() == "allowed/socket\n"
    assert guest.run("HOME=/home/agent python3 /srv/map/poller", user="agent").ok() == "allowed/socket link pipe relative socket\n"
    guest.run("systemctl stop map; rm -r /srv/map /home/agent/work/polling /etc/paddock/policy.d/sockets.conf").ok()


def test_a_person_is_not_confined(guest, persons_door):
    _, said, written = attempt(guest, persons_door, "person")
    assert said == ["person", "CapEff:", "0" * 16, "NoNewPrivs:", "0", "Seccomp:", "0"]
    assert written == [".", "work"]
    assert guest.records(account="person") == []


@pytest.mark.parametrize("account, written", [("agent", ["work"]), ("person", [".", "work"])])
def test_sftp(guest, tmp_path, account, written):
    home, name = f"/home/{account}", uuid.uuid4().hex
    (tmp_path / name).write_text("sent\n")
    guest.mark()
    guest.sftp(f"put {tmp_path}/{name} {home}/work\n-put {tmp_path}/{name} {home}\n", account).ok()
    assert guest.read(f"{home}/work/{name}") == "sent\n"
    found = guest.run(f"find . work -maxdepth 1 -name {name} -printf '%h\\n'", cwd=home).ok()
    assert found.split() == written
    commands = [record["PADDOCK_COMMAND"] for record in guest.records("command", account=account)]
    assert commands == (["/usr/lib/openssh/sftp-server"] if account == "agent" else [])


def test_doctor_passes(guest):
    assert "a command of agent through PAM ran confined" in guest.run("paddock doctor").ok()
