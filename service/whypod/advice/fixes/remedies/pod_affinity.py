"""Findings and edits for a pod that inter-pod affinity or anti-affinity blocks."""

from collections.abc import Callable, Iterator
from functools import partial

from msgspec.structs import replace

from whypod.advice.findings.finding import Finding, Severity
from whypod.advice.fixes.edit import Edit, PodTemplate, Risk, replaced
from whypod.advice.fixes.remedies.blocker_on_nodes import BlockerOnNodes, note
from whypod.advice.fixes.remedies.registry import edits_for, notes_for
from whypod.advice.fixes.remedies.room import move_holder_edits
from whypod.advice.fixes.remedies.spread import similar_topology_key
from whypod.advice.text.lookalikes import lookalike
from whypod.advice.text.names import name_pods
from whypod.advice.text.phrases import listed
from whypod.core.caches import cached
from whypod.kube.admission.label_keys import unmerged_term
from whypod.kube.pods import Pod
from whypod.kube.podspec import REQUIRED, PodAffinity, PodAffinityTerm, WeightedPodAffinityTerm
from whypod.kube.selectors import LabelSelector, Requirement
from whypod.kube.workloads import WorkloadKey
from whypod.placement.affinity_terms import term_matches
from whypod.placement.rules.inter_pod_affinity import AffinityDirection, PodAffinityBlocker
from whypod.placement.state.cluster_state import ClusterState
from whypod.placement.visible_pods import placed_pods, unbound_workloads

_TermChange = Callable[[PodAffinityTerm], PodAffinityTerm]
_MOST_PODS_COMPARED = 2000


@notes_for(PodAffinityBlocker)
def notes(blocked: BlockerOnNodes, blocker: PodAffinityBlocker) -> Iterator[Finding]:
    if blocker.direction is AffinityDirection.AFFINITY:
        path = f"spec.affinity.podAffinity.{REQUIRED}[{blocker.index}]"
        for code, message, _, _ in _near_misses(blocked, blocker):
            yield note(code, message, path)
        if blocker.partly_matching:
            message = "one pod must match all its required affinity terms: a different pod for each is not enough"
            yield note("AFFINITY_TERMS_NEED_ONE_POD", message, path)
        elif not blocker.pods.count and (awaited := _waiting_match(blocked, blocked.review.workload_key)):
            yield note("AFFINITY_TO_WAITING_POD", f"{awaited.full_name} would match, but has no node itself", path)
    elif blocker.direction is AffinityDirection.EXISTING_ANTI_AFFINITY and not _are_siblings(blocked, blocker):
        keys = {each.key for each in _requirements(blocker.term)}
        labels = listed(f"{key}={value}" for key, value in blocked.pod.labels.items() if key in keys)
        because = f"it applies because this pod has the label {labels}" if labels else "it applies to this pod's labels"
        message = f"the rule is theirs and not in this pod's spec: {because}"
        yield note("REPELLED_BY_OTHERS", message, None, Severity.INFO)


@edits_for(PodAffinityBlocker)
def edits(blocked: BlockerOnNodes, blocker: PodAffinityBlocker) -> Iterator[Edit]:
    if blocker.direction is not AffinityDirection.AFFINITY:
        yield from move_holder_edits(blocked)
    if blocker.direction is AffinityDirection.EXISTING_ANTI_AFFINITY:
        yield from _relabel_edits(blocked, blocker)
        yield from _sibling_edits(blocked, blocker)
        return
    attracts = blocker.direction is AffinityDirection.AFFINITY
    change = partial(_changed, "pod_affinity" if attracts else "pod_anti_affinity", blocker.term)
    if attracts:
        for _, _, action, correct in _near_misses(blocked, blocker):
            yield Edit(action=action, risk=Risk.LOW, change_template=partial(change, correct))
    selector = blocker.term.label_selector
    whom = "no pods" if selector is None else str(selector) or "all pods"
    what = f"{'affinity to' if attracts else 'anti-affinity against'} {whom}"
    yield Edit(
        action=f"make its {what} over {blocker.term.topology_key} preferred instead of required",
        risk=Risk.MEDIUM,
        breadth=1.5,
        weakens=True,
        change_template=partial(change, None),
        caution="It may then run far from those pods." if attracts else "They may then fail together.",
    )


