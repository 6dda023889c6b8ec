"""HTTP/2 to a host that gets a masked credential, with curl, nghttp2's programs, Node and gRPC."""

import base64
import hashlib
import json
import shlex

import pytest
from throwaway import SOURCE, wait_for
from world import CA, FOLDER, World, client

pytestmark = pytest.mark.packages("nghttp2-client", "nghttp2-proxy", "nghttp2-server", "nodejs", "python3-grpcio")

TOKEN, VALUE_FILE = "tok_Real-4fJ9xQ2m7Lp0sVb8Zr1Kd", "/etc/paddock/token"
NODE, NGHTTPD, GRPC = "https://ok.test:8443", "https://ok.test:8444", "ok.test:8445"
NGHTTPX = "ok.test:8446"  # in front of the web server of servers.py
WIDE = "https://ok.test:8447"  # an nghttpd that takes 100 streams at once, and pads its frames
CURL = 'curl -sS -H "Authorization: Bearer $TOKEN"'

GRPC_SERVER = f"""
import concurrent.futures, grpc, json
def note(context, message):
    with open("{FOLDER}/log", "a") as log:
        print(json.dumps({{"request": dict(context.invocation_metadata(), body=message[:99].decode())}}), file=log)
    return dict(context.invocation_metadata())["authorization"]
def echo(message, context):
    said = note(context, message)
    context.send_initial_metadata([("early", said)])
    context.set_trailing_metadata([("late", said)])
    return message
def fail(message, context):
    context.abort(grpc.StatusCode.PERMISSION_DENIED, note(context, message))
def chat(messages, context):
    for message in messages:
        note(context, message)
        yield message
methods = {{"Echo": grpc.unary_unary_rpc_method_handler(echo), "Fail": grpc.unary_unary_rpc_method_handler(fail),
           "Chat": grpc.stream_stream_rpc_method_handler(chat)}}
server = grpc.server(concurrent.futures.ThreadPoolExecutor(), [grpc.method_handlers_generic_handler("t", methods)])
pair = [open(f"{FOLDER}/server.{{kind}}", "rb").read() for kind in ("key", "pem")]
server.add_secure_port("0.0.0.0:8445", grpc.ssl_server_credentials([pair]))
server.start()
server.wait_for_termination()
"""
GRPC_CLIENT = f"""
import grpc, os, queue
token = os.environ["TOKEN"]
channel = grpc.secure_channel("{GRPC}", grpc.ssl_channel_credentials())
options = {{"metadata": [("authorization", token)], "timeout": 30}}
"""
# ask() gives a response's status, body and trailers, or the code with which its stream was reset.
NODE_CLIENT = """
const connect = () => require("http2").connect(process.argv[1], {maxSendHeaderBlockLength: 1e6, maxSessionMemory: 1000});
const token = process.env.TOKEN, session = connect();
const ask = (head, body, trailers) => new Promise((done) => {
  const stream = session.request({":method": "POST", authorization: token, ...head}, {waitForTrailers: !!trailers});
  const got = {body: ""};
  stream.on("wantTrailers", () => stream.sendTrailers(trailers)).on("error", () => (got.reset = stream.rstCode));
  stream.on("response", (head) => (got.status = head[":status"])).on("trailers", (late) => (got.trailers = late));
  stream.on("data", (piece) => (got.body += piece)).on("close", () => done(got)).end(body);
});
(async () => { %s })().then((result) => { console.log(JSON.stringify(result)); process.exit(); });
"""


@pytest.fixture(scope="module")
def servers(module_host):
    made = World(module_host)
    made.spawn(f"exec node {SOURCE}/tests/world/http2.js {FOLDER}")
    made.spawn(f"cd {FOLDER}; exec nghttpd --echo-upload -m 10 -d files 8444 server.key server.pem")
    made.spawn(f"exec /usr/bin/python3 -c {shlex.quote(GRPC_SERVER)}")
    made.spawn(f"cd {FOLDER}; exec nghttpx --conf=/dev/null --no-ocsp -f*,8446 -b127.0.0.1,80 server.key server.pem")
    made.spawn(f"cd {FOLDER}; ulimit -n 4096; exec nghttpd -b 255 -d files 8447 server.key server.pem")
    for port in (8443, 8444, 8445, 8446, 8447):
        made.await_port(port)
    return made


