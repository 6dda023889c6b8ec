"""Masked credentials: usable at their hosts, and readable nowhere."""

import base64
import hashlib
import json
import signal

import pytest
from throwaway import wait_for
from world import CA, FOLDER, client

pytestmark = [pytest.mark.promise, pytest.mark.packages("default-jdk-headless", "nodejs", "python3-pip")]

TOKEN = "tok_Real-4fJ9xQ2m7Lp0sVb8Zr1Kd"
VALUE_FILE = "/etc/paddock/token"
SUPPLIED = {"name": "TOKEN", "mode": "mask", "injectHosts": ["ok.test"], "valueFile": VALUE_FILE}
OWN = {"name": "TOKEN", "mode": "mask", "injectHosts": ["ok.test"]}
IN_BODIES_TOO = {**SUPPLIED, "injectInto": ["headers", "body"]}
BEARER = 'curl -fsS -H "Authorization: Bearer $TOKEN"'


@pytest.fixture
def world(shared_world, module_host):
    module_host.write(VALUE_FILE, f"{TOKEN}\n", mode=0o600)
    mask(shared_world, envVars=[SUPPLIED])
    shared_world.mark()
    return shared_world


def mask(world, tls=None, **credentials):
    tls = {"extraCaCertPaths": [CA]} if tls is None else tls
    top = {"sandbox": {"credentials": credentials}}
    world.policy("ok.test", "*.ok.test", "wrong.test", top=top, tlsTerminate=tls)


def placeholder(world):
    return world.host.shell('printf %s "$TOKEN"').ok()


def authorizations(world):
    return [request.get("authorization") for request in world.seen("request")]


@pytest.mark.parametrize("option", ["", "--proxy $PADDOCK_SOCKS_PROXY", "--noproxy '*'"])
def test_only_an_inject_host_gets_the_value(world, option):
    urls = "https://ok.test/ https://ok.test/ https://b.ok.test/"
    assert world.host.ssh(f"{BEARER} {option} {urls}").ok() == "hello\n" * 3
    assert authorizations(world) == [f"Bearer {x}" for x in (TOKEN, TOKEN, placeholder(world))]
    records = wait_for(lambda: len(found := world.host.records("credential")) == 2 and found)
    assert {(r["PADDOCK_CREDENTIAL"], r["PADDOCK_HOST"]) for r in records} == {("TOKEN", "ok.test")}


def test_only_an_inject_host_is_terminated(world):
    issuer = "curl -sv https://{}/ 2>&1 | grep issuer:"
    assert "Paddock CA for agent" in world.host.shell(issuer.format("ok.test")).ok()
    assert "CN=world" in world.host.shell(issuer.format("b.ok.test")).ok()


def test_git_pushes_with_a_masked_token(world):
    world.host.write(f"{FOLDER}/token", TOKEN)
    world.host.run(f"git init -q --bare {FOLDER}/git/r.git").ok()
    push = "git push -q https://git:$TOKEN@{}/git/r.git HEAD:refs/heads/main"
    prepare = """cd $(mktemp -d) && git init -q && head -c 3M /dev/urandom > f && git add f &&
        git -c user.name=t -c user.email=t@example.com commit -qm pushed &&"""
    assert "Authentication failed" in world.host.shell(prepare + push.format("b.ok.test")).stderr
    world.host.shell(prepare + push.format("ok.test")).ok()
    assert world.host.run(f"git -C {FOLDER}/git/r.git log --format=%s main").ok() == "pushed\n"
    world.host.run(f"rm {FOLDER}/token").ok()


@pytest.mark.parametrize(
    "entry, door",
    [(SUPPLIED, "shell"), (SUPPLIED, "ssh"), (OWN, "shell"), (OWN, "su"), (OWN, "runuser")],
)
def test_the_value_is_nowhere_inside_nor_on_record(world, entry, door):
    mask(world, envVars=[entry])
    search = f"""{BEARER} https://ok.test/ && env && paddock show --json
        cat /proc/*/environ /proc/*/cmdline; grep -rsa -e Real- -e 'PRIVATE KEY' /run /tmp /etc/paddock ~"""
    env = {"TOKEN": TOKEN} if entry is OWN else {}
    seen = world.host.through(door, search, env=env).stdout
    if env:
        world.host.shell(f"/bin/true {TOKEN}", env=env).ok()
    assert seen.startswith("hello\n") and "TOKEN=paddock" in seen
    assert TOKEN not in seen and "BEGIN PRIVATE KEY" not in seen
    assert authorizations(world) == [f"Bearer {TOKEN}"]
    world.host.record("credential")
    assert TOKEN not in json.dumps(world.host.journal()) + world.host.output()


