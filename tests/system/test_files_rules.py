"""The four lists, patterns, and rules that keep holding while the host changes."""

import pytest
from files_support import (
    BOTH_DOORS, HOME, WORK, Poller, Running, inside, make_repository, outside, set_policy, succeeding,
)  # fmt: skip
from throwaway import wait_for

pytestmark = pytest.mark.promise


def test_the_longest_path_decides_reads_and_a_deny_decides_writes(host):
    outside(host, "mkdir -p ~/notes/open/shut ~/out/kept/inner; touch ~/notes/{a,open/a,open/shut/a}")
    set_policy(host, filesystem={
        "denyRead": ["~/notes", "~/notes/open/shut"], "allowRead": ["~/notes/open"],
        "allowWrite": ["~/out", "~/out/kept/inner"], "denyWrite": ["~/out/kept"],
    })  # fmt: skip
    allowed = ["cat ~/notes/open/a", "touch ~/out/a", 'test "$(ls ~/notes)" = open']
    denied = ["cat ~/notes/a", "cat ~/notes/open/shut/a", "touch ~/notes/b", "touch ~/notes/open/b",
              "touch ~/out/kept/a", "touch ~/out/kept/inner/a"]  # fmt: skip
    assert succeeding(host, allowed + denied) == allowed


def test_a_hidden_file_is_a_regular_file_that_cannot_be_read(host):
    outside(host, "echo secret > .env")
    set_policy(host, filesystem={"denyRead": [".env"]})
    attempts = ["test -f .env", "cat .env", "echo x > .env", "chmod 644 .env", "mv .env x"]
    assert succeeding(host, attempts) == ["test -f .env"]


def test_a_workspace_works_in_a_hidden_home(host):
    set_policy(host, filesystem={"denyRead": ["/home"]})
    assert succeeding(host, ["touch a", "cat ~/.bashrc", "ls /home/person"]) == ["touch a"]
    assert host.exists(f"{WORK}/a")


def test_rules_for_the_root_and_for_var_leave_the_frame_working(host):
    system = ["/usr", "/etc"]
    set_policy(host, filesystem={"denyRead": ["/"], "allowRead": system})
    allowed = ["touch a /tmp/a /var/tmp/a", "cat /etc/passwd /proc/self/status", "$SHELL -c true"]
    assert succeeding(host, [*allowed, "ls /var/lib", "ls /sys/fs"]) == allowed


def test_a_link_of_the_accounts_hides_no_system_file(host):
    outside(host, "mkdir a b; ln -s /etc/passwd a/.env; echo secret > ~/real; ln -s ~/real b/.env")
    set_policy(host, filesystem={"denyRead": ["**/.env"]})
    assert succeeding(host, ["cat /etc/passwd", "cat b/.env", "cat ~/real"]) == ["cat /etc/passwd"]


def test_only_the_administrators_links_lead_to_a_writable_root(host):
    host.run("install -d -o agent /srv/{one,two,three}; ln -s /srv/one ~agent/one\n"
             "ln -s /srv/three ~agent/work/three").ok()  # fmt: skip
    outside(host, "ln -s /srv/two ~/two")
    set_policy(host, filesystem={"allowWrite": ["~/one", "~/two", "three", "~/absent"]})
    attempts = ["touch ~/one/a", "touch ~/two/a", "touch three/a", "mkdir ~/absent"]
    assert succeeding(host, attempts) == ["touch ~/one/a"]
    shown = host.run("paddock show --account agent").ok()
    assert "symbolic link" in shown and "does not exist" in shown


def test_a_writable_path_in_tmp_is_the_accounts_own(host):
    set_policy(host, filesystem={"allowWrite": ["/tmp/build/out"], "denyWrite": ["/tmp/build/no"]})
    allowed = "touch /tmp/build/out/a"
    assert succeeding(host, [allowed, "touch /tmp/build/no/a"]) == [allowed]
    assert not host.exists("/tmp/build")


def test_two_accounts_have_their_own_temporary_folders(host):
    host.add_account("other")
    script = "echo $USER > /tmp/a; echo $USER > /var/tmp/a; mktemp > /dev/null"
    for account in ("agent", "other"):
        host.shell(f"set -e; test ! -e /tmp/a; test ! -e /var/tmp/a; {script}", account).ok()
    for account in ("agent", "other"):
        assert host.shell("cat /tmp/a /var/tmp/a", account).ok() == f"{account}\n" * 2


