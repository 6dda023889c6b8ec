"""Requests and pushes can be explained, tested, learnt, replayed, approved and audited, as hosts can."""

import json

import pytest
from collected_support import DIRECTORY, Writer, audit
from ocsf_support import faults, needs_schema
from throwaway import wait_for
from world import CA, FOLDER

COPY = "/srv/copy"
API = {"domain": "ok.test", "path": "/v1"}
GIT = {"repository": "git.ok.test/git/app", "push": ["refs/heads/agent/**"], "ask": ["refs/heads/release"]}
REMOTE = "https://git:secret@git.ok.test/git/app.git"
COMMIT = "cd $(mktemp -d) && git init -q && git -c user.name=t -c user.email=t@example.com commit -q --allow-empty -m one"
PREFIX = "sandbox.network."


def rules(world, *allowed, top=None, **network):
    world.policy(*allowed, top=top, tlsTerminate={"extraCaCertPaths": [CA]}, **network)


@pytest.fixture
def world(shared_world):
    host = shared_world.host
    host.run(f"""paddock stop agent; rm -rf /etc/paddock/policy.d/* {FOLDER}/git {DIRECTORY}
        git init -q --bare {FOLDER}/git/app.git; printf secret > {FOLDER}/token""").ok()
    shared_world.since = f"--since=@{host.run('sleep 1; date +%s').ok().strip()}"
    shared_world.mark()
    return shared_world


def copy(host, top=None, **network):
    """A policy that is not installed."""
    host.run(f"rm -rf {COPY}; mkdir -p {COPY}/policy.d; cp /etc/paddock/policy.conf {COPY}").ok()
    host.write(f"{COPY}/policy.d/site.json", json.dumps({**(top or {}), "sandbox": {**(top or {}).get("sandbox", {}), "network": network}}))
    return f"--root={COPY}"


def why(host, *words):
    return host.run(["paddock", "why", "--account=agent", *words])


def statuses(host, *requests):
    """Each request is a method and a URL."""
    script = "; ".join(f"curl -s -o /dev/null -w '%{{http_code}} ' -X {request}" for request in requests)
    return [int(status) for status in host.shell(f"{script}; true").ok().split()]


def await_records(host, event, count):
    wait_for(lambda: len(host.records(event)) >= count, f"{count} {event} records")


QUESTIONS = {
    "request GET https://ok.test/v1/models": (True, "allow"),
    "request post https://OK.test:443/v1/messages?x=1": (True, "allow"),
    "request POST https://ok.test/v1/files": (False, "deny"),
    "request GET https://ok.test/v2": (False, "allow"),
    "request GET https://no.test/v1": (False, "allowedDomains"),
    "push https://git.ok.test/git/app.git refs/heads/agent/fix": (True, "git"),
    "push https://git.ok.test/git/app.git refs/heads/main": (False, "git"),
    "push https://git.ok.test/git/app.git refs/heads/release": (False, "git"),
    "push https://git.ok.test/git/other.git refs/heads/agent/fix": (False, "git"),
}
NETWORK = {"allow": [API], "deny": [{"domain": "ok.test", "path": "/v1/files", "reason": "no uploads"}], "git": [GIT]}


def test_why_gives_one_answer_inside_outside_and_for_a_copy(world):
    host = world.host
    rules(world, **NETWORK)
    root = copy(host, **NETWORK)
    for question, (allowed, key) in QUESTIONS.items():
        words = ["--json", *question.split()]
        for result in (why(host, *words), why(host, root, *words), host.shell(f"paddock why --json {question}")):
            verdict = json.loads(result.stdout)
            assert (verdict["allowed"], verdict["key"], result.returncode) == (allowed, PREFIX + key, int(not allowed)), question
    assert why(host, "request", "POST", "https://ok.test/v1/files").stdout.startswith(
        "denied: request POST https://ok.test/v1/files: no uploads\n  rule: sandbox.network.deny ok.test/v1/files (/etc/"
    )


@pytest.mark.parametrize("words", ["request GET", "request GET ok.test/v1", "push https://ok.test/r main", "connect ok.test:443 more"])
def test_why_refuses_a_malformed_question(module_host, words):
    result = why(module_host, *words.split())
    assert (result.returncode, result.stdout) == (2, "")


