"""Whether cost follows the work: large workspaces, matches that come and go, and the gap before a hide."""

from __future__ import annotations

import json
import statistics
import time
from collections.abc import Iterator
from typing import Any

from bench import SHELL, Figure, Timed, keep_alive, ratio, time_together
from throwaway import Host

RULE = json.dumps({"sandbox": {"filesystem": {"denyRead": ["**/.env"]}}})
MAKE_FOLDERS = """if True:
    import os, sys
    for folder in range(int(sys.argv[1])):
        os.makedirs(f"{folder // 500}/{folder % 500}")"""
# Prints the time of the first read that a rule refuses, for each path in turn.
POLL = """if True:
    import sys, time
    for path in sys.stdin:
        print(flush=True)
        while True:
            try: open(path.strip()).close()
            except FileNotFoundError: continue
            except PermissionError: break
        print(time.monotonic(), flush=True)"""
MAKE_MATCH = "import sys, time; open(sys.argv[1], 'w'); print(time.monotonic())"


def processor_share(host: Host, seconds: float) -> float:
    """Of the brokers and session processes, in percent of a core."""
    script = "for p in $(pgrep -x 'paddockd|paddock-session'); do cut -d' ' -f1 /proc/$p/schedstat; done"
    time.sleep(min(seconds, 7))
    before = sum(map(int, host.run(script).ok().split()))
    time.sleep(seconds)
    return (sum(map(int, host.run(script).ok().split())) - before) / 1e7 / seconds


def commands(**more: Any) -> dict[str, Timed]:
    return {name: Timed(SHELL, name, f"/home/{name}/work", **more) for name in ("large", "agent")}


def many_folders(host: Host, where: str, quick: bool) -> Iterator[Figure]:
    host.add_account("large")
    count = "5000" if quick else "250000"
    host.run(["python3", "-c", MAKE_FOLDERS, count], user="large", cwd="/home/large/work", timeout=600).ok()
    for name in commands():
        if "repository" in where:
            host.run("git init -q && chown -R person .git && chmod -R g+w .git", cwd=f"/home/{name}/work").ok()
        else:
            host.run("touch file", user=name, cwd=f"/home/{name}/work").ok()
            host.policy(RULE, "bench.json")
    start = time.monotonic()
    host.shell("true", "large", timeout=600).ok()
    yield Figure(f"First command with 250,000 folders {where}", time.monotonic() - start, unit="s")
    times = time_together(host, commands(before=["sleep", "2.5"]), 2 if quick else 15)
    yield ratio("Later ones, each after a pause / in an empty workspace", times, "large", "agent", at_most=1.2)
    seconds = 1 if quick else 10
    yield Figure("Processor time of both accounts, idle", processor_share(host, seconds), f"{seconds} s", "% of a core", at_most=0)
    for name in commands():
        keep_alive(host, name)
    times = time_together(host, commands(), 20 if quick else 500)
    yield ratio("A command beside a sleeping job / in an empty workspace", times, "large", "agent", at_most=1.2)
    yield Figure("Processor time of both with those jobs", processor_share(host, seconds), f"{seconds} s", "% of a core", at_most=2)


def passing_matches(host: Host, quick: bool) -> Iterator[Figure]:
    host.add_account("large")
    host.policy(RULE, "bench.json")
    for name in commands():
        host.run("touch file", user=name, cwd=f"/home/{name}/work").ok()
        keep_alive(host, name)
    count = "wc -l < /proc/$(pgrep -u large -x sleep)/mountinfo"
    before = int(host.run(count).ok())
    churn = "mkdir -p a/{1..1000}; touch a/{1..1000}/.env; paddock-sh -c '! cat a/1000/.env'; rm -r a"
    for _ in range(1 if quick else 50):
        host.run(["bash", "-ec", churn], user="large", cwd="/home/large/work", timeout=600).ok()
    times = time_together(host, commands(), 20 if quick else 500)
    yield ratio("Command after 50,000 matches have come and gone / with none", times, "large", "agent", at_most=1.2)
    yield Figure("Mounts that they leave in a running job", int(host.run(count).ok()) - before, at_most=0)


def gap(host: Host, rounds: int) -> Figure:
    poller = host.spawn(["paddock", "exec", "--", "python3", "-c", POLL], user="agent", cwd="/home/agent/work")
    gaps = []
    for number in range(rounds):
        host.run(f"mkdir {number}; sleep 0.5", user="agent", cwd="/home/agent/work").ok()
        poller.stdin.write(f"{number}/.env\n")
        poller.stdin.flush()
        poller.stdout.readline()
        made = host.run(["python3", "-c", MAKE_MATCH, f"{number}/.env"], user="agent", cwd="/home/agent/work").ok()
        gaps.append(1000 * (float(poller.stdout.readline()) - float(made)))
    return Figure("A job that polls can read a new match for", statistics.median(gaps), f"at most {max(gaps):.1f} ms", "ms")


def measure(options: Any) -> Iterator[Figure]:
    for where in ("under `**/.env`", "in a person's repository"):
        with Host() as host:
            yield from many_folders(host.provision(), where, options.quick)
    with Host() as host:
        yield from passing_matches(host.provision(), options.quick)
        yield gap(host, 3 if options.quick else 30)
