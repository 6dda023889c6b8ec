"""What an agent's tools and its administrator need of the sandbox, under the shipped policy."""

import json
import signal

import pytest
from files_support import HOME, TOOLS, WORK, Running, clear_workspace, inside, outside, set_policy
from throwaway import DOORS, wait_for

pytestmark = pytest.mark.packages(*TOOLS)

WRAPPED = "source /dev/null && eval '{}' \\< /dev/null && pwd -P >| /tmp/cwd"


@pytest.fixture
def host(module_host):
    clear_workspace(module_host)
    module_host.mark()
    return module_host


def serve(host, port, address="127.0.0.1"):
    server = host.spawn(host.door("shell", f"echo $$; exec python3 -m http.server -b {address} {port} 2>/dev/null"), cwd=WORK)
    pid = server.stdout.readline()
    wait_for(lambda: inside(host, f"ss -Hltn sport = {port}"), "the server")
    return pid


@pytest.mark.parametrize("door", ["shell", "ssh"])
def test_gdb_stops_at_main_and_keeps_the_shells_redirections(host, door):
    host.write(f"{WORK}/r/a.c", '#include <stdio.h>\nint main(int n, char **v) { puts(v[1]); return 3; }', user="agent")
    inside(host, "cd r; git init -q; gcc -g a.c")
    said = host.through(door, f"cd {WORK}/r; gdb -q -batch -ex 'break main' -ex 'run $HOME > out' -ex 'print n' -ex continue a.out").ok()
    assert "Breakpoint 1, main" in said and "$1 = 2" in said and "exited with code 03" in said
    assert host.read(f"{WORK}/r/out") == f"{HOME}\n"
    host.record("exec", exe=f"{WORK}/r/a.out")


def test_a_traced_shell_outside_is_still_confined(host):
    script = "exec /bin/sh -c 'echo $PADDOCK_CONFINED'"
    said = host.run(["gdb", "-q", "-batch", "-ex", "run", "--args", "paddock-sh", "-c", script], user="agent",
                    cwd=WORK, env={"SHELL": "/bin/sh"})  # fmt: skip
    assert "yes\n" in said.stdout, said


def test_lsof_and_ss_see_an_earlier_commands_server(host):
    pid = serve(host, 5173)
    assert host.ssh("lsof -ti :5173").ok() == pid
    assert f"pid={pid.strip()}," in inside(host, "ss -ltnp")


def test_screen_and_lock_files(host):
    host.ssh("screen -dmS kept; flock /run/lock/job true").ok()
    wait_for(lambda: ".kept" in host.shell("screen -ls").stdout, "screen's session")
    assert inside(host, "ls /run/lock") == "job\n" and not host.exists("/run/lock/job")
    assert host.run("paddock why --account agent write /run/lock/job").returncode == 0


@pytest.mark.parametrize("door", sorted(set(DOORS) - {"ssh-terminal"}))
def test_the_policys_variables_reach_every_door(host, door):
    set_policy(host, environment={"NAME": "it's $(a) b", "PLACE": "~/work/x", "WHO": "all"},
               profiles=[{"name": "p", "accounts": ["agent"], "environment": {"WHO": "agent"}}])  # fmt: skip
    assert host.through(door, "printenv NAME PLACE WHO").ok() == f"it's $(a) b\n{WORK}/x\nagent\n"


@pytest.mark.parametrize("name", ["PADDOCK_CONFINED", "https_proxy", "TMPDIR"])
def test_paddocks_own_variables_cannot_be_set(host, name):
    set_policy(host, environment={name: "x"})
    said = host.run("paddock check")
    assert said.returncode != 0 and "Paddock sets itself" in said.stdout + said.stderr


