"""What other systems have and Debian 12 does not use: the next libraries, and dnf."""

import json
import re
import shlex
import shutil
import subprocess
from pathlib import Path

import pytest
from throwaway import CHECKOUT, SOURCE

pytestmark = pytest.mark.full


def compile_users_of(library, headers):
    """Compiles each file that includes one of the library's headers, as the default build does."""
    count = 0
    for entry in json.loads((CHECKOUT / "build/default/compile_commands.json").read_text()):
        argv = shlex.split(entry["command"])
        argv[argv.index("-o") + 1] = "/dev/null"
        argv += ["-isystem", headers]
        included = subprocess.run([*argv, "-M", "-MF-"], cwd=entry["directory"], capture_output=True, text=True)
        if f"{headers}/{library}/" in included.stdout or included.returncode != 0:
            result = subprocess.run([*argv, "-Werror"], cwd=entry["directory"], capture_output=True, text=True)
            assert result.returncode == 0, result.stderr
            count += 1
    return count


def test_it_compiles_with_openssl_4(tmp_path):
    if not shutil.which("micromamba"):
        pytest.skip("micromamba is needed to fetch OpenSSL 4")
    subprocess.run(["micromamba", "create", "--yes", "--prefix", tmp_path / "root", "--override-channels",
                    "--channel=conda-forge", "openssl=4"], check=True)  # fmt: skip
    assert compile_users_of("openssl", tmp_path / "root/include") > 10


def test_it_compiles_with_the_digest_functions_of_nettle_4(tmp_path):
    """The machine's own headers stand in for that release's, with its number and its prototypes."""
    (tmp_path / "nettle").mkdir()
    for header in Path("/usr/include/nettle").glob("*.h"):
        text = re.sub(r"(_digest ?\([^,]*,)\s*size_t length,", r"\1", header.read_text())
        (tmp_path / "nettle" / header.name).write_text(re.sub(r"(NETTLE_VERSION_MAJOR) \d+", r"\1 4", text))
    assert compile_users_of("nettle", tmp_path) > 0


@pytest.mark.packages("ansible-core", "dnf", "rpm")
def test_the_role_installs_an_unsigned_rpm_only_if_told_to(bare_host):
    host = bare_host
    host.write("/root/p.spec", "Name: unsigned\nVersion: 1\nRelease: 1\nSummary: s\nLicense: none\nBuildArch: noarch\n%description\n%files\n")
    host.run("rpmbuild --quiet --define '_rpmdir /root' -bb /root/p.spec").ok()
    host.write("/root/play.json", json.dumps([{
        "hosts": "localhost", "gather_facts": False,
        "vars": {"paddock_package_file": "/root/noarch/unsigned-1-1.noarch.rpm", "ansible_python_interpreter": "/usr/bin/python3"},
        "tasks": [{"import_role": {"name": f"{SOURCE}/packaging/ansible/roles/paddock", "tasks_from": "package_file"}}],
    }]))  # fmt: skip

    def play(**variables):
        facts = {"ansible_facts": {"pkg_mgr": "dnf"}}
        return host.run(["ansible-playbook", f"--extra-vars={json.dumps(facts | variables)}", "/root/play.json"], timeout=240)

    assert "Failed to validate GPG signature" in play().stdout
    assert host.run("rpm -q unsigned").returncode == 1
    play(paddock_allow_unsigned_rpm=True).ok()
    host.run("rpm -q unsigned").ok()
