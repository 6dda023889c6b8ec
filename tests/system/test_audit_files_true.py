"""`file` records miss no change and make none up, on each file system and whatever befalls the recorder."""

import json
import os
import shlex

import pytest
from throwaway import wait_for

pytestmark = pytest.mark.packages("btrfs-progs", "xfsprogs")

WORK = "/home/agent/work"
SUBVOLUMES = "mount -o loop /srv/disk /mnt; btrfs subvolume create /mnt/v; btrfs subvolume create /mnt/v/nested"
DISKS = {
    "ext4": f"mkfs.ext4 -q /srv/disk; mount -o loop /srv/disk {WORK}; rmdir {WORK}/lost+found",
    "xfs": f"mkfs.xfs -q /srv/disk; mount -o loop /srv/disk {WORK}",
    "btrfs": f"mkfs.btrfs -q /srv/disk; mount -o loop /srv/disk {WORK}",
    "btrfs subvolume": f"mkfs.btrfs -q /srv/disk; {SUBVOLUMES}; umount /mnt; mount -o loop,subvol=v /srv/disk {WORK}",
}
OPEN = "import mmap, os, time; fd = os.open('old', os.O_RDWR); "
PYTHON = {
    "import os; os.truncate('old', 1)": [("write", "old")],
    "import os; os.chmod('old', 0o755)": [("attributes", "old")],
    "import os; os.chmod('nested', 0o700)": [("attributes", "nested")],
    "import os; os.utime('old')": [("attributes", "old")],
    OPEN + "os.read(fd, 1); os.close(fd)": [],
    OPEN + "time.sleep(0.05); mmap.mmap(fd, 0)[0] = 65; os.close(fd)": [("write", "old")],
    OPEN + "[os.write(fd, b'x') and time.sleep(0.01) for _ in range(9)]; os.close(fd)": [("write", "old")],
    "import os; fd = os.open('nested', os.O_TMPFILE | os.O_WRONLY); os.write(fd, b'x'); os.fchmod(fd, 0o600);"
    "os.link(f'/proc/self/fd/{fd}', 'nested/named', src_dir_fd=fd)": [("write", "nested"), ("write", "nested/named")],
    "import os; os.write(os.open('pipe', os.O_RDWR), b'x')": [],
}


def changes(host):
    return [(r["PADDOCK_ACTION"], r.get("PADDOCK_PATH", "").removeprefix(f"{WORK}/"), r.get("PADDOCK_COUNT"), r.get("PADDOCK_PID"))
            for r in host.records("file")]  # fmt: skip


def files_check(host):
    report = json.loads(host.run("paddock doctor --json").stdout)
    return report["ok"], [(check["status"], check["detail"]) for check in report["checks"] if check["check"] == "files"]


@pytest.mark.parametrize("disk", DISKS)
def test_each_change_has_its_record_and_nothing_else_has_one(host, disk):
    """The loop device goes with the host's last mount of it."""
    if host.run("grep -qw loop-control /proc/misc").returncode != 0:
        pytest.skip("this kernel has no loop devices")
    host.run("mknod /dev/loop-control c 10 237; for i in {0..63}; do mknod /dev/loop$i b 7 $i; done").ok()
    host.run(f"set -e; truncate -s 320M /srv/disk; {DISKS[disk]}; cd {WORK}; mkdir -p nested; mkfifo pipe; echo text > old; chown -R agent .").ok()
    script = "".join(f"/usr/bin/python3 -B -c {shlex.quote(code)}; " for code in PYTHON)
    host.shell(f"set -e; {script} : > end", cwd=WORK).ok()
    host.record("file", path=f"{WORK}/end")
    processes = [r["PADDOCK_PID"] for r in host.records("exec") if "python3 -B" in r["PADDOCK_ARGV"][:20]]
    assert [change for change in changes(host) if change[1] != "end"] == [
        (*change, "1", process) for process, wanted in zip(processes, PYTHON.values(), strict=True) for change in wanted]  # fmt: skip
    assert files_check(host)[1] == [("ok", "each writable root of agent can be watched")]


