"""What the `exec` record costs a script that does nothing but start programs."""

from argparse import Namespace
from collections.abc import Iterator

from bench import Figure, Timed, keep_alive, ratio, time_together
from throwaway import Host


def measure(options: Namespace) -> Iterator[Figure]:
    count, rounds = (20, 1) if options.quick else (2000, 15)
    loop = f"for n in {{1..{count}}}; do /bin/true || exit; done"
    with Host() as host:
        host.provision()
        keep_alive(host)
        commands = {
            "inside": Timed(["/usr/bin/paddock-sh", "-c", loop], "agent", "/home/agent/work"),
            "outside": Timed(["/bin/bash", "-c", loop], "person", "/home/person"),
        }
        times = time_together(host, commands, rounds)
        name = f"A shell loop that starts `/bin/true` {count:,} times, inside / outside"
        figure = ratio(name, times, "inside", "outside", at_most=1.2)
        figure.source += f", {len(host.records('exec', exe='/usr/bin/true')) // rounds:,} exec records a loop"
        yield figure
