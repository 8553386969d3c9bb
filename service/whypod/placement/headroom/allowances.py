"""Works out how many replicas each rule allows on each node, or in each group of nodes."""

from collections.abc import Collection, Iterable, Iterator
from dataclasses import dataclass, replace
from functools import partial
from itertools import chain, combinations

import numpy as np

from whypod.core.caches import cached
from whypod.core.grouping import grouped
from whypod.kube.nodes import HOSTNAME_LABEL
from whypod.kube.quantity import amount, describe_amount, thousandths
from whypod.kube.selectors import LabelSelector, NodeSelector
from whypod.kube.storage import NO_PROVISIONER, PersistentVolume, PersistentVolumeClaim, StorageClass
from whypod.placement import reasons
from whypod.placement.affinity_terms import term_matches
from whypod.placement.claims import PodClaim, pod_claims
from whypod.placement.default_spread import spread_constraints
from whypod.placement.devices.claims import MOST_CONSUMERS, extended_resources, pod_device_claims, uses_devices
from whypod.placement.devices.demands import demands
from whypod.placement.devices.table import DevicesOnNodes
from whypod.placement.evaluation import Evaluation
from whypod.placement.filters import FilterInput, Rejection, Rule
from whypod.placement.headroom.supply import Supply
from whypod.placement.requests import host_ports
from whypod.placement.rules import RULES
from whypod.placement.rules import pod_topology_spread as spread
from whypod.placement.rules.node_resources_fit import checked_requests
from whypod.placement.rules.node_volume_limits import attachable_copies
from whypod.placement.rules.volume_binding import (
    is_capacity_tracked,
    sufficient_capacities,
    suitable_volumes,
    volumes_open_to,
)
from whypod.placement.rules.volume_restrictions import inline_mounts
from whypod.placement.state.columns import Indexes, Mask, Numbers, has_any, mask_key, rows, totals
from whypod.placement.state.node_table import NodeTable

UNLIMITED = 2**31
STORAGE_CAPACITY = "storage capacity"
_VOLUME_RULES = (Rule.VOLUME_BINDING, Rule.VOLUME_ZONE, Rule.NODE_VOLUME_LIMITS)


class NotCountableError(Exception):
    """The next replica changes what the later ones may do in a way that no allowance expresses."""


@dataclass(frozen=True, eq=False)
class Allowance:
    """How many more replicas one cause allows. All its arrays have an entry for each node."""

    rule: Rule
    cause: str
    """What tells it from the rule's other allowances, as for a `Rejection`."""
    message: str
    """Why a node takes no more once this is used up, as a clause."""
    left: Numbers
    """How many more the node's domain may get. For a spread constraint, the count in the emptiest domain adds to it."""
    domains: Indexes | None = None
    """A code that the nodes of one domain share. None if every node has an allowance of its own."""
    is_by_hostname: bool = False
    max_skew: int = 0
    counted: Mask | None = None
    """For a spread constraint, the nodes whose domains count when the emptiest is looked for."""
    min_domains: int = 1
    disks_in_use: Collection[str] = ()
    """For a driver's limit, the ids of the disks that would not count against it on some node."""
    supply: Supply | None = None
    """The volumes or devices, if their number does not say how many replicas get some. `left` is then no bound."""

    def after(self, placed: Numbers) -> "Allowance":
        """What is left once each node has got that many replicas. They must have taken from a supply already."""
        if self.supply:
            return replace(self, left=self.supply.open_nodes * UNLIMITED)
        placed = placed if self.counted is None else placed * self.counted
        if self.domains is not None:
            placed = totals(self.domains, placed, len(placed) + self.domains.max(initial=0))[self.domains]
        return replace(self, left=np.where(self.left < UNLIMITED, self.left - placed, self.left))

    def for_rows(self, rows: Indexes, is_copy: Mask) -> "Allowance":
        """The allowance in a cluster that consists of these nodes. A copy of a node has a hostname of its own."""
        domains = None if self.domains is None else self.domains[rows]
        if domains is not None and self.is_by_hostname:
            domains[is_copy] = domains.max(initial=0) + 1 + np.arange(np.count_nonzero(is_copy))
        counted = None if self.counted is None else self.counted[rows]
        return replace(self, left=self.left[rows], domains=domains, counted=counted)


