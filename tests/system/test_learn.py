"""`learn` and `suggest`: finding out what a new agent needs, without opening what it must not have."""

import json
import os
import random
import shlex

import pytest
from files_support import GIT_CONFIG, HOME, WORK, outside
from throwaway import wait_for
from world import CA, FOLDER, OWN_ADDRESS, World

LEARN = 'profiles = ( { name = "learning"; accounts = ["agent"]; learn = true; } );'
SERVERS = f"""set -e; cd {FOLDER}; mkdir -p git lib; git init -q app
    echo 'int n(void) {{ return 7; }}' > lib/n.c; tar czf files/lib.tgz lib
    echo 'int n(void); int main(void) {{ return n() - 7; }}' > app/main.c
    printf '%s\\n' 'install:' '\tcurl -fsS http://pkg.ok.test/files/lib.tgz -o lib.tgz' \\
        '\tmkdir -p ~/.tool/store && tar xzf lib.tgz -C ~/.tool/store' \\
        'build:' '\tdate >> /srv/reports/build.log' '\tcc main.c ~/.tool/store/lib/n.c && ./a.out' > app/Makefile
    git -C app add .; git -C app commit -qm one; git clone -q --bare app git/app.git
    install -d -o agent /srv/reports /srv/unused"""
STEPS = [f"rm -rf app && GIT_SSL_CAINFO={CA} git clone -q https://ok.test/git/app.git", "make -sC app install", "make -sC app build"]


def suggest(host, *options):
    return json.loads(host.run(["paddock", "suggest", "--account=agent", "--json", *options]).ok())


def values(entries):
    return [entry["value"] for entry in entries]


def denied_files(host):
    return {(r["PADDOCK_ACCESS"], r["PADDOCK_PATH"]) for r in host.records("file", action="denied")}


def test_a_new_agent_goes_from_nothing_to_a_policy_of_its_own(host):
    world = World(host)
    host.write("/etc/gitconfig", GIT_CONFIG)
    host.run(SERVERS).ok()
    assert host.ssh(STEPS[0]).returncode != 0
    host.run("cp -r /etc/paddock /srv/policy").ok()
    host.write("/srv/policy/policy.d/agent.conf", LEARN)
    host.run("paddock apply /srv/policy").ok()
    assert [host.ssh(step).returncode for step in STEPS] == [0, 2, 2]
    assert host.record("settings", weakened="learn")
    host.record("file", action="denied", path="/srv/reports/build.log")

    found = suggest(host)
    assert values(found["allowedDomains"]) == ["ok.test:443", "pkg.ok.test:80"]
    assert values(found["allowWrite"]) == ["~/.tool/", "/srv/reports/"]
    drop_in = host.run("paddock suggest --account agent --since '1h ago'").ok()
    assert '"pkg.ok.test:80"   # 1 time, as at 20' in drop_in and ": connect pkg.ok.test:80 by /usr/bin/curl\n" in drop_in
    host.write("/srv/policy/policy.d/agent.conf", drop_in)
    host.run("paddock apply /srv/policy && paddock enroll agent").ok()

    world.mark()
    assert [host.ssh(step).returncode for step in STEPS] == [0, 0, 0]
    wait_for(lambda: len(host.records("session-close")) == 3, "the sessions' records")
    assert host.records("egress", verdict="deny") == [] and host.records("egress", rule="learn") == []
    assert len(host.records("egress", verdict="allow")) >= 2 and host.records("file", action="denied") == []
    assert "nothing to suggest" in host.run("paddock suggest --account agent").ok()
    for unused in ("curl -fsS http://other.ok.test/", "curl -fsS http://ok.test/", "touch /srv/unused/x", "mkdir ~/.other"):
        assert host.ssh(unused).returncode != 0
        outside(host, unused)
    host.write("/srv/policy/policy.d/round-two.conf", host.run("paddock suggest --account agent").ok())
    host.run("paddock apply /srv/policy").ok()
    host.ssh("curl -fsS http://other.ok.test/ && make -sC app install").ok()
    host.add_account("second")
    assert host.ssh(STEPS[0], "second").returncode != 0


@pytest.fixture
def learning(world):
    world.policy(top={"learn": True}, deniedDomains=["no.test"])
    world.host.run(f"paddock stop agent; rm -rf {WORK}/*").ok()
    world.mark()
    world.since = f"--since=@{world.host.run('sleep 1; date +%s').ok().strip()}"
    return world


