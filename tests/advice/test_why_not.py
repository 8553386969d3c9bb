"""Why a pod is not on a node, through the API and on a written history. Times are seconds after 12:00.

With nodes of 4 CPUs and 16 GiB, a pod that asks for a quarter of each leaves 75% free on an empty node and 25% on a
half-full one. That is its score from NodeResourcesFit. The other plugins score these nodes alike.
"""

from operator import itemgetter

import pytest

from tests.ingest.recorder.watching import Watched, at
from tests.support import devices
from tests.support.objects import claim, deployment, node, node_term, pod, pod_of, storage_class, volume
from tests.support.service import Client
from whypod.advice.why_not import _WHAT_PLUGINS_SCORE
from whypod.core.time import format_time
from whypod.kube.nodes import HOSTNAME_LABEL
from whypod.placement.scores import PLUGINS
from whypod.store.store import Store

QUARTER, HALF = {"cpu": "1", "memory": "4Gi"}, {"cpu": "2", "memory": "8Gi"}
CREATED = {"metadata": {"creationTimestamp": format_time(at(10))}}
WHY_NOT = """query ($node: String!) { cluster(name: "prod") { pod(namespace: "default", name: "p") { explanation {
  whyNot(node: $node) {
    beforeBinding approximate asOf nodeCount summary
    nodes { nodeName outcome summary score { rank total } blockers { rule } }
  }
} } } }"""


@pytest.fixture
def cluster(sqlite_url):
    with Store.open(sqlite_url) as store, store.writer("prod", interval=30_000) as writer:
        yield Watched(store, writer, "prod")


def why_not(cluster, name):
    return Client(cluster.store, at(600)).query(WHY_NOT, node=name)["cluster"]["pod"]["explanation"]["whyNot"]


def about(cluster, name):
    (answer,) = why_not(cluster, name)["nodes"]
    return answer


def bound_and_then_all_changed(cluster):
    cluster.begin(
        *map(node, ("web-own", "web-twin", "web-busy")),
        node("db-tainted", taints=["db:NoSchedule"]),
        pod("other", on="web-busy", **HALF),
    )
    cluster.put(10, pod("p", **QUARTER))
    cluster.put(11, pod("p", on="web-own", **QUARTER))
    cluster.put(100, node("web-busy", taints=["later:NoSchedule"]), node("db-tainted"), node("newcomer"))
    cluster.put(110, pod("p", on="web-own", tolerations=["db:NoSchedule"], **QUARTER))
    cluster.delete(120, node("web-twin"))
    cluster.commit(600)


def test_a_running_pod_is_answered_for_as_of_its_binding(cluster):
    bound_and_then_all_changed(cluster)

    whole, own, busy = why_not(cluster, "BUSY"), about(cluster, "own"), about(cluster, "busy")
    best = own["score"]["total"]

    assert (whole["beforeBinding"], whole["asOf"]) == (True, format_time(at(11)))
    assert (own["outcome"], own["score"]["rank"]) == ("OWN_NODE", 1)
    assert (busy["outcome"], busy["score"], busy["blockers"]) == ("FITS", {"rank": 3, "total": best - 50}, [])
    assert busy["summary"] == (
        f"web-busy fitted, but ranked third of 3, {best - 50} against {best} for web-own, mostly on how full the node"
        " is (NodeResourcesFit, 25 against 75). As things stand at 12:10 UTC, it would not fit: taint"
        " later:NoSchedule is not tolerated."
    )
    assert about(cluster, "twin")["summary"] == (
        f"web-twin fitted and ranked first of 3, tied with web-own at {best}. Chance decides between equals."
        " As things stand at 12:10 UTC, it is gone."
    )
    assert about(cluster, "db")["summary"] == (
        "db-tainted did not fit: taint db:NoSchedule is not tolerated. As things stand at 12:10 UTC, it would fit."
    )
    assert about(cluster, "newcomer")["outcome"] == "ABSENT"


def test_a_part_of_a_name_means_every_node_that_has_it(cluster):
    cluster.begin(*(node(f"n-{number}") for number in range(1, 13)), pod("p"))
    cluster.commit(600)

    assert [why_not(cluster, text)["nodeCount"] for text in ("n-1", "-1", "n-", "x")] == [1, 4, 12, 0]
    assert "And 7 more nodes" in why_not(cluster, "n-")["summary"]
    assert "Pod p has no node. This is as things stand at 12:10 UTC." in why_not(cluster, "n-1")["summary"]
    assert Client(cluster.store, at(600)).error(WHY_NOT, node=" ")[0] == "INVALID_INPUT"


@pytest.mark.parametrize("was_waiting", [False, True], ids=["before the history", "in a gap"])
def test_an_answer_about_now_says_so(cluster, was_waiting):
    cluster.begin(node("a"), node("b"), pod("p", on=None if was_waiting else "a"))
    cluster.return_from_outage(600, node("a"), node("b", taints=["later:NoSchedule"]), pod("p", on="a"))

    answer = why_not(cluster, "b")

    assert (answer["beforeBinding"], answer["asOf"]) == (False, format_time(at(600)))
    assert "does not say why it went there. It is about placing the pod again, as things" in answer["summary"]


def scores_of(cluster):
    answer = why_not(cluster, "n-")
    assert answer["approximate"] == ("approximate" in answer["summary"])
    a, b = (each["score"]["total"] for each in answer["nodes"])
    return a - b, answer["approximate"]


