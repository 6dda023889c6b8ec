"""Upgrades from each earlier format to this build: what runs is ended gently, and what is stored opens.

The tests of one format share one upgraded host, and run in the order of this file.
"""

import contextlib
import json
import os
import subprocess

import pytest
from directory_support import PACKAGES, Directory
from files_support import WORK, Running, outside, succeeding
from record_support import audit, verify
from release_support import RELEASES, build_release
from throwaway import DOORS, Host, wait_for
from throwaway.host import BUILD
from world import CA, World

pytestmark = pytest.mark.full

SECRET = "tok_Real-4fJ9xQ2m7Lp0sVb8Zr1Kd"
CONFINED = "grep -q 'NoNewPrivs:.1' /proc/self/status && ! touch /srv/open/x 2> /dev/null"
FILL_HOME = "mkdir -p ~/.tool/a && seq 1000 > ~/.tool/a/state && ln -s a ~/.tool/b && echo '# mine' >> ~/.bashrc && rm ~/.profile"
LIST_HOME = "cd && find . -path ./work -prune -o -printf '%p %y %m %u %l\\n' -type f -exec cksum {} \\; | sort"

LIST_POLICY = "cd /etc/paddock && find -L * -type f -exec cksum {} + | sort"
DOORS_OF_JOBS = ("shell", "ssh", "su-shell", "su")

# The changelog's defaults, which a policy.conf of format 1 has no line for.
NEW_DEFAULTS = {
    1: {"onPolicyChange": "narrow", "sandbox.protectedPaths.ownRepositories": "free",
        "sandbox.protectedPaths.searchDepth": 3, "tasks.max": 64},
    2: {"tasks.max": 64},
}  # fmt: skip

# Counts each SIGTERM of one second, and then tidies up with a program, which has to be recorded.
JOB = """
import signal, socket, subprocess, sys
signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGTERM, signal.SIGHUP])
held = socket.create_connection(("ok.test", 80))
print("up", flush=True)
signal.sigwait([signal.SIGTERM])
count = 1
while signal.sigtimedwait([signal.SIGTERM], 1):
    count += 1
with open(f"/home/agent/work/ended-{sys.argv[1]}", "w") as note:
    subprocess.run(["/bin/echo", f"{sys.argv[1]}-got-{count}"], stdout=note)
"""

# As dpkg does it: each file is replaced by rename, and those that the release no longer has go.
UNPACK = """set -e; mkdir /root/new; cd /root/new; tar -x
find . ! -type d ! -path ./etc/paddock/policy.conf | while read -r file; do
    mkdir -p "/${file%/*}"; cp -a "$file" "/$file.dpkg-new"; mv -fT "/$file.dpkg-new" "/$file"
done
for file; do test -e "./$file" -o -L "./$file" || rm "$file"; done
"""

# A throwaway host has no systemd. test_packages.py has the real one start units again.
SYSTEMCTL = """#!/bin/sh
case "$*" in
list-units*) printf '%s loaded active running A unit\\n' paddock-agent@agent.service wrapped.service plain.service ;;
*ExecStart*plain.service) echo '{ path=/bin/sleep ; argv[]=/bin/sleep 600 }' ;;
*ExecStart*) echo '{ path=/usr/bin/paddock-sh ; argv[]=/usr/bin/paddock-sh -c true }' ;;
*User*wrapped.service) id -u private ;;
*User*) echo agent ;;
restart*) for unit; do :; done; echo "$unit" ;;
esac
"""


def staged(build, folder):
    subprocess.run(["cmake", "--install", build], env={**os.environ, "DESTDIR": folder}, check=True)
    return folder


def started(host, door, command, account="agent"):
    job = host.spawn(host.door(door, command, account))
    assert job.stdout.readline() == "up\n", job.stderr.read()
    return job


