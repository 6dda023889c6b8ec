"""paddock-token@.service replaces a valueFile under a running job, or fails and leaves it alone."""

import json
import re

import pytest
from files_support import Running
from throwaway import wait_for
from world import CA, FOLDER, World

pytestmark = pytest.mark.packages("jq")

EXAMPLE = "/usr/share/paddock/examples/oauth-token.fetch"
UNITS, TOKENS = "/usr/lib/systemd/system", "/etc/paddock/tokens"
FIRST, SECOND, THIRD = (f"tok_{word}-4fJ9xQ2m7Lp0sVb8Zr1Kd" for word in ("First", "Second", "Third"))


@pytest.fixture(scope="module")
def shared_world(module_host):
    return World(module_host, ["api.example.com", "login.example.com"])


@pytest.fixture
def host(module_host):
    module_host.run(f"rm -rf {TOKENS}; mkdir {TOKENS}").ok()
    return module_host


def refresh(host, name="api", **env):
    """Does what the unit would."""
    unit = host.read(f"{UNITS}/paddock-token@.service")
    words = re.search("^ExecStart=(.*)", unit, re.M)[1].split()
    return host.run([word.replace("%i", name) for word in words], env=env)


def fetch_with(host, script):
    host.write(f"{TOKENS}/api.fetch", f"#!/bin/sh\n{script}\n", mode=0o700)


def test_a_job_goes_on_through_a_refresh_and_through_a_failed_one(shared_world, host):
    def issue(**answer):
        host.write(f"{FOLDER}/files/token", json.dumps(answer))
        return refresh(host)

    def sent():
        assert job.can('curl -fsS -H "Authorization: Bearer $API_TOKEN" https://api.example.com/')
        return shared_world.seen("request")[-1]["authorization"].removeprefix("Bearer ")

    steps, policy = re.findall(r"(?:^#   .*\n)+", host.read(EXAMPLE), re.M)
    steps = re.sub("^#|.*systemctl.*", "", steps, flags=re.M).replace("/oauth2/", "/files/")
    host.run(f"set -e; {steps.strip()}\necho 'cacert = {CA}' >> {TOKENS}/api.curl").ok()
    issue(access_token=FIRST).ok()
    assert shared_world.seen("request")[-1]["body"] == "grant_type=client_credentials"
    host.policy(re.sub("^#", "", policy, flags=re.M), "token.conf")
    shared_world.policy(tlsTerminate={"extraCaCertPaths": [CA]})
    job = Running(host)
    assert sent() == FIRST

    issue(access_token=SECOND).ok()
    wait_for(lambda: sent() == SECOND, "the new token")

    assert "was not refreshed" in issue(error="invalid_client").stderr
    job.outlast_a_check()
    assert sent() == SECOND

    issue(access_token=THIRD).ok()
    wait_for(lambda: sent() == THIRD, "the token after the failure")
    assert not job.can(f"cat {TOKENS}/api") and not job.can("env | grep 4fJ9x")
    assert all("replaced" in record["PADDOCK_REASON"] for record in host.records("credential-changed"))
    job.end()


@pytest.mark.parametrize(
    "script, reason",
    [
        ("echo half; exit 3", "status 3"),
        ("echo", "printed nothing"),
        ("echo half; sleep 600", "more than 2 seconds"),
        ("yes | head -c 2M", "more than 1 MiB"),
    ],
)
def test_a_bad_fetch_keeps_the_old_value(host, script, reason):
    fetch_with(host, f"echo {FIRST}")
    refresh(host).ok()
    fetch_with(host, script)
    result = refresh(host, FETCH_SECONDS="2")
    assert result.returncode == 1 and reason in result.stderr
    assert host.read(f"{TOKENS}/api") == f"{FIRST}\n"
    assert host.run(f"ls -A {TOKENS}").ok().split() == ["api", "api.fetch"]


def test_the_file_is_replaced_by_rename_and_is_roots_alone(host):
    host.write(f"{TOKENS}/api", FIRST)
    host.run(f"ln {TOKENS}/api {TOKENS}/before").ok()
    fetch_with(host, f"echo {SECOND}")
    assert refresh(host).ok() == ""
    assert (host.read(f"{TOKENS}/before"), host.read(f"{TOKENS}/api")) == (FIRST, f"{SECOND}\n")
    assert host.run(f"stat -c '%U %a' {TOKENS}/api").ok() == "root 600\n"


@pytest.mark.parametrize("fault", ["chown agent api.fetch", "chmod g+w api.fetch", "chmod o+w .", "chmod -x api.fetch"])
def test_only_a_program_of_roots_is_run(host, fault):
    fetch_with(host, f"touch {TOKENS}/ran; echo {FIRST}")
    refresh(host).ok()
    host.run(f"cd {TOKENS} && rm ran && {fault}").ok()
    assert refresh(host).returncode == 1 and not host.exists(f"{TOKENS}/ran")


def test_a_name_is_not_a_path(host):
    fetch_with(host, f"echo {FIRST}")
    assert "a name has only" in refresh(host, "../tokens/api").stderr and not host.exists(f"{TOKENS}/api")
    refresh(host, "api").ok()


def test_the_units_are_valid_and_wait_to_be_enabled(host):
    result = host.run("systemd-analyze verify --man=no paddock-token@api.timer paddock-token@api.service")
    assert result.returncode == 0 and "paddock-token" not in result.stderr, result.stderr
    assert host.run("systemctl is-enabled paddock-token@api.timer").stdout == "disabled\n"
