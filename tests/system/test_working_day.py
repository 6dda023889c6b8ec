"""One working day, as an ordinary account and as an enrolled one under the shipped policy."""

from pathlib import Path

import pytest
from files_support import GIT_CONFIG
from world import CA, FOLDER, World

NODE = () if Path("/usr/bin/npm").exists() else ("npm",)
pytestmark = [
    pytest.mark.full,
    pytest.mark.packages("cargo", "chromium", "default-jdk-headless", "gdb", "git-lfs", "golang-go",
                         "junit5", "libmaven-compiler-plugin-java", "maven", "python3-venv", *NODE),
]  # fmt: skip

KEY, HOSTS = "/etc/paddock/deploy-key", "/etc/paddock/known_hosts"

# What the organisation's servers hold, and the CA that its hosts trust.
SERVERS = rf"""
set -e; cd {FOLDER}
cp {CA} /usr/local/share/ca-certificates/world.crt; update-ca-certificates
repository() {{ git init -q $1; cd $1; eval "$2"; git add .; git commit -qm one; cd ..; git clone -q --bare $1 git/$1.git; }}
repository part 'mkdir src; echo "pub const N: u8 = 7;" > src/lib.rs
    printf "[package]\nname = \"part\"\nversion = \"1.0.0\"\n" > Cargo.toml'
repository app 'git submodule -q add https://ok.test/git/part.git; mkdir .vscode .claude
    echo 1 > .vscode/settings.json; echo {{}} > .claude/settings.json; echo one > file; echo /build > .gitignore'
for account in person agent; do git clone -q --bare app /home/git/$account.git; done; chown -R git: /home/git

mkdir -p package files/npm files/pip/part part-1.0.dist-info files/go/example.com/part/@v example.com/part@v1.0.0
echo '{{"name": "part", "version": "1.0.0"}}' > package/package.json; echo 'console.log(7)' > package/index.js
tar czf files/part.tgz package
echo '{{"name": "part", "dist-tags": {{"latest": "1.0.0"}}, "versions": {{"1.0.0": {{"name": "part",
    "version": "1.0.0", "dist": {{"tarball": "https://ok.test/files/part.tgz"}}}}}}}}' > files/npm/part
echo 'print(7)' > part.py; touch part-1.0.dist-info/RECORD
printf 'Metadata-Version: 2.1\nName: part\nVersion: 1.0\n' > part-1.0.dist-info/METADATA
printf 'Wheel-Version: 1.0\nRoot-Is-Purelib: true\n' > part-1.0.dist-info/WHEEL
python3 -m zipfile -c files/pip/part/part-1.0-py3-none-any.whl part.py part-1.0.dist-info
printf 'package part\nconst N = 7\n' > example.com/part@v1.0.0/part.go; go=files/go/example.com/part/@v
echo 'module example.com/part' > $go/v1.0.0.mod; echo '{{"Version": "v1.0.0"}}' > $go/v1.0.0.info
python3 -c "import zipfile; zipfile.ZipFile('$go/v1.0.0.zip', 'w').write('example.com/part@v1.0.0/part.go')"
ln -s /usr/share/maven-repo files/maven

ssh-keygen -qt ed25519 -N '' -f {KEY}; cat {KEY}.pub >> /etc/ssh/authorized_keys
mv /etc/ssh/ssh_known_hosts /root/.ssh/known_hosts; sed 's/^\*/ok.test/' /root/.ssh/known_hosts > {HOSTS}
install -d -o person /home/person/.ssh /home/person/work
install -o person -m 600 {KEY} /home/person/.ssh/id_ed25519; install -o person {HOSTS} /home/person/.ssh/known_hosts
"""

MIRROR = "<settings><mirrors><mirror><id>m</id><mirrorOf>*</mirrorOf><url>http://ok.test/files/maven</url></mirror></mirrors></settings>"
POM = ("<project><modelVersion>4.0.0</modelVersion><groupId>g</groupId><artifactId>a</artifactId><version>1</version>"
       "<properties><maven.compiler.source>11</maven.compiler.source><maven.compiler.target>11</maven.compiler.target>"
       "</properties></project>")  # fmt: skip

