"""Runs the server in its arguments as one from before `server/discover`, which it refuses."""

import json
import subprocess
import sys

with subprocess.Popen([sys.executable, *sys.argv[1:]], stdin=subprocess.PIPE, text=True) as server:
    for line in sys.stdin:
        message = json.loads(line)
        if message.get("method") == "server/discover":
            error = {"code": -32601, "message": "Method not found"}
            print(json.dumps({"jsonrpc": "2.0", "id": message["id"], "error": error}), flush=True)
        else:
            print(line, end="", file=server.stdin, flush=True)
