"""A holder does its verbs for its helper and no more, and through it the helper sees what the kernel closes to it."""

import json
import signal

import pytest
from throwaway import wait_for

WORK = "/home/agent/work"
LIBEXEC = "/usr/libexec/paddock"
OPEN, DESCRIPTOR, STORE, IS_FRESH, SOCKET, CALL, FOLDER, MUTE, EXAMINE, LIST, KILL, READ, REMEMBER = range(112, 125)
CALLER, WHOSE_SOCKET, WATCH, QUESTIONS = range(96, 100)
JOIN = 36

WIRE = """#!/usr/bin/python3 -IS
import json, os, socket, struct, sys

def send(peer, kind, *fields, fds=()):
    text = b"".join(field.encode() + b"\\0" for field in fields)
    socket.send_fds(peer, [struct.pack("HHII", 1, kind, 0, len(text)) + text], fds)

def ask(peer, kind, *fields, fds=()):
    "Gives the answer's fields and descriptors, or None for a refusal or the end."
    send(peer, kind, *fields, fds=fds)
    answer, fds, _, _ = socket.recv_fds(peer, 1 << 16, 64)
    return (answer[12:].decode().split("\\0")[:-1], fds) if answer[2:4] == struct.pack("H", 33) else None

holder = socket.socket(fileno=0) if len(sys.argv) < 2 or sys.argv[1] != "--alone" else None
"""


def as_helper(host, helper, holder, code):
    """Puts the code in the helper's place, and gives the value that it has for `found`."""
    host.run(f"rm {LIBEXEC}/{helper}").ok()
    host.write(f"{LIBEXEC}/{helper}", f"{WIRE}\n{code}\nprint(json.dumps(found), file=sys.stderr)", mode=0o755)
    result = host.run(f"exec {LIBEXEC}/{holder} 3</dev/null 4</dev/null 5</dev/null")
    assert result.returncode == 0, result.stderr
    return json.loads(result.stderr)


def sleeper(host, user, seconds):
    process = host.spawn(["sleep", str(seconds)], user=user)
    return process, wait_for(lambda: host.run(["pgrep", "-fx", f"sleep {seconds}"]).stdout.strip(), "it to start")


def test_the_recorder_gets_the_memory_of_its_own_account_only(host):
    processes = [sleeper(host, user, 600 + n)[1] for n, user in enumerate(["agent", "person", "root"])]
    uid = host.run("id -u agent").ok().strip()
    borrower = host.spawn(["python3", "-c", f"import os; os.seteuid({uid}); print(os.getpid(), flush=True); input()"])
    processes.append(borrower.stdout.readline().strip())
    found = as_helper(host, "paddock-inspect", f"paddock-hold 0 1 {uid} {uid} agent 0", f"""
found = [[sorted({{"Tmem", "Troot", "Tcwd", "Texe"}} & set(ask(holder, {OPEN}, "I" + pid)[0])),
          bool(ask(holder, {DESCRIPTOR}, "I" + pid, "N1")), bool(ask(holder, {CALL}, "I" + pid, "Atrue")),
          bool(ask(holder, {READ}, "T/etc/paddock/policy.conf"))] for pid in {processes}]""")  # fmt: skip
    assert found == [[["Tcwd", "Texe", "Tmem", "Troot"], True, True, False], *[[[], False, False, False]] * 3]


def test_the_watcher_ends_only_a_designated_accounts_process(host):
    processes, ids = zip(*(sleeper(host, user, 600 + n) for n, user in enumerate(["agent", "person", "root"])), strict=True)
    found = as_helper(host, "paddock-watch", "paddock-rounds", f"""
found = [bool(ask(holder, {KILL}, fds=ask(holder, {OPEN}, "I" + pid)[1][:1])) for pid in {ids}]""")  # fmt: skip
    assert found == [True, False, False]
    assert processes[0].wait(20) == -signal.SIGKILL and [process.poll() for process in processes[1:]] == [None, None]


def test_the_watcher_reads_only_the_policy_and_the_records(host):
    host.write("/etc/closed", "", mode=0o600)
    paths = ["/etc/paddock/policy.conf", "/etc/closed", "/etc/paddock/../closed", "etc/closed"]
    found = as_helper(host, "paddock-watch", "paddock-rounds", f"found = [bool(ask(holder, {READ}, 'T' + path)) for path in {paths}]")
    assert found == [True, False, False, False]


def test_the_file_reader_gets_no_memory_and_no_file(host):
    _, pid = sleeper(host, "agent", 600)
    found = as_helper(host, "paddock-files", "paddock-handles", f"""
found = [ask(holder, {OPEN}, "I{pid}")[0], ask(holder, {EXAMINE}, "T/root")[1], ask(holder, {READ}, "T/etc/paddock/policy.conf")]""")  # fmt: skip
    assert found == [["Tstatus"], [], None]


@pytest.mark.parametrize("other", [JOIN, WATCH, QUESTIONS])
def test_a_stream_of_questions_takes_nothing_else(host, other):
    job = host.spawn(host.door("runuser", "echo up; read -r; : > ~/work/after"))
    assert job.stdout.readline() == "up\n"
    shell = host.run("pgrep -nx -u agent bash").ok().strip()
    host.write("/usr/local/bin/asker", f"""{WIRE}
peer = socket.socket(socket.AF_UNIX)
peer.connect(sys.argv[2])
send(peer, {QUESTIONS})
print(json.dumps([ask(peer, {CALLER}, "I{shell}", "Sid"), ask(peer, {WHOSE_SOCKET}, "Y1"), ask(peer, {CALLER}, "I{shell}"), ask(peer, {other})]))
""", mode=0o755)  # fmt: skip
    session = [["N" + host.record("session-open")["PADDOCK_SESSION"]], []]
    assert json.loads(host.run("asker --alone /run/paddock/state/*/inspect.*").ok()) == [session, [[], []], session, None]
    job.result("\n").ok()
    host.record("file", path=f"{WORK}/after")


def test_a_policy_that_only_root_can_read_holds_for_strays(host):
    host.write("/etc/paddock/policy.d/secret.conf", 'strays = "kill";', mode=0o600)
    host.stop("paddockd")
    stray, _ = sleeper(host, "agent", 600)
    host.start("paddockd")
    assert stray.wait(30) == -signal.SIGKILL
    assert len(host.records("heartbeat")[-1]["PADDOCK_POLICY"]) == 64


def test_records_are_true_where_proc_hides_processes(host):
    host.stop("paddockd")
    host.run("mount -o remount,hidepid=ptraceable /proc").ok()
    _, stray = sleeper(host, "agent", 600)
    host.start("paddockd")
    job = host.spawn(host.door("ssh", f"/bin/echo up; : > {WORK}/made; read -r"))
    assert job.stdout.readline() == "up\n"
    session = host.record("exec", argv="/bin/echo up", exe="/usr/bin/echo")["PADDOCK_SESSION"]
    assert host.record("file", path=f"{WORK}/made")["PADDOCK_SESSION"] == session
    host.record("stray", pid=stray, exe="/usr/bin/sleep")
