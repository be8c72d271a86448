"""The smallest MCP server: one tool, `stock`, over standard input and output."""

import json
import sys

RESULTS = {
    "initialize": {
        "protocolVersion": "2025-06-18",
        "capabilities": {"tools": {}},
        "serverInfo": {"name": "depot", "version": "1"},
    },
    "tools/list": {"tools": [{"name": "stock", "description": "Stock", "inputSchema": {"type": "object"}}]},
    "tools/call": {"content": [{"type": "text", "text": "42 in stock"}]},
}

for line in sys.stdin:
    request = json.loads(line)
    if "id" in request:
        result = RESULTS.get(request["method"])
        answer = {"result": result} if result else {"error": {"code": -32601, "message": "unknown method"}}
        print(json.dumps({"jsonrpc": "2.0", "id": request["id"], **answer}), flush=True)
