"""The services around a login work as for any account: mail, at, login and its records, disks."""

import signal

import pytest
from files_support import HOME, WORK, Running, inside, set_policy, succeeding
from throwaway import Terminal, wait_for


def mail(host):
    return [entry["MESSAGE"] for entry in host.journal("SYSLOG_IDENTIFIER=paddock-mail")]


def queue(host):
    return host.run("find /var/spool/postfix/maildrop -type f").ok().split()


@pytest.mark.packages("postfix")
def test_what_cron_and_at_would_mail_is_in_the_journal(host):
    crontab = "MAILTO=somebody@example.com\n@reboot echo from cron\n"
    host.run("crontab -u agent -", input=crontab).ok()
    host.start("cron")
    host.record("session-close", account="agent", service="cron")
    assert "from cron" in mail(host)

    host.start("atd")
    host.run("at now", input="echo from at\n", user="agent", cwd=WORK).ok()
    wait_for(lambda: "from at" in mail(host), "the at job's output")
    assert "/usr/bin/logger" in {record["PADDOCK_EXE"] for record in host.records("exec")}

    result = host.shell("/usr/sbin/sendmail somebody@example.com", input="by hand\n")
    assert result.returncode == 69 and "does not leave the sandbox" in result.stderr
    assert queue(host) == []
    host.run("at now", input="echo from a person\n", user="person").ok()
    wait_for(lambda: queue(host), "the person's mail")


def test_an_at_job_has_the_environment_of_any_door_and_is_cleaned_up(host):
    set_policy(host, sandbox={"credentials": {"envVars": [{"name": "DEPLOY_TOKEN", "mode": "deny"}]}})
    listing = "env | grep -iE '^(TMPDIR|PADDOCK_|GIT_|XDG_RUNTIME|[a-z]*_proxy|DEPLOY|KEPT)' | sort"
    saved = {"DEPLOY_TOKEN": "hunter2", "TMPDIR": "/elsewhere", "KEPT": "it's\nkept"}
    expected = host.through("runuser", listing, env=saved).ok()
    assert "PADDOCK_CONFINED=yes" in expected and "TMPDIR=/tmp" in expected and "KEPT=it's" in expected

    host.run(["at", "-M", "now"], input=f"{listing} > seen\n", user="agent", cwd=WORK, env=saved).ok()
    host.start("atd")
    host.record("session-close", account="agent", service="atd")
    assert host.read(f"{WORK}/seen") == expected
    wait_for(lambda: not host.run("atq; ls /var/spool/cron/at*/*").stdout, "the spool to be empty")
    assert succeeding(host, ["ls /var/spool/cron", "ls /var/spool/cron/atjobs"]) == ["ls /var/spool/cron"]


@pytest.mark.full
def test_a_job_waits_for_a_daemon_that_is_slow(host):
    """Longer than any other door would."""
    host.run("crontab -u agent -", input="@reboot echo $PADDOCK_CONFINED > ~/work/ran\n").ok()
    host.services["paddockd"].send_signal(signal.SIGSTOP)
    host.start("cron")
    assert "no answer from the daemon" in host.through("runuser", "true").stderr
    host.services["paddockd"].send_signal(signal.SIGCONT)
    host.record("session-close", account="agent", service="cron")
    assert host.read(f"{WORK}/ran") == "yes\n"


@pytest.mark.parametrize("shell", ["/usr/bin/paddock-sh", "/bin/bash"])
def test_login_is_confined_has_a_terminal_and_is_on_the_hosts_records(host, shell):
    host.run(f"usermod --shell {shell} agent && install -m 664 -g utmp /dev/null /run/utmp").ok()
    host.write(f"{HOME}/.bashrc", "PS1='ready> '\n", user="agent")
    with Terminal(host, "login -f agent; echo ended$?") as terminal:
        terminal.expect("ready> ")
        terminal.type("touch ~/probe; echo named$? > $(tty)\n")
        terminal.expect(r"Read-only file system[\s\S]*named1")
        assert host.run("last -f /run/utmp").ok().split()[:2] == ["agent", "pts/0"]
        terminal.type("exit\n")
        host.record("session-close", account="agent", service="login")
    assert host.run("last -1 | cut -c-14").ok().split()[:2] == ["agent", "pts/0"]
    assert "pts/0" in host.run("lastlog -u agent").ok()