def test_expectations_take_the_same_words(module_host):
    def check(turn):
        lists = {name: [q for q, (allowed, _) in QUESTIONS.items() if allowed == (wanted != turn)]
                 for name, wanted in (("allow", True), ("deny", False))}  # fmt: skip
        return module_host.run(["paddock", "check", copy(module_host, {"expect": [{"account": "agent", **lists}]}, **NETWORK)])

    assert f"meets its {len(QUESTIONS)} expectations" in check(False).ok()
    wrong = check(True)
    assert wrong.returncode == 1 and wrong.stderr.count("expected to ") == len(QUESTIONS)


def test_why_last_names_the_request(world):
    rules(world, **NETWORK)
    assert statuses(world.host, "POST https://ok.test/v1/files?key=1", "POST https://ok.test/v1/messages") == [403, 200]
    listed = why(world.host, "--last").ok()
    assert " POST ok.test:443/v1/files: no uploads\n  rule: sandbox.network.deny" in listed and "messages" not in listed


def test_an_approver_reads_the_request_and_why_knows_the_standing_yes(world):
    host, url = world.host, "https://ok.test/v1/deploy"
    rules(world, allow=[API], ask=[{"domain": "ok.test", "path": "/v1/deploy"}])
    assert "needs approval" in why(host, "request", "POST", url).stdout
    asking = host.spawn(host.door("shell", f"curl -fs -X POST {url}"), cwd="/")
    asked = host.record("approval", verdict="asked")["PADDOCK_APPROVAL_ID"]
    lines = host.run("paddock approvals").ok().splitlines()
    assert lines[0].startswith(f"{asked}  agent, request, ")
    assert lines[1:] == [f"    POST {url}", "      port 443, by /usr/bin/curl"]
    host.run(["paddock", "approve", asked, "--for=1h"]).ok()
    assert asking.wait(20) == 0
    assert f"as {asked}" in why(host, "request", "post", "https://OK.test:443/v1/deploy").ok()
    assert [why(host, "request", *words).returncode for words in (("PUT", url), ("POST", f"{url}/all"))] == [1, 1]
    host.run(["paddock", "revoke", asked]).ok()
    assert why(host, "request", "POST", url).returncode == 1
    await_records(host, "request", 1)
    assert replay(world, allow=[API], ask=[{"domain": "ok.test", "path": "/v1/deploy"}]) == []
    assert replay(world, allow=[API], deny=[{"domain": "ok.test", "path": "/v1/deploy"}]) == [("request", f"POST {url}", "deny")]


def replay(world, **network):
    report = json.loads(world.host.run(["paddock", "check", copy(world.host, **network), "--replay", "--json", world.since]).ok())
    return [(one["action"], one["target"], one["now"]) for one in report["replay"]["differences"]]


def test_a_replay_lists_the_requests_and_pushes_that_would_change(world):
    host, url = world.host, "https://git.ok.test/git/app.git"
    graphql = {"domain": "ok.test", "path": "/graphql", "mutations": ["addComment"]}
    network = {**NETWORK, "allow": [API, graphql], "git": [{**GIT, "delete": True}]}
    rules(world, **network)
    query = """POST -H 'Content-Type: application/json' -d '{"query": "{ me }"}' https://ok.test/graphql"""
    assert statuses(host, "GET https://ok.test/v1/a", "PUT http://ok.test/v1/files", query, "GET --path-as-is https://ok.test/v1/../x") == [200, 403, 200, 403]
    host.shell(f"""{COMMIT} && git push -q {REMOTE} HEAD:refs/heads/agent/a && git push -q {REMOTE} :refs/heads/agent/a &&
        ! git push -q {REMOTE} HEAD:refs/heads/main HEAD:refs/heads/agent/b""").ok()
    await_records(host, "push", 4)
    assert replay(world, **network) == []
    assert replay(world, **{**network, "git": [GIT]}) == [("push", f"{url} refs/heads/agent/a", "deny")]
    assert replay(world, allow=[{**API, "methods": ["PUT"]}, graphql], git=[{**GIT, "push": ["refs/heads/**"], "delete": True}]) == [
        ("request", "GET https://ok.test/v1/a", "deny"), ("request", "PUT http://ok.test/v1/files", "allow"),
        ("push", f"{url} refs/heads/main", "allow"),
    ]  # fmt: skip


