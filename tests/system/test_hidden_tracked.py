"""A hidden file that git tracks leaves git working, and is never committed as changed or deleted."""

import pytest
from files_support import TOOLS, WORK, clear_workspace, inside, outside, set_policy, succeeding

pytestmark = pytest.mark.packages(*TOOLS)

R = f"{WORK}/r"
FILL = """mkdir -p secrets/sub; echo one > file; echo A=1 > .env.example; echo key > secrets/key
    echo true > 'secrets/sub/a tool'; chmod +x 'secrets/sub/a tool'; git add .; git commit -qm one"""
DENY = {"deny": ["Read(secrets/)", "Read(.env.*)"]}
HIDDEN = ["cat .env.example", "cat secrets/key", "'secrets/sub/a tool'", "touch secrets/key", "ls secrets/untracked"]


@pytest.fixture
def host(module_host):
    clear_workspace(module_host)
    set_policy(module_host, permissions=DENY)
    return module_host


def work_in(host, folder):
    assert succeeding(host, [*HIDDEN, "cat file"], cwd=folder) == ["cat file"]
    assert inside(host, "git status --short", folder) == ""
    script = """echo two > file; git stash -q; git stash pop -q; git diff --name-only
        touch new; git add -A; git commit -qam edit; git show --name-status --format="""
    assert inside(host, script, folder) == "file\nM\tfile\nA\tnew\n"


@pytest.mark.parametrize("init", ["git init -q", "git init -q --object-format=sha256",
                                  "git init -q; git config index.version 4"])  # fmt: skip
def test_only_the_edit_is_committed(host, init):
    outside(host, f"mkdir r; cd r; {init}; {FILL}; echo x > secrets/untracked; echo changed > .env.example")
    work_in(host, R)
    assert outside(host, "git status --short", R) == " M .env.example\n?? secrets/untracked\n"


@pytest.mark.parametrize("command", ["git clone -q /srv/git r", f"git -C {WORK}/first worktree add -q {R}"])
def test_a_checkout_of_a_moment_ago_works(host, command):
    outside(host, f"git init -q; {FILL}; git clone -q . {WORK}/first", "/srv/git")
    outside(host, command)
    work_in(host, R)


def test_a_projects_own_deny_works_in_a_folder_of_any_name(host):
    set_policy(host)
    folder = f'{WORK}/a "b" [c]\\d'
    host.write(f"{folder}/.claude/settings.json", '{"permissions": {"deny": ["Read(./secrets/**)", "Read(./.env.*)"]}}', user="agent")
    outside(host, f"git init -q; {FILL}", folder)
    work_in(host, folder)


def test_other_repositories_keep_gits_whole_check(host):
    outside(host, f"git init -q r; git init -q plain; cd r; {FILL}; cd ../plain; touch a .env.local; git add a")
    assert inside(host, "git -C r config core.checkStat; git -C plain config core.checkStat || echo none") == "minimal\nnone\n"
    assert inside(host, "stat -c %s plain/.env.local r/.env.example") == "0\n4\n"


def test_an_edit_in_the_second_of_the_checkout_is_not_lost(host):
    """Only the index's time tells git of this one, so that time must stay."""
    outside(host, f"""git init -q r; cd r; {FILL}; touch -d @1000000000.1 file .env.example; git add .
        echo two > file; touch -d @1000000000.2 file .git/index; git config core.trustctime false""")
    assert " M file" in inside(host, "GIT_OPTIONAL_LOCKS=0 git status --short", R)
    assert outside(host, "stat -c %Y .git/index", R) == "1000000000\n"


def test_a_switch_that_changes_a_hidden_file_never_commits_it_back(host):
    outside(host, f"""git init -q r; cd r; {FILL}; git switch -qc b; echo 2 > .env.example; echo 2 > secrets/key
        echo 2 > secrets/added; git add .; git commit -qm b; git switch -q main""")
    host.shell("git switch b", cwd=R)
    assert host.shell("echo two > file; git commit -am edit", cwd=R).returncode != 0
    assert outside(host, "git show b:.env.example b:secrets/key b:secrets/added", R) == "2\n2\n2\n"


def test_paddock_run_does_the_same(host):
    script = f"""mkdir -p r; cd r; git init -q; {FILL}
        paddock run -- sh -c '! cat secrets/key && echo two > file && git commit -qam edit'
        git show --name-status --format="""
    assert host.run(["bash", "-ec", script], user="person", cwd="/home/person").ok() == "M\tfile\n"
