"""The tests that each guest's file imports: every door, for the agent and for a person."""

import uuid

import pytest

__all__ = [
    "test_a_person_is_not_confined", "test_doctor_passes", "test_sftp",
    "test_the_agent_is_confined_and_on_record",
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