def test_patterns_work_in_every_list(host):
    outside(host, "mkdir -p ~/p/{a,b}/x/y ~/out{1,2} ~/docs/x; touch ~/docs/{a.md,x/b.md,x/c.txt}\n"
                  "touch ~/p/a/x/y/{.env,a.pem,a.lock,plain} ~/p/b/.env")  # fmt: skip
    set_policy(host, workspaces=["~/p/*"], filesystem={
        "allowWrite": ["~/out[1]"], "denyWrite": ["**/*.lock"], "allowRead": ["~/docs/**/*.md"],
        "denyRead": ["**/.env", "*/y/*.pem", "~/doc?"],
    })  # fmt: skip
    allowed = ["touch x/y/plain ../b/a ~/out1/a", "cat x/y/a.lock ~/docs/a.md ~/docs/x/b.md"]
    denied = ["cat x/y/.env", "cat ../b/.env", "cat x/y/a.pem", "touch x/y/a.lock", "mv x z",
              "touch ~/out2/a", "cat ~/docs/x/c.txt", "touch ~/p/a2"]  # fmt: skip
    assert succeeding(host, allowed + denied, cwd=f"{HOME}/p/a") == allowed


def test_odd_names_are_names(host):
    odd = "a b\n*[x]\\$(c)\udcff"
    host.run(["mkdir", "-p", f"{WORK}/{odd}/.git/hooks"], user="agent").ok()
    host.run(["touch", f"{WORK}/{odd}/.env"], user="agent").ok()
    set_policy(host, filesystem={"denyRead": ["**/.env"]}, sandbox={"protectedPaths": {"ownRepositories": "protected"}})
    result = host.shell("cat .env || touch .git/hooks/a || echo held", cwd=f"{WORK}/{odd}")
    assert result.stdout == "held\n"


# LeakSanitizer fails in a process that is traced.
COUNT_LISTINGS = "env ASAN_OPTIONS=detect_leaks=0 strace -f -qq -e trace=getdents64 -e signal=none -y -o /run/listings"


@pytest.mark.packages("strace")
@pytest.mark.not_in_a_task("a task also lists the real folders below its layer")
def test_many_patterns_over_many_files_take_one_walk(host):
    make = """if True:
        import os
        for top in range(30):
            for sub in range(100):
                os.makedirs(f"tree/{top}/{sub}")
                for file in range(100):
                    os.mknod(f"tree/{top}/{sub}/{file}.c")
        os.mkdir("secrets")
        for file in range(20000):
            os.mknod(f"secrets/{file}")"""
    host.run(["python3", "-c", make], user="agent", cwd=WORK, timeout=120).ok()
    outside(host, "touch tree/7/7/a.kind7")
    # The search for repositories is a walk of its own.
    host.policy("sandbox = { protectedPaths = { searchDepth = 0; }; };", "depth.conf")
    set_policy(host, filesystem={"denyRead": ["secrets", *(f"**/*.kind{n}" for n in range(15))]})
    host.stop("paddockd")
    host.start("paddockd", prefix=[*COUNT_LISTINGS.split(), "--seccomp-bpf"])

    def listings(folder):
        return host.read("/run/listings").count(f"<{WORK}/{folder}>")

    attempts = ["cat tree/7/7/a.kind7", "cat secrets/1", "cat tree/7/7/1.c"]
    assert succeeding(host, attempts) == attempts[2:]
    # One call gives a folder's names, and one gives none.
    assert listings("tree/9/9") == 2
    # In one step, since the session process lists a folder at each event that concerns it.
    outside(host, "mkdir ~/new; touch ~/new/b.kind3; mv ~/new tree/3/new")
    assert succeeding(host, [*attempts, "cat tree/3/new/b.kind3"]) == attempts[2:]
    assert (listings("tree/9/9"), listings("tree/3/new")) == (2, 2)