def suggest(host, *options):
    return json.loads(host.run(["paddock", "suggest", "--account=agent", "--json", *options]).ok())


def values(entries):
    return [entry["value"] for entry in entries]


def test_learnt_requests_become_a_few_rules_that_allow_them(world):
    host = world.host
    start = {"allow": [{"domain": "ok.test", "path": "/ping"}], "deny": [{"domain": "ok.test", "path": "/admin"}]}
    job = [*(f"GET https://ok.test/simple/{name}/" for name in ("one", "two", "three")), "GET https://ok.test/api/v1/models",
           "POST https://ok.test/api/v1/messages", *(f"PUT https://ok.test/blobs/{n}f3a" for n in range(3))]  # fmt: skip
    clone = "git ls-remote https://ok.test/git/app.git"
    rules(world, top={"learn": True}, **start)
    assert statuses(host, *job, "GET https://ok.test/admin") == [200] * len(job) + [403]
    host.shell(clone).ok()
    await_records(host, "request", len(job) + 2)
    found = suggest(host, world.since)
    assert {entry["value"]: entry["count"] for entry in found["allow"]} == {
        "ok.test:443 POST /api/v1/messages": 1, "ok.test:443 PUT /blobs": 3,
        "ok.test:443 read /api/v1/models": 1, "ok.test:443 read /simple": 3,
    }  # fmt: skip
    assert (values(found["git"]), found["allowedDomains"]) == (["ok.test:443/git/app.git"], [])
    assert [(entry["value"], entry["reason"]) for entry in found["declined"]] == [("GET https://ok.test/admin", "the policy denies it")]

    rules(world, **start)
    host.policy(found["dropIn"], "suggested.conf")
    assert json.loads(host.run("paddock check --json").ok())["warnings"] == []
    assert statuses(host, *job, "GET https://ok.test/simple/four") == [200] * (len(job) + 1)
    host.shell(clone).ok()
    assert statuses(host, "POST https://ok.test/simple/one", "POST https://ok.test/api/v1/files", "GET https://ok.test/blobs/1") == [403] * 3


def recorded(host, *requests):
    """Gives the options that read these as the record. Each is a method, a path and more fields."""
    writer = Writer("one")
    for method, path, more in requests:
        fields = {"account": "agent", "host": "ok.test", "port": "443", "method": method, "path": path,
                  "verdict": "deny", "key": PREFIX + "allow", "rule": "unlisted", **more}  # fmt: skip
        writer.add(1, "request", **fields)
    host.run(f"rm -rf {DIRECTORY}").ok()
    host.write(f"{DIRECTORY}/one.jsonl", "".join(json.dumps(record) + "\n" for record in writer.records))
    return f"--directory={DIRECTORY}", copy(host, allow=[API, {"domain": "ok.test", "path": "/graphql", "mutations": ["star"]}])


@pytest.mark.parametrize(
    "requests, wanted",
    [
        ([("GET", f"/pkg{n}/x", {}) for n in range(300)], ["read /"]),
        ([("POST", f"/repo/x/n{n}x/comments", {}) for n in range(300)] + [("POST", "/login", {})], ["POST /login", "POST /repo/x"]),
        ([("HEAD", "/", {}), ("GET", "/live", {"status": "101"})], ["GET /live", "read /*"]),
        ([("GET", '/a/"];%0a', {}), ("GET", "/b/*/c", {}), ("GET", '/c/"]};', {}), ("GET", "/%1b[2J", {}), ("GET", "/*", {})], ["read /b", "read /c"]),
        ([("GET", "/**", {}), ("GET", "/x", {"host": "*"}), ('G"ET', "/x", {}), ("GET", "/x", {"key": "sandbox.credentials"})], []),
        ([("POST", "/graphql", {}), ("POST", "/r.git/git-receive-pack", {}), ("POST", "/v1/allowed", {})], []),
    ],
    ids=["many reads", "many writes", "the root and a WebSocket", "hostile names", "no rule's verdict", "not for a path rule"],
)
def test_what_is_suggested_is_short_and_valid(module_host, requests, wanted):
    found = suggest(module_host, *recorded(module_host, *requests))
    assert values(found["allow"]) == [f"ok.test:443 {value}" for value in wanted]
    assert "\x1b" not in found["dropIn"]
    module_host.write(f"{COPY}/policy.d/suggested.conf", found["dropIn"] + "auditExec = true;\n")
    module_host.run(["paddock", "check", f"--root={COPY}"]).ok()


