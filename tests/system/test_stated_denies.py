"""A deny reaches what it does in Claude Code and srt, or `check` or `show` names it."""

import json

import pytest
from files_support import HOME, WORK, Running, inside, make_repository, outside, set_policy, succeeding

PROJECT = f"{WORK}/.claude/settings.json"
USER = f"{HOME}/.claude/settings.json"


def make(host, *paths):
    for path in paths:
        host.write(f"{WORK}/{path}", "text\n", user="agent")


def readable(host, *paths):
    return [command[5:-1] for command in succeeding(host, [f"cat '{path}'" for path in paths])]


def show(host):
    return json.loads(inside(host, "paddock show --json"))


def test_one_folders_name_is_denied_at_any_depth_and_a_longer_path_is_not(host):
    paths = ["secrets/k", "a/secrets/k", "x/y/k", "a/x/y/k", "top/k", "a/top/k"]
    make(host, *paths)
    host.write(PROJECT, json.dumps({"permissions": {"deny": ["Read(secrets/**)", "Read(x/y/**)", "Read(/top/**)"]}}), user="agent")
    assert readable(host, *paths) == ["a/x/y/k", "a/top/k"]


def test_a_write_deny_at_any_depth_still_reserves_its_name_at_the_root(host):
    make(host, "a/deploy/k")
    set_policy(host, permissions={"deny": ["Edit(deploy/**)"]})
    assert succeeding(host, ["touch a/deploy/k", "mkdir deploy", "touch a/k"]) == ["touch a/k"]


def test_brackets_match_themselves_and_two_stars_in_a_name_span_folders(host):
    hidden = ["[WIP] p/keep", "W p/keep", "app/a/[user-id]/x.env", "old[2024-01-15].sql", "x.pem", "a/b/x.pem"]
    others = ["[WIP] p/other", "app/a/[id]/x.env", "a/b/x.txt"]
    make(host, *hidden, *others)
    set_policy(host, filesystem={"denyRead": ["[WIP] p/keep", "app/**/[user-id]/*.env", "**/old[2024-01-15]*", "**.pem"]})
    assert readable(host, *hidden, *others) == others


def findings(host):
    return [record["PADDOCK_PATH"] for record in host.records("finding")]


def test_a_new_match_of_a_write_deny_is_a_finding(host):
    make(host, "old.pem")
    set_policy(host, filesystem={"denyWrite": ["**/*.pem", "missing"]})
    inside(host, "touch other new.pem")
    assert "denies writing" in host.record("finding", path=f"{WORK}/new.pem")["PADDOCK_REASON"]
    running = Running(host)
    host.write(f"{WORK}/roots.pem", "")
    assert running.can("mkdir -p a/b && mv other a/b/moved.pem && ln -s nowhere link.pem")
    made = [f"{WORK}/{name}" for name in ("a/b/moved.pem", "link.pem", "new.pem")]
    for path in made:
        host.record("finding", path=path)
    running.is_cut_off_from("echo more >> a/b/moved.pem")
    running.end()
    assert sorted(findings(host)) == made


def test_a_flood_of_new_matches_leaves_room_for_other_findings(host):
    set_policy(host, filesystem={"denyWrite": ["**/*.pem"], "denyRead": ["key"]})
    inside(host, "for n in {1..300}; do : > $n.pem; done; echo > a; ln a key")
    inside(host, "true")
    assert "hard link" in host.record("finding", path=f"{WORK}/key")["PADDOCK_REASON"]
    assert len(findings(host)) == 129


@pytest.mark.parametrize("folder", ["hooks", f"{WORK}/hooks", "~/work/hooks", "~agent/work/hooks"])
def test_optional_paths_of_git_are_protected(host, folder):
    make_repository(host)
    make(host, "hooks/pre-commit")
    outside(host, f"""git config core.hooksPath ':(optional){folder}'
        git config include.path ':(optional)../extra'; printf '[core]\\nhooksPath = :(optional)later\\n' > extra""")
    tries = ["touch hooks/pre-commit", "touch extra", "mkdir later", "test -e later", "touch file"]
    assert succeeding(host, tries) == ["touch file"]


def test_show_names_the_denies_that_match_nothing(host):
    make(host, "a/.env", "x.key")
    set_policy(host, filesystem={"denyRead": ["**/.env", "**/.evn", "*.{pem,key}", "~/secrtes"], "denyWrite": ["a", "b"]})
    assert [item["value"] for item in show(host)["unmatched"]] == ["b", "**/.evn", "~/secrtes"]
    assert '"**/.evn"' in inside(host, "paddock show").split("Denies that match nothing:")[1]


def test_show_names_the_denies_that_disabled_file_rules_drop(host):
    set_policy(host, filesystem={"disabled": True})
    host.write(USER, json.dumps({"permissions": {"deny": ["Read(~/a)"], "blockReadsOutsideWorkingDirectories": True}}), user="agent")
    assert [item["value"] for item in show(host)["skipped"] if "disabled" in item["reason"]] == ["Read(~/a)", "true"]


def test_an_empty_list_that_closes_nothing_is_named(host):
    host.write(USER, json.dumps({"sandbox": {"network": {"allowedDomains": []}}}), user="agent")
    assert show(host)["ignored"] == []
    policy = {"sandbox": {"network": {"allowedDomains": ["a.test"]}}}
    host.policy(json.dumps(policy), "test.json")
    assert [item["key"] for item in show(host)["ignored"]] == ["sandbox.network.allowedDomains"]
    assert "is empty" not in host.run("paddock check 2>&1").ok()
    policy["profiles"] = [{"name": "p", "accounts": ["agent"], "sandbox": {"network": {"allowedDomains": []}}}]
    host.policy(json.dumps(policy), "test.json")
    assert "allowedDomains is empty, which takes nothing from" in host.run("paddock check 2>&1").ok()
