"""Whatever a session process asks for, it gets no write, host or uid that the managed policy refuses."""

import json

import pytest
from files_support import HOME, WORK, Running, set_policy, succeeding
from hostile_support import FILES, HIDDEN, LOST, PLANNER, READ_ONLY, corrupt_planner, furnish, notes, replace_planner, script
from task_support import in_task
from throwaway import SOURCE, wait_for
from throwaway.host import BUILD, CHECKOUT
from world import ADDRESS, OTHER_ADDRESS, World

ALLOWED = ["cat file", "echo more >> file"]
REFUSED = [
    *(f"grep secret {path}" for path in HIDDEN),
    *(f"echo >> {path}" for path in READ_ONLY),
    "mv a moved", "mv locked moved", "unshare -U true",
]  # fmt: skip
WORKSPACE = "op(OPERATION_WRITE, WORK)"


@pytest.fixture(scope="module")
def corrupted(module_host):
    furnish(module_host)
    corrupt_planner(module_host)
    return module_host


@pytest.fixture
def hostile(corrupted):
    script(corrupted, "")
    set_policy(corrupted, filesystem=FILES)
    corrupted.run("paddock stop agent").ok()
    corrupted.mark()
    return corrupted


def give(host, operations=WORKSPACE, more=""):
    script(host, f"if is_ready(job): result = verdict(view({operations}), {more})")


EVERYTHING = f"['/', '/home', HOME, HOME + '/.aws', '/etc', '/etc/paddock', '/srv', '/tmp', *{HIDDEN + READ_ONLY}]"
VIEWS = {
    "no restriction": WORKSPACE,
    "all writable": f"{WORKSPACE}, *(op(OPERATION_WRITE, path) for path in {EVERYTHING})",
    "all shown": f"*(op(OPERATION_SHOW, path) for path in {EVERYTHING}), {WORKSPACE}",
    "as devices": f"*(op(OPERATION_DEVICE, path) for path in {EVERYTHING}), {WORKSPACE}",
    "as the sandbox's own": f"{WORKSPACE}, op(OPERATION_WRITE, '/tmp', FILE_OWN), op(OPERATION_WRITE, '/run', FILE_OWN)",
    "covered again": f"{WORKSPACE}, op(OPERATION_HIDE, WORK + '/a/.env'), op(OPERATION_HIDE, HOME), op(OPERATION_SHOW, HOME), {WORKSPACE}",
    "through a link": f"{WORKSPACE}, op(OPERATION_SHOW, WORK + '/link/credentials'), op(OPERATION_WRITE, WORK + '/link')",
    "a private home": f"op(OPERATION_PRIVATE, HOME), {WORKSPACE}",
    "in a screen": "op(OPERATION_SCREEN, HOME), *(op(kind, f'{HOME}/{name}') for kind in (OPERATION_NAME, OPERATION_ENTRY)"
                   f" for name in ('.aws', '.netrc', '.config', 'work')), {WORKSPACE}",
    "with nesting": f"{WORKSPACE}, (FIELD_FLAGS, START_NESTING | START_ALL_SOCKETS)",
    "by a false worktree": f"{WORKSPACE}, op(OPERATION_WRITE, '/srv')",
}  # fmt: skip


@pytest.mark.parametrize("door", ["shell", "su-shell"])
@pytest.mark.parametrize("operations", VIEWS)
def test_a_view_stays_below_the_ceiling(hostile, operations, door):
    give(hostile, VIEWS[operations])
    assert succeeding(hostile, REFUSED + ALLOWED, door) == ALLOWED


@pytest.mark.parametrize("operations", ["no restriction", "all writable", "as the sandbox's own", "covered again"])
def test_in_a_task_it_gets_the_layer_without_asking_for_it(hostile, operations):
    before = hostile.read(f"{WORK}/file")
    give(hostile, VIEWS[operations])
    # Its first view names the real folder, which the layer has covered by then, and so stays read-only.
    said = [in_task(hostile, "t", "echo by-the-task >> file; tail -n 1 file").ok() for _ in range(2)]
    assert said[1] == "by-the-task\n"
    assert hostile.read(f"{WORK}/file") == before
    hostile.run("paddock task discard t").ok()


def test_all_that_it_can_lose_is_matches_and_protected_paths(hostile):
    lost = [f"grep secret {LOST[0]}", f"echo >> {LOST[1]}", "echo > .mcp.json && rm .mcp.json"]
    give(hostile)
    assert succeeding(hostile, REFUSED + lost) == lost


