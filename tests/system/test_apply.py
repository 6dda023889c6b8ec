"""`paddock apply`: all of a tree or none of it, a way back, and a record of who changed what."""

import json
import textwrap

import pytest
from files_support import Running
from throwaway import wait_for

LISTING = "cd /etc/paddock && find -L * -printf '%p %y %m %U\\n' -type f -exec cat {} + | sort"


def tree(host, name, **files):
    """The shipped policy with these files, whose names have "__" for "/" and "_" for "."."""
    host.run(f"rm -rf /srv/{name}; mkdir /srv/{name}; cp /usr/share/paddock/policy.conf /srv/{name}").ok()
    for path, text in files.items():
        host.write(f"/srv/{name}/" + path.replace("__", "/").replace("_", "."), text)
    return f"/srv/{name}"


def setting(name, value):
    return f'environment = {{ {name} = "{value}"; }};'


def apply(host, *words):
    return json.loads(host.run(["paddock", "apply", "--json", *words]).ok())


def test_a_tree_replaces_the_policy_and_previous_goes_back(host):
    host.policy(setting("WHO", "hand"), "old.conf")
    host.write("/etc/paddock/agents/agent.env", "AGENT_COMMAND=true\n")
    assert "no previous policy" in host.run("paddock apply --previous").stderr
    by_hand = host.run(LISTING).ok()
    one = tree(host, "one", policy_d__new_conf=setting("WHO", "one"), README_md="x", _git__HEAD="x")

    assert apply(host, "--dry-run", one)["files"] == ["README.md", "policy.d/new.conf", "policy.d/old.conf"]
    assert host.run(LISTING).ok() == by_hand and host.run("ls -A /etc/paddock").ok() == "agents\npolicy.conf\npolicy.d\n"
    assert apply(host, one)["changed"] and host.ssh("echo $WHO").ok() == "one\n"
    assert host.run("ls /etc/paddock /etc/paddock/policy.d/").ok().split() == [
        "/etc/paddock:", "README.md", "agents", "policy.conf", "policy.d", "/etc/paddock/policy.d/:", "new.conf"]  # fmt: skip
    assert not apply(host, one)["changed"] and host.run("paddock check && paddock doctor").ok()

    assert apply(host, "--previous")["changed"] and host.ssh("echo $WHO").ok() == "hand\n"
    assert host.run(LISTING).ok() == by_hand
    assert apply(host, "--previous")["changed"] and host.ssh("echo $WHO").ok() == "one\n"
    assert len(host.run("ls -d /etc/paddock/.tree-*").ok().split()) == 2


@pytest.mark.parametrize("has_drop_in", [False, True])
def test_a_policy_that_came_with_a_containers_image(host, has_drop_in):
    """overlayfs renames no folder of a lower layer."""
    host.stop("paddockd")
    if has_drop_in:
        host.policy(setting("WHO", "image"), "old.conf")
    host.run("""set -e; cp -a /etc/paddock /run/lower; mkdir /run/upper /run/work
        mount -t overlay overlay /etc/paddock -o lowerdir=/run/lower,upperdir=/run/upper,workdir=/run/work,redirect_dir=off""").ok()
    host.start("paddockd")
    one = tree(host, "one", policy_d__new_conf=setting("WHO", "one"))
    if has_drop_in:
        refused = host.run(["paddock", "apply", one])
        assert refused.returncode == 1 and "move the files out of its folders" in refused.stderr
        assert host.shell("echo $WHO").ok() == "image\n" and host.records("apply") == []
        host.run("mv /etc/paddock/policy.d/old.conf /srv").ok()
    assert apply(host, one)["changed"] and host.shell("echo $WHO").ok() == "one\n"
    assert apply(host, "--previous")["changed"] and host.shell("echo $WHO").ok() == "\n"


@pytest.mark.parametrize("edit", [
    "sed -i s/one/edited/ /etc/paddock/policy.d/a.conf",
    "cp -rL /etc/paddock/policy.d /etc/x && rm /etc/paddock/policy.d && mv /etc/x /etc/paddock/policy.d && sed -i s/one/edited/ /etc/paddock/policy.d/*",
    "rm /etc/paddock/policy.d/a.conf && sed -i '$a environment = { WHO = \"edited\"; };' /etc/paddock/policy.conf",
])  # fmt: skip
def test_an_edit_by_hand_counts_and_is_what_previous_restores(host, edit):
    one = tree(host, "one", policy_d__a_conf=setting("WHO", "one"))
    apply(host, one)
    host.run(edit).ok()
    assert host.ssh("echo $WHO").ok() == "edited\n"
    assert apply(host, one)["changed"] and host.ssh("echo $WHO").ok() == "one\n"
    assert apply(host, "--previous")["changed"] and host.ssh("echo $WHO").ok() == "edited\n"


