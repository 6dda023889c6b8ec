"""The records that a running host writes, and what `paddock audit` makes of them."""

import json
import platform
import re
import signal

import pytest
from record_support import await_empty_spool
from throwaway import DOORS, wait_for

LOOK_ALIKE = """
import socket, sys
entry = ("MESSAGE=look-alike\\nSYSLOG_IDENTIFIER=paddock\\nPADDOCK_EVENT=command\\nPADDOCK_SEQ=1\\n"
         "PADDOCK_ACCOUNT=agent\\n_UID=0\\n_EXE=/usr/sbin/paddockd\\n_TRANSPORT=journal\\n")
text = "<14>paddock: look-alike\\n" + entry if sys.argv[1] == "/dev/log" else entry
socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM).sendto(text.encode(), sys.argv[1])
"""


def audit(host, *options):
    if "journald" in host.services:
        host.run("journalctl --sync").ok()
    result = host.run(["paddock", "audit", "--json", *options])
    assert result.stderr == ""
    return [json.loads(line) for line in result.stdout.splitlines()]


def programs(host, word):
    return [record for record in host.records("exec") if word in record["PADDOCK_ARGV"]]


def pids(host, name):
    return host.run(["pgrep", "-x", name]).stdout.split()


@pytest.mark.parametrize("burst", [None, 100])
@pytest.mark.full
def test_2000_quick_commands_are_recorded(bare_host, burst):
    """journald limits by unit, which it reads from the cgroup's name."""
    if burst:
        bare_host.stop("journald")
        limit = f"[Journal]\nRateLimitIntervalSec=1h\nRateLimitBurst={burst}\n"
        bare_host.write("/etc/systemd/journald.conf.d/limit.conf", limit)
        bare_host.start("journald")
    unit = "/sys/fs/cgroup/system.slice/paddockd.service"
    enter = f'mkdir -p {unit} && echo 0 > {unit}/cgroup.procs && exec "$@"'
    bare_host.run("paddock setup").ok()
    bare_host.start("paddockd", prefix=["sh", "-c", enter, "unit"])
    host = bare_host.provision()
    loop = "for i in {1..2000}; do paddock-sh -c : || exit; done"
    host.run(loop, user="agent", cwd="/home/agent", timeout=300).ok()

    wait_for(lambda: len(audit(host, "--event=exit")) == 2000, "the last exit record")
    ids = [{r["PADDOCK_COMMAND_ID"] for r in audit(host, f"--event={e}")} for e in ("command", "exit")]
    verdict = host.run("paddock audit --verify --json")
    missing = json.loads(verdict.stdout)["missing"]
    assert (verdict.returncode, missing, len(ids[0]), ids[0]) == (0, 0, 2000, ids[1])
    assert (len(host.records("exit")) < 2000) == bool(burst)


def test_records_reach_the_fallback_file_while_journald_is_stopped(host):
    host.shell("echo before").ok()
    host.record("exit")
    host.stop("journald")
    assert host.shell("/bin/echo during").ok() == "during\n"
    await_empty_spool(host)
    assert "/bin/echo during" in host.read("/var/log/paddock/audit.jsonl")
    host.start("journald")
    host.shell("echo after").ok()
    commands = [record["PADDOCK_COMMAND"] for record in audit(host, "--event=command")]
    assert commands == ["echo before", "/bin/echo during", "echo after"]
    host.run("paddock audit --verify").ok()


def test_a_look_alike_is_not_taken_for_a_record(module_host):
    host = module_host
    host.mark()
    host.write("/home/agent/work/send.py", LOOK_ALIKE, user="agent")
    host.shell("python3 send.py /dev/log").ok()
    host.run("python3 /home/agent/work/send.py /run/systemd/journal/socket", user="person").ok()
    wait_for(lambda: sum("look-alike" in r["MESSAGE"] for r in host.records()) == 2, "both entries")
    messages = [record["MESSAGE"] for record in audit(host)]
    assert any("send.py /dev/log" in text for text in messages)
    assert not any("look-alike" in text for text in messages)


def test_newlines_and_escape_codes_are_shown_as_text(module_host):
    module_host.shell("/bin/true 'one\nforged line \x1b[2J \x9b \u202e end'").ok()
    module_host.run("journalctl --sync").ok()
    table = module_host.run("paddock audit --event command,exec").ok()
    assert all(character.isprintable() for character in table.replace("\n", ""))
    shown = [line for line in table.splitlines() if "forged line" in line]
    assert len(shown) >= 2 and all("one\\nforged line \\u001b[2J" in line for line in shown)


