"""A record names the right account, and the account can blank nothing in it."""

import json
import shlex

import pytest
from record_support import audit
from throwaway import wait_for

WORK = "/home/agent/work"
DENY_X = {"sandbox": {"credentials": {"envVars": [{"name": "X", "mode": "deny"}]}}}

# Starts paddock-sh from a child of its own parent, which has not called execve either.
SIBLING = r"""
#define _GNU_SOURCE
#include <sched.h>
#include <signal.h>
#include <unistd.h>
static char stack[1 << 16];
static int run(void *words) { return execv("/usr/bin/paddock-sh", words); }
int main(int argc, char **argv) {
    int ends[2];
    return pipe(ends) || clone(run, stack + sizeof(stack), CLONE_PARENT | SIGCHLD, argv) < 0 ||
           close(ends[1]) || read(ends[0], stack, 1);
}
"""


def waiting(host):
    return wait_for(lambda: json.loads(host.run("paddock approvals --json").ok()), "a request")[0]


def test_a_renamed_account_has_its_new_name_and_a_fresh_sandbox(host):
    host.shell("echo old > /tmp/note").ok()
    assert host.shell("cat /tmp/note").ok() == "old\n"
    host.run("usermod -l renamed agent").ok()
    assert host.shell("/bin/ls /tmp", "renamed", cwd=WORK).ok() == ""
    host.record("exec", argv="/bin/ls /tmp", account="renamed")
    host.record("settings", account="renamed")
    assert host.records("killed") == []


def test_a_rename_under_a_running_job_ends_it_on_record(host):
    job = host.spawn(host.door("shell", "echo up; sleep 600"))
    assert job.stdout.readline() == "up\n"
    host.run("sed -i 's/\\bagent\\([:,]\\)/renamed\\1/; /^paddock:/s/agent$/renamed/' /etc/{passwd,shadow,group}").ok()
    host.run("sed -i s,/home/renamed,/home/agent, /etc/passwd").ok()
    assert host.shell("echo ran", "renamed", cwd=WORK).ok() == "ran\n"
    assert job.result().returncode != 0
    assert "belonged to agent" in host.record("killed", account="renamed")["PADDOCK_REASON"]


@pytest.mark.parametrize("name", ["heir", "agent"])
@pytest.mark.parametrize("restart", [False, True])
def test_a_new_account_with_an_old_uid_gets_a_fresh_sandbox(host, name, restart):
    uid = host.shell("echo old > /tmp/note && id -u").ok().strip()
    if restart:
        host.stop("paddockd")
    host.run(f"userdel -r agent; useradd -m -u {uid} -p '*' {name} && paddock enroll {name}").ok()
    host.start("paddockd")
    assert host.shell("/bin/ls /tmp", name).ok() == ""
    host.record("exec", argv="/bin/ls /tmp", account=name)


def test_a_sandbox_with_no_noted_owner_is_taken_over(host):
    host.shell("echo kept > /tmp/note").ok()
    host.stop("paddockd")
    host.run("rm /run/paddock/state/*/owner").ok()
    host.start("paddockd")
    assert host.shell("cat /tmp/note").ok() == "kept\n"


def test_a_new_home_ends_no_running_job(host):
    job = host.spawn(host.door("shell", "echo up; read -r; echo alive"))
    assert job.stdout.readline() == "up\n"
    host.run("mv /home/agent /home/old && cp -a /home/old /home/agent").ok()
    assert host.shell("echo ran").ok() == "ran\n"
    assert job.result("\n").ok() == "alive\n"


