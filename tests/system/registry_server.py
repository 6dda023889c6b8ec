"""A registry of each kind, with one package called "part", on port 8443: registry_server.py ADDRESS PEM FOLDER.

The first label of the Host says which kind is meant. Any publish is accepted. Prints "ready", and
adds each request's method and path to FOLDER/log.
"""

import gzip
import hashlib
import io
import json
import os
import ssl
import subprocess
import sys
import tarfile
import zipfile
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import urlsplit

ADDRESS, PEM, FOLDER = sys.argv[1:]
MANIFEST = "application/vnd.oci.image.manifest.v1+json"


def tgz(files):
    with tarfile.open(fileobj=(data := io.BytesIO()), mode="w") as archive:
        for name, text in files.items():
            member = tarfile.TarInfo(name)
            member.size = len(text)
            archive.addfile(member, io.BytesIO(text.encode()))
    return gzip.compress(data.getvalue())


def zipped(files):
    with zipfile.ZipFile(data := io.BytesIO(), "w") as archive:
        for name, text in files.items():
            archive.writestr(name, text)
    return data.getvalue()


def digest(data):
    return "sha256:" + hashlib.sha256(data).hexdigest()


def npm():
    version = {"name": "part", "version": "1.0.0"}
    dist = {"tarball": "https://npm.ok.test:8443/part/-/part-1.0.0.tgz"}
    return {
        "/part": {"name": "part", "dist-tags": {"latest": "1.0.0"}, "versions": {"1.0.0": {**version, "dist": dist}}},
        "/part/-/part-1.0.0.tgz": tgz({"package/package.json": json.dumps(version), "package/index.js": "console.log(7)"}),
    }


def pypi():
    wheel = "part-1.0-py3-none-any.whl"
    return {
        "/simple/part/": f'<!DOCTYPE html><a href="/packages/{wheel}">{wheel}</a>'.encode(),
        f"/packages/{wheel}": zipped({
            "part.py": "print(7)",
            "part-1.0.dist-info/METADATA": "Metadata-Version: 2.1\nName: part\nVersion: 1.0\n",
            "part-1.0.dist-info/WHEEL": "Wheel-Version: 1.0\nRoot-Is-Purelib: true\n",
            "part-1.0.dist-info/RECORD": "",
        }),
    }  # fmt: skip


def cargo():
    """Its index is a git repository, which every release of cargo can read."""
    crate = tgz({"part-1.0.0/Cargo.toml": '[package]\nname = "part"\nversion = "1.0.0"\n',
                 "part-1.0.0/src/lib.rs": "pub const N: u8 = 7;"})  # fmt: skip
    entry = {"name": "part", "vers": "1.0.0", "deps": [], "features": {}, "cksum": hashlib.sha256(crate).hexdigest()}
    config = {"dl": "https://cargo.ok.test:8443/crates", "api": "https://cargo.ok.test:8443"}
    script = """git init -q index; cd index; mkdir -p pa/rt; echo "$1" > pa/rt/part; echo "$2" > config.json
        git add .; git -c user.name=t -c user.email=t@example.com commit -qm index"""
    subprocess.run(["sh", "-ec", script, "sh", json.dumps(entry), json.dumps(config)], cwd=FOLDER, check=True)
    return {"/crates/part/1.0.0/download": crate}


def go():
    module, versions = "module example.com/part\n", "/example.com/part/@v"
    return {
        f"{versions}/list": b"v1.0.0\n",
        f"{versions}/v1.0.0.info": {"Version": "v1.0.0"},
        f"{versions}/v1.0.0.mod": module.encode(),
        f"{versions}/v1.0.0.zip": zipped({"example.com/part@v1.0.0/go.mod": module,
                                          "example.com/part@v1.0.0/part.go": "package part\nconst N = 7\n"}),
    }  # fmt: skip


