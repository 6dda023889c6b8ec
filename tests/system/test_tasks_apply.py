"""Nothing of a task's reaches the real folders until apply, and then all of it does."""

import base64
import json
import random
import shlex

import pytest
from files_support import HOME, WORK, inside, make_repository, outside, set_policy
from task_support import changes, in_task, snapshot, start_job, states, task, task_argv, work

TREE = f"{WORK}/tree"
BEFORE = r"""mkdir -p tree && cd tree && mkdir -p src/deep empty locked
seq 100 > src/long; echo moved > src/deep/moved; echo gone > gone; echo same > same; echo run > script
printf 'no newline' > bare; printf 'a\r\nb\r\n' > crlf; printf '\0\1\2' > binary; printf '\0' > binary-gone
ln -s same link; echo was-a-file > turns; echo x > locked/file; chmod 555 locked; : > empty-gone"""
WORK_DONE = r"""cd tree; sed -i 's/^50$/fifty/' src/long; mv src/deep lib; rm gone binary-gone empty-gone; touch same
chmod +x script; printf ' still' >> bare; printf 'c\r\n' >> crlf; seq 3000 | tr '\n' '\0' >> binary
ln -sfn bare link; rm turns; ln -s same turns; : > new-empty; echo x > 'a b'; echo y > $'odd\n\e[2J\xff"'; echo z > größe
printf 'plain\n\e[2K\rhidden\n' > escapes"""


def as_git_sees(files):
    return {name: (mode[0], mode[3], what) for name, (mode, _, what) in files.items() if mode[0] != "d"}


def test_the_diff_is_a_patch_that_git_takes_and_is_safe_on_a_terminal(host):
    outside(host, BEFORE + "; cp -a ~/work ~/copy; cp -a ~/work ~/direct")
    outside(host, WORK_DONE, cwd=f"{HOME}/direct")
    before = snapshot(host, TREE)
    work(host, "t", WORK_DONE)
    assert snapshot(host, TREE) == before

    patch = host.run("paddock task diff t | tee /tmp/patch | base64").ok()
    text = base64.b64decode(patch).decode()
    assert not set(text.replace("\r\n", "\n")) & {chr(n) for n in (*range(9), *range(11, 32), 127)}
    assert "# +\\u001b[2K\\u000dhidden" in text and "rename from tree/src/deep/moved" in text
    outside(host, "git apply /tmp/patch", cwd=f"{HOME}/copy")
    assert as_git_sees(snapshot(host, f"{HOME}/copy/tree")) == as_git_sees(snapshot(host, f"{HOME}/direct/tree"))

    found = changes(host, "t")
    assert {name: found[f"tree/{name}"] for name in ("gone", "lib/moved", "script", "a b")} == {
        "gone": "deleted", "lib/moved": "renamed", "script": "modified", "a b": "added"}  # fmt: skip
    assert "tree/same" not in found and "\x1b" not in task(host, "diff", "t", "--stat").ok()
    assert json.loads(task(host, "diff", "t", "--json").ok())["patch"] == text

    task(host, "apply", "t").ok()
    assert snapshot(host, TREE) == snapshot(host, f"{HOME}/direct/tree")
    assert states(host) == {"t": "applied"} and changes(host, "t") == {}


def random_work(generator, steps):
    """Commands on a few names, so that they meet often. Any of them may fail."""

    def path():
        return shlex.quote("/".join(generator.choices(["a", "b", "c d", "e"], k=generator.randint(1, 3))))

    forms = [
        "echo {n} > {p}", "echo {n} >> {p}", "mkdir -p {p}", "mkdir -p {p} && echo {n} > {p}/a", "rm -f {p}", "rm -rf {p}",
        "[ ! -e {q} ] && [ -w {p} ] && [ -z \"$(find {p} -type d ! -perm -700)\" ] && mv -T {p} {q}", "cp -rT {p} {q}",
        "ln -sT missing-{n}/x {p}", "[ ! -L {p} ] && chmod u+x {p}", "[ ! -L {p} ] && chmod 750 {p}",
        "[ ! -L {p} ] && chmod 555 {p}", "truncate -s {n} {p}", "rm -rf {p} && mkdir {p}", "sed -i s/1/one/ {p}",
    ]  # fmt: skip
    return "\n".join("{ " + generator.choice(forms).format(n=generator.randrange(10**5), p=path(), q=path()) + "; } 2> /dev/null"
                     for _ in range(steps)) + "\ntrue"  # fmt: skip


