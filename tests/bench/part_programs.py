"""What the `exec` record costs a script that does nothing but start programs, and what `learn` costs
one that only handles files."""

from argparse import Namespace
from collections.abc import Iterator

from bench import Figure, inside_over_outside
from throwaway import Host


def measure(options: Namespace) -> Iterator[Figure]:
    count, rounds = (20, 1) if options.quick else (2000, 15)
    loop = f"for n in {{1..{count}}}; do /bin/true || exit; done"
    with Host() as host:
        host.provision()
        name = f"A shell loop that starts `/bin/true` {count:,} times, inside / outside"
        figure = inside_over_outside(host, name, loop, rounds, at_most=1.2)
        figure.source += f", {len(host.records('exec', exe='/usr/bin/true')) // rounds:,} exec records a loop"
        yield figure
    with Host() as host:
        host.provision().policy("learn = true;", "bench.conf")
        files = 100 if options.quick else 5000
        script = f"mkdir d && cd d && seq {files} | xargs touch && cat * && cd .. && rm -r d"
        name = f"Under `learn`: making, reading and removing {files:,} files, inside / outside"
        yield inside_over_outside(host, name, script, rounds)
