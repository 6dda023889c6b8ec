"""Under load and faults a command is confined and on record, or refused, and others carry on."""

import json
import re
import signal
from collections import Counter

import pytest
from record_support import await_empty_spool, fill_the_log_folder
from throwaway import SOURCE, wait_for

FALLBACK = "/var/log/paddock/audit.jsonl"
CONFINED = "touch ~/escaped 2>&1 | grep -c Read-only"
JOB = "echo up; while read -r; do echo alive; done"


@pytest.fixture
def host(host):
    host.add_account("other")
    yield host
    assert not host.exists("/home/agent/escaped")


def assert_others_carry_on(host):
    assert host.shell(CONFINED, "other", timeout=20).ok() == "1\n"
    assert host.ssh(CONFINED, "other", timeout=20).ok() == "1\n"
    assert host.ssh("echo in", "person", timeout=20).ok() == "in\n"


def assert_ran_or_refused(result):
    if result.returncode != 0:
        assert (result.returncode, result.stdout) == (125, ""), result
        assert result.stderr.startswith("paddock: ")
    else:
        assert result.stdout == "1\n"


def start_job(host, door):
    job = host.spawn(host.door(door, JOB), bufsize=1)
    assert job.stdout.readline() == "up\n"
    return job


def is_alive(job):
    job.stdin.write("\n")
    return job.stdout.readline() == "alive\n"


def pids(host, name):
    return host.run(["pgrep", "--exact", name]).stdout.split()


def fallback_records(host):
    return [json.loads(line) for line in host.run(["cat", FALLBACK]).stdout.splitlines()]


@pytest.mark.parametrize("victims", [
    ("paddockd", "paddock-broker", "paddock-egress"),
    ("paddockd", "paddock-egress", "paddock-init", "bwrap"),
], ids=["daemon", "sandbox"])  # fmt: skip
@pytest.mark.full
def test_kill_9_during_5000_commands(host, victims):
    host.policy('sandbox = { network = { allowedDomains = ["ok.test"]; }; };', "test.conf")
    jobs = [start_job(host, door) for door in ("ssh", "sudo", "shell")]
    host.stop("paddockd")
    storm = ["python3", f"{SOURCE}/tests/system/storm.py", "5000", *victims]
    outcome = json.loads(host.spawn(storm, stderr=host.output_file).stdout.readline())
    print(outcome["kills"], Counter(outcome["statuses"]))
    assert set(outcome["kills"]) == set(victims)
    assert set(outcome["statuses"]) <= ({0, 125, 137} if "bwrap" in victims else {0, 125})

    ran = [int(number) for number in host.read("/home/agent/work/ran").split()]
    succeeded = {number for number, status in enumerate(outcome["statuses"]) if status == 0}
    assert len(succeeded) > 500 and succeeded <= set(ran) and len(ran) == len(set(ran))

    records = host.records("command") + fallback_records(host)
    texts = (re.match(r"echo (\d+) ", record.get("PADDOCK_COMMAND", "")) for record in records)
    assert set(ran) <= {int(match[1]) for match in texts if match}
    assert all(record.get("PADDOCK_CONFINED", "yes") == "yes" for record in records)
    if "bwrap" not in victims:
        assert all(is_alive(job) for job in jobs)
    host.start("paddockd")
    assert host.shell(CONFINED).ok() == "1\n"


def from_each_process(host, command):
    """The lines that the command prints for Paddock's processes. One may end before its turn."""
    return host.run(f"for pid in $(pgrep ^paddock); do {command}; done").stdout.splitlines()


def private_memory(host):
    await_empty_spool(host)
    return sum(int(line.split()[1]) for line in from_each_process(host, "grep RssAnon /proc/$pid/status"))


def resources(host):
    return {
        "descriptors": len(from_each_process(host, "ls /proc/$pid/fd")),
        "processes": sorted(host.run("ps -eo comm= | grep -E 'paddock|bwrap'").stdout.split()),
        "mounts": len(host.read("/proc/1/mounts").splitlines() + from_each_process(host, "cat /proc/$pid/mounts")),
    }


def resources_at_rest(host):
    """The broker opens some a second after a command."""
    return wait_for(lambda: (now := resources(host)) == (host.run("sleep 1.5") and resources(host)) and now, "steady resources")


