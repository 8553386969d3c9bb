"""The rules of Kubernetes 1.35 to 1.37. No such scheduler can be run, so the expected values follow its source."""

import pytest
from msgspec.structs import replace

from tests.placement.evaluations import blockers, evaluate_new_pod, feasible
from tests.support import devices as d
from tests.support import objects as o
from tests.support.schedulers import configured, profile, scheduler_config
from whypod.kube.cluster import Release
from whypod.kube.replicas import next_replica
from whypod.placement.evaluation import evaluate
from whypod.placement.message import predicted_message
from whypod.placement.requests import pod_requests
from whypod.placement.scores import rank

RESTART_ALL = "RestartAllContainersOnContainerExits"
RULES = [{"action": "RestartAllContainers", "exitCodes": {"operator": "In", "values": [42]}}]
RESTARTING = o.container(restartPolicy="Never", restartPolicyRules=RULES)


def declaring(name, *features, **options):
    node = o.node(name, **options)
    node["status"]["declaredFeatures"] = list(features)
    return node


@pytest.mark.parametrize(
    ("spec", "fitting"),
    [
        ({"containers": [RESTARTING]}, ["restarts"]),
        ({"initContainers": [RESTARTING]}, ["restarts"]),
        ({"containers": [o.container(restartPolicyRules=[RULES[0] | {"action": "Restart"}])]}, None),
        ({"hostNetwork": True, "hostUsers": False}, ["users"]),
        ({"hostNetwork": True}, None),
        ({"hostUsers": False}, None),
    ],
)
def test_a_node_must_declare_the_features_that_the_pod_uses(spec, fitting):
    nodes = [o.node("old"), declaring("restarts", RESTART_ALL), declaring("users", "UserNamespacesHostNetworkSupport")]

    evaluation = evaluate_new_pod(*nodes, o.pod("new", **spec), version="v1.36.1")

    assert feasible(evaluation) == (fitting or ["old", "restarts", "users"])


def test_a_missing_feature_is_the_last_reason_in_the_message():
    nodes = [o.node("old"), o.node("tainted", taints=["a:NoSchedule"])]

    evaluation = evaluate_new_pod(*nodes, o.pod("new", containers=[RESTARTING]), version="v1.36.1")

    assert predicted_message(evaluation) == (
        "0/2 nodes are available: 1 node(s) didn't match Pod's required features, 1 node(s) had untolerated taint(s)."
    )


def test_in_1_35_features_count_only_if_a_node_shows_that_the_gate_is_on():
    pod = o.pod("new", containers=[RESTARTING])

    assert feasible(evaluate_new_pod(o.node("old"), pod, version="v1.35.2")) == ["old"]
    assert feasible(evaluate_new_pod(o.node("old"), declaring("b", RESTART_ALL), pod, version="v1.35.2")) == ["b"]


@pytest.mark.parametrize(("features", "fitting"), [((), ["a"]), (("Other",), []), ((RESTART_ALL,), ["a"])])
def test_only_a_kubelet_that_declares_features_checks_them(features, fitting):
    cluster = o.state(declaring("a", *features), version="v1.36.1")
    [workload] = o.facts(o.deployment("new", containers=[RESTARTING], nodeName="a"))

    pod = next_replica(workload, workload.template, ()).pod

    assert feasible(evaluate(cluster, pod)) == fitting


def storage(*, is_required=True):
    driver = o.api_object("CSIDriver", "csi.example", spec={"preventPodSchedulingIfMissing": is_required})
    return [driver, o.storage_class("fast"), o.claim("data", storageClassName="fast"), o.pod("new", claims=["data"])]


NODES_WITH_AND_WITHOUT_DRIVER = [
    *map(o.node, ("has-it", "has-another", "no-csinode")),
    o.csi_node("has-it", {"csi.example": 5}),
    o.csi_node("has-another", {"other.example": 5}),
]


def test_a_driver_can_keep_its_pods_off_the_nodes_that_lack_it():
    required = evaluate_new_pod(*NODES_WITH_AND_WITHOUT_DRIVER, *storage(), version="v1.37.0")
    optional = evaluate_new_pod(*NODES_WITH_AND_WITHOUT_DRIVER, *storage(is_required=False), version="v1.37.0")

    assert feasible(required) == ["has-it"]
    assert [each.driver for each in blockers(required, "no-csinode")] == ["csi.example"]
    assert feasible(optional) == ["has-another", "has-it", "no-csinode"]


