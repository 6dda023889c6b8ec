"""The daemon's helpers hold no more than their work needs, and those that read the account are not root."""

import signal

import pytest
from record_support import audit, configure_journald
from throwaway import wait_for

DAC_READ_SEARCH, KILL, SYS_PTRACE, SYS_ADMIN = (1 << number for number in (2, 5, 19, 21))

# Each thread's capabilities, the process's user, as whom it meets files, and its further groups.
KEPT = {
    "paddock-hold": ([DAC_READ_SEARCH | SYS_PTRACE], "root", "root", None),
    "paddock-inspect": ([0, 0], "paddock-inspect", "agent", "id -G agent"),
    "paddock-handles": ([DAC_READ_SEARCH | SYS_PTRACE], "root", "root", None),
    "paddock-files": ([0], "paddock-files", "paddock-files", "true"),
    "paddock-rounds": ([DAC_READ_SEARCH | KILL | SYS_PTRACE | SYS_ADMIN], "root", "root", None),
    "paddock-watch": ([0, 0], "paddock-watch", "paddock-watch", "true"),
}


def pids(host, name):
    return host.run(["pgrep", "-x", name]).stdout.split()


def status_of(host, path):
    lines = host.read(f"{path}/status").splitlines()
    return {name: value.strip() for name, _, value in (line.partition(":") for line in lines)}


@pytest.mark.parametrize("program", KEPT)
def test_every_thread_is_confined(host, program):
    host.spawn(host.door("shell", "/bin/true; : > ~/work/made; read -r"))
    host.record("exec", exe="/usr/bin/true")
    host.record("file", path="/home/agent/work/made")
    host.record("heartbeat")
    capabilities, user, for_files, groups = KEPT[program]
    roots = status_of(host, "/proc/self")
    (pid,) = pids(host, program)
    threads = [status_of(host, path) for path in host.run(f"ls -vd /proc/{pid}/task/*").ok().split()]
    assert [int(thread["CapPrm"], 16) for thread in threads] == [
        kept & int(roots["CapPrm"], 16) for kept in capabilities
    ]
    for thread in threads:
        assert (thread["Seccomp"], thread["NoNewPrivs"]) == ("2", "1")
        assert int(thread["Seccomp_filters"]) == int(roots["Seccomp_filters"]) + 1
        assert thread["Uid"].split() == host.run(["id", "-u", *[user] * 3, for_files]).ok().split()
        assert thread["Gid"].split() == host.run(["id", "-g", *[for_files] * 4]).ok().split()
    if groups:
        assert set(threads[0]["Groups"].split()) == set(host.run(groups).ok().split())


def test_the_session_process_has_no_privilege(host):
    host.shell("true").ok()
    (pid,) = pids(host, "paddock-session")
    status = status_of(host, f"/proc/{pid}")
    assert (int(status["CapPrm"], 16), status["NoNewPrivs"], status["Threads"]) == (0, "1", "1")
    assert int(status["Seccomp_filters"]) == int(status_of(host, "/proc/self")["Seccomp_filters"]) + 1
    assert status["Uid"].split() == host.run(["id", "-u", *["paddock-session"] * 3, "agent"]).ok().split()
    assert set(status["Groups"].split()) == set(host.run("id -G agent").ok().split())
    assert host.run(f"kill -0 {pid} || cat /proc/{pid}/maps", user="agent").returncode != 0
    host.run(["kill", "-KILL", pid]).ok()
    wait_for(lambda: pid not in pids(host, "paddock-session"), "its end")
    assert host.shell("touch again; touch ~/.bashrc || echo kept", cwd="/home/agent/work").ok() == "kept\n"


def test_root_answers_while_the_session_process_is_stuck(host):
    host.shell("nohup sleep 600 &> /dev/null &").ok()
    stuck = pids(host, "paddock-session")
    host.run(["kill", "-STOP", *stuck]).ok()
    waiting = host.spawn(host.door("shell", "echo ran"))
    wait_for(lambda: pids(host, "paddock-sh"), "a command to wait for it")
    assert "sleep" in host.run("paddock status", timeout=20).ok() and waiting.poll() is None
    host.run("paddock freeze agent && paddock stop agent", timeout=20).ok()
    assert not pids(host, "sleep")
    host.run(["kill", "-CONT", *stuck])
    host.run("paddock thaw agent").ok()


