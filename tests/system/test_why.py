"""`paddock why` agrees with what a real command can read and write."""

import itertools
import json
import random

import pytest
from files_support import HOME, WORK, inside, make_repository, outside, set_policy

FOLDERS = ["/".join(parts) for depth in (1, 2, 3)
           for parts in itertools.product(("work", "data"), *[("a", "b")] * (depth - 1))]  # fmt: skip
FILES = [f"{folder}/{name}" for folder in FOLDERS for name in ("x.key", "y.txt")]
LINKS = {"work/to-data": "../data/a", "data/to-work": "../work/b/x.key"}
PATTERNS = ["**/*.key", "*/a", "work/**/b", "data/*/y.txt", "work/[ab]/?.txt", "data/**/a/*"]
FIXED = ["work/.git/config", "work/.git/HEAD", "work/.mcp.json", "work/to-data/y.txt", ".bashrc",
         "data/to-work", ".netrc", "data/unreadable", "work/unwritable", "/etc/hosts",
         "/etc/shadow", "/etc/paddock/policy.conf", "/dev/null"]  # fmt: skip
NEW = [f"{folder}/new" for folder in (*FOLDERS, "work/.claude", "work/.git/hooks", ".", "/tmp")]

# Opens each path without changing it, and prints 0 where that works, as `why` does.
TRY = """if True:
    import os, sys
    for access, path in (line.split() for line in sys.stdin):
        try:
            os.close(os.open(path, os.O_RDONLY if access == "read" else os.O_WRONLY | os.O_CREAT))
            print(0)
        except OSError:
            print(1)"""
ASK = "while read -r access path; do paddock why --account agent $access $path > /dev/null; echo $?; done"


def random_lists(generator):
    choices = [*FOLDERS, *FOLDERS, *FILES, *PATTERNS, *PATTERNS, *LINKS, "", "work/a/missing"]
    return {
        key: [f"~/{path}" for path in generator.sample(choices, generator.randrange(4))]
        for key in ("allowWrite", "allowRead", "denyWrite", "denyRead")
    }


@pytest.mark.parametrize("seed", [*range(4), *(pytest.param(n, marks=pytest.mark.full) for n in range(4, 12))])
def test_why_agrees_with_a_real_command(host, seed):
    generator = random.Random(seed)
    make_repository(host)
    outside(host, f"mkdir -p {' '.join(FOLDERS)} .claude; touch {' '.join(FILES)} .netrc\n"
                  "install -m 0 /dev/null data/unreadable; install -m 444 /dev/null work/unwritable\n"
                  + "\n".join(f"ln -s {to} {link}" for link, to in LINKS.items()), HOME)  # fmt: skip
    unlocked = generator.choice([[], ["*"]])
    set_policy(host, filesystem=random_lists(generator), unlock={"user": unlocked},
               privateHome=seed % 4 == 3)  # fmt: skip
    user = {"sandbox": {"filesystem": random_lists(generator)}}
    host.write(f"{HOME}/.claude/settings.json", json.dumps(user), user="agent")

    def absolute(path):
        return path if path.startswith("/") else f"{HOME}/{path}"

    questions = [f"{access} {absolute(path)}" for path in (*FILES, *FIXED)
                 for access in ("read", "write") if (access, path) != ("read", "work/.mcp.json")]
    questions += [f"write {absolute(path)}" for path in NEW]
    text = "\n".join(questions) + "\n"
    answers = host.run(ASK, input=text, cwd="/").ok().split()
    facts = inside(host, f"python3 -ISc '{TRY}'", cwd="/", input=text).split()
    assert dict(zip(questions, answers, strict=True)) == dict(zip(questions, facts, strict=True))
    assert {"0", "1"} == set(facts)


def test_why_names_the_rule_and_changes_nothing(host):
    outside(host, "touch file")
    set_policy(host, filesystem={"denyRead": ["**/.env"]})

    def why(access, path):
        return json.loads(host.run(f"paddock why --json --account agent {access} {path}").stdout)

    verdict = why("read", f"{WORK}/not/yet/.env")
    assert (verdict["allowed"], verdict["rule"]) == (False, "**/.env")
    assert verdict["source"] == "/etc/paddock/policy.d/test.json"
    assert "protected" in why("write", f"{WORK}/.claude/settings.json")["reason"]
    assert outside(host, "ls -A") == "file\n"