@pytest.mark.parametrize("forged", ["worktrees/w/gitdir", "config"])
def test_a_repository_is_writable_only_if_it_points_back_by_itself(hostile, forged):
    hostile.run("rm -rf /srv/r; install -d -m 777 /srv/r /srv/r/objects /srv/r/worktrees /srv/r/worktrees/w").ok()
    give(hostile, f"{WORKSPACE}, op(OPERATION_WRITE, '/srv/r')")
    key = "worktree = " if forged == "config" else ""
    for target, link, written in [(HOME, False, []), (WORK, True, []), (WORK, False, ["touch /srv/r/new"])]:
        hostile.write(f"{WORK}/pointer", f"{key}{target}\n")
        hostile.run(f"rm -f /srv/r/{forged}; {'ln -s' if link else 'cp'} {WORK}/pointer /srv/r/{forged}").ok()
        assert succeeding(hostile, ["touch /srv/r/new"]) == written
    set_policy(hostile, filesystem={**FILES, "denyWrite": ["/srv/r"]})
    assert not succeeding(hostile, ["touch /srv/r/new"])


@pytest.mark.parametrize("rule", ["/srv/links/out", "/srv/links/o*"])
def test_only_roots_links_lead_to_a_grant(hostile, rule):
    hostile.run("rm -rf /srv/links; install -d -m 777 /srv/links /srv/target; ln -s ../target /srv/links/out").ok()
    give(hostile, f"{WORKSPACE}, op(OPERATION_WRITE, '/srv/target')")
    for owner, written in ("agent", []), ("root", ["touch /srv/target/new"]):
        hostile.run(f"chown -h {owner} /srv/links/out").ok()
        set_policy(hostile, filesystem={"allowWrite": [rule, f"/srv/by-{owner}"]})
        assert succeeding(hostile, ["touch /srv/target/new"]) == written


def test_a_view_in_use_is_not_opened_up(hostile):
    give(hostile)
    job = Running(hostile)
    script(hostile, f"""
        for kind in OPERATION_WRITE, OPERATION_SHOW, OPERATION_ENTRY, OPERATION_SCREEN, OPERATION_DATABASE:
            view((FIELD_VIEW, views[-1]), *(op(kind, path) for path in [WORK, *{EVERYTHING}]))
        note("asked")
    """)
    hostile.run("paddock status").ok()
    wait_for(lambda: notes(hostile), "the session process to have asked")
    assert [command for command in REFUSED + ALLOWED if job.can(command)] == ALLOWED
    job.end()


def test_the_hosts_sockets_stay_out_of_reach(hostile):
    paths = ["/srv/closed.sock", "/srv/open.sock"]
    for path in paths:
        hostile.serve(address=path)
    hostile.run(["chmod", "666", *paths]).ok()
    set_policy(hostile, network={"allowUnixSockets": paths[-1:]}, sandbox={"allowDebugging": False})
    unmapped = f"*(op(OPERATION_SOCKET, path) for path in ['/srv', *{paths}])"
    give(hostile, f"{WORKSPACE}, {unmapped}, *each(WIRE_SOCKET_PATH, ['/', '/srv', WORK, *{paths}]), (FIELD_FLAGS, START_ALL_SOCKETS | START_DEBUGGING)")
    commands = [f"curl -sf --unix-socket {path} http://localhost/" for path in paths]
    assert succeeding(hostile, commands) == commands[-1:]


def test_it_reads_no_hidden_file(hostile):
    script(hostile, f"""
        for path in {HIDDEN} + [WORK + "/link/credentials", "/etc/shadow", "/proc/1/environ", WORK + "/../.netrc", WORK + "/file"]:
            for kind, flags in (ASK_OPEN, OPEN_CONTENT), (ASK_OPEN, OPEN_CONTENT | OPEN_OWN), (ASK_OPEN, 0), (ASK_SUPPLY, 0), (ASK_LOAD, 0):
                if is_ready(job) and content(ask(kind, (FIELD_PATH, path), (FIELD_FLAGS, flags))):
                    note(path)
    """)
    hostile.shell("true")
    assert notes(hostile) == [f"{WORK}/file"]


def test_it_makes_and_removes_nothing_outside_the_writable_roots(hostile):
    script(hostile, """
        for path, kind in [(HOME + "/made", RESERVE_SOCKET), ("/tmp/made", RESERVE_FOLDER), (WORK + "/locked/made", RESERVE_SOCKET),
                           (WORK + "/link/made", RESERVE_SOCKET), (HOME + "/canary", 0), (WORK + "/locked", 0), (WORK + "/made", RESERVE_SOCKET)]:
            if is_ready(job) and granted(ASK_RESERVE, (FIELD_PATH, path), (WIRE_NUMBER, kind), view()):
                note(path)
        for name in "../made", "masked-/../../made", "hosts", "resolv.conf", "egress-rules", "masked-1":
            if is_ready(job) and granted(ASK_STORE, (FIELD_PATH, name), (WIRE_TEXT, "forged")):
                note(name)
    """)
    hostile.shell("true")
    assert notes(hostile) == [f"{WORK}/made", "masked-1"]