def test_a_write_to_a_file_that_stays_open(host):
    host.write(f"{WORK}/log", "", user="agent")
    job = host.spawn(host.door("shell", f"exec 3>> {WORK}/log; echo line >&3; read -r"))
    host.record("file", action="write", path=f"{WORK}/log")
    assert job.result("\n").ok() == ""


def test_a_busy_file_outside_is_muted_until_it_moves_in(host):
    job = host.spawn(host.door("shell", f"""echo up; read -r; /usr/bin/python3 -c 'import os; os.truncate("{WORK}/busy", 0)'"""))
    assert job.stdout.readline() == "up\n"
    # A read that times out can still swallow the line, so the end of input ends the loop too.
    writer = host.spawn("exec 3> /home/agent/busy; while read -rt 0.01; (($? > 128)); do echo >&3; done", user="agent")
    marks = "grep -h '^fanotify ino:' /proc/$(pgrep -nx paddock-files)/fdinfo/*"
    wait_for(lambda: host.run(marks).stdout, "a mark on the file")
    writer.result("\n").ok()
    host.run(f"mv /home/agent/busy {WORK}", user="agent").ok()
    host.record("file", action="rename", path=f"{WORK}/busy")
    job.result("\n").ok()
    host.record("file", action="write", path=f"{WORK}/busy")


def test_a_root_that_the_account_has_closed_to_itself_is_watched(host):
    host.run("install -d -o agent /srv/own; mount -t tmpfs -o uid=$(id -u agent),mode=0 none /srv/own").ok()
    host.policy('sandbox = { filesystem = { allowWrite = ["/srv/own"]; }; };', "test.conf")
    host.shell("chmod 700 /srv/own; : > /srv/own/a").ok()
    host.record("file", action="write", path="/srv/own/a")


def test_a_mount_below_a_root_is_watched_and_can_be_unmounted(host):
    host.run(f"mount --mkdir -t tmpfs -o uid=$(id -u agent) none {WORK}/below").ok()
    job = host.spawn(host.door("shell", f": > {WORK}/below/a; read -r"))
    host.record("file", action="write", path=f"{WORK}/below/a")
    host.run(f"umount {WORK}/below").ok()
    assert job.result("\n").ok() == ""


@pytest.mark.parametrize("victim", ["paddock-hold", "paddock-inspect", "paddock-handles", "paddock-files"])
def test_records_resume_after_the_recorder_is_killed(host, victim):
    job = host.spawn(host.door("shell", f'echo up; while read -r name; do : > {WORK}/$name; done'))
    assert job.stdout.readline() == "up\n"
    for round_ in (1, 2):
        host.run(["kill", "-KILL", host.run(["pgrep", "-nx", victim]).ok().strip()]).ok()
        wait_for(lambda: len(host.records("file", action="lost")) == round_, "the gap's record")
        print(f"after-{round_}", file=job.stdin, flush=True)
        host.record("file", action="write", path=f"{WORK}/after-{round_}")
    assert all("the recorder ended" in r["PADDOCK_REASON"] for r in host.records("file", action="lost"))
    assert job.result().returncode == 0


def test_an_orderly_end_is_no_gap(host):
    job = host.spawn(host.door("shell", f": > {WORK}/a; echo up; read -r"))
    assert job.stdout.readline() == "up\n"
    host.run("paddock stop agent").ok()
    wait_for(lambda: host.run("pgrep -x 'paddock-hold|paddock-inspect'").returncode == 1, "the recorder's end")
    assert [change[:2] for change in changes(host)] == [("write", "a")]


def test_doctor_fails_where_no_record_can_be_had(host):
    """The throwaway host's / is an overlay, which gives no file handles."""
    assert files_check(host) == (True, [("ok", "each writable root of agent can be watched")])
    host.run(f"install -d -o agent /srv/layered; mount --mkdir --bind /srv/layered {WORK}/below").ok()
    policy = 'sandbox = { filesystem = { allowWrite = ["/srv/layered"]; }; };'
    host.policy(policy, "test.conf")
    ok, found = files_check(host)
    assert not ok and [(status, detail.split()[3]) for status, detail in found] == [("problem", f"{WORK}/below"), ("problem", "/srv/layered")]
    host.policy(policy + "auditFiles = false;", "test.conf")
    assert files_check(host)[1] == []


