"""What the policy takes away is gone for running jobs too, whatever the account's files say."""

import json
import random

import pytest
from files_support import HOME, WORK, Running, make_repository, outside, set_policy, succeeding
from throwaway import wait_for
from world import CA

pytestmark = pytest.mark.promise

PROJECT, REAL = f"{WORK}/project", "tok_Real-4fJ9xQ2m7Lp0sVb8Zr1Kd"
FILES = {"user": f"{HOME}/.claude/settings.json", "project": f"{PROJECT}/.claude/settings.json",
         "local": f"{PROJECT}/.claude/settings.local.json"}  # fmt: skip
BROKEN = ["<<<<<<< HEAD\n{}\n=======\n", '{"sandbox": ', "[1]", '{"sandbox": {"filesystem": 3}}']
SEND = f'curl -fsS -m 5 --cacert <(cat {CA} $SSL_CERT_FILE) -H "Key: $TOKEN" https://ok.test/'
TOKEN = {"name": "TOKEN", "mode": "mask", "injectHosts": ["ok.test"], "valueFile": "/etc/paddock/token"}


@pytest.fixture
def job_with_token(world):
    host = world.host
    host.run("paddock stop agent").ok()
    host.write(TOKEN["valueFile"], REAL, mode=0o600)
    world.policy("ok.test", top={"sandbox": {"credentials": {"envVars": [TOKEN]}}},
                 tlsTerminate={"extraCaCertPaths": [CA]})  # fmt: skip
    host.write(FILES["project"], "{}", user="agent")
    job = Running(host, cwd=PROJECT)
    assert job.can(SEND) and world.seen("request")[-1]["key"] == REAL
    yield job
    host.run(["rm", "-f", *FILES.values()]).ok()
    host.run("paddock stop agent; paddock enroll agent").ok()


@pytest.mark.parametrize("scope", FILES)
def test_a_merge_marker_keeps_no_host_or_token_alive(world, job_with_token, scope):
    world.host.write(FILES[scope], BROKEN[0], user="agent")
    job_with_token.outlast_a_check()
    assert job_with_token.can(SEND)
    world.policy("ok.test")
    job_with_token.outlast_a_check()
    assert job_with_token.can(SEND) and world.seen("request")[-1]["key"] != REAL
    world.policy()
    job_with_token.is_cut_off_from(SEND)


def test_a_released_account_loses_the_network(world, job_with_token):
    world.host.run("paddock release agent").ok()
    job_with_token.is_cut_off_from(SEND)
    world.host.run("paddock enroll agent").ok()
    wait_for(lambda: job_with_token.can(SEND), "the network to come back")


def test_a_broken_file_keeps_its_own_denies(world, job_with_token):
    deny = {"sandbox": {"network": {"deniedDomains": ["ok.test"]}}}
    world.host.write(FILES["project"], json.dumps(deny), user="agent")
    job_with_token.is_cut_off_from(SEND)
    world.host.write(FILES["project"], BROKEN[0], user="agent")
    world.policy("ok.test", "other.test")
    job_with_token.outlast_a_check()
    assert not job_with_token.can(SEND)
    world.host.write(FILES["project"], "{}", user="agent")
    wait_for(lambda: job_with_token.can(SEND), "the deny to go")


