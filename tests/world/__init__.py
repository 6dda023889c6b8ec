"""A small network for a throwaway host to reach: a second network namespace inside it, joined by a
veth pair, with a resolver and servers that log what they see. See servers.py."""

from __future__ import annotations

import json
import shlex
import textwrap
from collections.abc import Iterable, Mapping
from typing import Any

from throwaway import SOURCE, Host, Process, wait_for

OWN_ADDRESS = "192.0.2.1"  # the throwaway host's
ADDRESS = "192.0.2.2"  # where names under .test lead
OTHER_ADDRESS = "192.0.2.3"
FOLDER = "/srv/world"
CA = f"{FOLDER}/ca.pem"

_SET_UP = f"""
set -e
ip netns add world
ip link add outward type veth peer name inward netns world
ip address add {OWN_ADDRESS}/24 dev outward
ip -n world address add {ADDRESS}/24 dev inward
ip -n world address add {OTHER_ADDRESS}/24 dev inward
ip address add 2001:db8::1/64 dev outward nodad
ip -n world address add 2001:db8::2/64 dev inward nodad
ip link set outward up
ip -n world link set inward up
ip -n world link set lo up
rm -f /etc/resolv.conf
printf 'nameserver {ADDRESS}\\nsearch corp.test\\n' > /etc/resolv.conf
mkdir -p {FOLDER}/files && cd {FOLDER}
new='openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -days 2'
$new -subj /CN=world -keyout ca.key -out ca.pem
$new -subj /CN=server -keyout server.key -out server.pem -CA ca.pem -CAkey ca.key \\
    -addext basicConstraints=CA:false \\
    -addext 'subjectAltName=DNS:ok.test,DNS:*.ok.test,DNS:no.test,IP:{ADDRESS}'"$MORE_NAMES"
"""


def client(text: str) -> str:
    """A shell command that runs Python text with the helpers of client.py."""
    return f"python3 -IS {SOURCE}/tests/world/client.py {shlex.quote(textwrap.dedent(text))}"


class World:
    def __init__(self, host: Host, names: Iterable[str] = ()) -> None:
        """`names` are further ones for the certificate of its web server."""
        self.host = host
        self._seen = 0
        host.run(_SET_UP, env={"MORE_NAMES": "".join(f",DNS:{name}" for name in names)}).ok()
        self.spawn(f"exec python3 -IS {SOURCE}/tests/world/servers.py {FOLDER}").stdout.readline()

    def spawn(self, command: str) -> Process:
        """Start a program out there."""
        return self.host.spawn(["nsenter", "--net=/run/netns/world", "bash", "-c", command])

    def await_port(self, port: int) -> None:
        listening = f"nsenter --net=/run/netns/world ss -Hltn sport = {port}"
        wait_for(lambda: self.host.run(listening).ok(), f"a server on port {port}")

    def policy(self, *allowed: str, top: Mapping[str, Any] | None = None, **network: Any) -> None:
        """Set the network rules, as a drop-in. `top` has keys outside sandbox.network."""
        settings = dict(top or {})
        network = {"allowedDomains": list(allowed), **network}
        settings["sandbox"] = {**settings.get("sandbox", {}), "network": network}
        self.host.policy(json.dumps(settings), "network.json")

    def _log(self) -> list[dict[str, Any]]:
        return [json.loads(line) for line in self.host.read(f"{FOLDER}/log").splitlines()]

    def mark(self) -> None:
        """From now on, seen() and the host's records leave out all that came before."""
        self._seen = len(self._log())
        self.host.mark()

    def seen(self, kind: str) -> list[Any]:
        """What the servers have logged: "query", "connection", "request", "proxied" or "datagram"."""
        return [entry[kind] for entry in self._log()[self._seen :] if kind in entry]

    def worker(self, account: str = "agent") -> int:
        """The process ID of the account's egress worker on the host, or 0."""
        found = self.host.run(["pgrep", "-fx", f"paddock-egress {account}"])
        return int(found.stdout.split()[-1]) if found.stdout else 0
