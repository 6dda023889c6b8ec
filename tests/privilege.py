"""Keeps the code that runs with privilege small, and includes pointing one way.

Usage: privilege.py BUILD    (a build of this tree, with debug information)
"""

import os
import re
import subprocess
import sys
import tempfile
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import NamedTuple

CHECKOUT = Path(__file__).resolve().parents[1]

# The physical lines of the .c files that are linked into any program that ever runs with uid 0 or a
# capability. A file counts once, however many programs link it. Headers do not count.
# This number only ever goes down.
BUDGET = 19000

PRIVILEGED = (
    "pam_paddock.so", "paddock-handles", "paddock-hold", "paddock-init", "paddock-inspect", "paddock-limit",
    "paddock-log", "paddock-monitor", "paddock-rounds", "paddock-session", "paddockd",
)  # fmt: skip
FORBIDDEN_LIBRARIES = ("libconfig", "libcrypto", "libpcre2", "libssl")

# Every other installed program, and why it is not counted.
NOT_COUNTED = {
    "approval-webhook": "is an example, which runs as the user paddock-notify",
    "helper": "is for git, and runs inside the sandbox",
    "oauth-token.fetch": "is an example of an admin's own script",
    "paddock": "runs with its caller's rights, and no service starts it",
    "paddock-egress": "starts as the user paddock-egress",
    "paddock-files": "starts as the user paddock-files",
    "paddock-inspect.so": "is loaded once paddock-inspect has given up root",
    "paddock-keys": "starts as the user paddock-keys",
    "paddock-policy": "starts as the user paddock-policy",
    "paddock-session.so": "is loaded once paddock-session has given up root",
    "paddock-sh": "runs as the account",
    "paddock-terminal": "starts as the user paddock-terminal",
    "paddock-verbs.so": "is a part of paddock",
    "paddock-watch": "starts as the user paddock-watch",
    "refresh-token": "is a script of root's that reads nothing of an account's",
    "restart-daemon": "is a script that the packages run",
    "sendmail": "runs inside the sandbox",
}

# The folders that each folder may include from, besides itself.
LIB, MANAGED = "agent/lib", "managed"
MAY_INCLUDE: dict[str, tuple[str, ...]] = {
    LIB: (),
    MANAGED: (LIB,),
    "agent/root": (LIB,),
    "pam_module": (LIB,),
    "shell": (LIB,),
    "agent/enrollment": (MANAGED, LIB),
    "agent/keys": (LIB,),
    "agent/limit": (LIB,),
    "agent/session": (MANAGED, LIB),
    "agent/log": (LIB,),
    "agent/policy": ("agent/session", MANAGED, LIB),
    "agent/proxy": (MANAGED, LIB),
    "agent/inspect": ("agent/enrollment", MANAGED, LIB),
    "agent/cli": ("agent", MANAGED),
}
UNCHECKED_FOLDERS = ("build", "tests")

LITERAL_OR_COMMENT = re.compile(r""""(?:\\.|[^"\\])*"|'(?:\\.|[^'\\])*'|(/\*.*?\*/|//[^\n]*)""", re.S)
INCLUDE = re.compile(r'\s*#\s*include\s*["<]([^">]+)[">]')


class Size(NamedTuple):
    files: int
    lines: int
    code: int  # lines that are neither blank nor only comment


def lines_without_comments(path: Path) -> list[str]:
    """Each line keeps its number."""

    def blank(match: re.Match[str]) -> str:
        return " " + "\n" * match[0].count("\n") if match[1] else match[0]

    return LITERAL_OR_COMMENT.sub(blank, path.read_text()).splitlines()


def size_of(sources: Iterable[Path]) -> Size:
    texts = [lines_without_comments(path) for path in sources]
    code = sum(bool(line.strip()) for lines in texts for line in lines)
    return Size(len(texts), sum(map(len, texts)), code)


def output(*argv: str | Path) -> str:
    return subprocess.check_output(argv, text=True, env={**os.environ, "LC_ALL": "C"})


def linked_sources(program: Path) -> set[Path]:
    """The project's compilation units. A static library gives only the members that were linked."""
    sources: set[Path] = set()
    units = output("readelf", "--debug-dump=info", "--dwarf-depth=1", program)
    for unit in units.split("DW_TAG_compile_unit")[1:]:
        found = dict(re.findall(r"DW_AT_(name|comp_dir) *: (?:\(.*?\): )*(.*)", unit))
        sources.add(Path(found.get("comp_dir", "/"), found.get("name", "")).resolve())
    return {path for path in sources if path.suffix == ".c" and path.is_relative_to(CHECKOUT)}


