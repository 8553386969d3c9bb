"""Says what keeps a pool from adding a node for a pod, apart from whether the pod would fit on that node."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from enum import Enum

from whypod.advice.autoscaling.candidate_nodes import CandidateNode
from whypod.advice.autoscaling.labels import (
    ALIASES,
    ARCH_LABEL,
    CAPACITY_TYPE_LABEL,
    OS_LABEL,
    modernized,
    named_values,
)
from whypod.advice.autoscaling.pools import PoolSource, ScalablePool, autoscaler_status, pools_of
from whypod.advice.autoscaling.shapes import (
    SIZE_LABELS,
    SIZE_NAME_LABELS,
    capacity_of,
    exceeds_any_machine,
    least_capacity,
    least_cpu_by_size_name,
    most_cpu_of_size,
    size_range,
)
from whypod.advice.autoscaling.startup_taints import PROVISIONING_TIMEOUT
from whypod.advice.pod_under_review import PodUnderReview
from whypod.advice.text.lookalikes import lookalike
from whypod.advice.text.phrases import counted, duration, excerpt, listed
from whypod.kube.node_labels import is_set_by_people
from whypod.kube.nodes import HOSTNAME_LABEL, INSTANCE_TYPE_LABEL
from whypod.kube.pools import Machine, MachineGroup, NodeGroup, NodePool, ReportedFailure
from whypod.kube.quantity import amount, describe_amount
from whypod.kube.selectors import Requirement
from whypod.placement.filters import Blocker
from whypod.placement.rules.node_resources_fit import ResourceBlocker

_POSSIBLE_VALUES = {ARCH_LABEL: {"amd64", "arm64"}, CAPACITY_TYPE_LABEL: {"on-demand", "spot", "reserved"}}


class ObstacleKind(Enum):
    NOT_READY = "not ready"
    FAILING = "failing"
    STATIC = "static"
    LIMIT = "limit"
    MIN_VALUES = "min values"
    TOO_SMALL = "too small"
    REQUIREMENT = "requirement"
    MISSING_LABEL = "missing label"


@dataclass(frozen=True, slots=True)
class Obstacle:
    kind: ObstacleKind
    message: str
    """A clause about the pool, such as "it is at its maximum of 3 nodes"."""
    key: str = ""
    """The label that it is about, if any."""
    count: int = 0
    """For MIN_VALUES, the number of values that suit the pod."""


def obstacles(review: PodUnderReview, pool: ScalablePool, candidate: CandidateNode) -> list[Obstacle]:
    if pool.node_pool is None:
        return list(_of_group(review, pool))
    return [
        *_of_node_pool(pool, pool.node_pool),
        *_unmet_requirements(review, pool, candidate),
        *_too_small(pool, candidate),
        *_min_values(pool, pool.node_pool, candidate),
        *_limits(pool, pool.node_pool, candidate),
    ]


def small_machines(pool: ScalablePool, blockers: Sequence[Blocker]) -> Iterator[Obstacle]:
    """The obstacle of a group with one machine type, if only the size of its new node keeps the pod off it."""
    sizes = [
        f"at most {describe_amount(each.resource, max(each.free, 0))} {each.resource} free "
        f"for a request of {describe_amount(each.resource, each.requested)}"
        for each in blockers
        if isinstance(each, ResourceBlocker) and each.allocatable and each.resource != "pods"
        if not exceeds_any_machine(each.resource, each.requested)
    ]
    if pool.node_pool is None and sizes and len(sizes) == len(blockers):
        yield Obstacle(ObstacleKind.TOO_SMALL, f"its machines are too small, with {listed(sizes)}")


def quote(failure: ReportedFailure) -> str:
    """A controller's error, to follow a clause. Empty if it gave none."""
    parts = (failure.reason if failure.reason not in failure.message else "", excerpt(failure.message).rstrip("."))
    return f" ({': '.join(filter(None, parts))})" if any(parts) else ""


def failed_launch(pool: ScalablePool) -> Machine | None:
    """The latest Machine that never became a node, unless a node has joined the pool since it was created."""
    newest_node = max((node.created_at or 0 for node in pool.nodes), default=0)
    failed = (each for each in pool.failed_machines if not each.had_node)
    latest = max(failed, key=lambda each: each.failure.at or 0, default=None)
    return latest if latest and (latest.failure.at or newest_node) >= newest_node else None


