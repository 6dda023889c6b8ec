"""paddock setup, against the real libpam. No daemon runs, so a wired way in refuses the agent."""

import json
import random

import pytest
from throwaway import SOURCE, wait_for

LINE = "session\trequisite\tpam_paddock.so\t# added by paddock setup\n"
PAM_DOORS = ("ssh", "su-shell", "su-login", "sudo", "runuser", "runuser-login")
SERVICES = ("sshd", "login", "su", "su-l", "runuser", "runuser-l", "sudo", "sudo-i", "cron", "atd")

# Where version 0.1.0 put its lines.
WIRE_AS_RELEASED = f"""set -e; cd /etc/pam.d
    sed -i '1i {LINE.strip().replace("session", "account")}' common-account
    sed -i '1a {LINE.strip()}' sudo sudo-i
    sed -i '$a {LINE.strip()}' common-session common-session-noninteractive runuser runuser-l"""


def pam_files(host):
    """Every line of every file, and each file's owner and mode."""
    return host.run("cd /etc/pam.d && grep -R '' . && stat -c '%n %F %U %a' *").ok()


def lines_of(host, name, kind):
    lines = (line.split() for line in host.read(f"/etc/pam.d/{name}").splitlines())
    return [words[1:3] for words in lines if words and words[0].lstrip("-") in (kind, "@include")]


def assert_is_enclosed(host, name):
    lines = [line for line in host.read(f"/etc/pam.d/{name}").splitlines() if line.strip()[:1] not in "#"]
    assert f"pam_paddock.so first={name}\t" in lines[0] and f"pam_paddock.so last={name}\t" in lines[-1]
    assert sum("pam_paddock" in line for line in lines) == 2


def run_setup(host, *options):
    result = host.run(["paddock", "setup", "--json", *options])
    return result.returncode, json.loads(result.stdout)


@pytest.fixture
def host(bare_host):
    """The agent is designated by group only, so nothing but PAM stands in its way."""
    bare_host.add_account("person", enroll=False)
    bare_host.add_account("agent", enroll=False)
    bare_host.run("groupadd --system paddock && gpasswd --add agent paddock").ok()
    bare_host.start("sshd")
    return bare_host


def assert_only_the_agent_is_refused(host, told="paddock:"):
    for door in PAM_DOORS:
        assert host.through(door, "echo ran", "person").ok() == "ran\n", door
        result = host.through(door, "echo ran")
        assert result.returncode != 0 and "ran" not in result.stdout, door
        assert told in result.stderr + result.stdout, door


def test_debian_stacks_are_wired_once_and_restored(host):
    before = pam_files(host)
    assert host.through("sudo", "echo ran").ok() == "ran\n"

    status, report = run_setup(host)
    assert (status, report["changed"], report["problems"], report["warnings"]) == (0, True, [], [])
    ours = ["requisite", "pam_paddock.so"]
    assert lines_of(host, "common-account", "account")[0] == ours
    for name in ("common-session", "common-session-noninteractive"):
        assert lines_of(host, name, "session")[-1] == ours
    for name in SERVICES:
        assert_is_enclosed(host, name)
    assert len(report["files"]) == 3 + len(SERVICES)
    assert host.run("id -un paddock-egress").ok() == "paddock-egress\n"
    assert_only_the_agent_is_refused(host)

    wired = pam_files(host)
    assert run_setup(host)[1]["changed"] is False
    assert pam_files(host) == wired

    host.run("gpasswd --delete agent paddock").ok()
    assert run_setup(host, "--remove")[1]["changed"] is True
    assert pam_files(host) == before
    assert run_setup(host, "--remove")[1]["changed"] is False


def test_an_upgrade_moves_the_lines(host):
    untouched = pam_files(host)
    host.run("paddock setup").ok()
    wired = pam_files(host)
    host.run("gpasswd -d agent paddock && paddock setup --remove && gpasswd -a agent paddock").ok()
    assert pam_files(host) == untouched

    host.run(WIRE_AS_RELEASED).ok()
    assert_only_the_agent_is_refused(host)
    assert "sshd: its session stack lacks the first or the last line" in host.run("paddock doctor").stdout
    host.run("paddock setup").ok()
    assert pam_files(host) == wired


