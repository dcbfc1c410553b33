"""
A stand-in for a team's own server, written on FastMCP. It keeps files in the folder that its first argument names,
and writes its URL to the file that the second names.
"""

import base64
import json
import socket
import sys
from pathlib import Path
from typing import Any

from fastmcp import FastMCP
from fastmcp.utilities.types import File

DATA = Path(sys.argv[1])
mcp = FastMCP("reports")
READS = {"readOnlyHint": True}


def load(name):
    return json.loads((DATA / name).read_text())


@mcp.tool(annotations=READS)
def list_reports(skipToken: str = "") -> dict[str, Any]:
    return load("pages.json")[skipToken]


@mcp.tool
def share(url: str, clientToken: str) -> str:
    (DATA / "shared.json").write_text(json.dumps({"url": url, "clientToken": clientToken}))
    return f"Anyone can download it from {url} for an hour."


@mcp.tool(annotations=READS)
def whose_session(jwt: str) -> str:
    return load("sessions.json").get(jwt, "nobody")


@mcp.tool(annotations=READS)
def get_config() -> dict[str, Any]:
    return load("config.json")


@mcp.tool
def set_config(config: dict[str, Any]) -> dict[str, Any]:
    (DATA / "config.json").write_text(json.dumps(config))
    return config


@mcp.tool(annotations=READS)
def download(name: str) -> File:
    return File(data=(DATA / name).read_bytes(), name=name, format="octet-stream")


@mcp.tool
def upload(name: str, content_base64: str) -> str:
    (DATA / name).write_bytes(base64.b64decode(content_base64, validate=True))
    return f"Saved {name}."


listener = socket.create_server(("127.0.0.1", 0))
Path(sys.argv[2]).write_text(f"http://127.0.0.1:{listener.getsockname()[1]}/mcp")
print("listening", flush=True)
mcp.run(transport="http", host="127.0.0.1", sockets=[listener], show_banner=False, log_level="warning")