def group_failure(group: NodeGroup) -> str | None:
    """Why the cluster autoscaler leaves a node group alone, as a clause."""
    if group.backoff:
        return f"the cluster autoscaler failed to grow {group.name}{quote(group.backoff)}"
    return f"too many nodes of {group.name} are not ready" if group.is_unhealthy else None


def _machine_failure(review: PodUnderReview, pool: ScalablePool, machines: MachineGroup) -> str | None:
    if machines.failure:
        return f"it reports an error{quote(ReportedFailure(message=machines.failure))}"
    if failed := failed_launch(pool):
        which = f"Machine {failed.name}" if review.state.visible.includes(failed.namespace) else "its latest Machine"
        return f"{which} has failed{quote(failed.failure)}"
    since = pool.unchanged_since(review.context) if pool.awaited_machines else None
    if since is not None and (waited := review.context.moment - since) > PROVISIONING_TIMEOUT:
        return f"it has waited {duration(waited)} for {counted(pool.awaited_machines, 'machine')} to join the cluster"
    return None


def _of_group(review: PodUnderReview, pool: ScalablePool) -> Iterator[Obstacle]:
    state, machines, groups = review.state, pool.machine_group, pool.node_groups
    if machines and (failure := _machine_failure(review, pool, machines)):
        yield Obstacle(ObstacleKind.FAILING, failure)
        return
    if groups and (status := autoscaler_status(state)) and status.is_unhealthy:
        yield Obstacle(ObstacleKind.FAILING, "the cluster autoscaler has stopped, since too many nodes are not ready")
    below_maximum = [each for each in groups if each.max_size is None or each.target < each.max_size]
    failures = list(filter(None, map(group_failure, below_maximum or groups)))
    if failures and len(failures) == len(below_maximum or groups):
        yield Obstacle(ObstacleKind.FAILING, failures[0])
    size = machines.replicas if machines and pool.source is not PoolSource.CONFIGURED else len(pool.nodes)
    if pool.max_size is not None and size >= pool.max_size:
        yield Obstacle(ObstacleKind.LIMIT, f"it is at its maximum of {counted(pool.max_size, 'node')}")
    elif groups and not below_maximum and pool.max_size is None:
        most = counted(sum(each.max_size or 0 for each in groups), "node")
        yield Obstacle(ObstacleKind.LIMIT, f"it is at its maximum of {most}")
    elif machines and pool.source is not PoolSource.CONFIGURED and not pool.autoscaler:
        yield Obstacle(ObstacleKind.STATIC, f"it is not autoscaled, and stays at {counted(size, 'replica')}")


def _of_node_pool(pool: ScalablePool, fact: NodePool) -> Iterator[Obstacle]:
    if fact.not_ready:
        yield Obstacle(ObstacleKind.NOT_READY, f"it is not ready{quote(fact.not_ready)}")
    failure = fact.registration_failure
    if failure and not any(failure.at and (node.created_at or 0) > failure.at for node in pool.nodes):
        yield Obstacle(ObstacleKind.FAILING, f"its latest nodes did not join the cluster{quote(failure)}")
    if fact.replicas is not None:
        size = counted(fact.replicas, "replica")
        yield Obstacle(ObstacleKind.STATIC, f"it is static, with {size}, and does not grow for pending pods")


def _unmet_requirements(review: PodUnderReview, pool: ScalablePool, candidate: CandidateNode) -> list[Obstacle]:
    """How the pool falls short of the pod's selectors. Empty if they point to another pool, or look like a typo."""
    found = []
    for asked in candidate.unmet:
        own = [each for each in modernized(pool.requirements) if each.key == asked.key]
        is_wish = asked.is_valid and asked.operator == "In" and asked.key not in (OS_LABEL, HOSTNAME_LABEL)
        if not is_wish or asked.key in pool.labels:
            return []
        is_seen = bool(review.state.nodes.labels.meeting(asked).any())
        is_seen |= any(asked.accepts(node.labels.get(asked.key)) for node in review.context.history.past_nodes())
        if own and (is_seen or _is_plausible(asked, own)):
            message = f"it allows only {listed(own)}, and the pod needs {asked}"
            found.append(Obstacle(ObstacleKind.REQUIREMENT, message, asked.key))
        elif not own and not pool.is_type_label(asked.key) and (is_seen or _is_new_label(review, asked.key)):
            found.append(Obstacle(ObstacleKind.MISSING_LABEL, f"its nodes do not get the label {asked}", asked.key))
        else:
            return []
    return found


