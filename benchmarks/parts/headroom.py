"""Measures how long the engine takes to count a workload's headroom, and to find what limits it."""

import statistics
import time
from collections.abc import Callable, Iterator
from functools import partial
from itertools import cycle

from benchmarks.cluster import NAME
from benchmarks.cluster.model import EPOCH, RACK_LABEL, Json
from benchmarks.cluster.templates import claim_spec
from benchmarks.run import Run, WrongAnswerError
from tests.support import devices
from tests.support import objects as build
from whypod.advice.context import AdviceContext
from whypod.advice.headroom.headroom import Headroom
from whypod.advice.pod_under_review import PodUnderReview
from whypod.kube.nodes import HOSTNAME_LABEL, ZONE_LABEL, Node
from whypod.kube.quantity import amount
from whypod.kube.storage import NO_PROVISIONER, StorageClass
from whypod.kube.workloads import WorkloadKey
from whypod.placement.rules.volume_binding import volumes_by_claim
from whypod.placement.state.cluster_state import ClusterState

_LABELS = {"app": "scaled"}
_CONTEXT = AdviceContext(cluster_name=NAME, moment=EPOCH)
_REPEATS, _NODES_PER_REPLICA = 7, 5
_SAME_NUMA = [{"matchAttribute": f"{devices.DRIVER}/numa"}]
_spread = partial(build.spread, _LABELS, nodeTaintsPolicy="Honor")

Family = Callable[[ClusterState], list[Json]]
"""Makes a workload, followed by the objects that it needs."""


def _deployment(state: ClusterState, **spec: object) -> list[Json]:
    return [build.deployment("scaled", labels=_LABELS, cpu="100m", memory="128Mi", **spec)]


def _stateful_set(state: ClusterState, class_name: str = "ssd") -> list[Json]:
    workload = build.workload("StatefulSet", "scaled", labels=_LABELS, cpu="100m", memory="128Mi")
    spec = claim_spec() | {"storageClassName": class_name}
    workload["spec"]["volumeClaimTemplates"] = [{"metadata": {"name": "data"}, "spec": spec}]
    return [workload]


def _roomy(state: ClusterState) -> list[Node]:
    """The nodes without taints that have room for two more small pods."""
    least = {"cpu": amount("cpu", "200m"), "memory": amount("memory", "256Mi"), "pods": 2}
    left = [state.nodes.allocatable(each) - state.pods.used(each) >= size for each, size in least.items()]
    return [node for node, *has in zip(state.nodes.nodes, *left, strict=True) if all(has) and not node.taints]


