"""Testing a policy before it is live: `expect`, `--root` and `--replay`."""

import json

import pytest
from files_support import HOME, WORK, outside

COPY = "/srv/policy"
RULES = """
sandbox = {
  network = { allowedDomains = ["git.example.com:443", "*.pkg.example.com"]; deniedDomains = ["bad.pkg.example.com"]; };
  filesystem = { allowWrite = ["/srv/build", "~/out/*/logs"]; denyRead = ["**/.env", "~/notes"];
                 allowRead = ["~/notes/public"]; denyWrite = ["~/work/LICENSE"]; };
};
profiles = ( { name = "ml"; groups = ["ml"]; sandbox = { network = { allowedDomains = ["models.example.com"]; }; }; } );
"""


def make_copy(host, **drop_ins):
    """As git checks it out for a user whose umask lets the group write."""
    host.run(f"rm -rf {COPY}; mkdir -p {COPY}/policy.d; cp /usr/share/paddock/policy.conf {COPY}").ok()
    for name, text in drop_ins.items():
        host.write(f"{COPY}/policy.d/{name}.conf", text)
    host.run(f"chown -R daemon {COPY}; chmod -R g+w {COPY}").ok()


@pytest.fixture
def runner(bare_host):
    """A repository's CI: no root, no daemon, no installed policy and no such account."""
    bare_host.run("rm -r /etc/paddock").ok()
    make_copy(bare_host, site=RULES)
    return lambda *words: bare_host.run(["paddock", *words, "--root", COPY], user="nobody")


def test_expectations_pass_and_fail_with_their_cause(bare_host, runner):
    make_copy(bare_host, site=RULES, tests="""expect = (
        { account = "ghost"; allow = ["connect git.example.com:443", "write ~/work/a/b.c", "read /etc/hosts"];
          deny = ["read ~/.aws/credentials", "connect models.example.com:443", "write ~/.bashrc"]; },
        { account = "trainer"; groups = ["ml"]; home = "/srv/t"; allow = ["connect models.example.com:443", "write /srv/t/work/x"]; });""")
    assert runner("check").ok() == f"The policy in {COPY} is valid.\nIt meets its 8 expectations.\n"

    bare_host.write(f"{COPY}/policy.d/wide.conf", 'sandbox = { network = { allowedDomains = ["*.example.com"]; }; };')
    bare_host.write(f"{COPY}/policy.d/narrow.conf", '\nsandbox = { filesystem = { denyRead = ["/etc/hosts"]; }; };')
    result = runner("check", "--json")
    report = json.loads(result.stdout)
    assert (result.returncode, report["valid"], report["expectations"]) == (1, False, 8)
    assert report["errors"] == [
        f'{COPY}/policy.d/tests.conf:2: expected to allow ghost "read /etc/hosts", but it is denied: it is hidden, '
        f'by "/etc/hosts" at {COPY}/policy.d/narrow.conf:2',
        f'{COPY}/policy.d/tests.conf:2: expected to deny ghost "connect models.example.com:443", but it is allowed: '
        f'it is on the allow list, by "*.example.com" at {COPY}/policy.d/wide.conf:1',
    ]
    assert bare_host.run("ls -A /tmp").ok() == ""


@pytest.mark.parametrize("entry, cause", [
    ('{ account = "a"; allow = ["open ~/x"]; }', "is not a question"),
    ('{ account = "a"; deny = ["read .env"]; }', "is not a question"),
    ('{ account = "a"; deny = ["connect a b"]; }', "is not a question"),
    ('{ account = "a"; }', "tests nothing"),
    ('{ account = "../a"; deny = ["read /x"]; }', "plain name"),
    ('{ allow = ["read /x"]; }', "account"),
])  # fmt: skip
def test_an_expectation_that_cannot_be_tested_is_an_error(bare_host, runner, entry, cause):
    make_copy(bare_host, tests=f"expect = ( {entry} );")
    result = runner("check")
    assert result.returncode == 1 and "tests.conf:1: " in result.stderr and cause in result.stderr


def test_a_profile_may_name_any_account(bare_host, runner):
    make_copy(bare_host, odd='profiles = ( { name = "p"; accounts = ["CORP/bot"]; contact = "us"; } );')
    runner("check").ok()


def test_show_and_why_answer_for_an_account_that_does_not_exist(runner):
    def hosts(*options):
        report = json.loads(runner("show", "--json", "--account=ghost", *options).ok())
        return report["settings"]["sandbox"]["network"]["allowedDomains"]

    assert set(hosts("--group=ml")) - set(hosts()) == {"models.example.com"}
    assert "Account: ghost" in runner("show", "--account=ghost").ok()
    assert runner("why", "--account=ghost", "write", "~/work/x").ok().startswith("allowed: write /home/ghost/work/x")
    assert runner("why", "--account=ghost", "--home=/srv/g", "write", "/home/ghost/work/x").returncode == 1
    assert runner("why", "--account=ghost", "write", "~/work/../../../../../../../tmp/../srv/x").stdout.startswith("denied: write /srv/x")
    assert runner("why", "write", "/x").returncode == 2


