"""Fails if files depend on each other in a circle.

Usage: includes.py BUILD    (a finished build, with compile_commands.json)

X.c and X.h are one unit. A unit depends on each unit whose header it includes, and on each unit
whose functions or data its object file uses. So a header that several files share hides no circle.
"""

import json
import re
import subprocess
import sys
from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path

CHECKOUT = Path(__file__).resolve().parents[1]
UNCHECKED_FOLDERS = ("build", "tests")

COMMENT = re.compile(r"/\*.*?\*/", re.S)
INCLUDE = re.compile(r'^\s*#\s*include\s*(["<])([^">]+)[">]', re.M)

# For each unit, the units that it depends on, each with one reason.
Graph = dict[Path, dict[Path, str]]


def unit_of(path: Path) -> Path:
    return path.relative_to(CHECKOUT).with_suffix("")


def checked_files() -> Iterator[Path]:
    for top in sorted(CHECKOUT.iterdir()):
        if top.name not in UNCHECKED_FOLDERS and not top.name.startswith("."):
            yield from sorted(top.rglob("*.[ch]"))


def headers_of(source: Path) -> set[Path]:
    names = INCLUDE.findall(COMMENT.sub("", source.read_text()))
    places = ([(folder / name).resolve() for folder in (source.parent, CHECKOUT)[mark == "<" :]] for mark, name in names)
    found = (next(filter(Path.is_file, both), None) for both in places)
    return {header for header in found if header and header.is_relative_to(CHECKOUT)}


def object_files(build: Path, sources: set[Path]) -> dict[str, Path]:
    """The source of each. One source can have several, if several targets compile it."""
    objects = {}
    for entry in json.loads((build / "compile_commands.json").read_text()):
        source = Path(entry["directory"], entry["file"]).resolve()
        if source in sources:
            objects[str(Path(entry["directory"], re.search(r" -o (\S+)", entry["command"])[1]))] = source
    return objects


def uses(objects: dict[str, Path]) -> Iterator[tuple[Path, str, Path]]:
    """Each source, a symbol that it uses, and the source that defines it."""
    listing = subprocess.check_output(["nm", "--extern-only", "--portability", "-A", *objects], text=True)
    definers, wanted = defaultdict(set), []
    for name, symbol, kind in re.findall(r"^(.*): (\S+) (\S)", listing, re.M):
        if kind == "U":
            wanted.append((objects[name], symbol))
        else:
            definers[symbol].add(objects[name])
    for source, symbol in wanted:
        # Two programs can each have a function of one name. A source means the one beside it.
        beside = {definer for definer in definers[symbol] if definer.parent == source.parent}
        for definer in sorted(beside or definers[symbol]):
            yield source, symbol, definer


def dependencies(build: Path) -> Graph:
    graph: Graph = defaultdict(dict)
    files = list(checked_files())
    for source, symbol, definer in uses(object_files(build, set(files))):
        graph[unit_of(source)].setdefault(unit_of(definer), f"{source.name} uses {symbol}")
    for source in files:
        for header in sorted(headers_of(source)):
            graph[unit_of(source)].setdefault(unit_of(header), f"{source.name} includes {header.name}")
    return {unit: {to: why for to, why in edges.items() if to != unit} for unit, edges in graph.items()}


def reachable(graph: Graph, start: Path) -> set[Path]:
    seen, waiting = set(), [start]
    while waiting:
        new = graph.get(waiting.pop(), {}).keys() - seen
        seen |= new
        waiting += new
    return seen


def circles(graph: Graph) -> list[list[Path]]:
    """Each largest set of units that all lead to each other."""
    reach = {unit: reachable(graph, unit) for unit in graph}
    found = {frozenset(to for to in reach[unit] if unit in reach.get(to, ())) for unit in graph}
    return sorted(sorted(circle) for circle in found if circle)


def main(arguments: list[str]) -> int:
    if len(arguments) != 1:
        print(__doc__, file=sys.stderr)
        return 2
    try:
        graph = dependencies(Path(arguments[0]))
    except (FileNotFoundError, subprocess.CalledProcessError) as error:
        print(f"includes: {type(error).__name__}; is all of {arguments[0]} built?", file=sys.stderr)
        return 1
    found = circles(graph)
    for circle in found:
        print(f"includes: a circle of {len(circle)}: {' '.join(map(str, circle))}", file=sys.stderr)
        for unit in circle:
            for to in sorted(graph[unit].keys() & circle):
                print(f"    {unit.name} -> {to.name}: {graph[unit][to]}", file=sys.stderr)
    return 1 if found else 0


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
