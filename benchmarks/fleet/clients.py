"""HTTP clients that cost little CPU, since they share the machine with the service."""

import asyncio
import json
import math
import re
import time
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from urllib.parse import urlsplit

from benchmarks.fleet.questions import Question
from benchmarks.run import WrongAnswerError

_LENGTH = re.compile(rb"content-length: (\d+)", re.IGNORECASE)
_IDLE_SECONDS = 2  # The baseline closes a connection that is idle for long.


def body_of(question: Question) -> str:
    return json.dumps({"query": question[0], "variables": question[1]})


class Client:
    """An HTTP client with one connection, which it keeps alive."""

    def __init__(self, url: str, token: str) -> None:
        self._address = urlsplit(url)
        self._headers = f"HTTP/1.1\r\nHost: {self._address.netloc}\r\nAuthorization: Bearer {token}\r\n"
        self._streams: tuple[asyncio.StreamReader, asyncio.StreamWriter] | None = None
        self._used_at = 0.0

    async def ask(self, question: Question) -> bytes:
        body = body_of(question)
        kind = f"Content-Type: application/json\r\nContent-Length: {len(body)}"
        answer = await self._send(f"POST /graphql {self._headers}{kind}\r\n\r\n{body}")
        if b'"errors"' in answer:
            raise WrongAnswerError(f"{question[1]}: {answer[answer.index(b'errors') :][:300]!r}")
        return answer

    async def get(self, path: str) -> bytes:
        return await self._send(f"GET {path} {self._headers}\r\n")

    def close(self) -> None:
        if self._streams:
            self._streams[1].close()
        self._streams = None

    async def _send(self, request: str) -> bytes:
        if self._streams is None or time.monotonic() - self._used_at > _IDLE_SECONDS:
            self.close()
            self._streams = await asyncio.open_connection(self._address.hostname, self._address.port)
        reader, writer = self._streams
        writer.write(request.encode())
        head = await reader.readuntil(b"\r\n\r\n")
        body = await reader.readexactly(int(_LENGTH.findall(head)[0]))
        self._used_at = time.monotonic()
        if not head.startswith(b"HTTP/1.1 200"):
            raise WrongAnswerError(f"{head.splitlines()[0]!r}: {body[:300]!r}")
        return body


@dataclass
class Load:
    seconds: float = 0
    latencies: defaultdict[str, list[float]] = field(default_factory=lambda: defaultdict(list))
    errors: list[str] = field(default_factory=list)


async def apply_load(
    clients: Sequence[Client], questions: Iterator[tuple[str, Question]], seconds: float, rate: float = math.inf
) -> Load:
    """Send requests from many clients at a total rate. A client that falls behind sends without pausing."""
    load, start = Load(), time.monotonic()

    async def keep_asking(client: Client, due: float) -> None:
        while max(due, time.monotonic()) < start + seconds:
            if (pause := due - time.monotonic()) > 0:
                await asyncio.sleep(pause)
            (kind, question), sent = next(questions), time.monotonic()
            try:
                await client.ask(question)
                load.latencies[kind].append(time.monotonic() - sent)
            except (WrongAnswerError, OSError, EOFError) as error:
                load.errors.append(f"{kind}: {error!r}")
                client.close()
            due += len(clients) / rate
        client.close()

    await asyncio.gather(*(keep_asking(client, start + number / rate) for number, client in enumerate(clients)))
    load.seconds = max(seconds, time.monotonic() - start)
    return load
