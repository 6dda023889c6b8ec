"""`paddock audit --session ID`, as a list and as a tree."""

import json
import re

import pytest
from collected_support import DIRECTORY, START, Writer, audit, listed
from record_support import audit as records
from throwaway import Host, Terminal, wait_for


@pytest.fixture(scope="module")
def machine():
    with Host(["systemd-journal-remote"]) as host:
        yield host


@pytest.fixture
def collector(machine):
    machine.run(f"rm -rf {DIRECTORY} && mkdir {DIRECTORY}").ok()
    return machine


class Session(Writer):
    def __init__(self):
        super().__init__("one")

    def event(self, name, **fields):
        return self.add(self.number, name, account="agent", session="s", **{k: str(v) for k, v in fields.items()})

    def run(self, pid, ppid, line, exe=None, **fields):
        exe = exe or f"/usr/bin/{line.split()[0]}"
        return self.event("exec", pid=pid, ppid=ppid, exe=exe, argv=line, cwd="/w", **fields)

    def file(self, host):
        host.write(f"{DIRECTORY}/one.jsonl", "".join(json.dumps(record) + "\n" for record in self.records))


def drawn(host):
    """The column PROGRAM."""
    return [line[22:] for line in audit(host, "--session=s", "--tree").ok().split("\n\n")[1].splitlines()[1:]]


def as_json(host):
    return json.loads(audit(host, "--session=s", "--tree", "--json").ok())


def usual_session():
    session = Session().event("session-open", service="sshd", rhost="192.0.2.1", confined="yes")
    session.run(10, 9, "paddock-sh -c 'make test'")
    session.event("command", pid=10, command_id="c", command="make test", cwd="/w", confined="yes")
    session.run(11, 10, "bash -c 'make test'").run(11, 10, "make test")
    session.run(12, 11, "cc a.c", "/usr/bin/gcc-12").run(13, 11, "nohup server").run(14, 12, "as a.s", argv_omitted=3)
    session.event("refused", reason="denied by a rule", command="rm -r /w")
    session.event("exit", pid=10, command_id="c", status=2).event("session-close", service="sshd")
    return session.run(13, 2, "server")


def test_a_usual_session(collector):
    usual_session().send(collector)
    assert audit(collector, "--session=s", "--tree").ok() == """\
Session s of agent on one
Through sshd from 192.0.2.1
Opened 2026-03-17T00:00:00+0000, closed 2026-03-17T00:00:10+0000

TIME         PID EXIT PROGRAM
00:00:01      10    2 $ make test
00:00:03      11        /usr/bin/bash -c 'make test'
00:00:04      11          exec /usr/bin/make test
00:00:05      12            /usr/bin/gcc-12, as: cc a.c
00:00:07      14              (truncated) /usr/bin/as a.s
00:00:06      13            /usr/bin/nohup server
00:00:11      13              (after the close) exec /usr/bin/server
00:00:08              REFUSED denied by a rule: $ rm -r /w
"""


def test_the_same_as_json(collector):
    session = usual_session()
    session.send(collector)
    tree, start = as_json(collector), START * 10**6
    programs = tree.pop("programs")
    assert tree == {
        "session": "s", "account": "agent", "host": "one", "boot": session.boot, "service": "sshd",
        "login_user": None, "ssh_key": None, "ssh_key_id": None, "files": [], "connections": [], "requests": [], "pushes": [],
        "rhost": "192.0.2.1", "ruser": None, "confined": True, "opened": start, "closed": start + 10**7,
        "refusals": [{"time": start + 8 * 10**6, "reason": "denied by a rule", "command": "rm -r /w"}],
    }  # fmt: skip
    assert programs[0] == {
        "id": 1, "parent": None, "depth": 0, "time": start + 10**6, "pid": 10, "ppid": 9, "cwd": "/w",
        "exe": "/usr/bin/paddock-sh", "argv": "paddock-sh -c 'make test'",
        "replaces": False, "after_close": False, "truncated": False, "files": [], "connections": [], "requests": [], "pushes": [],
        "command": {"id": "c", "text": "make test", "cwd": "/w", "confined": True, "reason": None, "status": 2},
    }  # fmt: skip
    flags = ("replaces", "after_close", "truncated", "command")
    assert [(p["id"], p["parent"], p["depth"], *(f for f in flags if p[f])) for p in programs[1:]] == [
        (2, 1, 1), (3, 2, 2, "replaces"), (4, 3, 3), (6, 4, 4, "truncated"), (5, 3, 3),
        (7, 5, 4, "replaces", "after_close"),
    ]  # fmt: skip


