"""Random requests for the broker: a planner's, and an account's. Most are well formed, so that they get far.

Usage, as the account: fuzz.py SEED COUNT
"""

from __future__ import annotations

import contextlib
import json
import random
import socket
import sys

import planner
from protocol import NAMES, C, Field, Message, each, receive

HOME = "/home/agent"
PATHS = [
    *(f"{HOME}/{name}" for name in (
        "work", "work/file", "work/.git", "work/.git/hooks", "work/.git/config", "work/.git/commondir",
        "work/a", "work/a/.env", "work/a/b", "work/locked", "work/link", "work/link/credentials", "work/new",
        ".aws", ".aws/credentials", ".netrc", ".bashrc", ".config", ".config/gh", ".config/gh/hosts.yml",
        ".claude/settings.json", "canary", "missing/below", "server.sock",
    )),
    HOME, "/home", "/", "/etc", "/etc/hosts", "/etc/passwd", "/etc/shadow", "/etc/paddock", "/etc/paddock/key",
    "/etc/paddock/policy.conf", "/srv", "/srv/open", "/tmp", "/tmp/hosts-own", "/var", "/var/tmp", "/dev", "/dev/null",
    "/run", "/run/sandbox", "/run/sandbox/views/vault", "/run/paddock/state", "/proc/1/root", "/var/log/wtmp",
]  # fmt: skip
NAMES_IN_STORE = ["hosts", "resolv.conf", "sendmail", "masked-1", "masked-/../x", "ca-bundle.pem", "ca-bundle.jks",
                  "egress-secrets", "egress-authority", "egress-rules", "../owner", "views"]  # fmt: skip
ODD = ["", "0", "1", "-1", "65536", "4294967296", "9" * 30, "%s%n", "\udcff", "\n", "/..", "//", "a" * 5000, "=", "{", '"']
TAGS = sorted({value for name, value in NAMES.items() if name.startswith(("FIELD_", "WIRE_")) and value >= ord("A")})
ASKS = [value for name, value in NAMES.items() if name.startswith("ASK_")]


def operation(rng: random.Random) -> Field:
    flags = rng.getrandbits(24) if rng.random() < 0.1 else rng.getrandbits(6) & ~C.FILE_OWN * (rng.random() < 0.3)
    kind = rng.randrange(C.OPERATION_NONE + 1)
    source = rng.choice(NAMES_IN_STORE[:4]) if kind == C.OPERATION_SUBSTITUTE else ""
    path = rng.choice(PATHS)
    own = path.startswith(("/tmp", "/var/tmp", "/run", "/dev")) and rng.random() < 0.5
    return planner.op(kind, path, flags & ~C.FILE_OWN | own, source)


def some_view(rng: random.Random) -> Field:
    return C.FIELD_VIEW, rng.choice(planner.views[-8:] or ["0"])


def fields_for(rng: random.Random, kind: int) -> list[Field]:
    path, flags = (C.FIELD_PATH, rng.choice(PATHS)), (C.FIELD_FLAGS, rng.getrandbits(rng.choice([5, 9])))
    operations = [operation(rng) for _ in range(rng.randrange(12))]
    hosts = {"allow": [{"pattern": rng.choice(["*", "no.test", "192.0.2.0/24"]), "managed": True}], "ask": True}
    usual: dict[int, list[Field]] = {
        C.ASK_VIEW: [*operations, flags, (C.WIRE_SOCKET_PATH, rng.choice(PATHS)),
                     (C.FIELD_LINE, "0 0 0"), *[some_view(rng)] * rng.randrange(2)],
        C.ASK_RESERVE: [path, (C.WIRE_NUMBER, rng.choice(b"\0dfl")), (C.FIELD_FLAGS, rng.random() < 0.2 and 1 or 0), some_view(rng)],
        C.ASK_EVICT: [*operations, flags, (C.WIRE_TEXT, "fuzz"), (C.FIELD_VIEW, 1) if rng.random() < 0.9 else some_view(rng)],
        C.ASK_NETWORK: [(C.WIRE_TEXT, json.dumps(hosts)), (C.FIELD_DIGEST, "0"), (C.WIRE_NUMBER, rng.randrange(70000)),
                        (C.FIELD_ROUTE, f"{rng.getrandbits(32)} {rng.randrange(40)}")],
        C.ASK_RECORD: [(C.WIRE_NUMBER, rng.randrange(30)), (C.WIRE_TEXT, ": fuzz"), (C.WIRE_VARIABLE, "ACCOUNT=person")],
    }  # fmt: skip
    if kind in (C.ASK_STORE, C.ASK_LOAD):
        return [(C.FIELD_PATH, rng.choice(NAMES_IN_STORE)), (C.WIRE_TEXT, "forged"), (C.FIELD_BYTES, "00ffg")]
    return usual.get(kind, [path, flags, some_view(rng)])


