"""The cache of clang-tidy's results, on a project of one file."""

import json
import os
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
