"""Building Paddock and unpacking an archive, with every program and file on record, and outside the sandbox."""

from argparse import Namespace
from collections.abc import Iterator

from bench import Figure, inside_over_outside
from throwaway import SOURCE, Host

PACK = """
import io, sys, tarfile
with tarfile.open("/srv/small.tar", "w") as archive:
    for n in range(int(sys.argv[1])):
        member = tarfile.TarInfo(f"tree/{n // 2500}/{n // 50}/{n}.js")
        member.size = 1000
        archive.addfile(member, io.BytesIO(b"x" * member.size))
"""


def build(host: Host, quick: bool) -> Figure:
    target, rounds = ("lib", 1) if quick else ("all", 11)
    script = f"rm -rf out && cmake -G Ninja -S {SOURCE} -B out && cmake --build out -t {target}"
    figure = inside_over_outside(host, "Building Paddock inside / outside", script, rounds, at_most=1.05)
    counts = [len(host.records(event)) // rounds for event in ("exec", "file")]
    figure.source += ", {} exec and {} file records a build".format(*counts)
    return figure


def unpack(host: Host, quick: bool) -> Figure:
    files, rounds = (500, 1) if quick else (50_000, 15)
    host.run(["/usr/bin/python3", "-c", PACK, str(files)]).ok()
    host.mark()
    script = "tar -xf /srv/small.tar -C $(mktemp -dp .)"
    figure = inside_over_outside(host, f"Unpacking {files:,} small files inside / outside", script, rounds, at_most=1.15)
    records = host.records("file")
    lost = sum(record["PADDOCK_ACTION"] == "lost" for record in records)
    figure.source += f", {len(records) // rounds} file records each time, {lost} of a loss in all"
    return figure


def measure(options: Namespace) -> Iterator[Figure]:
    for part in (build, unpack):
        with Host() as host:
            host.provision()
            yield part(host, options.quick)