@pytest.fixture
def world(servers):
    servers.host.write(VALUE_FILE, TOKEN, mode=0o600)
    mask(servers)
    servers.stand_in = servers.host.shell('printf %s "$TOKEN"').ok()
    servers.mark()
    return servers


def mask(world, trusted=(CA,), **entry):
    entry = {"name": "TOKEN", "mode": "mask", "injectHosts": ["ok.test"], "valueFile": VALUE_FILE,
             "injectInto": ["headers", "body"], **entry}  # fmt: skip
    top = {"sandbox": {"credentials": {"envVars": [entry]}}}
    world.policy("ok.test", top=top, tlsTerminate={"extraCaCertPaths": list(trusted)})


def node_command(script, url=NODE):
    return shlex.join(["node", "-e", NODE_CLIENT % script, url])


def node(world, script, url=NODE):
    return json.loads(world.host.shell(node_command(script, url)).ok())


def grpc(world, script):
    return world.host.shell(shlex.join(["/usr/bin/python3", "-c", GRPC_CLIENT + script])).ok()


def sent(world, name="authorization"):
    return [request.get(name) for request in world.seen("request")]


@pytest.mark.parametrize("option", ["", "--proxy $PADDOCK_SOCKS_PROXY", "--noproxy '*'"])
def test_each_request_gets_the_value_and_a_record(world, option):
    said = world.host.shell(f"{CURL} {option} -w '%{{http_version}} %{{num_connects}} ' {NODE}/ {NODE}/").ok()
    assert said == "hello\n2 1 hello\n2 0 "
    assert (sent(world), sent(world, "version")) == ([f"Bearer {TOKEN}"] * 2, ["2.0"] * 2)
    assert all("authorization" in names for names in sent(world, "unindexed"))
    records = wait_for(lambda: len(found := world.host.records("credential")) == 2 and found)
    assert {(r["PADDOCK_CREDENTIAL"], r["PADDOCK_HOST"], r["PADDOCK_PORT"]) for r in records} == {
        ("TOKEN", "ok.test", "8443")
    }
    assert len(world.host.records("egress", verdict="allow")) == 1


@pytest.mark.parametrize("arguments", [f"--http1.1 {NODE}/", "--http2 https://ok.test/"])
def test_http1_is_used_if_either_end_has_nothing_else(world, arguments):
    assert world.host.shell(f"{CURL} -w %{{http_version}} {arguments}").ok() == "hello\n1.1"
    assert sent(world) == [f"Bearer {TOKEN}"]
    assert len(world.host.records("egress")) == 1


def test_git_pushes_and_clones(world):
    """postBuffer: Debian 12's git and libcurl can hang after an HTTP/2 upload of unknown length,
    with no proxy too."""
    world.host.write(f"{FOLDER}/token", TOKEN)
    world.host.run(f"git init -q --bare -b main {FOLDER}/git/r.git").ok()
    world.host.shell(f"""set -e; cd $(mktemp -d); url=https://git:$TOKEN@{NGHTTPX}/git/r.git
        git init -q; head -c 5M /dev/urandom > f; git add f
        git -c user.name=t -c user.email=t@example.com commit -qm pushed
        git -c http.postBuffer=8m push -q $url HEAD:refs/heads/main
        git clone -q $url copy; cmp f copy/f""").ok()
    assert set(sent(world, "via")) == {"2 nghttpx"}


def test_an_echo_is_masked_in_every_part_of_the_response(world):
    said = world.host.shell(f'curl -sSi --compressed -u "me:$TOKEN" -d "key=$TOKEN" {NODE}/echo').ok()
    real, masked = (base64.b64encode(f"me:{x}".encode()).decode() for x in (TOKEN, world.stand_in))
    assert sent(world) + sent(world, "body") == [f"Basic {real}", f"key={TOKEN}"]
    assert sent(world, "accept-encoding") == ["identity"]
    assert said.count(masked) == 4 and f"key={world.stand_in}" in said  # in a 103, the head, the body, a trailer
    assert TOKEN not in said and real not in said


def test_a_value_split_across_frames(world):
    script = """
        const stream = session.request({":method": "POST", ":path": "/trickle"});
        for (const byte of `<${token}>${token.slice(0, 9)}`) await new Promise((done) => stream.write(byte, done));
        return (await stream.end().toArray()).join("");"""
    assert node(world, script) == f"<{world.stand_in}>{world.stand_in[:9]}"
    assert sent(world, "body") == [f"<{TOKEN}>{world.stand_in[:9]}"]


