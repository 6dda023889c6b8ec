"""The tests that each guest's file imports: every door, for the agent and for a person."""

import uuid

import pytest
from harness import finish
from throwaway import wait_for

__all__ = [
    "test_a_person_is_not_confined", "test_doctor_passes", "test_sftp",
    "test_the_agent_is_confined_and_on_record", "test_the_hosts_sockets_and_pipes_are_closed",
    "test_a_task_is_run_read_and_applied", "test_a_task_that_fills_its_disk_harms_nothing_else",
    "test_a_sleeping_job_wakes_nothing_and_still_loses_a_new_socket",
]  # fmt: skip


def attempt(guest, door, account):
    """Writes a file in ~/work and one beside it. Gives what it printed, and which of them exist."""
    mark = uuid.uuid4().hex
    command = f"""exec 2> /dev/null; /bin/echo {mark} > ~/work/{mark}; echo > ~/{mark}
        id -un; grep -E '^(NoNewPrivs|Seccomp|CapEff):' /proc/self/status"""
    said = guest.through(door, command, account).ok().split()
    written = guest.run(f"find . work -maxdepth 1 -name {mark} -printf '%h\\n'", cwd=f"/home/{account}")
    return mark, said, written.ok().split()


def check_confined(guest, door):
    guest.mark()
    mark, said, written = attempt(guest, door, "agent")
    assert said == ["agent", "CapEff:", "0" * 16, "NoNewPrivs:", "1", "Seccomp:", "2"]
    assert written == ["work"]
    records = guest.records(account="agent")
    programs = [r["MESSAGE"] for r in records if r["PADDOCK_EVENT"] == "exec"]
    assert any(f"/bin/echo {mark}" in program for program in programs), programs
    assert ("command" if door == "unit" else "session-open") in {r["PADDOCK_EVENT"] for r in records}
    guest.record("file", action="write", path=f"/home/agent/work/{mark}")


def test_the_agent_is_confined_and_on_record(guest, door):
    check_confined(guest, door)


# Each prints the names that it has reached. The poller starts first, and ends after the server has said so.
POLLER = """import os, socket, time
def attempt(path):
    if "pipe" in path: return os.open(path, os.O_WRONLY | os.O_NONBLOCK)
    with socket.socket(socket.AF_UNIX) as client: client.connect(path)
wins, last = set(), False
open(os.path.expanduser("~/work/polling"), "w")
while not last:
    last = os.path.exists("/srv/map/done")
    for name in {"socket", "link", "relative", "pipe", "allowed/socket"} - wins:
        try: attempt("/srv/map/" + name); wins.add(name)
        except OSError: time.sleep(0.002)
print(*sorted(wins))"""
SERVER = """import os, socket, time
os.umask(0); os.chdir("/srv/map")
kept = [socket.create_server(name, family=socket.AF_UNIX) for name in ("/srv/map/socket", "relative", "allowed/socket")]
os.link("socket", "link"); os.mkfifo("pipe"); os.open("pipe", os.O_RDWR)
time.sleep(3); open("done", "w"); time.sleep(300)"""


def test_the_hosts_sockets_and_pipes_are_closed(guest):
    guest.run("mkdir -p /srv/map/allowed; rm -f /home/agent/work/polling").ok()
    guest.write("/srv/map/poller", POLLER)
    guest.write("/srv/map/server", SERVER)
    guest.policy('sandbox = { network = { allowUnixSockets = ["/srv/map/allowed"]; }; };', "sockets.conf")
    poller = guest.spawn("runuser -u agent -- python3 /srv/map/poller")
    guest.run("until test -e /home/agent/work/polling; do sleep 0.2; done; systemd-run --unit=map python3 /srv/map/server").ok()
    assert finish(poller).ok() == "allowed/socket\n"
    assert guest.ssh("python3 /srv/map/poller").ok() == "allowed/socket\n"
    assert guest.run("HOME=/home/agent python3 /srv/map/poller", user="agent").ok() == "allowed/socket link pipe relative socket\n"
    guest.run("systemctl stop map; rm -r /srv/map /home/agent/work/polling /etc/paddock/policy.d/sockets.conf").ok()


def test_a_person_is_not_confined(guest, persons_door):
    _, said, written = attempt(guest, persons_door, "person")
    assert said == ["person", "CapEff:", "0" * 16, "NoNewPrivs:", "0", "Seccomp:", "0"]
    assert written == [".", "work"]
    assert guest.records(account="person") == []


