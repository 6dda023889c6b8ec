"""The checkout's deb, built by packaging/build in a tree of the release that it is for."""

from __future__ import annotations

import shutil
import subprocess
from pathlib import Path

from throwaway import CHECKOUT

from . import trees

_LEFT_OUT = ("build", "tests", ".git", ".pytest_cache")


def _sources() -> list[Path]:
    tops = (path for path in CHECKOUT.iterdir() if path.name not in _LEFT_OUT)
    return sorted(path for top in tops for path in (top, *top.rglob("*")) if path.is_file())


def build_in(tree: Path, command: str, target: Path) -> str:
    """Run a command in a copy of the checkout inside `tree`. Keeps its deb, and gives its name."""
    source = tree / "usr/src/paddock"
    shutil.rmtree(source, ignore_errors=True)
    source.mkdir()
    names = [path.relative_to(CHECKOUT) for path in _sources()]
    subprocess.run(["cp", "--parents", "--archive", *names, source], cwd=CHECKOUT, check=True)
    trees.chroot(tree, f"cd /usr/src/paddock; {command}")
    [built] = source.glob("build/packages/paddock_*.deb")
    shutil.move(built, target)
    return built.name


def deb(release: str) -> Path:
    """It is built again when a source has changed. The tree keeps what packaging/build installed."""
    key = trees.digest(*(part for path in _sources() for part in (str(path), path.read_bytes())))
    folder = CHECKOUT / "build/guests"
    target = folder / f"{release}-{key}.deb"
    tree = trees.derived(f"{release}-builder", trees.base(release), "")
    with trees.locked(f"{release}-build"):
        if not target.exists():
            folder.mkdir(parents=True, exist_ok=True)
            for old in folder.glob(f"{release}-*.deb"):
                old.unlink()
            build_in(tree, "packaging/build deb", target)
    return target
