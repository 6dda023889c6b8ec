"""What paddock-log costs; and one session's tree out of a large journal, beside journalctl printing it."""

from argparse import Namespace
from collections.abc import Iterator

from bench import Figure, Timed, keep_alive, ratio, time_together
from throwaway import Host, wait_for

# Every tenth record is of the session "long", and 200 of them are of "usual". A program has eight children.
MAKE = r"""mkdir /var/tmp/journal && awk -v count=$0 'BEGIN {
    for (i = 1; i <= count; i++) {
        session = i % 10 == 0 ? "long" : i % (count / 200) == 1 ? "usual" : "other" int(i / 500)
        n = ++made[session]
        printf "__REALTIME_TIMESTAMP=1773705600%06d\n__MONOTONIC_TIMESTAMP=%d\n", i - 1, i
        printf "_BOOT_ID=%032d\n_HOSTNAME=one\n_UID=0\n_TRANSPORT=journal\nSYSLOG_IDENTIFIER=paddock\n", 1
        printf "_EXE=/usr/libexec/paddock/paddock-log\nPADDOCK_EVENT=exec\nPADDOCK_SEQ=%d\n", i
        printf "PADDOCK_ACCOUNT=agent\nPADDOCK_SESSION=%s\nPADDOCK_CWD=/home/agent/work\n", session
        printf "PADDOCK_EXE=/usr/bin/tool%d\nPADDOCK_ARGV=tool%d file%d\n", n % 7, n % 7, n
        printf "MESSAGE=agent: started /usr/bin/tool%d: tool%d file%d\n", n % 7, n % 7, n
        printf "PADDOCK_PID=%d\nPADDOCK_PPID=%d\n\n", 100 + n, 100 + int(n / 8)
    } }' | /lib/systemd/systemd-journal-remote -o /var/tmp/journal/one.journal -"""


# In microseconds; and in KiB, the memory that no other process shares.
LOG_TIME = "awk '{ print int($1 / 1000) }' /proc/$(pgrep -x paddock-log)/schedstat"
LOG_MEMORY = """for pid in $(pgrep -x 'paddock-(re)?log'); do cat /proc/$pid/smaps_rollup; done |
    awk '/^Pss_Anon/ { n += $2 } END { print n }'"""
FLOOD = "x=$(printf %0100000d 0); until [ -e stop ]; do /bin/true $x; done"


def measure_the_log(options: Namespace) -> Iterator[Figure]:
    count, rounds = (200, 5) if options.quick else (5000, 201)
    with Host() as host:
        host.provision().add_account("other")
        for account in ("agent", "other"):
            keep_alive(host, account)
        before = int(host.run(LOG_TIME).ok())
        host.shell(f"for n in {{1..{count}}}; do /bin/true; done", timeout=600).ok()
        wait_for(lambda: not host.run("ls /run/paddock/state/log/[rtn]*").stdout, "an empty queue")
        yield Figure("paddock-log's processor time for a record", (int(host.run(LOG_TIME).ok()) - before) / count, unit="µs")
        yield Figure("paddock-log's own memory, idle", int(host.run(LOG_MEMORY).ok()) / 1024, unit="MiB")
        if options.quick:
            return

        command = Timed(["/usr/bin/paddock-sh", "-c", "/bin/true"], "other", "/home/other")
        times = time_together(host, {"alone": command}, rounds)
        flood = host.spawn(host.door("shell", FLOOD), cwd="/home/agent/work")
        wait_for(lambda: "slowed" in host.run("sleep 0.5; paddock status").ok(), "the flood to be slowed", 300)
        times |= time_together(host, {"beside": command}, rounds)
        host.run("touch /home/agent/work/stop").ok()
        flood.result().ok()
        yield ratio("A command beside another account's slowed flood of records / alone", times, "beside", "alone", at_most=1.2)


def measure(options: Namespace) -> Iterator[Figure]:
    yield from measure_the_log(options)
    count, rounds = (2000, 1) if options.quick else (10**6, 11)
    with Host(["systemd-journal-remote"]) as host:
        host.run(["sh", "-c", MAKE, str(count)], timeout=900).ok()
        for session in ("usual", "long"):
            tree = ["/usr/bin/paddock", "audit", "--directory=/var/tmp/journal", f"--session={session}", "--tree"]
            plain = ["/usr/bin/journalctl", "-q", "--directory=/var/tmp/journal", f"PADDOCK_SESSION={session}"]
            size = len(host.run(plain, timeout=600).ok().splitlines())
            times = time_together(host, {"tree": Timed(tree), "journalctl": Timed(plain)}, rounds)
            name = f"The tree of a session with {size:,} of {count:,} records / journalctl printing it"
            yield ratio(name, times, "tree", "journalctl", at_most=2)