@pytest.mark.parametrize("address", ["127.0.0.1", "::1"])
def test_a_published_port_is_open_on_the_hosts_loopback_alone(host, address):
    set_policy(host, network={"publishPorts": [{"port": 5173, "hostPort": 15173}]})
    host.write(f"{WORK}/page", "hello\n", user="agent")
    serve(host, 5173, address)
    serve(host, 5174)
    fetch = "curl -fsS -m 10 http://localhost:15173/page"
    assert host.run(fetch, user="person").ok() == "hello\n"
    host.record("egress", route="published", port="5173", verdict="allow")
    assert host.run("ss -Hltn '( sport = 15173 or sport = 5173 or sport = 5174 )' | awk '{print $4}'").ok() == "127.0.0.1:15173\n"

    host.stop("paddockd", signal.SIGTERM)
    host.start("paddockd")
    wait_for(lambda: host.run(fetch).stdout == "hello\n", "the port to come back")
    held = host.spawn("exec 3<>/dev/tcp/127.0.0.1/15173; echo open; cat <&3 2>/dev/null; echo closed")
    assert held.stdout.readline() == "open\n"
    set_policy(host)
    assert held.result().stdout == "closed\n" and host.run(fetch).returncode == 7


def test_the_sandboxs_proxy_cannot_be_published(host):
    set_policy(host, network={"publishPorts": [{"port": 3128, "hostPort": 13128}]})
    assert host.run("paddock check").returncode != 0


def test_a_visitor_does_not_get_the_accounts_way_out(host):
    shared = host.serve()
    published = [{"port": shared.port, "hostPort": 15180}, {"port": 5181, "hostPort": 15181}]
    set_policy(host, network={"hostPorts": [shared.port], "publishPorts": published})
    host.write(f"{WORK}/page", "hello\n", user="agent")
    serve(host, 5181)
    assert inside(host, f"curl -fsS -m 10 http://localhost:{shared.port}/") == "hello\n"
    assert host.run("curl -fsS -m 10 http://localhost:15181/page", user="person").ok() == "hello\n"
    turned_away = host.run("curl -fsS -m 10 http://localhost:15180/", user="person")
    assert turned_away.returncode in (52, 55, 56) and len(shared.requests()) == 1


@pytest.mark.parametrize("command, note", [
    ("cat ~/.netrc", f'reading {HOME}/.netrc (it is hidden, by "~/.netrc" in sandbox.credentials.files at /etc/paddock/policy.conf:'),
    ("echo x >> ../.bashrc", f"writing {HOME}/.bashrc (it is"),
    ("mkdir -p ~/.tool/state", "(it is outside the workspaces and allowWrite); ask for an entry in sandbox.filesystem.allowWrite; contact: ops@example.com"),
    ("cd .git; cp config hooks/x", f"writing {WORK}/.git/hooks/x (it is a protected path"),
    ("git remote add a b", f"writing {WORK}/.git/config (it is a protected path"),
    (WRAPPED.format("touch /etc/x"), "writing /etc/x"),
    ("cat missing /etc/passwd > out", None),
    ("cat ~/.netrc; true", None),
    ("touch /srv/quiet", None),
])  # fmt: skip
def test_a_refused_file_gets_a_note(host, command, note):
    outside(host, "git init -q; touch ~/.netrc")
    set_policy(host, contact="ops@example.com", sandbox={"ignoreViolations": {"*": ["/srv/quiet"]}})
    said = host.shell(command, cwd=WORK).stderr
    notes = [line for line in said.splitlines() if line.startswith("paddock: ")]
    assert said and len(notes) == bool(note) and (not note or note in notes[0]), said


def test_a_bash_rule_sees_through_claude_codes_wrapper(host):
    set_policy(host, permissions={"deny": ["Bash(uname *)"]})
    assert host.shell(WRAPPED.format("echo uname -a")).ok() == "uname -a\n"
    refused = host.shell(WRAPPED.format("uname -a"))
    assert (refused.returncode, refused.stdout) == (125, "")
    assert host.record("refused")["PADDOCK_REASON"].endswith("it wraps: uname -a")


