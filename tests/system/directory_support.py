"""A real slapd on the throwaway host's loopback, behind SSSD or nslcd."""

import signal

from throwaway import Host, wait_for

BASE = "dc=directory,dc=test"
URI = "ldap://127.0.0.1/"

SLAPD = f"""
include /etc/ldap/schema/core.schema
include /etc/ldap/schema/cosine.schema
include /etc/ldap/schema/nis.schema
moduleload /usr/lib/ldap/back_mdb
database mdb
suffix {BASE}
rootdn cn=admin,{BASE}
rootpw secret
directory /var/tmp/ldap
"""

# The caches are short, so that a test need not wait for them.
SSSD = f"""
[sssd]
services = nss, pam
domains = test
[nss]
memcache_timeout = 0
entry_negative_timeout = 0
[domain/test]
id_provider = ldap
ldap_uri = {URI}
ldap_search_base = {BASE}
ldap_id_use_start_tls = false
entry_cache_timeout = 1
ldap_rfc2307_fallback_to_local_users = true
"""

CLIENTS = {
    "sssd": ("sss", "/etc/sssd/sssd.conf", SSSD, "exec sssd --interactive --logger=files"),
    "nslcd": ("ldap", "/etc/nslcd.conf", f"uid nslcd\ngid nslcd\nuri {URI}\nbase {BASE}\n",
              "install -d -o nslcd /run/nslcd && exec nslcd --nofork"),
}  # fmt: skip
PACKAGES = {
    "sssd": ("slapd", "ldap-utils", "sssd-ldap", "libnss-sss", "libpam-sss"),
    "nslcd": ("slapd", "ldap-utils", "nslcd", "libnss-ldapd", "libpam-ldapd"),
}


class Directory:
    def __init__(self, host: Host, client: str) -> None:
        self.host, self._number = host, 20000
        source, path, settings, self._command = CLIENTS[client]
        host.write("/etc/ldap/test.conf", SLAPD)
        host.spawn(f"mkdir /var/tmp/ldap && exec slapd -d 0 -f /etc/ldap/test.conf -h {URI}")
        wait_for(lambda: host.run(f"ldapwhoami -x -H {URI}").returncode == 0, "slapd")
        self._change(BASE, "add", "objectClass: domain\ndc: directory")
        self.add_group("witness")
        host.write(path, settings, mode=0o600)
        host.run(["sed", "-Ei", f"/^(passwd|group|shadow):/ {{ / {source}/! s/$/ {source}/ }}",
                  "/etc/nsswitch.conf"]).ok()  # fmt: skip
        self.start_client()
        for service in ("paddockd", "sshd"):
            host.stop(service)
            host.start(service)

    def start_client(self) -> None:
        self._client = self.host.spawn(self._command)
        wait_for(lambda: self.host.run("getent group witness").stdout, "the directory's client")

    def stop_client(self) -> None:
        self._client.send_signal(signal.SIGTERM)
        self._client.wait(20)
        assert self.host.run("getent group witness").stdout == ""

    def _change(self, name: str, kind: str, lines: str = "") -> None:
        modify = f"ldapmodify -x -H {URI} -D cn=admin,{BASE} -w secret"
        self.host.run(modify, input=f"dn: {name}\nchangetype: {kind}\n{lines}\n").ok()

    def add_group(self, name: str, *members: str) -> int:
        self._number += 1
        lines = [f"objectClass: posixGroup\ncn: {name}\ngidNumber: {self._number}"]
        self._change(f"cn={name},{BASE}", "add", "\n".join(lines + [f"memberUid: {m}" for m in members]))
        for member in members if name != "paddock" else ():
            wait_for(lambda: f"({name})" in self.host.run(["id", member]).stdout, "the membership")
        return self._number

    def add_paddocks_group(self, *members: str) -> None:
        """With the restart that docs/admin.md asks for."""
        self.add_group("paddock", *members)
        self.stop_client()
        self.start_client()

    def add_account(self, name: str, shell: str = "/bin/bash") -> None:
        number = self.add_group(name)
        self._change(f"uid={name},{BASE}", "add", "\n".join([
            "objectClass: account", "objectClass: posixAccount", f"uid: {name}", f"cn: {name}",
            f"uidNumber: {number}", f"gidNumber: {number}", f"homeDirectory: /home/{name}",
            f"loginShell: {shell}",
        ]))  # fmt: skip
        self.host.run(f"install -d -o {number} -g {number} /home/{name} /home/{name}/work").ok()

    def _await(self, command: str, unwanted: str) -> None:
        wait_for(lambda: unwanted not in self.host.run(command).stdout, f"`{command}` to change")

    def remove_member(self, group: str, member: str) -> None:
        self._change(f"cn={group},{BASE}", "modify", f"delete: memberUid\nmemberUid: {member}")
        self._await(f"id {member}", f"({group})")

    def remove_group(self, group: str, member: str) -> None:
        self._change(f"cn={group},{BASE}", "delete")
        self._await(f"id {member}", f"({group})")

    def remove_shell(self, name: str) -> None:
        self._change(f"uid={name},{BASE}", "modify", "delete: loginShell")
        self._await(f"getent passwd {name}", "paddock-sh")
