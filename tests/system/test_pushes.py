"""sandbox.network.git, against git http-backend: by repository and by ref."""

import pytest
from request_support import HTTP2, PACKAGES, await_question, nginx, set_rules, statuses  # noqa: F401
from world import FOLDER

pytestmark = [pytest.mark.promise, PACKAGES, pytest.mark.usefixtures("nginx")]

SITES = ["https://git:word@ok.test", "https://git:word@ok.test:8444", "http://git:word@ok.test"]
TEAM = {"repository": "ok.test/git/team/*", "push": ["refs/heads/agent/**"], "ask": ["refs/tags/v*"]}
GIT = "git -c user.name=t -c user.email=t@example.com"


@pytest.fixture
def world(world):
    world.host.write(f"{FOLDER}/token", "word")
    world.host.run(f"""set -e; rm -rf {FOLDER}/git /tmp/first; git init -q -b main /tmp/first; cd /tmp/first
        {GIT} commit -q --allow-empty -m first
        for name in team/app others/app docs; do git clone -q --bare . {FOLDER}/git/$name.git; done""").ok()  # fmt: skip
    set_rules(world, git=[TEAM, {"repository": "ok.test/git/docs.git"}])
    return world


def refs(world, name="team/app"):
    return world.host.run(["git", "-C", f"{FOLDER}/git/{name}.git", "for-each-ref", "--format=%(refname) %(subject)"]).ok().splitlines()


def in_clone(site, then, size="1K", name="team/app", options=""):
    if site == SITES[1]:  # Debian 12's git can hang after an HTTP/2 upload of unknown length, with no proxy too
        options += " -c http.postBuffer=32m"
    return f"""cd $(mktemp -d) && git clone -q {options} {site}/git/{name}.git . && head -c {size} /dev/urandom > f &&
        git add f && {GIT} commit -qm second && {then}"""


@pytest.mark.parametrize("site", SITES)
@pytest.mark.parametrize("version, size", [(0, "1K"), (2, "20M")])
def test_only_the_listed_refs_can_be_pushed(world, site, version, size):
    pushes = "git push -q origin HEAD:agent/a/b; git fetch -q && echo fetched"
    options = f"-c protocol.version={version}" + " --depth 1" * (version == 0)
    result = world.host.shell(in_clone(site, f"git push origin HEAD:main HEAD:agent/c; {pushes}", size, options=options))
    assert result.stdout == "fetched\n"
    assert "! [remote rejected] HEAD -> main (paddock: no rule allows a push to this ref; rule: ok.test/git/team/*)" in result.stderr
    assert "HEAD -> agent/c (paddock: another ref of this push is refused)" in result.stderr and "fatal" not in result.stderr
    assert refs(world) == ["refs/heads/agent/a/b second", "refs/heads/main first"]
    assert {r.get("git-protocol") for r in world.seen("request") if "upload-pack" in r["path"]} == {"version=2" if version else None}
    allowed = world.host.record("push", verdict="allow", ref="refs/heads/agent/a/b", repository="ok.test/git/team/app.git", old="0" * 40)
    assert allowed["PADDOCK_NEW"] == world.host.run(f"git -C {FOLDER}/git/team/app.git rev-parse agent/a/b").ok().strip()
    assert sorted(r["PADDOCK_REF"] for r in world.host.records("push", verdict="deny")) == ["refs/heads/agent/c", "refs/heads/main"]


@pytest.mark.parametrize("allow", [[], ["ok.test"]])
def test_other_repositories_take_no_push_even_if_the_host_is_allowed(world, allow):
    set_rules(world, "ok.test", git=[TEAM, {"repository": "ok.test/git/docs.git"}], allow=allow)
    script = in_clone(SITES[0], f"""git push origin HEAD:agent/a; git push {SITES[0]}/git/others/app.git HEAD:agent/a
        git ls-remote {SITES[0]}/git/others/app.git main""", name="docs")  # fmt: skip
    result = world.host.shell(script)
    assert "[remote rejected]" in result.stderr and "403" in result.stderr and bool(result.stdout) == bool(allow)
    assert refs(world, "docs") == refs(world, "others/app") == ["refs/heads/main first"]


