"""`paddock audit` on collected journals, which systemd-journal-remote makes from the test's data."""

import json
import re

import pytest
from collected_support import DIRECTORY, IMPORT, START, Writer, audit, listed
from throwaway import CHECKOUT, Host


@pytest.fixture(scope="module")
def machine():
    with Host(["systemd-journal-remote"]) as host:
        yield host


@pytest.fixture
def collector(machine):
    machine.run(f"rm -rf {DIRECTORY} && mkdir {DIRECTORY}").ok()
    return machine


def test_filters_and_the_order_of_merged_hosts(collector):
    one, two = Writer("one"), Writer("two")
    one.add(10, "command", "a", account="agent").add(90000, "command", "d", account="agent")
    two.add(20, "egress", "b", account="agent").add(30, "command", "c", account="other")
    one.send(collector)
    two.send(collector)
    assert listed(collector) == list("abcd")
    assert listed(collector, "--account=agent") == list("abd")
    assert listed(collector, "--event=command") == list("acd")
    assert listed(collector, "--event=exit,egress", "--account=agent") == ["b"]
    assert listed(collector, "--since=2026-03-17 00:00:20", "--until=2026-03-18") == list("bc")
    assert listed(collector, "--since=2027-01-01") == []
    assert audit(collector).ok().splitlines()[2].split() == [
        "2026-03-17T00:00:20+0000", "two", "egress", "b",
    ]  # fmt: skip


def test_repeated_filters_add_up(collector):
    writer = Writer("one").add(1, "command", "a", account="agent").add(2, "exec", "b", account="other")
    writer.add(3, "egress", "c", account="agent").add(4, "exec", "d", account="third")
    writer.add(5, "exit", "e", account="other").add(6, "exec", "f", account="agent")
    collector.write(f"{DIRECTORY}/one.jsonl", json.dumps(writer.records.pop(1)) + "\n")
    writer.send(collector)
    assert listed(collector, "--event", "exec", "--event", "command") == list("abdf")
    assert listed(collector, "--event=exec,exit", "--event=egress", "--event=exec") == list("bcdef")
    assert listed(collector, "--account=other", "--account=third") == list("bde")
    assert listed(collector, "--account=other", "--account=agent", "--event=exec", "--event=exit") == list("bef")
    report = json.loads(audit(collector, "--summary", "--json", "--account=third", "--account=other").ok())
    assert [row["account"] for row in report["hosts"][0]["accounts"]] == ["other", "third"]


@pytest.mark.parametrize("closed, left", [("two.journal", "ac"), ("one.jsonl", "ab")])
def test_a_collected_file_that_may_not_be_read_is_named(collector, closed, left):
    one = Writer("one").add(1, "exec", "a").add(3, "exec", "c")
    collector.write(f"{DIRECTORY}/one.jsonl", json.dumps(one.records.pop()) + "\n")
    one.send(collector)
    Writer("two").add(2, "exec", "b").send(collector)

    def as_nobody():
        result = collector.run(f"paddock audit --json --directory {DIRECTORY}", user="nobody")
        shown = "".join(json.loads(line)["MESSAGE"] for line in result.stdout.splitlines())
        return result.returncode, shown, re.findall(r"no permission to read (\S+);", result.stderr)

    collector.run(f"chmod -R a+rX {DIRECTORY}").ok()
    assert as_nobody() == (0, "abc", [])
    collector.run(f"chmod 600 {DIRECTORY}/{closed}").ok()
    assert as_nobody() == (1, left, [f"{DIRECTORY}/{closed}"])


def test_fallback_files_fill_the_journals_gaps(collector):
    writer = Writer("one")
    for seconds, message in enumerate("abcde"):
        writer.add(seconds, "exec", message)
    away, later = writer.records.pop(1), writer.records.pop(2)
    writer.send(collector)
    result = audit(collector, "--verify", "--json")
    assert result.returncode == 1
    assert json.loads(result.stdout)["boots"][0]["gaps"] == [
        {"first": 2, "last": 2}, {"first": 4, "last": 4},
    ]  # fmt: skip

    collector.write(f"{DIRECTORY}/one.jsonl.1", json.dumps(away) + "\n")
    collector.write(f"{DIRECTORY}/one.jsonl", json.dumps(later) + "\n")
    assert listed(collector) == list("abcde")
    assert "No record is missing" in audit(collector, "--verify").ok()

    collector.write(f"{DIRECTORY}/one.jsonl", '{"cut sh\n' + json.dumps(later) + "\n")
    result = audit(collector, "--verify", "--json")
    assert (result.returncode, json.loads(result.stdout)["unreadable"]) == (1, 1)


def test_nothing_to_verify_is_a_finding(collector):
    assert audit(collector, "--verify").returncode == 1


