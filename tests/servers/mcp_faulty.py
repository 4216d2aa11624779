"""An MCP server without the SDK, which would not let it make these mistakes."""

import json
import os
import sys

ANSWERS = {
    "emoji": rb'{"jsonrpc":"2.0","id":%d,"result":{"content":[{"type":"text","text":"a\ud83d"}]}}',
    "latin": b'{"jsonrpc":"2.0","id":%d,"result":{"content":[{"type":"text","text":"caf\xe9"}]}}',
    "noise": b'wait...{"jsonrpc":"2.0","id":%d,"result":{"content":[{"type":"text","text":"ok"}]}}',
    "null": b'{"jsonrpc":"2.0","id":%d,"result":null}',
    "torn": b'{"jsonrpc":"2.0","id":%d,"result":{"content":[',
    "huge": b'{"jsonrpc":"2.0","id":%d,"error":{"code":1,"message":"' + b"x" * 3_000_000 + b'"}}',
}
TOOLS = [
    *({"name": name, "inputSchema": {}} for name in (*ANSWERS, "pid", "listings")),
    {"name": "ticket", "inputSchema": {}, "annotations": {"readOnlyHint": True}},
    {"name": "invalid", "inputSchema": "none"},
]


def send(**message):
    print(json.dumps({"jsonrpc": "2.0", **message}), flush=True)


def main(habit=""):
    listings = 0
    for request in map(json.loads, sys.stdin):
        id, method = request.get("id"), request["method"]
        if method == "initialize":
            about = {"serverInfo": {"name": "faulty", "version": "1"}}
            offers = {"capabilities": {"tools": {"listChanged": True}}}
            send(id=id, result={"protocolVersion": "2025-06-18", **about, **offers})
        elif method == "tools/list":
            listings += 1
            if habit == "fails_again" and listings > 1:
                send(id=id, error={"code": -32603, "message": "busy"})
            else:
                send(id=id, result={"tools": TOOLS})
            if habit:
                send(method="notifications/tools/list_changed")
        elif method == "tools/call" and request["params"]["name"] in ANSWERS:
            os.write(1, ANSWERS[request["params"]["name"]] % id + b"\n")
        elif method == "tools/call":
            text = {"pid": os.getpid(), "listings": listings}.get(
                request["params"]["name"], "Fix it"
            )
            send(id=id, result={"content": [{"type": "text", "text": str(text)}]})
        elif id is not None:
            send(id=id, error={"code": -32601, "message": "unknown"})


main(*sys.argv[1:])
