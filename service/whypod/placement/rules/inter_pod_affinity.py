"""InterPodAffinity: the pod's required affinity and anti-affinity must hold, and so must other pods' anti-affinity."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from enum import Enum
from functools import partial, reduce
from operator import and_

from whypod.kube.nodes import HOSTNAME_LABEL, ZONE_LABEL
from whypod.kube.podspec import PodAffinityTerm
from whypod.kube.selectors import LabelSelector, Requirement
from whypod.placement import reasons
from whypod.placement.affinity_terms import (
    IndexedTerm,
    TermKind,
    covers_namespace,
    depends_on_namespace_labels,
    pods_matching,
    term_matches,
    terms_selecting,
)
from whypod.placement.filters import (
    FilterInput,
    FilterResult,
    PodCounts,
    PodsInTheWay,
    Rejection,
    Rule,
    RuleSpec,
    first_row,
)
from whypod.placement.state.columns import Column, Indexes, Mask
from whypod.placement.state.pod_batch import PodBatch

_MOST_PODS_KEPT = 256
_RULE = Rule.INTER_POD_AFFINITY


class AffinityDirection(Enum):
    """Whose term fails, and of which kind. Each value is the scheduler's reason for it."""

    AFFINITY = reasons.POD_AFFINITY
    ANTI_AFFINITY = reasons.POD_ANTI_AFFINITY
    EXISTING_ANTI_AFFINITY = reasons.EXISTING_ANTI_AFFINITY


@dataclass(frozen=True, slots=True)
class PodAffinityBlocker:
    """A required inter-pod affinity or anti-affinity term fails on a node."""

    direction: AffinityDirection
    term: PodAffinityTerm
    index: int | None
    """The term's position in the pod's own spec, or None if it is another pod's."""
    domain: str | None
    """The node's value for the topology key, or None if it lacks that label."""
    pods: PodsInTheWay
    """The conflicting pods or, for affinity, the wanted pods, which are all somewhere else."""
    partly_matching: PodsInTheWay | None = None
    """The pods that match this affinity term, if there are some and no pod matches all the terms."""

    @property
    def message(self) -> str:
        key = self.term.topology_key
        selector = "no selector" if self.term.label_selector is None else str(self.term.label_selector) or "any labels"
        place = {HOSTNAME_LABEL: "a node", ZONE_LABEL: "a zone"}.get(key, f"a value of {key}")
        match self.direction:
            case AffinityDirection.ANTI_AFFINITY:
                return f"its anti-affinity against {selector} rules out sharing {place} with {self.pods}"
            case AffinityDirection.EXISTING_ANTI_AFFINITY:
                return f"the anti-affinity of {self.pods} rules out sharing {place} with pods that have {selector}"
        if self.domain is None:
            return f"the node has no label {key}, which its pod affinity needs"
        found = f"only elsewhere: {self.pods}" if self.pods.count else "none runs anywhere"
        if partly := self.partly_matching:
            found = f"{partly} {'has' if partly.count == 1 else 'have'} that, but not what its other terms ask for"
        return f"its pod affinity needs to share {place} with a pod that has {selector} ({found})"


def check(filter_input: FilterInput) -> Iterator[FilterResult]:
    affinity = filter_input.spec.affinity
    held = [
        each
        for layer in filter_input.pods_on_nodes.layers
        for each in terms_selecting(layer.batch, filter_input.pod)
        if each.kind is TermKind.REQUIRED_ANTI_AFFINITY
    ]
    terms = [*affinity.pod_affinity.required, *affinity.pod_anti_affinity.required, *(each.term for each in held)]
    if not terms:
        return
    selects_namespaces = any(map(depends_on_namespace_labels, terms))
    if selects_namespaces and (unknown := filter_input.unknown(["Namespace"], "Pod affinity", named=True)):
        yield from unknown
        return
    # Where only some pods could be listed, the one that it seeks may be among the others.
    if affinity.pod_affinity.required and _sought_pods_are_known(filter_input):
        yield from _affinity_rejections(filter_input, affinity.pod_affinity.required)
    for index, term in enumerate(affinity.pod_anti_affinity.required):
        conflicting = partial(_matched_by, filter_input, term)
        yield _anti_affinity_rejection(
            filter_input, AffinityDirection.ANTI_AFFINITY, term, index, conflicting(), conflicting
        )
    distinct = {_identity(each.term): each.term for each in held if _applies(filter_input, each)}
    against = [(term, _holders(filter_input, term)) for term in distinct.values()]
    # The scheduler decides whether to run this rule at all before it adds the nominated pods.
    in_force = (
        len(holders.actual.on(filter_input.nodes.labels[term.topology_key].present)) for term, holders in against
    )
    if affinity.pod_affinity.required or affinity.pod_anti_affinity.required or any(in_force):
        for term, holders in against:
            is_visible = len(holders.hypothetical.visible_only()) or len(holders.actual.visible_only())
            shown = term if is_visible else _as_it_applies(filter_input, term)
            again = partial(_holders, filter_input, term)
            yield _anti_affinity_rejection(
                filter_input, AffinityDirection.EXISTING_ANTI_AFFINITY, shown, None, holders, again
            )


def _matched_by(filter_input: FilterInput, term: PodAffinityTerm) -> PodCounts:
    return filter_input.count_pods(
        lambda pods: pods_matching(filter_input.state, pods, term, filter_input.pod.namespace)
    )


