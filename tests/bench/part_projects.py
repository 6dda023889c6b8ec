"""What it costs to keep the rules of many projects in force while jobs sleep in them."""

import os
import time
from argparse import Namespace
from collections.abc import Iterator

from bench import SHELL, Figure, Timed, keep_alive, ratio, time_together
from throwaway import Host

HIDE_ENV = 'sandbox = { filesystem = { denyRead = ["**/.env"]; }; };'

# Each project has a rule, and so a view, of its own.
PROJECT = """mkdir .claude; touch private$n
    echo '{"sandbox": {"filesystem": {"denyRead": ["'$PWD/private$n'"]}}}' > .claude/settings.json"""
REPOSITORY = "git init -q; mkdir src docs; touch .env src/main.c"

# Fields 14 to 17 of stat: the time of a process, and of the children that it has waited for.
TICKS = """
for pid in $(pgrep ^paddock); do cat /proc/$pid/stat; done | awk '{ n += $14 + $15 + $16 + $17 } END { print n }'
"""


def percent_of_a_core(host: Host, seconds: float) -> float:
    time.sleep(seconds / 4)
    before, start = int(host.run(TICKS).ok()), time.monotonic()
    time.sleep(seconds)
    used = (int(host.run(TICKS).ok()) - before) / os.sysconf("SC_CLK_TCK")
    return 100 * used / (time.monotonic() - start)


def fill(host: Host, account: str, recipe: str, count: int) -> None:
    script = f"set -e; for n in $(seq {count}); do mkdir ~/work/$n; cd ~/work/$n; {recipe}\ndone"
    host.run(script, user=account, timeout=600).ok()
    for number in range(1, count + 1):
        keep_alive(host, account, cwd=f"/home/{account}/work/{number}", timeout=600)


def measure_one(what: str, recipe: str, policy: str, count: int, options: Namespace) -> Iterator[Figure]:
    rounds, seconds = (3, 0.2) if options.quick else (25, 20)
    with Host() as host:
        host.provision()
        if policy:
            host.policy(policy, "bench.conf")
        fill(host, "agent", recipe, count)
        yield Figure(f"Processor time with jobs asleep in {count} {what}", percent_of_a_core(host, seconds),
                     f"{seconds} s", "% of a core", at_most=2)  # fmt: skip
        host.add_account("single")
        fill(host, "single", recipe, 1)
        commands = {name: Timed(SHELL, name, f"/home/{name}/work/1") for name in ("agent", "single")}
        times = time_together(host, commands, rounds)
    yield ratio(f"Command with those {count} {what} / with one", times, "agent", "single", at_most=1.2)


def measure(options: Namespace) -> Iterator[Figure]:
    yield from measure_one("projects", PROJECT, "", 3 if options.quick else 256, options)
    yield from measure_one("repositories", REPOSITORY, HIDE_ENV, 3 if options.quick else 300, options)
