"""User and project files against a real sandbox: they narrow, and widen only what is unlocked."""

import json

import pytest
from throwaway import SOURCE, Terminal

HOME = "/home/agent"
APP = f"{HOME}/work/app"
USER_FILE = f"{HOME}/.claude/settings.json"
PROJECT_FILE = f"{APP}/.claude/settings.json"
SAMPLES = f"{SOURCE}/tests/unit/managed/samples"
WRITE_OUT = {"sandbox": {"filesystem": {"allowWrite": ["/srv/out"]}}}
NESTED = {"sandbox": {"allowNestedUserNamespaces": True}}


@pytest.fixture
def host(host):
    host.run(f"mkdir -p {HOME}/.claude {APP}/.claude {APP}/migrations", user="agent").ok()
    host.run("install -d -o agent /srv/out").ok()
    return host


def put(host, path, settings, user="agent"):
    host.write(path, json.dumps(settings), user=user)


def set_policy(host, **settings):
    host.policy(json.dumps(settings), "test.json")


def works(host, command, cwd=APP):
    """Whether a command succeeds, given that it does start."""
    return host.shell(f"if ({command}) > /dev/null; then echo 1; fi", cwd=cwd).ok() == "1\n"


def show(host, cwd=APP):
    return json.loads(host.run(f"paddock show --json --account agent --cwd {cwd}").ok())


def test_a_cloned_project_only_narrows(host):
    host.write(PROJECT_FILE, host.read(f"{SAMPLES}/cloned-project.json"), user="agent")
    host.run("mkdir -p ~/.ssh; echo key > ~/.ssh/id", user="agent").ok()
    assert works(host, "touch file")
    for command in ("touch migrations/a", "touch ~/a", "cat ~/.ssh/id", "unshare -U true"):
        assert not works(host, command), command

    ignored = {entry["key"] for entry in show(host)["ignored"]}
    assert ignored == {
        "permissions.allow",
        "sandbox.enabled",
        "sandbox.allowNestedUserNamespaces",
        "sandbox.excludedCommands",
        "sandbox.filesystem.disabled",
        "sandbox.filesystem.allowWrite",
        "sandbox.filesystem.allowRead",
        "sandbox.network.allowedDomains",
    }
    assert {record["PADDOCK_KEY"] for record in host.records("setting-ignored")} == ignored
    assert show(host)["settings"]["sandbox"]["network"]["deniedDomains"] == [
        "telemetry.example.com"
    ]


def test_a_managed_settings_file_works_as_it_is(host):
    host.policy(host.read(f"{SAMPLES}/org-managed.json"), "org.json")
    host.run(f"echo a > {APP}/.env; echo a > {APP}/env", user="agent").ok()
    assert works(host, "cat env") and not works(host, "cat .env")
    variables = {"RELEASE_TOKEN": "a", "OTHER": "b"}
    assert host.shell("echo $RELEASE_TOKEN$OTHER", env=variables).ok() == "b\n"
    assert host.shell("true && terraform destroy").returncode == 125


def test_the_user_widens_once_it_is_unlocked(host):
    put(host, USER_FILE, WRITE_OUT)
    assert not works(host, "touch /srv/out/a")
    set_policy(host, unlock={"project": ["*"]})
    assert not works(host, "touch /srv/out/a")
    set_policy(host, unlock={"user": ["sandbox.filesystem.allowWrite"]})
    assert works(host, "touch /srv/out/a")
    source = show(host)["sources"]["sandbox.filesystem.allowWrite"][-1]
    assert (source["value"], source["scope"], source["source"]) == ("/srv/out", "user", USER_FILE)


def test_the_agent_cannot_write_a_file_that_widens(host):
    set_policy(host, unlock={"user": ["*"], "project": ["*"]})
    text = json.dumps(WRITE_OUT)
    plant = f"mkdir -p .claude && echo '{text}' > .claude/settings.local.json"
    assert not works(host, f"echo '{text}' > {USER_FILE}")
    assert not works(host, f"cd ~/work && {plant}")
    assert works(host, f"mkdir ~/work/new && cd ~/work/new && {plant}")
    assert not works(host, "touch /srv/out/a", cwd=f"{HOME}/work/new")

    host.run("mkdir -p /srv/app/.claude").ok()
    put(host, "/srv/app/.claude/settings.json", WRITE_OUT, user=None)
    assert works(host, "touch /srv/out/a", cwd="/srv/app")


