"""A guest's terminals, with the type() and expect() of a throwaway host's."""

from __future__ import annotations

import os
import re
import socket

import throwaway

from .machine import PATIENCE, Machine


class _Patient(throwaway.Terminal):
    def expect(self, pattern: str, timeout: float = PATIENCE / 5) -> re.Match[str]:
        return super().expect(pattern, timeout)


class Terminal(_Patient):
    """A pseudo-terminal of the guest's, reached by an argv that runs ssh."""

    def __init__(self, machine: Machine, argv: list[str]) -> None:
        master, peer = os.openpty()
        self._master, self._unread = open(master, "r+b", buffering=0), ""
        self.resize(24, 80)
        try:
            self.process = machine.local(argv, stdin=peer, stdout=peer, stderr=peer)
        finally:
            os.close(peer)

    def hang_up(self) -> None:
        self.process.terminate()
        super().hang_up()


class Console(_Patient):
    """The serial console, where getty runs. It shows only what is written from now on."""

    def __init__(self, machine: Machine) -> None:
        with socket.socket(socket.AF_UNIX) as line:
            line.connect(str(machine.folder / "console"))
            self._master, self._unread = open(line.detach(), "r+b", buffering=0), ""
