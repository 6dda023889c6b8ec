"""`paddock metrics`, as the real node_exporter and promtool read it."""

import json
import re

import pytest
from throwaway import wait_for

pytestmark = pytest.mark.packages("prometheus", "prometheus-node-exporter")
ALERTS = "/usr/share/paddock/examples/prometheus-alerts.yml"


def samples(text):
    return {name: float(value) for name, value in re.findall(r"^(paddock_\S+) (\S+)$", text, re.M)}


def metrics(host, *options):
    text = host.run(["paddock", "metrics", *options]).ok()
    host.run("promtool check metrics", input=text).ok()
    return samples(text)


def test_the_values_follow_the_host(host):
    host.add_account("second")
    server = host.serve(address="192.0.2.1")
    host.policy(f'sandbox = {{ network = {{ allowedDomains = ["192.0.2.1:{server.port}"]; }}; }};'
                'permissions = { ask = ["Bash(touch *)"]; };'
                'profiles = ( { name = "l"; accounts = ["second"]; learn = true; } );', "test.conf")  # fmt: skip
    host.ssh(f"curl -s http://192.0.2.1:{server.port}/; curl -s http://no.test/ http://no.test/; setsid -f sleep 99 > /dev/null 2>&1").ok()
    host.spawn(host.door("shell", "touch x"), cwd="/home/agent")
    host.run("paddock freeze second").ok()
    host.shell("true", "second")
    for event in ("approval", "egress-close", "refused", "heartbeat"):
        host.record(event)
    found = metrics(host)
    assert found.items() >= {
        "paddock_daemon_up": 1, "paddock_pam_wired": 1, "paddock_policy_valid": 1, "paddock_records_readable": 1,
        "paddock_window_seconds": 900, 'paddock_processes{account="agent"}': 1, 'paddock_processes{account="second"}': 0,
        'paddock_frozen{account="agent"}': 0, 'paddock_frozen{account="second"}': 1,
        'paddock_approvals_waiting{account="agent"}': 1, 'paddock_approvals_granted{account="agent"}': 0,
        'paddock_weakened{account="second",key="learn"}': 1, 'paddock_recent{account="agent",kind="denials"}': 2,
        'paddock_recent{account="agent",kind="connections"}': 1, 'paddock_recent{account="second",kind="refusals"}': 1,
        'paddock_recent{account="second",kind="denials"}': 0,
        f'paddock_policy_info{{digest="{host.record("policy-loaded")["PADDOCK_POLICY"]}"}}': 1,
    }.items()  # fmt: skip
    assert found['paddock_recent_sent_bytes{account="agent"}'] > 50
    assert 0 <= found["paddock_metrics_timestamp_seconds"] - found["paddock_heartbeat_timestamp_seconds"] < 300
    assert len(json.loads(host.run("paddock metrics --json").ok())) == len(found)
    assert metrics(host, "--since=now")['paddock_recent{account="agent",kind="denials"}'] == 0

    host.stop("paddockd")
    host.policy("oops", "test.conf")
    host.run("sed -i /pam_paddock/d /etc/pam.d/*").ok()
    unwell = metrics(host)
    assert [unwell[f"paddock_{name}"] for name in ("daemon_up", "policy_valid", "pam_wired")] == [0, 0, 0]
    assert "only root" in host.run("paddock metrics", user="person").stderr


def test_node_exporter_serves_the_file(module_host):
    host = module_host
    unit = host.run("cat /lib/systemd/system/paddock-metrics.service /usr/lib/systemd/system/paddock-metrics.service").stdout
    host.run(["paddock", "metrics", re.search(r"METRICS_FILE=(\S+)", unit)[1]]).ok()
    host.spawn(["prometheus-node-exporter", "--web.listen-address=127.0.0.1:9100", "--collector.disable-defaults", "--collector.textfile"], user="nobody")
    served = wait_for(lambda: host.run("curl -fs 127.0.0.1:9100/metrics").stdout, "node_exporter")
    assert samples(served)["paddock_daemon_up"] == 1 and "node_textfile_scrape_error 0" in served


# For each alert: its series when all is well, and when it is not. Each sample is a minute.
CASES = {
    "PaddockMetricsStale": ("paddock_metrics_timestamp_seconds", "0+60x1500", "0x1500"),
    "PaddockDaemonDown": ("paddock_daemon_up", "1x1500", "0x1500"),
    "PaddockPolicyInvalid": ("paddock_policy_valid", "1x1500", "0x1500"),
    "PaddockPamUnwired": ("paddock_pam_wired", "1x1500", "0x1500"),
    "PaddockRecordsSilent": ("paddock_heartbeat_timestamp_seconds", "0+60x1500", "0x1500"),
    "PaddockPolicyDrift": ('paddock_policy_info{digest="b"}', "1x30", "1x1500"),
    "PaddockUnconfined": ('paddock_recent{account="agent",kind="strays"}', "0x1500", "1x1500"),
    "PaddockDenials": ('paddock_recent{account="agent",kind="denials"}', "100x1500", "101x1500"),
    "PaddockKilled": ('paddock_recent{account="agent",kind="killed"}', "0x1500", "1x1500"),
    "PaddockStillLearning": ('paddock_weakened{account="agent",key="learn"}', "1x600", "1x1500"),
    "PaddockFrozen": ('paddock_frozen{account="agent"}', "0x1500", "1x1500"),
}


def test_each_alert_fires_for_its_cause_alone(module_host):
    host = module_host
    host.run(["promtool", "check", "rules", ALERTS]).ok()
    rules = host.read(ALERTS)
    assert re.findall(r"alert: (\w+)", rules) == list(CASES)
    assert set(re.findall(r"paddock_\w+", rules)) <= set(re.findall(r"# TYPE (\w+)", host.run("paddock metrics").ok()))

    def test(firing):
        series = [{"series": name, "values": bad if alert == firing else good} for alert, (name, good, bad) in CASES.items()]
        expected = [{"labels": f'{{alertname="{firing}"}}', "value": 1}] if firing else []
        return {
            "interval": "1m", "input_series": [*series, {"series": 'paddock_policy_info{digest="a"}', "values": "1x1500"}],
            "promql_expr_test": [{"expr": 'count by (alertname) (ALERTS{alertstate="firing"})', "eval_time": "25h", "exp_samples": expected}],
        }  # fmt: skip

    host.write("/root/test.yml", json.dumps({"rule_files": [ALERTS], "evaluation_interval": "5m", "tests": [*map(test, [None, *CASES])]}))
    host.run("promtool test rules /root/test.yml", timeout=120).ok()
