"""The deb on systems that run real systemd, its rollout with Ansible, and the rpm's contents."""

import json
import re
import subprocess

import pytest
from throwaway import CHECKOUT, SOURCE, Host, wait_for
from throwaway.booted import Booted, image_for

PACKAGES = ["ansible-core", "systemd-container", "systemd-journal-remote"]
COLLECTED = "/var/tmp/collected"
CONFINED = "grep -q 'NoNewPrivs:.1' /proc/self/status && ! touch ~/outside 2> /dev/null"
TICKER = "while /bin/sleep 0.1; do echo >> ticks; done"


def output(*argv):
    result = subprocess.run(argv, capture_output=True, text=True)
    assert result.returncode == 0, (result.stdout + result.stderr)[-5000:]
    return result.stdout


def build(kind, pattern):
    output(CHECKOUT / "packaging/build", kind)
    return max((CHECKOUT / "build/packages").glob(pattern), key=lambda path: path.stat().st_mtime)


@pytest.fixture(scope="module")
def deb():
    return build("deb", "paddock_*.deb")


@pytest.fixture(scope="module")
def rpm():
    return build("rpm", "paddock-[0-9]*.rpm")


@pytest.fixture
def site(deb):
    """The control machine and collector, with the deb as /root/paddock.deb."""
    with Host(PACKAGES) as host:
        host.run(["cp", f"{SOURCE}/build/packages/{deb.name}", "/root/paddock.deb"]).ok()
        yield host


@pytest.mark.parametrize(
    "line, offered",
    [("do", "doctor"), ("audit --ver", "--verify"), ("audit --event = he", "heartbeat"),
     ("audit --format o", "ocsf"), ("audit --cur", "--cursor-file"),
     ("audit --tr", "--tree"), ("enroll roo", "root"), ("why co", "connect"), ("sug", "suggest"),
     ("apply --pre", "--previous"), ("apply /et", "/etc"), ("check --root /et", "/etc"), ("check --rep", "--replay"),
     ("freeze roo", "root"), ("thaw roo", "root"), ("evidence roo", "root"), ("evidence root /et", "/etc"),
     ("wrap paddock-m", "paddock-metrics.service"), ("approvals --gr", "--granted"), ("rev", "revoke"),
     ("met", "metrics"), ("why --group roo", "root"), ("audit --event fr", "freeze"),
     ("ta", "task"), ("task disc", "discard"), ("task apply --re", "--refs")],
)  # fmt: skip
def test_completion(bare_host, line, offered):
    assert bare_host.run(f""". /usr/share/bash-completion/completions/paddock
        COMP_WORDS=(paddock {line}) COMP_CWORD={len(line.split())}
        _paddock paddock; echo "${{COMPREPLY[@]}}" """).ok() == f"{offered}\n"


def test_each_command_and_option_has_help_and_a_manual_entry(bare_host):
    manual = (CHECKOUT / "packaging/man/paddock.1").read_text().replace("\\-", "-")
    heads = " ".join(re.findall(r"^\.TP\n(.*)", manual, re.M))
    commands = re.findall(r"^  ((?:task )?[a-z]+) ", bare_host.run("paddock --help").ok(), re.M)
    assert len(commands) >= 23
    for command in commands:
        options = set(re.findall(r"^  (--[a-z-]+)", bare_host.run(["paddock", *command.split(), "--help"]).ok(), re.M))
        assert re.search(rf'[ "]{command}\b', heads) and all(option in manual for option in options - {"--help"}), command
        assert "--json" in options or command in ("exec", "run")


def test_the_examples_are_valid_policy(bare_host):
    for name in ("claude-code", "codex"):
        bare_host.write(f"/etc/paddock/{name}.key", "dummy-key\n", mode=0o600)
        bare_host.run(f"paddock check /usr/share/paddock/examples/{name}.conf --as policy.d/a.conf").ok()


@pytest.mark.full
def test_lintian(deb):
    output("lintian", "--allow-root", "--fail-on=error", deb)
    assert "/usr/share/doc/paddock/changelog.gz" in output("dpkg-deb", "--contents", deb)


