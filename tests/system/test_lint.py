"""The cache of clang-tidy's results and the search for circles, on very small projects."""

import json
import os
import re
import shutil
import subprocess

import pytest
from throwaway import CHECKOUT

HEADER = "#define TWICE(x) x * 2 // NOLINT\n#ifdef MORE\n#define THRICE(x) x * 3\n#endif\n"
SETTINGS = "Checks: -*,bugprone-macro-parentheses\nWarningsAsErrors: '*'\nHeaderFilterRegex: .*\n"


def make_clone(folder):
    (folder / "tests").mkdir(parents=True)
    shutil.copy(CHECKOUT / "tests/tidy.py", folder / "tests")
    command = f"cc -I'{folder}' -DNOTHING -o a.o -c '{folder}/a.c'"
    database = [{"directory": str(folder), "file": f"{folder}/a.c", "command": command}]
    files = {"a.c": "#include <a.h>\nint _Name;\n", "a.h": HEADER, ".clang-tidy": SETTINGS,
             "compile_commands.json": json.dumps(database)}  # fmt: skip
    for name, text in files.items():
        (folder / name).write_text(text)
    return folder


@pytest.fixture
def tidy(tmp_path):
    """Gives the status, and whether clang-tidy looked at the file."""
    spy, looked = tmp_path / "clang-tidy", tmp_path / "looked"
    spy.write_text(f'#!/bin/sh\n[ "$1" = --version ] || touch {looked}\nexec {shutil.which("clang-tidy")} "$@"\n')
    spy.chmod(0o755)

    def run(clone, cache=tmp_path / "cache"):
        looked.unlink(missing_ok=True)
        env = {**os.environ, "PATH": f"{tmp_path}:{os.environ['PATH']}", "PADDOCK_LINT_CACHE": cache}
        result = subprocess.run(["/usr/bin/python3", "tests/tidy.py", ".", "a.c"], cwd=clone, env=env)
        return result.returncode, looked.exists()

    return run


def test_another_clone_uses_a_clean_result(tidy, tmp_path):
    assert tidy(make_clone(tmp_path / "one")) == (0, True)
    assert tidy(make_clone(tmp_path / "another one")) == (0, False)


@pytest.mark.parametrize(
    "name, old, new",
    [("a.c", "int _Name;", "#define HALF(x) x / 2"), ("a.h", "NOLINT", ""), ("a.c", "a.h", "gone.h"),
     ("compile_commands.json", "NOTHING", "MORE"), (".clang-tidy", "macro-parentheses", "*")],
)  # fmt: skip
def test_a_change_that_brings_a_finding_fails_every_time(tidy, tmp_path, name, old, new):
    clone = make_clone(tmp_path / "one")
    assert tidy(clone) == (0, True)
    (clone / name).write_text((clone / name).read_text().replace(old, new))
    assert [tidy(clone), tidy(clone)] == [(1, True), (1, True)]


def test_a_cache_that_cannot_be_written_is_no_error(tidy, tmp_path):
    assert tidy(make_clone(tmp_path / "one"), cache="/dev/null/cache") == (0, True)


# A header that two files share, and a pair that includes itself. Nothing points back.
LAYERS = {
    "top.c": '#include "agent/shared.h"\nint top(void) { return middle(); }\n',
    "middle.c": '#include "agent/low.h"\n#include "agent/shared.h"\nint middle(void) { return low(); }\n',
    "shared.h": "int top(void);\nint middle(void);\nextern int level;\n",
    "low.c": '#include "low.h"\nint low(void) { return 0; }\n',
    "low.h": '#pragma once\n/*\n#include "agent/middle.h"\n*/\nint low(void);\n',
    "middle.h": "",
}


def find_circles(folder, added):
    """Gives the status, and the units of each circle."""
    for part in ("agent", "build", "tests"):
        (folder / part).mkdir()
    shutil.copy(CHECKOUT / "tests/includes.py", folder / "tests")
    files = {name: LAYERS.get(name, "") + added.get(name, "") for name in LAYERS | added}
    for name, text in files.items():
        (folder / "agent" / name).write_text(text)
    database = [{"directory": f"{folder}/build", "file": f"../agent/{name}", "command": f"cc -I.. -o {name}.o -c ../agent/{name}"}
                for name in files if name.endswith(".c")]  # fmt: skip
    (folder / "build/compile_commands.json").write_text(json.dumps(database))
    for entry in database:
        subprocess.run(entry["command"].split(), cwd=entry["directory"], check=True)
    result = subprocess.run(["/usr/bin/python3", "tests/includes.py", "build"], cwd=folder, capture_output=True, text=True)
    return result.returncode, re.findall(r"a circle of \d+: (.*)", result.stderr.replace("agent/", ""))


@pytest.mark.parametrize(
    "added, circles",
    [({}, []),
     ({"low.c": '#include "agent/middle.h"\n'}, ["low middle"]),
     ({"low.h": '#include "middle.h"\n'}, ["low middle"]),
     ({"middle.c": "int up(void) { return top(); }\n"}, ["middle top"]),
     ({"top.c": "int level = 1;\n", "low.c": '#include "shared.h"\nint up(void) { return level; }\n'}, ["low middle top"]),
     ({"a.h": '#include "b.h"\n', "b.h": '#include "c.h"\n', "c.h": "# include <agent/a.h>\n"}, ["a b c"])],
)  # fmt: skip
def test_each_kind_of_circle_is_found(tmp_path, added, circles):
    assert find_circles(tmp_path, added) == (1 if circles else 0, circles)


def test_the_search_for_circles_fails_without_a_whole_build(tmp_path):
    assert find_circles(tmp_path, {}) == (0, [])
    (tmp_path / "build/low.c.o").unlink()
    assert subprocess.run(["/usr/bin/python3", "tests/includes.py", "build"], cwd=tmp_path).returncode == 1
