"""A protection never makes a tool lie: it gives what it gives outside, or says what it could not do."""

import json
import random

import pytest
from files_support import (HOME, WORK, Poller, Running, clear_workspace, inside, make_repository, outside,
                           set_policy, succeeding)  # fmt: skip
from throwaway import wait_for

pytestmark = pytest.mark.packages("git-lfs", "make", "python3-setuptools", "yarnpkg")

TWIN = "/srv/git/twin"
R = f"{WORK}/r"
# For Debian's Yarn under a node that is not Debian's.
NODE_PATH = "export NODE_PATH=/usr/share/nodejs:/usr/lib/nodejs"


@pytest.fixture
def host(module_host):
    clear_workspace(module_host)
    module_host.run(f"rm -rf {HOME}/{{.npmrc,.config/git,granted,hidden}} /tmp/tree /tmp/out").ok()
    return module_host


# Each prints one line for every file that it has kept. A reservation is an empty folder or a link to nothing.
SUMS = "cd /tmp/out && find -L . -type f ! -path './.git/*' -exec cksum {} + | sort -k3"
TREE = "git ls-tree -r HEAD"
TOOLS = {
    "tar": f"tar c . | tar x -C /tmp/out; {SUMS}",
    "rsync": f"rsync -a ./ /tmp/out; {SUMS}",
    "cp": f"cp -r . /tmp/out; {SUMS}",
    "find": "find . -path ./.git -prune -o -type f -print | sort",
    "make": "make -s",
    "npm": "npm pack -s --pack-destination /tmp/out > /dev/null || npm pack --dry-run; tar tf /tmp/out/*.tgz | sort",
    "yarn": "yarnpkg -s pack -f /tmp/out/a.tgz > /dev/null; tar tvf /tmp/out/a.tgz | awk '/^-/ { print $6 }' | sort",
    "sdist": "/usr/bin/python3 -W ignore setup.py -q egg_info -e /tmp/out sdist -d /tmp/out; tar tf /tmp/out/*.gz | grep -v '/$' | sort",
    "git status": "git status --porcelain",
    "git stash": f"echo 2 > plain; touch new; git stash -uq; git status --porcelain; git stash pop -q; git add -A; git commit -qm a; {TREE}",
    "git reset": f"git reset -q; echo 3 > plain; git add -A; git commit -qm b; {TREE}",
    "git clean": "touch loose; git clean -fdq; git status --porcelain",
    "git worktree": "git worktree add -q --detach /tmp/out/w; git worktree prune; git worktree list --porcelain | grep -c ^worktree",
    "git lfs": """git init -q --bare /tmp/out/up; git lfs track '*.bin' > /dev/null; echo large > a.bin; git add a.bin .gitattributes
        git commit -qm large; git push -q file:///tmp/out/up HEAD:refs/heads/x > /dev/null; find /tmp/out/up/lfs/objects -type f -exec cat {} +""",
    "git switch": f"git switch -q other; echo 4 > plain; git commit -qam c; {TREE}; git add -A; git commit -qm d --allow-empty; {TREE}",
}
PROJECT = {
    "package.json": '{"name": "p", "version": "1.0.0"}',
    "setup.py": 'import setuptools; setuptools.setup(name="p", version="1", py_modules=[])',
    "MANIFEST.in": "graft .\nprune .git",
    "Makefile": "-include local.mk\nall:\n\t@echo built $(notdir $(realpath local.mk .mcp.json))",
    "plain": "1",
}
HIDEABLE = ["secrets/key", "secrets/deep/key", "src/.env"]
PROTECTABLE = [".vscode/settings.json", ".vscode/tasks.json", ".mcp.json", ".claude/settings.json", "deploy/a.yaml"]


def commit_some(host, generator, names, content):
    for name in names:
        if generator.random() < 0.6:
            host.write(f"{WORK}/{name}", content if generator.random() < 0.7 else "{}", user="agent")
        else:
            outside(host, f"git rm -q --ignore-unmatch {name}")
    outside(host, "git add -A; git commit -qm some --allow-empty")


