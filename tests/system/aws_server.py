"""An AWS service, as far as signatures go: aws_server.py FOLDER ADDRESS PORT KEY-ID SECRET TOKEN.

It has botocore sign each request that arrives once more, with the real key, and answers 200 if that
gives the same signature. It prints "ready", and then each request's Authorization field. A target
with "echo" in it gets the key id back, in a body with checksums.
"""

import base64
import hashlib
import re
import ssl
import sys
import zlib
from email.utils import parsedate_to_datetime
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import parse_qsl

from botocore.auth import S3SigV4Auth, SigV4Auth
from botocore.awsrequest import AWSRequest
from botocore.credentials import Credentials

FOLDER, ADDRESS, PORT, KEY_ID, SECRET, TOKEN = sys.argv[1:]


class Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"

    def is_signed(self, body: bytes) -> bool:
        claim = re.search(r"=(\w+)/\d+/(.*)/(.*)/.*SignedHeaders=(.*), ?Signature=(.*)", self.headers["Authorization"] or "")
        if not claim:
            return False
        key_id, region, service, names, signature = claim.groups()
        signer = (S3SigV4Auth if service == "s3" else SigV4Auth)(Credentials(KEY_ID, SECRET), service, region)
        fields = {name: self.headers["Host" if name == ":authority" else name] for name in names.split(";")}
        path, _, query = self.requestline.split()[1].partition("?")
        # A query that is given as parameters is written anew, as AWS does it.
        request = AWSRequest(self.command, f"https://{self.headers['Host']}{path}", fields, body,
                             parse_qsl(query, keep_blank_values=True))  # fmt: skip
        signer.headers_to_sign = lambda _: request.headers
        date = self.headers["X-Amz-Date"] or f"{parsedate_to_datetime(self.headers['Date']):%Y%m%dT%H%M%SZ}"
        request.context["timestamp"] = date
        wanted = signer.signature(signer.string_to_sign(request, signer.canonical_request(request)), request)
        hashes = (None, "UNSIGNED-PAYLOAD", hashlib.sha256(body).hexdigest())
        return ((key_id, signature) == (KEY_ID, wanted) and self.headers["X-Amz-Content-Sha256"] in hashes
                and self.headers["X-Amz-Security-Token"] in (None, TOKEN))  # fmt: skip

    def do_GET(self) -> None:
        body = self.rfile.read(int(self.headers["Content-Length"] or 0))
        print(self.headers["Authorization"] or self.path, SECRET.encode() in body, flush=True)
        self.send_response(200 if self.is_signed(body) else 401)
        answer = b""
        if "echo" in self.path or b"echo" in body:
            answer = b'{"TableNames": ["%s"]}' % KEY_ID.encode()
            self.send_header("X-Amz-Crc32", str(zlib.crc32(answer)))
        stored = body if self.command == "PUT" else answer
        self.send_header("X-Amz-Checksum-Crc32", base64.b64encode(zlib.crc32(stored).to_bytes(4, "big")).decode())
        self.send_header("Content-Length", str(len(answer)))
        self.end_headers()
        self.wfile.write(answer)

    do_PUT = do_POST = do_DELETE = do_GET

    def log_message(self, *_: object) -> None:
        pass


server = ThreadingHTTPServer((ADDRESS, int(PORT)), Handler)
context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
context.load_cert_chain(f"{FOLDER}/server.pem", f"{FOLDER}/server.key")
server.socket = context.wrap_socket(server.socket, server_side=True)
print("ready", flush=True)
server.serve_forever()