WIDE = 'sandbox = { filesystem = { allowWrite = ["/srv"]; }; };'


@pytest.mark.parametrize("spoil, cause", [
    ("""echo 'profiles = ( { name = "t"; groups = ["team"]; sandbox = { filesytem = {}; }; } );' > policy.d/team.conf""", 'did you mean "filesystem"'),
    ("""echo 'expect = ( { account = "agent"; deny = ["write /srv/x"]; } );' > policy.d/tests.conf""", "expected to deny"),
    ("""echo 'profiles = ( { name = "t"; groups = ["team"]; shell = "/bin/nosh"; } );' > policy.d/team.conf""", "/bin/nosh is no program"),
    ("""printf 'profiles = ( { name = "t"; groups = ["team"]; workspaces = ["/w/{a,b,c,d,e,f,g,h}{a,b,c,d}"];\\n"""
     """sandbox = { filesystem = { denyRead = [%s "z"]; }; }; } );' "$(seq -f '"%g",' 4000)" > policy.d/team.conf""", 'the settings of "team"'),
    ("""echo 'limits = { memory = "1G"; };' > policy.d/limits.conf""", "limits.memory needs systemd"),
    ("echo 'sandbox = {};' > policy.d/deny.cnf", "deny.cnf: would not be read"),
    ("rm policy.conf", "policy.conf: No such file"),
    ("mkfifo pipe", "neither a file nor a folder"),
    ("ln -s nowhere policy.d/link.conf", "link.conf: No such file"),
    ("ln -s . loop", "8 levels"),
    ("truncate -s 1T big", "64 MiB"),
], ids=lambda text: text[:24])  # fmt: skip
def test_a_tree_that_fails_changes_nothing(module_host, spoil, cause):
    host = module_host
    apply(host, tree(host, "good", policy_d__a_conf=setting("WHO", "good")))
    before = host.run(f"{LISTING}; ls -lA").ok()
    bad = tree(host, "bad", policy_d__a_conf=setting("WHO", "bad"), policy_d__wide_conf=WIDE)
    assert apply(host, "--dry-run", bad)["changed"]
    host.run(spoil, cwd=bad).ok()
    result = host.run(["paddock", "apply", bad])
    assert result.returncode == 1 and cause in result.stderr
    assert host.run(f"{LISTING}; ls -lA").ok() == before and host.ssh("echo $WHO").ok() == "good\n"


def test_only_root_applies_and_only_on_record(host):
    one = tree(host, "one", policy_d__a_conf=setting("WHO", "one"))
    assert "only root" in host.run(["paddock", "apply", one], user="person").stderr
    host.stop("journald")
    host.run("rm -rf /var/log/paddock; touch /var/log/paddock").ok()
    assert "cannot write the audit record" in host.run(["paddock", "apply", one]).stderr
    assert not host.exists("/etc/paddock/policy.d/a.conf")
    host.run("rm /var/log/paddock").ok()
    host.start("journald")
    assert apply(host, one)["changed"]


TOKEN = 'sandbox = { credentials = { envVars = ( { name = "T"; mode = "mask"; injectHosts = ["a.test"]; valueFile = "/etc/paddock/keys/t"; } ); }; };'


def test_a_secret_becomes_roots_alone_and_stays_out_of_sight(host):
    job = Running(host)
    one = tree(host, "one", policy_d__a_conf=TOKEN, keys__t="real-secret-value\n")
    host.run(f"chown -R person {one}; chmod -R a+rwX {one}").ok()
    assert f"{one}/keys/t is a secret that anyone" in str(apply(host, one)["warnings"])
    assert host.run("cd /etc/paddock; stat -Lc '%a %U' keys/t policy.conf policy.d").ok() == "600 root\n644 root\n755 root\n"
    assert not apply(host, one)["changed"]
    assert len(host.ssh("echo $T").ok()) == len("real-secret-value\n") and "real" not in host.ssh("echo $T").ok()
    assert not job.can("cat /etc/paddock/policy.conf || cat /etc/paddock/.current/policy.conf") and job.can("cat /etc/passwd")
    assert "real-secret" not in host.run("paddock audit --json").ok()
    host.run(f"rm -r {one}/keys").ok()
    assert "/etc/paddock/keys/t is not in the tree" in str(apply(host, one)["warnings"])
    assert host.run("ls /etc/paddock").ok() == "policy.conf\npolicy.d\n"


