"""Merging matchLabelKeys and mismatchLabelKeys into the selectors beside them."""

from collections.abc import Sequence

from msgspec.structs import replace

from whypod.kube.base import Labels
from whypod.kube.cluster import Release
from whypod.kube.podspec import PodAffinity, PodAffinityTerm, PodSpec
from whypod.kube.selectors import LabelSelector, Operator, Requirement

_IN_AFFINITY_SINCE = Release(1, 31)
# Before that, the scheduler applied a spread constraint's keys itself.
_IN_SPREAD_SINCE = Release(1, 34)


def with_label_keys_merged(spec: PodSpec, labels: Labels, release: Release) -> PodSpec:
    if release >= _IN_AFFINITY_SINCE:
        affinity = replace(
            spec.affinity,
            pod_affinity=_merged_affinity(spec.affinity.pod_affinity, labels),
            pod_anti_affinity=_merged_affinity(spec.affinity.pod_anti_affinity, labels),
        )
        spec = replace(spec, affinity=affinity)
    if release >= _IN_SPREAD_SINCE:
        constraints = tuple(
            replace(each, label_selector=_narrowed(each.label_selector, each.match_label_keys, "In", labels))
            for each in spec.topology_spread_constraints
        )
        spec = replace(spec, topology_spread_constraints=constraints)
    return spec


def _merged_affinity(affinity: PodAffinity, labels: Labels) -> PodAffinity:
    return PodAffinity(
        required=tuple(_merged_term(term, labels) for term in affinity.required),
        preferred=tuple(
            replace(each, pod_affinity_term=_merged_term(each.pod_affinity_term, labels)) for each in affinity.preferred
        ),
    )


def _merged_term(term: PodAffinityTerm, labels: Labels) -> PodAffinityTerm:
    selector = _narrowed(term.label_selector, term.match_label_keys, "In", labels)
    return replace(term, label_selector=_narrowed(selector, term.mismatch_label_keys, "NotIn", labels))


def _narrowed(
    selector: LabelSelector | None, keys: Sequence[str], operator: Operator, labels: Labels
) -> LabelSelector | None:
    if selector is None:
        return None
    wanted = (Requirement(key, operator, (labels[key],)) for key in keys if key in labels)
    # A pod that was copied from a cluster has them already.
    added = tuple(requirement for requirement in wanted if requirement not in selector.match_expressions)
    return replace(selector, match_expressions=selector.match_expressions + added)