@pytest.mark.full
def test_the_rpm(rpm):
    report = subprocess.run(
        ["rpmlint", "--rpmlintrc", CHECKOUT / "packaging/rpm/paddock.rpmlintrc", rpm],
        capture_output=True, text=True,
    ).stdout  # fmt: skip
    assert "1 packages and 0 specfiles checked; 0 errors" in report, report

    files = output("rpm", "-qp", "--qf", "[%{FILENAMES} %{FILEFLAGS:fflags} %{FILEMODES:perms}\n]", rpm)
    assert "/etc/paddock/policy.conf cng -rw-r--r--" in files and "/CHANGELOG.md d " in files
    assert not re.search(r" [-d](..s|....w|.....s|.......w)\S*$", files, re.M)
    for path in (
        "/usr/bin/paddock-sh", "/usr/sbin/paddockd", "/usr/libexec/paddock/bash",
        "/usr/lib64/security/pam_paddock.so", "/usr/lib/systemd/system/paddock-agent@.service",
        "/usr/share/selinux/packages/paddock.pp", "/usr/share/man/man5/paddock.conf.5.gz",
    ):  # fmt: skip
        assert f"\n{path} " in files


@pytest.mark.full
def test_the_rpms_scriptlets(rpm, bare_host):
    """They run on the throwaway host's own installation, with the argument that rpm would give."""

    def scriptlet(name, installed):
        text = output("rpm", "-qp", "--qf", f"%{{{name}}}", rpm)
        return bare_host.run(["sh", "-c", text, name, installed]).returncode

    def is_wired():
        return bare_host.run("grep -rq pam_paddock /etc/pam.d").returncode == 0

    bare_host.run("rm -f /usr/sbin/semodule").ok()
    assert (scriptlet("POSTIN", 1), is_wired()) == (0, True)
    bare_host.add_account("agent")
    assert (scriptlet("POSTIN", 2), scriptlet("PREUN", 1), is_wired()) == (0, 0, True)
    assert (scriptlet("PREUN", 0), is_wired()) == (0, False)
    assert bare_host.run("runuser -u agent true").returncode == 1
    bare_host.run("paddock release agent && runuser -u agent true").ok()
    assert (scriptlet("PREUN", 0), scriptlet("POSTUN", 0), is_wired()) == (0, 0, False)


# Each makes and installs a package that owns policy.conf as the earlier releases' did, and has nothing else.
OLD_DEB = """mkdir -p old/DEBIAN old/etc/paddock; cp policy.conf old/etc/paddock; echo /etc/paddock/policy.conf > old/DEBIAN/conffiles
    printf '%s\\n' 'Package: paddock' 'Version: 0.1.0-1' 'Architecture: all' 'Maintainer: a <a@example.com>' 'Description: old' > old/DEBIAN/control
    dpkg-deb --build old old.deb; dpkg --install old.deb"""
OLD_RPM = """printf '%s\\n' 'Name: paddock' 'Version: 0.1.0' 'Release: 1' 'Summary: old' 'License: none' %description old %install \\
        'install -D -m 644 /root/policy.conf %{buildroot}/etc/paddock/policy.conf' %files '%config(noreplace) /etc/paddock/policy.conf' > old.spec
    rpmbuild --quiet -bb old.spec; rpm --install rpmbuild/RPMS/*/paddock-0.1.0*.rpm"""
KINDS = {
    "deb": (OLD_DEB, "dpkg --force-depends --force-confnew --install", "dpkg --purge paddock"),
    "rpm": (OLD_RPM, "rpm --nodeps --upgrade", "rpm --erase paddock"),
}


@pytest.mark.full
@pytest.mark.parametrize("release", ["4554ca1", "0d58f35"])
@pytest.mark.parametrize("kind", KINDS)
def test_an_upgrade_keeps_an_unedited_policy(request, bare_host, kind, release):
    found = subprocess.run(["git", "-c", f"safe.directory={CHECKOUT}", "-C", CHECKOUT, "show", f"{release}:managed/policy.conf"],
                           capture_output=True, text=True)  # fmt: skip
    if found.returncode != 0:
        pytest.skip(f"the history lacks {release}")
    install_old, install, remove = KINDS[kind]
    install += f" {SOURCE}/build/packages/{request.getfixturevalue(kind).name}"
    bare_host.write("/root/policy.conf", found.stdout)
    bare_host.run(f"set -e; rm -f /usr/sbin/semodule /etc/paddock/policy.conf; {install_old}; {install}", cwd="/root", timeout=120).ok()
    assert bare_host.read("/etc/paddock/policy.conf") == found.stdout != bare_host.read("/usr/share/paddock/policy.conf")
    assert bare_host.run("paddock check && paddock --version").ok().endswith(" 0.2.0\n")

    bare_host.run(remove).ok()
    assert bare_host.run("cat /etc/paddock/policy.conf*").stdout == (found.stdout if kind == "rpm" else "")
    bare_host.run(f"{install} && cmp /etc/paddock/policy.conf /usr/share/paddock/policy.conf", timeout=120).ok()


