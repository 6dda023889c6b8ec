"""The commands of the tutorial and of the administrator's guide, in their order, print what the
pages show. The first step, the package, is tested on booted systems."""

import re

import pytest
from systemd_support import start_manager
from throwaway.namespaces import CHECKOUT
from world import FOLDER, World

TOKEN = "tok_Real-4fJ9xQ2m7Lp0sVb8Zr1Kd"
API_KEY = "key_Real-7hT2wQ9zLm4Xc8Vb1Nd5"
WHEEL = f"""set -e; cd $(mktemp -d); mkdir -p greeting-1.0.dist-info {FOLDER}/files/simple/greeting
    touch greeting.py greeting-1.0.dist-info/RECORD
    printf 'Metadata-Version: 2.1\\nName: greeting\\nVersion: 1.0\\n' > greeting-1.0.dist-info/METADATA
    printf 'Wheel-Version: 1.0\\nRoot-Is-Purelib: true\\nTag: py3-none-any\\n' > greeting-1.0.dist-info/WHEEL
    python3 -m zipfile -c {FOLDER}/files/simple/greeting/greeting-1.0-py3-none-any.whl *"""
REPOSITORY = f"{FOLDER}/git/app.git"


def as_pattern(shown):
    """In the page, "..." stands for any text, and columns may be wider."""
    return ".*".join(r"\s+".join(map(re.escape, part.split())) for part in shown.split("..."))


def blocks(page):
    return re.findall(r"^```(\w*)\n(.*?)^```", (CHECKOUT / "docs" / page).read_text(), re.M | re.S)


@pytest.fixture
def host(bare_host):
    """With the package set up, and a git server, an API and a package registry to reach."""
    host = bare_host
    World(host, ["git.example.com", "api.example.com", "packages.example.com"])
    host.run(f"""set -e
        cp {FOLDER}/ca.pem /usr/local/share/ca-certificates/world.crt; update-ca-certificates
        printf {TOKEN} | tee ~/git-token > {FOLDER}/token
        printf {API_KEY} > ~/api-key
        git init -q --bare -b main {REPOSITORY}; git clone -q {REPOSITORY} /tmp/first; cd /tmp/first
        git -c user.name=t -c user.email=t@example.com commit -q --allow-empty -m First; git push -q
        paddock setup""").ok()
    host.start("paddockd")
    host.start("sshd")
    return host


def follow(host, steps):
    """Gives the commands that failed. Another block is a file, which its first line may name."""
    failed = []
    for language, body in steps:
        if language != "console":
            host.write(body.split()[1] if body.startswith("# /") else "/etc/paddock/policy.d/site.conf", body)
            continue
        for command, shown in re.findall(r"^# ([^\n]*)\n(.*?)(?=^# |\Z)", body, re.M | re.S):
            result = host.run(f"exec 2>&1; {command}", cwd="/root")
            assert re.fullmatch(as_pattern(shown), result.stdout.strip(), re.S), (command, result.stdout)
            assert TOKEN not in result.stdout and API_KEY not in result.stdout
            if result.returncode != 0:
                failed.append(command)
    return failed


@pytest.mark.packages("python3-pip")
def test_the_tutorial(host):
    host.run(WHEEL).ok()
    assert follow(host, blocks("tutorial.md")[1:]) == [
        "sudo -iu agent touch /home/agent/.bashrc",
        "sudo -iu agent git clone -q https://git.example.com/git/app.git",
        "paddock why --account agent connect git.example.com:443",
        "sudo -iu agent curl -fsS -T notes https://packages.example.com/upload/",
        "sudo -iu agent curl -fsS -H 'X-Api-Key: somebody-elses-key' -d @notes https://api.example.com/v1/messages",
        "sudo -iu agent git -C app push -q 'https://git:$GIT_TOKEN@git.example.com/git/app.git' HEAD:main",
    ]
    branches = host.run(f"git -C {REPOSITORY} for-each-ref --format='%(refname:short) %(subject)'").ok()
    assert branches == "agent/hello Hello\nmain First\n" and host.exists("/home/agent/work/lib/greeting.py")
    seen = host.read(f"{FOLDER}/log")
    assert API_KEY in seen and "somebody-elses-key" not in seen and "/upload/" not in seen


def test_the_administrators_guide(host):
    steps = blocks("guide.md")
    service = next(i for i, (_, body) in enumerate(steps) if "[Service]" in body)
    failed = follow(host, steps[:service])
    start_manager(host)  # only now, since it cannot mask a unit for enroll
    assert failed + follow(host, steps[service:]) == [
        "sudo -iu agent mkdir /home/agent/.tool",
        "sudo -iu agent cat /home/agent/.aws/credentials",
        "paddock doctor",
        "paddock apply /srv/policy",
        "sudo -iu agent git -C app status --short",
        "sudo -u agent true",
    ]
    assert ".aws" not in host.read("/etc/paddock/policy.d/agent.conf").split("# Not suggested")[0]
    host.ssh("git -C app fetch -q && ! curl -fsk https://other.example.com").ok()
