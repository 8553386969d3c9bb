import re

import pytest
from click.testing import CliRunner
from pydantic import ValidationError
from starlette.responses import PlainTextResponse
from starlette.routing import Route

from tests.support.callers import ask, bearer, new_token, refusal
from tests.support.databases import new_store
from tests.support.service import Client
from whypod.cli import main
from whypod.core.errors import InvalidInputError
from whypod.server.auth.middleware import check_exposure
from whypod.settings.access import AccessSettings

TOKENS = {"tokens": True}
PORTAL, STRANGER = "https://portal.example", "https://other.example"


def test_every_route_needs_a_caller_except_these(store):
    client = Client(store, access=TOKENS)
    routes = client._app.router.routes
    routes.append(Route("/added-later", PlainTextResponse("secret")))
    passed = {
        route.path
        for route in routes
        for method in ("GET", "POST", "HEAD", "OPTIONS", "DELETE")
        if client.request(method, re.sub(r"\{.*?\}", "x", route.path)).status_code != 401
    }

    own_checks = {"/chat/{name}/command", "/chat/{name}/interaction", "/audit/{cluster:path}"}
    metadata = "/.well-known/oauth-protected-resource/mcp"
    assert passed == {"/healthz", "/readyz", "/static/{name}", "/signin", "/signout", metadata, *own_checks}


def test_refusal_has_the_form_of_its_front_end(store):
    client = Client(store, access=TOKENS)
    rest, page = client.request("GET", "/api/v1/pending"), {"Accept": "text/html"}

    assert rest.json()["error"]["code"] == ask(client).json()["errors"][0]["extensions"]["code"] == "UNAUTHENTICATED"
    assert rest.headers["WWW-Authenticate"].startswith("Bearer")
    assert client.request("GET", "/waits?a=b", headers=page).headers["Location"] == "./signin?next=%2Fwaits%3Fa%3Db"
    assert "<h1>Forbidden</h1>" in Client(store).request("GET", "/", headers=page | {"Host": "x.example"}).text


@pytest.mark.parametrize(
    "path", ["/static/../graphql", "/static/%2e%2e/metrics", "/chat/%2e%2e/", "/healthz/", "/%2fmetrics"]
)
def test_open_path_leads_nowhere_else(store, path):
    assert Client(store, access=TOKENS).request("GET", path).status_code in (401, 404)


def test_metrics_need_the_whole_fleet_or_their_own_token(store):
    secret, scopes = "s" * 20, {"shop": {"namespaces": ["shop"]}}
    client = Client(store, access=TOKENS | {"metrics_token": secret}, scopes=scopes)
    credentials = [secret, new_token(store), new_token(store, "shop", ["shop"]), secret + "x"]

    statuses = [client.request("GET", "/metrics", headers=bearer(each)).status_code for each in credentials]
    assert statuses == [200, 200, 403, 401]
    assert ask(client, secret).status_code == 401
    assert Client(store, access=TOKENS | {"public_metrics": True}).request("GET", "/metrics").status_code == 200


def test_without_authentication_only_known_host_names_are_served(store):
    client = Client(store, access={"allowed_hosts": ["Whypod.Internal"]})
    served = ["localhost:8000", "127.0.0.1:1", "[::1]:8000", "LOCALHOST.", "whypod.localhost", "whypod.internal:80"]
    refused = ["rebound.example", "localhost.example", "127.0.0.1.example", "notlocalhost", ""]

    assert [ask(client, Host=host).status_code for host in served + refused] == [200] * 6 + [403] * 5
    assert client.request("GET", "/healthz", headers={"Host": "rebound.example"}).status_code == 200
    assert ask(Client(store, access={"anonymous": True}), Host="any.example").status_code == 200
    assert ask(Client(store, access={"anonymous": True, "allowed_hosts": ["a"]}), Host="b").status_code == 403