def test_a_suggested_prefix_leaves_out_what_an_approver_denied(module_host):
    denied = {"reason": "approval request 1-a was denied"}
    found = suggest(module_host, *recorded(module_host, ("GET", "/d/one", {}), ("GET", "/d/two", {}), ("GET", "/d/12", denied)))
    module_host.write(f"{COPY}/policy.d/suggested.conf", found["dropIn"])
    answers = [why(module_host, f"--root={COPY}", "request", "GET", f"https://ok.test/d/{name}") for name in ("one", "12")]
    assert [answer.returncode for answer in answers] == [0, 1] and "no rule allows" in answers[1].stdout


@pytest.fixture
def session(world):
    """The id of one that made a request and a push, and was refused one of each."""
    rules(world, **NETWORK)
    world.host.ssh(f"""curl -fs -d 12345 https://ok.test/v1/messages && ! curl -fs https://ok.test/v2 && {COMMIT} &&
        git push -q {REMOTE} HEAD:refs/heads/agent/a && ! git push -q {REMOTE} HEAD:refs/heads/main""").ok()
    await_records(world.host, "push", 2)
    wait_for(lambda: len(world.host.records("egress-close")) == len(world.host.records("egress")), "every close")
    return world.host.record("session-close")["PADDOCK_SESSION"]


def test_the_tree_the_summary_and_the_metrics_have_them(world, session):
    host = world.host
    text = host.run(["paddock", "audit", "--tree", "--session", session]).ok()
    for line in ("request (status 200) POST ok.test:443/v1/messages", "DENIED request GET ok.test:443/v2",
                 "push git.ok.test/git/app.git refs/heads/agent/a", "DENIED push git.ok.test/git/app.git refs/heads/main"):  # fmt: skip
        assert f"> {line}\n" in text
    programs = json.loads(host.run(["paddock", "audit", "--tree", "--json", "--session", session]).ok())["programs"]
    curl = next(program for program in programs if program["exe"] == "/usr/bin/curl")
    assert [{**request, "time": 0} for request in curl["requests"]] == [
        {"time": 0, "count": 1, "connection": curl["connections"][0]["id"], "host": "ok.test", "port": 443,
         "method": "POST", "path": "/v1/messages", "verdict": "allow", "status": 200, "bytes_out": 5}]  # fmt: skip
    pushes = [push for program in programs for push in program["pushes"]]
    commit = host.run(f"git -C {FOLDER}/git/app.git rev-parse agent/a").ok().strip()
    assert [(p["ref"], p["verdict"], p["old"], p["new"]) for p in pushes] == [
        ("refs/heads/agent/a", "allow", "0" * 40, commit), ("refs/heads/main", "deny", "0" * 40, commit)]  # fmt: skip

    counts = {"requests": len(host.records("request", verdict="allow")), "pushes": 1, "denials": 2}
    (account,) = json.loads(host.run(["paddock", "audit", "--summary", "--json", world.since]).ok())["hosts"][0]["accounts"]
    assert {name: account[name] for name in counts} == counts
    assert account["bytes_out"] == sum(int(record["PADDOCK_BYTES_OUT"]) for record in host.records("egress-close"))
    metrics = host.run(["paddock", "metrics", world.since]).ok()
    assert all(f'paddock_recent{{account="agent",kind="{kind}"}} {count}\n' in metrics for kind, count in counts.items())


@needs_schema
def test_real_records_are_valid_http_activity(world, session):
    lines = world.host.run(["paddock", "audit", "--event=request,push", "--format=ocsf", world.since]).ok().splitlines()
    events = [json.loads(line) for line in lines]
    assert len(events) >= 4 and {event["class_uid"] for event in events} == {4002}
    assert [wrong for event in events for wrong in faults(event)] == []


