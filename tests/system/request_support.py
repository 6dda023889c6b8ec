"""Rules on requests, and nginx before the test network's web server."""

import json

import pytest
from throwaway import wait_for
from world import CA, FOLDER

PACKAGES = pytest.mark.packages("git-lfs", "nginx-light")

# 8080 is plain, 8444 has TLS and HTTP/2. Each logs where it has routed a request.
NGINX = f"""
daemon off; user root; pid {FOLDER}/nginx.pid; error_log {FOLDER}/nginx.errors; events {{}}
http {{
    access_log off;
    server {{
        listen 8080; listen 8444 ssl http2;
        ssl_certificate {FOLDER}/server.pem; ssl_certificate_key {FOLDER}/server.key;
        client_max_body_size 0; proxy_http_version 1.1; proxy_set_header Host $http_host;
        location = /files/admin {{ return 200 "the secret"; }}
        location /files/admin/ {{ return 200 "the secret"; }}
        location / {{ proxy_pass http://127.0.0.1:80; }}
    }}
}}
"""
HTTP2 = "https://ok.test:8444"


@pytest.fixture(scope="module")
def nginx(shared_world):
    shared_world.host.write(f"{FOLDER}/nginx.conf", NGINX)
    shared_world.spawn(f"exec nginx -c {FOLDER}/nginx.conf")
    shared_world.await_port(8444)


def set_rules(world, *allowed, top=None, **network):
    world.policy(*allowed, top=top, **{"tlsTerminate": {"extraCaCertPaths": [CA]}, **network})


def statuses(world, *requests, options=""):
    """Each request is the rest of a line for curl."""
    curl = f"curl -s --path-as-is -m 20 -o /dev/null -w '%{{http_code}} ' {options}"
    return [int(word) for word in world.host.shell("; ".join(f"{curl} {one}" for one in requests)).stdout.split()]


def arrived(world):
    return [f"{request['method']} {request['path']}" for request in world.seen("request")]


def await_question(host):
    (question,) = wait_for(lambda: json.loads(host.run("paddock approvals --json").ok()), "a question")
    return question
