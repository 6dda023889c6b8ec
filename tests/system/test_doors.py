"""Every way into a designated account lands in the sandbox. An ordinary account is the control."""

import pytest
from throwaway import DOORS

POLICY = """
sandbox = { credentials = {
    files = ( { path = "~/.token"; mode = "deny"; } );
    envVars = ( { name = "DEPLOY_TOKEN"; mode = "deny"; } );
}; };
"""

PROBES = """
probe() {{ echo "$1: $("${{@:2}}" 2>&1 | tail -n 1)"; }}
probe workspace sh -c 'echo written > ~/work/file && cat ~/work/file'
probe home touch ~/probe
probe unshare unshare -U true
probe cat cat ~/.token
probe python python3 -IS -c 'import sys; print(open(sys.argv[1]).read(), end="")' ~/.token
probe loopback curl -sS --noproxy '*' http://127.0.0.1:{port}/
"""

SFTP_PORTS = {"sshd": 22, "sshd-internal-sftp": 2222}
COPIERS = {
    "scp": "scp {source} {target}",
    "scp-legacy": "scp -O {source} {target}",
    "rsync": "rsync {source} {target}",
    "internal-sftp": "scp -P 2222 {source} {target}",
}


@pytest.fixture
def host(host):
    host.policy(POLICY, "test.conf")
    for account in ("agent", "person"):
        host.run("mkdir -p ~/work && echo s3cret > ~/.token", user=account).ok()
    return host


def probe(host, door, account, port):
    output = host.through(door, PROBES.format(port=port), account).ok()
    return dict(line.partition(": ")[::2] for line in output.splitlines())


@pytest.mark.parametrize("door", DOORS)
def test_a_command_is_confined(host, door):
    server = host.serve("reached")
    seen = probe(host, door, "agent", server.port)
    assert seen["workspace"] == "written" and host.read("/home/agent/work/file") == "written\n"
    assert "Read-only file system" in seen["home"] and not host.exists("/home/agent/probe")
    assert "Operation not permitted" in seen["unshare"]
    assert "No such file" in seen["cat"] and "No such file" in seen["python"]
    assert "Failed to connect" in seen["loopback"] and server.requests() == []

    assert probe(host, "su" if door == "shell" else door, "person", server.port) == {
        "workspace": "written", "home": "", "unshare": "",
        "cat": "s3cret", "python": "s3cret", "loopback": "reached",
    }  # fmt: skip


@pytest.mark.parametrize("door, service", [
    ("ssh", "sshd"), ("su-shell", "su"), ("su-login", "su-l"), ("sudo", "sudo"),
    ("runuser", "runuser"), ("runuser-login", "runuser-l"), ("cron", "cron"), ("at", "atd"),
])  # fmt: skip
def test_a_session_is_on_record(host, door, service):
    host.through(door, "true", "person").ok()
    host.through(door, "true").ok()
    opened = host.record("session-open", account="agent", service=service)
    host.record("session-close", session=opened["PADDOCK_SESSION"])
    assert len(host.records("session-open")) == 1
    assert host.records("settings", policy=opened["PADDOCK_POLICY"])


@pytest.mark.parametrize("door", [door for door in DOORS if door not in ("cron", "at")])
def test_a_denied_variable_stays_outside(host, door):
    host.run("echo 'SendEnv DEPLOY_TOKEN KEPT' >> ~/.ssh/config").ok()
    host.write("/etc/sudoers.d/keep", 'Defaults env_keep += "DEPLOY_TOKEN KEPT"\n', mode=0o440)
    command = "echo \"$KEPT/$DEPLOY_TOKEN\"; cat /proc/*/environ 2> /dev/null | grep -ac 'hunte[r]2'"
    result = host.through(door, command, env={"DEPLOY_TOKEN": "hunter2", "KEPT": "kept"})
    assert result.stdout.split() == ["/" if door.endswith("-login") else "kept/", "0"]


@pytest.mark.parametrize("copier", COPIERS)
def test_a_copy_is_confined(host, copier):
    host.start("sshd-internal-sftp")
    host.write("/root/file", "copied\n")

    def copy(source, target):
        return host.run(COPIERS[copier].format(source=source, target=target))

    copy("/root/file", "agent@localhost:/home/agent/work/file").ok()
    copy("agent@localhost:/home/agent/work/file", "/root/back").ok()
    assert host.read("/root/back") == "copied\n"
    assert copy("/root/file", "agent@localhost:/home/agent/probe").returncode != 0
    assert "No such file" in copy("agent@localhost:/home/agent/.token", "/root/token").stderr
    assert not host.exists("/home/agent/probe") and not host.exists("/root/token")

    copy("/root/file", "person@localhost:/home/person/probe").ok()
    copy("person@localhost:/home/person/.token", "/root/token").ok()


