"""Debian from debootstrap, booted by systemd-nspawn inside a throwaway host and on its network."""

from __future__ import annotations

import fcntl
import hashlib
import subprocess
import tempfile
from pathlib import Path
from typing import Any

from .host import Host
from .namespaces import CACHE, Command, Result, as_argv, wait_for

PACKAGES = (
    "cron", "dbus", "libpam-systemd", "logrotate", "openssh-server", "procps", "python3",
    "python3-apt", "systemd-journal-remote", "systemd-sysv",
)  # fmt: skip


def _depends(deb: Path) -> list[str]:
    field = subprocess.check_output(["dpkg-deb", "--field", deb, "Depends"], text=True)
    return [entry.split()[0] for entry in field.split(",")]


def image_for(deb: Path) -> Path:
    """The cached archive of a system that has all that the package depends on."""
    names = ",".join(sorted({*PACKAGES, *_depends(deb)}))
    archive = CACHE / f"debian-{hashlib.sha256(names.encode()).hexdigest()[:16]}.tar"
    CACHE.mkdir(exist_ok=True)
    with open(CACHE / "debian.lock", "w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        if not archive.exists():
            with tempfile.TemporaryDirectory(dir=CACHE) as work:
                make = f"""
                    mount --mkdir -t tmpfs -o mode=755 tmpfs root
                    debootstrap --variant=minbase --include={names} bookworm root > log ||
                        {{ tail log; exit 1; }}
                    rm -rf root/var/cache/apt/archives/*.deb root/etc/machine-id
                    umask 077 && tar -cf image --numeric-owner --one-file-system -C root ."""
                isolated = ["unshare", "--mount", "--pid", "--uts", "--fork"]
                subprocess.run([*isolated, "sh", "-ec", make], cwd=work, check=True)
                Path(work, "image").rename(archive)
    return archive


class Booted:
    """From the host, `ssh ACCOUNT@NAME` logs in to it. It ends with the host."""

    def __init__(self, host: Host, image: Path, name: str, ssh_port: int) -> None:
        self.host, self.name, self.root = host, name, f"/var/tmp/{name}"
        with open(image, "rb") as archive:
            unpack = f"mkdir {self.root} && tar -x --numeric-owner -C {self.root}"
            assert host.popen(unpack, stdin=archive).wait() == 0
        host.run(f"""set -e; cd {self.root}
            mkdir /sys/fs/cgroup/{name}
            systemd-id128 new > etc/machine-id
            echo {name} > etc/hostname
            echo 127.0.0.1 localhost {name} > etc/hosts
            cp /etc/ssh/ssh_host_ed25519_key* /etc/ssh/authorized_keys etc/ssh
            printf '%s\\n' 'Port {ssh_port}' 'AuthorizedKeysFile /etc/ssh/authorized_keys' \\
                > etc/ssh/sshd_config.d/test.conf
            printf '%s\\n' 'Host {name}' 'HostName 127.0.0.1' 'Port {ssh_port}' >> /root/.ssh/config
            """).ok()  # fmt: skip
        console = host.scratch_file()
        self._nspawn = host.spawn(
            ["sh", "-c", f'echo 0 > /sys/fs/cgroup/{name}/cgroup.procs && exec "$@"', "boot",
             "systemd-nspawn", "--boot", f"--directory={self.root}", f"--machine={name}",
             "--register=no", "--capability=CAP_NET_ADMIN", "--keep-unit", "--link-journal=no",
             "--resolv-conf=off", "--console=pipe"],
            stdin=subprocess.DEVNULL, stdout=console, stderr=console,
        )  # fmt: skip

        def is_up() -> bool:
            if self._nspawn.poll() is not None:
                console.seek(0)
                raise RuntimeError(console.read().decode())
            return self.run("systemctl is-active ssh systemd-logind").stdout == "active\nactive\n"

        wait_for(is_up, f"{name} to boot", 60)

    def run(self, command: Command, **options: Any) -> Result:
        """Run a command as its root, without passing through its PAM."""
        enter = 'init=$(pgrep -x -o --cgroup "$0" systemd) && echo 0 > "/sys/fs/cgroup$0/cgroup.procs"'
        script = f'{enter} && exec nsenter --all --target "$init" "$@"'
        scope = f"/{self.name}/payload/init.scope"
        return self.host.run(["sh", "-c", script, scope, *as_argv(command)], **options)

    def ssh(self, command: str, account: str = "agent") -> Result:
        return self.host.run(["ssh", f"{account}@{self.name}", "--", command])

    def write(self, path: str, text: str) -> None:
        self.host.write(self.root + path, text)

    def add_account(self, name: str) -> None:
        self.run(["useradd", "--create-home", "--shell=/bin/bash", "--password=*", name]).ok()
