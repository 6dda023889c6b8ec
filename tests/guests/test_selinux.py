"""Debian's SELinux policy, enforcing, with the module that the deb loads. The order counts."""

import re

import pytest
from every_guest import *  # noqa: F403
from every_guest import attempt, check_confined
from harness import DOORS

GUEST = "selinux"
pytestmark = pytest.mark.full

LOGIN = "unconfined_u:unconfined_r:unconfined_t:s0-s0:c0.c1023"
UNIT = "system_u:system_r:initrc_t:s0"
CONFINED_LOGIN = "user_u:user_r:user_t:s0"

# Debian's policy lets nobody use at. A test below adds what a site would, for people too.
DOORS = tuple(door for door in DOORS if door != "at")
AT_FOR_EVERYONE = """
(allow crond_t unconfined_cron_spool_t (file (link unlink write)))
(allow crond_t security_t (file (map)))
"""


def denials(guest):
    """All since the machine first booted, in order, as "SOURCE TARGET CLASS PERMISSIONS"."""
    script = "journalctl -o cat _TRANSPORT=kernel; cat /var/log/audit/audit.log"
    lines = [line for line in guest.run(script).ok().splitlines() if re.search("avc: +denied|SELINUX_ERR", line)]
    form = r".*\{ (.*) \}.* scontext=\w+:\w+:(\w+).* tcontext=\w+:\w+:(\w+).* tclass=(\w+).*"
    return [re.sub(form, r"\2 \3 \4 \1", line) for line in lines]


@pytest.fixture(scope="module")
def without_paddock(bare_guest):
    """The denials that Debian's policy logs by itself, at boot and at an ordinary account's doors."""
    bare_guest.add_account("early", enroll=False)
    for door in DOORS:
        if door != "unit":
            attempt(bare_guest, door, "early")
    # An account's keyring has the label of the door that it first came through.
    bare_guest.add_account("local", enroll=False)
    for door in ("su-login", "ssh", "login"):
        attempt(bare_guest, door, "local")
    return set(denials(bare_guest))


@pytest.fixture(scope="module")
def guest(bare_guest, without_paddock):
    return bare_guest.provision()


def test_it_enforces_and_the_daemon_has_a_domain_of_its_own(guest):
    assert guest.run("getenforce").ok() == "Enforcing\n"
    label = guest.run("ps -o label= $(systemctl show -P MainPID paddockd)").ok()
    assert label == "system_u:system_r:paddockd_t:s0\n"


def test_a_command_gets_the_domain_of_any_login(guest, door):
    assert guest.through(door, "id -Z").ok().strip() == (UNIT if door == "unit" else LOGIN)


@pytest.mark.parametrize("context", [LOGIN, "unconfined_u:unconfined_r:unconfined_t:s0:c7"])
def test_a_command_that_the_daemon_starts_has_its_callers_context(guest, context):
    """The caller is outside the sandbox, so the command is a descendant of the daemon."""
    script = "{ id -Z; grep NoNewPrivs /proc/self/status; printenv PADDOCK_CONFINED; } > /tmp/said"
    unit = ["systemd-run", "--wait", "--uid=agent", f"--property=SELinuxContext={context}"]
    guest.run([*unit, "/usr/bin/paddock-sh", "-c", script]).ok()
    assert guest.ssh("cat /tmp/said; rm /tmp/said").ok().split() == [context, "NoNewPrivs:", "1", "yes"]


def test_a_confined_login_stays_confined(guest):
    """An excluded command is started by the daemon, with no sandbox to hold it back."""
    guest.add_account("bounded")
    guest.run("""set -e; echo bounded:user_u:s0 >> /etc/selinux/default/seusers
        chcon -R --user=user_u /home/bounded""").ok()  # fmt: skip
    guest.policy('sandbox = { excludedCommands = ["/usr/bin/head *"]; };', "head.conf")
    for door in ("ssh", "ssh-terminal"):
        assert guest.through(door, "id -Z > /tmp/a; cat /tmp/a", "bounded").ok().split() == [CONFINED_LOGIN]
    said = guest.ssh("/usr/bin/head -n 99 /proc/self/attr/current /proc/self/status", "bounded").ok()
    assert f"\n{CONFINED_LOGIN}\0" in said and "NoNewPrivs:\t0" in said
    guest.run("rm /etc/paddock/policy.d/head.conf && paddock stop bounded && paddock release bounded").ok()


