"""Accounts and groups from a directory, and look-ups that fail or come back short."""

import json

import pytest
from directory_support import PACKAGES, Directory
from files_support import succeeding
from throwaway import wait_for

SHELL = "/usr/bin/paddock-sh"
PROBE = "touch ~/probe 2> /dev/null && echo free || echo confined"

# The host is allowed to all, and denied to one group.
POLICY = """
sandbox = { network = { allowedDomains = ["git.example.com"]; }; };
profiles = ( { name = "careful"; groups = ["careful"];
               sandbox = { network = { deniedDomains = ["git.example.com"]; }; }; } );
"""
ASK = "paddock why connect git.example.com:443 > /dev/null && echo allowed || echo denied"


@pytest.fixture(params=[pytest.param(name, marks=pytest.mark.packages(*PACKAGES[name])) for name in PACKAGES])
def directory(host, request):
    return Directory(host, request.param)


def look_again(host):
    """The daemon asks the name service anew when a local file changes, or after ten seconds."""
    host.run("touch /etc/group").ok()


def assert_people_log_in(host):
    for account in ("root", "person"):
        for door in ("ssh", "runuser"):
            assert host.through(door, PROBE, account, cwd="/").ok() == "free\n"


def test_directory_accounts_and_groups_work_inside(host, directory):
    directory.add_account("robot", SHELL)
    directory.add_account("colleague")
    directory.add_group("builders", "robot", "agent")
    for account in ("robot", "agent"):
        for door in ("ssh", "su-login", "sudo", "runuser", "cron"):
            output = host.through(door, f"id -un; id -Gn; id -un colleague; {PROBE}", account).ok().split()
            assert (output[0], output[-2:]) == (account, ["colleague", "confined"]) and "builders" in output
    assert host.ssh(PROBE, "colleague").ok() == "free\n"

    running = host.spawn(host.door("ssh", "echo up; read -r; until id -un colleague; do sleep 0.1; done"))
    assert running.stdout.readline() == "up\n"
    directory.stop_client()
    directory.start_client()
    assert running.result("\n").stdout == "colleague\n"


@pytest.mark.packages(*PACKAGES["sssd"])
def test_of_sssds_sockets_only_the_one_for_look_ups_can_be_reached(host):
    Directory(host, "sssd")
    connect = "python3 -ISc 'import socket; socket.socket(1).connect(\"/var/lib/sss/pipes/{}\")'"
    attempts = [connect.format(name) for name in ("nss", "pam")]
    for attempt in attempts:
        host.run(attempt, user="agent").ok()
    assert succeeding(host, attempts) == attempts[:1]


def test_a_profile_by_group_is_never_dropped(host, directory):
    host.policy(POLICY, "test.conf")
    host.add_account("other")
    directory.add_group("careful", "agent")
    directory.add_group("unrelated", "other")
    look_again(host)
    assert [host.ssh(ASK, account).ok() for account in ("agent", "other")] == ["denied\n", "allowed\n"]

    directory.stop_client()
    host.stop("paddockd")
    host.start("paddockd")
    for door in ("ssh", "runuser", "shell"):
        result = host.through(door, ASK)
        assert result.stdout == "" and 'depends on the group "careful"' in result.stderr
    assert host.ssh(ASK, "other").ok() == "allowed\n"
    assert_people_log_in(host)

    directory.start_client()
    look_again(host)
    assert host.ssh(ASK).ok() == "denied\n"
    directory.remove_member("careful", "agent")
    wait_for(lambda: look_again(host) or host.ssh(ASK).stdout == "allowed\n", "the profile to go")


def test_a_group_that_vanishes_refuses_until_root_says_so(host, directory):
    host.policy(POLICY, "test.conf")
    directory.add_group("careful", "agent")
    look_again(host)
    assert host.ssh(ASK).ok() == "denied\n"
    directory.remove_group("careful", "agent")
    host.run("paddock enroll agent")
    wait_for(lambda: look_again(host) or "remove /var/lib/paddock/accounts/agent" in host.ssh(ASK).stderr)
    host.run("rm /var/lib/paddock/accounts/agent").ok()
    look_again(host)
    assert host.ssh(ASK).ok() == "allowed\n"