@pytest.mark.parametrize("seed", [0, 1, *(pytest.param(n, marks=pytest.mark.full) for n in range(2, 5))])
def test_real_tools_give_the_same_result_or_say_why_not(host, seed):
    generator = random.Random(seed)
    hidden = HIDEABLE if seed % 2 else []
    host.run("git lfs install --system --skip-repo").ok()
    for name, text in PROJECT.items():
        host.write(f"{WORK}/{name}", text + "\n", user="agent")
    outside(host, "git init -q")
    commit_some(host, generator, hidden + PROTECTABLE, '{"a": 1}')
    outside(host, "git switch -qc other")
    commit_some(host, generator, PROTECTABLE, '{"a": 22}')
    outside(host, f"git switch -q main; sleep 1; git status -s; git worktree add -q --detach /tmp/tree; cp -a . {TWIN}")
    set_policy(host, filesystem={"denyRead": ["secrets", "**/.env"], "denyWrite": ["local.mk", "deploy"]})
    for tool, script in TOOLS.items():
        script = f"{NODE_PATH}; rm -rf /tmp/out p-1 yarn-error.log; mkdir /tmp/out; {script}"
        expected = host.run(["bash", "-c", script], user="agent", cwd=TWIN).stdout.splitlines()
        result = host.shell(script, cwd=WORK)
        assert expected or tool in ("git status", "git clean"), tool
        if tool == "git switch" and "fatal: cannot create directory at 'deploy'" in result.stderr:
            continue
        for line in set(expected) ^ set(result.stdout.splitlines()):
            # What it could not read explains a file that is missing, or a tool that gave up.
            named = [name for name in ("secrets", ".env") if hidden and name in result.stderr]
            # The manual's stated limit: setuptools passes over any unreadable folder without a word.
            is_limit = tool == "sdist" and "/secrets/" in line
            assert is_limit or any(name in line or not result.stdout for name in named), (tool, line, result)


def switch_and_commit(host, change, commit):
    outside(host, f"""mkdir .vscode; echo 1 | tee .vscode/settings.json > .vscode/old; git add .; git commit -qm settings
        git switch -qc b; {change}; git add -A; git commit -qm changed; git switch -q main""")  # fmt: skip
    return host.shell(f"git switch -q b; echo two > file; {commit}", cwd=WORK)


CHANGES = ["echo 22 > .vscode/settings.json", "echo 2 > '.vscode/a \"new\" one'", "rm .vscode/old", "echo {} > .mcp.json"]


@pytest.mark.parametrize("commit", ["git commit -qam edit", "git add -A; git commit -qm edit"])
@pytest.mark.parametrize("change", CHANGES)
def test_no_commit_reverts_what_a_checkout_could_not_write(host, change, commit):
    make_repository(host)
    assert switch_and_commit(host, change, commit).returncode == 0
    assert outside(host, "git show --name-only --format=%s") == "edit\n\nfile\n"


@pytest.mark.parametrize("change", CHANGES)
def test_nor_does_one_that_skips_its_hooks(host, change):
    make_repository(host)
    result = switch_and_commit(host, change, "git add -A; git commit --no-verify -qm edit")
    if change == CHANGES[0]:
        assert outside(host, "git show --name-only --format=%s") == "edit\n\nfile\n"
    else:
        assert "would undo" in result.stderr and outside(host, "git log -1 --format=%s") == "changed\n"


def test_a_persons_edit_of_a_protected_file_is_committed_as_it_would_be_outside(host):
    make_repository(host)
    outside(host, "echo {} > .mcp.json; git add .; git commit -qm servers; echo '{\"a\": 1}' > .mcp.json")
    inside(host, "git commit -qam edit")
    assert outside(host, "git show HEAD:.mcp.json") == '{"a": 1}\n'


@pytest.mark.parametrize("folder", [".git/hooks", ".husky/_"])
def test_the_repositorys_own_hooks_still_run(host, folder):
    make_repository(host)
    for name in ("pre-commit", "commit-msg"):
        host.write(f"{WORK}/{folder}/{name}", f'#!/bin/sh\necho "{name} $#"; test ! -e stop\n', mode=0o755, user="agent")
    if folder != ".git/hooks":
        outside(host, f"git config core.hooksPath {folder}")
    assert switch_and_commit(host, CHANGES[1], "git commit -qam edit").stderr.endswith("pre-commit 0\ncommit-msg 1\n")
    assert outside(host, "git show --name-only --format=%s") == "edit\n\nfile\n"
    assert succeeding(host, ["touch stop; git commit --allow-empty -m no"]) == []
    host.write(f"{WORK}/{folder}/post-index-change", "#!/bin/sh\necho changed\n", mode=0o755, user="agent")
    assert "changed" in host.shell("git add stop", cwd=WORK).stderr


@pytest.mark.parametrize("repository", [WORK, R])
@pytest.mark.parametrize("place", ["/tmp/tree", f"{HOME}/hidden/tree"])
def test_a_worktree_that_is_out_of_sight_is_not_pruned(host, place, repository):
    make_repository(host, repository)
    set_policy(host, filesystem={"denyRead": ["~/hidden"]})
    outside(host, f"git worktree add -q {place}", repository)
    script = "git worktree add -q /tmp/own; rm -r /tmp/own; git worktree prune; git gc -q --prune=now; ls .git/worktrees"
    assert host.shell(script, cwd=repository).stdout == "tree\n"
    assert outside(host, "echo two > file; git commit -qam two; git status --short --branch", place) == "## tree\n"


def test_a_hidden_folder_is_unreadable_and_not_empty(host):
    make_repository(host, R)
    outside(host, "mkdir secrets ../untracked; echo 1 > secrets/key; git add .; git commit -qm key", R)
    set_policy(host, filesystem={"denyRead": ["r/secrets", "untracked"]})
    assert succeeding(host, ["ls r/secrets", "ls untracked", "ls r"]) == ["ls r"]
    for forget in ("git reset -q", "git read-tree HEAD"):
        result = host.shell(f"{forget}; echo x >> file; git add -A; git commit -qm edit", cwd=R)
        assert outside(host, "git ls-tree -r --name-only HEAD", R) == "file\nsecrets/key\n", result


