"""An MCP server on standard input and output that offers as many made-up tools as it is told."""

import json
import sys
from typing import Any


def tool(number: int) -> dict[str, Any]:
    properties = {
        "id": {"type": "string", "description": "The record's id", "pattern": "^[A-Z]+-[0-9]+$"},
        "limit": {"type": "integer", "minimum": 1, "maximum": 100},
        "order": {"type": "string", "enum": ["oldest", "newest"]},
        "fields": {"type": "array", "items": {"type": "string"}},
    }
    return {
        "name": f"read_table_{number}",
        "description": f"Read records of table {number}. Use it when asked about that table. " * 3,
        "inputSchema": {"type": "object", "properties": properties, "required": ["id"]},
    }


def main() -> None:
    results = {
        "initialize": {
            "protocolVersion": "2025-11-25",
            "capabilities": {"tools": {}},
            "serverInfo": {"name": "many", "version": "1"},
        },
        "tools/list": {"tools": [tool(number) for number in range(int(sys.argv[1]))]},
    }
    for line in sys.stdin:
        request = json.loads(line)
        if "id" in request:
            result = results.get(request["method"])
            unknown = {"error": {"code": -32601, "message": "Method not found"}}
            answer = {"result": result} if result else unknown
            print(json.dumps({"jsonrpc": "2.0", "id": request["id"], **answer}), flush=True)


if __name__ == "__main__":
    main()
