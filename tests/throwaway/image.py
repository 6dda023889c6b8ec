"""The files of a stopped throwaway host, from which others start without installing anything."""

from __future__ import annotations

import subprocess
from pathlib import Path

# "files" becomes a lower layer. Each host gets its own copy of "copied": what lay on other mounts,
# and the policy, since overlayfs renames no folder of a lower layer.
_COPY = """
mount --mkdir -t tmpfs -o mode=700 tmpfs "$folder"
cd "$source"
cp -a ".$upper" "$folder/files"
mkdir "$folder/copied"
cp -a --parents --sparse=always home root run/log run/paddock run/sshd var/lib/paddock etc/paddock "$folder/copied"
rm -r "$folder/files/etc/paddock"
cd /
echo ready
read -r _
"""


class Image:
    """It lies in memory, in a mount namespace of its own, while this object or a host uses it."""

    def __init__(self, pid: int, upper: Path, folder: Path) -> None:
        self.folder = folder
        self._holder = subprocess.Popen(
            ["unshare", "--mount", "env", f"source=/proc/{pid}/root", f"upper={upper}",
             f"folder={folder}", "sh", "-ec", _COPY],
            stdin=subprocess.PIPE, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True,
        )  # fmt: skip
        if (said := self._holder.stdout.readline()) != "ready\n":
            raise RuntimeError(f"cannot copy the throwaway host:\n{said}{self._holder.communicate()[0]}")
        self.enter = ["nsenter", f"--target={self._holder.pid}", "--mount"]

    def __del__(self) -> None:
        self._holder.communicate()
