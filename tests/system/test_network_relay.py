"""How bytes travel, the limits, and what happens when rules, the worker or the daemon change."""

import hashlib
import signal

import pytest
from throwaway import wait_for
from world import FOLDER, World, client

every_tunnel = pytest.mark.parametrize("route", ["connect", "socks", "transparent"])

# Opens a connection to each name, then reports on each whenever it is given a line.
HOLD = """
    held = {name: dial("transparent", name, 25) for name in ("a.ok.test", "b.ok.test")}
    print(*(connection.recv(100).split()[1].decode() for connection in held.values()))
    def works(connection):
        try:
            connection.sendall(b"x")
            return connection.recv(1) == b"x"
        except OSError:
            return False
    for _ in sys.stdin:
        print(*map(works, held.values()))
"""


def start(world, script):
    return world.host.spawn(world.host.door("shell", client(script)))


def poke(process):
    print(file=process.stdin, flush=True)
    return process.stdout.readline().strip()


def hold(world):
    process = start(world, HOLD)
    assert process.stdout.readline() == "ready ready\n"
    return process


def descriptors(world):
    return len(world.host.run(f"ls /proc/{world.worker()}/fd").ok().split())


@every_tunnel
def test_a_half_closed_connection_still_gets_its_answer(world, route):
    script = f"""
        import random, time
        for size in (0, 1, 20_000_000):
            data = b"x"[:size] + random.Random(size).randbytes(size)
            connection = dial("{route}", "ok.test", 7)
            connection.sendall(data)
            connection.shutdown(socket.SHUT_WR)
            time.sleep(0.1)  # so that the answer backs up
            print(read_all(connection) == data)
    """
    assert world.host.shell(client(script)).ok() == "True\n" * 3


@every_tunnel
def test_a_server_may_speak_first(world, route):
    script = f'print(dial("{route}", "ok.test", 25).recv(100).decode(), end="")'
    assert world.host.shell(client(script)).ok() == "220 ready\n"


def test_a_thousand_connections_at_once_leave_no_descriptor(world):
    process = start(world, """
        import itertools
        ask_proxy(b"GET http://ok.test/ HTTP/1.0\\r\\n\\r\\n")
        print("warm")
        input()
        routes = itertools.cycle(("connect", "socks", "transparent"))
        held = [dial(next(routes), "ok.test", 25) for _ in range(1000)]
        for i, connection in enumerate(held):
            assert connection.recv(100) == b"220 ready\\n"
            connection.sendall(b"%d" % i)
        print(sum(connection.recv(100) == b"%d" % i for i, connection in enumerate(held)))
        input()
        for i, connection in enumerate(held):
            if i % 2:
                connection.setsockopt(socket.SOL_SOCKET, socket.SO_LINGER, b"\\1" + bytes(7))
            connection.close()
        print("closed")
        input()
    """)
    assert process.stdout.readline() == "warm\n"
    before = descriptors(world)
    assert poke(process) == "1000"
    assert descriptors(world) >= before + 1990
    assert poke(process) == "closed"
    wait_for(lambda: descriptors(world) <= before, "the worker to close its descriptors")
    process.communicate("\n")


def test_one_account_at_its_limit_does_not_starve_another(world):
    world.host.add_account("second")
    process = start(world, """
        held = [dial("connect", "ok.test", 25) for _ in range(2000)]
        print(ask_proxy(b"CONNECT ok.test:25 HTTP/1.1\\r\\n\\r\\n"))
        input()
    """)
    said = process.stdout.readline()
    assert "503" in said and "the limit is 2000" in said
    assert world.host.shell("curl -fsS http://ok.test/", "second").ok() == "hello\n"
    process.communicate("\n")
    world.host.record("egress", rule="limit")
    world.host.run("paddock stop agent").ok()


def test_a_long_or_slow_request_is_refused(world):
    script = """
        half_hello = dial("connect", "ok.test", 443)
        half_hello.sendall(b"\\x16\\3\\1\\1")
        for request in (b"GET http://ok.test/ HTTP/1.0\\r\\nA: " + b"a" * 60000 + b"\\r\\n\\r\\n",
                        b"GET http://ok.test/ HTTP/1.0\\r\\nA: " + b"a" * 70000 + b"\\r\\n\\r\\n",
                        b"GET http://ok.test/ HT"):
            print(ask_proxy(request).split()[1].decode())
        try:
            half_hello.recv(1)
        except ConnectionResetError:
            print("cut")
    """
    assert world.host.shell(client(script)).ok().split() == ["200", "431", "408", "cut"]