def keeps_ticking(system):
    def ticks():
        return int(system.run("cat /home/agent/work/ticks | wc -l").stdout)

    before = ticks()
    return wait_for(lambda: ticks() > before + 2, "the job to go on")


def check_the_unit_template(system):
    system.write("/etc/paddock/agents/agent.env", f"AGENT_COMMAND={CONFINED} && {TICKER}\n")
    system.run("systemctl start paddock-agent@agent").ok()
    assert keeps_ticking(system)
    system.run("systemctl restart paddockd").ok()
    assert keeps_ticking(system)
    system.run("systemctl stop paddock-agent@agent").ok()
    assert system.run("pgrep -u agent").stdout == ""
    assert system.run("systemctl show -P Result paddock-agent@agent").ok() == "success\n"


def check_an_example_as_systemd_reads_it(system):
    system.write("/usr/local/bin/claude", '#!/bin/sh\nprintf "%s\\n" "$@" > ~/work/arguments\n')
    system.run("""set -e; chmod +x /usr/local/bin/claude
        cp /usr/share/paddock/examples/claude-code.env /etc/paddock/agents/agent.env
        systemctl start --wait paddock-agent@agent""").ok()  # fmt: skip
    assert system.run("tail -2 /home/agent/work/arguments").ok().splitlines() == [
        '{"sandbox":{"enabled":false}}', "Read TASK.md and do what it says.",
    ]  # fmt: skip


def check_an_upgrade_under_running_jobs(system):
    system.run("""set -e; dpkg-deb --raw-extract /root/paddock.deb /tmp/next
        sed -i 's/^Version: .*/&+next/' /tmp/next/DEBIAN/control
        dpkg-deb -Znone --build /tmp/next /root/next.deb
        echo '# Edited here.' >> /etc/paddock/policy.conf""").ok()  # fmt: skip
    system.run("cp -r /etc/paddock /root/policy && touch /root/policy/note && paddock apply /root/policy").ok()
    system.ssh(f"nohup bash -c '{TICKER}' > /dev/null 2>&1 &").ok()
    waiting = system.host.spawn(["ssh", f"agent@{system.name}", "echo up; read -r; /bin/echo on"])
    assert waiting.stdout.readline() == "up\n"
    daemon = system.run("systemctl show -P MainPID paddockd").ok()

    system.run("dpkg --install /root/next.deb").ok()
    assert system.run("systemctl show -P MainPID paddockd").ok() not in (daemon, "0\n")
    assert (waiting.communicate("\n", 20)[0], waiting.returncode) == ("on\n", 0)
    assert keeps_ticking(system) and "Edited" in system.run("cat /etc/paddock/policy.conf").ok()
    system.ssh(CONFINED).ok()

    system.run("systemctl stop paddockd.socket paddockd.service").ok()
    assert keeps_ticking(system) and system.ssh("true").returncode != 0
    system.run("systemctl start paddockd.socket").ok()
    assert "ticks" in system.ssh("pgrep -af 'tick[s]'").ok()
    system.run("paddock audit --verify && paddock stop agent").ok()