@pytest.mark.parametrize("victim", ["paddock-hold", "paddock-inspect"])
def test_the_recorders_two_processes_end_together(host, victim):
    job = host.spawn(host.door("shell", 'while read -r word; do /bin/echo "$word" || echo failed; done'))

    def say(word):
        print(word, file=job.stdin, flush=True)
        return job.stdout.readline().strip()

    assert say("first") == "first"
    host.run(["kill", "-KILL", *pids(host, victim)]).ok()
    wait_for(lambda: not pids(host, "paddock-hold|paddock-inspect"), "the other to end")
    assert say("unrecorded") == "failed"
    host.shell("/bin/true anew").ok()
    host.record("exec", argv="/bin/true anew")


def test_a_program_waits_for_its_record(host):
    job = host.spawn(host.door("shell", "echo up; read -r _; /bin/touch early || echo failed"), cwd="/home/agent")
    assert job.stdout.readline() == "up\n"
    (recorder,) = pids(host, "paddock-inspect")
    host.run(["kill", "-STOP", recorder]).ok()
    print(file=job.stdin, flush=True)
    wait_for(lambda: "seccomp" in host.run("cat /proc/$(pgrep -nx bash -u agent)/wchan").stdout, "the call to be held")
    host.run(["kill", "-KILL", recorder]).ok()
    assert job.result().stdout == "failed\n" and not host.exists("/home/agent/work/early")
    host.shell("/bin/touch /home/agent/work/early").ok()


def test_without_its_user_the_recorder_starts_nothing_and_says_why(host):
    host.run("sed -i s/^paddock-inspect:/other-name:/ /etc/passwd").ok()
    result = host.shell("echo ran")
    assert result.returncode != 0 and result.stdout == ""
    wait_for(lambda: any("paddock setup" in r["PADDOCK_REASON"] for r in audit(host, "--event=refused")), "the reason")
    host.run("sed -i s/^other-name:/paddock-inspect:/ /etc/passwd").ok()
    assert host.shell("echo ran").ok() == "ran\n"


def test_a_program_that_cannot_be_dumped_is_recorded(host):
    host.write("/home/agent/work/private.py", """
import ctypes, os
ctypes.CDLL(None).prctl(4, 0)  # PR_SET_DUMPABLE
if os.fork() == 0:
    os.execv("/bin/true", ["true", "by-name"])
os.wait()
os.execve(os.dup2(os.open("/bin/true", os.O_RDONLY), 9), ["true", "by-descriptor"], {})
""", user="agent")  # fmt: skip
    host.shell("python3 private.py").ok()
    host.record("exec", argv="true by-name", exe="/usr/bin/true", cwd="/home/agent/work")
    host.record("exec", argv="true by-descriptor", exe="/dev/fd/9")


def test_a_record_that_only_the_file_has_excuses_a_process(host):
    """The watcher is not root, so its holder has to open the file."""
    configure_journald(host, "Storage=none")
    host.run("rm -rf /run/log/journal/* /var/log/journal/*").ok()
    host.policy('strays = "kill"; sandbox = { failIfUnavailable = false; bwrapPath = "/usr/bin/missing"; };', "t.conf")
    job = host.spawn(host.door("runuser", "sleep 601; true"))
    wait_for(lambda: pids(host, "sleep") and audit(host, "--event=session-open"), "the session's record")
    host.stop("paddockd")
    stray = host.spawn(["sleep", "600"], user="agent")
    wait_for(lambda: len(pids(host, "sleep")) == 2, "the stray to start")
    host.start("paddockd")
    assert (stray.wait(30), job.poll()) == (-signal.SIGKILL, None)


@pytest.mark.full
def test_the_watcher_gives_back_the_memory_that_judging_a_stray_took(host):
    def kilobytes():
        return int(status_of(host, "/proc/" + pids(host, "paddock-watch")[0])["RssAnon"].split()[0])

    host.record("heartbeat")
    before = kilobytes()
    host.spawn("exec sleep 600", user="agent")
    wait_for(lambda: host.records("stray"), "the stray to be reported", timeout=40)
    wait_for(lambda: kilobytes() <= before + 256, "the memory to be given back")
