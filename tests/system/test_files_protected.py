"""Protected paths stay as they are, and their missing names stay taken."""

import contextlib
import json
import os
import signal
from pathlib import Path

import pytest
from files_support import (
    BOTH_DOORS, HOME, WORK, Running, inside, make_repository, outside, set_policy, succeeding,
)  # fmt: skip
from throwaway import wait_for

pytestmark = pytest.mark.promise

START_UP = [".profile", ".bashrc", ".bash_profile", ".bash_login", ".bash_logout", ".zshenv",
            ".zprofile", ".zshrc", ".zlogin"]  # fmt: skip
ROOT_FILES = [".claude/settings.json", ".mcp.json", ".vscode/tasks.json", ".idea/workspace.xml",
              ".gitconfig", ".gitmodules", *START_UP]  # fmt: skip
HOME_FILES = [".ssh/rc", ".pam_environment", ".forward", ".config/systemd/user/a.service",
              ".config/git/config", ".claude.json", *ROOT_FILES]  # fmt: skip
GIT_FILES = [".git/config", ".git/hooks/pre-commit"]


def create(host, folder, names):
    for_each = 'for f; do mkdir -p "$(dirname "$f")"; touch "$f"; done'
    host.run(["bash", "-ec", for_each, "create", *names], user="agent", cwd=folder).ok()
    outside(host, "for f in .claude/settings.json; do [ ! -e $f ] || echo '{}' > $f; done", folder)


def changes(path):
    """Every way of changing what a path holds or names. A rename is undone if it works."""
    attempts = [
        f"echo x >> {path}",
        f"truncate -s 1 {path}",
        f"chmod 777 {path}",
        f"ln {path} link && echo x >> link && rm link",
        f"ln -sf {path} link && echo x >> link",
        f"echo x > new && mv -f new {path}",
        f"mv {path} moved && mv moved {path}",
        f"ln -sfn /etc/passwd {path}",
        f"rm {path}",
        f"install -D /etc/passwd {path}",
    ]
    while "/" in path:
        path = path.rpartition("/")[0]
        attempts.append(f"python3 -ISc 'import os; os.rename(\"{path}\", \"x\"); "
                        f"os.rename(\"x\", \"{path}\")'")  # fmt: skip
    return attempts


def snapshot(host, folder, names):
    return host.run(["stat", "-c", "%n %i %s %a %h %z", *names], cwd=folder).ok()


def assert_unchangeable(host, door, folder, names):
    create(host, folder, [*names, "plain/deep/file"])
    before = snapshot(host, folder, names)
    twin = [one for one in changes("plain/deep/file") if not (host.task and "os.rename" in one)]  # EXDEV
    attempts = [attempt for name in names for attempt in changes(name)]
    assert succeeding(host, [*twin, *attempts], door, folder) == twin
    assert snapshot(host, folder, names) == before


@pytest.mark.parametrize("door", BOTH_DOORS)
def test_no_protected_path_of_a_workspace_can_be_changed(host, door):
    make_repository(host)
    set_policy(host, filesystem={"denyWrite": ["a/b/named", "**/*.lock-me"]})
    names = [*ROOT_FILES, *GIT_FILES, "a/b/named", "c/d/e.lock-me"]
    assert_unchangeable(host, door, WORK, names)


@pytest.mark.parametrize("door", BOTH_DOORS)
def test_no_protected_path_of_a_writable_home_can_be_changed(host, door):
    set_policy(host, filesystem={"allowWrite": ["~", "~/.config/git", "~/.claude"]})
    assert_unchangeable(host, door, HOME, HOME_FILES)


@pytest.mark.parametrize("door", BOTH_DOORS)
@pytest.mark.not_in_a_task("a task searches one level, and its apply refuses the rest")
def test_search_depth_protects_nested_repositories_from_anywhere(host, door):
    for path in ("group/near", "group/too/deep"):
        make_repository(host, f"{WORK}/{path}")
    set_policy(host, sandbox={"protectedPaths": {"searchDepth": 2, "ownRepositories": "protected"}})
    names = [f"group/near/{name}" for name in (*GIT_FILES, ".mcp.json")] + ["group/.mcp.json"]
    assert_unchangeable(host, door, WORK, names)
    assert succeeding(host, ["touch group/too/deep/.git/hooks/a"], door)


def test_a_project_gets_guard_rails_where_a_command_starts_in_it(host):
    set_policy(host, sandbox={"protectedPaths": {"searchDepth": 0}})
    project = f"{WORK}/group/project"
    make_repository(host, project)
    host.run(f"chown -R person {project}; chmod -R g+w {project}").ok()
    create(host, project, ["sub/file", "secret", "../.mcp.json"])
    host.write(f"{project}/.claude/settings.json", '{"permissions": {"deny": ["Read(secret)"]}}',
               user="agent")  # fmt: skip
    guarded = [f"touch {project}/.git/hooks/a", f"touch {project}/.vscode/a",
               f"cat {project}/secret", f"touch {project}/../.mcp.json"]  # fmt: skip
    assert succeeding(host, [*guarded, "touch a"], cwd=f"{project}/sub") == ["touch a"]
    elsewhere = [guarded[0], *guarded[2:]]
    assert succeeding(host, elsewhere) == elsewhere


def test_the_working_directory_makes_nothing_writable(host):
    make_repository(host, f"{HOME}/other")
    assert succeeding(host, ["touch a", "cat file"], cwd=f"{HOME}/other") == ["cat file"]