@pytest.mark.full
def test_the_daemon_is_left_as_it_began(host):
    def load(count):
        batch = f"seq {count} | xargs -P 32 -I N paddock-sh -c 'true N'"
        host.run(batch, user="agent", timeout=600).ok()
        host.run(f"seq {count // 20} | xargs -P 8 -I N runuser -u agent -- true N").ok()

    wait_for(lambda: pids(host, "paddock-watch"), "the daemon to be fully started")
    at_first = resources_at_rest(host)
    job = start_job(host, "shell")
    host.shell("true").ok()  # after which a monitor stands ready for the next command
    idle = resources_at_rest(host)
    assert idle["descriptors"] > at_first["descriptors"] > 0
    load(2000)  # fills the recorder's table of processes, which has a fixed size
    wait_for(lambda: resources(host) == idle, "the resources of the warm-up to be freed")
    warm = private_memory(host)
    load(2000)
    wait_for(lambda: resources(host) == idle, "the resources of the load to be freed")
    if "libasan" not in host.run("ldd /usr/sbin/paddockd").ok():  # ASan holds on to freed memory
        assert 0 < private_memory(host) <= warm + 256
    assert is_alive(job)

    host.run("paddock stop agent").ok()
    wait_for(lambda: resources(host) == at_first, "the account's resources to be freed")


@pytest.mark.parametrize("how", [signal.SIGTERM, signal.SIGSTOP], ids=["ended", "frozen"])
def test_without_journald_records_reach_the_file(host, how):
    if how == signal.SIGSTOP:
        host.services["journald"].send_signal(how)
    else:
        host.stop("journald")
    host.run("for n in {1..400}; do paddock-sh -c \"true $n\" || exit; done", user="agent").ok()
    if how == signal.SIGSTOP:
        host.services["journald"].send_signal(signal.SIGCONT)
    host.start("journald")
    assert_others_carry_on(host)

    assert fallback_records(host)
    host.run("paddock audit --verify").ok()
    records = [r for r in map(json.loads, host.run("paddock audit --json").ok().splitlines()) if "PADDOCK_SEQ" in r]
    assert {f"true {n}" for n in range(1, 401)} <= {r.get("PADDOCK_COMMAND") for r in records}
    numbers = sorted(int(record["PADDOCK_SEQ"]) for record in records)
    assert numbers == list(range(1, len(numbers) + 1))


def test_with_no_audit_sink_nothing_runs(host):
    job, server = start_job(host, "ssh"), host.serve()
    fill_the_log_folder(host)
    assert host.shell(CONFINED).ok() == "1\n"
    host.stop("journald")
    for door in ("shell", "ssh", "sudo"):
        result = host.through(door, "touch ~/work/ran")
        assert result.returncode != 0 and not host.exists("/home/agent/work/ran"), door
        assert re.search("paddock: .*(audit|record)", result.stderr), door
        assert result.stdout == "", door
    forward = host.run(f"ssh -W 127.0.0.1:{server.port} agent@localhost", input="GET /\n\n")
    assert forward.returncode == 255 and server.requests() == []
    assert host.ssh("echo in", "person").ok() == "in\n" and is_alive(job)

    host.run("rm /var/log/paddock/filler").ok()
    assert host.shell("echo ran").ok() == "ran\n"
    await_empty_spool(host)
    assert "echo ran" in [record.get("PADDOCK_COMMAND") for record in fallback_records(host)]


def test_a_bwrap_that_dies_and_leaves_its_child_refuses_without_waiting_for_it(host):
    host.write("/opt/bwrap", "#!/bin/sh\nsleep 600 &\nkill -9 $$\n", mode=0o755)
    host.policy('sandbox = { bwrapPath = "/opt/bwrap"; };', "test.conf")
    result = host.shell("echo ran")
    assert (result.returncode, result.stdout) == (125, "") and "could not build" in result.stderr
    host.policy("sandbox = {};", "test.conf")
    assert host.shell(CONFINED).ok() == "1\n" and pids(host, "sleep") == []


