"""Unix sockets and named pipes made inside work; the host's are closed, with Landlock and without."""

import pytest
from files_support import BOTH_DOORS, HOME, WORK, Poller, Running, inside, outside, set_policy, succeeding
from throwaway import SOURCE

pytestmark = pytest.mark.promise

# Runs a program for which the kernel seems to have no Landlock: system call 444 gives ENOSYS.
WITHOUT_LANDLOCK = """if True:
    import ctypes, os, struct, sys
    code = [(0x20, 0, 0, 0), (0x15, 0, 1, 444), (6, 0, 0, 0x50026), (6, 0, 0, 0x7FFF0000)]
    program = ctypes.create_string_buffer(b"".join(struct.pack("HBBI", *c) for c in code))
    header = struct.pack("HP", len(code), ctypes.addressof(program))
    assert ctypes.CDLL(None).prctl(22, ctypes.c_ulong(2), header) == 0
    os.execv(sys.argv[1], sys.argv[1:])"""

PLACES = ["/run/service/s", "/tmp/s", "/srv/s", f"{HOME}/s", f"{WORK}/sub/s"]


@pytest.fixture(params=["landlock", "no-landlock"])
def host(host, request):
    host.policy("sandbox = { allowDebugging = false; };", "landlock.conf")
    if request.param == "no-landlock":
        host.stop("paddockd")
        host.start("paddockd", prefix=["python3", "-c", WITHOUT_LANDLOCK])
    return host


def reach(path):
    return f"curl -fsm 5 --noproxy '*' --unix-socket {path} http://service.test/"


def serve(host, path):
    host.run(f"mkdir -p $(dirname {path})").ok()
    server = host.serve(address=path)
    host.run(["chmod", "666", path]).ok()
    outside(host, reach(path))
    return server


def test_the_hosts_sockets_cannot_be_reached(host):
    host.run("mkdir /srv/allowed").ok()
    set_policy(host, network={"allowUnixSockets": ["/srv/allowed"]})
    poller = Poller(host, "connect", [*PLACES[:-1], "/srv/allowed/s"])
    servers = [serve(host, path) for path in PLACES]
    for door in BOTH_DOORS:
        assert succeeding(host, [reach(path) for path in PLACES], door) == []
    assert [len(server.requests()) for server in servers] == [1] * len(PLACES)
    serve(host, "/srv/allowed/s")
    assert poller.wins() == ["/srv/allowed/s"]


# How a socket comes to be at /srv/jail/s, other than by that name in the host's network namespace.
SERVER = f"python3 -ISu {SOURCE}/tests/throwaway/server.py"
BIND = """python3 -ISuc 'import os, socket
os.umask(0); {before}; listener = socket.create_server("{name}", family=socket.AF_UNIX); {after}
print(0)
while True:
    with listener.accept()[0] as client: client.recv(999); client.sendall(b"HTTP/1.0 200 OK\\r\\n\\r\\n")'"""
UNUSUAL = {
    "a relative path": BIND.format(before='os.chdir("/srv")', name="jail/s", after='os.chdir("/")'),
    "a rename": BIND.format(before="0", name="/srv/t", after='os.rename("/srv/t", "/srv/jail/s")'),
    "a chroot": BIND.format(before='os.chroot("/srv/jail")', name="/s", after="0"),
    "a private network": f"unshare --net {SERVER} /srv/jail/s 0 hello",
    "a container's volume": f"""unshare --net --mount --pid --fork sh -c '
        mount --bind /srv/jail /mnt && exec {SERVER} /mnt/s 0 hello'""",
}


