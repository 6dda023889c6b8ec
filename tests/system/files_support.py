"""What the tests of the file boundary share."""

import json
import shlex
import time

from throwaway import wait_for

HOME = "/home/agent"
WORK = f"{HOME}/work"
BOTH_DOORS = ("shell", "su-shell")

GIT_CONFIG = """
[user]
name = Agent
email = agent@example.com
[init]
defaultBranch = main
[protocol "file"]
allow = always
[safe]
directory = *
"""


def set_policy(host, *, filesystem=None, network=None, sandbox=None, **top):
    """One JSON drop-in beside the shipped policy."""
    sandbox = {**(sandbox or {}), "filesystem": filesystem or {}, "network": network or {}}
    host.policy(json.dumps({**top, "sandbox": sandbox}), "test.json")


def outside(host, script, cwd=WORK):
    """Runs a script under the account's IDs but in no sandbox, as the account's owner might."""
    return host.run(["bash", "-ec", script], user="agent", cwd=cwd).ok()


def inside(host, script, cwd=WORK, **options):
    """Runs a script in the sandbox, where every command of it must succeed."""
    return host.shell(f"set -e\n{script}", cwd=cwd, **options).ok()


def make_repository(host, path=WORK):
    host.write("/etc/gitconfig", GIT_CONFIG)
    outside(host, f"git init -q {path} && cd {path} && echo one > file && git add . && "
                  "git commit -qm one", cwd=HOME)  # fmt: skip


def succeeding(host, commands, door="shell", cwd=WORK):
    """Tries each command in one sandboxed shell, and gives those that succeeded."""
    lines = [f"({c}) >/dev/null 2>&1 </dev/null && echo {i}" for i, c in enumerate(commands)]
    script = "\n".join([f"cd {shlex.quote(cwd)} || exit", *lines, "echo ran"])
    *numbers, last = host.through(door, "bash", input=script, cwd=cwd).ok().split()
    assert last == "ran"
    return [commands[int(number)] for number in numbers]


class Running:
    """A shell that stays in the sandbox. Its lines are no new commands, so they get no new view."""

    def __init__(self, host, door="shell", cwd=WORK):
        self.process = host.spawn(host.door(door, "bash"), cwd=cwd)
        assert self.can(f"test -d {shlex.quote(cwd)}"), self.process.stderr.read()

    def can(self, command):
        self.process.stdin.write(f"({command}) >/dev/null 2>&1 </dev/null; echo $?\n")
        self.process.stdin.flush()
        return self.process.stdout.readline() == "0\n"

    def is_cut_off_from(self, command):
        """Only for what the manual says takes a moment: a new policy, or the host's change to a writable
        folder. From its first failure on, the command is tried without a pause, and must never succeed.
        What holds from the first instant is for a Poller."""
        wait_for(lambda: not self.can(command), f"`{command}` to fail", timeout=60)
        end = time.monotonic() + 0.5
        while time.monotonic() < end:
            assert not self.can(command)
        assert self.can("true")

    def outlast_a_check(self):
        time.sleep(1.1)

    def end(self):
        self.process.stdin.close()
        assert self.process.wait(10) == 0


POLL = """
import os, select, socket, sys
def connect(path):
    with socket.socket(socket.AF_UNIX) as client: client.connect(path)
def write(path): os.close(os.open(path, os.O_WRONLY | os.O_NONBLOCK))
def read(path): assert open(path).read()
attempt, paths, wins = globals()[sys.argv[1]], sys.argv[2:], set()
print("polling", flush=True)
for last in iter(lambda: bool(select.select([0], [], [], 0)[0]), None):
    for path in set(paths) - wins:
        try: attempt(path); wins.add(path)
        except (OSError, AssertionError): pass
    if last: break
print(*sorted(wins))
"""


class Poller:
    """A job that tries to `connect` to, `write` or `read` some paths, again and again from now on."""

    def __init__(self, host, attempt, paths, door="shell", account="agent"):
        text = shlex.join(["python3", "-ISc", POLL, attempt, *paths])
        self.process = host.spawn(host.door(door, text, account), cwd="/")
        assert self.process.stdout.readline() == "polling\n", self.process.stderr.read()

    def wins(self):
        """Ends it after one more round, and gives the paths at which it has ever succeeded."""
        self.process.stdin.write("\n")
        self.process.stdin.flush()
        return self.process.stdout.readline().split()


# One layer serves every quick test of an agent's tools.
TOOLS = ("gdb", "git-lfs", "lsof", "pre-commit", "python3-botocore", "screen")


def clear_workspace(host):
    """For a host that the tests of a file share."""
    host.run(f"paddock stop agent; rm -rf {WORK} /srv/git; install -d -o agent -g agent {WORK} /srv/git").ok()
    host.write("/etc/gitconfig", GIT_CONFIG)
    set_policy(host)