def test_follow_shows_the_journal_and_the_fallback_file(host):
    follower = host.spawn("timeout 30 paddock audit --follow --json --event command")
    for word in ("journal", "fallback"):
        host.shell(f"echo {word}").ok()
        assert json.loads(follower.stdout.readline())["PADDOCK_COMMAND"] == f"echo {word}"
        host.stop("journald")


@pytest.mark.parametrize("door", DOORS)
def test_a_program_is_recorded_through_every_door(module_host, door):
    module_host.mark()
    pid = module_host.through(door, "sh -c 'echo $$; exec /bin/true by \"a door\"'").ok()
    record = module_host.record("exec", argv="/bin/true by 'a door'", account="agent")
    shell = [r for r in programs(module_host, "echo $$") if r["PADDOCK_EXE"] == "/usr/bin/dash"]
    assert pid.strip().isdigit() and record["PADDOCK_EXE"] == "/usr/bin/true"
    assert (record["PADDOCK_PID"], record["_UID"]) == (shell[-1]["PADDOCK_PID"], "0")
    assert record["PADDOCK_CWD"].startswith("/home/agent") and record["PADDOCK_POLICY"]


def test_1000_programs_of_a_cron_job_give_1000_records(module_host):
    module_host.mark()
    module_host.through("cron", "for i in {1..1000}; do /bin/true short $i; done").ok()
    found = [record["PADDOCK_ARGV"] for record in programs(module_host, "/bin/true short")]
    assert found == [f"/bin/true short {i}" for i in range(1, 1001)]


def test_a_signal_seldom_interrupts_a_held_call(module_host):
    """Before Linux 7.4 a race remains. With a thread of normal priority, about one call in five fails."""
    restarts = tuple(map(int, re.findall(r"\d+", platform.release())[:2])) >= (7, 4)
    if module_host.run("chrt --fifo 1 true").returncode != 0:
        pytest.skip("this machine denies real-time priority")
    said = module_host.shell("for i in {1..300}; do dash -c ': & exec /bin/echo ran'; done").stdout
    assert said.count("ran") >= (300 if restarts else 290)


def test_unusual_ways_to_start_a_program(module_host):
    module_host.mark()
    module_host.write("/home/agent/work/ways.py", """
import os, subprocess, threading
subprocess.run(["true", "along-path"], env={"PATH": "/none:/usr/local/none:/bin/none:/usr/bin"})
subprocess.run(["./true", "relative"], cwd="/usr/bin")
subprocess.run(["true", "by-proc"], executable="/dev/fd/0", stdin=open("/bin/true"))
subprocess.run(["true", "long", *["x" * 100000] * 4])
copy = os.memfd_create("copy")
os.write(copy, open("/bin/true", "rb").read())
threading.Thread(target=os.execve, args=(copy, ["true", "from-memory"], {})).start()
threading.Event().wait()
""", user="agent")  # fmt: skip
    module_host.shell("python3 ways.py").ok()
    found = programs(module_host, "true ")
    assert [(r["PADDOCK_ARGV"].split()[1], r["PADDOCK_EXE"]) for r in found] == [
        ("along-path", "/usr/bin/true"), ("relative", "/usr/bin/true"), ("by-proc", "/dev/fd/0"),
        ("long", "/usr/bin/true"), ("from-memory", "/memfd:copy (deleted)"),
    ]  # fmt: skip
    assert found[3]["PADDOCK_ARGV_OMITTED"] == "2"
    assert found[4]["PADDOCK_PID"] == programs(module_host, "ways.py")[-1]["PADDOCK_PID"]
    assert found[4]["PADDOCK_PPID"] == programs(module_host, "ways.py")[-1]["PADDOCK_PPID"]
    assert found[0]["PADDOCK_PPID"] == found[4]["PADDOCK_PID"] != found[0]["PADDOCK_PID"]


@pytest.mark.skipif(platform.machine() != "x86_64", reason="the program is for i386")
def test_a_32_bit_program_is_recorded_too(module_host):
    source = r"""const char *words[] = {"/bin/echo", "from", "i386", 0};
        void _start(void) { __asm__("int $0x80" :: "a"(11), "b"(*words), "c"(words), "d"(0)); }"""
    module_host.run("gcc -m32 -static -nostdlib -fno-pic -xc -o /opt/old -", input=source).ok()
    if module_host.run("/opt/old").returncode != 0:
        pytest.skip("this kernel runs no 32-bit programs")
    assert module_host.shell("/opt/old").ok() == "from i386\n"
    module_host.record("exec", argv="/bin/echo from i386", exe="/usr/bin/echo")


