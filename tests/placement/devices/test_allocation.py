"""What the comparison with the real scheduler cannot show: newer releases, unknowns, bounds and hypothetical states."""

import random
import subprocess
import sys
from itertools import combinations, product

import pytest

from tests.advice.helpers import explain, feasible_names
from tests.support import devices as d
from tests.support import objects as o
from tests.support.devices import attribute
from whypod.kube.device_selectors import cel
from whypod.kube.devices import ResourceClaim
from whypod.kube.workloads import WorkloadKey
from whypod.placement.devices import allocation
from whypod.placement.evaluation import evaluate
from whypod.placement.message import predicted_message
from whypod.placement.queues.gang_fit import fit_copies
from whypod.placement.replica_fit import fit_replicas

NUMA = f"{d.DRIVER}/numa"
BASE = [o.node("a"), d.device_class()]


def evaluated(*objects, claims=("c",), pod=None, **info):
    state = o.state(pod or o.pod("p", resourceClaims=d.claiming(*claims)), *objects, **info)
    return evaluate(state, state.pods.find("default", "p"))


def outcome(evaluation):
    blockers = [each.evidence(each.mask) for each in evaluation.rejections]
    steps = [getattr(each, "step", None) or getattr(each, "problem", None) for each in blockers]
    return [step.name if step else "OTHER" for step in steps] + [each.code for each in evaluation.unchecked]


@pytest.mark.parametrize("seed", range(3))
def test_the_search_finds_a_set_exactly_if_trying_all_sets_does(seed):
    dice, verdicts = random.Random(seed), set()
    for _ in range(60):
        cards = [{"kind": dice.randrange(3), "numa": dice.randrange(3)} for _ in range(dice.randint(2, 7))]
        is_distinct = dice.random() < 0.4
        wishes = [
            (dice.sample(range(3), 2), 1 if is_distinct else dice.randint(1, 2)) for _ in range(dice.randint(2, 3))
        ]
        options = [combinations([i for i, card in enumerate(cards) if card["kind"] in kinds], n) for kinds, n in wishes]
        sets = (sum(picks, ()) for picks in product(*options))
        numas = [(len({cards[i]["numa"] for i in each}), len(each)) for each in sets if len(set(each)) == len(each)]
        exists = any(different == (size if is_distinct else 1) for different, size in numas)
        requests = [
            d.request(f"{attribute('kind')} in {kinds}", name=f"r{i}", count=n) for i, (kinds, n) in enumerate(wishes)
        ]
        constraint = {"distinctAttribute" if is_distinct else "matchAttribute": NUMA}
        published = d.resource_slice("a", [d.device(f"gpu-{i}", **card) for i, card in enumerate(cards)])

        found = evaluated(
            *BASE, published, d.resource_claim("c", *requests, constraints=[constraint]), version="1.36.1"
        )

        assert (bool(found.feasible_count), found.unchecked) == (exists, ())
        verdicts.add(exists)
    assert verdicts == {True, False}


@pytest.mark.parametrize(("counts", "step"), [([13], "COUNT"), ([7, 6], "TOGETHER"), ([5, 4, 4], "TOGETHER")])
def test_too_many_equal_devices_are_decided_within_the_bound(counts, step):
    cards = [d.device(f"gpu-{index}", uuid=str(index)) for index in range(12)]
    requests = (d.request(name=f"r{index}", count=count) for index, count in enumerate(counts))

    assert outcome(evaluated(*BASE, d.resource_slice("a", cards), d.resource_claim("c", *requests))) == [step]


def partitioned(node, cores=4, cards=8):
    """Cards, each with four partitions of one core and two of two, which name their card by its own UUID."""
    partitions = [
        d.device(
            f"gpu-{card}-{index}",
            fields={"consumesCounters": [{"counterSet": f"card-{card}", "counters": {"cores": {"value": str(size)}}}]},
            size=size,
            parent=f"{node}-{card}",
        )
        for card in range(cards)
        for index, size in enumerate((1, 1, 1, 1, 2, 2))
    ]
    counters = [{"name": f"card-{card}", "counters": {"cores": {"value": str(cores)}}} for card in range(cards)]
    return [o.node(node), d.resource_slice(node, partitions, sharedCounters=counters)]