def test_a_denied_request_shows_among_hundreds_and_its_path_stays_text(module_host):
    who = {"account": "agent", "session": "s", "pid": "7", "host": "ok.test", "port": "443", "method": "GET"}
    writer = Writer("one").add(0, "exec", **who, exe="/usr/bin/npm", argv="npm")
    for number in range(100):
        writer.add(1, "request", **who, path=f"/{number}", verdict="allow")
    writer.add(2, "request", **who, path="/\x1b[2J", verdict="deny")
    module_host.run(f"rm -rf {DIRECTORY}").ok()
    module_host.write(f"{DIRECTORY}/one.jsonl", "".join(json.dumps(record) + "\n" for record in writer.records))
    text = audit(module_host, "--tree", "--session=s").ok()
    assert "> DENIED request GET ok.test:443/" in text and "+ 94 more requests" in text and "\x1b" not in text


def warnings(host, top=None, **network):
    return json.loads(host.run(["paddock", "check", "--json", copy(host, top, **network)]).ok())["warnings"]


@pytest.mark.parametrize(
    "entry, network, words",
    [
        ("git.ok.test:22", {"git": [GIT]}, "gets round sandbox.network.git for git.ok.test at "),
        ("*.ok.test:2222", {"git": [GIT]}, "on port 2222 is not read, so it can fetch any repository and push any ref"),
        ("git.ok.test", {"git": [{"repository": "git.ok.test:443/app"}]}, "on port 22 is not read"),
        ("a.ok.test:5432", {"denyWrite": ["*.ok.test/admin"]}, "gets round sandbox.network.denyWrite for *.ok.test"),
        ("ok.test:22", {"allow": [API]}, "so it can do what the rule refuses"),
        ("git.ok.test:443", {"git": [GIT]}, None),
        ("git.ok.test", {"git": [GIT]}, None),
        ("other.ok.test:22", {"git": [GIT]}, None),
        ("ok.test:22", {"allow": ["ok.test"]}, None),
        ("ok.test:8443", {"deny": [{"domain": "ok.test:8443", "path": "/admin"}]}, None),
    ],
)
def test_check_says_when_a_port_gets_round_a_rule(module_host, entry, network, words):
    found = warnings(module_host, allowedDomains=[entry], **network)
    assert [words in warning for warning in found] == ([True] if words else [])


def test_another_accounts_port_gets_round_nothing(module_host):
    def profiles(account):
        return {"profiles": [{"name": "git", "accounts": ["agent"], "sandbox": {"network": {"git": [GIT]}}},
                             {"name": "ssh", "accounts": [account], "sandbox": {"network": {"allowedDomains": ["git.ok.test:22"]}}}]}  # fmt: skip

    assert [len(warnings(module_host, profiles(account))) for account in ("agent", "second")] == [1, 0]


@pytest.mark.parametrize("excluded, count", [("ok.test", 1), ("*.test", 1), ("other.test", 0), ("ok.test:8443", 0)])
def test_check_says_when_a_ruled_host_is_excluded_from_termination(module_host, excluded, count):
    found = warnings(module_host, allow=[{**API, "domain": "ok.test:443"}], tlsTerminate={"excludeDomains": [excluded]})
    assert ["so TLS to it is refused" in warning for warning in found] == [True] * count


@pytest.mark.parametrize(
    "network, is_reachable",
    [
        ({"allow": [API]}, True), ({"allowRead": ["ok.test:443/v1"]}, True), ({"git": [{"repository": "ok.test/app"}]}, True),
        ({"presets": [{"name": "npm", "host": "ok.test"}]}, True), ({"git": [GIT]}, False), ({"deny": [API]}, False),
        ({"allow": [API], "deny": ["ok.test"]}, False),
    ],
)  # fmt: skip
def test_a_host_that_only_rules_allow_can_get_a_credential(module_host, network, is_reachable):
    masked = {"envVars": [{"name": "TOKEN", "mode": "mask", "injectHosts": ["ok.test"]}]}
    found = warnings(module_host, {"sandbox": {"credentials": masked}}, **network)
    assert ["is never sent" in warning for warning in found] == ([] if is_reachable else [True])