@pytest.mark.parametrize("rule", [{"mode": "deny"}, {"mode": "mask", "injectHosts": ["ok.test"]}])
def test_credentials_stay_out_of_exec_records(host, rule):
    sandbox = {"credentials": {"envVars": [{"name": "TOKEN", **rule}]}}
    host.policy(json.dumps({"sandbox": sandbox}), "token.json")
    command = "/bin/echo key={} plain; true"
    assert "hush-1" in host.shell(command.format("hush-1"), env={"TOKEN": "hush-1"}).ok()
    ssh = ["ssh", "-oSetEnv=TOKEN=hush-2", "agent@localhost", command.format("hush-2")]
    assert "hush-2" in host.run(ssh).ok()
    assert len(host.records("exec", argv="/bin/echo 'key=[redacted]' plain")) == 2
    assert "hush-" not in json.dumps(host.records())


def test_audit_exec_can_be_turned_off(host):
    host.policy("auditExec = false;", "quiet.conf")
    assert host.ssh("/bin/echo ran").ok() == host.shell("/bin/echo ran").ok() == "ran\n"
    assert (len(host.records("command")), host.records("exec")) == (2, [])
    host.policy("auditExec = true;", "quiet.conf")
    host.shell("/bin/echo again").ok()
    host.record("exec", argv="/bin/echo again")


def test_a_job_is_recorded_without_the_daemon_and_stuck_without_the_recorder(host):
    loop = 'while read -r word; do /bin/echo "$word" || echo failed; done'
    job = host.spawn(host.door("runuser", loop))

    def say(word):
        print(word, file=job.stdin, flush=True)
        return job.stdout.readline().strip()

    assert say("first") == "first"
    host.stop("paddockd")
    assert say("alone") == "alone"
    host.record("exec", argv="/bin/echo alone")
    host.run(["kill", "-KILL", *pids(host, "paddock-inspect")]).ok()
    assert say("unrecorded") == "failed"

    host.start("paddockd")
    host.shell("/bin/true anew").ok()
    host.record("exec", argv="/bin/true anew")
    host.run("paddock stop agent").ok()
    wait_for(lambda: not pids(host, "paddock-inspect"), "the recorder to end with the sandbox")


def restart(host):
    """The first round comes at once."""
    host.stop("paddockd")
    host.start("paddockd")


def test_strays_are_reported_once_and_killed_on_request(host):
    host.policy('sandbox = { excludedCommands = ["sleep 602"]; };', "outside.conf")
    ways = [("ssh", "sleep 601"), ("shell", "sleep 601"), ("ssh-no-pam", "sleep 601")]
    innocent = [host.spawn(host.door(*way)) for way in [*ways, ("shell", "sleep 602")]]
    innocent.append(host.spawn("exec sleep 603", user="person"))
    wait_for(lambda: len(pids(host, "sleep")) == 5, "the commands to start")
    stray = host.spawn(["sleep", "600"], user="agent")
    record = host.record("stray", account="agent", exe="/usr/bin/sleep", action="reported")
    assert host.read(f"/proc/{record['PADDOCK_PID']}/cmdline") == "sleep\x00600\x00"

    host.policy('strays = "kill";', "strict.conf")
    assert stray.wait(30) == -signal.SIGKILL
    host.record("stray", action="killed")
    assert [r["PADDOCK_PID"] for r in host.records("stray")] == [record["PADDOCK_PID"]] * 2
    assert [process.poll() for process in innocent] == [None] * 5
    events = [record["PADDOCK_EVENT"] for record in audit(host, "--unconfined")]
    assert events.count("stray") == 2 and "command" in events


def test_what_the_policy_let_run_unconfined_is_no_stray(host):
    lenient = 'sandbox = { failIfUnavailable = false; bwrapPath = "/usr/bin/missing"; };'
    host.policy(f'strays = "kill"; {lenient}', "lenient.conf")
    jobs = [host.spawn(host.door(door, "sleep 601; true")) for door in ("runuser", "ssh", "shell")]
    wait_for(lambda: len(pids(host, "sleep")) == 3, "the commands to start")
    assert host.spawn(["sleep", "600"], user="agent").wait(30) == -signal.SIGKILL
    host.record("stray")
    assert (len(host.records("stray")), [job.poll() for job in jobs]) == (1, [None] * 3)


def test_the_heartbeat_tells_silence_from_safety(host):
    beat = host.record("heartbeat", accounts="agent", pam="wired")
    assert len(beat["PADDOCK_POLICY"]) == 64 and audit(host, "--unconfined") == []
    host.run("sed -i /pam_paddock/d /etc/pam.d/runuser").ok()
    restart(host)
    assert host.record("heartbeat", pam="broken")["PADDOCK_REASON"]
    assert [r["PADDOCK_EVENT"] for r in audit(host, "--unconfined")] == ["unwatched", "heartbeat"]
