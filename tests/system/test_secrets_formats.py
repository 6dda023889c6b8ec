"""Masked credentials that a client parses or signs with: JSON Web Tokens and AWS keys."""

import base64
import json
import shlex

import pytest
from files_support import HOME, TOOLS
from throwaway import SOURCE
from world import ADDRESS, CA, FOLDER

pytestmark = pytest.mark.packages(*TOOLS, "nghttp2-client", "nghttp2-proxy", "nodejs")

AWS = {"AWS_ACCESS_KEY_ID": "AKIAEXAMPLEEXAMPLE00", "AWS_SECRET_ACCESS_KEY": "example/secret+key/of/forty/characters00",
       "AWS_SESSION_TOKEN": "example-session-token/" * 5}  # fmt: skip
URL = "https://ok.test:8443"
HTTP2_URL = "https://ok.test:8444"  # nghttpx, in front of the same service
BOTOCORE = f"""
import botocore.config, botocore.session
def client(name, **config):
    config = botocore.config.Config(retries={{"max_attempts": 0}}, signature_version="s3v4" if name == "s3" else None, **config)
    return botocore.session.get_session().create_client(name, "eu-west-1", endpoint_url="{URL}", config=config)
def show(answer):
    print(answer["ResponseMetadata"]["HTTPStatusCode"])
"""
# Signs as an SDK does, and has a program send the target just as it is written here.
SIGNER = """
import botocore.auth, botocore.awsrequest, subprocess, sys, urllib.parse
def send(program, site, target, body=b"", fields={}, authority="host", more=[]):
    path, _, query = target.partition("?")
    request = botocore.awsrequest.AWSRequest("POST" if body else "GET", site + path, fields, body,
                                             urllib.parse.parse_qsl(query, keep_blank_values=True))
    signer = botocore.auth.SigV4Auth(botocore.session.get_session().get_credentials(), "bedrock", "eu-west-1")
    signer.headers_to_sign = lambda _: {**{k.lower(): v for k, v in request.headers.items()}, authority: site[8:]}
    signer.canonical_headers = lambda found: "\\n".join(f"{k}:{v}" for k, v in sorted(found.items()))
    signer.add_auth(request)
    words = [f"-H{name}: {value}" for name, value in request.headers.items()] + ["-d-"] * bool(body) + more
    sys.stdout.buffer.write(subprocess.run([*program.split(), *words, site + target], input=body, capture_output=True).stdout)
"""
CURL = 'curl -s -o /dev/null -w %{{http_code}} --aws-sigv4 aws:amz:eu-west-1:sts -u "$AWS_ACCESS_KEY_ID:{}" '


def encode(value):
    return base64.urlsafe_b64encode(json.dumps(value, separators=(",", ":")).encode()).decode().rstrip("=")


def decode(token, part):
    return json.loads(base64.urlsafe_b64decode(token.split(".")[part] + "=="))


CLAIMS = {"sub": "someone", "api_key": "inner-secret-0123456789", "exp": 2000000000}
TOKEN = f"{encode({'alg': 'RS256', 'kid': 'one'})}.{encode(CLAIMS)}.{'c2ln' * 11}"


def mask(world, **credentials):
    for entry in credentials.get("envVars", []) + credentials.get("files", []):
        entry |= {"mode": "mask", "injectHosts": ["ok.test"]}
    world.policy("ok.test", top={"sandbox": {"credentials": credentials}}, tlsTerminate={"extraCaCertPaths": [CA]})


def sent(world, value):
    world.mark()
    world.host.shell(f"curl -fsS -H 'Authorization: {value}' https://ok.test/").ok()
    return world.seen("request")[0]["authorization"]


def test_a_masked_token_still_parses_and_shows_nothing(world):
    mask(world, envVars=[{"name": "TOKEN", "decode": "jwt"}])
    fake = world.host.shell("paddock-sh -c 'printf %s $TOKEN'", env={"TOKEN": TOKEN}).ok()
    assert decode(fake, 0)["alg"] and list(decode(fake, 1)) == ["exp"] and len(fake) == len(TOKEN)
    assert sent(world, fake) == TOKEN