def test_sessions_add_up_in_a_list_that_names_them(collector):
    writer = Writer("one")
    for seconds, name in enumerate("stuts"):
        writer.add(seconds, "session-open", f"{name}{seconds}", session=name)
    collector.write(f"{DIRECTORY}/one.jsonl", "".join(json.dumps(writer.records.pop(2)) + "\n" for _ in "ut"))
    writer.send(collector)
    assert listed(collector, "--session=s") == ["s0", "s4"]
    assert listed(collector, "--session=t", "--session=s") == ["s0", "t1", "t3", "s4"]
    assert audit(collector, "--session=u").ok().endswith(" u2 (session u)\n")
    result = audit(collector, "--session=v", "--tree", "--json")
    assert (result.returncode, result.stdout, "no record" in result.stderr) == (1, "", True)


def test_unknown_parents_and_ids_that_are_used_again(collector):
    session = Session().run(10, 9, "bash").run(12, 11, "forked").run(13, 10, "first").run(14, 10, "make")
    session.run(13, 14, "second").run(15, 13, "child").run(10 + 65536, 14, "neighbour").run(16, 10, "last").file(collector)
    assert [line.replace("/usr/bin/", "") for line in drawn(collector)] == [
        "bash", "  first", "  make", "    second", "      child", "    neighbour", "  last", "forked",
    ]  # fmt: skip


def test_a_command_hides_no_program_but_the_shell(collector):
    session = Session().run(10, 9, "own").event("command", pid=10, command="innocent", confined="yes")
    session.event("command", pid=20, command="docker ps", confined="no").event("command", command="old").file(collector)
    assert drawn(collector) == ["/usr/bin/own", "  $ innocent", "UNCONFINED $ docker ps", "$ old"]


def test_a_build_folds_but_no_program_or_command_goes_unnamed(collector):
    session = Session().run(10, 9, "make")
    for n in range(300):
        session.run(1000 + n, 10, f"cc {n}.c").run(2000 + n, 1000 + n, "as")
    session.run(3000, 1200, "as", "/tmp/as").run(3001, 10, "ld")
    session.event("command", pid=1250, command="id", confined="yes").file(collector)
    assert [line.replace("/usr/bin/", "") for line in drawn(collector)] == [
        "make", "  cc 0.c", "    as", "  cc 1.c", "    as", "  cc 200.c", "    as", "    /tmp/as",
        "  cc 250.c", "    as", "    $ id", "  ld", "  + 592 more: cc (296), as (296)",
    ]  # fmt: skip
    assert len(as_json(collector)["programs"]) == 604


def test_an_accounts_text_stays_on_its_line(collector):
    text = "echo '\n00:00:00      11      /usr/bin/true\x1b[2K' " + "é" * 200
    Session().run(10, 9, text).file(collector)
    assert drawn(collector) == ["/usr/bin/" + text.replace("\n", "\\n").replace("\x1b", "\\u001b")]
    assert as_json(collector)["programs"][0]["argv"] == text
    with Terminal(collector, f"stty cols 100; paddock audit --directory {DIRECTORY} --session s --tree --no-pager") as terminal:
        terminal.expect(r"' é{1,8}\.\.\.\r\n")


def test_a_very_deep_tree_goes_through_a_file(collector):
    session = Session()
    for n in range(30000):
        session.run(10, 9, f"again {n} " + "x" * 100)
    session.file(collector)
    assert drawn(collector)[-1].startswith(" " * 32 + "[29999] exec /usr/bin/again 29999 x")
    assert [(p["depth"], p["argv"].split()[1]) for p in as_json(collector)["programs"]] == [(n, str(n)) for n in range(30000)]
    call = f"TMPDIR=/nowhere paddock audit --directory {DIRECTORY} --session s --tree"
    result = collector.run(call)
    assert (result.returncode, result.stdout, "/nowhere" in result.stderr) == (1, "", True)
    assert "again 9 " in collector.run(f"{call} --until @{START + 10}").ok()


