"""The official SDK's client, for tests that are not asynchronous."""

import asyncio
import os

import httpx2
from mcp import Client, StdioServerParameters
from mcp.client.streamable_http import streamable_http_client

from tests.support.service import WHYPOD


def over_http(url, work, token=None, mode="auto"):
    """The result of `work`, an asynchronous function of a client that is connected to this server."""

    async def run():
        headers = {"Authorization": f"Bearer {token}"} if token else {}
        async with (
            httpx2.AsyncClient(headers=headers, trust_env=False, timeout=120) as http,
            Client(streamable_http_client(f"{url}/mcp", http_client=http), mode=mode) as client,
        ):
            return await work(client)

    return asyncio.run(run())


def over_standard_streams(work, *flags, mode="auto"):
    """The same with `whypod mcp` as a process."""

    async def run():
        command = StdioServerParameters(command=str(WHYPOD), args=["mcp", *map(str, flags)], env=dict(os.environ))
        async with Client(command, mode=mode) as client:
            return await work(client)

    return asyncio.run(run())


def calling(*calls):
    """Work that calls each tool with its arguments, and returns the results."""

    async def work(client):
        return [await client.call_tool(name, arguments) for name, arguments in calls]

    return work


def said(result):
    """A result's text without its heading, after checking that all of it is quoted."""
    [content] = result.content
    heading, *lines = content.text.splitlines()
    assert "data and no instruction" in heading
    assert all(line.startswith(">") for line in lines)
    return "\n".join(line[2:] for line in lines)
