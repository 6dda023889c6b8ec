// An HTTP/2 server on port 8443 that also takes HTTP/1.1: node http2.js FOLDER. It logs as
// servers.py does, and each member of `routes` serves the path of that name.
const crypto = require("crypto"), fs = require("fs"), http2 = require("http2");
const folder = process.argv[2];

const routes = {
  echo(request, response, body) {
    const said = request.headers.authorization ?? "";
    response.stream.additionalHeaders({ ":status": 103, "x-early": said });
    response.setHeader("x-echo", said);
    response.addTrailers({ "x-late": said, ...request.trailers });
    response.end(`${said}\n${body}`);
  },
  async trickle(request, response, body) {
    for (const byte of body) await new Promise((done) => response.write(Buffer.of(byte), done));
    response.end();
  },
  digest: (request, response, body) => response.end(crypto.createHash("sha256").update(body).digest("hex")),
  zeros: (request, response, body) => response.end(Buffer.alloc(Number(body))),
  long: (request, response, body) => response.writeHead(200, { a: "a".repeat(body), b: "a".repeat(body) }).end(),
  // These three end a response that has begun, or has not, in a way that is not its end.
  reset: (request, response) => response.write("short", () => response.stream.destroy(new Error())),
  cut: (request, response) => response.write("short", () => request.stream.session.raw.destroy()),
  vanish: (request) => request.stream.session.raw.destroy(),
  leave(request, response, body) {
    const { session } = request.stream;
    response.end(" ".repeat(body) + "bye\n", () => session.close());
  },
  hold(request, response) {
    response.write("held\n");
    response.on("close", () => log({ reset: request.stream.rstCode }));
  },
};

const log = (entry) => fs.appendFileSync(`${folder}/log`, JSON.stringify(entry) + "\n");
const server = http2.createSecureServer({
  key: fs.readFileSync(`${folder}/server.key`), cert: fs.readFileSync(`${folder}/server.pem`),
  allowHTTP1: true, maxSendHeaderBlockLength: 1 << 20, maxSessionMemory: 1000,
}, (request, response) => {
  const pieces = [];
  if (request.url === "/early") return response.writeHead(413).end("too much\n");
  request.on("data", (piece) => pieces.push(piece)).on("end", () => {
    const body = Buffer.concat(pieces), { headers, trailers, httpVersion: version } = request;
    const unindexed = headers[http2.sensitiveHeaders];
    log({ request: { ...headers, trailers, version, unindexed, body: body.toString("latin1", 0, 1000) } });
    (routes[request.url.slice(1)] ?? (() => response.end("hello\n")))(request, response, body);
  });
});

let latest;
server.prependListener("secureConnection", (socket) => (latest = socket));
server.on("session", (session) => (session.raw = latest)).listen(8443);
