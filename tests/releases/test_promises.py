"""What worked with a release keeps working. Each folder here was written by one, and is never changed."""

import gzip
import json
import subprocess
from pathlib import Path

import pytest
from graphql import build_schema, find_breaking_changes, is_non_null_type

from tests.releases.sample import MONTH_END, SAMPLE_CLUSTERS, sample_facts
from tests.releases.surface import surface
from tests.support.service import Client, put
from whypod.history.gaps import NO_DEVICES_YET
from whypod.server.graphql.schema import schema
from whypod.store.store import Store

RELEASES = sorted(Path(__file__).parent.glob("[0-9]*"))


@pytest.fixture(params=RELEASES, ids=lambda folder: folder.name)
def release(request):
    return request.param


def test_no_change_to_the_schema_breaks_a_query(release):
    released = build_schema((release / "schema.graphql").read_text())

    assert [change.description for change in find_breaking_changes(released, build_schema(schema.as_str()))] == []


def test_root_fields_that_the_first_release_lacks_are_nullable():
    """An error in a non-null root field makes all of `data` null. The first release's fields must keep their types."""
    released = build_schema((RELEASES[0] / "schema.graphql").read_text()).query_type.fields
    fields = build_schema(schema.as_str()).query_type.fields

    assert [name for name in fields.keys() - released.keys() if is_non_null_type(fields[name].type)] == []


def test_no_command_flag_setting_route_or_code_is_gone(release):
    assert sorted(set((release / "surface.txt").read_text().splitlines()).difference(surface())) == []


def _unpack(release, database_url, request):
    kind = database_url.partition(":")[0]
    if kind == "sqlite":
        content = gzip.decompress((release / "sqlite.db.gz").read_bytes())
        Path(database_url.removeprefix("sqlite:///")).write_bytes(content)
    else:
        psql = [request.getfixturevalue("postgres").bin / "psql", "--no-psqlrc", "--set=ON_ERROR_STOP=1", database_url]
        script = gzip.decompress((release / "postgresql.sql.gz").read_bytes())
        subprocess.run(psql, input=script, check=True, capture_output=True)
    return (release / f"{kind}.token").read_text().strip()


QUERY = """{
  clusters { name historySince }
  prod: cluster(name: "prod") {
    pods { totalCount } nodes { totalCount }
    workload(kind: "Deployment", namespace: "shop", name: "tainted") { explanation { verdict summary } }
  }
  pendingPods(filter: {clusters: ["archive", "prod", "prod-rival"]}) { totalCount }
  evictions(filter: {clusters: ["archive", "prod", "prod-rival"]}) { items { podName taint { text } } }
  then: cluster(name: "archive", at: "2026-03-21T13:30:00Z") {
    pods { items { name nodeName } } pod(namespace: "default", name: "api-20") { explanation { summary } }
  }
  taintHistory(filter: {clusters: "archive"}) { totalCount items { taint { text } firstSeenAt endedAt } }
  waits(filter: {clusters: "archive"}) { totalCount items { podName durationSeconds nodeName cause { code detail } } }
  devices: taintHistory(filter: {clusters: "archive", devices: true}) { staleClusters gaps { items { reason } } }
  gaps { items { clusterName startedAt endedAt } }
  reports(month: "2026-03", clusters: "archive") {
    taints { items { nodeHours additions } } waits { items { count totalSeconds } }
  }
}"""


def test_its_database_opens_whole_and_takes_more(release, empty_database_url, request):
    """The expected values follow from the history that freeze.py wrote."""
    token, kind = _unpack(release, empty_database_url, request), empty_database_url.partition(":")[0]
    with Store.open(empty_database_url) as store:
        client = Client(store, MONTH_END, access={"tokens": True})
        response = client.request(
            "POST", "/graphql", json={"query": QUERY}, headers={"Authorization": f"Bearer {token}"}
        )
        for kept in release.glob(f"{kind}.sample.json.gz"):  # The first release has none.
            assert sample_facts(store) == json.loads(gzip.decompress(kept.read_bytes()))
        put(store, "archive", MONTH_END + 1000)
        assert store.reader.nodes("archive") == []
    assert response.json().keys() == {"data"}
    data, taint = response.json()["data"], "maintenance=yes:NoSchedule"
    with_claims = 0 if release.name == "0.1.0" else 2  # The pods that wait for devices.

    names = [each["name"] for each in data["clusters"] if each["name"] not in SAMPLE_CLUSTERS]
    assert names == ["archive", "prod", "prod-rival"]
    assert data["clusters"][0]["historySince"] == "2026-03-16T00:00:00.000Z"
    assert (data["prod"]["pods"], data["prod"]["nodes"]) == ({"totalCount": 22 + with_claims}, {"totalCount": 7})
    assert data["prod"]["workload"]["explanation"]["verdict"] == "UNSCHEDULABLE"
    assert "dedicated=veiled:NoSchedule" in data["prod"]["workload"]["explanation"]["summary"]
    assert data["pendingPods"] == {"totalCount": 13 + with_claims}
    assert {(each["podName"], each["taint"]["text"]) for each in data["evictions"]["items"]} == {
        ("brief-1", "broken=veiled:NoExecute"),
        ("rival-brief-1", "broken=veiled:NoExecute"),
    }
    assert data["then"]["pods"]["items"] == [
        {"name": "api-20", "nodeName": None},
        {"name": "db-0", "nodeName": "web-1"},
    ]
    assert taint in data["then"]["pod"]["explanation"]["summary"]
    span = {"taint": {"text": taint}, "firstSeenAt": "2026-03-21T12:00:00.000Z", "endedAt": "2026-03-21T14:00:00.000Z"}
    assert data["taintHistory"] == {"totalCount": 1, "items": [span]}
    assert data["devices"]["staleClusters"] == ["archive"]
    assert {"reason": NO_DEVICES_YET} in data["devices"]["gaps"]["items"]
    cause = {"code": "TAINT", "detail": taint}
    wait = {"podName": "api-20", "durationSeconds": 3600, "nodeName": "web-1", "cause": cause}
    assert data["waits"] == {"totalCount": 1, "items": [wait]}
    gap = {"clusterName": "archive", "startedAt": "2026-03-26T12:00:00.000Z", "endedAt": "2026-03-27T12:00:00.000Z"}
    assert gap in data["gaps"]["items"]
    assert data["reports"] == {
        "taints": {"items": [{"nodeHours": 4, "additions": 2}]},
        "waits": {"items": [{"count": 2, "totalSeconds": 7200}]},
    }
