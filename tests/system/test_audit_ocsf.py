"""`paddock audit --format ocsf`: the exact mapping, and, where the schema is at hand, its validity."""

import copy
import json
import random
import re

import pytest
from collected_support import DIRECTORY, START, Writer, audit
from ocsf_support import faults, needs_schema
from throwaway import CHECKOUT

EVENTS = re.findall(r'\] = \{"([a-z-]+)"', (CHECKOUT / "agent/lib/audit/events.c").read_text())
WHO = {"account": "agent", "session": "s1", "policy": "p1"}
ACTOR = {"actor.user.name": "agent", "actor.session.uid": "s1", "policy.uid": "p1"}
AGENT = {"actor.user.name": "agent"}
SUCCESS, FAILURE = {"status_id": 1, "status": "Success"}, {"status_id": 2, "status": "Failure"}
ALLOWED = {"action_id": 1, "action": "Allowed", "disposition_id": 1, "disposition": "Allowed"}
DENIED = {"action_id": 2, "action": "Denied", "disposition_id": 2, "disposition": "Blocked"}
LOGIN = {"user.name": "agent", "session.uid": "s1", "policy.uid": "p1", **SUCCESS}
COMMAND = {**WHO, "command_id": "c1", "command": "make", "cwd": "/w", "pid": "7"}
PROCESS = {**ACTOR, "process.uid": "c1", "process.cmd_line": "make", "process.working_directory": "/w", "process.pid": 7}
SETTINGS = {**AGENT, "entity.type_id": 5, "entity.type": "Policy", "entity.name": "effective settings",
            "entity.uid": "p1", "policy.uid": "p1"}  # fmt: skip
APPROVAL = {**ACTOR, "entity.type_id": 99, "entity.type": "Approval", "entity.name": "host", "entity.uid": "3"}
TRAFFIC = {**AGENT, "src_endpoint.hostname": "one"}