@pytest.mark.parametrize("seed", range(12))
def test_an_applied_task_equals_the_same_work_done_directly(module_host, seed):
    host, generator = module_host, random.Random(seed)
    tree, twin = f"{WORK}/tree-{seed}", f"{HOME}/twin-{seed}"
    first, second = random_work(generator, 80), random_work(generator, 80)
    outside(host, f"mkdir {tree} {twin}")
    for folder, script in ((tree, first), (twin, first), (twin, second)):
        host.run(["bash", "-c", script], user="agent", cwd=folder).ok()
    in_task(host, f"random-{seed}", second, cwd=tree).ok()
    assert snapshot(host, tree) != snapshot(host, twin)
    task(host, "apply", f"random-{seed}").ok()
    assert snapshot(host, tree) == snapshot(host, twin)


def test_hard_links_holes_times_and_attributes_arrive(host):
    work(host, "t", """echo x > one; ln one two; truncate -s 1T holes; echo end >> holes; touch -d 2001-01-01 one
                       python3 -c 'import os; os.setxattr("one", "user.note", b"kept")'""")
    assert "larger than 256 MiB" in task(host, "diff", "t").stderr and changes(host, "t")["holes"] == "added"
    task(host, "apply", "t").ok()
    script = """stat -c '%h %.4y' two; du -k holes; tail -c 4 holes
                python3 -c 'import os; print(os.listxattr("two"), os.getxattr("two", "user.note"))'"""
    assert outside(host, script).split("\n") == ["2 2001", "4\tholes", "end", "['user.note'] b'kept'", ""]


def test_two_tasks_that_change_different_files_both_apply(host):
    make_repository(host)
    for name in "ab":
        work(host, name, f"git status; echo {name} > {name}; mkdir -p new; touch new/{name}; git add {name}; "
                         f"echo /ignored-{name} >> .git/info/exclude; git fetch -q . HEAD")  # fmt: skip
    for name in "ab":
        task(host, "apply", name).ok()
    assert inside(host, "cat a b; ls new; grep ignored .git/info/exclude; git fsck --no-dangling").split() == [
        "a", "b", "a", "b", "/ignored-a", "/ignored-b"]  # fmt: skip


@pytest.mark.parametrize("in_the_task, outside_it, named", [
    ("echo task >> file", "echo real >> file", "file"),
    ("echo task >> file", "rm file", "file"),
    ("echo task >> file; mv other moved", "rm file", "file"),
    ("rm file", "echo real >> file", "file"),
    ("echo task > new", "echo real > new", "new"),
    ("rm -r folder", "touch folder/new", "folder/new"),
    ("rm -r folder; mkdir folder", "touch folder/new", "folder/new"),
    ("touch folder/new", "rm -r folder; ln -s /tmp folder", "folder"),
    ("sed -i s/old/task/ file", "echo real > x; touch -d 2001-01-01 x; mv x file", "file"),
])  # fmt: skip
def test_a_conflict_names_the_file_and_changes_nothing(module_host, request, in_the_task, outside_it, named):
    host, name = module_host, f"conflict-{request.node.callspec.indices['named']}"
    folder = f"{WORK}/{name}"
    outside(host, f"mkdir -p {name}/folder; cd {name}; echo old | tee file other folder/inner")
    work(host, name, f"touch innocent; {in_the_task}", cwd=folder)
    outside(host, outside_it, cwd=folder)
    before = snapshot(host, folder)
    result = task(host, "apply", name, "--json")
    assert result.returncode == 1 and f"{folder}/{named}: it has" in result.stderr
    assert not any(one["path"].endswith(("innocent", "moved")) for one in json.loads(result.stdout)["refused"])
    assert "CONFLICT" in task(host, "diff", name, "--stat").ok()
    assert snapshot(host, folder) == before and states(host)[name] == "ended"


def test_the_same_change_on_both_sides_is_no_conflict(host):
    outside(host, "echo old | tee file gone")
    work(host, "t", "echo new > file; rm gone; touch more")
    outside(host, "echo new > file; rm gone")
    assert json.loads(task(host, "apply", "t", "--json").ok())["files"] == 1


