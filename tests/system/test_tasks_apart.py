"""A task is a sandbox of its own, and no way out of the account's policy."""

import json

import pytest
from files_support import WORK, inside, outside, set_policy
from task_support import in_task, start_job, states, task, task_argv, work
from throwaway import Terminal, wait_for

LISTEN = """exec python3 -c '
import os, socket, sys
servers = [socket.socket(), socket.socket(socket.AF_UNIX), socket.socket(socket.AF_UNIX), socket.socket(socket.AF_UNIX)]
for server, address in zip(servers, [("127.0.0.1", 3000), "\\0meeting", "/tmp/meeting", sys.argv[1]]):
    server.bind(address)
    server.listen()
os.mkfifo(sys.argv[1] + ".pipe")
held = os.open(sys.argv[1] + ".pipe", os.O_RDWR)
open("/dev/shm/note", "w").close()
print("up", flush=True)
sys.stdin.read()' {} # the-listener"""

REACH = """python3 -c '
import glob, os, socket, sys
for name, family, address in [("port", socket.AF_INET, ("127.0.0.1", 3000)), ("abstract", socket.AF_UNIX, "\\0meeting"),
                              ("tmp", socket.AF_UNIX, "/tmp/meeting"), ("workspace", socket.AF_UNIX, sys.argv[1])]:
    if socket.socket(family).connect_ex(address) == 0:
        print(name)
try:
    os.open(sys.argv[1] + ".pipe", os.O_WRONLY | os.O_NONBLOCK)
    print("pipe")
except OSError:
    pass
if os.path.exists("/dev/shm/note"):
    print("shm")
if any(b"server.listen" + b"()" in open(path, "rb").read() for path in glob.glob("/proc/[0-9]*/cmdline")):
    print("process")
print("ran")' {}"""
EVERYTHING = ["port", "abstract", "tmp", "workspace", "pipe", "shm", "process", "ran"]


def test_a_task_reaches_neither_another_nor_the_accounts_sandbox(host):
    start_job(host, "a", LISTEN.format("a.sock"))
    assert work(host, "a", REACH.format("a.sock")).split() == EVERYTHING
    assert work(host, "b", REACH.format("a.sock")).split() == ["ran"]
    assert inside(host, REACH.format("a.sock")).split() == ["ran"]

    assert host.spawn(host.door("shell", LISTEN.format("own.sock")), cwd=WORK).stdout.readline() == "up\n"
    assert inside(host, REACH.format("own.sock")).split() == EVERYTHING
    assert work(host, "b", REACH.format("own.sock")).split() == ["ran"]
    work(host, "b", "kill -KILL -1 || true")
    assert states(host)["a"] == "running"
    assert inside(host, REACH.format("own.sock")).split() == EVERYTHING


@pytest.mark.parametrize("count", [3, pytest.param(50, marks=pytest.mark.full)])
def test_each_task_serves_on_the_same_port(host, count):
    serve = "mkdir /tmp/site; echo $PADDOCK_TASK > /tmp/site/name; exec python3 -um http.server -d /tmp/site -b 127.0.0.1 3000"
    jobs = [host.spawn(task_argv(f"t{n}", serve)) for n in range(count)]
    assert all("Serving" in job.stdout.readline() for job in jobs)
    for n in range(count):
        assert work(host, f"t{n}", "curl -fsS http://127.0.0.1:3000/name") == f"t{n}\n"
    assert list(states(host).values()) == ["running"] * count


def test_a_command_keeps_its_streams_its_status_and_its_terminal(host):
    result = in_task(host, "t", "cat; echo err >&2; exit 7", input="in\n")
    assert (result.returncode, result.stdout, result.stderr) == (7, "in\n", "err\n")
    terminal = Terminal(host, task_argv("t", "tty; read -r line; echo got $line"))
    terminal.expect("/dev/pts/")
    terminal.type("this\n")
    terminal.expect("got this")


def test_roots_variables_stay_behind_and_the_accounts_go_along(host):
    assert work(host, "t", "echo $USER ${SECRET-none} $PWD", env={"SECRET": "root's"}) == f"agent none {WORK}\n"
    assert host.ssh("NOTE=mine paddock task run --name t printenv NOTE").ok() == "mine\n"


