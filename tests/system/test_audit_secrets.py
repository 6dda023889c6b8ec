"""A secret that is typed in an ordinary way reaches no record, and no program hides that way."""

import json
import re

import pytest
from record_support import from_the_docs

WORK = "/home/agent/work"
TYPED = [
    "tool --password hush1", "tool --token 'hush2 &hush3'", "mysql -uroot -phush4 db", "GITHUB_TOKEN=hush5 tool",
    "export AWS_SECRET_ACCESS_KEY=hush6/x+y", "env PGPASSWORD=hush7 tool", "curl -u bob:hush8 https://bob:hush9@a.test",
    "curl -H 'Authorization: Bearer hush10'", """curl -d '{"api_key": "hush11"}' -d 'a=b&password=hush12'""",
    "tool ghp_hush130123456789abcdef", "sh -c 'tool --secret hush14'", "echo hush15 | tool --password-stdin",
]  # fmt: skip


@pytest.fixture
def host(module_host):
    for name in ("tool", "mysql", "curl"):
        module_host.write(f"/usr/local/bin/{name}", '#!/bin/sh\necho "$@" $GITHUB_TOKEN $PGPASSWORD\n', mode=0o755)
    module_host.run("rm -f /etc/paddock/policy.d/test.conf").ok()
    module_host.mark()
    return module_host


@pytest.mark.parametrize("door", ["ssh", "shell"])
def test_no_record_has_a_secret_and_each_program_has_its_record(host, door):
    said = host.through(door, "; ".join(TYPED)).ok()
    host.record("exit")
    assert {*map(int, re.findall(r"hush(\d\d?)", said))} == {*range(1, 15)} - {6}
    assert "hush" not in json.dumps(host.journal())
    assert len([r for r in host.records("exec") if r["PADDOCK_EXE"].startswith("/usr/local/bin/")]) == 11
    host.record("exec", argv="mysql -uroot '-p[redacted]' db")
    assert "; GITHUB_TOKEN=[redacted] tool; export" in host.record("command")["PADDOCK_COMMAND"]


def test_nor_has_that_of_a_refusal_an_excluded_command_or_a_program_given_by_words(host):
    host.policy('permissions = { deny = ["Bash(mysql *)"]; }; sandbox = { excludedCommands = ["tool *"]; };', "test.conf")
    assert host.shell("eval 'mysql -phush1' < /dev/null && pwd -P >| /tmp/cwd").returncode == 125
    assert host.shell("tool --token hush2").ok() == "--token hush2\n"
    for program in ("tool", "curl"):
        assert host.run(f"paddock exec -- {program} --token hush3", user="agent", cwd=WORK).ok() == "--token hush3\n"
    assert "mysql -p[redacted]" in host.record("refused")["PADDOCK_COMMAND"]
    host.record("exec", argv="curl --token '[redacted]'")
    assert [r["PADDOCK_ARGV"] for r in host.records("command", confined="no")] == ["tool --token '[redacted]'"] * 2
    assert "hush" not in json.dumps(host.journal())


def test_a_program_with_a_secrets_name_is_on_record(host):
    name = "ghp_0123456789abcdefghij"
    line = f"cp /bin/echo {WORK}/{name}; cp /bin/echo {WORK}/run; PATH={WORK}:$PATH; {name} 1; xargs -E --token run <<< 2"
    assert host.shell(line).ok() == "1\n2\n"
    assert host.record("command")["PADDOCK_COMMAND"] == line
    host.record("exec", exe=f"{WORK}/{name}", argv=f"{name} 1")
    host.record("exec", exe=f"{WORK}/run", argv="run 2")


def test_the_manuals_examples(host):
    for shown in from_the_docs("audit.md", "mysql -p[redacted]").splitlines():
        assert host.shell(shown.replace("[redacted]", "Hush0123456789abcdef")).returncode == 0
        host.record("command", command=shown)
