"""Every policy example is taken from its page, installed beside the shipped policy, and does what
the page says. The examples' host names lead to the test's own servers."""

import base64
import json
import re

import pytest
from files_support import HOME, outside, succeeding
from throwaway.namespaces import CHECKOUT
from throwaway import wait_for
from world import CA, FOLDER, World

KEYS = re.findall(r"^\| `([\w.]+)`", (CHECKOUT / "docs/policy-keys.md").read_text(), re.M)
NAMES = "|".join({part for key in KEYS for part in key.split(".")} | {"profiles"})
IS_POLICY = re.compile(rf'^[\s{{]*("({NAMES})"\s*:|({NAMES})(\.\w+)*\s*[=:]\s*([\[({{"\d]|true|false))', re.M)
PAGES = ["README.md", "docs/*.md", "packaging/man/*", "managed/reference/*.in", "packaging/examples/*"]
AGENTS = {"claude-code": "api.anthropic.com", "codex": "api.openai.com"}
SECRET = "tok_Real-4fJ9xQ2m7Lp0sVb8Zr1Kd"


def blocks(path):
    text = path.read_text()
    if path.suffix == ".md":
        fenced = re.findall(r"^ *```(\w*)\n(.*?)^ *```", text, re.M | re.S)
        return [body for language, body in fenced if language not in ("python", "yaml")]
    if path.parent.name == "examples":
        return [text]
    found = re.findall(r"^\.(?:EX|nf)\n(.*?)^\.(?:EE|fi)", text, re.M | re.S)
    return [body.replace(r"\(ti", "~").replace(r"\-", "-") for body in found]


EXAMPLES = {
    f"{path.relative_to(CHECKOUT)}#{number}": text
    for pattern in PAGES
    for path in sorted(CHECKOUT.glob(pattern))
    if path.name != "guide.md"  # test_tutorial.py runs all of that page
    for number, text in enumerate(filter(IS_POLICY.search, blocks(path)), 1)
}
TESTED = set()


def examples(*names):
    TESTED.update(names)
    return pytest.mark.parametrize("example", names, indirect=True)


@pytest.fixture(scope="module")
def shared_world(module_host):
    for account in ("e2e", "claude", "codex"):
        module_host.add_account(account)
    module_host.run("install -d -o agent /srv/build /srv/other").ok()
    outside(module_host, "mkdir -p ~/.claude ~/notes/public deploy/a && touch .env plain deploy/a/{x.yaml,x.txt} "
                         "~/notes/{diary,public/page}")  # fmt: skip
    return World(module_host, ["git.example.com", "api.example.com", "packages.example.com", *AGENTS.values()])


@pytest.fixture
def example(request, shared_world):
    """Installs the example as the only drop-in, and gives its text."""
    host, text = shared_world.host, EXAMPLES[request.param]
    host.run(f"rm -f /etc/paddock/policy.d/* {HOME}/.claude/settings.json").ok()
    if request.param != "docs/tools.md#3":
        host.policy(text, "example.json" if text.startswith("{") else "example.conf")
    warnings = json.loads(host.run("paddock check --json").ok())["warnings"]
    expected = ("only files that exist", "hands over a shell", "git would obey them outside")
    assert all(any(text in warning for text in expected) for warning in warnings), warnings
    shared_world.mark()
    return text


@pytest.fixture
def host(shared_world):
    return shared_world.host


def fetch(*urls):
    return [f"curl -fsk -m 10 {url}" for url in urls]


def assert_only(host, working, failing):
    assert succeeding(host, [*working, *failing]) == working


def trust_the_world(host):
    host.policy(json.dumps({"sandbox": {"network": {"tlsTerminate": {"extraCaCertPaths": [CA]}}}}), "ca.json")


def assert_the_usual_rules(host, hidden):
    assert_only(
        host,
        ["touch /srv/build/x notes", "cat plain", *fetch("http://git.example.com", "https://a.pkg.example.com")],
        ["touch /srv/other/x", "touch ~/.bashrc", f"cat {hidden}",
         *fetch("http://a.pkg.example.com", "https://pkg.example.com", "https://other.example.com")],
    )  # fmt: skip