def test_deny_lists_and_guarded_addresses_hold_and_are_never_suggested(learning):
    host = learning.host
    own = host.serve(address=OWN_ADDRESS)
    host.write(f"{WORK}/p/.claude/settings.json", '{"sandbox": {"network": {"deniedDomains": ["mine.ok.test"]}}}', user="agent")
    get = "curl -fsS --noproxy '' -m 5 http://{}/"
    for target in ("no.test", f"{OWN_ADDRESS}:{own.port}", "mine.ok.test"):
        assert host.shell(get.format(target), cwd=f"{WORK}/p").returncode == 22
    host.ssh(get.format("new.ok.test")).ok()
    assert own.requests() == [] and len(learning.seen("request")) == 1
    assert host.record("egress", host="new.ok.test", verdict="allow")["PADDOCK_RULE"] == "learn"
    assert "learn is on" in host.run("paddock why --account agent connect new.ok.test:80").ok()
    found = suggest(host, learning.since)
    assert values(found["allowedDomains"]) == ["new.ok.test:80"]
    assert {"no.test:80", f"{OWN_ADDRESS}:{own.port}", "mine.ok.test:80"} <= set(values(found["declined"]))


def test_only_the_managed_policy_turns_it_on(world):
    world.host.write(f"{HOME}/.claude/settings.json", '{"learn": true}')
    world.policy("ok.test", top={"unlock": {"user": ["*"]}})
    try:
        assert world.host.ssh("curl -fsS http://ok.test/ && ! curl -fsS http://new.ok.test/ && ! touch ~/x").returncode == 0
        world.host.record("session-close")
        assert denied_files(world.host) == set()
        assert "new.ok.test:80" in values(suggest(world.host)["allowedDomains"])
    finally:
        world.host.run(f"rm {HOME}/.claude/settings.json").ok()


def test_without_learn_denied_hosts_are_suggested_but_not_one_that_an_approver_denied(learning):
    host = learning.host
    learning.policy()
    host.ssh("getent hosts looked.ok.test both.ok.test; curl -s http://both.ok.test:8080/ http://both.ok.test:8080/")
    learning.policy(strictAllowlist=False)
    asking = host.spawn(host.door("ssh", "curl -fs http://unwanted.ok.test/"))
    host.run(["paddock", "deny", host.record("approval", verdict="asked")["PADDOCK_APPROVAL_ID"]]).ok()
    assert asking.wait(20) == 22 and host.record("egress", host="unwanted.ok.test")
    found = suggest(host, learning.since)
    assert [(entry["value"], entry.get("note")) for entry in found["allowedDomains"]] == [
        ("both.ok.test:8080", None), ("looked.ok.test:443", "only looked up, so the port is a guess")]  # fmt: skip
    assert found["allowedDomains"][0]["count"] == 2
    assert [(entry["value"], entry["reason"]) for entry in found["declined"]] == [("unwanted.ok.test:80", "an approver denied it")]


def test_paddock_run_neither_learns_nor_takes_limits(world):
    host = world.host
    world.policy("ok.test", top={"learn": True, "limits": {"processes": 100}})
    host.write("/home/person/p/limits.json", '{"limits": {"memory": "1G"}}', user="person")

    def run(*words):
        return host.run(["paddock", "run", *words], user="person", cwd="/home/person/p")

    assert [run("--", "curl", "-fsS", f"http://{name}/").returncode for name in ("ok.test", "new.ok.test")] == [0, 22]
    refused = run("--settings=limits.json", "--", "touch", "ran")
    assert refused.returncode == 125 and "limits.memory" in refused.stderr and not host.exists("/home/person/p/ran")


