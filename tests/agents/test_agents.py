"""The real Claude Code and Codex, under the example profiles, against mock_api.py.

It also holds the table of keys to the newest srt and Claude Code.

This downloads them from npm, so it is not part of tests/run. They run on a throwaway host, whose
only network is the test's own; the examples' host names are replaced with the mock's.
"""

import json
import re
import shlex
import subprocess
import sys
from pathlib import Path

import pytest

sys.path.insert(0, str(Path(__file__).resolve().parents[1]))

from throwaway import SOURCE, Host  # noqa: E402
from throwaway.host import BUILD  # noqa: E402
from throwaway.namespaces import CACHE  # noqa: E402
from world import CA, FOLDER, OTHER_ADDRESS, World  # noqa: E402

RELEASES = ["@anthropic-ai/claude-code@2.1.358", "@openai/codex@0.177.3", "husky@9", "pnpm@9"]
NEWEST = ["@anthropic-ai/sandbox-runtime@latest", "@anthropic-ai/claude-agent-sdk@latest"]
EXAMPLES = "/usr/share/paddock/examples"
API, PORT = "api.ok.test", 8444
KEY = "dummy-key-for-the-mock-api"
TOOL_CALL = (
    "/bin/echo made > made; /bin/echo key=$ANTHROPIC_API_KEY$CODEX_API_KEY; "
    "/usr/bin/touch /srv/open/outside; curl -sS http://no.test/"
)
AGENTS = {
    "claude-code": ("claude", f"export ANTHROPIC_BASE_URL=https://{API}:{PORT}"),
    "codex": ("codex", f'AGENT_COMMAND+=" --config openai_base_url=https://{API}:{PORT}/v1"'),
}


@pytest.fixture(scope="module")
def programs():
    folder = CACHE / "agents"
    subprocess.run(["npm", "install", "--prefix", folder, *RELEASES, *NEWEST, "--omit=peer"], check=True)
    return folder / "node_modules/.bin"


@pytest.fixture
def host():
    with Host(["nodejs", "ripgrep", "socat"]) as made:
        yield made.provision()


def run_agent(host, programs, example, tool_call, *, edit=":", top=None):
    """Gives what it printed, and the keys that the API got. `edit` changes the unit's variables."""
    account, point_at_mock = AGENTS[example]
    world = World(host)
    host.run(f"""set -e; mkdir -pm 777 /srv/open; cat {FOLDER}/server.{{key,pem}} > /root/mock.pem
        ln -sf {programs}/{account} /usr/local/bin; echo {OTHER_ADDRESS} {API} >> /etc/hosts""").ok()
    host.write(f"/etc/paddock/{example}.key", f"{KEY}\n", mode=0o600)
    profile = host.read(f"{EXAMPLES}/{example}.conf").replace(":443", f":{PORT}")
    host.policy(re.sub(r"api\.\w+\.com", API, profile), f"{example}.conf")
    world.policy(top=top, tlsTerminate={"extraCaCertPaths": [CA]})
    mock = world.spawn(
        f"exec python3 {SOURCE}/tests/agents/mock_api.py {OTHER_ADDRESS} {PORT} /root/mock.pem "
        + shlex.quote(tool_call)
    )
    assert mock.stdout.readline() == "ready\n"

    as_the_unit = f"""set -a; . {EXAMPLES}/{example}.env; {point_at_mock}; {edit}
        exec paddock-sh -lc "$AGENT_COMMAND" """
    said = host.run(as_the_unit, user=account, cwd=f"/home/{account}", timeout=120).ok()
    mock.kill()
    return said, {json.loads(line)["key"] for line in mock.stdout}


@pytest.mark.parametrize("example", AGENTS)
def test_a_tool_call_is_confined_and_recorded(host, programs, example):
    account = AGENTS[example][0]
    host.add_account(account)
    said, keys = run_agent(host, programs, example, TOOL_CALL)

    assert "Read-only file system" in said and not host.exists("/srv/open/outside")
    assert host.read(f"/home/{account}/work/made") == "made\n"
    assert not host.exists(f"/home/{account}/.{account}")
    assert {key.removeprefix("Bearer ") for key in keys} == {KEY} and "key=paddock" in said
    host.record("exec", account=account, argv="/usr/bin/touch /srv/open/outside")
    host.record("egress", account=account, host="no.test", verdict="deny")
    host.record("credential", account=account, host=API)
    assert KEY not in said + json.dumps(host.journal())
    assert not [record["MESSAGE"] for record in host.records("request", verdict="deny")]
    if example == "claude-code":
        assert any("/srv/open" in r["PADDOCK_COMMAND"] for r in host.records("command"))


@pytest.mark.parametrize("top", ["/home/claude/work", "/home/claude/work/clone"])
def test_claude_code_works_in_a_worktree(host, programs, top):
    host.add_account("claude")
    host.write("/etc/gitconfig", "[user]\nname = Agent\nemail = agent@example.com\n")
    host.run(f"git init -q {top}; cd {top}; touch a; git add a; git commit -qm a", user="claude").ok()
    edit = f'AGENT_COMMAND="cd {top} && claude mcp list 2>&1 && $AGENT_COMMAND --worktree w"'
    said, _ = run_agent(host, programs, "claude-code", "touch b && git add b && git commit -qm b && pwd", edit=edit)
    assert f"{top}/.claude/worktrees/w" in said and not re.search("error|fail|warning", said, re.I), said
    assert host.run(f"git -C {top} log --all --format=%s", user="claude").ok().split() in (["b", "a"], ["a", "b"])