def test_each_request_on_a_connection_is_checked(world):
    script = r"""
        names = (b"a.ok.test", b"a.ok.test", b"b.ok.test", b"no.test", b"a.ok.test")
        request = b"GET http://%s/ HTTP/1.1\r\nHost: no.test\r\nProxy-Authorization: x\r\n\r\n"
        said = ask_proxy(b"".join(request % name for name in names))
        print(*(part[:3].decode() for part in said.split(b"HTTP/1.1 ")[1:]))
    """
    assert world.host.shell(client(script)).ok() == "200 200 200 403\n"
    requests = world.seen("request")
    assert [request["host"] for request in requests] == ["a.ok.test", "a.ok.test", "b.ok.test"]
    assert not any("proxy-authorization" in request for request in requests)
    assert len(world.seen("connection")) == 2
    wait_for(lambda: len(world.host.records("egress", route="http")) == 4)


@pytest.mark.parametrize(
    "arguments, status, output",
    [
        ("-I -o /dev/null http://ok.test/ http://ok.test/ -o /dev/null -w '%{num_connects}'", 0, "10"),
        ("-d abc http://ok.test/trickle http://ok.test/trickle", 0, "abcabc"),
        ("--http1.0 -d abc http://ok.test/trickle", 0, "abc"),
        ("-H 'Expect: 100-continue' --expect100-timeout 100 -d abc http://ok.test/echo", 0, "\nabc"),
        ("http://ok.test/unframed", 0, "to the end\n"),
        ("http://ok.test/cut", 18, "short"),
    ],
)
def test_kinds_of_response(world, arguments, status, output):
    result = world.host.shell(f"curl -s {arguments}")
    assert (result.returncode, result.stdout) == (status, output)


@pytest.mark.parametrize("upload", ["-T /tmp/big", "-T - < /tmp/big"])
def test_a_large_upload(world, upload):
    command = f"head -c 50M /dev/zero > /tmp/big; curl -fsS {upload} http://ok.test/digest; rm /tmp/big"
    assert world.host.shell(command).ok() == hashlib.sha256(bytes(50 << 20)).hexdigest()


def test_any_method_is_carried(world):
    assert world.host.shell("curl -fsS -X QUERY -d abc http://ok.test/echo").ok() == "\nabc"
    assert [request["method"] for request in world.seen("request")] == ["QUERY"]
    status = "curl -so /dev/null -w %{{http_code}} -X '{}' http://ok.test/"
    assert world.host.shell(status.format("Made-up")).ok() == "501"  # the server's own answer
    assert world.host.shell(status.format("NO(TOKEN)")).ok() == "400"


def test_trailers_go_both_ways_and_fields_for_one_hop_do_not(world):
    script = r"""
        said = ask_proxy(b"POST http://ok.test/trailers HTTP/1.1\r\nConnection: close, TE,ONE\r\n"
                         b"Connection: two, transfer-encoding, host\r\nOne: 1\r\nTwo: 2\r\nTw: 3\r\n"
                         b"TE: gzip, trailers\r\nTrailer: sum\r\nTransfer-Encoding: chunked\r\n\r\n"
                         b"3\r\nabc\r\n0\r\nSum: 6\r\nOne: 1\r\nHost: no.test\r\nKeep-Alive: 1\r\n\r\n")
        print(said.decode().replace("\r\n", "|"), end="")
    """
    assert world.host.shell(client(script)).ok() == (
        "HTTP/1.1 200 OK|Trailer: sum|Transfer-Encoding: chunked|Connection: close||2|ok|0|sum: 6||"
    )
    assert world.seen("request") == [{
        "method": "POST", "path": "/trailers", "host": "ok.test", "tw": "3", "te": "trailers",
        "connection": "close, TE", "trailer": "sum", "transfer-encoding": "chunked", "body": "abc",
        "trailers": {"sum": "6"},
    }]  # fmt: skip


