"""Debian file trees from debootstrap, each cached under the digest of the script that made it."""

from __future__ import annotations

import contextlib
import fcntl
import hashlib
import shutil
import subprocess
import sys
from collections.abc import Callable, Iterator
from pathlib import Path

from throwaway.namespaces import CACHE, PATH

STORE = CACHE / "guests"

# With no /sys and a read-only /proc, no package's script can load a policy or change a setting.
_ENTER = """
mount -t proc -o ro proc "$1/proc"
cp --remove-destination /etc/resolv.conf /etc/hosts "$1/etc"
printf '#!/bin/sh\\nexit 101\\n' > "$1/usr/sbin/policy-rc.d" && chmod +x "$1/usr/sbin/policy-rc.d"
trap 'rm "$1/usr/sbin/policy-rc.d"' EXIT
chroot "$1" bash -euc "$2"
"""


def digest(*parts: str | bytes) -> str:
    encoded = (part.encode() if isinstance(part, str) else part for part in parts)
    return hashlib.sha256(b"\0".join(encoded)).hexdigest()[:16]


def isolated(script: str, *arguments: str | Path) -> str:
    """Run a script in mount, PID, IPC and UTS namespaces of its own, and return its output."""
    result = subprocess.run(
        ["unshare", "--mount", "--pid", "--ipc", "--uts", "--kill-child", "--mount-proc",
         "bash", "-euc", script, "isolated", *arguments],
        env={"PATH": PATH, "HOME": "/root", "LANG": "C.UTF-8", "DEBIAN_FRONTEND": "noninteractive"},
        stdin=subprocess.DEVNULL, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True,
        errors="backslashreplace", umask=0o022,
    )  # fmt: skip
    if result.returncode != 0:
        raise RuntimeError(f"exit {result.returncode}:\n{result.stdout[-5000:]}")
    return result.stdout


def chroot(tree: Path, script: str) -> str:
    """Run a script in a tree, on the machine's own CPU. It can start no service."""
    return isolated(_ENTER, tree, script)


@contextlib.contextmanager
def locked(name: str) -> Iterator[None]:
    STORE.mkdir(mode=0o700, parents=True, exist_ok=True)  # the trees hold setuid programs
    with open(STORE / f"{name}.lock", "w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        yield


def cached(name: str, key: str, make: Callable[[Path], object]) -> Path:
    """A folder that `make` has created, now or in an earlier run."""
    folder, partial = STORE / f"{name}-{key}", STORE / f"{name}.partial"
    if not folder.exists():
        with locked(name):
            if not folder.exists():
                print(f"Making {folder}", file=sys.stderr)
                shutil.rmtree(partial, ignore_errors=True)
                make(partial)
                partial.rename(folder)
    return folder


def copy(tree: Path, target: Path) -> None:
    subprocess.run(["cp", "--archive", "--reflink=auto", tree, target], check=True)


def base(release: str) -> Path:
    """The least that Debian installs."""
    script = 'debootstrap --variant=minbase "$1" "$2" && rm "$2"/var/cache/apt/archives/*.deb'
    return cached(release, digest(script), lambda tree: isolated(script, release, tree))


def derived(name: str, parent: Path, script: str) -> Path:
    """A copy of `parent` in which `script` has run."""

    def make(tree: Path) -> None:
        copy(parent, tree)
        chroot(tree, script)

    return cached(name, digest(parent.name, script), make)
