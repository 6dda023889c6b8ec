"""sshKeys: ssh inside uses a key that it cannot read, only towards the listed hosts, on record."""

import pytest
from files_support import WORK
from throwaway import wait_for
from world import client

pytestmark = pytest.mark.promise

KEY, HOSTS = "/etc/paddock/deploy-key", "/etc/paddock/known_hosts"
HOST_KEY = "$(cut -d' ' -f1,2 /etc/ssh/ssh_host_ed25519_key.pub)"
LOG_IN = "ssh -o BatchMode=yes person@ok.test whoami"
NEW_KEY = f"rm -f {KEY}*; ssh-keygen -qt ed25519 -N '' -f {KEY}; cat {KEY}.pub >> /etc/ssh/authorized_keys"


@pytest.fixture(scope="module")
def stock_client(module_host, shared_world):
    """A real host does not know every server's key already."""
    module_host.run("mv /etc/ssh/ssh_known_hosts /root/.ssh/known_hosts").ok()
    shared_world.spawn("exec /usr/sbin/sshd -D")
    shared_world.await_port(22)


@pytest.fixture
def host(world, stock_client):
    world.host.run(f'{NEW_KEY}; echo "ok.test {HOST_KEY}" > {HOSTS}').ok()
    world.policy("ok.test", top={"sandbox": {"credentials": {"sshKeys": [{"valueFile": KEY, "knownHosts": HOSTS}]}}})
    return world.host


@pytest.mark.parametrize("door", ["shell", "ssh", "sudo"])
def test_a_login_works_and_is_recorded(host, door):
    assert host.through(door, LOG_IN).ok() == "person\n"
    (record,) = host.records("credential")
    assert [record[f"PADDOCK_{name}"] for name in ("CREDENTIAL", "HOST", "PORT")] == [KEY, "ok.test", "22"]
    assert host.through(door, f"cat {KEY} || grep -rs PRIVATE /run/sandbox").returncode != 0


@pytest.mark.parametrize("line", [
    f'printf "\\357\\273\\277ok.test %s\\r\\n" "{HOST_KEY}" > {HOSTS}', f"ssh-keygen -qHf {HOSTS}",
])  # fmt: skip
def test_a_hosts_file_as_people_save_it(host, line):
    host.run(line).ok()
    assert host.shell(LOG_IN).ok() == "person\n"


@pytest.mark.parametrize("listed", ["other", "revoked", "none"])
def test_no_other_host_gets_a_signature(host, listed):
    other = f'echo "ok.test $(cat {KEY}.pub)" > {HOSTS}'
    host.run({"other": other, "revoked": f'echo "@revoked * {HOST_KEY}" >> {HOSTS}', "none": f": > {HOSTS}"}[listed]).ok()
    trusting = "-F none -o StrictHostKeyChecking=no -o UserKnownHostsFile=/dev/null"
    refused = host.shell(LOG_IN.replace("ssh ", f"ssh {trusting} "))
    assert refused.returncode == 255 and "Permission denied" in refused.stderr
    assert host.records("credential") == []


def test_the_agent_signs_nothing_else_and_cannot_be_changed(host):
    host.shell("ssh-add -L > key.pub; rm -f own*; ssh-keygen -qN '' -t ed25519 -f own", cwd=WORK).ok()
    for command in ("ssh-keygen -Y sign -n git -f key.pub < /dev/null", "ssh-add own", "ssh-add -D", "ssh-add -d key.pub"):
        assert host.shell(command, cwd=WORK).returncode != 0, command
    assert "only a login" in host.record("refused", credential=KEY)["PADDOCK_REASON"]
    assert host.shell(f"ssh-add -L | cmp - key.pub && {LOG_IN}", cwd=WORK).ok() == "person\n"


def test_a_running_job_follows_a_new_key_and_the_policy(host, world):
    job = host.spawn(host.door("shell", 'while read; do echo "$(ssh-add -L 2>&1 | head -1)"; done'))

    def listed():
        job.stdin.write("\n")
        job.stdin.flush()
        return job.stdout.readline()

    assert listed() == host.read(f"{KEY}.pub")
    host.run(NEW_KEY).ok()
    wait_for(lambda: listed() == host.read(f"{KEY}.pub"), "the new key")
    assert host.run("ps -o user:20= -C paddock-keys,ssh-agent | sort -u").ok() == "paddock-keys\n"
    assert "paddock-keys" not in host.run("ls /tmp").ok()
    world.policy("ok.test")
    wait_for(lambda: "ssh-ed25519" not in listed(), "the key to be withdrawn")
    wait_for(lambda: host.run("pgrep -r S,R -x ssh-agent").returncode == 1, "the agent to end")
    job.kill()


def test_a_key_that_others_could_read_is_not_used(host):
    host.run(f"chmod 644 {KEY}").ok()
    assert host.shell(LOG_IN).returncode == 255
    assert KEY in host.run("paddock doctor").stdout and f"cannot use the ssh key {KEY}" in host.output()