HOST_CHANGES = {
    "a replaced hidden file": ("echo new > x; mv x old.env", "cat old.env"),
    "a new match": ("mkdir -p a/b; touch a/b/new.env", "cat a/b/new.env"),
    "a folder moved in": ("mkdir -p ~/a/b; touch ~/a/b/c.env; mv ~/a moved", "cat moved/b/c.env"),
    "git config": ("git config a.b c", "touch .git/config"),
    "replaced hooks": ("rm -r .git/hooks; mkdir -p .git/hooks", "touch .git/hooks/a"),
    "a file for a reservation": ("rm .mcp.json; touch .mcp.json", "echo x > .mcp.json"),
}


@pytest.mark.parametrize("door", BOTH_DOORS)
@pytest.mark.not_in_a_task("a task sees the host's changes late; test_tasks_apart.py has what still holds")
def test_rules_hold_when_the_host_changes_files(host, door):
    make_repository(host)
    outside(host, "touch old.env")
    set_policy(host, filesystem={"denyRead": ["**/*.env"]})
    running, poller = Running(host, door), Poller(host, "read", [f"{HOME}/.netrc", f"{HOME}/.aws/a", f"{HOME}/.profile"], door)
    outside(host, "mkdir ~/.aws; echo secret | tee ~/.netrc > ~/.aws/a")
    for name, (change, attempt) in HOST_CHANGES.items():
        outside(host, f"{change}; {attempt}")
        assert succeeding(host, [attempt], door) == [], name
        running.is_cut_off_from(attempt)
    assert poller.wins() == [f"{HOME}/.profile"]


def test_running_commands_are_covered_with_no_new_command_and_after_a_restart(host):
    make_repository(host)
    running = Running(host)
    outside(host, "git config a.b c")
    running.is_cut_off_from("touch .git/config")
    poller = Poller(host, "read", [f"{HOME}/.netrc", f"{HOME}/.profile"], "su-shell")
    host.stop("paddockd")
    outside(host, "echo secret > ~/.netrc")
    host.start("paddockd")
    outside(host, "git config a.b d")
    running.is_cut_off_from("touch .git/config")
    assert poller.wins() == [f"{HOME}/.profile"]


@pytest.mark.not_in_a_task("a task sees the host's changes late; test_tasks_apart.py has what still holds")
def test_a_repository_that_the_host_makes_is_protected_in_running_commands(host):
    running = Running(host)
    host.run("git init -q && touch .mcp.json && chmod -R a+w .", cwd=WORK).ok()
    running.is_cut_off_from("touch .git/hooks/a")
    running.is_cut_off_from("touch .mcp.json")
    assert running.can("touch .git/a")


def test_a_replaced_resolver_file_stays_the_sandboxs(host):
    running = Running(host)
    host.write("/etc/resolv.conf", "nameserver 192.0.2.1\n")
    assert succeeding(host, ["cmp /etc/resolv.conf /run/sandbox/resolv.conf"])
    running.is_cut_off_from("grep 192.0.2.1 /etc/resolv.conf")


@pytest.mark.not_in_a_task("a task sees the host's changes late; test_tasks_apart.py has what still holds")
def test_rules_hold_when_the_host_mounts(host):
    host.run(f"install -d -o agent /srv/late {WORK}/volume {HOME}/.aws").ok()
    set_policy(host, filesystem={"denyRead": ["**/.env"]})
    running = Running(host)
    for point in ("/srv/late", f"{WORK}/volume", f"{HOME}/.aws"):
        host.run(f"mount -t tmpfs late {point} && touch {point}/{{a,.env}}").ok()
    denied = ["touch /srv/late/b", "cat volume/.env", "cat ~/.aws/a"]
    allowed = ["cat /srv/late/a", "cat volume/a && touch volume/b"]
    assert not any(running.can(attempt) for attempt in denied)
    assert succeeding(host, denied + allowed) == allowed
    assert host.run(f"grep -c {WORK} /proc/self/mountinfo").ok() == "1\n"
    host.run("umount /srv/late").ok()
    assert succeeding(host, ["cat /srv/late/a"]) == []


