"""What a command inherits when the daemon starts it, and what it does not."""

import json
import shlex

import pytest
from throwaway import Terminal, wait_for

WORK = "/home/agent/work"


def outside(host, script, **options):
    return host.run(script, user="agent", cwd=WORK, **options)


def test_limits_umask_nice_and_ignored_signals_carry_over(host):
    show = "ulimit -Sn; ulimit -Hn; umask; nice; trap -p HUP; id -G"
    script = f"ulimit -n 300; ulimit -Sn 200; umask 027; trap '' HUP; nice -n 7 %s -c '{show}'"
    expected = outside(host, script % "bash").ok()
    assert expected.startswith("200\n300\n0027\n")
    assert outside(host, script % "paddock-sh").ok() == expected


def test_a_command_stays_in_its_callers_cgroup(host):
    enter = "mkdir /sys/fs/cgroup/unit && echo $$ > /sys/fs/cgroup/unit/cgroup.procs"
    call = "setpriv --reuid agent --regid agent --init-groups paddock-sh -c 'cat /proc/self/cgroup'"
    assert "0::/unit\n" in host.run(f"{enter} && {call}", cwd=WORK).ok()
    assert "0::/unit\n" not in host.shell("cat /proc/self/cgroup").ok()


def test_descriptors_keep_their_numbers_and_closed_ones_stay_closed(host):
    show = "ls /proc/$$/fd; cat <&7; echo out >&4"
    script = f"%s -c '{show}' <&- 4>&1 7< <(echo in) 9>/dev/null"
    assert outside(host, script % "paddock-sh").ok() == outside(host, script % "bash").ok()


@pytest.mark.parametrize("start", ["setpriv --reuid agent --regid agent --init-groups", "runuser -u agent --"])
def test_an_inherited_descriptor_is_no_way_out(host, start):
    host.write("/home/agent/note", "kept\n", user="agent")
    attempt = "cat; echo changed > /proc/self/fd/0; touch /proc/self/fd/5/probe; echo ran"
    result = host.run(f"{start} paddock-sh -c '{attempt}' < ~agent/note 5< ~agent", cwd=WORK)
    assert result.stdout == "kept\nran\n"
    assert host.read("/home/agent/note") == "kept\n"
    assert not host.exists("/home/agent/probe")


def test_a_file_opened_inside_is_passed_as_it_is(host):
    script = "printf 'a\\nb\\n' > f; { $SHELL -c 'read x; echo $x; test -f /dev/stdin'; cat; } < f"
    assert host.ssh(script).ok() == "a\nb\n"


def test_the_working_directory(host):
    host.run("mkdir -m 777 /tmp/host-only; mkdir ~agent/work/sub").ok()
    assert host.shell("pwd", cwd="/home/agent").ok() == WORK + "\n"
    assert host.shell("pwd", cwd=WORK + "/sub").ok() == WORK + "/sub\n"
    lost = host.shell("pwd", cwd="/tmp/host-only")
    assert (lost.returncode, lost.stdout) == (125, "") and "working directory" in lost.stderr


def test_exec_runs_an_argv_with_no_shell(host):
    assert outside(host, ["paddock", "exec", "--", "echo", "$HOME", "a;b"]).ok() == "$HOME a;b\n"
    assert host.record("command")["PADDOCK_COMMAND"] == "echo '$HOME' 'a;b'"
    assert outside(host, "paddock exec -- no-such-program").returncode == 127
    assert host.ssh("paddock exec -- /etc/hostname").returncode == 126


def test_a_denied_value_is_in_no_record_and_no_environment(host):
    rule = '{ name = "TOKEN"; mode = "deny"; }'
    host.policy(f"sandbox = {{ credentials = {{ envVars = ( {rule} ); }}; }};", "test.conf")
    search = "cat /proc/[0-9]*/environ 2>/dev/null | grep -ac"
    environment = {"TOKEN": "it's-s3cret", "OTHER": "in-the-open"}
    result = host.shell(f"{search} s3cre[t]; {search} in-the-ope[n] # it's-s3cret", env=environment)
    assert result.stdout.split()[0] == "0" and result.stdout.split()[1] != "0"
    assert host.record("exit")["PADDOCK_COMMAND"].endswith("# [redacted]")
    assert "s3cret" not in json.dumps(host.journal())


def test_status_and_stop(host):
    def status():
        return json.loads(host.run("paddock status --json").ok())

    assert status() == []
    job = host.spawn(host.door("shell", "touch /tmp/kept; echo up; exec sleep 100"))
    assert job.stdout.readline() == "up\n"
    wait_for(lambda: [p["command"] for p in status()[0]["processes"]] == ["sleep"])
    assert "sleep" in host.ssh("paddock status").ok()
    assert json.loads(host.run("paddock stop agent --json").ok())["changed"]
    assert job.wait(timeout=20) == 137
    assert status() == []
    assert not json.loads(host.run("paddock stop agent --json").ok())["changed"]
    assert host.ssh("ls /tmp").ok() == ""


def test_tmp_is_bounded_and_follows_the_policy(host):
    fill = "head -c 3M /dev/zero > /tmp/f; status=$?; rm /tmp/f; exit $status"
    host.ssh(fill).ok()
    host.policy('tmpSize = "2M";', "test.conf")
    assert "No space left" in host.ssh(fill).stderr


