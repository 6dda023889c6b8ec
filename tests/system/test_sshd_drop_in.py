"""The sshd drop-in: when setup writes and removes it, and what it does to forwarding."""

import json

import pytest
from throwaway import wait_for

DROP_IN = "/etc/ssh/sshd_config.d/50-paddock.conf"
KEYWORDS = {"permitlisten", "allowstreamlocalforwarding", "allowagentforwarding", "x11forwarding"}


def run_setup(host, *options):
    report = json.loads(host.run(["paddock", "setup", "--json", *options]).ok())
    assert report["changed"] or report["sshd"]["action"] == "none"
    return report["sshd"]


def settings(host, account):
    return set(host.run(f"/usr/sbin/sshd -T -C user={account},host=h,addr=127.0.0.1").ok().splitlines())


def warnings(host):
    checks = json.loads(host.run("paddock doctor --json").stdout)["checks"]
    return [c for c in checks if (c["check"], c["status"]) == ("forwarding", "warning")]


def test_it_is_written_once_and_removed_only_if_unchanged(bare_host):
    host = bare_host
    assert run_setup(host) == {"file": DROP_IN, "action": "written", "reloaded": False}
    text = host.read(DROP_IN)
    assert run_setup(host)["action"] == "none"
    assert run_setup(host, "--remove")["action"] == "removed" and not host.exists(DROP_IN)

    assert run_setup(host)["action"] == "written"
    host.write(DROP_IN, text + "# mine\n")
    assert run_setup(host, "--remove")["action"] == run_setup(host)["action"] == "none"
    assert host.read(DROP_IN) == text + "# mine\n"

    host.write(DROP_IN, text)
    host.add_account("agent")
    assert run_setup(host, "--remove")["action"] == "none" and host.exists(DROP_IN)
    host.run(f"rm {DROP_IN}").ok()
    for _ in ("over the bars", "over its own lines"):
        assert run_setup(host)["action"] == "none" and not host.exists(DROP_IN)


def test_an_upgrade_does_not_write_it(bare_host):
    bare_host.run("echo 'session requisite pam_paddock.so' >> /etc/pam.d/common-session").ok()
    assert run_setup(bare_host)["action"] == "none" and not bare_host.exists(DROP_IN)
    assert "first=sshd" in bare_host.read("/etc/pam.d/sshd")


@pytest.mark.parametrize("is_sound", [True, False])
def test_a_running_sshd_is_reloaded_only_if_its_configuration_is_sound(bare_host, is_sound):
    host, log = bare_host, "/tmp/sshd.log"
    sshd = host.spawn(["/usr/sbin/sshd", "-D", "-E", log, "-o", "PidFile=/run/sshd.pid"])
    wait_for(lambda: host.exists("/run/sshd.pid"), "sshd")
    if not is_sound:
        host.write("/etc/ssh/sshd_config.d/typo.conf", "NoSuchKeyword yes\n")
    report = run_setup(host)
    assert (report["action"], report["reloaded"]) == ("written", is_sound)
    if is_sound:
        wait_for(lambda: "SIGHUP" in host.read(log), "the reload")
    else:
        assert "sshd -t" in report["problem"] and "SIGHUP" not in host.read(log)
    assert sshd.poll() is None


def test_forwarding_is_off_for_the_group_alone(host):
    server = host.serve()
    ssh = "ssh -o ExitOnForwardFailure=yes"
    for account, is_on in (("person", True), ("agent", False)):
        assert host.run(f"{ssh} {account}@localhost echo ran").ok() == "ran\n"
        for forward in ("1999", f"7000:127.0.0.1:{server.port}", f"/tmp/{account}:127.0.0.1:{server.port}"):
            result = host.run(f"{ssh} -R {forward} {account}@localhost echo ran")
            assert (result.returncode == 0, "forwarding failed" in result.stderr) == (is_on, not is_on)
        said = host.run(f"ssh-agent ssh -A {account}@localhost 'echo ran $SSH_AUTH_SOCK'").ok()
        assert said.startswith("ran") and ("/" in said) == is_on
        assert ("x11forwarding yes" in settings(host, account)) == is_on

    inside = host.spawn(host.door("ssh", "python3 -u -m http.server -b 127.0.0.1 8000"))
    assert "Serving" in inside.stdout.readline()
    assert "200 OK" in host.run("ssh -W 127.0.0.1:8000 agent@localhost", input="GET / HTTP/1.0\r\n\r\n").ok()


@pytest.mark.parametrize("own", ["", "AllowTcpForwarding no\nAllowStreamLocalForwarding no\nMaxSessions 3\n"])
def test_it_neither_leaks_nor_widens(host, own):
    host.write("/etc/ssh/sshd_config.d/60-own.conf", own)
    with_it = {account: settings(host, account) for account in ("person", "agent")}
    host.run(f"rm {DROP_IN}").ok()
    assert with_it["person"] == settings(host, "person")
    changed = dict(line.split() for line in with_it["agent"] - settings(host, "agent"))
    assert changed and set(changed) <= KEYWORDS and set(changed.values()) <= {"no", "none"}


def test_doctor_names_each_kind_that_is_on_and_its_fix_works(host):
    assert warnings(host) == []
    host.run(f"rm {DROP_IN}").ok()
    found = warnings(host)
    assert [c["detail"].split(" forwarding is on for agent")[0] for c in found] == [
        "remote TCP", "remote Unix-socket", "agent", "X11",
    ]  # fmt: skip
    host.write(DROP_IN, "\n".join(["Match User agent", *(c["fix"].split('"')[1] for c in found), ""]))
    assert warnings(host) == []
