"""The ways into an account."""

from __future__ import annotations

import shlex
import uuid
from typing import TYPE_CHECKING, Any

from .namespaces import Result, wait_for

if TYPE_CHECKING:
    from .host import Host

# What root runs, before the command's text.
_ARGV = {
    "ssh": "ssh {account}@localhost --",
    "ssh-terminal": "ssh -tt {account}@localhost --",
    "ssh-no-pam": "ssh -p 2223 {account}@localhost --",
    "su": "su {account} -c",
    "su-login": "su - {account} -c",
    "su-shell": "su -s /bin/bash {account} -c",
    "sudo": "sudo -u {account} /bin/bash -c",
    "runuser": "runuser -u {account} -- /bin/bash -c",
    "runuser-login": "runuser -l {account} -c",
}

# "shell" is paddock-sh started with no PAM, as by a systemd unit.
DOORS = (*_ARGV, "shell", "cron", "at")


def argv(host: Host, door: str, command: str, account: str) -> list[str]:
    if host.task:
        return host.as_user(account, ["paddock", "task", "run", "--name", host.task, "bash", "-c", command])
    if door == "shell":
        return host.as_user(account, ["/usr/bin/paddock-sh", "-c", command])
    if door == "ssh-no-pam":
        host.start("sshd-no-pam")
    return [*_ARGV[door].format(account=account).split(), command]


def _schedule_with_cron(host: Host, job: str, account: str) -> None:
    """An @reboot line runs as cron starts, which saves waiting for the next minute."""
    host.stop("cron")
    host.run(["crontab", "-u", account, "-"], input=f"@reboot {job}\n").ok()
    host.run(["rm", "-f", "/run/crond.reboot"]).ok()
    host.start("cron")


def _schedule_with_at(host: Host, job: str, account: str) -> None:
    host.start("atd")
    host.run(["at", "-M", "now"], input=f"{job}\n", user=account, cwd=f"/home/{account}").ok()


def _run_job(host: Host, door: str, command: str, account: str) -> Result:
    """A job leaves its results in ~/work. One that PAM refuses gives 125 and the logged reason."""
    name = f"job-{uuid.uuid4().hex}"
    script, results = f"/var/lib/throwaway/{name}", f"/home/{account}/work/.{name}"
    cursor = host.cursor()

    def refusal() -> str:
        messages = (entry["MESSAGE"] for entry in host.journal(after=cursor))
        return "".join(f"paddock: {text}\n" for text in messages if "pam_paddock(" in text)

    host.write(script, command)
    job = f"bash {script} > {results}.1 2> {results}.2; echo $? > {results}~; mv {results}~ {results}"
    (_schedule_with_cron if door == "cron" else _schedule_with_at)(host, job, account)
    try:
        wait_for(lambda: host.exists(results) or refusal(), f"the {door} job")
        if not host.exists(results):
            return Result([door, command], 125, "", refusal())
        status, stdout, stderr = (host.read(results + end) for end in ("", ".1", ".2"))
        return Result([door, command], int(status), stdout, stderr)
    finally:
        host.run(f"rm -f {script} {results}* /var/spool/cron/crontabs/{shlex.quote(account)}").ok()


def run(host: Host, door: str, command: str, account: str, **options: Any) -> Result:
    if door in ("cron", "at") and not host.task:
        return _run_job(host, door, command, account, **options)
    return host.run(argv(host, door, command, account), **{"cwd": f"/home/{account}", **options})
