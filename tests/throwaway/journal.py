"""Reading the journal of a system that a test runs commands on."""

from __future__ import annotations

import json
import shlex
from collections.abc import Callable
from typing import Any

from .namespaces import Result, wait_for

Record = dict[str, str]

# Gives paddock-log a second to send what is queued, so that a test does not see half of a burst.
AWAIT_QUEUE = """tries=50
    while set -- /run/paddock/state/log/[rt]*; [ "${1##*/}" != "[rt]*" ] && [ $((tries -= 1)) -gt 0 ]; do
        sleep 0.02
    done"""


def _text(value: Any) -> Any:
    """journalctl gives a field with control characters as a list of bytes."""
    is_bytes = isinstance(value, list) and all(isinstance(item, int) for item in value)
    return bytes(value).decode(errors="backslashreplace") if is_bytes else value


class Journal:
    """A part of any class that can run a command as root."""

    run: Callable[..., Result]
    _mark: str | None = None

    def _journald_runs(self) -> bool:
        return True

    def _journalctl(self, *arguments: str) -> list[Record]:
        sync = f"{AWAIT_QUEUE}; journalctl --sync && " if self._journald_runs() else ""
        # journalctl can take a file that is being written for a truncated one, and leave it out.
        for _ in range(3):
            result = self.run(["sh", "-c", f"{sync}exec journalctl -q --all -o json {shlex.join(arguments)}"])
            if "is truncated" not in result.stderr:
                break
        entries = (json.loads(line) for line in result.ok().split("\n") if line)
        return [{name: _text(value) for name, value in entry.items()} for entry in entries]

    def cursor(self) -> str:
        return self._journalctl("--lines=1")[0]["__CURSOR"]

    def mark(self) -> None:
        """From now on, journal() and records() leave out all that came before."""
        self._mark = self.cursor()

    def journal(self, *matches: str, after: str | None = None) -> list[Record]:
        """Entries since the mark, or after a cursor, that fit journalctl's FIELD=VALUE matches."""
        # With matches, --after-cursor would skip the first entry that fits.
        start = after or self._mark
        entries = self._journalctl(*matches, *([f"--cursor={start}"] if start else []))
        return [entry for entry in entries if entry["__CURSOR"] != start]

    def records(self, event: str | None = None, **fields: str) -> list[Record]:
        """Audit records since the mark: records("exit", account="agent", status="0")."""
        wanted = {"event": event, **fields}
        matches = (f"PADDOCK_{name.upper()}={v}" for name, v in wanted.items() if v is not None)
        return self.journal("SYSLOG_IDENTIFIER=paddock", *matches)

    def record(self, event: str, **fields: str) -> Record:
        """Wait for such a record, and return the latest."""
        return wait_for(lambda: self.records(event, **fields), f"a {event} record {fields}")[-1]
