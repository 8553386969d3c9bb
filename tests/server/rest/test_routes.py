"""Formats, mistakes, and the manual's examples."""

import re
import shlex
import subprocess

import pytest
import yaml

from tests.support.local_server import serving
from tests.support.manual import PAGES
from tests.support.objects import deployment

MANUAL = PAGES["rest.md"]


@pytest.mark.parametrize(
    ("accept", "query", "media_type"),
    [
        ("*/*", "", "application/json"),
        ("text/plain", "", "text/plain"),
        ("text/*", "", "text/plain"),
        ("text/markdown, */*", "", "text/markdown"),
        ("application/json, text/plain, */*", "", "application/json"),
        ("application/json;q=0.5, text/plain", "", "text/plain"),
        ("application/json;q=0, */*", "", "text/plain"),
        ("image/png", "", "application/json"),
        ("text/plain", "?format=json", "application/json"),
    ],
)
def test_the_format_is_negotiated(client, accept, query, media_type):
    response = client.request("GET", f"/api/v1/clusters{query}", headers={"Accept": accept})

    assert response.headers["content-type"].partition(";")[0] == media_type


@pytest.mark.parametrize(
    ("request_line", "status", "code", "words"),
    [
        ("GET /api/v1/explain?name=ml/storefornt", 404, "NOT_FOUND", "Did you mean prod-eu/shop/deployment/storefront"),
        ("GET /api/v1/pendng", 404, "NOT_FOUND", "Did you mean /api/v1/pending?"),
        ("DELETE /api", 404, "NOT_FOUND", "/api/v1/openapi.json"),
        ("GET /api/v1/check", 405, "METHOD_NOT_ALLOWED", "takes POST"),
        ("POST /api/v1/check", 400, "INVALID_INPUT", "--data-binary"),
        ("GET /api/v1/pending?namespaces=a", 400, "INVALID_INPUT", "Did you mean 'namespace'?"),
        ("GET /api/v1/pending?cluster=prod-ue", 404, "NOT_FOUND", "Did you mean 'prod-"),
        ("GET /api/v1/pending?cluster=", 404, "NOT_FOUND", "no cluster ''"),
        ("GET /api/v1/pending?first=501", 400, "INVALID_INPUT", "<= 500"),
        ("GET /api/v1/pending?first=1&first=2", 400, "INVALID_INPUT", "more than once"),
        ("GET /api/v1/pending?at=soon", 400, "INVALID_INPUT", "'soon' is not a time"),
        ("GET /api/v1/pending?at=300d", 400, "OUT_OF_RANGE", "the history begins"),
        ("GET /api/v1/pending?format=xml", 400, "INVALID_INPUT", "json, text, markdown"),
        ("GET /api/v1/explain", 400, "INVALID_INPUT", "'name' is missing"),
        ("GET /api/v1/explain?name=uuu", 404, "NOT_FOUND", "no workload or pod like 'uuu'"),
        ("GET /api/v1/explain?name=payments/api&at=1d", 400, "AMBIGUOUS_NAME", "prod-us/payments/deployment/api"),
        ("GET /api/v1/explain?name=pool/gpu", 404, "NOT_FOUND", "/api/v1/taints"),
        ("GET /api/v1/taints?at=1h&since=2h", 400, "INVALID_INPUT", "either at, or since"),
        ("GET /api/v1/taints?key=%00", 400, "INVALID_INPUT", "NUL"),
    ],
)
def test_a_mistake_is_named(client, request_line, status, code, words):
    response = client.request(*request_line.split())

    assert (response.status_code, response.json()["error"]["code"]) == (status, code)
    assert words in response.json()["error"]["message"]


def test_a_corrected_name_is_told_in_every_format(client):
    said = "Took 'paymnts' for prod-eu/payments/deployment/api, assuming a typo."
    explained = client.request("GET", "/api/v1/explain?name=paymnts").json()
    found = client.query('{ search(text: "paymnts") { correction meant { name } candidates { name match } } }')

    assert (explained["match"], explained["correction"]) == ("TYPO", said)
    assert client.request("GET", "/api/v1/explain?name=paymnts&format=text").text.startswith(said)
    assert found["search"] == {"correction": said, "meant": None, "candidates": [{"name": "api", "match": "TYPO"}]}


def test_whoever_asks_for_text_gets_an_error_as_text(get):
    response = get("explain", name="uuu", format="text")

    assert (response.status_code, response.text) == (404, "NOT_FOUND: There is no workload or pod like 'uuu'.\n")


@pytest.mark.slow
def test_the_manuals_curl_lines_run(sample, tmp_path):
    (tmp_path / "deployment.yaml").write_text(yaml.safe_dump(deployment("fresh", cpu="10m")))
    lines = re.findall(r"^curl (.*)", MANUAL, re.MULTILINE)
    expected = [
        "payments/api",
        "dedicated=payments",
        '"PASSED"',
        "kubectl-taint",
        "12 nodes",
        "p95Seconds",
        "",
        "evicts",
    ]
    with serving(sample) as url:
        for line, words in zip(lines, expected, strict=True):
            arguments = shlex.split(line.replace("http://127.0.0.1:8000", url))
            command = ["curl", "-q", "-sS", "--noproxy", "*", "-w", " %{http_code}", *arguments]
            output = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True, check=True).stdout
            assert words in output
            assert output.endswith(" 200")
    assert "Scheduling report" in (tmp_path / "report.html").read_text()


def test_the_manual_lists_every_route_and_parameter(get):
    rows = re.findall(r"^\| `(GET|POST) (\S+)` \|.*\|(.*)\|$", MANUAL, re.MULTILINE)
    common = {"cluster", "cluster_selector", "format"}

    assert {(method.lower(), f"/api/v1{path}"): {*re.findall(r"\w+", own), *common} for method, path, own in rows} == {
        (method, path): {each["name"] for each in operation["parameters"] if each["in"] == "query"}
        for path, methods in get("openapi.json").json()["paths"].items()
        for method, operation in methods.items()
    }


def test_an_ambiguous_name_has_candidates_that_can_be_asked_for(get):
    candidates = get("explain", name="payments/api", at="1d").json()["error"]["candidates"]

    clusters = [get("explain", name=name, at="1d").json()["clusterName"] for name in candidates]
    assert sorted(clusters) == ["prod-eu", "prod-us", "staging"]


def test_a_manifest_that_curl_has_mangled_is_not_blamed(client):
    def check(**body):
        return client.request("POST", "/api/v1/check?cluster=staging&format=text", **body).text

    text = yaml.safe_dump(deployment("fresh"))
    assert "as with curl -d" in check(content=text.replace("\n", ""))
    assert "as with curl -d" in check(content=f"# A comment---{text}".replace("\n", ""))
    assert "as from curl -F" in check(files={"file": text.encode()})
    assert "Deployment default/fresh" in check(
        content=yaml.safe_dump(deployment("fresh"), default_flow_style=True, width=9999)
    )
