"""tests/privilege.py, on a small project that has this one's programs and folders."""

import re
import shutil
import subprocess

import pytest
from privilege import BUDGET, PRIVILEGED
from throwaway import CHECKOUT

# Every program links main.c and shared.c. Nothing calls unused.c, so the linker leaves it out.
FILES = {
    "agent/root/main.c": '#include "agent/lib/shared.h"\nint main(void) { return shared(); }\n',
    "agent/lib/shared.h": "int shared(void);\n",
    "agent/lib/shared.c": "int shared(void) { return 0; }\n",
    "agent/lib/unused.c": "int unused(void) { return 0; }\n",
    "managed/keys.h": '#include "agent/lib/shared.h"\n',
    "CMakeLists.txt": f"""cmake_minimum_required(VERSION 3.20)
        project(small C)
        include_directories(.)
        add_compile_options(-g)
        add_library(lib STATIC agent/lib/shared.c agent/lib/unused.c)
        function(program name)
            add_executable(${{name}} agent/root/main.c)
            target_link_libraries(${{name}} lib -Wl,--no-as-needed)
            install(TARGETS ${{name}})
        endfunction()
        foreach(name {" ".join(PRIVILEGED)})
            program(${{name}})
        endforeach()
        """,
}
LINKED_LINES = 3


@pytest.fixture(scope="module")
def project(tmp_path_factory):
    folder = tmp_path_factory.mktemp("project")
    (folder / "tests").mkdir()
    shutil.copy(CHECKOUT / "tests/privilege.py", folder / "tests")
    return folder


@pytest.fixture
def check(project):
    """Builds the project with a text added to one file. Gives the total, and the faults."""

    def run(changed="CMakeLists.txt", added=""):
        for folder in ("agent", "managed", "shell"):
            shutil.rmtree(project / folder, ignore_errors=True)
        for name, text in {**FILES, changed: FILES.get(changed, "") + added}.items():
            (project / name).parent.mkdir(parents=True, exist_ok=True)
            (project / name).write_text(text)
        subprocess.run("cmake -G Ninja -B build && cmake --build build", shell=True, cwd=project, check=True)
        argv = ["/usr/bin/python3", "tests/privilege.py", "build"]
        result = subprocess.run(argv, cwd=project, capture_output=True, text=True)
        faults = [line.removeprefix("privilege: ") for line in result.stderr.splitlines()]
        assert result.returncode == (1 if faults else 0)
        return int(re.search(r"^together +\d+ +(\d+)", result.stdout, re.M)[1]), faults

    return run


def test_a_linked_file_counts_once_and_an_unlinked_one_not_at_all(check):
    assert check() == (LINKED_LINES, [])


def test_one_line_over_the_budget_fails(check):
    room = "\n" * (BUDGET - LINKED_LINES)
    assert check("agent/lib/shared.c", room) == (BUDGET, [])
    fault = f"{BUDGET + 1} lines hold privilege, which is over the budget of {BUDGET}"
    assert check("agent/lib/shared.c", room + "\n") == (BUDGET + 1, [fault])


@pytest.mark.parametrize(
    "linked, refused",
    [("config", ["libconfig"]), ("pcre2-8", ["libpcre2"]), ("ssl", ["libcrypto", "libssl"]), ("m", [])],
)
def test_a_forbidden_library_fails(check, linked, refused):
    faults = check(added=f"target_link_libraries(pam_paddock.so {linked})")[1]
    assert faults == [f"pam_paddock.so holds privilege, and must not link {name}" for name in refused]


@pytest.mark.parametrize("spelling", ['"managed/keys.h"', "<managed/keys.h>", '"../managed/keys.h"'])
def test_an_include_that_points_the_wrong_way_fails(check, spelling):
    text = f'/*\n#include {spelling}\n*/\n#include "agent/lib/shared.h"\n#include {spelling}\n'
    assert check("shell/main.c", text)[1] == ["shell/main.c:5: shell must not include managed/keys.h"]


@pytest.mark.parametrize(
    "changed, added, fault",
    [("agent/new/a.c", "", "agent/new/a.c is in no folder of MAY_INCLUDE"),
     ("CMakeLists.txt", "program(new)", "new is installed, but is in neither PRIVILEGED nor NOT_COUNTED"),
     ("CMakeLists.txt", "target_link_options(paddockd PRIVATE -s)",
      "paddockd has no debug information that names a file of this tree")],
)  # fmt: skip
def test_what_cannot_be_checked_fails(check, changed, added, fault):
    assert check(changed, added)[1] == [fault]
