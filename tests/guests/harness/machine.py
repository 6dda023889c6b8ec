"""A qemu process, and running programs in the system that it has booted."""

from __future__ import annotations

import os
import shlex
import shutil
import socket
import subprocess
import tempfile
import time
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from throwaway.namespaces import Command, Result, as_argv, wait_for

PATIENCE = 600  # seconds; emulation on a busy machine is slow, and only a hang should reach it

# The timers would take apt's lock, or the CPU, at a random moment.
KERNEL_OPTIONS = (
    "root=/dev/nvme0n1 rw console=ttyS0 quiet systemd.show_status=1 mitigations=off no_timer_check"
    " systemd.mask=apt-daily.timer systemd.mask=apt-daily-upgrade.timer"
)

SSH_CONFIG = """
HostName 127.0.0.1
BatchMode yes
IdentitiesOnly yes
IdentityFile {image}/key
UserKnownHostsFile {image}/known_hosts
KexAlgorithms curve25519-sha256
Host reach
    User root
    Port {reach_port}
    ControlPath {folder}/master
Host guest
    Port {port}
"""


def _free_ports() -> tuple[int, int]:
    with socket.create_server(("127.0.0.1", 0)) as one, socket.create_server(("127.0.0.1", 0)) as two:
        return one.getsockname()[1], two.getsockname()[1]


def finish(process: subprocess.Popen[str], input: str = "", timeout: float = PATIENCE) -> Result:
    """Wait for the end of a process from spawn(), and of its output."""
    with process:
        try:
            stdout, stderr = process.communicate(input, timeout)
        finally:
            process.kill()
    return Result(process.args, process.returncode, stdout, stderr)


