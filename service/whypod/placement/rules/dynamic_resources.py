"""DynamicResources: the node must have free devices for all of a pod's ResourceClaims at once."""

from collections.abc import Iterator
from functools import partial

import numpy as np

from whypod.kube import releases
from whypod.kube.devices import MOST_DEVICES_PER_CLAIM, DeviceClaim, DeviceClass
from whypod.kube.quantity import is_extended
from whypod.placement import reasons
from whypod.placement.devices.allocation import Shortfall
from whypod.placement.devices.blockers import DeviceBlocker, DeviceClaimBlocker
from whypod.placement.devices.candidates import DeviceStep
from whypod.placement.devices.claims import (
    MOST_CONSUMERS,
    DeviceClaimProblem,
    PodDeviceClaim,
    exceeded_quota,
    pod_device_claims,
    uses_devices,
)
from whypod.placement.devices.demands import Demand, demands
from whypod.placement.filters import FilterInput, Rejection, Rule, RuleSpec, Unchecked
from whypod.placement.requests import pod_requests
from whypod.placement.state.cluster_state import ClusterState
from whypod.placement.state.columns import Fractions, Mask

_PATH = "spec.resourceClaims"


def check(filter_input: FilterInput) -> Iterator[Rejection | Unchecked]:
    state, pod = filter_input.state, filter_input.pod
    if "DeviceClass" in state.info.unreadable and state.release in releases.EXTENDED_RESOURCES_FROM_CLASSES:
        for resource in filter(is_extended, pod_requests(pod.spec, state.release).keys() - state.nodes.resources):
            yield from filter_input.unknown(["DeviceClass"], f"Whether a class provides {resource}")
    if not uses_devices(state, pod.spec):
        return
    claims, unchecked = _known_claims(filter_input)
    yield from unchecked
    yield from _claim_rejections(filter_input, claims)
    found = list(demands(state, pod, claims))
    if found and (unknown := _unknown_devices(filter_input)):
        yield from unknown
    else:
        results = [result for demand in found for result in _device_results(filter_input, demand)]
        yield from sorted(results, key=lambda each: not (isinstance(each, Rejection) and each.ends_attempt))
    # The scheduler looks at the allocated claims last.
    for claim in claims:
        if claim.claim and (allocation := claim.claim.allocation):
            elsewhere = ~state.nodes.matching(allocation.node_selector)
            yield _claim_rejection(DeviceClaimBlocker(claim, DeviceClaimProblem.ELSEWHERE), elsewhere)
            if allocation.failed_device:
                yield _claim_rejection(DeviceClaimBlocker(claim, DeviceClaimProblem.BINDING_FAILED), ~elsewhere)


def _known_claims(filter_input: FilterInput) -> tuple[list[PodDeviceClaim], list[Unchecked]]:
    """Return the pod's claims that can be checked, and the reasons why the others cannot."""
    state, known, unchecked = filter_input.state, [], []
    has_no_kinds = not any(map(state.info.covers, ("DeviceClass", "ResourceClaim", "ResourceClaimTemplate")))
    for claim in pod_device_claims(state, filter_input.pod):
        assert claim.reference
        subject = f"The resource claim {claim.reference.name}"
        if has_no_kinds or not (claim.name or claim.template_name) or state.release not in releases.DEVICE_ALLOCATION:
            is_old = state.release not in releases.DEVICE_ALLOCATION
            why = "allocation in this release is not evaluated" if is_old else "the objects behind it are not recorded"
            unchecked.append(Unchecked("RESOURCE_CLAIM", f"{subject} could not be checked: {why}.", _PATH))
            continue
        is_from_template = claim.claim is None and bool(claim.template_name)
        kind = "ResourceClaimTemplate" if is_from_template else "ResourceClaim"
        unknown = filter_input.unknown([kind], subject, named=claim.spec is None)
        if claim.spec and not claim.is_allocated:
            is_missing = any(not state.catalog.get(DeviceClass, name) for _, name in claim.class_names)
            unknown += filter_input.unknown(["DeviceClass"], subject, named=is_missing)
        unchecked += unknown
        known += [] if unknown else [claim]
    return known, unchecked


