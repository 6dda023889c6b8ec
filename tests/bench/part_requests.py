"""Rules on requests: their number, a terminated download beside nginx, and a large push."""

from __future__ import annotations

from argparse import Namespace
from collections.abc import Iterator

from bench import Figure, Timed, keep_alive, ratio, time_together
from throwaway import Host
from world import ADDRESS, CA, FOLDER, World

TLS = f"ssl_certificate {FOLDER}/server.pem; ssl_certificate_key {FOLDER}/server.key;"
COMMON = "daemon off; user root; pid /run/{0}.pid; error_log /run/{0}.errors; events {{}}"
ORIGIN = f"""{COMMON.format("origin")} http {{ access_log off; keepalive_requests 1000000; server {{
    listen 8444 ssl; {TLS} root {FOLDER}/files; location /api/ {{ return 200 ok; }} }} }}"""
PROXY = f"""{COMMON.format("proxy")} http {{ access_log off; server {{
    listen 127.0.0.1:8445 ssl; {TLS} proxy_buffering off; proxy_buffer_size 64k; proxy_buffers 4 64k; proxy_http_version 1.1;
    location / {{ proxy_pass https://{ADDRESS}:8444; }} }} }}"""


def inside(script: str) -> Timed:
    return Timed(["/usr/bin/paddock-sh", "-c", script], "agent", "/home/agent/work")


def peak_mebibytes(world: World) -> float:
    return int(world.host.read(f"/proc/{world.worker()}/status").split("VmHWM:")[1].split()[0]) / 1024


def measure(options: Namespace) -> Iterator[Figure]:
    rounds, size, count = (1, 1 << 26, 200) if options.quick else (7, 1 << 30, 5000)
    with Host(["git-lfs", "nginx-light"]) as host:
        world = World(host.provision())
        host.run(f"truncate -s {size} {FOLDER}/files/large").ok()
        host.write("/run/origin.conf", ORIGIN)
        host.write("/run/proxy.conf", PROXY)
        world.spawn("exec nginx -c /run/origin.conf")
        host.spawn("exec nginx -c /run/proxy.conf")
        world.await_port(8444)
        many = [f"many.ok.test/api/v{n % 7}/item-{n}" + "/*/x" * (n % 3 == 0) for n in range(999)]
        world.policy(allowRead=["one.ok.test/api/v1/a", "many.ok.test/api/v1/a", *many, "ok.test/large"],
                     git=[{"repository": "ok.test/digest/app", "push": ["refs/heads/a"]}],
                     tlsTerminate={"extraCaCertPaths": [CA]})  # fmt: skip
        keep_alive(host)

        requests = {name: inside(f"curl -fsS 'https://{name}.ok.test:8444/api/v1/a/[1-{count}]' > /dev/null") for name in ("one", "many")}
        yield ratio(f"{count:,} requests under 1,000 rules / under one", time_together(host, requests, 2 * rounds + 1),
                    "many", "one", at_most=1.05)  # fmt: skip

        downloads = {
            "ours": inside("curl -fsS -o /dev/null https://ok.test:8444/large"),
            "nginx": Timed(["/usr/bin/curl", "-fsS", "--cacert", CA, "-o", "/dev/null", "--resolve", "ok.test:8445:127.0.0.1", "https://ok.test:8445/large"]),
        }
        yield ratio("Throughput of a terminated download / nginx as a TLS proxy", time_together(host, downloads, rounds),
                    "nginx", "ours", at_least=0.9)  # fmt: skip

        line = f"{'0' * 40} {'1' * 40} refs/heads/a"
        push = f"""{{ printf %s '{len(line) + 4:04x}{line}0000'; for _ in $(seq $1); do head -c 1M /dev/zero; done; }} |
            curl -fsS -X POST -T - https://ok.test/digest/app/git-receive-pack"""
        host.run("paddock stop agent").ok()
        keep_alive(host)
        host.shell(f"set -- 0; {push}").ok()
        before = peak_mebibytes(world)
        host.shell(f"set -- {size >> 20}; {push}", timeout=600).ok()
        yield Figure(f"Memory that a push of {size >> 20:,} MiB adds to the worker", peak_mebibytes(world) - before,
                     "peak RSS", unit="MiB", at_most=8)  # fmt: skip
