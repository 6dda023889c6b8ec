"""Root's work around a login sees the host, and only the account's work sees the sandbox."""

import json

import pytest
from files_support import HOME, WORK, Running, inside, set_policy, succeeding
from throwaway import wait_for

SERVICES = {
    "ssh": "sshd", "su-shell": "su", "su-login": "su-l", "sudo": "sudo", "runuser": "runuser",
    "runuser-login": "runuser-l", "cron": "cron", "at": "atd",
}  # fmt: skip
NAMESPACES = "readlink /proc/self/ns/{mnt,pid,net,ipc} | xargs"

# Notes where it ran, and what it was handed.
HOOK = f"""#!/bin/bash
echo "$PAM_TYPE $({NAMESPACES}) [$BASH_ENV$HTTPS_PROXY] $(logger -t hook ran 2>&1)" >> /root/hook
"""


def add_hook(host, service, where="$a"):
    host.write("/usr/local/sbin/hook", HOOK, mode=0o755)
    line = "session optional pam_exec.so seteuid /usr/local/sbin/hook"
    host.run(["sed", "-i", f"{where} {line}", f"/etc/pam.d/{service}"]).ok()


def hook_runs(host, count):
    def lines():
        return host.run("cat /root/hook").stdout.splitlines()

    wait_for(lambda: len(lines()) >= count, "the hook")
    return lines()


def on_the_host(host):
    namespaces = host.run(NAMESPACES).ok().strip()
    return [f"{kind}_session {namespaces} [] " for kind in ("open", "close")]


def programs(host):
    return {record["PADDOCK_EXE"] for record in host.records("exec")}


def test_the_motd_scripts_run_on_the_host_and_are_not_the_accounts(host):
    assert host.exists("/etc/update-motd.d/10-uname")
    host.write("/etc/update-motd.d/99-where", f"#!/bin/bash\n{NAMESPACES}\n", mode=0o755)
    assert host.ssh("/bin/echo ran").ok() == "ran\n"
    assert host.read("/run/motd.dynamic").endswith(host.run(NAMESPACES).ok())
    assert programs(host) == {"/usr/bin/paddock-sh", "/usr/bin/bash", "/usr/bin/echo"}


@pytest.mark.parametrize("door", SERVICES)
def test_nothing_of_the_accounts_reaches_another_module(host, door):
    """atd's own pam_env line reads ~/.pam_environment once more after the join."""
    set_policy(host, privateHome=True)
    inside(host, f"""echo 'touch /root/owned /tmp/owned' > {WORK}/x
                     echo BASH_ENV={WORK}/x > ~/.pam_environment""")  # fmt: skip
    add_hook(host, SERVICES[door])
    host.run("paddock setup").ok()
    host.mark()

    assert host.through(door, "/bin/echo $PADDOCK_CONFINED").ok() == "yes\n"
    assert hook_runs(host, 2) == on_the_host(host)
    assert not host.exists("/root/owned") and succeeding(host, ["test -e /tmp/owned"]) == []
    assert "/usr/bin/echo" in programs(host)
    assert not {"/usr/local/sbin/hook", "/usr/bin/xargs", "/usr/bin/logger"} & programs(host)


def test_a_module_closes_on_the_host_after_the_sandbox_was_stopped(host):
    add_hook(host, "runuser")
    host.run("paddock setup").ok()
    running = Running(host, "runuser")
    host.run("paddock stop agent").ok()
    assert running.process.wait(20) != 0
    assert hook_runs(host, 2) == on_the_host(host)
    wait_for(lambda: not host.run("pgrep -x 'paddock-hold|paddock-inspect'").stdout, "the recorder to end")


def test_a_module_reaches_the_hosts_sockets_at_close_and_the_account_never_does(host):
    set_policy(host, sandbox={"allowDebugging": False})
    server = host.serve("reached", "/run/service.sock")
    reach = "curl -fs --noproxy '*' --unix-socket {}/service.sock http://service.test/"
    host.write("/usr/local/sbin/hook", f"#!/bin/sh\n{reach.format('/run')}\n", mode=0o755)
    host.run("echo 'session optional pam_exec.so /usr/local/sbin/hook' >> /etc/pam.d/runuser").ok()
    host.run("paddock setup").ok()
    assert succeeding(host, [reach.format("/run")], "runuser") == []
    assert len(server.requests()) == 2

    host.run(f"mount --bind /run /mnt && {reach.format('/mnt')}").ok()
    assert succeeding(host, [reach.format("/mnt"), "ls /mnt/service.sock"], "runuser") == [
        "ls /mnt/service.sock"
    ]


def test_a_line_added_after_the_join_never_runs_in_the_sandbox_and_is_reported(host):
    add_hook(host, "sshd")
    assert host.ssh("echo $PADDOCK_CONFINED").ok() == "yes\n"
    host.record("session-close", account="agent")
    assert not host.exists("/root/hook")
    result = host.run("paddock doctor")
    assert result.returncode == 1 and "comes after pam_paddock.so" in result.stdout

    host.run("paddock setup && paddock doctor").ok()
    host.ssh("true").ok()
    assert hook_runs(host, 2) == on_the_host(host)


def test_a_line_added_before_the_first_is_reported_and_setup_mends_it(host):
    add_hook(host, "su", where="1i")
    assert "would close the session in the sandbox" in host.run("paddock doctor").stdout
    host.run("paddock setup && paddock doctor").ok()