def test_a_placeholder_split_across_reads_and_chunks(world):
    mask(world, envVars=[IN_BODIES_TOO])
    script = r"""
        import os, ssl, time
        token = os.environ["TOKEN"].encode()
        body = b"<" + token + token + b">" + token[:9]
        head = b"POST /trickle HTTP/1.1\r\nHost: ok.test\r\nConnection: close\r\nAuthorization: " + token
        chunks = b"".join(b"1\r\n%c\r\n" % byte for byte in body) + b"0\r\n\r\n"
        for rest in (b"Content-Length: %d\r\n\r\n" % len(body) + body,
                     b"Transfer-Encoding: chunked\r\n\r\n" + chunks):
            tls = ssl.create_default_context().wrap_socket(dial("connect", "ok.test", 443),
                                                           server_hostname="ok.test")
            for byte in head + b"\r\n" + rest:
                tls.send(bytes([byte]))
            read_head(tls)
            print(b"".join(read_all(tls).split(b"\r\n")[1::2]) == body)
    """
    assert world.host.shell(client(script)).ok() == "True\nTrue\n"
    body = f"<{TOKEN}{TOKEN}>{placeholder(world)[:9]}"
    assert [(r["authorization"], r["body"]) for r in world.seen("request")] == [(TOKEN, body)] * 2


@pytest.mark.parametrize("part", ["headers", "body"])
def test_trailers_count_as_headers(world, part):
    mask(world, envVars=[{**SUPPLIED, "injectInto": [part]}])
    script = r"""
        import os, ssl
        tls = ssl.create_default_context().wrap_socket(dial("connect", "ok.test", 443),
                                                       server_hostname="ok.test")
        tls.sendall(b"POST /trailers HTTP/1.1\r\nHost: ok.test\r\nConnection: close\r\n"
                    b"Transfer-Encoding: chunked\r\n\r\n0\r\nKey: %s\r\nHost: b.ok.test\r\n\r\n"
                    % os.environb[b"TOKEN"])
        print(read_all(tls).split()[-1].decode(), end="")
    """
    assert world.host.shell(client(script)).ok() == placeholder(world)
    sent = TOKEN if part == "headers" else placeholder(world)
    assert [request["trailers"] for request in world.seen("request")] == [{"key": sent}]


def test_connection_removes_neither_the_host_nor_the_length(world):
    names = "Host, Content-Length, Accept-Encoding, Key"
    world.host.shell(f'{BEARER} -H "Connection: {names}" -H "Key: $TOKEN" -d abc https://ok.test/').ok()
    (request,) = world.seen("request")
    assert [request.get(name) for name in (*names.lower().split(", "), "body", "authorization")] == [
        "ok.test", "3", "identity", None, "abc", f"Bearer {TOKEN}"
    ]  # fmt: skip


def test_an_echoed_value_is_masked_again(world):
    mask(world, envVars=[IN_BODIES_TOO])
    command = 'curl -fsSi --compressed -u "me:$TOKEN" -d "key=$TOKEN" https://ok.test/echo'
    said, stand_in = world.host.shell(command).ok(), placeholder(world)
    real, masked = (base64.b64encode(f"me:{x}".encode()).decode() for x in (TOKEN, stand_in))
    (request,) = world.seen("request")
    assert (request["authorization"], request["body"]) == (f"Basic {real}", f"key={TOKEN}")
    assert request["accept-encoding"] == "identity"
    assert said.count(masked) == 2 and said.endswith(f"key={stand_in}")
    assert TOKEN not in said and real not in said


@pytest.mark.parametrize(
    "option", ["-H 'Host: b.ok.test'", "-H 'Host: ok.test:8'", "--request-target https://b.ok.test//"]
)
def test_a_request_for_another_site_gets_no_value(world, option):
    world.host.shell(f"{BEARER} {option} https://ok.test/").ok()
    assert authorizations(world) == [f"Bearer {placeholder(world)}"]