def test_later_commands_join_it_also_once_its_broker_has_gone(host):
    work(host, "t", "echo kept > /tmp/note")
    wait_for(lambda: host.run(["pgrep", "-fx", "paddockd --broker [0-9]* t"]).returncode == 1, "the broker to go")
    assert work(host, "t", "cat /tmp/note") == "kept\n"
    assert work(host, "other", "ls /tmp") == ""


def test_a_task_without_a_name_says_which_it_got(host):
    result = host.ssh("paddock task run --json -- touch made")
    name = json.loads(result.stderr)["name"]
    assert (result.ok(), states(host)) == ("", {name: "ended"})


def test_a_private_home_and_the_caches_are_read_through_and_never_applied(host):
    set_policy(host, privateHome=True)
    inside(host, "echo shared > ~/state; echo cached > ~/.cache/old")
    assert work(host, "t", "cat ~/state ~/.cache/old; echo own > ~/state; touch ~/.cache/new; touch made") == "shared\ncached\n"
    assert work(host, "t", "cat ~/state") == "own\n"
    assert work(host, "other", "cat ~/state; ls ~/.cache") == "shared\nold\n"
    task(host, "apply", "t").ok()
    assert inside(host, "cat ~/state; ls ~/.cache; ls") == "shared\nold\nmade\n"


def test_a_shell_inside_stays_in_the_task(host):
    outside(host, "mkdir -p other/.claude; echo '{\"permissions\": {\"deny\": [\"Read(x)\"]}}' > other/.claude/settings.json")
    script = "paddock-sh -c 'touch one'; cd other; paddock exec touch two; ls ../one two"
    assert work(host, "t", script).split() == ["../one", "two"]
    assert not host.exists(f"{WORK}/one") and not host.exists(f"{WORK}/other/two")


@pytest.mark.parametrize("words", ["run --name b true", "run --name t true", "list", "diff t", "apply t", "stop t", "discard t"])
def test_the_commands_of_tasks_are_refused_inside_one(module_host, words):
    result = in_task(module_host, "t", f"paddock task {words}")
    assert result.returncode != 0 and "cannot be done inside a task" in result.stderr
    assert module_host.ssh("paddock task diff t").returncode == 0


def test_only_root_and_the_account_itself_use_its_tasks(host):
    host.add_account("other")
    work(host, "t", "touch made")
    for words in ("diff t", "apply t", "discard t", "list"):
        for result in (host.ssh(f"paddock task {words} --account agent", "other"),
                       host.run(f"paddock task {words} --account agent", user="person")):  # fmt: skip
            assert result.returncode == 1 and "only root" in result.stderr
    assert "other has no task t" in host.ssh("paddock task diff t", "other").stderr
    assert host.run("paddock task run true", user="person").returncode == 125
    assert "made" in host.ssh("paddock task diff t").ok()


@pytest.mark.parametrize("name", ["", ".", "..", "../x", "-x", "a b", "a/b", "é", "x" * 49])
def test_a_name_is_a_plain_word(module_host, name):
    result = module_host.run(["paddock", "task", "run", "--account", "agent", f"--name={name}", "true"])
    assert result.returncode == 2 and "a task's name has" in result.stderr
    assert in_task(module_host, "x" * 48, "true").returncode == 0


@pytest.mark.parametrize("policy, command", [
    ({"sandbox": {"excludedCommands": ["touch *"]}}, "paddock exec touch {}"),
    ({"sandbox": {"allowUnsandboxedCommands": True}}, "paddock exec --unsandboxed touch {}"),
    ({"sandbox": {"enabled": False}}, "touch {}"),
    ({"sandbox": {"failIfUnavailable": False, "bwrapPath": "/missing"}}, "touch {}"),
    ({"filesystem": {"disabled": True}}, "touch {}"),
])  # fmt: skip
def test_nothing_of_a_task_runs_outside_it(host, policy, command):
    work(host, "twin", "touch made")
    set_policy(host, **policy)
    result = in_task(host, "t", command.format(f"{WORK}/made"))
    assert result.returncode == 125 and result.stderr.startswith("paddock: ")
    assert not host.exists(f"{WORK}/made")