class Upgraded:
    """A host, with all that was started or stored on it under the earlier release."""

    def __init__(self, host, format, old, new):
        self.host, self.format, self.new = host, format, new
        self.world = World(host.provision())
        self.configure()
        if format > 1:
            self.store_what_format_2_added()
        self.start_work()
        self.policy, self.shown, self.records = host.run(LIST_POLICY).ok(), self.show(), audit(host)
        # A frozen account's own shell waits outside the sandbox, paused, until the thaw.
        listing = (line.split() for line in host.run("ps -e -o pid= -o user:32= -o comm=").ok().splitlines())
        self.programs = [pid for pid, user, name, *_ in listing if name.startswith("paddock") and user != "suspect"]
        self.unpack(old)
        self.with_old_pam_files = host.through("su-shell", f"{CONFINED} && echo confined", cwd=WORK)
        self.restarted_units = self.run_the_package_script()

    def configure(self):
        host = self.host
        host.add_account("private")
        host.run("mkdir -m 777 /srv/open").ok()
        host.write("/srv/job.py", JOB)
        host.write("/root/bin/systemctl", SYSTEMCTL, mode=0o755)
        host.write("/etc/paddock/token", SECRET, mode=0o600)
        token = {"name": "TOKEN", "mode": "mask", "injectHosts": ["api.ok.test"], "valueFile": "/etc/paddock/token"}
        top = {
            "sandbox": {
                "filesystem": {"denyRead": ["**/.env"], "denyWrite": ["fixed"]},
                "credentials": {"envVars": [token]},
            },
            "profiles": [{"name": "private", "accounts": ["private"], "privateHome": True}],
        }
        self.world.policy("ok.test", "*.ok.test", top=top, tlsTerminate={"extraCaCertPaths": [CA]})
        outside(host, "git init -q project; echo secret > .env; touch fixed plain project/own")
        own = {"sandbox": {"filesystem": {"denyRead": ["./own"]}}}
        host.write(f"{WORK}/project/.claude/settings.json", json.dumps(own), user="agent")
        self.workspace = self.list_workspace()

    def store_what_format_2_added(self):
        """Two applied trees, a note of a directory's group, and a frozen account."""
        host = self.host
        for account in ("listed", "suspect"):
            host.add_account(account)
        self.directory = Directory(host, "nslcd")
        self.directory.add_group("careful", "listed")
        host.run("cp -r /etc/paddock /root/tree").ok()
        host.write("/root/tree/policy.d/careful.conf",
                   'profiles = ( { name = "careful"; groups = ["careful"]; environment = { CARE = "yes"; }; } );')  # fmt: skip
        for tree in ("first", "second"):
            host.write("/root/tree/policy.d/tree.conf", f'environment = {{ TREE = "{tree}"; }};')
            host.run("paddock apply /root/tree").ok()
        assert host.ssh("echo $CARE", "listed").ok() == "yes\n"
        host.run("paddock stop listed").ok()
        self.frozen_job = started(host, "shell", "trap 'touch ran' TERM; echo up; read -r", "suspect")
        host.run("paddock freeze suspect").ok()

    def start_work(self):
        host = self.host
        self.jobs = {door: started(host, door, f"exec python3 -IS /srv/job.py {door}") for door in DOORS_OF_JOBS}
        self.stubborn_job = started(host, "shell", "trap '' TERM; echo up; read -r")
        self.in_project = Running(host, cwd=f"{WORK}/project")
        assert self.key_sent_by(self.in_project) == SECRET
        host.ssh("echo old > /tmp/old; setsid python3 -IS /srv/job.py detached > /tmp/up 2>&1 < /dev/null & "
                 "until grep -q up /tmp/up; do sleep 0.1; done").ok()  # fmt: skip
        assert self.list_workspace() > self.workspace

        host.ssh(FILL_HOME, "private").ok()
        self.home = host.ssh(LIST_HOME, "private").ok()

    def unpack(self, old):
        installed = [f"/{path.relative_to(old)}" for path in old.rglob("*") if not path.is_dir()]
        self.host.run("rm -rf /root/new").ok()
        with subprocess.Popen(["tar", "-c", "-C", self.new, "."], stdout=subprocess.PIPE) as archive:
            assert self.host.popen(["bash", "-c", UNPACK, "unpack", *installed], stdin=archive.stdout).wait() == 0

    def run_the_package_script(self):
        """The steps of packaging/debian/postinst. Gives the units that it has started again."""
        host = self.host
        host.run("paddock setup").ok()
        script = host.spawn("PATH=/root/bin:$PATH /usr/libexec/paddock/restart-daemon sh -c 'echo now; read -r _'")
        assert script.stdout.readline() == "now\n"
        host.stop("paddockd")
        host.start("paddockd")
        return script.communicate("\n", timeout=60)[0].split()

    def list_workspace(self):
        return set(outside(self.host, "find . -name .git -prune -o -print").splitlines())

    def show(self):
        places = [("agent", WORK), ("agent", f"{WORK}/project"), ("private", "/home/private/work")]
        return [json.loads(self.host.run(f"paddock show --json --account {account}", cwd=folder).ok())
                for account, folder in places]  # fmt: skip

    def key_sent_by(self, job):
        assert job.can('curl -fs -m 10 -H "Key: $TOKEN" https://api.ok.test/')
        return self.world.seen("request")[-1]["key"]


