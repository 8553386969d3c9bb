from collections import Counter

import pytest

from tests.advice.helpers import CONTEXT
from tests.support.service import NOW, Client
from whypod.advice.workload_status import workload_status
from whypod.core.time import DAY, HOUR, MINUTE, SECOND, parse_time
from whypod.demo.fleet import simulate_fleet
from whypod.history.pending import PendingFilter
from whypod.history.spans import EndReason
from whypod.history.stages import StageCause
from whypod.kube.nodes import Node
from whypod.kube.pods import Pod
from whypod.kube.quantity import amount
from whypod.kube.workloads import WorkloadKey
from whypod.placement.evaluation import evaluate
from whypod.placement.message import predicted_message
from whypod.placement.state.cluster_state import ClusterState
from whypod.store.spans.queries import SpanFilter
from whypod.store.store import Store

NIGHT = parse_time("2026-03-01T02:10:00Z")
CLUSTERS = ["prod-eu", "prod-us", "staging"]


@pytest.fixture(scope="module")
def store(sample_fleet_url):
    with Store.open(sample_fleet_url) as store:
        yield store


def waiting(store, at=None):
    workloads = store.reader.waiting_workloads(PendingFilter(), at).items
    return {f"{each.cluster} {each.key.namespace}/{each.key.name}": each for each in workloads}


def taint_spans(store, **wanted):
    return store.reader.taint_spans(SpanFilter(**wanted), first=1000).items


@pytest.mark.parametrize("cluster", CLUSTERS)
@pytest.mark.parametrize(
    "at", [NOW - 7 * DAY, NOW - 4 * DAY + MINUTE, NOW - 2 * DAY + 20 * MINUTE, NIGHT + MINUTE, NOW]
)
def test_the_state_is_one_that_kubernetes_could_be_in(store, cluster, at):
    facts = store.load(cluster, at).facts
    state = ClusterState.of(facts)
    nodes = {fact.name: fact for fact in facts if isinstance(fact, Node)}
    used = Counter()
    for pod in (fact for fact in facts if isinstance(fact, Pod)):
        if pod.node_name:
            assert pod.spec.node_selector.items() <= nodes[pod.node_name].labels.items()
            for resource, quantity in pod.spec.containers[0].resources.requests.items():
                used[pod.node_name, resource] += amount(resource, quantity)
        else:
            assert pod.status.message == predicted_message(evaluate(state, pod))
    assert 20 <= len(nodes) <= 60
    assert {name for name, _ in used} == set(nodes)
    for (name, resource), total in used.items():
        assert total <= amount(resource, nodes[name].allocatable[resource])


def test_each_workload_waits_for_its_own_reason(store):
    expected = {
        "prod-eu payments/api": (3, "untolerated taint"),
        "prod-eu data/queue": (1, "3 node(s) didn't match pod anti-affinity rules"),
        "prod-us ml/recommender": (2, "3 cannot allocate all claims"),
        "prod-us analytics/backfill": (1, "Insufficient memory"),
        "prod-us ml/train-embeddings": (0, ""),
        "staging search/suggest": (2, "didn't match Pod's node affinity/selector"),
        "staging media/uploader": (1, 'persistentvolumeclaim "uploads" not found'),
        "staging accounts/profile": (1, "ImagePullBackOff"),
        "staging ml/embedder": (0, ""),
    }
    assert {name: each.pod_count for name, each in waiting(store).items()} == {
        name: count for name, (count, _) in expected.items()
    }
    for each in store.reader.waiting_pods(PendingFilter()).items:
        status = each.pod.status
        said = status.containers[0].reason if each.pod.node_name else status.message
        assert expected[f"{each.cluster} {each.workload.namespace}/{each.workload.name}"][1] in said


def test_a_quota_refuses_half_of_one_deployment(store):
    state = ClusterState.of(store.load("staging").facts)
    status = workload_status(state, CONTEXT, WorkloadKey("Deployment", "ml", "embedder"))

    assert (status.running, status.hold.pod_count, status.hold.cause) == (2, 2, StageCause.QUOTA)