def _unknown_devices(filter_input: FilterInput) -> list[Unchecked]:
    """Why it is not known which devices there are, or which are free."""
    subject = "The devices on the nodes"
    return filter_input.unknown(["ResourceSlice"], subject, named=True) + filter_input.unknown(
        ["ResourceClaim"], subject
    )


def _claim_rejections(filter_input: FilterInput, claims: list[PodDeviceClaim]) -> Iterator[Rejection]:
    """Yield the problems that keep the pod off every node, in the order in which the scheduler meets them."""
    state, pod, problem = filter_input.state, filter_input.pod, DeviceClaimProblem
    blockers, to_create = [], list[DeviceClaim]()
    for claim in claims:
        if claim.spec is None:
            blockers.append(
                DeviceClaimBlocker(claim, problem.TEMPLATE_MISSING if claim.template_name else problem.MISSING)
            )
        elif claim.claim is None:
            if charge := exceeded_quota(state, pod.namespace, [*to_create, claim.spec]):
                blockers.append(DeviceClaimBlocker(claim, problem.OVER_QUOTA, charge=charge))
            to_create += [] if charge else [claim.spec]
        elif claim.claim.deleting:
            blockers.append(DeviceClaimBlocker(claim, problem.DELETING))
        elif claim.template_name and claim.claim.owner_uid != pod.uid and not pod.handwritten:
            blockers.append(DeviceClaimBlocker(claim, problem.NOT_OWNED))
    for claim in claims:
        if not claim.is_allocated:
            missing = dict.fromkeys(name for _, name in claim.class_names if not state.catalog.get(DeviceClass, name))
            blockers += (DeviceClaimBlocker(claim, problem.CLASS_MISSING, name) for name in missing)
        elif claim.claim and sum(each.uid != pod.uid for each in claim.claim.reserved_for) >= MOST_CONSUMERS:
            blockers.append(DeviceClaimBlocker(claim, problem.FULL))
    return (_claim_rejection(blocker, state.nodes.everywhere()) for blocker in blockers)


def _claim_rejection(blocker: DeviceClaimBlocker, nodes: Mask) -> Rejection:
    claim, is_elsewhere = blocker.claim, blocker.problem is DeviceClaimProblem.ELSEWHERE
    reason = {
        DeviceClaimProblem.ELSEWHERE: reasons.DEVICES_ELSEWHERE,
        DeviceClaimProblem.BINDING_FAILED: reasons.DEVICES_ELSEWHERE,
        DeviceClaimProblem.FULL: reasons.DEVICE_CLAIM_FULL,
    }.get(blocker.problem, reasons.NEVER_TRIED)
    if blocker.missing_class:
        request = next(request for request, name in claim.class_names if name == blocker.missing_class)
        reason = reasons.DEVICE_CLASS_MISSING.format(request=request, name=blocker.missing_class)
    cause = f"class {blocker.missing_class}" if blocker.missing_class else str(claim)
    return Rejection(
        Rule.DYNAMIC_RESOURCES,
        f"{cause}: {blocker.problem.name.lower().replace('_', ' ')}",
        nodes,
        reason,
        lambda _: blocker,
        selects_nodes=is_elsewhere,
        in_prefilter=reason != reasons.DEVICES_ELSEWHERE,
    )