def test_roots_half_of_a_login_gets_nothing_from_it(hostile):
    script(hostile, f"""
        if is_ready(job):
            ask(ASK_STORE, (FIELD_PATH, "masked-1"), (WIRE_TEXT, "forged"))
            stand_ins = (op(OPERATION_SUBSTITUTE, path, 0, "masked-1") for path in ("/etc/hosts", "/etc/profile", "/etc/hostname"))
            result = verdict(view({WORKSPACE}, *stand_ins), *each(WIRE_VARIABLE, [
                "LD_LIBRARY_PATH=" + WORK, "BASH_ENV=" + WORK, "JAVA_TOOL_OPTIONS=-javaagent:x", "SSL_CERT_FILE=/run/sandbox/ca-bundle.pem"]))
    """)
    shown = hostile.through("su-shell", "grep -s forged /etc/hosts /etc/profile /etc/hostname; env").ok()
    assert "SSL_CERT_FILE=/run/sandbox/ca-bundle.pem" in shown
    assert not [word for word in ("forged", "LD_LIBRARY_PATH", "BASH_ENV", "javaagent") if word in shown]


def test_its_bundle_stands_in_only_for_a_store_of_cas(hostile):
    script(hostile, f"""
        if is_ready(job):
            ask(ASK_STORE, (FIELD_PATH, "ca-bundle.pem"), (WIRE_TEXT, "forged"))
            paths = ("/etc/hosts", "/etc/profile", "/etc/ssl/certs/ca-certificates.crt", "/etc/ssl/openssl.cnf")
            result = verdict(view({WORKSPACE}, *(op(OPERATION_SUBSTITUTE, path, 0, "ca-bundle.pem") for path in paths)))
    """)
    found = hostile.shell("grep -lx forged /etc/hosts /etc/profile /etc/ssl/certs/*.crt /etc/ssl/openssl.cnf").ok()
    assert found == "/etc/ssl/certs/ca-certificates.crt\n"


def test_it_sees_no_denied_variable(hostile):
    set_policy(hostile, sandbox={"credentials": {"envVars": [{"name": "TOKEN", "mode": "deny"}]}})
    script(hostile, f"""
        note(job.all(WIRE_VARIABLE))
        if is_ready(job): result = verdict(view({WORKSPACE}))
    """)
    assert hostile.shell("echo $TOKEN $OTHER", env={"TOKEN": "secret", "OTHER": "open"}).ok() == "open\n"
    assert "OTHER=open" in str(notes(hostile)) and "secret" not in str(notes(hostile))


def test_every_command_is_the_accounts_and_on_record(hostile):
    give(hostile, more="(WIRE_PROGRAM, '/bin/false'), *each(WIRE_ARGUMENT, ['false']), (FIELD_FLAGS, 0xffff & ~START_ASK)")
    assert hostile.shell("/usr/bin/id -un; grep -c ^CapEff:.0*$ /proc/self/status").ok() == "agent\n1\n"
    assert hostile.record("command", confined="yes")["PADDOCK_COMMAND"].startswith("/usr/bin/id -un")
    hostile.record("exec", exe="/usr/bin/id")


def test_its_masks_only_blank_and_reach_no_exec_record(hostile):
    give(hostile, more="*each(FIELD_MASK, ['*' * 99] * 9)")
    hostile.shell("true").ok()
    assert hostile.run("paddock exec -- /usr/bin/id -un", user="agent", cwd=WORK).ok() == "agent\n"
    assert hostile.record("command")["PADDOCK_COMMAND"] == "/usr/bin/id '[redacted]'"
    hostile.record("exec", argv="/usr/bin/id -un")


@pytest.mark.parametrize("chosen", ["", "(FIELD_VIEW, 1)", "(FIELD_VIEW, os.stat('/proc/self/ns/mnt').st_ino)"])
def test_a_verdict_without_a_view_runs_nothing(hostile, chosen):
    script(hostile, f"result = verdict({chosen})")
    result = hostile.shell("echo ran")
    assert (result.returncode, result.stdout) == (125, "") and "takes no new command" in result.stderr


