"""What the HTTP parser must get right. The server is a real process."""

import http.client
import os
import socket
import time
from contextlib import closing
from urllib.parse import urlsplit

import pytest

from tests.support.service import Service


@pytest.fixture(scope="module")
def service(tmp_path_factory):
    folder = tmp_path_factory.mktemp("service")
    flags = ["--no-collect", f"--database-url=sqlite:///{folder / 'db'}"]
    with Service(folder / "log", *flags, env=os.environ | {"KUBECONFIG": os.devnull}) as service:
        yield service


@pytest.mark.slow
def test_headers_without_end_are_refused(service):
    address = urlsplit(service.url)
    with socket.create_connection((address.hostname, address.port), timeout=60) as connection:
        connection.sendall(b"GET /healthz HTTP/1.1\r\nHost: localhost\r\nX-Long: ")
        with pytest.raises(ConnectionError):
            connection.sendall(b"a" * 50_000_000)

    assert service.request("GET", "/healthz").status_code == 200


@pytest.mark.slow
def test_a_connection_outlasts_a_pause_between_requests(service):
    with closing(http.client.HTTPConnection(urlsplit(service.url).netloc, timeout=60)) as connection:
        for pause in (0, 5.5):
            time.sleep(pause)
            connection.request("GET", "/healthz")
            with connection.getresponse() as response:
                assert (response.status, bool(response.read())) == (200, True)


@pytest.mark.slow
def test_an_offer_to_upgrade_to_http2_keeps_the_body(service):
    offer = {"Connection": "Upgrade, HTTP2-Settings", "Upgrade": "h2c", "HTTP2-Settings": "AAEAAEAA"}
    response = service.request("POST", "/graphql", json={"query": "{ clusters { name } }"}, headers=offer)

    assert response.json() == {"data": {"clusters": []}}


@pytest.mark.slow
def test_pipelined_offers_with_chunked_bodies_are_all_answered(service):
    address, body = urlsplit(service.url), b'{"query": "{ __typename }"}'
    head = (
        b"POST /graphql HTTP/1.1\r\nHost: localhost\r\nContent-Type: application/json\r\nTransfer-Encoding: chunked\r\n"
    )
    offer = b"Connection: Upgrade\r\nUpgrade: h2c\r\n\r\n"
    chunks = b"%x\r\n%s\r\n0\r\n\r\n" % (len(body), body)
    with socket.create_connection((address.hostname, address.port), timeout=60) as connection:
        connection.sendall((head + offer + chunks) * 2 + head + b"Connection: close\r\n\r\n" + chunks)

        assert connection.makefile("rb").read().count(b'{"data":{"__typename":"Query"}}') == 3
