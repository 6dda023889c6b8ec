"""Approving without root, the program that announces a request, and standing approvals."""

import json

import pytest
from files_support import WORK
from throwaway import wait_for

ASK = 'permissions = { ask = ["Bash(touch *)"]; };'
FOR_AGENT = 'profiles = ( { name = "a"; accounts = ["agent"]; approvers = ["oncall"]; } );'

# What `paddock approve` sends, for a caller whom the command itself would send elsewhere.
RAW = """
import socket, struct, sys
uid, text = int(sys.argv[1].split("-")[0]), b"A" + sys.argv[1].encode() + b"\\0"
with socket.socket(socket.AF_UNIX) as s:
    s.connect(f"/run/paddock/approvers/{uid}")
    try:
        s.sendall(struct.pack("HHII", 1, int(sys.argv[2]), uid, len(text)) + text)
        print(struct.unpack("HH", s.recv(4))[1])
    except (OSError, struct.error):
        print("closed")
"""
COMMAND, STOP, APPROVE, REFUSED, DONE = 1, 8, 10, "32\n", "33\n"


@pytest.fixture
def office(host):
    host.add_account("oncall-person", enroll=False)
    host.add_account("second")
    host.run("groupadd oncall && gpasswd --members oncall-person,second,agent oncall").ok()
    host.policy(ASK + FOR_AGENT, "test.conf")
    return host


def ask(host, command="touch ran", account="agent"):
    host.mark()
    process = host.spawn(host.door("ssh", command, account))
    return process, host.record("approval", verdict="asked")["PADDOCK_APPROVAL_ID"]


def listed(host, user, *options):
    return json.loads(host.run(["paddock", "approvals", "--json", *options], user=user).ok())


def test_an_approver_answers_for_its_own_accounts_only(office):
    assert listed(office, "oncall-person") == []
    process, request = ask(office)
    others, foreign = ask(office, account="second")
    assert [item["id"] for item in listed(office, "oncall-person")] == [request]
    assert "not one of that account's approvers" in office.ssh(f"paddock approve {foreign}", "oncall-person").stderr
    office.ssh(f"paddock approve {request}", "oncall-person").ok()
    assert process.wait(20) == 0 and office.exists(f"{WORK}/ran") and others.poll() is None
    assert office.record("approval", verdict="approved")["PADDOCK_DECIDED_BY"] == "oncall-person"

    process, request = ask(office, "touch denied")
    office.run(["paddock", "deny", request], user="oncall-person").ok()
    assert process.wait(20) == 125 and office.record("approval", verdict="denied")["PADDOCK_DECIDED_BY"] == "oncall-person"


def test_nobody_else_is_an_approver_and_an_approver_is_nothing_more(office):
    process, request = ask(office)

    def raw(user, kind):
        return office.run(["/usr/bin/python3", "-c", RAW, request, str(kind)], user=user).ok()

    for user in ("person", "second", "agent"):
        assert "only root or an approver" in office.run(["paddock", "approve", request], user=user).stderr
        assert raw(user, APPROVE) == "closed\n"
    assert "only root or an approver" in office.shell(f"paddock approve {request}", "second").stderr
    assert raw("oncall-person", COMMAND) == raw("oncall-person", STOP) == REFUSED
    office.run("gpasswd --delete oncall-person oncall").ok()
    assert raw("oncall-person", APPROVE) == "closed\n" and process.poll() is None
    office.run("gpasswd --add oncall-person oncall").ok()
    assert raw("oncall-person", APPROVE) == DONE and process.wait(20) == 0

    assert "which does not exist" not in office.run("paddock doctor --account agent").stdout
    office.policy('approvers = ["paddock", "Oncall"];', "wrong.conf")
    assert 'the group "Oncall", which does not exist' in office.run("paddock doctor --account agent").stdout
    assert "no designated account can be an approver" in office.run("paddock check").stderr


def test_a_standing_approval_of_a_command_is_listed_and_revoked(office):
    process, request = ask(office)
    assert "no such approval stands" in office.run(["paddock", "revoke", request]).stderr
    office.run(["paddock", "approve", "--for=30d", request], user="oncall-person").ok()
    assert process.wait(20) == 0 and office.ssh("touch ran").returncode == 0
    (grant,) = listed(office, None, "--granted")
    assert (grant["id"], grant["subject"], grant["grantedBy"]) == (request, "touch ran", "oncall-person")
    assert abs(grant["expires"] - grant["asked"] - 30 * 86400) < 60
    assert listed(office, "oncall-person", "--granted") == [grant] and listed(office, None) == []
    assert "granted by oncall-person until 20" in office.run("paddock approvals --granted").ok()
    assert office.ssh(f"paddock revoke {request}").returncode == 1

    office.run(["paddock", "revoke", request], user="oncall-person").ok()
    assert office.record("approval", verdict="revoked")["PADDOCK_DECIDED_BY"] == "oncall-person"
    assert listed(office, None, "--granted") == [] and office.run("ls /run/paddock/approvers").ok() == ""
    assert ask(office)[1] != request


