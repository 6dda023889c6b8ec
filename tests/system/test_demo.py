"""The tour that packaging/try gives."""

import os
import pty
import subprocess
import sys

from throwaway import CHECKOUT

DEMO = [sys.executable, "-B", "-m", "throwaway.demo"]


def test_the_tour_ends_with_the_accounts_shell_on_a_terminal():
    master, peer = pty.openpty()
    stdio = dict.fromkeys(("stdin", "stdout", "stderr"), peer)
    demo = subprocess.Popen(["timeout", "--foreground", "120", *DEMO], cwd=CHECKOUT / "tests", **stdio)
    os.close(peer)
    seen = ""
    for cue, keys in (("[Y/n] ", "\n"), ("demo@throwaway", "touch ~/mine; exit\n"), ("is gone", "")):
        while cue not in seen:
            seen += os.read(master, 4096).decode(errors="replace")
        os.write(master, keys.encode())
    assert demo.wait() == 0
    os.close(master)
    assert "demo: exit 1: touch ~/probe" in seen and "PADDOCK_CONFINED=yes" in seen
    assert "-hello" in seen and "+goodbye" in seen
    assert "'/home/demo/mine': Read-only file system" in seen