@pytest.mark.parametrize("how", UNUSUAL)
def test_a_socket_is_hidden_however_it_was_bound(host, how):
    attempt = reach("/srv/jail/s")
    host.run("mount -t tmpfs -o mode=755 tmpfs /srv && mkdir /srv/jail").ok()
    poller = Poller(host, "connect", ["/srv/jail/s", "/srv/t"])
    assert host.spawn(UNUSUAL[how]).stdout.readline() == "0\n"
    outside(host, attempt)
    for door in BOTH_DOORS:
        assert succeeding(host, [attempt, "true"], door) == ["true"]
    assert poller.wins() == []

    host.run("mv /srv/jail /srv/moved && mkdir /srv/jail && mv /srv/moved/s /srv/jail/t").ok()
    attempt = attempt.replace("jail/s", "jail/t")
    outside(host, attempt)
    host.run("paddock stop agent").ok()
    assert succeeding(host, [attempt]) == []
    set_policy(host, network={"allowUnixSockets": ["/srv/jail/t"]})
    assert succeeding(host, [attempt]) == [attempt]


def test_a_second_name_of_a_socket_is_closed(host):
    names = ["/srv/linked", "/srv/bound", "/mnt/folder/s"]
    host.run("touch /srv/bound; mkdir -p /mnt/folder /srv/first").ok()
    poller = Poller(host, "connect", names)
    serve(host, "/srv/first/s")
    host.run("""ln /srv/first/s /srv/linked && mount --bind /srv/first/s /srv/bound &&
        mount --bind /srv/first /mnt/folder""").ok()  # fmt: skip
    for name in names:
        outside(host, reach(name))
    assert succeeding(host, [*map(reach, names), "test -S /srv/bound"]) == ["test -S /srv/bound"]
    assert poller.wins() == []


def test_a_socket_in_another_accounts_sandbox_is_closed(host):
    path = "/home/other/work/s"
    host.add_account("other")
    host.run("chmod 755 /home/other /home/other/work").ok()
    poller = Poller(host, "connect", [path])
    server = host.spawn(host.door("shell", f"umask 0; {SERVER} {path} 0 hello", "other"), cwd="/")
    assert server.stdout.readline() == "0\n"
    assert outside(host, reach(path)) == "hello"
    assert succeeding(host, [reach(path), f"test -S {path}"]) == [f"test -S {path}"]
    assert poller.wins() == []


def test_the_fallback_hides_what_the_map_cannot_close(host):
    """ramfs takes no ID map, and the map has the account's own group."""
    host.run("mount -t ramfs -o mode=755 ramfs /mnt").ok()
    for path in ("/mnt/s", "/srv/s"):
        serve(host, path)
    host.run("chgrp agent /srv/s").ok()
    assert succeeding(host, [reach("/mnt/s"), reach("/srv/s"), "ls /mnt/s"]) == ["ls /mnt/s"]
    said = host.run("paddock doctor").stdout
    assert "rely on the fallback: /mnt (ramfs)." in said
    host.run("umount -l /mnt").ok()
    assert "closes the host's sockets and pipes on every mount" in host.run("paddock doctor").stdout


def test_groups_and_acls_give_what_they_give_outside(host):
    host.run("""groupadd readers && groupadd unit && groupadd others && usermod -aG readers agent && cd /srv
        for name in readers unit others acl; do echo text > $name; chmod 640 $name; chgrp $name $name; done
        python3 -c 'import os, pwd, struct
rows = [(1, 6, -1), (2, 4, pwd.getpwnam("agent").pw_uid), (4, 0, -1), (16, 4, -1), (32, 0, -1)]
os.setxattr("acl", "system.posix_acl_access", b"\\2\\0\\0\\0" + b"".join(struct.pack("HHi", *r) for r in rows))'
        """).ok()  # fmt: skip
    reads = [f"cat /srv/{name}" for name in ("readers", "acl", "unit", "others")]
    for door in BOTH_DOORS:
        assert succeeding(host, reads, door) == reads[:2]
    assert inside(host, "stat -c %U:%G /srv/readers /srv/others").split() == ["root:readers", "root:nogroup"]
    as_unit = "setpriv --reuid agent --regid agent --groups unit paddock-sh -c".split()
    assert host.run([*as_unit, "cat /srv/unit"], cwd=WORK).ok() == "text\n"
    assert succeeding(host, reads) == reads[:2]


