"""One session from key to bytes: who logged in, what it ran, and what it sent where."""

import json
import re

import pytest
from record_support import audit
from throwaway import wait_for
from world import World


def tree(host, session):
    return json.loads(host.run(["paddock", "audit", "--session", session, "--tree", "--json"]).ok())


def fingerprint(host, path):
    return host.run(["ssh-keygen", "-lf", path]).ok().split()[1]


@pytest.mark.parametrize("kind", ["ed25519", "ecdsa", "rsa"])
def test_a_login_names_its_key_and_its_certificate(module_host, kind):
    host, key = module_host, f"/root/{kind}"
    host.run(f"""set -e; for k in {key} {key}-ca; do ssh-keygen -qN '' -t {kind} -f $k; done
        (cat {key}.pub; echo cert-authority $(cat {key}-ca.pub)) > /etc/ssh/{kind}.keys""").ok()
    port = {"ed25519": 2301, "ecdsa": 2302, "rsa": 2303}[kind]
    host.spawn(f"/usr/sbin/sshd -D -p {port} -o AuthorizedKeysFile=/etc/ssh/{kind}.keys".split())
    login = f"ssh -p {port} -o IdentitiesOnly=yes -i {key} agent@localhost true"
    host.mark()
    wait_for(lambda: host.run(login).returncode == 0, "a login")
    host.run(f"ssh-keygen -qs {key}-ca -I 'deploy job 7' -n agent {key}.pub && sed -i 1d /etc/ssh/{kind}.keys").ok()
    host.run(login).ok()
    plain, certified = host.records("session-open")
    assert plain["PADDOCK_SSH_KEY"] == certified["PADDOCK_SSH_KEY"] == fingerprint(host, f"{key}.pub")
    assert "PADDOCK_SSH_KEY_ID" not in plain and certified["PADDOCK_SSH_KEY_ID"] == "deploy job 7"
    drawn = host.run(["paddock", "audit", "--tree", "--session", certified["PADDOCK_SESSION"]]).ok()
    assert f"With the key {plain['PADDOCK_SSH_KEY']}, certified as deploy job 7\n" in drawn


@pytest.mark.parametrize("line", ["sudo su - agent -c id", "sudo -u agent id", "sudo runuser -u agent id"])
def test_the_person_behind_sudo_is_named_and_cannot_claim_a_key(module_host, line):
    host = module_host
    host.write("/etc/sudoers.d/person", "person ALL=(ALL) NOPASSWD: ALL\n", mode=0o440)
    host.mark()
    claim = "SSH_AUTH_INFO_0='publickey ssh-ed25519 AAAA' SUDO_USER=daemon"
    assert "(agent)" in host.ssh(f"cd /; {claim} {line}", "person").ok()
    (opened,) = host.records("session-open")
    assert opened["PADDOCK_LOGIN_USER"] == "person" and "PADDOCK_SSH_KEY" not in opened
    assert tree(host, opened["PADDOCK_SESSION"])["login_user"] == "person"


def test_a_program_names_its_user_and_its_command(module_host):
    host = module_host
    host.mark()
    host.ssh("(/bin/uname; true); true").ok()
    program = host.record("exec", exe="/usr/bin/uname")
    assert program["PADDOCK_UID"] == host.run("id -u agent").ok().strip()
    assert program["PADDOCK_COMMAND_ID"] == host.record("command")["PADDOCK_COMMAND_ID"]


@pytest.mark.parametrize("door", ["ssh", "shell"])
def test_secrets_in_arguments_are_left_out_and_the_command_stays(module_host, door):
    host = module_host
    host.mark()
    line = "/bin/echo https://u:hunter2@a.test/x -H 'Authorization: Bearer abc.def-123' --password=opensesame; id"
    said = host.through(door, line).ok()
    assert all(secret in said for secret in ("hunter2", "abc.def-123", "opensesame"))
    assert not re.search("hunter2|abc.def|opensesame", json.dumps(host.records()))
    assert host.record("command")["PADDOCK_COMMAND"] == (
        "/bin/echo https://u:[redacted]@a.test/x -H 'Authorization: Bearer [redacted]' --password=[redacted]; id"
    )


def test_what_poses_as_a_secret_is_still_on_record(module_host):
    host = module_host
    host.mark()
    host.shell("true https://u:$(uname)@a.test --token=`uname -r`; true --password=;uname -m").ok()
    assert "[redacted]" not in host.record("command")["PADDOCK_COMMAND"]
    assert [r["PADDOCK_ARGV"] for r in host.records("exec", exe="/usr/bin/uname")] == ["uname", "uname -r", "uname -m"]


def test_status_and_doctor_stay_out_of_the_reports(host):
    host.run("paddock status", user="person")
    host.run("paddock doctor")
    shown = audit(host)
    assert not [r for r in shown if r["PADDOCK_EVENT"] in ("refused", "session-open", "command", "exec", "exit")]
    assert "person" not in host.run("paddock audit --summary").stdout
    assert 0 < len(host.records(probe="yes")) <= 16
    host.ssh("true /var/lib/paddock/doctor-1").ok()
    assert len(audit(host, "--event=command")) == 1


