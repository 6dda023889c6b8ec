"""Where a masked value goes, and for how long: injectInto, and a valueFile that changes."""

import base64
import json

import pytest
from files_support import Running
from throwaway import wait_for
from world import CA, client

OLD, VALUE_FILE, NETRC = "tok_Real-4fJ9xQ2m7Lp0sVb8Zr1Kd", "/etc/paddock/token", "/home/agent/.netrc"
PLAIN_MASK = {"mode": "mask", "injectHosts": ["ok.test"], "valueFile": VALUE_FILE}
MASK = {**PLAIN_MASK, "injectInto": ["headers", "body"]}
SEND = 'curl -fsS -u "me:$TOKEN" -H "Key: <$TOKEN>" -d "$TOKEN" https://ok.test/echo > /tmp/echo'


def mask(world, text, **credentials):
    world.host.run("paddock stop agent").ok()
    world.host.write(VALUE_FILE, text, mode=0o600)
    top = {"sandbox": {"credentials": credentials}}
    world.policy("ok.test", top=top, tlsTerminate={"extraCaCertPaths": [CA]})
    world.mark()


def change(world, script):
    """Changes the valueFile, starts no command, and gives the record of the change."""
    world.mark()
    world.host.run(f"umask 077; cd /etc/paddock; {script}").ok()
    return world.host.record("credential-changed", account="agent")


def sent(world, job, command=SEND):
    """The password, the header and the body that the server got."""
    assert job.can(command.replace("curl", f"curl --cacert <(cat {CA} $SSL_CERT_FILE)"))
    request = world.seen("request")[-1]
    password = base64.b64decode(request["authorization"].split()[1]).decode().removeprefix("me:")
    return password, request.get("key", "").strip("<>"), request["body"]


def test_a_replaced_value_reaches_a_running_job(world):
    mask(world, OLD, envVars=[{"name": "TOKEN", **MASK}])
    stand_in, job = world.host.shell("printf %s $TOKEN").ok(), Running(world.host)
    assert sent(world, job) == (OLD, OLD, OLD)
    for new in (OLD[::-1], f"{OLD}-and-longer", "Real-7", OLD.upper()):
        record = change(world, f"echo {new} > new; mv new token")
        assert record["PADDOCK_CREDENTIAL"] == "TOKEN" and "replaced" in record["PADDOCK_REASON"]
        assert sent(world, job) == (new, new, new if len(new) == len(OLD) else stand_in)
        echoed = world.host.shell("head -1 /tmp/echo").ok().split()[1]
        assert new.encode() not in base64.b64decode(echoed)
        assert len(world.host.records("credential-changed")) == 1
        assert new not in json.dumps(world.host.journal()) + world.host.output()
    job.end()


def in_proxy_memory(world, pid, text):
    """Whether the writable memory of the proxy's process holds the text."""
    script = f"""
        with open("/proc/{pid}/mem", "rb", 0) as memory:
            for line in open("/proc/{pid}/maps"):
                start, end = (int(address, 16) for address in line.split()[0].split("-"))
                if line.split()[1].startswith("rw"):
                    memory.seek(start)
                    print({text.encode()!r} in memory.read(end - start))
    """
    return "True" in world.host.run(client(script)).ok()


@pytest.mark.full
def test_a_replaced_value_leaves_the_proxys_memory(world):
    mask(world, OLD, envVars=[{"name": "TOKEN", **MASK}])
    job = Running(world.host)
    assert sent(world, job) == (OLD, OLD, OLD)
    pid = int(world.host.run("pgrep -x paddock-egress").ok())
    # The allocator overwrites the start of a freed block, so only the ends are looked for.
    encoded = base64.b64encode(f"me:{OLD}".encode()).decode()
    assert in_proxy_memory(world, pid, OLD[16:])
    change(world, f"echo {OLD[::-1]} > new; mv new token")
    wait_for(lambda: not in_proxy_memory(world, pid, OLD[16:]), "the old value to be wiped")
    assert not in_proxy_memory(world, pid, encoded[16:])
    job.end()


@pytest.mark.parametrize("script", ["rm token", "chmod 644 token", "echo x > token"])
def test_an_unusable_value_file_withdraws_the_value(world, script):
    mask(world, OLD, envVars=[{"name": "TOKEN", **MASK}])
    stand_in, job = world.host.shell("printf %s $TOKEN").ok(), Running(world.host)
    assert sent(world, job) == (OLD, OLD, OLD)
    assert "withdrawn" in change(world, script)["PADDOCK_REASON"]
    assert sent(world, job) == (stand_in,) * 3
    assert "replaced" in change(world, "echo back-again > new; mv new token")["PADDOCK_REASON"]
    assert sent(world, job)[:2] == ("back-again",) * 2
    job.end()