class Machine:
    """Boots an image. What it writes to its disk goes with close(), or when this process dies."""

    def __init__(self, image: Path, kernel_options: str = "") -> None:
        self.image = image
        self.folder = Path(tempfile.mkdtemp(prefix="paddock-guest-"))
        port, reach_port = _free_ports()
        self.ssh_config = self.folder / "ssh_config"
        self.ssh_config.write_text(
            SSH_CONFIG.format(image=image, folder=self.folder, port=port, reach_port=reach_port)
        )
        self._processes: list[subprocess.Popen[str]] = []
        self.qemu = self.local(
            ["qemu-system-x86_64", "-accel", "tcg", "-m", "2G", "-nodefaults", "-display", "none",
             "-kernel", f"{image}/kernel", "-append", f"{KERNEL_OPTIONS} {kernel_options}",
             "-drive", f"if=none,id=disk,format=raw,snapshot=on,file={image}/disk",
             "-device", "nvme,drive=disk,serial=guest", "-device", "virtio-rng-pci",
             "-netdev", f"user,id=net,restrict=on,hostfwd=tcp:127.0.0.1:{port}-:22,"
                        f"hostfwd=tcp:127.0.0.1:{reach_port}-:2222",
             "-device", "virtio-net-pci,netdev=net,romfile=",
             "-chardev", f"socket,id=console,server=on,wait=off,path={self.folder}/console,"
                         f"logfile={self.folder}/console.log",
             "-serial", "chardev:console"],
        )  # fmt: skip
        try:
            self._wait_for_boot()
        except BaseException:
            self.close()
            raise

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        for process in self._processes:
            process.kill()
            process.wait()
        shutil.rmtree(self.folder)

    # Processes of the machine that runs the tests

    def local(self, argv: list[str], **options: Any) -> subprocess.Popen[str]:
        """Start a program outside the guest, with pipes for stdio. It ends with the guest."""
        pipes = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.PIPE)
        process = subprocess.Popen(
            ["setpriv", "--pdeathsig=KILL", *argv], text=True, errors="backslashreplace",
            env={"PATH": os.environ["PATH"], "TERM": "dumb"}, start_new_session=True,
            **{**pipes, **options},
        )  # fmt: skip
        self._processes = [*(old for old in self._processes if old.poll() is None), process]
        return process

    def ssh_argv(self, *arguments: str) -> list[str]:
        """ssh, for "ACCOUNT@guest" at Debian's sshd or for root at "reach", which passes no PAM."""
        return ["ssh", "-F", str(self.ssh_config), *arguments]

    # Starting and stopping

    def console_log(self) -> str:
        """All that the serial console has shown, in this boot and in earlier ones."""
        return (self.folder / "console.log").read_text(errors="backslashreplace")

    def _wait_for_boot(self) -> None:
        def connect() -> bool:
            if self.qemu.poll() is not None:
                raise RuntimeError(f"qemu has ended:\n{self.qemu.stderr.read()}")
            master = self.local(self.ssh_argv("-MN", "-oConnectTimeout=10", "reach"))
            wait_for(lambda: master.poll() is not None or control.exists(), "ssh", PATIENCE)
            time.sleep(master.poll() is not None)
            self._master = master
            return master.poll() is None

        control = self.folder / "master"
        control.unlink(missing_ok=True)
        try:
            wait_for(connect, "the guest to boot", PATIENCE)
        except TimeoutError as error:
            raise TimeoutError(f"{error}:\n{self.console_log()[-3000:]}") from None
        self.run("systemctl is-system-running --wait")

    def reboot(self) -> None:
        """Returns when the next boot has finished. The disk keeps what was written."""
        boots = self.console_log().count("reboot: Restarting system")
        self.run("systemctl reboot")
        wait_for(
            lambda: self.console_log().count("reboot: Restarting system") > boots,
            "the guest to shut down", PATIENCE,
        )  # fmt: skip
        self._master.kill()
        self._master.wait()
        self._wait_for_boot()

    def power_off(self) -> None:
        self.run("systemctl poweroff")
        self.qemu.wait(PATIENCE)

    # Commands

    def root_argv(
        self,
        command: Command,
        *,
        user: str | None = None,
        cwd: str = "/",
        env: Mapping[str, str] | None = None,
        terminal: bool = False,
    ) -> list[str]:
        """What to start outside in order to run a command in the guest, through no PAM service."""
        argv = as_argv(command)
        if env:
            argv = ["env", *(f"{name}={value}" for name, value in env.items()), *argv]
        line = shlex.join(argv)
        if user:
            line = (
                f"setpriv --reuid={user} --regid=$(id -g {user}) --init-groups --reset-env {line}"
            )
        line = f"cd {shlex.quote(cwd)} && exec {line}"
        return self.ssh_argv("-tt" if terminal else "-T", "-enone", "reach", line)

    def spawn(self, command: Command, **options: Any) -> subprocess.Popen[str]:
        """Start a command in the background; finish() waits for it. See root_argv() for options."""
        return self.local(self.root_argv(command, **options))

    def run(
        self, command: Command, *, input: str = "", timeout: float = PATIENCE, **options: Any
    ) -> Result:
        """Run a command, as root unless `user` is given."""
        result = finish(self.spawn(command, **options), input, timeout)
        result.args = as_argv(command)
        return result

    # Files

    def write(self, path: str, text: str, *, mode: int = 0o644, user: str | None = None) -> None:
        """Write a file, making its folders. New ones belong to `user`, or to root."""
        script = 'mkdir -p "${1%/*}" && cat > "$1" && chmod "$2" "$1"'
        self.run(["sh", "-c", script, "write", path, f"{mode:o}"], input=text, user=user).ok()

    def upload(self, file: Path, path: str) -> None:
        with open(file, "rb") as source:
            argv = self.root_argv(["install", "-D", "-m644", "/dev/stdin", path])
            finish(self.local(argv, stdin=source)).ok()

    def read(self, path: str) -> str:
        return self.run(["cat", path]).ok()

    def exists(self, path: str) -> bool:
        return self.run(["stat", path]).returncode == 0