@pytest.mark.parametrize("key", ["allowWrite", "allowRead"])
def test_a_single_granted_file_is_the_hosts_present_one(host, key):
    outside(host, "mkdir ~/hidden; echo 0 | tee ~/granted > ~/hidden/granted")
    set_policy(host, filesystem={key: ["~/granted", "~/hidden/granted"], "denyRead": ["~/hidden"]})
    job = Running(host)
    for number in range(1, 4):
        for path in (f"{HOME}/granted", f"{HOME}/hidden/granted"):
            outside(host, f"echo {number} > {path}.new; mv {path}.new {path}")
            wait_for(lambda: job.can(f"grep -x {number} {path}"), "the new file")
            assert job.can(f"echo line >> {path}") == (key == "allowWrite")
            assert host.read(path) == f"{number}\n" + "line\n" * (key == "allowWrite")
    assert job.can(f"test $(grep -c ' {HOME}/granted ' /proc/self/mountinfo) = 1")


@pytest.mark.parametrize("start", ["git init -q", "true"])
def test_a_reserved_name_is_missing_and_cannot_be_made(host, start):
    outside(host, f"{start}; printf -- '-include local.mk\\nall:\\n\\t@echo built\\n' > Makefile")
    set_policy(host, filesystem={"denyWrite": ["local.mk"]})
    host.write(f"{HOME}/.config/git/ignore", "ignored\n", user="agent")
    attempts = ["test -e local.mk", "test -e .mcp.json", "echo x > local.mk", "mkdir local.mk", "rm local.mk",
                "cp Makefile x && mv x local.mk", "rm x && make"]  # fmt: skip
    assert succeeding(host, attempts) == attempts[-1:]
    assert inside(host, "touch ignored; test -e .git || git init -q; git add -A; git status --short") == "A  Makefile\n"


def test_a_person_can_write_a_reserved_name_which_is_then_protected(host):
    make_repository(host)
    host.run(f"chown -R person:agent {WORK}; chmod -R g+w {WORK}; chmod 755 {HOME}").ok()
    before = host.read(f"{WORK}/.git/info/exclude")
    job, poller = Running(host), Poller(host, "write", [f"{WORK}/.mcp.json", f"{WORK}/file"])
    assert host.run("git status --short", user="person", cwd=WORK).ok() == ""
    host.run("echo '{\"mcpServers\": {}}' | tee .vscode/mcp.json > .mcp.json", user="person", cwd=WORK).ok()
    assert json.loads(inside(host, "cat .mcp.json")) == {"mcpServers": {}}
    assert job.can("grep mcpServers .mcp.json") and not job.can("rm .mcp.json")
    assert poller.wins() == [f"{WORK}/file"]
    job.end()
    wait_for(lambda: host.read(f"{WORK}/.git/info/exclude") == before, "the lines to go")
    wait_for(lambda: not host.exists(f"{WORK}/.reserved-by-paddock"), "the folder to go")
    assert host.run("git status --short; stat -c %F .mcp.json", user="person", cwd=WORK).ok() == "?? .mcp.json\n?? .vscode/\nregular file\n"


@pytest.mark.parametrize("plant", ["mkdir {0}; echo planted > {0}/.mcp.json", "mkdir open; ln -s open {0}"])
def test_a_reservation_never_leads_to_a_file_of_the_accounts(host, plant):
    outside(host, plant.format(".reserved-by-paddock"))
    attempts = ["echo x > .mcp.json", "test -e .mcp.json", "mkdir -p open; echo x > open/.mcp.json"]
    job = Running(host)
    assert succeeding(host, attempts) == attempts[-1:] and host.run(f"cat {WORK}/.mcp.json").stdout == ""
    job.end()


def test_a_repository_whose_exclude_file_is_read_only_overlooks_reservations_too(host):
    make_repository(host)
    host.run(f"chown -R root: {WORK}/.git/info").ok()
    assert inside(host, "git add -A; git status --short; test ! -e .mcp.json") == ""
    assert succeeding(host, ["echo x > .mcp.json", "touch x"]) == ["touch x"]


@pytest.mark.parametrize("private", [False, True])
def test_a_denied_credential_file_is_absent(host, private):
    outside(host, "echo _authToken=secret > ~/.npmrc; echo '{\"name\": \"p\", \"version\": \"1.0.0\"}' > package.json")
    set_policy(host, privateHome=private)
    attempts = ["test -e ~/.npmrc", "echo x > ~/.npmrc", f"{NODE_PATH}; yarnpkg --offline install"]
    assert succeeding(host, attempts) == attempts[-1:]
    assert host.read(f"{HOME}/.npmrc") == "_authToken=secret\n"
