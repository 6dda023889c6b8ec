"""An AWS service, as far as signatures go: aws_server.py FOLDER ADDRESS PORT KEY-ID SECRET TOKEN.

It has botocore sign each request that arrives once more, with the real key, and answers 200 if that
gives the same signature. It prints "ready", and then each request's Authorization field.
"""

import hashlib
import re
import ssl
import sys
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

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
        fields = {name: self.headers[name] for name in names.split(";")}
        request = AWSRequest(self.command, f"https://{self.headers['Host']}{self.path}", fields, body)
        request.context["timestamp"] = self.headers["X-Amz-Date"]
        wanted = signer.signature(signer.string_to_sign(request, signer.canonical_request(request)), request)
        hashes = (None, "UNSIGNED-PAYLOAD", hashlib.sha256(body).hexdigest())
        return ((key_id, signature) == (KEY_ID, wanted) and self.headers["X-Amz-Content-Sha256"] in hashes
                and self.headers["X-Amz-Security-Token"] in (None, TOKEN))  # fmt: skip

    def do_GET(self) -> None:
        body = self.rfile.read(int(self.headers["Content-Length"] or 0))
        print(self.headers["Authorization"] or self.path, SECRET.encode() in body, flush=True)
        self.send_response(200 if self.is_signed(body) else 401)
        self.send_header("Content-Length", "0")
        self.end_headers()

    do_PUT = do_POST = do_DELETE = do_GET

    def log_message(self, *_: object) -> None:
        pass


server = ThreadingHTTPServer((ADDRESS, int(PORT)), Handler)
context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
context.load_cert_chain(f"{FOLDER}/server.pem", f"{FOLDER}/server.key")
server.socket = context.wrap_socket(server.socket, server_side=True)
print("ready", flush=True)
server.serve_forever()
