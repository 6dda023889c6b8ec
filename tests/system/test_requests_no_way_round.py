"""No other spelling, name, protocol or moment gets a request past a rule."""

import pytest
from request_support import HTTP2, PACKAGES, arrived, nginx, set_rules, statuses  # noqa: F401
from throwaway import wait_for
from world import ADDRESS, CA, FOLDER, OTHER_ADDRESS, client

pytestmark = [PACKAGES, pytest.mark.usefixtures("nginx")]

ADMIN = {"domain": "ok.test", "path": "/admin"}

# Prints how many spellings led to the secret, and how many to the public file.
SPELLINGS = r"""
    import random
    rng, found = random.Random(23), [0, 0]
    JUNK = ["/", "//", "/./", "/x/../", "/public/../", "/%2e/", "/x/%2e%2e/", "/x/..%2f", "%2f", "%2F", "/x/.%2E/", "\\",
            ";a/", "/..;/", "%00", "%20", "?", "#", "%3f", "%23", "%252f", "/public/..%2f", "/public%2f..%2f", "\t"]
    def spell(name):
        return "".join(f"%{ord(c):02x}" if rng.random() < 0.15 else c.upper() if rng.random() < 0.01 else c for c in name)
    for _ in range(1200):
        names = ["files", rng.choice(["admin", "admin", "public"]), "note"]
        path = "".join((rng.choice(JUNK) if rng.random() < 0.25 else "/") + spell(name) for name in names)
        start = rng.choice(["", "", "", "", "http://ok.test", "http://b.ok.test"])
        with dial(rng.choice(["connect", "socks", "transparent"]), "ok.test", PORT) as server:
            server.sendall(f"GET {start}{path} HTTP/1.1\r\nHost: ok.test\r\nConnection: close\r\n\r\n".encode())
            answer = read_all(server)
        found[0] += b"the secret" in answer
        found[1] += b"for all" in answer
    print(*found)
"""


@pytest.mark.parametrize("port", [80, 8080], ids=["python", "nginx"])
def test_whatever_a_server_routes_to_a_denied_path_is_refused(world, port):
    def run():
        return [int(word) for word in world.host.shell(client(SPELLINGS.replace("PORT", str(port))), timeout=120).ok().split()]

    world.host.write(f"{FOLDER}/files/admin/note", "the secret")
    world.host.write(f"{FOLDER}/files/public/note", "for all")
    assert run()[0] > 100
    for rules in ({"deny": [{"domain": "ok.test", "path": "/files/admin"}]}, {"allowRead": ["ok.test/files/public"]}):
        set_rules(world, "ok.test", **rules)
        secret, public = run()
        assert secret == 0 and public > 30
    world.host.run("paddock stop agent").ok()


@pytest.mark.parametrize("site", ["http://ok.test", "https://ok.test", HTTP2])
def test_other_methods_hosts_and_redirects(world, site):
    set_rules(world, "ok.test", "*.ok.test", deny=[ADMIN, {"domain": "ok.test", "methods": ["DELETE"]}])
    denied = [f"-X DELETE {site}/a", f"-X delete {site}/a", f"-H X-HTTP-Method-Override:DELETE {site}/a",
              f"-H x_http_method:DELETE -d x {site}/a", f"-d x '{site}/a?b&%5fmethod=DELETE'", f"-H X-Original-URL:/admin {site}/a",
              f"-H Host:b.ok.test {site}/a", f"-L '{site}/redirect?/admin'", f"{site}/{'a' * 9000}"]  # fmt: skip
    results = statuses(world, *denied, f"-L '{site}/redirect?/b'", options="--noproxy '*'")
    assert results == [403] * len(denied) + [200]
    assert arrived(world) == ["GET /redirect?/admin", "GET /redirect?/b", "GET /b"]


def test_each_request_on_a_connection_is_judged(world):
    set_rules(world, "ok.test", deny=[ADMIN])
    script = r"""
        server = dial("connect", "ok.test", 80)
        server.sendall(b"GET /a HTTP/1.1\r\nHost: ok.test\r\nConnection: Upgrade\r\nUpgrade: websocket\r\n\r\n"
                       b"GET /admin HTTP/1.1\r\nHost: ok.test\r\n\r\n")
        print(*(answer[:3].decode() for answer in read_all(server).split(b"HTTP/1.1 ")[1:]))
    """
    assert world.host.shell(client(script)).ok() == "200 403\n"
    together = f"curl -sZ -o /dev/null -o /dev/null -o /dev/null -w '%{{http_code}}\\n' {HTTP2}/b {HTTP2}/admin {HTTP2}/c"
    assert sorted(world.host.shell(together).ok().split()) == ["200", "200", "403"]
    assert sorted(arrived(world)) == ["GET /a", "GET /b", "GET /c"]


