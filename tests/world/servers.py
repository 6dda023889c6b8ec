"""The servers of the test network: servers.py FOLDER. Each logs to FOLDER/log.

53    a resolver; see NAMES          80, 443  web; see Web
7     echo, after the client's end   25       speaks first, then echoes
3128  an HTTP proxy with a password  1080     a SOCKS5 proxy with the same
9     takes datagrams
"""

from __future__ import annotations

import base64
import contextlib
import hashlib
import json
import os
import resource
import socket
import ssl
import struct
import subprocess
import sys
import threading
import time
from collections.abc import Callable, Iterator
from http.client import parse_headers
from http.server import SimpleHTTPRequestHandler
from typing import Any
from urllib.parse import urlsplit

FOLDER = sys.argv[1]
LOG = os.open(f"{FOLDER}/log", os.O_WRONLY | os.O_APPEND | os.O_CREAT, 0o600)
ADDRESS = "192.0.2.2"
PROXY_USER, PROXY_PASSWORD = b"user", b"p@ss:w0rd-7Qx"

# Any other name under .test is ADDRESS. There is no answer at all for slow.ok.test.
NAMES = {
    "own.ok.test": ["192.0.2.1"],
    "loop.ok.test": ["127.0.0.1"],
    "other.ok.test": ["192.0.2.3"],
    "mixed.ok.test": ["192.0.2.1", "127.0.0.1", ADDRESS],
    "six.ok.test": ["2001:db8::2"],
    "missing.ok.test": [],
    "inner.ok.test": [],  # only the proxies know it
}


def log(**entry: Any) -> None:
    os.write(LOG, json.dumps(entry).encode() + b"\n")


def start(function: Callable[..., None], *arguments: Any) -> None:
    threading.Thread(target=function, args=arguments, daemon=True).start()


def resolve(listener: socket.socket) -> None:
    while True:
        packet, peer = listener.recvfrom(512)
        labels, end = [], 12
        while size := packet[end]:
            labels.append(packet[end + 1 : end + 1 + size].decode().lower())
            end += size + 1
        name, kind = ".".join(labels), packet[end + 1 : end + 3]
        log(query=name)
        addresses = NAMES.get(name, [ADDRESS])
        family = socket.AF_INET if kind == b"\0\1" else socket.AF_INET6
        found = [socket.inet_pton(family, a) for a in addresses if (":" in a) == (kind != b"\0\1")]
        head = packet[:2] + struct.pack(">5H", 0x8180 if addresses else 0x8183, 1, len(found), 0, 0)
        records = [b"\xc0\x0c" + kind + struct.pack(">HIH", 1, 0, len(a)) + a for a in found]
        if name != "slow.ok.test":
            listener.sendto(head + packet[12 : end + 5] + b"".join(records), peer)


def take_datagrams(listener: socket.socket) -> None:
    while True:
        packet = listener.recv(2048)
        if listener.type == socket.SOCK_DGRAM or packet[20] == 8:  # an ICMP echo request
            log(datagram=len(packet))