def test_long_trailers_are_refused(world):
    script = r"""
        for size in (60000, 70000):
            print(ask_proxy(b"POST http://ok.test/ HTTP/1.1\r\nConnection: close\r\n"
                            b"Transfer-Encoding: chunked\r\n\r\n0\r\nA: %s\r\n\r\n" % (b"a" * size))[9:12])
    """
    assert world.host.shell(client(script)).ok() == "b'200'\nb'431'\n"


def test_a_response_streams(world):
    process = world.host.spawn(world.host.door("shell", "curl -sN http://ok.test/events"))
    assert process.stdout.readline() == "data: first\n"
    world.host.write(f"{FOLDER}/go-on", "")
    assert "data: second" in process.stdout.read()


def test_an_upgrade_becomes_a_tunnel(world):
    script = r"""
        said = ask_proxy(b"GET http://ok.test/upgrade HTTP/1.1\r\n"
                         b"Connection: Upgrade\r\nUpgrade: echo\r\n\r\nping\n")
        print(said.split()[1].decode(), said.split()[-1].decode())
    """
    assert world.host.shell(client(script)).ok() == "101 ping\n"


def test_a_policy_change_closes_what_it_denies(world):
    process = hold(world)
    world.policy("a.ok.test")
    wait_for(lambda: poke(process) == "True False", "the change to reach the running command")
    assert "rules changed" in world.host.record("egress", host="b.ok.test", verdict="deny")["MESSAGE"]
    process.communicate()


def test_the_network_is_closed_until_a_dead_worker_is_back(world):
    process = hold(world)
    address = world.host.shell("getent ahostsv4 ok.test").ok().split()[0]
    world.host.run(f"kill -KILL {world.worker()}").ok()
    wait_for(lambda: poke(process) == "False False")
    assert world.host.shell(f"head -1 < /dev/tcp/{address}/25").ok() == "220 ready\n"
    assert world.host.shell("curl -fs http://no.test/").returncode == 22
    process.communicate()


def test_connections_outlast_a_restart_of_the_daemon(world):
    process = hold(world)
    world.host.stop("paddockd", signal.SIGTERM)
    world.host.start("paddockd")
    assert world.host.shell("curl -fsS http://ok.test/").ok() == "hello\n"
    assert world.host.shell("curl -fsS --noproxy '*' http://ok.test/").ok() == "hello\n"
    assert poke(process) == "True True"
    world.policy("b.ok.test")
    wait_for(lambda: poke(process) == "False True", "the new daemon's rules to apply")
    process.communicate()


def test_the_worker_is_confined_and_starts_on_demand(world):
    world.host.add_account("third")
    world.host.shell("true", "third").ok()
    assert world.worker("third") == 0
    world.host.shell("curl -fsS http://ok.test/", "third").ok()
    lines = world.host.read(f"/proc/{world.worker('third')}/status").splitlines()
    status = {name: value.split() for name, _, value in (line.partition(":") for line in lines)}
    assert status["Uid"] == [world.host.run("id -u paddock-egress").ok().strip()] * 4
    assert (status["Groups"], int(status["CapPrm"][0], 16)) == ([], 0)
    assert (status["Seccomp"], status["NoNewPrivs"]) == (["2"], ["1"])


# Stands in for a kernel without nftables.
NO_NETFILTER = """
#include <errno.h>
#include <linux/netlink.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <unistd.h>
int socket(int family, int type, int protocol) {
    if (family != AF_NETLINK || protocol != NETLINK_NETFILTER)
        return syscall(SYS_socket, family, type, protocol);
    errno = EPROTONOSUPPORT;
    return -1;
}
"""


def test_without_nftables_the_proxies_still_work(host):
    world = World(host)
    world.policy("ok.test")
    host.run("cc -shared -fPIC -o /usr/lib/no-netfilter.so -x c -", input=NO_NETFILTER).ok()
    lacking = ["env", "LD_PRELOAD=/usr/lib/no-netfilter.so", "ASAN_OPTIONS=verify_asan_link_order=0"]
    host.stop("paddockd")
    host.start("paddockd", lacking)
    assert host.shell("curl -fsS http://ok.test/").ok() == "hello\n"
    assert "must use the proxy" in host.shell("curl -fs --noproxy '*' http://ok.test/").stderr
    assert "nft_redir" in host.run([*lacking, "paddock", "doctor"]).stdout