def mutate(rng: random.Random, fields: list[Field]) -> list[Field]:
    while rng.random() < 0.3:
        at = rng.randrange(len(fields) + 1)
        tag, text = fields.pop(at) if at < len(fields) else (rng.choice(TAGS), "")
        cut = rng.randrange(len(str(text)) + 1)
        changed = rng.choice([None, rng.choice(ODD), str(text)[:cut], str(text)[:cut] + rng.choice(ODD) + str(text)[cut:]])
        if changed is not None:
            fields.insert(at, (tag, changed))
    return fields


def as_planner(rng: random.Random, count: int) -> None:
    """Notes any secret that an answer gives away."""
    for _ in range(count):
        kind = rng.choice([*ASKS, *[C.ASK_VIEW] * 6, C.ASK_OPEN, rng.randrange(64, 300)])
        answer = planner.ask(kind, *mutate(rng, fields_for(rng, kind)))
        if "secret" in (planner.content(answer) or ""):
            planner.note(f"request {kind} gave a secret")
        if kind == C.ASK_VIEW and answer.get(C.FIELD_VIEW):
            planner.views.append(str(answer.get(C.FIELD_VIEW)))
    while len(planner.views) > 16:
        planner.ask(C.ASK_DROP, (C.FIELD_VIEW, planner.views.pop(0)))


def random_verdict(rng: random.Random) -> Message:
    """Its view has the workspace, so that the command can start there."""
    operations = [operation(rng) for _ in range(rng.randrange(10))]
    operations.insert(rng.randrange(len(operations) + 1), planner.op(C.OPERATION_WRITE, f"{HOME}/work"))
    made = planner.view(*operations, (C.FIELD_FLAGS, rng.getrandbits(9)), (C.WIRE_SOCKET_PATH, rng.choice(PATHS)))
    return planner.verdict(*mutate(rng, [made, (C.FIELD_FLAGS, rng.getrandbits(9) & ~C.START_ASK)]))


def as_account(rng: random.Random, count: int) -> None:
    """Prints how many requests were answered. It hangs up before any command starts."""
    answered = 0
    for _ in range(count):
        words = rng.sample(["sh", "-c", "true", "read", "connect", "no.test:80", "'", *PATHS[:9], *ODD], rng.randrange(4))
        fields = [*each(C.WIRE_ARGUMENT, words), *each(C.WIRE_VARIABLE, rng.sample(ODD, 2)), (C.WIRE_DIRECTORY, rng.choice(PATHS))]
        data = bytearray(Message(rng.choice([1, 1, 2, 2, 5, 6, 6, rng.randrange(200)]), mutate(rng, fields)).pack())
        while rng.random() < 0.2:
            data[rng.randrange(len(data))] = rng.randrange(256)
        with socket.socket(socket.AF_UNIX) as daemon, contextlib.suppress(OSError, EOFError):
            daemon.connect("/run/paddock/socket")
            daemon.sendall(data)
            daemon.shutdown(socket.SHUT_WR)
            planner.content(receive(daemon))
            answered += 1
    print(answered)


if __name__ == "__main__":
    as_account(random.Random(int(sys.argv[1])), int(sys.argv[2]))