def forbidden_libraries(program: Path) -> list[str]:
    """Also those that come in through another library. Only libselinux, which libmount needs, may bring PCRE2."""
    needed = output("readelf", "--dynamic", program)
    loaded = output("ldd", program) if "(NEEDED)" in needed else ""
    found = [name for name in FORBIDDEN_LIBRARIES if re.search(rf"^\s*{name}\b", loaded, re.M)]
    is_selinuxs = "[libmount" in needed and "[libpcre2" not in needed
    return [name for name in found if name != "libpcre2" or not is_selinuxs]


def install(build: str, folder: str) -> list[Path]:
    """Gives the programs: ELF files, and scripts that can be executed."""
    # Naming the default component spares install_manifest.txt, which the system tests write as root.
    subprocess.run(["cmake", "--install", build, "--component", "Unspecified"], check=True,
                   env={**os.environ, "DESTDIR": folder}, stdout=subprocess.DEVNULL)  # fmt: skip
    files = (path for path in sorted(Path(folder).rglob("*")) if not path.is_symlink() and path.is_file())
    return [path for path in files if path.stat().st_mode & 0o111 or path.read_bytes().startswith(b"\x7fELF")]


def print_row(name: str, *columns: object) -> None:
    print(f"{name:<24}" + "".join(f"{column:>8}" for column in columns))


def program_faults(programs: list[Path]) -> Iterator[str]:
    """Also prints the counts."""
    names = {program.name for program in programs}
    for name in sorted(names - {*PRIVILEGED, *NOT_COUNTED}):
        yield f"{name} is installed, but is in neither PRIVILEGED nor NOT_COUNTED"
    for name in sorted({*PRIVILEGED} - names):
        yield f"{name} is in PRIVILEGED, but is not installed"

    union: set[Path] = set()
    print_row("With privilege", *Size._fields)
    for program in (program for program in programs if program.name in PRIVILEGED):
        if not (sources := linked_sources(program)):
            yield f"{program.name} has no debug information that names a file of this tree"
        for library in forbidden_libraries(program):
            yield f"{program.name} holds privilege, and must not link {library}"
        print_row(program.name, *size_of(sources))
        union |= sources
    total = size_of(union)
    print_row("together", *total)
    print_row("budget", "", BUDGET)
    if total.lines > BUDGET:
        yield f"{total.lines} lines hold privilege, which is over the budget of {BUDGET}"


def checked_files() -> Iterator[Path]:
    for top in sorted(CHECKOUT.iterdir()):
        if top.name not in UNCHECKED_FOLDERS and not top.name.startswith("."):
            yield from sorted(top.rglob("*.[ch]"))


def included_files(source: Path) -> Iterator[tuple[int, Path]]:
    """Line numbers, and the project's files that those lines include."""
    for number, line in enumerate(lines_without_comments(source), 1):
        if match := INCLUDE.match(line):
            places = ((folder / match[1]).resolve() for folder in (source.parent, CHECKOUT))
            header = next(filter(Path.is_file, places), None)
            if header and header.is_relative_to(CHECKOUT):
                yield number, header.relative_to(CHECKOUT)


def folder_of(path: Path) -> str | None:
    return next((folder for folder in MAY_INCLUDE if path.is_relative_to(folder)), None)


def include_faults() -> Iterator[str]:
    for source in checked_files():
        name = source.relative_to(CHECKOUT)
        if not (folder := folder_of(name)):
            yield f"{name} is in no folder of MAY_INCLUDE"
            continue
        for number, header in included_files(source):
            if not any(map(header.is_relative_to, (folder, *MAY_INCLUDE[folder]))):
                yield f"{name}:{number}: {folder} must not include {header}"


def main(arguments: list[str]) -> int:
    if len(arguments) != 1:
        print(__doc__, file=sys.stderr)
        return 2
    with tempfile.TemporaryDirectory() as folder:
        try:
            faults = [*program_faults(install(arguments[0], folder))]
        except subprocess.CalledProcessError as error:
            faults = [f"{error.cmd[0]} failed; is all of {arguments[0]} built?"]
    faults += include_faults()
    sys.stdout.flush()
    for fault in faults:
        print(f"privilege: {fault}", file=sys.stderr)
    return 1 if faults else 0


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
