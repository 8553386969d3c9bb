"""Works out how many replicas each rule allows on each node, or in each group of nodes."""

from collections.abc import Collection, Iterator
from dataclasses import dataclass, replace
from itertools import combinations

import numpy as np

from whypod.core.caches import cached
from whypod.core.grouping import grouped
from whypod.kube.nodes import HOSTNAME_LABEL
from whypod.kube.quantity import amount, describe_amount
from whypod.kube.selectors import LabelSelector, NodeSelector
from whypod.kube.storage import NO_PROVISIONER, PersistentVolume, PersistentVolumeClaim
from whypod.placement.affinity_terms import term_matches
from whypod.placement.claims import PodClaim, pod_claims
from whypod.placement.default_spread import spread_constraints
from whypod.placement.devices.claims import MOST_CONSUMERS, extended_resources, pod_device_claims, uses_devices
from whypod.placement.devices.demands import demands
from whypod.placement.devices.table import DevicesOnNodes
from whypod.placement.evaluation import Evaluation
from whypod.placement.filters import FilterInput, Rule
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
from whypod.placement.state.columns import Indexes, Mask, Numbers, has_any, mask_key
from whypod.placement.state.node_table import NodeTable

UNLIMITED = 2**31
STORAGE_CAPACITY = "storage capacity"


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
    found += _of_volumes(filter_input, own_claims)
    found = [each for each in found if _is_checked(filter_input, each.rule)]
    # The last two are slow, so they look only as far as the others leave room.
    most = evaluation.feasible * filter_input.nodes.allocatable("pods")
    for each in found:
        most = most if each.max_skew else np.minimum(most, each.left)
    if own_claims and _is_checked(filter_input, Rule.NODE_VOLUME_LIMITS):
        for driver, copies in attachable_copies(filter_input, own_claims, most).items():
            message = f"no more volumes of driver {driver} can be attached"
            found.append(Allowance(Rule.NODE_VOLUME_LIMITS, driver, message, copies))
    if uses_devices(filter_input.state, filter_input.spec) and _is_checked(filter_input, Rule.DYNAMIC_RESOURCES):
        found += _of_devices(filter_input, most)
    return found


def _is_checked(filter_input: FilterInput, rule: Rule) -> bool:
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
            message = f"too little {resource} is left for another replica, which requests {size}"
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
            own.append(each)
        elif each.waits_for_consumer:
            raise NotCountableError  # Its first pod decides where the volume is.
        elif each.claim and "ReadWriteOncePod" in each.claim.spec.access_modes:
            yield _in_all(filter_input, Rule.VOLUME_RESTRICTIONS, f"claim {each.name} is ReadWriteOncePod", 1)
    for alike in grouped(own, lambda each: each.class_name).values():
        yield from _of_storage_class(filter_input, alike)


def _of_storage_class(filter_input: FilterInput, own: list[PodClaim]) -> Iterator[Allowance]:
    """The allowances for a replica's new claims of one class: its free volumes, or its driver's capacity."""
    state, storage_class = filter_input.state, own[0].storage_class
    claims = [each.claim for each in own if each.claim]
    volumes = volumes_open_to(state, claims)
    suitable = [tuple(suitable_volumes(claim, volumes)) for claim in claims]
    provisions = storage_class is not None and storage_class.provisioner not in ("", NO_PROVISIONER)
    if storage_class and provisions and not any(suitable):
        if own[0].waits_for_consumer and is_capacity_tracked(filter_input, claims[0], storage_class):
            yield _of_capacity(filter_input, claims)
        return
    is_reserved = any(volumes[indexes[0]].claim_ref for indexes in suitable if indexes)
    overlap = any(set(one) & set(other) for one, other in combinations(set(suitable), 2))
    if provisions or is_reserved or overlap or not own[0].waits_for_consumer:
        raise NotCountableError
    for indexes in dict.fromkeys(suitable):
        message = f"no free volume of StorageClass {own[0].class_name} is left"
        yield _of_free_volumes(state.nodes, [volumes[index] for index in indexes], suitable.count(indexes), message)


def _of_free_volumes(nodes: NodeTable, volumes: list[PersistentVolume], per_replica: int, message: str) -> Allowance:
    """Nodes that reach the same volumes are a domain. If the volumes' reaches overlap, the choice of volume matters."""
    domain_of, counts = [0] * len(nodes), [0]
    domain_with: dict[tuple[int, ...], int] = {(): 0}
    for volume in volumes:
        reached = _rows_reaching(nodes, volume.node_affinity)
        if reached not in domain_with:
            domain_with[reached] = len(counts)
            for row in reached:
                if domain_of[row]:
                    raise NotCountableError
                domain_of[row] = len(counts)
            counts.append(0)
        counts[domain_with[reached]] += bool(reached)
    domains = np.array(domain_of, np.intp)
    return Allowance(Rule.VOLUME_BINDING, "", message, np.array(counts)[domains] // per_replica, domains)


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
    left, domains = np.full(len(state.nodes), UNLIMITED), np.arange(len(state.nodes))
    for demand in demands(state, filter_input.pod, claims):
        allocator, nodes = demand.allocator, demand.nodes & (most > 0)
        if allocator.interchangeable and demand.nodes.all():
            free, size = allocator.interchangeable
            left, domains = allocator.devices.count(free) // size, _device_domains(allocator.devices, free)
        elif has_any(nodes):
            if (copies := allocator.copies_per_node(nodes, int(most.max()) + 1)) is None:
                raise NotCountableError
            left[nodes] = copies[nodes]
    message = "too few free devices are left for another replica"
    yield Allowance(rule, "", message, left, domains if has_any(domains >= len(domains)) else None)


def _device_domains(devices: DevicesOnNodes, free: Mask) -> Indexes:
    """Nodes that share devices are a domain, with a code after those of the rows. They may have no others."""
    size = len(devices.nodes)
    domains, is_served = np.arange(size), devices.count(free & (devices.node_rows < size)) > 0
    reaches = {mask_key(reached): reached for reached, own in devices.shared if has_any(free[own])}
    for code, reached in enumerate(reaches.values(), start=size):
        if has_any(reached & is_served):
            raise NotCountableError
        domains[reached], is_served[reached] = code, True
    return domains
