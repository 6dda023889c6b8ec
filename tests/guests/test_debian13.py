"""Debian 13: util-linux's login, wtmpdb, lastlog2 and OpenSSH 10."""

import pytest
from every_guest import *  # noqa: F403
from every_guest import check_confined
from harness import PASSWORD
from throwaway import wait_for

GUEST = "debian13"
pytestmark = pytest.mark.full

ACCOUNTS = [("agent", "1"), ("person", "0")]

# login closes its terminal and opens it again. Unlike sshd, this reads on after that.
LOGIN_ON_A_PTY = """
import os, pty, select, sys, time
child, master = pty.fork()
if child == 0:
    os.execvp("login", ["login", sys.argv[1]])
while os.waitpid(child, os.WNOHANG)[0] == 0:
    for source in select.select([0, master], [], [], 0.2)[0]:
        try:
            os.write(1 if source == master else master, os.read(source, 4096))
        except OSError:
            time.sleep(0.1)
"""


def log_in(guest, way, account):
    """A terminal that shows the account's prompt."""
    if way == "console":
        return guest.console_login(account)
    if way == "ssh":
        terminal = guest.ssh_terminal(account)
    else:
        terminal = guest.terminal(["python3", "-c", LOGIN_ON_A_PTY, account])
        terminal.expect("Password: ")
        terminal.type(f"{PASSWORD}\n")
    terminal.expect(rf"{account}@guest:\S*\$ ")
    return terminal


@pytest.mark.parametrize("account, confined", ACCOUNTS)
@pytest.mark.parametrize("way", ["console", "pseudo-terminal", "ssh"])
def test_a_login_has_a_named_terminal_and_is_in_last(guest, way, account, confined):
    def logins():
        lines = guest.run(["last", "--fulltimes", account]).stdout.splitlines()
        return [line for line in lines if line.startswith(account)]

    def last_login():
        return guest.run(["lastlog2", "--user", account]).ok()

    before = len(logins())
    guest.run(["lastlog2", "--clear", "--user", account])
    with log_in(guest, way, account) as terminal:
        terminal.type("tty; test -w $(tty) && grep NoNewPrivs /proc/self/status\n")
        terminal.expect(r"/dev/(ttyS0|pts/\d+|console)\s")
        assert terminal.expect(r"NoNewPrivs:\t(\d)")[1] == confined
        assert len(logins()) == before + 1 and "still logged in" in logins()[0]
        terminal.type("exit\n")
        wait_for(lambda: " - " in logins()[0] and "still" not in logins()[0], "a logout time", 60)
    assert account in last_login() and "Never" not in last_login()


def test_refused_agents_do_not_lock_people_out(guest):
    assert "\npersourcepenalties crash:" in guest.run("sshd -T").ok()
    guest.policy("workspace = [];", "typo.conf")
    try:
        for _ in range(8):
            result = guest.ssh("echo ran")
            assert result.returncode != 0 and "ran" not in result.stdout
            assert "typo.conf" in result.stdout + result.stderr
        assert guest.ssh("id -un", "person").ok() == "person\n"
    finally:
        guest.run("rm /etc/paddock/policy.d/typo.conf").ok()
    check_confined(guest, "ssh")


def test_doctor_names_a_pam_service_of_sshds_own(guest):
    drop_in = "/etc/ssh/sshd_config.d/own.conf"
    guest.run("cp /etc/pam.d/sshd /etc/pam.d/sshd-site").ok()
    guest.write(drop_in, "PAMServiceName sshd-site\n")
    try:
        guest.run("systemctl restart ssh").ok()
        refused = guest.ssh("echo ran")
        assert refused.returncode != 0 and "ran" not in refused.stdout
        assert guest.ssh("id -un", "person").ok() == "person\n"
        result = guest.run("paddock doctor")
        assert result.returncode == 1
        assert "PAMServiceName" in result.stdout and "every login of agent" in result.stdout
    finally:
        guest.run(f"rm {drop_in} /etc/pam.d/sshd-site && systemctl restart ssh").ok()
    guest.run("paddock doctor").ok()
