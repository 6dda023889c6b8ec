"""The tour that packaging/try gives. Each step is checked, so it fails if Paddock does."""

import shlex
import sys
import textwrap

from .host import Host

POLICY = """\
sandbox = {
  network = { allowedDomains = []; };
  credentials = { files = ( { path = "~/.aws"; mode = "deny"; } ); };
};
"""


def heading(text: str) -> None:
    print(f"\n== {text}", flush=True)


def show(host: Host, command: str, works: bool = True) -> None:
    print(f"# {command}")
    result = host.run(f"exec 2>&1; {command}")
    print(textwrap.indent(result.stdout, "  "), end="")
    if result.returncode != 0:
        print(f"  [exit {result.returncode}]")
    if (result.returncode == 0) != works:
        sys.exit(f"try: that should have {'worked' if works else 'failed'}\n{host.output()}")


def ssh(command: str, account: str = "demo") -> str:
    return f"ssh {account}@localhost {shlex.quote(command)}"


def prepare(host: Host) -> None:
    heading("Setting up")
    for account in ("demo", "person"):
        host.add_account(account, enroll=False)
    host.write("/home/demo/.aws/credentials", "aws_secret_access_key = example\n", user="demo")
    host.policy(POLICY, "demo.conf")
    show(host, "cat /etc/paddock/policy.d/demo.conf")
    show(host, "paddock setup")
    show(host, "paddock enroll demo")
    host.start("paddockd")
    host.start("sshd")


def tour(host: Host) -> None:
    url = f"http://127.0.0.1:{host.serve('a service on the host', port=8080).port}/"
    heading("Work in the workspace is allowed")
    show(host, ssh("pwd; echo hello > notes.txt; cat notes.txt"))
    show(host, ssh("git init -q project && git -C project status --short --branch"))

    heading("The rest is blocked")
    show(host, ssh("touch ~/probe"), works=False)
    show(host, ssh("cat ~/.aws/credentials"), works=False)
    show(host, ssh("unshare -U true"), works=False)
    show(host, ssh(f"curl -sS {url}"), works=False)

    heading("Also where the login shell plays no part")
    show(host, "sudo -u demo touch /home/demo/probe", works=False)

    heading("A task works apart, and its changes wait until you have read them")
    show(host, "paddock task run --account demo --name edit -- sed -i s/hello/goodbye/ notes.txt")
    show(host, "grep hello /home/demo/work/notes.txt")
    show(host, "paddock task diff edit")
    show(host, "paddock task apply edit")
    show(host, "grep goodbye /home/demo/work/notes.txt")

    heading("With a broken policy nothing runs, and people still log in")
    show(host, "echo 'workspace = [];' > /etc/paddock/policy.d/typo.conf")
    show(host, ssh("echo hello"), works=False)
    show(host, ssh("echo hello", "person"))
    show(host, "rm /etc/paddock/policy.d/typo.conf")

    heading("All of it is in the journal")
    events = ("enroll", "session-open", "command", "exit", "refused", "egress")
    matches = " ".join(f"PADDOCK_EVENT={event}" for event in events)
    show(host, f"journalctl --sync; journalctl -q -t paddock {matches}")
    heading("One record in full")
    show(host, "journalctl -n 1 -o export PADDOCK_EVENT=command | grep '^PADDOCK_'")


def main() -> None:
    print("Opening a throwaway host...", flush=True)
    with Host() as host:
        prepare(host)
        tour(host)
        if sys.stdin.isatty() and sys.stdout.isatty():
            if input("\nOpen the demo account's shell? [Y/n] ").strip().lower() in ("", "y", "yes"):
                host.interact("ssh demo@localhost")
    print("\nThe throwaway host is gone. This machine's accounts and PAM files were not changed.")


if __name__ == "__main__":
    try:
        main()
    except (KeyboardInterrupt, EOFError):
        sys.exit(130)
