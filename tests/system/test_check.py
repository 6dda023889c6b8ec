"""paddock check and the installed policy files. No daemon runs, and the caller is not root."""

import json
import os
import subprocess

import pytest
from throwaway import SOURCE
from throwaway.host import BUILD

SAMPLES = f"{SOURCE}/tests/unit/managed/samples"
ALLOW = 'sandbox = { network = { allowedDomains = ["%s"]; }; };\n'


def check(host, *arguments):
    return host.run(["paddock", "check", *arguments], user="nobody", cwd="/")


def report(host, *arguments):
    return json.loads(check(host, "--json", *arguments).stdout)


def test_the_shipped_policy_is_valid_and_allows_no_host(bare_host):
    result = check(bare_host)
    assert (result.returncode, result.stderr) == (0, "")
    bare_host.write("/tmp/defaults", "sandbox = {};\n")
    shipped = {c["key"]: c["removed"] for c in report(bare_host, "/tmp/defaults")["changes"]}
    assert set(shipped) == {"sandbox.allowDebugging", "sandbox.credentials.files", "sandbox.filesystem.allowWrite"}
    assert {"path": "~/.ssh", "mode": "deny"} in shipped["sandbox.credentials.files"]


def test_every_mistake_is_named(bare_host):
    bare_host.policy('sandbox = {\n filesystem = { denyReed = []; };\n};\n', "a.conf")
    bare_host.policy("{}", "b.json")
    bare_host.run("chmod g+w /etc/paddock/policy.d/b.json").ok()
    result = check(bare_host)
    assert (result.returncode, result.stdout) == (1, "")
    assert result.stderr.splitlines() == [
        'paddock: /etc/paddock/policy.d/a.conf:2: unknown key "denyReed" in sandbox.filesystem; '
        'did you mean "denyRead"?',
        "paddock: /etc/paddock/policy.d/b.json: is writable by its group; "
        "run: chmod go-w /etc/paddock/policy.d/b.json",
    ]
    assert report(bare_host)["valid"] is False


@pytest.mark.parametrize("name", ["a.conf", "policy.d/a.conf", "/etc/paddock/policy.d/a.conf"])
def test_a_temporary_copy_is_checked_as_if_installed(bare_host, name):
    bare_host.policy(ALLOW % "old.test", "a.conf")
    bare_host.write("/tmp/source", ALLOW % "new.test", mode=0o666, user="nobody")
    assert check(bare_host, "/tmp/source", "--as", name).ok().splitlines() == [
        "/tmp/source is valid as policy.d/a.conf.",
        "It would change:",
        '  - sandbox.network.allowedDomains "old.test"',
        '  + sandbox.network.allowedDomains "new.test"',
    ]
    assert bare_host.read("/etc/paddock/policy.d/a.conf") == ALLOW % "old.test"


def test_a_broken_policy_can_be_mended_one_file_at_a_time(bare_host):
    bare_host.policy("oops", "a.conf")
    bare_host.policy("oops", "b.conf")
    bare_host.write("/tmp/source", ALLOW % "a.test")
    result = check(bare_host, "/tmp/source", "--as", "a.conf")
    assert result.returncode == 0
    assert "warning: /etc/paddock/policy.d/b.conf:1:" in result.stderr
    assert check(bare_host, "/etc/paddock/policy.d/b.conf").returncode == 1


def test_json_is_recognised_without_a_name(bare_host):
    bare_host.run(f"(printf '\\xef\\xbb\\xbf\\r\\n'; cat {SAMPLES}/org-managed.json) > /tmp/a").ok()
    bare_host.run(f"cp {SAMPLES}/invented-keys.json /tmp/b").ok()
    good, bad = report(bare_host, "/tmp/a"), report(bare_host, "/tmp/b")
    assert good["valid"] and any("only the bare word" in text for text in good["warnings"])
    assert len(bad["errors"]) == 3


def test_wrong_calls(bare_host):
    assert check(bare_host, "--as", "a.conf").returncode == 2
    assert check(bare_host, "/etc/paddock/policy.conf", "--as", "a.txt").returncode == 2
    result = check(bare_host, "/tmp/absent")
    assert result.returncode == 1 and "/tmp/absent: No such file" in result.stderr


def test_the_schema_agrees_with_check(bare_host):
    jsonschema = pytest.importorskip("jsonschema", reason="needs python3-jsonschema")
    schema = json.loads(bare_host.read("/usr/share/paddock/policy.schema.json"))
    jsonschema.Draft7Validator.check_schema(schema)
    files = [
        (json.loads(bare_host.read(f"{SAMPLES}/org-managed.json")), True),
        (json.loads(bare_host.read(f"{SAMPLES}/invented-keys.json")), False),
        ({"tmpSize": "512 MiB", "drainTimeout": 5, "unlock": {"user": ["*"]}}, True),
        ({"tmpSize": "big"}, False),
        ({"unlock": {"project": ["sandbox.excludedCommands"]}}, False),
        ({"profiles": [{"name": "a", "groups": ["b"], "sandbox": {"devices": ["/dev/a"]}}]}, True),
        ({"profiles": [{"name": "a", "sandbox": {"enabled": "no"}}]}, False),
        ({"sandbox": {"network": {"deniedDomainReasons": {"a.test": "no"}}}}, True),
        ({"sandbox": {"network": {"hostPorts": [0]}}}, False),
        ({"sandbox": {"credentials": {"files": [{"path": "/a"}]}}}, False),
    ]
    for content, valid in files:
        bare_host.write("/tmp/a.json", json.dumps(content))
        assert jsonschema.Draft7Validator(schema).is_valid(content) == valid, content
        assert report(bare_host, "/tmp/a.json")["valid"] == valid, content


def test_the_manual_has_every_key(bare_host):
    manual = bare_host.read("/usr/share/man/man5/paddock.conf.5")
    page = bare_host.read(f"{SOURCE}/docs/policy-keys.md")
    keys = [line.split("`")[1] for line in page.splitlines() if line.startswith("| `")]
    assert len(keys) > 50 and all(f"\n.B {key}\n" in manual for key in keys)


def test_installing_again_keeps_the_policy(tmp_path):
    def install():
        script = BUILD / "managed/cmake_install.cmake"
        subprocess.run(["cmake", "-P", script], env={**os.environ, "DESTDIR": tmp_path}, check=True)

    policy = tmp_path / "etc/paddock/policy.conf"
    install()
    assert policy.read_text() == (tmp_path / "usr/share/paddock/policy.conf").read_text()
    policy.write_text("sandbox = {};\n")
    install()
    assert policy.read_text() == "sandbox = {};\n"
