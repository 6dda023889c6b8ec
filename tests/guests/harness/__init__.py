"""Debian booted under qemu, on its own kernel. See "Guests" in docs/contributing.md."""

from .doors import DOORS, PASSWORD
from .guest import Guest
from .images import RECIPES
from .machine import finish

__all__ = ["DOORS", "PASSWORD", "RECIPES", "Guest", "finish"]
