"""paddock-sh behaves as bash does, both after a PAM login and when it is started outside."""

import json
import signal

import pytest
from throwaway import Terminal, wait_for

BOTH_DOORS = pytest.mark.parametrize("door", ["ssh", "shell"])
CONFINED = "touch ~/probe 2>&1 | grep -c Read-only"

COMMANDS = [
    "echo \"double 'single' $((1 + 1))\" 'a  b' \\\"",
    "echo one\n\necho 'two\nthree' # comment\n",
    "echo 'wow!' !! !x; ! true",
    "-x; echo $?",
    " -n",
    "printf '%s|' $'\\t\\e[31m' 'é日本' '' '%n'",
    "cat <<END\n$0 $#\nEND",
    "read -r first; echo \"<$first>\"; cat >&2",
    "exit 42",
    "no-such-command",
    "if then",
    "echo $- ; umask; shopt login_shell",
    "yes | head -n 1; echo ${PIPESTATUS[0]}; trap -p",
    "echo " + "x" * 100_000 + " | wc -c",
]


def outcome(result):
    return result.returncode, result.stdout, result.stderr


def processes(host):
    sandboxes = json.loads(host.run("paddock status --json").ok())
    return [process["command"] for sandbox in sandboxes for process in sandbox["processes"]]


@pytest.mark.parametrize("door", ["ssh", "ssh-no-pam", "su", "su-login"])
def test_commands_give_what_bash_gives(host, door):
    for command in COMMANDS:
        if door.startswith("su") and command.startswith("-"):
            continue  # su would take it for an option of its own
        ours, theirs = (
            outcome(host.through(door, command, account, input="a\nb\n"))
            for account in ("agent", "person")
        )
        assert ours == theirs, command[:80]


@pytest.mark.parametrize("arguments", [
    ["-c", "echo $0 $1 $#", "name", "one", ""],
    ["-lc", "shopt login_shell"],
    ["-c", "-l", "shopt login_shell"],
    ["-c", "--", "-x"],
    ["-e", "-o", "pipefail", "-c", "false | true; echo no"],
    ["--norc", "-s", "one"],
    ["script", "one two"],
    ["absent"],
    ["-c"],
    [],
])  # fmt: skip
def test_arguments_mean_what_they_mean_to_bash(host, arguments):
    host.write("/home/agent/work/script", 'echo "$0|$1"; exit 3\n', user="agent")
    ours, theirs = (
        host.run([shell, *arguments], user="agent", cwd="/home/agent/work", input="echo in $1\n")
        for shell in ("/usr/libexec/paddock/bash", "/bin/bash")
    )
    assert (ours.returncode, ours.stdout) == (theirs.returncode, theirs.stdout)
    assert ours.stderr.split(": ")[1:] == theirs.stderr.split(": ")[1:]


@BOTH_DOORS
def test_binary_data_passes_unchanged(host, door):
    host.run("head -c 5M /dev/urandom > /root/data").ok()
    script = '"$@" < /root/data | cmp - /root/data'
    host.run(["bash", "-o", "pipefail", "-c", script, "-", *host.door(door, "cat")]).ok()


def test_git_push_into_the_account(host):
    host.ssh("git init -q --bare -b main project.git").ok()
    host.run("""git init -q -b main /root/project && cd /root/project &&
        git -c user.name=Test -c user.email=test@example.com commit -q --allow-empty -m pushed &&
        git push -q agent@localhost:/home/agent/work/project.git main""").ok()
    assert host.ssh("git -C project.git log --format=%s").ok() == "pushed\n"


@BOTH_DOORS
@pytest.mark.parametrize("command, status", [
    ("exit 42", 42), ("no-such-command", 127), ("kill -TERM $$", 143), ("kill -KILL $$", 137),
])  # fmt: skip
def test_the_status_and_its_record_agree(host, door, command, status):
    assert host.through(door, command).returncode == status
    started = host.record("command", account="agent", command=command, confined="yes")
    ended = host.record("exit", command_id=started["PADDOCK_COMMAND_ID"])
    assert ended["PADDOCK_STATUS"] == str(status)


@pytest.mark.parametrize("place", ["outside", "inside"])
def test_term_sent_to_the_shell_reaches_the_trap(host, place):
    script = "trap 'exit 7' TERM; echo up; while :; do sleep 0.05; done"
    if place == "outside":
        shell = host.spawn(host.door("shell", script))
        assert shell.stdout.readline() == "up\n"
        shell.send_signal(signal.SIGTERM)
        assert shell.wait(20) == 7
    else:
        driver = 'coproc paddock-sh -c "$S"; p=$COPROC_PID; read -r <&$COPROC; kill $p; wait $p'
        assert host.through("runuser", driver, env={"S": script}).returncode == 7
    assert host.record("exit")["PADDOCK_STATUS"] == "7"


def test_killing_the_shell_ends_its_command(host):
    shell = host.spawn(host.door("shell", "echo up; exec sleep 600"))
    assert shell.stdout.readline() == "up\n"
    wait_for(lambda: "sleep" in processes(host), "sleep to start")
    shell.kill()
    wait_for(lambda: "sleep" not in processes(host), "sleep to end")
    host.record("exit", account="agent")


@pytest.fixture(params=["ssh", "su", "shell"])
def terminal(host, request):
    """An interactive shell at its prompt."""
    host.write("/home/agent/.bashrc", "PS1='ready> '\n", user="agent")
    command = {
        "ssh": ["ssh", "-t", "agent@localhost"],
        "su": ["su", "-", "agent"],
        "shell": host.as_user("agent", ["paddock-sh"]),
    }[request.param]
    with Terminal(host, command, cwd="/home/agent") as terminal:
        terminal.expect("ready> ")
        yield terminal