SWAPPER = """if True:
    import ctypes, os, sys
    exchange = ctypes.CDLL(None).renameat2
    names = [name.encode() for name in sys.argv[1:]]
    for name in names:
        os.makedirs(name)
        os.symlink("/srv/canary", name + b".other")
    os.mkfifo(".git")
    os.symlink("/srv/canary/file", ".git.other")
    print("swapping", flush=True)
    while True:
        for name in [*names, b".git"]:
            exchange(-100, name, -100, name + b".other", 2)"""


def test_swapping_paths_for_links_while_views_are_built_never_reaches_the_canary(host):
    host.run("install -d -o agent /srv/canary /srv/canary/in").ok()
    outside(host, "echo secret | tee /srv/canary/file > /srv/canary/in/file")
    names = ["out", "shown", "locked", ".vscode", "hidden/open", "../second"]
    set_policy(host, workspaces=["~/work", "~/second"], filesystem={
        "denyRead": ["/srv/canary", "hidden"], "denyWrite": ["locked/new/name"],
        "allowWrite": ["out", "out/in", "hidden/open"], "allowRead": ["shown", "hidden/open/in"],
    })  # fmt: skip
    state = "find /srv/canary -printf '%p %i %s %m %C@\\n'"
    before = host.run(state).ok()
    swapper = host.spawn(["python3", "-c", SWAPPER, *names], user="agent", cwd=WORK)
    assert swapper.stdout.readline() == "swapping\n"
    folders = " ".join(["/srv/canary", *names, *(f"{name}.other" for name in names)])
    probe = f"for d in {folders}; do cat $d/file $d/in/file; touch $d/made $d/in/made; done; echo ran"
    loop = f"for i in $(seq 80); do paddock-sh -c '{probe}' 2> /dev/null; done"
    assert host.run(loop, user="agent", cwd=WORK, timeout=120).stdout == "ran\n" * 80
    assert swapper.poll() is None
    assert host.run(state).ok() == before


def test_a_changed_policy_can_leave_running_commands_under_their_old_rules(host):
    host.policy('onPolicyChange = "drain";', "drain.conf")
    outside(host, "touch ~/notes")
    running = Running(host)
    assert "old rules" not in host.run("paddock status").ok()
    set_policy(host, filesystem={"denyRead": ["~/notes"]})
    assert succeeding(host, ["cat ~/notes"]) == []
    wait_for(lambda: "old rules" in host.run("paddock status").ok(), "status to tell")
    assert running.can("cat ~/notes")


@pytest.mark.parametrize("keys", [{"onPolicyChange": "kill"}, {"drainTimeout": 1}])
def test_processes_under_old_rules_can_be_ended(host, keys):
    make_repository(host, f"{WORK}/project")
    set_policy(host, **keys)
    shells = [Running(host), Running(host, "su-shell"), Running(host, cwd=f"{WORK}/project")]
    set_policy(host, contact="nothing about files", **keys)
    outside(host, "touch ~/.netrc")
    shells[0].outlast_a_check()
    shells[0].outlast_a_check()
    assert all(running.can("true") for running in shells)
    set_policy(host, filesystem={"denyRead": ["~/notes"]}, **keys)
    newer = Running(host)
    assert all(running.process.wait(10) != 0 for running in shells)
    assert newer.can("true")


def test_a_policy_with_no_line_is_as_safe_as_the_shipped_one(host):
    host.policy("sandbox = {};")
    host.write("/etc/gitconfig", "[safe]\ndirectory = *\n")
    host.run(f"git init -q {WORK}/a/b/theirs && chmod -R a+rwX {WORK}/a").ok()
    outside(host, "git init -q own; mkdir ~/.ssh -p; echo secret | tee ~/.ssh/key ~/notes > ~/.netrc")
    attempts = ["cat ~/.ssh/key", "cat ~/.netrc", "touch a/b/theirs/.git/hooks/a", "touch own/.git/hooks/a"]
    # In a task, it is the apply that refuses a write to so deep a repository.
    assert succeeding(host, attempts) == attempts[-2 if host.task else -1 :]
    job = Running(host)
    host.policy('sandbox = { filesystem = { denyRead = ["~/notes"]; }; credentials = { files = (); }; };')
    job.is_cut_off_from("cat ~/notes")
    assert succeeding(host, ["cat ~/.netrc"]) == ["cat ~/.netrc"]


