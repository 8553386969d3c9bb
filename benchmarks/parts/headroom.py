"""Measures how long the engine takes to count a workload's headroom, and to find what limits it."""

import statistics
import time
from collections.abc import Iterator
from functools import partial

from benchmarks.cluster import NAME
from benchmarks.cluster.model import EPOCH, RACK_LABEL, Json
from benchmarks.cluster.templates import claim_spec
from benchmarks.run import Run, WrongAnswerError
from tests.support import devices
from tests.support import objects as build
from whypod.advice.context import AdviceContext
from whypod.advice.headroom.headroom import Headroom
from whypod.kube.nodes import HOSTNAME_LABEL
from whypod.kube.workloads import WorkloadKey
from whypod.placement.state.cluster_state import ClusterState

_LABELS = {"app": "scaled"}
_spread = partial(build.spread, _LABELS, nodeTaintsPolicy="Honor")
_SPECS: dict[str, Json] = {
    "resources": {},
    "spread": {"topologySpreadConstraints": [_spread(), _spread(HOSTNAME_LABEL)]},
    "spread over racks": {"topologySpreadConstraints": [_spread(), _spread(RACK_LABEL, maxSkew=30)]},
    "anti-affinity": {"affinity": build.anti_affinity(_LABELS)},
    "ports": {"host_port": 7000},
    "volumes": {},
    "devices": {"resourceClaims": devices.claiming(templates=["one"])},
    "matching devices": {"resourceClaims": devices.claiming(templates=["pair"])},
}
FAMILIES = tuple(_SPECS)
_REPEATS, _NODES_PER_REPLICA = 7, 5


def measure(run: Run, state: ClusterState) -> None:
    state = state.advanced(build.facts(*_devices(state)), [])
    for family in FAMILIES:
        # The first builds the indexes that a server keeps from one snapshot to the next.
        times = [_time(state, family, number) for number in range(_REPEATS + 1)]
        run.note(f"engine.headroom.{family}.median_ms", statistics.median(times[1:]))


def _devices(state: ClusterState) -> Iterator[Json]:
    yield devices.device_class()
    yield devices.claim_template("one")
    same_numa = [{"matchAttribute": f"{devices.DRIVER}/numa"}]
    yield devices.claim_template("pair", devices.request(count=2), constraints=same_numa)
    for node in state.nodes.nodes:
        yield devices.resource_slice(node.name, [devices.device(f"gpu-{index}", numa=index // 2) for index in range(4)])


def _time(state: ClusterState, family: str, number: int) -> float:
    kind = "StatefulSet" if family == "volumes" else "Deployment"
    workload = build.workload(kind, "scaled", labels=_LABELS, cpu=f"{100 + number}m", memory="128Mi", **_SPECS[family])
    if family == "volumes":
        workload["spec"]["volumeClaimTemplates"] = [{"metadata": {"name": "data"}, "spec": claim_spec()}]
    state = state.advanced(build.facts(workload), [])
    start = time.process_time()
    headroom = Headroom.of(
        state, AdviceContext(cluster_name=NAME, moment=EPOCH), WorkloadKey(kind, "default", "scaled")
    )
    assert headroom
    replicas = headroom.present.replicas
    seconds = time.process_time() - start
    if replicas < len(state.nodes) // _NODES_PER_REPLICA:
        raise WrongAnswerError(f"Only {replicas} replicas were counted with {family}: {headroom.present.limited_by}")
    return seconds * 1000
