"""The rsyslog recipe and the ready queries of docs/export.md, each taken from that page."""

import contextlib
import json
import time

import pytest
from collected_support import DIRECTORY, START, Writer
from record_support import from_the_docs, verify
from throwaway import wait_for

pytestmark = pytest.mark.packages("jq", "logrotate", "openssl", "rsyslog", "rsyslog-relp")

COLLECTED = "/var/log/paddock-ocsf.json"
EVENTS = "/var/lib/paddock-export/events.json"
CERTIFICATES = """cd /etc/rsyslog.d
new() { openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -keyout $1.key -out $1.pem -subj /CN=$2 "${@:3}"; }
signed() { new $1 $2 -CA ca.pem -CAkey ca.key -addext basicConstraints=CA:FALSE -addext subjectAltName=DNS:$2; }
new ca authority && signed collector logs.example.com && signed host build1.example.com"""


def page(marker):
    return from_the_docs("export.md", marker)


class Rsyslog:
    """Both ends run on one host, so each gets a work folder, and only its own file of the recipe."""

    def __init__(self, host, name):
        self.host, self.name = host, name
        text = page(f"# /etc/rsyslog.d/{name}.conf")
        host.write(f"/etc/rsyslog.d/{name}.conf", text)
        stock = host.read("/etc/rsyslog.conf").replace("rsyslog.d/*.conf", f"rsyslog.d/{name}.conf")
        host.write(f"/var/spool/{name}/conf", stock.replace("/var/spool/rsyslog", f"/var/spool/{name}"))
        # The kernel's log and /dev/log are not this test's to take.
        host.run(["sed", "-i", "/imklog/d; /imuxsock/d", f"/var/spool/{name}/conf"]).ok()

    def start(self):
        argv = ["rsyslogd", "-n", "-iNONE", "-f", f"/var/spool/{self.name}/conf"]
        self.process = self.host.spawn(argv, stdout=self.host.output_file, stderr=self.host.output_file)

    def stop(self):
        self.process.terminate()
        self.process.wait(30)


def export_through_cron(host):
    """The page's line, run as cron starts, which saves waiting for the minute."""
    host.write("/etc/cron.d/paddock-export", page("# /etc/cron.d").replace("* * * * *", "@reboot"))
    last = verify(host)["boots"][0]["last"]
    host.run("rm -f /run/crond.reboot").ok()
    host.start("cron")
    wait_for(lambda: f':{last}","event_code"' in host.run(["cat", EVENTS]).stdout, "the export")
    wait_for(lambda: host.run("pgrep -x paddock").stdout == "", "its end")
    host.stop("cron")


def test_rsyslog_delivers_every_event_whole(host):
    host.run(f"echo 127.0.0.1 logs.example.com >> /etc/hosts; mkdir -m 700 /var/lib/paddock-export; {CERTIFICATES}").ok()
    host.write("/etc/logrotate.d/paddock-export", page("# /etc/logrotate.d"))
    sender, collector = Rsyslog(host, "paddock-export"), Rsyslog(host, "paddock-collect")

    def export_and_await():
        export_through_cron(host)
        wanted = set(host.run(f"cat {EVENTS}*").ok().splitlines())
        arrived = lambda: set(host.run(["cat", COLLECTED]).stdout.splitlines())  # noqa: E731
        with contextlib.suppress(TimeoutError):
            wait_for(lambda: arrived() == wanted, "the events", 30)
        assert [json.loads(line)["message"][:80] for line in arrived() ^ wanted] == []

    collector.start()
    sender.start()
    host.ssh(": 'é\n\t\"%msg%' " + '"\\\\"' * 25000).ok()
    export_and_await()
    host.run("logrotate --force /etc/logrotate.d/paddock-export").ok()
    host.shell("/bin/echo rotated").ok()
    export_and_await()

    collector.stop()
    host.shell("/bin/echo away").ok()
    export_through_cron(host)
    collector.start()
    wait_for(lambda: host.run("ss -Hltn sport = 2514").stdout, "the collector")
    host.shell("/bin/echo next").ok()  # the sender may notice the break only with its next message
    export_and_await()
    sender.stop()
    host.shell("/bin/echo back").ok()
    host.record("exit", command="/bin/echo back")
    export_through_cron(host)
    sender.start()
    export_and_await()

    lines = host.read(COLLECTED).splitlines()
    events = {event["metadata"]["sequence"]: event for event in map(json.loads, lines)}
    assert sorted(events) == list(range(1, len(events) + 1)) and max(map(len, lines)) > 100000
    ended = [events[n]["process"]["cmd_line"][:17] for n in sorted(events) if events[n]["type_uid"] == 100702]
    assert ended == [": 'é\n\t\"%msg%' \"\\\\", "/bin/echo rotated", *(f"/bin/echo {w}" for w in ("away", "next", "back"))]
    assert host.run(f"stat -c %a {COLLECTED}").ok() == "600\n"