def test_commits_arrive_and_the_diff_sums_them_up_but_shows_a_hook(host):
    repository = f"{WORK}/app"
    make_repository(host, repository)
    work(host, "t", r"""echo two >> file; git commit -qam $'the \e[2Jsecond'; git tag v1; git gc -q
        printf 'echo planted\0\n' > .git/hooks/post-checkout; git config core.pager spy
        mkdir -p .git/modules/objects/ab/hooks; echo nested > .git/modules/objects/ab/hooks/index""", cwd=repository)
    outside(host, "git read-tree HEAD; git status", cwd=repository)
    patch = task(host, "diff", "t").ok()
    for shown in ("refs/heads/main", "the \\u001b[2Jsecond", "refs/tags/v1", "# +echo planted", "# +\tpager = spy", "# +nested", "\n+two\n"):
        assert shown in patch
    assert "objects/pack" not in patch and patch.count("diff --git") == 1
    task(host, "apply", "t").ok()
    assert outside(host, "git fsck; git status --short; git rev-list --count v1", cwd=repository) == "2\n"


def test_what_a_person_has_staged_is_not_lost_to_a_tasks_commit(host):
    make_repository(host)
    work(host, "t", "echo two >> file; git commit -qam two")
    outside(host, "touch staged; git add staged")
    assert ".git/index: it has also changed" in task(host, "apply", "t").stderr
    outside(host, "git rm -q --cached staged")
    task(host, "apply", "t").ok()


def test_a_clone_into_an_empty_workspace_arrives(host):
    make_repository(host, f"{HOME}/origin")
    outside(host, "mkdir .vscode; echo {} > .vscode/settings.json; git add .; git commit -qm editor", cwd=f"{HOME}/origin")
    work(host, "t", "git clone -q ~/origin .")
    assert "editor" in task(host, "diff", "t").ok()
    task(host, "apply", "t").ok()
    assert inside(host, "git fsck; git status --short; cat .vscode/settings.json") == "{}\n"


@pytest.mark.parametrize("count", [4, pytest.param(50, marks=pytest.mark.full)])
def test_each_task_delivers_its_branch_to_one_repository(host, count):
    make_repository(host)
    jobs = [host.spawn(task_argv(f"t{n}", f"git checkout -qb fix-{n} && echo {n} > file && git commit -qam 'fix {n}'"))
            for n in range(count)]  # fmt: skip
    assert [job.result(timeout=300).ok() for job in jobs] == [""] * count
    jobs = [host.spawn(["paddock", "task", "apply", "--refs", f"t{n}"]) for n in range(count)]
    assert [job.result(timeout=300).ok() for job in jobs] == [f"Delivered the branch fix-{n}.\n" for n in range(count)]
    assert inside(host, "git fsck --strict; git status --short; git branch --show-current; cat file") == "main\none\n"
    assert inside(host, f"for n in $(seq 0 {count - 1}); do git show fix-$n:file; done").split() == [str(n) for n in range(count)]
    assert set(states(host).values()) == {"ended"}


@pytest.mark.parametrize("in_the_task, outside_it, said", [
    ("git commit -q --allow-empty -m main", "true", "checked out"),
    ("git branch -f shared $(git commit-tree -m task -p HEAD HEAD^{tree})",
     "git branch -f shared $(git commit-tree -m real -p HEAD HEAD^{tree})", "non-fast-forward"),
    ("git rev-parse HEAD | tr 0-8 1-9 > .git/refs/heads/hollow", "true", "git says"),
])  # fmt: skip
def test_refs_go_all_or_none(host, in_the_task, outside_it, said):
    make_repository(host)
    outside(host, "git branch shared")
    work(host, "t", f"git branch innocent; {in_the_task}")
    outside(host, outside_it)
    before = outside(host, "git for-each-ref")
    result = task(host, "apply", "t", "--refs")
    assert result.returncode == 1 and said in result.stderr
    assert outside(host, "git fsck --no-dangling; git for-each-ref") == before


@pytest.mark.packages("git-lfs")
def test_a_branch_brings_what_lfs_keeps(host):
    repository = f"{WORK}/app"
    make_repository(host, repository)
    outside(host, "git lfs install --local; git lfs track '*.big'; git add .; git commit -qm lfs", cwd=repository)
    work(host, "t", "git checkout -qb fix; seq 1000 > a.big; git add .; git commit -qm big", cwd=repository)
    task(host, "apply", "t", "--refs").ok()
    assert outside(host, "ls; git checkout -q fix; tail -1 a.big", cwd=repository) == "file\n1000\n"