def allowances(evaluation: Evaluation, own_claims: Collection[str]) -> list[Allowance]:
    """What the rules allow of replicas like the evaluated pod, each with new claims like `own_claims`.

    Raises `NotCountableError`.
    """
    filter_input = evaluation.filter_input
    found = list(_of_resources(filter_input))
    found += _of_ports(filter_input)
    found += _of_neighbours(filter_input)
    found += _of_spread(filter_input)
    found = [each for each in found if is_checked(filter_input, each.rule)]
    # Volume limits and devices are slow, so they look only as far as these leave room, whatever a replica's claims.
    lasting = (each for each in lasting_rejections(evaluation, found) if each.rule not in _VOLUME_RULES)
    most = ~evaluation.blocked_by(lasting) * filter_input.nodes.allocatable("pods")
    for each in found:
        most = most if each.max_skew else np.minimum(most, each.left)
    found += (each for each in _of_volumes(filter_input, own_claims) if is_checked(filter_input, each.rule))
    if own_claims and is_checked(filter_input, Rule.NODE_VOLUME_LIMITS):
        for driver, copies, in_use in attachable_copies(filter_input, own_claims, most):
            message = f"no more volumes of driver {driver} can be attached"
            found.append(Allowance(Rule.NODE_VOLUME_LIMITS, driver, message, copies, disks_in_use=in_use))
    if uses_devices(filter_input.state, filter_input.spec) and is_checked(filter_input, Rule.DYNAMIC_RESOURCES):
        found += _of_devices(filter_input, most)
    return found


def lasting_rejections(evaluation: Evaluation, found: Iterable[Allowance]) -> list[Rejection]:
    """The rejections that further replicas cannot lift. A spread opens a node once the other domains catch up."""
    moving = {each.cause for each in found if each.max_skew}
    return [each for each in evaluation.rejections if not (each.reason == reasons.SPREAD and each.cause in moving)]


def is_checked(filter_input: FilterInput, rule: Rule) -> bool:
    if filter_input.spec.node_name:
        return RULES[rule].kubelet_check is not None
    return filter_input.profile.runs(rule.value, "filter")


def _in_all(filter_input: FilterInput, rule: Rule, message: str, count: int) -> Allowance:
    """An allowance that all the nodes share."""
    size = len(filter_input.nodes)
    return Allowance(rule, "", message, np.full(size, count), np.zeros(size, np.intp))


def _of_resources(filter_input: FilterInput) -> Iterator[Allowance]:
    state = filter_input.state
    from_classes = extended_resources(state, filter_input.spec)
    for resource, requested in checked_requests(filter_input).items():
        if requested:
            left = (state.nodes.allocatable(resource) - state.pods.used(resource)) // requested
            left = np.where(from_classes.get(resource, False), UNLIMITED, np.minimum(left, UNLIMITED))
            size = describe_amount(resource, requested)
            message = f"the nodes run out of room, at {size} {resource} for each replica"
            message = "the kubelet's limit on pods is reached" if resource == "pods" else message
            yield Allowance(Rule.NODE_RESOURCES_FIT, resource, message, left)


def _of_ports(filter_input: FilterInput) -> Iterator[Allowance]:
    for port in host_ports(filter_input.spec, filter_input.release):
        message = f"only one pod on a node can hold host port {port.host_port}/{port.protocol}"
        yield Allowance(Rule.NODE_PORTS, "", message, np.ones(len(filter_input.nodes), np.int64))
        return


def _of_neighbours(filter_input: FilterInput) -> Iterator[Allowance]:
    state, pod = filter_input.state, filter_input.pod
    for index, term in enumerate(filter_input.spec.affinity.pod_anti_affinity.required):
        if term_matches(state, term, pod.namespace, pod):
            column, is_by_hostname = state.nodes.labels[term.topology_key], term.topology_key == HOSTNAME_LABEL
            place = "on a node" if is_by_hostname else f"for each value of {term.topology_key}"
            message = f"its anti-affinity allows one replica {place}"
            left = np.where(column.present, 1, UNLIMITED)
            yield Allowance(
                Rule.INTER_POD_AFFINITY, f"anti-affinity {index}", message, left, column.codes, is_by_hostname
            )


def _of_spread(filter_input: FilterInput) -> Iterator[Allowance]:
    hard = spread_constraints(filter_input, "DoNotSchedule")
    with_keys = spread.having_keys(filter_input, list(hard.values()))
    for constraint in hard.values():
        key, selector = constraint.topology_key, spread.full_selector(filter_input, constraint)
        if selector is None or selector == LabelSelector() or not selector.matches(filter_input.pod.labels):
            continue
        column, eligible = filter_input.nodes.labels[key], with_keys & spread.included(filter_input, constraint)
        counts = column.domain_totals(spread.counted_pods(filter_input, selector).per_node * eligible)
        yield Allowance(
            Rule.POD_TOPOLOGY_SPREAD,
            key,
            f"spread over {key} would exceed maxSkew {constraint.max_skew}",
            constraint.max_skew - counts,
            column.codes,
            key == HOSTNAME_LABEL,
            constraint.max_skew,
            eligible,
            constraint.min_domains or 1,
        )


