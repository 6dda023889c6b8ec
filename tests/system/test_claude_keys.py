"""Claude Code's and srt's sandbox keys have their meaning here, or a warning that says why not."""

import json

import pytest
from files_support import HOME, WORK, outside, set_policy, succeeding


@pytest.fixture
def host(module_host):
    set_policy(module_host)
    module_host.run(f"rm -rf {HOME}/.claude").ok()
    return module_host


def check(host, settings):
    host.policy(json.dumps(settings), "test.json")
    said = host.run("paddock check")
    return said.returncode, said.stdout + said.stderr


def allows(host, question):
    return host.run(f"paddock why --account agent {question}").returncode == 0


@pytest.mark.parametrize("sandbox, warning", [
    ({"limits": "network"}, "always both confined"),
    ({"network": {"refuseOpaqueTunnels": True}}, "each host that has a rule on requests"),
    ({"network": {"deny": [{"domain": "example.com", "when": "request_port == 1"}]}}, "is not evaluated"),
    ({"network": {"parentProxy": {"http": "http://proxy.test:1", "noProxy": "a.test"}}}, "more than one route"),
    ({"network": {"ask": [{"domain": "example.com", "yesLasts": "session"}]}}, "covers one request"),
    ({"network": {"tlsTerminate": {"maxTunnels": 500}}}, "limits are fixed"),
    ({"credentials": {"preset": "none"}}, "opens nothing"),
    ({"credentials": {"files": [{"path": "~/a", "mode": "deny", "maskDuplicates": False}]}}, "always masked"),
])  # fmt: skip
def test_a_key_with_less_meaning_here_gets_a_warning(host, sandbox, warning):
    status, said = check(host, {"sandbox": sandbox})
    assert status == 0 and warning in said, said
    assert host.shell("echo ran").ok() == "ran\n" and not allows(host, "connect example.com:443")


def test_a_users_file_denies_are_enforced(host):
    outside(host, "mkdir -p a b c d '[d]' ~/.okta; touch {a,b,c,d,'[d]'}/f ~/.okta/f")
    host.write(f"{HOME}/.claude/settings.json", json.dumps({"sandbox": {"credentials": {"preset": "standard"}, "filesystem": {
        "deny": [f"{WORK}/a", {"path": [f"{WORK}/b"], "access": "write"}], "ask": [{"path": f"{WORK}/c"}],
        "denyRead": [{"path": f"{WORK}/[d]", "literal": True}]}}}), user="agent")  # fmt: skip
    tries = [f"{verb} {name}/f" for name in "abcd" for verb in ("cat", "touch")]
    assert succeeding(host, [*tries, "cat ~/.okta/f", "cat '[d]/f'"]) == ["cat b/f", "cat d/f", "touch d/f"]


def test_network_rules_and_a_star_within_a_name(host):
    rules = ["WebFetch(domain:api.*.example.com)", "WebFetch(domain:example.*)"]
    network = {"deny": ["api.a.example.com"], "ask": [{"domain": ["api.b.example.com"]}]}
    status, said = check(host, {"permissions": {"allow": rules}, "sandbox": {"network": network}})
    assert status == 0 and "adds no host" in said
    names = ["api.a.example.com", "api.b.example.com", "api.c.example.com", "api.c.d.example.com", "example.com"]
    assert [name for name in names if allows(host, f"connect {name}:443")] == ["api.c.example.com"]


@pytest.mark.parametrize("locked", [False, True])
def test_only_managed_exclusions_count_under_the_lock(host, locked):
    set_policy(host, unlock={"user": ["*"]}, sandbox={"allowManagedExcludedCommandsOnly": locked})
    host.write(f"{HOME}/.claude/settings.json", '{"sandbox": {"excludedCommands": ["printenv *"]}}', user="agent")
    assert host.shell("printenv PADDOCK_CONFINED").ok() == ("yes\n" if locked else "no\n")


@pytest.mark.parametrize("sandbox, meant", [
    ({"memoryMax": 1}, None), ({"network": {"tlsTerminate": {"decode": 1}}}, None),
    ({"network": {"alowedDomains": []}}, "allowedDomains"), ({"denyRead": []}, "sandbox.filesystem.denyRead"),
])  # fmt: skip
def test_a_key_is_suggested_only_if_it_is_close(host, sandbox, meant):
    status, said = check(host, {"sandbox": sandbox})
    assert status != 0 and (f'did you mean "{meant}"' in said if meant else "did you mean" not in said), said