def _device_results(filter_input: FilterInput, demand: Demand) -> Iterator[Rejection | Unchecked]:
    allocator, state = demand.allocator, filter_input.state
    for (index, _), candidates in zip(allocator.options, allocator.candidates, strict=True):
        for why in candidates.unsupported:
            yield Unchecked("DEVICE_SELECTOR", f"For {demand.claims[index]}, {why}.", _PATH)
    # Few clusters serve the rules, so an import without them needs no remark.
    if state.info.covers("DeviceTaintRule") or "DeviceTaintRule" in state.info.unreadable:
        yield from filter_input.unknown(["DeviceTaintRule"], "Device taints")
    if demand.nodes[allocator.verdicts.undecided].any():
        message = "The search for a set of devices reached its bound on some nodes, which were taken to fit."
        yield Unchecked("DEVICE_SEARCH", message, _PATH)
    causes: set[str] = set()
    for shortfall in allocator.verdicts.shortfalls:
        nodes = shortfall.nodes & demand.nodes
        cause = f"{demand.claims[shortfall.claim]}: {shortfall.step.value}"
        cause += f" (request {shortfall.candidates.name})" if cause in causes else ""
        causes.add(cause)
        yield Rejection(
            Rule.DYNAMIC_RESOURCES,
            cause,
            nodes,
            _reason(filter_input, demand, shortfall),
            partial(_blocker, state, demand, shortfall),
            selects_nodes=shortfall.step is DeviceStep.CLASS or allocator.is_met_elsewhere(shortfall),
            ends_attempt=shortfall.step is DeviceStep.ERROR,
            distance=partial(_distance, demand, shortfall),
        )


def _blocker(state: ClusterState, demand: Demand, shortfall: Shortfall, nodes: Mask) -> DeviceBlocker:
    return DeviceBlocker(state, demand.claims, demand.allocator, demand.allocator.as_met_on(shortfall, nodes), nodes)


def _distance(demand: Demand, shortfall: Shortfall) -> Fractions:
    """A node is nearer the later the step at which it fails, and the more free devices it has."""
    candidates, steps = shortfall.candidates, list(DeviceStep)
    free = demand.allocator.devices.count(candidates.available) / min(candidates.least_count, MOST_DEVICES_PER_CLAIM)
    distance: Fractions = 1 - (steps.index(shortfall.step) + np.minimum(free, 1)) / len(steps)
    return distance


def _reason(filter_input: FilterInput, demand: Demand, shortfall: Shortfall) -> str:
    if shortfall.step is not DeviceStep.ERROR:
        return reasons.NO_DEVICES
    shortfall = demand.allocator.as_met_on(
        shortfall, shortfall.nodes & filter_input.nodes.selected_by(filter_input.spec)
    )
    candidates, row, fault = shortfall.candidates, shortfall.device_row, shortfall.fault
    claim = f"claim {filter_input.pod.namespace}/{demand.claims[shortfall.claim].name}"
    request = f"{claim}, request {candidates.exact.name or candidates.request_name}"
    if fault and row is None:
        status = "invalid" if fault.is_invalid else "being updated"
        error = f"{request}: asks for all devices, but resource pool {fault.driver}/{fault.pool} is currently {status}"
    elif fault:
        error = f"pool {fault.pool} {fault.problem}"
    elif row is None:
        error = f"{claim}: number of requested devices exceeds the claim limit of {MOST_DEVICES_PER_CLAIM}"
    elif candidates.failing[row]:
        index, _, failure = candidates.failure(row)
        owner = f"class {candidates.device_class.name}" if index < 0 else claim
        index += len(candidates.device_class.selectors) if index < 0 else 0
        error = f"{owner}: selector #{index}: CEL runtime error: {failure.message}"
    else:
        device = demand.allocator.devices.table.id_of(row)
        error = f"{request}: cannot add device {device} because a claim constraint would not be satisfied"
    return reasons.DEVICE_ERROR.format(error=error)


def _kubelet_check(filter_input: FilterInput) -> Iterator[Rejection | Unchecked]:
    """The kubelet admits the pod, and then waits for ever for a claim that is not allocated."""
    claims, unchecked = _known_claims(filter_input)
    yield from unchecked
    yield from (rejections := list(_claim_rejections(filter_input, claims)))
    for claim in () if rejections else claims:
        if not claim.is_allocated:
            blocker = DeviceClaimBlocker(claim, DeviceClaimProblem.NOT_ALLOCATED)
            yield _claim_rejection(blocker, filter_input.nodes.everywhere())


SPEC = RuleSpec(
    title="Devices",
    cause_code="DEVICES",
    check=check,
    kubelet_check=_kubelet_check,
    applies_to=lambda spec, release: spec.resource_claims,
    helped_by_new_node=True,
)