def _of_volumes(filter_input: FilterInput, own_claims: Collection[str]) -> Iterator[Allowance]:
    for mount in (each for each in inline_mounts(filter_input.spec.volumes) if not each.shareable):
        message = f"only one pod on a node can mount {mount.disk}"
        yield Allowance(Rule.VOLUME_RESTRICTIONS, "", message, np.ones(len(filter_input.nodes), np.int64))
    own = []
    for each in pod_claims(filter_input)[0]:
        if each.name in own_claims:
            own += [each] if each.waits_for_consumer else []
        elif each.waits_for_consumer:
            raise NotCountableError  # Its first pod decides where the volume is.
        elif each.claim and "ReadWriteOncePod" in each.claim.spec.access_modes:
            yield _in_all(filter_input, Rule.VOLUME_RESTRICTIONS, f"claim {each.name} is ReadWriteOncePod", 1)
    for alike in grouped(own, lambda each: each.class_name).values():
        yield from _of_storage_class(filter_input, alike)


def _of_storage_class(filter_input: FilterInput, own: list[PodClaim]) -> Iterator[Allowance]:
    """The allowances for a replica's waiting claims of one class: its free volumes, or its driver's capacity."""
    nodes, storage_class = filter_input.nodes, own[0].storage_class
    assert storage_class
    claims = sorted((each.claim for each in own if each.claim), key=_size)
    volumes = volumes_open_to(filter_input.state, claims)
    suitable = [frozenset(suitable_volumes(claim, volumes)) for claim in claims]
    if any(volumes[index].claim_ref for indexes in suitable for index in indexes):
        raise NotCountableError
    if storage_class.provisioner not in ("", NO_PROVISIONER):
        is_tracked = is_capacity_tracked(filter_input, claims[0], storage_class)
        free = [volumes[index] for index in frozenset().union(*suitable)]
        if free and (is_tracked or not _are_like_provisioned(nodes, free, storage_class)):
            raise NotCountableError
        yield from [_of_capacity(filter_input, claims)] if is_tracked else []
        return
    message = f"no free volume of StorageClass {storage_class.name} is left"
    overlap = any(one & other for one, other in combinations(set(suitable), 2))
    for alike in [suitable] if overlap else grouped(suitable, lambda indexes: indexes).values():
        yield _of_free_volumes(nodes, volumes, alike, message)


def _size(claim: PersistentVolumeClaim) -> int:
    return thousandths(claim.spec.resources.requests.get("storage", 0))


def _are_like_provisioned(nodes: NodeTable, volumes: list[PersistentVolume], storage_class: StorageClass) -> bool:
    """Whether it makes no difference if a claim gets one of these volumes or a new one."""
    outside = set(rows(~nodes.matching(storage_class.allowed_topologies)))
    reaches = (_rows_reaching(nodes, each) for each in {volume.node_affinity for volume in volumes if outside})
    drivers = {volume.disk and volume.disk.driver for volume in volumes}
    return drivers == {storage_class.provisioner} and all(map(outside.isdisjoint, reaches))


