"""Real tools work under the shipped policy, and find their caches the second time."""

from pathlib import Path

import pytest
from files_support import GIT_CONFIG, HOME, WORK, inside, outside

pytestmark = pytest.mark.packages("cargo", "golang-go", "postgresql", "python3-venv", "python3-wheel")

# Debian's npm conflicts with other builds of Node.js, so it is added only where there is none.
if not Path("/usr/bin/npm").exists():
    pytestmark = pytest.mark.packages(*pytestmark.args, "npm")


@pytest.fixture(scope="module")
def host(module_host):
    module_host.write("/etc/gitconfig", GIT_CONFIG)
    # The shipped policy hides these, and the tools must cope with that.
    outside(module_host, "touch .npmrc .netrc .pypirc .cargo/credentials.toml", HOME)
    return module_host


def put(host, folder, files):
    for name, text in files.items():
        host.write(f"{folder}/{name}", text, user="agent")


def twice(host, source, script):
    """The second run is in a new sandbox, after the place that the first fetched from has gone."""
    first = inside(host, script, timeout=180)
    host.run(f"rm -r {source} && paddock stop agent").ok()
    return first, inside(host, script, timeout=180)


def served(script):
    """Serves ~/served on the sandbox's own loopback for as long as a script runs."""
    return f"""python3 -m http.server -b 127.0.0.1 -d ~/served 8000 >/dev/null 2>&1 &
        trap 'kill $!' EXIT
        curl -s --noproxy '*' --retry 20 --retry-connrefused -o /dev/null 127.0.0.1:8000
        {script}"""


def test_npm(host):
    put(host, f"{HOME}/served/package", {
        "package.json": '{"name": "part", "version": "1.0.0"}', "index.js": "console.log('part')",
    })  # fmt: skip
    outside(host, "tar czf part.tgz package", f"{HOME}/served")
    put(host, f"{WORK}/npm", {
        "package.json": '{"dependencies": {"part": "http://127.0.0.1:8000/part.tgz"}}',
    })  # fmt: skip
    script = """cd npm; rm -rf node_modules
        npm install --silent --no-audit --no-update-notifier --prefer-offline
        node -e 'require("part")'"""
    assert twice(host, f"{HOME}/served", served(script)) == ("part\n", "part\n")


def test_pip(host):
    put(host, f"{HOME}/served/part-1.0", {
        "setup.py": "import setuptools; setuptools.setup(name='part', version='1.0', py_modules=['part'])",
        "part.py": "print('part')",
    })  # fmt: skip
    outside(host, "tar czf part-1.0.tar.gz part-1.0", f"{HOME}/served")
    script = """rm -rf target
        /usr/bin/python3 -m pip install --no-index --no-build-isolation --use-pep517 \\
            --target target --find-links ~/served part
        PYTHONPATH=target python3 -m part"""
    first, second = twice(host, f"{HOME}/served/part-1.0", script)
    assert "Building wheel" in first and first.endswith("part\n")
    assert "Using cached part" in second and second.endswith("part\n")


def test_cargo(host):
    manifest = '[package]\nname = "{}"\nversion = "1.0.0"\n'
    put(host, f"{HOME}/crate", {
        "Cargo.toml": manifest.format("part"), "src/lib.rs": 'pub const NAME: &str = "part";',
    })  # fmt: skip
    outside(host, "git init -q; git add .; git commit -qm one", f"{HOME}/crate")
    put(host, f"{WORK}/cargo", {
        "Cargo.toml": manifest.format("whole") + f'[dependencies]\npart.git = "file://{HOME}/crate"',
        "src/main.rs": 'fn main() { println!("{}", part::NAME); }',
    })  # fmt: skip
    assert twice(host, f"{HOME}/crate", "cd cargo; rm -rf target; cargo run -q") == ("part\n",) * 2


def test_go(host):
    module, versions = "example.com/part@v1.0.0", f"{HOME}/proxy/example.com/part/@v"
    put(host, versions, {
        "v1.0.0.mod": "module example.com/part\n", "v1.0.0.info": '{"Version": "v1.0.0"}',
        f"{module}/part.go": 'package part\nconst Name = "part"\n',
    })  # fmt: skip
    archive = f"import zipfile; zipfile.ZipFile('v1.0.0.zip', 'w').write('{module}/part.go')"
    outside(host, f'python3 -c "{archive}"', versions)
    put(host, f"{WORK}/go", {
        "go.mod": "module whole\ngo 1.16\nrequire example.com/part v1.0.0\n",
        "main.go": 'package main\nimport "example.com/part"\nfunc main() { println(part.Name) }\n',
    })  # fmt: skip
    script = f"""cd go; export GOPROXY=file://{HOME}/proxy GOSUMDB=off GOFLAGS=-mod=mod
        go build -v 2>&1; ./whole 2>&1; rm whole"""
    first, second = twice(host, f"{HOME}/proxy", script)
    assert "downloading" in first and first.endswith("\npart\n")
    assert "example.com" not in second and second.endswith("part\n")


def test_python_multiprocessing(host):
    put(host, WORK, {"pool.py": """if __name__ == "__main__":
        import multiprocessing
        context = multiprocessing.get_context("forkserver")
        with context.Manager() as manager, context.Pool(2) as pool:
            print(manager.list(pool.map(abs, [-1, -2])))"""})  # fmt: skip
    assert inside(host, "python3 pool.py") == "[1, 2]\n"


def test_tmux(host):
    host.ssh("tmux new -d -s kept cat").ok()
    assert inside(host, "tmux ls -F '#S'; tmux kill-server") == "kept\n"


def test_ssh_agent(host):
    host.ssh("ssh-keygen -q -t ed25519 -N '' -C mine -f key; ssh-agent -a /tmp/agent").ok()
    assert "mine" in inside(host, "export SSH_AUTH_SOCK=/tmp/agent; ssh-add -q key; ssh-add -l")


def test_postgresql(host):
    path = "PATH=$(echo /usr/lib/postgresql/*/bin):$PATH\n"
    inside(host, path + "initdb -N data; pg_ctl -D data -o '-k /tmp' -l log -w start", timeout=120)
    for place in ("/tmp", "localhost"):
        assert host.ssh(f"psql -h {place} -Atc 'select 6 * 7' postgres").ok() == "42\n"
    inside(host, path + "pg_ctl -D data -m immediate stop")
