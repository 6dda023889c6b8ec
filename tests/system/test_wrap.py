"""`paddock wrap`, with a systemd that only answers. tests/guests/test_units.py starts such units."""

import json
import random

import pytest
from systemd_support import loaded_commands, start_manager

SHELL = "/usr/bin/paddock-sh --paddock-exec"
UNITS = "/etc/systemd/system"
DROP_IN = f"{UNITS}/job.service.d/zz-paddock.conf"


@pytest.fixture(scope="module")
def manager(module_host):
    """Each doctor has systemd load every service. test_doctor.py keeps Debian's."""
    module_host.run("find /usr/lib/systemd/system -name '*.service' ! -name 'paddock*' -delete").ok()
    start_manager(module_host)


@pytest.fixture
def unit(module_host, manager):
    def write(service, name="job.service"):
        module_host.run(f"rm -rf {UNITS}/job* /usr/lib/systemd/system/job* /etc/paddock/policy.d/*").ok()
        module_host.write(f"/usr/lib/systemd/system/{name}", f"[Unit]\nDescription=A job\n[Service]\n{service}")

    return write


def commands(host, drop_in=DROP_IN):
    return [line for line in host.read(drop_in).splitlines() if line.startswith("Exec")]


def fixes(host):
    checks = json.loads(host.run("paddock doctor --json").stdout)["checks"]
    return [check["fix"] for check in checks if check["check"] == "units" and check["status"] == "problem"]


def test_doctor_names_it_and_it_wraps_each_command(module_host, unit):
    host = module_host
    unit('User=agent\r\nExecStartPre=+@/bin/mkdir mk /x\r\nExecStartPre=-date ; !!id\r\nExecStart=/bin/old %n\r\n'
         'ExecReload=/bin/kill -HUP $MAINPID\r\nExecStop=/bin/stop $MAINPID\nExecStopPost=!/bin/end\nProtectSystem=yes\n')  # fmt: skip
    host.write(f"{UNITS}/job.service.d/override.conf",
               '[Service]\nExecStart=\nExecStart=:"/opt/my agent" \\\n# why\n  --say "a ; b" 5%% \\; $MORE\n')  # fmt: skip
    assert fixes(host) == ["paddock wrap job.service"]
    assert "ExecStart=:" in host.run("paddock wrap --dry-run job").ok() and not host.exists(DROP_IN)

    report = json.loads(host.run(fixes(host)[0] + " --json").ok())
    assert (report["changed"], report["file"], report["account"]) == (True, DROP_IN, "agent")
    assert [warning.split("=")[0] for warning in report["warnings"]] == ["ProtectSystem", "ExecReload", "ExecStop"]
    assert commands(host) == [
        "ExecStartPre=", "ExecStartPre=+@/bin/mkdir mk /x", f"ExecStartPre=-{SHELL} date", f"ExecStartPre={SHELL} id",
        "ExecStart=", f'ExecStart=:{SHELL} "/opt/my agent" --say "a ; b" 5%% ";" $MORE',
        "ExecReload=", "ExecStop=", f"ExecStop={SHELL} /bin/stop $MAINPID",
    ]  # fmt: skip
    assert fixes(host) == [] and not json.loads(host.run("paddock wrap --json job").ok())["changed"]

    host.run(f"rm {UNITS}/job.service.d/override.conf && paddock wrap job").ok()
    assert f"ExecStart={SHELL} /bin/old job.service" in commands(host)
    assert host.run("ls -A /run/systemd/system").ok() == ""


def test_systemd_reads_the_same_words_from_the_drop_in(module_host, unit):
    chance = random.Random(21)
    pieces = [*"ab;:+-@!|#=/", "%%", "%n", "%p", "$A", "${A}", "$$", "é", r"\\", r"\x20", r"\x22", r"\x27", r"\n", r"\t", r"\x01"]
    words = ['"' + "".join(chance.choices(pieces, k=chance.randrange(5))) + '"' for _ in range(300)]
    unit(f"User=agent\nExecStart=/bin/a {' '.join(words)}\n")
    [before] = loaded_commands(module_host, "job.service")
    for _ in range(2):
        module_host.run("paddock wrap job").ok()
        assert len(before) == 301 and loaded_commands(module_host, "job.service") == [SHELL.split() + before]


def test_commands_that_permissions_start_only_gives_to_root_stay(module_host, unit):
    unit("User=agent\nPermissionsStartOnly=yes\nExecStartPre=/bin/prepare\nExecStart=/bin/a\nExecStop=/bin/b\n")
    module_host.run("paddock wrap job").ok()
    assert commands(module_host) == ["ExecStart=", f"ExecStart={SHELL} /bin/a"] and fixes(module_host) == []


