"""Both vendors' APIs, as far as one tool call needs them: mock_api.py ADDRESS PORT PEM COMMAND.

Asks the agent to run COMMAND, then ends the turn with the tool's output as its answer. Prints
"ready", then a JSON line with the path and the key of each request.
"""

import json
import ssl
import sys
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

ADDRESS, PORT, PEM, COMMAND = sys.argv[1:]


def anthropic(request):
    blocks = [b for m in request["messages"] if isinstance(m["content"], list) for b in m["content"]]
    results = [block["content"] for block in blocks if block["type"] == "tool_result"]
    if results or not any(tool["name"] == "Bash" for tool in request.get("tools", [])):
        block, reason = {"type": "text", "text": ""}, "end_turn"
        delta = {"type": "text_delta", "text": f"The tool said: {results}"}
    else:
        block, reason = {"type": "tool_use", "id": "call1", "name": "Bash", "input": {}}, "tool_use"
        delta = {"type": "input_json_delta", "partial_json": json.dumps({"command": COMMAND})}
    usage = {"input_tokens": 1, "output_tokens": 1}
    message = {"id": f"msg{len(results)}", "type": "message", "role": "assistant", "content": []}
    return [
        {"type": "message_start", "message": {**message, "model": request["model"], "usage": usage}},
        {"type": "content_block_start", "index": 0, "content_block": block},
        {"type": "content_block_delta", "index": 0, "delta": delta},
        {"type": "content_block_stop", "index": 0},
        {"type": "message_delta", "delta": {"stop_reason": reason}, "usage": usage},
        {"type": "message_stop"},
    ]


def openai(request):
    results = [x["output"] for x in request["input"] if x.get("type") == "function_call_output"]
    if results:
        text = {"type": "output_text", "text": f"The tool said: {results}"}
        item = {"type": "message", "role": "assistant", "content": [text]}
    else:
        item = {"type": "function_call", "call_id": "call1", "name": "exec_command"}
        item["arguments"] = json.dumps({"cmd": COMMAND})
    return [
        {"type": "response.created", "response": {"id": "response1"}},
        {"type": "response.output_item.done", "item": item},
        {"type": "response.completed", "response": {"id": "response1"}},
    ]


class Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"

    def answer(self, status, body=""):
        key = self.headers.get("x-api-key") or self.headers.get("authorization")
        print(json.dumps({"path": self.path, "key": key}), flush=True)
        self.send_response(status)
        self.send_header("Content-Type", "text/event-stream")
        self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        self.wfile.write(body.encode())

    def do_GET(self):
        """426 makes Codex give up WebSockets at once."""
        self.answer(426 if self.headers.get("upgrade") else 404)

    def do_POST(self):
        body = self.rfile.read(int(self.headers["content-length"]))
        api = {"/v1/messages": anthropic, "/v1/responses": openai}.get(self.path.split("?")[0])
        events = api(json.loads(body)) if api else []
        stream = "".join(f"event: {e['type']}\ndata: {json.dumps(e)}\n\n" for e in events)
        self.answer(200 if api else 404, stream)


server = ThreadingHTTPServer((ADDRESS, int(PORT)), Handler)
context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
context.load_cert_chain(PEM)
server.socket = context.wrap_socket(server.socket, server_side=True)
print("ready", flush=True)
server.serve_forever()
