"""`file` records: what changes in the writable roots."""

import pytest
from throwaway import wait_for

WORK = "/home/agent/work"


@pytest.fixture
def host(module_host):
    module_host.run(f"rm -f /etc/paddock/policy.d/test.conf; paddock stop agent; find {WORK} -mindepth 1 -delete").ok()
    module_host.mark()
    return module_host


def changes(host, script="true", door="ssh"):
    """The script's changes, as (action, path, count). Reports keep their order, so one more marks the end."""
    host.through(door, f"cd {WORK} && {{ {script}\n}} && : > {WORK}/end").ok()
    host.record("file", path=f"{WORK}/end")
    found = [(r["PADDOCK_ACTION"], r.get("PADDOCK_PATH", "").removeprefix(f"{WORK}/"), int(r.get("PADDOCK_COUNT", 0)))
             for r in host.records("file")]  # fmt: skip
    host.run(f"rm {WORK}/end").ok()
    host.mark()
    return [change for change in found if change[1] != "end"]


@pytest.mark.parametrize("door", ["ssh", "shell", "sudo"])
def test_writes_renames_and_deletions(host, door):
    assert changes(host, "echo > a.c; cat a.c; mv a.c b.c; rm b.c; echo > /tmp/private", door) == [
        ("write", "a.c", 1), ("rename", "a.c", 1), ("rename", "b.c", 1), ("delete", "b.c", 1)]  # fmt: skip


def test_a_name_stays_text(host):
    ((_, path, _),) = changes(host, r"touch $'a\nPADDOCK_EVENT=x\e[2J\xff'")
    assert path == "a\nPADDOCK_EVENT=x\\u001b[2J\\xff"


@pytest.mark.parametrize("service, port", [("sshd", 22), ("sshd-internal-sftp", 2222)])
def test_sftp(host, service, port):
    host.start(service)
    # The internal one starts no program, so it has a session only if it does not end at once.
    batch = f"cd {WORK}\nput /etc/hostname up\nrm up\n!sleep 2\n"
    host.run(f"sftp -P {port} -b - agent@localhost", input=batch).ok()
    session = host.record("session-open")["PADDOCK_SESSION"]
    for action in ("write", "delete"):
        assert host.record("file", action=action, path=f"{WORK}/up")["PADDOCK_SESSION"] == session


def test_a_build_and_an_install_fold_and_an_edit_among_them_is_named(host):
    changes(host, "mkdir src; for i in $(seq 200); do echo > src/$i.c; done")
    found = changes(host, """for i in $(seq 200); do
        mkdir -p node_modules/p$i/lib; echo > node_modules/p$i/lib/index.js; echo > src/$i.o
        [ $i != 150 ] || echo edited >> src/7.c
    done""")
    assert {path for _, path, _ in found} == {"node_modules", "src", "src/7.c"}
    assert len(found) < 20 and sum(count for _, path, count in found if path == "src") == 200


def test_an_archive_and_its_removal_are_a_few_records(host):
    host.run("mkdir -p /srv/t/tree/{1..30} && touch /srv/t/tree/{1..30}/{1..100} && tar -C /srv/t -cf /srv/t.tar tree").ok()
    found = changes(host, "tar -xf /srv/t.tar")
    assert {change[:2] for change in found} == {("write", "tree"), ("attributes", "tree")}
    assert sum(count for action, _, count in found if action == "write") == 3031
    found = changes(host, "rm -r tree")
    assert found[-1][:2] == ("delete", "tree") and len(found) < 5


def test_another_users_changes_are_not_the_accounts(host):
    job = host.spawn(host.door("shell", "echo up; read -r"))
    assert job.stdout.readline() == "up\n"
    other = host.spawn(["bash", "-c", f"echo > {WORK}/roots; echo up; read -r"])
    assert other.stdout.readline() == "up\n"
    assert changes(host, "echo > own") == [("write", "own", 1)]
    for process in (job, other):
        process.stdin.close()
        process.wait()


def test_a_further_root_is_watched_and_the_key_turns_it_off(host):
    host.run("mount --mkdir -t tmpfs -o uid=$(id -u agent) none /srv/data").ok()
    host.policy('sandbox = { filesystem = { allowWrite = ["/srv/data"]; }; };', "test.conf")
    assert changes(host, "echo > /srv/data/a") == [("write", "/srv/data/a", 1)]
    host.policy("auditFiles = false;", "test.conf")
    host.ssh(f"echo > {WORK}/quiet").ok()
    assert "auditFiles" in host.record("settings")["PADDOCK_WEAKENED"]
    host.policy("auditFiles = true;", "test.conf")
    assert changes(host, "echo > loud") == [("write", "loud", 1)] and host.exists(f"{WORK}/quiet")


def test_a_root_that_cannot_be_watched_is_on_record(host):
    """The throwaway host's / is an overlay, which gives no file handles."""
    host.run("install -d -o agent /srv/layered").ok()
    host.policy('sandbox = { filesystem = { allowWrite = ["/srv/layered"]; }; };', "test.conf")
    assert changes(host, "echo > /srv/layered/a; echo > b") == [("lost", "/srv/layered", 0), ("write", "b", 1)]


def test_a_queue_that_runs_over_is_on_record(host):
    job = host.spawn(host.door("shell", f"cd {WORK}; mkdir many; echo up; read -r; "
                                        "for ((i = 0; i < $REPLY; i++)); do : > many/$i; done; echo done"))  # fmt: skip
    assert job.stdout.readline() == "up\n"
    reader = host.run("pgrep -nx paddock-files").ok().strip()
    host.run(["kill", "-STOP", reader]).ok()
    print(int(host.read("/proc/sys/fs/fanotify/max_queued_events")) + 100, file=job.stdin, flush=True)
    assert job.stdout.readline() == "done\n"
    host.run(["kill", "-CONT", reader]).ok()
    assert "ran over" in host.record("file", action="lost")["PADDOCK_REASON"]
    wait_for(lambda: host.records("file", path=f"{WORK}/many"), "the changes that were kept")
