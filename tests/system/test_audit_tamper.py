"""`paddock audit --verify` on changed copies of a real host's records."""

import json
import random

import pytest
from collected_support import DIRECTORY, Writer, audit
from record_support import FALLBACK, await_empty_spool, digest, verify
from throwaway import Host

STAMPS = {f"PADDOCK_{name}" for name in ("CHAIN", "CHAIN_FROM", "COPY", "OVERFLOW", "SEQ", "TIME")}


@pytest.fixture(scope="module")
def machine():
    with Host(["systemd-journal-remote"]) as host:
        host.provision()
        for line in ("echo one > a", "uname; id", "echo 'två' $'\\e'"):
            host.ssh(line).ok()
            host.stop("paddockd")
            host.start("paddockd")
        yield host


@pytest.fixture(scope="module")
def original(machine):
    return [{k: v for k, v in r.items() if k not in ("__CURSOR", "__SEQNUM", "__SEQNUM_ID")} for r in machine.records()]


def verdict(host, records, *options):
    host.run(f"rm -rf {DIRECTORY}").ok()
    copy = Writer("copy")
    copy.records = records
    copy.send(host)
    result = audit(host, "--verify", "--json", *options)
    report = json.loads(result.stdout)
    found = {(change["number"], change["change"]) for change in report["changes"]}
    found |= {(n, "gap") for b in report["boots"] for gap in b["gaps"] for n in range(gap["first"], gap["last"] + 1)}
    assert result.returncode == bool(found or report["digests_missing"])
    return found, report


def chained(records):
    """The manual's formula."""
    before = ""
    for record in records:
        names = (name for name in record if name.startswith("PADDOCK_") and name not in STAMPS
                 or name in ("MESSAGE", "MESSAGE_ID", "PRIORITY", "SYSLOG_IDENTIFIER"))  # fmt: skip
        content, n = digest(*sorted(f"{name}={record[name]}" for name in names)), int(record["PADDOCK_SEQ"])
        before = digest(f"{before} {n - 1} {n} {record['PADDOCK_TIME']} {content}")
        yield {**record, "PADDOCK_CHAIN": before}


def test_an_untouched_copy_passes_and_follows_the_formula(machine, original):
    found, report = verdict(machine, original)
    assert not found and report["boots"][0]["digest"] == original[-1]["PADDOCK_CHAIN"]
    assert list(chained(original)) == original


def test_a_changed_command_is_named(machine, original):
    target = next(r for r in original if r.get("PADDOCK_COMMAND") == "uname; id")
    verdict(machine, [{**r, "PADDOCK_COMMAND": "true"} if r is target else r for r in original])
    assert f"record {target['PADDOCK_SEQ']} is altered\n" in audit(machine, "--verify").stdout


@pytest.mark.parametrize("seed", range(8))
def test_each_change_is_named(machine, original, seed):
    chance, records, expected = random.Random(seed), [[dict(r)] for r in original], set()
    places = chance.sample(range(1, len(records) - 3, 4), 4)
    for at, change in zip(places, ("altered", "gap", "moved", "inserted")):
        (record,) = records[at]
        expected.add((int(record["PADDOCK_SEQ"]), change))
        if change == "altered":
            fields = [name for name in record if name.startswith(("PADDOCK_", "MESSAGE")) and name not in STAMPS]
            record[chance.choice([*fields, "PADDOCK_TIME", "PADDOCK_ADDED"])] = "7"
        elif change == "gap":
            records[at] = []
        elif change == "inserted":
            records[at].append({**record, "__MONOTONIC_TIMESTAMP": str(int(record["__MONOTONIC_TIMESTAMP"]) + 1)})
        else:
            (following,) = records[at + 1]
            for name in ("__REALTIME_TIMESTAMP", "__MONOTONIC_TIMESTAMP"):
                record[name], following[name] = following[name], record[name]
            records[at], records[at + 1] = [following], [record]
    assert verdict(machine, sum(records, []))[0] == expected


def test_a_digest_from_elsewhere_shows_a_rewritten_chain_and_a_cut_end(machine, original):
    kept = original[-3]["PADDOCK_CHAIN"]
    assert not verdict(machine, original, "--digest", kept.upper())[1]["digests_missing"]
    rewritten = list(chained({**r, "MESSAGE": "nothing"} if i == 5 else r for i, r in enumerate(original)))
    for records in (rewritten, original[:-5]):
        assert not verdict(machine, records)[0]
        assert verdict(machine, records, "--digest", kept)[1]["digests_missing"] == [kept]


def test_a_record_cannot_shed_its_digest(machine, original):
    shed = {k: v for k, v in original[6].items() if k not in ("PADDOCK_CHAIN", "PADDOCK_TIME")}
    assert verdict(machine, [*original[:6], shed, *original[7:]])[0] == {(7, "altered")}


def test_the_chain_runs_through_the_fallback_file(host):
    host.ssh("true").ok()
    host.stop("journald")
    host.shell("echo while-away").ok()
    host.start("journald")
    host.ssh("true").ok()
    await_empty_spool(host)
    report = verify(host)
    assert (report["changes"], report["missing"], report["unchained"]) == ([], 0, 0)
    numbers = {int(json.loads(line)["PADDOCK_SEQ"]) for line in host.read(FALLBACK).splitlines() if "while-away" in line}
    host.run(["sed", "-i", "s/while-away/harmless/", FALLBACK]).ok()
    assert numbers and {change["number"] for change in verify(host)["changes"]} == numbers