def _of_free_volumes(
    nodes: NodeTable, volumes: list[PersistentVolume], suitable: list[frozenset[int]], message: str
) -> Allowance:
    """The allowance for claims that each need one of their `suitable` volumes. The smallest claim comes first.

    Nodes that reach the same volumes are a domain, unless it matters which volume a claim gets.
    """
    by_reach: dict[tuple[int, ...], list[int]] = {}
    for affinity, alike in grouped(frozenset().union(*suitable), lambda index: volumes[index].node_affinity).items():
        by_reach.setdefault(_rows_reaching(nodes, affinity), []).extend(alike)
    reached = list(chain.from_iterable(by_reach))
    if len(set(suitable)) > 1 or len(set(reached)) < len(reached):
        groups = ((reach, sorted(indexes)) for reach, indexes in by_reach.items())
        return _of_supply(Rule.VOLUME_BINDING, message, Supply(len(nodes), groups, partial(_first_suitable, suitable)))
    domains = np.zeros(len(nodes), np.intp)
    domains[reached] = np.arange(1, len(by_reach) + 1).repeat(list(map(len, by_reach)))
    counts = np.array([0, *map(len, by_reach.values())])
    return Allowance(Rule.VOLUME_BINDING, "", message, counts[domains] // len(suitable), domains)


def _first_suitable(suitable: list[frozenset[int]], free: Iterable[int]) -> list[int] | None:
    """Give each claim the first free volume that suits it and that no claim before it takes."""
    unserved, chosen = suitable.copy(), []
    for index in free:
        for indexes in unserved:
            if index in indexes:
                unserved.remove(indexes)
                chosen.append(index)
                break
        if not unserved:
            return chosen
    return None


def _of_supply(rule: Rule, message: str, supply: Supply) -> Allowance:
    return Allowance(rule, "", message, supply.open_nodes * UNLIMITED, supply=supply)


@cached(size=20_000)
def _rows_reaching(nodes: NodeTable, affinity: NodeSelector | None) -> tuple[int, ...]:
    return tuple(nodes.matching(affinity, by_name_too=False).nonzero()[0].tolist())


def _of_capacity(filter_input: FilterInput, claims: list[PersistentVolumeClaim]) -> Allowance:
    """The scheduler relies on the driver to lower a CSIStorageCapacity as it provisions, so that is counted here."""
    sizes = [amount("storage", claim.spec.resources.requests.get("storage", 0)) for claim in claims]
    left, domains = np.zeros(len(filter_input.nodes), np.int64), np.zeros(len(filter_input.nodes), np.intp)
    largest = claims[sizes.index(max(sizes))]
    for code, (capacity, nodes) in enumerate(sufficient_capacities(filter_input, largest), start=1):
        count = min(amount("storage", capacity.total or capacity.largest_volume or 0) // max(sum(sizes), 1), UNLIMITED)
        roomier = nodes & (left < count)
        left[roomier], domains[roomier] = count, code
    message = f"the capacity of StorageClass {largest.spec.storage_class_name} is used up"
    return Allowance(Rule.VOLUME_BINDING, STORAGE_CAPACITY, message, left, domains)


def _of_devices(filter_input: FilterInput, most: Numbers) -> Iterator[Allowance]:
    state, rule = filter_input.state, Rule.DYNAMIC_RESOURCES
    claims = pod_device_claims(state, filter_input.pod)
    for each in claims:
        if each.claim and not each.is_allocated:
            raise NotCountableError  # Its first pod decides where the devices are.
        if each.claim:
            message = f"{each} can be reserved for at most {MOST_CONSUMERS} pods"
            yield _in_all(filter_input, rule, message, MOST_CONSUMERS - len(each.claim.reserved_for))
    message = "too few free devices are left for another replica"
    left, domains = np.full(len(state.nodes), UNLIMITED), np.arange(len(state.nodes))
    for demand in demands(state, filter_input.pod, claims):
        allocator, nodes = demand.allocator, demand.nodes & (most > 0)
        alike = allocator.interchangeable if demand.nodes.all() else None
        if alike and (codes := _device_domains(allocator.devices, alike[0])) is not None:
            left, domains = allocator.devices.count(alike[0]) // alike[1], codes
        elif not has_any(nodes):
            continue
        elif (copies := allocator.copies_per_node(nodes, int(most.max()) + 1)) is not None:
            left[nodes] = copies[nodes]
        elif demand.nodes.all() and (free := allocator.free_whole_devices) is not None:
            groups = _device_groups(allocator.devices, free)
            yield _of_supply(rule, message, Supply(len(state.nodes), groups, allocator.choose))
            return
        else:
            raise NotCountableError
    yield Allowance(rule, "", message, left, domains if has_any(domains >= len(domains)) else None)


def _device_domains(devices: DevicesOnNodes, free: Mask) -> Indexes | None:
    """Nodes that share devices are a domain, with a code after those of the rows. None if some have others too."""
    size = len(devices.nodes)
    domains, is_served = np.arange(size), devices.count(free & (devices.node_rows < size)) > 0
    reaches = {mask_key(reached): reached for reached, own in devices.shared if has_any(free[own])}
    for code, reached in enumerate(reaches.values(), start=size):
        if has_any(reached & is_served):
            return None
        domains[reached], is_served[reached] = code, True
    return domains


def _device_groups(devices: DevicesOnNodes, free: Mask) -> Iterator[tuple[list[int], list[int]]]:
    """Yield the rows of some nodes, with those of the free devices that just these can use."""
    local = rows(free & (devices.node_rows < len(devices.nodes)))
    yield from (([row], own) for row, own in grouped(local, devices.node_rows.tolist().__getitem__).items())
    yield from ((rows(reached), own[free[own]].tolist()) for reached, own in devices.shared if has_any(free[own]))