@pytest.fixture
def certified(host, world):
    """Starts a server on port 2200 that shows a certificate. The lines go into knownHosts."""

    def start(*lines, signing="-h -n other.test,a.ok.test", kind="ed25519", authority="ed25519"):
        host.run(f"""set -e; rm -rf /srv/ca; mkdir /srv/ca; cd /srv/ca
            ssh-keygen -qN '' -t {authority} -f ca; ssh-keygen -qN '' -t ed25519 -f stranger
            ssh-keygen -qN '' -t {kind} -f key; ssh-keygen -qs ca -I server {signing} key.pub""").ok()
        keys = {name: host.read(f"/srv/ca/{name}.pub").strip() for name in ("ca", "stranger", "key")}
        host.write(HOSTS, "".join(line.format(**keys) + "\n" for line in lines))
        world.policy("*.ok.test", top={"sandbox": {"credentials": {"sshKeys": [{"valueFile": KEY, "knownHosts": HOSTS}]}}})
        world.spawn("exec /usr/sbin/sshd -D -p 2200 -o PidFile=/srv/ca/pid -h /srv/ca/key -c /srv/ca/key-cert.pub")
        world.await_port(2200)
        wait_for(lambda: host.exists("/srv/ca/pid"), "the server's process ID")
        wait_for(lambda: lines[-1].format(**keys).split()[-2] in host.shell("cat /run/sandbox/*known_hosts").stdout)

    yield start
    host.run("kill $(cat /srv/ca/pid)").ok()
    wait_for(lambda: not host.exists("/srv/ca/pid"), "the server to end")


CERTIFIED_LOG_IN = "ssh -v -p 2200 -o BatchMode=yes -o HostKeyAlgorithms='*-cert-v01@openssh.com' {} person@a.ok.test whoami"
PATTERN = "@cert-authority [*.ok.test]:2200 {ca}"


@pytest.mark.parametrize("line, kind", [
    *(("[a.ok.test]:2200 {key}", kind) for kind in ("ed25519", "ecdsa", "rsa")),
    ("@cert-authority [a.ok.test]:2200 {ca}", "ed25519"), (PATTERN, "ed25519"), (PATTERN, "rsa"),
    ("@cert-authority ![b.ok.test]:2200,b.test,[?.OK.test]:2200 {ca}", "ecdsa"),
])  # fmt: skip
def test_a_host_that_shows_a_certificate(host, certified, line, kind):
    certified(line, kind=kind, authority=kind)
    result = host.shell(CERTIFIED_LOG_IN.format(""))
    assert result.ok() == "person\n" and "Server host certificate" in result.stderr
    record = host.record("credential")
    assert [record[f"PADDOCK_{name}"] for name in ("CREDENTIAL", "HOST", "PORT")] == [KEY, "a.ok.test", "2200"]


@pytest.mark.parametrize("lines, options", [
    (["@cert-authority * {stranger}"], {}), (["* {stranger}"], {}), (["* {ca}"], {}),
    (["@cert-authority *.example.com {ca}"], {}), (["@cert-authority b.ok.test {ca}"], {}),
    (["@cert-authority *.ok.test,!a.ok.test {ca}"], {}),
    ([PATTERN, "@revoked * {key}"], {}), (["@cert-authority a.ok.test {ca}", "@revoked * {key}"], {}),
    ([PATTERN], {"signing": "-h -n a.ok.test -V -2d:-1d"}), ([PATTERN], {"signing": "-h -n a.ok.test -V +1d:+2d"}),
    ([PATTERN], {"signing": "-h"}), ([PATTERN], {"signing": "-h -n a.ok.test -O critical:x"}),
    ([PATTERN], {"signing": "-h -n a.ok.test -t ssh-rsa", "authority": "rsa"}),
])  # fmt: skip
def test_no_other_certificate_gets_a_signature(host, certified, lines, options):
    certified(*lines, **options)
    trusting = "-o StrictHostKeyChecking=no -o UserKnownHostsFile=/dev/null -o GlobalKnownHostsFile=/dev/null"
    refused = host.shell(CERTIFIED_LOG_IN.format(trusting))
    assert refused.returncode == 255 and "Server host certificate" in refused.stderr
    assert "Permission denied" in refused.stderr and host.records("credential") == []


def test_a_certificate_counts_only_with_both_its_signatures(host, certified):
    certified(PATTERN)
    script = r"""
        import base64, os, socket, sys
        def string(data):
            return len(data).to_bytes(4, "big") + data
        def binds(certificate, session):
            agent = socket.socket(socket.AF_UNIX)
            agent.connect(os.environ["SSH_AUTH_SOCK"])
            fields = b"session-bind@openssh.com", certificate, session, string(b"ssh-ed25519") + string(signature)
            agent.sendall(string(b"\x1b" + b"".join(map(string, fields)) + b"\0"))
            return agent.recv(5)[4] == 6
        certificate, signature = map(base64.b64decode, sys.stdin.read().split())
        print(binds(certificate, b"session"), binds(certificate, b"another"),
              binds(certificate.replace(b"a.ok.test", b"b.ok.test"), b"session"), binds(certificate[:-9], b"session"))
    """
    # The server's key signs here as it would in a handshake, through an agent of the test's own.
    sign = r"""
        import base64, os, socket
        def string(data):
            return len(data).to_bytes(4, "big") + data
        agent = socket.socket(socket.AF_UNIX)
        agent.connect(os.environ["SSH_AUTH_SOCK"])
        key = base64.b64decode(open("/srv/ca/key.pub").read().split()[1])
        agent.sendall(string(b"\x0d" + string(key) + string(b"session") + bytes(4)))
        print(open("/srv/ca/key-cert.pub").read().split()[1], base64.b64encode(agent.recv(999)[-64:]).decode())
    """
    proof = host.run(["ssh-agent", "sh", "-c", f"ssh-add -q /srv/ca/key && {client(sign)}"]).ok()
    assert host.shell(client(script), input=proof).ok() == "True False False False\n"