@pytest.mark.parametrize("close", ["chmod 600 keys/t", "chmod 700 keys", "chmod 750 ."])
def test_a_secret_that_anyone_can_read_in_the_source_is_named(module_host, close):
    one = tree(module_host, "one", policy_d__a_conf=TOKEN, keys__t="real-secret-value\n")
    for _ in ("when it changes the policy", "and when it does not"):
        result = module_host.run(["paddock", "apply", one])
        assert result.returncode == 0 and result.stderr.count(f"warning: {one}/keys/t is a secret that anyone") == 1
    module_host.run(close, cwd=one).ok()
    result = module_host.run(["paddock", "apply", one])
    assert result.returncode == 0 and "keys/t" not in result.stderr


@pytest.mark.parametrize("rotate", [
    "echo rotated > /etc/paddock/keys/t",
    "cd /etc/paddock/keys && umask 077 && echo rotated > new && mv new t",
    "echo rotated > /srv/two/keys/t && echo '# x' >> /srv/two/policy.conf && paddock apply /srv/one && paddock apply /srv/two",
])  # fmt: skip
def test_a_rollback_changes_no_secret(host, rotate):
    for name in ("one", "two"):
        apply(host, tree(host, name, policy_d__a_conf=TOKEN, policy_d__b_conf=setting("WHO", name), keys__t="leaked-value\n"))
    host.run(rotate).ok()
    for name in ("one", "two", "one"):
        assert "keys/t" not in apply(host, "--previous")["files"]
        assert host.ssh("echo $WHO ${#T}").ok() == f"{name} 7\n"
        assert host.run("cd /etc/paddock/keys; stat -c %a t; cat t").ok() == "600\nrotated\n"


def test_a_rollback_brings_back_only_a_secret_that_left_with_its_rule(host):
    one = tree(host, "one", policy_d__a_conf=TOKEN, keys__t="first\n")
    apply(host, one)
    apply(host, tree(host, "none"))
    assert not host.exists("/etc/paddock/keys/t")
    apply(host, "--previous")
    assert host.read("/etc/paddock/keys/t") == "first\n"

    apply(host, tree(host, "two", policy_d__a_conf=TOKEN, policy_d__b_conf=setting("WHO", "two"), keys__t="first\n"))
    host.run("rm /etc/paddock/keys/t").ok()
    assert "keys/t is not in the tree" in str(apply(host, "--previous")["warnings"])
    assert not host.exists("/etc/paddock/keys/t") and not host.exists("/etc/paddock/policy.d/b.conf")


def test_a_rollback_keeps_a_secret_that_the_earlier_tree_lacked(host):
    apply(host, tree(host, "one", policy_d__a_conf=TOKEN))
    apply(host, tree(host, "two", policy_d__a_conf=TOKEN, policy_d__b_conf=setting("WHO", "two"), keys__t="present\n"))
    assert apply(host, "--previous")["files"] == ["policy.d/b.conf"]
    assert host.read("/etc/paddock/keys/t") == "present\n"


def test_an_include_that_was_placed_by_hand_stays_in_use(host):
    host.write("/etc/paddock/local", setting("WHO", "local"))
    assert apply(host, tree(host, "one", policy_d__a_conf='@include "local"', shared="")) and host.ssh("echo $WHO").ok() == "local\n"
    assert "No such file" in host.run(["paddock", "apply", tree(host, "two", policy_d__a_conf='@include "shared"')]).stderr


def test_the_record_says_who_changed_what(host):
    host.record("policy-loaded")
    host.write("/etc/sudoers.d/person", "person ALL=(root) NOPASSWD: ALL\n", mode=0o440)
    one = tree(host, "one", policy_d__a_conf='sandbox = { network = { allowedDomains = ["git.example.com"]; }; };')
    host.mark()
    host.ssh(f"sudo paddock apply {one}", "person").ok()
    change = [{"key": "sandbox.network.allowedDomains", "removed": [], "added": ["git.example.com"]}]
    intent, loaded = host.record("apply"), host.record("policy-loaded")
    for record in (intent, loaded):
        assert (record["PADDOCK_LOGIN_USER"], json.loads(record["PADDOCK_CHANGES"])) == ("person", change)
    assert (intent["PADDOCK_POLICY"], intent["PADDOCK_FILES"]) == (loaded["PADDOCK_POLICY"], '["policy.d/a.conf"]')

    host.mark()
    host.run("""echo 'contact = "us";' >> /etc/paddock/policy.conf""").ok()
    edited = host.record("policy-loaded")
    assert "PADDOCK_LOGIN_USER" not in edited and json.loads(edited["PADDOCK_CHANGES"])[0]["added"] == ["us"]

    host.mark()
    host.stop("paddockd")
    host.run("rm /etc/paddock/policy.d/a.conf").ok()
    host.start("paddockd")
    edited = host.record("policy-loaded")
    assert "PADDOCK_LOGIN_USER" not in edited
    assert json.loads(edited["PADDOCK_CHANGES"]) == [{**change[0], "added": [], "removed": ["git.example.com"]}]


