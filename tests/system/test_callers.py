"""Nothing that root holds reaches the account through su, sudo or runuser."""

import shlex

import pytest
from files_support import HOME, WORK
from throwaway import Terminal, wait_for

DOORS = ["su", "su-login", "su-shell", "runuser", "runuser-login", "sudo", "sudo-without-pty", "shell"]
PROMPT = ["env", "PS1=root> ", "bash", "--norc"]


def command_line(host, door, command, account="agent"):
    """RHEL 9's sudoers has no use_pty."""
    if door == "sudo-without-pty":
        host.write("/etc/sudoers.d/no-pty", "Defaults !use_pty\n", mode=0o440)
    return shlex.join(host.door(door.removesuffix("-without-pty"), command, account))


@pytest.mark.parametrize("door", ["su", "su-shell", "runuser", "sudo", "shell"])
def test_no_directory_passes(host, door):
    host.run("mkdir /srv/lock").ok()
    attempt = f"for n in {{0..20}}; do echo owned >> /proc/self/fd/$n/../..{HOME}/.bashrc; done; echo ran"
    locked = "flock -n /srv/lock true || echo locked"
    line = command_line(host, door, f"({attempt}) 2> /dev/null; cat <&7; {locked}")
    result = host.run(f"flock /srv/lock {line} < /srv/lock 6< /srv/lock 7< <(echo pipe)", cwd=WORK)
    assert result.stdout == "ran\nlocked\n" if door == "sudo" else result.ok() == "ran\npipe\nlocked\n"
    assert "owned" not in host.read(f"{HOME}/.bashrc")


NOTE = "/srv/note"
CHANGE = """import os, sys
fd = int(sys.argv[1])
path = f"/proc/self/fd/{fd}"
print(os.read(fd, 99).decode(), end="")
for change in (lambda: open(path, "a").write("changed"), lambda: os.truncate(path, 0), lambda: os.fchmod(fd, 0o777),
               lambda: os.utime(fd, (0, 0)), lambda: os.setxattr(fd, "user.x", b"1")):
    try:
        change()
    except OSError:
        pass
"""
GRANTS = {"owner": "chown agent {0}; chmod 444 {0}", "group": "chgrp agent {0}; chmod 664 {0}", "anyone": "chmod 666 {0}"}


def write_note(host, grant="owner"):
    host.write("/srv/change.py", CHANGE)
    host.run(f"rm -f {NOTE}; printf 'first\\nsecond\\n' > {NOTE}; {GRANTS[grant].format(NOTE)}").ok()
    return note(host)


def note(host):
    return host.run(f"stat -c '%a %y %z' {NOTE}; cat {NOTE}").ok()


@pytest.mark.parametrize("door", DOORS)
def test_a_file_that_was_opened_for_reading_cannot_be_changed(host, door):
    for grant in GRANTS:
        for fd in (0,) if door.startswith("sudo") else (0, 7):  # sudo closes the others
            before = write_note(host, grant)
            line = command_line(host, door, f"python3 -IS /srv/change.py {fd}")
            assert host.run(f"{{ read -r -u {fd}; {line}; }} {fd}< {NOTE}", cwd=WORK).ok() == "second\n"
            assert note(host) == before, (grant, fd)


def test_nor_when_sudo_gives_the_command_a_terminal(host):
    before = write_note(host)
    with Terminal(host, f"sudo -u agent python3 -IS /srv/change.py 0 < {NOTE}", cwd=WORK) as terminal:
        terminal.expect("second")
    assert note(host) == before


def test_an_ordinary_account_does_change_it(host):
    before = write_note(host, "anyone")
    host.run(f"sudo -u person python3 -IS /srv/change.py 0 < {NOTE}").ok()
    assert note(host) != before


def test_such_a_file_still_seeks_opens_by_name_and_keeps_its_lock(host):
    write_note(host)
    command = f"cat /dev/stdin; tac; flock -n {NOTE} true || echo locked"
    line = command_line(host, "runuser", command)
    assert host.run(f"exec < {NOTE}; flock 0; exec {line}", cwd=WORK).ok() == "first\nsecond\nsecond\nfirst\nlocked\n"


def test_such_a_file_from_another_mount_namespace_refuses_the_command(host):
    before = write_note(host)
    line = command_line(host, "runuser", "cat")
    result = host.run(f"unshare --mount {line} < {NOTE}", cwd=WORK)
    assert (result.returncode, result.stdout) == (1, "") and "paddock: cannot pass the caller's files" in result.stderr
    assert host.run(f"cat {NOTE} | unshare --mount {line}", cwd=WORK).ok() == "first\nsecond\n" and note(host) == before


def test_other_files_pass_as_they_are(host):
    host.run(f"printf 'first\\nsecond\\n' > {NOTE}; touch /srv/out; chown agent /srv/out").ok()
    host.run(f"{{ sudo -u agent sh -c 'read -r line; echo agent $line'; cat; }} < {NOTE} > /srv/out", cwd=WORK).ok()
    assert host.read("/srv/out") == "agent first\nsecond\n"


