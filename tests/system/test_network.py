"""Which hosts an account reaches, by each route, and what is said and recorded about it."""

import json

import pytest
from throwaway import Server, wait_for
from world import ADDRESS, CA, OTHER_ADDRESS, OWN_ADDRESS, client

pytestmark = pytest.mark.promise

CURL = {
    "http": "curl -fsS http://{}/",
    "connect": "curl -fsS --proxytunnel http://{}/",
    "socks": "curl -fsS --proxy $PADDOCK_SOCKS_PROXY http://{}/",
    "transparent": "curl -fsS --noproxy '*' http://{}/",
}
PASSWORD = "p%40ss%3Aw0rd-7Qx"
every_route = pytest.mark.parametrize("route", CURL)


def fetch(world, route, target, account="agent"):
    return world.host.shell(CURL[route].format(target), account)


@every_route
def test_an_allowed_name_is_reached_and_recorded(world, route):
    assert fetch(world, route, "A.OK.test.").ok() == "hello\n"
    record = world.host.record("egress", route=route, verdict="allow")
    fields = [record[f"PADDOCK_{name}"] for name in ("ACCOUNT", "HOST", "PORT", "RULE", "ADDRESS")]
    assert fields == ["agent", "a.ok.test", "80", "*.ok.test", ADDRESS]
    assert world.seen("query") == ["a.ok.test"] * 2  # once for each address family


@every_route
def test_an_unlisted_name_is_refused_and_never_resolved(world, route):
    assert fetch(world, route, "notok.test").returncode in (6, 22, 56, 97)
    record = world.host.record("egress", host="notok.test")
    assert (record["PADDOCK_VERDICT"], record["PADDOCK_RULE"]) == ("deny", "unlisted")
    assert len(world.host.records("egress")) == 1
    assert world.seen("query") == world.seen("connection") == []


@pytest.mark.parametrize(
    "sandbox", [{"network": {"allowedDomains": []}}, {"network": {}}, {}], ids=json.dumps
)
def test_no_list_means_no_network(world, sandbox):
    world.host.policy(json.dumps({"sandbox": sandbox}), "network.json")
    tries = [command.format(target) for command in CURL.values() for target in ("ok.test", ADDRESS)]
    result = world.host.shell("".join(f"{command} || echo refused\n" for command in tries))
    assert result.stdout == "refused\n" * len(tries)
    assert world.seen("query") == world.seen("connection") == []


@every_route
def test_a_deny_wins_and_a_port_counts(world, route):
    world.policy("*.ok.test:80", "ok.test:443", deniedDomains=["B.ok.test"])
    assert fetch(world, route, "b.ok.test").returncode != 0
    assert fetch(world, route, "ok.test").returncode != 0
    assert world.seen("query") == world.seen("connection") == []
    assert fetch(world, route, "a.ok.test").ok() == "hello\n"


def test_names_with_control_bytes_are_refused(world):
    script = r"""
        for route in ("connect", "socks"):
            for name in ("no.test\0.ok.test", "no.test\r\n.ok.test", "a\x1b[2J.ok.test", "3221225986"):
                try:
                    dial(route, name, 80)
                except ConnectionRefusedError:
                    print("refused")
    """
    assert world.host.shell(client(script)).ok() == "refused\n" * 8
    assert world.seen("query") == world.seen("connection") == []
    wait_for(lambda: len(world.host.records("egress", rule="malformed")) == 8)
    assert "\x1b" not in "".join(r["MESSAGE"] + r["PADDOCK_HOST"] for r in world.host.records("egress"))


@every_route
def test_a_name_does_not_lead_to_the_host_itself(world, route):
    for name, address, rule in (("own", OWN_ADDRESS, "local"), ("loop", "127.0.0.1", "loopback")):
        server = Server(world.host, "hello\n", address, 0)
        target = f"{name}.ok.test:{server.port}"
        world.policy("*")
        assert fetch(world, route, target).returncode != 0
        assert world.host.record("egress", rule=rule)["PADDOCK_ADDRESS"] == address
        assert server.requests() == []
        world.policy("*", f"{address}:{server.port}")
        assert fetch(world, route, target).ok() == "hello\n"