def test_every_example_has_a_test():
    assert set(EXAMPLES) == TESTED


@examples("README.md#1")
def test_the_readme(host, example):
    assert_the_usual_rules(host, ".env")


@pytest.fixture
def tokens(host):
    host.write("/etc/paddock/git-token", SECRET, mode=0o600)
    host.write("/etc/paddock/api-key", SECRET[::-1], mode=0o600)


@examples("docs/tutorial.md#1")
def test_the_tutorials_policy(tokens, host, example):
    """test_tutorial.py pushes with the token."""
    trust_the_world(host)
    assert_only(
        host,
        ["cat plain", f'test "${{GIT_TOKEN:?}}" != {SECRET}', *fetch("https://packages.example.com", "-d x https://api.example.com/v1/messages")],
        ["cat .env", *fetch("https://git.example.com", "https://api.example.com/v1/messages", "https://other.example.com")],
    )


@examples("docs/requests.md#1")
def test_the_rules_on_requests(host, example):
    trust_the_world(host)
    api, git = "https://api.example.com/v1", "https://git.example.com"
    assert_only(
        host,
        fetch("https://packages.example.com/a", f"-d x {api}/messages", f"{api}/deploy", f"{git}/team/app.git/info/refs"),
        fetch("-X PUT https://packages.example.com/a", f"{api}/files", "https://api.example.com/v2", f"{git}/other/app.git/info/refs"),
    )
    assert "needs approval" in host.run(f"paddock why --account agent request POST {api}/deploy").stdout
    questions = re.findall(r"^paddock why .*", (CHECKOUT / "docs/requests.md").read_text(), re.M)
    answers = [host.run(question).stdout.splitlines()[0].split(": ")[::2] for question in questions]
    assert answers == [["denied", "no uploads"], ["denied", "no rule allows a push to this ref"]]
    host.run(f"paddock why --account agent push {git}/team/app.git refs/heads/agent/fix").ok()


@examples("docs/policy.md#1", "managed/reference/paddock.conf.5.in#1")
def test_the_whole_policies(host, example):
    assert_the_usual_rules(host, ".env" if ".env" in example else "~/notes/diary")
    assert host.shell("echo ${DEPLOY_TOKEN-gone} $KEPT", env={"DEPLOY_TOKEN": SECRET, "KEPT": "1"}).ok() == "gone 1\n"
    nested = [host.shell("unshare -U true; echo $?", account).ok() for account in ("e2e", "agent")]
    assert nested == ["0\n", "1\n"]
    own = {"network": {"allowedDomains": ["other.example.com"]}, "filesystem": {"allowWrite": ["/srv/other"]}}
    host.write(f"{HOME}/.claude/settings.json", json.dumps({"sandbox": own}), user="agent")
    assert_only(host, fetch("https://other.example.com"), ["touch /srv/other/x"])
    for contact in re.findall(r'contact = "(.*)"', example):
        assert contact in host.shell("paddock why write /srv/other").stdout


@examples("docs/files.md#1")
def test_the_file_rules(host, example):
    assert_only(
        host,
        ["touch plain /srv/build/x deploy/a/x.txt", "cat deploy/a/x.yaml ~/notes/public/page"],
        ["touch /srv/other/x", "touch deploy/a/x.yaml", "cat .env", "cat ~/notes/diary"],
    )


@examples("docs/network.md#1")
def test_the_network_rules(shared_world, host, example):
    host.run("ip -n world address replace 192.0.2.10/24 dev inward").ok()
    shared_world.spawn(f"exec python3 -IS -m http.server -d {FOLDER}/files -b 192.0.2.10 5432")
    shared_world.await_port(5432)
    assert_only(
        host,
        fetch("http://git.example.com", "https://a.b.pkg.example.com", "http://192.0.2.10:5432"),
        fetch("https://old.pkg.example.com", "http://a.pkg.example.com", "http://192.0.2.10"),
    )


