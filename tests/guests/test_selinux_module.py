"""The SELinux module, linked against a model of Fedora's policy. It boots nothing."""

import re
import subprocess
from pathlib import Path

import pytest
from throwaway import CHECKOUT

pytestmark = pytest.mark.full

MODEL = Path(__file__).with_name("fedora_model.conf").read_text()
LINK = f"""
{CHECKOUT}/packaging/selinux/build .
checkmodule -M -o base.mod base.conf
semodule_package -o base.pp -m base.mod
semodule_link -o linked base.pp paddock.pp
semodule_expand linked policy
checkpolicy -M -b -F -o policy.conf policy
"""


def link(folder, model):
    (folder / "base.conf").write_text(model)
    return subprocess.run(["sh", "-ec", LINK], cwd=folder, capture_output=True, text=True)


def members(folder, attribute):
    text = (folder / "policy.conf").read_text()
    return set(re.findall(rf"^typeattribute (\w+) .*\b{attribute}\b", text, re.M))


def test_it_links_and_names_fedoras_domains(tmp_path):
    result = link(tmp_path, MODEL)
    assert result.returncode == 0, result.stderr
    assert members(tmp_path, "paddock_door") == {"crond_t", "local_login_t", "sshd_t"}
    assert members(tmp_path, "paddock_unit") == {"initrc_t", "unconfined_service_t"}
    assert "allow paddockd_t system_dbusd_t:dbus { send_msg };" in (tmp_path / "policy.conf").read_text()
    assert "type_transition init_t paddockd_exec_t:process paddockd_t;" in (tmp_path / "policy.conf").read_text()


def test_a_domain_for_sshd_session_becomes_a_door(tmp_path):
    result = link(tmp_path, MODEL.replace("type xdm_t,", "type sshd_session_t,"))
    assert result.returncode == 0, result.stderr
    assert "sshd_session_t" in members(tmp_path, "paddock_door")


@pytest.mark.parametrize("name", ["crond_t", "local_login_t", "sshd_t", "unconfined_service_t"])
def test_a_policy_may_lack_an_optional_type(tmp_path, name):
    result = link(tmp_path, MODEL.replace(f"type {name},", "type another_t,"))
    assert result.returncode == 0, result.stderr
    assert len(members(tmp_path, "paddock_door") | members(tmp_path, "paddock_unit")) == 4


def test_a_missing_type_that_is_required_fails_the_link(tmp_path):
    result = link(tmp_path, MODEL.replace("type nsfs_t;", ""))
    assert result.returncode != 0 and "nsfs_t" in result.stderr
