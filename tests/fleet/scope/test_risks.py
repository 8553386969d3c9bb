"""Risks are stored without words, and are worded for each reader from what that reader may see."""

import pytest

from tests.advice.risks.helpers import disk, rolling, running
from tests.fleet.scope.conftest import Member
from tests.fleet.scope.neighbours import HOST, NAMESPACE, NOW, THEIRS, VALUE
from tests.support.databases import new_store
from tests.support.objects import anti_affinity, deployment, node, pod, workload
from tests.support.service import put
from whypod.history.risks import RiskKind
from whypod.ingest.recorder.recorder import Recorder
from whypod.ingest.recorder.risks import assess
from whypod.kube.nodes import HOSTNAME_LABEL, ZONE_LABEL
from whypod.settings import Settings

pytestmark = pytest.mark.slow

RISKS = """{ risks { items {
  workloadName kind resolved cause fix commands explanation { summary fixes { description commands } }
} } }"""


def host(number, role, zone="a", **options):
    made = node(f"{HOST}-{number}", labels={"pool": role}, zone=zone, **options)
    made["metadata"]["uid"] = f"uid-{number}"
    return made


def ours(name, number, role=None, surge=1, **spec):
    spec = ({"nodeSelector": {"pool": role}} if role else {}) | spec
    return running(rolling(deployment(name, "shop", **spec), surge, 1 - surge), f"{HOST}-{number}")


def theirs(name, number, **options):
    return pod(f"{THEIRS}-{name}", NAMESPACE, on=f"{HOST}-{number}", **options)


def cluster(taints):
    return [
        host(0, "tainted", taints=taints),
        *ours("tainted", 0, "tainted"),
        *running(deployment(f"{THEIRS}-web", NAMESPACE, nodeSelector={"pool": "tainted"}), f"{HOST}-0"),
        *(host(number, "full") for number in (1, 2)),
        *ours("full", 1, "full", cpu="3"),
        theirs("hog", 2, cpu="3"),
        *(host(number, "shy") for number in (3, 4)),
        *ours("shy", 3, "shy", surge=0, affinity=anti_affinity({"tier": "db"}, namespaceSelector={})),
        theirs("db", 4, labels={"tier": "db"}),
        *ours("pinned", 3, nodeSelector={HOSTNAME_LABEL: f"{HOST}-3"}),
        *ours("named", 3, nodeName=f"{HOST}-3"),
        *ours("zonal", 3, nodeSelector={ZONE_LABEL: "a"}),
        *disk("data", HOSTNAME_LABEL, f"{HOST}-3", "shop"),
        *running(workload("StatefulSet", "db", "shop", claims=["data"]), f"{HOST}-3"),
        host(5, "half"),
        host(6, "half", taints=taints),
        *ours("half", 5, "half"),
        host(7, "elsewhere", zone="b"),
    ]


@pytest.fixture(scope="module")
def store(tmp_path_factory):
    with new_store(tmp_path_factory.mktemp("risks")) as store:
        put(store, "prod", NOW - 2000, *cluster([]))
        put(store, "prod", NOW - 1000, *cluster([f"dedicated={VALUE}:NoSchedule"]))
        recorder = Recorder(store, "prod", watched=False)
        recorder.catch_up()
        assess(store, Settings(), recorder.recorded_state())
        yield store


def test_a_scope_gets_each_of_its_risks_without_a_hidden_name(store):
    whole, redacted = (Member(store, scope).query(RISKS)["risks"]["items"] for scope in ("all", "redacted"))

    def listed(items):
        return [(each["workloadName"], each["kind"], each["resolved"]) for each in items]

    assert {each["kind"] for each in redacted} == set(RiskKind.__members__)
    assert listed(redacted) == [each for each in listed(whole) if THEIRS not in each[0]]
    assert all(word in repr(whole) for word in (THEIRS, HOST, VALUE))
    pages = [Member(store, "redacted").request("GET", path).text for path in ("/risks", "/api/v1/risks")]
    for text in (repr(redacted), *pages):
        assert "pinned" in text
        assert not [word for word in (THEIRS, HOST, VALUE) if word in text]


def test_a_namespace_outside_the_scope_gets_no_all_clear(store):
    answer = Member(store, "shop").request("GET", f"/api/v1/risks?namespace={NAMESPACE}")
    assert answer.status_code == 403
    assert "outside your scope" in answer.text
