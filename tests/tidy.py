"""Runs clang-tidy on each file that it has not found clean before: tidy.py BUILD FILE...

A clean result is an empty file in CACHE, named by a digest of all that the result depends on. The
checkout's path is left out of the digest, so that clones share results.
"""

import contextlib
import functools
import hashlib
import json
import os
import re
import shlex
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

CHECKOUT = Path(__file__).resolve().parents[1]
CACHE = Path(os.environ.get("PADDOCK_LINT_CACHE", "/var/cache/paddock-lint"))


@functools.cache
def tool_version() -> str:
    text = subprocess.check_output(["clang-tidy", "--version"], text=True)
    return re.sub(r"Host CPU:.*", "", text)


def contents(paths: list[Path]) -> list[tuple[str, str]]:
    return [(str(path), hashlib.sha256(path.read_bytes()).hexdigest()) for path in paths]


@functools.cache
def inputs(command: str, directory: str) -> tuple[list[str], list[Path]]:
    """The flags of one compilation, and every file that it reads."""
    flags = shlex.split(command)[1:]
    del flags[flags.index("-o") : flags.index("-o") + 2]
    rule = subprocess.run(["clang", *flags, "-w", "-M"], cwd=directory, check=True,
                          capture_output=True, text=True).stdout  # fmt: skip
    names = shlex.split(rule.replace("\\\n", " "))[1:]
    return flags, [Path(directory, name) for name in names]


def result_file(source: Path, database: list[dict[str, str]]) -> Path | None:
    """None for a file that the build does not know, or cannot preprocess."""
    entries = [entry for entry in database if Path(entry["file"]).resolve() == source]
    if not entries:
        return None
    try:
        found = [inputs(entry["command"], entry["directory"]) for entry in entries]
        compilations = [(flags, contents(paths)) for flags, paths in found]
    except (subprocess.CalledProcessError, FileNotFoundError):
        return None
    settings = [folder / ".clang-tidy" for folder in source.parents if folder.is_relative_to(CHECKOUT)]
    key = [tool_version(), contents([Path(__file__).resolve(), *filter(Path.exists, settings)]), compilations]
    text = json.dumps(key, ensure_ascii=False).replace(str(CHECKOUT), "")
    return CACHE / hashlib.sha256(text.encode()).hexdigest()


def is_clean(build: str, database: list[dict[str, str]], name: str) -> bool:
    source = Path(name).resolve()
    known = result_file(source, database)
    if known and os.path.exists(known):
        return True
    run = subprocess.run(["clang-tidy", "--quiet", "-p", build, name], text=True,
                         stdout=subprocess.PIPE, stderr=subprocess.STDOUT)  # fmt: skip
    report = re.sub(r"(?m)^\d+ warnings? generated\.\n", "", run.stdout)
    print(report, end="", flush=True)
    # The file may have been edited meanwhile. Only root can usually write the cache.
    if run.returncode == 0 and not report and known and known == result_file(source, database):
        with contextlib.suppress(OSError):
            CACHE.mkdir(parents=True, exist_ok=True)
            known.touch()
    return run.returncode == 0


def main(build: str, *names: str) -> int:
    database = json.loads(Path(build, "compile_commands.json").read_text())
    with ThreadPoolExecutor(len(os.sched_getaffinity(0))) as pool:
        results = list(pool.map(functools.partial(is_clean, build, database), names))
    return 0 if all(results) else 1


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:]))