# A session error is one that sudo carries on after.
@pytest.mark.parametrize("line, fault", [
    ("session required pam_deny.so", "echo 'sandbx = 1;' > /etc/paddock/policy.d/typo.conf"),
    ("session requisite pam_deny.so", "true"),
    ("session sufficient pam_permit.so", "true"),
])  # fmt: skip
def test_sudo_runs_nothing_when_another_module_keeps_the_join_from_counting(host, line, fault):
    host.run(["sed", "-i", f"/pam_limits/i {line}", "/etc/pam.d/sudo"]).ok()
    host.run(fault).ok()
    result = host.through("sudo", "echo ran")
    assert result.returncode != 0 and result.stdout == ""
    assert host.through("sudo", "echo ran", "person").ok() == "ran\n"


def test_a_service_without_its_own_lines_is_still_confined(host):
    host.run("sed -i /pam_paddock/d /etc/pam.d/cron && sed -i /last=su/d /etc/pam.d/su").ok()
    assert host.through("cron", "touch ~/probe").stderr.endswith("Read-only file system\n")
    result = host.through("su-shell", "echo ran")
    assert (result.returncode, result.stdout) == (125, "")


def test_the_account_cannot_step_out(host):
    script = """python3 -ISc 'import ctypes, os
libc = ctypes.CDLL(None, use_errno=True)
for kind in (0x20000, 0, 0x10000000):
    print(libc.setns(os.open("/proc/self/ns/mnt", 0), kind), ctypes.get_errno(), end=" ")
print(libc.umount2(b"/etc/paddock", 2), ctypes.get_errno())'
        ls -l /proc/*/fd 2> /dev/null | grep -c 'mnt:'"""
    for door in ("ssh", "runuser"):
        assert host.through(door, script).stdout == "-1 1 -1 1 -1 1 -1 1\n0\n"


def project_denies(host, *paths):
    settings = {"sandbox": {"filesystem": {"denyRead": list(paths)}}}
    host.write(f"{WORK}/.claude/settings.json", json.dumps(settings), user="agent")


def test_no_project_hides_roots_configuration(host):
    host.write("/etc/security/limits.d/agent.conf", "agent hard nproc 50\n")
    host.write("/etc/ssh/sshrc", "echo sshrc ran\n")
    host.write("/etc/claude-code/managed-settings.json", "{}\n")
    for path in (f"{HOME}/notes", f"{WORK}/secret", "/srv/own"):
        host.write(path, "text\n")
    host.run("chown agent /srv/own").ok()
    roots = ["/etc/security/limits.d", "/etc/ssh/sshrc", "/etc/claude-code"]
    project_denies(host, *roots, "~/notes", "./secret", "/srv/own")

    result = host.ssh("ulimit -Hu; cat /etc/claude-code/* ~/notes secret /srv/own")
    assert result.stdout == "sshrc ran\n50\n{}\n" and result.stderr.count("Permission denied") == 3
    report = json.loads(inside(host, "paddock show --json"))
    assert [(entry["value"], entry["scope"]) for entry in report["ignored"]] == [
        (path, "project") for path in roots
    ]
    assert "own files" in host.record("setting-ignored", account="agent")["PADDOCK_REASON"]
    inside(host, "paddock why read /etc/ssh/sshrc")

    set_policy(host, filesystem={"denyRead": ["/etc/claude-code"]})
    assert inside(host, "ls /etc/claude-code") == ""


@pytest.mark.parametrize("above", ["/", "/home"])
def test_a_deny_above_the_home_directory_holds_from_there_down(host, above):
    host.write(f"{HOME}/notes", "text\n", user="agent")
    project_denies(host, above)
    attempts = ["cat /etc/passwd", "ls /home/person", "touch file", "cat ~/notes"]
    assert succeeding(host, attempts) == attempts[:3]


def test_nothing_of_the_accounts_keeps_its_logins_off_the_record(host):
    set_policy(host, filesystem={"denyRead": ["**/.env"]})
    project_denies(host, "/var/log")
    host.run("ln -s /var/log .env && ln -s /var/log/wtmp .vscode", user="agent", cwd=WORK).ok()
    assert "Permission denied" in host.through("ssh-terminal", "echo >> /var/log/wtmp").stdout
    assert host.run("last | grep -c ^agent").ok() == "1\n"


def test_a_bwrap_whose_children_have_no_capability_will_do(host):
    host.write("/usr/local/bin/bwrap", '#!/bin/sh\nexec /usr/bin/bwrap --cap-drop ALL "$@"\n', mode=0o755)
    set_policy(host, sandbox={"bwrapPath": "/usr/local/bin/bwrap"})
    for door in ("ssh", "shell"):
        assert succeeding(host, ["touch file /tmp/file", "touch ~/file"], door) == ["touch file /tmp/file"]


def test_the_signal_that_shutdown_sends_ends_the_sandbox_unless_the_account_sends_it(host):
    assert succeeding(host, ["kill -TERM 1", "true"]) == ["true"]
    host.run("kill -TERM $(pgrep -x paddock-init)").ok()
    wait_for(lambda: not host.run("pgrep 'paddock-(init|record)'").stdout, "the sandbox to end")


@pytest.mark.parametrize("expiry", ["-d 0", "-d 2001-01-01 -M 30"])
def test_an_expired_password_is_for_root_to_reset(host, expiry):
    host.run(f"chage {expiry} agent").ok()
    for door in ("ssh", "ssh-terminal"):
        result = host.through(door, "echo ran")
        assert (result.returncode, result.stdout) == (255, "") and "root must reset it" in result.stderr
    assert "expired" in host.record("refused", account="agent")["PADDOCK_REASON"]
    assert "warning  password" in host.run("paddock doctor").stdout

    host.run("chage -d $(date +%F) agent").ok()
    assert host.ssh("echo ran").ok() == "ran\n" and "password" not in host.run("paddock doctor").ok()
