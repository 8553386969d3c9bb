"""Headroom in situations that can be counted by hand. tests/scheduler/ compares it with the real scheduler."""

from dataclasses import replace

import pytest

from tests.advice.helpers import CONTEXT
from tests.support import devices
from tests.support.objects import (
    anti_affinity,
    api_object,
    claim,
    csi_node,
    deployment,
    node,
    node_term,
    pod,
    pod_affinity,
    pod_of,
    spread,
    state,
    storage_class,
    volume,
    workload,
)
from whypod.advice.headroom.headroom import Headroom
from whypod.advice.headroom.summary import headroom_lines
from whypod.kube.nodes import HOSTNAME_LABEL, ZONE_LABEL
from whypod.kube.pools import PoolTemplate
from whypod.kube.storage import NO_PROVISIONER
from whypod.kube.visibility import VisibleNamespaces
from whypod.kube.workloads import WorkloadKey

APP = {"app": "app"}
# Room for 4 + 4 pods of one CPU in zone a, and for 2 in zone b.
NODES = [node("a1", zone="a"), node("a2", zone="a"), node("b1", zone="b", cpu="2")]


def headroom_of(subject, *others, context=CONTEXT, **info):
    return Headroom.of(state(subject, *others, **info), context, WorkloadKey(subject["kind"], "default", "app"))


def app(**spec):
    return deployment("app", **{"cpu": "1"} | spec)


def with_claims(class_name, count=1, size="1Gi"):
    made = workload("StatefulSet", "app", cpu="1")
    spec = claim("data", storageClassName=class_name, size=size)["spec"]
    made["spec"]["volumeClaimTemplates"] = [{"metadata": {"name": f"data{n}"}, "spec": spec} for n in range(count)]
    return made


def quota(used=None, **hard):
    return api_object("ResourceQuota", "team", spec={"hard": hard}, status={"used": used or {}})


def autoscaler(maximum):
    spec = {"scaleTargetRef": {"kind": "Deployment", "name": "app"}, "maxReplicas": maximum}
    return api_object("HorizontalPodAutoscaler", "scaler", spec=spec)


def local(name, key, value):
    return volume(name, storageClassName="local", terms=[node_term(key, "In", value)])


def outcome(room):
    limit = room.limited_by
    return room.replicas, limit and (limit.rule.value if limit.rule else f"{limit.kind.name} {limit.name}")


def text(headroom):
    return "\n".join(line.text for line in headroom_lines(headroom))


