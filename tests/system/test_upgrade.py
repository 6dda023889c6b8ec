"""An upgrade from an earlier release to this build, under running jobs and sessions.

The tests share one upgraded host, and run in the order of this file.
"""

import fcntl
import json
import os
import re
import shutil
import subprocess

import pytest
from files_support import WORK, Running, outside
from record_support import audit, verify
from throwaway import CHECKOUT, Host, Terminal, wait_for
from throwaway.host import BUILD
from world import CA, World

pytestmark = pytest.mark.full

RELEASE = "4554ca111523"
OLD_SHELL = "/usr/local/bin/paddock-sh"
SECRET, PASSWORD = "tok_Real-4fJ9xQ2m7Lp0sVb8Zr1Kd", "a-test-password"
CONFINED = "grep -q 'NoNewPrivs:.1' /proc/self/status && ! touch /srv/open/x 2> /dev/null"
FILL_HOME = "mkdir -p ~/.tool/a && seq 1000 > ~/.tool/a/state && ln -s a ~/.tool/b && echo '# mine' >> ~/.bashrc && rm ~/.profile"
LIST_HOME = "cd && find . -path ./work -prune -o -printf '%p %y %m %u %l\\n' -type f -exec cksum {} \\; | sort"

# The changelog's defaults, which a policy.conf of that release has no line for.
NEW_DEFAULTS = {
    "onPolicyChange": "narrow",
    "sandbox.protectedPaths.ownRepositories": "free",
    "sandbox.protectedPaths.searchDepth": 3,
}

# Only that release needs libmd, so it is unpacked beside the sources and not installed.
BUILD_RELEASE = """
apt-get -qq download libmd-dev && dpkg-deb --extract libmd-dev_*.deb libmd
cmake -G Ninja -B build -DCMAKE_INSTALL_PREFIX=/usr -DCMAKE_PREFIX_PATH="$PWD/libmd/usr" \\
    -DCMAKE_C_STANDARD_INCLUDE_DIRECTORIES="$PWD/libmd/usr/include"
cmake --build build
"""

# As dpkg does it: each file is replaced by rename, and those that the release no longer has go.
UNPACK = """set -e; mkdir /root/new; cd /root/new; tar -x
find . ! -type d ! -path ./etc/paddock/policy.conf | while read -r file; do
    mkdir -p "/${file%/*}"; cp -a "$file" "/$file.dpkg-new"; mv -fT "/$file.dpkg-new" "/$file"
done
for file; do test -e "./$file" -o -L "./$file" || rm "$file"; done
"""


