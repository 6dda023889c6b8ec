"""Under a preset the real client installs from registry_server.py, and cannot publish to it."""

from pathlib import Path
from typing import NamedTuple

import pytest
from throwaway import SOURCE
from world import CA, FOLDER, OTHER_ADDRESS, World

# Debian's npm conflicts with other builds of Node.js, so it is added only where there is none.
NODE = "nodejs" if Path("/usr/bin/npm").exists() else "npm"
pytestmark = [
    pytest.mark.full,
    pytest.mark.packages("cargo", "golang-go", "libmaven-deploy-plugin-java", "maven", "python3-pip", "skopeo", "twine", NODE),
]

REGISTRY = "/srv/registry"


class Client(NamedTuple):
    install: str  # ends by printing the 7 that the package holds
    fetches: str  # one request of that, which is not a plain read if there is any such
    publish: str = ""
    uploads: str = ""


CLIENTS = {
    "npm": Client(
        """printf '%s\\n' registry=https://npm.ok.test:8443/ //npm.ok.test:8443/:_authToken=own update-notifier=false > .npmrc
        echo '{"name": "own", "version": "1.0.0"}' > package.json; npm install part; node node_modules/part""",
        "POST /-/npm/v1/security/advisories/bulk",
        "npm publish",
        "PUT /own",
    ),
    "pypi": Client(
        """pip='python3 -m pip --isolated --disable-pip-version-check --no-cache-dir'
        $pip download -i https://pypi.ok.test:8443/simple/ part
        $pip install -i https://pypi.ok.test:8443/simple/ --target . part; python3 -m part""",
        "GET /packages/part-1.0-py3-none-any.whl",
        "twine upload --disable-progress-bar --repository-url https://pypi.ok.test:8443/legacy/ -u own -p own *.whl",
        "POST /legacy/",
    ),
    "cargo": Client(
        """mkdir .cargo src; echo 'registries.mock.index = "https://cargo.ok.test:8443/index"' > .cargo/config.toml
        printf '%s\\n' [package] 'name = "own"' 'version = "1.0.0"' \\
            [dependencies] 'part = { version = "1", registry = "mock" }' > Cargo.toml
        echo 'fn main() { println!("{}", part::N) }' > src/main.rs; cargo run""",
        "POST /index/git-upload-pack",
        "cargo publish --registry mock --token own --no-verify --allow-dirty",
        "PUT /api/v1/crates/new",
    ),
    "go": Client(
        """export GOPROXY=https://go.ok.test:8443 GOSUMDB=off; go mod init own; go get example.com/part
        echo 'package main; import "example.com/part"; func main() { println(part.N) }' > main.go; go run . 2>&1""",
        "GET /example.com/part/@v/v1.0.0.zip",
    ),
    "maven": Client(
        """mkdir -p .mvn; echo -B -s settings.xml > .mvn/maven.config
        echo '<settings><mirrors><mirror><id>plugins</id><mirrorOf>central</mirrorOf>
            <url>https://maven.ok.test:8443/plugins</url></mirror></mirrors></settings>' > settings.xml
        place='<repository><id>mock</id><url>https://maven.ok.test:8443/releases</url></repository>'
        echo "<project><modelVersion>4.0.0</modelVersion><artifactId>own</artifactId><packaging>pom</packaging>
            <parent><groupId>com.example</groupId><artifactId>part</artifactId><version>1</version></parent>
            <repositories>$place</repositories><distributionManagement>$place</distributionManagement></project>" > pom.xml
        mvn validate >&2; grep -oP '<name>\\K.' ~/.m2/repository/com/example/part/1/part-1.pom""",
        "GET /releases/com/example/part/1/part-1.pom",
        """plugin=maven-deploy-plugin; version=$(ls -v /usr/share/maven-repo/org/apache/maven/plugins/$plugin | tail -1)
        mvn org.apache.maven.plugins:$plugin:$version:deploy""",
        "PUT /releases/com/example/own/1/own-1.pom",
    ),
    "oci": Client(
        """echo '{"auths": {"oci.ok.test:8443": {"auth": "b3duOg==", "identitytoken": "own"}}}' > auth.json
        skopeo --insecure-policy copy --authfile auth.json docker://oci.ok.test:8443/part:1 dir:image
        tar xzOf image/$(grep -oP 'sha256:\\K\\w+' image/manifest.json | tail -1)""",
        "POST /token",
        "skopeo --insecure-policy copy --authfile auth.json dir:image docker://oci.ok.test:8443/own:1",
        "PUT /v2/own/manifests/1",
    ),
}


@pytest.fixture(scope="module")
def shared_world(module_host):
    world = World(module_host)
    names = " ".join(f"{name}.ok.test" for name in CLIENTS)
    module_host.run(f"""set -e; mkdir {REGISTRY}; cat {FOLDER}/server.{{key,pem}} > {REGISTRY}/pem
        echo {OTHER_ADDRESS} {names} >> /etc/hosts""").ok()
    server = world.spawn(f"exec python3 {SOURCE}/tests/system/registry_server.py {OTHER_ADDRESS} {REGISTRY}/pem {REGISTRY}")
    assert server.stdout.readline() == "ready\n"
    return world


def set_preset(world, name, **more):
    world.policy(presets=[{"name": name, "host": f"{name}.ok.test:8443"}], tlsTerminate={"extraCaCertPaths": [CA]}, **more)


def attempt(world, name, script):
    """Gives the result, and the requests that arrived."""
    world.host.write(f"{REGISTRY}/log", "")
    world.mark()
    result = world.host.shell(f"set -e; PATH=/usr/bin; mkdir -p ~/work/{name}; cd ~/work/{name}\n{script}", timeout=240)
    return result, world.host.read(f"{REGISTRY}/log").splitlines()


@pytest.mark.parametrize("name", CLIENTS)
def test_the_client_installs_and_cannot_publish(world, name):
    client = CLIENTS[name]
    set_preset(world, name)
    result, arrived = attempt(world, name, client.install)
    assert result.ok().splitlines()[-1] == "7" and client.fetches in arrived
    assert not world.host.records("request", verdict="deny")
    if not client.publish:
        return

    result, arrived = attempt(world, name, client.publish)
    assert result.returncode != 0 and "403" in result.stdout + result.stderr, result
    assert {line for line in arrived if not line.startswith(("GET ", "HEAD "))} <= {client.fetches}
    world.host.record("request", verdict="deny", host=f"{name}.ok.test")

    set_preset(world, name, allow=[{"domain": f"{name}.ok.test:8443"}])
    result, arrived = attempt(world, name, client.publish)
    result.ok()
    assert client.uploads in arrived


@pytest.mark.parametrize(
    "name, allowed, refused",
    [
        ("go", "/example.com/part/@v/list", "/example.com/part/@v/list -X PUT"),
        ("npm", "/-/npm/v1/security/audits/quick -d x", "/-/npm/v1/security/audits/other -d x"),
        ("oci", "/token -d x", "/token/blobs/uploads/ -d x"),
    ],
)
def test_a_preset_allows_no_other_write(world, name, allowed, refused):
    set_preset(world, name)
    script = "; ".join(f"curl -so /dev/null -w '%{{http_code}} ' https://{name}.ok.test:8443{rest}" for rest in (allowed, refused))
    result, arrived = attempt(world, name, script)
    assert result.ok() == "200 403 " and len(arrived) == 1
