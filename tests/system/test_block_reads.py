"""blockReadsOutsideWorkingDirectories hides people's and the site's files, from any scope."""

import json

import pytest
from files_support import HOME, WORK, Running, inside, make_repository, outside, set_policy, succeeding
from throwaway import DOORS

pytestmark = pytest.mark.promise

KEY = "permissions.blockReadsOutsideWorkingDirectories"
BLOCK = {"blockReadsOutsideWorkingDirectories": True}
FILES = {"user": f"{HOME}/.claude/settings.json", "project": f"{WORK}/.claude/settings.json"}
FOLDERS = [HOME, "/home/person", "/root", "/srv", "/mnt", "/media", "/data/far", "/data/linked"]
HIDDEN = [f"{folder}/f" for folder in FOLDERS]
OPEN = [f"{WORK}/f", "/etc/passwd", "/opt/f", "/data/f", "/srv/docs/f", "/mnt/build/f"]
OPENINGS = {"allowRead": ["/srv/docs"], "allowWrite": ["/mnt/build"]}


@pytest.fixture
def host(host):
    host.run(f"""set -e; mkdir -p {" ".join(FOLDERS)} /srv/docs /mnt/build; chmod 755 {" ".join(FOLDERS)}
        useradd -M -d /data/far far; useradd -M -d /usr odd; ln -s /data/linked /home/linked
        for file in {" ".join(HIDDEN + OPEN)}; do [ -e $file ] || echo text > $file; done""").ok()
    return host


def block(host, scope, **policy):
    set_policy(host, **policy, **({"permissions": BLOCK} if scope == "managed" else {}))
    if scope != "managed":
        host.write(FILES[scope], json.dumps({"permissions": BLOCK}), user="agent")


def readable(host, paths, **options):
    return [command[4:] for command in succeeding(host, [f"cat {path}" for path in paths], **options)]


def ask(host, words):
    return json.loads(host.shell(f"paddock {words} --json", cwd=WORK).stdout)


@pytest.mark.parametrize("scope", ["managed", "user", "project"])
def test_it_hides_from_any_scope_and_why_and_show_agree(host, scope):
    assert readable(host, HIDDEN + OPEN) == HIDDEN + OPEN
    block(host, scope, filesystem=OPENINGS)
    assert readable(host, HIDDEN + OPEN) == OPEN
    assert inside(host, "touch new; ls ~ | grep -v ^go$; ls /srv").split() == ["work", "docs"]
    verdicts = {path: ask(host, f"why read {path}") for path in HIDDEN + OPEN}
    assert [path for path in verdicts if verdicts[path]["allowed"]] == OPEN
    assert {verdicts[path]["key"] for path in HIDDEN} == {KEY}
    shown = ask(host, "show")
    assert [source["scope"] for source in shown["sources"][KEY]] == [scope] and shown["ignored"] == []


@pytest.mark.parametrize("scope", ["managed", "user"])
def test_every_door_still_opens(host, scope):
    block(host, scope)
    for door in DOORS:
        result = host.through(door, f"cat /srv/f /home/person/f {WORK}/f 2>/dev/null; true")
        assert (door, result.stdout) == (door, "text\n") and "home" not in result.stderr


def test_a_login_can_enter_a_home_in_which_nothing_is_open(host):
    host.run("install -d -o agent /srv/work").ok()
    host.policy('workspaces = ["/srv/work"]; permissions = { blockReadsOutsideWorkingDirectories = true; };')
    for door in ("ssh", "su-login"):
        result = host.through(door, "cd && pwd; cat f 2>/dev/null; true")
        assert (result.stdout, result.stderr) == (f"{HOME}\n", "")


def test_a_caller_may_stand_in_a_hidden_folder(host):
    block(host, "managed")
    for folder in ("/root", "/home/person"):
        assert host.run("sudo -u agent sh -c 'cat f; echo ran'", cwd=folder).stdout == "ran\n"


def test_a_root_or_an_allow_at_or_above_a_place_lifts_it_and_no_deny_is_lifted(host):
    block(host, "managed", filesystem={"allowRead": ["/home", "/mnt/*/f"], "allowWrite": ["/srv"], "denyRead": ["/srv/docs"]})
    paths = [f"{HOME}/f", "/home/person/f", "/srv/f", "/mnt/build/f"]
    assert readable(host, [*paths, "/srv/docs/f", "/mnt/f"]) == paths


def test_no_read_rule_and_no_lower_scope_lifts_it(host):
    set_policy(host, permissions={**BLOCK, "allow": ["Read(//srv/**)"]}, unlock={"user": ["*"]})
    host.write(FILES["user"], json.dumps({"permissions": {"blockReadsOutsideWorkingDirectories": False}, "sandbox": {
        "filesystem": {"allowRead": ["/mnt"], "disabled": True}}}), user="agent")  # fmt: skip
    assert readable(host, ["/srv/f", "/mnt/f", "f"]) == ["f"]
    shown = ask(host, "show")
    assert {item["key"] for item in shown["ignored"]} == {KEY, "sandbox.filesystem.disabled"}
    assert {item["value"] for item in shown["skipped"] if "blockReads" in item["reason"]} == {"Read(//srv/**)", "/mnt"}


def test_a_linked_worktree_keeps_its_repository(host):
    make_repository(host, f"{HOME}/main")
    outside(host, f"git worktree add -q {WORK}/tree", cwd=f"{HOME}/main")
    block(host, "managed")
    tries = ["git commit --allow-empty -m two", "cat ~/main/file"]
    assert succeeding(host, tries, cwd=f"{WORK}/tree") == tries[:1]


def test_a_home_that_is_made_later_is_never_seen(host):
    block(host, "user")
    running = Running(host)
    host.write("/home/new/f", "text\n")
    assert not running.can("cat /home/new/f") and running.can("cat f")
    running.end()


def test_a_private_home_stays(host):
    block(host, "managed", privateHome=True)
    assert succeeding(host, ["touch ~/new", "cat ~/f", "cat /home/person/f"]) == ["touch ~/new", "cat ~/f"]


def test_a_mask_stays(host):
    outside(host, "echo real-value-of-it > ~/token")
    mask = {"path": "~/token", "mode": "mask", "injectHosts": ["a.test"]}
    block(host, "managed", network={"allowedDomains": ["a.test"]}, sandbox={"credentials": {"files": [mask]}})
    assert inside(host, "! cat ~/f 2>/dev/null && cat ~/token").strip() not in ("", "real-value-of-it")


@pytest.mark.parametrize("scope", ["managed", "user"])
def test_a_running_command_is_ended_on_record(host, scope):
    running = Running(host)
    assert running.can("cat /home/person/f")
    block(host, scope)
    assert running.process.wait(30) != 0 and host.record("killed")
    assert readable(host, ["/home/person/f", f"{WORK}/f"]) == [f"{WORK}/f"]


def test_a_project_that_sets_it_too_is_not_under_old_rules(host):
    block(host, "user", onPolicyChange="kill")
    block(host, "project", onPolicyChange="kill")
    running = Running(host)
    running.outlast_a_check()
    assert running.can("cat f") and not running.can("cat /srv/f")
    running.end()


def test_paddock_run_obeys_it(host):
    host.write("/home/person/s.json", json.dumps({"permissions": BLOCK}), user="person")
    host.write("/home/person/p/f", "mine\n", user="person")
    run = "paddock run --settings ../s.json -- cat f ../f /srv/f"
    assert host.run(run, user="person", cwd="/home/person/p").stdout == "mine\n"