def supply_action(blocked: BlockerOnNodes, blocker: PodAffinityBlocker) -> str | None:
    """Say which pod has to run first. None if a near miss is the likelier cause, or no pod can match all the terms."""
    if awaited := _waiting_match(blocked, blocked.review.workload_key):
        return f"first get {awaited.full_name} running: ask why that pod waits"
    terms = blocked.spec.affinity.pod_affinity.required
    if blocker.partly_matching or any(_near_misses(blocked, blocker)) or not all(t.label_selector for t in terms):
        return None
    wanted = tuple(dict.fromkeys(each for term in terms for each in _requirements(term)))
    if len(terms) > 1 and len({each.key for each in wanted}) < len(wanted):
        return None
    return f"first get a pod with {LabelSelector(match_expressions=wanted)} running"


@cached(on=lambda blocked: blocked.attempt.evaluation)
def _waiting_match(blocked: BlockerOnNodes, own: WorkloadKey) -> Pod | None:
    """A pod of another workload that matches all the required affinity terms, and waits for a node too."""
    state, terms = blocked.state, blocked.spec.affinity.pod_affinity.required
    others = (pods[0] for key, pods in unbound_workloads(blocked.review.state) if key != own)
    return next((pod for pod in others if all(term_matches(state, t, blocked.pod.namespace, pod) for t in terms)), None)


def _requirements(term: PodAffinityTerm) -> tuple[Requirement, ...]:
    return term.label_selector.requirements if term.label_selector else ()


def _are_siblings(blocked: BlockerOnNodes, blocker: PodAffinityBlocker) -> bool:
    pods = blocker.pods.pods
    own = blocked.review.workload_key
    return not blocker.pods.hidden and all(blocked.state.workload_of(pod) == own for pod in pods)


def _near_misses(blocked: BlockerOnNodes, blocker: PodAffinityBlocker) -> Iterator[tuple[str, str, str, _TermChange]]:
    """The term's near misses, each as a finding's code and message, and the action and change that correct it."""
    term, state, namespace = blocker.term, blocked.state, blocked.pod.namespace
    if alike := similar_topology_key(blocked, term.topology_key):
        message = f"no node has that label, but they have {alike[0]} ({alike[1]})"
        action = f"correct the topologyKey of its pod affinity to {alike[0]}"
        yield "TOPOLOGY_KEY_NEAR_MISS", message, action, partial(replace, topology_key=alike[0])
    selector = term.label_selector
    if blocker.pods.count or blocker.partly_matching or selector is None:
        return
    covered = term.namespaces or (namespace,)
    elsewhere = [pod for pod in placed_pods(state, selector, None, 50) if pod.namespace not in covered]
    if elsewhere and term.namespace_selector is None:
        other = elsewhere[0].namespace
        message = f"{elsewhere[0].full_name} would match, but the term looks only in namespace {listed(covered)}"
        action = f"let its pod affinity look in namespace {other} too"
        yield "AFFINITY_OTHER_NAMESPACE", message, action, partial(replace, namespaces=(*covered, other))
        return
    in_use = _label_values(state, covered)
    for key, value in selector.match_labels.items():
        values = in_use.get(key, set())
        if value not in values and (alike := lookalike(value, values)):
            message = f"pods have the label {key}={alike[0]}, not {value} ({alike[1]})"
            action = f"correct {key}={value} to {key}={alike[0]} in its pod affinity"
            yield "SELECTOR_NEAR_MISS", message, action, partial(_with_label, key, alike[0])