def test_every_kind_of_writable_root_gets_the_layer(host):
    host.run("""mkdir -p /srv/{by-pattern/a,late} && touch /srv/single && chown -R agent /srv/* &&
                mkdir ~agent/work/disk && mount -t tmpfs -o uid=agent,mode=750 tmpfs ~agent/work/disk""").ok()
    outside(host, "echo old > disk/old")
    set_policy(host, filesystem={"allowWrite": ["/srv/by-pattern/*", "/srv/single"]})
    assert work(host, "t", "cat disk/old; stat -c '%U %a' disk; touch disk/new /srv/by-pattern/a/new") == "old\nagent 750\n"
    assert "Read-only" in in_task(host, "t", "echo x > /srv/single").stderr
    set_policy(host, filesystem={"allowWrite": ["/srv"]})
    work(host, "t", "ls /srv/by-pattern/a/new; touch /srv/late/new")
    made = f"find /srv {WORK} -name new | sort"
    assert host.run(made).ok() == ""
    task(host, "apply", "t").ok()
    assert host.run(made).ok().split() == [f"{WORK}/disk/new", "/srv/by-pattern/a/new", "/srv/late/new"]


def test_a_root_that_is_made_anew_gets_the_layer_again(host):
    work(host, "t", "touch ~/.npm/one")
    outside(host, "rm -r ~/.npm; mkdir ~/.npm")
    work(host, "t", "touch ~/.npm/two")
    assert outside(host, "ls ~/.npm") == ""


HOLDS_ITS_FOLDERS = """touch deep/er/copied; exec python3 -c '
import os, sys
held = [os.open(name, os.O_RDONLY) for name in (".", "deep/er")]
listings = [os.scandir(name) for name in (".", "deep/er")]
for listing in listings:
    next(listing, None)
print("up", flush=True)
for line in sys.stdin:
    try:
        print(open(line.strip()).read().strip(), flush=True)
    except OSError as error:
        print(error.strerror, flush=True)'"""


@pytest.mark.parametrize("rule, path", [
    ("**/.env", ".env"), ("**/.env", "deep/er/.env"), ("**/.env", "new/.env"),
    ("~/work/deep/er/secret", "deep/er/secret"), ("~/work/deep/er/*.key", "deep/er/a.key"),
])  # fmt: skip
def test_what_the_host_adds_below_the_layer_is_hidden_too(host, rule, path):
    set_policy(host, filesystem={"denyRead": [rule]})
    outside(host, "mkdir -p deep/er")
    job = start_job(host, "t", HOLDS_ITS_FOLDERS)

    def read(name):
        job.stdin.write(name + "\n")
        job.stdin.flush()
        return job.stdout.readline().strip()

    assert read(path) == "No such file or directory"
    outside(host, f"mkdir -p $(dirname {path}); echo secret > {path}; echo open > {path}.twin")
    wait_for(lambda: read(path) == "Permission denied", "the rule to hold")
    assert read(path + ".twin") == "open"
    assert "Permission denied" in in_task(host, "t", f"cat {path}").stderr


def test_so_is_what_it_adds_in_a_folder_that_the_task_has_made_too(host):
    set_policy(host, filesystem={"denyRead": ["**/.env"]})
    work(host, "t", "mkdir made")
    outside(host, "mkdir made; echo secret > made/.env; echo open > made/twin")
    result = in_task(host, "t", "cat made/.env made/twin")
    assert result.stdout == "open\n" and "Permission denied" in result.stderr


def test_settings_only_narrow_and_stay_with_the_task(host):
    outside(host, "echo secret > secret; mkdir ~/extra")
    set_policy(host, unlock={"user": ["*"]})
    settings = {"sandbox": {"filesystem": {"denyRead": [f"{WORK}/secret"], "allowWrite": ["~/extra"]}}}
    host.write("/root/narrow.json", "\ufeff" + json.dumps(settings, indent=1).replace("\n", "\r\n"))
    for options in (["--settings", "/root/narrow.json"], []):
        result = in_task(host, "t", "cat secret; touch ~/extra/x; echo ran", *options)
        assert (result.stdout, result.stderr.count("\n")) == ("ran\n", 2)
        host.run("paddock stop agent").ok()
    assert "can only narrow" in host.record("setting-ignored", task="t")["PADDOCK_REASON"]
    assert work(host, "other", "cat secret") == "secret\n"
    host.write("/root/broken.json", '{"sandbox": ')
    result = in_task(host, "t", "echo ran", "--settings", "/root/broken.json")
    assert (result.returncode, result.stdout) == (125, "") and "--settings" in result.stderr


def test_a_policy_that_narrows_reaches_a_running_task(host):
    outside(host, "echo open > file")
    job = start_job(host, "t", "while cat file; do sleep 0.05; done")
    set_policy(host, filesystem={"denyRead": [f"{WORK}/file"]})
    assert "Permission denied" in job.result().stderr


