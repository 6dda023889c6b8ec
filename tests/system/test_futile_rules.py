"""`check` and `doctor` warn of each rule that does nothing, and not of its working twin."""

import json

import pytest

VALUE_FILE = "/etc/paddock/token"


def files(**lists):
    return {"sandbox": {"filesystem": lists}}


def network(*allowed, **rest):
    return {"sandbox": {"network": {"allowedDomains": list(allowed), **rest}}}


def masked(path, *hosts, allowed=("a.test",), **filesystem):
    entry = {"path": path, "mode": "mask", "injectHosts": list(hosts or ["a.test"])}
    return {"sandbox": {**network(*allowed)["sandbox"], "filesystem": filesystem,
                        "credentials": {"files": [entry]}}}  # fmt: skip


def variables(*entries):
    return {"sandbox": {**network("a.test")["sandbox"], "credentials": {"envVars": list(entries)}}}


def rules(deny, *allow):
    return {"permissions": {"deny": [deny], "allow": list(allow)}}


def profiles(*pairs):
    return {"profiles": [{"name": f"p{i}", "accounts": [a], **keys} for i, (a, keys) in enumerate(pairs)]}


TOKEN = {"name": "T", "mode": "mask", "injectHosts": ["a.test"]}
IN_THE_TEXT = [
    (rules("Read(//proc/**)"), "has its own", rules("Read(//proc/cpuinfo)")),
    (rules("Read(//proc/*/environ)"), "new process", rules("Read(//srv/*/environ)")),
    (files(denyRead=["/run/sandbox/x"]), "has its own", files(denyRead=["/run/sandboxes"])),
    (files(allowWrite=["/tmp/"]), "has its own", files(allowWrite=["/tmp/x"])),
    (files(allowRead=["/etc/paddock/x"]), "always hidden", files(allowRead=["/etc/x"])),
    (files(denyWrite=["**/*.pem"]), "only files that exist", files(denyWrite=["a\\*.pem"])),
    (rules("Edit(.env)"), "only files that exist", rules("Edit(./.env)")),
    (rules("Bash(git\u00a0push *)"), "no-break space", rules("Bash(git push *)")),
    (network("localhost"), "hostPorts", network("localhost.test")),
    (network("*.localhost:80"), "hostPorts", network("*.test:80")),
    (network("[::1]:80"), "hostPorts", network("[2001:db8::1]:80")),
    (network("127.0.0.0/8"), "loopback addresses", network("10.0.0.0/8")),
    (network("fe80::/64"), "link-local addresses", network("0.0.0.0/0")),
    (network("a.b.test", deniedDomains=["*.b.test"]), "deny wins", network("*.b.test", deniedDomains=["a.b.test"])),
    (network("a.test:80", deniedDomains=["a.test"]), "deny wins", network("a.test", deniedDomains=["a.test:80"])),
    (masked("~/x", "b.test"), "injectHosts", masked("~/x", "*.test")),
    (masked("~/x", "a.test:80", allowed=["a.test:443"]), "injectHosts", masked("~/x", allowed=["*.test:443"])),
    (profiles(("a", masked("~/x", allowed=[])), ("b", network("a.test"))), "injectHosts",
     profiles(("a", masked("~/x", allowed=[])), ("a", network("a.test")))),
    (masked("~/.netrc", denyRead=["~/.net*"]), "denyRead", masked("~/.netrc")),
    (masked("~/.aws/key"), '"~/.aws"', masked("~/.aws/key", allowRead=["~/.aws/key"])),
    (variables(TOKEN, {"name": "T", "mode": "deny"}), "wins", variables(TOKEN, {"name": "U", "mode": "deny"})),
    (rules("Read(./secrets/**)", "Read(~/work/secrets/a)"), "wins", rules("Read(./secrets/**)", "Read(*)")),
    (rules("Read(~/a)", "Edit(~/a/b)"), "wins", files(denyRead=["~/a"], allowWrite=["~/a/b"])),
    (rules("Edit(~/a)", "Edit(~/a/b)"), "wins", rules("Edit(~/a/b)", "Edit(~/a)")),
]  # fmt: skip
ON_THE_HOST = [
    (profiles(("agnet", network("a.test"))), 'account "agnet"', "correct the name"),
    ({"profiles": [{"name": "p", "groups": ["padock"], "strays": "kill"}]}, 'group "padock"', "correct the name"),
    (variables({**TOKEN, "valueFile": f"{VALUE_FILE}-missing"}), "No such file", "0600"),
    (variables({**TOKEN, "valueFile": "/etc/hosts"}), "open to others", "0600"),
    (variables({**TOKEN, "valueFile": VALUE_FILE, "extract": "key=(.*)"}), "finds no value", "0600"),
    (files(allowWrite=["/srv/missing"]), '"/srv/missing" does nothing for agent', "create"),
    (files(allowWrite=["~/work/link"]), "symbolic link", "leads to"),
    (network(allowUnixSockets=["/etc/hosts"]), "not a socket", "name a socket"),
    (network("localhost"), "hostPorts", "remove the rule"),
]


def check(host, policy):
    host.policy(json.dumps(policy), "test.json")
    return json.loads(host.run("paddock check --json").ok())["warnings"]


def doctor(host, policy):
    host.policy(json.dumps(policy), "test.json")
    checks = json.loads(host.run("paddock doctor --json").stdout)["checks"]
    return [c for c in checks if c["check"] in ("rules", "policy", "findings") and c["fix"]]


@pytest.mark.parametrize("futile, words, twin", IN_THE_TEXT)
def test_check_warns_from_the_text_alone(module_host, futile, words, twin):
    (warning,) = check(module_host, futile)
    assert warning.startswith("/etc/paddock/policy.d/test.json:1: ") and words in warning and "; " in warning
    assert check(module_host, twin) == []


@pytest.mark.parametrize("futile, words, fix", ON_THE_HOST)
def test_doctor_warns_from_the_host(module_host, futile, words, fix):
    module_host.write(VALUE_FILE, "a-real-value\n", mode=0o600)
    module_host.run("ln -sfn /srv ~/work/link", user="agent").ok()
    (warning,) = doctor(module_host, futile)
    assert words in warning["detail"] and fix in warning["fix"]
    assert "a-real-value" not in warning["detail"]


def test_rules_that_work_give_no_warning(module_host):
    module_host.write(VALUE_FILE, "a-real-value\n", mode=0o600)
    assert doctor(module_host, {}) == []
    working = profiles(("agent", variables({**TOKEN, "valueFile": VALUE_FILE})))
    assert doctor(module_host, {**working, **files(allowWrite=["/srv"])}) == []
