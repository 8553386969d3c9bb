"""Edits for a pod that a new node would help: a patch to the pool that stands in the way, or what to do about it."""

import dataclasses
from collections.abc import Callable, Iterator
from functools import partial
from typing import NamedTuple

from msgspec.structs import replace

from whypod.advice.autoscaling import Outlook, Prospect
from whypod.advice.autoscaling.labels import ALIASES, allowed_values
from whypod.advice.autoscaling.obstacles import Obstacle, ObstacleKind, failed_launch, smallest_node
from whypod.advice.autoscaling.pools import ScalablePool, of_node_pool, pools_of
from whypod.advice.autoscaling.prospects import ignored_pods, prospect
from whypod.advice.autoscaling.scale_ups import reporter
from whypod.advice.autoscaling.shapes import CORE, MEBIBYTE, SIZE_LABELS, capacity_of, least_capacity
from whypod.advice.fixes.attempt import FixAttempt
from whypod.advice.fixes.edit import ADD_NODE, Edit, ObjectChange, Risk
from whypod.advice.pod_under_review import PodUnderReview
from whypod.advice.text.phrases import counted, listed
from whypod.kube.pools import MachineDeployment, MachineGroup, MachinePool, MachineSet, NodePool, PoolRequirement
from whypod.kube.quantity import amount, describe_amount, format_amount
from whypod.kube.selectors import Requirement

_MOST_STEPS = 8
_BUILT_INTO_AUTO_MODE = ("general-purpose", "system")
_UNITS = {"cpu": CORE, "memory": 1024 * MEBIBYTE}
_COSTS_MORE = "The pool then costs more: find out first why its size was capped."

_edit = partial(Edit, topic=ADD_NODE, risk=Risk.MEDIUM, breadth=0.5, by_hand=True)


class _Step(NamedTuple):
    """One change to a NodePool."""

    changed: NodePool
    action: str
    caution: str = ""


def pool_edits(attempt: FixAttempt) -> Iterator[Edit]:
    review = attempt.review
    if not pools_of(review.state, review.context):
        return
    outlook = Outlook(review)
    if outlook.coming or (best := outlook.best) is None or best.impossible_request:
        return
    pool = best.of_pool
    if outlook.obstacle:
        yield from _for_node_pool(review, best, pool.node_pool) if pool.node_pool else _for_group(review, best)
    elif best.blockers:
        if pool.node_pool and len(best.shortages) == len(best.blockers):
            yield _edit(action=f"allow a larger instance type in {pool}")
    elif refusal := outlook.refusal_for(pool):
        is_about_limits = pool.node_pool and "limits" in refusal.message
        if is_about_limits and pool.node_pool and (step := _raise_limits(review, best, pool.node_pool, by_model=True)):
            yield _patch(pool, [step])
        elif is_about_limits:
            yield _edit(action=f"raise the limits of {pool}", caution=_COSTS_MORE)
        else:
            yield _edit(action=f"find out from the pod's events why {reporter(refusal)} does not grow {pool}")
    elif pool.autoscaler and not ignored_pods(pool, review.pod):
        action = f"let {pool.autoscaler} add a node to {pool}, and read its log if it orders none within a minute"
        yield _edit(action=action, risk=Risk.LOW if best.fits else Risk.MEDIUM)