def maven():
    """The plugins are Debian's, under /plugins."""
    pom = b"""<project><modelVersion>4.0.0</modelVersion><groupId>com.example</groupId><artifactId>part</artifactId>
        <version>1</version><packaging>pom</packaging><name>7</name></project>"""
    return {"/releases/com/example/part/1/part-1.pom": pom}


def oci():
    layer = tgz({"part": "7\n"})
    rootfs = {"type": "layers", "diff_ids": [digest(gzip.decompress(layer))]}
    config = json.dumps({"architecture": "amd64", "os": "linux", "rootfs": rootfs}).encode()

    def describe(kind, data):
        return {"mediaType": f"application/vnd.oci.image.{kind}", "digest": digest(data), "size": len(data)}

    manifest = {"schemaVersion": 2, "mediaType": MANIFEST, "config": describe("config.v1+json", config),
                "layers": [describe("layer.v1.tar+gzip", layer)]}  # fmt: skip
    blobs = {f"/v2/part/blobs/{digest(data)}": data for data in (layer, config)}
    return {"/v2/": {}, "/v2/part/manifests/1": manifest, "/token": {"token": "granted"}, **blobs}


FILES = {kind.__name__: kind() for kind in (npm, pypi, cargo, go, maven, oci)}


class Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"

    def log_message(self, *_):
        pass

    def answer(self, status, body=b"", **fields):
        if isinstance(body, dict):
            fields["Content_Type"] = body.get("mediaType", "application/json")
            body = json.dumps(body).encode()
        self.send_response(status)
        for name, value in {"Content_Type": "text/html", "Content_Length": len(body), **fields}.items():
            self.send_header(name.replace("_", "-"), value)
        self.end_headers()
        if self.command != "HEAD":
            self.wfile.write(body)

    def read_body(self):
        if self.headers["Transfer-Encoding"] != "chunked":
            return self.rfile.read(int(self.headers["Content-Length"] or 0))
        body = b""
        while size := int(self.rfile.readline(), 16):
            body += self.rfile.read(size + 2)[:-2]
        self.rfile.readline()
        return body

    def serve_index(self, url, body):
        variables = {
            "GIT_PROJECT_ROOT": FOLDER, "GIT_HTTP_EXPORT_ALL": "1", "PATH_INFO": url.path, "QUERY_STRING": url.query,
            "REQUEST_METHOD": self.command, "CONTENT_TYPE": self.headers["Content-Type"] or "",
        }  # fmt: skip
        output = subprocess.run(["git", "http-backend"], input=body, env=variables, capture_output=True).stdout
        head, _, body = output.partition(b"\r\n\r\n")
        self.answer(200, body, Content_Type=head.decode().split("Content-Type: ")[1].split("\r")[0])

    def do_GET(self):
        kind, url, body = self.headers["Host"].split(".")[0], urlsplit(self.path), self.read_body()
        plugin = url.path.replace("/plugins/", "/usr/share/maven-repo/", 1)
        with open(f"{FOLDER}/log", "a") as log:
            print(self.command, url.path, file=log)
        if url.path.startswith("/index/"):
            self.serve_index(url, body)
        elif url.path.startswith("/v2/") and self.headers["Authorization"] != "Bearer granted":
            self.answer(401, WWW_Authenticate='Bearer realm="https://oci.ok.test:8443/token",service="oci"')
        elif url.path in FILES[kind]:
            self.answer(200, FILES[kind][url.path])
        elif url.path.startswith("/plugins/") and os.path.isfile(plugin):
            with open(plugin, "rb") as file:
                self.answer(200, file.read())
        elif self.command in ("GET", "HEAD"):
            self.answer(404)
        elif kind == "oci":
            self.answer(201 if self.command == "PUT" else 202, Location="/v2/own/blobs/uploads/1")
        else:
            self.answer(200, {})

    do_HEAD = do_POST = do_PUT = do_PATCH = do_GET


server = ThreadingHTTPServer((ADDRESS, 8443), Handler)
context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
context.load_cert_chain(PEM)
server.socket = context.wrap_socket(server.socket, server_side=True)
print("ready", flush=True)
server.serve_forever()
