"""A test server, run inside a throwaway host: server.py ADDRESS PORT BODY.

Prints its port, then a JSON line for each connection. Answers any HTTP request with BODY. An
address that starts with "/" is a Unix socket's path.
"""

import json
import os
import socket
import sys
import threading


def answer(connection: socket.socket, body: bytes) -> None:
    with connection, connection.makefile("rb") as stream:
        head = b""
        while (line := stream.readline()).strip():
            head += line
        os.write(1, json.dumps(head.decode(errors="replace")).encode() + b"\n")
        connection.sendall(b"HTTP/1.0 200 OK\r\nContent-Length: %d\r\n\r\n%s" % (len(body), body))


def main(address: str, port: str, body: str) -> None:
    if address.startswith("/"):
        listener = socket.create_server(address, family=socket.AF_UNIX)
        os.chmod(address, 0o666)
    else:
        family = socket.AF_INET6 if ":" in address else socket.AF_INET
        listener = socket.create_server((address, int(port)), family=family)
        port = listener.getsockname()[1]
    print(port, flush=True)
    while True:
        threading.Thread(target=answer, args=(listener.accept()[0], body.encode())).start()


if __name__ == "__main__":
    main(*sys.argv[1:])
