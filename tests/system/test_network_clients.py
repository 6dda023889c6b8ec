"""Real programs, with no set-up but trust in the test's CA: each fetches, and each is refused."""

import pytest
from world import CA, FOLDER, World

pytestmark = pytest.mark.packages("default-jdk-headless", "nodejs", "python3-pip")

CONTENT = f"""
set -e
cd {FOLDER}
git init -q -b main source
echo hello > source/file
git -C source add file
git -C source -c user.name=t -c user.email=t@example.com commit -qm first
git clone -q --bare source git/r.git
git clone -q --bare source /home/person/r.git
chown -R person: /home/person/r.git

runuser -u person -- ssh-keygen -qt ed25519 -N '' -f /home/person/key
cat /home/person/key.pub >> /etc/ssh/authorized_keys
install -o agent -m 600 /home/person/key {FOLDER}/key

mkdir -p package files/npm files/pip/greeting greeting-1.0.dist-info
echo '{{"name": "greeting", "version": "1.0.0"}}' > package/package.json
echo 'console.log("hello")' > package/index.js
tar czf files/greeting.tgz package
echo '{{"name": "greeting", "dist-tags": {{"latest": "1.0.0"}}, "versions": {{"1.0.0": {{
    "name": "greeting", "version": "1.0.0",
    "dist": {{"tarball": "https://ok.test/files/greeting.tgz"}}}}}}}}' > files/npm/greeting

echo 'print("hello")' > greeting.py
printf 'Metadata-Version: 2.1\\nName: greeting\\nVersion: 1.0\\n' > greeting-1.0.dist-info/METADATA
printf 'Wheel-Version: 1.0\\nRoot-Is-Purelib: true\\n' > greeting-1.0.dist-info/WHEEL
touch greeting-1.0.dist-info/RECORD
python3 -m zipfile -c files/pip/greeting/greeting-1.0-py3-none-any.whl greeting.py *.dist-info

echo 'class Fetch {{ public static void main(String[] a) throws Exception {{
    new java.net.URL(a[0]).openStream().transferTo(System.out); }} }}' > Fetch.java
javac Fetch.java
keytool -importcert -noprompt -file ca.pem -keystore trust.jks -storetype JKS -storepass public
"""

SSH = f"ssh -F none -i {FOLDER}/key -o StrictHostKeyChecking=no -o UserKnownHostsFile=/dev/null"
CLIENTS = {
    "curl": ("connect", f"curl -fsS --cacert {CA} https://$name/"),
    "git-https": ("connect", f"GIT_SSL_CAINFO={CA} git clone -q https://$name/git/r.git && cat r/file"),
    "git-ssh": ("transparent", f"GIT_SSH_COMMAND='{SSH}' git clone -q person@$name:r.git && cat r/file"),
    "npm": (
        "connect",
        f"npm install --cafile {CA} --registry https://$name/files/npm/ --cache cache --no-audit"
        " --no-update-notifier --fetch-retries 0 greeting >&2 && node node_modules/greeting",
    ),
    "pip": (
        "connect",
        f"python3 -m pip install -q --isolated --cert {CA} --index-url https://$name/files/pip/"
        " --retries 0 --disable-pip-version-check --target . greeting && python3 -m greeting",
    ),
    "node-fetch": (
        "transparent",
        f"NODE_EXTRA_CA_CERTS={CA} node -e"
        " 'fetch(process.argv[1]).then(r => r.text()).then(t => process.stdout.write(t))' https://$name/",
    ),
    "java": (
        "transparent",
        f"java -Djavax.net.ssl.trustStore={FOLDER}/trust.jks -cp {FOLDER} Fetch https://$name/",
    ),
}


@pytest.fixture(scope="module")
def world(module_host):
    made = World(module_host)
    module_host.run(CONTENT).ok()
    made.spawn("exec /usr/sbin/sshd -D -o PidFile=none")
    made.await_port(22)
    made.policy("ok.test")
    return made


@pytest.mark.parametrize("program", CLIENTS)
def test_a_real_client(world, program):
    route, command = CLIENTS[program]
    world.mark()
    refused = world.host.shell(f"cd $(mktemp -d); name=no.test; {command}")
    assert refused.returncode != 0 and "paddock: the network policy denied no.test" in refused.stderr
    assert world.seen("query") == world.seen("connection") == []

    assert world.host.shell(f"cd $(mktemp -d); name=ok.test; {command}").ok() == "hello\n"
    world.host.record("egress", host="ok.test", verdict="allow", route=route)
