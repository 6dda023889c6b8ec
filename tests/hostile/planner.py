"""Stands in for paddock-session, and asks the broker for whatever a test's script says.

The script is FOLDER/script.py. It runs for each job, with this module's names and `job`, and may set
`result`. It acts through the broker alone: escape.c shows what else a planner can do.
"""

from __future__ import annotations

import json
import os
import socket
import stat

from protocol import NAMES, C, Field, Message, each, receive

FOLDER = "/run/hostile"
channel: socket.socket
views: list[str] = []  # that the broker has made


def note(value: object) -> None:
    """For the test to read."""
    with open(f"{FOLDER}/notes", "a") as notes:
        print(json.dumps(value), file=notes)


def ask(kind: int, *fields: Field) -> Message:
    channel.sendall(Message(kind, list(fields)).pack())
    return receive(channel)


def granted(kind: int, *fields: Field) -> bool:
    return bool(ask(kind, *fields).type == C.WIRE_DONE)


def content(answer: Message) -> str | None:
    """What can be read from the descriptor in an answer."""
    text = None
    for fd in answer.fds:
        try:
            os.set_blocking(fd, False)
            text = os.read(fd, 4096).decode(errors="replace")
        except OSError:
            text = ""
        os.close(fd)
    return text


def op(kind: int, path: str, flags: int = 0, source: str = "") -> Field:
    try:
        seen = os.lstat(path)
    except (OSError, ValueError):
        seen = os.lstat("/dev/null")
    flags |= C.FILE_FOLDER if stat.S_ISDIR(seen.st_mode) and kind == C.OPERATION_NAME else 0
    return C.FIELD_OPERATION, f"{kind:x} {flags:x} {seen.st_dev:x} {seen.st_ino:x} {source}:{path}"


def view(*fields: Field) -> Field:
    made = ask(C.ASK_VIEW, *fields).get(C.FIELD_VIEW)
    if made:
        views.append(made)
    return C.FIELD_VIEW, made or 0


def verdict(*fields: Field) -> Message:
    return Message(C.WIRE_DONE, [(C.FIELD_DIGEST, "0" * 64), *fields])


def is_ready(job: Message) -> bool:
    return bool(job.type == C.JOB_START and int(job.get(C.FIELD_FLAGS) or 0) & C.START_READY)


def main() -> None:
    global channel
    channel = socket.socket(fileno=3)
    while True:
        job = receive(channel)
        content(job)
        names = {**NAMES, **globals(), "job": job, "each": each, "result": verdict()}
        with open(f"{FOLDER}/script.py") as script:
            exec(script.read(), names)
        channel.sendall(names["result"].pack())
