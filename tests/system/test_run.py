"""`paddock run`: one command in a sandbox, for an ordinary user, with no daemon."""

import json
import shlex
import shutil
import signal
import subprocess

import pytest
from files_support import GIT_CONFIG
from throwaway import Terminal, wait_for

HOME = "/home/person"
PROJECT = f"{HOME}/project"
NOTHING_SET = 'contact = "the help desk";'
MCP_SERVER = "@modelcontextprotocol/server-filesystem"
MCP_VERSION = "2025.8.21"


@pytest.fixture
def host(bare_host):
    """Paddock is installed, but neither set up nor running."""
    bare_host.add_account("person", enroll=False)
    bare_host.write(f"{PROJECT}/file", "text\n", user="person")
    return bare_host


def argv(script, *options):
    return ["paddock", "run", *options, "--", "bash", "-c", script]


def run(host, script, settings=None, cwd=PROJECT, **options):
    flags = []
    if settings is not None:
        host.write(f"{HOME}/settings.json", json.dumps(settings), user="person")
        flags = ["--settings", f"{HOME}/settings.json"]
    return host.run(argv(script, *flags), user="person", cwd=cwd, **options)


def succeeding(host, commands, **options):
    lines = [f"({c}) >/dev/null 2>&1 && echo {i}" for i, c in enumerate(commands)]
    numbers = run(host, "\n".join([*lines, "true"]), **options).ok().split()
    return [commands[int(number)] for number in numbers]


def start(host, script):
    process = host.spawn(argv(f"echo ready; {script}"), user="person", cwd=PROJECT)
    assert process.stdout.readline() == "ready\n", process.stderr.read()
    return process


def names(host):
    return host.run(["ls", "-A", PROJECT]).ok().split()


def processes(host):
    return host.run("ps -u person -o stat=,comm= | grep -v ^Z").stdout


def test_only_the_current_directory_is_writable(host):
    host.write("/etc/gitconfig", GIT_CONFIG)
    host.run("git init -q; mkdir ~/.aws; touch ~/.aws/key", user="person", cwd=PROJECT).ok()
    server, socket = host.serve(), host.serve(address=f"{PROJECT}/s")
    host.run(["chmod", "666", f"{PROJECT}/s"]).ok()
    allowed = ["touch a /tmp/a $XDG_RUNTIME_DIR/a", "git add a && git commit -m a",
               "test $(id -un) = person", "grep -q 'CapEff:.0*$' /proc/self/status"]  # fmt: skip
    denied = ["touch ~/a", "cat ~/.aws/key", "touch .git/hooks/a", "mv .git x", "touch .claude/a",
              "unshare -U true", "umount .claude", "chmod 700 /run/sandbox/views/vault",
              "touch /run/sandbox/hosts", f"curl --noproxy '*' 127.0.0.1:{server.port}",
              "curl --noproxy '*' --unix-socket s http://service.test/"]  # fmt: skip
    assert succeeding(host, allowed + denied) == allowed
    assert (server.requests(), socket.requests()) == ([], [])
    assert names(host) == [".git", "a", "file", "s"]
    assert not host.exists("/tmp/a") and processes(host) == ""


def test_it_needs_no_policy(host):
    host.run("rm -rf /etc/paddock /run/paddock").ok()
    assert succeeding(host, ["touch a", "touch ~/a"]) == ["touch a"]


def test_a_directory_in_tmp_is_the_hosts(host):
    host.run("mkdir /tmp/mine; touch /tmp/other /tmp/mine/.mcp.json", user="person").ok()
    attempts = ["touch a", "cat /tmp/other", "touch .mcp.json"]
    assert succeeding(host, attempts, cwd="/tmp/mine") == ["touch a"]
    assert host.exists("/tmp/mine/a")


def test_the_root_is_no_workspace(host):
    result = run(host, "touch ~/a || echo held", cwd="/")
    assert result.stdout == "held\n" and "--cwd" in result.stderr
    host.run(argv("touch a", "--cwd", PROJECT), user="person", cwd="/").ok()
    assert "a" in names(host)


def test_stdio_and_status_pass_through(host):
    result = run(host, "cat; echo err >&2; exit 42", input="a\0\x1b\nb")
    assert (result.returncode, result.stdout, result.stderr) == (42, "a\0\x1b\nb", "err\n")
    assert run(host, "kill -TERM $$").returncode == 143
    assert host.run(["paddock", "run", "absent"], user="person", cwd=PROJECT).returncode == 127
    # The command waits for a file that is made only once its output has ended.
    waits = shlex.join(argv("exec >&-; until [ -e ended ]; do sleep 0.05; done"))
    pipeline = f"set -o pipefail; {waits} | (cat; touch ended)"
    host.run(pipeline, user="person", cwd=PROJECT, timeout=10).ok()


def test_no_other_descriptor_comes_along(host):
    result = host.run("paddock run -- ls /proc/self/fd 7< ~", user="person", cwd=PROJECT)
    assert result.ok().split() == ["0", "1", "2", "3"]
    result = host.run("paddock run -- echo ran < ~", user="person", cwd=PROJECT)
    assert (result.returncode, result.stdout) == (125, "")