def test_nodes_with_equal_partitions_are_searched_once(monkeypatch):
    monkeypatch.setattr(allocation, "_STEPS_FOR_ALL_NODES", 50_000)
    requests = (d.request(f"{attribute('size')} == {size}", name=f"r{size}", count=2) for size in (1, 2))
    claim = d.resource_claim("c", *requests, constraints=[{"matchAttribute": f"{d.DRIVER}/parent"}])
    too_small = [each for index in range(40) for each in partitioned(f"n{index}")]

    found = evaluated(d.device_class(), claim, *too_small, *partitioned("roomy", cores=6), version="1.36.3")

    assert (outcome(found), feasible_names(found)) == (["CONSTRAINT"], ["roomy"])


def test_nodes_that_share_a_search_get_the_verdicts_that_each_gets_alone():
    dice, by_node = random.Random(0), {}
    requests = (d.request(f"{attribute('size')} == {size}", name=f"r{size}") for size in (1, 2))
    claim = d.resource_claim("c", *requests, constraints=[{"matchAttribute": f"{d.DRIVER}/parent"}])
    for name in map("n{}".format, range(30)):
        held = [f"gpu-{card}-{dice.choice((0, 4))}" for card in range(2) if dice.random() < 0.8]
        by_node[name] = [*partitioned(name, dice.choice((3, 4)), cards=2), d.allocated_claim(name, name, *held)]

    def feasible(*objects):
        return feasible_names(evaluated(d.device_class(), claim, *objects, version="1.36.3"))

    together = feasible(*(each for own in by_node.values() for each in own))

    assert set(together) == {name for own in by_node.values() for name in feasible(*own)}
    assert 0 < len(together) < len(by_node)


def test_a_search_that_reaches_its_bound_is_unchecked():
    cards = [d.device(f"gpu-{index}", numa=index % 19, port=index) for index in range(60)]
    constraints = [{"distinctAttribute": NUMA}, {"distinctAttribute": f"{d.DRIVER}/port"}]
    claim = d.resource_claim("c", *(d.request(name=f"r{index}") for index in range(20)), constraints=constraints)

    assert outcome(evaluated(*BASE, d.resource_slice("a", cards), claim, version="1.36.1")) == ["DEVICE_SEARCH"]


@pytest.mark.parametrize(
    "expression",
    [
        "device.driver ==",
        "[1].isSorted()",
        "(" * 500 + "true" + ")" * 500,
        "true || " * 2000 + "true",
        "".join(f"[0,1,2,3,4,5,6,7,8,9].all(x{depth}, " for depth in range(9)) + "true" + ")" * 9,
        f"{attribute('lanes')} == 1",
    ],
    ids=["syntax", "library", "depth", "length", "cost", "list"],
)
def test_a_selector_that_cannot_be_evaluated_is_unchecked_and_hides_no_other_cause(expression):
    published = d.resource_slice("a", d.gpus(1, lanes={"ints": [1]}))

    one, two = (evaluated(*BASE, published, d.resource_claim("c", d.request(expression, count=n))) for n in (1, 2))

    assert (outcome(one), outcome(two)) == (["DEVICE_SELECTOR"], ["COUNT", "DEVICE_SELECTOR"])


def test_a_selector_runs_once_for_each_value_that_it_reads(monkeypatch):
    cards = [d.device(f"gpu-{index}", uuid=str(index), product=f"p{index % 2}") for index in range(50)]
    compiled, runs = cel.compile_expression, []
    monkeypatch.setattr(cel, "compile_expression", lambda text: lambda data: runs.append(text) or compiled(text)(data))

    evaluated(
        *BASE, d.resource_slice("a", cards), d.resource_claim("c", d.request(f'{attribute("product")} == "once"'))
    )

    assert sum("once" in text for text in runs) == 2


INCOMPLETE, REPEATED = d.resource_slice("a", d.gpus(1), slices=2), d.resource_slice("a", d.gpus(1) * 2)
SHARED = d.device("gpu-0", memory="8", fields={"allowMultipleAllocations": True})
BOTH_ALL = [d.exactly(each, name=each, allocationMode="All") for each in ("false", "true")]
SAME_NUMA = d.resource_slice("a", d.gpus(2, numa=0))