LOCAL = storage_class("local", NO_PROVISIONER)
GPUS = [devices.device_class(), devices.resource_slice("a1", [devices.device(f"g{n}", numa=n // 3) for n in range(6)])]
SAME_NUMA = [{"matchAttribute": f"{devices.DRIVER}/numa"}]
CLAIMING = app(resourceClaims=devices.claiming(templates=["gpus"]))
CASES = {
    "resources": ([app()], 10, "NodeResourcesFit"),
    "a host port": ([app(host_port=80)], 3, "NodePorts"),
    "anti-affinity": ([app(affinity=anti_affinity(APP, ZONE_LABEL))], 2, "InterPodAffinity"),
    "the first replica chooses the zone": ([app(affinity=pod_affinity(APP, ZONE_LABEL))], 8, "NodeResourcesFit"),
    "the smallest zone": ([app(topologySpreadConstraints=[spread(APP)])], 5, "PodTopologySpread"),
    "too few zones": ([app(topologySpreadConstraints=[spread(APP, minDomains=3)])], 2, "PodTopologySpread"),
    "a taint": (
        [app(nodeSelector={"x": "y"}), node("t", labels={"x": "y"}, taints=["k:NoSchedule"])],
        0,
        "TaintToleration",
    ),
    "attached volumes": (
        [with_claims("ssd", 2), storage_class("ssd"), *(csi_node(n, {"csi.example": 3}) for n in ("a1", "a2", "b1"))],
        3,
        "NodeVolumeLimits",
    ),
    "free volumes": (
        [with_claims("local"), LOCAL, local("v", HOSTNAME_LABEL, "a1"), local("x", ZONE_LABEL, "b")],
        2,
        "VolumeBinding",
    ),
    "a driver's capacity": (
        [
            *(with_claims("ssd", size="3Gi"), storage_class("ssd")),
            api_object("CSIDriver", "csi.example", spec={"storageCapacity": True}),
            api_object("CSIStorageCapacity", "c", storageClassName="ssd", nodeTopology={}, capacity="10Gi"),
        ],
        3,
        "VolumeBinding",
    ),
    "a kept claim whose zone is gone": (
        [with_claims("ssd"), storage_class("ssd"), claim("data0-app-2", volume="v"), local("v", ZONE_LABEL, "gone")],
        2,
        "VolumeBinding",
    ),
    "a claim for one pod": (
        [app(claims=["c"]), claim("c", volume="v", mode="ReadWriteOncePod"), volume("v")],
        1,
        "VolumeRestrictions",
    ),
    "devices": ([CLAIMING, *GPUS, devices.claim_template("gpus", devices.request(count=2))], 3, "DynamicResources"),
    "devices that the nodes share": (
        [
            *(CLAIMING, devices.device_class(), devices.claim_template("gpus")),
            devices.resource_slice(None, devices.gpus(4), pool="fabric", allNodes=True),
        ],
        4,
        "DynamicResources",
    ),
    "devices that must match": (
        [CLAIMING, *GPUS, devices.claim_template("gpus", devices.request(count=2), constraints=SAME_NUMA)],
        2,
        "DynamicResources",
    ),
    "a quota": ([app(), quota(cpu="6500m", used={"cpu": "2"})], 4, "QUOTA team"),
    "a quota on claims": (
        [with_claims("ssd", 2), storage_class("ssd"), quota(persistentvolumeclaims="7")],
        3,
        "QUOTA team",
    ),
    "kept claims are not charged again": (
        [
            *(with_claims("ssd"), storage_class("ssd"), quota(persistentvolumeclaims="3")),
            *(claim(f"data0-app-{ordinal}", storageClassName="ssd") for ordinal in range(2)),
        ],
        3,
        "QUOTA team",
    ),
    "a kept claim does not help behind a replica whose claim is refused": (
        [
            *(with_claims("ssd"), storage_class("ssd"), quota(persistentvolumeclaims="4")),
            *(claim(f"data0-app-{ordinal}", storageClassName="ssd") for ordinal in (0, 2, 5)),
        ],
        3,
        "QUOTA team",
    ),
    "a replica that has kept one of its two claims is charged for the other": (
        [
            *(with_claims("ssd", 2), storage_class("ssd"), quota(persistentvolumeclaims="4")),
            *(claim(f"data0-app-{ordinal}", storageClassName="ssd") for ordinal in range(3)),
        ],
        1,
        "QUOTA team",
    ),
    "a quota that demands a limit": ([app(), quota(**{"limits.cpu": "9"})], 0, "ADMISSION None"),
}


@pytest.mark.parametrize("case", CASES)
def test_the_count_and_its_limit(case):
    objects, *expected = CASES[case]

    room = headroom_of(*objects, *NODES).present

    assert [*outcome(room)] == expected
    assert room.is_exact


def test_its_own_waiting_pods_are_among_the_replicas_and_are_not_charged_twice():
    subject = app(replicas=3)
    pods = [pod_of(subject, "app-a", on="a1"), pod_of(subject, "app-b"), pod_of(subject, "app-c")]

    headroom = headroom_of(subject, *pods, *NODES, quota(pods="4", used={"pods": "3"}))

    assert (headroom.placed_replicas, headroom.present.replicas) == (1, 3)


def test_a_spread_names_the_domain_that_holds_the_others_back():
    assert "maxSkew 1, since b takes no more" in text(headroom_of(app(topologySpreadConstraints=[spread(APP)]), *NODES))


def test_without_imported_nodes_no_number_is_claimed():
    assert "an unknown number" in text(headroom_of(app(), known_kinds=("Deployment",)))


def test_a_daemon_set_has_no_headroom():
    assert headroom_of(workload("DaemonSet", "app"), *NODES) is None


def test_counting_one_at_a_time_stops_early_but_not_before_the_autoscalers_maximum():
    nodes = [node(f"n{n}", zone=f"z{n % 2}", labels={"rack": f"r{n % 3}"}, cpu="100") for n in range(18)]
    subject = app(topologySpreadConstraints=[spread(APP), spread(APP, "rack")])

    plain, scaled = headroom_of(subject, *nodes), headroom_of(subject, *nodes, autoscaler(1200))

    assert (plain.present.replicas, plain.present.is_exact, plain.present.limited_by) == (1000, False, None)
    assert "at least 1,000" in text(plain)
    assert scaled.autoscaler.reaches_maximum


def grown(subject, *others, max_size):
    """A pool with one node of four CPUs, of which a DaemonSet takes one."""
    template = PoolTemplate("web", labels={"pool": "web"}, allocatable={"cpu": "4", "memory": "8Gi"}, max_size=max_size)
    daemons = workload("DaemonSet", "agent", cpu="1")
    present = [node("w", labels={"pool": "web"}), daemons, pod_of(daemons, "agent-w", on="w")]
    return headroom_of(subject, *present, *others, context=replace(CONTEXT, pool_templates=(template,)))


@pytest.mark.parametrize(
    ("objects", "max_size", "expected"),
    [
        ([app()], 4, (12, "POOL web")),
        ([app()], 1, (3, "POOL web")),
        ([app(affinity=anti_affinity(APP))], 4, (4, "POOL web")),
        ([app(topologySpreadConstraints=[spread(APP, HOSTNAME_LABEL)])], 4, (12, "POOL web")),
        ([app(affinity=anti_affinity(APP, "pool"))], 4, (1, "InterPodAffinity")),
        ([app(), quota(pods="7")], None, (6, "QUOTA team")),
        ([app(cpu="3500m")], 4, (0, "NodeResourcesFit")),
    ],
)
def test_growth_ends_at_the_pools_maximum_unless_something_else_comes_first(objects, max_size, expected):
    assert outcome(grown(*objects, max_size=max_size).growth.room) == expected


def test_a_pool_without_a_maximum_sets_no_limit():
    headroom = grown(app(), autoscaler(50), max_size=None)

    assert (headroom.growth.room.is_exact, headroom.growth.room.limited_by) == (False, None)
    assert "pool web has no maximum" in text(headroom)
    assert "Beyond 3, its pods would wait for new nodes." in text(headroom)


def test_a_node_pools_limit_counts_whole_nodes():
    labels = {"karpenter.sh/nodepool": "web", "node.kubernetes.io/instance-type": "m"}
    pool = api_object("NodePool", "web", spec={"limits": {"cpu": 14}}, status={"resources": {"cpu": "4"}})

    growth = headroom_of(app(), pool, node("w", labels=labels)).growth

    assert (outcome(growth.room), growth.pools[0].new_nodes) == ((12, "POOL web"), 2)


@pytest.mark.parametrize(("maximum", "expected"), [(3, (True, True)), (12, (False, True)), (13, (False, False))])
def test_the_autoscalers_maximum_is_compared_with_both_counts(maximum, expected):
    reach = grown(app(), autoscaler(maximum), max_size=4).autoscaler

    assert (reach.reaches_maximum, reach.reaches_maximum_with_growth) == expected


@pytest.mark.parametrize(
    "info", [{"unreadable": {"HorizontalPodAutoscaler": "forbidden"}}, {"known_kinds": ("Deployment", "Node", "Pod")}]
)
def test_autoscalers_that_were_not_read_are_unknown(info):
    assert "Whether a HorizontalPodAutoscaler scales it is not known" in text(headroom_of(app(), *NODES, **info))


def rolling(unavailable, **spec):
    """Three replicas, one on each node."""
    subject = app(replicas=3, **spec)
    subject["spec"]["strategy"] = {
        "type": "RollingUpdate",
        "rollingUpdate": {"maxSurge": 2, "maxUnavailable": unavailable},
    }
    pods = [pod_of(subject, f"app-{name}", on=name) for name in ("a1", "a2", "b1")]
    for each in pods:
        each["metadata"]["labels"] = APP | {"pod-template-hash": "old"}
        # The API server writes the values of matchLabelKeys into a pod's selector.
        if "matchLabelKeys" in str(spec):
            each["spec"]["affinity"] = anti_affinity(each["metadata"]["labels"])
    return headroom_of(subject, *pods, *NODES)


@pytest.mark.parametrize(
    ("unavailable", "spec", "expected"),
    [
        (0, {}, (2, False)),
        (0, {"affinity": anti_affinity(APP)}, (0, True)),
        (1, {"affinity": anti_affinity(APP)}, (0, False)),
        (1, {"nodeSelector": {"label": "that-was-removed"}}, (0, True)),
        (1, {"nodeSelector": {ZONE_LABEL: "b"}}, (1, True)),
        (0, {"affinity": anti_affinity(APP, matchLabelKeys=["pod-template-hash"])}, (2, False)),
    ],
)
def test_a_rollout_stalls_if_neither_surging_nor_stopping_old_pods_makes_room(unavailable, spec, expected):
    rollout = rolling(unavailable, **spec).rollout

    assert (rollout.surge_replicas, rollout.stalls) == expected


def rollout_of(nodes, on, **spec):
    """A rollout that surges by one pod and lets none be missing, of a Deployment with a pod on each of these nodes."""
    subject = app(replicas=len(on), **spec)
    subject["spec"]["strategy"] = {"type": "RollingUpdate", "rollingUpdate": {"maxSurge": 1, "maxUnavailable": 0}}
    pods = [pod_of(subject, f"app-old{number}", on=name) for number, name in enumerate(on)]
    for each in pods:
        each["metadata"]["labels"] = APP | {"pod-template-hash": "old"}
    rollout = headroom_of(subject, *pods, *nodes).rollout
    return rollout.has_room, rollout.stalls, rollout.depends_on_order


@pytest.mark.parametrize(("keys", "stalls"), [(["pod-template-hash"], True), ([], False)])
def test_a_rollout_stalls_midway_if_an_old_pod_holds_the_zone_that_the_next_new_one_needs(keys, stalls):
    """As with the real controllers: the first new pod goes to a, whose old pod then stops, and the second needs b."""
    nodes = [node("a", zone="a"), node("b", zone="b", cpu="1")]
    constraints = [spread(APP, matchLabelKeys=keys)]

    assert rollout_of(nodes, "ab", topologySpreadConstraints=constraints) == (True, stalls, False)


@pytest.mark.parametrize(("count", "may_stall"), [(4, True), (5, False)])
def test_a_rollout_may_stall_midway_if_the_old_pod_that_stops_frees_no_room(count, may_stall):
    """After three new pods, one old pod is left on an open node and one on the tainted, and either may stop first."""
    nodes = [*(node(str(number), cpu="1") for number in range(count)), node("t", taints=["k:NoSchedule"])]

    assert rollout_of(nodes, "0ttt") == (True, False, may_stall)


@pytest.mark.parametrize("spec", [{"affinity": anti_affinity(APP)}, {"topologySpreadConstraints": [spread(APP)]}])
def test_a_rollout_too_large_to_play_is_not_in_doubt_if_each_old_pod_frees_a_place(spec):
    nodes = [node(str(number), zone=f"z{number % 2}", cpu="1") for number in range(204)]

    assert rollout_of(nodes, [str(number) for number in range(202)], **spec) == (True, False, False)


@pytest.mark.parametrize(("spare_zones", "expected"), [("ab", (True, False, False)), ("a", (True, True, True))])
def test_a_large_rollout_is_played_on_counts(spare_zones, expected):
    """Zone b is full. Without a spare node there, an old pod must happen to stop in b whenever a new one needs b."""
    full = [node(f"n{number}", zone="ab"[number % 2], cpu="1") for number in range(250)]
    spare = [node(f"{zone}{number}", zone=zone, cpu="1") for zone in spare_zones for number in range(60)]
    constraints = [spread(APP, matchLabelKeys=["pod-template-hash"])]
    names = [f"n{number}" for number in range(250)]

    assert rollout_of([*full, *spare], names, topologySpreadConstraints=constraints) == expected


def test_kept_claims_are_counted_up_to_the_first_whose_zone_is_full():
    """The claims are in a and b in turn. Zone b has room for 110 pods, so the 222nd replica is the first to wait."""
    nodes = [node(name, zone=name[0], cpu="200") for name in ("a1", "a2", "b1")]
    volumes = [local(f"v{number}", ZONE_LABEL, "ab"[number % 2]) for number in range(230)]
    claims = [claim(f"data0-app-{number}", volume=f"v{number}") for number in range(230)]

    room = headroom_of(with_claims("ssd"), storage_class("ssd"), *nodes, *volumes, *claims).present

    assert (room.replicas, room.is_exact) == (221, True)
    assert str(room.limited_by) == "the kubelet's limit on pods is reached (on 1 node)"


def test_devices_are_counted_on_a_node_that_a_spread_closes_at_first():
    """Each node has one matching pair. Zone a is ahead by one pod, so it opens only after b has got a replica."""
    subject = app(resourceClaims=devices.claiming(templates=["gpus"]), topologySpreadConstraints=[spread(APP)])
    slices = [devices.resource_slice(name, devices.gpus(2, numa=0)) for name in ("a1", "b1", "b2", "b3")]
    template = devices.claim_template("gpus", devices.request(count=2), constraints=SAME_NUMA)
    nodes = [node(name, zone=name[0]) for name in ("a1", "b1", "b2", "b3")]
    others = devices.device_class(), template, pod("other", on="a1", labels=APP)

    assert headroom_of(subject, *others, *slices, *nodes).present.replicas == 4


TWO_SPREADS = {"topologySpreadConstraints": [spread(APP), spread(APP, HOSTNAME_LABEL)]}
ESTIMATED = "They were counted in an order that its rules permit"


@pytest.mark.parametrize(("cpu", "is_estimate"), [("1", False), ("10m", True)])
def test_a_count_that_depends_on_the_order_says_so_and_whether_it_followed_the_scores(cpu, is_estimate):
    nodes = [node(f"n{number}", zone=f"z{number % 2}") for number in range(4)]

    said = text(headroom_of(app(cpu=cpu, **TWO_SPREADS), *nodes, autoscaler(5)))

    assert "has room for about" in said
    assert "all of those would probably run" in said
    assert (ESTIMATED in said) == is_estimate


@pytest.mark.parametrize(("pods", "depends"), [("0", False), ("1", False), ("3", True)])
def test_a_quota_does_not_hide_that_the_order_may_leave_fewer(pods, depends):
    assert headroom_of(app(**TWO_SPREADS), *NODES, quota(pods=pods)).present.depends_on_order == depends


def test_no_room_is_none_in_every_order():
    assert not headroom_of(app(cpu="9", **TWO_SPREADS), *NODES).present.depends_on_order


def test_another_teams_pod_takes_room_and_is_not_named():
    secret = [pod(f"secret-{name}", "other", on=name, host_port=80) for name in ("a1", "a2", "b1")]
    cluster = state(app(host_port=80), *NODES, *secret).restricted_to(VisibleNamespaces(frozenset({"default"})))

    headroom = Headroom.of(cluster, CONTEXT, WorkloadKey("Deployment", "default", "app"))

    assert outcome(headroom.present) == (0, "NodePorts")
    assert "secret" not in text(headroom)


def test_the_limit_of_a_resource_does_not_read_as_if_no_replica_fitted():
    room = headroom_of(deployment("app", cpu="1"), node("a", cpu="4")).present

    assert room.replicas == 4
    assert str(room.limited_by) == "the nodes run out of room, at 1 cpu for each replica (on 1 node)"
