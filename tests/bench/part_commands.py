"""What a command and a login cost, beside plain bash and other sandboxes."""

import shutil
import subprocess
from argparse import Namespace
from collections.abc import Iterator

from bench import SHELL, Figure, Timed, keep_alive, ratio, time_together
from throwaway import CHECKOUT, SOURCE, Host

TRUE = ["/bin/bash", "-c", "true"]
BWRAP = "/usr/bin/bwrap --ro-bind / / --dev /dev --proc /proc --unshare-all".split()
FIREJAIL = "/usr/bin/firejail --quiet --noprofile --net=none".split()
NO_EXEC_RECORDS = 'profiles = ( { name = "quiet"; accounts = ["quiet"]; auditExec = false; } );'
PEER_PACKAGES = ["firejail", "ripgrep", "socat"]


def fetch_srt() -> bool:
    if not shutil.which("npm"):
        return False
    install = "npm install --silent --ignore-scripts --prefix build/peers".split()
    subprocess.run([*install, "@anthropic-ai/sandbox-runtime"], cwd=CHECKOUT, check=True)
    return True


def measure_peers(host: Host, live: Timed, rounds: int) -> Iterator[Figure]:
    # In a PID namespace firejail does nothing, unless it is told that this is a container.
    env = {"container": "lxc"}
    if host.run([*FIREJAIL, "sh", "-c", "test $$ -lt 10"], user="person", env=env).returncode != 0:
        raise RuntimeError("firejail made no sandbox")
    peers = {"firejail": [*FIREJAIL, *TRUE]}
    if fetch_srt():
        peers["srt"] = [f"{SOURCE}/build/peers/node_modules/.bin/srt", "-c", "true"]
    for name, argv in peers.items():
        commands = {"live": live, name: Timed(argv, "person", "/home/person", env=env)}
        times = time_together(host, commands, rounds)
        goal = {"at_least": 100} if name == "srt" else {}
        yield ratio(f"{name} / command on a live sandbox", times, name, "live", **goal)


def measure(options: Namespace) -> Iterator[Figure]:
    rounds = 3 if options.quick else 500
    live = Timed(SHELL, "agent", "/home/agent/work")
    bwrap = Timed([*BWRAP, *TRUE], "person")
    with Host(PEER_PACKAGES if options.peers else []) as host:
        host.provision()
        host.add_account("quiet")
        host.policy(NO_EXEC_RECORDS, "quiet.conf")
        keep_alive(host)
        keep_alive(host, "quiet")
        quiet = Timed(SHELL, "quiet", "/home/quiet/work")
        commands = {"live": live, "quiet": quiet, "bwrap": bwrap, "bash": Timed(TRUE, "person")}
        times = time_together(host, commands, rounds)
        yield ratio("Command on a live sandbox / bare bwrap", times, "live", "bwrap", at_most=0.6)
        yield ratio("The same with `auditExec = false`", times, "quiet", "bwrap")
        yield ratio("Command on a live sandbox / plain bash", times, "live", "bash")
        if options.peers:
            yield from measure_peers(host, live, max(3, rounds // 25))

        logins = {n: Timed(["/usr/bin/ssh", f"{n}@localhost", "true"]) for n in ("agent", "person")}
        times = time_together(host, logins, max(3, rounds // 4))
        yield ratio("ssh login / an ordinary account's", times, "agent", "person", at_most=1.04)

        stop = ["sh", "-c", "paddock stop agent; sleep 0.1"]
        commands = {"first": Timed(SHELL, "agent", "/home/agent/work", stop), "bwrap": bwrap}
        times = time_together(host, commands, max(3, rounds // 5))
        yield ratio("First command of an account / bare bwrap", times, "first", "bwrap", at_most=2.5)
