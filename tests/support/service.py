"""GraphQL clients for tests: `Service` runs the real command as a process, and `Client` runs in the test's own."""

import asyncio
import re
import signal
import subprocess
import sys
from pathlib import Path

import httpx

from tests.support import plain_http
from tests.support.objects import facts
from tests.support.processes import Process
from whypod.core.time import parse_time
from whypod.fleet.fleet import Fleet
from whypod.kube.snapshot import Listing, Snapshot
from whypod.server.app import create_app
from whypod.settings import Settings

WHYPOD = Path(sys.executable).with_name("whypod")
NOW = parse_time("2026-03-01T12:00:00Z")


class _QueryMethods:
    """The query methods of both clients. Keyword arguments are the query's variables."""

    def query(self, text, **variables):
        """The data of an answer without errors."""
        answer = self.answer(text, **variables)
        assert "errors" not in answer, answer["errors"]
        return answer["data"]

    def error(self, text, **variables):
        """The code and message of an answer's only error."""
        [error] = self.answer(text, **variables)["errors"]
        return error["extensions"]["code"], error["message"]

    def answer(self, text, **variables):
        return self.request("POST", "/graphql", json={"query": text, "variables": variables}).json()


class Client(_QueryMethods):
    """A client of the HTTP application over a store. Its clock stands at `now`; further arguments are settings."""

    def __init__(self, store, now=NOW, **settings):
        self.now = now
        self.fleet = Fleet(store, Settings(**settings), lambda: self.now)
        self._app = create_app(self.fleet)

    def request(self, method, path, **options):
        async def send():
            transport = httpx.ASGITransport(self._app)
            async with httpx.AsyncClient(transport=transport, base_url="http://localhost") as http:
                return await http.request(method, path, **options)

        return asyncio.run(send())


class Service(_QueryMethods):
    """A `whypod serve` process on a free port, as a context manager. Further options go to Popen."""

    def __init__(self, log, *flags, program=WHYPOD, **options):
        self._command = [program, "serve", "--port=0", *map(str, flags)]
        self._log = log
        self._options = options

    def __enter__(self):
        self._log.unlink(missing_ok=True)
        self.process = Process(self._command, self._log, **self._options)
        self.process.wait_until(self._address)
        self.url = self._address()[1]
        return self

    def __exit__(self, *_):
        self.stop()

    @property
    def output(self):
        return self._log.read_text()

    def stop(self):
        """Stop the process with SIGTERM, as a supervisor would, and return its exit status."""
        return self.process.stop(signal.SIGTERM)

    def request(self, method, path, **options):
        return plain_http.request(method, self.url + path, **options)

    def _address(self):
        return re.search(r"(http://\S+)/graphql", self.output)


def run_whypod(*arguments, program=WHYPOD, **options):
    """Run a command to its end, and return the CompletedProcess."""
    return subprocess.run([program, *map(str, arguments)], capture_output=True, text=True, timeout=120, **options)


def snapshot(at, *objects, **fields):
    """A snapshot that lists nodes, pods and any other kind among the objects. Further arguments go to `Snapshot`."""
    found = facts(*objects)
    kinds = dict.fromkeys(["Node", "Pod", *(fact.kind for fact in found)])
    return Snapshot(at, [Listing(kind, [fact for fact in found if fact.kind == kind], at) for kind in kinds], **fields)


def put(store, cluster, at, *objects, **fields):
    """Store a snapshot of the objects as an import."""
    with store.writer(cluster, interval=None) as writer:
        writer.commit(snapshot(at, *objects, **fields))