def _homes(state: ClusterState) -> list[Node]:
    """A node for each replica."""
    return _roomy(state)[::2][: len(state.nodes) // _NODES_PER_REPLICA]


def _volumes(state: ClusterState, keys: list[str], class_name: str) -> Iterator[Json]:
    """A volume for each replica, in the domain of its node under each of these labels in turn."""
    ssd = state.catalog.get(StorageClass, "ssd")
    assert ssd
    for number, (node, key) in enumerate(zip(_homes(state), cycle(keys))):
        terms = [build.node_term(key, "In", node.labels[key])]
        yield build.volume(f"v{number}", size="1Ti", driver=ssd.provisioner, terms=terms, storageClassName=class_name)


def _kept_claims(state: ClusterState, key: str) -> list[Json]:
    objects = _stateful_set(state)
    for number, volume in enumerate(_volumes(state, [key], "ssd")):
        volume["spec"]["claimRef"] = {"namespace": "default", "name": f"data-scaled-{number}"}
        claim = build.claim(f"data-scaled-{number}", volume=f"v{number}", storageClassName="ssd")
        objects += [volume | {"status": {"phase": "Bound"}}, claim]
    return objects


def _free_volumes(state: ClusterState, keys: list[str], waits: bool) -> list[Json]:
    storage_class = build.storage_class("static", NO_PROVISIONER, waits=waits)
    return [*_stateful_set(state, "static"), storage_class, *_volumes(state, keys, "static")]


def _devices(state: ClusterState, count: int, key: str = "") -> list[Json]:
    """Four devices on each node, and with a key 20 more for each of that label's values."""
    template = devices.claim_template("gpus", devices.request(count=count), constraints=_SAME_NUMA * (count > 1))
    objects = [
        *_deployment(state, resourceClaims=devices.claiming(templates=["gpus"])),
        template,
        devices.device_class(),
    ]
    gpus = [devices.device(f"gpu-{index}", numa=index // 2) for index in range(20)]
    objects += (devices.resource_slice(node.name, gpus[:4]) for node in state.nodes.nodes)
    for value in filter(None, state.nodes.labels[key].values):
        reach = {"nodeSelectorTerms": [build.node_term(key, "In", value)]}
        objects.append(devices.resource_slice(None, gpus, pool=value, nodeSelector=reach))
    return objects


def _rollout(state: ClusterState) -> list[Json]:
    """One replica at a time is replaced, with one on a node, a spread for each revision, and few spare nodes."""
    homes = _homes(state)
    names = [node.name for node in (*homes, *_roomy(state)[1::40])]
    affinity = build.anti_affinity(_LABELS) | build.node_affinity(build.node_term(HOSTNAME_LABEL, "In", *names))
    constraint = _spread(matchLabelKeys=["pod-template-hash"], maxSkew=len(homes) // 2)
    [workload] = _deployment(state, replicas=len(homes), affinity=affinity, topologySpreadConstraints=[constraint])
    workload["spec"]["strategy"] = {"type": "RollingUpdate", "rollingUpdate": {"maxSurge": 1, "maxUnavailable": 0}}
    return [workload, *(build.pod_of(workload, f"scaled-old{n}", on=node.name) for n, node in enumerate(homes))]


FAMILIES: dict[str, Family] = {
    "resources": _deployment,
    "spread": partial(_deployment, topologySpreadConstraints=[_spread(), _spread(HOSTNAME_LABEL)]),
    "spread over racks": partial(_deployment, topologySpreadConstraints=[_spread(), _spread(RACK_LABEL, maxSkew=30)]),
    "anti-affinity": partial(_deployment, affinity=build.anti_affinity(_LABELS)),
    "ports": partial(_deployment, host_port=7000),
    "volumes": _stateful_set,
    "kept claims in zones": partial(_kept_claims, key=ZONE_LABEL),
    "kept claims on nodes": partial(_kept_claims, key=HOSTNAME_LABEL),
    "volumes that bind at once": partial(_free_volumes, keys=[ZONE_LABEL], waits=False),
    "overlapping volumes": partial(_free_volumes, keys=[ZONE_LABEL, RACK_LABEL, HOSTNAME_LABEL], waits=True),
    "devices": partial(_devices, count=1),
    "matching devices": partial(_devices, count=2),
    "shared matching devices": partial(_devices, count=2, key=RACK_LABEL),
    "played rollout": _rollout,
}


def measure(run: Run, load: Callable[[], ClusterState]) -> None:
    """`load` reads the cluster anew, since the first question decodes facts and builds indexes."""
    model = load()
    for family, make in FAMILIES.items():
        loaded, first, *later = times(load(), make(model))
        run.note(f"engine.headroom.{family}.loaded_ms", loaded)
        run.note(f"engine.headroom.{family}.first_ms", first)
        run.note(f"engine.headroom.{family}.median_ms", statistics.median(later))


def times(state: ClusterState, objects: list[Json]) -> Iterator[float]:
    """Yield the time to evaluate one replica, as any first question does, and then that of each count."""
    facts = build.facts(*objects)
    state, key = state.advanced(facts, []), WorkloadKey(objects[0]["kind"], "default", "scaled")
    start = time.process_time()
    review = PodUnderReview.of_next_replica(state, _CONTEXT, key)
    assert review
    assert review.evaluation
    if review.pod.claim_names:
        volumes_by_claim(state)  # Whichever question first meets an unbound claim decodes all the volumes for this.
    yield (time.process_time() - start) * 1000
    for _ in range(1 + _REPEATS):
        # A new state has none of the last one's results, as after a snapshot.
        state = state.advanced(facts[:1], [])
        start = time.process_time()
        headroom = Headroom.of(state, _CONTEXT, key)
        assert headroom
        replicas, rollout = headroom.placed_replicas + headroom.present.replicas, headroom.rollout
        yield (time.process_time() - start) * 1000
        if replicas < len(state.nodes) // _NODES_PER_REPLICA or (
            rollout and (rollout.stalls or rollout.depends_on_order)
        ):
            raise WrongAnswerError(f"{replicas} replicas were counted, with {headroom.present.limited_by}, {rollout}")