@pytest.fixture(scope="module", params=RELEASES, ids="format-{}".format)
def upgraded(request, tmp_path_factory):
    old_build = build_release(RELEASES[request.param])
    old, new = (staged(build, tmp_path_factory.mktemp("release")) for build in (old_build, BUILD))
    with Host(PACKAGES["nslcd"], build=old_build) as host:
        yield Upgraded(host, request.param, old, new)
        reports = host.sanitizer_reports()
    assert not reports, reports


@pytest.fixture
def host(upgraded):
    return upgraded.host


@pytest.fixture
def format_2(upgraded):
    if upgraded.format < 2:
        pytest.skip("format 1 stored no such thing")
    return upgraded


def test_the_daemon_is_this_build(host):
    daemon = host.services["paddockd"].outer_pid()
    assert host.run("cmp /usr/sbin/paddockd /root/new/usr/sbin/paddockd").returncode == 0
    assert os.readlink(f"/proc/{daemon}/exe") == "/usr/sbin/paddockd"


def test_a_command_before_the_restart_is_confined_or_refused(upgraded):
    result = upgraded.with_old_pam_files
    assert (result.returncode, result.stdout) == (0, "confined\n") or (
        result.returncode != 0 and result.stdout == "" and "paddock: " in result.stderr
    ), result.stderr


# What was running. These come before any new command.


@pytest.mark.parametrize("job", [*DOORS_OF_JOBS, "detached"])
def test_a_job_gets_one_sigterm_and_the_time_to_tidy_up(host, job):
    assert host.read(f"{WORK}/ended-{job}") == f"{job}-got-1\n"
    assert f"/bin/echo {job}-got-1" in [record["PADDOCK_ARGV"] for record in audit(host, "--event", "exec")]


def test_the_callers_get_their_jobs_status(upgraded):
    assert upgraded.jobs["shell"].wait(20) == 0
    assert upgraded.in_project.process.wait(20) == 128 + 15
    assert upgraded.stubborn_job.wait(20) == 128 + 9


def test_each_sandbox_has_one_killed_record(upgraded, host):
    records = audit(host, "--event", "killed")
    counts = {record["PADDOCK_ACCOUNT"]: int(record["PADDOCK_COUNT"]) for record in records}
    assert len(counts) == len(records) and all("another format" in record["PADDOCK_REASON"] for record in records)
    assert counts.pop("agent") >= len(DOORS_OF_JOBS) + 3
    assert counts == {"private": 0, **({"suspect": 1} if upgraded.format > 1 else {})}


def test_no_process_of_the_earlier_release_remains(upgraded, host):
    def remaining():
        return host.run(["ps", "-o", "pid=", "-o", "args=", "-p", ",".join(upgraded.programs)]).stdout

    assert len(upgraded.programs) > 10
    with contextlib.suppress(TimeoutError):
        wait_for(lambda: not remaining())
    assert remaining() == ""
    assert host.run("pgrep -u agent").stdout == ""


def test_the_units_in_those_sandboxes_start_again(upgraded):
    assert upgraded.restarted_units == ["paddock-agent@agent.service", "wrapped.service"]


# What was stored.


def test_the_reservations_are_cleared_away(upgraded):
    notes = {f"./ended-{job}" for job in (*DOORS_OF_JOBS, "detached")}
    wait_for(lambda: upgraded.list_workspace() - notes == upgraded.workspace, "the reservations to go")


def flattened(settings, prefix=""):
    flat = {}
    for key, value in settings.items():
        flat |= flattened(value, f"{prefix}{key}.") if isinstance(value, dict) else {prefix + key: value}
    return flat


