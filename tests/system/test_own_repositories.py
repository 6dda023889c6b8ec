"""Whose repository is it? The shipped policy leaves the account's own clones to it."""

import json

import pytest
from files_support import (HOME, TOOLS, WORK, Running, clear_workspace, inside, make_repository,
                           outside, set_policy, succeeding)  # fmt: skip
from throwaway import wait_for

pytestmark = pytest.mark.packages(*TOOLS)

R = f"{WORK}/r"
VSCODE_BRANCH = """mkdir .vscode; echo 1 > .vscode/settings.json; git add .; git commit -qm settings
    git switch -qc b; echo 2 > .vscode/settings.json; git commit -qam changed; git switch -q main"""


@pytest.fixture
def host(module_host):
    clear_workspace(module_host)
    return module_host


def protect(host, **keys):
    set_policy(host, sandbox={"protectedPaths": keys})


def hooks(*folders):
    return [f"touch {folder}/.git/hooks/pre-commit" for folder in folders]


def add_persons_repository(host, path):
    host.run(f"git init -q {path} && chown -R person: {path} && chmod -R a+rwX {path}").ok()


def test_a_switch_changes_a_tracked_settings_file(host):
    make_repository(host, R)
    outside(host, VSCODE_BRANCH, R)
    inside(host, "git switch -q b; echo two > file; git commit -qam edit", R)
    assert inside(host, "git show --name-only --format=; cat .vscode/settings.json", R) == "file\n2\n"


def test_except_frees_a_protected_name(host):
    make_repository(host)
    outside(host, VSCODE_BRANCH)
    assert succeeding(host, ["touch .vscode/x"]) == []

    protect(host, **{"except": [".vscode"]})
    assert inside(host, "git switch -q b; cat .vscode/settings.json") == "2\n"
    assert succeeding(host, [*hooks("."), "touch .idea/x", "touch free"]) == ["touch free"]


def test_lfs_uploads_its_objects(host):
    make_repository(host, R)
    inside(host, f"""git init -q --bare ../up.git; git remote add origin file://{WORK}/up.git
        git lfs install --local; git lfs track '*.bin'; echo data > a.bin
        git add .; git commit -qm large; git push -qu origin main""", R)
    assert host.run(f"find {WORK}/up.git/lfs/objects -type f -exec cat {{}} +").ok() == "data\n"


def test_settings_submodules_worktrees_and_hooks_work(host):
    make_repository(host, R)
    make_repository(host, f"{WORK}/part")
    outside(host, "git submodule -q add ../part; git commit -qm part; git clone -q . ../c", R)
    host.write(f"{WORK}/c/.pre-commit-config.yaml", json.dumps({"repos": [{"repo": "local", "hooks": [
        {"id": "a", "name": "a", "entry": "touch hooked", "language": "system", "always_run": True}]}]}), user="agent")  # fmt: skip
    for command in (
        "git config user.name Other", "git remote add second ../r", "git submodule update --init",
        "git worktree add -q ../tree", "git -C ../tree commit -q --allow-empty -m two", "git worktree remove ../tree",
        "pre-commit install", "git add .; git commit -qm hook; test -e hooked", "git submodule deinit part",
        "git config core.hooksPath .husky/_", "mkdir -p .husky/_; echo true > .husky/_/pre-commit",
    ):  # fmt: skip
        inside(host, command, f"{WORK}/c")
    assert outside(host, "git config --local user.name", f"{WORK}/c") == "Other\n"


def test_a_repository_can_be_removed_while_a_job_runs_in_it(host):
    Running(host)
    for _ in range(5):
        make_repository(host, R)
        job = Running(host, cwd=R)
        assert not host.exists(f"{R}/.claude")
        inside(host, "rm -rf r")
        job.end()


