"""What ran is on record, whatever journald does and however much an account writes."""

import json
import signal

import pytest
from record_support import FALLBACK, audit, await_empty_spool, configure_journald, fill_the_log_folder, verify
from throwaway import wait_for


def run_programs(host, count, account="agent"):
    host.shell(f"for n in {{1..{count}}}; do /bin/true load $n || exit; done", account, timeout=300).ok()


def assert_each_is_listed_once(host, count, account="agent"):
    assert verify(host)["missing"] == 0
    found = [r["PADDOCK_ARGV"] for r in audit(host, "--event=exec", f"--account={account}")]
    numbers = [int(line.split()[2]) for line in found if line.startswith("/bin/true load")]
    assert sorted(numbers) == list(range(1, count + 1))


def doctors_word(host):
    checks = json.loads(host.run("paddock doctor --json").stdout)["checks"]
    return next(check for check in checks if check["check"] == "record")


def test_a_sound_journal_needs_no_file(host):
    run_programs(host, 300)
    assert doctors_word(host)["status"] == "ok"
    await_empty_spool(host)
    assert_each_is_listed_once(host, 300)
    assert "PADDOCK_COPY" not in host.run(["cat", FALLBACK]).stdout


def test_the_rate_limit_loses_nothing(bare_host):
    """journald limits by unit, which it reads from the cgroup's name."""
    configure_journald(bare_host, "RateLimitIntervalSec=1h", "RateLimitBurst=100")
    unit = "/sys/fs/cgroup/system.slice/paddockd.service"
    enter = f'mkdir -p {unit} && echo 0 > {unit}/cgroup.procs && exec "$@"'
    bare_host.run("paddock setup").ok()
    bare_host.start("paddockd", prefix=["sh", "-c", enter, "unit"])
    host = bare_host.provision()
    host.add_account("other")
    run_programs(host, 1000)
    run_programs(host, 1, "other")
    assert len(host.records("exec")) < 1000
    assert_each_is_listed_once(host, 1000)
    assert_each_is_listed_once(host, 1, "other")


def starve(host):
    """journald runs on, but can make no new file. The link keeps the old one's place taken, whenever it is closed."""
    host.stop("journald")
    host.run("mount --mkdir -t tmpfs -o size=32m,nr_inodes=32 none /run/log/journal").ok()
    configure_journald(host, "Storage=volatile")
    host.run("""cd /run/log/journal; ln */system.journal held; touch {1..32}; journalctl --rotate
        rm -f */*.journal*; touch {1..32}""")


@pytest.mark.parametrize(
    "fault", [starve, lambda host: configure_journald(host, "MaxLevelStore=notice")], ids=["full", "level"]
)
def test_what_journald_drops_reaches_the_file(host, fault):
    await_empty_spool(host)
    fault(host)
    run_programs(host, 20)
    assert_each_is_listed_once(host, 20)
    assert "/bin/true load 20" in host.read(FALLBACK)
    word = doctors_word(host)
    assert word["status"] == "problem" and "MaxLevelStore" in word["fix"]


def test_commands_are_refused_while_nothing_can_be_rescued(host):
    await_empty_spool(host)
    fill_the_log_folder(host)
    configure_journald(host, "MaxLevelStore=notice")
    ran = []

    def is_refused():
        result = host.shell(f"echo {len(ran)}")
        if result.stdout:
            ran.append(f"echo {len(ran)}")
        return result.returncode == 125 and "audit record" in result.stderr

    wait_for(is_refused, "a refusal")
    host.run("rm /var/log/paddock/filler").ok()
    assert host.shell("echo again").ok() == "again\n"
    wanted = {*ran, "echo again"}
    wait_for(lambda: wanted <= {r["PADDOCK_COMMAND"] for r in audit(host, "--event=command")}, "the rescue")
    assert ran


def test_a_job_is_on_record_without_the_daemon_or_the_journal(host):
    job = host.spawn(host.door("runuser", "echo up; while read -r word; do /bin/echo $word; done"))
    assert job.stdout.readline() == "up\n"
    host.stop("paddockd")
    configure_journald(host, "MaxLevelStore=notice")
    print("alone", file=job.stdin, flush=True)
    assert job.stdout.readline() == "alone\n"
    wait_for(lambda: "/bin/echo alone" in host.run(["cat", FALLBACK]).stdout, "the copy")


@pytest.mark.parametrize("end", [signal.SIGCONT, signal.SIGKILL], ids=["resumed", "killed"])
def test_records_in_a_paused_journalds_queue_are_listed_once(host, end):
    host.services["journald"].send_signal(signal.SIGSTOP)
    run_programs(host, 50)
    wait_for(lambda: "PADDOCK_COPY" in host.run(["cat", FALLBACK]).stdout, "the queued records to be copied")
    if end == signal.SIGKILL:
        host.stop("journald", end)
    host.start("journald").send_signal(signal.SIGCONT)
    host.run("journalctl --sync").ok()
    assert_each_is_listed_once(host, 50)
    numbers = [record["PADDOCK_SEQ"] for record in audit(host)]
    assert len(numbers) == len(set(numbers))


