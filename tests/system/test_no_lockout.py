"""Nothing that an account does with its files locks it out, or ends another job."""

import pytest
from files_support import HOME, WORK, Poller, Running, inside, make_repository, outside, set_policy, succeeding
from throwaway import wait_for

ENV = {"denyRead": ["**/.env"]}


def flood(count, name="{}/.env"):
    """A script that makes so many matches in ~/.cache/new, where no rule looks."""
    return f"""python3 -ISc 'import os
for path in (os.path.join("{HOME}/.cache/new", "{name}".format(n)) for n in range({count})):
    os.makedirs(os.path.dirname(path), exist_ok=True); open(path, "w").write("secret")'"""


@pytest.mark.parametrize("door", ["ssh", "shell", "su-shell"])
def test_a_full_disk_leaves_room_for_rm(host, door):
    host.run(f"mount -t tmpfs -o size=1m,nr_inodes=3,uid=agent,gid=agent,mode=755 disk {WORK}").ok()
    outside(host, "touch big other")
    script = f"cd {WORK}; rm big && echo x > other && echo x > /tmp/x && echo removed; echo x > .mcp.json; mv other .claude"
    result = host.through(door, script)
    assert result.stdout == "removed\n" and outside(host, "ls -A") == "other\n"
    assert door == "su-shell" or "the disk is too full" in result.stderr
    host.run(f"mount -o remount,nr_inodes=100 {WORK}").ok()
    assert succeeding(host, ["echo x > .mcp.json", "touch new"], door) == ["touch new"]


def test_a_full_run_ends_no_job_when_the_policy_is_edited(host):
    outside(host, "touch ~/notes")
    job = Running(host)
    host.run("mount -o remount,size=32m /run; cat /dev/zero > /run/filler")
    set_policy(host, filesystem={"denyRead": ["~/notes"]})
    job.is_cut_off_from("cat ~/notes")
    assert job.can("touch a") and not host.records("killed")


def test_a_package_that_holds_a_match_is_left_alone(host):
    packages = ["node_modules/a/.env", "node_modules/a/cacert.pem", ".venv/lib/python3.11/site-packages/b/cacert.pem",
                "conda/lib/python3.11/secrets.py", "go/pkg/mod/c/.env"]  # fmt: skip
    own = ["src/.env", "key.pem", "lib/my_secret", "node_modules/a/named"]
    for name in packages + own:
        host.write(f"{WORK}/{name}", "text", user="agent")
    set_policy(host, filesystem={"denyRead": ["**/.env", "**/*.pem", "**/*secret*", "**/node_modules/**/named"]})
    assert succeeding(host, [f"cat {name}" for name in packages + own]) == [f"cat {name}" for name in packages]
    for name in [*packages, *own, "node_modules/later/.env", "later/.env"]:
        verdict = host.run(["paddock", "why", "--account", "agent", "read", f"{WORK}/{name}"])
        assert (verdict.returncode == 0) == (name not in [*own, "later/.env"]), verdict
    set_policy(host, filesystem=ENV)
    assert succeeding(host, ["mv src node_modules/", "rm -rf node_modules"]) == ["rm -rf node_modules"]


def test_a_rule_that_hides_a_toolchain_is_named(host):
    host.write(f"{WORK}/node_modules/.bin/tool", "#!/bin/sh\n", mode=0o755, user="agent")
    host.write(f"{WORK}/Makefile", "all:\n\t@node_modules/.bin/tool\n", user="agent")
    inside(host, "make -s")
    set_policy(host, filesystem={"denyRead": ["**/node_modules/**"]})
    assert "hides a toolchain" in host.run("paddock check").stderr
    result = host.shell("make -s", cwd=WORK)
    assert result.returncode != 0 and 'by "**/node_modules/**"' in result.stderr


def test_five_thousand_matches_are_hidden_one_by_one(host):
    set_policy(host, filesystem=ENV)
    job = Running(host)
    inside(host, flood(5000), timeout=120)
    outside(host, "mv ~/.cache/new flood; touch flood/7/plain")
    assert inside(host, "cat flood/*/.env 2> /dev/null || ls -d flood/* | wc -l; rm flood/7/plain", timeout=120) == "5000\n"
    job.is_cut_off_from("cat flood/*/.env | grep secret")
    assert job.can("touch a") and not host.records("killed") and not host.records("finding")


