"""Under the real systemd: what wrapped units run, how they stop, and that limits hold."""

import json

import pytest
from throwaway import wait_for

GUEST = "debian12"
WORK = "/home/agent/work"
LIMITS = 'limits = { memory = "200M"; cpu = "90%"; processes = 64; };'
HOG = "tail /dev/zero"

# Notes each signal by itself, which a handler would not, and ends a while after the first SIGTERM.
COUNTER = """
import signal
caught = {signal.SIGTERM, signal.SIGHUP}
signal.pthread_sigmask(signal.SIG_BLOCK, caught)
with open("/home/agent/work/signals", "w", buffering=1) as log:
    print("up", file=log)
    patience = 600
    while received := signal.sigtimedwait(caught, patience):
        print(signal.Signals(received.si_signo).name, file=log)
        patience = 6 if received.si_signo == signal.SIGTERM else patience
    print("done", file=log)
"""


@pytest.fixture
def system(guest):
    guest.slice = f"user-{guest.run('id -u agent').ok().strip()}.slice"
    guest.write("/opt/counter.py", COUNTER)
    guest.mark()
    yield guest
    guest.run(f"""systemctl stop job paddock-agent@agent; systemctl reset-failed; paddock stop agent
        rm -rf /etc/systemd/system/{{job,user-.slice}}* /etc/paddock/policy.d/* {WORK}/*""").ok()


def wrap(guest, service):
    guest.write("/etc/systemd/system/job.service", f"[Service]\nUser=agent\n{service}\n")
    guest.run("paddock wrap job").ok()


def lines(guest, name):
    return guest.run(["cat", f"{WORK}/{name}"]).stdout.split()


def start_counter(guest, unit="job"):
    guest.run(["systemctl", "start", unit]).ok()
    wait_for(lambda: lines(guest, "signals") == ["up"], "the command", 120)


def stop_counter(guest, unit="job"):
    """Two signals that come close together merge, so the monitor holds back any that it passes on."""
    guest.run(f"""set -e; monitor=$(ps -o ppid= -p $(pgrep -u agent -x python3)); kill -STOP $monitor
        systemctl stop --no-block {unit}; sleep 2; kill -CONT $monitor; systemctl stop {unit}""").ok()


@pytest.mark.parametrize("case", ["plain", "KillMode=mixed", "KillMode=process", "limits", "limits after wrap"])
def test_stop_gives_the_command_one_sigterm(system, case):
    if case == "limits":
        system.policy(LIMITS, "limits.conf")
    wrap(system, f"ExecStart=/usr/bin/python3 -IS /opt/counter.py\n{case if '=' in case else ''}")
    if case == "limits after wrap":
        system.policy(LIMITS, "limits.conf")
    start_counter(system)
    stop_counter(system)
    assert lines(system, "signals") == ["up", "SIGTERM", "done"]
    assert system.run("pgrep -u agent; systemctl show -P Result job").ok() == "success\n"


def test_that_count_does_see_a_second_one(system):
    """The shell keeps a witness only where this variable shows that systemd has started it."""
    wrap(system, "ExecStart=/usr/bin/python3 -IS /opt/counter.py\nUnsetEnvironment=INVOCATION_ID")
    start_counter(system)
    stop_counter(system)
    assert lines(system, "signals") == ["up", "SIGTERM", "SIGTERM", "done"]


def test_the_shipped_unit_gets_each_signal_once_whoever_it_is_sent_to(system):
    system.write("/etc/paddock/agents/agent.env", "AGENT_COMMAND=exec python3 -IS /opt/counter.py\n")
    start_counter(system, "paddock-agent@agent")
    system.run("paddock doctor --account agent").ok()
    assert system.run("systemctl show -P OOMPolicy paddock-agent@agent").ok() == "continue\n"
    system.run("for whom in main all main; do systemctl kill -s HUP --kill-whom=$whom paddock-agent@agent; sleep 3; done").ok()
    stop_counter(system, "paddock-agent@agent")
    assert lines(system, "signals") == ["up", "SIGHUP", "SIGHUP", "SIGHUP", "SIGTERM", "done"]


def test_each_command_runs_as_systemd_says(system):
    def step(name):
        return f'/bin/sh -c "echo {name}:$$(id -un):$${{PADDOCK_CONFINED:-no}} >> {WORK}/steps"'

    system.write(f"{WORK}/steps", "", user="agent")
    wrap(system, f"Type=oneshot\nExecStartPre=+{step('plus')}\nExecStartPre=!{step('bang')}\nExecStart=!!{step('%N')}")
    system.run("systemctl start job").ok()
    wrap(system, f"Type=oneshot\nPermissionsStartOnly=yes\nExecStartPre={step('pre')}\nExecStart={step('again-%N')}")
    system.run("systemctl start job").ok()
    assert lines(system, "steps") == ["plus:root:no", "bang:root:no", "job:agent:yes", "pre:root:no", "again-job:agent:yes"]