def test_only_a_checked_address_is_dialled(world):
    own = world.host.serve(port=80)
    assert fetch(world, "connect", "mixed.ok.test").ok() == "hello\n"
    assert (world.seen("connection"), own.requests()) == ([f"{ADDRESS}:80"], [])
    own.process.kill()


def test_an_address_that_the_host_gains_is_its_own_at_once(world):
    assert fetch(world, "http", "other.ok.test").ok() == "hello\n"
    world.host.run(f"ip address add {OTHER_ADDRESS}/32 dev lo").ok()
    result = fetch(world, "http", "other.ok.test")
    world.host.run(f"ip address del {OTHER_ADDRESS}/32 dev lo").ok()
    assert "403" in result.stderr


def test_denied_resolved_addresses(world):
    world.policy("*.ok.test", deniedResolvedAddresses=[f"{OTHER_ADDRESS}/32"])
    assert "403" in fetch(world, "http", "other.ok.test").stderr
    assert fetch(world, "http", "a.ok.test").ok() == "hello\n"
    assert world.seen("connection") == [f"{ADDRESS}:80"]


def test_a_listed_address_is_taken_out_of_a_denied_range(world):
    world.policy("*.ok.test", ADDRESS, deniedResolvedAddresses=["0.0.0.0/0"])
    assert "403" in fetch(world, "http", "other.ok.test").stderr
    assert fetch(world, "http", "a.ok.test").ok() == "hello\n"


@every_route
def test_addresses_and_ipv6(world, route):
    world.policy(f"{ADDRESS}/32:80", "six.ok.test")
    assert fetch(world, route, ADDRESS).ok() == fetch(world, route, "six.ok.test").ok() == "hello\n"
    assert fetch(world, route, OTHER_ADDRESS).returncode != 0
    assert fetch(world, route, f"{ADDRESS}:443").returncode != 0
    assert world.seen("connection") == [f"{ADDRESS}:80", "2001:db8::2:80"]


def test_look_ups_over_tcp(world):
    look_up = "RES_OPTIONS=use-vc getent ahostsv4 {}"
    assert world.host.shell(look_up.format("ok.test")).ok() == world.host.shell("getent ahostsv4 ok.test").ok()
    assert world.host.shell(look_up.format("no.test")).returncode == 2
    record = world.host.record("egress", route="dns")
    assert [record[f"PADDOCK_{name}"] for name in ("HOST", "VERDICT", "RULE")] == ["no.test", "deny", "unlisted"]
    assert len(world.host.records("egress")) == 1
    assert world.seen("query") == []


def test_queries_on_one_connection_get_the_answers_of_udp(world):
    script = r"""
        def frame(message):
            return len(message).to_bytes(2, "big") + message
        queries = [b"%c%c\1\0\0\1\0\0\0\0\0\0\2%s\4test\0\0%c\0\1" % (i, i, name, kind)
                   for i, (name, kind) in enumerate([(b"ok", 1), (b"no", 1), (b"ok", 28)])]
        udp = socket.socket(type=socket.SOCK_DGRAM)
        udp.connect(("127.0.0.1", 53))
        answers = [udp.send(query) and udp.recv(512) for query in queries]
        print(*(answer[3] & 15 for answer in answers))
        stream = b"".join(map(frame, queries))
        for pieces in ([stream * 500], [bytes([byte]) for byte in stream],
                       [frame(query + bytes(60000)) for query in queries],
                       [stream + frame(b"no query") + stream]):
            tcp = socket.create_connection(("127.0.0.1", 53))
            for piece in pieces:
                tcp.sendall(piece)
            tcp.shutdown(socket.SHUT_WR)
            between = read_all(tcp).split(b"".join(map(frame, answers)))
            print(len(between) - 1, any(between))
    """
    assert world.host.shell(client(script)).ok() == "0 3 0\n500 False\n" + "1 False\n" * 3