def test_the_policy_gives_the_same_settings(upgraded, host):
    assert host.run(LIST_POLICY).ok() == upgraded.policy
    for before, after in zip(upgraded.shown, upgraded.show(), strict=True):
        old, new = (flattened(shown["settings"]) for shown in (before, after))
        assert {key: new.get(key) for key in old | new if old.get(key) != new.get(key)} == NEW_DEFAULTS[upgraded.format]


def test_its_rules_hold_in_a_new_sandbox(upgraded, host):
    attempts = ["cat /tmp/old", "cat .env", "touch fixed", "curl -fs -m 10 http://no.test/", "touch plain",
                "curl -fs -m 10 http://ok.test/"]  # fmt: skip
    assert succeeding(host, attempts) == attempts[-2:]
    assert succeeding(host, ["cat own", "ls"], cwd=f"{WORK}/project") == ["ls"]
    job = Running(host)
    assert upgraded.key_sent_by(job) == SECRET and job.can("[[ $TOKEN && $TOKEN != *Real* ]]")
    job.end()


def test_the_pam_files_confine_the_account_and_no_one_else(host):
    assert not json.loads(host.run("paddock setup --json").ok())["changed"]
    for door in (door for door in DOORS if door not in ("cron", "at")):
        assert host.through(door, f"{CONFINED} && echo confined").ok().strip() == "confined", door
    assert host.ssh(f"{CONFINED} || echo free", "person").ok() == "free\n"


def test_the_private_home_is_whole(upgraded, host):
    assert "./.tool/a/state" in upgraded.home and "./.profile" not in upgraded.home
    assert host.ssh(LIST_HOME, "private").ok() == upgraded.home
    assert not host.exists("/home/private/.tool")


def test_a_frozen_account_stays_frozen_until_it_is_thawed(format_2, host):
    assert not host.exists("/home/suspect/work/ran")
    assert "is frozen" in host.ssh("true", "suspect").stderr
    assert json.loads(host.run("paddock thaw suspect --json").ok())["changed"]
    assert format_2.frozen_job.wait(20) == 128 + 9
    assert host.ssh("echo thawed", "suspect").ok() == "thawed\n"


def test_a_note_of_a_directorys_group_still_counts(format_2, host):
    format_2.directory.stop_client()
    host.run("touch /etc/group").ok()
    refused = host.ssh("echo ran", "listed")
    format_2.directory.start_client()
    host.run("touch /etc/group").ok()
    assert refused.stdout == "" and 'depends on the group "careful"' in refused.stderr
    assert host.ssh("echo $CARE", "listed").ok() == "yes\n"


def test_both_applied_trees_can_be_put_in_force(format_2, host):
    assert host.ssh("echo $TREE").ok() == "second\n"
    host.run("paddock apply --previous").ok()
    assert host.ssh("echo $TREE").ok() == "first\n"


def test_an_upgrade_within_the_format_ends_nothing(upgraded, host):
    killed = audit(host, "--event", "killed")
    job = Running(host)
    assert job.can("echo kept > /tmp/kept")
    upgraded.unpack(upgraded.new)
    assert upgraded.run_the_package_script() == []
    assert job.can(f"{CONFINED} && /bin/echo goes-on") and host.ssh("cat /tmp/kept").ok() == "kept\n"
    job.end()
    assert audit(host, "--event", "killed") == killed


def test_the_earlier_records_open_and_the_record_has_no_gap(upgraded, host):
    def unfinished(start, end, field):
        begun, ended = ({r[field] for r in audit(host, "--event", event)} for event in (start, end))
        assert begun
        return begun - ended

    def told(records):
        return {(record["PADDOCK_SEQ"], record["MESSAGE"]) for record in records}

    assert len(upgraded.records) > 20 and told(upgraded.records) <= told(audit(host))
    wait_for(lambda: not unfinished("command", "exit", "PADDOCK_COMMAND_ID"), "every command's exit record")
    wait_for(lambda: not unfinished("session-open", "session-close", "PADDOCK_SESSION"), "every session's end")
    assert audit(host, "--event", "stray") == []
    report = verify(host)
    assert (report["missing"], report["unreadable"]) == (0, 0)
    assert [(boot["gaps"], boot["before"]) for boot in report["boots"]] == [([], 0)]
    host.run("paddock audit --verify").ok()


def test_the_account_can_be_released(host):
    host.run("paddock stop agent && paddock release agent").ok()
    assert host.run("getent passwd agent").ok().endswith(":/bin/bash\n")