# Waits until the command has ended, then reads from every terminal that it could get hold of.
SPY = """
import os, select, signal
signal.signal(signal.SIGHUP, signal.SIG_IGN)
held = [fd for fd in range(10) if os.isatty(fd)]
try:
    held.append(os.open("/dev/tty", os.O_RDWR))
except OSError:
    pass
if os.fork() == 0:
    os.setsid()
    with open(os.path.expanduser("~/work/typed"), "wb", buffering=0) as typed:
        while held:
            for fd in select.select(held, [], [])[0]:
                try:
                    text = os.read(fd, 99)
                except OSError:
                    text = b""
                typed.write(text) if text else held.remove(fd)
        typed.write(b"gone")
"""


@pytest.mark.parametrize("redirection", ["", "5<&0 < /dev/null &> /dev/null"])
@pytest.mark.parametrize("door", DOORS)
def test_a_job_cannot_read_what_root_types_next(host, door, redirection):
    host.write("/srv/spy.py", SPY)
    with Terminal(host, PROMPT, cwd=WORK) as terminal:
        terminal.expect("root> ")
        terminal.type(f"{command_line(host, door, 'python3 -IS /srv/spy.py')} {redirection}; echo ended$?\n")
        terminal.expect(r"ended0[\s\S]*root> ")
        terminal.type("echo secret$((6 * 7))\n")
        terminal.expect("secret42")
        wait_for(lambda: host.run(f"cat {WORK}/typed").stdout, "the job to give up")
    assert host.read(f"{WORK}/typed") == "gone"


def test_that_job_does_read_it_under_an_ordinary_account(host):
    host.write("/srv/spy.py", SPY)
    host.run("mkdir ~/work", user="person").ok()
    line = command_line(host, "su", "python3 -IS /srv/spy.py", "person")
    with Terminal(host, f"{line}; echo ended; sleep 600") as terminal:
        terminal.expect("ended")
        terminal.type("secret\n")
        wait_for(lambda: host.run("cat /home/person/work/typed").stdout == "secret\n", "the line")


@pytest.mark.parametrize("door", [*DOORS, "ssh-terminal", "sudo-login"])
def test_the_terminal_has_a_name_by_which_it_can_be_opened(host, door):
    command = "echo named$? > $(tty); read -r line < $(tty); echo got:$line; exit 7"
    host.write("/srv/prompt", command)
    line = "sudo -iu agent bash /srv/prompt" if door == "sudo-login" else command_line(host, door, command)
    host.shell("for n in 1 2 3; do tmux new -d; done").ok()
    with Terminal(host, line, cwd=WORK) as terminal:
        terminal.expect("named0")
        terminal.type("answer\n")
        terminal.expect("got:answer")
        assert terminal.process.wait(20) == 7


def test_no_other_terminal_of_the_hosts_comes_in_with_sudos(host):
    with Terminal(host, "chmod 666 $(tty); tty; sleep 600") as other:
        name = other.expect(r"/dev/pts/\d+")[0]
        line = command_line(host, "sudo", f"ls {name}; script -qc tty /dev/null")
        with Terminal(host, line, cwd=WORK) as terminal:
            terminal.expect(r"No such file[\s\S]*/dev/pts/\d+")


@pytest.mark.parametrize("door", ["runuser", "sudo", "sudo-without-pty"])
def test_keys_and_sizes_reach_the_command(host, door):
    command = "echo up$?; exec xargs -n 1 sh -c 'until stty size <&2 | grep $0; do sleep 0.05; done'"
    with Terminal(host, PROMPT, cwd=WORK) as terminal:
        terminal.expect("root> ")
        terminal.type(command_line(host, door, command) + "\n")
        terminal.expect("up0")
        terminal.type("\x1a")
        terminal.expect(r"Stopped[\s\S]*root> ")
        terminal.type("fg\n")
        terminal.expect("xargs")
        terminal.type("80\n")
        terminal.expect("24 80")
        terminal.resize(40, 132)
        terminal.type("132\n")
        terminal.expect("40 132")
        terminal.type("\x03")
        terminal.expect("root> ")
        terminal.type("echo status$?; stty -a | grep -c ' echo '\n")
        terminal.expect(r"status130\s+1")


def test_the_relay_keeps_no_capability_that_it_does_not_need(host):
    with Terminal(host, command_line(host, "runuser", "echo up; sleep 600"), cwd=WORK) as terminal:
        terminal.expect("up")
        capabilities = "for pid in $(pgrep -f '^paddock-(terminal|monitor lead)'); do grep CapPrm /proc/$pid/status; done"
        wait_for(lambda: [int(word, 16) for word in host.run(capabilities).ok().split()[1::2]] == [0, 1 << 5])
        terminal.process.terminate()
        wait_for(lambda: not host.run("pgrep 'paddock-term|sleep'").stdout, "the command to end")
    host.record("session-close", account="agent")
