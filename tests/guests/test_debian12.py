"""Debian 12 on its own kernel, from the README's install lines to a power-off, in this order."""

import re
import shutil

import pytest
from every_guest import *  # noqa: F403
from every_guest import check_confined, in_task
from harness import PASSWORD, debs, trees
from throwaway import CHECKOUT, wait_for

GUEST = "debian12"
pytestmark = pytest.mark.full

SLOW_START = "/etc/systemd/system/paddockd.service.d/slow.conf"


def build_on_a_bare_system(line, target):
    """Compiling under emulation would take an hour, so this half of a line runs in a chroot."""
    tree = target.with_name("tree")
    trees.copy(trees.base("bookworm"), tree)
    try:
        trees.chroot(tree, "apt-get -qqy install sudo; ! command -v gcc cmake dpkg-buildpackage")
        return debs.build_in(tree, line, target)
    finally:
        shutil.rmtree(tree)


@pytest.fixture(scope="module")
def guest(bare_guest, tmp_path_factory):
    """A person with sudo types the README's lines, and answers apt's question."""
    block = re.search(r"on a real host:\s+```\n(.*?)```", (CHECKOUT / "README.md").read_text(), re.S)
    first, *others = block[1].splitlines()
    build, install = first.split(" && ")
    assert len(others) == 2
    deb = tmp_path_factory.mktemp("readme") / "deb"
    bare_guest.upload(deb, f"/home/admin/build/packages/{build_on_a_bare_system(build, deb)}")

    for name in ("person", "agent"):
        bare_guest.add_account(name, enroll=False)
    bare_guest.run("usermod -aG sudo person").ok()
    with bare_guest.ssh_terminal("person") as terminal:
        terminal.expect(r"person@guest:~\$ ")
        terminal.type("cd /home/admin; sudo -v\n")
        terminal.expect("password for person: ")
        terminal.type(f"{PASSWORD}\n")
        for line in (install, *others):
            terminal.expect(r"person@guest:/home/admin\$ ")
            terminal.type(f"{line}; echo status=$?\n")
            if line == install:
                terminal.expect(r"\[Y/n\] ")
                terminal.type("y\n")
            end = terminal.expect(r"(?s).*status=(\d+)", 600)
            assert end[1] == "0", end[0]
    return bare_guest


def test_it_runs_debians_kernel_and_files(guest):
    assert guest.run("uname -r").ok().startswith("6.1.")
    changed = guest.run("dpkg --verify | grep -v '^missing' | awk '{ print $NF }'").ok().split()
    assert all(path.startswith("/etc/pam.d/") for path in changed), changed
    guest.run("cmp /usr/share/openssh/sshd_config /etc/ssh/sshd_config").ok()


def test_a_cron_job_that_prints_ends_under_postfix(guest):
    guest.run("systemctl start postfix").ok()
    guest.mark()
    guest.run("crontab -u agent - && rm /run/crond.reboot && systemctl restart cron",
              input="@reboot echo printed-$((6 * 7))\n").ok()  # fmt: skip
    wait_for(lambda: guest.records("session-close", account="agent"), "the job to end", 120)
    assert any("printed-42" in str(entry["MESSAGE"]) for entry in guest.journal())
    guest.run("crontab -r -u agent && systemctl stop postfix").ok()


@pytest.fixture(scope="module")
def rebooted(guest):
    """With jobs due at boot, and a daemon that starts later than its callers would wait."""
    job = "grep NoNewPrivs /proc/self/status > ~/work/{0}~; /bin/mv ~/work/{0}~ ~/work/{0}\n"
    guest.write(SLOW_START, "[Service]\nExecStartPre=/bin/sleep 45\nTimeoutStartSec=300\n")
    guest.run("crontab -u agent -", input=f"@reboot {job.format('by-cron')}").ok()
    guest.run("systemctl stop atd").ok()
    guest.run("at -M now", user="agent", cwd="/home/agent", input=job.format("by-at")).ok()
    in_task(guest, "plain", "echo work > of-plain; sleep infinity &> /dev/null &").ok()
    guest.policy('limits = { disk = "16M"; };', "disk.conf")
    in_task(guest, "limited", "echo work > of-limited; sleep infinity &> /dev/null &").ok()
    guest.run("rm /etc/paddock/policy.d/disk.conf").ok()
    guest.reboot()
    guest.run(f"rm {SLOW_START}").ok()
    return guest


@pytest.mark.parametrize("name", ["by-cron", "by-at"])
def test_a_job_at_boot_waits_for_a_slow_daemon(rebooted, name):
    wait_for(lambda: rebooted.exists(f"/home/agent/work/{name}"), "the job", 120)
    assert rebooted.read(f"/home/agent/work/{name}") == "NoNewPrivs:\t1\n"
    assert f"work/{name}" in rebooted.run("journalctl -b PADDOCK_EVENT=exec PADDOCK_ACCOUNT=agent").ok()


@pytest.mark.parametrize("door", ["ssh", "cron", "at"])
def test_after_a_reboot(rebooted, door):
    check_confined(rebooted, door)


def test_a_tasks_work_outlasts_a_reboot_and_an_upgrade(rebooted):
    for name in ("plain", "limited"):
        assert in_task(rebooted, name, f"echo more >> of-{name}; cat of-{name}").ok() == "work\nmore\n"
    rebooted.install()
    rebooted.run("paddock task apply plain && paddock task apply limited").ok()
    assert rebooted.ssh("cat of-plain of-limited").ok() == "work\nmore\n" * 2


def test_doctor_passes_after_a_reboot(rebooted):
    assert "through PAM ran confined" in rebooted.run("paddock doctor").ok()


def test_power_off_waits_for_nothing(rebooted):
    rebooted.ssh("true").ok()
    in_task(rebooted, "last", "sleep infinity &> /dev/null &").ok()
    rebooted.run("pgrep paddock-init && dmesg --console-level=info").ok()
    start = len(rebooted.console_log())
    rebooted.power_off()
    said = rebooted.console_log()[start:]
    assert "Sending SIGTERM to remaining processes" in said and "reboot: Power down" in said
    assert not re.search(r"Waiting for process|Sending SIGKILL to PID|stop running.*paddock", said)
