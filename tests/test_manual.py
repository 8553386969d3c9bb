"""The manual's queries and config files, and the commands that no feature's own tests run, against a real server."""

import csv
import json
import os
import re
import shlex
import shutil
import subprocess
from pathlib import Path

import pytest
import yaml
from click.testing import CliRunner
from gql import Client, GraphQLRequest
from gql.transport.httpx import HTTPXTransport
from graphql import get_operation_ast, parse

from tests.support.local_server import serving
from tests.support.manual import PAGES, all_examples, example, examples
from tests.support.objects import deployment, node
from tests.support.service import NOW, WHYPOD
from whypod.cli import main
from whypod.core.time import MINUTE, format_time
from whypod.server.graphql import graphiql
from whypod.settings import Settings, load_settings
from whypod.store.store import Store

TABS = (Path(graphiql.__file__).parent / "assets" / "examples.graphql").read_text().split("\n\n")
QUERIES = {
    name: text
    for name, text in (all_examples("graphql") | {f"tab-{n}": text for n, text in enumerate(TABS, 1)}).items()
    if not re.search(r"^subscription\b", text, re.M)
}
VARIABLES = {
    "at": format_time(NOW - MINUTE),
    "text": "0/32 nodes are available: 32 node(s) had untolerated taint(s).",
}
CONFIGS = {
    name: text
    for name, text in all_examples("yaml").items()
    if isinstance(first := next(yaml.safe_load_all(text)), dict) and first.keys() & Settings.model_fields.keys()
    # Their secrets come from variables, which the tests of those features set.
    if not name.startswith(("alerts.md", "chat.md", "notifications.md"))
}


@pytest.fixture(scope="module")
def url(sample_fleet_url):
    with Store.open(sample_fleet_url) as store, serving(store) as url:
        yield url


@pytest.fixture(scope="module")
def ask(url):
    """The client checks each query against the schema that it has fetched, and raises if an answer has errors."""
    with Client(transport=HTTPXTransport(f"{url}/graphql", timeout=120), fetch_schema_from_transport=True) as session:
        yield lambda text, /, **variables: session.execute(GraphQLRequest(text, variable_values=variables))


@pytest.fixture
def shell(url, tmp_path):
    def run(script, **environment):
        environment = os.environ | {"PATH": f"{WHYPOD.parent}:{os.environ['PATH']}"} | environment
        command = ["bash", "-eo", "pipefail", "-c", at_address(script, url)]
        return subprocess.run(
            command, cwd=tmp_path, env=environment, text=True, stdout=subprocess.PIPE, check=True
        ).stdout

    return run


def at_address(example, url):
    return re.sub(r"(http://)?(127\.0\.0\.1|localhost):8000", url, example)


def variables_without_defaults(query):
    operation = get_operation_ast(parse(query))
    return {each.variable.name.value for each in operation.variable_definitions or () if not each.default_value}


@pytest.mark.parametrize("name", QUERIES)
def test_a_query_finds_something_in_the_sample_fleet(ask, name):
    text = QUERIES[name]
    data = ask(text, **{key: VARIABLES[key] for key in variables_without_defaults(text) & VARIABLES.keys()})

    assert all(data.values())
    assert '"items": [' not in json.dumps(data) or '"items": [{' in json.dumps(data)
    assert all(each.get("items", True) for each in data.values() if isinstance(each, dict))


@pytest.mark.parametrize("name", CONFIGS)
def test_a_config_file_is_accepted(name, tmp_path):
    (tmp_path / "config.yaml").write_text(CONFIGS[name])

    assert load_settings(str(tmp_path / "config.yaml")) != Settings()


def test_the_service_page_shows_every_cluster(ask):
    rows = ask(example("recipes.md", "service-page"))["workloads"]["items"]

    assert [(row["clusterName"], row["pods"]["totalCount"], row["explanation"]["verdict"]) for row in rows] == [
        ("prod-eu", 3, "UNSCHEDULABLE"),
        ("prod-us", 0, "SCHEDULABLE"),
        ("staging", 0, "SCHEDULABLE"),
    ]
    assert {wait["cause"]["detail"] for wait in rows[0]["waits"]["items"]} == {"dedicated=payments:NoSchedule"}


