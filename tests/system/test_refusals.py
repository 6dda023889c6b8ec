"""When Paddock cannot confine a command it refuses it, says why, and lets people in as ever."""

import pytest
from throwaway import DOORS

POLICY = "/etc/paddock/policy.conf"

# What goes wrong, and what the refusal must name.
FAULTS = {
    "no bwrap": ("rm /usr/bin/bwrap", "/usr/bin/bwrap"),
    "no daemon": (None, "paddockd"),
    "no policy": (f"rm {POLICY}", POLICY),
    "cut short": (f"echo 'sandbox = {{ filesystem = {{ denyRead = [' > {POLICY}", f"{POLICY}:"),
    "misspelt": (f"echo 'sandbox: {{ filesystem: {{ denyReed: [] }} }}' > {POLICY}", '"denyRead"'),
    "writable by others": (f"chmod 666 {POLICY}", "writable"),
    "in a folder that others can write": ("chmod 777 /etc/paddock", "writable"),
    "owned by the account": (f"chown agent {POLICY}", POLICY),
}


def cause(host, fault):
    command, named = FAULTS[fault]
    if command:
        host.run(command).ok()
    else:
        host.stop("paddockd")
    return named


@pytest.mark.parametrize("fault", FAULTS)
def test_nothing_runs_through_any_door_and_people_log_in(host, fault):
    host.run("mkdir ~/work", user="person").ok()
    named = cause(host, fault)
    for door in DOORS:
        host.mark()
        result = host.through(door, "echo ran > ~/work/ran")
        said = [line for line in (result.stderr + result.stdout).splitlines() if "paddock:" in line]
        assert said and named in "".join(said), (door, result)
        assert result.returncode != 0 and not host.exists("/home/agent/work/ran"), door
        if door in ("shell", "ssh-no-pam"):
            assert (result.returncode, result.stdout) == (125, "")
            assert result.stderr.startswith("paddock: ") and result.stderr.count("\n") == 1
        assert named in host.record("refused", account="agent")["PADDOCK_REASON"], door

    for door in ("ssh", "su-login", "sudo", "runuser", "cron"):
        assert host.through(door, "id -un", "person").ok() == "person\n"
    assert host.ssh("id -un", "root", cwd="/").ok() == "root\n"


@pytest.mark.parametrize("fault", ["no daemon", "misspelt"])
def test_a_refused_login_cannot_forward(host, fault):
    server = host.serve()
    cause(host, fault)
    forward = f"ssh -W 127.0.0.1:{server.port} {{}}@localhost"
    assert host.run(forward.format("agent"), input="GET /\n\n").returncode == 255
    assert server.requests() == []
    assert "hello" in host.run(forward.format("person"), input="GET /\n\n").ok()


def test_a_mended_policy_works_at_once_and_running_commands_never_noticed(host):
    running = host.spawn(host.door("ssh", "echo up; read -r; touch ~/probe ~/work/file 2>&1"))
    assert running.stdout.readline() == "up\n"
    good = host.read(POLICY)
    cause(host, "cut short")
    assert host.shell("true").returncode == 125
    assert running.communicate("\n")[0].count("Read-only file system") == 1
    assert host.exists("/home/agent/work/file")
    host.policy(good)
    assert host.shell("echo ran").ok() == "ran\n"


@pytest.mark.parametrize("door", ["ssh", "sudo", "shell"])
def test_fail_if_unavailable_false_runs_unconfined_and_says_so(host, door):
    host.policy("sandbox = { failIfUnavailable = false; };", "test.conf")
    assert "Read-only file system" in host.through(door, "touch ~/probe").stderr
    host.run("paddock stop agent && rm /usr/bin/bwrap").ok()
    host.mark()

    result = host.through(door, "touch ~/probe && echo ran")
    assert (result.returncode, result.stdout) == (0, "ran\n")
    assert "paddock: " in result.stderr and "unconfined" in result.stderr
    host.record("session-open" if door == "sudo" else "command", account="agent", confined="no")


@pytest.mark.parametrize("fault", ["no daemon", "cut short"])
def test_fail_if_unavailable_false_excuses_only_the_sandbox(host, fault):
    host.policy("sandbox = { failIfUnavailable = false; };", "test.conf")
    assert host.shell("echo ran").ok() == "ran\n"
    cause(host, fault)
    result = host.shell("echo ran")
    assert (result.returncode, result.stdout) == (125, "")


def test_an_ordinary_account_cannot_use_the_shell(host):
    result = host.shell("echo ran", "person")
    assert (result.returncode, result.stdout) == (125, "")
    assert result.stderr.startswith("paddock: ")
