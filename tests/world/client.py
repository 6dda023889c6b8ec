"""Runs a test's Python text inside the sandbox, with these helpers: client.py TEXT."""

from __future__ import annotations

import resource
import socket
import sys

HTTP_PROXY, SOCKS_PROXY = ("127.0.0.1", 3128), ("127.0.0.1", 1080)


def read_head(connection: socket.socket) -> bytes:
    head = b""
    while not head.endswith(b"\r\n\r\n") and (byte := connection.recv(1)):
        head += byte
    return head


def read_all(connection: socket.socket) -> bytes:
    with connection.makefile("rb") as stream:
        return stream.read()


def ask_proxy(request: bytes) -> bytes:
    """Everything that the HTTP proxy says to these bytes."""
    with socket.create_connection(HTTP_PROXY) as connection:
        connection.sendall(request)
        return read_all(connection)


def dial(route: str, name: str, port: int) -> socket.socket:
    """A tunnel by the route "connect", "socks" or "transparent"."""
    if route == "transparent":
        return socket.create_connection((name, port))
    if route == "connect":
        connection = socket.create_connection(HTTP_PROXY)
        connection.sendall(f"CONNECT {name}:{port} HTTP/1.1\r\n\r\n".encode())
        answer = read_head(connection)
    else:
        connection = socket.create_connection(SOCKS_PROXY)
        request = bytes([5, 1, 0, 5, 1, 0, 3, len(name)]) + name.encode() + port.to_bytes(2, "big")
        connection.sendall(request)
        answer = connection.recv(12, socket.MSG_WAITALL)
    if not answer.startswith((b"HTTP/1.1 200", b"\5\0\5\0")):
        raise ConnectionRefusedError(answer)
    return connection


if __name__ == "__main__":
    resource.setrlimit(resource.RLIMIT_NOFILE, (resource.getrlimit(resource.RLIMIT_NOFILE)[1],) * 2)
    sys.stdout.reconfigure(line_buffering=True)
    exec(sys.argv[1])