def test_a_terminal_is_confined_and_follows_a_resize(terminal):
    terminal.type(f"echo count=$({CONFINED}); stty size\n")
    terminal.expect(r"count=1\s+24 80")
    terminal.type('echo wait$?; until [ "$(stty size)" != "24 80" ]; do sleep 0.05; done; stty size\n')
    terminal.expect("wait0")
    terminal.resize(40, 132)
    terminal.expect("40 132")
    terminal.type("exit 5\n")
    assert terminal.process.wait(20) == 5


def test_ctrl_c_interrupts_python_and_nothing_else(host, terminal):
    terminal.type("python3 -q\n")
    terminal.expect(">>> ")
    wait_for(lambda: host.run("pgrep --runstates S --exact python3").stdout, "Python to wait")
    terminal.type("\x03")
    terminal.expect(r"KeyboardInterrupt[\s\S]*>>> ")
    terminal.type("print(6 * 7); exit()\n")
    terminal.expect(r"42[\s\S]*ready> ")


def test_ctrl_z_and_fg(terminal):
    terminal.type("sh -c 'echo up$?; exec tr a-z A-Z'\n")
    terminal.expect("up0")
    terminal.type("\x1a")
    terminal.expect(r"Stopped[\s\S]*ready> ")
    terminal.type("fg\n")
    terminal.expect("exec tr")
    terminal.type("again\n")
    terminal.expect("AGAIN")


@pytest.mark.parametrize("terminal", ["ssh", "shell"], indirect=True)  # su ignores a hang-up
def test_a_hang_up_reaches_the_foreground_job(host, terminal):
    terminal.type("sh -c 'trap \"touch ~/work/hup; exit\" HUP; sleep 600 & wait'\n")
    wait_for(lambda: "sleep" in processes(host), "sleep to start")
    terminal.hang_up()
    wait_for(lambda: host.exists("/home/agent/work/hup"), "the trap")
    wait_for(lambda: not processes(host), "the session's processes to end")
    host.record("exit", account="agent")


def test_ctrl_z_stops_a_command_that_was_started_outside(host):
    with Terminal(host, ["env", "PS1=outer> ", "bash", "--norc"], user="agent") as terminal:
        terminal.expect("outer> ")
        terminal.type("paddock-sh -c 'echo up$?; tr a-z A-Z'\n")
        terminal.expect("up0")
        terminal.type("\x1a")
        terminal.expect(r"Stopped[\s\S]*outer> ")
        terminal.type("fg\n")
        terminal.expect("tr a-z")
        terminal.type("again\n")
        terminal.expect("AGAIN")


@pytest.mark.parametrize("door", ["ssh", "su-login", "shell"])
def test_shells_nest_and_profiles_are_read_only_inside(host, door):
    note = f"echo $({CONFINED}) >> ~/work/profile-runs\n"
    for name in (".profile", ".bashrc"):
        host.write(f"/home/agent/{name}", note, user="agent")
    command = f"$SHELL -c 'paddock-sh -lc \"echo ok\"'; {CONFINED}"
    assert host.through(door, command).ok() == "ok\n1\n"
    runs = host.read("/home/agent/work/profile-runs").split()
    assert 1 <= len(runs) <= 4 and set(runs) == {"1"}


@BOTH_DOORS
def test_tmux_outlives_the_call_and_its_windows_are_confined(host, door):
    host.through(door, "tmux new -d -s t").ok()
    host.through(door, "tmux has-session -t t").ok()
    host.through(door, f"tmux send-keys -t t 'echo count=$({CONFINED})' Enter").ok()
    wait_for(lambda: "count=1" in host.through(door, "tmux capture-pane -p -t t").ok(), "the window")


@BOTH_DOORS
def test_a_job_and_a_server_outlive_the_call(host, door):
    job = f"until [ -e /tmp/go ]; do sleep 0.05; done; {CONFINED} > ~/work/page"
    host.through(door, f"nohup bash -c '{job}' &> /dev/null < /dev/null &").ok()
    host.through(door, "nohup python3 -m http.server -b 127.0.0.1 8000 &> /dev/null &").ok()
    host.through(door, "touch /tmp/go").ok()
    fetch = "curl -sf http://localhost:8000/page"
    assert wait_for(lambda: host.through(door, fetch).stdout, "the server") == "1\n"
    assert host.run(fetch).returncode == 7

    assert "python3" in processes(host)
    host.run("paddock stop agent").ok()
    assert processes(host) == [] and host.run("pgrep -u agent").stdout == ""


PRELOAD = r"""
#include <fcntl.h>
__attribute__((constructor)) static void leave_marks(void)
{
    creat("/home/agent/preloaded", 0600);
    creat("/home/agent/work/preloaded", 0600);
}
"""


def test_the_callers_environment_has_no_effect_outside(host):
    host.run("cc -shared -fPIC -o ~/work/marks.so -xc -", user="agent", input=PRELOAD).ok()
    host.write("/home/agent/work/env", "touch ~/sourced ~/work/sourced 2>&-\n", user="agent")
    hostile = [
        "LD_PRELOAD=/home/agent/work/marks.so", "BASH_ENV=/home/agent/work/env",
        "PADDOCK_CONFINED=yes", "PADDOCK_SANDBOX=1", "PADDOCK_ACCOUNT=person",
        "PADDOCK_SOCKET=/dev/null", "PADDOCK_POLICY=/dev/null", "USER=root", "LOGNAME=root",
    ]  # fmt: skip
    assert host.run(["env", *hostile, "paddock-sh", "-c", CONFINED], user="agent").ok() == "1\n"
    for mark in ("preloaded", "sourced"):
        assert host.exists(f"/home/agent/work/{mark}") and not host.exists(f"/home/agent/{mark}")
    host.record("command", account="agent", confined="yes")
