"""Reading the record as an auditor does: through `paddock audit`, which merges journal and files."""

from __future__ import annotations

import hashlib
import json
import re
from typing import Any

from throwaway import CHECKOUT, wait_for

FALLBACK = "/var/log/paddock/audit.jsonl"
QUEUE = "/run/paddock/state/log"


def audit(host: Any, *options: str) -> list[dict[str, str]]:
    text = host.run(["paddock", "audit", "--json", *options], timeout=300).ok()
    return [json.loads(line) for line in text.splitlines()]


def verify(host: Any) -> dict[str, Any]:
    """It waits for the records that are still on their way."""
    return json.loads(host.run("paddock audit --verify --json", timeout=300).stdout)


def digest(*texts: str) -> str:
    """As the chain's formula takes it."""
    return hashlib.sha256(b"".join(text.encode() + b"\0" for text in texts)).hexdigest()


def await_empty_spool(host: Any) -> None:
    """Until each record in paddock-log's queue is known to be kept."""
    wait_for(lambda: host.run(f"ls {QUEUE}/[rtn]*").stdout == "", "an empty queue")


def configure_journald(host: Any, *settings: str) -> None:
    host.stop("journald")
    host.write("/etc/systemd/journald.conf.d/test.conf", "\n".join(["[Journal]", *settings, ""]))
    host.start("journald")


def keep_the_journal_on_disk(host: Any, *settings: str) -> None:
    """Every entry moves to another file, as at each boot."""
    host.run("mkdir -p /var/log/journal").ok()
    configure_journald(host, "Storage=persistent", *settings)
    host.run("journalctl --flush && ls /var/log/journal/*/system.journal").ok()


def fill_the_log_folder(host: Any) -> None:
    """Removing /var/log/paddock/filler makes room again."""
    host.run("""mount --mkdir -t tmpfs -o size=1m none /var/log/paddock &&
        head -c 1M /dev/zero > /var/log/paddock/filler""").ok()


def from_the_docs(page: str, marker: str) -> str:
    """The one fenced block of a page that holds this text."""
    blocks = re.findall(r"^```\w*\n(.*?)^```", (CHECKOUT / "docs" / page).read_text(), re.M | re.S)
    (block,) = (block for block in blocks if marker in block)
    return block