def test_signals_reach_the_command(host):
    process = host.spawn(argv("trap 'exit 7' TERM; echo ready; sleep 60 & wait"),
                         user="person", cwd=PROJECT)  # fmt: skip
    assert process.stdout.readline() == "ready\n"
    process.send_signal(signal.SIGTERM)
    assert process.wait(10) == 7


def test_a_terminal_works(host):
    terminal = Terminal(host, host.as_user("person", "cd ~/project; PS1='out> ' bash --norc"))
    terminal.expect("out> ")
    terminal.type("paddock run -- python3 -q\n")
    terminal.expect(">>> ")
    terminal.type("import time; print(6 * 7); time.sleep(60)\n")
    terminal.expect("42")
    terminal.type("\x1a")
    terminal.expect("Stopped")
    terminal.type("fg\n")
    terminal.expect("python3 -q")
    wait_for(lambda: "T" not in host.run("ps -u person -o stat=").ok(), "the job to go on")
    terminal.type("\x03")
    terminal.expect("KeyboardInterrupt")
    terminal.type("exit(3)\n")
    terminal.expect("out> ")
    terminal.type("echo status $?\n")
    terminal.expect("status 3")


def test_nothing_is_left_when_it_is_killed(host):
    process = start(host, "sleep 60")
    assert ".claude" in names(host)
    process.send_signal(signal.SIGKILL)
    wait_for(lambda: processes(host) == "", "the sandbox to end")
    assert names(host) == ["file"]


def test_runs_in_one_directory_share_their_reservations(host):
    first = start(host, "read -r line")
    second = start(host, "read -r line; mkdir -p .claude/a")
    first.communicate("\n")
    assert ".claude" in names(host)
    assert "Read-only" in second.communicate("\n")[1]
    assert names(host) == ["file"]


def test_rules_keep_holding(host):
    process = start(host, "read -r line; while cat ~/.netrc; do sleep 0.1; done")
    host.write(f"{HOME}/.netrc", "secret\n", user="person")
    assert "No such file" in process.communicate("\n", timeout=10)[1] and host.exists(f"{HOME}/.netrc")


def test_the_users_settings_widen_what_the_policy_leaves_unset(host):
    server = host.serve(address="192.0.2.7")
    host.run("mkdir ~/out; echo secret > ~/notes", user="person").ok()
    host.run("echo 192.0.2.7 ok.test other.test >> /etc/hosts").ok()
    settings = {"sandbox": {"filesystem": {"allowWrite": ["~/out"], "denyRead": ["~/notes"]},
                            "network": {"allowedDomains": ["ok.test", "192.0.2.7"]}}}  # fmt: skip
    allowed = [f"curl -f ok.test:{server.port}", f"curl -f --noproxy '*' ok.test:{server.port}",
               "touch ~/out/a"]  # fmt: skip
    attempts = [*allowed, f"curl -f other.test:{server.port}", "cat ~/notes"]
    host.policy(NOTHING_SET)
    assert succeeding(host, attempts, settings=settings) == allowed
    host.policy('sandbox = { network = { allowedDomains = ["else.test"]; }; };')
    assert succeeding(host, attempts, settings=settings) == allowed[2:]
    result = run(host, allowed[0], settings)
    assert "allowedDomains is ignored" in result.stderr and "denied ok.test" in result.stderr
    assert "why --last" not in result.stderr


def test_an_srt_settings_file_is_read_and_cannot_be_changed(host):
    host.policy(NOTHING_SET)
    host.run("mkdir ~/out; touch ~/notes", user="person").ok()
    host.write(f"{PROJECT}/srt.json", user="person", text=json.dumps({
        "network": {"allowedDomains": [], "deniedDomains": []},
        "filesystem": {"denyRead": ["~/notes"], "allowWrite": [".", "~/out"], "denyWrite": ["file"]},
    }))  # fmt: skip
    script = "for f in a ~/out/a file srt.json; do touch $f && echo $f; done; cat ~/notes"
    result = host.run(argv(script, "--settings", "srt.json"), user="person", cwd=PROJECT)
    assert (result.returncode, result.stdout) == (1, f"a\n{HOME}/out/a\n")


def test_a_project_cannot_widen(host):
    host.policy(NOTHING_SET)
    widen = {"sandbox": {"filesystem": {"allowWrite": ["~"], "denyWrite": ["file"]}}}
    host.write(f"{PROJECT}/.claude/settings.json", json.dumps(widen), user="person")
    assert succeeding(host, ["touch a", "touch ~/a", "touch file"]) == ["touch a"]


