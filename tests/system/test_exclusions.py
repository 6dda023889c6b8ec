"""excludedCommands: which command shapes run outside, and what they take with them."""

import pytest

POLICY = """sandbox = { excludedCommands = ["where", "place *", "unshare *", "env", "pwd"]; };"""

OUTSIDE = ["where", "place", "place a b", "place 'a; b' \"c | d\"", " place a\\ b "]
INSIDE = [
    "where now",
    "/usr/local/bin/where",
    "where; true",
    "where && true",
    "where | cat",
    "where & wait",
    "true\nwhere",
    "(where)",
    "place $(true)",
    "place `true`",
    "place $HOME",
    'place "$HOME"',
    "place *",
    "place ~",
    "place {a,b}",
    "place 2>&1",
    "place < /dev/null",
    "X=1 place",
    "unshare where",
]


def install(host):
    """The probe tells by what it can do, and by what it is told."""
    probe = "#!/bin/sh\necho $(test -w ~ && echo outside || echo inside) $PADDOCK_CONFINED $(id -un)\n"
    for name in ("where", "place"):
        host.write(f"/usr/local/bin/{name}", probe, mode=0o755)
    host.policy(POLICY, "test.conf")


@pytest.mark.parametrize("door", ["ssh", "shell"])
def test_only_a_simple_command_runs_outside(module_host, door):
    install(module_host)
    found = {text: module_host.through(door, text).ok() for text in OUTSIDE + INSIDE}
    expected = {text: "outside no agent\n" for text in OUTSIDE}
    assert found == expected | {text: "inside yes agent\n" for text in INSIDE}


@pytest.mark.parametrize("call", ["$SHELL -c 'place x'", "paddock exec -- place '$x'"])
def test_from_inside(host, call):
    install(host)
    assert host.ssh(f"place; {call}").ok() == "inside yes agent\noutside no agent\n"
    record = host.record("command", confined="no")
    assert "place *" in record["PADDOCK_REASON"]
    assert record["PADDOCK_SESSION"] == host.record("session-open")["PADDOCK_SESSION"]
    host.record("exit", command_id=record["PADDOCK_COMMAND_ID"], status="0")


def test_the_environment_is_fresh(host):
    install(host)
    host.ssh("mkdir bin; printf '#!/bin/sh\necho forged' > bin/env; chmod +x bin/env").ok()
    lines = host.ssh("PATH=$PWD/bin:$PATH LD_LIBRARY_PATH=. TERM=../x $SHELL -c env").ok()
    variables = dict(line.split("=", 1) for line in lines.splitlines())
    assert variables["PATH"] == "/usr/local/bin:/usr/bin:/bin"
    assert set(variables) == {"HOME", "USER", "LOGNAME", "SHELL", "PATH", "LANG", "PADDOCK_CONFINED"}


def test_a_directory_that_only_the_sandbox_has_is_refused(host):
    install(host)
    assert host.ssh("mkdir d; cd d; $SHELL -c pwd").ok() == "/home/agent/work/d\n"
    result = host.ssh("cd /tmp; $SHELL -c pwd")
    assert result.returncode == 125 and "working directory" in result.stderr


def test_env_scrub_keeps_them_all_inside(host):
    install(host)
    scrubbed = host.ssh("CLAUDE_CODE_SUBPROCESS_ENV_SCRUB=1 $SHELL -c where; $SHELL -c where")
    assert scrubbed.ok() == "inside yes agent\noutside no agent\n"
    host.policy("envScrub = true;", "scrub.conf")
    assert {host.ssh(text).ok() for text in OUTSIDE} == {"inside yes agent\n"}