def _nodes_needed(review: PodUnderReview, found: Prospect) -> int:
    return -(-_replica_count(review) // max(found.room, 1))


def _replica_count(review: PodUnderReview) -> int:
    return len(review.waiting_replicas) or 1


def _for_group(review: PodUnderReview, found: Prospect) -> Iterator[Edit]:
    pool, machines, kind = found.of_pool, found.of_pool.machine_group, found.obstacles[0].kind
    if kind is ObstacleKind.TOO_SMALL:
        yield _larger_machines(review, found)
        return
    if kind is ObstacleKind.FAILING:
        if machines and (machines.failure or failed_launch(pool)):
            yield _edit(
                action=f"correct what the error names in the template of {pool}, and delete its failed Machines"
            )
        elif machines and pool.awaited_machines:
            yield _edit(action=f"find out from the Machines of {pool} why they do not become nodes")
        else:
            yield _edit(action=f"remove what keeps the cloud from giving {pool} healthy nodes, or add another pool")
        return
    present = machines.replicas if machines else sum(each.target for each in pool.node_groups) or len(pool.nodes)
    size = present + _nodes_needed(review, found)
    if kind is ObstacleKind.STATIC:
        action, change = f"scale {pool} to {counted(size, 'replica')}", partial(replace, replicas=size)
    else:
        action, change = f"raise the maximum size of {pool} to {size}", partial(replace, max_size=size)
    caution = _COSTS_MORE if kind is ObstacleKind.LIMIT else ""
    if machines is None or (kind is ObstacleKind.LIMIT and pool.max_size != machines.max_size):
        yield _edit(action=action, caution=caution)
    elif owner := _overwritten_from(machines, kind):
        yield _edit(action=f"{action}, in {owner}", caution=caution)
    else:
        is_visible = review.state.visible.includes(machines.namespace)
        changes = (ObjectChange(machines.key, change),) if is_visible else ()
        yield _edit(action=action, caution=caution, object_changes=changes)


def _larger_machines(review: PodUnderReview, found: Prospect) -> Edit:
    """Advice to change a group's machine type. It has no patch, since only the provider knows the types and fields."""
    pool, machines = found.of_pool, found.of_pool.machine_group
    sizes = listed(f"{describe_amount(each.resource, each.requested)} {each.resource}" for each in found.shortages)
    larger, cautions = f"larger machines, with at least {sizes} free", []
    if machines is None:
        return _edit(action=f"add a pool like {pool.name} that has {larger}")
    if owner := _overwritten_from(machines, ObstacleKind.TOO_SMALL):
        where = owner
    elif isinstance(machines, MachineSet):
        where = "its spec.template.spec.providerSpec"
    elif isinstance(machines, MachinePool):
        where = "the object that its spec.template.spec.infrastructureRef names"
    else:
        where = "a copy of its infrastructure template, and point spec.template.spec.infrastructureRef at the copy"
    actions = [f"give {pool} {larger}: choose the machine type in {where}"]
    if others := found.obstacles[1:]:
        actions += (each.action for each in _for_group(review, dataclasses.replace(found, obstacles=others)))
    if machines.capacity:
        cautions.append("The annotations that state its machines' size have to follow.")
    if pool.nodes and isinstance(machines, MachineDeployment | MachinePool):
        verb = "then replaces" if isinstance(machines, MachineDeployment) else "may then replace"
        nodes = counted(len(pool.nodes), "node")
        cautions.append(f"Cluster API {verb} its {nodes}, which moves their pods. A second group would avoid that.")
    elif pool.nodes:
        cautions.append("Only new machines get that size.")
    return _edit(action="; then ".join(actions), caution=" ".join(cautions))


def _overwritten_from(machines: MachineGroup, kind: ObstacleKind) -> str | None:
    """The object from which a controller would undo a patch to the group."""
    if machines.in_topology:
        return "its Cluster's topology"
    return "its MachineAutoscaler" if isinstance(machines, MachineSet) and kind is ObstacleKind.LIMIT else None


def _for_node_pool(review: PodUnderReview, found: Prospect, fact: NodePool) -> Iterator[Edit]:
    pool, first = found.of_pool, found.obstacles[0]
    node_class = f"{fact.node_class.kind or 'NodeClass'} {fact.node_class.name}".strip()
    if first.kind is ObstacleKind.FAILING:
        yield _edit(action=f"correct {node_class}, whose nodes do not launch or do not join the cluster")
    elif first.kind is ObstacleKind.NOT_READY and fact.not_ready:
        if fact.not_ready.reason in ("NodeClassNotFound", "NodeClassTerminating"):
            yield _edit(action=f"create {node_class}, or correct the nodeClassRef of {pool}")
        else:
            culprit = pool if fact.not_ready.reason == "NodePoolValidationFailed" else node_class
            yield _edit(action=f"correct what the conditions of {culprit} report")
    elif steps := _steps(review, found, fact):
        is_built_in = pool.is_auto_mode and pool.name in _BUILT_INTO_AUTO_MODE
        # Karpenter replaces every node that lacks a label which its pool requires.
        replaces_nodes = pool.nodes and any(each.kind is ObstacleKind.MISSING_LABEL for each in found.obstacles)
        if is_built_in or replaces_nodes:
            what = f"with {listed(found.candidate.unmet)}" if found.candidate.unmet else "that suits the pod"
            caution = "EKS does not let its built-in pools be changed." if is_built_in else ""
            yield _edit(action=f"create a NodePool like {pool.name} {what}", caution=caution)
        if not is_built_in:
            yield _patch(pool, steps, replaces_nodes=bool(replaces_nodes))


def _patch(pool: ScalablePool, steps: list[_Step], *, replaces_nodes: bool = False) -> Edit:
    changed, cautions = steps[-1].changed, [step.caution for step in steps]
    if replaces_nodes:
        cautions.append(
            f"Karpenter then replaces the pool's {counted(len(pool.nodes), 'node')}, which moves their pods."
        )
    return _edit(
        action=f"in {pool}, {listed((step.action for step in steps), _MOST_STEPS)}",
        topic=str(pool) if replaces_nodes else ADD_NODE,
        risk=Risk.HIGH if replaces_nodes else Risk.MEDIUM,
        object_changes=(ObjectChange(changed.key, lambda _: changed),),
        caution=" ".join(dict.fromkeys(filter(None, cautions))),
    )


def _steps(review: PodUnderReview, found: Prospect, fact: NodePool) -> list[_Step]:
    """Change a NodePool until it could add a node that takes the pod. Empty if that fails."""
    pool = found.of_pool
    steps: list[_Step] = []
    while found.obstacles:
        make_step = _STEPS.get(found.obstacles[0].kind)
        step = make_step(review, found, fact, found.obstacles[0]) if make_step else None
        if step is None or len(steps) == _MOST_STEPS:
            return []
        steps.append(step)
        fact = step.changed
        found = prospect(review, of_node_pool(fact, pool.nodes, pool.other_nodes))
        if fact.replicas != (pool.node_pool and pool.node_pool.replicas):  # It stays static, and now has the nodes.
            break
    return [] if found.blockers else steps


def _machine_size(resource: str, least: int) -> int:
    """Round up to a size in which machines are made, which is a power of two of cores or GiB."""
    unit = _UNITS.get(resource, 1)
    return unit * int(2 ** max(-(-least // unit) - 1, 0).bit_length())


def _raise_limits(review: PodUnderReview, found: Prospect, fact: NodePool, *, by_model: bool = False) -> _Step | None:
    pool, machine, raised = found.of_pool, found.candidate.machine, {}
    for resource, limit in fact.limits.items():
        one_node = smallest_node(pool, found.candidate, resource)
        if machine.model and (by_model or not machine.any_size):
            growth = capacity_of(machine.model, resource) * _nodes_needed(review, found)
        elif resource == "nodes" or not one_node:
            growth = one_node * _nodes_needed(review, found)
        else:
            all_pods = least_capacity(resource, machine.needed.get(resource, 0) * _replica_count(review))
            growth = _machine_size(resource, max(one_node, all_pods))
        if pool.provisioned(resource) + growth > amount(resource, limit):
            raised[resource] = format_amount(resource, pool.provisioned(resource) + growth)
    changes = (f"on {resource} from {fact.limits[resource]} to {limit}" for resource, limit in raised.items())
    action = f"raise the limit {listed(changes)}"
    return _Step(replace(fact, limits=fact.limits | raised), action, _COSTS_MORE) if raised else None


def _add_replicas(review: PodUnderReview, found: Prospect, fact: NodePool, obstacle: Obstacle) -> _Step | None:
    size = (fact.replicas or 0) + _nodes_needed(review, found)
    action = f"raise replicas from {fact.replicas} to {size}"
    if size > amount("nodes", fact.limits.get("nodes", size)):
        fact, action = replace(fact, limits=fact.limits | {"nodes": str(size)}), f"{action}, and its node limit too"
    return _Step(replace(fact, replicas=size), action)


def _lower_min_values(review: PodUnderReview, found: Prospect, fact: NodePool, obstacle: Obstacle) -> _Step:
    def lowered(each: PoolRequirement) -> PoolRequirement:
        return replace(each, min_values=obstacle.count) if each.key == obstacle.key and each.min_values else each

    return _Step(
        replace(fact, requirements=tuple(map(lowered, fact.requirements))),
        f"lower the minValues of {obstacle.key} to {obstacle.count}",
        "With fewer instance types to choose from, a launch fails more often. Or let the pod accept more of them.",
    )


def _allow_larger(review: PodUnderReview, found: Prospect, fact: NodePool, obstacle: Obstacle) -> _Step:
    resource, unit = SIZE_LABELS[obstacle.key]
    size = _machine_size(resource, least_capacity(resource, found.candidate.machine.needed[resource])) // unit
    return _allowing(fact, obstacle.key, str(size))


def _allow_value(review: PodUnderReview, found: Prospect, fact: NodePool, obstacle: Obstacle) -> _Step | None:
    values = allowed_values(obstacle.key, found.candidate.selector_term)
    if not values or values[0] is None:
        return None
    if obstacle.kind is ObstacleKind.REQUIREMENT:
        return _allowing(fact, obstacle.key, values[0])
    added = PoolRequirement(obstacle.key, "In", (values[0],))
    return _Step(replace(fact, requirements=(*fact.requirements, added)), f"require {added}")


def _allowing(fact: NodePool, key: str, value: str) -> _Step:
    """Widen the requirements on a key just enough to accept the value."""

    def widened(each: PoolRequirement) -> PoolRequirement | None:
        if ALIASES.get(each.key, each.key) != key or each.accepts(value):
            return each
        if each.operator == "In":
            return replace(each, values=(*each.values, value))
        if each.operator in ("Gt", "Lt") and value.isdecimal():
            return replace(each, values=(str(int(value) + (1 if each.operator == "Lt" else -1)),))
        rest = tuple(other for other in each.values if other != value)
        return replace(each, values=rest) if rest else None

    return _Step(
        replace(fact, requirements=tuple(filter(None, map(widened, fact.requirements)))),
        f"allow {Requirement(key, 'In', (value,))}",
        "Karpenter may then put the pool's other pods on such nodes too.",
    )


_STEPS: dict[ObstacleKind, Callable[[PodUnderReview, Prospect, NodePool, Obstacle], _Step | None]] = {
    ObstacleKind.STATIC: _add_replicas,
    ObstacleKind.LIMIT: lambda review, found, fact, _: _raise_limits(review, found, fact),
    ObstacleKind.MIN_VALUES: _lower_min_values,
    ObstacleKind.TOO_SMALL: _allow_larger,
    ObstacleKind.REQUIREMENT: _allow_value,
    ObstacleKind.MISSING_LABEL: _allow_value,
}