@examples("docs/network.md#3")
def test_ignored_violations(host, example):
    def note(command, name):
        result = host.shell(f"{command}() {{ curl -fs http://{name}; }}; {command}")
        assert result.returncode == 22
        host.record("egress", host=name, verdict="deny")
        return name in result.stderr

    assert not note("npm", "a.telemetry.example.com")
    assert note("npm", "other.example.com") and note("pip", "b.telemetry.example.com")


@examples("docs/operations.md#3")
def test_excluded_commands(host, example):
    host.write("/usr/local/bin/docker", "#!/bin/sh\ntest -w /srv/other && echo outside || echo inside\n", mode=0o755)
    places = [host.shell(f"docker {words}").ok() for words in ("ps", "compose up", "ps -a", "run x", "ps | cat")]
    assert places == ["outside\n"] * 2 + ["inside\n"] * 3


@examples("docs/secrets.md#1")
def test_masked_credentials(shared_world, host, example):
    trust_the_world(host)
    host.write("/etc/paddock/git-token", SECRET, mode=0o600)
    host.write(f"{FOLDER}/token", SECRET)
    host.write(f"{HOME}/.netrc", f"machine git.example.com login me password {SECRET[::-1]}\n", user="agent")
    seen = host.shell("echo $GIT_TOKEN; cat ~/.netrc; curl -fsn -d $GIT_TOKEN https://git.example.com").ok()
    assert "login me password paddock" in seen and SECRET not in seen and SECRET[::-1] not in seen
    (request,) = shared_world.seen("request")
    assert base64.b64decode(request["authorization"].split()[1]).decode() == f"me:{SECRET[::-1]}"
    assert request["body"] == seen.split()[0]

    host.run(f"rm {HOME}/.netrc; git init -q --bare {FOLDER}/git/r.git").ok()
    host.shell("""cd $(mktemp -d) && git init -q &&
        git -c user.name=t -c user.email=t@example.com commit -q --allow-empty -m pushed &&
        git push -q https://git:$GIT_TOKEN@git.example.com/git/r.git HEAD:refs/heads/main""").ok()
    assert host.run(f"git -C {FOLDER}/git/r.git log --format=%s main").ok() == "pushed\n"
    host.record("credential", credential="GIT_TOKEN", host="git.example.com", port="443")


@examples(*(f"packaging/examples/{name}.conf#1" for name in AGENTS))
def test_the_agents_profiles(shared_world, host, example):
    profile, variable = re.findall(r'name = "(.*)"', example)
    account, api = re.search(r'accounts = \["(.*)"\]', example)[1], AGENTS[profile]
    trust_the_world(host)
    host.write(re.search(r'valueFile = "(.*)"', example)[1], SECRET, mode=0o600)
    path = re.search(r'path = "(.*?)"', example)[1]
    script = f'echo ${variable}; touch ~/state && curl -fs -H "Key: ${variable}" -d ${variable} https://{api}{path}'
    stand_in = host.shell(script, account).ok().split()[0]
    (request,) = shared_world.seen("request")
    assert stand_in != SECRET and (request["key"], request["body"]) == (SECRET, stand_in)
    assert not host.exists(f"/home/{account}/state")
    for refused in ("http://other.example.com", f"-d x https://{api}/v1/files", f"-d x https://{api}/v1/messages/batches",
                    f"-X DELETE https://{api}{path}/1", f"https://{api}{path}/1"):  # fmt: skip
        assert host.shell(f"curl -fs {refused}", account).returncode == 22
    assert len(shared_world.seen("request")) == 1
    assert_only(host, [f'test -z "${variable}"'], fetch(f"https://{api}"))


@examples("docs/tools.md#3")
def test_the_settings_of_a_run(host, example):
    host.run("mkdir -p ~/{exports,private,notes} && touch ~/private/x", user="person").ok()
    host.write("/home/person/notes.json", example, user="person")
    commands = [*fetch("https://api.example.com", "https://other.example.com"), "cat ~/private/x", "touch ~/exports/x"]
    script = "; ".join(f"{command} &> /dev/null && echo yes || echo no" for command in commands)

    def run():
        argv = ["paddock", "run", "--settings", "/home/person/notes.json", "--", "bash", "-c", script]
        result = host.run(argv, user="person", cwd="/home/person/notes")
        return result.ok().split(), "allowWrite" in result.stderr

    assert run() == (["yes", "no", "no", "yes"], False)
    host.policy('sandbox = { filesystem = { allowWrite = ["/srv/build"]; }; };', "own.conf")
    assert run() == (["yes", "no", "no", "no"], True)
    host.policy('unlock = { user = ["sandbox.filesystem.allowWrite"]; };', "unlock.conf")
    assert run() == (["yes", "no", "no", "yes"], False)


