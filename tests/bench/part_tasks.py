"""What it costs to start a task, to work in it, to read and apply it, and to leave it idle."""

import time
from argparse import Namespace
from collections.abc import Iterator

from bench import Figure, Timed, keep_alive, ratio, time_together
from part_commands import BWRAP, TRUE
from part_scale import census, wake_ups
from throwaway import SOURCE, Host

TASK = ["/usr/bin/paddock", "task"]
PODMAN = "/usr/bin/podman --root=/home/podman --cgroup-manager=cgroupfs --events-backend=none --runtime=crun run --rm".split()
CONTAINER = [*PODMAN, *"--network=none --cgroups=disabled --ulimit=host --rootfs /home/image:O /busybox true".split()]
PEER_PACKAGES = ["busybox-static", "crun", "podman"]
CHANGE = "for n in {1..100}; do date +%N > changed$n; done"


def in_task(account: str, *argv: str, before: str = "true") -> Timed:
    """Each round finds no task. The pause lets the last one's files be deleted."""
    script = f"""for name in $(ls /var/lib/paddock/tasks/*.{account} 2> /dev/null); do
        paddock task discard --account {account} $name; done; {before}; sleep 0.1"""
    return Timed([*TASK, *argv], account, f"/home/{account}/work", ["bash", "-c", script])


def measure_start(host: Host, rounds: int, files: int, peers: bool) -> Iterator[Figure]:
    """Each has a new name, so that no earlier broker serves it."""
    commands = {name: in_task(name, "run", "--", *TRUE) for name in ("agent", "large")}
    commands["bwrap"] = Timed([*BWRAP, *TRUE], "person")
    if peers and host.run(["bash", "-c", 'mkdir /home/image && cp /bin/busybox /home/image && "$@"', "-", *CONTAINER]).returncode == 0:
        commands["podman"] = Timed(CONTAINER)
    times = time_together(host, commands, rounds)
    yield ratio("A new task / bare bwrap", times, "agent", "bwrap", at_most=5)
    yield ratio(f"A new task, with {files:,} files in the workspace / with none", times, "large", "agent", at_most=1.1)
    if "podman" in times:
        yield ratio("`podman run` / bare bwrap", times, "podman", "bwrap")


def measure_review(host: Host, rounds: int, files: int) -> Iterator[Figure]:
    change = "paddock task run --account {0} --cwd /home/{0}/work --name t -- bash -c '{1}'"
    for verb in ("diff", "apply"):
        commands = {name: in_task(name, verb, "t", before=change.format(name, CHANGE)) for name in ("agent", "large")}
        name = f"`task {verb}` of 100 files, among {files:,} / among none"
        yield ratio(name, time_together(host, commands, rounds), "large", "agent", at_most=1.2)


def measure_idle(host: Host, count: int, pause: float) -> Iterator[Figure]:
    host.shell("true").ok()
    time.sleep(pause)
    before = census(host)[0]
    for number in range(count):
        host.run([*TASK, "run", "--name", f"idle{number}", "true"], user="agent").ok()
    time.sleep(pause)  # until the last task's broker has ended
    rate = wake_ups(host, pause)
    yield Figure("Memory of an idle task", (census(host)[0] - before) / count, f"{count} tasks", "MiB", 3)
    yield Figure("Wake-ups, idle tasks", rate, f"{pause} s", "a second", 0)


def measure_build(host: Host, target: str, rounds: int) -> Figure:
    script = f"rm -rf out && cmake -G Ninja -S {SOURCE} -B out && cmake --build out -t {target}"
    commands = {
        "inside": in_task("agent", "run", "--name", "t", "--", "bash", "-c", script),
        "outside": Timed(["/bin/bash", "-c", script], "person", "/home/person"),
    }
    return ratio("Building Paddock in a task / outside", time_together(host, commands, rounds), "inside", "outside", at_most=1.1)


def measure(options: Namespace) -> Iterator[Figure]:
    rounds, files = (2, 1000) if options.quick else (40, 300_000)
    with Host(PEER_PACKAGES if options.peers else []) as host:
        host.provision()
        yield from measure_idle(host, *((2, 0.2) if options.quick else (50, 10)))
        host.add_account("large")
        fill = f"for n in project/{{1..{files // 1000}}}/{{1..10}}; do mkdir -p $n; touch $n/{{1..100}}; done"
        host.run(fill, user="large", cwd="/home/large/work", timeout=600).ok()
        for account in ("agent", "large"):
            keep_alive(host, account)
        yield from measure_start(host, rounds, files, options.peers)
        yield from measure_review(host, rounds, files)
        yield measure_build(host, *(("lib", 1) if options.quick else ("all", 5)))