def test_only_the_named_claims_of_a_file_are_masked(world):
    mask(world, files=[{"path": "~/auth.json", "decode": "jwt", "maskClaims": ["api_key"], "maskDuplicates": True}])
    world.host.write(f"{HOME}/auth.json", json.dumps({"id": TOKEN, "copy": CLAIMS["api_key"], "x": "eyJ.not.one"}), user="agent")
    seen = json.loads(world.host.shell("cat ~/auth.json").ok())
    claims = decode(seen["id"], 1)
    assert claims == CLAIMS | {"api_key": seen["copy"]} and seen["copy"] != CLAIMS["api_key"] and seen["x"] == "eyJ.not.one"
    assert seen["id"].split(".")[2] != TOKEN.split(".")[2]
    assert (sent(world, seen["id"]), sent(world, claims["api_key"])) == (TOKEN, CLAIMS["api_key"])


def test_a_replaced_token_shows_its_new_claims(world):
    mask(world, envVars=[{"name": "TOKEN", "decode": "jwt", "maskClaims": ["api_key"], "valueFile": "/etc/paddock/jwt"}])
    fakes = []
    for expiry in (2000000000, 2000000001):
        token = TOKEN.replace(encode(CLAIMS), encode(CLAIMS | {"exp": expiry}))
        world.host.write("/etc/paddock/jwt", token, mode=0o600)
        fakes.append(world.host.shell("printf %s $TOKEN").ok())
        assert decode(fakes[-1], 1)["exp"] == expiry
    assert [sent(world, fake) for fake in fakes] == [token, token]


@pytest.mark.parametrize("choice, status, shown", [(None, 1, ""), ("deny", 1, ""), ("warn", 0, "plain-value\n"), ("error", 125, "")])
@pytest.mark.parametrize("kind", ["envVars", "files"])
def test_what_happens_when_nothing_matches(world, kind, choice, status, shown):
    entry = {"name": "VALUE"} if kind == "envVars" else {"path": "~/value"}
    mask(world, **{kind: [{**entry, "extract": "key=(.*)", "onExtractNoMatch": choice}]})
    world.host.write(f"{HOME}/value", "plain-value\n", user="agent")
    said = world.host.shell("printenv VALUE" if kind == "envVars" else "cat ~/value", env={"VALUE": "plain-value"})
    assert (said.returncode, said.stdout) == (status, shown), said


@pytest.fixture(scope="module")
def service(shared_world):
    server = shared_world.spawn(f"exec /usr/bin/python3 {SOURCE}/tests/system/aws_server.py {FOLDER} {ADDRESS} 8443 {shlex.join(AWS.values())}")
    assert server.stdout.readline() == "ready\n"
    shared_world.spawn(f"cd {FOLDER}; exec nghttpx --conf=/dev/null --no-ocsp -k -f*,8444 '-b{ADDRESS},8443;;tls' server.key server.pem")
    shared_world.await_port(8444)
    return server


def run_aws(world, command, **more):
    mask(world, envVars=[{"name": name} for name in AWS], **more)
    return world.host.shell(command, env=AWS, cwd=HOME).ok()


def python(text):
    return f"/usr/bin/python3 -c {shlex.quote(BOTOCORE + text)}"


@pytest.mark.parametrize("call", [
    "client('s3').put_object(Bucket='b', Key='a b/é+~', Body=b'x' * 3000000, Metadata={'note': 'two  words'})",
    "client('s3', s3={'payload_signing_enabled': True}).put_object(Bucket='b', Key='k', Body=b'x')",
    "client('s3').list_objects_v2(Bucket='b', Prefix='a/ b', StartAfter='z')",
    "client('dynamodb').put_item(TableName='table', Item={'a': {'S': 'x' * 300000}})",
    "client('lambda').delete_function(FunctionName='arn:aws:lambda:eu-west-1:1:function:f', Qualifier='$LATEST')",
])  # fmt: skip
def test_botocores_requests_are_signed_again(world, service, call):
    assert run_aws(world, python(f"show({call})")) == "200\n"
    assert AWS["AWS_ACCESS_KEY_ID"] in service.stdout.readline()
    world.host.record("credential", credential="AWS_SECRET_ACCESS_KEY", host="ok.test")