def test_the_message_names_the_missing_driver():
    assert predicted_message(evaluate_new_pod(o.node("a"), *storage(), version="v1.37.0")) == (
        "0/1 nodes are available: 1 csi.example CSI driver is not installed on the node."
    )


def test_a_driver_is_not_called_missing_where_csinodes_cannot_be_read():
    evaluation = evaluate_new_pod(o.node("a"), *storage(), version="v1.37.0", unreadable={"CSINode": "forbidden"})

    assert feasible(evaluation) == ["a"]
    assert {each.code for each in evaluation.unchecked} == {"KIND_UNREADABLE"}


def granted(cpu, **more):
    return {"resources": {"requests": {"cpu": cpu, **more}}, "allocatedResources": {"cpu": cpu, **more}}


def pending(reason):
    return {"conditions": [{"type": "PodResizePending", "status": "True", "reason": reason}]}


def charged(minor, **fields):
    [pod] = o.facts(o.pod("resized", on="a", **fields))
    return pod_requests(pod.spec, Release(1, minor), pod.resize)


@pytest.mark.parametrize(
    ("asked", "status", "by_release"),
    [
        ("16", granted("1") | pending("Infeasible"), {35: 16000, 36: 1000, 37: 1000}),
        ("16", granted("1") | pending("Deferred"), {35: 16000, 36: 16000, 37: 16000}),
        ("1", granted("3"), {35: 1000, 36: 3000, 37: 3000}),
        ("2", granted("2"), {35: 2000, 36: 2000, 37: 2000}),
    ],
)
def test_a_pod_level_resize(asked, status, by_release):
    for minor, millicores in by_release.items():
        assert charged(minor, resources={"requests": {"cpu": asked}}, status=status) == {"cpu": millicores}, minor


@pytest.mark.parametrize("of_pod", [granted("4"), {}], ids=["reported for the pod", "older kubelet"])
def test_from_1_37_cpu_that_moves_between_containers_is_charged_once(of_pod):
    swapping = {
        "containers": [o.container("a", cpu="3"), o.container("b", cpu="1")],
        "status": {"containerStatuses": [{"name": "a"} | granted("1"), {"name": "b"} | granted("3")]} | of_pod,
    }

    assert (charged(36, **swapping), charged(37, **swapping)) == ({"cpu": 6000}, {"cpu": 4000})


def scores(plugin, *objects, version):
    ranking = rank(evaluate_new_pod(*objects, version=version))
    return next((each.scores.tolist() for each in ranking.plugins if each.plugin == plugin), None)


def test_from_1_36_the_change_of_balance_is_scored():
    # The pod takes a node's cpu from 0 to 50%. That evens out node a, whose memory is half taken, and upsets node b.
    objects = [o.node("a"), o.node("b"), o.pod("big", on="a", memory="8Gi"), o.pod("new", cpu="2")]

    assert scores("NodeResourcesBalancedAllocation", *objects, version="v1.35.0") == [100, 75]
    assert scores("NodeResourcesBalancedAllocation", *objects, version="v1.36.0") == [87, 62]


def test_from_1_36_image_volumes_are_scored():
    cached = o.node("a")
    cached["status"]["images"] = [{"names": ["model:1"], "sizeBytes": 4000 * 2**20}]
    objects = [cached, o.node("b"), o.pod("new", volumes=[{"name": "model", "image": {"reference": "model:1"}}])]

    assert scores("ImageLocality", *objects, version="v1.35.0") == [0, 0]
    assert scores("ImageLocality", *objects, version="v1.36.0") == [100, 0]
    # Half of 2,000 MiB is the most that counts for one image. From 1.37 the volume makes it two.
    cached["status"]["images"][0]["sizeBytes"] = 2000 * 2**20
    assert [scores("ImageLocality", *objects, version=each)[0] for each in ("v1.36.0", "v1.37.0")] == [100, 49]


def alternatives(name, *products):
    options = [d.exactly(f'{d.attribute("product")} == "{each}"', name=each) for each in products]
    return {"name": name, "firstAvailable": options}


def gpu_nodes(**products):
    published = (d.resource_slice(name, d.gpus(2, product=each)) for name, each in products.items())
    return [*map(o.node, products), d.device_class(extendedResourceName="example.com/gpu"), *published]


