"""A booted guest with Paddock installed, its accounts and its journal."""

from __future__ import annotations

from throwaway.journal import Journal
from throwaway.namespaces import Command, Result

from . import debs, doors
from .images import RECIPES, image
from .machine import Machine, finish
from .terminals import Console, Terminal


class Guest(Machine, Journal):
    """One of RECIPES, freshly booted and without Paddock. provision() does the rest."""

    def __init__(self, name: str) -> None:
        self.name, self.release = name, RECIPES[name].release
        super().__init__(image(name), RECIPES[name].kernel_options)

    def __enter__(self) -> Guest:
        return self

    # Accounts and policy

    def install(self) -> None:
        """Install the checkout's deb, also over an earlier build."""
        self.upload(debs.deb(self.release), "/root/paddock.deb")
        install = "apt-get -qy --reinstall install /root/paddock.deb < /dev/null"
        self.run(install, env={"DEBIAN_FRONTEND": "noninteractive"}).ok()

    def provision(self) -> Guest:
        """Install the deb, and add the enrolled "agent" and the ordinary "person"."""
        self.install()
        self.add_account("person", enroll=False)
        self.add_account("agent")
        return self

    def add_account(self, name: str, *, enroll: bool = True, home: str | None = None) -> None:
        """It has ~/work, the tests' ssh key and the password doors.PASSWORD."""
        self.run(f"""set -e
            useradd --create-home --home-dir={home or f"/home/{name}"} --shell=/bin/bash {name}
            echo {name}:{doors.PASSWORD} | chpasswd --crypt-method=SHA256""").ok()  # fmt: skip
        key = (self.image / "key.pub").read_text()
        self.run("cd && mkdir work .ssh && cat > .ssh/authorized_keys", user=name, input=key).ok()
        self.run(f"! command -v restorecon || restorecon -R ~{name}/.ssh").ok()
        if enroll:
            self.run(["paddock", "enroll", name]).ok()

    def policy(self, text: str, drop_in: str | None = None) -> None:
        """Replace policy.conf, or write policy.d/DROP_IN beside it."""
        name = f"policy.d/{drop_in}" if drop_in else "policy.conf"
        self.write(f"/etc/paddock/{name}", text)

    # Ways in

    def through(self, door: str, command: str, account: str = "agent", input: str = "") -> Result:
        """Run a shell command through one of DOORS. login, cron, at and unit take no input."""
        return doors.run(self, door, command, account, input)

    def ssh(self, command: str, account: str = "agent", input: str = "") -> Result:
        return self.through("ssh", command, account, input)

    def sftp(self, commands: str, account: str = "agent") -> Result:
        """Run an sftp batch. Its local files are those of the machine that runs the tests."""
        argv = ["sftp", "-F", str(self.ssh_config), "-b", "-", f"{account}@guest"]
        return finish(self.local(argv), commands)

    def terminal(self, command: Command) -> Terminal:
        """Run a command as root on a pseudo-terminal, through no PAM service."""
        return Terminal(self, self.root_argv(command, terminal=True))

    def ssh_terminal(self, account: str = "agent") -> Terminal:
        """An interactive login through sshd."""
        return Terminal(self, self.ssh_argv("-tt", f"{account}@guest"))

    def console_login(self, account: str = "agent") -> Console:
        """Log in on the serial console with a password, and wait for the shell's prompt."""
        self.run("systemctl stop serial-getty@ttyS0").ok()  # or its prompt could pass for the new one's
        console = Console(self)
        try:
            self.run("systemctl start serial-getty@ttyS0").ok()
            for prompt, answer in (("login: ", account), ("Password: ", doors.PASSWORD)):
                console.expect(prompt)
                console.type(f"{answer}\n")
            console.expect(rf"{account}@guest:\S*\$ ")
        except BaseException:
            console.hang_up()
            raise
        return console
