"""The egress beside socat, relaying the same server on the host's loopback."""

from __future__ import annotations

import json
import statistics
from argparse import Namespace
from collections.abc import Iterator

from bench import Figure, keep_alive
from throwaway import SOURCE, Host, wait_for

LOAD = "/usr/local/bin/relay_load"
SERVER, SOCAT = 5001, 5002


def prepare(host: Host) -> str:
    """Gives the address that the server's name has inside."""
    host.run(f"cc -O2 -o {LOAD} {SOURCE}/tests/bench/relay_load.c").ok()
    host.run("echo 127.0.0.1 load.test >> /etc/hosts").ok()
    host.spawn([LOAD, "serve", SERVER])
    host.spawn(["socat", "-b", "65536", f"TCP-LISTEN:{SOCAT},fork,nodelay", f"TCP:127.0.0.1:{SERVER},nodelay"])
    wait_for(lambda: host.run(f"{LOAD} fetch 127.0.0.1 {SOCAT} 1 1").returncode == 0, "socat")
    network = {"allowedDomains": ["load.test", f"127.0.0.1:{SERVER}"]}
    host.policy(json.dumps({"sandbox": {"network": network}}), "network.json")
    keep_alive(host)
    return host.shell("getent ahostsv4 load.test").ok().split()[0]


def seconds(host: Host, address: str, work: str, rounds: int) -> dict[str, float]:
    """Each way's median. They take turns, so that noise falls on all alike."""
    ways = {
        "socat": (host.run, f"127.0.0.1 {SOCAT} {work}"),
        "CONNECT": (host.shell, f"127.0.0.1 3128 {work} load.test:{SERVER}"),
        "transparent": (host.shell, f"{address} {SERVER} {work}"),
    }
    times: dict[str, list[float]] = {name: [] for name in ways}
    for _ in range(rounds):
        for name, (run, arguments) in ways.items():
            times[name].append(float(run(f"{LOAD} fetch {arguments}").ok()))
    return {name: statistics.median(values) for name, values in times.items()}


def measure(options: Namespace) -> Iterator[Figure]:
    rounds, size, count = (1, 1 << 27, 200) if options.quick else (7, 1 << 30, 1000)
    with Host(["socat"]) as host:
        address = prepare(host.provision())
        for what, work, amount, unit, goal in (
            ("Tunnel throughput", f"{size} 1", size / 1e6, "MB/s", 1),
            ("New connections", f"1 {count}", count, "a second", None),
        ):
            rates = {name: amount / time for name, time in seconds(host, address, work, rounds).items()}
            for name in ("CONNECT", "transparent"):
                source = f"{rates[name]:,.0f} / {rates['socat']:,.0f} {unit}"
                ratio = rates[name] / rates["socat"]
                yield Figure(f"{what}, {name}, to `socat -b 65536`", ratio, source, at_least=goal)
        status = host.run("cat /proc/$(pgrep -x paddock-egress)/smaps_rollup").ok()
        kib = int(status.split("Pss:")[1].split()[0])
        yield Figure("Memory of an egress worker after that load", kib / 1024, "PSS", unit="MiB")
