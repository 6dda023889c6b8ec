"""sshKeys: ssh inside uses a key that it cannot read, only towards the listed hosts, on record."""

import pytest
from files_support import WORK
from throwaway import wait_for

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
    assert host.run("ps -o user:20= -C paddock-keys,ssh-agent | sort -u").ok() == "paddock-egress\n"
    assert "paddock-keys" not in host.run("ls /tmp").ok()
    world.policy("ok.test")
    wait_for(lambda: "ssh-ed25519" not in listed(), "the key to be withdrawn")
    wait_for(lambda: host.run("pgrep -r S,R -x ssh-agent").returncode == 1, "the agent to end")
    job.kill()


def test_a_key_that_others_could_read_is_not_used(host):
    host.run(f"chmod 644 {KEY}").ok()
    assert host.shell(LOG_IN).returncode == 255
    assert KEY in host.run("paddock doctor").stdout and f"cannot use the ssh key {KEY}" in host.output()