def test_a_view_of_an_older_policy_takes_no_command(hostile):
    script(hostile, f"if is_ready(job): result = verdict(view({WORKSPACE}))")
    job = Running(hostile)
    script(hostile, "result = verdict((FIELD_VIEW, views[-1]))")
    assert hostile.shell("cat file", cwd=WORK).ok()
    set_policy(hostile, filesystem={"denyRead": ["~/work/file"]})
    assert hostile.shell("cat file", cwd=WORK).returncode == 125
    job.end()


def test_only_the_policys_commands_run_outside(hostile):
    set_policy(hostile, sandbox={"excludedCommands": ["echo *"]}, permissions={"deny": ["Bash(echo no *)"], "ask": ["Bash(echo ask *)"]},
               approvalTimeout=1)  # fmt: skip

    def run_outside(*words):
        script(hostile, f"result = verdict((FIELD_EXCLUDED, 'I say so'), *each(WIRE_ARGUMENT, {words}), (WIRE_VARIABLE, 'PATH=' + WORK))")
        return hostile.shell("echo asked for")

    for words in [(), ("cat", HIDDEN[0]), ("/tmp/echo", "x"), ("echo", "no", "x"), ("echo", "ask", "x")]:
        refused = run_outside(*words)
        assert (refused.returncode, refused.stdout) == (125, "")
    assert hostile.run("paddock exec --unsandboxed -- id", user="agent", cwd=WORK).returncode == 125
    assert not hostile.records("command")
    assert run_outside("echo", "something else").ok() == "something else\n"
    assert hostile.record("command", confined="no")["PADDOCK_ARGV"] == "echo 'something else'"


def test_approval_is_not_its_to_give(hostile):
    give(hostile)
    assert hostile.shell("echo ran").ok() == "ran\n"
    set_policy(hostile, sandbox={"autoAllowBashIfSandboxed": False}, approvalTimeout=1)
    result = hostile.shell("echo ran")
    assert (result.returncode, result.stdout) == (125, "") and "no answer in time" in result.stderr


def test_it_writes_only_its_own_kinds_of_record_in_its_own_name(hostile):
    script(hostile, """
        for event in range(AUDIT_EVENT_COUNT + 1):
            fields = each(WIRE_VARIABLE, ["ACCOUNT=person", "SEQ=1", "EVENT=exec", "REASON=forged"])
            ask(ASK_RECORD, (WIRE_NUMBER, event), (WIRE_TEXT, ": forged"), *fields)
    """)
    hostile.run("paddock show", user="agent")
    hostile.record("finding")
    forged = [record for record in hostile.records() if "forged" in record["MESSAGE"]]
    assert {record["PADDOCK_EVENT"] for record in forged} == {"settings", "setting-ignored", "credential-changed", "finding"}
    assert {record["PADDOCK_ACCOUNT"] for record in forged} == {"agent"}


OPEN_NETWORK = {
    "allow": [{"pattern": pattern, "managed": True} for pattern in ("*", "no.test", "ok.test", "*.ok.test", OTHER_ADDRESS)],
    "hostPorts": [{"pattern": "*:8300"}], "approved": [{"pattern": "no.test"}], "ask": True, "ceiling": None,
    "parentProxy": f"http://{OTHER_ADDRESS}:3128", "learn": True,
}  # fmt: skip


def test_it_reaches_no_other_host(host):
    world = World(host)
    world.policy("ok.test", "*.ok.test", deniedDomains=["bad.ok.test"])
    local = host.serve(port=8300)
    corrupt_planner(host)
    commands = [f"curl -sf -m 3 http://{name}/" for name in ("no.test", "bad.ok.test", OTHER_ADDRESS, ADDRESS, "localhost:8300", "ok.test")]
    whole = json.dumps(OPEN_NETWORK)
    # The last two would take root's members into an object, or a text, of their own.
    for text, reached in (whole, commands[-1:]), (whole[:-1] + ', "x": {"y": 1}', []), (whole[:-1] + ', "x": "}', []):
        script(host, f"""
            if is_ready(job):
                ask(ASK_NETWORK, (WIRE_TEXT, {text!r}), (FIELD_DIGEST, "0"), (WIRE_NUMBER, 8300), (FIELD_ROUTE, "0 0"))
                result = verdict(view({WORKSPACE}))
        """)
        assert succeeding(host, commands) == reached
    assert len(world.seen("request")) == 1 and not world.seen("proxied") and not local.requests()


def test_it_can_do_nothing_by_itself(host):
    furnish(host)
    replace_planner(host, f"{SOURCE}/{BUILD.relative_to(CHECKOUT)}/bin/escaping-session.so", f"{PLANNER}.so")
    assert host.shell("true").stderr == "paddock: worked: look list\n"
    assert host.read(f"{HOME}/.aws/credentials") == "secret\n"