@pytest.mark.full
def test_each_of_200_busy_accounts_has_its_records(host):
    names = [f"many{number}" for number in range(200)]
    host.run(f"set -e; for name in {' '.join(names)}; do useradd -m -p '*' $name; paddock enroll $name; done", timeout=600).ok()
    jobs = []
    for name in names:
        jobs.append(host.spawn(host.door("shell", "echo up; read -r; : > ~/work/made; read -r", name)))
        assert jobs[-1].stdout.readline() == "up\n"
    for job in jobs:
        print(file=job.stdin, flush=True)
    wait_for(lambda: len(host.records("file")) >= len(names), "the records")
    assert sorted((r["PADDOCK_ACCOUNT"], r["PADDOCK_PATH"]) for r in host.records("file")) == sorted(
        (name, f"/home/{name}/work/made") for name in names)  # fmt: skip


def reader(host):
    return host.run("pgrep -x paddock-files").stdout.split()


def marks(host):
    return host.run("for pid in $(pgrep -x paddock-files); do grep -h '^fanotify sdev:' /proc/$pid/fdinfo/*; done").stdout


def writer(host, account="agent"):
    """A job that makes each file that it is told, and a function that tells it one and waits for that."""
    job = host.spawn(host.door("shell", "echo up; while read -r name; do : > ~/work/$name; echo made; done", account))
    assert job.stdout.readline() == "up\n"

    def make(name):
        print(name, file=job.stdin, flush=True)
        assert job.stdout.readline() == "made\n"

    return job, make


def test_one_reader_serves_all_accounts_and_leaves_no_mark_behind(host):
    host.add_account("other")
    jobs = {account: writer(host, account) for account in ("agent", "other")}
    for account, (_, make) in jobs.items():
        make("own")
        host.record("file", account=account, path=f"/home/{account}/work/own")
    assert len(reader(host)) == 1 and marks(host) and len(host.records("file")) == 2
    for job, _ in jobs.values():
        job.result().ok()
    wait_for(lambda: not marks(host), "the marks to go")
    host.shell(f": > {WORK}/again").ok()
    host.record("file", path=f"{WORK}/again")
    assert host.records("file", action="lost") == []


def flood(host, folder):
    """Has the reader find many of root's changes in the folder at one read. Gives whether it has muted that."""
    host.run(["kill", "-STOP", *reader(host)]).ok()
    host.run(f"cd {folder} && seq 200 | xargs touch && rm [0-9]*").ok()
    host.run(["kill", "-CONT", *reader(host)]).ok()
    mark = f"$(stat -c %i {folder} | xargs printf 'fanotify ino:%x ')"
    return lambda: host.run(f'grep -q "{mark}" /proc/{reader(host)[0]}/fdinfo/*').returncode == 0


def can_mute_folders():
    if int(os.uname().release.split(".")[0]) < 6:
        pytest.skip("this kernel cannot mute a folder")


def test_a_muted_folder_is_heard_as_soon_as_it_is_a_root(host):
    can_mute_folders()
    host.add_account("other")
    _, make = writer(host)
    is_own_muted = flood(host, WORK)
    make("heard")
    host.record("file", path=f"{WORK}/heard")
    wait_for(flood(host, "/home/other/work"), "a mark on the folder")
    assert not is_own_muted()
    host.run(["kill", "-STOP", *reader(host)]).ok()
    host.shell(": > ~/work/first", "other").ok()
    host.run(["kill", "-CONT", *reader(host)]).ok()
    host.record("file", account="other", path="/home/other/work/first")
    assert host.records("file", action="lost") == []


