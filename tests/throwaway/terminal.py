"""A program on a terminal of the throwaway host, driven as a person would."""

from __future__ import annotations

import fcntl
import os
import re
import select
import struct
import termios
import time
from typing import Any

from .namespaces import Command, Namespaces, as_argv

TIOCGPTPEER = 0x5441
TIOCSPTLCK = 0x40045431


class Terminal:
    """Takes the options of Namespaces.popen(). The program leads the terminal's session."""

    def __init__(self, host: Namespaces, command: Command, **options: Any) -> None:
        self._master = open(f"/proc/{host.pid}/root/dev/pts/ptmx", "r+b", buffering=0)
        self._unread = ""
        fcntl.ioctl(self._master, TIOCSPTLCK, struct.pack("i", 0))
        self.resize(24, 80)
        peer = fcntl.ioctl(self._master, TIOCGPTPEER, os.O_RDWR | os.O_NOCTTY | os.O_CLOEXEC)
        try:
            self.process = host.spawn(
                ["setsid", "--ctty", *as_argv(command)],
                stdin=peer, stdout=peer, stderr=peer, **options,
            )  # fmt: skip
        finally:
            os.close(peer)

    def __enter__(self) -> Terminal:
        return self

    def __exit__(self, *_: object) -> None:
        self.hang_up()

    def type(self, keys: str) -> None:
        self._master.write(keys.encode())

    def expect(self, pattern: str, timeout: float = 20) -> re.Match[str]:
        """Read up to the first match of a regular expression. Typed keys are echoed too."""
        deadline = time.monotonic() + timeout
        while not (match := re.search(pattern, self._unread)):
            if not select.select([self._master], [], [], max(0, deadline - time.monotonic()))[0]:
                raise TimeoutError(f"no {pattern!r} in {self._unread!r}")
            try:
                self._unread += self._master.read(65536).decode(errors="backslashreplace")
            except OSError:
                raise EOFError(f"no {pattern!r} in {self._unread!r}") from None
        self._unread = self._unread[match.end() :]
        return match

    def resize(self, rows: int, columns: int) -> None:
        fcntl.ioctl(self._master, termios.TIOCSWINSZ, struct.pack("4H", rows, columns, 0, 0))

    def hang_up(self) -> None:
        self._master.close()
