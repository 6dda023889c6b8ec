"""Records that commits 4554ca1 and 0d58f35 wrote are still read and verified, and their chain goes on.

earlier_records/ has what the two releases' own code wrote in one boot: the journal's entries, the fallback
and overflow files, and the counter as each left it, on a little-endian machine.
"""

import json
import sys
from pathlib import Path

import pytest
from collected_support import DIRECTORY, Writer, audit, listed
from record_support import digest

FOLDER = Path(__file__).with_name("earlier_records")
JOURNAL = [json.loads(line) for line in (FOLDER / "journal.json").read_text().splitlines()]
FILES = ("audit.jsonl", "overflow-agent.jsonl")


@pytest.mark.packages("systemd-journal-remote")
def test_they_are_listed_whole_and_verify(bare_host):
    host, copy = bare_host, Writer("one")
    copy.records = JOURNAL
    copy.send(host)
    for name in FILES:
        host.write(f"{DIRECTORY}/{name}", (FOLDER / name).read_text())
    assert listed(host, field="PADDOCK_COMMAND") == [
        "first, in the journal", "first, in the file", "second, in the journal", "first, after the upgrade",
        "second, in the file", "second, cut " + "€" * 1400, "second, only in the overflow file", "second, the last",
    ]  # fmt: skip
    report = json.loads(audit(host, "--verify", "--json").ok())
    assert (report["missing"], report["changes"], report["unchained"]) == (0, [], 3)
    assert [(cut["account"], cut["records"], cut["lost_bytes"]) for cut in report["cut"]] == [("agent", 2, 0)]
    assert "went over its budget" in audit(host, "--verify").ok()

    host.run(f"sed -i 's/second,/other,/' {DIRECTORY}/*.jsonl").ok()
    report = json.loads(audit(host, "--verify", "--json").stdout)
    assert {5, 7} <= {change["number"] for change in report["changes"]}


@pytest.mark.skipif(sys.byteorder != "little", reason="the counters are those of a little-endian machine")
@pytest.mark.parametrize("release, last, chained", [("4554ca1", 2, 0), ("0d58f35", 8, 8)])
def test_the_chain_goes_on_from_their_counter(bare_host, release, last, chained):
    counter = bytes.fromhex((FOLDER / f"sequence-{release}.hex").read_text())
    bare_host.run("paddock setup; mkdir -p /run/paddock/state").ok()
    bare_host.run(["python3", "-c", f"open('/run/paddock/state/sequence', 'wb').write({counter!r})"]).ok()
    bare_host.add_account("agent")
    record = bare_host.record("enroll")
    assert (int(record["PADDOCK_SEQ"]), int(record.get("PADDOCK_CHAIN_FROM", last))) == (last + 1, chained)

    names = ("MESSAGE", "MESSAGE_ID", "PRIORITY", "SYSLOG_IDENTIFIER", "PADDOCK_EVENT", "PADDOCK_ACCOUNT", "PADDOCK_RUSER")
    content = digest(*sorted(f"{name}={record[name]}" for name in (*names, "PADDOCK_DELAY") if name in record))
    before = JOURNAL[-1]["PADDOCK_CHAIN"] if chained else ""
    assert record["PADDOCK_CHAIN"] == digest(f"{before} {chained} {last + 1} {record['PADDOCK_TIME']} {content}")
