"""Debian packages for a throwaway host, installed once inside one and cached as an archive."""

from __future__ import annotations

import fcntl
import hashlib
import subprocess
import sys
from collections.abc import Iterable
from pathlib import Path

from .namespaces import CACHE, Namespaces

BASE_PACKAGES = (
    "at", "cron", "curl", "git", "openssh-client", "openssh-server", "procps", "python3", "rsync",
    "sudo", "systemd", "tmux",
)  # fmt: skip

# A layer holds changed copies of these, so it is stale once the machine's own change.
MACHINE_STATE = ("/var/lib/dpkg/status", "/etc/passwd", "/etc/group", __file__)

INSTALL = """
printf '#!/bin/sh\\nexit 101\\n' > /usr/sbin/policy-rc.d && chmod +x /usr/sbin/policy-rc.d
rm -f /var/lib/man-db/auto-update
mkdir -p /tmp/debs/partial && find /run/debs -name '*.deb' -exec ln -s -t /tmp/debs {} +
DEBIAN_FRONTEND=noninteractive "$@" --no-download -o Dir::Cache::archives=/tmp/debs
"""
PACK = [
    "tar", "--create", "--numeric-owner", "--xattrs", "--xattrs-include=trusted.overlay.opaque",
    "--xattrs-include=security.capability", "--exclude=./var/cache/apt",
    "--exclude=./usr/share/doc", "--exclude=./usr/share/locale", "--exclude=*-old",
    "--exclude=./etc/paddock", "-C", "/run/upper", ".",
]  # fmt: skip


def _digest(parts: Iterable[bytes]) -> str:
    return hashlib.sha256(b"\0".join(parts)).hexdigest()[:16]


def _build(packages: list[str], archive: Path) -> None:
    """The machine only downloads; the packages' scripts run inside, with no network."""
    print(f"Making a layer with {' '.join(packages)}", file=sys.stderr)
    debs = CACHE / "debs"
    (debs / "partial").mkdir(parents=True, exist_ok=True)
    install = ["apt-get", "install", "-qqy", "--no-install-recommends", "--no-upgrade", *packages]
    with open(CACHE / "debs.lock", "w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        subprocess.run(
            [*install, "--download-only", f"-oDir::Cache::archives={debs}", "-oDebug::NoLocking=1"],
            check=True, stdout=subprocess.DEVNULL,
        )  # fmt: skip
    partial = archive.with_suffix(".partial")
    with Namespaces(debs=debs) as scratch, open(partial, "wb") as output:
        partial.chmod(0o600)  # it holds a copy of /etc/shadow
        scratch.run(["bash", "-ec", INSTALL, "install", *install], timeout=900).ok()
        if scratch.popen(PACK, stdout=output).wait() != 0:
            raise RuntimeError(f"cannot write {partial}")
    partial.rename(archive)


def layer_with(packages: Iterable[str]) -> Path:
    """The archive of BASE_PACKAGES and `packages`, built if it is missing or stale."""
    names = sorted({*BASE_PACKAGES, *packages})
    CACHE.mkdir(exist_ok=True)
    family = _digest(name.encode() for name in names)
    with open(CACHE / f"{family}.lock", "w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        archive = CACHE / f"{family}-{_digest(Path(p).read_bytes() for p in MACHINE_STATE)}.tar"
        if not archive.exists():
            stale = list(CACHE.glob(f"{family}-*"))
            _build(names, archive)
            for path in stale:
                path.unlink(missing_ok=True)
    return archive
