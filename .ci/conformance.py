"""Runs the MCP conformance suite's client scenarios for both current revisions.

Usage: python3 .ci/conformance.py [SCENARIO...]   after .ci/install and cargo build
       python3 .ci/conformance.py URL             as the suite calls it, for one scenario

The client is the binary itself. This script acts as its user: it runs `tools list` and
`tools call`, runs `login` when an error says to, and accepts a form's defaults.
"""

import json
import os
import re
import shlex
import subprocess
import sys
import tempfile
import urllib.request
from pathlib import Path
from typing import Any

ROOT = Path(__file__).resolve().parent.parent
BINARY = ROOT / "target/debug/countersign"
SUITE = ROOT / "target/ci/conformance/node_modules/.bin/conformance"
REVISIONS = ["2025-11-25", "2026-07-28"]
SUPPORTED_EXTENSIONS = ["auth/client-credentials-basic"]
KNOWN_FAILURES = {
    # One call passes null for a boolean, which argument validation refuses.
    "http-custom-headers": "17/18",
}
# The Client ID Metadata Document that the suite expects. It is never fetched.
METADATA_DOCUMENT_URL = "https://conformance-test.local/client-metadata.json"
MAX_LOGINS = 3
SAMPLE_VALUES = {"string": "text", "number": 1, "integer": 1, "boolean": True}

Json = dict[str, Any]


class User:
    def __init__(self, home: str) -> None:
        self.env = {"COUNTERSIGN_HOME": home}
        self.login_count = 0

    def run_command(self, *args: str) -> list[Json]:
        """Returns the output lines. Logs in and repeats the command if it says to."""
        result = subprocess.run(
            [BINARY, "--json", *args],
            env=self.env,
            capture_output=True,
            text=True,
            check=False,
        )
        output = result.stdout + result.stderr
        print(output)
        if "countersign login" in output and self.login_count < MAX_LOGINS:
            self.complete_login()
            return self.run_command(*args)
        return [json.loads(line) for line in result.stdout.splitlines()]

    def complete_login(self) -> None:
        """Follows the authorization URL as a browser would. Exits if the login fails."""
        self.login_count += 1
        with subprocess.Popen(
            [BINARY, "--json", "login", "s"],
            env=self.env,
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
        ) as login:
            assert login.stdout
            if line := login.stdout.readline():
                opener = urllib.request.build_opener(urllib.request.ProxyHandler({}))
                opener.open(json.loads(line)["url"]).close()
            if login.wait():
                sys.exit(login.returncode)

    def call_tool(self, name: str, arguments: Json) -> None:
        args = ["--args", json.dumps(arguments), "--answer", "{}"]
        self.run_command("tools", "call", f"s__{name}", *args)


def make_sample(schema: Json) -> Json:
    required = schema.get("required", [])
    return {
        name: SAMPLE_VALUES[schema["properties"][name].get("type", "string")]
        for name in required
    }


def select_calls(context: Json, schemas: dict[str, Json]) -> list[Json]:
    """The calls that the scenario prescribes, or else one for each tool."""
    if "toolCalls" in context:
        return list(context["toolCalls"])
    if focal := schemas.get("json_schema_2020_12_tool"):
        echo = next(name for name in schemas if "echo" in name)
        return [{"name": echo, "arguments": {"schema": focal}}]
    return [
        {"name": name, "arguments": make_sample(it)} for name, it in schemas.items()
    ]


def make_config(url: str, scenario: str, context: Json) -> str:
    config = f"[mcp.s]\nurl = {json.dumps(url)}\nlow_risk = ['*']\ntakes = ['*']\n"
    auth = {
        key: context[key] for key in ["client_id", "client_secret"] if key in context
    }
    if scenario == "auth/basic-cimd":
        auth["client_id"] = METADATA_DOCUMENT_URL
    if scenario.startswith("auth/client-credentials"):
        auth["grant"] = "client_credentials"
    if auth:
        config += "auth = 's'\n[auth.s]\n"
    return config + "".join(f"{key} = {json.dumps(it)}\n" for key, it in auth.items())


def run_client(url: str) -> None:
    scenario = os.environ["MCP_CONFORMANCE_SCENARIO"]
    context = json.loads(os.environ.get("MCP_CONFORMANCE_CONTEXT", "{}"))
    with tempfile.TemporaryDirectory() as home:
        Path(home, "countersign.toml").write_text(make_config(url, scenario, context))
        user = User(home)
        tools = user.run_command("tools", "list")
        schemas = {it["name"].removeprefix("s__"): it["input_schema"] for it in tools}
        for call in select_calls(context, schemas):
            user.call_tool(call["name"], call["arguments"])


def list_runs() -> list[tuple[str, str | None]]:
    """Each scenario with each revision that it applies to; an extension has none."""
    listing = subprocess.check_output([SUITE, "list", "--client"], text=True)
    scenarios = re.findall(r"- (\S+) \[(.*)\]", listing)
    return [
        *((name, it) for it in REVISIONS for name, tags in scenarios if it in tags),
        *((name, None) for name in SUPPORTED_EXTENSIONS),
    ]


def run_scenario(scenario: str, revision: str | None) -> tuple[bool, str]:
    command = [
        *[str(SUITE), "client", "--scenario", scenario, "--timeout", "120000"],
        *["--command", shlex.join([sys.executable, __file__])],
        *(["--spec-version", revision] if revision else []),
    ]
    # The suite listens on every interface, so it gets a network with only loopback.
    script = f"ip link set lo up && exec {shlex.join(command)} 2>&1"
    isolated = ["unshare", "--map-root-user", "--net", "sh", "-c", script]
    result = subprocess.run(isolated, stdout=subprocess.PIPE, text=True, check=False)
    return result.returncode == 0, result.stdout


def run_suite(selected: list[str]) -> int:
    runs = [run for run in list_runs() if not selected or run[0] in selected]
    pass_count = unexpected_count = 0
    for scenario, revision in runs:
        has_passed, output = run_scenario(scenario, revision)
        match = re.search(r"Passed: (\d+/\d+)", output)
        checks = match[1] if match else "no result"
        verdict = "pass" if has_passed else "FAIL"
        print(f"{verdict}  {revision or 'extension':<10}  {scenario:<40} {checks}")
        pass_count += has_passed
        if KNOWN_FAILURES.get(scenario) != (None if has_passed else checks):
            unexpected_count += 1
            print(output)
    print(f"{pass_count} of {len(runs)} passed; {unexpected_count} not as expected")
    return 1 if unexpected_count or not runs else 0


if __name__ == "__main__":
    if sys.argv[1:] and "://" in sys.argv[1]:
        run_client(sys.argv[1])
    else:
        sys.exit(run_suite(sys.argv[1:]))
