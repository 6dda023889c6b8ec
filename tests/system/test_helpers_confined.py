"""The recorder and the watcher hold no more than their work needs."""

import pytest
from throwaway import wait_for

DAC_READ_SEARCH, KILL, SETGID, SETUID, SYS_PTRACE, SYS_NICE = (1 << number for number in (2, 5, 6, 7, 19, 23))
KEPT = {
    "paddock-record": DAC_READ_SEARCH | SETGID | SETUID | SYS_PTRACE | SYS_NICE,
    "paddock-watch": DAC_READ_SEARCH | KILL | SYS_PTRACE,
}


def status_of(host, path):
    lines = host.read(f"{path}/status").splitlines()
    return {name: value.strip() for name, _, value in (line.partition(":") for line in lines)}


@pytest.mark.parametrize("program", KEPT)
def test_every_thread_is_confined(host, program):
    host.shell("/bin/true").ok()
    host.record("exec", exe="/usr/bin/true")
    host.record("heartbeat")
    roots = int(status_of(host, "/proc/self")["CapPrm"], 16)
    threads = host.run(f"ls -d /proc/$(pgrep -x {program})/task/*").ok().split()
    assert threads
    for thread in threads:
        status = status_of(host, thread)
        assert int(status["CapPrm"], 16) == KEPT[program] & roots
        assert (status["Seccomp"], status["NoNewPrivs"]) == ("2", "1")
        assert int(status["Seccomp_filters"]) == int(status_of(host, "/proc/self")["Seccomp_filters"]) + 1


@pytest.mark.full
def test_the_watcher_gives_back_the_memory_that_judging_a_stray_took(host):
    def kilobytes():
        return int(status_of(host, "/proc/" + host.run("pgrep -x paddock-watch").ok().strip())["RssAnon"].split()[0])

    host.record("heartbeat")
    before = kilobytes()
    host.spawn("exec sleep 600", user="agent")
    wait_for(lambda: host.records("stray"), "the stray to be reported", timeout=40)
    wait_for(lambda: kilobytes() <= before + 256, "the memory to be given back")
