"""The broker's wire format, with the names that the C headers give to its numbers."""

from __future__ import annotations

import os
import re
import socket
import struct
from collections.abc import Iterable
from dataclasses import dataclass, field
from pathlib import Path
from types import SimpleNamespace

HEADERS = ("protocol.h", "plan_protocol.h", "operation.h", "disk.h", "audit/events.h")
HEADER = struct.Struct("=HHII")


def _read_enums() -> dict[str, int]:
    names: dict[str, int] = {}
    for header in HEADERS:
        text = (Path(__file__).resolve().parents[2] / "agent/lib" / header).read_text()
        for body in re.findall(r"enum \w+ \{(.*?)\};", re.sub(r"/\*.*?\*/", "", text, flags=re.S), re.S):
            value: int | str = -1
            for entry in filter(str.strip, body.split(",")):
                name, _, written = map(str.strip, entry.partition("="))
                value = eval(f"({written})", {}, names) if written else int(value) + 1
                names[name] = value = ord(value) if isinstance(value, str) else value
    return names


NAMES = _read_enums()
C = SimpleNamespace(**NAMES)
Field = tuple[int, object]


@dataclass
class Message:
    type: int
    fields: list[Field] = field(default_factory=list)
    fds: list[int] = field(default_factory=list)

    def all(self, tag: int) -> list[str]:
        return [str(text) for one, text in self.fields if one == tag]

    def get(self, tag: int) -> str | None:
        return next(iter(self.all(tag)), None)

    def pack(self) -> bytes:
        body = b"".join(bytes([tag]) + os.fsencode(str(text)) + b"\0" for tag, text in self.fields)
        return HEADER.pack(1, self.type, 0, len(body)) + body


def each(tag: int, texts: Iterable[object]) -> list[Field]:
    return [(tag, text) for text in texts]


def receive(channel: socket.socket) -> Message:
    head, fds, _, _ = socket.recv_fds(channel, HEADER.size, 64, socket.MSG_WAITALL)
    if len(head) < HEADER.size:
        raise EOFError
    _, kind, _, length = HEADER.unpack(head)
    body = channel.recv(length, socket.MSG_WAITALL) if length else b""
    return Message(kind, [(part[0], os.fsdecode(part[1:])) for part in body.split(b"\0")[:-1]], fds)
