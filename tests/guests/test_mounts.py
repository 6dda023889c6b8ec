"""Disks, NFS, the automounter and the host's sockets, on Debian 12's own kernel."""

import pytest
from throwaway import wait_for

GUEST = "debian12"
pytestmark = pytest.mark.full

SERVER = """#!/usr/bin/python3 -IS
import os, socket, sys
os.umask(0)
listener = socket.create_server(sys.argv[1], family=socket.AF_UNIX)
while True:
    with listener.accept()[0] as client:
        client.recv(999)
        client.sendall(b"HTTP/1.0 200 OK\\r\\n\\r\\nreached")
"""


def make_disk(guest, name):
    """A file system with one file, on a loop device."""
    return guest.run(f"""set -e; mkdir /root/{name}; echo on {name} > /root/{name}/file
        echo secret > /root/{name}/key.pem; chmod -R a+rwX /root/{name}
        mke2fs -q -t ext4 -d /root/{name} /root/{name}.img 8M > /dev/null
        losetup --find --show /root/{name}.img""").ok().strip()  # fmt: skip


def is_in_use(guest, device):
    return guest.run(["test", "-e", f"/proc/fs/ext4/{device.removeprefix('/dev/')}"]).returncode == 0


@pytest.mark.parametrize("options, name", [
    ("--working-directory=/srv", "relative"), ("-p PrivateNetwork=yes", "/srv/private"),
])  # fmt: skip
def test_a_hosts_socket_is_refused_without_landlock(guest, options, name):
    assert "cannot restrict sockets by path" in guest.run("paddock doctor").stdout
    guest.write("/usr/local/bin/server", SERVER, mode=0o755)
    guest.ssh("true").ok()
    path = f"/srv/{name.removeprefix('/srv/')}"
    guest.run(f"systemd-run {options} /usr/local/bin/server {name}").ok()
    reach = f"curl -sS --noproxy '*' --unix-socket {path} http://service.test/"
    wait_for(lambda: guest.run(reach, user="agent").stdout == "reached", "the server", 60)
    for door in ("ssh", "runuser"):
        assert guest.through(door, reach).returncode == 7


def test_an_idle_sandbox_releases_a_disk(guest):
    device = make_disk(guest, "disk")
    guest.run(f"mount --mkdir {device} /srv/disk").ok()
    assert guest.ssh("cat /srv/disk/file").ok() == "on disk\n"
    wait_for(lambda: not guest.run("pgrep paddock-monitor").stdout, "the sandbox to rest", 60)
    assert is_in_use(guest, device)
    guest.run("umount /srv/disk").ok()
    wait_for(lambda: not is_in_use(guest, device), "the device to be free", 60)
    assert guest.run("pgrep -c paddock-init").ok() == "1\n"


def test_an_automount_of_systemds_works_at_first_touch_and_is_read_only(guest):
    device = make_disk(guest, "direct")
    guest.run(f"systemd-mount --automount=yes {device} /srv/direct").ok()
    guest.run("paddock stop agent").ok()
    guest.ssh("true").ok()
    assert not is_in_use(guest, device)

    for _ in range(2):
        result = guest.ssh("cat /srv/direct/file; touch /srv/direct/new; touch /srv/direct/file")
        assert result.stdout == "on direct\n" and "Read-only file system" in result.stderr and result.returncode == 1
        guest.run("touch /srv/direct/file", user="agent").ok()
        guest.run("systemctl stop srv-direct.mount").ok()
        wait_for(lambda: not is_in_use(guest, device), "the device to be free", 60)
        guest.run("systemctl restart paddockd").ok()


@pytest.fixture(scope="module")
def nfs(guest):
    """/export/NAME appears at /nfs/NAME when it is asked for. The server takes root for nobody."""
    guest.write("/etc/exports", "/export 127.0.0.1(rw,root_squash,no_subtree_check)\n")
    guest.write("/etc/auto.master.d/test.autofs", "/nfs /etc/auto.test\n")
    guest.write("/etc/auto.test", "* -fstype=nfs4,nobind 127.0.0.1:/export/&\n")
    guest.run("""set -e; mkdir -p /export/data; echo shared > /export/data/file
        echo secret > /export/data/key.pem; chmod -R a+rwX /export/data
        systemctl start nfs-server autofs""", timeout=300).ok()  # fmt: skip


def test_an_indirect_map_works_at_first_touch_with_the_rules_in_place(guest, nfs):
    guest.policy('sandbox = { filesystem = { denyRead = ["/nfs/*/key.pem"]; }; };', "test.conf")
    result = guest.ssh("cat /nfs/data/key.pem /nfs/data/file /nfs/absent/file; touch /nfs/data/new")
    assert result.stdout == "shared\n"
    *errors, note = (line.split(": ")[-1] for line in result.stderr.splitlines())
    assert errors == ["Permission denied", "No such file or directory", "Read-only file system"]
    assert "does not allow reading /nfs/data/key.pem" in note
    assert guest.run("cat /nfs/data/key.pem", user="agent").ok() == "secret\n"


def test_an_automounted_home_on_nfs(guest, nfs):
    guest.add_account("nomad", enroll=False, home="/export/nomad")
    guest.run("chmod 700 /export/nomad && usermod --home /nfs/nomad nomad && paddock enroll nomad").ok()
    guest.run("echo secret > ~/.netrc", user="nomad").ok()

    def is_mounted():
        return "/nfs/nomad" in guest.run("cat /proc/mounts").ok()

    script = "cd ~/work && echo $0 > file; cat ~/.netrc; touch ~/probe"
    for door in ("ssh", "su - nomad -c", "sudo -u nomad sh -c"):
        wait_for(lambda: guest.run("systemctl kill -s USR1 autofs").ok() or not is_mounted(), "expiry", 90)
        command = script.replace("$0", door.split()[0])
        result = guest.ssh(command, "nomad") if door == "ssh" else guest.run([*door.split(), command])
        assert ".netrc: No such file" in result.stderr and "Read-only file system" in result.stderr
        assert guest.run("cat /export/nomad/work/file").ok() == f"{door.split()[0]}\n"

    line = "cd ~/work && exec sudo -u nomad sh -c 'pwd; cat file'"
    guest.run("echo 'nomad ALL=(nomad) NOPASSWD: ALL' > /etc/sudoers.d/nomad").ok()
    assert guest.run(line, user="nomad").ok() == "/nfs/nomad/work\nsudo\n"
    guest.run("paddock doctor --account nomad", timeout=300).ok()
