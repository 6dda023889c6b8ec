"""The approval queue: each kind of request, with each way that it can end."""

import json

import pytest
from throwaway import wait_for

pytestmark = pytest.mark.promise

WORK = "/home/agent/work"
JOB = "touch /home/agent/work/ran"

# kind of request, policy, door, command
KINDS = {
    "every command": ("command", "sandbox = { autoAllowBashIfSandboxed = false; };", "ssh", JOB),
    "ask rule": ("command", 'permissions = { ask = ["Bash(touch *)"]; };', "shell", JOB),
    "session": ("session", "sandbox = { autoAllowBashIfSandboxed = false; };", "runuser", JOB),
    "unsandboxed": (
        "unsandboxed",
        "sandbox = { allowUnsandboxedCommands = true; };",
        "ssh",
        "paddock exec --unsandboxed -- " + JOB,
    ),
}


def waiting(host):
    return json.loads(host.run("paddock approvals --json").ok())


class Asker:
    def __init__(self, host, name, more=""):
        self.host = host
        self.kind, policy, self.door, self.command = KINDS[name]
        if host.task and self.kind != "command":
            pytest.skip("a task has no login, and nothing of it runs outside")
        host.policy(policy + more, "test.conf")

    def ask(self):
        self.process = self.host.spawn(self.host.door(self.door, self.command), cwd="/home/agent")
        self.id = self.host.record("approval", verdict="asked")["PADDOCK_APPROVAL_ID"]
        self.host.mark()
        return self.id

    def end(self):
        """Whether the command ran, and what its caller was told."""
        _, told = self.process.communicate(timeout=30)
        ran = self.host.look("rm", f"{WORK}/ran").returncode == 0
        assert ran == (self.process.returncode == 0), told
        assert self.id in told
        return ran, told


@pytest.mark.parametrize("name", KINDS)
def test_a_yes_counts_once(host, name):
    asker = Asker(host, name)
    first = asker.ask()
    (request,) = waiting(host)
    assert (request["id"], request["account"], request["kind"]) == (first, "agent", asker.kind)
    assert not host.exists(f"{WORK}/ran")
    host.run(["paddock", "approve", first]).ok()
    assert asker.end()[0]
    host.record("approval", approval_id=first, verdict="approved", kind=asker.kind)
    assert host.run(["paddock", "approve", first]).returncode == 1

    second = asker.ask()
    host.run(["paddock", "deny", second]).ok()
    ran, told = asker.end()
    assert not ran and "was denied" in told
    assert host.record("approval", approval_id=second, verdict="denied")["PADDOCK_DECIDED_BY"]
    assert second in host.record("refused")["PADDOCK_REASON"]
    assert waiting(host) == []


@pytest.mark.parametrize("name", KINDS)
def test_no_answer_is_a_denial(host, name):
    asker = Asker(host, name, "approvalTimeout = 2;")
    request = asker.ask()
    ran, told = asker.end()
    assert not ran and "no answer in time" in told
    wait_for(lambda: "timeout" in host.run(["journalctl", "-o", "cat", "-g", request]).stdout)


@pytest.mark.parametrize("name", KINDS)
def test_a_yes_for_a_time_expires(host, name):
    asker = Asker(host, name)
    request = asker.ask()
    host.run(["paddock", "approve", request, "--for", "4s"]).ok()
    assert asker.end()[0]
    host.through(asker.door, asker.command).ok()
    host.look("rm", f"{WORK}/ran").ok()
    host.record("approval", approval_id=request, verdict="expired")
    assert asker.ask() != request
    assert not host.exists(f"{WORK}/ran")


def test_a_yes_for_a_time_covers_only_the_same_command(host):
    asker = Asker(host, "ask rule")
    host.run(["paddock", "approve", asker.ask(), "--for", "1h"]).ok()
    assert asker.end()[0]
    asker.command += " other"
    asker.ask()
    assert waiting(host)[0]["subject"] == asker.command


def test_the_account_cannot_answer(host):
    asker = Asker(host, "ask rule")
    request = asker.ask()
    for command in (f"paddock approve {request}", "paddock approvals", "paddock stop agent"):
        for result in (host.shell(command), host.run(command, user="person")):
            assert result.returncode == 1 and "only root" in result.stderr
    host.run(["paddock", "approve", request]).ok()
    assert asker.end()[0]


def test_a_request_leaves_with_its_asker(host):
    asker = Asker(host, "ask rule")
    request = asker.ask()
    asker.process.kill()
    host.record("approval", approval_id=request, verdict="withdrawn")
    assert waiting(host) == []


@pytest.mark.not_in_a_task("nothing of a task runs outside it")
def test_the_escape_hatch_is_shut_by_default_and_leads_outside_when_open(host):
    probe = "paddock exec --unsandboxed -- sh -c 'touch ~/probe; id -un; echo $PADDOCK_CONFINED'"
    refused = host.ssh(probe)
    assert refused.returncode == 125 and "allowUnsandboxedCommands" in refused.stderr
    asker = Asker(host, "unsandboxed")
    asker.command = probe
    host.run(["paddock", "approve", asker.ask()]).ok()
    assert asker.process.communicate(timeout=30)[0] == "agent\nno\n"
    assert host.exists("/home/agent/probe")
    host.record("command", confined="no")


@pytest.mark.parametrize("command", ["touch a", "true && X=1 touch a", "paddock exec -- touch a"])
def test_a_deny_rule_refuses_at_once(host, command):
    host.policy('permissions = { deny = ["Bash(touch *)"]; }; contact = "ask ops";', "test.conf")
    result = host.ssh(command)
    assert result.returncode == 125
    assert "Bash(touch *)" in result.stderr and "ask ops" in result.stderr
    assert not host.exists(f"{WORK}/a")
    host.ssh("mkdir a").ok()


@pytest.mark.parametrize("duration", ["0", "-1", "1w", "1.5h", "400d", ""])
def test_a_bad_duration_is_a_wrong_call(bare_host, duration):
    result = bare_host.run(["paddock", "approve", "1-1", "--for", duration])
    assert result.returncode == 2 and "duration" in result.stderr
