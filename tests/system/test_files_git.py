"""git works beside the protected paths."""

import pytest
from files_support import (
    BOTH_DOORS, HOME, WORK, Running, inside, make_repository, outside, set_policy, succeeding,
)  # fmt: skip
from throwaway import wait_for


def test_stash_add_and_commit_beside_a_hidden_file(host):
    make_repository(host)
    outside(host, "echo .env > .gitignore; echo secret > .env; git add .; git commit -qm ignore")
    set_policy(host, filesystem={"denyRead": ["**/.env"]})
    inside(host, "echo two > file; git stash -q; git stash pop -q; git add -A; git commit -qm two\n"
                 "if cat .env; then false; fi")  # fmt: skip
    assert outside(host, "git show --name-only --format=; git status --porcelain") == "file\n"
    assert host.read(f"{WORK}/.env") == "secret\n"


def test_init_in_a_workspace_is_protected_from_the_next_command_on(host):
    make_repository(host, f"{HOME}/unused")
    outside(host, "touch file")
    running = Running(host)
    assert running.can("git init")
    running.outlast_a_check()
    assert running.can("git remote add origin ../unused && git add . && git commit -m one")
    assert succeeding(host, ["git config a.b c", "touch .git/hooks/a", "git log"]) == ["git log"]


def test_clone_into_an_empty_workspace(host):
    make_repository(host, f"{HOME}/origin")
    outside(host, "mkdir .vscode; touch .vscode/a .mcp.json; git add .; git commit -qm two",
            f"{HOME}/origin")  # fmt: skip
    running = Running(host)
    assert running.can("git clone --no-checkout ~/origin .")
    running.outlast_a_check()
    assert running.can("git checkout main && git config a.b c")
    assert inside(host, "git status --porcelain") == ""
    assert succeeding(host, ["touch .vscode/b", "touch b"]) == ["touch b"]


def test_clone_work_and_remove(host):
    make_repository(host, f"{HOME}/origin")
    inside(host, "git clone -q ~/origin clone")
    running = Running(host, cwd=f"{WORK}/clone")
    inside(host, "echo two > file; git commit -qam two", cwd=f"{WORK}/clone")
    running.end()
    inside(host, "rm -rf clone")
    assert not host.exists(f"{WORK}/clone")


def test_renames_cross_pinned_folders(host):
    make_repository(host)
    inside(host, "python3 -c 'import os; os.rename(\"file\", \".git/x\"); os.link(\".git/x\", \"y\")'")


@pytest.mark.parametrize("door", BOTH_DOORS)
def test_commit_in_a_worktree_of_a_repository_outside(host, door):
    main = f"{HOME}/main"
    make_repository(host, main)
    outside(host, f"git worktree add -q {WORK}", main)
    commit = "echo two > file && git commit -am two"
    attempts = [f"touch {main}/.git/hooks/a", f"touch {main}/.git/config", f"touch {main}/file",
                f"echo x > {main}/.git/worktrees/work/commondir", "echo x > .git", "rm .git",
                f"mv {main}/.git/worktrees {main}/.git/x"]  # fmt: skip
    assert succeeding(host, [commit, *attempts], door) == [commit]
    assert outside(host, "git log -1 --format=%s work", main) == "two\n"


def test_commit_in_a_worktree_that_is_a_project(host):
    make_repository(host, f"{HOME}/main")
    outside(host, f"git worktree add -q {WORK}/tree", f"{HOME}/main")
    commit = "echo two > file && git commit -am two"
    assert succeeding(host, [commit, "touch ~/main/.git/hooks/a"], cwd=f"{WORK}/tree") == [commit]


def test_a_forged_git_file_makes_nothing_writable(host):
    main = f"{HOME}/main"
    make_repository(host, main)
    outside(host, f"git worktree add -q {HOME}/real", main)
    forgeries = [
        f"echo 'gitdir: {main}/.git' > .git",
        f"echo 'gitdir: {main}/.git/worktrees/real' > .git",
        f"ln -s {HOME}/real/.git .git",
        f"ln -s {main}/.git .git",
        f"mkdir -p g/worktrees/a; echo {main}/.git > g/worktrees/a/commondir; touch g/HEAD\n"
        "echo $PWD/.git > g/worktrees/a/gitdir; echo 'gitdir: g/worktrees/a' > .git",
    ]
    for number, forgery in enumerate(forgeries):
        inside(host, f"mkdir {number}; cd {number}; {forgery}")
        attempts = [f"touch {main}/.git/a", f"touch {main}/.git/worktrees/real/a", "touch a"]
        assert succeeding(host, attempts, cwd=f"{WORK}/{number}") == ["touch a"], forgery


