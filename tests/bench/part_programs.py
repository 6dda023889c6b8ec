"""What the `exec` record costs a script that does nothing but start programs, and what `learn` costs
one that only handles files."""

import os
from argparse import Namespace
from collections.abc import Iterator

from bench import Figure, Timed, inside_over_outside, keep_alive, ratio, time_together
from throwaway import SOURCE, Host

LISTENER = "/usr/local/bin/bare-listener"


def measure_loop(count: int, rounds: int) -> Iterator[Figure]:
    loop = f"for n in {{1..{count}}}; do /bin/true || exit; done"
    commands = {
        "inside": Timed(["/usr/bin/paddock-sh", "-c", loop], "agent", "/home/agent/work"),
        "listener": Timed([LISTENER, "/bin/bash", "-c", loop], "person", "/home/person"),
        "outside": Timed(["/bin/bash", "-c", loop], "person", "/home/person"),
    }
    with Host() as host:
        host.provision().run(f"gcc -O2 -D_GNU_SOURCE -o {LISTENER} {SOURCE}/tests/bench/bare_listener.c").ok()
        keep_alive(host)
        times = time_together(host, commands, rounds)
        records = len(host.records("exec", exe="/usr/bin/true")) // rounds
    name = f"A shell loop that starts `/bin/true` {count:,} times, inside / outside"
    figure = ratio(name, times, "inside", "outside", at_most=1.3)
    figure.source += f", {records:,} exec records a loop"
    yield figure
    yield ratio("The same / under a bare seccomp listener", times, "inside", "listener", at_most=1.05)
    yield ratio("Under that listener / outside", times, "listener", "outside")


def measure_interruptions(count: int) -> Figure:
    """dash's handler of SIGCHLD fails an execve that the recorder has yet to take."""
    script = f"for n in {{1..{count}}}; do dash -c ': & exec /bin/true' || echo failed; done"
    with Host() as host:
        host.provision()
        loops = [host.spawn("while :; do :; done", user="person") for _ in range(os.cpu_count() or 1)]
        failures = host.shell(script, timeout=600).ok().count("failed")
    name = f"Of {count:,} runs of dash's `job & exec program`, those that fail with `EINTR`"
    return Figure(name, failures, f"beside {len(loops)} busy loops", at_most=6)


def measure(options: Namespace) -> Iterator[Figure]:
    count, rounds = (20, 1) if options.quick else (2000, 15)
    yield from measure_loop(count, rounds)
    yield measure_interruptions(count)
    with Host() as host:
        host.provision().policy("learn = true;", "bench.conf")
        files = 100 if options.quick else 5000
        script = f"mkdir d && cd d && seq {files} | xargs touch && cat * && cd .. && rm -r d"
        name = f"Under `learn`: making, reading and removing {files:,} files, inside / outside"
        yield inside_over_outside(host, name, script, rounds)
