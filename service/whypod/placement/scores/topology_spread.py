"""The ScheduleAnyway spread constraints, and those that are assumed for the pods of a Service or controller."""

import math

import numpy as np

from whypod.kube.nodes import HOSTNAME_LABEL, ZONE_LABEL
from whypod.kube.podspec import SpreadConstraint
from whypod.kube.policies import Service
from whypod.kube.selectors import LabelSelector, Requirement, equalities
from whypod.kube.workloads import WorkloadKey
from whypod.placement.columns import Mask, Numbers
from whypod.placement.rules.pod_topology_spread import counted_pods, full_selector, having_keys, included
from whypod.placement.scene import Scene

_DEFAULT_SKEWS = {HOSTNAME_LABEL: 3, ZONE_LABEL: 5}
_SPREAD_BY_DEFAULT = ("ReplicaSet", "ReplicationController", "StatefulSet")


def score(scene: Scene, feasible: Mask) -> Numbers | None:
    written = scene.spec.topology_spread_constraints
    constraints = (
        [each for each in written if each.when_unsatisfiable == "ScheduleAnyway"] if written else _defaults(scene)
    )
    if not constraints:
        return None
    # Only for the assumed constraints may a node lack some of the keys.
    usable = having_keys(scene, constraints) if written else scene.nodes.everywhere()
    scored = feasible & usable
    if not scored.any():
        return np.zeros(len(scene.nodes), np.int64)

    crowding = np.zeros(len(scene.nodes))
    for constraint in constraints:
        column = scene.nodes.labels[constraint.topology_key]
        counts = counted_pods(scene, full_selector(scene, constraint)).per_node
        if constraint.topology_key == HOSTNAME_LABEL:
            domain_count = int(np.count_nonzero(scored))
        else:
            domain_count = len({value or "" for value in column.counts(scored)})
            counts = column.domain_totals(counts * (usable & included(scene, constraint)))
        crowding += column.present * (counts * math.log(domain_count + 2) + (constraint.max_skew - 1))
    raw = np.floor(crowding + 0.5).astype(np.int64)
    lowest, highest = int(raw[scored].min()), int(raw[scored].max())
    scores: Numbers = (100 * (highest + lowest - raw) // highest if highest else np.full_like(raw, 100)) * scored
    return scores


def _defaults(scene: Scene) -> list[SpreadConstraint]:
    pod = scene.pod
    requirements: tuple[Requirement, ...] = ()
    for service in scene.catalog.all(Service, pod.namespace):
        if service.selector.items() <= pod.labels.items():
            requirements += equalities(service.selector)
    if pod.owner and pod.owner.kind in _SPREAD_BY_DEFAULT:
        owner = scene.catalog.workload(WorkloadKey(pod.owner.kind, pod.namespace, pod.owner.name))
        if owner and owner.selector:
            requirements += owner.selector.requirements
    if not requirements:
        return []
    selector = LabelSelector(match_expressions=requirements)
    return [SpreadConstraint(skew, key, "ScheduleAnyway", selector) for key, skew in _DEFAULT_SKEWS.items()]