@pytest.mark.parametrize("may_delete", [False, True])
def test_a_deletion_needs_its_own_permission(world, may_delete):
    set_rules(world, git=[{**TEAM, "delete": may_delete}])
    result = world.host.shell(in_clone(SITES[0], "git push -q origin HEAD:agent/a && git push -q origin :agent/a"))
    assert (result.returncode == 0, "to be deleted" in result.stderr) == (may_delete, not may_delete)
    assert ("refs/heads/agent/a second" in refs(world)) != may_delete


@pytest.mark.parametrize("site", SITES[:2])
@pytest.mark.parametrize("answer", ["approve", "deny"])
def test_an_asked_ref_waits_for_an_approver(world, site, answer):
    job = world.host.spawn(world.host.door("shell", in_clone(site, "git rev-parse HEAD && git push origin HEAD:refs/tags/v1 2>&1", "3M")))
    question, commit = await_question(world.host), job.stdout.readline().strip()
    assert (question["kind"], question["subject"]) == ("push", f"ok.test/git/team/app.git refs/tags/v1 from {'0' * 40} to {commit}")
    assert refs(world) == ["refs/heads/main first"]
    world.host.run(["paddock", answer, question["id"]]).ok()
    said = job.result().stdout
    assert ("refs/tags/v1 second" in refs(world), "[remote rejected]" in said) == (answer == "approve", answer == "deny")


def test_large_files_go_both_ways_but_not_into_a_repository_for_fetching(world):
    add = f"git lfs install --local && git lfs track '*.bin' && echo large > a.bin && git add . && {GIT} commit -qm large"
    again = f"git clone -q -b agent/a {SITES[0]}/git/team/app.git copy && cd copy && git lfs install --local && git lfs pull && cat a.bin"
    assert world.host.shell(in_clone(SITES[0], f"{add} && git push -q origin HEAD:agent/a && {again}")).ok().endswith("large\n")
    uploads = [f"-X PUT -d x https://ok.test/git/{name}.git/info/lfs/objects/abc" for name in ("docs", "team/app")]
    assert statuses(world, *uploads) == [403, 200]


@pytest.mark.parametrize("ref, is_allowed", [("agent/a", True), ("main", False)])
def test_an_http2_push_of_unknown_length_is_checked_too(world, ref, is_allowed):
    line = f"{'0' * 40} {'1' * 40} refs/heads/{ref}"
    said = world.host.shell(f"""{{ printf %s '{len(line) + 4:04x}{line}0000'; head -c 3M /dev/zero; }} |
        curl -s -m 30 -o /dev/null -w %{{http_version}} -X POST -T - {SITES[1]}/git/team/app.git/git-receive-pack""")
    assert said.stdout == "2"
    world.host.record("push", verdict="allow" if is_allowed else "deny", ref=f"refs/heads/{ref}")
    assert len(world.seen("request")) == is_allowed


def test_a_push_that_cannot_be_read_is_refused(world):
    def post(*lines, end="0000", options="", path="git-receive-pack"):
        body = "".join(f"{len(line) + 4:04x}{line}" for line in lines) + end
        return f"-u git:word {options} --data-binary '{body}' https://ok.test/git/team/app.git/{path}"

    good = f"{'0' * 40} {'1' * 40} refs/heads/agent/"
    refused = [post(f"{good}a", options="-H Content-Encoding:gzip"), post(f"{good}../main"), post(f"{good}a", f"{good}a"),
               post("push-cert"), post(f"{good}a", end="0001"), post(f"{good}a", end=""), post(f"{good}a", path="git-receive-pack/"),
               post(f"{'0' * 40} {'1' * 40} refs/heads/main")]  # fmt: skip
    assert statuses(world, *refused) == [403] * len(refused) and not world.seen("request")
    statuses(world, post(f"{good}a"))
    assert len(world.seen("request")) == 1