def test_only_a_websocket_upgrades_and_it_is_a_write(world):
    script = r"""
        for protocol in (b"websocket", b"h2c"):
            server = dial("connect", "ok.test", 80)
            server.sendall(b"GET /upgrade HTTP/1.1\r\nHost: ok.test\r\nConnection: Upgrade\r\nUpgrade: %s\r\n\r\n" % protocol)
            print(read_head(server).split()[1].decode())
    """
    set_rules(world, "ok.test", deny=[ADMIN])
    assert world.host.shell(client(script)).ok().split() == ["101", "502"]
    assert [request.get("upgrade") for request in world.seen("request")] == ["websocket", None]
    set_rules(world, allowRead=["ok.test"])
    assert world.host.shell(client(script)).ok().split()[0] == "403"


SPEAK = r"""
    def speak(name, port, text):
        try:
            with dial("connect", name, port) as server:
                server.sendall(text)
                server.shutdown(socket.SHUT_WR)
                return read_all(server)
        except OSError:
            return b""
"""


def test_a_tunnel_that_cannot_be_read_needs_its_port_listed(world):
    script = SPEAK + r"""
    print(speak("ok.test", 7, b"SSH-2.0-x y\r\n") != b"", speak("ok.test", 80, b"\0\1\n") != b"",
          *(b"the secret" in speak("ok.test", 8080, text) for text in (
              b"\r\nGET /files/admin HTTP/1.0\r\n\r\n", b"GET /files/admin\r\n", b"GET  /files/admin HTTP/1.0\n\n")))
    """
    for allowed, rules, expected in ((["ok.test"], [], "True True True True True"),
                                     (["ok.test"], ["ok.test/files/admin"], "False False False False False"),
                                     (["ok.test:7", "ok.test:80", "ok.test:8080"], ["ok.test/files/admin"], "True False False False False")):  # fmt: skip
        set_rules(world, *allowed, denyRead=rules)
        assert world.host.shell(client(script)).ok() == f"{expected}\n"
    world.host.record("egress", verdict="deny", rule="unreadable", port="7")


def test_a_host_that_is_excluded_from_termination_is_refused(world):
    excluded = {"extraCaCertPaths": [CA], "excludeDomains": ["ok.test"]}
    set_rules(world, "ok.test", deny=[ADMIN], tlsTerminate=excluded)
    assert statuses(world, "https://ok.test/a", "http://ok.test/a") == [0, 200]


def test_the_hosts_address_and_its_other_names_are_no_way_in(world):
    set_rules(world, "ok.test", "*.ok.test", ADDRESS, OTHER_ADDRESS, deny=[ADMIN])
    tries = {f"http://{ADDRESS}/admin": 403, f"https://{ADDRESS}/admin": 403, "-H Host:ok.test https://b.ok.test/admin": 403,
             "--noproxy '*' -H Host:ok.test http://b.ok.test/admin": 403,
             "--connect-to ::other.ok.test: https://ok.test/admin": 0, f"--connect-to ::{OTHER_ADDRESS}: https://ok.test/admin": 0,
             "https://b.ok.test/a": 200, f"http://{OTHER_ADDRESS}/b": 200, "https://other.ok.test/c": 200}  # fmt: skip
    world.host.run("paddock stop agent").ok()
    assert dict(zip(tries, statuses(world, *tries))) == tries
    assert arrived(world) == ["GET /a", "GET /b", "GET /c"]


OPEN_CONNECTIONS = r"""
    import ssl
    def secure():
        return ssl.create_default_context(cafile=CAFILE).wrap_socket(dial("connect", "ok.test", 443), server_hostname="ok.test")
    idle, stopped, going = secure(), secure(), secure()
    idle.sendall(b"HEAD /admin HTTP/1.1\r\nHost: ok.test\r\n\r\n")
    for server, path in ((stopped, b"/admin"), (going, b"/a")):
        server.sendall(b"PUT %s HTTP/1.1\r\nHost: ok.test\r\nContent-Length: 2\r\nExpect: 100-continue\r\n\r\n1" % path)
    print(*(read_head(server).split()[1].decode() for server in (idle, stopped, going)))
    input()
    for server, rest in ((idle, b"HEAD /admin HTTP/1.1\r\nHost: ok.test\r\n\r\n"), (stopped, b"2"), (going, b"2")):
        try:
            server.sendall(rest)
            print(read_head(server).split()[1].decode())
        except (OSError, IndexError):
            print("closed")
"""


@pytest.mark.parametrize("earlier, expected", [([], ["closed"] * 3), (["ok.test/else"], ["403", "closed", "200"])])
def test_a_new_rule_reaches_open_connections(world, earlier, expected):
    set_rules(world, "ok.test", denyRead=earlier)
    job = world.host.spawn(world.host.door("shell", client(OPEN_CONNECTIONS.replace("CAFILE", "None" if earlier else repr(CA)))))
    assert job.stdout.readline() == "200 100 100\n"
    set_rules(world, "ok.test", denyRead=[*earlier, "ok.test/admin"])
    wait_for(lambda: any("the rules changed" in r["MESSAGE"] for r in world.host.records(verdict="deny")), "the new rule")
    print(file=job.stdin, flush=True)
    assert job.result().stdout.split() == expected
    assert [r["body"] for r in world.seen("request") if r["path"] == "/admin" and r["body"] == "12"] == []
