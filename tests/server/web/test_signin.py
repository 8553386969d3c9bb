from urllib.parse import urljoin, urlsplit

import pytest

from tests.support.callers import new_token
from tests.support.databases import new_store
from tests.support.service import Client


@pytest.fixture(scope="module")
def site(tmp_path_factory):
    with new_store(tmp_path_factory.mktemp("signin")) as store:
        yield Client(store, access={"tokens": True, "cors_origins": ["*"]}), new_token(store)


def sign_in(client, token, wanted="/", **headers):
    return client.request("POST", "/signin", params={"next": wanted}, data={"token": token}, headers=headers)


def test_cookie_opens_the_page_that_was_wanted_until_sign_out(site):
    client, token = site
    assert 'action="./signin?next=%2Fwaits"' in client.request("GET", "/signin?next=/waits").text

    response = sign_in(client, f" {token}\r\n", "/waits?at=2h")
    cookie, *attributes = response.headers["Set-Cookie"].split("; ")
    assert (response.status_code, response.headers["Location"]) == (303, "./waits?at=2h")
    assert {"HttpOnly", "SameSite=lax"} <= set(attributes)
    assert "Secure" not in attributes

    page = client.request("GET", "/", headers={"Cookie": cookie})
    assert "Sign out" in page.text
    assert token not in page.text
    assert "Max-Age=0" in client.request("POST", "/signout", headers={"Cookie": cookie}).headers["Set-Cookie"]


@pytest.mark.parametrize("headers", [{"X-Forwarded-Proto": "https"}, {"Origin": "https://localhost"}])
def test_cookie_is_secure_behind_tls(site, headers):
    assert "; Secure" in sign_in(*site, **headers).headers["Set-Cookie"]


@pytest.mark.parametrize(
    "wanted",
    ["//other.example", "/\\other.example", "https://other.example", "/\t/other.example", "/a\r\nX: y", "/..//x"],
)
def test_it_never_leads_to_another_site(site, wanted):
    location = sign_in(*site, wanted).headers["Location"]

    assert location in ("./", "./..//x")
    assert urlsplit(urljoin("http://localhost/signin", location)).netloc == "localhost"


def test_wrong_token_is_explained_and_not_repeated(site):
    client, token = site
    for wrong, reason in [(token[:-1], "not a whole API token"), ("hunter2", "begins with whypod_")]:
        response = sign_in(client, wrong)
        assert (response.status_code, reason in response.text) == (401, True)
        assert wrong not in response.text
        assert "Set-Cookie" not in response.headers


def test_another_origin_can_neither_sign_in_nor_out(site):
    client, token = site

    assert sign_in(client, token, Origin="https://other.example").status_code == 403
    assert client.request("POST", "/signout", headers={"Origin": "https://other.example"}).status_code == 403