# The event, its fields, type_uid, severity_id, and every attribute that is not common to all events.
CASES = [
    ("session-open", {**WHO, "service": "sshd", "rhost": "192.0.2.1", "pid": "5", "confined": "yes"}, 300201, 1,
     {**LOGIN, "service.name": "sshd", "src_endpoint.ip": "192.0.2.1", "logon_process.pid": 5, "unmapped.confined": "yes"}),
    ("session-close", {**WHO, "service": "su", "rhost": "a.test", "ruser": "person"}, 300202, 1,
     {**LOGIN, "service.name": "su", "src_endpoint.hostname": "a.test", "actor.user.name": "person"}),
    ("refused", {"account": "agent", "service": "cups", "reason": "no"}, 300201, 3,
     {"user.name": "agent", "service.name": "cups", "status_detail": "no", **FAILURE, **DENIED}),
    ("refused", {**WHO, "command": "rm", "reason": "no", "count": "4"}, 200401, 3,
     {**ACTOR, **DENIED, "status_detail": "no", "unmapped.command": "rm", "unmapped.count": "4"}),
    ("command", {**COMMAND, "confined": "yes"}, 100701, 1, {**PROCESS, "unmapped.confined": "yes"}),
    ("command", {**COMMAND, "confined": "no", "reason": "excluded"}, 100701, 3,
     {**PROCESS, "unmapped.confined": "no", "status_detail": "excluded"}),
    ("exit", {**COMMAND, "status": "0"}, 100702, 1, {**PROCESS, **SUCCESS, "exit_code": 0}),
    ("exit", {"account": "agent", "command_id": "c1", "status": "2"}, 100702, 1,
     {**AGENT, **FAILURE, "process.uid": "c1", "exit_code": 2}),
    ("exec", {**WHO, "exe": "/usr/bin/ls", "argv": "ls 'a b'", "cwd": "/w", "pid": "8", "ppid": "7", "argv_omitted": "2"},
     100701, 1,
     {**ACTOR, "launch_type_id": 3, "launch_type": "Exec", "process.pid": 8, "process.parent_process.pid": 7,
      "process.path": "/usr/bin/ls", "process.name": "ls", "process.cmd_line": "ls 'a b'",
      "process.working_directory": "/w", "unmapped.argv_omitted": "2", "metadata.is_truncated": True}),
    ("egress", {"account": "agent", "host": "a.test", "port": "443", "verdict": "allow", "rule": "*.test",
                "address": "2001:db8::1", "count": "3", "route": "direct"}, 400101, 1,
     {**TRAFFIC, **ALLOWED, "dst_endpoint.hostname": "a.test", "dst_endpoint.port": 443, "dst_endpoint.ip": "2001:db8::1",
      "firewall_rule.name": "*.test", "count": 3, "unmapped.verdict": "allow", "unmapped.route": "direct"}),
    ("egress", {"account": "agent", "host": "192.0.2.9", "port": "22", "verdict": "deny"}, 400105, 2,
     {**TRAFFIC, **DENIED, "dst_endpoint.ip": "192.0.2.9", "dst_endpoint.port": 22, "unmapped.verdict": "deny"}),
    ("egress", {"account": "agent", "host": "b.test", "port": "0", "verdict": "deny"}, 400301, 2,
     {**TRAFFIC, **DENIED, "query.hostname": "b.test", "unmapped.port": "0", "unmapped.verdict": "deny"}),
    ("egress-close", {**WHO, "host": "a.test", "port": "443", "pid": "7", "exe": "/usr/bin/curl", "connection_id": "n1",
                      "bytes_in": "5", "bytes_out": "5000000000", "seconds": "2"}, 400102, 1,
     {**TRAFFIC, **ACTOR, "dst_endpoint.hostname": "a.test", "dst_endpoint.port": 443, "actor.process.pid": 7,
      "actor.process.path": "/usr/bin/curl", "connection_info.uid": "n1", "connection_info.direction_id": 2,
      "connection_info.direction": "Outbound", "traffic.bytes_in": 5, "traffic.bytes_out": 5000000000,
      "unmapped.seconds": "2"}),
    ("request", {"account": "agent", "host": "a.test", "port": "443", "method": "PUT", "path": "/v1", "verdict": "allow",
                 "rule": "a.test/v1", "status": "201", "bytes_out": "5", "count": "1"}, 400207, 1,
     {**TRAFFIC, **ALLOWED, "dst_endpoint.hostname": "a.test", "dst_endpoint.port": 443, "firewall_rule.name": "a.test/v1",
      "http_request.http_method": "PUT", "http_request.url.path": "/v1", "http_request.body_length": 5,
      "http_response.code": 201, "count": 1, "unmapped.verdict": "allow"}),
    ("request", {"account": "agent", "host": "a.test", "method": "PROPFIND", "verdict": "deny"}, 400299, 2,
     {**TRAFFIC, **DENIED, "dst_endpoint.hostname": "a.test", "http_request.url.path": "/**",
      "unmapped.method": "PROPFIND", "unmapped.verdict": "deny"}),
    ("push", {"account": "agent", "host": "a.test", "repository": "a.test/r.git", "ref": "refs/heads/main", "old": "1",
              "new": "2", "verdict": "deny"}, 400206, 2,
     {**TRAFFIC, **DENIED, "dst_endpoint.hostname": "a.test", "http_request.http_method": "POST",
      "http_request.url.path": "/r.git", "unmapped.repository": "a.test/r.git", "unmapped.ref": "refs/heads/main",
      "unmapped.old": "1", "unmapped.new": "2", "unmapped.verdict": "deny"}),
    *(("file", {**WHO, "action": action, "path": "/w/a.c", "pid": "7", "count": "2"}, uid, 1,
       {**ACTOR, "file.path": "/w/a.c", "file.name": "a.c", "file.type_id": 0, "file.type": "Unknown",
        "actor.process.pid": 7, "count": 2, "unmapped.action": action})
      for action, uid in (("write", 100103), ("delete", 100104), ("rename", 100105))),
    ("file", {"account": "agent", "action": "lost", "reason": "why"}, 200401, 2,
     {**AGENT, "status_detail": "why", "unmapped.action": "lost"}),
    ("session-open", {**WHO, "service": "su", "ruser": "root", "login_user": "person", "ssh_key": "SHA256:a"}, 300201, 1,
     {**LOGIN, "service.name": "su", "actor.user.name": "person", "unmapped.ssh_key": "SHA256:a", "unmapped.ruser": "root"}),
    ("credential", {"account": "agent", "host": "a.test", "port": "443", "credential": "TOKEN"}, 400106, 1,
     {**TRAFFIC, "action_id": 4, "action": "Modified", "dst_endpoint.hostname": "a.test", "dst_endpoint.port": 443,
      "unmapped.credential": "TOKEN"}),
    ("credential-changed", {"account": "agent", "credential": "TOKEN", "reason": "removed"}, 300403, 2,
     {**AGENT, "entity.type_id": 99, "entity.type": "Credential", "entity.name": "TOKEN", "status_detail": "removed"}),
    ("approval", {**WHO, "approval_id": "3", "kind": "host", "verdict": "asked"}, 300401, 2,
     {**APPROVAL, "unmapped.verdict": "asked"}),
    ("approval", {**WHO, "approval_id": "3", "kind": "host", "verdict": "approved", "decided_by": "root"}, 300403, 2,
     {**APPROVAL, **ALLOWED, "unmapped.verdict": "approved", "unmapped.decided_by": "root"}),
    ("settings", {"account": "agent", "policy": "p1", "settings": "{}"}, 300410, 1,
     {**SETTINGS, **SUCCESS, "unmapped.settings": "{}"}),
    ("settings", {"account": "agent", "policy": "p1", "weakened": "sandbox.enabled"}, 300410, 3,
     {**SETTINGS, **SUCCESS, "unmapped.weakened": "sandbox.enabled"}),
    ("setting-ignored", {"account": "agent", "policy": "p1", "key": "shell", "reason": "locked"}, 300403, 2,
     {**SETTINGS, **FAILURE, "unmapped.key": "shell", "status_detail": "locked"}),
    ("policy-loaded", {"policy": "m1"}, 300410, 2,
     {**SUCCESS, "entity.type_id": 5, "entity.type": "Policy", "entity.name": "managed policy", "entity.uid": "m1",
      "policy.uid": "m1"}),
    ("apply", {"policy": "m1", "login_user": "person", "changes": "[]"}, 300403, 2,
     {**SUCCESS, "entity.type_id": 5, "entity.type": "Policy", "entity.name": "managed policy", "entity.uid": "m1",
      "policy.uid": "m1", "actor.user.name": "person", "unmapped.changes": "[]"}),
    *((name, {"account": "agent", "login_user": "person", "reason": "why"}, uid, severity,
       {"user.name": "agent", "actor.user.name": "person", "status_detail": "why"})
      for name, uid, severity in (("freeze", 300109, 3), ("thaw", 300112, 2), ("stop", 300199, 2), ("evidence", 300199, 2))),
    ("file", {**WHO, "action": "denied", "access": "read", "path": "/w/a.c"}, 100114, 2,
     {**ACTOR, **DENIED, "file.path": "/w/a.c", "file.name": "a.c", "file.type_id": 0, "file.type": "Unknown",
      "unmapped.action": "denied", "unmapped.access": "read"}),
    ("policy-invalid", {"reason": "line 1"}, 600801, 4, {"status_detail": "line 1"}),
    ("enroll", {"account": "agent", "ruser": "person"}, 300107, 2,
     {**SUCCESS, "user.name": "agent", "actor.user.name": "person"}),
    ("release", {"account": "agent", "reason": "busy"}, 300108, 3, {**FAILURE, "user.name": "agent", "status_detail": "busy"}),
    ("daemon-start", {"version": "0.0.1"}, 600203, 1, {"app.name": "paddockd", "app.version": "0.0.1"}),
    ("daemon-stop", {}, 600204, 1, {"app.name": "paddockd"}),
    ("heartbeat", {"pam": "wired"}, 600299, 1, {"app.name": "paddockd", "unmapped.pam": "wired"}),
    ("heartbeat", {"pam": "broken"}, 600299, 3, {"app.name": "paddockd", "unmapped.pam": "broken"}),
    ("stray", {"account": "agent", "pid": "9", "action": "killed"}, 200401, 3,
     {**AGENT, "unmapped.pid": "9", "unmapped.action": "killed"}),
    ("killed", {"account": "agent", "count": "2"}, 200401, 3, {**AGENT, "unmapped.count": "2"}),
    ("finding", {"account": "agent", "path": "/w/x"}, 200401, 3, {**AGENT, "unmapped.path": "/w/x"}),
    ("of-a-later-release", {**WHO, "novel": "x"}, 99, 1, {**ACTOR, "unmapped.novel": "x"}),
    ("exec", {"account": "agent", "pid": "many", "exe": "/x"}, 99, 1, {**AGENT, "unmapped.pid": "many", "unmapped.exe": "/x"}),
]  # fmt: skip
CAPTIONS = ("category_name", "class_name", "activity_name", "type_name", "severity")