@pytest.mark.parametrize("door", ["shell", "ssh", "runuser"])
@pytest.mark.parametrize("way", ["paddock-sh", "exec paddock-sh", "exec /opt/sibling"])
def test_a_value_from_inside_blanks_nothing(module_host, door, way):
    host = module_host
    host.policy(json.dumps(DENY_X), "deny.json")
    host.run("[ -e /opt/sibling ] || gcc -xc -o /opt/sibling -", input=SIBLING).ok()
    host.mark()
    inner = "/bin/echo shown; /bin/echo hidden"
    said = host.through(door, f"export X='hidden'; {way} -c {shlex.quote(inner)}")
    assert said.stdout == "shown\nhidden\n"
    host.record("exec", argv="/bin/echo hidden")
    host.record("command", command=inner)
    assert "[redacted]" not in json.dumps(host.records())


@pytest.mark.parametrize("inside", [False, True])
def test_a_projects_deny_blanks_nothing(host, inside):
    host.policy("sandbox = { allowUnsandboxedCommands = true; };", "test.conf")
    host.run(f"git init -q {WORK} && mkdir {WORK}/.claude", user="agent").ok()
    host.write(f"{WORK}/.claude/settings.json", json.dumps(DENY_X), user="agent")
    assert host.shell('echo "[$X]"', env={"X": "value"}, cwd=WORK).ok() == "[]\n"
    line = "X='; touch y' paddock exec --unsandboxed -- sh -c 'uptime; touch y'"
    asker = host.spawn(host.door("shell", line), cwd=WORK) if inside else host.spawn(line, user="agent", cwd=WORK)
    request = waiting(host)
    assert request["subject"] == "sh -c 'uptime; touch y'"
    host.run(["paddock", "approve", request["id"]]).ok()
    assert asker.result().returncode == 0 and host.exists(f"{WORK}/y")
    host.record("command", command=request["subject"], confined="no")
    assert "[redacted]" not in json.dumps(audit(host))


@pytest.mark.parametrize("policy", [
    {"envScrub": True},
    {"sandbox": {"network": {"allowedDomains": ["ok.test"], "tlsTerminate": {}}, "credentials": {
        "envVars": [{"name": "ANTHROPIC_API_KEY", "mode": "mask", "injectHosts": ["ok.test"]}]}}},
])  # fmt: skip
def test_a_projects_deny_brings_no_secret_into_the_record(host, policy):
    deny = {"sandbox": {"credentials": {"envVars": [{"name": "ANTHROPIC_API_KEY", "mode": "deny"}]}}}
    host.policy(json.dumps(policy), "test.json")
    host.write(f"{WORK}/.claude/settings.json", json.dumps(deny), user="agent")
    assert host.shell("echo hush-1", env={"ANTHROPIC_API_KEY": "hush-1"}, cwd=WORK).ok() == "hush-1\n"
    assert host.record("exit")["PADDOCK_COMMAND"] == "echo [redacted]"


def test_an_approver_sees_what_the_record_leaves_out(host):
    host.policy(json.dumps({**DENY_X, "permissions": {"ask": ["Bash(echo *)"]}}), "deny.json")
    asker = host.spawn(host.door("shell", "echo hush-1"), env={"X": "hush-1"})
    request = waiting(host)
    assert request["subject"] == "echo hush-1"
    host.run(["paddock", "approve", request["id"], "--for", "1h"]).ok()
    assert asker.result().ok() == "hush-1\n"
    host.record("approval", subject="echo [redacted]")
    assert "hush-" not in json.dumps(host.records())
    host.spawn(host.door("shell", "echo hush-2"), env={"X": "hush-2"})
    assert waiting(host)["subject"] == "echo hush-2"


def test_a_program_in_a_user_namespace_of_the_accounts_is_recorded(host):
    """The kernel closes such a process to the recorder, whose holder then opens it."""
    host.policy("sandbox = { allowNestedUserNamespaces = true; };", "nested.conf")
    host.write("/home/agent/work/nested.py", """
import os
os.execve(os.open("/bin/true", os.O_RDONLY), ["true", "nested"], {})
""", user="agent")  # fmt: skip
    host.shell("unshare --user --pid --fork python3 nested.py", cwd="/home/agent/work").ok()
    host.record("exec", argv="true nested", exe="/usr/bin/true", cwd="/home/agent/work")