def test_a_runtime_directory_that_the_policy_grants_is_the_units(system):
    system.policy('sandbox = { filesystem = { allowWrite = ["/run/job/"]; }; };', "job.conf")
    wrap(system, 'RuntimeDirectory=job\nExecStart=/bin/sh -c "touch ${RUNTIME_DIRECTORY}/made; exec sleep 999"')
    system.ssh("setsid -f sleep 999 < /dev/null > /dev/null 2>&1").ok()
    for _ in range(3):
        system.run("systemctl restart job").ok()
        wait_for(lambda: system.exists("/run/job/made"), "the unit's file", 60)


@pytest.mark.parametrize("case", ["the account's limit", "MemoryMax=100M", "limits after wrap"])
def test_a_kill_for_memory_leaves_the_rest_of_the_unit(system, case):
    if case == "the account's limit":
        system.policy(LIMITS, "limits.conf")
    wrap(system, f'ExecStart=/bin/sh -c "{HOG}; echo $$? > {WORK}/status; exec sleep 999"\n{case if "=" in case else ""}')
    if case == "limits after wrap":
        system.policy(LIMITS, "limits.conf")
    system.run("systemctl start job").ok()
    assert wait_for(lambda: lines(system, "status"), "the kill", 120) == ["137"]
    assert system.run("sleep 5; systemctl is-active job; pgrep -c -u agent -x sleep").stdout == "active\n1\n"


def test_and_the_rest_of_a_login(system):
    system.policy(LIMITS, "limits.conf")
    assert system.ssh(f"{HOG}; echo $?; sleep 5; echo alive").ok() == "137\nalive\n"


def test_limits_hold_beside_a_sites_drop_in_for_every_user(system):
    site = "[Slice]\nMemoryMax=1G\nMemorySwapMax=1G\nCPUQuota=300%\nTasksMax=5000\n"
    system.write("/etc/systemd/system/user-.slice.d/zz-site.conf", site)
    system.run("systemctl daemon-reload").ok()
    system.policy(LIMITS, "limits.conf")
    read = f"cat /sys/fs/cgroup/user.slice/{system.slice}/{{memory,memory.swap,cpu,pids}}.max"
    wanted = [str(200 << 20), "0", "90000", "100000", "64"]

    assert system.ssh(f"setsid -f sleep 999 < /dev/null > /dev/null 2>&1; {read}").ok().split() == wanted
    assert system.run(f"systemctl daemon-reload; sleep 2; {read}").ok().split() == wanted
    system.run(f"paddock stop agent; systemctl stop {system.slice}; systemctl daemon-reload").ok()
    assert system.through("sudo", read).ok().split() == wanted

    system.ssh("setsid -f sleep 999 < /dev/null > /dev/null 2>&1").ok()
    system.run(f"systemctl set-property --runtime {system.slice} MemorySwapMax=infinity; sleep 1").ok()
    assert system.ssh(read).ok().split() == wanted

    system.run("rm /etc/paddock/policy.d/limits.conf").ok()
    sites = [str(1 << 30), str(1 << 30), "300000", "100000", "5000"]
    wait_for(lambda: system.run(read).stdout.split() == sites, "the site's limits to count again", 120)
    wait_for(lambda: system.run("find /run/systemd/system.control -type f").ok() == "", "the drop-ins to go", 60)


def test_a_file_that_sudo_passes_on_cannot_be_written(system):
    system.write("/home/agent/note", "kept\n", user="agent")
    result = system.run("sudo -u agent sh -c 'cat; echo x > /proc/self/fd/0' < /home/agent/note", cwd=WORK)
    assert result.stdout == "kept\n" == system.read("/home/agent/note") and "Read-only file system" in result.stderr


def test_doctor_names_a_transient_unit(system):
    system.run("systemd-run --collect -u job -p User=agent /bin/sleep 999").ok()
    checks = json.loads(system.run("paddock doctor --json --account agent").stdout)["checks"]
    assert [check["fix"] for check in checks if check["check"] == "units"] == ["paddock wrap job.service"]


def test_a_units_command_has_a_session(system):
    wrap(system, "Type=oneshot\nExecStart=/bin/sh -c '/bin/echo from-a-unit; true'")
    system.run("systemctl start job").ok()
    opened = system.record("session-open", unit="job.service")
    assert opened["PADDOCK_SERVICE"] == "systemd"
    assert "/bin/echo from-a-unit" in system.run(f"paddock audit --session {opened['PADDOCK_SESSION']} --tree").ok()


def test_the_template_unit_runs_one_task(system):
    system.write("/etc/paddock/tasks/nightly.env", """TASK_ACCOUNT=agent
TASK_COMMAND=echo "$PADDOCK_TASK of $USER" > said; exec python3 -IS /opt/counter.py
TASK_OPTIONS=--timeout 1h --cwd /home/agent/work
""")  # fmt: skip
    system.run("systemctl start paddock-task@nightly").ok()
    wait_for(lambda: "+up" in system.run("paddock task diff nightly").stdout, "the command", 120)
    assert system.run("systemctl stop paddock-task@nightly; systemctl show -P Result paddock-task@nightly").ok() == "success\n"
    assert lines(system, "said") == []
    system.run("paddock task apply nightly").ok()
    assert lines(system, "said") == ["nightly", "of", "agent"]
    assert lines(system, "signals")[:2] == ["up", "SIGTERM"] and lines(system, "signals")[-1] == "done"
    assert "counter.py" in system.run("paddock audit --task nightly --tree").ok()