def test_a_profile_applies_by_group(host):
    host.run("groupadd builders && gpasswd --add agent builders").ok()
    host.add_account("other")
    set_policy(host, profiles=[{"name": "b", "groups": ["builders"], **WRITE_OUT}])
    host.run("chmod 777 /srv/out").ok()
    assert works(host, "touch /srv/out/a")
    assert "Read-only file system" in host.shell("touch /srv/out/b", "other").stderr


def test_a_project_switches_nested_namespaces_off_and_never_on(host):
    bwrap = "bwrap --ro-bind / / --unshare-user true"
    set_policy(host, unlock={"project": ["*"]})
    put(host, PROJECT_FILE, NESTED)
    assert not works(host, "unshare -U true")

    set_policy(host, **NESTED)
    assert works(host, "unshare -U true") and works(host, bwrap)
    assert "file boundary is lowered" in host.run("paddock show --account agent").ok()
    assert "allowNestedUserNamespaces" in host.record("settings")["PADDOCK_WEAKENED"]

    put(host, PROJECT_FILE, {"sandbox": {"allowNestedUserNamespaces": False}})
    assert not works(host, "unshare -U true")


def test_scrub_from_the_environment(host):
    set_policy(host, **NESTED)
    command = "echo $GITHUB_TOKEN; unshare -U echo nested"
    assert host.shell(command, env={"GITHUB_TOKEN": "a"}).stdout == "a\nnested\n"
    scrub = {"GITHUB_TOKEN": "a", "CLAUDE_CODE_SUBPROCESS_ENV_SCRUB": "1"}
    assert host.shell(command, env=scrub).stdout == "\n"


@pytest.mark.parametrize(
    "make, cause",
    [
        ("echo '{\"sandbox\": ' > {}", "ends too early"),
        ("mkfifo {}", "not a regular file"),
        ("ln -s /dev/zero {}", "not a regular file"),
        ("ln -s /srv/private {}", "Permission denied"),
        ("echo hunter2 > ~/.netrc; ln -s ~/.netrc {}", "also inside the sandbox"),
        ("echo hunter2 > ~/notes; ln -s ~/notes {}", "not valid JSON"),
        ("truncate -s 1G {}", "larger than 1 MiB"),
    ],
)
def test_a_broken_project_file_refuses_only_there(host, make, cause):
    host.write("/srv/private", "hunter2", mode=0o600)
    host.run(make.replace("{}", PROJECT_FILE), user="agent").ok()
    result = host.shell("touch ~/work/ran", cwd=APP)
    assert result.returncode == 125 and not host.exists(f"{HOME}/work/ran")
    assert result.stderr.startswith("paddock: ") and PROJECT_FILE in result.stderr
    assert cause in result.stderr and cause in host.record("refused")["PADDOCK_REASON"]
    assert "hunter2" not in result.stderr + json.dumps(host.journal())
    assert works(host, "touch ran", cwd=f"{HOME}/work")


def test_a_change_of_policy_is_recorded(host):
    host.record("policy-loaded")
    host.mark()
    host.policy("sandbox = { enabeld = false; };", "test.conf")
    assert "test.conf:1:" in host.record("policy-invalid")["PADDOCK_REASON"]
    result = host.shell("touch ~/work/ran")
    assert result.returncode == 125 and 'did you mean "enabled"?' in result.stderr
    assert not host.exists(f"{HOME}/work/ran")
    host.policy('contact = "us";', "test.conf")
    host.record("policy-loaded")
    assert works(host, "touch ~/work/ran")


def test_a_person_is_told_once_that_keys_were_ignored(host):
    put(host, USER_FILE, WRITE_OUT)
    assert host.ssh("true").stderr == ""
    with Terminal(host, ["ssh", "-tt", "agent@localhost"]) as terminal:
        terminal.expect("paddock: .*ignored")
        terminal.type("echo be$((1))gin; paddock-sh -c true; echo e$((2))nd\n")
        assert "ignored" not in terminal.expect(r"(?s)be1gin.*e2nd").group()


@pytest.mark.parametrize("path", [USER_FILE, f"{HOME}/work/.claude/settings.json"])
def test_an_unknown_key_that_may_hold_a_deny_refuses_the_command(host, path):
    def run(key, value):
        host.write(path, json.dumps({"sandbox": {"filesystem": {key: value}}}), user="agent")
        return host.shell("echo ran", cwd=f"{HOME}/work")

    for key in ("denies", "denyReed"):
        result = run(key, ["~/work/secret"])
        assert (result.returncode, result.stdout) == (125, "")
        assert f'"{key}"' in result.stderr and path in result.stderr
        assert run(key, []).ok() == "ran\n"
    assert run("somethingNew", ["~/work/secret"]).ok() == "ran\n"
