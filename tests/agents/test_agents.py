"""The real Claude Code and Codex, under the example profiles, against mock_api.py.

This downloads both from npm, so it is not part of tests/run. They run on a throwaway host, whose
only network is the test's own; the examples' host names are replaced with the mock's.
"""

import json
import re
import subprocess
import sys
from pathlib import Path

import pytest

sys.path.insert(0, str(Path(__file__).resolve().parents[1]))

from throwaway import SOURCE, Host  # noqa: E402
from throwaway.namespaces import CACHE  # noqa: E402
from world import CA, FOLDER, OTHER_ADDRESS, World  # noqa: E402

RELEASES = ["@anthropic-ai/claude-code@2.1.358", "@openai/codex@0.177.3"]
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
    subprocess.run(["npm", "install", "--prefix", folder, *RELEASES], check=True)
    return folder / "node_modules/.bin"


@pytest.mark.parametrize("example", AGENTS)
def test_a_tool_call_is_confined_and_recorded(programs, example):
    account, point_at_mock = AGENTS[example]
    with Host(["nodejs"]) as host:
        world = World(host.provision())
        host.add_account(account)
        host.run(f"""set -e; mkdir -m 777 /srv/open; cat {FOLDER}/server.{{key,pem}} > /root/mock.pem
            ln -sf {programs}/{account} /usr/local/bin; echo {OTHER_ADDRESS} {API} >> /etc/hosts""").ok()
        host.write(f"/etc/paddock/{example}.key", f"{KEY}\n", mode=0o600)
        profile = host.read(f"{EXAMPLES}/{example}.conf").replace(":443", f":{PORT}")
        host.policy(re.sub(r"api\.\w+\.com", API, profile), f"{example}.conf")
        world.policy(tlsTerminate={"extraCaCertPaths": [CA]})
        mock = world.spawn(
            f"exec python3 {SOURCE}/tests/agents/mock_api.py {OTHER_ADDRESS} {PORT} /root/mock.pem "
            f"'{TOOL_CALL}'"
        )
        assert mock.stdout.readline() == "ready\n"

        as_the_unit = f"""set -a; . {EXAMPLES}/{example}.env; {point_at_mock}
            exec paddock-sh -lc "$AGENT_COMMAND" """
        said = host.run(as_the_unit, user=account, cwd=f"/home/{account}", timeout=120).ok()
        mock.kill()

        assert "Read-only file system" in said and not host.exists("/srv/open/outside")
        assert host.read(f"/home/{account}/work/made") == "made\n"
        assert not host.exists(f"/home/{account}/.{account}")
        keys = {json.loads(line)["key"].removeprefix("Bearer ") for line in mock.stdout}
        assert keys == {KEY} and "key=paddock" in said
        host.record("exec", account=account, argv="/usr/bin/touch /srv/open/outside")
        host.record("egress", account=account, host="no.test", verdict="deny")
        host.record("credential", account=account, host=API)
        assert KEY not in said + json.dumps(host.journal())
        if example == "claude-code":
            assert any("/srv/open" in r["PADDOCK_COMMAND"] for r in host.records("command"))