@pytest.mark.parametrize(
    ("published", "claim", "before", "after"),
    [
        (INCOMPLETE, d.resource_claim("c"), [], ["POOL"]),
        (SAME_NUMA, d.resource_claim("c", {"name": "r", "firstAvailable": BOTH_ALL}), ["SELECTOR"], []),
        (REPEATED, d.resource_claim("c"), ["ERROR"], ["POOL"]),
        (
            d.resource_slice("a", [SHARED]),
            d.resource_claim("c", d.request(count=2, capacity={"requests": {"memory": 1}})),
            [],
            ["COUNT"],
        ),
        (
            SAME_NUMA,
            d.resource_claim("c", d.request(count=2), constraints=[{"distinctAttribute": NUMA}]),
            [],
            ["CONSTRAINT"],
        ),
    ],
)
def test_what_changed_between_1_34_and_1_36(published, claim, before, after):
    found = [outcome(evaluated(*BASE, published, claim, version=version)) for version in ("1.34.3", "1.36.1")]

    assert found == [before, after]


def test_from_1_37_all_needs_a_share_of_every_device():
    published = d.resource_slice("a", d.gpus(2, memory="8", fields={"allowMultipleAllocations": True}))
    full = d.allocated_claim("full", "a", "gpu-0", result={"shareID": "1", "consumedCapacity": {"memory": "8"}})
    claim = d.resource_claim("c", d.request(allocationMode="All", capacity={"requests": {"memory": 1}}))

    found = [outcome(evaluated(*BASE, published, full, claim, version=each)) for each in ("1.36.3", "1.37.0")]

    assert found == [[], ["TAKEN"]]


def test_from_1_37_distinct_values_are_all_remembered():
    published = d.resource_slice("a", [d.device(f"gpu-{index}", numa=index % 2) for index in range(3)])
    claim = d.resource_claim("c", d.request(count=3), constraints=[{"distinctAttribute": NUMA}])

    found = [outcome(evaluated(*BASE, published, claim, version=each)) for each in ("1.36.3", "1.37.0")]

    assert found == [[], ["CONSTRAINT"]]


def test_from_1_37_1_a_rule_without_a_selector_taints_nothing():
    rule = o.api_object("DeviceTaintRule", "r", spec={"taint": o.taint("broken:NoSchedule")})
    objects = [*BASE, SAME_NUMA, rule, d.resource_claim("c")]

    assert [outcome(evaluated(*objects, version=each)) for each in ("1.37.0", "1.37.1")] == [["TAINT"], []]


def test_a_refused_partition_keeps_its_counters_until_1_36_3():
    uses = {"consumesCounters": [{"counterSet": "card", "counters": {"cores": {"value": "4"}}}]}
    partitions = [
        d.device("gpu-0", fields=uses | {"taints": [{"key": "broken", "effect": "NoSchedule"}]}),
        d.device("gpu-1", fields=uses),
    ]
    published = d.resource_slice(
        "a", partitions, sharedCounters=[{"name": "card", "counters": {"cores": {"value": "4"}}}]
    )
    objects = [*BASE, published, d.resource_claim("c")]

    assert [outcome(evaluated(*objects, version=each)) for each in ("1.36.2", "1.36.3")] == [["DEFECT"], []]
    explanation = explain(o.pod("p", resourceClaims=d.claiming("c")), *objects, version="1.36.2")
    assert explanation.fixes[0].action == "upgrade Kubernetes to 1.36.3 or later"


def test_counters_in_a_slice_of_their_own_are_shared_by_the_pool():
    uses = {"consumesCounters": [{"counterSet": "card", "counters": {"cores": {"value": "4"}}}]}
    counters = [{"name": "card", "counters": {"cores": {"value": "7"}}}]
    pool = [
        d.resource_slice("a", [], name="counters", slices=2, sharedCounters=counters),
        d.resource_slice("a", d.gpus(2, fields=uses), slices=2),
    ]
    objects = [*BASE, *pool, d.resource_claim("c")]

    assert outcome(evaluated(*objects, version="1.36.1")) == []
    assert outcome(evaluated(*objects, d.allocated_claim("held", "a", "gpu-0"), version="1.36.1")) == ["COUNTERS"]


@pytest.mark.parametrize("resource", ["example.com/gpu", "deviceclass.resource.kubernetes.io/gpu"])
def test_a_class_serves_an_extended_resource_so_that_only_cpu_is_short(resource):
    served = [o.node("a", resources={"example.com/gpu": "0"}), d.device_class(extendedResourceName="example.com/gpu")]
    pod = o.pod("p", cpu="5", requests={resource: "2"}, initContainers=[o.container("first", requests={resource: "1"})])

    evaluation = evaluated(*served, d.resource_slice("a", d.gpus(2)), pod=pod, version="1.36.1")

    assert predicted_message(evaluation) == "0/1 nodes are available: 1 Insufficient cpu."
    assert outcome(evaluation) == ["OTHER"]


