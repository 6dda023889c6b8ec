"""With real systemd and its controllers: an account's limits, wrapped units, a freeze through a reboot."""

import json

import pytest
from harness import Guest
from harness.machine import finish
from throwaway import wait_for

LIMITS = 'profiles = ( { name = "small"; accounts = ["agent"]; limits = { memory = "200M"; cpu = "30%"; processes = 64; }; } );'
HOG = "python3 -c 'b = []\nwhile True: b.append(bytearray(8 << 20))'"
CONFINED = "grep -q 'NoNewPrivs:.1' /proc/self/status && ! touch ~/outside 2> /dev/null"


@pytest.fixture(scope="module", params=["debian12", "debian13", "selinux"])
def guest(request):
    with Guest(request.param) as guest:
        guest.provision().add_account("second")
        guest.slice = f"/user.slice/user-{guest.run('id -u agent').ok().strip()}.slice"
        yield guest


@pytest.fixture
def limited(guest):
    guest.policy(LIMITS, "limits.conf")
    guest.mark()
    yield guest
    guest.run("paddock thaw agent; paddock stop agent").ok()


def of_slice(guest, *files):
    return guest.run(["cat", *files], cwd=f"/sys/fs/cgroup{guest.slice}").ok().split()


def sleepers(guest):
    return guest.run("pgrep -u agent -x sleep").stdout.split()


def test_every_door_leads_into_the_limits(limited, door):
    if (limited.name, door) == ("selinux", "at"):
        pytest.skip("Debian's SELinux policy lets nobody use at")
    said = limited.through(door, f"cat /proc/self/cgroup /sys/fs/cgroup{limited.slice}/{{memory,memory.swap,cpu,pids}}.max").ok().split()
    assert said[0].startswith(f"0::{limited.slice}/") and said[1:] == [str(200 << 20), "0", "30000", "100000", "64"]


def test_a_fork_bomb_and_a_memory_hog_stay_within_them(limited):
    guest = limited
    bomb = "python3 -c 'import os\nwhile True:\n  try: os.fork()\n  except OSError: pass'"
    guest.ssh("setsid -f sleep 999 < /dev/null > /dev/null 2>&1").ok()
    hog = guest.through("sudo", f"/usr/bin/paddock-sh -c \"{HOG}\"; echo survived $?")
    assert hog.stdout == "survived 137\n" and "ran out of memory (limits.memory" in hog.stderr
    assert guest.record("killed", account="agent", key="limits.memory")["PADDOCK_COUNT"] == "1"
    assert len(sleepers(guest)) == 1

    hogs = guest.spawn(["runuser", "-u", "agent", "--", "bash", "-c", f"echo up; while true; do {HOG}; done 2> /dev/null"], cwd="/home/agent/work")
    assert hogs.stdout.readline() == "up\n"
    guest.ssh(f"setsid -f {bomb} < /dev/null > /dev/null 2>&1").ok()
    wait_for(lambda: int(of_slice(guest, "pids.current")[0]) >= 60, "the bomb to reach the limit", 300)
    for _ in range(3):
        assert guest.ssh("id -un", "person").ok() == "person\n"
        assert guest.ssh("git --version 2> /dev/null; seq 1000 | sort -n | tail -1 > n; cat n", "second").ok().endswith("1000\n")
        tasks, memory, peak = map(int, of_slice(guest, "pids.current", "memory.current", "memory.peak"))
        assert tasks <= 64 and memory <= peak <= (200 << 20) + (1 << 20)
    statistics = of_slice(guest, "cpu.stat")
    assert int(statistics[statistics.index("nr_throttled") + 1]) > 0
    assert guest.records("killed", account="second") == []
    guest.run("paddock stop agent").ok()
    finish(hogs)
    guest.ssh("true").ok()


def test_a_task_is_within_them_too(limited):
    fork = "python3 -c 'import os, time\nfor n in range(200):\n  try: os.fork() or (time.sleep(5), os._exit(0))\n  except OSError: break\nprint(n)'"
    run = ["paddock", "task", "run", "--account", "agent", "--name", "limited", "--", "bash", "-c"]
    assert limited.slice in limited.run([*run, "cat /proc/self/cgroup"]).ok()
    assert limited.run([*run, f"{HOG}; echo survived $?"]).stdout == "survived 137\n"
    assert 10 < int(limited.run([*run, fork]).ok()) < 64
    limited.run("paddock task discard limited").ok()


@pytest.mark.parametrize("start", ["-p User=agent /usr/bin/paddock-sh -c", "-p KillMode=mixed runuser -u agent -- bash -c"])
@pytest.mark.parametrize("end", ["stop", "restart"])
def test_stopping_the_callers_unit_ends_its_command(limited, start, end):
    guest = limited
    guest.run(f"""systemd-run --collect -u job -p MemoryMax=100M -p TimeoutStopSec=5 {start} \\
        '(trap "" TERM; exec setsid sleep 999) & exec sleep 999'""").ok()
    first = wait_for(lambda: len(found := sleepers(guest)) == 2 and found, "the job", 120)
    group = guest.read(f"/proc/{first[0]}/cgroup").strip()[3:]
    assert group.startswith(f"{guest.slice}/") and int(guest.read(f"/sys/fs/cgroup{group}/memory.max")) == 100 << 20
    guest.run("systemctl restart paddockd").ok()
    guest.run(["systemctl", end, "job"]).ok()
    wait_for(lambda: not set(sleepers(guest)) & set(first), "the job to end", 60)
    guest.run("systemctl stop job")
    wait_for(lambda: not guest.run("pgrep paddock-tether; pgrep -u agent").stdout, "all to end", 60)