def test_the_directorys_group_designates_and_an_outage_lets_nobody_through(host, directory):
    directory.add_account("robot")
    host.add_account("local", enroll=False)
    directory.add_paddocks_group("robot", "local")
    for account in ("robot", "local"):
        assert host.through("runuser", PROBE, account).ok() == "confined\n"
    assert "a directory puts it in the group" in host.run("paddock release robot").stderr

    directory.stop_client()
    assert host.through("runuser", PROBE, "local").ok() == "confined\n"
    assert host.through("runuser", PROBE, "robot").stdout == ""
    assert_people_log_in(host)

    directory.start_client()
    directory.remove_member("paddock", "local")
    wait_for(lambda: host.through("runuser", PROBE, "local").stdout == "free\n", "the release")


def test_an_entry_that_comes_back_without_its_shell_stays_designated(host, directory):
    directory.add_account("robot", SHELL)
    assert host.through("runuser", PROBE, "robot").ok() == "confined\n"
    directory.remove_shell("robot")
    assert host.through("runuser", PROBE, "robot").ok() == "confined\n"
    host.run("paddock release robot").ok()
    assert host.through("runuser", PROBE, "robot").ok() == "free\n"


def test_an_account_that_was_never_enrolled_is_watched(host, directory):
    directory.add_account("by-shell", SHELL)
    directory.add_account("by-group")
    directory.add_account("colleague")
    directory.add_paddocks_group("by-group")
    for account in ("by-shell", "by-group", "colleague"):
        host.spawn(["sleep", "600"], user=account)
    wait_for(lambda: host.run("pgrep -cx sleep").stdout == "3\n", "the processes")
    host.mark()
    host.stop("paddockd")
    host.start("paddockd")

    assert sorted(host.record("heartbeat")["PADDOCK_ACCOUNTS"].split()) == ["agent", "by-group", "by-shell"]
    for account in ("by-shell", "by-group"):
        host.record("stray", account=account)
    assert not host.records("stray", account="colleague")
    checks = json.loads(host.run("paddock doctor --json").stdout)["checks"]
    for account in ("by-shell", "by-group"):
        seen = {(check["check"], check["status"]) for check in checks if account in check["detail"]}
        assert {("enrolment", "problem"), ("strays", "problem"), ("probe", "ok")} <= seen


# Makes one call of the module's to pam_modutil_getpwnam() fail.
FAILING_LOOK_UP = r"""
#define _GNU_SOURCE
#include <dlfcn.h>
#include <stdlib.h>
#include <string.h>
void *pam_modutil_getpwnam(void *pamh, const char *name)
{
    static int calls;
    void *(*real)(void *, const char *) = dlsym(RTLD_NEXT, "pam_modutil_getpwnam");
    Dl_info caller;
    dladdr(__builtin_return_address(0), &caller);
    if (strstr(caller.dli_fname, "pam_paddock") && ++calls == atoi(getenv("FAIL_AT")))
        return NULL;
    return real(pamh, name);
}
"""


@pytest.mark.parametrize("call", ["1", "2"])
def test_a_look_up_that_fails_once_refuses_only_the_designated(host, call):
    host.run("cc -shared -fPIC -o /usr/lib/failing.so -xc -", input=FAILING_LOOK_UP).ok()
    host.run("usermod --shell /bin/bash agent").ok()
    failing = {"LD_PRELOAD": "/usr/lib/failing.so", "FAIL_AT": call}
    result = host.through("runuser", PROBE, env=failing)
    assert result.stdout == "" and "cannot look the account up" in result.stderr
    assert "look the account up" in host.record("refused", account="agent")["PADDOCK_REASON"]
    assert host.through("runuser", PROBE, env={**failing, "FAIL_AT": "9"}).ok() == "confined\n"
    for account in ("root", "person"):
        assert host.through("runuser", PROBE, account, cwd="/", env=failing).ok() == "free\n"