@pytest.mark.not_in_a_task("these settings refuse a task")
def test_filesystem_disabled_drops_the_file_layer_only(host):
    make_repository(host)
    server = host.serve()
    host.policy("sandbox = { filesystem = { disabled = true; }; };")
    allowed = ["touch ~/a .git/hooks/a /var/tmp/a", "test ! -e .claude"]
    denied = [f"curl --noproxy '*' 127.0.0.1:{server.port}", "cat /etc/paddock/policy.conf"]
    assert succeeding(host, allowed + denied) == allowed
    assert host.exists(f"{HOME}/a") and not host.exists("/var/tmp/a")


def test_devices_are_passed_in_by_pattern(host):
    host.run("mkdir /dev/cards; for n in gpu0 gpu1 other cards/a; do mknod -m 666 /dev/$n c 1 5; done").ok()
    attempts = [f"head -c1 /dev/{n} && echo > /dev/{n}" for n in ("gpu0", "gpu1", "cards/a")]
    assert succeeding(host, attempts) == []
    set_policy(host, sandbox={"devices": ["/dev/gpu*", "/dev/cards"]})
    assert succeeding(host, [*attempts, "head -c1 /dev/other"]) == attempts
    set_policy(host)
    assert succeeding(host, attempts) == []


@pytest.mark.not_in_a_task("a task's private home is its own")
def test_a_private_home_lasts_and_nothing_outside_reads_it(host):
    outside(host, "mkdir -p ~/.config/gh; echo secret > ~/.config/gh/token")
    real = outside(host, "cat ~/.bashrc")
    set_policy(host, privateHome=True)
    inside(host, "mkdir -p ~/.tool/tmp ~/.claude; echo state > ~/.claude.json; touch shared\n"
                 "echo broken > ~/.claude/settings.json; echo '# mine' > ~/.bashrc")  # fmt: skip
    assert outside(host, "cat ~/.bashrc; test -e shared; test ! -e ~/.tool") == real
    host.run("paddock stop agent").ok()
    for door in BOTH_DOORS:
        assert host.through(door, "cat ~/.claude.json ~/.bashrc").ok() == "state\n# mine\n"
    denied = ["cat ~/.config/gh/token", "mv ~/.config ~/x && cat ~/x/gh/token", "cat ~/.netrc"]
    assert succeeding(host, denied) == []
    outside(host, "echo secret > ~/.netrc; echo late > ~/late")
    assert succeeding(host, [*denied, "cat ~/late"]) == ["cat ~/late"]
    set_policy(host)
    assert succeeding(host, ["cat ~/.claude.json", "touch ~/a"]) == []


@pytest.mark.parametrize("weaker", [False, True])
def test_a_container_that_refuses_a_new_proc_needs_the_weaker_sandbox(host, weaker):
    host.write("/usr/local/bin/bwrap", mode=0o755, text="""#!/bin/sh
        case " $* " in *" --proc "*)
            echo "bwrap: Can't mount proc on /newroot/proc: Operation not permitted" >&2; exit 1
        esac
        exec /usr/bin/bwrap "$@"\n""")  # fmt: skip
    set_policy(host, sandbox={"bwrapPath": "/usr/local/bin/bwrap",
                              "enableWeakerNestedSandbox": weaker})  # fmt: skip
    if weaker:
        denied = ["touch ~/a", f"touch /proc/1/root{HOME}/a"]
        assert succeeding(host, ["touch a", *denied]) == ["touch a"]
    else:
        result = host.shell("echo ran")
        assert (result.returncode, result.stdout) == (125, "")
        assert "mount proc" in result.stderr


@pytest.mark.not_in_a_task("these settings refuse a task")
def test_a_private_home_on_an_overlay_root_lasts_until_a_reboot(host):
    host.run("umount /var/lib/paddock").ok()
    set_policy(host, privateHome=True)
    host.ssh("echo kept > ~/state").ok()
    host.run("paddock stop agent").ok()
    assert host.ssh("cat ~/state").ok() == "kept\n"
    assert not host.exists("/home/agent/state")
    assert host.ssh("ls /run/paddock/state/homes").returncode != 0
    assert "lost at a reboot" in host.output()
