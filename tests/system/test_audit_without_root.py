"""An auditor who is in the group systemd-journal, and is not root."""

import json
import re

import pytest
from record_support import await_empty_spool, from_the_docs

pytestmark = pytest.mark.packages("acl")


@pytest.fixture
def host(host):
    """The folders get the modes that they have after a boot."""
    host.run("""systemd-tmpfiles --create --prefix=/run/log/journal --prefix=/var/log/paddock
        useradd --groups systemd-journal auditor""").ok()
    return host


def ask(host, options):
    host.run("journalctl --sync").ok()
    result = host.run(f"paddock audit --json {options}", user="auditor")
    return result, re.findall(r"no permission to read (\S+);", result.stderr)


def commands(result):
    return [json.loads(line)["PADDOCK_COMMAND"] for line in result.stdout.splitlines()]


def test_the_group_reads_the_journal_and_is_told_of_the_rest(host):
    host.shell("echo one").ok()
    result, unread = ask(host, "--event=command")
    assert (result.returncode, commands(result), unread) == (0, ["echo one"], ["/var/log/paddock"])
    result, unread = ask(host, "--verify")
    assert json.loads(result.ok())["unread"] == unread == ["/var/log/paddock", "/run/paddock/state"]
    assert json.loads(ask(host, "--summary")[0].ok())["hosts"][0]["accounts"][0]["commands"] == 1

    result = host.run("paddock audit --verify --json")
    assert (json.loads(result.ok())["unread"], result.stderr) == ([], "")
    result = host.run("paddock audit", user="person")
    assert (result.returncode, result.stdout, "systemd-journal" in result.stderr) == (1, "", True)


def test_the_documented_acl_opens_the_fallback_files(host):
    await_empty_spool(host)
    host.stop("journald")
    host.shell("echo away").ok()
    host.start("journald")
    host.shell("echo back").ok()
    assert commands(ask(host, "--event=command")[0]) == ["echo back"]
    assert ask(host, "--verify")[0].returncode == 1

    host.run(from_the_docs("audit.md", "setfacl")).ok()
    host.run("systemd-tmpfiles --create --prefix=/var/log/paddock; mv /var/log/paddock/audit.jsonl{,.1}").ok()
    host.stop("journald")
    host.shell("echo later").ok()
    host.start("journald")
    result, unread = ask(host, "--event=command")
    assert (commands(result), unread) == (["echo away", "echo back", "echo later"], [])


def test_a_closed_journal_file_is_named(host):
    host.shell("echo one").ok()
    host.run("journalctl --sync --rotate").ok()
    host.shell("echo two").ok()
    assert commands(ask(host, "--event=command")[0]) == ["echo one", "echo two"]
    archive = host.run("f=$(ls /run/log/journal/*/system@*); chmod 600 $f; echo $f").ok().strip()
    result, unread = ask(host, "--event=command")
    assert (result.returncode, commands(result), unread[0]) == (1, ["echo two"], archive)