def flat(value, path=""):
    if not isinstance(value, dict):
        return {path[1:]: value}
    return {k: v for name, member in value.items() for k, v in flat(member, f"{path}.{name}").items()}


def export(host, writer, *options):
    host.write(f"{DIRECTORY}/one.jsonl", "".join(json.dumps(record) + "\n" for record in writer.records))
    return [json.loads(line) for line in audit(host, "--format=ocsf", *options).stdout.splitlines()]


@pytest.mark.parametrize("name, fields, kind, severity, own", CASES, ids=[case[0] for case in CASES])
def test_the_mapping(module_host, name, fields, kind, severity, own):
    writer = Writer("one").add(5, name, "what happened", **fields)
    (event,) = map(flat, export(module_host, writer))
    uid = f"one:{writer.boot}:1"
    assert all(event.pop(caption) for caption in CAPTIONS)
    assert event == {
        "category_uid": kind // 100000, "class_uid": kind // 100, "activity_id": kind % 100, "type_uid": kind,
        "severity_id": severity, "time": (START + 5) * 1000, "message": "what happened",
        "metadata.version": "1.8.0", "metadata.profiles": ["host", "security_control"],
        "metadata.product.name": "Paddock", "metadata.product.vendor_name": "Paddock",
        "metadata.product.version": module_host.run("paddock --version").ok().split()[1],
        "metadata.uid": uid, "metadata.event_code": name, "metadata.sequence": 1,
        "device.type_id": 0, "device.type": "Unknown", "device.hostname": "one", "device.boot_uid": writer.boot,
        **({"finding_info.title": name, "finding_info.uid": uid} if kind == 200401 else {}), **own,
    }  # fmt: skip


