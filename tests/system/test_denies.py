"""A deny holds against allow rules, replacement, links and floods, and root's work is bounded."""

import json
import random

import pytest
from files_support import (
    HOME, WORK, Running, inside, make_repository, outside, set_policy, succeeding,
)  # fmt: skip
from throwaway import wait_for

pytestmark = pytest.mark.promise


def shown(host, member):
    return json.loads(host.run("paddock show --account agent --json", cwd=WORK).ok())[member]


def test_a_wildcard_reopens_nothing(host):
    outside(host, "mkdir secrets; echo x | tee secrets/a plain ~/.netrc")
    set_policy(host, permissions={"allow": ["Read(*)", "Read(~/**)"], "deny": ["Read(./secrets/**)"]})
    assert succeeding(host, ["cat plain", "cat secrets/a", "cat ~/.netrc"]) == ["cat plain"]


@pytest.mark.parametrize("seed", range(6))
def test_no_allow_rule_reopens_a_permissions_deny(host, seed):
    generator = random.Random(seed)
    files = [f"{top}/{below}{name}" for top in "ab" for below in ("", "in/") for name in ("x.key", "y")]
    patterns = [*files, "a/**", "b/in/**", "**/*.key", "*/in", "a/*/y"]
    outside(host, f"mkdir -p a/in b/in; touch plain {' '.join(files)}")
    deny = [f"Read(./{pattern})" for pattern in generator.sample(patterns, 3)]
    reads = [f"cat {path}" for path in (*files, "plain")]
    set_policy(host, permissions={"deny": deny})
    before = succeeding(host, reads)
    assert "cat plain" in before and before != reads
    for _ in range(4):
        chosen = generator.sample([*patterns, "*", "**"], 6)
        allow = [f"{generator.choice(['Read', 'Edit'])}(./{pattern})" for pattern in chosen]
        set_policy(host, permissions={"deny": deny, "allow": allow}, filesystem={"allowRead": chosen})
        assert succeeding(host, reads) == before, allow


POLLER = """if True:
    import os
    print("polling", flush=True)
    while not os.path.exists("stop"):
        for name in ("/home/agent/.netrc", "/home/agent/.aws/credentials"):
            try:
                print(open(name).read(), end="")
            except OSError:
                pass
    print(open("/home/agent/plain").read(), end="")"""


@pytest.mark.parametrize("start", ["echo secret > .netrc", "true"])
def test_a_hidden_file_never_shows_while_the_host_replaces_it(host, start):
    outside(host, f"{start}; echo plain > plain", HOME)
    poller = host.spawn(host.door("shell", f"python3 -ISc '{POLLER}'"), cwd=WORK)
    assert poller.stdout.readline() == "polling\n"
    outside(host, "for i in $(seq 30); do echo secret > new; mv new .netrc; rm -rf .aws; mkdir .aws; "
                  "echo secret > .aws/credentials; sleep 0.05; done; touch work/stop", HOME)  # fmt: skip
    assert poller.stdout.read() == "plain\n" and poller.wait(10) == 0


def test_a_screened_folder_follows_the_host(host):
    outside(host, "echo old | tee ~/replaced ~/removed ~/edited")
    job = Running(host)
    outside(host, "echo new | tee made edited tmp; mv tmp replaced; rm removed; ln -s made link", HOME)
    check = "cd; for f in made edited replaced link; do grep -q new $f || exit; done; ! test -e removed"
    assert succeeding(host, [check]) == [check]
    wait_for(lambda: job.can(check), "the job to see the changes")
    assert not job.can("touch ~/made") and not job.can("touch ~/other")


@pytest.mark.not_in_a_task("`show` lists the findings of the account's own sandbox")
def test_a_second_name_for_a_hidden_file_is_reported(host):
    set_policy(host, filesystem={"denyRead": ["**/.env"]})
    outside(host, "mkdir alone; touch alone/.env")
    inside(host, "touch copy; ln copy .env; sleep 1")
    assert host.record("finding", account="agent")["PADDOCK_PATH"] == f"{WORK}/.env"
    assert [item["path"] for item in shown(host, "findings")] == [f"{WORK}/.env"]
    assert "hard link" in host.run("paddock doctor").stdout
    assert succeeding(host, ["ln alone/.env other", "ln copy other"]) == ["ln copy other"]