def test_an_allocation_that_no_pod_uses_is_no_lasting_obstacle():
    nodes = [o.node("a", unschedulable=True), o.node("b"), d.device_class(), d.resource_slice("b", d.gpus(1))]
    user = {"metadata": {"name": "user", "uid": "u"}}

    assert feasible_names(evaluated(*nodes, d.allocated_claim("c", "a", "gpu-0"))) == ["b"]
    assert outcome(evaluated(*nodes, d.allocated_claim("c", "a", "gpu-0", holder=user))) == ["OTHER", "ELSEWHERE"]


def test_a_missing_claim_has_no_message_of_the_scheduler():
    evaluation = evaluated(*BASE)

    assert (outcome(evaluation), predicted_message(evaluation)) == (["MISSING"], None)


@pytest.mark.parametrize(
    ("info", "code"),
    [
        *(({"unreadable": {kind: "forbidden"}}, "KIND_UNREADABLE") for kind in ("ResourceSlice", "ResourceClaim")),
        ({"known_kinds": ("Node", "Pod")}, "RESOURCE_CLAIM"),
        ({"version": "1.31.4"}, "RESOURCE_CLAIM"),
    ],
)
def test_what_is_not_known_is_unchecked_and_spoils_no_other_pod(info, code):
    objects = [*BASE, d.resource_claim("c")]

    assert outcome(evaluated(*objects, **info)) == [code]
    assert outcome(evaluated(*objects, pod=o.pod("p"), **info)) == []


def test_a_resource_that_hidden_classes_may_provide_is_unchecked():
    pod, hidden = o.pod("p", requests={"example.com/gpu": "1"}), {"DeviceClass": "forbidden"}

    assert outcome(evaluated(o.node("a"), pod=pod, version="1.36.1", unreadable=hidden)) == ["OTHER", "KIND_UNREADABLE"]


FIVE = [o.node("a"), o.node("b"), d.resource_slice("a", d.gpus(3)), d.resource_slice("b", d.gpus(2))]


def replicas_fitting(*objects, **spec):
    workload = o.deployment("infer", replicas=9, **spec)
    state = o.state(*objects, workload, o.pod_of(workload, "first"), version="1.36.1")
    first = state.pods.find("default", "first")
    fitting = fit_replicas(state, first, state.catalog.workload(WorkloadKey("Deployment", "default", "infer"))).fitting
    assert fit_copies(state, first, 9).fitting == fitting
    return fitting


def test_successive_replicas_take_devices():
    own, objects = d.claiming(templates=["t"]), [*FIVE, d.device_class(extendedResourceName="example.com/gpu")]
    quota = o.api_object("ResourceQuota", "q", spec={"hard": {"gpu.deviceclass.resource.k8s.io/devices": "4"}})
    share = d.claim_template("t", d.request(capacity={"requests": {"memory": "3"}}))

    assert replicas_fitting(*objects, d.claim_template("t"), resourceClaims=own) == 5
    assert replicas_fitting(*objects, d.claim_template("t", d.request(count=2)), resourceClaims=own) == 2
    assert replicas_fitting(*objects, d.claim_template("t"), quota, resourceClaims=own) == 4
    assert replicas_fitting(*objects, requests={"example.com/gpu": "1"}) == 5
    assert replicas_fitting(*BASE, d.resource_slice("a", [SHARED]), share, resourceClaims=own) == 2
    # They all share one claim, and so the node on which the first has it allocated.
    assert replicas_fitting(*objects, d.resource_claim("c"), resourceClaims=d.claiming("c"), cpu="1") == 4


def test_a_pod_frees_its_devices_in_a_hypothetical_state_but_not_by_a_real_snapshot():
    holder = o.pod("holder", on="a", metadata={"uid": "u"})
    state = o.state(*BASE, holder, d.allocated_claim("held", "a", "gpu-0", holder=holder))
    gone = [state.pods.find("default", "holder").key]

    assert state.changed(removals=gone).catalog.get(ResourceClaim, "held", "default").allocation is None
    assert state.advanced([], gone).catalog.get(ResourceClaim, "held", "default").allocation is not None


@pytest.mark.slow
def test_a_cluster_without_devices_does_not_load_the_library():
    script = (
        "import sys; from tests.advice.helpers import explain; from tests.support.objects import node, pod;"
        "assert explain(pod('p', requests={'example.com/gpu': 1}), node('a')).fixes;"
        "assert 'cel_expr_python' not in sys.modules"
    )
    subprocess.run([sys.executable, "-c", script], check=True)