def test_an_accounts_text_stays_text_and_is_bounded(module_host):
    texts = ['"}\n{"class_uid":0,\t\\', "é" * 32768, "x" + "é" * 32768]
    writer = Writer("one")
    for text in texts:
        writer.add(1, "command", **{**COMMAND, "command": text})
    found = [(e["process"]["cmd_line"], "is_truncated" in e["metadata"]) for e in export(module_host, writer)]
    assert found == [(texts[0], False), (texts[1], False), (texts[2][:-1], True)]


def test_an_unwatched_period_is_a_finding(module_host):
    (event,) = export(module_host, Writer("one").add(1, "daemon-stop"), "--unconfined")
    assert (event["type_uid"], event["status_detail"]) == (200401, "the daemon was stopped")


@needs_schema
def test_every_event_is_valid_whatever_its_fields_hold(module_host):
    """Each case as it is, and with fields left out or spoilt, as in other releases' records."""
    chance, writer = random.Random(15), Writer("one")
    odd = ["", "-1", "65536", "9" * 30, "1.2.3", "/", "ffff:" * 6 + "255.255.255.255", "a\nb"]
    for name in EVENTS:
        writer.add(1, name)
    for name, fields, *_ in CASES:
        writer.add(1, name, **fields)
        for _ in range(30):
            kept = {key: value for key, value in fields.items() if chance.random() < 0.8}
            writer.add(1, name, **{k: chance.choice(odd) if chance.random() < 0.2 else v for k, v in kept.items()})
            writer.records[-1].pop(chance.choice(["_HOSTNAME", "_BOOT_ID", "PADDOCK_SEQ", "MESSAGE", "_UID"]))
    events = export(module_host, writer)
    assert len(events) == len(writer.records) and "heartbeat" in EVENTS
    events += export(module_host, Writer("one").add(1, "daemon-stop"), "--unconfined")
    assert [(event, wrong) for event in events if (wrong := faults(event))] == []


@needs_schema
def test_the_validator_finds_faults(module_host):
    (event,) = export(module_host, Writer("one").add(1, "command", **COMMAND))
    assert faults(event) == []
    for spoil in (
        lambda e: e.pop("actor"), lambda e: e.update(novel=1), lambda e: e["process"].update(pid="7"),
        lambda e: e.update(process={"name": "a"}), lambda e: e.update(severity="High"),
        lambda e: e.update(activity_id=42), lambda e: e["device"].update(ip="a.test"),
        lambda e: e["metadata"].update(profiles=[]), lambda e: e.update(type_uid=1),
    ):  # fmt: skip
        spoilt = copy.deepcopy(event)
        spoil(spoilt)
        assert faults(spoilt)


@pytest.fixture(scope="module")
def real_events(module_host):
    module_host.ssh("/bin/echo one; curl -s http://denied.test/; getent hosts other.test; exit 3")
    module_host.record("session-close")
    return [json.loads(line) for line in module_host.run("paddock audit --format ocsf").ok().splitlines()]


def test_real_records_find_their_classes(real_events):
    kinds = {event["type_uid"] for event in real_events}
    assert kinds >= {100701, 100702, 300107, 300201, 300202, 300410, 400105, 600203}
    (end,) = (event for event in real_events if event["type_uid"] == 100702)
    (login,) = (event for event in real_events if event["type_uid"] == 300201)
    assert (end["exit_code"], end["actor"]["session"], login["service"]) == (3, login["session"], {"name": "sshd"})


@needs_schema
def test_real_records_are_valid(real_events):
    assert real_events and [wrong for event in real_events for wrong in faults(event)] == []