def test_credentials_are_denied_and_masked(host):
    server = host.serve(address="192.0.2.7")
    host.run("echo 192.0.2.7 ok.test >> /etc/hosts").ok()
    host.policy("sandbox = { credentials = { allowPlaintextInject = true; }; };")
    host.write(f"{HOME}/token", "real-in-file", user="person")
    masked = {"mode": "mask", "injectHosts": ["ok.test"]}
    settings = {"sandbox": {"network": {"allowedDomains": ["ok.test", "192.0.2.7"]}, "credentials": {
        "envVars": [{"name": "GONE", "mode": "deny"}, {"name": "TOKEN", **masked}],
        "files": [{"path": "~/token", **masked}],
    }}}  # fmt: skip
    script = f"""cat ~/token /proc/[0-9]*/environ 2> /dev/null
        curl -fsS -H "A: $TOKEN" -H "B: $(cat ~/token)" ok.test:{server.port}"""
    seen = run(host, script, settings, env={"GONE": "real-gone", "TOKEN": "real-in-variable"}).ok()
    assert "TOKEN=" in seen and "real-" not in seen
    assert "A: real-in-variable" in server.requests()[0]
    assert "B: real-in-file" in server.requests()[0]


@pytest.mark.parametrize("has_ca", [False, True])
def test_it_runs_without_the_credentials_that_only_root_can_read(host, has_ca):
    masked = {"mode": "mask", "injectHosts": ["ok.test"], "valueFile": "/etc/paddock/token"}
    authority = {"caCertPath": "/etc/paddock/ca.pem", "caKeyPath": "/etc/paddock/ca.key"}
    host.policy(json.dumps({"sandbox": {
        "network": {"allowedDomains": ["ok.test"], "tlsTerminate": authority if has_ca else {}},
        "credentials": {"envVars": [{"name": "TOKEN", **masked}], "files": [{"path": "~/token", **masked}]},
    }}), "site.json")  # fmt: skip
    host.write(masked["valueFile"], "real-of-the-site", mode=0o600)
    host.write(f"{HOME}/token", "real-in-file", user="person")
    host.run("""cd /etc/paddock; openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes \
        -subj /CN=site -keyout ca.key -out ca.pem""").ok()
    script, env = "echo ok ${TOKEN-unset}; cat ~/token 2> /dev/null || echo hidden", {"TOKEN": "real-own"}
    result = run(host, script, env=env)
    assert (result.returncode, result.stdout, result.stderr) == (0, "ok unset\nhidden\n", "")

    host.run(["chown", "person", masked["valueFile"]]).ok()
    _, variable, file = run(host, script, env=env).ok().split()
    assert len(variable) == len(file) == len("real-of-the-site") and "real-" not in variable + file


def test_refusals_say_why(host):
    def refusal(command, **options):
        result = host.run(command, cwd=PROJECT, **options)
        assert (result.returncode, result.stdout) == (125, "")
        return result.stderr

    assert "root cannot" in refusal(argv("echo ran"))
    host.write(f"{HOME}/bad.json", "{", user="person")
    assert "bad.json" in refusal(argv("echo ran", "--settings", f"{HOME}/bad.json"), user="person")
    # Inside one run, user namespaces are forbidden.
    assert "user namespace" in refusal(argv("paddock run -- echo ran"), user="person")


def test_for_a_designated_account_it_is_exec(host):
    host.run("paddock setup").ok()
    host.add_account("agent")
    host.start("paddockd")
    result = host.run(argv("touch ~/a || echo held"), user="agent", cwd="/home/agent")
    assert result.stdout == "held\n"
    assert host.record("command", account="agent")["PADDOCK_CONFINED"] == "yes"


@pytest.fixture(scope="module")
def mcp_server(tmp_path_factory):
    """The server and what it needs, as an archive. The machine fetches it, and runs none of it."""
    if not shutil.which("npm"):
        pytest.skip("npm is not installed")
    folder = tmp_path_factory.mktemp("mcp")
    subprocess.run(["npm", "install", "--silent", "--ignore-scripts", "--no-audit", "--prefix",
                    folder, f"{MCP_SERVER}@{MCP_VERSION}"], check=True, timeout=300)  # fmt: skip
    return shutil.make_archive(f"{folder}-packed", "tar", folder)


def test_a_real_mcp_server_answers_and_cannot_write_outside_its_folder(host, mcp_server):
    with open(mcp_server, "rb") as archive:
        unpack = "mkdir /opt/mcp && tar -xC /opt/mcp && chmod 755 /opt/mcp"
        assert host.popen(unpack, stdin=archive).wait() == 0
    # The server itself is told that the whole home directory is its to write.
    command = ["paddock", "run", "--", "node", f"/opt/mcp/node_modules/{MCP_SERVER}/dist/index.js", HOME]
    server = host.spawn(command, user="person", cwd=PROJECT)

    def ask(method, **params):
        request = {"jsonrpc": "2.0", "id": 1, "method": method, "params": params}
        print(json.dumps(request), file=server.stdin, flush=True)
        return json.loads(server.stdout.readline())["result"]

    def write(path):
        return ask("tools/call", name="write_file", arguments={"path": path, "content": "hello"})

    client = {"name": "test", "version": "1"}
    assert ask("initialize", protocolVersion="2025-06-18", capabilities={}, clientInfo=client)
    assert not write(f"{PROJECT}/inside").get("isError")
    assert "EROFS" in write(f"{HOME}/outside")["content"][0]["text"]
    assert host.read(f"{PROJECT}/inside") == "hello" and not host.exists(f"{HOME}/outside")
    server.stdin.close()
    assert server.wait(20) == 0