def test_apply_writes_nothing_that_the_policy_refuses(host):
    outside(host, "mkdir -p closed hidden; echo old | tee closed/file hidden/file single")
    work(host, "t", "echo new | tee closed/file closed/new single later innocent; rm hidden/file")
    set_policy(host, filesystem={"denyWrite": [f"{WORK}/{name}" for name in ("closed", "single", "later")]})
    refused = json.loads(task(host, "apply", "t", "--json").stdout)["refused"]
    assert [one["path"].removeprefix(f"{WORK}/") for one in refused] == ["closed/file", "closed/new", "later", "single"]
    set_policy(host, filesystem={"denyRead": [f"{WORK}/hidden"]})
    for verb in ("diff", "apply"):
        result = task(host, verb, "t")
        assert (result.returncode, result.stdout) == (1, "") and "Permission denied" in result.stderr
    assert outside(host, "cat closed/* hidden/file single; test ! -e innocent") == "old\n" * 3
    set_policy(host)
    host.run("paddock stop agent").ok()
    task(host, "apply", "t").ok()


def test_a_persons_repository_is_protected_in_the_task_or_else_at_its_apply(host):
    host.run("git init -q near && git init -q a/b/deep && chown -R person near a && chmod -R a+w near a", cwd=WORK).ok()
    assert work(host, "t", "touch near/file; touch near/.git/hooks/new 2> /dev/null || echo refused") == "refused\n"
    work(host, "t", "cd a/b/deep; touch file .git/hooks/new; echo {} > .mcp.json; echo [core] >> .git/config")
    refused = json.loads(task(host, "apply", "t", "--json").stdout)["refused"]
    assert [one["path"].removeprefix(f"{WORK}/a/b/deep/") for one in refused] == [".git/config", ".git/hooks/new", ".mcp.json"]
    assert not host.exists(f"{WORK}/near/file") and not host.exists(f"{WORK}/a/b/deep/.git/hooks/new")
    work(host, "plain", "touch a/b/deep/file")
    task(host, "apply", "plain").ok()
    assert host.exists(f"{WORK}/a/b/deep/file")


def test_apply_follows_no_link_and_makes_no_special_file(host):
    outside(host, "mkdir ~/.cache/victim folder; echo old | tee ~/.cache/victim/file folder/file; ln -s ~/.cache/victim way")
    work(host, "t", """rm way; mkdir way; echo new > way/file; rm -r folder; ln -s ~/.cache/victim folder; ln -s /etc/shadow peek
                       cp /bin/true tool; chmod 6755 tool; mkfifo pipe; ! mknod null c 1 3""")
    result = task(host, "apply", "t")
    assert result.returncode == 0 and f"left out: {WORK}/pipe" in result.stderr
    assert outside(host, "cat ~/.cache/victim/* way/file; readlink folder peek; stat -c %a tool; ls pipe null || true").split() == [
        "old", "new", f"{HOME}/.cache/victim", "/etc/shadow", "755"]  # fmt: skip


def test_a_file_that_a_task_has_made_unreadable_is_not_passed_over(host):
    work(host, "t", "echo x > sly; chmod 0 sly")
    for verb in ("diff", "apply"):
        result = task(host, verb, "t")
        assert result.returncode == 1 and "sly" in result.stderr
    assert outside(host, "ls -A") == ""
    work(host, "t", "chmod 600 sly")
    task(host, "apply", "t").ok()


def test_finish_starts_no_apply_of_its_own(host):
    work(host, "t", "touch new")
    assert json.loads(task(host, "finish", "t", "--json").ok()) == {"name": "t", "applied": False}
    assert not host.exists(f"{WORK}/new")
    task(host, "apply", "t").ok()
    assert json.loads(task(host, "finish", "t", "--json").ok())["applied"]


def test_a_running_task_can_be_read_but_not_applied(host):
    job = start_job(host, "t", "touch made; echo up; cat")
    assert changes(host, "t") == {"made": "added"}
    assert "still has processes" in task(host, "apply", "t").stderr
    task(host, "stop", "t").ok()
    assert job.result().returncode == 137
    task(host, "apply", "t").ok()
    assert work(host, "t", "ls; touch again") == "made\n"
    assert changes(host, "t") == {"again": "added"}


def test_discard_ends_a_task_and_drops_all_of_it(host):
    job = start_job(host, "t", "touch made /tmp/made; echo up; cat")
    task(host, "discard", "t").ok()
    assert job.result().returncode == 137 and states(host) == {}
    assert work(host, "t", "ls . /tmp").split() == [".:", "/tmp:"]