@pytest.mark.parametrize("relabelled", [{}, {"labels": {"zone": "a"}}], ids=["", "labelled by the binding"])
@pytest.mark.parametrize(("created", "lead"), [("qp", 50), ("pq", 0)])
@pytest.mark.parametrize("bound", ["pq", "qp"])
def test_pods_of_a_burst_count_in_the_order_of_their_creation(cluster, created, bound, lead, relabelled):
    sizes, nodes = {"p": QUARTER, "q": HALF}, {"p": "n-a", "q": "n-b"}
    cluster.begin(node("n-a"), node("n-b"))
    cluster.put(10, *(pod(name, **sizes[name]) for name in created))
    for moment, name in zip((10.004, 10.008), bound, strict=True):
        cluster.put(moment, pod(name, on=nodes[name], **sizes[name], **relabelled))
    cluster.commit(600)

    assert scores_of(cluster) == (lead, False)


@pytest.mark.parametrize(
    ("p", "q", "q_bound_at", "approximate"),
    [
        ({"refused": "no"}, {}, 10.9, True),
        ({}, {"refused": "no"}, 11.1, True),
        ({}, {"priority": 5}, 11.1, True),
        ({}, {"schedulerName": "other"}, 11.1, True),
        ({}, {"refused": "no"}, 60, False),
    ],
)
def test_scores_are_approximate_if_the_order_of_any_two_pods_is_unknown(cluster, p, q, q_bound_at, approximate):
    def version(name, options, on=None):
        made = pod(name, on=on, **{key: value for key, value in options.items() if key != "refused"})
        refusal = {"type": "PodScheduled", "status": "False", "reason": "Unschedulable", "message": "no"}
        return (
            made | {"status": {"phase": "Pending", "conditions": [refusal]}}
            if "refused" in options and not on
            else made
        )

    cluster.begin(node("n-a"), node("n-b"))
    cluster.put(10, version("p", p), version("q", q))
    for moment, bound in sorted(
        [(11, version("p", p, "n-a")), (q_bound_at, version("q", q, "n-b"))], key=itemgetter(0)
    ):
        cluster.put(moment, bound)
    cluster.commit(600)

    assert scores_of(cluster)[1] == approximate


@pytest.mark.parametrize("nominated", [True, False])
def test_a_lower_score_of_its_own_node_is_put_down_to_a_nomination_or_doubted(cluster, nominated):
    status = {"phase": "Pending", "nominatedNodeName": "n-a" if nominated else ""}
    cluster.begin(node("n-a"), node("n-b"), pod("other", on="n-a", **HALF))
    cluster.put(10, pod("p", **QUARTER) | {"status": status})
    cluster.put(11, pod("p", on="n-a", **QUARTER))
    cluster.commit(600)

    assert scores_of(cluster) == (-50, not nominated)
    assert ("But n-a was nominated for the pod" in about(cluster, "n-b")["summary"]) == nominated


@pytest.mark.parametrize(("b_opened_at", "approximate"), [(20.002, True), (15, False)])
def test_a_node_that_opened_just_before_the_binding_may_not_have_been_seen(cluster, b_opened_at, approximate):
    cluster.begin(*(node(name, taints=["x:NoSchedule"]) for name in ("n-a", "n-b")), pod("p"))
    for moment, name in sorted([(20, "n-a"), (b_opened_at, "n-b")]):
        cluster.put(moment, node(name))
    cluster.put(20.005, pod("p", on="n-a"))
    cluster.commit(600)

    assert scores_of(cluster) == (0, approximate)


def test_every_score_plugin_has_its_words():
    assert _WHAT_PLUGINS_SCORE.keys() == PLUGINS.keys()


def test_a_volume_that_was_made_for_the_chosen_node_is_not_the_reason(cluster):
    chosen = {"annotations": {"volume.kubernetes.io/selected-node": "a"}}
    disk = volume("disk", terms=[node_term(HOSTNAME_LABEL, "In", "a")], storageClassName="local")
    cluster.begin(node("a"), node("b"), storage_class("local"), claim("data", storageClassName="local"))
    cluster.put(10, pod("p", claims=["data"], **CREATED))
    cluster.put(11, claim("data", storageClassName="local", metadata=chosen))
    cluster.put(40, disk, claim("data", storageClassName="local", volume="disk"))
    cluster.put(41, pod("p", on="a", claims=["data"], **CREATED))
    cluster.commit(600)

    answer = about(cluster, "b")

    assert (answer["outcome"], answer["score"]["rank"]) == ("FITS", 1)
    assert "As things stand at 12:10 UTC, it would not fit" in answer["summary"]


def test_nor_is_a_device_that_was_allocated_on_it(cluster):
    slices = (devices.resource_slice(name, devices.gpus(1)) for name in "ab")
    cluster.begin(node("a"), node("b"), devices.device_class(), devices.resource_claim("gpu"), *slices)
    cluster.put(10, pod("p", resourceClaims=devices.claiming("gpu"), **CREATED))
    cluster.put(11, devices.allocated_claim("gpu", "a", "gpu-0"))
    cluster.put(12, pod("p", on="a", resourceClaims=devices.claiming("gpu"), **CREATED))
    cluster.commit(600)

    assert about(cluster, "b")["outcome"] == "FITS"


def test_rest_answers_for_a_pod_and_for_a_next_replica(cluster):
    bound_and_then_all_changed(cluster)
    cluster.put(601, api := deployment("api"), pod_of(api, "api-1", on="web-own"))
    cluster.commit(602)
    client = Client(cluster.store, at(602))

    def explain(**parameters):
        return client.request("GET", "/api/v1/explain", params=parameters)

    (busy,) = explain(name="pod/p", node="busy").json()["whyNot"]["nodes"]
    assert (busy["outcome"], busy["rank"]) == ("FITS", 3)
    assert explain(name="pod/p", node="busy", format="text").text.startswith("Pod p was bound to web-own at 12:00 UTC.")
    assert explain(name="deploy/api", node="busy", format="text").text.startswith("This is about one more replica")
