"""While the proxy may terminate TLS, the stores inside have its CA, and the host's own wherever the
host keeps them.

Debian's /usr/lib/ssl stands for RHEL's /etc/pki/tls: OpenSSL's default file and folder are in it.
"""

import contextlib
import json
import re
import time

import pytest
from files_support import Running
from throwaway import wait_for
from world import CA, FOLDER as WORLD, World, client

pytestmark = pytest.mark.packages("default-jdk-headless", "nodejs", "p11-kit", "wget")

FILE, FOLDER = "/usr/lib/ssl/cert.pem", "/usr/lib/ssl/certs"
DEBIAN = "/etc/ssl/certs/ca-certificates.crt"
RHEL = "/etc/pki/ca-trust/extracted/pem/tls-ca-bundle.pem"
MOVE = f"install -D -m 644 {DEBIAN} {RHEL}"
NO_CAS = f"rm -r {FILE} /etc/ssl/certs/*"
LAYOUTS = {
    "Debian": "true",
    "RHEL 9": f"{MOVE}; {NO_CAS}; ln -s {RHEL} {FILE}",
    "RHEL 10": f"{MOVE}; rm {FILE} {DEBIAN}",
    "only OpenSSL's file": f"cp {DEBIAN} /etc/all.pem; {NO_CAS}; ln -s /etc/all.pem {FILE}",
    "only OpenSSL's folder": f"rm {FILE} {DEBIAN}",
    "only Debian's bundle": f"rm {FILE} {FOLDER}/*.[0-9]",
    "only RHEL's bundle": f"{MOVE}; {NO_CAS}",
}
NEW = "openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes"


def certificates(text):
    return sorted(re.findall(r"-----BEGIN CERTIFICATE-----\n([^-]*)", text))


@pytest.fixture
def host(host):
    entry = {"name": "TOKEN", "mode": "mask", "injectHosts": ["ok.test"], "valueFile": "/etc/paddock/token"}
    host.write("/etc/paddock/token", "tok_Real-4fJ9xQ2m7Lp0sVb8Zr1Kd\n", mode=0o600)
    sandbox = {"network": {"allowedDomains": ["ok.test"], "tlsTerminate": {}}, "credentials": {"envVars": [entry]}}
    host.policy(json.dumps({"sandbox": sandbox}), "mask.json")
    return host


def inside(host):
    """The bundle's certificates, other than the sandbox's own CA."""
    bundle = host.shell('cat "$SSL_CERT_FILE"').ok()
    assert "KEY-----" not in bundle
    [own], found = certificates(host.shell('cat "$NODE_EXTRA_CA_CERTS"').ok()), certificates(bundle)
    found.remove(own)
    return found


@pytest.mark.parametrize("layout", LAYOUTS)
def test_the_bundle_has_each_of_the_hosts_cas_once(host, layout):
    expected = sorted(set(certificates(host.read(DEBIAN))))
    host.run(f"set -e; {LAYOUTS[layout]}").ok()
    assert len(expected) > 100 and inside(host) == expected


def test_only_what_openssl_trusts_for_servers_is_taken_from_its_folder(host):
    host.run(f"""set -e; {NO_CAS}; cd /tmp
        for name in plain trusted rejected unhashed; do {NEW} -subj /CN=$name -keyout key -out $name; done
        place() {{ cat > {FOLDER}/$(openssl x509 -in $1 -noout -hash).0; }}
        cat key plain | place plain
        openssl x509 -in trusted -addtrust serverAuth | place trusted
        openssl x509 -in rejected -addreject serverAuth | place rejected
        cp unhashed {FOLDER}/localhost.crt
        ln -s gone {FOLDER}/00000000.0""").ok()  # fmt: skip
    assert inside(host) == certificates(host.run("cat /tmp/plain /tmp/trusted").ok())


def test_a_host_may_have_no_cas(host):
    host.run(NO_CAS).ok()
    assert inside(host) == []


def test_cas_that_cannot_be_read_refuse_the_command(host):
    host.run(f"{NO_CAS} && ln -s {FILE} {FILE}").ok()
    result = host.shell("echo ran")
    assert (result.returncode, result.stdout) == (125, "") and "the host's CAs" in result.stderr


JAVA, EXTRACTED, SOURCE = "/etc/ssl/certs/java/cacerts", "/etc/pki/ca-trust/extracted", "/etc/pki/ca-trust/source"
RULE = {"deny": [{"domain": "ok.test", "path": "/closed"}]}
CURL = "curl -fsS https://ok.test/"
PYTHON = "/usr/bin/python3 -c 'import urllib.request as r; r.urlopen(\"https://ok.test/\")'"
CLIENTS = [CURL, "wget -qO- https://ok.test/", "git ls-remote https://ok.test/git/r.git", PYTHON, "java -cp /srv Get"]
GET = 'class Get { public static void main(String[] a) throws Exception { new java.net.URL("https://ok.test/").openStream(); } }'