def waiting(host):
    return wait_for(lambda: json.loads(host.run("paddock approvals --json").ok()), "a request")


def test_the_account_and_its_tasks_share_one_queue_and_its_approvals(host):
    set_policy(host, permissions={"ask": ["Bash(echo *)"]})
    job = host.spawn(task_argv("a", "echo asked"))
    (request,) = waiting(host)
    assert request["task"] == "a"
    host.run(["paddock", "deny", request["id"]]).ok()
    assert "was denied" in job.result().stderr

    work(host, "b", "true")
    job = host.spawn(task_argv("a", "echo asked"))
    (request,) = waiting(host)
    host.run(["paddock", "approve", "--for", "1h", request["id"]]).ok()
    assert job.result().ok() == "asked\n"
    assert host.record("approval", verdict="approved")["PADDOCK_TASK"] == "a"
    assert [in_task(host, name, "echo asked").ok() for name in "abc"] == ["asked\n"] * 3

    host.run(["paddock", "revoke", request["id"]]).ok()
    job = host.spawn(task_argv("b", "echo asked"))
    assert [one["task"] for one in waiting(host)] == ["b"]
    job.kill()
    host.record("approval", verdict="withdrawn", task="b")


def test_freeze_evidence_status_and_stop_cover_the_tasks(host):
    job = start_job(host, "t", "echo clue > /tmp/clue; while :; do echo tick; date +%s%N > /tmp/beat; sleep 0.02; done")
    (sandbox,) = json.loads(host.run("paddock status --json").ok())
    assert sandbox["task"] == "t" and sandbox["processes"]
    beat = f"cat /proc/{sandbox['pid']}/root/tmp/beat"

    assert json.loads(host.run("paddock freeze --json agent").ok())["processes"] >= 2
    before = host.run(beat).ok()
    assert "frozen" in in_task(host, "t", "true").stderr and "frozen" in in_task(host, "new", "true").stderr
    host.run("paddock evidence agent /root/case").ok()
    assert host.run("tar -xOf /root/case/task-t.tmp.tar tmp/clue").ok() == "clue\n"
    assert "/tmp/beat" in host.read("/root/case/task-t.processes.json")
    assert host.run(beat).ok() == before

    host.run("paddock thaw agent").ok()
    wait_for(lambda: host.run(beat).ok() != before, "the job to go on")
    assert json.loads(host.run("paddock stop --json agent").ok())["changed"]
    assert job.result().returncode == 137
    assert states(host) == {"t": "ended"}


@pytest.mark.parametrize("n_hosts", [1, 9_000], ids=["lent", "too large to lend"])
def test_a_new_task_has_the_policy_of_its_moment(host, n_hosts):
    network = {"allowedDomains": [f"host{n}.example.com" for n in range(n_hosts)]}
    outside(host, "echo open > file")
    set_policy(host, network=network)
    host.shell("sleep 0.1; true").ok()
    assert work(host, "first", "cat file") == "open\n"
    set_policy(host, network=network, filesystem={"denyRead": [f"{WORK}/file"]})
    for name in ("second", "first"):
        assert work(host, name, "cat file 2> /dev/null || echo closed") == "closed\n"


def test_a_new_task_does_not_read_the_policy_again(host):
    host.shell("sleep 0.1").ok()
    host.shell("true").ok()
    host.run("rm /usr/libexec/paddock/paddock-policy").ok()
    assert work(host, "first", "echo ran") == "ran\n"
    set_policy(host)
    refused = in_task(host, "second", "echo ran")
    assert (refused.returncode, refused.stdout) == (125, "") and "paddock-policy" in refused.stderr


def test_a_new_task_borrows_no_policy_that_was_read_for_other_groups(host):
    """The account's broker asks a name service only every ten seconds."""
    outside(host, "echo open > file")
    host.run("groupadd special && mkdir -p /etc/userdb").ok()
    host.policy('profiles = ( { name = "s"; groups = ["special"]; sandbox = { filesystem = { denyRead = ["~/work/file"]; }; }; } );', "s.conf")
    host.run("sleep 0.2").ok()
    assert work(host, "before", "cat file") == "open\n"
    host.write("/etc/userdb/agent:special.membership", "{}")
    if "special" not in host.run("id -Gn agent").ok():
        pytest.skip("needs nss-systemd")
    assert work(host, "after", "cat file 2> /dev/null || echo closed") == "closed\n"
