"""A task's work is never lost, an apply is never half done, and the record has the whole story."""

import json
import re
import signal

import pytest
from files_support import WORK, outside, set_policy
from task_support import changes, in_task, snapshot, start_job, states, task, task_argv, work
from throwaway import wait_for

BEFORE = "mkdir -p gone/deep closed; echo old | tee changed gone/deep/file closed/file turns; chmod 555 closed"
WORK_DONE = """echo new > changed; rm -r gone turns; mkdir -p turns/deep; echo new > turns/deep/file
chmod 755 closed; echo new > closed/more; chmod 500 closed"""
CHANGES_SOMETHING = "renameat,renameat2,mkdirat,unlinkat,chmod,fchmod,sendfile,syncfs,fsync,pwrite64,sendmsg"


def prepare(host, name):
    folder = f"{WORK}/{name}"
    outside(host, f"mkdir {name}; cd {name}; {BEFORE}")
    work(host, name, WORK_DONE, cwd=folder)
    return folder


def traced_apply(host, name, *options):
    """The real program, in the account's sandbox, under strace."""
    return host.shell(f"strace -qq -o /tmp/trace -e trace={CHANGES_SOMETHING} {' '.join(options)} paddock task apply {name}",
                      env={"ASAN_OPTIONS": "detect_leaks=0"})  # fmt: skip


def list_steps(host):
    """Each call of an apply that changes anything, as its name and its number among those of that name."""
    folder = prepare(host, "model")
    before = snapshot(host, folder)
    traced_apply(host, "model").ok()
    calls = re.findall(r"^(\w+)\(", host.shell("cat /tmp/trace").ok(), re.M)
    return before, snapshot(host, folder), [(call, calls[: i + 1].count(call)) for i, call in enumerate(calls)]


@pytest.mark.packages("strace")
@pytest.mark.parametrize("every", [5, pytest.param(1, marks=pytest.mark.full)])
@pytest.mark.parametrize("fault", ["signal=KILL", "error=ENOSPC"])
def test_an_apply_that_is_killed_or_fails_at_any_step_leaves_all_or_nothing(host, fault, every):
    before, after, steps = list_steps(host)
    outcomes = set()
    for n, (call, number) in list(enumerate(steps))[::every]:
        name = f"t{n}"
        folder = prepare(host, name)
        traced_apply(host, name, f"-e inject={call}:{fault}:when={number}")
        wait_for(lambda: states(host)[name] != "applying", f"the apply to be finished after {call} {number}")
        outcome = states(host)[name]
        assert snapshot(host, folder) == {"ended": before, "applied": after}[outcome], (call, number)
        outcomes.add(outcome)
        task(host, "apply", name).ok()
        assert snapshot(host, folder) == after, (call, number)
        task(host, "discard", name).ok()
    assert outcomes == {"ended", "applied"}


def cut_off_half_way(host):
    """Leaves what a power cut would: no process, nothing in /run, and some files traded."""
    folder = prepare(host, "t")
    host.spawn(host.door("shell", "strace -qq -o /dev/null -e trace=renameat2 -e inject=renameat2:delay_enter=100s:when=3 paddock task apply t"))
    wait_for(lambda: host.read(f"{folder}/changed") == "new\n", "the first trades")
    host.stop("paddockd", signal.SIGKILL)
    host.run("pkill -KILL -f '^paddockd|^/usr/libexec/paddock/paddock-init'; sleep 0.2; rm -r /run/paddock/state/[0-9]*").ok()
    assert host.exists(f"{folder}/gone")
    return folder


@pytest.mark.packages("strace")
def test_an_apply_that_a_power_cut_ends_is_finished_when_the_daemon_starts(host):
    _, after, _ = list_steps(host)
    folder = cut_off_half_way(host)
    host.start("paddockd")
    host.record("task", task="t", action="apply")
    assert snapshot(host, folder) == after