def test_from_1_35_an_earlier_alternative_scores_higher():
    claim = d.resource_claim("c", alternatives("gpu", "h100", "a100", "t4"))
    objects = [*gpu_nodes(a="t4", b="h100", c="a100", d="other"), claim, o.pod("new", resourceClaims=d.claiming("c"))]

    ranking = rank(evaluate_new_pod(*objects, version="v1.35.0"))

    assert scores("DynamicResources", *objects, version="v1.34.3") is None
    # 6, 8 and 7 points, of which the highest is 100.
    assert scores("DynamicResources", *objects, version="v1.35.0") == [75, 100, 87, 0]
    assert (ranking.rows.tolist(), ranking.totals[1] - ranking.totals[0]) == ([1, 2, 0], 2 * 25)


def test_the_points_of_all_claims_add_up_and_a_profile_weighs_them():
    shared = d.allocated_claim("shared", "elsewhere", "gpu-0", result={"request": "gpu/t4"})
    shared["spec"]["devices"]["requests"] = [alternatives("gpu", "h100", "t4")]
    del shared["status"]["allocation"]["nodeSelector"]
    own = d.resource_claim("own", alternatives("one", "h100", "t4"), alternatives("two", "h100", "a100", "t4"))
    pod = o.pod("new", resourceClaims=d.claiming("shared", "own"))
    weighted = profile(plugins={"score": {"enabled": [{"name": "DynamicResources", "weight": 9}]}})
    state = o.state(*gpu_nodes(a="t4", b="h100"), shared, own, pod, version="v1.36.3")
    state = state.changed([configured(scheduler_config(weighted))])

    plugins = rank(evaluate(state, state.pods.find("default", "new"))).plugins

    # 7 + 7 + 6 points against 7 + 8 + 8.
    assert [(each.weight, each.scores.tolist()) for each in plugins if each.plugin == "DynamicResources"] == [
        (9, [86, 100])
    ]


def test_a_scored_extended_resource_counts_the_devices_of_its_class():
    strategy = {"type": "MostAllocated", "resources": [{"name": "example.com/gpu"}]}
    packing = configured(scheduler_config(profile(NodeResourcesFit={"scoringStrategy": strategy})))
    container = o.container(resources={"requests": {"example.com/gpu": 1}, "limits": {"example.com/gpu": 1}})
    objects = [
        *gpu_nodes(a="t4", b="t4"),
        d.allocated_claim("held", "b", "gpu-0"),
        o.pod("new", containers=[container]),
    ]

    def fit_scores(version):
        state = o.state(*objects, version=version).changed([packing])
        plugins = rank(evaluate(state, state.pods.find("default", "new"))).plugins
        return next(each.scores.tolist() for each in plugins if each.plugin == "NodeResourcesFit")

    assert [fit_scores("v1.34.3"), fit_scores("v1.36.3")] == [[0, 0], [50, 100]]


def test_from_1_35_an_invalid_pool_is_the_reason_on_its_nodes():
    published = [d.resource_slice("a", d.gpus(1) * 2), d.resource_slice("b", d.gpus(1) * 2, slices=2)]
    objects = [*map(o.node, "abc"), d.device_class(), *published, d.resource_claim("c")]

    evaluation = evaluate_new_pod(*objects, o.pod("new", resourceClaims=d.claiming("c")), version="v1.35.0")

    assert predicted_message(evaluation) == (
        "0/3 nodes are available: 1 invalid resource pools were encountered, 2 cannot allocate all claims."
    )


def test_1_35_names_the_missing_feature():
    evaluation = evaluate_new_pod(declaring("a", "Other"), o.pod("new", containers=[RESTARTING]), version="v1.35.2")

    assert predicted_message(evaluation) == (
        f"0/1 nodes are available: 1 node declared features check failed - unsatisfied requirements: {RESTART_ALL}."
    )


def test_a_node_that_was_stored_without_its_features_is_not_said_to_lack_one():
    cluster = o.state(o.node("a"), o.pod("new", containers=[RESTARTING]), version="v1.36.1")
    earlier = cluster.changed([replace(cluster.nodes[0], declared_features=None)])

    evaluation = evaluate(earlier, earlier.pods.find("default", "new"))

    assert (feasible(evaluation), [each.code for each in evaluation.unchecked]) == (["a"], ["NODE_FEATURES_UNKNOWN"])