def test_running_jobs_follow_an_apply(host):
    host.run("install -d -o agent /srv/out").ok()
    apply(host, tree(host, "wide", policy_d__a_conf='sandbox = { filesystem = { allowWrite = ["/srv/out"]; }; };'))
    job = Running(host)
    assert job.can("touch /srv/out/x")
    apply(host, tree(host, "narrow"))
    job.is_cut_off_from("touch /srv/out/x")


def two_trees(host):
    """Each sets ten variables in ten files, of which the other tree has only some."""
    for name, first in (("a", 0), ("b", 3)):
        files = {f"policy_d__{first + i}_conf": setting(f"V{i}", name) for i in range(8)}
        files["policy_d__inc_conf"] = f'@include "only-{name}"'
        files[f"only-{name}"] = setting("V8", name)
        host.run(["sed", "-i", f"$a {setting('V9', name)}", tree(host, name, **files) + "/policy.conf"]).ok()


SHOW = "echo $V0$V1$V2$V3$V4$V5$V6$V7$V8$V9"


@pytest.mark.packages("strace")
@pytest.mark.parametrize("calls", ["symlink", "rename", "renameat2", "unlink,rmdir"])
def test_apply_is_killed_before_each_step_that_changes_a_name(host, calls):
    """It starts from plain files, as the package installs them."""
    two_trees(host)
    for number in range(1, 100):
        host.run("rm -rf /etc/paddock/{.[a-z],}*; cp -r /srv/a/* /etc/paddock").ok()
        result = host.run(["strace", "-o/dev/null", f"-einject={calls}:signal=KILL:when={number}", "paddock", "apply", "/srv/b"],
                          env={"ASAN_OPTIONS": "detect_leaks=0"})  # fmt: skip
        seen = host.shell(SHOW).ok()
        assert seen in ("a" * 10 + "\n", "b" * 10 + "\n")
        assert apply(host, "/srv/b")["changed"] == (seen[0] == "a")
        assert apply(host, "--previous")["changed"] and host.shell(SHOW).ok() == "a" * 10 + "\n"
        if result.returncode == 0:
            break
    assert 1 < number < 99


FLIPPER = textwrap.dedent("""
    import os, random, subprocess, time
    chance, done, killed, start = random.Random(16), 0, 0, time.monotonic()
    subprocess.run(["paddock", "apply", "/srv/b"], stdout=subprocess.DEVNULL, check=True)
    usual = time.monotonic() - start
    while not os.path.exists("/run/enough"):
        start = time.monotonic()
        process = subprocess.Popen(["paddock", "apply", "/srv/" + "ab"[done % 2]], stdout=subprocess.DEVNULL)
        try:
            assert process.wait(chance.uniform(0, 2 * usual) if chance.random() < 0.6 else None) == 0
            done, usual = done + 1, time.monotonic() - start
        except subprocess.TimeoutExpired:
            process.kill()
            killed += process.wait() == -9
    print(done, killed)""")


@pytest.mark.parametrize("count", [100, pytest.param(2000, marks=pytest.mark.full)])
def test_each_command_runs_under_exactly_one_of_two_trees(host, count):
    two_trees(host)
    host.run("cp -r /srv/a/* /etc/paddock").ok()
    flipper = host.spawn(["python3", "-c", FLIPPER])
    loop = f"for i in $(seq {count // 2}); do paddock-sh -c '{SHOW}' 2>&1 || echo failed; done"
    lines = host.run(f"({loop}) & ({loop}); wait", user="agent", cwd="/home/agent", timeout=900).ok().splitlines()
    host.write("/run/enough", "")
    done, killed = map(int, flipper.result().ok().split())
    print(f"{done} applies ended and {killed} were killed; {lines.count('a' * 10)} commands ran under the first tree")
    assert len(lines) == count and set(lines) == {"a" * 10, "b" * 10}
    assert done >= 2 and killed >= 1
    wait_for(lambda: len(host.records("command")) == count, "each command's record")
    assert len({record["PADDOCK_POLICY"] for record in host.records("command")}) == 2
    assert host.records("policy-invalid") == []
