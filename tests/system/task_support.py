"""What the tests of tasks share."""

import json

from files_support import WORK

# Prints each file below the working directory with all that a task's apply must bring along.
SNAPSHOT = r"""
import hashlib, json, os, stat
found, inodes = {}, {}
for folder, folders, files in os.walk(b"."):
    folders.sort()
    for name in sorted(folders + files):
        path = os.path.join(folder, name)
        status = os.lstat(path)
        if stat.S_ISLNK(status.st_mode):
            what = os.readlink(path).hex()
        elif stat.S_ISREG(status.st_mode):
            what = [hashlib.sha256(open(path, "rb").read()).hexdigest(), status.st_nlink]
        else:
            what = None
        found[os.fsdecode(path[2:])] = [stat.filemode(status.st_mode), status.st_uid, what]
print(json.dumps(found))
"""


def snapshot(host, folder):
    return json.loads(host.run(["python3", "-IS", "-c", SNAPSHOT], cwd=folder).ok())


def task_argv(name, script, *options, account="agent", cwd=WORK):
    return ["paddock", "task", "run", "--account", account, "--cwd", cwd, "--name", name, *options,
            "--", "bash", "-c", script]  # fmt: skip


def in_task(host, name, script, *options, cwd=WORK, **more):
    """Runs a script in a task, as root would start it."""
    return host.run(task_argv(name, script, *options, cwd=cwd), **more)


def work(host, name, script, *options, **more):
    """The same, where every command of it must succeed."""
    return in_task(host, name, f"set -e\n{script}", *options, **more).ok()


def task(host, *words, **options):
    return host.run(["paddock", "task", *words], **options)


def states(host):
    return {one["name"]: one["state"] for one in json.loads(task(host, "list", "--json").ok())}


def changes(host, name):
    """{path: change}"""
    report = json.loads(task(host, "diff", name, "--stat", "--json").ok())
    return {one["path"]: one["change"] for one in report["files"]}


def start_job(host, name, script, *options):
    """A command in a task that has come as far as its first line of output."""
    job = host.spawn(task_argv(name, script, *options))
    assert job.stdout.readline(), job.stderr.read()
    return job
