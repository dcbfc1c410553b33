"""`fastmcp_proxy.py PORT KEEP_ALIVE_SECONDS SERVER`: FastMCP's proxy before an entry of `mcpServers`, given as JSON."""

import json
import sys

import uvloop
from fastmcp.mcp_config import MCPConfig
from fastmcp.server.providers.proxy import FastMCPProxy, ProxyClient


async def serve(port: str, keep_alive_seconds: str, server: str) -> None:
    config = MCPConfig.from_dict({"mcpServers": {"echo": json.loads(server)}})
    # By default each call opens a session at the backend. Holding one client open lets all calls share its session.
    async with ProxyClient(config.mcpServers["echo"].to_transport()) as client:
        await FastMCPProxy(client_factory=lambda: client).run_http_async(
            host="127.0.0.1",
            port=int(port),
            json_response=True,
            uvicorn_config={"access_log": False, "timeout_keep_alive": int(keep_alive_seconds)},
        )


uvloop.run(serve(*sys.argv[1:]))