ATTEMPTS = {
    "echo >> ~/data/file": ("write", "data/file"), "echo > ~/data/new": ("create", "data/new"),
    "mkdir -p ~/made/below": ("mkdir", "made"), "rm ~/data/old": ("remove", "data/old"),
    "cd ~/data && mv older ../work": ("remove", "data/older"), "ln -s x ~/data/link": ("create", "data/link"),
    "touch x && mv x ~/data/moved": ("create", "data/moved"), "ln -sf ~/data/linked l && echo >> l": ("write", "data/linked"),
    "cat ~/.cache/huggingface/token": ("read", ".cache/huggingface/token"), "cat ~/notes/a": ("read", "notes/a"),
    "echo >> ~/.bashrc": ("write", ".bashrc"), "echo > ~/.npmrc": ("create", ".npmrc"),
    "mkdir ~/.config/systemd": ("mkdir", ".config/systemd"), "echo > ~/.config/tool.conf": ("create", ".config/tool.conf"),
    "echo > ~/.toolrc": ("create", ".toolrc"), "echo > ~/repo/.git/hooks/pre-push": ("create", "repo/.git/hooks/pre-push"),
    "echo > ~/work/.vscode/tasks.json": ("create", "work/.vscode/tasks.json"), "echo > ~/.docker/tool.json": ("create", ".docker/tool.json"),
    "echo > /usr/local/own/tool": ("create", "/usr/local/own/tool"), "mkdir ~/.kube": ("mkdir", ".kube"),
}  # fmt: skip
NO_DENIALS = ["cat ~/data/file", "mkdir -p ~/data", "! cat ~/missing", "! cat ~/.netrc", "! cat ~/.docker/missing", "! touch /etc/x", "! cat /etc/shadow", "touch /tmp/x y",
              "! rm ~/data/missing", "echo > /dev/null", "python3 -c 'import json'", "ls ~ /run /dev"]  # fmt: skip


@pytest.mark.parametrize("door", ["ssh", "shell"])
def test_refused_files_are_recorded_and_only_harmless_ones_suggested(learning, door):
    host = learning.host
    host.run("install -d -o agent /usr/local/own").ok()
    outside(host, "mkdir -p ~/data ~/.docker ~/notes ~/.cache/huggingface ~/repo/.git/hooks .vscode; touch ~/data/{file,old,older,linked} ~/.netrc ~/notes/a ~/.cache/huggingface/token")
    host.policy('sandbox = { filesystem = { denyRead = ["~/notes"]; }; };', "notes.conf")
    host.through(door, " && ".join(NO_DENIALS)).ok()
    host.through(door, " && ".join(f"! ({command})" for command in ATTEMPTS)).ok()
    expected = {(access, os.path.join(HOME, name)) for access, name in ATTEMPTS.values()}
    host.record("file", action="denied", path=f"{HOME}/.kube")
    assert denied_files(host) == expected
    record = host.record("file", path=f"{HOME}/notes/a")
    assert record["PADDOCK_EXE"] == "/usr/bin/cat" and ("PADDOCK_SESSION" in record) == (door == "ssh")

    found = suggest(host, learning.since)
    assert [(entry["value"], entry["count"] >= 7) for entry in found["allowWrite"]] == [("~/data/", True), ("~/made/", False)]
    assert set(values(found["declined"])) == {path for _, path in expected if "/data/" not in path and "made" not in path}
    reasons = {entry["value"]: entry["reason"] for entry in found["declined"]}
    assert reasons[f"{HOME}/.kube"] == "it is, or holds, a credential or a denied path"


def test_the_accounts_text_stays_text(learning):
    """Each name is suggested as exactly that folder, or not at all."""
    host, chance = learning.host, random.Random(16)
    pieces = ['"', '"]; }; learn = true; #', "\n", "\r", "\x1b[2J", "*", "?", "[a]", "{a,b}", "\\", "$HOME", " ", "é", "#", "@include", "~", "!"]
    names = sorted({f"{i}" + "".join(chance.sample(pieces, chance.randint(1, 2))) for i in range(40)})
    host.run("rm -rf /srv/odd; install -d -o agent /srv/odd").ok()
    host.ssh("; ".join(f"mkdir /srv/odd/{shlex.quote(name)} 2> /dev/null" for name in names) + "; true").ok()
    wait_for(lambda: len(denied_files(host)) == len(names), "a record of each")
    drop_in = host.run(["paddock", "suggest", "--account=agent", learning.since]).ok()
    assert not set(drop_in) & set("\r\x1b")

    learning.policy()
    host.policy(drop_in, "suggested.conf")
    try:
        host.run(["mkdir", *names, *(f"{i}a" for i in range(40))], user="agent", cwd="/srv/odd").ok()
        assert "learn" not in json.loads(host.shell("paddock show --json").ok())["settings"]
        writable = host.shell("find /srv/odd -writable -printf '%P/'").ok().split("/")[:-1]
        assert sorted(writable) == [name for name in names if not set(name) & set("\n\r\x1b\\$")] and len(writable) > 10
    finally:
        host.run("rm /etc/paddock/policy.d/suggested.conf").ok()
