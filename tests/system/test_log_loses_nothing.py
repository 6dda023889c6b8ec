"""paddock-log keeps every record, in order, through floods, faults and its own death."""

import json

import pytest
from record_support import (
    FALLBACK,
    QUEUE,
    audit,
    await_empty_spool,
    configure_journald,
    fill_the_log_folder,
    keep_the_journal_on_disk,
    verify,
)
from throwaway import wait_for

BOTH = "paddock-log|paddock-relog"
JOB = "echo up; while read -r word; do /bin/echo $word; done"


def signal_log(host, how, names="paddock-log"):
    pids = wait_for(lambda: host.run(["pgrep", "-x", names]).stdout.split(), "paddock-log")
    return host.run(["kill", f"-{how}", *pids])


def start_job(host):
    """Gives a function that has the job start a program."""
    job = host.spawn(host.door("runuser", JOB))
    assert job.stdout.readline() == "up\n"

    def run(word):
        print(word, file=job.stdin, flush=True)
        assert job.stdout.readline() == f"{word}\n"

    return run


def words(host, program="/bin/echo"):
    """The first argument of each start of that program, in the order of the records' numbers."""
    records = sorted(audit(host, "--event=exec"), key=lambda record: int(record["PADDOCK_SEQ"]))
    return [r["PADDOCK_ARGV"].split()[1] for r in records if r["PADDOCK_ARGV"].startswith(f"{program} ")]


def assert_whole(host):
    report = verify(host)
    assert (report["missing"], report["changes"], report["unreadable"], report["unchained"]) == (0, [], 0, 0)


def is_slowed(host, account):
    sandboxes = json.loads(host.run("paddock status --json").ok())
    return any(sandbox["account"] == account and sandbox.get("slowed") for sandbox in sandboxes)


def test_it_has_no_capability_and_a_filter_and_sleeps_when_idle(host):
    start_job(host)("one")
    host.record("heartbeat")
    await_empty_spool(host)
    each = f"for pid in $(pgrep -x '{BOTH}'); do grep -E '%s' /proc/$pid/status; done"
    assert host.run(each % "^(CapPrm|Seccomp):").ok().split() == ["CapPrm:", "0" * 16, "Seccomp:", "2"] * 2
    switches = each % "ctxt_switches"
    before, after = host.run(f"sleep 0.2; {switches}; echo -; sleep 2; {switches}").ok().split("-\n")
    assert before == after != ""
    assert host.record("exec", argv="/bin/echo one")["_EXE"].endswith("/paddock-log")


@pytest.mark.parametrize("names", ["paddock-log", BOTH], ids=["worker", "both"])
@pytest.mark.parametrize("sink", ["journal", "file"])
def test_killing_it_under_a_flood_loses_and_repeats_nothing(host, names, sink):
    """Some records are larger than a channel, and so are on their way for long."""
    if sink == "file":
        host.stop("journald")
    loop = """x=$(printf %0100000d 0); n=0
        until [ -e stop ]; do
            ((++n % 50)) && set -- || set -- $x $x $x
            /bin/true $n "$@" || exit
            [ $n = 1 ] && echo up
        done; echo $n"""
    job = host.spawn(host.door("shell", loop), cwd="/home/agent/work")
    assert job.stdout.readline() == "up\n"
    for n in range(12):
        signal_log(host, "KILL", names)
        host.shell(f"/bin/echo {n}").ok()
    host.run("touch /home/agent/work/stop").ok()
    count = int(job.result().ok())
    wait_for(lambda: len(audit(host, "--event=exit")) == 13, "the last exit")
    assert_whole(host)
    assert words(host, "/bin/true") == [str(n) for n in range(1, count + 1)]
    assert words(host) == [str(n) for n in range(12)]


def test_what_a_stalled_log_had_not_read_outlasts_it_and_the_writers_and_keeps_its_order(host):
    host.shell("true").ok()
    host.record("exit")
    signal_log(host, "STOP").ok()
    for n in range(5):
        host.shell(f"/bin/echo {n}; /bin/echo {n}").ok()
    assert "agent: sandbox" in host.run("paddock status").ok()
    host.run("paddock stop agent").ok()
    wait_for(lambda: not host.run("pgrep -x paddock-inspect").stdout, "the channel's writer to end")
    assert not host.records("stop")
    signal_log(host, "KILL").ok()
    host.record("stop")
    records = [r for r in host.records() if "/bin/echo" in r["MESSAGE"] and "bash" not in r.get("PADDOCK_EXE", "")]
    assert [record["PADDOCK_EVENT"] for record in records] == ["command", "exec", "exec", "exit"] * 5
    assert host.records()[-1]["PADDOCK_EVENT"] == "stop"
    assert_whole(host)


def test_the_daemon_starts_it_again_with_no_record_of_its_own_to_write(host):
    run = start_job(host)
    signal_log(host, "KILL", BOTH).ok()
    for n in range(3):
        run(n)
    host.record("exec", argv="/bin/echo 2")
    assert words(host) == ["0", "1", "2"]


