import asyncio
import json
import re

import pytest
from click.testing import CliRunner

from tests.support.callers import ask, new_token, refusal
from tests.support.service import NOW, Client
from whypod.cli import main
from whypod.core.errors import DatabaseUnavailableError
from whypod.core.time import MINUTE, parse_time
from whypod.server.auth import tokens
from whypod.server.auth.authenticator import Authenticator
from whypod.store.store import Store

TOKENS = {"tokens": True}
SHOP = {"shop": {"namespaces": ["shop"]}}


def run(url, *arguments):
    return CliRunner().invoke(main, ["token", *arguments, "--database-url", url])


def test_token_is_created_listed_and_revoked_on_every_replica(database_url, monkeypatch):
    monkeypatch.setattr(tokens, "REVOCATION_SECONDS", 0)
    with Store.open(database_url) as one, Store.open(database_url) as other:
        replicas = [Client(store, access=TOKENS) for store in (one, other)]
        token = run(database_url, "create", "portal", "--scope", "all", "--expires-in", "36h").stdout.strip()
        assert re.fullmatch("whypod_[0-9a-f]{64}", token)
        assert [ask(replica, token).json() for replica in replicas] == [{"data": {"clusters": []}}] * 2

        [listed] = json.loads(run(database_url, "list", "-o", "json").stdout)
        assert (listed["name"], listed["scopes"]) == ("portal", ["all"])
        assert parse_time(listed["expiresAt"]) - parse_time(listed["createdAt"]) == 36 * 60 * MINUTE
        assert re.match(r"NAME +SCOPES +CREATED +EXPIRES\nportal +all +20", run(database_url, "list").stdout)
        assert "There is a token 'portal'" in run(database_url, "create", "portal", "--scope", "all").stderr

        assert run(database_url, "revoke", "portal").exit_code == 0
        assert [refusal(ask(replica, token))[:2] for replica in replicas] == [(401, "UNAUTHENTICATED")] * 2
        # With no token left, it does not fall open.
        assert [ask(replica).status_code for replica in replicas] == [401, 401]


@pytest.mark.parametrize(
    ("arguments", "complaint"),
    [
        (["create", "a", "--scope", "shop"], "There is no scope 'shop'"),
        (["create", "a"], "Give either --scope or --audit"),
        (["create", "a b", "--scope", "all"], "A token's name"),
        (["create", "a", "--scope", "all", "--expires-in", "0d"], "--expires-in takes"),
        (["create", "a", "--scope", "all", "--expires-in", "30"], "--expires-in takes"),
        (["revoke", "whypod_0123"], "No token has that name"),
    ],
)
def test_bad_command_names_the_cause(tmp_path, arguments, complaint):
    result = run(f"sqlite:///{tmp_path / 'whypod.db'}", *arguments)

    assert result.exit_code != 0
    assert complaint in result.stderr
    assert "whypod_0123" not in result.output


def test_token_ends_at_its_expiry(store):
    client, token = Client(store, access=TOKENS), new_token(store, lifetime=MINUTE)
    client.now = NOW + MINUTE - 1
    assert ask(client, token).status_code == 200

    client.now = NOW + MINUTE
    assert "expired at 2026-03-01T12:01:00" in refusal(ask(client, token))[2]


def test_scopes_that_left_the_settings_give_nothing(store):
    client = Client(store, access=TOKENS, scopes=SHOP)
    caller = asyncio.run(Authenticator(client.fleet).identify(new_token(store, "two", ["shop", "gone"]), "127.0.0.1"))

    assert (caller.name, caller.scope.names) == ("token:two", {"shop"})
    assert refusal(ask(client, new_token(store, "none", ["gone"])))[:2] == (403, "FORBIDDEN")


def test_known_token_costs_no_query_and_a_new_one_works_at_once(store, monkeypatch):
    monkeypatch.setattr(tokens, "REVOCATION_SECONDS", 3600)
    reads, read = [], store.tokens.all
    monkeypatch.setattr(store.tokens, "all", lambda: reads.append(1) or read())
    client, first = Client(store, access=TOKENS), new_token(store)

    assert [ask(client, first).status_code for _ in range(3)] == [200] * 3
    assert len(reads) == 1
    assert ask(client, new_token(store, "second")).status_code == 200


def test_nobody_passes_while_the_tokens_cannot_be_read(store, monkeypatch):
    def fail():
        raise DatabaseUnavailableError("Cannot use the database whypod.db.")

    monkeypatch.setattr(tokens, "REVOCATION_SECONDS", 0)
    client, token = Client(store, access=TOKENS), new_token(store)
    assert ask(client, token).status_code == 200

    monkeypatch.setattr(store.tokens, "all", fail)
    status, code, message = refusal(ask(client, token))
    assert (status, code) == (503, "UNAVAILABLE")
    assert "whypod.db" not in message


def test_failures_are_limited_without_locking_out_a_shared_address(store, monkeypatch):
    monkeypatch.setattr(tokens, "REVOCATION_SECONDS", 3600)
    client, token = Client(store, access=TOKENS, limits={"failed_authentications_per_minute": 2}), new_token(store)
    wrong = "whypod_" + "0" * 64
    assert [ask(client, wrong).status_code for _ in range(2)] == [401, 401]

    monkeypatch.setattr(store.tokens, "all", lambda: pytest.fail("A further guess must not reach the database."))
    response = ask(client, wrong)
    assert refusal(response)[:2] == (429, "RATE_LIMITED")
    assert "limits.failed_authentications_per_minute" in response.text
    assert 1 <= int(response.headers["Retry-After"]) <= 30
    assert ask(client, token).status_code == 200
