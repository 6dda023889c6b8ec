"""People are told what is wrong: a refusal by every entry point, `status`, and `enroll`."""

import json

import pytest
from files_support import WORK
from throwaway import DOORS, Terminal, wait_for

MASK = 'sandbox = { credentials = { envVars = ( { name = "T"; mode = "mask"; injectHosts = ["a.test"]; valueFile = "/etc/paddock/t"; } ); }; };'
DROP_IN = "/etc/paddock/policy.d/test.conf"

# What goes wrong, what mends it, and what the refusal must name.
FAULTS = {
    "a missing valueFile": (f"echo '{MASK}' > {DROP_IN}", "umask 077; echo value > /etc/paddock/t", "cannot read /etc/paddock/t"),
    "limits without systemd": (f"echo 'limits = {{ processes = 100; }};' > {DROP_IN}", f"rm {DROP_IN}", "systemd does not run"),
    "frozen": ("paddock freeze agent", "paddock thaw agent", "frozen"),
}  # fmt: skip


def told(text):
    return [line for line in text.splitlines() if "paddock: " in line]


@pytest.mark.parametrize("fault", FAULTS)
def test_every_door_gives_one_line_with_the_cause(host, fault):
    spoil, mend, cause = FAULTS[fault]
    host.run(spoil).ok()
    for door in DOORS:
        result = host.through(door, "echo ran > ~/work/ran")
        assert len(told(result.stderr)) == 1 and cause in result.stderr, (door, result)
        assert result.returncode not in (0, 254) and result.stdout == "" and not host.exists(f"{WORK}/ran"), (door, result)
    assert cause in host.run("sftp -b - agent@localhost", input="ls\n").stderr
    host.run(mend).ok()
    assert host.ssh("echo ran").ok() == "ran\n"


def test_ssh_gets_a_cause_on_stderr_that_shows_only_as_the_session_opens(host):
    host.write("/srv/freeze", "#!/bin/sh\nexec /usr/bin/paddock freeze agent\n", mode=0o755)
    host.run("sed -i '/first=sshd/a session optional pam_exec.so type=open_session /srv/freeze' /etc/pam.d/sshd").ok()
    result = host.ssh("echo ran")
    assert len(told(result.stderr)) == 1 and "frozen" in result.stderr
    assert result.returncode != 0 and "ran\n" not in result.stdout and not told(result.stdout)


@pytest.mark.parametrize("door", ["sudo", "su", "runuser", "shell"])
def test_a_working_directory_that_the_sandbox_lacks_is_one_line(host, door):
    host.run("mkdir -m 777 /tmp/host-only").ok()
    result = host.through(door, "echo ran", cwd="/tmp/host-only")
    assert result.stdout == "" and len(told(result.stderr)) == 1 and "working directory" in result.stderr
    assert host.through(door, "echo ran", cwd=WORK).ok() == "ran\n"


def test_a_script_on_a_terminal_finds_sudos_cause_in_stderr(host):
    host.run("paddock freeze agent").ok()
    with Terminal(host, "sudo -u agent true 2> /srv/errors; echo status$?", cwd=WORK) as terminal:
        terminal.expect("status1")
    assert "paddock: the account is frozen" in host.read("/srv/errors")


def test_sudo_says_why_when_its_stack_skips_the_join(host):
    host.run("sed -i '/first=sudo\\s/a session [default=done] pam_permit.so' /etc/pam.d/sudo").ok()
    result = host.through("sudo", "echo ran")
    assert (result.returncode, result.stdout) == (125, "")
    assert len(told(result.stderr)) == 1 and "paddock doctor" in result.stderr


def test_status_starts_with_a_broken_policy(host):
    host.ssh("setsid -f sleep 600 < /dev/null &> /dev/null").ok()
    assert host.run("paddock status").ok().startswith("agent: sandbox")
    host.policy("sandbx = 1;", "test.conf")
    lines = host.run("paddock status").ok().splitlines()
    assert lines[0].startswith("The policy is broken") and f"{DROP_IN}:1" in lines[1] and lines[2].startswith("agent: sandbox")
    result = host.run("paddock status --json")
    assert [sandbox["account"] for sandbox in json.loads(result.ok())] == ["agent"] and DROP_IN in result.stderr
    host.stop("paddockd")
    result = host.run("paddock status")
    assert result.stdout.startswith("The policy is broken") and len(told(result.stderr)) == 1


def test_status_starts_with_the_requests_that_wait(host):
    host.policy('permissions = { ask = ["Bash(uname *)"]; };', "test.conf")
    host.ssh("true").ok()
    asking = host.spawn(host.door("ssh", "uname -s"))
    [request] = wait_for(lambda: json.loads(host.run("paddock approvals --json").ok()), "the request")
    lines = host.run("paddock status").ok().splitlines()
    assert lines[0].startswith("1 request is waiting") and request["id"] in lines[1] and "uname -s" in lines[1]
    assert lines[2].startswith("agent: sandbox")
    host.run(["paddock", "approve", request["id"]]).ok()
    assert asking.result().ok() == "Linux\n" and "waiting" not in host.run("paddock status").ok()


def test_enroll_names_the_homes_that_the_account_can_read(host):
    host.add_account("bot", enroll=False)
    host.run("chmod 755 /home/person /home/bot; chmod 700 /home/agent").ok()

    def warnings(*options):
        return json.loads(host.run(["paddock", "enroll", "--json", *options, "bot"]).ok())["warnings"]

    [warning] = warnings("--dry-run")
    assert "bot can read other accounts' homes: /home/person;" in warning and "permissions.blockReadsOutsideWorkingDirectories" in warning
    assert f"warning: {warning}" in host.run("paddock enroll bot").stderr
    assert host.ssh("ls /home/person", "bot").returncode == 0

    host.policy('sandbox = { filesystem = { denyRead = ["/home/person"]; }; };', "test.conf")
    assert warnings() == []
    host.run(f"rm {DROP_IN}; chmod 750 /home/person").ok()
    assert warnings() == []
    host.run("usermod -aG person bot; mkdir -m 755 /home/user{1..7}").ok()
    assert "/home/person, /home/user1, /home/user2, /home/user3, /home/user4 and 3 more;" in warnings()[0]
