"""Building Paddock inside the sandbox, with every program on record, and outside it."""

from argparse import Namespace
from collections.abc import Iterator

from bench import Figure, Timed, keep_alive, ratio, time_together
from throwaway import SOURCE, Host


def measure(options: Namespace) -> Iterator[Figure]:
    target = "base" if options.quick else "all"
    build = f"rm -rf out && cmake -G Ninja -S {SOURCE} -B out && cmake --build out -t {target}"
    with Host() as host:
        host.provision()
        keep_alive(host)
        commands = {
            "inside": Timed(["/usr/bin/paddock-sh", "-c", build], "agent", "/home/agent/work"),
            "outside": Timed(["/bin/bash", "-c", build], "person", "/home/person"),
        }
        rounds = 1 if options.quick else 11
        times = time_together(host, commands, rounds)
        figure = ratio("Building Paddock inside / outside", times, "inside", "outside", at_most=1.03)
        figure.source += f", {len(host.records('exec')) // rounds} exec records a build"
        yield figure