@pytest.mark.parametrize("route", ["", "--proxytunnel", "--proxy $PADDOCK_SOCKS_PROXY", "--noproxy '*'"])
def test_a_connection_has_its_program_and_its_bytes(module_host, world, route):
    host = module_host
    host.ssh(f"head -c 300000 /dev/zero | curl -sSf {route} --data-binary @- http://ok.test/digest").ok()
    (opened,) = (r for r in host.records("egress", verdict="allow") if r["PADDOCK_PORT"] == "80")
    closed = host.record("egress-close", connection_id=opened["PADDOCK_CONNECTION_ID"])
    curl = host.record("exec", exe="/usr/bin/curl")
    for record in (opened, closed):
        assert [record[f"PADDOCK_{name}"] for name in ("SESSION", "PID", "EXE")] == [
            curl[f"PADDOCK_{name}"] for name in ("SESSION", "PID", "EXE")]  # fmt: skip
    assert 300000 < int(closed["PADDOCK_BYTES_OUT"]) < 301000 and 0 < int(closed["PADDOCK_BYTES_IN"]) < 1000


def test_a_denied_connection_is_in_its_sessions_tree(module_host, world):
    assert module_host.ssh("curl -sSf http://no.test/").returncode != 0
    session = module_host.record("egress", verdict="deny")["PADDOCK_SESSION"]
    assert "> DENIED no.test:80\n" in module_host.run(["paddock", "audit", "--tree", "--session", session]).ok()


def test_the_summary_ranks_senders_and_a_flood_keeps_its_bytes(host):
    World(host).policy("ok.test", "*.ok.test")
    host.ssh("head -c 2000000 /dev/zero | curl -sSf --data-binary @- http://big.ok.test/digest").ok()
    host.ssh("curl -sSf -H 'Connection: close' -d $(printf %01000d 0) 'http://ok.test/digest?[1-900]'").ok()
    wait_for(lambda: sum(int(r["PADDOCK_COUNT"]) for r in host.records("egress-close")) == 901, "every close")
    first, second = json.loads(host.run("paddock audit --summary --json").stdout)["senders"]
    assert (first["account"], first["destination"], first["bytes_out"] // 10000) == ("agent", "big.ok.test", 200)
    assert second["destination"] == "ok.test" and 900_000 < second["bytes_out"] < 1_200_000
    assert re.search(r"agent +200\d{4} +\d+ big.ok.test\n", host.run("paddock audit --summary").stdout)


WORK = """cd ~/work; touch ready-$1; until [ -e go ]; do sleep 0.05; done
for round in 1 2 3; do curl -sSf -o out-$1-$round http://s$1.ok.test/; mv out-$1-$round kept-$1-$round; done
(until [ -e late ]; do sleep 0.05; done; curl -sSf -o late-$1 http://s$1.ok.test/; touch done-$1) &> /dev/null < /dev/null &
"""


def test_eight_sessions_at_once_each_have_exactly_their_own(host):
    World(host).policy("*.ok.test")
    host.write("/srv/job", WORK)
    host.run("crontab -u agent -", input="".join(f"@reboot bash /srv/job {n}\n" for n in (6, 7))).ok()
    host.start("cron")
    jobs = [host.spawn(host.door("ssh" if n < 3 else "sudo", f"bash /srv/job {n}")) for n in range(6)]

    def await_all(name):
        wait_for(lambda: host.run(f"ls ~agent/work/{name}-?").stdout.count("\n") == 8, name)

    await_all("ready")
    host.run("touch ~agent/work/go").ok()
    assert [job.wait() for job in jobs] == [0] * 6
    wait_for(lambda: len(host.records("session-close")) == 8, "the sessions' ends")
    host.run("touch ~agent/work/late").ok()
    await_all("done")
    wait_for(lambda: sum("/done-" in r["PADDOCK_PATH"] for r in host.records("file")) == 8, "the last files")

    numbers = []
    for opened in host.records("session-open"):
        programs = tree(host, opened["PADDOCK_SESSION"])["programs"]
        (n,) = {digit for p in programs for digit in re.findall(r"(?:job |[a-z]-|//s)(\d)\b", p["argv"])}
        numbers.append(n)
        rounds = [f"{n}-{round}" for round in "123"]
        files = [(p["exe"][9:], f["action"], f["path"].split("/")[-1]) for p in programs for f in p["files"]]
        assert sorted(files) == sorted([
            ("touch", "write", f"ready-{n}"), ("touch", "write", f"done-{n}"), ("curl", "write", f"late-{n}"),
            *(("curl", "write", f"out-{r}") for r in rounds),
            *(("mv", "rename", f"{end}-{r}") for r in rounds for end in ("out", "kept"))])  # fmt: skip
        connections = [(p["exe"], c["host"], c["bytes_in"] > 0) for p in programs for c in p["connections"]]
        assert connections == [("/usr/bin/curl", f"s{n}.ok.test", True)] * 4
    assert sorted(numbers) == list("01234567")