def test_without_the_daemon_a_job_waits_for_a_new_log_and_roots_next_act_starts_one(host):
    job = host.spawn(host.door("runuser", JOB))
    assert job.stdout.readline() == "up\n"
    host.stop("paddockd")
    signal_log(host, "KILL", BOTH).ok()
    wait_for(lambda: not host.run(["pgrep", "-x", BOTH]).stdout, "paddock-log to end")
    print("waited", file=job.stdin, flush=True)
    assert host.run("sleep 0.5; pgrep -u agent -x bash | wc -l").ok() == "2\n"
    host.add_account("other")
    assert job.stdout.readline() == "waited\n"
    assert words(host) == ["waited"] and host.records("enroll", account="other")
    assert_whole(host)


def test_it_comes_for_roots_acts_and_goes_when_nothing_needs_it(bare_host):
    bare_host.run("paddock setup").ok()
    bare_host.add_account("agent")
    assert bare_host.records("enroll", account="agent")
    wait_for(lambda: not bare_host.run(["pgrep", "-x", BOTH]).stdout, "paddock-log to end")
    bare_host.run("paddock release agent").ok()
    assert [record["PADDOCK_SEQ"] for record in bare_host.records()] == ["1", "2"]


def test_a_new_daemon_brings_a_new_log(host):
    run = start_job(host)
    old = host.run("pgrep -x paddock-log").ok()
    host.stop("paddockd")
    run("stopped")
    assert host.run("pgrep -x paddock-log").ok() == old
    host.start("paddockd")
    run("started")
    wait_for(lambda: host.run("pgrep -x paddock-log").stdout not in ("", old), "another paddock-log")
    assert words(host) == ["stopped", "started"]
    stop, start = host.record("daemon-stop"), host.records("daemon-start")[-1]
    assert start["PADDOCK_PREVIOUS"] == " ".join(stop[name] for name in ("_BOOT_ID", "PADDOCK_SEQ", "PADDOCK_CHAIN"))
    assert_whole(host)


def test_a_shutdown_leaves_nothing_in_memory(host):
    configure_journald(host, "MaxLevelStore=notice")
    start_job(host)("last")
    host.stop("paddockd")
    signal_log(host, "TERM", BOTH).ok()
    wait_for(lambda: not host.run(["pgrep", "-x", BOTH]).stdout, "paddock-log to end")
    assert "/bin/echo last" in host.read(FALLBACK) and host.run(f"ls {QUEUE}/[rtn]*").stdout == ""


def test_a_full_run_folder_loses_nothing(bare_host):
    bare_host.run("mount --mkdir -t tmpfs -o size=4m,mode=755 none /run/paddock").ok()
    host = bare_host.provision()
    run = start_job(host)
    await_empty_spool(host)
    assert "No space" in host.run("cat /dev/zero > /run/paddock/filler").stderr
    for n in range(20):
        run(n)
    host.run("paddock stop agent").ok()
    assert host.record("stop") and host.record("session-close")
    assert words(host) == [str(n) for n in range(20)]
    assert_whole(host)
    wait_for(lambda: host.run("ls /var/lib/paddock/log").ok() == "", "the queue on disk to empty")


@pytest.mark.parametrize("cure", ["journald", "disk"])
def test_with_no_sink_a_job_waits_and_its_records_come_late(host, cure):
    loop = "read -r _; x=$(printf %010000d 0); for n in {1..100}; do /bin/true $n $x && echo $n > ran; done"
    job = host.spawn(host.door("runuser", f"cd ~/work; echo up; {loop}"))
    assert job.stdout.readline() == "up\n"
    await_empty_spool(host)
    fill_the_log_folder(host)
    host.stop("journald")
    print(file=job.stdin, flush=True)
    wait_for(lambda: "accounts wait or are refused" in host.run("paddock status").ok(), "status to tell")
    assert 0 < int(host.run("sleep 1.2; cat /home/agent/work/ran").ok()) < 40 and job.poll() is None
    if cure == "journald":
        host.start("journald")
    else:
        host.run("rm /var/log/paddock/filler; mount -o remount,size=8m /var/log/paddock").ok()
    job.result().ok()
    assert words(host, "/bin/true") == [str(n) for n in range(1, 101)]
    assert any(int(record.get("PADDOCK_DELAY", 0)) > 10**6 for record in audit(host, "--event=exec"))
    assert "accounts wait" not in host.run("paddock status").ok()
    assert_whole(host)


def test_half_a_line_that_a_crash_has_left_spoils_no_record(host):
    host.stop("journald")
    host.shell("/bin/echo before").ok()
    assert words(host) == ["before"]
    await_empty_spool(host)
    host.run(f"""printf '{{"MESSAGE":"half' >> {FALLBACK}""").ok()
    host.shell("/bin/echo after").ok()
    assert words(host) == ["before", "after"]
    assert_whole(host)