def test_only_a_new_taint_keeps_the_payments_api_off_its_pool(store):
    assert waiting(store)["prod-eu payments/api"].since == NOW - 14 * MINUTE
    spans = taint_spans(store, key="dedicated", value="payments")
    assert {(span.first_seen_at, span.added_by_manager, span.ended_at) for span in spans} == {
        (NOW - 16 * MINUTE, "kubectl-taint", None)
    }
    assert all(span.first_seen_at - span.last_seen_absent_at <= 30 * SECOND for span in spans)
    pod = store.reader.waiting_pods(PendingFilter(namespaces=["payments"])).items[0].pod
    assert pod.spec.tolerations[0].effect == "NoExecute"
    nearest = evaluate(ClusterState.of(store.load("prod-eu").facts), pod).groups[0]
    assert (nearest.count, [rejection.rule.value for rejection in nearest.rejections]) == (12, ["TaintToleration"])


def test_checkout_waited_forty_minutes_last_night(store):
    assert "prod-eu shop/checkout" not in waiting(store, NIGHT - MINUTE)
    assert waiting(store, NIGHT + 39 * MINUTE)["prod-eu shop/checkout"].since == NIGHT
    assert "prod-eu shop/checkout" not in waiting(store, NIGHT + 41 * MINUTE)
    ends = {(span.ended_at, span.end_reason) for span in taint_spans(store, key="maintenance")}
    assert ends == {(NIGHT + 40 * MINUTE, EndReason.REMOVED)}


def test_there_is_a_week_of_spans_with_sane_bounds(store):
    spans = taint_spans(store)
    for span in spans:
        assert (span.last_seen_absent_at or 0) < span.first_seen_at <= span.last_seen_at <= (span.ended_at or NOW)
    scale_downs = [span for span in spans if span.added_by_manager == "cluster-autoscaler"]
    assert len({span.first_seen_at // DAY for span in scale_downs}) >= 7
    outages = taint_spans(store, key="node.kubernetes.io/not-ready", effect="NoExecute")
    assert list(Counter(span.node_name for span in outages).values()) == [6]
    assert len(store.reader.label_spans(SpanFilter(key="compliance")).items) == 12


def test_the_upgrade_replaces_every_old_node(store):
    def versions(at):
        return {fact.kubelet_version for fact in store.load("prod-us", at).facts if isinstance(fact, Node)}

    assert len(versions(NOW - 2 * DAY - HOUR)) == 2
    assert len(versions(NOW - 2 * DAY + 2 * HOUR)) == 1


@pytest.mark.slow
def test_the_same_moment_gives_the_same_history():
    assert next(simulate_fleet(NOW)).log == next(simulate_fleet(NOW)).log


def test_taints_keep_the_log_shipper_off_some_pools(store):
    query = (
        '{ daemonSetGaps(filter: {clusters: ["prod-eu"]}) { items { workload { name } taint { text } nodeCount } } }'
    )
    gaps = Client(store).query(query)["daemonSetGaps"]["items"]
    assert {(gap["workload"]["name"], gap["taint"]["text"], gap["nodeCount"]) for gap in gaps} == {
        ("log-shipper", "capacity=spot:NoSchedule", 3),
        ("log-shipper", "dedicated=data:NoSchedule", 3),
    }


def test_one_cluster_was_not_watched_for_some_hours(store):
    gaps = {name: [(gap.start, gap.end) for gap in store.reader.gaps(name)] for name in CLUSTERS}

    assert gaps == {"prod-eu": [], "prod-us": [], "staging": [(NOW - 35 * HOUR, NOW - 31 * HOUR)]}


def test_a_taint_kept_three_gpus_idle_for_six_hours_and_one_is_not_tolerated(store):
    found = Client(store).query(
        '{ pools(name: "gpu") { items { idle { items { gpuHours } } } } taintMismatches { items { kind text } } }'
    )

    assert found["pools"]["items"][0]["idle"]["items"] == [{"gpuHours": pytest.approx(3 * 6, rel=0.01)}]
    assert found["taintMismatches"]["items"][0] == {
        "kind": "UNTOLERATED_TAINT",
        "text": "dedicated=payments:NoSchedule",
    }
