"""A rule on requests lets through what it says and no more, by every route and protocol."""

import json
import shlex

import pytest
from files_support import HOME
from request_support import HTTP2, PACKAGES, arrived, await_question, nginx, set_rules, statuses  # noqa: F401
from throwaway import wait_for
from world import CA

pytestmark = [pytest.mark.promise, PACKAGES, pytest.mark.usefixtures("nginx")]

ROUTES = {"proxy": "", "socks": "--proxy $PADDOCK_SOCKS_PROXY", "transparent": "--noproxy '*'"}
SITES = {"plain": "http://ok.test", "tls": "https://ok.test", "http2": HTTP2}
ADMIN = {"domain": "ok.test", "path": "/admin", "reason": "Only for people"}


@pytest.mark.parametrize("route", ROUTES)
@pytest.mark.parametrize("site", SITES.values(), ids=SITES)
def test_rules_hold_by_every_route(world, site, route):
    allow = [{"domain": "ok.test", "access": "read"}, {"domain": "ok.test", "path": "/api", "methods": "post"}]
    set_rules(world, allow=allow, deny=[ADMIN])
    requests = [f"{site}/a", f"-d x {site}/api/b", f"{site}/admin/c", f"-d x {site}/a", f"-X PUT {site}/api",
                f"-X GET -d x {site}/a", f"{site}/administrator"]  # fmt: skip
    assert statuses(world, *requests, options=ROUTES[route]) == [200, 200, 403, 403, 403, 403, 200]
    assert arrived(world) == ["GET /a", "POST /api/b", "GET /administrator"]


@pytest.mark.parametrize("site", SITES.values(), ids=SITES)
def test_a_refusal_gives_the_rule_and_its_reason_and_is_on_record(world, site):
    set_rules(world, "ok.test", deny=[ADMIN])
    token = "ghp_" + "a1B2" * 9
    result = world.host.shell(f"curl -s -d 12345 '{site}/{token}?q=private'; curl -s --fail-with-body '{site}/admin?q=private'")
    assert result.stdout.startswith("hello\npaddock: GET ok.test:") and "Only for people" in result.stdout
    assert "rule: ok.test/admin (sandbox.network.deny) at /etc/paddock/policy.d/network.json:1" in result.stdout
    assert "/admin (Only for people; rule: ok.test/admin)" in result.stderr
    records = wait_for(lambda: len(found := world.host.records("request")) == 2 and found)
    assert [[r[f"PADDOCK_{name}"] for name in ("METHOD", "VERDICT", "STATUS", "BYTES_OUT", "RULE", "EXE")] for r in records] == [
        ["POST", "allow", "200", "5", "ok.test", "/usr/bin/curl"], ["GET", "deny", "403", "0", "ok.test/admin", "/usr/bin/curl"]
    ]  # fmt: skip
    assert "private" not in json.dumps(records) and token not in json.dumps(records)
    assert {r["PADDOCK_CONNECTION_ID"] for r in records} == {r["PADDOCK_CONNECTION_ID"] for r in world.host.records("egress")}


def test_srts_spellings(world):
    push = {"path": "ok.test/**/git-receive-pack", "unless": ["ok.test/my-org"], "reason": "Push to my-org only"}
    set_rules(world, "b.ok.test", allowRead=["b.ok.test/docs"], allowWrite=["OK.test."], denyWrite=["ok.test/admin", push],
              denyRead=["*k.test/secret"])  # fmt: skip
    expected = {"b.ok.test/docs/a": 200, "-d x b.ok.test/docs/a": 403, "b.ok.test/other": 403, "ok.test/admin": 200,
                "-d x ok.test/admin": 403, "-d x ok.test/my-org/a/git-receive-pack": 200, "ok.test/secret": 403,
                "-d x ok.test/theirs/a/git-receive-pack": 403, "-d x ok.test/secret.json": 403}  # fmt: skip
    assert dict(zip(expected, statuses(world, *expected))) == expected


def test_a_rule_on_a_whole_host_reads_nothing(world):
    set_rules(world, allow=["ok.test", "*.ok.test"], deny=["b*.test"])
    assert "CN=world" in world.host.shell(f"curl -sv --cacert {CA} https://ok.test/ 2>&1 | grep issuer:").ok()
    assert statuses(world, "a.ok.test", "b.ok.test") == [200, 403]


def test_a_condition_never_grants(world):
    when = {"when": "request_path == '/a'"}
    set_rules(world, "ok.test", "b.ok.test", allow=[{"domain": "b.ok.test", **when}],
              deny=[{**ADMIN, **when, "unless": [{"path": "/admin/a", **when}, "/admin/b"]}])  # fmt: skip
    assert statuses(world, "b.ok.test/a", "ok.test/admin/a", "ok.test/admin/b", "ok.test/a") == [403, 403, 200, 200]
    assert "is not evaluated" in (said := world.host.run("paddock check")).stdout + said.stderr


def test_a_users_file_narrows_and_widens_only_if_unlocked(world):
    mine = {"deny": [ADMIN], "allowRead": ["b.ok.test"], "ask": [{"domain": "c.ok.test", "path": "/a"}]}
    world.host.write(f"{HOME}/.claude/settings.json", json.dumps({"sandbox": {"network": mine}}), user="agent")
    requests = ["https://ok.test/a", "https://ok.test/admin", "b.ok.test/a", "c.ok.test/a"]
    try:
        set_rules(world, "ok.test")
        assert statuses(world, *requests) == [200, 403, 403, 403]
        set_rules(world, "ok.test", top={"unlock": {"user": ["sandbox.network.allowedDomains"]}})
        assert statuses(world, *requests) == [200, 403, 200, 403]
    finally:
        world.host.run(f"rm {HOME}/.claude/settings.json").ok()
    assert not world.host.records("approval")