def test_a_restart_of_the_daemon_keeps_the_sandbox_and_the_command(host):
    job = host.spawn(host.door("shell", "echo kept > /tmp/f; echo up; read x; exit 7"))
    assert job.stdout.readline() == "up\n"
    host.stop("paddockd")
    assert host.shell("true").returncode == 125
    host.start("paddockd")
    assert host.ssh("cat /tmp/f").ok() == "kept\n"
    job.communicate("\n", timeout=20)
    assert job.returncode == 7
    host.record("exit", status="7")


def test_reports_say_who_may_ask(host):
    inside = host.ssh("paddock check")
    assert inside.returncode == 1 and "hidden in the sandbox" in inside.stderr
    for command in ("paddock status", "paddock show --account agent"):
        result = host.run(command, user="person")
        assert result.returncode == 1 and "only root" in result.stderr
        host.ssh(command).ok()


def test_the_broker_outlasts_its_sandboxes(host):
    host.shell("true").ok()
    broker = host.run("pgrep -f 'paddockd --broke[r]'").ok()
    round_trip = "paddock stop agent && runuser -u agent -- true"
    host.run(f"for i in $(seq 40); do {round_trip} || exit; done").ok()
    assert host.run("pgrep -f 'paddockd --broke[r]'").ok() == broker


def status_of(host, pid):
    lines = host.read(f"/proc/{pid}/status").splitlines()
    return {name: value.split() for name, _, value in (line.partition(":") for line in lines)}


def await_filter(host, pid):
    """Gives the process's status, once it has one filter more than the host's own processes."""
    (own,) = status_of(host, 1)["Seccomp_filters"]
    wait_for(lambda: status_of(host, pid)["Seccomp_filters"] == [str(int(own) + 1)], f"the filter of {pid}")
    return status_of(host, pid)


def test_the_root_processes_of_a_command_are_under_a_filter_and_still_serve_it(host):
    job = host.spawn(host.door("shell", "trap 'exit 7' USR1; echo up; sleep 600 &> /dev/null & wait"))
    assert job.stdout.readline() == "up\n"
    (monitor,) = status_of(host, host.run("pgrep -u agent -x bash -o").ok().strip())["PPid"]
    assert int(await_filter(host, monitor)["CapPrm"][0], 16) == 1 << 5  # CAP_KILL
    init = host.run("pgrep -x paddock-init").ok().strip()
    assert int(await_filter(host, init)["CapPrm"][0], 16) == 0

    host.run("kill -USR1 $(pgrep -x paddock-sh)").ok()
    assert job.wait(20) == 7
    host.run(["kill", init]).ok()
    wait_for(lambda: not host.run("pgrep -x 'paddock-init|sleep'").stdout, "the sandbox to end")


def test_the_terminals_relay_has_a_user_of_its_own_and_a_filter(host):
    with Terminal(host, host.door("runuser", "echo up; read -r line; echo got:$line"), cwd=WORK) as terminal:
        terminal.expect("up")
        relay = await_filter(host, host.run("pgrep -f '^paddock-terminal relay'").ok().strip())
        uid, gid = (host.run(["id", option, "paddock-terminal"]).ok().strip() for option in ("-u", "-g"))
        assert (relay["Uid"], relay["Gid"], relay["Groups"], int(relay["CapPrm"][0], 16)) == ([uid] * 4, [gid] * 4, [], 0)
        await_filter(host, host.run("pgrep -f '^paddock-monitor lead'").ok().strip())
        terminal.type("answer\n")
        terminal.expect("got:answer")
        assert terminal.process.wait(20) == 0


def test_without_that_user_a_command_gets_no_terminal(host):
    host.run("userdel paddock-terminal").ok()
    with Terminal(host, host.door("runuser", "touch ran"), cwd=WORK) as terminal:
        terminal.expect('cannot find the user paddock-terminal, which "paddock setup" makes')
    assert not host.exists(f"{WORK}/ran")
    host.run("paddock setup").ok()
    with Terminal(host, host.door("runuser", "touch ran"), cwd=WORK) as terminal:
        assert terminal.process.wait(20) == 0
    assert host.exists(f"{WORK}/ran")


def test_ctrl_z_stops_roots_script_through_the_relay(host):
    host.write("/root/script", f"{shlex.join(host.door('runuser', 'echo up$?; exec sed -u s/back/forth/'))}\necho went-on$?\n")
    with Terminal(host, ["env", "PS1=root> ", "bash", "--norc"], cwd=WORK) as terminal:
        terminal.expect("root> ")
        terminal.type("bash /root/script\n")
        terminal.expect("up0")
        for _ in range(20):
            # Until it waits again, runuser has yet to pass on the last SIGCONT, which would undo a stop.
            wait_for(lambda: host.run("ps -C runuser -o stat=").stdout.startswith("S"), "runuser to wait")
            terminal.type("\x1a")
            terminal.expect(r"Stopped[\s\S]*root> ")
            terminal.type("fg\n")
            terminal.expect("bash /root/script")
            terminal.type("back\n")
            terminal.expect("forth")
        terminal.type("\x04")
        terminal.expect(r"went-on0[\s\S]*root> ")


def test_a_person_can_signal_their_su(host):
    host.run(["chpasswd"], input="agent:a-test-password\n").ok()
    with Terminal(host, host.door("su-shell", "echo up$?; exec sleep 600"), user="person", cwd=WORK) as terminal:
        terminal.expect("Password:")
        terminal.type("a-test-password\n")
        terminal.expect("up0")
        relay = host.run("pgrep -f '^paddock-terminal relay'").ok().strip()
        assert "0" not in await_filter(host, relay)["Uid"]
        host.run(["kill", relay], user="person").ok()
        wait_for(lambda: not host.run("pgrep 'paddock-term|sleep'").stdout, "the command to end")