def test_ssh_logins_are_recorded_after_the_logs_were_rotated(host):
    host.through("ssh-terminal", "true").ok()
    host.run("cd /var/log; for f in wtmp lastlog; do mv $f $f.1; install -m 664 -g utmp /dev/null $f; done").ok()
    host.through("ssh-terminal", "true").ok()
    assert host.run("last | grep -c ^agent").ok() == "1\n"
    assert "pts/" in host.run("lastlog -u agent").ok()


def test_a_record_that_the_account_could_write_stays_read_only(host):
    host.run("usermod -aG utmp agent && chown agent /var/spool/cron/atspool").ok()
    attempts = ["true >> /var/log/wtmp", "touch /var/spool/cron/atspool/file"]
    for attempt in attempts:
        host.run(attempt, user="agent").ok()
    assert succeeding(host, attempts) == []


def mount_disk(host, point):
    """Gives the device. It is in use for as long as any namespace has it mounted."""
    host.run(f"mount --mkdir -t ramfs disk {point} && chmod 755 {point} && echo text > {point}/file").ok()
    return host.run(["mountpoint", "-d", point]).ok().strip()


def users_of(host, device):
    """The mount namespaces that have it: those of processes, and those that only a descriptor keeps."""
    script = """if True:
        import ctypes, glob, os, sys
        paths = glob.glob("/proc/[0-9]*/ns/mnt") + glob.glob("/proc/[0-9]*/fd/*")
        namespaces, setns = {}, ctypes.CDLL(None).setns
        for path in paths:
            try:
                if (name := os.readlink(path)).startswith("mnt:"):
                    namespaces[name] = os.open(path, os.O_RDONLY)
            except OSError:
                pass
        proc = os.open("/proc", os.O_RDONLY)
        for name, namespace in namespaces.items():
            assert setns(namespace, 0) == 0
            if f" {sys.argv[1]} " in open(os.open("self/mountinfo", os.O_RDONLY, dir_fd=proc)).read():
                print(name)"""
    return host.run(["python3", "-ISc", script, device]).ok().split()


@pytest.mark.parametrize("point", ["/srv/disk", "/root/disk", "/run/media/disk", f"{WORK}/disk"])
def test_an_idle_sandbox_lets_go_of_a_disk(host, point):
    device = mount_disk(host, point)
    assert len(users_of(host, device)) == 1
    assert bool(succeeding(host, [f"cat {point}/file"])) == point.startswith(("/srv", WORK))
    host.ssh("touch /tmp/kept").ok()
    wait_for(lambda: not host.run("pgrep paddock-monitor").stdout, "the sandbox to rest")
    host.run(["umount", point]).ok()
    wait_for(lambda: not users_of(host, device), "the disk to be released")
    assert succeeding(host, ["cat /tmp/kept", f"cat {point}/file"]) == ["cat /tmp/kept"]


def test_a_disk_that_was_unmounted_while_no_daemon_ran_is_let_go(host):
    device = mount_disk(host, "/srv/disk")
    inside(host, "cat /srv/disk/file")
    host.stop("paddockd")
    wait_for(lambda: not host.run("pgrep paddock-broker").stdout, "the broker to end")
    host.run("umount /srv/disk").ok()
    wait_for(lambda: not users_of(host, device), "the disk to be released")
    host.start("paddockd")
    assert succeeding(host, ["cat /srv/disk/file", "true"]) == ["true"]


def test_a_running_job_keeps_a_disk_only_while_it_uses_it_and_keeps_its_rules(host):
    device = mount_disk(host, "/srv/disk")
    mount_disk(host, "/srv/ruled")
    set_policy(host, filesystem={"denyRead": ["/srv/ruled/file"]})
    running = Running(host)
    running.process.stdin.write("exec 5< /srv/disk/file\n")
    assert running.can("cat /srv/disk/file")
    host.run("umount /srv/disk /srv/ruled").ok()
    running.outlast_a_check()
    assert running.can("cat /srv/disk/file") and not running.can("cat /srv/ruled/file")

    running.process.stdin.write("exec 5<&-\n")
    assert running.can("true")
    wait_for(lambda: not users_of(host, device), "the disk to be released")