def ask(host, marker, options=""):
    host.run(f"journalctl --sync; paddock audit --format ocsf {options} > {COLLECTED}").ok()
    return [json.loads(line) for line in host.run(page(marker)).ok().splitlines()]


def ask_of(host, marker, *writers):
    host.write(f"{DIRECTORY}/all.jsonl", "".join(json.dumps(r) + "\n" for w in writers for r in w.records))
    return ask(host, marker, f"--directory {DIRECTORY}")


def test_an_unconfined_command(host):
    host.policy('sandbox = { excludedCommands = ["uname *"]; };', "test.conf")
    host.ssh("id").ok()
    assert ask(host, ".unmapped.confined") == []
    host.ssh("uname -s").ok()
    (found,) = ask(host, ".unmapped.confined")
    assert "uname *" in found.pop("reason")
    assert found == {"host": "throwaway", "account": "agent", "what": "uname -s"}


def test_a_weakened_setting_and_the_session_that_it_frees(host):
    host.ssh("true").ok()
    assert ask(host, "select(.unmapped.weakened)") == []
    host.policy("sandbox = { enabled = false; };", "test.conf")
    host.ssh("true").ok()
    (found,) = ask(host, "select(.unmapped.weakened)")
    assert (found["host"], found["account"], "sandbox.enabled" in found["weakened"]) == ("throwaway", "agent", True)
    assert [(row["account"], row["what"]) for row in ask(host, ".unmapped.confined")] == [("agent", "sshd"), ("agent", "true")]


def test_a_burst_of_denials(host):
    host.shell("curl -s http://denied.test/; true").ok()
    assert host.record("egress", verdict="deny") and ask(host, ".action_id == 2") == []
    host.shell("curl -s 'http://denied[1-40].test/'; true").ok()  # 20 fall on one side of any five-minute mark
    assert {row["account"] for row in ask(host, ".action_id == 2")} == {"agent"}

    denial = {"host": "a.test", "port": "443", "verdict": "deny"}
    writer = Writer("one").add(300, "egress", account="agent", count="15", **denial)
    writer.add(301, "refused", account="agent", count="4").add(599, "refused", account="agent", service="cups")
    writer.add(599, "egress", account="other", count="19", **denial).add(600, "egress", account="other", **denial)
    writer.add(601, "egress", account="other", count="99", **{**denial, "verdict": "allow"})
    assert ask_of(host, ".action_id == 2", writer) == [
        {"host": "one", "account": "agent", "from": "2026-03-17T00:05:00Z", "denials": 20}
    ]


def test_a_large_upload(host):
    writer = Writer("one")
    for seconds, to, size in ((1, "a.test", 6), (2, "a.test", 4), (3, "b.test", 9), (3601, "b.test", 9)):
        writer.add(seconds, "egress-close", account="agent", host=to, port="443", bytes_out=str(size * 10**7))
    assert ask_of(host, "traffic.bytes_out", writer) == [
        {"host": "one", "account": "agent", "to": "a.test", "from": "2026-03-17T00:00:00Z", "bytes": 10**8}]  # fmt: skip


def test_a_silent_host(host):
    host.record("heartbeat")
    assert ask(host, "last_heartbeat") == []
    now = int(time.time()) - START
    alive = Writer("alive").add(now - 400, "heartbeat").add(0, "heartbeat")
    silent = Writer("silent").add(60, "heartbeat").add(now, "exec")
    assert ask_of(host, "last_heartbeat", alive, silent, Writer("never").add(now, "enroll")) == [
        {"host": "silent", "last_heartbeat": "2026-03-17T00:01:00Z"}, {"host": "never", "last_heartbeat": None},
    ]  # fmt: skip