@pytest.mark.parametrize("part", ["headers", "body"])
def test_a_value_goes_only_into_the_parts_that_are_named(world, part):
    mask(world, injectInto=[part])
    got = node(world, 'return ask({":path": "/echo", "proxy-authorization": "x"}, token, {key: token, host: "b"})')
    header, body = (TOKEN if part == name else world.stand_in for name in ("headers", "body"))
    assert sent(world) + sent(world, "body") + sent(world, "trailers") == [header, body, {"key": header}]
    assert sent(world, "proxy-authorization") == [None]
    assert got["trailers"] == {"x-late": world.stand_in, "key": world.stand_in}


def test_only_a_request_for_the_tunnels_site_gets_the_value(world):
    others = [{":authority": "b.ok.test:8443"}, {":authority": "ok.test:8"}, {"host": "b.ok.test"},
              {":authority": "ok.test", "host": "b.ok.test"}, {":authority": "b.ok.test", "host": "ok.test"},
              {":scheme": "http"}, {":method": "OPTIONS", ":path": "*"}]  # fmt: skip
    own = [{}, {":authority": "OK.test"}, {"host": "ok.test:8443"}]
    node(world, f"for (const head of {json.dumps(others + own)}) await ask(head, token); return 0")
    assert sent(world) == sent(world, "body") == [world.stand_in] * len(others) + [TOKEN] * len(own)


def test_the_url_and_the_method_get_no_value(world):
    node(world, 'return ask({":path": `/?${token}`, ":method": token})')
    assert sent(world, ":path") + sent(world, ":method") + sent(world) == [
        f"/?{world.stand_in}", world.stand_in, TOKEN
    ]  # fmt: skip


def test_a_server_that_cannot_be_verified_gets_nothing(world):
    mask(world, trusted=[])
    got = node(world, "return ask({}, token)")
    assert got["status"] == 502 and "local issuer" in got["body"]
    world.host.record("egress", rule="unverified", verdict="deny")
    assert "local issuer" in world.host.shell(f"{CURL} {NODE}/").ok()
    assert world.seen("request") == world.host.records("credential") == []


def test_a_changed_policy_reaches_an_open_connection(world):
    script = """
        session.on("error", () => {});
        for await (const line of require("readline").createInterface(process.stdin))
            console.log(session.destroyed ? "closed" : (await ask({})).status);"""
    job = world.host.spawn(world.host.door("shell", node_command(script)))

    def poke():
        print(file=job.stdin, flush=True)
        return job.stdout.readline().strip()

    assert poke() == "200"
    for change in (f"echo {TOKEN}-longer > new; mv new token", "rm token"):
        before = len(world.host.records("credential-changed"))
        world.host.run(f"umask 077; cd /etc/paddock; {change}").ok()
        wait_for(lambda: len(world.host.records("credential-changed")) > before)
        assert poke() == "200"
    assert sent(world) == [TOKEN, f"{TOKEN}-longer", world.stand_in]
    world.policy("b.ok.test")
    wait_for(lambda: poke() == "closed", "the connection to be closed")
    assert "rules changed" in world.host.record("egress", verdict="deny")["PADDOCK_REASON"]
    job.communicate()


def test_long_fields_are_refused_and_the_connection_goes_on(world):
    script = """
        const fields = (size) => ({a: "a".repeat(size), b: "a".repeat(size)}), long = {":path": "/long"};
        const asked = [[fields(35000)], [{}, "", fields(35000)], [long, "35000"],
                       [fields(30000)], [{}, "", fields(30000)], [long, "30000"]];
        return (await Promise.all(asked.map((parts) => ask(...parts)))).map((got) => got.status);"""
    assert node(world, script) == [431, 431, 502, 200, 200, 200]


def test_connect_is_refused(world):
    assert node(world, 'return ask({":method": "CONNECT", ":authority": "no.test:1"})')["status"] == 501


