"""Findings and edits for a ResourceClaim or a template that has a problem of its own."""

from collections.abc import Callable, Iterator
from functools import partial

from msgspec.structs import replace

from whypod.advice.findings.finding import Finding
from whypod.advice.fixes.edit import Edit, ObjectChange, PodTemplate, Risk, replaced
from whypod.advice.fixes.remedies.blocker_on_nodes import BlockerOnNodes, note
from whypod.advice.fixes.remedies.device_selectors import misspelling
from whypod.advice.fixes.remedies.registry import edits_for, notes_for
from whypod.advice.text.phrases import listed
from whypod.kube import releases
from whypod.kube.base import Fact
from whypod.kube.devices import DeviceClaim, DeviceClass, ExactRequest, ResourceClaim, ResourceClaimTemplate
from whypod.kube.nodes import HOSTNAME_LABEL
from whypod.kube.pods import Pod
from whypod.kube.podspec import Container
from whypod.placement.devices.blockers import DeviceClaimBlocker
from whypod.placement.devices.claims import DeviceClaimProblem, PodDeviceClaim, extended_resources
from whypod.placement.devices.demands import with_claims_renewed
from whypod.placement.state.cluster_state import ClusterState


def claim_edits(
    blocked: BlockerOnNodes,
    claim: PodDeviceClaim,
    action: str,
    change: Callable[[DeviceClaim], DeviceClaim],
    risk: Risk,
    *,
    weakens: bool = False,
    caution: str = "",
) -> Iterator[Edit]:
    """An edit that changes what a claim asks for, in its template if it has one. Either must be created anew."""
    catalog, namespace = blocked.state.catalog, blocked.pod.namespace
    source = catalog.get(ResourceClaimTemplate, claim.template_name, namespace) if claim.template_name else claim.claim
    if source is None or change(source.spec) == source.spec:
        return
    cautions = [caution]
    if not source.is_hypothetical:
        cautions.append(f"A {source.kind} cannot be changed, so the command replaces it.")
    if claim.template_name and (others := _other_users(blocked, claim.template_name)):
        cautions.append(f"The new pods of {listed(others)} get the change too.")
    yield Edit(
        action=f"in {claim}, {action}",
        topic=f"change {claim}",
        risk=risk,
        object_changes=(ObjectChange(source.key, lambda old: replace(old, spec=change(old.spec))),),
        effect=with_claims_renewed if claim.template_name else None,
        needs_new_pod=bool(claim.template_name and claim.claim),
        by_hand=blocked.state.release not in releases.DEVICE_API_STABLE,
        weakens=weakens,
        caution=" ".join(filter(None, cautions)),
    )


def each_request(change: Callable[[ExactRequest], ExactRequest], spec: DeviceClaim) -> DeviceClaim:
    """Change every `exactly` and every alternative of a claim."""
    requests = (
        replace(
            each,
            exactly=each.exactly and change(each.exactly),
            first_available=tuple(map(change, each.first_available)),
        )
        for each in spec.requests
    )
    return replace(spec, requests=tuple(requests))


def _other_users(blocked: BlockerOnNodes, template_name: str) -> list[str]:
    own = blocked.review.workload_key
    return [
        f"{each.kind} {each.name}"
        for each in blocked.state.top_workloads()
        if each.namespace == own.namespace and (each.kind, each.name) != (own.kind, own.name) and each.template
        if any(claim.resource_claim_template_name == template_name for claim in each.template.resource_claims)
    ]


def _what_is_missing(blocker: DeviceClaimBlocker) -> tuple[type[Fact], str] | None:
    if blocker.problem is DeviceClaimProblem.TEMPLATE_MISSING:
        return ResourceClaimTemplate, blocker.claim.template_name
    if blocker.problem is DeviceClaimProblem.MISSING:
        return ResourceClaim, blocker.claim.name
    return (DeviceClass, blocker.missing_class) if blocker.missing_class else None


def _meant(blocked: BlockerOnNodes, kind: type[Fact], name: str) -> tuple[str, str] | None:
    namespace = "" if kind is DeviceClass else blocked.pod.namespace
    return misspelling(name, (each.name for each in blocked.state.catalog.all(kind, namespace)))


@notes_for(DeviceClaimBlocker)
def notes(blocked: BlockerOnNodes, blocker: DeviceClaimBlocker) -> Iterator[Finding]:
    if (missing := _what_is_missing(blocker)) is None:
        return
    (kind, name), catalog = missing, blocked.state.catalog
    other_kind = ResourceClaim if kind is ResourceClaimTemplate else ResourceClaimTemplate
    elsewhere = [each.namespace for each in blocked.state.visible.seen(catalog.all(kind)) if each.name == name]
    if found := _meant(blocked, kind, name):
        yield note("DEVICE_NEAR_MISS", f"There is a {kind.__name__} {found[0]} ({found[1]}).")
    elif kind is DeviceClass:
        classes = listed(sorted(each.name for each in catalog.all(DeviceClass)), 5)
        yield note("DEVICE_CLASSES", f"The cluster has {classes or 'no DeviceClass'}. A driver brings its own.")
    elif catalog.get(other_kind, name, blocked.pod.namespace):
        yield note("DEVICE_NEAR_MISS", f"{name} is a {other_kind.__name__}, and the pod names it as a {kind.__name__}.")
    elif elsewhere:
        yield note("DEVICE_NEAR_MISS", f"It exists in {listed(elsewhere)}, but must be in the pod's own namespace.")