def test_a_withdrawn_value_leaves_a_request_that_is_under_way(world):
    mask(world, OLD, envVars=[{"name": "TOKEN", **MASK}])
    script = r"""
        import os, ssl
        token = os.environ["TOKEN"].encode()
        tls = ssl.create_default_context().wrap_socket(dial("connect", "ok.test", 443),
                                                       server_hostname="ok.test")
        chunk = b"%x\r\n%s\r\n" % (len(token), token)
        tls.send(b"POST / HTTP/1.1\r\nHost: ok.test\r\nTransfer-Encoding: chunked\r\n\r\n" + chunk)
        input()
        tls.send(chunk + b"0\r\nKey: %s\r\n\r\n" % token)
        read_head(tls)
        print(token.decode())
    """
    job = world.host.spawn(world.host.door("shell", client(script)))
    world.host.record("credential")
    change(world, "rm token")
    stand_in = job.communicate("\n")[0].strip()
    (request,) = world.seen("request")
    assert (request["body"], request["trailers"]) == (OLD + stand_in, {"key": stand_in})


def test_a_masked_netrc_under_the_shipped_policy_follows_its_value_file(world):
    line = "machine ok.test login me password {}"
    world.host.write(NETRC, "", mode=0o600, user="agent")
    mask(world, line.format(OLD), files=[{"path": "~/.netrc", "extract": r"password (\S+)", **MASK}])
    job = Running(world.host)
    assert job.can("cp ~/.netrc /tmp/early && ! grep Real ~/.netrc")
    assert sent(world, job, "curl -fn https://ok.test/")[0] == OLD
    record = change(world, f"echo {line.format('Real-short')} > new; mv new token")
    assert record["PADDOCK_CREDENTIAL"] == NETRC
    wait_for(lambda: job.can("! cmp ~/.netrc /tmp/early && ! grep Real ~/.netrc"), "the stand-in")
    for option in ("-n", "--netrc-file /tmp/early"):
        assert sent(world, job, f"curl -f {option} https://ok.test/")[0] == "Real-short"
    job.end()


def test_the_note_on_a_masked_file_gives_the_true_cause(world):
    host = world.host
    host.run(f"rm -f {NETRC}").ok()
    mask(world, OLD, files=[{"path": "~/.netrc", **MASK}, {"path": "~/.aws/credentials", **MASK}])
    said = host.shell("cat ~/.netrc").stderr
    assert f"the masked file {NETRC} does not exist" in said and "rule" not in said
    assert "does not exist" in host.run(f"paddock why --account agent read {NETRC}").stdout
    assert 'it is hidden, by "~/.aws"' in host.shell("cat ~/.aws/credentials").stderr

    host.write(NETRC, "", mode=0o600, user="agent")
    result = host.shell("cat ~/.netrc; false")
    assert result.stdout.startswith("paddock") and result.stderr == ""
    host.run(f"paddock stop agent; rm {VALUE_FILE}").ok()
    assert "its valueFile is missing" in host.shell("cat ~/.netrc").stderr
    assert f"cannot read {VALUE_FILE}" in host.output()


@pytest.mark.parametrize("kind, entry", [("envVars", {"name": "TOKEN"}), ("files", {"path": "~/token"})])
def test_by_default_a_body_keeps_its_placeholder(world, kind, entry):
    world.host.write("/home/agent/token", "", user="agent")
    read = "TOKEN=${TOKEN-$(cat ~/token)}; "
    for more in ({}, {"injectInto": ["headers", "body"]}):
        mask(world, OLD, **{kind: [{**entry, **PLAIN_MASK, **more}]})
        stand_in, job = world.host.shell(read + "printf %s $TOKEN").ok(), Running(world.host)
        assert stand_in.startswith("paddock")
        assert sent(world, job, read + SEND) == (OLD, OLD, OLD if more else stand_in)
        job.end()


@pytest.mark.parametrize("parts", [["headers"], ["body"], ["body", "headers"]])
def test_a_value_goes_only_into_the_parts_that_are_named(world, parts):
    mask(world, OLD, envVars=[{"name": "TOKEN", "injectInto": parts, **PLAIN_MASK}])
    stand_in, job = world.host.shell("printf %s $TOKEN").ok(), Running(world.host)
    header, body = (OLD if part in parts else stand_in for part in ("headers", "body"))
    assert sent(world, job) == (header, header, body)
    job.end()


@pytest.mark.parametrize("parts", [[], ["url"], "headers"])
def test_a_bad_inject_into_is_invalid(world, parts):
    mask(world, OLD, envVars=[{"name": "TOKEN", "injectInto": parts, **PLAIN_MASK}])
    result = world.host.run("paddock check")
    assert result.returncode == 1 and "injectInto" in result.stderr