def test_su_and_sudo_at_a_terminal(guest):
    for command in ("su agent -c", "sudo -u agent sh -c"):
        with guest.terminal(f"cd /home/agent; {command} 'tty && id -Z'") as terminal:
            terminal.expect(rf"/dev/pts/\d+\s+{LOGIN}")


def test_an_allowed_host_is_reached_and_another_is_not(guest):
    guest.write("/srv/site/index.html", "served\n")
    guest.run("""set -e; systemd-run --unit=site python3 -m http.server -d /srv/site -b 127.0.0.1 8080
        curl -s --retry 60 --retry-delay 1 --retry-connrefused 127.0.0.1:8080""").ok()  # fmt: skip
    fetch = "curl -fsS --noproxy '' http://127.0.0.1:8080/"
    assert "403" in guest.ssh("curl -fsS http://other.test/").stderr
    assert "502" in guest.ssh(fetch).stderr  # that is the sandbox's own loopback, until a rule names the port
    guest.policy('sandbox = { network = { allowedDomains = ["127.0.0.1:8080"]; }; };', "site.conf")
    assert guest.ssh(fetch).ok() == "served\n"


@pytest.fixture(scope="module")
def rebooted(guest):
    guest.reboot()
    return guest


@pytest.mark.parametrize("way", ["ssh", "sudo", "cron"])
def test_after_a_reboot(rebooted, way):
    check_confined(rebooted, way)


def test_paddock_has_caused_no_denial(rebooted, without_paddock):
    assert without_paddock, "the log is not being read"
    assert set(denials(rebooted)) - without_paddock == set()


def test_at_works_where_it_works_for_people(guest):
    refused = guest.run("echo true | at -M now 2>&1 | cat", user="person", cwd="/home/person").stdout
    assert "Permission denied" in refused
    guest.write("/root/site-at.cil", AT_FOR_EVERYONE)
    guest.run("semodule -i /root/site-at.cil < /dev/null 2>&1 | cat").ok()
    guest.run("chcon -t unconfined_cron_spool_t /var/spool/cron/atjobs/.SEQ").ok()
    assert guest.through("at", "id -Z", "person").ok() == f"{LOGIN}\n"
    for_people = set(denials(guest))
    check_confined(guest, "at")
    assert guest.through("at", "id -Z").ok() == f"{LOGIN}\n"
    assert set(denials(guest)) == for_people


def test_without_the_module_doctor_fails_as_sshd_does(guest):
    """The probes pass, since they start in root's own domain."""
    guest.run("""set -e; paddock stop agent; systemctl stop paddockd.socket paddockd.service
        semodule --disable paddock""").ok()  # fmt: skip
    assert guest.ssh("id -un", "person").ok() == "person\n"
    guest.run("restorecon -R /usr/bin/paddock-sh /usr/sbin/paddockd /var/lib/paddock").ok()
    guest.reboot()
    refused = guest.ssh("echo ran")
    assert refused.returncode != 0 and "ran" not in refused.stdout
    assert guest.ssh("id -un", "person").ok() == "person\n"
    assert "SELinux is enforcing without" in guest.run("paddock enroll early").stderr

    result = guest.run("paddock doctor")
    assert result.returncode == 1 and "through PAM ran confined" in result.stdout
    for domain in ("sshd_t", "crond_t"):
        assert re.search(rf"^problem +selinux +{domain} cannot join", result.stdout, re.M)

    guest.run("setenforce 0").ok()
    assert re.search(r"^warning +selinux +sshd_t", guest.run("paddock doctor").ok(), re.M)
    guest.run("setenforce 1").ok()

    for command in re.findall(r'"([^"]+)"', re.search(r"to fix: run \"semodule.*", result.stdout)[0]):
        guest.run(command).ok()
    guest.run("paddock stop agent && paddock doctor").ok()
    check_confined(guest, "ssh")