def test_an_alias_is_wrapped_as_the_unit_itself(module_host, unit):
    unit("User=person\nExecStart=/bin/a\n")
    module_host.run(f"ln -s /usr/lib/systemd/system/job.service {UNITS}/jobalias.service").ok()
    module_host.write(f"{UNITS}/jobalias.service.d/user.conf", "[Service]\nUser=agent\n")
    assert fixes(module_host) == ["paddock wrap job.service"]
    for changed in (True, False):
        report = json.loads(module_host.run("paddock wrap --json jobalias").ok())
        assert (report["unit"], report["file"], report["changed"]) == ("job.service", DROP_IN, changed)
    assert fixes(module_host) == []


@pytest.mark.parametrize("service, cause", [
    ("", "User= is not a designated account"),
    ("User=person", "User=person is not a designated account"),
    ("User=agent\nType=notify", "Type=notify cannot work"),
    ("User=agent\nWatchdogSec=5", "WatchdogSec="),
    ("User=agent\nPIDFile=/run/a", "PIDFile= cannot work"),
    ("User=agent\nLoadCredential=key:/etc/key", "LoadCredential= cannot reach the sandbox"),
    ("User=agent\nSetCredential=key:value", "SetCredential= cannot reach the sandbox"),
    ("User=agent\nRuntimeDirectory=job", 'add "/run/job/" to sandbox.filesystem.allowWrite'),
    ("User=agent\nExecStop=@/bin/a name", "plain commands"),
    ("ExecStart=/bin/second", "has not loaded it (bad-setting)"),
])  # fmt: skip
def test_what_cannot_be_wrapped_is_refused_by_name(module_host, unit, service, cause):
    unit(f"ExecStart=/bin/a\n{service}\n")
    result = module_host.run("paddock wrap job")
    assert result.returncode == 1 and cause in result.stderr and not module_host.exists(DROP_IN)
    assert bool(fixes(module_host)) == ("User=agent" in service)


def test_a_runtime_directory_that_the_policy_grants_is_accepted(module_host, unit):
    unit("User=agent\nRuntimeDirectory=job\nExecStart=/bin/a\n")
    module_host.policy('sandbox = { filesystem = { allowWrite = ["/run/job/"]; }; };', "job.conf")
    assert module_host.run("paddock wrap job").stderr == "" and module_host.exists(DROP_IN)


def test_a_template_is_wrapped_by_instance(module_host, unit):
    unit("User=%I\nExecStart=/bin/a %i\n", "job@.service")
    for name in ("job@", "job@person", "../job@agent", "job*", "nothing"):
        assert module_host.run(["paddock", "wrap", name]).returncode == 1
    module_host.run("paddock wrap job@agent").ok()
    assert f"{SHELL} /bin/a agent" in module_host.read(f"{UNITS}/job@agent.service.d/zz-paddock.conf")


def test_a_template_with_one_user_is_wrapped_whole(module_host, unit):
    unit("User=agent\nExecStart=/bin/a %i %I %n\n", "job@.service")
    assert fixes(module_host) == ["paddock wrap job@.service"]
    for _ in range(2):
        module_host.run("paddock wrap job@").ok()
        assert loaded_commands(module_host, "job@a-b.service") == [[*SHELL.split(), "/bin/a", "a-b", "a/b", "job@a-b.service"]]
    assert fixes(module_host) == []


def test_a_drop_in_that_undoes_it_is_named(module_host, unit):
    unit("User=agent\nExecStart=/bin/a\n", "job-one.service")
    module_host.write(f"{UNITS}/job-.service.d/zzz.conf", "[Service]\nExecStartPost=/bin/late\n")
    assert "still starts /bin/late" in module_host.run("paddock wrap job-one").stderr


def test_a_command_that_names_the_units_own_file_is_not_guessed_at(module_host, unit):
    unit("User=agent\nExecStart=/bin/a %y\n")
    module_host.run("paddock wrap job").ok()
    assert "delete that drop-in" in module_host.run("paddock wrap job").stderr
    assert f"ExecStart={SHELL} /bin/a /usr/lib/systemd/system/job.service" in commands(module_host)


def test_without_systemd_nothing_is_wrapped(host):
    host.write(f"{UNITS}/job.service", "[Service]\nUser=agent\nExecStart=/bin/a\n")
    result = host.run("paddock wrap job")
    assert result.returncode == 1 and "systemd does not run this host" in result.stderr and not host.exists(DROP_IN)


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