class Web(SimpleHTTPRequestHandler):
    """/files/... is a folder, /git/... has repositories, and each on_NAME below serves /NAME."""

    protocol_version = "HTTP/1.1"

    def log_message(self, *_: Any) -> None:
        pass

    def pieces(self) -> Iterator[bytes]:
        if self.headers["Transfer-Encoding"] == "chunked":
            while size := int(self.rfile.readline(), 16):
                yield self.rfile.read(size + 2)[:-2]
            self.trailers = {key.lower(): value for key, value in parse_headers(self.rfile).items()}
        left = int(self.headers["Content-Length"] or 0)
        while left and (piece := self.rfile.read(min(left, 1 << 20))):
            left -= len(piece)
            yield piece

    def answer(self, body: bytes, status: int = 200, **fields: str) -> None:
        self.send_response(status)
        for name, value in {"Content_Length": str(len(body)), **fields}.items():
            self.send_header(name.replace("_", "-"), value)
        self.end_headers()
        if self.command != "HEAD":
            self.wfile.write(body)

    def answer_in_chunks(self, pieces: Iterator[bytes]) -> None:
        self.wfile.write(b"HTTP/1.1 200 OK\r\nTransfer-Encoding: chunked\r\n\r\n")
        for piece in pieces:
            self.wfile.write(b"%x\r\n%s\r\n" % (len(piece), piece))
        self.wfile.write(b"0\r\n\r\n")

    def do_GET(self) -> None:
        name = urlsplit(self.path).path.split("/")[1]
        self.trailers: dict[str, str] = {}
        self.body = b"" if name == "digest" else b"".join(self.pieces())
        fields = {key.lower(): value for key, value in self.headers.items()}
        fields |= {"method": self.command, "trailers": self.trailers}
        log(request={"path": self.path, "body": self.body[:1000].decode("latin-1"), **fields})
        getattr(self, f"on_{name}", lambda: self.answer(b"hello\n"))()

    do_DELETE = do_HEAD = do_POST = do_PUT = do_QUERY = do_GET

    def on_files(self) -> None:
        self.directory = FOLDER
        super().do_GET()

    def on_lfs(self) -> None:
        """git-lfs's batch API, and the uploads that it asks for."""
        if self.command == "PUT":
            with open(f"{FOLDER}/files/{os.path.basename(self.path)}", "wb") as stored:
                stored.write(self.body)
            return self.answer(b"")
        objects = [{**one, "actions": {"upload": {"href": f"http://ok.test/lfs/{one['oid']}"}}}
                   for one in json.loads(self.body).get("objects", [])]  # fmt: skip
        answer = json.dumps({"objects": objects}).encode()
        return self.answer(answer, Content_Type="application/vnd.git-lfs+json")

    def serve_lfs_store(self) -> None:
        """The same below a repository, with downloads too."""
        stored = f"{FOLDER}/files/{os.path.basename(self.path)}"
        if self.command == "PUT":
            return self.on_lfs()
        if self.command == "GET":
            with open(stored, "rb") as file:
                return self.answer(file.read())
        asked, place = json.loads(self.body), f"https://{self.headers['Host']}{os.path.dirname(self.path)}"
        objects = [{**one, "actions": {asked["operation"]: {"href": f"{place}/{one['oid']}"}}}
                   for one in asked.get("objects", [])]  # fmt: skip
        return self.answer(json.dumps({"objects": objects}).encode(), Content_Type="application/vnd.git-lfs+json")

    def on_cookie(self) -> None:
        self.answer(b"hello\n", Set_Cookie="a=b", X_Other="kept")

    def on_redirect(self) -> None:
        self.answer(b"", 307, Location=urlsplit(self.path).query)

    def on_digest(self) -> None:
        digest = hashlib.sha256()
        for piece in self.pieces():
            digest.update(piece)
        self.answer(digest.hexdigest().encode())

    def on_echo(self) -> None:
        said = self.headers["Authorization"] or ""
        self.answer(said.encode() + b"\n" + self.body, X_Echo=said)

    def on_trickle(self) -> None:
        self.answer_in_chunks(bytes([byte]) for byte in self.body)

    def on_trailers(self) -> None:
        """Gives the request's trailers back, amid fields that are for one hop."""
        echoed = "".join(f"{name}: {value}\r\n" for name, value in self.trailers.items())
        self.wfile.write(
            b"HTTP/1.1 200 OK\r\nConnection: hop, Transfer-Encoding\r\nHop: 1\r\nTrailer: sum\r\n"
            b"Transfer-Encoding: chunked\r\n\r\n2\r\nok\r\n0\r\n%sHop: 2\r\n\r\n" % echoed.encode()
        )

    def on_events(self) -> None:
        def events() -> Iterator[bytes]:
            yield b"data: first\n\n"
            while not os.path.exists(f"{FOLDER}/go-on"):
                time.sleep(0.01)
            os.unlink(f"{FOLDER}/go-on")
            yield b"data: second\n\n"

        self.answer_in_chunks(events())

    def on_unframed(self) -> None:
        self.wfile.write(b"HTTP/1.0 200 OK\r\n\r\nto the end\n")
        self.close_connection = True

    def on_cut(self) -> None:
        self.wfile.write(b"HTTP/1.1 200 OK\r\nContent-Length: 100\r\n\r\nshort")
        self.close_connection = True

    def on_upgrade(self) -> None:
        self.wfile.write(b"HTTP/1.1 101 Switching\r\nConnection: Upgrade\r\nUpgrade: echo\r\n\r\n")
        self.wfile.write(self.rfile.readline())
        self.close_connection = True

    def on_git(self) -> None:
        """A push needs the password in FOLDER/token."""
        if "/info/lfs/" in self.path:
            return self.serve_lfs_store()
        if "receive-pack" in self.path:
            with open(f"{FOLDER}/token", "rb") as token:
                wanted = "Basic " + base64.b64encode(b"git:" + token.read()).decode()
            if self.headers["Authorization"] != wanted:
                return self.answer(b"", 401, WWW_Authenticate='Basic realm="git"')
        url = urlsplit(self.path)
        variables = {
            "GIT_PROJECT_ROOT": FOLDER, "GIT_HTTP_EXPORT_ALL": "1", "REMOTE_USER": "git",
            "PATH_INFO": url.path, "QUERY_STRING": url.query, "REQUEST_METHOD": self.command,
            "GIT_PROTOCOL": self.headers["Git-Protocol"] or "",
            "CONTENT_TYPE": self.headers["Content-Type"] or "",
            "HTTP_CONTENT_ENCODING": self.headers["Content-Encoding"] or "",
        }  # fmt: skip
        backend = subprocess.run(
            ["git", "http-backend"], input=self.body, env=variables, capture_output=True, check=False
        )
        head, _, body = backend.stdout.partition(b"\r\n\r\n")
        return self.answer(body, **dict(x.split(": ", 1) for x in head.decode().split("\r\n")))