def test_bad_frames_and_an_unfinished_head_are_refused(world):
    script = r"""
        import ssl
        def frame(kind, flags, stream, payload=b""):
            return len(payload).to_bytes(3, "big") + bytes([kind, flags, 0, 0, 0, stream]) + payload
        def request(value):
            return frame(1, 5, 1, b"\x82\x87\x84\1\7ok.test\0\1a%c%s" % (len(value), value))
        context = ssl.create_default_context()
        context.set_alpn_protocols(["h2"])
        start, end = b"PRI * HTTP/2.0\r\n\r\nSM\r\n\r\n" + frame(4, 0, 0), frame(7, 0, 0, bytes(8))
        for data in (b"GET / HTTP/1.1\r\nHost: ok.test\r\n\r\n", start + request(b"b\r\nc: d") + end,
                     start + frame(0, 0, 0, b"x"), start + frame(1, 0, 1, b"\x82"), start + request(b"b") + end):
            tls = context.wrap_socket(dial("connect", "ok.test", 8443), server_hostname="ok.test")
            tls.sendall(data)
            try:
                print(b"hello" in read_all(tls))
            except ConnectionResetError:
                print(False)
    """
    assert world.host.shell(client(script)).ok().split() == ["False"] * 4 + ["True"]
    assert sent(world, "a") == ["b"]
    wait_for(lambda: len(world.host.records("egress", rule="malformed")) == 3)


@pytest.mark.parametrize("path", ["reset", "cut"])
def test_a_response_that_is_cut_short_does_not_pass_for_whole(world, path):
    assert world.host.shell(f"{CURL} {NODE}/{path}").returncode in (18, 92)  # a part; a stream error


def test_a_server_that_leaves(world):
    said = world.host.shell(f"{CURL} -w '%{{http_code}} %{{num_connects}} ' {NODE}/{{vanish,leave}}").ok()
    assert said == "paddock: the server gave no valid response\n502 1 bye\n200 1 "


def test_a_whole_response_outlasts_its_server(world):
    script = """
        await new Promise((done) => session.settings({initialWindowSize: 0}, done));
        const stream = session.request({":method": "POST", ":path": "/leave"}).end("5000");
        await new Promise((done) => session.on("goaway", done));
        session.settings({initialWindowSize: 65535});
        return Buffer.concat(await stream.toArray()).length;"""
    assert node(world, script) == 5_004


def test_an_answer_that_comes_before_the_requests_end(world):
    script = 'return [await ask({":path": "/early"}, Buffer.alloc(20e6)), await ask({})]'
    assert node(world, script) == [{"status": 413, "body": "too much\n"}, {"status": 200, "body": "hello\n"}]


def test_a_cancelled_request_is_cancelled_at_the_server(world):
    script = """
        const stream = session.request({":path": "/hold"});
        await new Promise((done) => stream.on("data", done));
        stream.close(8);
        return ask({});"""
    assert node(world, script)["status"] == 200
    assert wait_for(lambda: world.seen("reset")) == [8]


def test_large_bodies_pass_a_stream_that_is_not_read(world):
    script = """
        const stalled = session.request({":method": "POST", ":path": "/zeros"}).end("30000000");
        await new Promise((done) => stalled.on("response", done));
        const upload = await ask({":path": "/digest"}, Buffer.concat([Buffer.alloc(20e6), Buffer.from(token)]));
        const download = await ask({":path": "/zeros"}, "20000000");
        return [upload.body, download.body.length, Buffer.concat(await stalled.toArray()).length];"""
    digest = hashlib.sha256(bytes(20_000_000) + TOKEN.encode()).hexdigest()
    assert node(world, script) == [digest, 20_000_000, 30_000_000]


def test_more_streams_than_the_server_takes_at_once(world):
    world.host.write(f"{FOLDER}/files/value", f"{TOKEN}\n")
    said = world.host.shell(f"nghttp -m 300 {NGHTTPD}/value").ok()
    assert said == f"{world.stand_in}\n" * 300


def download_at_once(world, connections, streams, size, window=65535):
    """Starts them all, reads none until each has begun and stalled, and gives the lengths that arrived."""
    world.host.run(f"truncate -s {size} {FOLDER}/files/{size}").ok()
    script = f"""
        const options = {{maxSessionMemory: 1000, settings: {{initialWindowSize: {window}}}}};
        const all = Array.from({{length: {connections}}}, () => require("http2").connect(process.argv[1], options))
            .flatMap((each) => Array.from({{length: {streams}}}, () => each.request({{":path": "/{size}"}})));
        await Promise.all(all.map((stream) => new Promise((done) => stream.on("response", done))));
        all.forEach((stream) => stream.session.setLocalWindowSize({window}));
        await new Promise((done) => setTimeout(done, 100));
        Atomics.wait(new Int32Array(new SharedArrayBuffer(4)), 0, 0, 2000);
        return Promise.all(all.map(async (stream) => {{
            let length = 0;
            for await (const piece of stream) length += piece.length;
            return length;
        }}));"""
    return json.loads(world.host.shell(node_command(script, WIDE), timeout=300).ok())