@pytest.mark.packages("strace")
def test_it_is_undone_if_somebody_has_changed_a_file_meanwhile(host):
    folder = cut_off_half_way(host)
    outside(host, "echo mine > turns", cwd=folder)
    host.start("paddockd")
    wait_for(lambda: states(host) == {"t": "ended"}, "the apply to be undone")
    assert outside(host, "cat changed turns gone/deep/file; ls -A . closed", cwd=folder).split() == [
        "old", "mine", "old", ".:", "changed", "closed", "gone", "turns", "closed:", "file"]  # fmt: skip
    assert [one["path"] for one in json.loads(task(host, "apply", "t", "--json").stdout)["refused"]] == [f"{folder}/turns"]


def test_a_full_disk_changes_nothing(host):
    host.run(f"mount -t tmpfs -o size=1M,uid=agent,mode=755 tmpfs {WORK}").ok()
    outside(host, "echo old > a")
    work(host, "t", "echo new > a; head -c 2M /dev/zero > z")
    result = task(host, "apply", "t")
    assert result.returncode == 1 and "No space left on device; nothing was changed" in result.stderr
    assert outside(host, "cat a; find . -name '*apply*'") == "old\n"
    host.run(f"mount -o remount,size=4M {WORK}").ok()
    task(host, "apply", "t").ok()


@pytest.mark.parametrize("how", [signal.SIGTERM, signal.SIGKILL])
def test_a_task_goes_on_through_a_restart_of_the_daemon(host, how):
    job = start_job(host, "t", "touch one; echo up; read -r; paddock-sh -c 'touch two'; echo ran")
    host.stop("paddockd", how)
    if how == signal.SIGKILL:
        host.run("pkill -KILL -f '^paddockd'")
    host.start("paddockd")
    assert job.result("\n").ok() == "ran\n"
    assert work(host, "t", "ls").split() == ["one", "two"]
    assert changes(host, "t") == {"one": "added", "two": "added"}


def test_a_timeout_ends_every_process_gently_and_keeps_the_work(host):
    result = in_task(host, "t", "touch early; sleep 100 & trap 'touch tidied; exit 9' TERM; wait", "--timeout", "1s")
    assert result.returncode == 9 and "--timeout has run out" in result.stderr
    assert changes(host, "t") == {"early": "added", "tidied": "added"} and states(host) == {"t": "ended"}
    assert "timeout" in host.record("killed", task="t")["PADDOCK_REASON"]
    work(host, "t", "true", "--timeout", "1s")
    assert work(host, "t", "sleep 1.5; echo ran") == "ran\n"


def test_a_timeout_outlasts_a_restart_of_the_daemon(host):
    job = start_job(host, "t", "echo up; sleep 100", "--timeout", "3s")
    host.stop("paddockd")
    host.start("paddockd")
    assert job.result().returncode == 143


def test_tasks_max_counts_those_with_work(host):
    set_policy(host, tasks={"max": 2})
    work(host, "a", "touch a")
    work(host, "b", "touch b")
    result = in_task(host, "c", "echo ran")
    assert (result.returncode, result.stdout) == (125, "") and "tasks.max" in result.stderr
    work(host, "a", "true")
    task(host, "apply", "a").ok()
    work(host, "c", "true")
    assert states(host) == {"b": "ended", "c": "ended"}


def test_tasks_keep_drops_only_what_has_ended(host):
    work(host, "old", "touch made")
    start_job(host, "busy", "echo up; cat")
    set_policy(host, tasks={"keep": "1s"})
    assert host.record("task", task="old", action="discard")["PADDOCK_REASON"] == "tasks.keep"
    assert states(host) == {"busy": "running"}
    wait_for(lambda: host.run("ls /var/lib/paddock/tasks/trash").ok() == "", "its files to be deleted")


def test_a_limit_on_the_disk_that_cannot_be_enforced_refuses_the_task(host):
    """A throwaway host has no loop device. tests/guests has the limit at work."""
    work(host, "earlier", "touch made")
    set_policy(host, limits={"disk": "32M"})
    for name, cause in (("new", "limits.disk cannot be enforced: mount:"), ("earlier", "older than this limits.disk")):
        result = in_task(host, name, "echo ran")
        assert (result.returncode, result.stdout) == (125, "") and cause in result.stderr
    assert states(host) == {"earlier": "ended"} and changes(host, "earlier") == {"made": "added"}


