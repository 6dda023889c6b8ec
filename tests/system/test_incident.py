"""An incident: `freeze`, `evidence` and `thaw`, and the record of `stop`."""

import hashlib
import json
import time

import pytest
from files_support import HOME, WORK, Running, outside, set_policy
from throwaway import DOORS, wait_for

TICK = "while sleep 0.05; do echo >> ~/work/{0}; done"
CASE = "/root/case"

# A timer sends it SIGCONT all the time, and a child takes its place as fast as it can fork.
RESTLESS = r"""
#include <fcntl.h>
#include <signal.h>
#include <time.h>
#include <unistd.h>
int main(int argc, char **argv)
{
    int fd = open(argv[1], O_WRONLY | O_APPEND | O_CREAT, 0644), hops = argv[1][0] == 'h';
    struct itimerspec often = {{0, 1000000}, {0, 1000000}};
    timer_t timer;

    timer_create(CLOCK_MONOTONIC, &(struct sigevent){.sigev_notify = SIGEV_SIGNAL, .sigev_signo = SIGCONT}, &timer);
    timer_settime(timer, 0, &often, NULL);
    while (write(fd, "x", 1) == 1 && (hops ? fork() == 0 : usleep(1000) <= 0))
        continue;
}
"""


def sizes(host, *names):
    return host.run(["stat", "-c%s", *names], cwd=WORK).stdout.split()


def moving(host, *names):
    before = sizes(host, *names)
    time.sleep(0.4)
    return [name for name, old, new in zip(names, before, sizes(host, *names)) if old != new]


def all_move(host, *names):
    wait_for(lambda: moving(host, *names) == list(names), f"{names} to grow")


def test_freeze_pauses_every_process_and_thaw_resumes_them(host):
    host.add_account("second")
    host.run("cc -xc -o /usr/local/bin/restless -", input=RESTLESS).ok()
    jobs = [host.spawn(host.door(door, TICK.format(door)), cwd=HOME) for door in ("ssh", "sudo", "shell")]
    jobs.append(host.spawn(["bash", "-c", TICK.format("stray")], user="agent"))
    host.ssh("for name in hopper timer; do setsid -f restless $name < /dev/null > /dev/null 2>&1; done").ok()
    host.ssh("echo kept > /tmp/note").ok()
    host.run(f"install -o second /dev/null {WORK}/second; install -o agent /dev/null {WORK}/contained; chmod 755 {HOME}").ok()
    host.spawn(["bash", "-c", f"while sleep 0.05; do echo >> {WORK}/second; done"], user="second")
    host.spawn(["unshare", "--pid", "--fork", *host.as_user("agent", ["bash", "-c", TICK.format("contained")])])
    names = ("ssh", "sudo", "shell", "stray", "hopper", "timer", "second", "contained")
    all_move(host, *names)
    groups = "ps -o cgroup= -C sudo,paddock-sh | sort -u"
    before = host.run(groups).ok()

    report = json.loads(host.run("paddock freeze agent --json --reason 'case 7'").ok())
    assert report["changed"] and report["processes"] >= 8
    assert moving(host, *names) == ["second", "contained"]
    host.run("pkill -CONT -u agent -x 'bash|restless'").ok()
    assert not set(moving(host, *names)) - {"second", "contained"}
    assert host.record("freeze", account="agent", reason="case 7")["PADDOCK_LOGIN_USER"]
    assert ", frozen" in host.run("paddock status").ok() and host.ssh("true", "second").returncode == 0
    assert not json.loads(host.run("paddock freeze agent --json").ok())["changed"]

    assert json.loads(host.run("paddock thaw agent --json").ok())["changed"]
    all_move(host, *names)
    assert [job.poll() for job in jobs] == [None] * 4 and host.ssh("cat /tmp/note").ok() == "kept\n"
    assert host.run("find /sys/fs/cgroup -name 'paddock-frozen*'").ok() == "" and host.run(groups).ok() == before
    assert len(host.records("thaw", account="agent")) == len(host.records("freeze")) == 1


def test_processes_that_outrun_a_scan_are_paused(host):
    host.run("cc -xc -o /usr/local/bin/restless -", input=RESTLESS).ok()
    host.ssh("for i in 1 2; do setsid -f restless hopper < /dev/null > /dev/null 2>&1; done").ok()
    for _ in range(10):
        all_move(host, "hopper")
        host.run("paddock freeze agent").ok()
        assert moving(host, "hopper") == []
        host.run("paddock thaw agent").ok()