def set_rules(world, **rules):
    world.policy("ok.test", tlsTerminate={"extraCaCertPaths": [CA]}, **rules)


@pytest.fixture(scope="module")
def shared_world(module_host):
    world = World(module_host)
    module_host.write("/srv/Get.java", GET)
    module_host.run(f"javac /srv/Get.java && git init -q --bare {WORLD}/git/r.git", timeout=120).ok()
    return world


@pytest.fixture
def world(shared_world):
    """The host does not trust the servers' CA, and only the proxy's certificate is ever shown."""
    shared_world.host.run("paddock stop agent").ok()
    set_rules(shared_world, **RULE)
    shared_world.mark()
    return shared_world


def bare(*commands):
    """A script that runs each with no variable, and prints those that fail."""
    return "\n".join(f"env -i PATH=/usr/bin {command} > /dev/null || echo failed: {command.split()[0]}" for command in commands)


def test_ordinary_clients_need_no_variable(world):
    before = world.host.run(["sha256sum", DEBIAN, JAVA]).ok()
    assert "Paddock CA for agent" in world.host.shell(f"env -i {CURL} -v").stderr
    assert world.host.shell(bare(*CLIENTS), timeout=120).ok() == ""
    assert world.host.run(["sha256sum", DEBIAN, JAVA]).ok() == before
    assert "certificate" in world.host.run(CURL).stderr
    assert not world.host.records("egress", verdict="deny")


@pytest.mark.parametrize("door", ["shell", "ssh", "su"])
def test_the_first_command_of_a_sandbox_has_the_stores(world, door):
    assert world.host.through(door, bare(CURL, f"cmp {JAVA} /run/sandbox/ca-bundle.jks")).ok() == ""


def test_a_run_has_the_stores_and_cannot_change_them(world):
    script = bare(*CLIENTS, f"tee -a {DEBIAN} < /dev/null")
    result = world.host.run(["paddock", "run", "--", "bash", "-c", script], user="person", cwd="/home/person", timeout=120)
    assert result.ok() == "failed: tee\n", result.stderr


def test_a_running_job_gains_the_stores_with_the_first_rule(world):
    set_rules(world)
    job = Running(world.host)
    assert job.can(f"test $(stat -c %s {DEBIAN}) = {len(world.host.read(DEBIAN))}")
    assert job.can(f"env -i {CURL} --cacert {CA}") and not job.can(f"env -i {CURL}")
    set_rules(world, **RULE)
    wait_for(lambda: job.can(f"env -i {CURL} -v 2>&1 | grep 'issuer.*Paddock' && env -i {CURL}"), "the stores")
    job.end()


def test_a_running_jobs_stores_follow_the_policy_and_outlast_the_hosts_update(world):
    host, job = world.host, Running(world.host)
    host.run(f"{NEW} -subj /CN=second -keyout /root/key -out /etc/second.pem").ok()
    has_second = f"openssl verify -no-CApath -no-CAstore -CAfile {DEBIAN} /etc/second.pem"
    assert not job.can(has_second)
    world.policy("ok.test", tlsTerminate={"extraCaCertPaths": [CA, "/etc/second.pem"]}, **RULE)
    wait_for(lambda: job.can(has_second), "the second CA")
    wait_for(lambda: job.can(f"cmp {JAVA} /run/sandbox/ca-bundle.jks"), "Java's store")
    host.run(f"cp {DEBIAN} {DEBIAN}.new && mv {DEBIAN}.new {DEBIAN}").ok()
    wait_for(lambda: job.can(f"env -i {CURL}"), "the store to be covered again")
    job.end()


def test_rhels_stores_have_the_ca(bare_host):
    host = bare_host.provision()
    world = World(host)
    host.write("/srv/Get.java", GET)
    host.write("/etc/pkcs11/modules/p11-kit-trust.module",
               f"module: p11-kit-trust.so\ntrust-policy: yes\nx-init-reserved: paths={SOURCE}\n")  # fmt: skip
    host.run(f"""set -e; {MOVE}; install -D -m 644 {DEBIAN} {EXTRACTED}/openssl/ca-bundle.trust.crt
        install -D -m 644 {JAVA} {EXTRACTED}/java/cacerts; mkdir -p {SOURCE}/anchors /etc/pki/tls/certs
        touch /etc/pki/legacy.crt; ln -s /etc/pki/legacy.crt {SOURCE}/ca-bundle.legacy.crt
        rm -r {FILE} /etc/ssl/certs; ln -s {RHEL} {FILE}; ln -s ../pki/tls/certs /etc/ssl/certs
        ln -s {RHEL} {DEBIAN}""").ok()  # fmt: skip
    anchors = "trust extract --overwrite --format=pem-bundle --filter=ca-anchors --purpose=server-auth /tmp/anchors"
    script = bare(CURL, PYTHON, f"{CURL} --cacert {EXTRACTED}/openssl/ca-bundle.trust.crt",
                  f"java -Djavax.net.ssl.trustStore={EXTRACTED}/java/cacerts /srv/Get.java",
                  anchors, f"{CURL} --cacert /tmp/anchors")  # fmt: skip
    set_rules(world)
    assert host.shell(script, timeout=120).ok().count("failed") == 5
    set_rules(world, **RULE)
    result = host.shell(script, timeout=120)
    assert result.ok() == "", result.stderr