def web(connection: socket.socket) -> None:
    Web(connection, ("", 0), None)


def secure_web(connection: socket.socket) -> None:
    with TLS.wrap_socket(connection, server_side=True) as secured:
        web(secured)


def copy(source: socket.socket, sink: socket.socket) -> None:
    with contextlib.suppress(OSError):
        while data := source.recv(65536):
            sink.sendall(data)
        sink.shutdown(socket.SHUT_WR)


def echo_at_the_end(connection: socket.socket) -> None:
    connection.sendall(connection.makefile("rb").read())


def speak_first(connection: socket.socket) -> None:
    connection.sendall(b"220 ready\n")
    copy(connection, connection)


def relay(client: socket.socket, port: int, first: bytes = b"") -> None:
    with socket.create_connection((ADDRESS, port)) as server:
        server.sendall(first)
        start(copy, client, server)
        copy(server, client)


def http_proxy(client: socket.socket) -> None:
    head = b""
    while not head.endswith(b"\r\n\r\n") and (byte := client.recv(1)):
        head += byte
    method, target, _ = head.decode().split(" ", 2)
    log(proxied=f"{method} {target}")
    if base64.b64encode(PROXY_USER + b":" + PROXY_PASSWORD) not in head:
        client.sendall(b"HTTP/1.1 407 Who\r\nContent-Length: %d\r\n\r\n%s" % (len(head), head))
    elif method == "CONNECT":
        client.sendall(b"HTTP/1.1 200 OK\r\n\r\n")
        relay(client, int(target.rpartition(":")[2]))
    else:
        relay(client, 80, f"GET {urlsplit(target).path} HTTP/1.0\r\n\r\n".encode())


def socks_proxy(client: socket.socket) -> None:
    def read(size: int) -> bytes:
        return client.recv(size, socket.MSG_WAITALL)

    read(read(2)[1])
    client.sendall(b"\5\2")
    if (read(read(2)[1]), read(read(1)[0])) != (PROXY_USER, PROXY_PASSWORD):
        return client.sendall(b"\1\1")
    client.sendall(b"\1\0")
    name, port = read(read(5)[4]).decode(), int.from_bytes(read(2), "big")
    log(proxied=f"SOCKS {name}:{port}")
    client.sendall(b"\5\0\0\1" + bytes(6))
    return relay(client, port)


def serve(listener: socket.socket, handler: Callable[[socket.socket], None]) -> None:
    def handle(connection: socket.socket) -> None:
        with connection, contextlib.suppress(OSError):
            address, port = connection.getsockname()[:2]
            log(connection=f"{address.removeprefix('::ffff:')}:{port}")
            connection.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
            handler(connection)

    while True:
        start(handle, listener.accept()[0])


def main() -> None:
    resource.setrlimit(resource.RLIMIT_NOFILE, (resource.getrlimit(resource.RLIMIT_NOFILE)[1],) * 2)
    TLS.load_cert_chain(f"{FOLDER}/server.pem", f"{FOLDER}/server.key")
    handlers = {7: echo_at_the_end, 25: speak_first, 80: web, 443: secure_web}
    for port, handler in {**handlers, 1080: socks_proxy, 3128: http_proxy}.items():
        options = {"family": socket.AF_INET6, "dualstack_ipv6": True, "backlog": 4096}
        start(serve, socket.create_server(("::", port), **options), handler)
    for port, function in ((53, resolve), (9, take_datagrams)):
        listener = socket.socket(type=socket.SOCK_DGRAM)
        listener.bind((ADDRESS, port))
        start(function, listener)
    start(take_datagrams, socket.socket(type=socket.SOCK_RAW, proto=socket.IPPROTO_ICMP))
    print("ready", flush=True)
    threading.Event().wait()


TLS = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)

if __name__ == "__main__":
    main()
