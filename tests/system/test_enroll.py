"""paddock enroll and release."""

import json

import pytest

POLICY = """
workspaces = ["~/work", "~/src/deep", "~/checkouts/*"];
sandbox = { filesystem = { allowWrite = ["~/.cache/tool", "~/.tool.json", "~/conf.d/", "/srv/x"]; }; };
"""


@pytest.fixture
def host(bare_host):
    bare_host.run("paddock setup").ok()
    bare_host.add_account("bot", enroll=False)
    bare_host.policy(POLICY)
    return bare_host


def paddock(host, *arguments):
    return json.loads(host.run(["paddock", *arguments, "--json"]).ok())


def accounts(host):
    return host.run("cat /etc/passwd /etc/group; ls -l /etc/systemd/system/user@*").stdout


def test_enroll_and_release_are_opposites_and_idempotent(host):
    host.run("usermod --shell /bin/dash bot").ok()
    before = accounts(host)
    assert paddock(host, "enroll", "bot") == {"account": "bot", "changed": True, "warnings": []}
    assert host.run("getent passwd bot").ok().endswith(":/usr/bin/paddock-sh\n")
    assert "paddock" in host.run("id -Gn bot").ok().split()
    assert host.run("readlink /etc/systemd/system/user@$(id -u bot).service").ok() == "/dev/null\n"
    assert paddock(host, "enroll", "bot")["changed"] is False

    host.run("echo kept > ~/work/file", user="bot").ok()
    assert paddock(host, "release", "bot")["changed"] is True
    assert accounts(host) == before
    assert host.through("su-login", "cat work/file", "bot").ok() == "kept\n"
    assert paddock(host, "release", "bot")["changed"] is False
    assert [record["PADDOCK_EVENT"] for record in host.records(account="bot")] == [
        "enroll", "release",
    ]  # fmt: skip


def test_enroll_mends_drift_and_release_still_knows_the_first_shell(host):
    host.run("usermod --shell /bin/dash bot && paddock enroll bot && usermod -s /bin/sh bot").ok()
    assert paddock(host, "enroll", "bot")["changed"] is True
    host.run("paddock release bot").ok()
    assert host.run("getent passwd bot").ok().endswith(":/bin/dash\n")


def test_release_keeps_a_mask_that_was_there_before(host):
    host.run("systemctl mask user@$(id -u bot).service").ok()
    before = accounts(host)
    host.run("paddock enroll bot && paddock release bot").ok()
    assert accounts(host) == before


def test_folders_are_made_for_the_account(host):
    host.run("paddock enroll bot").ok()
    made = host.run("find -mindepth 1 -type d -printf '%P %u %m\n'", cwd="/home/bot").ok()
    assert sorted(made.splitlines()) == [
        ".cache bot 700", ".cache/tool bot 700", "conf.d bot 700",
        "src bot 755", "src/deep bot 755", "work bot 755",
    ]  # fmt: skip
    assert not host.exists("/srv/x")


def test_a_link_in_the_home_directory_does_not_lead_root_anywhere(host):
    host.run("ln -s /etc ~/src", user="bot").ok()
    (warning,) = paddock(host, "enroll", "bot")["warnings"]
    assert "/home/bot/src/deep: Permission denied" in warning
    assert not host.exists("/etc/deep") and host.exists("/home/bot/work")


SELINUX = "mount -t tmpfs none /sys/fs && mkdir /sys/fs/selinux && echo 1 > /sys/fs/selinux/enforce"


@pytest.mark.parametrize("preparation, command, reason", [
    ("", "paddock enroll root", "root is never designated"),
    ("", "paddock enroll nobody-here", "no account named"),
    ("", "paddock enroll paddock-egress", "service user"),
    ("", "setpriv --reuid=bot paddock enroll bot", "only root"),
    ("useradd -o -u $(id -u bot) twin", "paddock enroll bot", "shares uid"),
    ("rm -r /home/bot", "paddock enroll bot", "/home/bot does not exist"),
    ("usermod -m -d /tmp/bot bot", "paddock enroll bot", "under /tmp/"),
    ("paddock setup --remove", "paddock enroll bot", 'run "paddock setup"'),
    ("sed -i /paddock/d /etc/pam.d/sudo", "paddock enroll bot", "sudo: its session stack lacks"),
    ("echo 'shel = 1;' > /etc/paddock/policy.conf", "paddock enroll bot", "policy.conf:1"),
    ("rm /usr/bin/bwrap", "paddock enroll bot", "install bubblewrap"),
    ("", "setpriv --bounding-set=-sys_admin paddock enroll bot", "cannot make namespaces"),
    (SELINUX, "paddock enroll bot", "SELinux is enforcing"),
    ("usermod --gid paddock bot", "paddock release bot", "primary group"),
])  # fmt: skip
def test_a_refusal_gives_its_reason_and_changes_nothing(host, preparation, command, reason):
    host.run(preparation).ok()
    before = accounts(host)
    result = host.run(command)
    assert result.returncode == 1
    assert result.stderr.startswith("paddock: cannot ") and reason in result.stderr
    assert accounts(host) == before and not host.exists("/home/bot/work")


def test_the_units_are_valid(bare_host):
    result = bare_host.run("systemd-analyze verify --man=no paddockd.service paddockd.socket")
    assert (result.returncode, result.stderr) == (0, "")


def test_a_dry_run_foretells_each_change_and_makes_none(bare_host):
    host = bare_host
    host.add_account("bot", enroll=False)
    state = "cat /etc/passwd /etc/group /etc/pam.d/*; find /home /etc/systemd/system /var/lib/paddock/*/ | sort"

    def step(command):
        before = host.run(state).stdout
        foretold = json.loads(host.run(f"paddock {command} --dry-run --json").ok())["changed"]
        assert host.run(state).stdout == before
        assert json.loads(host.run(f"paddock {command} --json").ok())["changed"] == foretold
        return foretold

    assert [step(command) for command in ("setup", "setup", "enroll bot", "enroll bot")] == [True, False, True, False]
    host.run("rm -r /home/bot/.m2; sed -i /pam_paddock/d /etc/pam.d/su").ok()
    assert [step(command) for command in ("setup", "enroll bot", "release bot", "release bot")] == [True, True, True, False]
    assert len(host.records("enroll")) == 2