@pytest.mark.full
def test_a_session_of_a_million_programs_fits_in_bounded_memory(collector):
    """The data limit covers the heap, and not the files that are mapped."""
    entry = Session().run("%d", "%d", "true").records[0]
    form = json.dumps(json.dumps({**entry, "PADDOCK_SEQ": "%d"}) + "\n")
    numbers = {"PADDOCK_SEQ": "i", "PADDOCK_PID": "i + 1", "PADDOCK_PPID": "int(i / 8) + 1"}
    values = ", ".join(numbers[name] for name in entry if name in numbers)
    make = f"BEGIN {{ for (i = 1; i <= 1e6; i++) printf {form}, {values} }}"
    collector.run(["sh", "-c", f'awk "$0" > {DIRECTORY}/one.jsonl', make], timeout=300).ok()
    query = f"set -o pipefail; prlimit --data={16 << 20} paddock audit --directory {DIRECTORY} --session s --tree"
    assert collector.run(f"{query} --json | grep -c '\"exe\"'", timeout=300).ok() == "1000000\n"
    assert "of 1000000 programs are folded" in collector.run(f"{query} | tail -1", timeout=300).ok()


def trees(host):
    host.run("journalctl --sync").ok()
    opened = records(host, "--event=session-open", "--account=agent")
    return [json.loads(host.run(f"paddock audit --session {r['PADDOCK_SESSION']} --tree --json").ok()) for r in opened]


def test_eight_sessions_at_once_each_hold_their_own(host):
    """None goes on until all have started."""
    host.write("/usr/local/bin/job", """#!/bin/bash
        /bin/echo "mark-$1" > ~agent/work/up-$1
        until [ -e ~agent/work/go ]; do sleep 0.2; done
        bash -c "/bin/true mark-$1; exit"; : > ~agent/work/done-$1""", mode=0o755)  # fmt: skip
    doors = ["ssh", "ssh", "ssh", "sudo", "sudo", "su-login"]
    jobs = [host.spawn(host.door(door, f"job {n}"), cwd="/home/agent") for n, door in enumerate(doors)]
    host.run("crontab -u agent -", input="".join(f"@reboot /usr/local/bin/job {n}\n" for n in (6, 7))).ok()
    host.start("cron")
    wait_for(lambda: len(host.run("ls ~agent/work/up-*").stdout.split()) == 8, "all sessions", 60)
    host.run("touch ~agent/work/go").ok()
    assert [job.result().returncode for job in jobs] == [0] * 6
    wait_for(lambda: len(host.run("ls ~agent/work/done-*").stdout.split()) == 8, "all jobs")

    services = {}
    for tree in trees(host):
        by_id = {program["id"]: program for program in tree["programs"]}
        marked = [program for program in tree["programs"] if "mark-" in program["argv"]]
        (number,) = {re.search(r"mark-(\d)", program["argv"])[1] for program in marked}
        echo, shell, true = marked
        assert (echo["exe"], true["exe"]) == ("/usr/bin/echo", "/usr/bin/true")
        assert (true["parent"], shell["parent"]) == (shell["id"], echo["parent"])
        assert by_id[echo["parent"]]["argv"].endswith(f"job {number}")
        services[int(number)] = tree["service"]
    assert services == dict(enumerate(["sshd"] * 3 + ["sudo"] * 2 + ["su-l"] + ["cron"] * 2))


def test_a_job_that_outlives_its_session_stays_with_it(host):
    host.ssh("""mkfifo ~/work/go; nohup bash -c 'read -r < ~/work/go; /bin/echo late; exit' &> ~/work/out < /dev/null &
        until pgrep -f '^bash -c read' > /dev/null; do :; done; exit 3""")  # fmt: skip
    host.record("session-close")
    host.ssh("echo > ~/work/go").ok()
    host.record("exec", exe="/usr/bin/echo")
    first, second = trees(host)
    (late,) = (program for program in first["programs"] if program["after_close"])
    (job,) = (program for program in first["programs"] if program["id"] == late["parent"])
    assert (late["argv"], job["exe"], job["depth"] > 1) == ("/bin/echo late", "/usr/bin/bash", True)
    assert first["programs"][0]["command"]["status"] == 3
    assert "late" not in json.dumps(second["programs"]) and second["programs"]


def test_without_exec_records_the_tree_has_the_commands(host):
    host.policy("auditExec = false;", "test.conf")
    host.ssh("/bin/false")
    host.record("exit")
    (tree,) = trees(host)
    assert [(p["exe"], p["command"]["text"], p["command"]["status"]) for p in tree["programs"]] == [(None, "/bin/false", 1)]