@pytest.mark.parametrize("rounds", [5, pytest.param(62, marks=pytest.mark.full)])
def test_no_write_blocks_when_journald_stops_under_a_flood(host, rounds):
    host.add_account("other")
    flood = host.spawn("yes noise | logger --socket /run/systemd/journal/socket --socket-errors=off")
    loop = "n=0; until [ -e stop ]; do /bin/true load $((++n)) || exit; done; echo $n"
    job = host.spawn(host.door("shell", loop), cwd="/home/agent")
    for _ in range(rounds):
        host.services["journald"].send_signal(signal.SIGSTOP)
        try:
            assert host.shell("/bin/echo ran", "other", timeout=20).ok() == "ran\n"
        finally:
            host.services["journald"].send_signal(signal.SIGCONT)
    assert flood.poll() is None
    host.run("touch /home/agent/work/stop").ok()
    assert_each_is_listed_once(host, int(job.result().ok()))


def test_long_arguments_push_out_nobody_elses_history(host):
    configure_journald(host, "SystemMaxUse=64M", "RuntimeMaxUse=64M", "Compress=no")
    host.add_account("other")
    run_programs(host, 3, "other")
    loop = "x=$(printf %0120000d 0); for n in {1..100}; do /bin/true load $n $x $x || exit; done"
    host.shell(loop, timeout=300).ok()
    host.shell(f"/bin/true {'y' * 100000}", "other").ok()

    assert_each_is_listed_once(host, 3, "other")
    assert host.records("exec", account="other")[-1]["PADDOCK_ARGV"].endswith("y" * 100000)
    assert_each_is_listed_once(host, 100)
    whole = "/bin/true load 100 " + " ".join(["0" * 120000] * 2)
    assert host.records("exec", account="agent")[-1]["PADDOCK_ARGV"] == whole
    assert verify(host)["cut"] == [] and "slowed" not in host.run("paddock status").ok()


def test_verify_says_where_the_record_begins(host):
    run_programs(host, 10)
    await_empty_spool(host)
    (whole,) = verify(host)["boots"]
    host.run(f"journalctl --rotate && journalctl --vacuum-size=1 && rm -f {FALLBACK}").ok()
    run_programs(host, 1)
    (rest,) = verify(host)["boots"]
    assert (whole["before"], rest["before"]) == (0, whole["last"]) and rest["begins"] > whole["begins"]
    assert f"{whole['last']} came before" in host.run("paddock audit --verify").ok()


@pytest.mark.full
def test_900_commands_at_once_all_run(host):
    """Each waits for a lock, so that all are open together."""
    host.run("touch ~/work/gate", user="agent").ok()
    gate = host.spawn("flock /home/agent/work/gate sh -c 'echo held; read -r _'")
    assert gate.stdout.readline() == "held\n"
    host.shell("true").ok()
    broker = host.run("pgrep -x paddock-broker").ok().strip()
    host.run(["kill", "-STOP", broker]).ok()
    one = "paddock-sh -c 'echo >> up; exec flock -s gate echo ran' < /dev/null"
    batch = host.spawn(f"for n in {{1..900}}; do {one} & done; echo started; wait", user="agent", cwd="/home/agent/work")
    assert batch.stdout.readline() == "started\n"
    host.run(["kill", "-CONT", broker]).ok()
    wait_for(lambda: host.run("wc -l < /home/agent/work/up").stdout == "900\n", "all to start", 120)
    gate.result("\n")
    assert batch.result(timeout=120).ok() == "ran\n" * 900
    assert audit(host, "--event=refused") == []


CALLERS = """
import resource, select, socket, sys
resource.setrlimit(resource.RLIMIT_NOFILE, (8192, 8192))
held, answers = [socket.socket(socket.AF_UNIX) for _ in range(4000)], select.poll()
for caller in held:
    caller.connect("/run/paddock/socket")
    answers.register(caller, select.POLLIN)
print("connected", flush=True)
for _ in sys.stdin:
    print(len(answers.poll(0)), flush=True)
"""


def test_every_refusal_is_counted(host):
    """With the broker stopped, the daemon's first process refuses what its queue cannot hold."""
    host.shell("true").ok()
    broker = host.run("pgrep -x paddock-broker").ok().strip()
    host.run(["kill", "-STOP", broker]).ok()
    callers = host.spawn(["python3", "-c", CALLERS], user="agent")
    assert callers.stdout.readline() == "connected\n"

    def refused():
        print(file=callers.stdin, flush=True)
        return int(callers.stdout.readline())

    def recorded():
        return sum(int(r.get("PADDOCK_COUNT", 1)) for r in audit(host, "--event=refused", "--account=agent"))

    wait_for(lambda: 0 < recorded() == refused(), "the first process's refusals")
    assert refused() <= 4000 - 1024
    host.run(["kill", "-CONT", broker]).ok()
    wait_for(lambda: 4000 - 1024 <= recorded() == refused(), "the broker's refusals")
    assert len(audit(host, "--event=refused")) < 200
