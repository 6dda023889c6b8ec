"""Bash() rules hold for a program however it is started, and an approver sees what matters first."""

import json

import pytest
from files_support import WORK, Running, inside, outside, set_policy
from throwaway import wait_for

pytestmark = pytest.mark.promise

# As an agent does it: no part of the text that Paddock's shell is given matches the rule.
STARTS = {
    "its own shell": ["/bin/bash", "-lc", "cd . && touch ran"],
    "a wrapper": ["env", "A=1", "timeout", "20", "/usr/bin/touch", "ran"],
    "a script": ["sh", "script"],
    "another name": ["bash", "renamed"],
}
WRAPPED = "source /dev/null 2>/dev/null || true && shopt -u extglob || true && eval '{}' < /dev/null && pwd -P >| /tmp/claude-{}-cwd"


def agent(host, how, door="shell"):
    outside(host, "echo 'touch ran' > script; echo 'exec -a other touch ran' > renamed")
    host.write(f"{WORK}/agent", f"import subprocess, sys; sys.exit(subprocess.call({STARTS[how]}))")
    return host.spawn(host.door(door, f"cd {WORK} && python3 -IS agent"), cwd=WORK)


def request(host):
    return wait_for(lambda: json.loads(host.run("paddock approvals --json").ok()), "a request")[0]


@pytest.mark.parametrize("how", STARTS)
def test_a_deny_holds_however_the_program_is_started(host, how):
    set_policy(host, permissions={"deny": ["Bash(touch ran*)"]})
    result = agent(host, how).result()
    assert "Operation not permitted" in result.stderr and not host.exists(f"{WORK}/ran")
    assert "denied by Bash(touch ran*)" in host.record("refused", account="agent")["PADDOCK_REASON"]
    set_policy(host, permissions={"deny": ["Bash(touch other*)"]})
    agent(host, how).result().ok()
    assert host.exists(f"{WORK}/ran")


@pytest.mark.parametrize("door", ["shell", "ssh", "sudo"])
@pytest.mark.parametrize("how", ["its own shell", "a wrapper"])
def test_an_ask_waits_once_however_the_program_is_started(host, how, door):
    set_policy(host, permissions={"ask": ["Bash(touch *)"]})
    for verb in ("deny", "approve"):
        job = agent(host, how, door)
        asked = request(host)
        assert asked["subject"] == ("cd . && touch ran" if "shell" in how else " ".join(STARTS[how]))
        assert asked["cwd"] == WORK and inside(host, "/bin/echo others go on") and not host.exists(f"{WORK}/ran")
        host.run(["paddock", verb, asked["id"]]).ok()
        assert (job.result().returncode == 0) == host.exists(f"{WORK}/ran") == (verb == "approve")
    assert len(host.records("approval", verdict="asked")) == 2
    host.record("exec", exe="/usr/bin/touch")


def test_a_running_job_meets_a_new_rule_and_a_projects_own(host):
    host.write(f"{WORK}/p/.claude/settings.json", '{"permissions": {"deny": ["Bash(uname *)"]}}', user="agent")
    job, in_project = Running(host), Running(host, cwd=f"{WORK}/p")
    assert job.can("uname") and job.can("id") and not in_project.can("uname")
    set_policy(host, permissions={"deny": ["Bash(id *)"]})
    job.is_cut_off_from("id")
    host.stop("paddockd")
    assert job.can("date") and not job.can("id")


@pytest.mark.parametrize("door", ["shell", "ssh", "cron"])
@pytest.mark.not_in_a_task("the door into a task starts bash, and not Paddock's shell")
def test_a_rule_on_a_shells_name_leaves_the_agents_shell_working(host, door):
    set_policy(host, permissions={"deny": ["Bash(bash script*)", "Bash(sh *)", "Bash(bash -c *)"]})
    outside(host, "echo 'echo ran' > script; printf 'all:\\n\\t@echo made; true\\n' > Makefile; echo 'bash script' > outer")
    assert host.through(door, f"cd {WORK}; make; . ./outer; true").ok() == "made\n"


def test_a_request_leaves_with_its_program(host):
    set_policy(host, permissions={"ask": ["Bash(touch *)"]})
    agent(host, "a script")
    asked = request(host)
    host.run("kill -KILL $(pgrep -nu agent -x sh)").ok()
    host.record("approval", approval_id=asked["id"], verdict="withdrawn")
    assert not host.exists(f"{WORK}/ran")


def test_a_refused_programs_secret_is_on_no_record(host):
    set_policy(host, permissions={"deny": ["Bash(touch *)"]})
    host.write(f"{WORK}/script", "touch --password hunter2-secret")
    assert host.shell("sh script", cwd=WORK).returncode == 126
    assert host.record("refused")["PADDOCK_COMMAND"] == "touch --password [redacted]".replace("[redacted]", "'[redacted]'")
    assert "hunter2" not in json.dumps(host.journal())


@pytest.mark.not_in_a_task("the door into a task starts bash, and not Paddock's shell")
def test_a_standing_approval_matches_the_inner_command_and_outlasts_a_restart(host):
    set_policy(host, permissions={"ask": ["Bash(touch *)"]})
    job = host.spawn(host.door("shell", WRAPPED.format("touch ran", 1)), cwd=WORK)
    asked = request(host)
    assert (asked["subject"], asked["wrapper"]) == ("touch ran", WRAPPED.format("touch ran", 1))
    assert host.run("paddock approvals").ok().splitlines()[1] == "    touch ran"
    host.run(["paddock", "approve", "--for", "30d", asked["id"]]).ok()
    job.result().ok()
    assert host.record("approval", verdict="approved")["PADDOCK_SUBJECT"] == "touch ran"

    before = host.run("paddock approvals --granted --json").ok()
    host.run("paddock stop agent").ok()
    host.stop("paddockd")
    host.start("paddockd")
    assert host.run("paddock approvals --granted --json").ok() == before
    inside(host, "rm ran")
    host.shell(WRAPPED.format("touch ran", 2), cwd=WORK).ok()
    assert host.exists(f"{WORK}/ran") and not host.records("approval", verdict="expired")

    smuggled = "touch other; " + WRAPPED.format("touch ran", 3)
    job = host.spawn(host.door("shell", smuggled), cwd=WORK)
    assert request(host)["subject"] == smuggled
    host.run(["paddock", "revoke", asked["id"]]).ok()
    host.stop("paddockd")
    host.start("paddockd")
    assert host.run("paddock approvals --granted --json").ok().strip() == "[]" and not host.exists(f"{WORK}/other")


def test_a_hosts_request_has_its_port_and_its_program_and_outlasts_a_restart(host):
    server = host.serve("reached", address="192.0.2.7")
    host.run("echo 192.0.2.7 new.test >> /etc/hosts").ok()
    set_policy(host, network={"strictAllowlist": False})
    job = host.spawn(host.door("shell", f"curl -sm 60 http://new.test:{server.port}/"))
    asked = request(host)
    assert (asked["subject"], asked["port"], asked["program"]) == ("new.test", server.port, "/usr/bin/curl")
    assert f"new.test, port {server.port}, by /usr/bin/curl" in host.run("paddock approvals").ok()
    host.record("approval", verdict="asked", port=str(server.port), exe="/usr/bin/curl")
    why = f"paddock why --account agent connect new.test:{server.port}"
    host.run(["paddock", "approve", "--for", "1d", asked["id"]]).ok()
    job.result()
    host.stop("paddockd")
    host.start("paddockd")
    host.shell(f"curl -sm 20 http://new.test:{server.port}/")
    assert asked["id"] in host.run(why).ok() and len(host.records("approval", verdict="asked")) == 1
