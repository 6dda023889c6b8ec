"""`paddock why connect` agrees with a real attempt, for generated network policies."""

import random

import pytest
from world import ADDRESS, OTHER_ADDRESS, OWN_ADDRESS, client

NAMES = ["ok.test", "b.ok.test", "a.b.ok.test", "no.test", ADDRESS, OTHER_ADDRESS, "[2001:db8::2]"]
LOCAL = ["localhost", "x.localhost", "127.0.0.1", OWN_ADDRESS]
PATTERNS = [*NAMES, *LOCAL, "*", "*", "*.test", "*.ok.test", "*.localhost", "192.0.2.0/24", "127.0.0.0/8"]

# Prints 0 where a server answers by the proxy or directly, as `why` does.
TRY = r"""
    def answers(route, name, port):
        try:
            with dial(route, name, port) as connection:
                connection.settimeout(10)
                connection.sendall(b"GET / HTTP/1.0\r\n\r\n")
                return connection.recv(4) in (b"HTTP", b"220 ")
        except OSError:
            return False

    for line in sys.stdin:
        name, port = line.rsplit(":", 1)
        routes = ("connect", "transparent") if name in ("localhost", "127.0.0.1") else ("connect",)
        print(int(not any(answers(route, name, int(port)) for route in routes)))
"""
ASK = 'while read -r target; do paddock why --account agent connect "$target" > /dev/null; echo $?; done'


@pytest.fixture(scope="module")
def host_ports(module_host, shared_world):
    """Two ports at which the host itself answers, on loopback and on its own address."""
    ports = [module_host.serve().port for _ in range(2)]
    for port in ports:
        server = module_host.spawn(["python3", "-uIS", "-m", "http.server", "-d", "/srv", "-b", OWN_ADDRESS, str(port)])
        assert "Serving" in server.stdout.readline()
    return ports


@pytest.mark.parametrize("seed", range(12))
def test_why_agrees_with_a_real_connection(world, host_ports, seed):
    generator = random.Random(seed)

    def patterns(count):
        ports = ["", "", "", ":80", f":{host_ports[0]}"]
        return [p + ("" if "/" in p else generator.choice(ports)) for p in generator.sample(PATTERNS, count)]

    world.policy(
        *patterns(7), "ok.test:25", ["localhost", "192.0.2.0/24", "127.0.0.1"][seed % 3],
        deniedDomains=[p for p in patterns(generator.randrange(3)) if p.split(":")[0] in (*NAMES[:4], *LOCAL[:2], "*.ok.test")],
        deniedResolvedAddresses=generator.choice([[], [], [OTHER_ADDRESS], ["127.0.0.0/8"]]),
        hostPorts=generator.sample(host_ports, generator.randrange(2)),
    )  # fmt: skip
    targets = [f"{name}:{port}" for name in NAMES for port in (80, 25)]
    targets += [f"{name}:{port}" for name in LOCAL for port in host_ports]
    text = "\n".join(targets) + "\n"
    answers = world.host.run(ASK, input=text).ok().split()
    facts = world.host.shell(client(TRY), input=text).ok().split()
    assert dict(zip(targets, answers, strict=True)) == dict(zip(targets, facts, strict=True))
    assert {"0", "1"} == set(facts)