def test_a_copys_includes_are_its_own(bare_host, runner):
    bare_host.write(f"{COPY}/common/hosts", 'allowedDomains = ["inc.example.com"];')
    for name in ("common/hosts", "./common/hosts", "/etc/paddock/common/hosts"):
        bare_host.write(f"{COPY}/policy.d/inc.conf", f'sandbox = {{ network = {{\n@include "{name}"\n}}; }};')
        runner("why", "--account=ghost", "connect", "inc.example.com:443").ok()
    bare_host.write(f"{COPY}/policy.d/inc.conf", '@include "../policy/common/hosts"')
    assert "no part of the tree" in runner("check").stderr


FILES = ["work/a.c", "work/.env", "work/r/deep/.env", "work/LICENSE", "work/.mcp.json", "work/.claude/settings.json",
         "work/.git/hooks/pre-commit", "work/.git/config", "work/.git/index", "work/r/.git/config", "notes/a",
         "notes/public/a", ".aws/credentials", ".netrc", ".bashrc", ".cache/x", ".cache/huggingface/token", "other",
         "out/a/logs/x", "out/a/x", ".config/git/config"]  # fmt: skip


def test_a_copy_answers_as_the_installed_policy_does(host):
    make_copy(host, site=RULES)
    host.policy(RULES, "site.conf")
    paths = [f"{HOME}/{name}" for name in FILES]
    outside(host, "".join(f"mkdir -p $(dirname {path}); touch {path}\n" for path in paths))
    host.run("install -d -o agent /srv/build /srv/own; install -o agent /dev/null /srv/own/x").ok()
    paths += ["/srv/build/x", "/srv/own/x", "/etc/paddock/policy.conf", "/tmp/x"]
    questions = [f"{action} {path}" for action in ("read", "write") for path in paths]
    questions += [f"connect {name}" for name in ("git.example.com:443", "git.example.com:22", "a.pkg.example.com:1",
                                                 "bad.pkg.example.com:443", "169.254.169.254:80", "localhost:80")]  # fmt: skip

    def answers(option):
        script = "".join(f"paddock why --account agent {option} {q} > /dev/null; echo $?\n" for q in questions)
        return dict(zip(questions, host.run(script, timeout=120).ok().split(), strict=True))

    real = answers("")
    assert answers(f"--root {COPY}") == real and set(real.values()) == {"0", "1"}
    digests = {json.loads(host.run(f"paddock show --json --account agent {o}").ok())["digest"] for o in ("", f"--root {COPY}")}
    assert len(digests) == 1


def test_a_failed_expectation_stops_check_but_no_command(host):
    before = host.shell("paddock show --json").ok()
    host.policy('expect = ( { account = "agent"; deny = ["write ~/work/x"]; } );', "tests.conf")
    assert "expected to deny" in host.run("paddock check").stderr
    assert host.shell("touch x && paddock show --json").ok() == before


def test_replay_names_what_would_be_decided_differently(host):
    kept, dropped, wanted = (f"192.0.2.{n}:{host.serve(address=f'192.0.2.{n}').port}" for n in (1, 2, 3))

    def rules(hosts, write, denied):
        return (f"sandbox = {{ network = {{ allowedDomains = {json.dumps(hosts)}; }}; filesystem = {{ allowWrite = "
                f'{json.dumps(write)}; }}; }}; permissions = {{ deny = ["Bash({denied} *)"]; }};')  # fmt: skip

    old = rules([kept, dropped], ["/home/out"], "uname")
    host.run("install -d -o agent /home/out").ok()
    host.policy(old, "site.conf")
    for target in (kept, dropped, dropped, wanted):
        host.ssh(f"curl -fsS http://{target}/")
    host.ssh("echo x > /home/out/log; echo x > kept").ok()
    host.ssh("date -u").ok()
    assert host.ssh("uname -a").returncode == 125
    host.record("file", path="/home/out/log")
    host.record("refused")

    def differences():
        report = json.loads(host.run(f"paddock check --root {COPY} --replay --since '1h ago' --json").ok())["replay"]
        assert report["examined"] >= 7
        return {(d["account"], d["action"], d["target"], d["was"], d["now"], d["count"]) for d in report["differences"]}

    make_copy(host, site=old)
    assert differences() == set()
    make_copy(host, site=rules([kept, wanted], [], "date"))
    assert differences() == {
        ("agent", "connect", dropped, "allow", "deny", 2), ("agent", "connect", wanted, "deny", "allow", 1),
        ("agent", "write", "/home/out/log", "allow", "deny", 1), ("agent", "run", "date -u", "allow", "deny", 1),
        ("agent", "run", "uname -a", "deny", "allow", 1),
    }  # fmt: skip
    assert f"allow -> deny  agent: connect {dropped} (2)" in host.run(f"paddock check --root {COPY} --replay").ok()
    assert " 0 of 0 " in host.run(f"paddock check --root {COPY} --replay --until '1h ago'").ok()
    assert host.exists(f"{WORK}/kept")
