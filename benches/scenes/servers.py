"""Start-up and typing with an MCP server of 500 tools, beside the same with none."""

import json
import sys
from collections.abc import Iterator
from pathlib import Path

from harness import many_tools
from harness.api import says
from harness.desk import desk
from harness.report import Metrics, percentiles
from harness.watch import END, type_until

SERVER = f"[mcp.many]\ncommand = {json.dumps([sys.executable, many_tools.__file__, '500'])}"


def measure(program: Path) -> Iterator[tuple[str, Metrics]]:
    for name, config in {"no server": "", "500 tools": SERVER}.items():
        with desk(program, [says([END])], f'system = "Be brief."\n{config}') as it:
            offered = it.run("tools", "list", "--json").count("many__read_table_")
            if (offered >= 500) != bool(config):
                raise RuntimeError(f"{offered} tools are on offer")
            with it.chat() as app:
                found = {"start ms": app.start(">", settle=0) * 1000}
                found["slowest key of the first second ms"] = max(type_until(app, "", 40)) * 1000
                found |= percentiles("key echo", type_until(app, "", 100))
                app.press("Go", 0.1)
                pressed = app.press("\r", 0.012)
                found["slowest key while sending ms"] = max(type_until(app, END)) * 1000
                found["Enter to request ms"] = (it.api.exchanges.get().arrived - pressed) * 1000
        yield name, found
