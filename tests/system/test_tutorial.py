"""The tutorial's commands, in its order, print what it shows. Its first step, the package, is
tested on booted systems."""

import re

from throwaway.namespaces import CHECKOUT
from world import FOLDER, World

BLOCKS = re.findall(r"^```(\w*)\n(.*?)^```", (CHECKOUT / "docs/tutorial.md").read_text(), re.M | re.S)
TOKEN = "tok_Real-4fJ9xQ2m7Lp0sVb8Zr1Kd"
REPOSITORY = f"{FOLDER}/git/app.git"


def as_pattern(shown):
    """In the page, "..." stands for any text, and columns may be wider."""
    return ".*".join(r"\s+".join(map(re.escape, part.split())) for part in shown.split("..."))


def test_the_tutorial(bare_host):
    host = bare_host
    World(host, ["git.example.com"])
    host.run(f"""set -e
        cp {FOLDER}/ca.pem /usr/local/share/ca-certificates/world.crt; update-ca-certificates
        printf {TOKEN} | tee ~/git-token > {FOLDER}/token
        git init -q --bare {REPOSITORY}; git clone -q {REPOSITORY} /tmp/first; cd /tmp/first
        git -c user.name=t -c user.email=t@example.com commit -q --allow-empty -m First; git push -q
        paddock setup""").ok()
    host.start("paddockd")
    host.start("sshd")

    failed = []
    for language, body in BLOCKS[1:]:
        if language != "console":
            host.policy(body, "site.conf")
            continue
        for command, shown in re.findall(r"^# ([^\n]*)\n(.*?)(?=^# |\Z)", body, re.M | re.S):
            result = host.run(f"{command} 2>&1", cwd="/root")
            assert re.fullmatch(as_pattern(shown), result.stdout.strip(), re.S), (command, result.stdout)
            assert TOKEN not in result.stdout
            if result.returncode != 0:
                failed.append(command)

    assert failed == [
        "sudo -iu agent touch /home/agent/.bashrc",
        "sudo -iu agent git clone -q https://git.example.com/git/app.git",
        "paddock why --account agent connect git.example.com:443",
    ]
    assert host.run(f"git -C {REPOSITORY} log --format=%s").ok() == "Hello\nFirst\n"
