"""A throwaway host with Paddock installed, its services, its accounts and its journal."""

from __future__ import annotations

import functools
import json
import os
import select
import signal
import socket
import subprocess
import tempfile
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import IO, Any

from . import doors
from .image import Image
from .journal import Journal
from .layers import layer_with
from .namespaces import CHECKOUT, SOURCE, Namespaces, Process, Result, wait_for

BUILD = CHECKOUT / os.environ.get("PADDOCK_BUILD", "build/default")

SERVICES = {
    "journald": "env SYSTEMD_LOG_LEVEL=notice /lib/systemd/systemd-journald",
    "paddockd": "/usr/sbin/paddockd",
    "sshd": "/usr/sbin/sshd -D",
    "sshd-internal-sftp": "/usr/sbin/sshd -D -p 2222 -f /etc/ssh/sshd_config.sftp",
    "sshd-no-pam": "/usr/sbin/sshd -D -p 2223 -o UsePAM=no",
    "cron": "/usr/sbin/cron -f",
    "atd": "/usr/sbin/atd -f",
}
SILENT_SERVICES = ("cron", "atd")  # the others say when they are ready, as to systemd


def _contents(file: IO[bytes]) -> str:
    return os.pread(file.fileno(), 1 << 26, 0).decode(errors="backslashreplace")


class Server:
    """See Host.serve()."""

    def __init__(self, host: Host, body: str, address: str, port: int) -> None:
        self._log = host.scratch_file()
        argv = ["python3", "-IS", f"{SOURCE}/tests/throwaway/server.py", address, str(port), body]
        self.process = host.spawn(argv, stdout=self._log)
        wait_for(lambda: _contents(self._log) or self.process.poll(), "the test server")
        if self.process.poll():
            raise RuntimeError(self.process.stderr.read())
        self.port = int(_contents(self._log).split()[0])

    def requests(self) -> list[str]:
        """The request head that each connection so far has sent."""
        return [json.loads(line) for line in _contents(self._log).splitlines()[1:]]