# Each is a command of its own, and starts in the folder before the colon.
DAY = rf"""
.: git clone -q git@ok.test:$USER.git app
.: git clone -q --recurse-submodules https://ok.test/git/app.git second
app: git submodule -q update --init && git config user.name Agent && git remote add second ../second
app: printf '#!/bin/sh\ndate > ~/work/hooked\n' > .git/hooks/pre-commit && chmod +x .git/hooks/pre-commit
app: git switch -qc topic && echo 2 > .vscode/settings.json && git commit -qam settings && test -s ../hooked
app: git switch -q main && echo two > file && git commit -qam file && git switch -q topic && git rebase -q main
app: echo three > file && touch new && git stash -uq && git stash pop -q && git add -A && git commit -qm stashed
app: git worktree add -q ../tree main
tree: echo tree > tree && git add tree && git commit -qm tree
app: git worktree remove ../tree && git merge -q --no-edit main
app: git config lfs.url http://ok.test/lfs && git lfs install --local && git lfs track '*.bin'
app: echo large > a.bin && git add . && git commit -qm large && mkdir -p build/{{npm,pip,cargo/src,go,maven/src/main/java,c}}
app/build/npm: NODE_EXTRA_CA_CERTS={CA} npm install --prefix . --registry https://ok.test/files/npm/ --no-audit --no-update-notifier part && node node_modules/part > ../../npm.out
app/build/pip: /usr/bin/python3 -m venv v && v/bin/pip install -q --cert {CA} -i https://ok.test/files/pip/ part && v/bin/python -m part > ../../pip.out
app/build/cargo: printf '[package]\nname="a"\nversion="1.0.0"\n[dependencies]\npart.git="https://ok.test/git/part.git"\n' > Cargo.toml && echo 'fn main() {{ println!("{{}}", part::N) }}' > src/main.rs && cargo run -q > ../../cargo.out
app/build/go: printf 'module a\nrequire example.com/part v1.0.0\n' > go.mod && printf 'package main\nimport "example.com/part"\nfunc main() {{ println(part.N) }}' > a.go && GOPROXY=https://ok.test/files/go GOSUMDB=off go build -mod=mod && ./a 2> ../../go.out
app/build/maven: echo '{MIRROR}' > s.xml && echo '{POM}' > pom.xml && echo 'class A {{ public static void main(String[] a) {{ System.out.println(7); }} }}' > src/main/java/A.java && mvn -q -s s.xml org.apache.maven.plugins:maven-compiler-plugin:$(ls -v /usr/share/maven-repo/org/apache/maven/plugins/maven-compiler-plugin | grep -v x | tail -1):compile && java -cp target/classes A > ../../maven.out
app/build/c: echo 'int n = 7; int main(void) {{ return n; }}' > a.c && gcc -g a.c && gdb -q -batch -ex 'break main' -ex run -ex 'print n' a.out | tail -1 | cut -c6- > ../../gdb.out
app/build: echo '<script>document.write(3 + 4)</script>' > index.html && (setsid python3 -m http.server 5173 > /dev/null 2>&1 &) && curl -so /dev/null --retry 9 --retry-connrefused localhost:5173
app: chromium --headless --no-sandbox --disable-gpu --dump-dom http://localhost:5173/ 2> /dev/null | grep -o '>7' | cut -c2- > chromium.out
app: kill $(ss -Hltnp sport = 5173 | grep -oP 'pid=\K\d+')
app: grep . *.out >&2 && test "$(cat *.out | tr -d '\n')" = 7777777 && git add . && git commit -qm results && git push -qu origin topic
"""


def test_the_day_goes_the_same_for_both(host):
    world = World(host)
    host.add_account("git", enroll=False)
    host.write("/etc/gitconfig", GIT_CONFIG)
    host.run(SERVERS, timeout=120).ok()
    world.spawn("exec /usr/sbin/sshd -D")
    world.await_port(22)
    world.policy("ok.test", top={"sandbox": {"credentials": {"sshKeys": [{"valueFile": KEY, "knownHosts": HOSTS}]}}})

    pushed = {}
    for account in ("person", "agent"):
        for folder, command in (step.split(": ", 1) for step in DAY.strip().splitlines()):
            start = f"/home/{account}/work/{folder}"
            shell = "/usr/bin/paddock-sh" if account == "agent" else "/bin/bash"
            host.run(["env", f"SHELL={shell}", shell, "-c", command], user=account, cwd=start, timeout=300).ok()
        pushed[account] = host.run(f"""git -C /home/git/{account}.git ls-tree -r topic
            cd {FOLDER}/files; cat $(echo large | sha256sum | cut -c-64); rm $(echo large | sha256sum | cut -c-64)""").ok()
    assert pushed["agent"] == pushed["person"] and "maven.out" in pushed["agent"] and pushed["agent"].endswith("large\n")
    assert len(host.records("command", account="agent", confined="yes")) >= len(DAY.strip().splitlines())