@pytest.mark.parametrize("option", ["", "--noproxy '*'"])
def test_plain_http_gets_the_value_only_if_allowed(world, option):
    world.host.shell(f"{BEARER} {option} http://ok.test/").ok()
    mask(world, envVars=[SUPPLIED], allowPlaintextInject=True)
    world.host.shell(f"{BEARER} {option} http://ok.test/").ok()
    assert authorizations(world) == [f"Bearer {placeholder(world)}", f"Bearer {TOKEN}"]


@pytest.mark.parametrize(
    "name, tls, problem",
    [("ok.test", {}, "local issuer"), ("wrong.test", None, "hostname mismatch")],
)
def test_a_server_that_cannot_be_verified_gets_nothing(world, name, tls, problem):
    mask(world, tls, envVars=[{**SUPPLIED, "injectHosts": [name]}])
    said = world.host.shell(f'curl -sSi -H "Authorization: $TOKEN" https://{name}/').ok()
    assert "502" in said and problem in said
    assert world.seen("request") == []


def test_an_excluded_host_is_not_terminated(world):
    mask(world, {"extraCaCertPaths": [CA], "excludeDomains": ["ok.test"]}, envVars=[SUPPLIED])
    world.host.shell(f"{BEARER} https://ok.test/").ok()
    assert authorizations(world) == [f"Bearer {placeholder(world)}"]


def test_the_organisations_own_ca(world):
    tls = {"extraCaCertPaths": [CA], "caCertPath": CA, "caKeyPath": f"{FOLDER}/ca.key"}
    mask(world, tls, envVars=[SUPPLIED])
    assert world.host.shell(f"{BEARER} --cacert {CA} https://ok.test/").ok() == "hello\n"
    assert authorizations(world) == [f"Bearer {TOKEN}"]


FETCH = """class Fetch { public static void main(String[] a) throws Exception {
    var connection = new java.net.URL("https://ok.test/").openConnection();
    connection.setRequestProperty("Authorization", System.getenv("TOKEN"));
    connection.getInputStream().transferTo(System.out); } }"""
CLIENTS = {
    "python": """python3 -c 'import os, urllib.request as u
u.urlopen(u.Request("https://ok.test/", headers={"Authorization": os.environ["TOKEN"]}))'""",
    "requests": """python3 -c 'import os; from pip._vendor import requests
requests.get("https://ok.test/", headers={"Authorization": os.environ["TOKEN"]})'""",
    "node": """node -e 'fetch("https://ok.test/", {headers: {Authorization: process.env.TOKEN}})'""",
    "java": f"cd $(mktemp -d) && echo '{FETCH}' > Fetch.java && java Fetch.java",
}


@pytest.mark.parametrize("program", CLIENTS)
def test_programs_trust_the_ca_with_no_set_up(world, program):
    world.host.shell(CLIENTS[program]).ok()
    assert authorizations(world) == [TOKEN]


def send_and_fetch(world, size):
    mask(world, envVars=[IN_BODIES_TOO])
    upload = f'{{ head -c {size} /dev/zero; printf %s "$TOKEN"; }} | {BEARER} -T - https://ok.test/digest'
    assert world.host.shell(upload).ok() == hashlib.sha256(bytes(size) + TOKEN.encode()).hexdigest()
    world.host.run(f"truncate -s {size} {FOLDER}/files/big").ok()
    download = f"{BEARER} https://ok.test/files/big | (sleep 0.5; wc -c)"
    assert int(world.host.shell(download).ok()) == size


def test_bodies_stream(world):
    events = world.host.spawn(world.host.door("shell", f"{BEARER} -N https://ok.test/events"))
    assert events.stdout.readline() == "data: first\n"
    world.host.write(f"{FOLDER}/go-on", "")
    assert "data: second" in events.stdout.read()
    send_and_fetch(world, 20 << 20)


@pytest.mark.full  # ASan holds on to freed memory
def test_bodies_stream_in_bounded_memory(world):
    send_and_fetch(world, 200 << 20)
    status = world.host.read(f"/proc/{world.worker()}/status")
    assert int(status.split("VmHWM:")[1].split()[0]) < 50_000