def test_why_knows_a_standing_host_and_revoking_it_cuts_its_connections(world):
    host = world.host
    world.policy(strictAllowlist=False)
    why = "paddock why --account agent connect NEW.ok.test:80"
    assert "needs approval" in host.run(why).stdout
    process, request = ask(host, "curl -fsS http://new.ok.test/")
    host.run(["paddock", "approve", "--for=30d", request]).ok()
    assert process.wait(20) == 0
    assert request in host.run(why).ok() and request in host.ssh(why).ok()
    assert host.run("paddock why --account agent connect other.ok.test:80").returncode == 1

    host.run("kill -TERM $(pgrep -x paddock-init)").ok()
    wait_for(lambda: not host.run("pgrep -x paddock-init").stdout, "the sandbox to end")
    host.ssh("curl -fsS -m 10 http://new.ok.test/").ok()
    holder = host.spawn(host.door("ssh", r"""exec 3<> /dev/tcp/127.0.0.1/3128
        printf 'CONNECT new.ok.test:80 HTTP/1.1\r\nHost: new.ok.test:80\r\n\r\n' >&3; cat <&3; echo cut"""))
    assert " 200 " in holder.stdout.readline()
    host.run(["paddock", "revoke", request]).ok()
    assert holder.communicate(timeout=20)[0].endswith("cut\n") and host.run(why).returncode == 1
    assert ask(host, "curl -fsS http://new.ok.test/")[1] != request


def test_stop_revokes_the_hosts_that_stand(world):
    host = world.host
    host.run("paddock stop agent").ok()
    world.policy(strictAllowlist=False)
    process, request = ask(host, "curl -fsS http://brief.ok.test/")
    host.run(["paddock", "approve", "--for=30d", request]).ok()
    assert process.wait(20) == 0 and request in host.run("paddock approvals --granted").ok()

    host.run("paddock stop agent").ok()
    assert listed(host, None, "--granted") == []
    assert host.record("approval", verdict="revoked", approval_id=request)["PADDOCK_DECIDED_BY"] == "root"
    assert ask(host, "curl -fsS http://brief.ok.test/")[1] != request


HOOK = '#!/bin/sh\n{ id -un; grep -E "CapEff|NoNewPrivs" /proc/self/status; cat; } > /srv/drop/tmp; mv /srv/drop/tmp /srv/drop/told\n'


def test_the_program_gets_each_request_without_privilege(host):
    host.write("/usr/local/bin/hook", HOOK, mode=0o755)
    host.run("install -d -o paddock-notify /srv/drop").ok()
    host.policy(ASK + 'onApproval = "/usr/local/bin/hook";', "test.conf")
    command = 'touch "$(date)" --password=hunter22 \n\x1b[2J'
    _, request = ask(host, command)
    wait_for(lambda: host.exists("/srv/drop/told"), "the program to run")
    user, capabilities, no_new, text = host.read("/srv/drop/told").splitlines()
    assert (user, int(capabilities.split()[1], 16), no_new.split()[1]) == ("paddock-notify", 0, "1")
    told = json.loads(text)
    assert [told] == listed(host, None) and told["id"] == request
    assert "hunter22" in told["subject"] and "hunter22" not in told["recorded"]

    host.run("rm /srv/drop/told; chown agent /usr/local/bin/hook").ok()
    process, request = ask(host)
    assert "onApproval was not run: /usr/local/bin/hook is open to others" in host.output()
    host.run(["paddock", "approve", request]).ok()
    assert process.wait(20) == 0 and not host.exists("/srv/drop/told")


def test_a_flood_of_requests_starts_few_programs(host):
    host.write("/usr/local/bin/hook", "#!/bin/sh\necho >> /srv/drop/told; exec sleep 30\n", mode=0o755)
    host.run("install -d -o paddock-notify /srv/drop").ok()
    host.policy(ASK + 'onApproval = "/usr/local/bin/hook";', "test.conf")
    host.spawn("for i in $(seq 60); do paddock-sh -c 'touch x' & done; wait", user="agent", cwd=WORK)
    wait_for(lambda: len(listed(host, None)) == 60, "all to wait")
    skipped = host.output().count("the account asks too often")
    assert skipped > 0 and wait_for(lambda: len(host.read("/srv/drop/told")) == 60 - skipped >= 20, "the others")


RECEIVER = """
import http.server
class Handler(http.server.BaseHTTPRequestHandler):
    def do_POST(self):
        print(self.path, self.rfile.read(int(self.headers["Content-Length"])).decode().replace("\\n", ""), flush=True)
        self.send_response(200), self.end_headers()
server = http.server.HTTPServer(("127.0.0.1", 0), Handler)
print(server.server_port, flush=True)
server.handle_request()
"""


@pytest.mark.packages("jq")
def test_the_example_webhook(host):
    receiver = host.spawn(["/usr/bin/python3", "-c", RECEIVER])
    host.write("/etc/paddock/webhook", f'url = "http://127.0.0.1:{int(receiver.stdout.readline())}/hooks/s3"\n', mode=0o640)
    host.run("chown root:paddock-notify /etc/paddock/webhook").ok()
    host.policy(ASK + 'onApproval = "/usr/share/paddock/examples/approval-webhook";', "test.conf")
    _, request = ask(host, """touch '`<!channel> @here "' --token=abcdefgh""")
    path, body = receiver.result().ok().split(" ", 1)
    assert path == "/hooks/s3" and json.loads(body)["text"] == (
        """agent on throwaway asks for approval (command): `touch '??!channel? ?here "' --token=[redacted]`. """
        f"Read it whole with `paddock approvals`, then run `paddock approve {request}`.")
