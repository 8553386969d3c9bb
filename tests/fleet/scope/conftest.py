import asyncio

import httpx
import pytest

from tests.fleet.scope.neighbours import CLUSTERS, NOW, SCOPES, write_history
from tests.support.databases import new_store
from tests.support.service import Client
from whypod.fleet.scope.scope import Scope
from whypod.server.auth.tokens import create_token
from whypod.store.store import Store

# A walk through the whole schema is far larger than anything that a person asks.
_LIMITS = {
    "query_tokens": 10**6,
    "query_depth": 50,
    "query_aliases": 10**9,
    "query_cost": 10**30,
    "request_seconds": 250,
}


class Member(Client):
    """A caller with a token for some scopes."""

    def __init__(self, store, *scope_names, scopes=SCOPES, **settings):
        settings = {"clusters": CLUSTERS} | settings
        super().__init__(store, NOW, scopes=scopes, access={"tokens": True}, limits=_LIMITS, **settings)
        scope = Scope.named(self.fleet.settings, scope_names)
        self.token = create_token(store.tokens, f"member-{len(store.tokens.all())}", scope, NOW, None)

    def request(self, method, path, headers=None, **options):
        headers = {"Authorization": f"Bearer {self.token}"} | (headers or {})
        return super().request(method, path, headers=headers, **options)

    def events(self, query, count):
        """The first ones of a subscription, as the text of server-sent events."""
        headers = {"authorization": f"Bearer {self.token}", "accept": "text/event-stream"}
        body = bytearray()

        async def hanging_up(scope, receive, send):
            enough = asyncio.Event()

            async def receiving():
                asked = asyncio.ensure_future(receive())
                await asyncio.wait([asked, asyncio.ensure_future(enough.wait())], return_when="FIRST_COMPLETED")
                return asked.result() if asked.done() else {"type": "http.disconnect"}

            async def sending(message):
                body.extend(message.get("body", b""))
                if body.count(b"event: next") >= count:
                    enough.set()
                await send(message)

            await self._app(scope, receiving, sending)
            await send({"type": "http.response.body"})

        async def subscribe():
            async with httpx.AsyncClient(transport=httpx.ASGITransport(hanging_up)) as http:
                await http.post("http://localhost/graphql", json={"query": query}, headers=headers)

        asyncio.run(subscribe())
        return body.decode()


@pytest.fixture(scope="module")
def member(tmp_path_factory):
    with new_store(tmp_path_factory.mktemp("scopes")) as store:
        write_history(store)

        def with_index(*names, **options):
            """As in a running service, the present is answered from memory."""
            caller = Member(store, *names, **options)
            caller.fleet.index.refresh()
            return caller

        yield with_index


@pytest.fixture(scope="module")
def member_on_each_database(module_database_url):
    with Store.open(module_database_url) as store:
        write_history(store)
        yield lambda *names, **options: Member(store, *names, **options)