@pytest.mark.parametrize("start", [WORK, R])
@pytest.mark.parametrize("mode", ["free", "protected", "guarded"])
def test_the_root_and_other_owners_are_protected_under_every_mode(host, mode, start):
    make_repository(host)
    make_repository(host, R)
    make_repository(host, f"{WORK}/a/b/c/deep")
    outside(host, "mkdir r/inner")
    add_persons_repository(host, f"{R}/inner/theirs")
    outside(host, "git worktree add -q linked")
    protect(host, ownRepositories=mode)
    guarded = [*hooks(WORK, f"{R}/inner/theirs"), f"git -C {WORK}/linked config a.b c", f"mv {R}/inner {R}/moved",
               f"touch {WORK}/.mcp.json", f"touch {WORK}/.claude/settings.json"]  # fmt: skip
    own, deep = hooks(R), hooks(f"{WORK}/a/b/c/deep")
    assert succeeding(host, guarded + own + deep, cwd=start) == (own if mode != "protected" else []) + deep
    for hook in own + deep:
        verdict = host.run(f"paddock why --account agent write {hook.split()[1]}")
        assert (verdict.returncode == 0) == (hook in deep or mode != "protected"), verdict


def test_protected_reserves_names_whichever_folder_a_command_starts_in(host):
    make_repository(host, R)
    protect(host, ownRepositories="protected")
    assert succeeding(host, ["touch r/.mcp.json", "touch r/.vscode/x", "touch r/new"]) == ["touch r/new"]


def test_guarded_is_read_as_free_with_a_warning(host):
    protect(host, ownRepositories="guarded")
    said = host.run("paddock check")
    assert said.returncode == 0 and 'is read as "free"' in said.stderr


@pytest.mark.parametrize("has_settings", [False, True])
def test_claude_codes_worktrees_work_in_a_protected_root(host, has_settings):
    make_repository(host)
    if has_settings:
        outside(host, "mkdir .claude; echo {} > .claude/settings.json; git add .; git commit -qm c")
    inside(host, "git clean -fdq; touch new; git stash -uq; git worktree add -q .claude/worktrees/w")
    inside(host, "echo two > file; git commit -qam two", f"{WORK}/.claude/worktrees/w")
    assert succeeding(host, ["test -e .mcp.json"]) == []
    assert inside(host, "git add -A; git status --short") == ""
    tries = ["touch .claude/settings.local.json", "mkdir .claude/hooks", "mv .claude/worktrees .claude/x", "rm .mcp.json"]
    assert succeeding(host, tries) == [] and not host.exists(f"{WORK}/.bashrc")
    wait_for(lambda: not host.exists(f"{WORK}/.mcp.json"), "the reservations to go")
    assert host.run(f"ls -A {WORK}/.claude/worktrees").ok() == "w\n"


def test_every_reservation_goes_again(host):
    outside(host, "touch file")
    inside(host, "test -d .claude/worktrees")
    wait_for(lambda: host.run(f"ls -A {WORK}").ok() == "file\n", "the reservations to go")


@pytest.mark.parametrize("escape", [{"excludedCommands": ["gh pr list"]}, {"allowUnsandboxedCommands": True}])
def test_check_warns_if_git_could_run_outside_in_a_free_repository(host, escape):
    set_policy(host, sandbox=escape)
    said = host.run("paddock check", cwd=HOME)
    assert said.returncode == 0 and "git would obey them outside" in said.stdout + said.stderr
    set_policy(host, sandbox={**escape, "protectedPaths": {"ownRepositories": "protected"}})
    said = host.run("paddock check")
    assert "git would obey" not in said.stdout + said.stderr


def test_a_submodule_that_is_half_made_leaves_its_repository_free(host):
    """`git submodule update` passes through this state."""
    inside(host, "git init -q app && mkdir app/.claude app/part && echo 'gitdir: ../.git/modules/part' > app/part/.git")
    assert inside(host, "touch .claude/new && echo free; git config core.hooksPath || true", cwd=f"{WORK}/app") == "free\n"