def test_a_bash_deny_stops_claude_codes_tool_call(host, programs):
    host.add_account("claude")
    said, _ = run_agent(host, programs, "claude-code", "uname -a", top={"permissions": {"deny": ["Bash(uname *)"]}})
    assert "denied by Bash(uname *)" in said and "Linux" not in said
    assert host.record("refused")["PADDOCK_REASON"].endswith("it wraps: uname -a")


def test_a_rule_on_rm_leaves_claude_codes_other_commands_alone(host, programs):
    host.add_account("claude")
    said, _ = run_agent(host, programs, "claude-code", "uname -a", top={"permissions": {"deny": ["Bash(rm *)"]}})
    assert "GNU/Linux" in said and not host.records("refused"), said
    assert host.shell("rm -f x", "claude").returncode == 125


def test_a_bash_deny_stops_codexs_tool_call(host, programs):
    host.add_account("codex")
    said, _ = run_agent(host, programs, "codex", "uname -a", top={"permissions": {"deny": ["Bash(uname -a*)"]}})
    assert "Operation not permitted" in said and "GNU/Linux" not in said, said
    assert "denied by Bash(uname -a*)" in host.record("refused")["PADDOCK_REASON"]


# Says yes for an hour to the first request, and prints it.
APPROVER = """until paddock approvals --json | grep -q '"id"'; do sleep 0.2; done; paddock approvals --json
    paddock approve --for 1h $(paddock approvals | awk 'NR == 1 { print $1 }') > /dev/null"""


@pytest.mark.parametrize("example", AGENTS)
def test_an_ask_rule_shows_the_approver_the_inner_command(host, programs, example):
    account = AGENTS[example][0]
    host.add_account(account)
    approver = host.spawn(APPROVER)
    said, _ = run_agent(host, programs, example, "uname -a", top={"permissions": {"ask": ["Bash(uname -a*)"]}})
    (request,) = json.loads(approver.result().ok())
    assert (request["subject"], "GNU/Linux" in said) == ("uname -a", True) and len(request["wrapper"]) > len("uname -a")
    assert [r["PADDOCK_SUBJECT"] for r in host.records("approval", verdict="asked")] == ["uname -a"]
    assert "Linux" in host.shell("uname -a", account, cwd=request["cwd"]).ok()


def test_claude_codes_own_sandbox_nests(host, programs):
    host.add_account("claude")
    own = """AGENT_COMMAND=${AGENT_COMMAND/false/true,\\\\\\"failIfUnavailable\\\\\\":true}"""
    said, _ = run_agent(host, programs, "claude-code", "echo ran $SANDBOX_RUNTIME; cat /proc/self/uid_map", edit=own,
                        top={"sandbox": {"allowNestedUserNamespaces": True}})  # fmt: skip
    assert "ran 1" in said and "4294967295" not in said, said


def test_srt_nests(host, programs):
    host.policy("sandbox = { allowNestedUserNamespaces = true; };", "nested.conf")
    said = host.shell(f"{programs}/srt -c 'echo ran; touch made'", cwd="/home/agent/work")
    assert said.stdout == "ran\n" and "Read-only file system" in said.stderr, said


def test_pnpm_and_husky_work_as_shipped(host, programs):
    host.shell(f"""set -e; mkdir package r; echo '{{"name": "p", "version": "1.0.0"}}' > package/package.json
        tar czf p.tgz package; git init -q r""", cwd="/home/agent/work").ok()
    host.shell(f"""set -e; echo {{}} > package.json; {programs}/pnpm add ../p.tgz; {programs}/husky
        echo touch hooked > .husky/pre-commit; git -c user.name=a -c user.email=a@example.com commit --allow-empty -m a
        test -e hooked -a -e node_modules/p/package.json""", cwd="/home/agent/work/r").ok()


LIST_SRT_KEYS = """
import {SandboxRuntimeConfigSchema} from '@anthropic-ai/sandbox-runtime';
(function walk({_def: type}, path) {
  if (type.shape) for (const [name, member] of Object.entries(type.shape())) {
    console.log(`${path}.${name}`);
    walk(member, `${path}.${name}`);
  }
  else if (type.innerType || type.schema || type.type) walk(type.innerType || type.schema || type.type, path);
})(SandboxRuntimeConfigSchema, 'sandbox');
"""


def srt_keys(programs):
    argv = ["node", "--input-type=module", "-e", LIST_SRT_KEYS]
    return subprocess.run(argv, cwd=programs, check=True, capture_output=True, text=True).stdout.split()


def claude_code_keys(programs):
    """From the type of its settings, in which each level is four spaces deeper."""
    text = (programs.parent / "@anthropic-ai/claude-agent-sdk/sdk.d.ts").read_text()
    path = ["sandbox"]
    for indent, name in re.findall(r"^( +)(\w+)\??:", text.rsplit("\n    sandbox?: {", 1)[1].split("\n    };")[0], re.M):
        path[len(indent) // 4 - 1 :] = [name]
        yield ".".join(path)


@pytest.mark.parametrize("keys", [srt_keys, claude_code_keys])
def test_every_key_of_the_newest_release_is_known(programs, keys):
    schema = json.loads(next(BUILD.rglob("policy.schema.json")).read_text())

    def knows(node, names):
        node = next(iter(node.get("anyOf", [])), node)
        node = node.get("items", node)
        if not names or "properties" not in node:
            return True
        return names[0] in node["properties"] and knows(node["properties"][names[0]], names[1:])

    listed = list(keys(programs))
    assert len(listed) > 60 and [key for key in listed if not knows(schema, key.split("."))] == []
