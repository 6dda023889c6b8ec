"""Builds of the releases whose sandboxes have another format, from this repository's history."""

import fcntl
import shutil
import subprocess

import pytest
from throwaway import CHECKOUT
from throwaway.namespaces import CACHE

RELEASES = {1: "4554ca111523", 2: "0d58f357a398"}

# Only they need libmd and libnftnl, so those are unpacked beside the sources and linked statically.
BUILD = """
apt-get -qq download libmd-dev libnftnl-dev
for package in *.deb; do dpkg-deb --extract "$package" extra; done
cmake -G Ninja -B build -DCMAKE_BUILD_TYPE=Debug -DCMAKE_C_FLAGS_DEBUG= -DCMAKE_INSTALL_PREFIX=/usr \\
    -DCMAKE_PREFIX_PATH="$PWD/extra/usr" -DCMAKE_C_STANDARD_INCLUDE_DIRECTORIES="$PWD/extra/usr/include"
cmake --build build
"""


def build_release(commit):
    """Gives the build folder. Each commit is built once for all clones on a machine."""
    source = CACHE / f"release-{commit}"
    CACHE.mkdir(exist_ok=True)
    with open(f"{source}.lock", "w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        if not (source / "built").exists():
            if not shutil.which("git"):
                pytest.skip("git is not installed, so the earlier release cannot be fetched")
            git = ["git", "-c", f"safe.directory={CHECKOUT}", "-C", CHECKOUT]
            archive = subprocess.run([*git, "archive", commit], capture_output=True)
            if archive.returncode != 0:
                pytest.skip(f"the history lacks {commit}: {archive.stderr.decode().strip()}")
            shutil.rmtree(source, ignore_errors=True)
            source.mkdir()
            subprocess.run(["tar", "-x", "-C", source], input=archive.stdout, check=True)
            subprocess.run(["bash", "-ec", BUILD], cwd=source, check=True)
            (source / "built").touch()
    return source / "build"