def test_a_muted_folder_that_moves_in_is_a_gap_on_record(host):
    can_mute_folders()
    _, make = writer(host)
    host.run("install -d -o agent /home/person/outer /home/person/outer/busy").ok()
    wait_for(flood(host, "/home/person/outer/busy"), "a mark on the folder")
    host.run(f"mv /home/person/outer {WORK}").ok()
    host.record("file", action="lost", path=f"{WORK}/outer/busy")
    make("outer/busy/heard")
    host.record("file", action="write", path=f"{WORK}/outer/busy/heard")


@pytest.mark.parametrize("victim", ["paddock-inspect", "paddock-files"])
def test_changes_wait_for_the_next_reader(host, victim):
    _, make = writer(host)
    make("before")
    host.record("file", path=f"{WORK}/before")
    (pid,) = host.run(["pgrep", "-x", victim]).ok().split()
    host.run(["kill", "-STOP", pid]).ok()
    make("meanwhile")
    host.run(["kill", "-KILL", pid]).ok()
    host.record("file", action="write", path=f"{WORK}/meanwhile")


def test_changes_are_recorded_without_the_daemon_and_once_after_its_return(host):
    _, make = writer(host)
    host.stop("paddockd")
    make("alone")
    host.record("file", path=f"{WORK}/alone")
    host.start("paddockd")
    host.shell("true").ok()
    make("back")
    host.record("file", path=f"{WORK}/back")
    assert [change[:3] for change in changes(host)] == [("write", "alone", "1"), ("write", "back", "1")]


def test_a_stalled_recorder_loses_on_record_and_holds_up_no_other(host):
    host.add_account("other")
    deep = "/".join(["d" * 250] * 14)
    flood = f"cd {WORK}; mkdir -p {deep}; cd {deep}; echo up; read -r; for n in {{1..6000}}; do : > $n; done; echo done; read -r"
    job = host.spawn(host.door("shell", flood))
    assert job.stdout.readline() == "up\n"
    (recorder,) = host.run("pgrep -x paddock-inspect").ok().split()
    _, make = writer(host, "other")
    host.run(["kill", "-STOP", recorder]).ok()
    print(file=job.stdin, flush=True)
    assert job.stdout.readline() == "done\n"
    make("own")
    host.record("file", path="/home/other/work/own")
    host.run(["kill", "-CONT", recorder]).ok()
    assert "recorder's queue ran over" in host.record("file", account="agent", action="lost")["PADDOCK_REASON"]
    assert host.records("file", account="other", action="lost") == []


def test_an_ended_processs_changes_in_a_folder_that_has_gone_are_lost_on_record(host):
    job = host.spawn(host.door("shell", f"cd {WORK}; echo up; read -r; mkdir gone; /bin/touch gone/a; rm -r gone; echo done; read -r"))
    assert job.stdout.readline() == "up\n"
    host.run(["kill", "-STOP", *reader(host)]).ok()
    print(file=job.stdin, flush=True)
    assert job.stdout.readline() == "done\n"
    host.run(["kill", "-CONT", *reader(host)]).ok()
    lost = host.record("file", action="lost")
    assert "folder was gone" in lost["PADDOCK_REASON"]
    assert lost["PADDOCK_PID"] == host.record("exec", exe="/usr/bin/touch")["PADDOCK_PID"]


def test_a_sleeping_job_and_a_persons_work_wake_no_recorder(host):
    def switches(names):
        return host.run(f"for pid in $(pgrep -x '{names}'); do grep -h ctxt_switches /proc/$pid/task/*/status; done").ok()

    def are_still(names, meanwhile):
        before = switches(names)
        host.run(meanwhile, user="person").ok()
        return switches(names) == before

    _, make = writer(host)
    make("first")
    host.record("file", path=f"{WORK}/first")
    assert are_still("paddock-(hold|inspect|handles|files)", "sleep 3")
    assert are_still("paddock-(hold|inspect)", "cd; for n in {1..50}; do mkdir d; touch d/a; rm -r d; done; sleep 0.5")
    assert not are_still("paddock-files", "touch ~/a; sleep 0.5")
