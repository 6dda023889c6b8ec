"""Clients that use the proxy or the resolver in a way of their own get what they would outside."""

import pytest
from request_support import arrived, set_rules, statuses
from throwaway import SOURCE
from world import ADDRESS, client

SERVER = f"python3 -ISu {SOURCE}/tests/throwaway/server.py"


def test_a_whole_https_url_is_served_under_the_same_rules(world):
    set_rules(world, "ok.test", "wrong.test", denyRead=["ok.test/admin"])
    script = r"""
        for url in ("ok.test/a", "ok.test/admin", "no.test/", "wrong.test/"):
            answer = ask_proxy(f"GET https://{url} HTTP/1.1\r\nHost: x\r\nConnection: close\r\n\r\n".encode())
            print(answer.split()[1].decode())
    """
    assert world.host.shell(client(script)).ok().split() == ["200", "403", "403", "502"]
    assert (arrived(world), world.seen("request")[0]["host"]) == (["GET /a"], "ok.test")
    assert set(world.seen("connection")) == {f"{ADDRESS}:443"}
    world.host.record("request", verdict="allow", port="443", path="/a")


@pytest.mark.parametrize("address, name", [("::1", "[::1]"), ("::1", "localhost"), ("127.0.0.1", "app.localhost"),
                                           ("127.200.0.9", "127.200.0.9"), ("127.0.0.1", "$HOSTNAME")])  # fmt: skip
def test_this_machine_is_the_sandbox_even_through_the_proxy(world, address, name):
    outer = world.host.serve("outside")
    inner = world.host.spawn(world.host.door("shell", f"exec {SERVER} {address} {outer.port} inside"))
    assert inner.stdout.readline() == f"{outer.port}\n"
    curls = [f"curl -s --noproxy '' {way} http://{name}:{outer.port}/" for way in ("", "-p", "--proxy $PADDOCK_SOCKS_PROXY")]
    urllib = f"python3 -c 'import sys, urllib.request as r; print(r.urlopen(sys.argv[1]).read().decode())' http://{name}:{outer.port}/"
    assert world.host.shell("; ".join([*curls, urllib])).ok() == "inside" * 4 + "\n"
    assert not outer.requests() and not world.host.records("egress")
    world.host.run("paddock stop agent").ok()
    assert statuses(world, f"--noproxy '' http://{name}:{outer.port}/") == [502] and not outer.requests()


def test_a_server_inside_gets_no_secret(world):
    entry = {"name": "TOKEN", "mode": "mask", "injectHosts": ["127.0.0.1"], "valueFile": "/etc/paddock/token"}
    outer = world.host.serve()
    world.host.write(entry["valueFile"], "tok_Real-4fJ9xQ2m", mode=0o600)
    world.policy(f"127.0.0.1:{outer.port}", top={"sandbox": {"credentials": {"envVars": [entry], "allowPlaintextInject": True}}})
    inner = world.host.spawn(world.host.door("shell", f"exec {SERVER} 127.0.0.1 0 inside"))
    requests = [f"http://127.0.0.1:{port}/" for port in (outer.port, int(inner.stdout.readline()))]
    assert statuses(world, *requests, options="""--noproxy '' -H "Key: $TOKEN" """) == [200, 200]
    seen = inner.stdout.readline()
    assert "Key: tok_Real" in outer.requests()[0] and "Key: " in seen and "tok_Real" not in seen
    world.host.run("paddock stop agent").ok()


def test_a_name_resolves_to_an_address_that_is_not_private(world):
    script = r"""
        import ipaddress
        address = socket.gethostbyname("ok.test")
        print(ipaddress.ip_address(address).is_global, socket.create_connection((address, 25)).recv(3).decode())
        datagrams = socket.socket(type=socket.SOCK_DGRAM)
        datagrams.settimeout(5)
        datagrams.connect((address, 9))
        datagrams.send(b"x")
        try:
            datagrams.recv(1)
        except ConnectionRefusedError:
            print("refused")
    """
    assert world.host.shell(client(script)).ok() == "True 220\nrefused\n" and not world.seen("datagram")


def test_plain_http_needs_no_tunnel_from_the_next_proxy(world):
    world.policy("ok.test", parentProxy=f"http://user:p%40ss%3Aw0rd-7Qx@{ADDRESS}:3128")
    assert statuses(world, "http://ok.test/a", "http://no.test/", options="--noproxy '*'") == [200, 0]
    assert world.seen("proxied") == ["GET http://ok.test/a"]