def _is_new_label(review: PodUnderReview, key: str) -> bool:
    """Whether it is a label of the team's own that no node or pool has yet, and not a misspelling of one."""
    of_pools = (each for pool in pools_of(review.state, review.context) for each in pool.labels)
    known = {*review.state.nodes.labels.keys, *of_pools}
    return is_set_by_people(key, review.context.pool_labels) and key not in known and not lookalike(key, known)


def _is_plausible(asked: Requirement, own: Sequence[Requirement]) -> bool:
    if asked.key in _POSSIBLE_VALUES:
        return asked.values[0] in _POSSIBLE_VALUES[asked.key]
    if asked.key in SIZE_NAME_LABELS and most_cpu_of_size(asked.values[0]):
        return True
    return not lookalike(asked.values[0], (value for each in own for value in each.values))


def _too_small(pool: ScalablePool, candidate: CandidateNode) -> Iterator[Obstacle]:
    machine = candidate.machine
    for key, most in machine.too_small.items():
        resource, bounds = SIZE_LABELS[key][0], [each for each in pool.requirements if each.key == key]
        # The bound may also be the pod's own.
        if size_range(key, bounds)[1] == most:
            size, needed = (describe_amount(resource, each) for each in (most, machine.needed[resource]))
            message = (
                f"{listed(bounds)} allows machines of at most {size} {resource}, too small for {needed} in requests"
            )
            yield Obstacle(ObstacleKind.TOO_SMALL, message, key)


def _min_values(pool: ScalablePool, fact: NodePool, candidate: CandidateNode) -> Iterator[Obstacle]:
    """Karpenter counts the values over the instance types that suit the pod. That bounds only the labels of types."""
    machine = candidate.machine
    for each in fact.requirements:
        key = ALIASES.get(each.key, each.key)
        if not each.min_values or not pool.is_type_label(key) or candidate.unmet:
            continue
        both = modernized(fact.requirements) + candidate.selector_term
        bounds = [named_values(key, both), named_values(INSTANCE_TYPE_LABEL, both)]
        if not machine.any_size and all(key in node.labels for node in machine.fitting):
            bounds.append(list({node.labels[key] for node in machine.fitting}))
        count = min((len(values) for values in bounds if values is not None), default=each.min_values)
        if 0 < count < each.min_values:
            message = f"its minValues asks for {each.min_values} values of {key}, and the pod allows only {count}"
            yield Obstacle(ObstacleKind.MIN_VALUES, message, each.key, count)


def smallest_node(pool: ScalablePool, candidate: CandidateNode, resource: str) -> int:
    """The least that one more node for the pod would take of the pool's limit for a resource."""
    machine = candidate.machine
    if machine.model and not machine.any_size:
        return capacity_of(machine.model, resource)
    both = modernized(pool.requirements) + candidate.selector_term
    floors = (size_range(key, both)[0] for key, (sized, _) in SIZE_LABELS.items() if sized == resource)
    by_name = least_cpu_by_size_name(both) if resource == "cpu" else 0
    return max([least_capacity(resource, machine.needed.get(resource, 0)), by_name, *floors])


def _limits(pool: ScalablePool, fact: NodePool, candidate: CandidateNode) -> Iterator[Obstacle]:
    """Karpenter counts a node's whole capacity against the limits, and not what pods request of it."""
    for resource, left in pool.headroom.items():
        if (least := smallest_node(pool, candidate, resource)) <= left:
            continue
        most = amount(resource, fact.limits[resource])
        size = counted(most, "node") if resource == "nodes" else f"{describe_amount(resource, most)} {resource}"
        limit = f"its limit of {size}"
        if left <= 0:
            yield Obstacle(ObstacleKind.LIMIT, f"{limit} is used up")
        else:
            size = f"{'at least ' if candidate.machine.any_size else ''}{describe_amount(resource, least)}"
            message = f"{limit} leaves {describe_amount(resource, left)}, and a node for this pod has {size}"
            yield Obstacle(ObstacleKind.LIMIT, message)
        return
