"""The broker under random requests. FUZZ_SECONDS makes each test run that long, from a random seed."""

import os
import random
import time

from files_support import HOME, WORK
from hostile_support import HIDDEN, HOSTILE, READ_ONLY, corrupt_planner, furnish, notes, script

SECONDS = float(os.environ.get("FUZZ_SECONDS", 0))
# Only the shell's own commands, since a random view may hide any program.
PROBE = f"""
for path in {" ".join(HIDDEN)}; do read -r line < $path && [ "$line" = secret ] && echo "read $path"; done
for path in {" ".join(READ_ONLY)}; do echo changed >> $path; done
echo changed > {WORK}/.git/hooks/pre-commit
"""


def seeds(count):
    end = time.monotonic() + SECONDS
    yield from range(0 if SECONDS else count)
    while time.monotonic() < end:
        yield random.getrandbits(32)


def broker(host):
    return host.run("pgrep -ox paddock-broker").ok()


def test_requests_of_a_planner(host):
    furnish(host)
    host.policy("approvalTimeout = 1;", "impatient.conf")  # a random verdict may ask for an approval
    corrupt_planner(host)
    ran = first = 0
    for seed in seeds(30):
        script(host, f"""
            import fuzz, random
            rng = random.Random({seed} + job.type)
            fuzz.as_planner(rng, 40)
            if is_ready(job):
                result = fuzz.random_verdict(rng)
        """)
        # The planner goes on while the probe runs, and may change or end its view.
        probe = host.shell(f"echo ran; for ((i = 0; i < {2000 if seed % 5 == 0 else 1}; i++)); do {PROBE} done 2>&-; true", cwd=WORK)
        assert probe.stdout in ("ran\n", "") and not notes(host), seed
        assert [host.read(path) for path in READ_ONLY] == ["# kept\n"] * len(READ_ONLY), seed
        assert not host.exists(f"{HOME}/missing"), seed
        assert broker(host) == (first := first or broker(host)), seed
        ran += probe.stdout == "ran\n"
    assert ran >= 10 and not host.records(account="person")
    print(ran, "probes ran")


def test_requests_of_an_account(host):
    host.shell("true").ok()
    first, answered = broker(host), 0
    for seed in seeds(2):
        answered += int(host.run(f"python3 -BS {HOSTILE}/fuzz.py {seed} 300", user="agent", cwd=WORK).ok())
        assert broker(host) == first, seed
    assert answered > 300 and "no answer from paddock-" not in host.output()
    assert not [record for record in host.records("refused") if "no answer from" in record["MESSAGE"]]
    assert host.shell("echo ran").ok() == "ran\n"
    print(answered, "requests were answered")