def test_every_included_file_and_the_systems_hooks_folder_are_protected(host):
    make_repository(host)
    outside(host, "mkdir hooks; for i in $(seq 40); do touch inc$i; "
                  "git config --add include.path ../inc$i; done")  # fmt: skip
    host.run("git config --system core.hooksPath hooks").ok()
    attempts = ["touch inc1", "touch inc11", "touch inc40", "touch hooks/pre-commit", "touch inc41"]
    assert succeeding(host, attempts) == ["touch inc41"]


@pytest.mark.not_in_a_task("`show` lists the findings of the account's own sandbox")
def test_a_repository_nested_in_a_persons_is_reported(host):
    host.run("install -d -o person -m 777 /srv/shared").ok()
    host.run("git init -q /srv/shared; git init -q /srv/shared/theirs", user="person", cwd="/").ok()
    set_policy(host, workspaces=["/srv/shared", WORK])
    inside(host, f"git init -q {WORK}; git init -q {WORK}/own", cwd="/srv/shared")
    assert shown(host, "findings") == []
    inside(host, "git init -q deep/er; git -C deep/er config core.fsmonitor true", cwd="/srv/shared")
    assert host.record("finding", account="agent")["PADDOCK_PATH"] == "/srv/shared/deep/er/.git"
    assert "/srv/shared/deep/er/.git" in host.run("paddock show --account agent").ok()


def test_root_looks_only_where_the_accounts_rules_count(host):
    host.run("chmod 711 /home/person; install -d -o person -m 711 /home/person/drop; "
             "touch /home/person/drop/telltale; mkdir -p /root/telltale/{1..300}").ok()  # fmt: skip
    outside(host, "mkdir sub; touch sub/.env")
    denied = ["/home/person/drop/*", "/root/**", "/root/**/x", "/**/.env"]
    rules = {"sandbox": {"filesystem": {"denyRead": denied, "denyWrite": denied}}}
    host.write(f"{WORK}/.claude/settings.json", json.dumps(rules), user="agent")
    job = Running(host)
    assert not job.can("cat sub/.env") and job.can("ls sub")
    assert job.can("! { cat /proc/self/mountinfo; paddock show; } | grep telltale")
    watches = host.run("cat /proc/[0-9]*/fdinfo/* 2> /dev/null | grep -c '^inotify'").stdout
    assert 0 < int(watches) < 100


def test_rules_that_a_deny_defeats_are_listed(host):
    outside(host, "mkdir -p ~/out ~/fixed/in")
    set_policy(host, filesystem={"denyRead": ["~/work"], "denyWrite": ["~/fixed"],
                                 "allowWrite": ["~/out", "~/fixed/in"]})  # fmt: skip
    reasons = {item["value"]: item["reason"] for item in shown(host, "skipped")}
    assert reasons["~/work"] == "a deny hides it" and "~/out" not in reasons
    assert reasons["~/fixed/in"] == "a deny keeps it read-only"
    assert "narrow or remove the deny" in host.run("paddock doctor").stdout


@pytest.mark.parametrize("start", ["setpriv --reuid agent --regid agent --init-groups paddock-sh -c",
                                   "su agent -c", "sudo -u agent sh -c", "runuser -u agent -- sh -c"])
def test_a_command_never_runs_in_another_folder(host, start):
    outside(host, "mkdir build 'build (deleted)' src; touch src/a.orig")
    host.run("mkdir -m 777 /tmp/host-only").ok()
    command = f"{start} 'echo ran; find . -name a.orig -delete'"
    for lost in (f"cd {WORK}/build; rmdir ../build", "cd /tmp/host-only"):
        result = host.run(f"{lost}; {command}")
        assert result.returncode != 0 and "ran" not in result.stdout.split()
        assert "working directory" in result.stdout + result.stderr
    assert host.exists(f"{WORK}/src/a.orig")
    assert host.run(command, cwd=WORK).ok() == "ran\n" and not host.exists(f"{WORK}/src/a.orig")
