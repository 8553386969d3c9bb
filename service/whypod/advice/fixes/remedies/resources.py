"""Findings and edits for a resource that is used up, requested beyond any node's size, or never advertised."""

from collections.abc import Iterator
from dataclasses import replace as replace_fields
from functools import partial

from msgspec.structs import replace

from whypod.advice.findings.finding import Finding, Severity
from whypod.advice.fixes.edit import Edit, ObjectChange, PodTemplate, Risk
from whypod.advice.fixes.remedies.blocker_on_nodes import BlockerOnNodes, note
from whypod.advice.fixes.remedies.devices import explain_absence, other_divisions, similar_resource, unhealthy_devices
from whypod.advice.fixes.remedies.registry import edits_for, notes_for
from whypod.advice.fixes.remedies.requests import NewRequests, lowered, unit_slip
from whypod.advice.fixes.remedies.room import is_movable, is_pinned, move_edits
from whypod.advice.fixes.remedies.room_holders import holder_notes, resize_edits
from whypod.advice.text.phrases import listed
from whypod.kube.admission.resources import with_each_container
from whypod.kube.pods import Pod
from whypod.kube.podspec import Container, ResourceRequirements
from whypod.kube.policies import RuntimeClass
from whypod.kube.quantity import Resources, amount, describe_amount, is_extended
from whypod.placement.requests import RequestOrigin, RequestPart
from whypod.placement.rules.node_resources_fit import ResourceBlocker
from whypod.placement.state.cluster_state import ClusterState
from whypod.placement.visible_pods import resource_users

# With less than this share of its request, a pod would get a node and be of no use there.
_LEAST_SHARE_KEPT = 0.1


@notes_for(ResourceBlocker)
def notes(blocked: BlockerOnNodes, blocker: ResourceBlocker) -> Iterator[Finding]:
    resource, largest = blocker.resource, _largest(blocked, blocker.resource)
    text = partial(describe_amount, resource)
    if not largest:
        yield from _never_advertised(blocked, resource)
        return
    if blocker.parts and (slip := unit_slip(resource, blocker.parts[0], largest)):
        part = blocker.parts[0]
        meant, written = slip
        message = (
            f"{_origin(blocked, part)} has {resource} {part.quantity}, meaning {written}: probably a typo for {meant}"
        )
        yield note("UNIT_SLIP", message, _path(part, resource), Severity.ERROR)
        return
    if unhealthy := unhealthy_devices(blocked.attempt, resource, blocked.nodes):
        yield note(unhealthy.code, unhealthy.reason)
    if blocker.requested > largest:
        scope = "any node" if blocked.attempt.evaluation.meant.all() else "any node that it may use"
        yield note(
            "RESOURCE_TOO_LARGE",
            f"its {resource} request is {text(blocker.requested - largest)} more than {scope} has in all. "
            "A pod must fit on one node, so neither freeing room nor more nodes of this size will help",
        )
    elif blocker.requested <= int(blocked.state.nodes.allocatable(resource)[blocked.row]):
        yield from holder_notes(blocked, blocker, _shortfall(blocked, blocker))
    yield from _where_it_comes_from(blocked, blocker)


@edits_for(ResourceBlocker)
def edits(blocked: BlockerOnNodes, blocker: ResourceBlocker) -> Iterator[Edit]:
    resource, largest = blocker.resource, _largest(blocked, blocker.resource)
    if not largest and (alike := similar_resource(blocked.state, resource)):
        action = f"request {alike[0]} instead of {resource}"
        yield Edit(action=action, risk=Risk.LOW, change_template=partial(_renamed, resource, alike[0]))
        return
    for other in () if largest else other_divisions(blocked.state.nodes, resource, blocked.nodes):
        yield Edit(
            action=f"request {other} instead of {resource}",
            risk=Risk.MEDIUM,
            breadth=0.5,
            change_template=partial(_renamed, resource, other),
            caution="Check that it has the GPU memory that the pod needs. If not, change how the GPUs are divided.",
        )
    if blocker.parts and (slip := unit_slip(resource, blocker.parts[0], largest)):
        yield from _unit_correction_edits(blocked, resource, blocker.parts[0], slip[0])
        return
    if (unhealthy := unhealthy_devices(blocked.attempt, resource, blocked.nodes)) and unhealthy.edit:
        yield unhealthy.edit
    yield from resize_edits(blocked, resource, _shortfall(blocked, blocker))
    yield from _freeing_edits(blocked, blocker)
    if resource != "pods":
        yield from _lower_request_edits(blocked, blocker)


def _largest(blocked: BlockerOnNodes, resource: str) -> int:
    allowed = blocked.attempt.evaluation.meant | blocked.nodes
    return int(blocked.state.nodes.allocatable(resource).compress(allowed).max())


def _shortfall(blocked: BlockerOnNodes, blocker: ResourceBlocker) -> int:
    """How much of the resource is missing on the node that is nearest to fitting over all resources."""
    evidence = blocked.on_nearest
    return blocker.requested - (evidence.free if isinstance(evidence, ResourceBlocker) else blocker.free)


def _never_advertised(blocked: BlockerOnNodes, resource: str) -> Iterator[Finding]:
    scope = "that it may use " if blocked.state.nodes.allocatable(resource).any() else ""
    message = f"no node {scope}advertises {resource}: it is absent, not used up"
    if alike := similar_resource(blocked.state, resource):
        yield note("RESOURCE_NEAR_MISS", f"{message}. Nodes have {alike[0]} ({alike[1]})")
        return
    absence = explain_absence(blocked.attempt, resource) if is_extended(resource) else None
    hint = ", so check its device plugin" if absence and not absence.reason else ""
    yield note("RESOURCE_NOT_ADVERTISED", f"{message}{hint}")
    if absence and absence.reason:
        yield note(absence.code, absence.reason)


