"""A client that hangs up leaves no work behind. The server is a real process with one worker and no time limit."""

import json
import os
import re
import select
import shlex
import socket
import sys
import time
from contextlib import ExitStack, contextmanager
from pathlib import Path
from types import SimpleNamespace

import httpx
import pytest
from websockets.sync.client import connect

from tests.server.chat.senders import integrations, slack_command
from tests.support.callers import NAMES
from tests.support.polling import eventually
from tests.support.receiver import Receiver
from tests.support.service import Service

pytestmark = pytest.mark.slow

MANIFEST = "apiVersion: v1\nkind: Pod\n"
MCP_CALL = {"jsonrpc": "2.0", "id": 1, "method": "tools/call", "params": {"name": "pending"}}
REQUESTS = {
    "GraphQL by POST": ("POST", "/graphql", {"json": NAMES}),
    "GraphQL by GET": ("GET", "/graphql", {"params": NAMES}),
    "event stream": ("POST", "/graphql", {"json": NAMES, "headers": {"Accept": "text/event-stream"}}),
    "REST without a body": ("GET", "/api/v1/pending", {}),
    "REST with a body": ("POST", "/api/v1/check", {"content": MANIFEST}),
    "MCP": ("POST", "/mcp", {"json": MCP_CALL, "headers": {"Accept": "application/json"}}),
    "web page": ("GET", "/", {"headers": {"Accept": "text/html"}}),
    "web form": ("POST", "/check", {"data": {"text": MANIFEST}}),
}


@pytest.fixture(scope="module")
def receiver():
    with Receiver() as receiver:
        yield receiver


@pytest.fixture(scope="module")
def service(tmp_path_factory, receiver):
    folder = tmp_path_factory.mktemp("service")
    program, config = folder / "whypod", folder / "config.yaml"
    script = Path(__file__).with_name("endless_work.py")
    program.write_text(f'#!/bin/sh\nexec {shlex.join([sys.executable, str(script)])} "$@"\n')
    program.chmod(0o700)
    limits = {"workers": 1, "queued_per_caller": 1, "request_seconds": 3600}
    config.write_text(json.dumps({"limits": limits, "chat": integrations(receiver)}))
    flags = ["--no-collect", f"--config={config}", f"--database-url=sqlite:///{folder / 'db'}"]
    with Service(folder / "log", *flags, program=program, env=os.environ | {"KUBECONFIG": os.devnull}) as service:
        yield service
    assert "Traceback" not in service.output
    assert "unexpected error" not in service.output


def count(service, event):
    return len(re.findall(rf"work \d+ {event}", service.output))


def sent(service, method, path, options, withheld_bytes=0):
    """The open connection of a request whose answer has not been read."""
    request = httpx.Request(method, service.url + path, **options)
    lines = [f"{method} {request.url.raw_path.decode()} HTTP/1.1", *map(": ".join, request.headers.items()), "", ""]
    text = "\r\n".join(lines).encode() + request.read()
    connection = socket.create_connection((request.url.host, request.url.port), timeout=30)
    connection.sendall(text[: len(text) - withheld_bytes])
    return connection


def signed_now(response_base):
    return slack_command("pending", SimpleNamespace(url=response_base), at=int(time.time() * 1000))


def hang_ups(service):
    """How many requests the metrics count with status 499."""
    counts = re.findall(r'duration_seconds_count\{.*status="499"\} (\S+)', service.request("GET", "/metrics").text)
    return sum(map(float, counts))


@contextmanager
def work_that_ends_with_the_block(service):
    """Open a connection in the block, and put it on the stack that this gives."""
    before = count(service, "began")
    with ExitStack() as connections:
        yield connections
        eventually(lambda: count(service, "began") == before + 1)
        assert count(service, "stopped") == before
    eventually(lambda: count(service, "stopped") == before + 1)


@pytest.mark.parametrize("kind", REQUESTS)
def test_running_work_is_stopped(service, kind):
    with work_that_ends_with_the_block(service) as connections:
        connections.enter_context(sent(service, *REQUESTS[kind]))


def test_query_on_a_websocket_is_stopped(service):
    address = service.url.replace("http", "ws") + "/graphql"
    with work_that_ends_with_the_block(service) as connections:
        peer = connections.enter_context(connect(address, subprotocols=["graphql-transport-ws"], proxy=None))
        peer.send(json.dumps({"type": "connection_init"}))
        peer.recv(30)
        peer.send(json.dumps({"type": "subscribe", "id": "1", "payload": NAMES}))


def test_chat_command_is_stopped_if_its_answer_has_no_other_way(service, receiver):
    command = signed_now(receiver.url.replace("/hooks/", "/not-allowed/"))
    with work_that_ends_with_the_block(service) as connections:
        connections.enter_context(sent(service, "POST", "/chat/slack/command", command))


def test_queued_request_never_runs_and_frees_its_place(service):
    request = REQUESTS["REST without a body"]

    def queued():
        """Of two requests, one takes the only place in the queue and the other is refused."""
        pair = [sent(service, *request) for _ in range(2)]
        [refused], _, _ = select.select(pair, [], [], 30)
        with refused:
            assert b" 429 " in refused.recv(100)
        return next(each for each in pair if each is not refused)

    with work_that_ends_with_the_block(service) as connections:
        began = count(service, "began")
        connections.enter_context(sent(service, *request))
        eventually(lambda: count(service, "began") == began + 1)
        before = hang_ups(service)
        queued().close()
        eventually(lambda: hang_ups(service) == before + 1)
        queued().close()
        eventually(lambda: hang_ups(service) == before + 2)

    # The only worker goes straight to the next request.
    with work_that_ends_with_the_block(service) as connections:
        connections.enter_context(sent(service, *request))
    assert count(service, "began") == began + 2


@pytest.mark.parametrize("kind", ["GraphQL by POST", "REST with a body", "web form"])
def test_hanging_up_within_the_body_is_no_failure_of_the_server(service, kind):
    before = hang_ups(service)

    sent(service, *REQUESTS[kind], withheld_bytes=3).close()

    eventually(lambda: hang_ups(service) == before + 1)