@edits_for(DeviceClaimBlocker)
def edits(blocked: BlockerOnNodes, blocker: DeviceClaimBlocker) -> Iterator[Edit]:
    claim = blocker.claim
    if missing := _what_is_missing(blocker):
        yield from _missing_edits(blocked, claim, *missing)
    elif charge := blocker.charge:
        waiting = sum(not each.generated_claims for each in blocked.review.waiting_replicas) or 1
        limit = str(charge.needed_for(waiting) // 1000)
        yield Edit(
            action=f"raise {charge.entry} in ResourceQuota {charge.quota.name} to {limit}",
            risk=Risk.MEDIUM,
            object_changes=(
                ObjectChange(charge.quota.key, lambda old: replace(old, hard=old.hard | {charge.entry: limit})),
            ),
            caution="The quota is somebody's decision, so ask its owner.",
        )
    elif blocker.problem is DeviceClaimProblem.NOT_ALLOCATED and (
        node := blocked.state.nodes.find(blocked.spec.node_name)
    ):
        label = {HOSTNAME_LABEL: node.labels.get(HOSTNAME_LABEL, node.name)}
        yield Edit(
            action=f"select {node.name} with a nodeSelector instead of nodeName",
            risk=Risk.LOW,
            change_template=lambda old: old.with_spec(node_name="", node_selector=old.spec.node_selector | label),
        )
    elif blocker.problem is DeviceClaimProblem.ELSEWHERE or blocker.problem is DeviceClaimProblem.FULL:
        return
    elif blocker.problem is DeviceClaimProblem.BINDING_FAILED:
        action = f"repair that device, or stop the other pods that use {claim}, so that it is allocated again"
        yield served_by_hand(claim, action)
    elif claim.template_name:
        action = "create the pod again, so that it gets a new claim"
        yield Edit(action=action, risk=Risk.LOW, needs_new_pod=True, effect=with_claims_renewed)
    else:
        action = f"create {claim} again once it is gone"
        yield Edit(action=action, risk=Risk.MEDIUM, by_hand=True, effect=partial(_as_if_served, claim))


def _missing_edits(blocked: BlockerOnNodes, claim: PodDeviceClaim, kind: type[Fact], name: str) -> Iterator[Edit]:
    found, reference = _meant(blocked, kind, name), claim.reference
    assert reference

    def renamed(request: ExactRequest) -> ExactRequest:
        return replace(request, device_class_name=found[0]) if found and request.device_class_name == name else request

    def naming(claim_name: str, template_name: str, template: PodTemplate) -> PodTemplate:
        new = replace(reference, resource_claim_name=claim_name, resource_claim_template_name=template_name)
        return template.with_spec(resource_claims=replaced(template.spec.resource_claims, reference, new))

    other_kind = ResourceClaim if kind is ResourceClaimTemplate else ResourceClaimTemplate
    if kind is not DeviceClass and not found and blocked.state.catalog.get(other_kind, name, blocked.pod.namespace):
        kind, found = other_kind, (name, "")
    if found is None:
        action = (
            f"install the driver that brings DeviceClass {name}"
            if kind is DeviceClass
            else f"create {kind.__name__} {name}"
        )
        yield Edit(action=action, risk=Risk.MEDIUM, by_hand=True, effect=partial(_as_if_served, claim))
    elif kind is DeviceClass:
        yield from claim_edits(blocked, claim, f"ask for class {found[0]}", partial(each_request, renamed), Risk.LOW)
    else:
        names = (found[0], "") if kind is ResourceClaim else ("", found[0])
        yield Edit(
            action=f"name the {kind.__name__} {found[0]}", risk=Risk.LOW, change_template=partial(naming, *names)
        )


def _as_if_served(claim: PodDeviceClaim, state: ClusterState, pod: Pod) -> tuple[ClusterState, Pod]:
    """The effect of advice that provides for a claim, so that the search sees what else is in the way."""
    spec = pod.spec
    if claim.reference:
        return state, replace(pod, spec=replace(spec, resource_claims=replaced(spec.resource_claims, claim.reference)))
    served = extended_resources(state, spec)

    def without_served(container: Container) -> Container:
        requests = {name: amount for name, amount in container.resources.requests.items() if name not in served}
        return replace(container, resources=replace(container.resources, requests=requests))

    main, init = (tuple(map(without_served, each)) for each in (spec.containers, spec.init_containers))
    return state, replace(pod, spec=replace(spec, containers=main, init_containers=init))


def served_by_hand(claim: PodDeviceClaim, action: str, topic: str = "") -> Edit:
    """Advice that brings devices for a claim which whypod cannot picture, and so takes to be the right ones."""
    effect = partial(_as_if_served, claim)
    return Edit(action=action, risk=Risk.MEDIUM, breadth=2.5, by_hand=True, effect=effect, topic=topic)
