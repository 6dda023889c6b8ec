"""One session's tree out of a large journal, beside journalctl printing that session."""

from argparse import Namespace
from collections.abc import Iterator

from bench import Figure, Timed, ratio, time_together
from throwaway import Host

# Every tenth record is of the session "long", and 200 of them are of "usual". A program has eight children.
MAKE = r"""mkdir /var/tmp/journal && awk -v count=$0 'BEGIN {
    for (i = 1; i <= count; i++) {
        session = i % 10 == 0 ? "long" : i % (count / 200) == 1 ? "usual" : "other" int(i / 500)
        n = ++made[session]
        printf "__REALTIME_TIMESTAMP=1773705600%06d\n__MONOTONIC_TIMESTAMP=%d\n", i - 1, i
        printf "_BOOT_ID=%032d\n_HOSTNAME=one\n_UID=0\n_TRANSPORT=journal\nSYSLOG_IDENTIFIER=paddock\n", 1
        printf "_EXE=/usr/libexec/paddock/paddock-record\nPADDOCK_EVENT=exec\nPADDOCK_SEQ=%d\n", i
        printf "PADDOCK_ACCOUNT=agent\nPADDOCK_SESSION=%s\nPADDOCK_CWD=/home/agent/work\n", session
        printf "PADDOCK_EXE=/usr/bin/tool%d\nPADDOCK_ARGV=tool%d file%d\n", n % 7, n % 7, n
        printf "MESSAGE=agent: started /usr/bin/tool%d: tool%d file%d\n", n % 7, n % 7, n
        printf "PADDOCK_PID=%d\nPADDOCK_PPID=%d\n\n", 100 + n, 100 + int(n / 8)
    } }' | /lib/systemd/systemd-journal-remote -o /var/tmp/journal/one.journal -"""


def measure(options: Namespace) -> Iterator[Figure]:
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