def test_pages_of_other_origins_are_refused_but_links_work(store):
    client = Client(store)

    assert ask(client, Origin="http://localhost").status_code == 200
    assert ask(client, Origin="https://proxied.example", Sec_Fetch_Site="same-origin").status_code == 200
    for origin in (STRANGER, "null", "http://localhost:3000"):
        assert refusal(ask(client, Origin=origin))[:2] == (403, "FORBIDDEN")
    assert ask(client, Sec_Fetch_Site="cross-site").status_code == 403
    assert client.request("GET", "/", headers={"Sec-Fetch-Site": "cross-site"}).status_code == 200


def test_cors_lets_the_listed_origins_in_and_shows_them_refusals(store):
    client, token = Client(store, access=TOKENS | {"cors_origins": ["HTTPS://portal.example:443/"]}), new_token(store)
    asked = {"Access-Control-Request-Method": "POST", "Access-Control-Request-Headers": "authorization,content-type"}

    preflight = client.request("OPTIONS", "/graphql", headers=asked | {"Origin": PORTAL})
    answers = [preflight, ask(client, token, Origin=PORTAL), ask(client, Origin=PORTAL)]
    assert [(each.status_code, each.headers["Access-Control-Allow-Origin"]) for each in answers] == [
        (status, PORTAL) for status in (200, 200, 401)
    ]
    assert "Access-Control-Allow-Credentials" not in preflight.headers
    assert client.request("OPTIONS", "/graphql", headers=asked | {"Origin": STRANGER}).status_code == 400
    assert ask(client, token, Origin=STRANGER).status_code == 403


def test_cookie_does_not_count_for_another_origin(store):
    client, cookie = Client(store, access=TOKENS | {"cors_origins": ["*"]}), f"whypod_token={new_token(store)}"

    assert ask(client, Cookie=cookie, Origin="http://localhost").status_code == 200
    assert ask(client, Cookie=cookie, Origin=STRANGER).status_code == 401


@pytest.mark.parametrize("address", ["0.0.0.0", "::", "192.0.2.1"])
def test_other_addresses_need_authentication_or_the_opt_out(address):
    with pytest.raises(InvalidInputError, match=r"(?s)--require-tokens.*--allow-anonymous"):
        check_exposure(AccessSettings(), address)
    check_exposure(AccessSettings(tokens=True), address)
    check_exposure(AccessSettings(anonymous=True), address)


def test_flag_cannot_switch_configured_authentication_off():
    result = CliRunner().invoke(main, ["serve", "--allow-anonymous"], env={"WHYPOD_ACCESS__TOKENS": "true"})

    assert "anonymous cannot be combined" in result.stderr


@pytest.mark.parametrize(
    ("access", "complaint"),
    [
        ({"cors_origins": ["*"]}, "any web site"),
        ({"cors_origins": ["portal.example"]}, "write each origin"),
        ({"cors_origins": ["https://*.example"]}, "write each origin"),
        ({"oidc": {"issuer": "http://id.example", "audience": "a"}}, "https://"),
        ({"oidc": {"issuer": "https://id.example"}}, "audience"),
        ({"oidc": {"issuer": "https://id.example", "audience": "a", "algorithms": ["HS256"]}}, "algorithms"),
        ({"oidc": {}}, "issuer"),
    ],
)
def test_unsafe_settings_are_refused(access, complaint):
    with pytest.raises(ValidationError, match=complaint):
        AccessSettings(**access)


def test_error_in_any_route_is_masked_and_logged(store, capsys, caplog):
    async def fail(request):
        raise RuntimeError("a detail")

    client = Client(store)
    client._app.router.routes.append(Route("/failing", fail))
    status, code, message = refusal(client.request("GET", "/failing"))

    assert (status, code) == (500, "INTERNAL")
    assert "a detail" not in message
    assert message.split()[-1].rstrip(".") in capsys.readouterr().out + caplog.text


@pytest.mark.parametrize("path", ["/graphql?query={clusters{name}}", "/api/v1/pending", "/"])
def test_no_proxy_may_keep_an_answer(tmp_path, path):
    with new_store(tmp_path) as store:
        response = Client(store).request("GET", path)

    assert (response.status_code, response.headers["cache-control"]) == (200, "no-store")
