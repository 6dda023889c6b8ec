"""While a credential is masked, the bundle inside has the host's CAs, wherever the host keeps them.

Debian's /usr/lib/ssl stands for RHEL's /etc/pki/tls: OpenSSL's default file and folder are in it.
"""

import json
import re

import pytest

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