def test_a_shared_port_53_takes_the_place_of_look_ups_over_tcp(world):
    server = world.host.serve("shared\n", port=53)
    world.policy("ok.test", hostPorts=[53])
    assert world.host.shell("curl -fsS http://127.0.0.1:53/ http://[::1]:53/").ok() == "shared\n" * 2
    world.policy("ok.test")
    world.host.shell("RES_OPTIONS=use-vc getent ahostsv4 ok.test").ok()
    server.process.kill()


def test_the_search_list_is_not_used(world):
    result = world.host.shell("curl -sS http://missing.ok.test/")
    assert "missing.ok.test:80 is allowed, but cannot be reached" in result.stdout
    assert set(world.seen("query")) == {"missing.ok.test"}


def test_a_slow_look_up_stalls_nothing_else(world):
    slow = world.host.spawn(world.host.door("shell", "curl http://slow.ok.test/"))
    wait_for(lambda: "slow.ok.test" in world.seen("query"))
    assert fetch(world, "http", "ok.test").ok() == "hello\n"
    assert slow.poll() is None
    slow.terminate()
    world.host.run("paddock stop agent").ok()


@pytest.mark.parametrize("route", ["connect", "socks", "transparent"])
def test_the_name_in_a_tls_hello_must_pass_too(world, route):
    script = f"""
        import ssl
        context = ssl.create_default_context(cafile="{CA}")
        for name in ("a.ok.test", "no.test"):
            try:
                print(context.wrap_socket(dial("{route}", "ok.test", 443), server_hostname=name).version())
            except ConnectionResetError:
                print("cut")
    """
    assert world.host.shell(client(script)).ok() == "TLSv1.3\ncut\n"
    assert "TLS hello" in world.host.record("egress", host="no.test", verdict="deny")["MESSAGE"]


def test_no_udp_or_icmp_leaves(world):
    script = f"""
        for target in ("ok.test", "{ADDRESS}"):
            for protocol, packet in ((socket.IPPROTO_UDP, b"x"), (socket.IPPROTO_ICMP, b"\\x08" + bytes(7))):
                try:
                    socket.socket(type=socket.SOCK_DGRAM, proto=protocol).sendto(packet, (target, 9))
                except OSError:
                    pass
                print("tried")
    """
    world.policy("ok.test", ADDRESS)
    assert world.host.shell(client(script)).ok() == "tried\n" * 4
    assert world.seen("datagram") == []
    world.host.run("echo 0 0 > /proc/sys/net/ipv4/ping_group_range").ok()
    world.host.run(client(script)).ok()
    wait_for(lambda: len(world.seen("datagram")) == 4, "the same datagrams from outside")


@pytest.mark.parametrize("scheme, port", [("http", 3128), ("socks5", 1080)])
def test_a_parent_proxy_with_a_password(world, scheme, port):
    world.policy("inner.ok.test", parentProxy=f"{scheme}://user:{PASSWORD}@proxy.test:{port}")
    for route in CURL:
        assert fetch(world, route, "inner.ok.test").ok() == "hello\n"
        assert fetch(world, route, "no.test").returncode != 0
    proxied = world.seen("proxied")
    assert len(proxied) == len(CURL) and all("inner.ok.test" in line for line in proxied)
    assert set(world.seen("query")) == {"proxy.test"}
    inside = world.host.shell(
        "env; paddock show --json; cat /proc/*/environ /proc/*/cmdline; grep -rsh 'w[0]rd' /run /etc/paddock"
    )
    assert "HTTPS_PROXY" in inside.stdout
    assert "w0rd" not in inside.stdout + json.dumps(world.host.journal())


@pytest.mark.parametrize("route", ["http", "connect"])
def test_a_wrong_proxy_password_is_named_and_not_echoed(world, route):
    world.policy("ok.test", parentProxy="http://user:wrong@proxy.test:3128")
    request = "GET http://ok.test/" if route == "http" else "CONNECT ok.test:80"
    said = world.host.shell(client(f'print(ask_proxy(b"{request} HTTP/1.1\\r\\n\\r\\n"))')).ok()
    assert "502" in said and "did not accept the password" in said and "Basic" not in said