class Host(Namespaces, Journal):
    """Starts with the build installed and journald running. provision() does the rest."""

    task: str | None = None  # if set, every door leads into the task of this name

    def __init__(
        self, packages: Iterable[str] = (), build: Path | None = BUILD, image: Image | None = None
    ) -> None:
        """An image takes the place of the packages and the build."""
        if image:
            super().__init__(image=image)
        else:
            super().__init__(layer_with(packages), build)
        self.services: dict[str, Process] = {}
        self._files: list[Any] = []
        self.output_file = self.scratch_file()
        try:
            if not image:
                self.run([f"{SOURCE}/tests/throwaway/configure"]).ok()
            self.start("journald")
        except BaseException:
            self.close()
            raise

    def __enter__(self) -> Host:
        return self

    def close(self) -> None:
        super().close()
        for process in self.services.values():
            process.wait()
        for file in self._files:
            file.close()

    def scratch_file(self) -> IO[bytes]:
        """A nameless file to append a process's output to."""
        self._files.append(tempfile.TemporaryFile("a+b"))
        return self._files[-1]

    # Services

    def start(self, service: str, prefix: Sequence[str] = ()) -> Process:
        """Start one of SERVICES unless it runs. `prefix` is a wrapper such as prlimit."""
        if service in self.services and self.services[service].poll() is None:
            return self.services[service]
        address = f"/run/notify-{len(self._files)}"
        notices = socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM)
        self._files.append(notices)
        notices.bind(f"/proc/{self.pid}/root{address}")
        process = self.services[service] = self.popen(
            [*prefix, *SERVICES[service].split()], env={"NOTIFY_SOCKET": address},
            stdin=subprocess.DEVNULL, stdout=self.output_file, stderr=self.output_file,
        )  # fmt: skip

        def is_ready() -> bool:
            if process.poll() is not None:
                raise RuntimeError(f"{service} ended with {process.returncode}:\n{self.output()}")
            return any(select.select([notices], [], [], 0.1)) and b"READY=1" in notices.recv(4096)

        if service not in SILENT_SERVICES:
            wait_for(is_ready, f"{service} to be ready")
        return process

    def stop(self, service: str, how: int = signal.SIGTERM) -> None:
        if process := self.services.pop(service, None):
            process.send_signal(how)
            process.wait(20)

    def output(self) -> str:
        """What the services have written to stdout and stderr."""
        return _contents(self.output_file)

    def sanitizer_reports(self) -> str:
        """The services' output, if ASan, UBSan or a library's assertion has written to it."""
        output = self.output()
        signs = ("Sanitizer", "runtime error: ", "Aborting")
        return output if any(sign in output for sign in signs) else ""

    def serve(self, body: str = "hello\n", address: str = "127.0.0.1", port: int = 0) -> Server:
        """An HTTP server on the host, at an IP address or a Unix socket's path."""
        if not address.startswith(("/", "127.")) and address != "::1":
            self.run(["ip", "address", "replace", address, "dev", "lo"]).ok()
        return Server(self, body, address, port)

    # Accounts and policy

    def provision(self) -> Host:
        """Wire PAM, add the enrolled "agent" and the ordinary "person", start paddockd and sshd."""
        self.set_up()
        return self.open_doors()

    def set_up(self) -> None:
        self.run(["paddock", "setup"]).ok()
        self.add_account("person", enroll=False)
        self.add_account("agent")

    def open_doors(self) -> Host:
        self.start("paddockd")
        self.start("sshd")
        return self

    def add_account(self, name: str, *, enroll: bool = True) -> None:
        """Root can log in to it with `ssh NAME@localhost`."""
        self.run(["useradd", "--create-home", "--shell=/bin/bash", "--password=*", name]).ok()
        if enroll:
            self.run(["paddock", "enroll", name]).ok()

    def policy(self, text: str, drop_in: str | None = None) -> None:
        """Replace policy.conf, or write policy.d/DROP_IN beside it."""
        name = f"policy.d/{drop_in}" if drop_in else "policy.conf"
        self.write(f"/etc/paddock/{name}", text)

    # Ways in

    def through(self, door: str, command: str, account: str = "agent", **options: Any) -> Result:
        """Run a shell command through one of DOORS, from the account's home unless `cwd` is given.
        cron and at take no options."""
        return doors.run(self, door, command, account, **options)

    def door(self, door: str, command: str, account: str = "agent") -> list[str]:
        """The argv that through() would run, for spawn() or a Terminal."""
        return doors.argv(self, door, command, account)

    def ssh(self, command: str, account: str = "agent", **options: Any) -> Result:
        return self.through("ssh", command, account, **options)

    def shell(self, command: str, account: str = "agent", **options: Any) -> Result:
        """paddock-sh -c COMMAND, started outside with no PAM: the quickest way in."""
        return self.through("shell", command, account, **options)

    def look(self, *argv: str) -> Result:
        """Runs a command where the agent's writes show: in the task's layer, if there is one."""
        script = """for init in $(pgrep -x paddock-init); do
            enter="nsenter --mount=/proc/$init/fd/5"
            $enter grep -q "/tasks/[0-9]*.agent/$0/" /proc/self/mountinfo 2> /dev/null && exec $enter "$@"
        done; exec "$@\""""
        return self.run(["sh", "-c", script, self.task, *argv] if self.task else argv)
    def read(self, path: str) -> str:
        return self.look("cat", path).ok()

    def exists(self, path: str) -> bool:
        return self.look("stat", path).returncode == 0

    # The journal

    def _journald_runs(self) -> bool:
        return "journald" in self.services and self.services["journald"].poll() is None


@functools.lru_cache(maxsize=2)
def image_after_set_up(packages: frozenset[str]) -> Image:
    """Host(image=...).open_doors() is a provisioned host, at a third of the cost."""
    with Host(packages) as host:
        host.set_up()
        host.run(["journalctl", "--sync"]).ok()
        host.stop("journald")
        return host.image()