@cached(size=32)
def _label_values(state: ClusterState, namespaces: tuple[str, ...]) -> dict[str, set[str]]:
    """The values of each label, on a sample of the pods in these namespaces."""
    values: dict[str, set[str]] = {}
    pods = placed_pods(state, LabelSelector(), namespaces, _MOST_PODS_COMPARED)
    # Replicas share one object for their labels.
    for labels in {id(pod.labels): pod.labels for pod in pods}.values():
        for key, value in labels.items():
            values.setdefault(key, set()).add(value)
    return values


def _with_label(key: str, value: str, term: PodAffinityTerm) -> PodAffinityTerm:
    selector = term.label_selector
    changed = selector and replace(selector, match_labels=selector.match_labels | {key: value})
    return replace(term, label_selector=changed)


def _changed(field: str, term: PodAffinityTerm, change: _TermChange | None, template: PodTemplate) -> PodTemplate:
    """Apply a change to a required term or, if there is no change, make the term preferred."""
    affinity: PodAffinity = getattr(template.spec.affinity, field)
    old = next((each for each in affinity.required if unmerged_term(each) == unmerged_term(term)), None)
    if old is None:
        return template
    if change:
        affinity = replace(affinity, required=replaced(affinity.required, old, change(old)))
    else:
        preferred = (*affinity.preferred, WeightedPodAffinityTerm(100, old))
        affinity = PodAffinity(replaced(affinity.required, old), preferred)
    return template.with_affinity(**{field: affinity})


def _sibling_edits(blocked: BlockerOnNodes, blocker: PodAffinityBlocker) -> Iterator[Edit]:
    """An edit that recreates a StatefulSet's own pods, which keep a rule that its template no longer requires.

    Its update would wait for the new pod first. A Deployment's gets past that with a higher `maxUnavailable`.
    """
    if blocked.attempt.target.kind != "StatefulSet" or blocked.review.from_manifest:
        return
    holders, key = blocked.on_nearest, blocked.review.workload_key
    assert isinstance(holders, PodAffinityBlocker)
    siblings = [pod for pod in holders.pods.pods if blocked.state.workload_of(pod) == key]
    if not siblings or len(siblings) < holders.pods.count:
        return
    relaxed = partial(_changed, "pod_anti_affinity", blocker.term, None)

    def recreated(state: ClusterState, pod: Pod) -> tuple[ClusterState, Pod]:
        renewed = (replace(each, spec=relaxed(PodTemplate(each.labels, each.spec)).spec) for each in siblings)
        return state.changed(renewed), pod

    yield Edit(
        action=f"then delete {name_pods(siblings)}, whose copy of that rule would still keep the new pod out",
        topic="recreate its pods",
        risk=Risk.MEDIUM,
        effect=recreated,
        by_hand=True,
        needs_new_revision=True,
        weakens=True,
    )


def _relabel_edits(blocked: BlockerOnNodes, blocker: PodAffinityBlocker) -> Iterator[Edit]:
    """Edits that stop the pod matching other pods' anti-affinity, by a label that its workload does not select."""
    caution = "That gets round a rule that the other pods' owners set, and Services or policies may go by the label."
    for requirement in _requirements(blocker.term):
        key = requirement.key
        if blocked.attempt.target.selects_by(key):
            continue
        value = None if requirement.operator in ("In", "Exists") else next(iter(requirement.values), "true")
        action = f"remove its label {key}" if value is None else f"give it the label {key}={value}"
        change_template = partial(_relabelled, key, value)
        risk = Risk.MEDIUM if value is None else Risk.HIGH
        yield Edit(action=action, risk=risk, change_template=change_template, caution=caution, weakens=True)


def _relabelled(key: str, value: str | None, template: PodTemplate) -> PodTemplate:
    others = {name: text for name, text in template.labels.items() if name != key}
    return PodTemplate(others if value is None else others | {key: value}, template.spec)