def check_an_upgrade_across_formats(system):
    """Without its second byte, a sandbox's lock file is as the earlier formats wrote it."""

    def run_of(unit):
        return system.run(f"systemctl is-active -q {unit} && systemctl show -P InvocationID {unit}").stdout

    units = ["paddock-agent@agent", "ticker"]
    system.write("/etc/paddock/agents/agent.env", f"AGENT_COMMAND={TICKER}\n")
    system.write("/etc/systemd/system/ticker.service", "[Service]\nUser=agent\nExecStart=/bin/sleep 600\n")
    system.run(["sh", "-ec", 'systemctl daemon-reload; paddock wrap ticker; systemctl start "$@"', "start", *units]).ok()
    assert keeps_ticking(system)
    before = [run_of(unit) for unit in units]
    system.run("dpkg --install /root/next.deb").ok()
    assert all(before) and [run_of(unit) for unit in units] == before

    system.run("truncate -s 1 /run/paddock/state/$(id -u agent)/frame && dpkg --install /root/next.deb", timeout=120).ok()
    wait_for(lambda: all(run_of(unit) not in ("", *before) for unit in units), "the units to start again")
    assert keeps_ticking(system) and "another format" in system.run("paddock audit --event killed --json").ok()
    system.run(f"systemctl stop {' '.join(units)} && paddock stop agent").ok()


@pytest.mark.full
def test_install_run_upgrade_and_purge(site, deb):
    system = Booted(site, image_for(deb), "one", 2201)
    pam = system.run("grep -r '' /etc/pam.d | sort").ok()
    system.add_account("agent")
    system.add_account("person")
    site.run(f"cp /root/paddock.deb {system.root}/root").ok()
    system.run("dpkg --install /root/paddock.deb && paddock enroll agent").ok()

    assert system.ssh(f"{CONFINED} && pwd").ok() == "/home/agent/work\n"
    assert system.ssh(CONFINED, "person").returncode == 1
    assert "permitlisten none" in system.run("/usr/sbin/sshd -T -C user=agent,host=h,addr=::1").ok()
    system.run("paddock doctor && logrotate --debug /etc/logrotate.d/paddock").ok()
    assert "paddock-sh was given" in system.run("journalctl -x PADDOCK_EVENT=command").ok()
    check_the_unit_template(system)
    check_an_example_as_systemd_reads_it(system)
    check_an_upgrade_under_running_jobs(system)
    check_an_upgrade_across_formats(system)

    assert "agent is still enrolled" in system.run("dpkg --remove paddock").ok()
    assert system.ssh("id -un", "person").ok() == "person\n"
    assert system.ssh("true").returncode != 0
    for account, status in (("agent", 1), ("person", 0)):
        assert system.run(f"runuser -u {account} -- true").returncode == status
    system.run("dpkg --install /root/paddock.deb").ok()
    system.ssh(CONFINED).ok()
    system.run("paddock stop agent && paddock release agent && dpkg --purge paddock").ok()
    assert system.ssh("id -un", "person").ok() == "person\n"
    assert system.run("grep -r '' /etc/pam.d | sort").ok() == pam
    assert system.run("ls -d /etc/paddock/policy.conf /var/log/paddock /etc/ssh/*/50-paddock.conf").stdout == ""
    wait_for(lambda: not system.run("pgrep paddock").stdout, "Paddock's processes to end")


def roll_out(site, allowed, *options, **more):
    """Gives the exit status, and for each host the number of tasks that changed something."""
    site.write("/root/org.conf", f'sandbox = {{ network = {{ {allowed}; }}; }};\n')
    variables = {
        "paddock_package_file": "/root/paddock.deb", "paddock_drop_ins": ["/root/org.conf"],
        "paddock_accounts": ["agent"], "ansible_become": False,
        "ansible_python_interpreter": "/usr/bin/python3", **more,
    }  # fmt: skip
    result = site.run(
        ["ansible-playbook", "--inventory=one,two,", f"--extra-vars={json.dumps(variables)}",
         *options, f"{SOURCE}/packaging/ansible/site.yml"],
        env={"ANSIBLE_PIPELINING": "1"}, timeout=240,
    )  # fmt: skip
    changed = dict(re.findall(r"^(\w+) +: ok=\d+ +changed=(\d+)", result.stdout, re.M))
    return result, {name: int(count) for name, count in changed.items()}


def policies(systems):
    return [s.run("cd /etc/paddock; find -L * -type f -printf '%p %m ' -exec cksum {} ';' | sort; ls /run/paddock-*").stdout for s in systems]