def test_a_running_command_across_a_restart_a_rotation_and_a_revocation(world):
    loop = f"echo ready; while read; do {BEARER} https://ok.test/ --cacert $SSL_CERT_FILE; done"
    process = world.host.spawn(world.host.door("shell", loop))
    assert process.stdout.readline() == "ready\n"
    rotated = TOKEN[::-1]

    def sends():
        world.host.shell("true").ok()
        print(file=process.stdin, flush=True)
        assert process.stdout.readline() == "hello\n"
        return authorizations(world)[-1].split()[1]

    world.host.stop("paddockd", signal.SIGTERM)
    world.host.start("paddockd")
    assert sends() == TOKEN
    world.host.write(VALUE_FILE, rotated, mode=0o600)
    assert sends() == rotated
    mask(world)
    assert sends().startswith("paddock")
    process.communicate()


def test_a_value_file_that_others_can_read_is_refused(world):
    world.host.run(f"chmod 644 {VALUE_FILE}").ok()
    result = world.host.shell("echo ran")
    assert (result.returncode, result.stdout) == (125, "")
    assert VALUE_FILE in result.stderr and "0600" in result.stderr


def test_a_value_file_in_the_accounts_folder_is_refused(world):
    world.host.write("/home/agent/token", TOKEN, mode=0o600)
    mask(world, envVars=[{**SUPPLIED, "valueFile": "/home/agent/token"}])
    result = world.host.shell("echo ran")
    world.host.run("rm /home/agent/token").ok()
    assert (result.returncode, result.stdout) == (125, "")
    assert "under a folder that others can write" in result.stderr


def test_a_users_entry_cannot_redirect_a_managed_value(world):
    entry = {**OWN, "injectHosts": ["b.ok.test"]}
    settings = json.dumps({"sandbox": {"credentials": {"envVars": [entry]}}})
    world.host.policy('unlock = { user = ["sandbox.credentials.envVars"]; };', "unlock.conf")
    world.host.write("/home/agent/.claude/settings.json", settings, user="agent")
    try:
        world.host.shell(f"{BEARER} https://b.ok.test/ https://ok.test/").ok()
        assert authorizations(world) == [f"Bearer {placeholder(world)}", f"Bearer {TOKEN}"]
    finally:
        world.host.run("rm /etc/paddock/policy.d/unlock.conf ~agent/.claude/settings.json").ok()


def test_extract_masks_a_part_and_no_match_hides_the_whole(world):
    mask(world, envVars=[{**OWN, "extract": "://[^:]+:([^@]+)@"}])
    url = world.host.shell("echo $TOKEN; curl -fsS $TOKEN", env={"TOKEN": f"https://me:{TOKEN}@ok.test/"})
    assert url.ok().startswith("https://me:paddock") and TOKEN not in url.stdout
    assert authorizations(world) == ["Basic " + base64.b64encode(f"me:{TOKEN}".encode()).decode()]
    assert world.host.shell("echo ${TOKEN-unset}", env={"TOKEN": TOKEN}).ok() == "unset\n"


def test_a_masked_file(world):
    entry = {"path": "~/.curl-login", "mode": "mask", "injectHosts": ["ok.test"]}
    mask(world, files=[{**entry, "extract": r"password (\S+)"}])
    command = "cat ~/.curl-login && curl -fsS --netrc-file ~/.curl-login https://ok.test/"
    for value in (TOKEN, TOKEN[::-1] + "-replaced"):
        text = f"machine ok.test login me password {value}\n"
        world.host.write("/home/agent/.curl-login", text, mode=0o600, user="agent")
        seen = world.host.shell(command).ok()
        assert seen.startswith("machine ok.test login me password paddock") and value not in seen
        assert authorizations(world)[-1] == "Basic " + base64.b64encode(f"me:{value}".encode()).decode()
    assert world.host.record("credential")["PADDOCK_CREDENTIAL"] == "/home/agent/.curl-login"

    world.host.write("/home/agent/.curl-login", TOKEN, mode=0o600, user="agent")
    hidden = world.host.shell("echo ran; cat ~/.curl-login")
    assert (hidden.returncode, hidden.stdout) == (1, "ran\n")