def test_a_stopped_job_stays_stopped(host):
    host.ssh("setsid -f sh -c 'kill -STOP $$; touch woken' < /dev/null > /dev/null 2>&1").ok()
    wait_for(lambda: "T" in host.run("ps -o stat= -u agent").stdout, "the job to stop")
    host.run("paddock freeze agent && paddock thaw agent && sleep 0.3").ok()
    assert not host.exists(f"{WORK}/woken")
    host.run("pkill -CONT -u agent").ok()
    wait_for(lambda: host.exists(f"{WORK}/woken"), "the job to go on")


@pytest.mark.parametrize("door", DOORS)
def test_every_door_is_refused(module_host, door):
    host = module_host
    host.run(f"rm -f {WORK}/ran; paddock freeze agent").ok()
    host.mark()
    try:
        assert host.through(door, f"touch {WORK}/ran").returncode != 0 and not host.exists(f"{WORK}/ran")
        assert "frozen" in host.record("refused", account="agent")["PADDOCK_REASON"]
    finally:
        host.run("paddock thaw agent").ok()
    assert host.through(door, f"touch {WORK}/ran").returncode == 0 and host.exists(f"{WORK}/ran")


def test_nothing_but_thaw_lets_the_account_in_again(host):
    assert "only root" in host.run("paddock freeze agent", user="person").stderr
    assert "not a designated account" in host.run("paddock freeze person").stderr
    host.stop("paddockd")
    assert "does not answer" in host.run("paddock freeze agent").stderr
    assert "stays frozen" in host.run("paddock thaw agent").stderr
    host.run("rm -r /run/paddock").ok()
    host.start("paddockd")
    host.policy("sandbox = { enabled = false; };", "off.conf")
    assert "thaw it first" in host.run("paddock release agent").stderr
    assert "only root" in host.run("paddock thaw agent", user="agent").stderr
    host.run("paddock stop agent; paddock enroll agent").ok()
    assert "the account is frozen" in host.shell("true").stderr
    assert "agent is frozen, so no probe ran" in host.run("paddock doctor").stdout
    host.run("paddock thaw agent").ok()
    host.shell("true").ok()


def test_connections_are_cut(world):
    host = world.host
    world.policy("ok.test", publishPorts=[{"port": 5173, "hostPort": 15173}])
    job = host.spawn(host.door("ssh", r"""python3 -m http.server 5173 > /dev/null 2>&1 &
        exec 3<> /dev/tcp/ok.test/80; echo open; cat <&3; echo cut; curl -fsS http://ok.test/ > /dev/null && echo again; read -r; kill %1"""))
    assert job.stdout.readline() == "open\n"
    visit = "curl -fsS -m 5 http://127.0.0.1:15173/"
    wait_for(lambda: host.run(visit).returncode == 0, "the published port")
    established = "nsenter --net=/run/netns/world ss -Htn state established sport = 80"
    wait_for(lambda: host.run(established).ok(), "the connection")
    host.run("paddock freeze agent").ok()
    try:
        wait_for(lambda: not host.run(established).ok(), "the connection to end")
        assert host.run(visit).returncode == 7
    finally:
        host.run("paddock thaw agent").ok()
    assert [job.stdout.readline() for _ in range(2)] == ["cut\n", "again\n"] and host.run(visit).ok()
    job.communicate("\n", 20)


def test_a_narrower_policy_ends_nothing_until_the_thaw(host):
    outside(host, "mkdir ~/notes")
    holder, other = Running(host, cwd=f"{HOME}/notes"), Running(host)
    host.run("paddock freeze agent").ok()
    set_policy(host, filesystem={"denyRead": ["~/notes"]})
    holder.outlast_a_check()
    host.run("paddock status").ok()
    assert host.records("killed") == [] and len(host.run("pgrep -u agent -x bash").ok().split()) == 2
    host.run("paddock thaw agent").ok()
    assert len(host.records("killed")) == 1 and holder.process.wait(10) != 0 and other.can("true")


