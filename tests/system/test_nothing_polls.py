"""An account with a sleeping job wakes no process, and still hears of all that concerns it."""

import pytest
from files_support import WORK, Running, make_repository, outside, set_policy
from throwaway import SOURCE, wait_for

ACCOUNTS = "paddockd|paddock-(broker|session|hold|inspect|init|files|log|egress)"
# The host's rounds have the first thread.
BELL = "$(ls -d /proc/$(pgrep -x paddock-watch)/task/* | sort -V | tail -1)/status"
PLACES = [f"{WORK}/deep/down/s", "/srv/deep/s", "/home/deep/s"]


def switches(host, more=""):
    statuses = f"$(pgrep -x '{ACCOUNTS}' | sed 's|.*|/proc/&/task/*/status|')"
    return host.run(f"grep ctxt_switches {statuses} {more}").ok()


def await_rest(host, more=""):
    def rests():
        before = switches(host, more)
        host.run("sleep 2").ok()
        return switches(host, more) == before

    wait_for(rests, "two seconds with no wake-up", timeout=40)


def reach(path):
    return f"curl -fsm 5 --noproxy '*' --unix-socket {path} http://service.test/"


def serve_past_the_map(host, path):
    """The ID map has the account's own group."""
    host.serve(address=path)
    host.run(f"chgrp agent {path} && chmod 666 {path}").ok()
    outside(host, reach(path))


@pytest.mark.parametrize("prefix", ["", "paddock task run --name one -- "], ids=["sandbox", "task"])
def test_a_sleeping_job_wakes_nothing(host, prefix):
    # The machine's own work on the checkout's file system would wake the watcher.
    host.stop("paddockd")
    host.run(["umount", "-l", SOURCE]).ok()
    host.start("paddockd")
    make_repository(host)
    set_policy(host, filesystem={"denyRead": [f"{WORK}/**/.env"]})
    host.shell(prefix + "bash -c 'nohup sleep 600 &> /dev/null &'", cwd=WORK).ok()
    await_rest(host, BELL)
    assert host.run("pgrep -x sleep && pgrep -x paddock-session").ok()


def test_a_persons_work_wakes_no_session_process(host):
    Running(host)
    await_rest(host)
    status = "grep ctxt_switches /proc/$(pgrep -x paddock-session)/status"
    before = host.run(status).ok()
    host.run("mkdir ~/many && touch ~/many/{1..2000} && sleep 1", user="person").ok()
    assert host.run(status).ok() == before


@pytest.mark.parametrize("path", PLACES)
def test_a_new_socket_is_hidden_from_a_job_at_rest(host, path):
    host.run(f"mkdir -p $(dirname {path})").ok()
    job = Running(host)
    await_rest(host)
    serve_past_the_map(host, path)
    job.outlast_a_check()
    assert not job.can(reach(path)) and job.can(f"ls {path}")


def test_a_socket_that_comes_back_under_its_name_is_hidden(host):
    bind = f"python3 -ISc 'import socket; s = socket.create_server(\"{PLACES[1]}\", family=socket.AF_UNIX); print(flush=True); input()'"
    host.run("mkdir /srv/deep").ok()
    first = host.spawn(bind)
    first.stdout.readline()
    host.run("sleep 1").ok()
    first.communicate("\n")
    host.run(["rm", PLACES[1]]).ok()
    job = Running(host)
    await_rest(host)
    serve_past_the_map(host, PLACES[1])
    job.outlast_a_check()
    assert not job.can(reach(PLACES[1])) and job.can(f"ls {PLACES[1]}")


@pytest.mark.parametrize("kind", ["tmpfs", "ramfs"])
def test_a_socket_on_a_new_mount_is_hidden(host, kind):
    """Nothing tells of the files on a ramfs, so there the session process looks by itself."""
    host.run(f"mount -t {kind} -o mode=755 {kind} /mnt && mkdir /mnt/deep").ok()
    job = Running(host)
    host.run("sleep 3").ok()
    serve_past_the_map(host, "/mnt/deep/s")
    job.outlast_a_check()
    assert not job.can(reach("/mnt/deep/s")) and job.can("ls /mnt/deep/s")
    job.end()
    host.run("umount -l /mnt").ok()
    Running(host)
    await_rest(host)


def test_a_socket_is_hidden_while_the_watcher_is_away(host):
    host.run("mkdir /srv/deep").ok()
    job = Running(host)
    await_rest(host)
    host.run("kill -KILL $(pgrep -x paddock-watch); sleep 1").ok()
    serve_past_the_map(host, PLACES[1])
    job.outlast_a_check()
    assert not job.can(reach(PLACES[1])) and job.can(f"ls {PLACES[1]}")
    assert host.run("pgrep -x paddock-watch").returncode == 1
    wait_for(lambda: host.run("pgrep -x paddock-watch").returncode == 0, "the next watcher", timeout=30)
    await_rest(host)
