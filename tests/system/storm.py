"""Runs inside a host: storm.py COMMANDS VICTIM...

32 callers run numbered commands as "agent", while processes with the victims' names get SIGKILL at
random moments. It goes on past COMMANDS, up to twice as many, until each victim has been hit. Prints
{"statuses": [...], "kills": {name: count}}; a status of null is a hang.
"""

import contextlib
import json
import os
import random
import signal
import subprocess
import sys
import threading
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

AS_AGENT = ["setpriv", "--reuid=agent", "--regid=agent", "--init-groups"]

# The connection to the proxy is what starts an egress worker.
COMMAND = "echo {} >> ~agent/work/ran; true < /dev/tcp/127.0.0.1/3128; ! true > ~agent/escaped"


def call(number):
    try:
        return subprocess.run(
            [*AS_AGENT, "paddock-sh", "-c", COMMAND.format(number)],
            stdin=subprocess.DEVNULL, capture_output=True, timeout=60,
        ).returncode  # fmt: skip
    except subprocess.TimeoutExpired:
        return None


def kill_one(name):
    """The oldest: a child bears its parent's name for a moment."""
    for pid in filter(str.isdigit, os.listdir("/proc")):
        with contextlib.suppress(OSError):
            if Path("/proc", pid, "comm").read_text() == f"{name}\n":
                os.kill(int(pid), signal.SIGKILL)
                return True
    return False


def kill_at_random(victims, done, kills):
    """bwrap lives only while a sandbox is being built, so the old sandbox has to go first."""
    os.setpriority(os.PRIO_PROCESS, 0, -10)
    generator = random.Random(8)
    while not done.wait(generator.uniform(0.1, 0.6)):
        name = generator.choice(victims)
        if name == "bwrap":
            kill_one("paddock-init")
        deadline = time.monotonic() + 0.5
        while time.monotonic() < deadline:
            if kill_one(name):
                kills[name] += 1
                break


def supervise(done):
    """As Restart=always does."""
    while not done.is_set():
        daemon = subprocess.Popen(["paddockd"], stdin=subprocess.DEVNULL, stdout=sys.stderr)
        while daemon.poll() is None and not done.is_set():
            time.sleep(0.005)
    daemon.terminate()
    daemon.wait()


def main(count, *victims):
    done, kills = threading.Event(), Counter()
    threads = [
        threading.Thread(target=supervise, args=(done,)),
        threading.Thread(target=kill_at_random, args=(victims, done, kills)),
    ]
    for thread in threads:
        thread.start()
    with ThreadPoolExecutor(32) as callers:
        statuses = list(callers.map(call, range(count)))
        while set(kills) != set(victims) and len(statuses) < 2 * count:
            statuses += callers.map(call, range(len(statuses), len(statuses) + 200))
    done.set()
    for thread in threads:
        thread.join()
    print(json.dumps({"statuses": statuses, "kills": kills}), flush=True)


if __name__ == "__main__":
    main(int(sys.argv[1]), *sys.argv[2:])