@pytest.mark.parametrize(
    "policies, drifted",
    [("aaa", []), ("aba", ["h1"]), ("ab", ["h0", "h1"]), ("a-", ["h1"]), ("abbc", ["h0", "h3"])],
)
def test_summary_marks_drift(collector, policies, drifted):
    for index, policy in enumerate(policies):
        writer = Writer(f"h{index}").add(0, "policy-loaded", policy="old")
        writer.add(1, "policy-invalid" if policy == "-" else "policy-loaded", policy=policy)
        writer.add(2, "command", account="agent", confined="no", policy="settings")
        writer.add(3, "egress", account="agent", verdict="deny").send(collector)
    result = audit(collector, "--summary", "--json")
    report = json.loads(result.stdout)
    assert (sorted(report["drift"]), result.returncode) == (drifted, int(bool(drifted)))
    assert {k: v for k, v in report["hosts"][0]["accounts"][0].items() if v} == {
        "account": "agent", "settings": "settings", "commands": 1, "unconfined": 1, "denials": 1,
    }  # fmt: skip


def test_unconfined_lists_exceptions_and_unwatched_periods(collector):
    writer = Writer("one").add(0, "daemon-start")
    writer.add(1, "command", "inside", account="agent", confined="yes")
    writer.add(2, "command", "excluded", account="agent", confined="no")
    writer.add(3, "settings", "plain", account="agent")
    writer.add(4, "settings", "weak", account="agent", weakened="sandbox.enabled")
    writer.add(5, "stray", "stray", account="other")
    writer.add(60, "daemon-stop").add(120, "daemon-start").add(420, "heartbeat")
    writer.add(3600, "heartbeat").add(3660, "daemon-start").send(collector)
    day = "2026-03-17T"
    assert listed(collector, "--unconfined") == [
        "excluded", "weak", "stray",
        f"unwatched from {day}00:01:00+0000 until {day}00:02:00+0000: the daemon was stopped",
        f"unwatched from {day}00:07:00+0000 until {day}01:00:00+0000: no heartbeat",
        f"unwatched from {day}01:00:00+0000 until {day}01:01:00+0000: "
        "the daemon ended without a record",
        f"unwatched since {day}01:01:00+0000: no heartbeat",
    ]  # fmt: skip
    assert listed(collector, "--unconfined", "--account=other", f"--until=@{START + 9}") == ["stray"]
    assert audit(collector, "--unconfined", f"--until=@{START + 2}").ok() == ""


@pytest.mark.parametrize(
    "options",
    ["--event=nope", "--since=soon", "--verify --summary", "--verify --account=a",
     "--summary --follow", "--since=today --until=yesterday", "--format=xml", "--format=ocsf --verify",
     "--cursor-file=/tmp/c --summary", "--cursor-file=/tmp/c --until=now", "--tree", "--tree --session=a --session=b",
     "--tree --session=a --follow", "--session=a --verify"],
)  # fmt: skip
def test_wrong_calls(collector, options):
    result = audit(collector, *options.split())
    assert (result.returncode, result.stdout, result.stderr[:9]) == (2, "", "paddock: ")


def test_an_unreadable_source_is_not_an_empty_one(collector):
    assert "/nowhere" in collector.run("paddock audit --directory /nowhere").stderr
    result = collector.run("paddock audit", user="nobody")
    assert (result.returncode, "as root" in result.stderr) == (1, True)


@pytest.mark.full
def test_a_million_records_stream_in_bounded_memory(collector):
    """The data limit covers the heap, and not the journal files, which are mapped."""
    entry = Writer("one").add(0, "exec", account="agent").records[0]
    entry.update(__REALTIME_TIMESTAMP=f"{START}%06d", __MONOTONIC_TIMESTAMP="%d", PADDOCK_SEQ="%d")
    form = "".join(f"{name}={value}\\n" for name, value in entry.items()) + "\\n"
    make = f"awk 'BEGIN {{ for (i = 1; i <= 1e6; i++) printf \"{form}\", i - 1, i, i }}'"
    collector.run(["sh", "-c", f"{make} | ({IMPORT})", "one"], timeout=300).ok()
    query = f"prlimit --data={16 << 20} paddock audit --directory {DIRECTORY}"
    assert collector.run(f"set -o pipefail; {query} --json | wc -l", timeout=300).ok() == "1000000\n"
    assert "1000000 records" in collector.run(f"{query} --verify", timeout=300).ok()


def test_every_event_has_a_catalogue_entry(machine):
    source = "".join((CHECKOUT / f"agent/lib/audit/events.{end}").read_text() for end in "ch")
    known = machine.run("journalctl --update-catalog && journalctl --list-catalog").ok()
    ours = re.findall(r"^(\w+) paddock:", known, re.M)
    assert sorted(ours) == sorted(re.findall(r'"([0-9a-f]{32})"', source))
