"""Runs inside the host: reads the job of bench.time_together() and prints each round's times."""

import json
import os
import pwd
import random
import subprocess
import sys
import time
from typing import Any


def time_once(command: dict[str, Any]) -> float:
    """A child takes on the user's IDs first, so that only the command itself is on the clock."""
    if command["before"]:
        subprocess.run(command["before"], check=True, stdout=subprocess.DEVNULL)
    reader, writer = os.pipe()
    if os.fork() == 0:
        user = pwd.getpwnam(command["user"])
        os.initgroups(user.pw_name, user.pw_gid)
        os.setgid(user.pw_gid)
        os.setuid(user.pw_uid)
        os.chdir(command["cwd"])
        environment = {**os.environ, "HOME": user.pw_dir, "USER": user.pw_name, **command["env"]}
        quiet = [(os.POSIX_SPAWN_OPEN, fd, "/dev/null", os.O_RDWR, 0) for fd in (0, 1)]
        # The first turn takes the page faults that follow a fork.
        for argv in (["/bin/true"], command["argv"]):
            start = time.perf_counter()
            status = os.waitpid(os.posix_spawn(argv[0], argv, environment, file_actions=quiet), 0)[1]
            elapsed = time.perf_counter() - start
        os.write(writer, str(elapsed * 1000).encode())
        os._exit(status != 0)
    os.close(writer)
    if os.wait()[1] != 0:
        sys.exit(f"failed: {command['argv']}")
    with open(reader) as result:
        return float(result.read())


def main() -> None:
    job = json.load(sys.stdin)
    times: dict[str, list[float]] = {name: [] for name in job["commands"]}
    order = random.Random(1)
    for _ in range(job["rounds"]):
        for name in order.sample(list(times), len(times)):
            times[name].append(time_once(job["commands"][name]))
    json.dump(times, sys.stdout)


if __name__ == "__main__":
    main()