def _as_it_applies(filter_input: FilterInput, term: PodAffinityTerm) -> PodAffinityTerm:
    """Rewrite a hidden pod's term with only this pod's label values, since it may name that team's other workloads."""
    labels, wanted = filter_input.pod.labels, term.label_selector.requirements if term.label_selector else ()
    met = tuple(
        Requirement(each.key, "In", (labels[each.key],))
        if each.key in labels
        else Requirement(each.key, "DoesNotExist")
        for each in wanted
    )
    return PodAffinityTerm(topology_key=term.topology_key, label_selector=LabelSelector(match_expressions=met))


def _sought_pods_are_known(filter_input: FilterInput) -> bool:
    info, namespace = filter_input.state.info, filter_input.pod.namespace
    terms = filter_input.spec.affinity.pod_affinity.required
    if any(term.namespace_selector is not None or set(term.namespaces) - {namespace} for term in terms):
        return info.knows_all_pods
    return info.has_pods_of(namespace)


def _identity(term: PodAffinityTerm) -> tuple[str, str]:
    return term.topology_key, str(term.label_selector)


def _applies(filter_input: FilterInput, held: IndexedTerm) -> bool:
    return held.kind is TermKind.REQUIRED_ANTI_AFFINITY and covers_namespace(
        filter_input.state, held.term, held.namespace, filter_input.pod.namespace
    )


def _holders(filter_input: FilterInput, term: PodAffinityTerm) -> PodCounts:
    """Select the pods whose required anti-affinity has this term, and applies to the pod that is being placed."""

    def holding(batch: PodBatch) -> Indexes:
        held = terms_selecting(batch, filter_input.pod)
        alike = (each for each in held if each.term == term or _identity(each.term) == _identity(term))
        return batch.specs.rows_with(list({each.spec_code for each in alike if _applies(filter_input, each)}))

    return filter_input.count_pods(lambda pods: pods.select(holding))


def _anti_affinity_rejection(
    filter_input: FilterInput,
    direction: AffinityDirection,
    term: PodAffinityTerm,
    index: int | None,
    conflicting: PodCounts,
    find_again: Callable[[], PodCounts],
) -> Rejection:
    """Reject the nodes that share a domain with a conflicting pod.

    If they are many, the evidence finds those pods again, since rejections are cached and a term may match all pods.
    """
    column = filter_input.nodes.labels[term.topology_key]
    is_small = conflicting.hypothetical is conflicting.actual and len(conflicting.actual) <= _MOST_PODS_KEPT
    kept = conflicting if is_small else None

    def evidence(group: Mask) -> PodAffinityBlocker:
        pods = (kept or find_again()).seen_from(group, column.alike(group.nonzero()[0]))
        return PodAffinityBlocker(direction, term, index, column[first_row(group)], pods)

    cause = f"anti-affinity {index}" if index is not None else "repelled {} {}".format(*_identity(term))
    return Rejection(_RULE, cause, conflicting.occupied(column), direction.value, evidence, resolvable=True)


def _affinity_rejections(filter_input: FilterInput, terms: tuple[PodAffinityTerm, ...]) -> Iterator[Rejection]:
    state, pod = filter_input.state, filter_input.pod
    # A pod counts only if it matches all the terms.
    wanted = filter_input.count_pods(
        lambda pods: reduce(and_, (pods_matching(state, pods, t, pod.namespace) for t in terms))
    )
    columns = [filter_input.nodes.labels[term.topology_key] for term in terms]
    # The first pod of a set that wants to be together would otherwise wait for ever.
    is_first = filter_input.nodes.nowhere()
    if all(term_matches(state, term, pod.namespace, pod) for term in terms):
        with_any_key = reduce(lambda mask, column: mask | column.present, columns, is_first)
        is_first = (wanted.actual.per_node * with_any_key).sum() + wanted.change * with_any_key == 0
    for index, (term, column) in enumerate(zip(terms, columns, strict=True)):
        mask = ~column.present | ~(is_first | wanted.occupied(column))
        yield _affinity_rejection(filter_input, term, index, column, mask, wanted)


def _affinity_rejection(
    filter_input: FilterInput,
    term: PodAffinityTerm,
    index: int,
    column: Column[str | None],
    mask: Mask,
    wanted: PodCounts,
) -> Rejection:
    def evidence(group: Mask) -> PodAffinityBlocker:
        pods = PodsInTheWay.of(wanted.actual)
        has_other_terms = len(filter_input.spec.affinity.pod_affinity.required) > 1
        alone = _matched_by(filter_input, term).actual if has_other_terms and not pods.count else None
        partly = PodsInTheWay.of(alone) if alone else None
        return PodAffinityBlocker(AffinityDirection.AFFINITY, term, index, column[first_row(group)], pods, partly)

    return Rejection(
        _RULE, f"affinity {index}", mask, AffinityDirection.AFFINITY.value, evidence, selects_nodes=not mask.all()
    )


SPEC = RuleSpec(
    title="Other pods",
    cause_code="POD_ANTI_AFFINITY",
    check=check,
    kubelet_check=None,
    applies_to=lambda spec, release: spec.affinity.pod_affinity.required or spec.affinity.pod_anti_affinity.required,
    helped_by_new_node=True,
)
