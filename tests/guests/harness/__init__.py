"""Debian booted under qemu, on its own kernel. See "Guests" in docs/testing.md."""

from .doors import DOORS
from .guest import Guest
from .images import RECIPES
from .machine import finish

__all__ = ["DOORS", "RECIPES", "Guest", "finish"]
