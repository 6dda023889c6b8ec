"""Building Paddock inside the sandbox, with every program on record, and outside it."""

from argparse import Namespace
from collections.abc import Iterator

from bench import Figure, inside_over_outside
from throwaway import SOURCE, Host


def measure(options: Namespace) -> Iterator[Figure]:
    target = "lib" if options.quick else "all"
    build = f"rm -rf out && cmake -G Ninja -S {SOURCE} -B out && cmake --build out -t {target}"
    with Host() as host:
        host.provision()
        rounds = 1 if options.quick else 11
        figure = inside_over_outside(host, "Building Paddock inside / outside", build, rounds, at_most=1.03)
        figure.source += f", {len(host.records('exec')) // rounds} exec records a build"
        yield figure