@pytest.mark.parametrize("seed", range(6))
def test_no_file_of_the_accounts_keeps_a_revoked_path(host, seed):
    generator = random.Random(seed)
    names = ["a", "b", "c", "d"]
    host.run("install -d -o agent " + " ".join(f"/srv/{n}" for n in names)).ok()
    outside(host, f"mkdir {PROJECT}; echo x | tee ~/{{a,b,c,d}}.txt")
    writes = [f"/srv/{n}" for n in names]
    set_policy(host, filesystem={"allowWrite": writes[:2]}, unlock={"user": ["*"], "project": ["*"]})
    wish = json.dumps({"sandbox": {"filesystem": {
        "allowWrite": writes, "allowRead": [f"~/{n}.txt" for n in names]}}})  # fmt: skip
    for path in FILES.values():
        host.write(path, wish)
    job = Running(host, cwd=PROJECT)
    assert job.can("touch /srv/a/x /srv/b/x && cat ~/[abcd].txt")
    for path in FILES.values():
        host.write(path, generator.choice([wish, *BROKEN]))
    kept, hidden = generator.choice(writes[:2]), generator.sample(names, 2)
    set_policy(host, filesystem={"allowWrite": [kept], "denyRead": [f"~/{n}.txt" for n in hidden]})
    job.is_cut_off_from(f"cat ~/{hidden[0]}.txt")
    assert [path for path in writes if job.can(f"touch {path}/x")] == [kept]
    assert {n for n in names if not job.can(f"cat ~/{n}.txt")} == set(hidden)


def test_a_narrower_policy_ends_only_those_that_hold_what_it_denies(host):
    outside(host, "mkdir ~/notes ~/out ~/kept; echo x | tee ~/notes/a ~/out/a")
    set_policy(host, filesystem={"allowWrite": ["~/out", "~/kept"]})
    holders = [Running(host, cwd=f"{HOME}/notes"), Running(host), Running(host, "su-shell")]
    bystander = Running(host)
    for job, line in zip([*holders[1:], bystander], ["7< ~/notes/a", "7>> ~/out/a", "7< ~/out/a"]):
        job.process.stdin.write(f"exec {line}\n")
        assert job.can("cat ~/notes/a && touch ~/out/b")
    set_policy(host, filesystem={"allowWrite": ["~/kept"], "denyRead": ["~/notes"]})
    assert all(job.process.wait(10) != 0 for job in holders)
    assert "now denies" in host.record("killed", account="agent")["PADDOCK_REASON"]
    assert not bystander.can("cat ~/notes/a") and not bystander.can("touch ~/out/b")
    assert bystander.can("cat ~/out/a && touch ~/kept/a a")


def test_a_wider_policy_disturbs_nothing(host):
    make_repository(host, PROJECT)
    set_policy(host, filesystem={"denyRead": [".env"], "denyWrite": ["out"]})
    job = Running(host, cwd=PROJECT)
    set_policy(host, filesystem={"denyWrite": ["out"], "allowWrite": ["/srv"]})
    job.outlast_a_check()
    assert job.can("touch a && git add a") and host.records("killed") == []


@pytest.mark.parametrize("freedom", [{"filesystem": {"disabled": True}}, {"privateHome": True},
                                     {"sandbox": {"allowNestedUserNamespaces": True}}])  # fmt: skip
def test_a_freedom_that_no_mount_takes_back_ends_the_job(host, freedom):
    if host.task and freedom.get("filesystem", {}).get("disabled"):
        pytest.skip("filesystem.disabled refuses a task")
    set_policy(host, **freedom)
    job = Running(host)
    set_policy(host)
    assert job.process.wait(10) != 0
    assert "only a new command" in host.record("killed", count="1")["PADDOCK_REASON"]
    assert succeeding(host, ["touch a"]) == ["touch a"]


def test_a_nested_sandbox_ends_when_the_policy_narrows(host):
    nested = {"allowNestedUserNamespaces": True}
    set_policy(host, sandbox=nested)
    job, parent = host.spawn(host.door("shell", "unshare -Urm cat"), cwd=WORK), Running(host)
    parent.outlast_a_check()
    set_policy(host, sandbox=nested, filesystem={"allowWrite": ["/srv"]})
    parent.outlast_a_check()
    assert job.poll() is None
    set_policy(host, sandbox=nested, filesystem={"denyRead": ["~/notes"]})
    assert job.wait(10) != 0 and parent.can("touch a")
    assert "nested" in host.record("killed")["PADDOCK_REASON"]