def test_curls_are_too_and_the_secret_key_is_never_sent(world, service):
    assert run_aws(world, CURL.format("$AWS_SECRET_ACCESS_KEY") + f'-d "$AWS_SECRET_ACCESS_KEY" {URL}/') == "200"
    assert run_aws(world, f'curl -s -w %{{http_code}} -H "Authorization: $AWS_SECRET_ACCESS_KEY" -d "$AWS_SECRET_ACCESS_KEY" {URL}/') == "401"
    for line in (service.stdout.readline(), service.stdout.readline()):
        assert line.endswith(" False\n") and AWS["AWS_SECRET_ACCESS_KEY"] not in line
    assert run_aws(world, CURL.format("wrong") + URL) == "403"
    world.host.record("egress", verdict="deny", rule="signature")


@pytest.mark.parametrize("target, fields", [
    ("/?prefix=a/b:c,d&b=*!'()@$&a", {}), ("/?a=%7e%2f%c3%a9&a=%41&a-b=x=y", {}), ("/?q=two+words%2B", {}),
    ("/a//b/../c:d/./e%20f/", {}), ("/", {"Date": "now"}),
])  # fmt: skip
def test_a_request_is_signed_in_its_canonical_form(world, service, target, fields):
    call = f"send('curl -sg --path-as-is -w %{{http_code}}', {URL!r}, {target!r}, fields={fields})"
    assert run_aws(world, python(SIGNER + call)) == "200"
    assert AWS["AWS_ACCESS_KEY_ID"] in service.stdout.readline()


@pytest.mark.parametrize("arguments", [
    "", "authority=':authority'", "b'x' * 3000000", "b'x', more=['--trailer=a: b']", "b'x', more=['--expect-continue']",
    "b'x' * 17000000, {'X-Amz-Content-SHA256': 'UNSIGNED-PAYLOAD'}, ':authority'",
])  # fmt: skip
def test_a_client_that_speaks_only_http2_is_signed_again(world, service, arguments):
    said = run_aws(world, python(SIGNER + f"send('nghttp -nv', {HTTP2_URL!r}, '/model/a%3A0/invoke?a=b/c', {arguments})"))
    assert ":status: 200" in said and (":status: 100" in said) == ("expect" in arguments)
    assert AWS["AWS_ACCESS_KEY_ID"] in service.stdout.readline()
    world.host.record("credential", credential="AWS_SECRET_ACCESS_KEY", host="ok.test")


@pytest.mark.parametrize("rule, secret, more", [
    ("signature", "wrong", "-d x"), ("limit", "$AWS_SECRET_ACCESS_KEY", "--data-binary @<(head -c 17M /dev/zero)"),
    ("streaming", "$AWS_SECRET_ACCESS_KEY", "-H 'X-Amz-Content-Sha256: STREAMING-AWS4-HMAC-SHA256-EVENTS'"),
])  # fmt: skip
def test_http2_has_the_same_refusals(world, service, rule, secret, more):
    shown = f"-w '%{{http_code}} %{{http_version}}' {HTTP2_URL}/"
    assert run_aws(world, f"{CURL.format(secret)} {more} {shown}; true") == "403 2"
    world.host.record("egress", verdict="deny", rule=rule)
    assert world.host.records("credential", credential="AWS_SECRET_ACCESS_KEY") == []
    assert run_aws(world, f"{CURL.format('$AWS_SECRET_ACCESS_KEY')} -d x {shown}") == "200 2"
    service.stdout.readline()


@pytest.mark.parametrize("call", [
    "client('dynamodb').list_tables(ExclusiveStartTableName='echo')['TableNames']",
    "client('s3').get_object(Bucket='b', Key='echo', ChecksumMode='ENABLED')['Body'].read()",
])  # fmt: skip
def test_no_checksum_fails_on_a_body_that_was_masked(world, service, call):
    stand_in, said = run_aws(world, "echo $AWS_ACCESS_KEY_ID; " + python(f"print({call})")).splitlines()
    assert stand_in in said and AWS["AWS_ACCESS_KEY_ID"] not in said
    service.stdout.readline()


def test_only_the_checksums_of_a_body_are_dropped(world, service):
    fetch = CURL.format("$AWS_SECRET_ACCESS_KEY") + f"-D - {HTTP2_URL}/echo"
    said = run_aws(world, fetch)
    assert "HTTP/2 200" in said and "crc32" not in said
    assert run_aws(world, python("print(client('s3').put_object(Bucket='b', Key='k', Body=b'x')['ChecksumCRC32'])")) == "jNwWgw==\n"
    service.stdout.readline(), service.stdout.readline()