@pytest.mark.parametrize("key", ["httpProxyPort", "socksProxyPort"])
def test_a_proxy_on_the_hosts_loopback(world, key):
    hop = world.host.spawn(client(f"""
        server = socket.create_server(("127.0.0.1", 0))
        print(server.getsockname()[1])
        peer = server.accept()[0]
        if "{key}" == "httpProxyPort":
            print(read_head(peer).split()[1].decode())
            peer.sendall(b"HTTP/1.1 200 OK\\r\\n\\r\\n220 ready\\n")
        else:
            peer.recv(3)
            peer.sendall(b"\\5\\0")
            print(peer.recv(100)[5:-2].decode() + ":25")
            peer.sendall(b"\\5\\0\\0\\1" + bytes(6) + b"220 ready\\n")
    """))
    world.policy("ok.test", **{key: int(hop.stdout.readline())})
    assert fetch(world, "connect", "no.test").returncode != 0
    assert world.host.shell("head -1 < /dev/tcp/ok.test/25").ok() == "220 ready\n"
    assert hop.stdout.readline() == "ok.test:25\n"


def test_only_a_listed_host_port_answers(world):
    shared, private = world.host.serve("shared\n"), world.host.serve("private\n")
    world.policy("*", hostPorts=[shared.port])
    for name in ("localhost", "127.0.0.1", "[::1]"):
        assert world.host.shell(f"curl -fsS http://{name}:{shared.port}/").ok() == "shared\n"
    for option in ("", "--noproxy ''"):
        assert world.host.shell(f"curl -f {option} http://localhost:{private.port}/").returncode != 0
    assert private.requests() == []
    world.host.record("egress", route="host-port", port=str(shared.port))
    world.policy()
    assert world.host.shell(f"curl http://localhost:{shared.port}/").returncode == 7


@pytest.mark.parametrize("renamed", [False, True])
def test_what_means_this_machine_stays_inside(world, renamed):
    script = """
        import http.server, subprocess, threading, urllib.request
        server = http.server.ThreadingHTTPServer(("", 8300), http.server.BaseHTTPRequestHandler)
        threading.Thread(target=server.serve_forever, daemon=True).start()
        def status(name):
            curl = ["curl", "-so/dev/null", "-w%{http_code}", f"http://{name}:8300/"]
            return subprocess.run(curl, capture_output=True, text=True).stdout
        for name in (socket.gethostname(), "box", "app.localhost", "127.0.1.1"):
            try:
                urllib.request.urlopen(f"http://{name}:8300/")
            except urllib.error.HTTPError as error:
                print(error.code, status(name))
        print(status("127.0.0.2"), status("no.test"))
    """
    outside, before = world.host.serve(port=8300), world.host.run("hostname").ok().strip()
    world.host.run("paddock stop agent")
    if renamed:
        world.host.shell("true").ok()
    world.host.run("hostname Box.corp.test").ok()
    try:
        assert world.host.shell(client(script)).ok() == "501 501\n" * 4 + "501 403\n"  # 501 is the server's
        world.host.record("egress", host="no.test")
        assert len(world.host.records("egress")) == 1 and outside.requests() == []
    finally:
        outside.process.kill()
        outside.process.wait()
        world.host.run(f"hostname {before}; paddock stop agent").ok()


def test_a_denial_explains_itself(world):
    reasons = {"b.ok.test": "use the mirror"}
    top = {"contact": "help@example.com"}
    world.policy("*.ok.test", top=top, deniedDomains=["b.ok.test"], deniedDomainReasons=reasons)
    result = world.host.shell("curl -si http://b.ok.test/")
    for part in ("403", "use the mirror", "rule: b.ok.test", "network.json", "help@example.com"):
        assert part in result.stdout
    assert result.stderr == ""

    failed = world.host.shell("curl -fs https://b.ok.test/")
    assert failed.stderr.startswith("paddock: ") and failed.stderr.count("\n") == 1
    assert "b.ok.test:443 (use the mirror)" in failed.stderr and "help@example.com" in failed.stderr
    assert world.host.shell("false").stderr == ""

    why = world.host.shell("paddock why connect b.ok.test:443")
    assert why.returncode == 1 and "use the mirror" in why.stdout
    assert "*.ok.test" in world.host.shell("paddock why connect a.ok.test:443").ok()


