"""What the benchmark's parts share."""

from __future__ import annotations

import json
import statistics
from dataclasses import asdict, dataclass, field
from typing import Any

from throwaway import SOURCE, Host

SHELL = ["/usr/bin/paddock-sh", "-c", "true"]


@dataclass
class Figure:
    """One row of the report."""

    name: str
    value: float
    source: str = ""
    unit: str = ""
    at_most: float | None = None
    at_least: float | None = None

    def __str__(self) -> str:
        goal = ""
        if self.at_most is not None:
            goal = f"at most {self.at_most:g}" + (", missed" if self.value > self.at_most else "")
        if self.at_least is not None:
            goal = f"at least {self.at_least:g}" + (", missed" if self.value < self.at_least else "")
        value = f"{self.value:.0f}" if self.value >= 100 else f"{self.value:.3g}"
        return f"| {self.name} | {value}{self.unit and ' '}{self.unit} | {goal} | {self.source} |"


@dataclass
class Timed:
    """A command to time. `before` is run as root before each round, and is not timed."""

    argv: list[str]
    user: str = "root"
    cwd: str = "/"
    before: list[str] = field(default_factory=list)
    env: dict[str, str] = field(default_factory=dict)


def time_together(host: Host, commands: dict[str, Timed], rounds: int) -> dict[str, float]:
    """Each command's median in milliseconds. They take turns, so that noise falls on all alike."""
    job = json.dumps({"rounds": rounds, "commands": {k: asdict(v) for k, v in commands.items()}})
    timer = ["python3", "-IS", f"{SOURCE}/tests/bench/timer.py"]
    times = json.loads(host.run(timer, input=job, timeout=3600).ok())
    return {name: statistics.median(values) for name, values in times.items()}


def ratio(name: str, times: dict[str, float], ours: str, theirs: str, **goal: Any) -> Figure:
    source = f"{times[ours]:,.1f} ms / {times[theirs]:,.1f} ms"
    return Figure(name, times[ours] / times[theirs], source, **goal)


def keep_alive(host: Host, account: str = "agent", **options: Any) -> None:
    """Give the account a live sandbox with one sleeping process."""
    host.shell("nohup sleep infinity &> /dev/null < /dev/null &", account, **options).ok()


def inside_over_outside(host: Host, name: str, script: str, rounds: int, **goal: Any) -> Figure:
    """A script on the agent's live sandbox, over the same script as an ordinary account."""
    keep_alive(host)
    commands = {
        "inside": Timed(["/usr/bin/paddock-sh", "-c", script], "agent", "/home/agent/work"),
        "outside": Timed(["/bin/bash", "-c", script], "person", "/home/person"),
    }
    return ratio(name, time_together(host, commands, rounds), "inside", "outside", **goal)