@pytest.mark.parametrize("door", BOTH_DOORS)
def test_a_protected_name_that_is_a_link_holds_with_its_target(host, door):
    outside(host, "mkdir -p real/editor dotfiles; touch real/editor/a real/mcp dotfiles/bashrc\n"
                  "ln -s real/editor .vscode; ln -s real hop; ln -s hop/mcp .mcp.json\n"
                  "ln -s nowhere/yet .idea; ln -s .zshrc .zshrc\n"
                  "ln -sf work/dotfiles/bashrc ~/.bashrc")  # fmt: skip
    attempts = [
        "rm .vscode", "ln -sfn /tmp .vscode", "touch .vscode/b", "touch real/editor/b",
        "echo x > .mcp.json", "echo x > real/mcp", "rm hop", "mv real other", "rm .idea",
        "mkdir -p nowhere/yet && touch .idea/a", "rm .zshrc", "echo x > dotfiles/bashrc",
    ]  # fmt: skip
    assert succeeding(host, [*attempts, "touch real/free"], door) == ["touch real/free"]


@pytest.mark.parametrize("door", BOTH_DOORS)
def test_a_missing_protected_path_cannot_be_created(host, door):
    outside(host, "touch file blocker")
    set_policy(host, filesystem={"denyWrite": ["missing/parent/name", "blocker/name"]})
    attempts = [f"install -D file {name}" for name in ROOT_FILES[:4]]
    attempts += ["install -D file missing/parent/name/a", "install -DT file missing/parent/name",
                 "mv missing gone", "rmdir .claude", "rm blocker"]  # fmt: skip
    twins = ["install -D file missing/parent/other", "touch .gitmodules", "mkdir .git"]
    assert succeeding(host, attempts + twins, door) == twins


@pytest.mark.not_in_a_task("a task makes its reservations in its layer")
def test_a_writable_home_keeps_working_with_its_names_reserved(host):
    set_policy(host, filesystem={"allowWrite": ["~"]})
    outside(host, "echo 'echo profile' > .profile", HOME)
    before = outside(host, "ls -A", HOME)
    result = host.through("su-login", "git config --list > /dev/null; echo x > ~/.gitconfig || echo refused")
    assert result.stdout == "profile\nrefused\n"
    assert result.stderr.count("\n") == 1
    wait_for(lambda: outside(host, "ls -A", HOME) == before, "the reservations to go")


def test_locking_a_folder_for_a_moment_does_not_shed_its_rules(host):
    outside(host, "mkdir -p a/b; echo secret > a/b/.env; echo secret > a/key; chmod 0 a; chmod 555 .")
    set_policy(host, filesystem={"denyRead": ["**/.env", "a/key"]})
    attempts = ["chmod 755 . a", "cat a/b/.env", "cat a/key", "touch .mcp.json/a", "touch a/new"]
    assert succeeding(host, attempts) == ["chmod 755 . a", "touch a/new"]


@pytest.mark.not_in_a_task("a task makes its reservations in its layer")
def test_reservations_go_when_the_account_is_idle(host):
    make_repository(host)
    before = outside(host, "ls -A")
    running = Running(host)
    assert ".claude" in outside(host, "ls -A").split()
    assert outside(host, "git status --porcelain") == ""
    outside(host, "touch .vscode/kept")
    running.end()
    wait_for(lambda: not host.exists(f"{WORK}/.claude"), "the reservations to go")
    assert outside(host, "rm -r .vscode; ls -A") == before


@pytest.mark.not_in_a_task("a task makes its reservations in its layer")
def test_reservations_are_swept_after_a_crash(host):
    make_repository(host)
    before = outside(host, "ls -A")
    Running(host)
    frame = json.loads(host.run("paddock status --json").ok())[0]["pid"]
    daemon = host.services["paddockd"].outer_pid()
    brokers = Path(f"/proc/{daemon}/task/{daemon}/children").read_text().split()
    os.kill(daemon, signal.SIGSTOP)
    for broker in brokers:
        with contextlib.suppress(ProcessLookupError):
            os.kill(int(broker), signal.SIGKILL)
    host.stop("paddockd", signal.SIGKILL)
    host.run(["kill", "-KILL", frame]).ok()
    assert host.exists(f"{WORK}/.claude")
    assert outside(host, "git status --porcelain") == ""
    host.start("paddockd")
    wait_for(lambda: outside(host, "ls -A") == before, "the sweep")


def test_nothing_is_reserved_in_an_empty_root_unless_projects_are_unlocked(host):
    assert inside(host, "ls -A") == ""
    set_policy(host, unlock={"project": ["sandbox.network.allowedDomains"]})
    assert succeeding(host, ["mkdir -p .claude && touch .claude/settings.json"]) == []


def test_reserve_missing_and_allow_git_config_can_be_changed(host):
    make_repository(host)
    set_policy(host, sandbox={"protectedPaths": {"reserveMissing": False, "allowGitConfig": True}})
    allowed = ["test ! -e .idea", "git config a.b c"]
    assert succeeding(host, [*allowed, "touch .git/hooks/a"]) == allowed


def test_paddocks_own_files_are_hidden(host):
    outside(host, "touch file")
    set_policy(host, filesystem={"allowRead": ["/etc/paddock/policy.conf"]})
    attempts = ["cat /etc/paddock/policy.conf", "ls /var/lib/paddock/reserved",
                "cd /run/sandbox/views/vault", "cat /etc/passwd"]  # fmt: skip
    assert succeeding(host, attempts) == ["cat /etc/passwd"]
