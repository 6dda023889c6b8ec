"""Unix sockets made inside work; the host's do not, with Landlock and without."""

import pytest
from files_support import BOTH_DOORS, HOME, WORK, Running, inside, outside, set_policy, succeeding
from throwaway import SOURCE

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
    running = Running(host)
    servers = [serve(host, path) for path in PLACES]
    for door in BOTH_DOORS:
        assert succeeding(host, [reach(path) for path in PLACES], door) == []
    assert [len(server.requests()) for server in servers] == [1] * len(PLACES)
    for path in PLACES:
        running.loses(reach(path))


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
    running = Running(host)
    assert host.spawn(UNUSUAL[how]).stdout.readline() == "0\n"
    outside(host, attempt)
    for door in BOTH_DOORS:
        assert succeeding(host, [attempt, "true"], door) == ["true"]
    running.loses(attempt)

    host.run("mv /srv/jail /srv/moved && mkdir /srv/jail && mv /srv/moved/s /srv/jail/t").ok()
    attempt = attempt.replace("jail/s", "jail/t")
    outside(host, attempt)
    host.run("paddock stop agent").ok()
    assert succeeding(host, [attempt]) == []
    set_policy(host, network={"allowUnixSockets": ["/srv/jail/t"]})
    assert succeeding(host, [attempt]) == [attempt]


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
    allowed = [reach(path) for path in PLACES]
    assert succeeding(host, [*allowed, "touch ~/a"]) == allowed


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


@pytest.mark.parametrize("reader", ["cat /srv/pipe", "cd /srv; cat pipe", "cat <> /srv/pipe"])
def test_a_named_pipe_of_the_hosts_is_closed(host, reader):
    host.run("mkfifo -m 666 /srv/pipe").ok()
    running = Running(host)
    listener = host.spawn(["bash", "-c", f"echo ready; {reader}"])
    assert listener.stdout.readline() == "ready\n"
    running.loses("test -w /srv/pipe")
    own = "mkfifo own && { cat own & echo x > own; wait $!; }"
    assert succeeding(host, ["echo inside > /srv/pipe", own]) == [own]
    assert host.run("paddock why --account agent write /srv/pipe").returncode == 1
    host.run("echo outside > /srv/pipe").ok()
    assert listener.stdout.readline() == "outside\n"


def test_another_accounts_pipes_add_no_mount(host):
    host.add_account("other")
    host.run("install -d -m 777 /srv/shared; mkfifo -m 666 /srv/shared/pipe").ok()
    job = host.spawn(host.door("shell", "exec 3<> /srv/shared/pipe; echo up; cat", "other"), cwd="/")
    assert job.stdout.readline() == "up\n"
    running = Running(host)
    running.outlast_a_check()
    assert not running.can("grep /srv/shared/pipe /proc/self/mountinfo")
    host.spawn("cat <> /srv/shared/pipe")
    running.loses("! grep /srv/shared/pipe /proc/self/mountinfo")