def test_a_server_is_held_back_while_its_client_does_not_read(world):
    assert download_at_once(world, 2, 100, 3 << 19) == [3 << 19] * 200  # more than the worker may hold


@pytest.mark.full  # ASan holds on to freed memory
@pytest.mark.parametrize("connections, streams, window", [(5, 100, 65535), (500, 1, 65535), (500, 1, 1 << 24)])
def test_500_downloads_at_once_all_finish_in_64_mib(world, connections, streams, window):
    world.host.run("paddock stop agent").ok()
    assert download_at_once(world, connections, streams, 4 << 20, window) == [4 << 20] * 500
    status = world.host.read(f"/proc/{world.worker()}/status")
    print(peak := int(status.split("VmHWM:")[1].split()[0]), "KiB")
    assert peak <= 64 << 10


def test_padding_does_not_use_up_a_window(world):
    world.host.write(f"{FOLDER}/upload", "x" * 3_000_000)
    assert len(world.host.shell(f"nghttp -b 255 -d {FOLDER}/upload {NGHTTPD}/").ok()) == 3_000_000


def test_streams_whose_heads_hold_too_much_are_reset(world):
    world.host.run(f"truncate -s 3M {FOLDER}/files/zeros").ok()
    script = """
        const sessions = Array.from({length: 40}, connect), head = {":path": "/zeros", a: Array(20).fill("a".repeat(3000))};
        return new Promise((done) => sessions.forEach((each) => {
            for (let i = 0; i < 100; i++)
                each.request(head).on("error", function () { done(this.rstCode); });
        }));"""
    assert node(world, script, NGHTTPD) == 11  # ENHANCE_YOUR_CALM
    download = f"{CURL} {NGHTTPD}/zeros | wc -c"
    wait_for(lambda: int(world.host.shell(download).stdout) == 3 << 20, "the room to be given back")


@pytest.mark.full  # ASan holds on to freed memory
def test_bodies_stream_in_bounded_memory(world):
    world.host.run(f"paddock stop agent; truncate -s 300M {FOLDER}/files/big").ok()
    assert int(world.host.shell(f"{CURL} {NGHTTPD}/big | (sleep 0.5; wc -c)").ok()) == 300 << 20
    status = world.host.read(f"/proc/{world.worker()}/status")
    assert int(status.split("VmHWM:")[1].split()[0]) < 50_000


def test_grpc_calls_get_the_value_and_never_give_it_back(world):
    script = """
body = token.encode() + bytes(3_000_000)
answer, call = channel.unary_unary("/t/Echo").with_call(body, **options)
print(answer == body, dict(call.initial_metadata())["early"], dict(call.trailing_metadata())["late"])
try:
    channel.unary_unary("/t/Fail")(b"", **options)
except grpc.RpcError as error:
    print(error.code().name, error.details())
"""
    stand_in = world.stand_in
    assert grpc(world, script).split() == ["True", stand_in, stand_in, "PERMISSION_DENIED", stand_in]
    assert sent(world) == [TOKEN] * 2 and sent(world, "body")[0].startswith(TOKEN)


def test_a_grpc_message_that_ends_like_the_start_of_a_value_is_not_held(world):
    script = f"""
outbox = queue.Queue()
answers = channel.stream_stream("/t/Chat")(iter(outbox.get, None), **options)
for message in (token[:4], "{TOKEN[:4]}", token):
    outbox.put(message.encode())
    print(next(answers).decode())
outbox.put(None)
print(list(answers))
"""
    assert grpc(world, script).split() == [world.stand_in[:4], TOKEN[:4], world.stand_in, "[]"]
    assert sent(world, "body") == [world.stand_in[:4], TOKEN[:4], TOKEN]


def test_grpc_is_asked_not_to_compress(world):
    node(world, 'return ask({"grpc-accept-encoding": "identity, gzip"})')
    assert sent(world, "grpc-accept-encoding") == ["identity"]