def test_commands_are_refused_before_their_records_pile_up(host):
    host.add_account("other")
    for account in ("agent", "other"):
        host.shell("true", account).ok()
    signal_log(host, "STOP").ok()
    loop = 'x=$(printf %0100000d 0); n=0; while ((n < 500)) && paddock-sh -c ": $x"; do ((++n)); done; echo $n'
    host.policy("auditExec = false;", "test.conf")
    result = host.run(loop, user="agent", cwd="/home/agent")
    assert 20 < int(result.stdout) < 100 and "audit record" in result.stderr
    assert host.shell("echo ran", "other").ok() == "ran\n"
    signal_log(host, "CONT").ok()
    await_empty_spool(host)
    assert host.shell("echo ran").ok() == "ran\n"
    assert sum(len(r["PADDOCK_COMMAND"]) > 100000 for r in audit(host, "--event=command")) == int(result.stdout)
    assert len(audit(host, "--event=refused")) == 1
    assert_whole(host)


# Prints the numbers of the programs on record. The records are too many to hold.
NUMBERS = """paddock audit --json --event exec --account agent | grep -o '"PADDOCK_ARGV":"/bin/true [0-9]*' | cut -d' ' -f2"""


@pytest.mark.full
@pytest.mark.parametrize("count, size", [(2000, 100000), (200000, 1000)])
def test_an_account_over_its_budget_is_slowed_and_loses_nothing(host, count, size):
    """The job goes on until the test has seen it slowed. A busy machine starts small programs no faster
    than the budget refills, so it turns to large ones if three quarters were not enough."""
    host.run("mount --mkdir -t tmpfs -o size=2g none /var/log/journal").ok()
    keep_the_journal_on_disk(host, "SystemMaxUse=1800M", "SystemKeepFree=0")
    host.add_account("other")
    loop = f"""usual=$(printf %0{size}d 0) large=$(printf %0100000d 0) n=0
        until ((n >= {count})) && [ -e seen ]; do
            ((n < {count} * 3 / 4)) || [ -e seen ] && x=$usual || x=$large
            /bin/true $((++n)) $x || exit
        done; echo $n"""
    job = host.spawn(host.door("shell", loop), cwd="/home/agent/work")
    wait_for(lambda: host.run("sleep 0.5") and is_slowed(host, "agent"), "the account to be slowed", 900)
    assert "slowed" in host.run("paddock status").ok()
    assert 'paddock_slowed{account="agent"} 1' in host.run("paddock metrics --since=now").ok()

    host.shell("for n in {1..300}; do /bin/echo $n; done", "other").ok()
    assert len(audit(host, "--event=exec", "--account=other")) > 300 and not is_slowed(host, "other")
    assert "an account is over its budget" in host.run("paddock audit --since=now").stderr
    assert host.shell("echo still").ok() == "still\n" and job.poll() is None

    host.run("touch /home/agent/work/seen").ok()
    ran = int(job.result(timeout=1200).ok())
    wait_for(lambda: len(host.records("exit", account="agent")) == 2, "the job's exit record")
    assert host.run(NUMBERS, timeout=300).ok().split() == [str(n) for n in range(1, ran + 1)]
    assert_whole(host)


# Writes what a helper with a flaw could, into the account's real channel.
HOLDER = """
import ast, glob, os, struct, sys
fd = os.open(glob.glob("/run/paddock/state/log/c*.agent")[0], os.O_WRONLY)
for event, texts, *size in ast.literal_eval(sys.argv[1]):
    os.write(fd, struct.pack("IIQ", *size or [len(texts)], event, 0) + texts)
"""
COMMAND, EXEC, NO_EVENT = 4, 6, 60
FORBIDDEN = [
    (COMMAND, b"bad\0"),
    (NO_EVENT, b"bad\0"),
    (2**32 - 1, b"bad\0"),
    (EXEC, b"bad\0ACCOUNT\0person\0"),
    (EXEC, b"bad\0EVENT\0command\0"),
    (EXEC, b"bad\0A\nX=1\n_UID\0001\0"),
    (EXEC, b"bad\0A\0x\0A\0y\0"),
    (EXEC, b"bad\0A\0"),
    (EXEC, b"bad\0A\0no end"),
    (EXEC, b"bad\0" + b"".join(b"F%d\0\0" % n for n in range(100))),
    (EXEC, b"", 2**31),
    *((EXEC, b"bad\0%s\0001\0" % name) for name in (b"SEQ", b"TIME", b"CHAIN", b"CHAIN_FROM", b"COPY", b"OVERFLOW")),
]


@pytest.mark.parametrize("sink", ["journal", "file"])
def test_a_channel_takes_only_its_own_events_and_account(host, sink):
    run = start_job(host)
    if sink == "file":
        host.stop("journald")
    allowed = (EXEC, b'good\0ARGV\0/bin/echo "\\\xff\n_UID=1\0_PID\0001\0')
    host.run(["python3", "-c", HOLDER, repr([*FORBIDDEN, allowed])]).ok()
    run("after")
    records = audit(host, "--account=agent")
    assert sum("may not write" in record["MESSAGE"] for record in records) == len(FORBIDDEN)
    (good,) = (record for record in audit(host) if record["MESSAGE"] in ("good", "bad"))
    assert (good["PADDOCK_ACCOUNT"], good["PADDOCK_ARGV"]) == ("agent", '/bin/echo "\\\\xff\n_UID=1')
    assert good["PADDOCK__PID"] == "1" != good.get("_PID") and words(host)[-1] == "after"
    assert_whole(host)
