"""100,000 programs under real systemd, with journald's default settings and its worst days."""

import subprocess
import time

import pytest
from record_support import verify
from throwaway import CHECKOUT, SOURCE, Host, wait_for
from throwaway.booted import Booted, image_for

ACCOUNTS = [f"agent{n}" for n in range(8)]
JOURNAL = "/var/log/journal"

# Prints how many different programs of the load are on record, and how many records they have.
COUNT = """paddock audit --json --event exec | grep -o '"PADDOCK_ARGV":"/bin/true load [^"]*' |
    sort | uniq -c | awk '{ records += $1 } END { print NR, records }'"""


@pytest.fixture
def system():
    subprocess.run([CHECKOUT / "packaging/build", "deb"], check=True, capture_output=True)
    deb = max((CHECKOUT / "build/packages").glob("paddock_*.deb"), key=lambda path: path.stat().st_mtime)
    with Host(["ansible-core", "systemd-container", "systemd-journal-remote"]) as host:
        system = Booted(host, image_for(deb), "one", 2201)
        host.run(["cp", f"{SOURCE}/build/packages/{deb.name}", f"{system.root}/root/paddock.deb"]).ok()
        system.run(f"""set -e; mount --mkdir -t tmpfs -o size=3g none {JOURNAL}
            systemctl restart systemd-journald; journalctl --flush
            dpkg --install /root/paddock.deb""").ok()  # fmt: skip
        for account in ACCOUNTS:
            system.add_account(account)
            system.run(["paddock", "enroll", account]).ok()
        yield system


def load(system, first, last, faults):
    """Each account starts those programs. The faults are spread over the run, by its progress."""

    def progress():
        return int(system.run("cat /home/*/work/ran | wc -l").stdout) / len(ACCOUNTS)

    loop = f"for n in {{{first}..{last}}}; do /bin/true load $USER $n && echo >> ran || exit; done"
    began = time.monotonic()
    jobs = [system.host.spawn(["ssh", f"{account}@{system.name}", loop]) for account in ACCOUNTS]
    for index, fault in enumerate(faults, 1):
        due = first + (last - first) * index / (len(faults) + 2)
        wait_for(lambda: time.sleep(0.3) or progress() >= due, "the load to go on", 600)
        system.run(fault, timeout=120).ok()
    for job in jobs:
        job.result(timeout=900).ok()
    assert progress() == last
    report = verify(system)
    programs, records = map(int, system.run(COUNT, timeout=300).ok().split())
    in_file = system.run("cat /var/log/paddock/audit.jsonl | wc -l").stdout.strip()
    counted = report["missing"] + sum(boot["before"] for boot in report["boots"])
    print(f"{last * len(ACCOUNTS)} ran; {programs} on record; {counted} counted as gone; "
          f"{in_file} lines in the fallback file; {time.monotonic() - began:.0f} s")  # fmt: skip
    assert programs == records and report["unreadable"] == 0
    return programs, counted


@pytest.mark.full
def test_eight_accounts_start_100000_programs(system):
    def signal(name):
        return f"systemctl kill --signal={name} systemd-journald"

    assert load(system, 1, 5625, []) == (45000, 0)
    assert system.run("journalctl --grep Suppressed --quiet").stdout == ""

    pause = f"{signal('STOP')} && sleep 4 && "
    faults = ["systemctl restart systemd-journald", pause + signal("CONT"), pause + signal("KILL")]
    assert load(system, 5626, 9375, faults) == (75000, 0)

    # To make room journald deletes its oldest files, so from here on records may be only counted.
    used = f"$(df --output=used {JOURNAL} | tail -1)"
    faults = [f"mount -o remount,size={used}k {JOURNAL}; journalctl --rotate; sleep 4",
              f"cat /dev/zero > {JOURNAL}/filler; sleep 4", f"rm {JOURNAL}/filler"]  # fmt: skip
    programs, counted = load(system, 9376, 12500, faults)
    assert 0 < programs <= 100000 <= programs + counted
