"""`paddock doctor` finds each fault, with a fix, and nothing on a sound host."""

import json

from systemd_support import start_manager
from throwaway import wait_for

UNITS = "/etc/systemd/system"


def findings(host, status="problem"):
    result = host.run("paddock doctor --json")
    report = json.loads(result.stdout)
    assert result.returncode == (0 if report["ok"] else 1)
    assert all(bool(check["fix"]) == (check["status"] != "ok") for check in report["checks"])
    return [(c["check"], c["detail"]) for c in report["checks"] if c["status"] == status]


def kinds(host, status="problem"):
    return [check for check, _ in findings(host, status)]


def test_a_sound_host(host):
    assert findings(host) == []
    assert kinds(host, "ok").count("probe") == 2
    assert "journal" in kinds(host, "warning")
    assert "to fix: set Storage=persistent" in host.run("paddock doctor").ok()
    assert host.run("paddock doctor", user="person").returncode == 1
    assert "not a designated" in host.run("paddock doctor --account person").stderr


def test_the_probe_sees_an_unwired_door(host):
    host.run("sed -i /pam_paddock/d /etc/pam.d/runuser").ok()
    found = findings(host)
    assert found[0][0] == "pam" and "runuser" in found[0][1]
    assert found[-1] == ("probe", "a command of agent through PAM wrote to a file of the host")
    host.run("paddock setup").ok()
    assert findings(host) == []


def test_sshd_enrolment_and_strays(host):
    host.run("sed -i 's/UsePAM yes/UsePAM no/' /etc/ssh/sshd_config").ok()
    host.run("usermod --shell /bin/bash agent").ok()
    host.spawn(["sleep", "600"], user="agent")
    wait_for(lambda: host.run("pgrep -x sleep").stdout, "the stray")
    assert kinds(host) == ["sshd", "enrolment", "strays"]


def test_no_daemon_and_no_policy(host):
    host.stop("paddockd")
    host.policy("sandbx = 1;")
    assert kinds(host) == ["policy", "daemon", "probe", "probe"]


def test_units_that_skip_the_shell(host):
    uid = host.run("id -u agent").ok().strip()
    shell = "ExecStart=/usr/bin/paddock-sh -c \\\n  ExecStop=x\n"
    for name, text in {
        "bare.service": "User=agent\nExecStart=/bin/sleep 1\n",
        "hook.service": f"User = {uid}\r\n{shell}ExecStartPre=-/bin/date\n",
        "changed.service": "ExecStart=/bin/cat\n",
        "changed.service.d/user.conf": "User=agent\n",
        "each@.service": "User=%i\nExecStart=/bin/ls\n",
        "good.service": f"User=agent\n{shell}ExecStartPre=+/bin/date\n",
        "mended.service": "User=agent\nExecStart=/bin/cat\n",
        "mended.service.d/shell.conf": f"ExecStart=\n{shell}",
        "ambient.service": "User=agent\nExecStart=!!/bin/true\n",
        "early.service": f"User=agent\nPermissionsStartOnly=yes\n{shell}ExecStartPre=/bin/date\n",
        "named-agent.service": "User=%j\nExecStart=/bin/id\n",
        "fixed@.service": "User=agent\nExecStart=/bin/env\n",
        "other.service": "User=person\nExecStart=/bin/cat\n",
    }.items():
        host.write(f"{UNITS}/{name}", f"[Service]\n{text}")
    host.run(f"ln -s bare.service {UNITS}/alias.service").ok()
    start_manager(host, wants=("each@agent.service", "each@person.service", "paddock-agent@agent.service"))
    assert sorted(detail.split(" as ")[0] for _, detail in findings(host)) == [
        "ambient.service runs /bin/true", "bare.service runs /bin/sleep", "changed.service runs /bin/cat",
        "each@agent.service runs /bin/ls", "fixed@.service runs /bin/env", "hook.service runs /bin/date",
        "named-agent.service runs /bin/id",
    ]  # fmt: skip


def test_units_that_cannot_be_asked_about_are_a_problem(host):
    assert ("units", "systemd does not run this host, so no unit does") in findings(host, "ok")
    host.run("mkdir -p /run/systemd/system").ok()
    assert kinds(host) == ["units"]
