"""What an idle account costs, and what many accounts or many rules add to a command."""

import json
import statistics
import time
from argparse import Namespace
from collections.abc import Iterator

from bench import SHELL, Figure, Timed, keep_alive, ratio, time_together
from throwaway import Host

USUAL_RULES = 20
BASH = Timed(["/bin/bash", "-c", "true"], "person")

# Leaves out paddock-watch and its holder, which watch the whole host with or without accounts.
CENSUS = """
for pid in $(ps -eo pid=,comm= | awk '$2 ~ /^paddock/ && $2 !~ /watch|rounds/ { print $1 }'); do
    cat /proc/$pid/smaps_rollup /proc/$pid/task/*/status
done | awk '/^Pss:/ { kb += $2 } /ctxt_switches/ { n += $2 } END { print kb + 0, n + 0 }'
"""


def census(host: Host) -> tuple[float, int]:
    """Proportional memory in MiB, and context switches so far, of Paddock's processes."""
    kilobytes, switches = host.run(CENSUS).ok().split()
    return int(kilobytes) / 1024, int(switches)


def wake_ups(host: Host, seconds: float) -> float:
    time.sleep(min(seconds, 7))  # past the broker's one timer after a command
    before = census(host)[1]
    time.sleep(seconds)
    return (census(host)[1] - before) / seconds


def with_rules(host: Host, account: str, count: int) -> dict[str, object]:
    """A profile with that many hidden files, read-only files and domains."""
    host.add_account(account)
    host.run(f"touch ~/hidden{{1..{count}}} ~/work/fixed{{1..{count}}}", user=account).ok()
    numbers = range(1, count + 1)
    filesystem = {
        "denyRead": [f"~/hidden{n}" for n in numbers],
        "denyWrite": [f"~/work/fixed{n}" for n in numbers],
    }
    network = {"allowedDomains": [f"host{n}.example.com" for n in numbers]}
    sandbox = {"filesystem": filesystem, "network": network}
    return {"name": account, "accounts": [account], "sandbox": sandbox}


def command(account: str) -> Timed:
    return Timed(SHELL, account, f"/home/{account}/work")


def measure_rules(rounds: int) -> Iterator[Figure]:
    counts = {"usual": USUAL_RULES, "many": 10 * USUAL_RULES}
    with Host() as host:
        host.provision()
        profiles = [with_rules(host, account, count) for account, count in counts.items()]
        host.policy(json.dumps({"profiles": profiles}), "rules.json")
        for account in counts:
            keep_alive(host, account)
        times = time_together(host, {account: command(account) for account in counts}, rounds)
    name = f"Command with {3 * counts['many']} rules and domains / with {3 * USUAL_RULES}"
    yield ratio(name, times, "many", "usual", at_most=1.2)


def measure_accounts(rounds: int, count: int, pause: float) -> Iterator[Figure]:
    def cost() -> float:
        """Relative to bash, since the two sides are measured minutes apart."""
        times = time_together(host, {"ours": command("agent"), "bash": BASH}, rounds)
        return times["ours"] / times["bash"]

    with Host() as host:
        host.provision()
        empty = census(host)[0]
        host.shell("true").ok()
        yield Figure("Memory of the first idle account", census(host)[0] - empty, "", "MiB", 3)
        yield Figure("Wake-ups, idle account", wake_ups(host, pause), f"{pause} s", "a second", 0)
        keep_alive(host)
        yield Figure("Wake-ups, account with a sleeping job", wake_ups(host, pause), f"{pause} s",
                     "a second", 0)  # fmt: skip

        one, alone = census(host)[0], cost()
        for number in range(1, count):
            host.add_account(f"agent{number}")
            keep_alive(host, f"agent{number}")
        each = (census(host)[0] - one) / (count - 1)
        yield Figure("Memory of each further account", each, f"{count} accounts", "MiB", 4)
        crowded = cost()
        yield Figure(f"Command with {count} live accounts / with one", crowded / alone,
                     f"{crowded:.2f} / {alone:.2f} times plain bash", at_most=1.2)  # fmt: skip


def measure_file_work(rounds: int, count: int, files: int) -> Iterator[Figure]:
    """Two hosts take turns. Each has its own tmpfs for the homes, where an event weighs most."""
    scripts = {
        "in one folder": f"seq {files} | xargs touch",
        "100 to a folder": f"mkdir {{1..{files // 100}}} && echo {{1..{files // 100}}}/{{1..100}} | xargs touch",
    }
    with Host() as quiet, Host() as busy:
        hosts = {"alone": quiet.provision(), "beside": busy.provision()}
        for number in range(count):
            busy.add_account(f"agent{number}")
            keep_alive(busy, f"agent{number}")
        for where, script in scripts.items():
            work = Timed(["/bin/bash", "-c", f"mkdir d && cd d && {script}"], "person", "/home/person",
                         before=["rm", "-rf", "/home/person/d"])  # fmt: skip
            turns = [{k: time_together(host, {k: work}, 1)[k] for k, host in hosts.items()} for _ in range(rounds)]
            times = {k: statistics.median(turn[k] for turn in turns) for k in hosts}
            name = f"A person makes {files:,} files, {where}, beside {count} busy accounts / alone"
            yield ratio(name, times, "beside", "alone", at_most=1.2)


def measure(options: Namespace) -> Iterator[Figure]:
    rounds, accounts, pause = (3, 3, 0.2) if options.quick else (500, 200, 10)
    yield from measure_rules(rounds)
    yield from measure_accounts(rounds, accounts, pause)
    yield from measure_file_work(*((1, 2, 100) if options.quick else (15, 50, 30000)))