@pytest.mark.parametrize("start", ["", "/libs/part"])
def test_commit_in_a_submodule(host, start):
    make_repository(host, f"{HOME}/part")
    make_repository(host)
    outside(host, "git submodule -q add ~/part libs/part; git commit -qm part")
    module, part = f"{WORK}/.git/modules/libs/part", f"{WORK}/libs/part"
    commit = f"cd {part} && echo two > file && git commit -am two && cd ../.. && git commit -am up"
    attempts = [f"touch {module}/hooks/a", f"touch {module}/config", f"echo x > {part}/.git",
                f"mv {module} {module}2", f"mv {part} {part}2"]  # fmt: skip
    assert succeeding(host, [commit, *attempts], cwd=WORK + start) == [commit]


def test_commit_in_a_workspace_that_is_a_submodule(host):
    make_repository(host, f"{HOME}/part")
    make_repository(host, f"{HOME}/whole")
    outside(host, "git submodule -q add ~/part part", f"{HOME}/whole")
    set_policy(host, workspaces=["~/whole/part"])
    commit = "echo two > file && git commit -am two"
    attempts = [commit, "touch ../.git/a", "touch ../.git/modules/part/hooks/a"]
    assert succeeding(host, attempts, cwd=f"{HOME}/whole/part") == [commit]


def test_a_hook_that_is_a_link_protects_its_script(host):
    make_repository(host)
    outside(host, "mkdir tools; touch tools/check; ln -s ../../tools/check .git/hooks/pre-commit")
    attempts = ["echo x > tools/check", "mv tools x", "touch tools/a"]
    assert succeeding(host, attempts) == ["touch tools/a"]


def test_the_hooks_and_includes_that_the_configuration_names(host):
    make_repository(host)
    outside(host, "mkdir -p tools/hooks; git config include.path ../shared.conf\n"
                  "git config -f shared.conf core.hooksPath tools/hooks")  # fmt: skip
    attempts = ["touch tools/hooks/a", "touch shared.conf", "mv tools x", "touch tools/a"]
    assert succeeding(host, attempts) == ["touch tools/a"]


@pytest.mark.parametrize("door", BOTH_DOORS)
def test_push_with_a_protected_configuration(host, door):
    make_repository(host)
    outside(host, "git init -q --bare ~/remote.git; git remote add origin ~/remote.git")
    set_policy(host, filesystem={"allowWrite": ["~/remote.git"]})
    host.through(door, "git switch -c b && git push -u origin b", cwd=WORK).ok()
    host.through(door, "git commit --allow-empty -m two && git push", cwd=WORK).ok()
    assert outside(host, "git -C ~/remote.git log --format=%s b") == "two\none\n"
    assert outside(host, "find .git -name '*.lock'") == ""


def test_a_commondir_file_does_not_last(host):
    make_repository(host)
    planted = f"{WORK}/.git/commondir"
    inside(host, f"echo /tmp > {planted}")
    wait_for(lambda: not host.exists(planted), "the file to go after the command")
    running = Running(host)
    assert running.can(f"echo /tmp > {planted} && chmod 555 .git")
    wait_for(lambda: not host.exists(planted), "the file to go during the command")


def test_clean_and_stash_take_untracked_files_but_not_the_reservations(host):
    make_repository(host)
    set_policy(host, filesystem={"denyWrite": ["not/there"]})
    script = "echo two > file; touch loose; {}; git status --porcelain"
    assert inside(host, script.format("git clean -fdq")) == " M file\n"
    assert inside(host, script.format("git stash -uq")) == ""
    outside(host, "echo '{}' > .claude/settings.json")
    assert inside(host, "ls -A .claude") == "settings.json\nworktrees\n"
