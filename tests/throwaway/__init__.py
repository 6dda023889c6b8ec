"""A throwaway host for the system tests, the benchmark and the demo. See docs/contributing.md."""

from .doors import DOORS
from .host import Host, Server
from .namespaces import CHECKOUT, SOURCE, Process, Result, wait_for
from .terminal import Terminal

__all__ = [
    "CHECKOUT", "DOORS", "SOURCE", "Host", "Process", "Result", "Server", "Terminal", "wait_for",
]  # fmt: skip
