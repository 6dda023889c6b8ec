"""At a host that gets a masked credential, the account cannot act as somebody else."""

import pytest
from request_support import HTTP2, PACKAGES, nginx, set_rules, statuses  # noqa: F401

pytestmark = [pytest.mark.promise, PACKAGES, pytest.mark.usefixtures("nginx")]

TOKEN, OTHER = "tok_Real-4fJ9xQ2m7Lp0sVb8Zr1Kd", "tok_Else-9aB8cD7eF6gH5iJ4kL3mN"
ENTRY = {"name": "TOKEN", "mode": "mask", "injectHosts": ["ok.test"], "valueFile": "/etc/paddock/token"}
OWN = ['-H "Authorization: Bearer $TOKEN"', '-H "X-Api-Key: $TOKEN"', "-u a-long-name@example.com:$TOKEN", "-u $TOKEN:", ""]
OTHERS = [f"-H 'Authorization: Bearer {OTHER}'", f"-H 'X_Api_Key: {OTHER}'", f"-u me:{OTHER}", f"-u $TOKEN:{OTHER}",
          f'-H "Authorization: Bearer {OTHER} $TOKEN"', f'-H "Authorization: Bearer $TOKEN" -H "Private-Token: {OTHER}"',
          f"--url-query access_token={OTHER}"]  # fmt: skip


def mask(world, **more):
    world.host.write(ENTRY["valueFile"], TOKEN, mode=0o600)
    set_rules(world, "ok.test", "b.ok.test", top={"sandbox": {"credentials": {"envVars": [{**ENTRY, **more}]}}})


@pytest.mark.parametrize("site", ["https://ok.test", HTTP2, "--noproxy '*' http://ok.test"])
def test_another_credential_is_refused_on_record(world, site):
    mask(world)
    assert statuses(world, *(f"{one} -d file {site}/upload" for one in OWN + OTHERS)) == [200] * len(OWN) + [403] * len(OTHERS)
    assert len(world.seen("request")) == len(OWN)
    assert OTHER not in str(world.host.record("request", verdict="deny", rule="exclusive", path="/upload"))


def test_other_hosts_and_an_entry_that_is_not_exclusive_take_any(world):
    mask(world)
    assert statuses(world, f"{OTHERS[0]} https://b.ok.test/") == [200]
    mask(world, exclusive=False)
    assert statuses(world, *(f"{one} -b login=a https://ok.test/" for one in OTHERS)) == [200] * len(OTHERS)
    assert world.seen("request")[-1]["cookie"] == "login=a"


def test_only_a_masked_cookie_is_sent(world):
    mask(world)
    assert statuses(world, f'-b "login={OTHER}; mine=$TOKEN" https://ok.test/', f"-b login={OTHER} {HTTP2}/") == [200, 200]
    assert [request.get("cookie") for request in world.seen("request")] == [f"mine={TOKEN}", None]


def test_a_tunnel_to_another_name_does_not_hide_it(world):
    mask(world)
    assert statuses(world, f"{OTHERS[0]} --connect-to ::b.ok.test: https://ok.test/", "https://ok.test/") == [0, 200]