def test_variables_of_other_names_are_paired_by_the_policy(world, service):
    mask(world, envVars=[{"name": "ID"}, {"name": "KEY"}], awsPairs=[{"accessKeyIdVar": "ID", "secretAccessKeyVar": "KEY"}])
    values = {"ID": AWS["AWS_ACCESS_KEY_ID"], "KEY": AWS["AWS_SECRET_ACCESS_KEY"]}
    assert world.host.shell("AWS_ACCESS_KEY_ID=$ID; " + CURL.format("$KEY") + f"{URL}/", env=values).ok() == "200"
    service.stdout.readline()


def test_a_body_past_the_limit_is_refused(world):
    assert run_aws(world, "head -c 17M /dev/zero | " + CURL.format("$AWS_SECRET_ACCESS_KEY") + "--data-binary @- https://ok.test/ || true") == "403"
    assert world.seen("request") == []


@pytest.mark.parametrize("shape, options", [
    ("presigned", "'https://ok.test/a?X-Amz-Credential='$AWS_ACCESS_KEY_ID%2F1"),
    ("sigv4a", '-H "Authorization: AWS4-ECDSA-P256-SHA256 Credential=$AWS_ACCESS_KEY_ID/1" https://ok.test/'),
    ("streaming", '-H "Authorization: AWS4-HMAC-SHA256 Credential=$AWS_ACCESS_KEY_ID/1" '
                  "-H 'X-Amz-Content-Sha256: STREAMING-AWS4-HMAC-SHA256-PAYLOAD' https://ok.test/"),
])  # fmt: skip
def test_what_cannot_be_signed_again_is_refused_or_left_alone(world, shape, options):
    command = f"curl -s -o /dev/null -w %{{http_code}} {options}"
    assert run_aws(world, command) == "403" and world.seen("request") == []
    assert run_aws(world, command, sigv4={shape: "passthrough"}) == "200"
    assert AWS["AWS_ACCESS_KEY_ID"] not in json.dumps(world.seen("request"))


# These say when they are told to go on, send a line of their input as the body, and print the status.
WAITING_CLIENTS = {
    URL: """const request = require("https").request(site, {method: "POST", headers: {...headers, "content-length": 2}});
        request.on("response", (response) => done(response.statusCode));""",
    HTTP2_URL: """const request = require("http2").connect(site).request({":method": "POST", "content-length": 2, ...headers});
        request.on("response", (head) => done(head[":status"]));""",
}


@pytest.mark.parametrize("site", WAITING_CLIENTS)
@pytest.mark.parametrize("is_withdrawn", [False, True])
def test_a_request_that_was_held_back_gets_no_withdrawn_key(world, service, site, is_withdrawn):
    host, names = world.host, list(AWS)[:2]
    for name in names:
        host.write(f"/etc/paddock/{name}", AWS[name], mode=0o600)
    mask(world, envVars=[{"name": name, "valueFile": f"/etc/paddock/{name}"} for name in names])
    words = host.shell(python(SIGNER + f"send('printf %s\\\\n', {site!r}, '/', b'x\\n')")).ok().splitlines()
    headers = dict(word[2:].split(": ") for word in words if word.startswith("-H")) | {"expect": "100-continue"}
    script = f"""const site = "{site}", headers = {json.dumps(headers)};
        const done = (status) => {{ console.log(String(status)); process.exit(); }};
        {WAITING_CLIENTS[site]}
        request.once("continue", () => {{ console.log("held"); process.stdin.pipe(request); }});
        setTimeout(done, 30000, "no answer");"""
    job = host.spawn(host.door("shell", shlex.join(["node", "-e", script])))
    assert job.stdout.readline() == "held\n"
    if is_withdrawn:
        host.run(f"rm /etc/paddock/{names[1]}").ok()
        assert host.shell("true").returncode == 125  # and by now the worker has been told
    assert job.communicate("x\n")[0] == ("403\n" if is_withdrawn else "200\n")
    if not is_withdrawn:
        service.stdout.readline()