def test_a_store_that_cannot_keep_an_overlay_refuses_the_task(host):
    host.run("mkdir /var/lib/paddock/tasks; mount -t ramfs ramfs /var/lib/paddock/tasks").ok()
    result = in_task(host, "t", "echo ran")
    assert (result.returncode, result.stdout) == (125, "") and "cannot keep an overlay" in result.stderr


def test_a_workspace_that_cannot_carry_an_overlay_refuses_the_task(host):
    """The kernel stacks two file systems at most."""
    host.run(f"""mkdir -p /run/o/{{upper,work}} /srv/lower; chown agent /run/o/upper
                 mount -t overlay -o lowerdir=/srv/lower,upperdir=/run/o/upper,workdir=/run/o/work overlay {WORK}""").ok()
    result = in_task(host, "t", "touch made")
    assert result.returncode == 125 and f"{WORK} cannot carry a task's overlay" in result.stderr
    host.shell("ls made || touch twin", cwd=WORK).ok()
    assert host.exists(f"{WORK}/twin")


def test_the_record_tells_each_tasks_story(host):
    set_policy(host, permissions={"deny": ["Bash(curl *)"]})
    host.shell("echo ordinary").ok()
    work(host, "other", "uname")
    host.mark()
    as_person = "echo $(id -u person) > /proc/self/loginuid; \"$@\"; exit"
    host.run(["sh", "-c", as_person, "sh", *task_argv("t", "touch one two; getent hosts no.example.com; paddock exec curl x; true")]).ok()
    host.record("task", action="end", task="t")
    assert {record.get("PADDOCK_TASK") for record in host.records() if record.get("PADDOCK_ACCOUNT")} <= {"t", "other"}
    host.run(["sh", "-c", as_person, "sh", "paddock", "task", "apply", "t"]).ok()
    task(host, "discard", "t").ok()
    host.record("task", action="discard")

    story = json.loads(host.run("paddock audit --task t --tree --json").ok())
    assert [(step["action"], step["login_user"], step["count"]) for step in story["steps"]] == [
        ("start", "person", None), ("end", None, None), ("apply", "person", 2), ("discard", "root", None)]  # fmt: skip
    depths = {program["exe"]: program["depth"] for program in story["programs"]}
    assert (depths[None], depths["/usr/bin/bash"], depths["/usr/bin/touch"]) == (0, 1, 2) and "/usr/bin/uname" not in depths
    assert "curl" in story["refusals"][0]["reason"]
    text = host.run("paddock audit --task t --tree").ok()
    assert "apply 2 files by person" in text and "/usr/bin/touch one two" in text

    session = host.record("session-open", task="t")
    assert session["PADDOCK_SERVICE"] == "task"
    assert "In the task t" in host.run(["paddock", "audit", "--tree", "--session", session["PADDOCK_SESSION"]]).ok()
    events = [json.loads(line) for line in host.run("paddock audit --task t --event task --format ocsf").ok().splitlines()]
    assert [(event["entity"]["name"], event["activity_name"]) for event in events] == [
        ("t", name) for name in ("Activate", "Deactivate", "Move", "Delete")]  # fmt: skip
    assert 'paddock_recent{account="agent",kind="tasks"} 2' in host.run("paddock metrics").ok()


def test_a_list_that_lacks_a_task_says_so_and_fails(host):
    for name in ("broken", "sound"):
        work(host, name, "true")
    assert states(host) == {"broken": "ended", "sound": "ended"}
    task(host, "stop", "broken").ok()
    host.run("rm -r /var/lib/paddock/tasks/*.agent/broken/work/files").ok()
    listed = task(host, "list", "--json")
    assert listed.returncode == 1 and "broken: cannot open" in listed.stderr
    assert [one["name"] for one in json.loads(listed.stdout)] == ["sound"]


def test_a_list_that_leaves_out_the_tasks_of_a_removed_account_fails(host):
    work(host, "kept", "echo x > file")
    assert states(host) == {"kept": "ended"}
    host.run("mkdir -p /var/lib/paddock/tasks/4242.gone/left").ok()
    listed = task(host, "list", "--json")
    assert listed.returncode == 1 and "has tasks of gone" in listed.stderr
    assert [one["name"] for one in json.loads(listed.stdout)] == ["kept"]
