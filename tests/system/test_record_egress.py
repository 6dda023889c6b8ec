"""No traffic leaves without its record."""

import json

import pytest
from record_support import audit, fill_the_log_folder
from throwaway import wait_for
from world import CA, World


@pytest.fixture
def world(host):
    return World(host)


def start_job(host):
    """Gives a function that runs a line in the job. No exec is held, so only the network can refuse."""
    host.policy("auditExec = false;", "quiet.conf")
    job = host.spawn(host.door("shell", 'while read -r line; do echo "$(eval "$line" 2>&1 | xargs -0)" | head -1; done'))

    def run(line):
        print(line, file=job.stdin, flush=True)
        return job.stdout.readline().strip()

    return run


@pytest.mark.parametrize("route", ["", "--proxytunnel", "--proxy $PADDOCK_SOCKS_PROXY", "--noproxy '*'"])
def test_a_connection_that_cannot_be_recorded_is_refused(host, world, route):
    world.policy("ok.test")
    run, fetch = start_job(host), f"curl -sS -m 10 {route} http://ok.test/"
    assert run(fetch) == "hello"
    fill_the_log_folder(host)
    host.stop("journald")
    said = run(fetch)
    assert said != "hello" and "timed out" not in said and len(world.seen("request")) == 1
    assert route or "audit record cannot be written" in said

    host.run("rm /var/log/paddock/filler").ok()
    assert run(fetch) == "hello" and len(world.seen("request")) == 2
    assert [r["PADDOCK_VERDICT"] for r in audit(host, "--event=egress")] == ["allow"] * 2


def test_connections_end_when_a_credentials_use_cannot_be_recorded(host, world):
    """The disk has room for the `egress` records of one request, and for no more."""
    name = "TOKEN"
    host.write("/etc/paddock/token", "tok_Real-4fJ9xQ2m7Lp0sVb8Zr1Kd\n", mode=0o600)
    rule = {"name": name, "mode": "mask", "injectHosts": ["ok.test"], "valueFile": "/etc/paddock/token"}
    world.policy("ok.test", top={"sandbox": {"credentials": {"envVars": [rule]}}},
                 tlsTerminate={"extraCaCertPaths": [CA]})  # fmt: skip
    run, fetch = start_job(host), f'curl -sS -m 10 -H "Authorization: Bearer ${name}" https://ok.test/'
    assert run("echo up") == "up"
    host.run("mount --mkdir -t tmpfs -o size=64k none /var/log/paddock").ok()
    host.stop("journald")
    assert run(fetch) == "hello"
    path = "/var/log/paddock/audit.jsonl"
    wait_for(lambda: '"credential"' in host.read(path), "the credential's record")
    lines = [line for line in host.read(path).splitlines() if json.loads(line)["PADDOCK_EVENT"] == "egress"]
    worker = world.worker()
    room = sum(len(line) + 10 for line in lines)
    host.run(f"head -c $((65536 - {room})) /dev/zero | tr '\\0' '\\n' > {path}").ok()
    run(fetch)
    wait_for(lambda: world.worker() != worker, "the worker to be ended")
    assert worker and host.read(path).count('"egress"') == len(lines)