def test_the_wiring_survives_pam_auth_update(host):
    host.run("paddock setup").ok()
    host.run("DEBIAN_FRONTEND=noninteractive pam-auth-update --enable mkhomedir").ok()
    assert "pam_mkhomedir" in host.read("/etc/pam.d/common-session")
    assert run_setup(host)[1]["changed"] is False
    assert_only_the_agent_is_refused(host)


def test_an_authselect_layout_is_wired_without_touching_its_generated_files(host):
    host.run(f"""set -e
        rm -r /etc/pam.d /usr/lib/pam.d
        cp -r {SOURCE}/tests/system/authselect /etc/pam.d
        mkdir /etc/authselect && cd /etc/pam.d && cp system-auth password-auth
        for name in system-auth password-auth postlogin; do
            mv $name /etc/authselect && ln -s /etc/authselect/$name .
        done""").ok()
    before, generated = pam_files(host), host.run("cat /etc/authselect/*").ok()
    assert host.ssh("echo ran").ok() == "ran\n"

    status, report = run_setup(host)
    assert (status, report["warnings"]) == (0, [])
    assert sorted(path.split("/")[-1] for path in report["files"]) == [
        "cockpit", "crond", "runuser", "runuser-l", "sshd", "su", "su-l", "sudo", "sudo-i",
    ]  # fmt: skip
    assert host.run("cat /etc/authselect/*").ok() == generated
    assert_only_the_agent_is_refused(host)

    host.run("gpasswd --delete agent paddock && paddock setup --remove").ok()
    assert pam_files(host) == before


@pytest.mark.parametrize("name, text, complaint", [
    ("common-session", "session sufficient pam_permit.so\n", "can skip"),
    ("common-session", "Session [ success = done default=ignore ] pam_permit.so\n", "can skip"),
    ("common-session", "session \\\n\n  sufficient \\\n pam_permit.so\n", "can skip"),
    ("runuser", "session [success=1] pam_permit.so\n", "lacks the first or the last line"),
    ("runuser", "session whenever pam_permit.so\n", "not understood"),
    ("runuser", "session required pam_permit.so\r\n", "not understood"),
    ("runuser", "session required pam_permit.so \\\n", "not understood"),
    ("runuser", "session include absent\n", "cannot be read"),
    ("runuser", "session include runuser\n", "includes itself"),
    ("runuser", "\0", "cannot be read"),
])  # fmt: skip
def test_a_stack_that_is_not_understood_is_left_alone(host, name, text, complaint):
    host.run(f"cat >> /etc/pam.d/{name}", input=text).ok()
    before = pam_files(host)
    result = host.run("paddock setup")
    assert result.returncode == 1
    assert complaint in result.stderr
    assert 'make "session requisite pam_paddock.so first=' in result.stderr
    assert pam_files(host) == before


def test_lines_placed_by_hand_count(host):
    host.run("""sed -i -e '1i session requisite pam_paddock.so first=su' \\
        -e '$a session [success=done ignore=ignore default=die] pam_paddock.so last=su' /etc/pam.d/su
        echo 'session requisite pam_paddock.so' >> /etc/pam.d/common-session""").ok()  # fmt: skip
    status, report = run_setup(host)
    assert status == 0 and not {"/etc/pam.d/common-session", "/etc/pam.d/su"} & set(report["files"])
    assert_only_the_agent_is_refused(host)


def test_a_service_that_cannot_be_wired_is_a_warning(host):
    host.write("/usr/lib/pam.d/kiosk", "session required pam_permit.so\n")
    status, report = run_setup(host)
    assert (status, [finding["service"] for finding in report["warnings"]]) == (0, ["kiosk"])