@pytest.mark.parametrize("name", ["paddockd", "paddock-broker"])
def test_descriptor_exhaustion_refuses_and_passes(host, name):
    job = start_job(host, "shell")
    (pid,) = pids(host, name)
    in_use = len(host.run(["ls", f"/proc/{pid}/fd"]).ok().split())
    for spare in range(16):
        host.run(f"prlimit --pid {pid} --nofile={in_use + spare}:").ok()
        caller = host.spawn(host.door("shell", CONFINED))
        if name == "paddock-broker" and spare == 0:
            assert_others_carry_on(host)
        # A caller may have to wait in the socket's queue.
        host.run(f"sleep 0.2; prlimit --pid {pid} --nofile=4096:").ok()
        assert_ran_or_refused(caller.result())
    assert pid in pids(host, name)
    # A broker that cannot repair a view for a second ends what runs in it.
    if name == "paddockd" or not host.records("killed"):
        assert is_alive(job)
    else:
        assert "Too many open files" in host.record("killed")["PADDOCK_REASON"]
    assert host.shell(CONFINED).ok() == "1\n"


@pytest.mark.parametrize("write", ["cp $1 new && mv new policy.conf", "cat $1 > policy.conf"],
                         ids=["by rename", "in place"])  # fmt: skip
@pytest.mark.full
def test_a_policy_rewritten_in_a_loop(host, write):
    host.run("echo open > ~/a; echo open > ~/b; echo secret > ~/c", user="agent").ok()
    for name in "ab":
        rules = f'sandbox = {{ filesystem = {{ denyRead = ["~/{name}", "~/c"]; }}; }};\n'
        host.write(f"/root/{name}", rules)
    host.policy(host.read("/root/a"))
    host.policy('onPolicyChange = "drain";', "drain.conf")
    host.spawn(f"put() {{ {write}; }}; while :; do put /root/a; put /root/b; done",
               cwd="/etc/paddock")  # fmt: skip
    command = "paddock-sh -c 'echo $(cat ~/a ~/b ~/c 2>&-)' 2>&- || echo $?"
    seen = host.run(f"for n in {{1..200}}; do {command}; done", user="agent", timeout=300).ok()
    assert set(seen.splitlines()) - ({"125"} if "mv" not in write else set()) == {"open"}
    assert host.ssh("echo in", "person").ok() == "in\n"


STALL = """
mknod /dev/fuse c 10 229 && exec 3<> /dev/fuse &&
mount -i -t fuse -o fd=3,rootmode=40000,user_id=0,group_id=0,allow_other stalled "$0" &&
echo mounted && exec sleep infinity
"""


@pytest.mark.parametrize("name", ["data", ".claude"])
@pytest.mark.full
def test_a_stalled_mount_under_a_workspace(host, name):
    host.run(["mkdir", f"/home/agent/work/{name}"], user="agent").ok()
    server = host.spawn(["bash", "-c", STALL, f"/home/agent/work/{name}"])
    if server.stdout.readline() != "mounted\n":
        pytest.skip(f"needs FUSE: {server.stderr.read()}")
    caller = host.spawn(host.door("shell", CONFINED))
    assert_others_carry_on(host)
    assert_ran_or_refused(caller.result())

    server.kill()
    host.run(["umount", "--lazy", "--no-canonicalize", f"/home/agent/work/{name}"]).ok()
    assert host.shell(CONFINED).ok() == "1\n"


FLOOD = """
import contextlib, itertools, resource, socket, sys
resource.setrlimit(resource.RLIMIT_NOFILE, (4096, 4096))
held = []
for count in itertools.count():
    held = held[-3000:] if sys.argv[1] == "stall" else []
    with contextlib.suppress(OSError):
        held.append(socket.socket(socket.AF_UNIX))
        held[-1].settimeout(0.01)
        held[-1].connect("/run/paddock/socket")
        held[-1].send(b"\\1" if sys.argv[1] == "stall" else bytes(range(256)))
    if count == 3000:
        print("flooding", flush=True)
"""


@pytest.mark.parametrize("manner", ["stall", "junk"])
def test_one_account_floods_the_socket(host, manner):
    job = start_job(host, "shell")
    flood = host.spawn(["python3", "-c", FLOOD, manner], user="agent")
    assert flood.stdout.readline() == "flooding\n"
    for _ in range(3):
        assert_others_carry_on(host)
    assert_ran_or_refused(host.shell(CONFINED))
    assert flood.poll() is None and is_alive(job)

    flood.kill()
    wait_for(lambda: host.shell(CONFINED).stdout == "1\n", "the account to be served again")
    assert len(host.records("daemon-start")) == 1