def test_the_bot_answers_or_offers_choices(url, capsys):
    bot = {}
    exec(at_address(example("recipes.md", "bot"), url), bot)

    assert "Deployment payments/api in prod-eu: 3 pods have waited" in capsys.readouterr().out
    choices = bot["why"]("cart").removeprefix("Which one? ").split(", ")
    assert len(choices) == 3
    assert "shop/cart in staging" in bot["why"](choices[2])
    assert bot["why"]("pool/gpu") == "prod-us/pool/gpu is no workload or pod."
    assert bot["why"]("nonsense") == "Nothing is named nonsense."


def test_the_monthly_report_shows_the_gap_and_writes_a_table(ask, shell, tmp_path):
    report = ask(example("recipes.md", "monthly"), month="2026-02")["reports"]
    shell(example("recipes.md", "csv"))

    shares = {row["group"]["clusterName"]: row["observedShare"] for row in report["observation"]["items"]}
    assert shares["staging"] < shares["prod-eu"] == shares["prod-us"]
    rows = csv.DictReader((tmp_path / "waits.csv").read_text("utf-8-sig").splitlines())
    assert ("payments", "TAINT") in {(row["namespace"], row["cause"]) for row in rows}


def test_every_text_in_the_table_of_searches_finds_something(ask):
    texts = [text for row in re.findall(r"^\| (`.*?) \|", PAGES["search.md"], re.M) for text in row.split(", ")]
    query = "query ($text: String!) { search(text: $text) { totalCount } }"

    assert len(texts) > 10
    assert [text for text in texts if not ask(query, text=text)["search"]["totalCount"]] == []


def test_the_curl_commands_get_answers(shell, tmp_path):
    (tmp_path / "app.yaml").write_text(yaml.safe_dump(deployment("web")))

    assert "dedicated=payments:NoSchedule" in shell(example("README.md", "curl"))
    assert len(json.loads(shell(example("manifests.md", "curl")))["data"]["checkManifest"]["placements"]) == 3
    shell(example("reports.md", "curl"))
    assert "prod-eu,TAINT" in next(tmp_path.glob("*.csv")).read_text()


def test_the_report_commands_write_documents(sample_fleet_url, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    copy = shutil.copy(sample_fleet_url.removeprefix("sqlite:///"), tmp_path)
    monkeypatch.setenv("WHYPOD_DATABASE_URL", f"sqlite:///{copy}")
    monkeypatch.setattr(
        "whypod.cli.stores.sample_store", lambda stack: stack.enter_context(Store.open(f"sqlite:///{copy}"))
    )
    monkeypatch.setattr("time.time_ns", lambda: NOW * 1_000_000)
    for line in example("reports.md", "report").splitlines():
        command, _, target = line.partition(" > ")
        result = CliRunner().invoke(main, shlex.split(command)[1:], catch_exceptions=False)
        assert "payments" in (result.stdout if target else (tmp_path / "report.html").read_text())


def test_the_import_examples_store_a_snapshot(control_plane, shell, tmp_path):
    control_plane.kubectl("create", "-f", "-", input=json.dumps(node("a")))
    database = {"WHYPOD_DATABASE_URL": f"sqlite:///{tmp_path / 'whypod.db'}"}
    kubectl = f'kubectl() {{ {control_plane.bin / "kubectl"} --cache-dir cache "$@"; }}\n'
    shell(kubectl + example("importing.md", "dump"), KUBECONFIG=str(control_plane.kubeconfig), **database)
    [sketch] = examples("yaml", "importing.md")
    CliRunner().invoke(main, ["import", "-", "--cluster", "sketch"], input=sketch, env=database)

    with Store.open(*database.values()) as store:
        assert [each.name for cluster in ("prod", "sketch") for each in store.reader.nodes(cluster)] == ["a", "gpu-1"]


def test_the_ways_to_serve_are_understood(tmp_path, monkeypatch):
    started = []
    monkeypatch.setattr("whypod.cli.commands.serve.run_service", lambda settings, **_: started.append(settings))
    monkeypatch.chdir(tmp_path)
    (tmp_path / "fleet.yaml").touch()
    for line in example("collecting.md", "serve").splitlines():
        assert CliRunner().invoke(main, shlex.split(line, comments=True)[1:]).exit_code == 0

    assert [(each.contexts, each.all_contexts) for each in started[:3]] == [
        ([], False),
        (["prod-eu", "prod-us"], False),
        ([], True),
    ]