def test_a_whole_url_is_verified_with_the_extra_cas_though_nothing_is_terminated(world):
    ask = client("""
        import http.client
        proxy = http.client.HTTPConnection("127.0.0.1", 3128)
        proxy.request("GET", "https://ok.test/")
        print(proxy.getresponse().status)
    """)
    world.policy("ok.test")
    assert world.host.shell(ask).ok() == "502\n"
    set_rules(world)
    assert world.host.shell(f"{ask}; echo ${{SSL_CERT_FILE-unset}}").ok() == "200\nunset\n"


NODE = """node -e 'require("https").get("https://ok.test/", {ca: fs.readFileSync("OWN")}, r => r.resume())'"""
NPM = "npm ping --registry https://ok.test/ --cafile OWN --cache /tmp/npm --fetch-retries 0 --no-update-notifier"
ADDITIONS = "/run/sandbox/ca-extra.pem"


@pytest.mark.parametrize("command", [NODE, NPM, f"{CURL} --cacert OWN --capath /none"], ids=["node", "npm", "curl"])
def test_the_note_says_what_to_add_to_a_store_of_a_tools_own(world, command):
    result = world.host.shell(command.replace("OWN", CA), timeout=60)
    assert result.returncode != 0 and f"add {ADDITIONS} to them" in result.stderr, result.stderr
    world.host.shell(f"cat {CA} {ADDITIONS} > /tmp/own && {command.replace('OWN', '/tmp/own')}", timeout=60).ok()


# It gives up its handshake when the proxy has been stopped, and so ends before the proxy has seen that.
LEAVER = client("""
    import os, socket, ssl, sys
    proxy = socket.create_connection(("127.0.0.1", 3128))
    proxy.sendall(b"CONNECT ok.test:443 HTTP/1.1\\r\\n\\r\\n")
    assert b" 200 " in proxy.recv(1000)
    hello = ssl.MemoryBIO()
    try:
        ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT).wrap_bio(ssl.MemoryBIO(), hello, server_hostname="ok.test").do_handshake()
    except ssl.SSLWantReadError:
        proxy.sendall(hello.read())
    assert proxy.recv(1) == b"\\x16"
    print("shown", flush=True)
    sys.stdin.readline()
    proxy.close()
    print("left", flush=True)
    os._exit(7)
""")


@contextlib.contextmanager
def leaving_while_the_proxy_is_stopped(host, way):
    """Gives the command, which has left, and a function that lets the proxy go on."""
    if way == "run":
        job = host.spawn(["paddock", "run", "--", "bash", "-c", LEAVER], user="person", cwd="/home/person")
    else:
        job = host.spawn(host.door("shell", LEAVER))
    assert job.stdout.readline() == "shown\n"
    worker = host.run("pgrep -nx paddock-egress").ok().strip()
    # It sleeps once it has sent all of its answer and has found nothing to read.
    wait_for(lambda: ") S " in host.read(f"/proc/{worker}/stat"), "the proxy to wait for the client")
    stopper = host.spawn(["sh", "-c", f"kill -STOP {worker}; echo stopped; read -r _; kill -CONT {worker}"])
    try:
        assert stopper.stdout.readline() == "stopped\n"
        print(file=job.stdin, flush=True)
        assert job.stdout.readline() == "left\n"
        yield job, lambda: print(file=stopper.stdin, flush=True)
    finally:
        stopper.result()


@pytest.mark.parametrize("way", ["shell", "run"])
def test_the_note_waits_for_a_proxy_that_is_behind(world, way):
    with leaving_while_the_proxy_is_stopped(world.host, way) as (job, go_on):
        time.sleep(0.1)
        go_on()
        result = job.result()
    assert result.returncode == 7 and f"add {ADDITIONS} to them" in result.stderr, result.stderr


@pytest.mark.parametrize("way", ["shell", "run"])
def test_a_failed_command_ends_though_the_proxy_is_stuck(world, way):
    with leaving_while_the_proxy_is_stopped(world.host, way) as (job, _):
        assert job.result().returncode == 7
        assert world.host.shell("echo ran").ok() == "ran\n"


def test_ordinary_work_gets_no_such_note(world):
    script = f"""{CURL}; {CURL} --http1.1 --tls-max 1.2; {CURL}missing -I; {PYTHON}; node -e 'fetch("https://ok.test/")'
        openssl s_client -connect ok.test:443 < /dev/null; {CURL} --tls-max 1.2 --ciphers AES128-SHA; false"""
    result = world.host.shell(script, timeout=60)
    assert result.returncode == 1 and result.stdout.count("hello") == 2 and "paddock:" not in result.stderr, result.stderr
