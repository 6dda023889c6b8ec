"""The ways into an account of a guest."""

from __future__ import annotations

import shlex
import uuid
from typing import TYPE_CHECKING

from throwaway import Result, wait_for

from .machine import PATIENCE, finish

if TYPE_CHECKING:
    from .guest import Guest

PASSWORD = "only-in-this-guest"

# What root runs, before the command's text.
_BY_ROOT = {
    "su": "su {account} -c",
    "su-login": "su - {account} -c",
    "sudo": "sudo -u {account} /bin/bash -c",
    "runuser": "runuser -u {account} -- /bin/bash -c",
}
_BY_SSH = {"ssh": "-T", "ssh-terminal": "-tt"}

# These are given the name of a script, and their command's results are left in ~/work.
_INDIRECT = ("login", "cron", "at", "unit")

DOORS = (*_BY_SSH, *_BY_ROOT, *_INDIRECT)


def _piped(command: str) -> str:
    """SELinux would keep crontab and at from the pipes of the tests' own sshd."""
    return f"set -eo pipefail; cat | {command} 2>&1 | cat"


def _start_login(guest: Guest, job: str, account: str) -> None:
    with guest.console_login(account) as console:
        console.type(f"{job}; exit\n")
        console.expect("login: ")


def _start_cron(guest: Guest, job: str, account: str) -> None:
    """An @reboot line runs as cron starts, which saves waiting for the next minute."""
    script = f"{_piped(f'crontab -u {account} -')}; rm -f /run/crond.reboot; systemctl restart cron"
    guest.run(script, input=f"@reboot {job}\n").ok()


def _start_at(guest: Guest, job: str, account: str) -> None:
    """The account queues it from outside its sandbox, where the spool can be written."""
    guest.run(_piped("at -M now"), input=f"{job}\n", user=account, cwd=f"/home/{account}").ok()


def _start_unit(guest: Guest, job: str, account: str) -> None:
    guest.write(f"/etc/paddock/agents/{account}.env", f"AGENT_COMMAND={job}\n")
    guest.run(["systemctl", "start", f"paddock-agent@{account}"]).ok()


def _run_job(guest: Guest, door: str, command: str, account: str) -> Result:
    name = f"job-{uuid.uuid4().hex[:8]}"
    script, results = f"/opt/{name}", f"/home/{account}/work/.{name}"
    guest.write(
        script,
        f"bash -c {shlex.quote(command)} > {results}.1 2> {results}.2\n"
        f"echo $? > {results}~; mv {results}~ {results}\n",
    )
    start = {"login": _start_login, "cron": _start_cron, "at": _start_at, "unit": _start_unit}[door]
    start(guest, f"/bin/bash {script}", account)
    try:
        arrival = f"timeout 10 sh -c 'until [ -e {results} ]; do sleep 0.5; done'"
        wait_for(lambda: guest.run(arrival).returncode == 0, f"the {door} job", PATIENCE / 5)
        text = guest.run(f"for end in '' .1 .2; do cat {results}$end; echo {name}-end; done").ok()
        status, stdout, stderr, _ = text.split(f"{name}-end\n")
        return Result([door, command], int(status), stdout, stderr)
    finally:
        guest.run(f"rm -f {script} {results}* /var/spool/cron/crontabs/{account}").ok()


def run(guest: Guest, door: str, command: str, account: str, input: str) -> Result:
    if door in _INDIRECT:
        return _run_job(guest, door, command, account)
    if door in _BY_SSH:
        argv = guest.ssh_argv(_BY_SSH[door], f"{account}@guest", command)
        return finish(guest.local(argv), input)
    argv = [*_BY_ROOT[door].format(account=account).split(), command]
    return guest.run(argv, cwd=f"/home/{account}", input=input)