@pytest.mark.parametrize("copier", COPIERS)
def test_a_copiers_paths_start_where_they_do_for_any_account(host, copier):
    host.start("sshd-internal-sftp")
    host.write("/root/file", "copied\n")
    for target in ("work/a", "~/work/b", "c"):
        result = host.run(COPIERS[copier].format(source="/root/file", target=f"agent@localhost:{target}"))
        assert (result.returncode == 0) == ("work" in target), result
    assert host.run("ls /home/agent/work").ok() == "a\nb\n"
    assert host.ssh("scp -h 2> /dev/null; pwd").ok() == "/home/agent/work\n"


def test_gits_paths_start_there_too(host):
    host.run("git init -q --bare work/r.git", user="agent", cwd="/home/agent").ok()
    host.run("git clone -q agent@localhost:work/r.git /root/r && test -d /root/r/.git").ok()


@pytest.mark.parametrize("service", SFTP_PORTS)
def test_sftp_is_confined(host, service):
    host.start(service)
    host.write("/root/file", "copied\n")
    batch = "cd /home/{0}\nput file work/file\n-put file probe\n-get .token {0}-token\n"
    for account, allowed in (("agent", False), ("person", True)):
        command = f"sftp -b - -P {SFTP_PORTS[service]} {account}@localhost"
        host.run(command, input=batch.format(account), cwd="/root").ok()
        assert host.read(f"/home/{account}/work/file") == "copied\n"
        assert host.exists(f"/home/{account}/probe") == allowed
        assert host.exists(f"/root/{account}-token") == allowed


def allow_all_forwarding(host):
    host.run("rm /etc/ssh/sshd_config.d/50-paddock.conf").ok()
    host.stop("sshd")
    host.start("sshd")


def test_forwarding_reaches_the_sandbox_and_not_the_host(host):
    allow_all_forwarding(host)
    request = "GET /page HTTP/1.0\r\n\r\n"
    outside = host.serve("outside")
    by_socket = host.serve("socket", "/run/service.sock")
    inside = host.spawn(host.door("ssh", "echo inside > page; python3 -u -m http.server -b 127.0.0.1 8000"))
    assert "Serving" in inside.stdout.readline()

    def forward(account, target):
        return host.run(f"ssh -W {target} {account}@localhost", input=request)

    assert forward("agent", "127.0.0.1:8000").ok().endswith("inside\n")
    for server, target in ((outside, f"127.0.0.1:{outside.port}"), (by_socket, "/run/service.sock")):
        script = f"""
            ssh -fN -o ExitOnForwardFailure=yes -L /root/$0.sock:{target} $0@localhost &> /dev/null
            curl -sS --unix-socket /root/$0.sock http://localhost/; status=$?
            rm /root/$0.sock; exit $status"""
        assert host.run(["bash", "-c", script, "agent"]).returncode in (52, 56)
        assert server.requests() == []
        host.run(["bash", "-c", script, "person"]).ok()


def test_a_remote_forward_listens_inside_only(host):
    allow_all_forwarding(host)
    server = host.serve("from the client")
    tunnel = f"ssh -o ExitOnForwardFailure=yes -R 7000:127.0.0.1:{server.port} agent@localhost"
    session = host.spawn(f"{tunnel} 'curl -sS --noproxy \\* http://127.0.0.1:7000/; echo; cat'")
    assert session.stdout.readline() == "from the client\n"
    assert host.run("curl -sS http://127.0.0.1:7000/").returncode == 7


def test_a_service_that_cannot_join_is_refused(host):
    script = """
import ctypes, sys
pam, handle = ctypes.CDLL("libpam.so.0"), ctypes.c_void_p()
converse = ctypes.CFUNCTYPE(ctypes.c_int)(lambda: 19)
conversation = (ctypes.c_void_p * 2)(ctypes.cast(converse, ctypes.c_void_p))
pam.pam_start(b"ftpd", sys.argv[1].encode(), conversation, ctypes.byref(handle))
print(pam.pam_acct_mgmt(handle, 0), pam.pam_open_session(handle, 0))
"""
    assert host.run(["python3", "-c", script, "person"]).ok() == "0 0\n"
    assert host.run(["python3", "-c", script, "agent"]).ok() == "6 6\n"  # PAM_PERM_DENIED
    assert "ftpd" in host.record("refused", account="agent")["PADDOCK_REASON"]


@pytest.mark.parametrize("door", ["ssh", "sudo", "shell"])
def test_an_edited_policy_applies_to_the_next_command(host, door):
    host.run("mkdir ~/extra", user="agent").ok()
    host.spawn(host.door(door, "echo up; sleep 600")).stdout.readline()
    digests = []
    for rule, writable in (("", False), ('"~/extra"', True), ("", False), ('"~/extra"', True)):
        host.policy(f"sandbox = {{ filesystem = {{ allowWrite = [{rule}]; }}; }};", "extra.conf")
        result = host.through(door, "touch ~/extra/file")
        assert ("Read-only file system" in result.stderr, result.returncode) == (
            (False, 0) if writable else (True, 1)
        )
        event = "command" if door == "shell" else "session-open"
        digests.append(host.record(event)["PADDOCK_POLICY"])
    assert digests[0] == digests[2] != digests[1] == digests[3]
    assert len(host.records("daemon-start")) == 1