def test_why_last_lists_denials(world):
    last = world.host.shell("curl -s http://no.test:81/ > /dev/null; paddock why --last")
    assert "no.test:81" in last.stdout


def test_ignore_violations_quiets_the_note_only(world):
    world.policy(top={"sandbox": {"ignoreViolations": {"curl": ["*.no.test"]}}})
    assert world.host.shell("curl -fs http://a.no.test/").stderr == ""
    assert "no.test" in world.host.shell("curl -fs http://no.test/").stderr
    world.host.record("egress", host="a.no.test", verdict="deny")


def test_a_flood_is_counted(world):
    script = """
        for i in range(3000):
            ask_proxy(b"CONNECT %s.no.test:1 HTTP/1.1\\r\\n\\r\\n" % (b"%d" % i if i % 2 else b"same"))
        dial("connect", "ok.test", 25)
    """
    world.host.shell(client(script)).ok()

    def counts():
        return [int(r["PADDOCK_COUNT"]) for r in world.host.records("egress", verdict="deny")]

    wait_for(lambda: sum(counts()) == 3000, "every denial to be counted")
    assert len(counts()) < 2000
    world.host.record("egress", host="ok.test", verdict="allow")
    world.host.run("paddock stop agent").ok()


def start_unlisted(world, command, **top):
    """Starts a command that has to wait for approval, and gives it with its request's id."""
    world.host.run("paddock stop agent")
    world.policy("ok.test", top=top, strictAllowlist=False, deniedDomains=["b.ok.test"])
    process = world.host.spawn(world.host.door("shell", command))
    (request,) = wait_for(lambda: json.loads(world.host.run("paddock approvals --json").stdout))
    assert world.seen("query") == world.seen("connection") == []
    return process, str(request["id"])


@every_route
def test_an_unlisted_host_waits_for_a_yes(world, route):
    process, request = start_unlisted(world, CURL[route].format("no.test"))
    assert request in process.stderr.readline()
    world.host.run(["paddock", "approve", request]).ok()
    assert process.stdout.read() == fetch(world, route, "no.test").ok() == "hello\n"
    assert world.host.record("egress", host="no.test")["PADDOCK_RULE"] == f"approval {request}"
    assert request in json.dumps(world.host.records("approval"))
    assert fetch(world, route, "b.ok.test").returncode != 0


@pytest.mark.parametrize("answer", ["no", "time-out"])
def test_an_unlisted_host_that_is_not_approved(world, answer):
    timeout = 60 if answer == "no" else 2
    process, request = start_unlisted(world, "curl -si http://no.test/", approvalTimeout=timeout)
    if answer == "no":
        world.host.run(["paddock", "deny", request]).ok()
    said = process.stdout.read()
    assert f"Paddock-Approval: {request}" in said and "403" in said
    assert f"request {request} was not approved" in said
    assert world.seen("query") == world.seen("connection") == []
    assert request in world.host.record("egress", verdict="deny")["PADDOCK_REASON"]
    assert request in json.dumps(world.host.records("approval"))


def test_an_approval_runs_out(world):
    command = "cat < /dev/tcp/no.test/25; curl http://no.test/"
    process, request = start_unlisted(world, command)
    world.host.run(["paddock", "approve", request, "--for", "1s"]).ok()
    assert process.stdout.readline() == "220 ready\n"
    (again,) = wait_for(lambda: json.loads(world.host.run("paddock approvals --json").stdout))
    assert str(again["id"]) != request
    assert "was closed" in world.host.record("egress", verdict="deny")["PADDOCK_REASON"]
    world.host.run("paddock stop agent").ok()