def test_random_stacks_never_let_the_agent_by_and_change_nothing_for_people(host):
    controls = ["required", "optional", "optional", "sufficient", "[success=1 default=ignore]",
                "[default=2]", "[success=ok default=reset]", "[success=done default=1]"]  # fmt: skip
    modules = ["pam_permit.so", "pam_permit.so", "pam_succeed_if.so quiet user = nobody"]
    generator = random.Random(7)

    def some_lines():
        count = generator.randint(0, 2)
        pairs = [(generator.choice(controls), generator.choice(modules)) for _ in range(count)]
        return "".join(f"session {control} {module}\n" for control, module in pairs)

    outcomes = set()
    for _ in range(60):
        shared = some_lines() + "session required pam_permit.so\n" + some_lines()
        join = generator.choice(["@include", "session include", "session substack"])
        own = f"{some_lines()}{join} common-session\n{some_lines()}"
        script = """
            printf %s "$1" > /etc/pam.d/common-session
            printf 'auth sufficient pam_rootok.so\\n%s' "$2" > /etc/pam.d/runuser
            try() { "$@" &> /dev/null; echo $?; }
            try runuser -u person true; try runuser -u agent true; try paddock setup
            try runuser -u person true; try runuser -u agent true
            sed -i /pam_paddock/d /etc/pam.d/*"""
        statuses = host.run(["bash", "-c", script, "-", shared, own]).ok().split()
        person_before, agent_before, wired, person, agent = (text == "0" for text in statuses)
        assert person == person_before, (shared, own)
        assert agent == (agent_before and not wired), (shared, own)
        outcomes.add((agent_before, wired))
    assert {(True, True), (True, False)} <= outcomes


def test_removal_bars_enrolled_accounts_until_setup_or_release(host):
    untouched = pam_files(host)
    host.run("paddock setup").ok()
    wired = pam_files(host)
    status, report = run_setup(host, "--remove")
    assert (status, report["barred"]) == (0, ["agent"])
    assert "pam_paddock" not in pam_files(host)
    assert_only_the_agent_is_refused(host, told="")
    assert run_setup(host, "--remove")[1]["changed"] is False

    host.run("paddock setup").ok()
    assert pam_files(host) == wired
    host.run("paddock setup --remove && gpasswd --delete agent paddock").ok()
    assert host.ssh("id -un").ok() == "agent\n"
    assert run_setup(host, "--remove")[1]["barred"] == []
    assert pam_files(host) == untouched


def test_a_barred_account_gets_no_cron_job(host):
    host.run("paddock setup && paddock setup --remove").ok()
    host.write("/etc/cron.d/both", "@reboot agent touch /tmp/agent\n@reboot person touch /tmp/person\n")
    host.start("cron")
    wait_for(lambda: host.exists("/tmp/person"))
    wait_for(lambda: any("not met" in e["MESSAGE"] for e in host.journal()))
    assert not host.exists("/tmp/agent")


@pytest.mark.parametrize(
    "change, complaint",
    [
        ("useradd --shell /usr/bin/paddock-sh by-shell", '"by-shell"'),
        ("gpasswd --add root paddock", "root would be locked out"),
    ],
)
def test_removal_is_refused_where_a_bar_would_miss_or_lock_root_out(host, change, complaint):
    host.run(f"paddock setup && useradd --gid paddock by-gid && {change}").ok()
    before = pam_files(host)
    result = host.run("paddock setup --remove")
    assert result.returncode == 1 and complaint in result.stderr
    assert pam_files(host) == before


def test_removal_does_not_move_a_jump(host):
    host.run("gpasswd --delete agent paddock && paddock setup").ok()
    host.write("/etc/pam.d/custom", f"session [default=1] pam_permit.so\n{LINE}@include runuser\n")
    before = pam_files(host)
    result = host.run("paddock setup --remove")
    assert result.returncode == 1 and "/etc/pam.d/custom:1 jumps over" in result.stderr
    assert pam_files(host) == before


@pytest.mark.parametrize("breakage", ["rm $module", "echo junk > $module", "user"])
def test_nothing_is_wired_if_the_module_would_not_load_or_the_caller_is_not_root(host, breakage):
    before = pam_files(host)
    if breakage == "user":
        result, complaint = host.run("paddock setup", user="person"), "only root"
    else:
        host.run(f"module=$(ls /usr/lib/*/security/pam_paddock.so); {breakage}").ok()
        result, complaint = host.run("paddock setup"), "pam_paddock.so"
    assert result.returncode == 1 and complaint in result.stderr
    assert pam_files(host) == before