@pytest.mark.parametrize("site", SITES.values(), ids=SITES)
def test_graphql_mutations(world, site):
    def post(query, path="/graphql", **more):
        return f"--json {shlex.quote(json.dumps({'query': query, **more}))} {site}{path}"

    rule = {"domain": "ok.test", "access": "write", "unless": [{"path": "/graphql", "mutations": ["addComment"]}]}
    set_rules(world, "ok.test", deny=[rule])
    allowed = [post("{ viewer { login } }"), post("mutation M($a: ID!) { x: addComment(id: $a) { id } }", variables={"a": 1})]
    denied = [post("mutation { addComment: deleteRepository { id } }"), post("{ a }", "/graphql?query=mutation"),
              post("mutation { ...F } fragment F on Mutation { deleteRepository }"), post("{ a }", "/other"),
              post("{ a }", extensions={"persistedQuery": {}}), f"-d query=x {site}/graphql",
              f"--json @<(printf '{{\"query\":\"{{ a }}%2000000s\"}}') {site}/graphql"]  # fmt: skip
    assert statuses(world, *allowed, *denied) == [200] * len(allowed) + [403] * len(denied)
    assert [json.loads(r["body"])["query"][:8] for r in world.seen("request")] == ["{ viewer", "mutation"]


@pytest.mark.parametrize("site", SITES.values(), ids=SITES)
def test_an_approver_decides_about_one_request(world, site):
    host = world.host
    set_rules(world, allow=[{"domain": "ok.test", "access": "read"}], ask=[{"domain": "ok.test", "access": "write"}, ADMIN])
    upload = f"head -c 3M /dev/zero | curl -s -m 30 -X POST -T - '{site}/digest?q=private'"
    digest = host.run("head -c 3M /dev/zero | sha256sum").ok().split()[0]
    for command, answer, said in ((upload, "deny", "was denied"), (upload, "approve", digest),
                                  (f"curl -s {site}/admin", "approve --for 1m", "hello")):  # fmt: skip
        before = arrived(world)
        job = host.spawn(host.door("shell", command))
        question = await_question(host)
        assert (question["kind"], question["program"]) == ("request", "/usr/bin/curl") and arrived(world) == before
        assert question["subject"] in (f"POST {site}/digest?q=private", f"GET {site}/admin")
        host.run(f"paddock {answer} {question['id']}").ok()
        assert said in job.result().ok()
    assert statuses(world, f"{site}/admin", f"{site}/admin?{'a' * 600}") == [200, 403]
    host.run(f"paddock revoke {question['id']}").ok()
    assert len(arrived(world)) == 3 and "private" not in json.dumps(host.records("approval"))


def test_an_ask_about_a_whole_host_waits_before_the_connection(world):
    set_rules(world, ask=["ok.test"], deny=[ADMIN])
    job = world.host.spawn(world.host.door("shell", "curl -s ok.test/a ok.test/admin"))
    question = await_question(world.host)
    assert (question["kind"], world.seen("connection")) == ("host", [])
    world.host.run(["paddock", "approve", question["id"]]).ok()
    assert job.result().stdout.startswith("hello\npaddock: GET ok.test:80/admin is denied")
    world.host.run(["paddock", "revoke", question["id"]]).ok()


@pytest.mark.parametrize("site, route", [("http://b.ok.test", "proxy"), ("http://b.ok.test", "transparent"),
                                         ("https://ok.test", "proxy"), (HTTP2, "proxy")])  # fmt: skip
def test_response_headers_are_stripped(world, site, route):
    command = f"curl -si {ROUTES[route]} {site}/cookie"
    set_rules(world, "ok.test", "b.ok.test", deny=[ADMIN])
    assert "set-cookie: a=b" in world.host.shell(command).ok().lower()
    set_rules(world, "ok.test", "b.ok.test", deny=[ADMIN], stripResponseHeaders=["Set_Cookie"])
    head = world.host.shell(command).ok().lower()
    assert "set-cookie" not in head and "x-other: kept" in head


def test_a_flood_of_requests_is_folded_and_counted(world):
    set_rules(world, "ok.test", deny=[ADMIN])
    world.host.shell("curl -s -d 123 'https://ok.test/a/[1-1500]' https://ok.test/admin > /dev/null").ok()

    def total(name):
        return sum(int(r[f"PADDOCK_{name}"]) for r in world.host.records("request", verdict="allow"))

    wait_for(lambda: total("COUNT") == 1500, "all to be counted")
    assert total("BYTES_OUT") == 4500 and len(world.host.records("request")) < 1400
    world.host.record("request", verdict="deny", path="/admin")
    world.host.run("paddock stop agent").ok()


def test_rules_hold_under_paddock_run(world):
    set_rules(world, "ok.test", deny=[ADMIN], ask=[{"domain": "ok.test", "path": "/asked"}])
    curl = "mkdir -p ~/project; cd ~/project; paddock run -- curl -s https://ok.test/{a,admin,asked}"
    said = world.host.run(curl, user="person").ok()
    assert "hello" in said and "Only for people" in said and "cannot be asked for" in said
    assert arrived(world) == ["GET /a"]