def test_allowed_sockets_can_be_reached_by_path(host):
    others = ["/run/service/other", "/srv/other"]
    for path in [*PLACES, *others, "/run/folder/s"]:
        serve(host, path)
    set_policy(host, network={"allowUnixSockets": ["/var/run/service/s", *PLACES[1:], "/run/folder"]})
    allowed = [reach(path) for path in (*PLACES, "/run/folder/s")]
    for door in BOTH_DOORS:
        assert succeeding(host, [*allowed, *map(reach, others)], door) == allowed
    set_policy(host)
    assert succeeding(host, allowed) == []


def test_an_allowed_socket_is_followed_when_its_server_restarts(host):
    set_policy(host, network={"allowUnixSockets": PLACES})
    Running(host)
    for _ in range(2):
        host.run(["rm", "-f", *PLACES]).ok()
        for path in PLACES:
            serve(host, path)
        allowed = [reach(path) for path in PLACES]
        assert succeeding(host, allowed) == allowed


def test_all_sockets_can_be_allowed(host):
    for path in PLACES:
        serve(host, path)
    set_policy(host, network={"allowAllUnixSockets": True})
    assert host.spawn(f"mkdir /srv/jail; {UNUSUAL['a private network']}").stdout.readline() == "0\n"
    allowed = [reach(path) for path in (*PLACES, "/srv/jail/s")]
    assert succeeding(host, [*allowed, "touch ~/a"]) == allowed
    set_policy(host)
    assert succeeding(host, [*allowed, "true"]) == ["true"]


def test_nested_namespaces_do_not_open_the_hosts_sockets(host):
    serve(host, "/srv/s")
    set_policy(host, sandbox={"allowNestedUserNamespaces": True})
    assert succeeding(host, [reach("/srv/s"), "unshare -U true"]) == ["unshare -U true"]


def test_sockets_made_inside_work_from_one_command_to_the_next(host):
    paths = [f"{WORK}/s", "/tmp/s", "/dev/shm/s", "$XDG_RUNTIME_DIR/s"]
    for path in paths:
        inside(host, f"ssh-agent -a {path} > /dev/null")
    ask = [f"SSH_AUTH_SOCK={path} ssh-add -l | grep 'no identities'" for path in paths]
    for door in BOTH_DOORS:
        assert succeeding(host, ask, door) == ask


def test_a_nested_network_namespace_keeps_its_sockets(host):
    set_policy(host, sandbox={"allowNestedUserNamespaces": True})
    server = host.spawn(host.door("shell", f"unshare -Un {SERVER} {WORK}/s 0 hello"), cwd=WORK)
    assert server.stdout.readline() == "0\n"
    running = Running(host)
    running.outlast_a_check()
    assert running.can(reach(f"{WORK}/s")) and inside(host, reach(f"{WORK}/s")) == "hello"


def test_new_sockets_can_be_blocked(host):
    attempts = [f"python3 -ISc 'import socket; socket.socket(socket.{family})'"
                for family in ("AF_INET", "AF_UNIX")]  # fmt: skip
    assert succeeding(host, attempts) == attempts
    set_policy(host, network={"blockUnixSockets": True})
    for door in BOTH_DOORS:
        assert succeeding(host, attempts, door) == attempts[:1]


def test_a_named_pipe_of_the_hosts_is_closed(host):
    pipes = ["/srv/pipe", f"{HOME}/pipe", f"{WORK}/pipe"]
    poller = Poller(host, "write", pipes)
    host.run(["mkfifo", "-m", "666", "/srv/unopened", *pipes]).ok()
    reader = host.spawn("exec 3<> {} 4<> {} 5<> {}; echo ready; head -1 <&3".format(*pipes))
    assert reader.stdout.readline() == "ready\n"
    own = "mkfifo own && { cat own & echo x > own; wait $!; }"
    assert succeeding(host, ["exec 3<> /srv/unopened", "echo inside > /srv/pipe", own]) == [own]
    assert host.run("paddock why --account agent write /srv/pipe").returncode == 1
    assert poller.wins() == [f"{WORK}/pipe"]
    outside(host, "echo outside > /srv/pipe")
    assert reader.stdout.readline() == "outside\n"