def test_evidence_has_it_all_and_follows_no_link(host):
    host.write("/root/secret", "roots-own-words\n", mode=0o600)
    job = host.spawn(host.door("ssh", """cd /tmp; echo loot > dropped; mkdir closed; echo deep > closed/file; chmod 0 closed
        ln -s /root/secret link; ln -s /root folder; mkfifo pipe; truncate -s 1T sparse; touch -- '--checkpoint-action=exec=id'
        echo more > /dev/shm/more; echo gone > gone; exec 7< gone; rm gone; echo ready
        MARK=mine exec -a $'odd\\e[2J\\xff' /usr/bin/python3 -m http.server 8123"""))
    assert job.stdout.readline() == "ready\n"
    wait_for(lambda: host.ssh("curl -s localhost:8123").returncode == 0, "the server")
    host.run("paddock freeze agent").ok()
    report = json.loads(host.run(f"paddock evidence agent {CASE} --json").ok())

    assert host.run(f"stat -c '%a %U' {CASE} {CASE}/* | sort -u").ok() == "400 root\n700 root\n"
    checked = host.run("sha256sum --check SHA256SUMS", cwd=CASE).ok().splitlines()
    assert checked == [f"{name}: OK" for name in ("processes.json", "sockets.json", "tmp.tar", "settings.json", "records.jsonl", "errors.txt")]
    digest = hashlib.sha256(host.read(f"{CASE}/SHA256SUMS").encode()).hexdigest()
    assert report["digest"] == digest == host.record("evidence", path=CASE)["PADDOCK_DIGEST"]

    (server,) = (p for p in json.loads(host.read(f"{CASE}/processes.json")) if "8123" in p["argv"])
    assert server["argv"][0] == "odd\\u001b[2J\\xff" and "MARK=mine" in server["environment"] and server["inside"]
    assert (server["cwd"], server["files"]["7"]) == ("/tmp", "/tmp/gone (deleted)") and "python3" in server["exe"]
    assert f":{8123:04X} " in host.read(f"{CASE}/sockets.json")
    assert host.run(f"tar -xOf {CASE}/tmp.tar tmp/dropped tmp/closed/file dev/shm/more | sort").ok() == "deep\nloot\nmore\n"
    listing = host.run(f"tar -tvf {CASE}/tmp.tar").ok()
    assert "tmp/link -> /root/secret" in listing and "tmp/folder/" not in listing and "1099511627776" in listing
    assert host.run(f"grep -r roots-own-words {CASE}").returncode == 1
    assert json.loads(host.read(f"{CASE}/settings.json"))["account"] == "agent"
    events = {json.loads(line)["PADDOCK_EVENT"] for line in host.read(f"{CASE}/records.jsonl").splitlines()}
    assert events >= {"session-open", "command", "exec"}
    host.run("paddock stop agent && paddock thaw agent").ok()


def test_evidence_goes_only_to_a_new_folder_out_of_the_accounts_reach(host):
    outside(host, "ln -s /srv way")
    for folder, cause in (("/root", "File exists"), (f"{WORK}/case", "is the account's"), (f"{WORK}/way/case", "is the account's")):
        result = host.run(["paddock", "evidence", "agent", folder])
        assert result.returncode == 1 and cause in result.stderr and not host.exists("/srv/case")
    result = host.run("paddock evidence agent case --since today", cwd="/srv")
    assert result.ok() and "is not frozen" in result.stderr and host.read("/srv/case/processes.json").split() == ["[", "]"]


def test_evidence_goes_on_past_a_part_that_fails(host):
    host.ssh("echo loot > /tmp/dropped").ok()
    host.write(f"{HOME}/.claude/settings.json", "{", user="agent")
    result = host.run(f"paddock evidence agent {CASE} --json")
    assert (result.returncode, json.loads(result.stdout)["incomplete"]) == (1, ["settings.json"])
    assert ".claude/settings.json" in host.read(f"{CASE}/errors.txt")
    assert host.run("sha256sum --quiet --check SHA256SUMS && tar -xOf tmp.tar tmp/dropped", cwd=CASE).ok() == "loot\n"


def test_stop_is_on_record_with_its_person(host):
    host.write("/etc/sudoers.d/person", "person ALL=(root) NOPASSWD: ALL\n", mode=0o440)
    host.ssh("true").ok()
    host.ssh("sudo paddock stop agent", "person").ok()
    assert host.record("stop", account="agent")["PADDOCK_LOGIN_USER"] == "person"
