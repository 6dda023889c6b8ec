"""AppArmor takes every capability from what bwrap starts, by the profile that Ubuntu enables."""

import pytest
from every_guest import *  # noqa: F403

GUEST = "apparmor"
pytestmark = pytest.mark.full


def test_a_child_of_bwrap_can_use_no_capability(guest):
    """It still has the bits, and AppArmor denies each use."""
    script = "cat /proc/self/attr/current; mount -t tmpfs none /mnt; echo $?; chown 1 $0; echo $?"
    command = ["sh", "-c", script, "/root/owned"]
    guest.write("/root/owned", "")
    bwrap = ["bwrap", "--cap-add", "ALL", "--dev-bind", "/", "/"]
    assert guest.run([*bwrap, *command]).ok() == "bwrap//&unpriv_bwrap (enforce)\n32\n1\n"
    assert guest.run(["unshare", "--mount", *command]).ok() == "unconfined\n0\n0\n"


def test_the_sandbox_is_held_open_under_that_profile(guest):
    assert "unpriv_bwrap (enforce)" in guest.ssh("cat /proc/1/attr/current").ok()


def test_a_sandbox_can_be_stopped_and_built_again(guest):
    guest.ssh("touch /tmp/old").ok()
    guest.run("paddock stop agent").ok()
    assert guest.ssh("touch /tmp/new; ls /tmp").ok() == "new\n"
