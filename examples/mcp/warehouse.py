"""A small MCP server with fictional stock, which it keeps in memory.

Usage: python3 warehouse.py        on standard input and output
       python3 warehouse.py PORT   at http://127.0.0.1:PORT/mcp
"""

import sys

from mcp.server import MCPServer
from mcp.server.mcpserver.exceptions import ToolError

STOCK = {"KETTLE-1": 4, "TOASTER-2": 0}

server = MCPServer("warehouse")


@server.tool()
def stock_level(sku: str) -> dict[str, int]:
    """How many of an article, such as KETTLE-1, are in stock."""
    if sku not in STOCK:
        raise ToolError(f"no article {sku}; there are {', '.join(STOCK)}")
    return {"in_stock": STOCK[sku]}


@server.tool()
def ship_replacement(order_id: str, sku: str, quantity: int) -> str:
    """Ship a free replacement for an order. Check the stock first."""
    in_stock = STOCK.get(sku, 0)
    if not 0 < quantity <= in_stock:
        raise ToolError(f"not shipped: {in_stock} of {sku} in stock")
    STOCK[sku] -= quantity
    return f"Shipped {quantity} of {sku} for {order_id}."


if __name__ == "__main__":
    if len(sys.argv) > 1:
        server.run("streamable-http", host="127.0.0.1", port=int(sys.argv[1]))
    else:
        server.run()
