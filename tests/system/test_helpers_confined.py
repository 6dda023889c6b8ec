"""The recorder and the watcher do their work with a few capabilities, under seccomp."""

import pytest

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