def check_a_tree_that_fails(site, systems, good):
    """A deny with a slip in it, and after it a wide allow that must not go live alone."""
    site.write("/root/wide.conf", 'sandbox = { network = { allowedDomains = ["*.example.com"]; }; };')
    site.write("/root/deny.conf", 'sandbox = { network = { deniedDomians = ["bad.example.com"]; }; };')
    before = policies(systems)
    for options in (("--check",), ()):
        result, changed = roll_out(site, good, *options, paddock_drop_ins=["/root/deny.conf", "/root/wide.conf"])
        assert result.returncode != 0 and result.stdout.count("deniedDomains") >= 2 and changed == {"one": 0, "two": 0}
    assert policies(systems) == before
    for system in systems:
        assert [system.ssh(f"paddock why connect {name}.example.com:443").returncode for name in ("git", "bad")] == [0, 1]


def check_a_change_with_a_secret(site, systems, good):
    site.run("""set -e; echo vault-password > /root/password; echo real-secret-value > /root/token
        ansible-vault encrypt --vault-password-file /root/password /root/token < /dev/null 2>&1 | cat
        mkdir -p /root/whole/policy.d; cp /usr/share/paddock/policy.conf /root/whole""").ok()
    site.write("/root/whole/policy.d/token.conf", """sandbox = { credentials = { envVars = ( { name = "TOKEN"; mode = "mask";
        valueFile = "/etc/paddock/token"; injectHosts = ["git.example.com"]; } ); }; };""")
    options = ("--diff", "--vault-password-file=/root/password")
    more = {"paddock_policy_dir": "/root/whole", "paddock_secret_files": ["/root/token"]}
    before = policies(systems)
    for check in (("--check",), ()):
        assert policies(systems) == before
        result, changed = roll_out(site, good, *options, *check, **more)
        assert changed == {"one": 1, "two": 1} and "sandbox.credentials.envVars" in result.ok() and "real-secret" not in result.stdout
    for system in systems:
        assert system.run("stat -Lc %a /etc/paddock/token; cat /etc/paddock/token").ok() == "600\nreal-secret-value\n"
        assert system.ssh("echo ${TOKEN:?}").ok() != "real-secret-value\n"
    result, changed = roll_out(site, good, paddock_retired_drop_ins=["token.conf"], paddock_retired_files=["token"])
    assert result.ok() and changed == {"one": 1, "two": 1} and policies(systems) == before


@pytest.mark.full
def test_ansible_rolls_out_and_the_summary_shows_drift(site, deb):
    site.spawn(f"""mkdir {COLLECTED}; exec /lib/systemd/systemd-journal-remote \\
        --listen-http=127.0.0.1:19532 --split-mode=none --output={COLLECTED}/all.journal""")
    systems = [Booted(site, image_for(deb), name, port) for name, port in (("one", 2201), ("two", 2202))]
    for system in systems:
        system.add_account("agent")
        system.write("/etc/systemd/journal-upload.conf", "[Upload]\nURL=http://127.0.0.1:19532\n")
        system.run("systemctl start systemd-journal-upload").ok()

    def summary_after_a_command():
        for system in systems:
            system.ssh(CONFINED).ok()
        counts = [len(s.run("paddock audit --json --event command").ok().splitlines()) for s in systems]

        def collected():
            result = site.run(f"paddock audit --summary --json --directory {COLLECTED}")
            report = json.loads(result.stdout)
            seen = [a["commands"] for host in report["hosts"] for a in host["accounts"]]
            return sum(seen) >= sum(counts) and report

        return wait_for(collected, "the upload")

    good = 'allowedDomains = ["git.example.com"]'
    result, changed = roll_out(site, good, "--check")
    assert "were NOT checked" in result.ok() and changed["one"] > 0 and systems[0].run("which paddock").returncode != 0
    result, changed = roll_out(site, good)
    assert result.ok() and changed["one"] == changed["two"] > 0
    for options in ((), ("--check",)):
        result, changed = roll_out(site, good, *options)
        assert result.ok() and changed == {"one": 0, "two": 0}
    check_a_tree_that_fails(site, systems, good)
    check_a_change_with_a_secret(site, systems, good)
    before = summary_after_a_command()
    assert (len(before["hosts"]), before["drift"]) == (2, [])

    systems[1].run("""echo 'contact = "by hand";' > /etc/paddock/policy.d/local.conf""").ok()
    after = summary_after_a_command()
    policies = {host["host"]: host["policy"] for host in after["hosts"]}
    assert "two" in after["drift"]
    assert policies["one"] == before["hosts"][0]["policy"] != policies["two"]
