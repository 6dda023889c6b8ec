"""Collected journals, which systemd-journal-remote makes from a test's own records."""

import itertools
import json

START = 1773705600  # 2026-03-17T00:00:00Z
DIRECTORY = "/var/tmp/collected"
IMPORT = f"mkdir -p {DIRECTORY} && /lib/systemd/systemd-journal-remote -o {DIRECTORY}/$0.journal -"


class Writer:
    """One host's records."""

    boots = itertools.count(1)

    def __init__(self, name):
        self.name, self.records, self.number = name, [], 0
        self.boot = f"{next(self.boots):032x}"

    def add(self, seconds, event, /, message="text", **fields):
        self.number += 1
        self.records.append({
            "__REALTIME_TIMESTAMP": str((START + seconds) * 10**6),
            "__MONOTONIC_TIMESTAMP": str((seconds + 1) * 10**6), "_BOOT_ID": self.boot,
            "_HOSTNAME": self.name, "_UID": "0", "_TRANSPORT": "journal",
            "_EXE": "/usr/sbin/paddockd", "SYSLOG_IDENTIFIER": "paddock", "MESSAGE": message,
            "PADDOCK_EVENT": event, "PADDOCK_SEQ": str(self.number),
            **{f"PADDOCK_{name.upper()}": value for name, value in fields.items()},
        })  # fmt: skip
        return self

    def send(self, host):
        entries = ("".join(f"{k}={v}\n" for k, v in r.items()) + "\n" for r in self.records)
        host.run(["sh", "-c", IMPORT, self.name], input="".join(entries)).ok()


def audit(host, *options):
    return host.run(["paddock", "audit", "--directory", DIRECTORY, *options], env={"TZ": "UTC"})


def listed(host, *options, field="MESSAGE"):
    return [json.loads(x)[field] for x in audit(host, "--json", *options).stdout.splitlines()]
