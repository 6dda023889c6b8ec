"""Unix sockets made inside work; the host's do not, with Landlock and without."""

import pytest
from files_support import BOTH_DOORS, HOME, WORK, Running, inside, outside, set_policy, succeeding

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


def test_new_sockets_can_be_blocked(host):
    attempts = [f"python3 -ISc 'import socket; socket.socket(socket.{family})'"
                for family in ("AF_INET", "AF_UNIX")]  # fmt: skip
    assert succeeding(host, attempts) == attempts
    set_policy(host, network={"blockUnixSockets": True})
    for door in BOTH_DOORS:
        assert succeeding(host, attempts, door) == attempts[:1]