def test_a_cron_job_outlives_cron_as_it_would_without_limits(limited):
    limited.through("cron", "setsid -f sleep 999 < /dev/null > /dev/null 2>&1").ok()
    before = sleepers(limited)
    limited.run("systemctl restart cron; sleep 3").ok()
    assert len(before) == 1 and sleepers(limited) == before


def test_limits_follow_the_policy_and_leave_no_trace(limited):
    guest = limited
    guest.ssh("setsid -f sleep 999 < /dev/null > /dev/null 2>&1").ok()
    guest.policy(LIMITS.replace('cpu = "30%"; ', "").replace("200M", "300M"), "limits.conf")
    wait_for(lambda: of_slice(guest, "memory.max") == [str(300 << 20)], "the new limit", 60)
    assert guest.run(f"grep -s ^[0-9] /sys/fs/cgroup{guest.slice}/cpu.max").stdout == ""
    values = {sample["name"]: sample["value"] for sample in json.loads(guest.run("paddock metrics --json").ok())}
    assert 0 < values["paddock_memory_bytes"] < values["paddock_memory_limit_bytes"] == 300 << 20
    guest.run("systemctl stop paddockd.socket paddockd; rm /etc/paddock/policy.d/limits.conf; systemctl start paddockd").ok()
    wait_for(lambda: of_slice(guest, "memory.max", "memory.swap.max") == ["max", "max"], "the limits to go", 120)
    wait_for(lambda: 64 < int(of_slice(guest, "pids.max")[0]) < 100000, "the stock limit on tasks", 60)
    assert guest.slice not in guest.through("runuser", "cat /proc/self/cgroup").ok()
    assert guest.run("find /run/systemd/system.control -type f").ok() == ""


UNIT = f"""[Service]
User=agent
Environment="WORDS=two words"
ExecStartPre=/bin/sh -c "{CONFINED}"
ExecStart=/bin/bash -c 'trap "echo reloaded" HUP; echo "[$1]"; while sleep 1; do true; done' job ${{WORDS}}
ExecReload=/bin/kill -HUP $MAINPID
"""


def test_a_wrapped_unit_runs_confined_in_the_accounts_slice(limited):
    guest = limited
    guest.write("/etc/systemd/system/own.service", UNIT)
    assert guest.run("systemctl daemon-reload; systemctl start own").returncode != 0
    assert "paddock wrap own.service" in guest.run("paddock doctor --account agent").stdout
    guest.run("paddock wrap own && systemctl start own").ok()

    def said():
        return guest.run("journalctl -u own -o cat").ok()

    wait_for(lambda: "[two words]" in said(), "the unit's output", 120)
    assert guest.run("systemctl show -P ControlGroup own").ok() == f"{guest.slice}/own.service\n"
    guest.run("systemctl kill --kill-whom=main --signal=HUP own").ok()
    wait_for(lambda: "reloaded" in said(), "the reload", 60)
    guest.run("systemctl stop own").ok()
    assert guest.run("pgrep -u agent; systemctl show -P Result own").ok() == "success\n"
    guest.run("paddock doctor --account agent").ok()


def test_the_timer_writes_the_metrics(guest):
    file = "/var/lib/prometheus/node-exporter/paddock.prom"
    assert guest.run("systemctl is-enabled paddock-metrics.timer").stdout == "disabled\n"
    guest.ssh("true").ok()
    guest.run(f"install -d -o nobody $(dirname {file}) && systemctl start paddock-metrics.timer").ok()
    wait_for(lambda: guest.exists(file), "the file", 120)
    guest.run("systemctl stop paddock-metrics.timer").ok()
    text = guest.run(["cat", file], user="nobody").ok()
    assert all(f"\npaddock_{name} 1\n" in text for name in ("daemon_up", "pam_wired", "policy_valid", "records_readable"))


def test_an_incident_lasts_through_a_reboot(limited):
    guest = limited
    guest.run("cp -rL /etc/paddock /root/policy && echo 'contact = \"us\";' > /root/policy/policy.d/c.conf && paddock apply /root/policy").ok()
    tick = "setsid -f sh -c 'while sleep 0.2; do echo >> ~/work/ticks; done' < /dev/null > /dev/null 2>&1"
    for door in ("ssh", "runuser"):
        guest.through(door, f"echo loot > /tmp/note; {tick}").ok()

    def grows():
        return len(set(guest.run("cd /home/agent/work; wc -l ticks; sleep 4; wc -l ticks").ok().splitlines())) == 2

    guest.run("paddock freeze agent && systemctl daemon-reload").ok()
    assert not grows()
    assert guest.run("paddock evidence agent /root/case >&2 && tar -xOf /root/case/tmp.tar tmp/note").ok() == "loot\n"
    guest.run("paddock thaw agent").ok()
    assert wait_for(grows, "the jobs to go on", 60)
    guest.run("paddock freeze agent").ok()
    guest.reboot()
    assert guest.ssh("true").returncode != 0 and guest.ssh("true", "second").returncode == 0
    guest.run("paddock thaw agent").ok()
    assert guest.ssh(f"cat /sys/fs/cgroup{guest.slice}/pids.max").ok() == "64\n"
