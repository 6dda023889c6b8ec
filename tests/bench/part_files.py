"""What file rules cost: to build a view, and to check that a built one still holds."""

from __future__ import annotations

import json
from collections.abc import Iterator
from typing import Any

from bench import Figure, Timed, keep_alive, ratio, time_together
from throwaway import Host

RULES = 2000
TRUE = ["/usr/bin/paddock-sh", "-c", "true"]
MAKE_TREE = """if True:
    import os
    for folder in range(3000):
        os.makedirs(path := f"{folder // 100}/{folder % 100}")
        for file in range(100):
            os.mknod(f"{path}/{file}.c")"""


def set_rules(host: Host, **lists: list[str]) -> None:
    host.policy(json.dumps({"sandbox": {"filesystem": lists}}), "bench.json")


def many_rules(host: Host, rounds: int) -> Figure:
    work = "/home/agent/work"
    paths = [f"{work}/{number}" for number in range(RULES)]
    host.run(["mkdir", *paths], user="agent").ok()
    set_rules(host, denyWrite=paths)
    if host.shell(f"touch {paths[-1]}/a").returncode != 1:
        raise RuntimeError("the rules are not in force")
    binds = [word for path in paths for word in ("--ro-bind", path, path)]
    bwrap = ["/usr/bin/bwrap", "--ro-bind", "/", "/", "--bind", work, work, *binds, "true"]
    commands = {
        "paddock": Timed(TRUE, "agent", before=["paddock", "stop", "agent"]),
        "bwrap": Timed(bwrap),
    }
    times = time_together(host, commands, rounds)
    name = "First command under 2,000 rules, with no sandbox yet / bwrap with the same binds"
    return ratio(name, times, "paddock", "bwrap", at_most=0.03)


def many_files(host: Host, rounds: int) -> Figure:
    host.add_account("large")
    host.run(["python3", "-c", MAKE_TREE], user="large", cwd="/home/large/work", timeout=600).ok()
    set_rules(host, denyRead=[f"**/*.kind{number}" for number in range(15)])
    commands = {name: Timed(TRUE, name, f"/home/{name}/work") for name in ("large", "agent")}
    for name in commands:
        keep_alive(host, name)
    times = time_together(host, commands, rounds)
    name = "Warm command with 15 patterns: 300,000 files / an empty workspace"
    return ratio(name, times, "large", "agent", at_most=1.2)


def measure(options: Any) -> Iterator[Figure]:
    with Host() as host:
        yield many_rules(host.provision(), 1 if options.quick else 3)
    with Host() as host:
        yield many_files(host.provision(), 30 if options.quick else 500)
