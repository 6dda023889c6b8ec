"""`paddock wrap`, by the files alone. tests/guests/test_limits.py starts such units."""

import json

import pytest

SHELL = "/usr/bin/paddock-sh --paddock-exec"
DROP_IN = "/etc/systemd/system/job.service.d/zz-paddock.conf"


@pytest.fixture
def unit(module_host):
    def write(service, name="job.service"):
        module_host.run("rm -rf /etc/systemd/system/job* /usr/lib/systemd/system/job*").ok()
        module_host.write(f"/usr/lib/systemd/system/{name}", f"[Unit]\nDescription=A job\n[Service]\n{service}")

    return write


def commands(host):
    return [line for line in host.read(DROP_IN).splitlines() if line.startswith("Exec")]


def fixes(host):
    checks = json.loads(host.run("paddock doctor --json").stdout)["checks"]
    return [check["fix"] for check in checks if check["check"] == "units" and check["status"] == "problem"]


def test_doctor_names_it_and_it_wraps_each_command(module_host, unit):
    host = module_host
    unit('User=agent\r\nExecStartPre=+/bin/mkdir /x\r\nExecStartPre=-date\r\nExecStart=/bin/old\r\n'
         'ExecReload=/bin/kill -HUP $MAINPID\r\nExecStop=/bin/stop $MAINPID\nProtectHome=yes\n')  # fmt: skip
    host.write("/etc/systemd/system/job.service.d/override.conf",
               '[Service]\nExecStart=\nExecStart=:"/opt/my agent" \\\n# why\n  --say "a ; b" %i \\; $MORE\n')  # fmt: skip
    assert fixes(host) == ["paddock wrap job.service"]
    assert "ExecStart=:" in host.run("paddock wrap --dry-run job").ok() and not host.exists(DROP_IN)

    report = json.loads(host.run(fixes(host)[0] + " --json").ok())
    assert (report["changed"], report["file"], report["account"]) == (True, DROP_IN, "agent")
    assert [warning.split("=")[0] for warning in report["warnings"]] == ["ProtectHome", "ExecReload", "ExecStop"]
    assert sorted(commands(host)) == sorted([
        "ExecStartPre=", "ExecStartPre=+/bin/mkdir /x", f"ExecStartPre=-{SHELL} date",
        "ExecStart=", f'ExecStart=:{SHELL} "/opt/my agent"    --say "a ; b" %i \\; $MORE',
        "ExecReload=", "ExecStop=", f"ExecStop={SHELL} /bin/stop $MAINPID",
    ])  # fmt: skip
    assert fixes(host) == [] and not json.loads(host.run("paddock wrap --json job").ok())["changed"]

    host.run("rm /etc/systemd/system/job.service.d/override.conf && paddock wrap job").ok()
    assert f"ExecStart={SHELL} /bin/old" in commands(host)


@pytest.mark.parametrize("service, cause", [
    ("ExecStart=/bin/a", "User= is not a designated account"),
    ("User=person\nExecStart=/bin/a", "User=person is not a designated account"),
    ("User=agent\nType=notify\nExecStart=/bin/a", "Type=notify cannot work"),
    ("User=agent\nPIDFile=/run/a\nExecStart=/bin/a", "PIDFile= cannot work"),
    ("User=agent\nExecStart=@/bin/a name", "plain commands"),
    ("User=agent\nExecStart=/usr/bin/paddock-sh -c a ; /bin/b", "plain commands"),
])  # fmt: skip
def test_what_cannot_be_wrapped_is_refused_by_name(module_host, unit, service, cause):
    unit(service)
    result = module_host.run("paddock wrap job")
    assert result.returncode == 1 and cause in result.stderr and not module_host.exists(DROP_IN)
    assert bool(fixes(module_host)) == ("User=agent" in service)


def test_a_template_is_wrapped_by_instance(module_host, unit):
    unit("User=%i\nExecStart=/bin/a\n", "job@.service")
    for name in ("job@", "job@person", "../job@agent", "job*", "nothing"):
        assert module_host.run(["paddock", "wrap", name]).returncode == 1
    module_host.run("paddock wrap job@agent").ok()
    assert f"{SHELL} /bin/a" in module_host.read("/etc/systemd/system/job@agent.service.d/zz-paddock.conf")


def test_a_drop_in_that_undoes_it_is_named(module_host, unit):
    unit("User=agent\nExecStart=/bin/a\n", "job-one.service")
    module_host.write("/etc/systemd/system/job-.service.d/zzz.conf", "[Service]\nExecStartPost=/bin/late\n")
    assert "still starts /bin/late" in module_host.run("paddock wrap job-one").stderr


def test_limits_that_the_host_cannot_enforce_refuse_the_command(host):
    host.ssh("touch before").ok()
    host.policy('limits = { processes = 100; };', "limits.conf")
    for door in ("ssh", "sudo", "shell"):
        result = host.through(door, "touch ~/work/ran")
        assert result.returncode != 0 and not host.exists("/home/agent/work/ran")
    assert "limits cannot be enforced: paddock-limit: systemd does not run" in result.stderr
    host.run("rm /etc/paddock/policy.d/limits.conf").ok()
    host.ssh("touch ran").ok()
    for wrong in ("cpu = 2", 'cpu = "2"', 'cpu = "0%"', "processes = 3", 'memory = "4X"'):
        host.policy(f"limits = {{ {wrong}; }};", "limits.conf")
        assert f"limits.{wrong.split()[0]}" in host.run("paddock check").stderr