@pytest.fixture(scope="module")
def old_build():
    """The earlier release, built from this repository's history and kept under build/."""
    source = CHECKOUT / f"build/release-{RELEASE}"
    source.parent.mkdir(exist_ok=True)
    with open(f"{source}.lock", "w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        if not (source / "built").exists():
            if not shutil.which("git"):
                pytest.skip("git is not installed, so the earlier release cannot be fetched")
            git = ["git", "-c", f"safe.directory={CHECKOUT}", "-C", CHECKOUT]
            archive = subprocess.run([*git, "archive", RELEASE], capture_output=True)
            if archive.returncode != 0:
                pytest.skip(f"the history lacks {RELEASE}: {archive.stderr.decode().strip()}")
            shutil.rmtree(source, ignore_errors=True)
            source.mkdir()
            subprocess.run(["tar", "-x", "-C", source], input=archive.stdout, check=True)
            subprocess.run(["bash", "-ec", BUILD_RELEASE], cwd=source, check=True)
            (source / "built").touch()
    return source / "build"


def staged(build, folder):
    subprocess.run(["cmake", "--install", build], env={**os.environ, "DESTDIR": folder}, check=True)
    return folder


class Upgraded:
    """A host, with all that was started or noted on it under the earlier release."""

    def __init__(self, host):
        self.host = host
        self.world = World(host.provision())
        self.configure()
        self.start_work()

    def configure(self):
        host = self.host
        host.add_account("private")
        host.run(f"mkdir -m 777 /srv/open; cp /usr/bin/paddock-sh {OLD_SHELL}").ok()
        host.run(["chpasswd"], input=f"agent:{PASSWORD}\n").ok()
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

    def start_work(self):
        host = self.host
        self.jobs = {
            "shell": Running(host),
            "ssh": Running(host, "ssh"),
            "su": Running(host, "su-shell"),
            "project": Running(host, cwd=f"{WORK}/project"),
        }
        assert self.fetches(self.jobs["shell"]) and self.key_sent_by(self.jobs["shell"]) == SECRET
        host.ssh("echo kept > /tmp/kept; tmux new -d -s kept bash").ok()
        host.ssh("nohup bash -c 'while /bin/sleep 0.2; do echo >> ticks; done' &> /dev/null < /dev/null &").ok()

        self.login = Terminal(host, ["ssh", "-tt", "agent@localhost"])
        self.login.type("echo up$((1 + 1))\n")
        self.login.expect("up2")
        # su has loaded the PAM module by the time that it asks, and opens its session afterwards.
        self.late_su = Terminal(host, ["su", "agent", "-s", "/bin/bash", "-c", f"{CONFINED} && /bin/echo late-su"],
                                user="person", cwd=WORK)  # fmt: skip
        self.late_su.expect("Password:")

        host.ssh(FILL_HOME, "private").ok()
        self.home = host.ssh(LIST_HOME, "private").ok()
        self.home_job = host.spawn(host.door("ssh", f"echo up; read -r; {LIST_HOME}", "private"))
        assert self.home_job.stdout.readline() == "up\n"
        self.shown = self.show()

    def upgrade(self, old, new):
        """The steps of dpkg and of packaging/debian/postinst, given both releases' staged files."""
        host = self.host
        installed = [f"/{path.relative_to(old)}" for path in old.rglob("*") if not path.is_dir()]
        with subprocess.Popen(["tar", "-c", "-C", new, "."], stdout=subprocess.PIPE) as archive:
            assert host.popen(["bash", "-c", UNPACK, "unpack", *installed], stdin=archive.stdout).wait() == 0
        host.run("paddock setup").ok()
        self.before_restart = host.shell(f"{CONFINED} && echo confined")
        host.stop("paddockd")
        host.start("paddockd")

    def show(self):
        places = [("agent", WORK), ("agent", f"{WORK}/project"), ("private", "/home/private/work")]
        return [json.loads(self.host.run(f"paddock show --json --account {account}", cwd=folder).ok())
                for account, folder in places]  # fmt: skip

    def fetches(self, job):
        return job.can('test -n "$http_proxy" && curl -fs -m 10 http://ok.test/')

    def key_sent_by(self, job):
        assert job.can('curl -fs -m 10 -H "Key: $TOKEN" https://api.ok.test/')
        return self.world.seen("request")[-1]["key"]

    def await_program(self, word, account="agent"):
        """Waits for the exec record of `/bin/echo WORD`."""

        def found():
            records = audit(self.host, "--account", account, "--event", "exec")
            return [record for record in records if record["PADDOCK_ARGV"] == f"/bin/echo {word}"]

        return wait_for(found, f"the record of {word}")


@pytest.fixture(scope="module")
def upgraded(old_build, tmp_path_factory):
    old, new = (staged(build, tmp_path_factory.mktemp("release")) for build in (old_build, BUILD))
    with Host(build=old_build) as host:
        state = Upgraded(host)
        with state.login, state.late_su:
            state.upgrade(old, new)
            yield state
        reports = host.sanitizer_reports()
    assert not reports, reports


@pytest.fixture
def host(upgraded):
    return upgraded.host


WAYS_IN = pytest.mark.parametrize("way", ["shell", "ssh", "su", "project"])


def test_the_daemon_is_this_build(host):
    daemon = host.services["paddockd"].outer_pid()
    assert host.run("cmp /usr/sbin/paddockd /root/new/usr/sbin/paddockd").returncode == 0
    assert os.readlink(f"/proc/{daemon}/exe") == "/usr/sbin/paddockd"
    assert host.run(f"cmp {OLD_SHELL} /usr/bin/paddock-sh").returncode == 1


def test_a_command_before_the_restart_is_confined_or_refused(upgraded):
    result = upgraded.before_restart
    assert (result.returncode, result.stdout) in [(0, "confined\n"), (125, "")], result.stderr


# The next three come before any new command, which would wake the new daemon for the account.


def test_file_rules_are_still_mended(upgraded, host):
    outside(host, "mkdir late; echo secret > late/.env; for f in .env fixed project/own; do echo new > n; mv n $f; done")
    for job in upgraded.jobs.values():
        for command in (f"cat {WORK}/late/.env", f"cat {WORK}/.env", f"touch {WORK}/fixed"):
            job.is_cut_off_from(command)
        assert job.can(f"cat {WORK}/fixed && touch {WORK}/plain")
    upgraded.jobs["project"].is_cut_off_from("cat own")


@WAYS_IN
def test_a_job_lives_on_and_is_recorded(upgraded, way):
    assert upgraded.jobs[way].can(f"{CONFINED} && /bin/echo after-{way}")
    assert len(upgraded.await_program(f"after-{way}")) == 1


def test_a_job_keeps_its_network_and_its_masked_credential(upgraded, host):
    job = upgraded.jobs["shell"]
    upgraded.world.mark()
    assert upgraded.fetches(job) and not job.can("curl -fs -m 10 http://no.test/")
    assert upgraded.key_sent_by(job) == SECRET and job.can('[[ $TOKEN && $TOKEN != *Real* ]]')
    host.record("egress", host="ok.test", verdict="allow")
    host.record("egress", host="no.test", verdict="deny")
    host.record("credential", credential="TOKEN")


def test_a_detached_job_goes_on(host):
    before = len(host.read(f"{WORK}/ticks"))
    assert wait_for(lambda: len(host.read(f"{WORK}/ticks")) > before + 2, "more ticks")


def test_new_commands_share_the_old_sandbox(upgraded, host):
    for way in ("shell", "ssh", "su-shell", "sudo"):
        assert host.through(way, f"{CONFINED} && ! cat {WORK}/.env && cat /tmp/kept").ok() == "kept\n"
    job = Running(host)
    assert upgraded.fetches(job) and upgraded.key_sent_by(job) == SECRET
    job.end()


def test_the_tmux_session_can_be_attached(upgraded, host):
    with Terminal(host, host.door("ssh-terminal", "tmux attach -t kept")) as terminal:
        terminal.expect(r"\[kept\]")
        terminal.type("/bin/echo tmux$((1 + 1))\n")
        terminal.expect("tmux2")
        terminal.type("exit\n")
        assert terminal.process.wait(20) == 0
    assert upgraded.await_program("tmux2")


def test_the_open_login_works_and_closes(upgraded, host):
    upgraded.login.type(f"{CONFINED} && /bin/echo login$((1 + 1))\n")
    upgraded.login.expect("login2")
    session = upgraded.await_program("login2")[0]["PADDOCK_SESSION"]
    upgraded.login.type("exit 7\n")
    assert upgraded.login.process.wait(20) == 7
    assert host.record("session-close", session=session)["PADDOCK_SERVICE"] == "sshd"


def test_the_old_module_opens_a_session_with_the_new_daemon(upgraded, host):
    maps = host.read(f"/proc/{host.run('pgrep -nf late-s[u]').ok().strip()}/maps")
    assert re.search(r"pam_paddock\.so \(deleted\)", maps)
    host.mark()
    upgraded.late_su.type(f"{PASSWORD}\n")
    upgraded.late_su.expect("late-su")
    assert upgraded.late_su.process.wait(20) == 0
    assert upgraded.await_program("late-su") and host.record("session-close", service="su")


def test_the_old_shell_talks_to_the_new_daemon(upgraded, host):
    result = host.run([OLD_SHELL, "-c", f"{CONFINED} && /bin/echo old-outside; exit 3"], user="agent", cwd=WORK)
    assert (result.returncode, result.stdout) == (3, "old-outside\n"), result.stderr
    assert upgraded.jobs["ssh"].can(f"{OLD_SHELL} -c '/bin/echo old-inside; exit 4'; test $? = 4")
    for word, status in (("old-outside", "3"), ("old-inside", "4")):
        assert upgraded.await_program(word) and host.record("exit", status=status)


def flattened(settings, prefix=""):
    flat = {}
    for key, value in settings.items():
        flat |= flattened(value, f"{prefix}{key}.") if isinstance(value, dict) else {prefix + key: value}
    return flat


def test_show_gives_the_same_settings(upgraded):
    for before, after in zip(upgraded.shown, upgraded.show(), strict=True):
        old, new = (flattened(shown["settings"]) for shown in (before, after))
        assert {key for key in old | new if old.get(key) != new.get(key)} == set(NEW_DEFAULTS)
        assert {key: new[key] for key in NEW_DEFAULTS} == NEW_DEFAULTS


def test_the_private_home_is_whole(upgraded, host):
    assert "./.tool/a/state" in upgraded.home and "./.profile" not in upgraded.home
    assert upgraded.home_job.result("\n").ok() == upgraded.home
    assert host.ssh(LIST_HOME, "private").ok() == upgraded.home
    host.run("paddock stop private").ok()
    assert host.ssh(LIST_HOME, "private").ok() == upgraded.home
    assert not host.exists("/home/private/.tool")


def test_the_jobs_end_and_the_record_has_no_gap(upgraded, host):
    for job in upgraded.jobs.values():
        job.end()

    def unfinished(start, end, field):
        started, ended = ({r[field] for r in audit(host, "--event", event)} for event in (start, end))
        assert started
        return started - ended

    wait_for(lambda: not unfinished("command", "exit", "PADDOCK_COMMAND_ID"), "every command's exit record")
    wait_for(lambda: not unfinished("session-open", "session-close", "PADDOCK_SESSION"), "every session's end")
    assert audit(host, "--event", "killed,stray") == []
    host.run("paddock stop agent").ok()
    assert host.run("pgrep -u agent").stdout == ""
    report = verify(host)
    assert (report["missing"], report["unreadable"]) == (0, 0)
    assert [(boot["gaps"], boot["before"]) for boot in report["boots"]] == [([], 0)]
    host.run("paddock audit --verify").ok()