@pytest.mark.parametrize("account, written", [("agent", ["work"]), ("person", [".", "work"])])
def test_sftp(guest, tmp_path, account, written):
    home, name = f"/home/{account}", uuid.uuid4().hex
    (tmp_path / name).write_text("sent\n")
    guest.mark()
    guest.sftp(f"put {tmp_path}/{name} {home}/work\n-put {tmp_path}/{name} {home}\n", account).ok()
    assert guest.read(f"{home}/work/{name}") == "sent\n"
    found = guest.run(f"find . work -maxdepth 1 -name {name} -printf '%h\\n'", cwd=home).ok()
    assert found.split() == written
    commands = [record["PADDOCK_COMMAND"] for record in guest.records("command", account=account)]
    assert commands == (["/usr/lib/openssh/sftp-server"] if account == "agent" else [])


def test_doctor_passes(guest):
    assert "a command of agent through PAM ran confined" in guest.run("paddock doctor").ok()


def in_task(guest, name, script):
    return guest.run(["paddock", "task", "run", "--account", "agent", "--name", name, "--", "bash", "-c", script])


def test_a_task_is_run_read_and_applied(guest):
    guest.ssh("mkdir -p tree/folder; echo old | tee tree/kept tree/gone tree/folder/inner").ok()
    guest.mark()
    said = in_task(guest, "edit", """cd tree; echo new > kept; rm -r gone folder; mkdir folder; /bin/ln -s kept link
        touch ~/outside 2> /dev/null; echo $? $PADDOCK_TASK; grep NoNewPrivs /proc/self/status""").ok()
    assert said.split() == ["1", "edit", "NoNewPrivs:", "1"]
    assert guest.ssh("cat tree/kept tree/gone").ok() == "old\nold\n"
    assert "-old\n+new\n" in guest.run("paddock task diff edit").ok()
    guest.run("paddock task apply edit").ok()
    assert guest.ssh("find tree -mindepth 1 | sort; cat tree/link; rm -r tree").ok().split() == [
        "tree/folder", "tree/kept", "tree/link", "new"]  # fmt: skip
    assert "ln -s kept link" in guest.run("paddock audit --task edit --tree").ok()
    assert guest.ssh("paddock task run --name own touch own && paddock task apply own > /dev/null && rm own").ok() == ""
    guest.run("paddock task discard edit && paddock task discard own").ok()


def test_a_task_that_fills_its_disk_harms_nothing_else(guest):
    guest.policy('limits = { disk = "16M"; };', "disk.conf")
    full = in_task(guest, "hog", "echo kept > note; head -c 64M /dev/zero > large")
    assert full.returncode == 1 and "No space left" in full.stderr
    assert in_task(guest, "other", "head -c 4M /dev/zero > large; stat -c %s large").ok() == f"{4 << 20}\n"
    guest.ssh("head -c 32M /dev/zero > direct; rm direct").ok()
    assert int(guest.run("du -sm /var/lib/paddock/tasks/*.agent/hog").ok().split()[0]) <= 17

    guest.run("paddock task stop hog").ok()
    assert in_task(guest, "hog", "rm large; cat note").ok() == "kept\n"
    guest.run("paddock task apply hog").ok()
    assert guest.ssh("cat note; rm note; ! test -e large").ok() == "kept\n"
    guest.run("""set -e; paddock task discard hog; paddock task discard other; rm /etc/paddock/policy.d/disk.conf
        timeout 60 sh -c 'while losetup -a | grep -q .; do sleep 1; done'""").ok()  # fmt: skip


def test_a_sleeping_job_wakes_nothing_and_still_loses_a_new_socket(guest):
    """The socket is in the account's group, which the ID map leaves open."""
    switches = "for pid in $(pgrep -x 'paddock-(broker|session|inspect)'); do grep ctxt /proc/$pid/status; done"
    bind = """import os, socket; server = socket.create_server("/srv/deep/s", family=socket.AF_UNIX)
os.chmod("/srv/deep/s", 0o666); os.chown("/srv/deep/s", 0, os.stat("/home/agent").st_gid); print("bound", flush=True); input()"""
    guest.run("paddock stop agent; mkdir -p /srv/deep").ok()
    job = guest.spawn(["runuser", "-u", "agent", "--", "bash", "-c", "echo up; read -r; stat -c %F /srv/deep/s"], cwd="/home/agent/work")
    assert job.stdout.readline() == "up\n"
    wait_for(lambda: guest.run(f'a=$({switches}); sleep 3; [ -n "$a" -a "$a" = "$({switches})" ]').returncode == 0, "no wake-up", 60)
    server = guest.spawn(["python3", "-c", bind])
    assert server.stdout.readline() == "bound\n"
    assert guest.run("sleep 5; stat -c %F /srv/deep/s").ok() == "socket\n"
    print(file=job.stdin, flush=True)
    assert job.stdout.readline() == "regular empty file\n"
    print(file=server.stdin, flush=True)
    for process in (job, server):
        finish(process)
    guest.run("rm -r /srv/deep").ok()