def _origin(blocked: BlockerOnNodes, part: RequestPart) -> str:
    if part.origin is RequestOrigin.OVERHEAD:
        return f"the overhead of RuntimeClass {blocked.spec.runtime_class_name}"
    return str(part)


def _path(part: RequestPart, resource: str) -> str:
    match part.origin:
        case RequestOrigin.OVERHEAD:
            return f"spec.overhead[{resource}]"
        case RequestOrigin.POD:
            return f"spec.resources.requests[{resource}]"
    field = "containers" if part.origin is RequestOrigin.CONTAINER else "initContainers"
    return f"spec.{field}[{part.index}].resources.requests[{resource}]"


def _where_it_comes_from(blocked: BlockerOnNodes, blocker: ResourceBlocker) -> Iterator[Finding]:
    resource, parts = blocker.resource, blocker.parts
    if not parts:
        return
    part, template = parts[0], blocked.attempt.target.workload and blocked.attempt.target.template.spec
    written = {each.name: each.resources.requests for each in template.containers} if template else {}
    if part.origin is RequestOrigin.INIT_CONTAINER:
        message = (
            f"the {part.quantity} {resource} are for {part}. A pod counts as its largest init container when that "
            "exceeds the others' total, so shrinking those changes nothing"
        )
    elif part.equals_limit and not is_extended(resource) and resource not in written.get(part.container, ()):
        message = (
            f"{part} has a {resource} limit of {part.quantity}, and a request that is missing is copied from the limit"
        )
    elif len(parts) > 1:
        message = f"the request is the sum of {listed(f'{_origin(blocked, each)} ({each.quantity})' for each in parts)}"
    else:
        return
    yield note("REQUEST_ORIGIN", message, _path(part, resource), Severity.INFO)


def _renamed(old: str, new: str, template: PodTemplate) -> PodTemplate:
    def renamed(resources: Resources) -> Resources:
        return {new if name == old else name: quantity for name, quantity in resources.items()}

    def changed(container: Container) -> Container:
        resources = container.resources
        return replace(
            container, resources=ResourceRequirements(renamed(resources.requests), renamed(resources.limits))
        )

    return PodTemplate(template.labels, with_each_container(template.spec, changed))


def _unit_correction_edits(blocked: BlockerOnNodes, resource: str, part: RequestPart, meant: str) -> Iterator[Edit]:
    edit = Edit(
        action=f"correct {resource} {part.quantity} to {meant} in {_origin(blocked, part)}",
        risk=Risk.LOW if resource == "cpu" else Risk.MEDIUM,
        breadth=0.5,
    )
    if part.origin is not RequestOrigin.OVERHEAD:
        yield replace_fields(edit, change_template=NewRequests(resource, {part.container: meant}, limits_follow=True))
        return
    runtime_class = blocked.state.catalog.get(RuntimeClass, blocked.spec.runtime_class_name)
    overhead = blocked.spec.overhead | {resource: meant}

    def recreated(state: ClusterState, pod: Pod) -> tuple[ClusterState, Pod]:
        return state, replace(pod, spec=replace(pod.spec, overhead=overhead))

    yield replace_fields(
        edit,
        object_changes=(ObjectChange(runtime_class.key, lambda fact: replace(fact, overhead=overhead)),)
        if runtime_class
        else (),
        effect=recreated,
        by_hand=runtime_class is None,
        needs_new_pod=True,
        caution="A pod keeps the overhead that it was created with, so it has to be created again.",
    )


def _freeing_edits(blocked: BlockerOnNodes, blocker: ResourceBlocker) -> Iterator[Edit]:
    resource, missing = blocker.resource, _shortfall(blocked, blocker)
    purpose = "" if resource == "pods" else f" to free {describe_amount(resource, missing)} {resource}"
    users = list(resource_users(blocked.state, resource, blocked.node.name))
    chosen = []
    while missing > 0:
        # The smallest pod that is enough, of the least importance. Failing that, the largest.
        enough = [each for each in users if each[1] >= missing]
        enough.sort(key=lambda each: (each[0].deletion_time is None, each[0].priority, each[1]))
        movable = (each for each in (*enough, *users) if is_movable(blocked, each[0]) and not is_pinned(each[0]))
        if (user := next(movable, None)) is None:
            return
        users = [each for each in users if each is not user]
        chosen.append(user[0])
        missing -= user[1]
    yield from move_edits(blocked, chosen, purpose)


def _lower_request_edits(blocked: BlockerOnNodes, blocker: ResourceBlocker) -> Iterator[Edit]:
    resource, spec = blocker.resource, blocked.spec
    room = blocker.requested - _shortfall(blocked, blocker) - amount(resource, spec.overhead.get(resource, 0))
    share = room / blocker.requested
    if share < _LEAST_SHARE_KEPT:
        return
    change = lowered(spec, resource, room)
    if not all(amount(resource, size) for size in change.by_container.values()):
        return
    changes = listed(
        f"{f'container {name}' if name else 'the pod'} to {size}" for name, size in change.by_container.items()
    )
    yield Edit(
        action=f"lower the {resource} request of {changes}",
        topic=f"lower {resource}",
        # Too little cpu makes a program slow. Too little of anything else makes it fail.
        risk=Risk.MEDIUM if share >= (0.25 if resource == "cpu" else 0.75) else Risk.HIGH,
        # A DaemonSet would have less on every node for the sake of one, and only until another is as full.
        breadth=(4 if blocked.attempt.target.kind == "DaemonSet" else 2) - share,
        change_template=change,
        caution=f"Check that it can work with less {resource}.",
        weakens=True,
    )