@examples("docs/tools.md#1")
def test_the_variables(host, example):
    assert host.shell("printenv GIT_AUTHOR_NAME UV_CACHE_DIR").ok() == f"Build agent\n{HOME}/work/.cache/uv\n"


@examples("docs/tools.md#2")
def test_the_policy_for_containers(host, example):
    """test_nested.py runs podman under it."""
    assert host.shell("unshare -Ur printenv CONTAINERS_CONF").ok() == "/etc/containers/sandboxed.conf\n"


@examples("docs/network.md#2")
def test_a_published_port(host, example):
    server = host.spawn(host.door("shell", "python3 -m http.server -b 127.0.0.1 5173 2> /dev/null"), cwd=HOME)
    wait_for(lambda: host.run("curl -fs localhost:15173").returncode == 0, "the published port")
    server.kill()


@examples("docs/secrets.md#2")
def test_an_ssh_key(host, example):
    host.run("""cd /etc/paddock; ssh-keygen -qt ed25519 -N '' -C deploy -f deploy-key
        sed 's/^\\*/git.example.com/' /etc/ssh/ssh_known_hosts > known_hosts""").ok()
    assert host.shell("ssh-add -L").ok() == host.read("/etc/paddock/deploy-key.pub")


@examples("docs/policy.md#2")
def test_expectations(host, example):
    assert "It meets its 4 expectations" in host.run("paddock check").ok()
    host.policy('sandbox = { network = { allowedDomains = ["*"]; }; };', "wide.conf")
    assert "expected to deny agent" in host.run("paddock check").stderr


@examples("docs/operations.md#1")
def test_limits(host, example):
    """tests/guests/test_limits.py has a host that can enforce them."""
    settings = json.loads(host.run("paddock show --json --account agent").ok())["settings"]
    assert settings["limits"] == {"memory": "4G", "cpu": "200%", "processes": 2048}
    assert "systemd does not run" in host.shell("true").stderr and host.shell("true", "e2e").returncode == 0


@examples("docs/tasks.md#1")
def test_the_limits_of_tasks(host, example):
    """tests/guests has hosts with loop devices."""
    settings = json.loads(host.run("paddock show --json --account agent").ok())["settings"]
    assert (settings["limits"], settings["tasks"]) == ({"disk": "20G"}, {"max": 64, "keep": "14d"})


@examples("docs/operations.md#2")
def test_approvers(host, example):
    host.run("groupadd --force oncall && gpasswd --add person oncall").ok()
    host.mark()
    process = host.spawn(host.door("shell", "git push --help > /dev/null 2>&1; true"), cwd=HOME)
    host.run(["paddock", "approve", host.record("approval")["PADDOCK_APPROVAL_ID"]], user="person").ok()
    assert process.wait(20) == 0 and "onApproval was not run" not in host.output()


def test_settings_that_are_named_in_running_text_are_valid(host):
    pages = [path for pattern in PAGES[:2] for path in CHECKOUT.glob(pattern)]
    found = {pair for path in pages for pair in re.findall(r"`([\w.]+) = ([^`]+?);?`", path.read_text())}
    assert len(found) > 10
    for name, value in sorted(found):
        key = next((key for key in KEYS if f".{key}".endswith(f".{name}")), name)
        if key in KEYS or re.fullmatch(NAMES, name.split(".")[0]):
            *groups, last = key.split(".")
            text = "".join(f"{group} = {{ " for group in groups) + f"{last} = {value};" + " };" * len(groups)
            host.write("/tmp/inline.conf", text)
            host.run("paddock check /tmp/inline.conf --as inline.conf").ok()
