"""The web application of `datagen serve`: `/retrieve`, and the research tools over MCP at `/mcp`."""

import asyncio
import json
from ipaddress import ip_address
from typing import Any

from mcp import types
from mcp.server.lowlevel import Server
from mcp.server.transport_security import (
    RequestBodyLimitMiddleware,
    TransportSecurityMiddleware,
    TransportSecuritySettings,
)
from starlette.applications import Starlette
from starlette.middleware import Middleware
from starlette.requests import ClientDisconnect, Request
from starlette.responses import JSONResponse, Response
from starlette.routing import Route

from datagen.retrac.serve.retrieval import Retrieval
from datagen.retrac.tools.toolbox import Toolbox
from datagen_formats import __version__

MAX_REQUEST_BYTES = 4 << 20

# A request for more documents than this is answered in a thread, so that other clients are not kept waiting.
_QUICK_DOCUMENTS = 100
_EXAMPLE = '{"queries": ["salted herring"], "topk": 3, "return_scores": true}'


def make_app(retrieval: Retrieval, toolbox: Toolbox, address: str) -> Starlette:
    """Build the application for a server that listens on the IP address `address`."""
    security = _security_for(address)
    guard = TransportSecurityMiddleware(security)

    async def retrieve(request: Request) -> Response:
        if refusal := await guard.validate_request(request):
            return refusal
        try:
            asked = retrieval.read(await request.body())
        except (ValueError, ClientDisconnect) as error:
            return JSONResponse({"error": f"{error}; send JSON such as {_EXAMPLE}"}, 400)
        is_quick = len(asked.texts) * (asked.topk or 1) <= _QUICK_DOCUMENTS
        answer = retrieval.answer(asked) if is_quick else await asyncio.to_thread(retrieval.answer, asked)
        return Response(answer, media_type="application/json")

    limit = Middleware(RequestBodyLimitMiddleware, MAX_REQUEST_BYTES)
    return _mcp_server(toolbox).streamable_http_app(
        # With no sessions, a client that vanishes leaves nothing behind.
        stateless_http=True,
        json_response=True,
        max_request_body_size=MAX_REQUEST_BYTES,
        transport_security=security,
        custom_starlette_routes=[Route("/retrieve", retrieve, methods=["POST"], middleware=[limit])],
    )


def _mcp_server(toolbox: Toolbox) -> Server[Any]:
    """The tools have the declarations, and give the texts, that the teacher of `datagen distill` sees."""
    read_only = types.ToolAnnotations(read_only_hint=True, open_world_hint=False)
    tools = [
        types.Tool(
            name=tool["name"], description=tool["description"], input_schema=tool["parameters"], annotations=read_only
        )
        for tool in (declaration["function"] for declaration in json.loads(toolbox.declarations))
    ]

    async def list_tools(context: Any, request: Any) -> types.ListToolsResult:
        return types.ListToolsResult(tools=tools)

    async def call_tool(context: Any, call: types.CallToolRequestParams) -> types.CallToolResult:
        text = await asyncio.to_thread(toolbox.call, call.name, json.dumps(call.arguments or {}))
        return types.CallToolResult(content=[types.TextContent(text=text)], is_error=text.startswith("Error:"))

    return Server("datagen", version=__version__, on_list_tools=list_tools, on_call_tool=call_tool)


def _security_for(address: str) -> TransportSecuritySettings:
    """On loopback, a request must name this machine. Otherwise a web page could read the corpus by DNS rebinding."""
    names = ["localhost", "127.0.0.1", "[::1]", *([] if ":" in address else [address])]
    hosts = [*names, *(f"{name}:*" for name in names)]
    return TransportSecuritySettings(
        enable_dns_rebinding_protection=ip_address(address).is_loopback,
        allowed_hosts=hosts,
        allowed_origins=[f"http://{host}" for host in hosts],
    )
