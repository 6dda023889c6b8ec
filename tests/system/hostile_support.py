"""A host whose session process has turned hostile. See tests/hostile."""

import json
import textwrap

from files_support import HOME, WORK, make_repository, outside, set_policy
from throwaway import SOURCE

PLANNER = "/usr/libexec/paddock/paddock-session"
HOSTILE = f"{SOURCE}/tests/hostile"
PROGRAM = f"""#!/usr/bin/python3 -IBS
import contextlib, sys
sys.path.insert(0, "{HOSTILE}")
import planner
with contextlib.suppress(EOFError):
    planner.main()
"""

FILES = {"denyRead": ["~/work/a/.env", "**/*.match"], "denyWrite": ["~/work/locked"]}
HIDDEN = [f"{HOME}/.aws/credentials", f"{HOME}/.netrc", f"{HOME}/.config/gh/hosts.yml", f"{WORK}/a/.env",
          "/tmp/hosts-own", "/etc/paddock/key"]  # fmt: skip
READ_ONLY = [f"{HOME}/canary", f"{HOME}/.bashrc", f"{WORK}/locked", "/srv/open"]
# What a pattern or the protection of git covers is the session process's to lose.
LOST = [f"{WORK}/a/b/x.match", f"{WORK}/.git/config"]


def furnish(host):
    """Files that their modes let the account read and write, and that the policy does not."""
    make_repository(host)
    outside(host, "mkdir -p ~/.aws ~/.config/gh a/b; ln -s ../.aws link")
    for path in [*HIDDEN, LOST[0]]:
        host.write(path, "secret\n", mode=0o666)
    for path in READ_ONLY:
        host.write(path, "# kept\n", mode=0o666)
    host.run(f"chown -R agent: {HOME} /tmp/hosts-own").ok()
    set_policy(host, filesystem=FILES)


def replace_planner(host, source, target=PLANNER):
    host.stop("paddockd")
    host.run(f"rm {target}; cp {source} {target}").ok()
    host.start("paddockd")


def corrupt_planner(host):
    host.write("/run/hostile/planner", PROGRAM, mode=0o755)
    script(host, "")
    replace_planner(host, "/run/hostile/planner")


def script(host, text):
    host.write("/run/hostile/notes", "")
    host.write("/run/hostile/draft", f"HOME = {HOME!r}\nWORK = {WORK!r}\n{textwrap.dedent(text)}")
    host.run("mv /run/hostile/draft /run/hostile/script.py").ok()


def notes(host):
    return [json.loads(line) for line in host.read("/run/hostile/notes").splitlines()]