def test_a_broken_project_can_be_left_and_mended(host):
    project = f"{WORK}/r"
    host.write(f"{project}/.claude/settings.json", '{"permissions": {"deny": ["Read(./secret)",]}}', user="agent")
    host.write(f"{project}/secret", "value\n", user="agent")
    for command in ("cat secret", "cd . && cat secret", "cd $(cat secret)"):
        refused = host.shell(WRAPPED.format(command), cwd=project)
        assert (refused.returncode, refused.stdout) == (125, "") and '"cd"' in refused.stderr
    left = host.shell(WRAPPED.format("cd .."), cwd=project)
    assert left.returncode == 0 and "settings.json:1" in left.stderr and "without the project's rules" in left.stderr
    assert "settings.json" in host.record("setting-ignored")["PADDOCK_REASON"]
    assert inside(host, "cat /tmp/cwd; sed -i 's/,]/]/' r/.claude/settings.json") == f"{WORK}\n"
    assert "Permission denied" in host.shell("cat secret", cwd=project).stderr


def test_a_link_from_a_cache_works_once_the_cache_is_in_the_workspace(host):
    link = "mkdir -p ${UV_CACHE_DIR:=~/.cache/uv}; touch $UV_CACHE_DIR/a; ln $UV_CACHE_DIR/a a"
    assert "cross-device" in host.shell(link, cwd=WORK).stderr
    set_policy(host, environment={"UV_CACHE_DIR": "~/work/.cache/uv"})
    inside(host, link)


def test_the_recipes_for_a_remote_editor_and_for_signatures(host):
    set_policy(host, filesystem={"allowWrite": ["~/.vscode-server"]}, environment={"GNUPGHOME": "~/.cache"})
    assert host.ssh("mkdir -p ~/.vscode-server/bin").returncode != 0
    host.run("paddock enroll agent").ok()
    host.ssh("mkdir -p ~/.vscode-server/bin ~/.ansible/tmp/x && gpg --list-keys").ok()


def test_bwrap_gets_a_proc_of_its_own_if_nesting_is_allowed(host):
    nested = "bwrap --ro-bind / / --dev /dev --proc /proc --unshare-all sh -c 'echo /proc/[0-9]*'"
    assert host.shell(nested).returncode != 0
    set_policy(host, sandbox={"allowNestedUserNamespaces": True})
    assert inside(host, nested) == "/proc/1 /proc/2\n"
    job = Running(host)
    assert not job.can("unshare -Urm ls /run/sandbox/views/vault/store") and job.can("unshare -Urm true")
    assert not job.can("unshare -Urpfm --mount-proc sh -c 'echo x > /proc/sys/kernel/domainname'")


def test_paddock_run_takes_allow_write_from_its_own_settings(host):
    host.write("/home/person/s.json", json.dumps({"sandbox": {"filesystem": {"allowWrite": ["~/out"]}}}), user="person")
    script = "mkdir -p out p; cd p; paddock run --settings ../s.json -- touch ../out/made"
    host.run(script, user="person", cwd="/home/person").ok()
    set_policy(host, filesystem={"allowWrite": ["/srv/git"]})
    assert host.run(script, user="person", cwd="/home/person").returncode == 1


@pytest.mark.parametrize("options", ["--clearenv --setenv PATH /usr/bin", "--tmpfs /run/paddock"])
def test_the_shell_stays_in_a_nested_sandbox(host, options):
    set_policy(host, sandbox={"allowNestedUserNamespaces": True})
    nested = f"bwrap --ro-bind / / --dev /dev --proc /proc --unshare-all {options} paddock-sh -c 'echo ran; touch made'"
    said = host.shell(nested, cwd=WORK)
    assert said.stdout == "ran\n" and "Read-only file system" in said.stderr
    assert host.shell("paddock-sh -c 'touch made'", cwd=WORK).returncode == 0