@pytest.mark.parametrize("count, name, rule", [
    (10000, "{}/.env", "**/.env"),
    pytest.param(70000, "{}.pem", "**/*.pem", marks=pytest.mark.full),
    pytest.param(70000, "{}.pem", "*/*/*.pem", marks=pytest.mark.full),
])  # fmt: skip
def test_more_matches_than_mounts_close_the_smallest_folder(host, count, name, rule):
    match = name.format(1)
    set_policy(host, filesystem={"denyRead": [rule]})
    outside(host, f"{flood(count, name)}; mkdir -p a/open/1; echo secret > a/open/{match}; touch a/open/plain")
    job, holder = Running(host), Running(host)
    holder.process.stdin.write("exec 3< a/open\n")
    outside(host, "mv ~/.cache/new a/flood")
    result = host.shell(f"cat a/flood/{match} a/open/{match} a/open/plain; rm a/open/plain && echo ran", cwd=WORK, timeout=120)
    assert result.stdout == "ran\n" and f"{WORK}/a/flood: too many paths" in result.stderr
    assert host.record("finding", account="agent")["PADDOCK_PATH"] == f"{WORK}/a/flood"
    job.is_cut_off_from(f"cat a/flood/{match}")
    assert succeeding(host, ["mv a/flood b", "mv a b", "touch b"]) == ["touch b"]
    assert holder.can("true") and not host.records("killed")
    outside(host, "mv a/flood ~/old; mkdir a/flood; touch a/flood/plain")
    assert inside(host, "ls a/flood") == "plain\n"


def test_only_a_process_in_a_closed_folder_is_ended(host):
    set_policy(host, filesystem=ENV)
    outside(host, f"{flood(10000)}; mkdir ../work/a")
    job, within = Running(host), Running(host, cwd=f"{WORK}/a")
    outside(host, "mv ~/.cache/new/* a")
    assert within.process.wait(120) != 0
    assert "many matches" in host.record("killed", account="agent")["PADDOCK_REASON"]
    assert job.can("touch b")


def test_thousands_of_worktrees_in_a_protected_repository_refuse_no_command(host):
    make_repository(host)
    inside(host, """mkdir .git/worktrees; cd .git/worktrees; seq 7000 | xargs mkdir
        seq 7000 | sed 's,.*,&/gitdir &/commondir,' | xargs touch""")  # fmt: skip
    assert succeeding(host, ["echo x > .git/worktrees/1/commondir", "git commit --allow-empty -m two"]) == ["git commit --allow-empty -m two"]


def test_the_mounts_of_files_that_are_gone_do_not_pile_up(host):
    set_policy(host, filesystem=ENV)
    outside(host, "touch file")
    job = Running(host)
    assert job.can("wc -l < /proc/self/mountinfo > /tmp/before")
    for round in range(3):
        outside(host, f"mkdir -p {round}/{{1..100}}; touch {round}/{{1..100}}/.env")
        job.is_cut_off_from(f"cat {round}/100/.env")
        outside(host, f"rm -r {round}")
    wait_for(lambda: job.can("wc -l < /proc/self/mountinfo | cmp - /tmp/before"), "the mounts to go")


@pytest.mark.parametrize("old", [False, True])
def test_a_match_stays_hidden_when_the_account_moves_a_folder_above_it(host, old):
    set_policy(host, filesystem=ENV)
    make = "mkdir -p a/b node_modules; echo secret > a/b/.env"
    outside(host, make if old else "touch file")
    job = Running(host)
    if not old:
        outside(host, make)
        job.is_cut_off_from("cat a/b/.env")
    poller = Poller(host, "read", [f"{WORK}/{path}/.env" for path in ("a/b", "node_modules/b", "node_modules/a/b")])
    assert not any(job.can(f"python3 -ISc 'import os; os.rename(\"{name}\", \"node_modules/{name[-1]}\")'") for name in ("a", "a/b"))
    assert job.can("mkdir c && mv c node_modules") and poller.wins() == []


@pytest.mark.full
def test_a_match_is_found_among_more_folders_than_inotify_may_watch(host):
    set_policy(host, filesystem=ENV)
    outside(host, "python3 -c 'import os; [os.makedirs(f\"{a}/{b}\") for a in range(280) for b in range(250)]'")
    job = Running(host)
    marks = "cat /proc/$(pgrep -x paddock-session)/fdinfo/* | grep -c '^fanotify ino'"
    assert int(host.run(marks).ok()) > 30000
    for folder in ("0/0", "99/99", "99/99/new"):
        outside(host, f"mkdir -p {folder}; echo secret > {folder}/.env")
        job.is_cut_off_from(f"cat {folder}/.env")
    outside(host, "mv 99 moved; mkdir -p 99/99; echo secret > 99/99/.env; touch 99/99/plain")
    assert succeeding(host, ["cat 99/99/.env", "cat moved/99/.env", "cat 99/99/plain"]) == ["cat 99/99/plain"]
