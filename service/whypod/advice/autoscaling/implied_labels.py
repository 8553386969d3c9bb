"""The labels that a pod needs on a new node although it does not select them: for its volumes and its requests."""

from collections.abc import Iterator

from whypod.advice.autoscaling.labels import allowed_values, named_values
from whypod.advice.autoscaling.pools import ScalablePool
from whypod.advice.autoscaling.shapes import SIZE_NAME_LABELS, most_cpu_of_size
from whypod.kube.nodes import ZONE_LABEL
from whypod.kube.selectors import Requirement
from whypod.placement.claims import pod_claims
from whypod.placement.filters import FilterInput

_CATEGORY_LABELS = ("karpenter.k8s.aws/instance-category", "eks.amazonaws.com/instance-category")
_CATEGORIES_WITH_NVIDIA_GPUS = ("g", "p", "gr")
_COMMON_SIZES = ("xlarge", *(f"{factor}xlarge" for factor in (2, 4, 8, 12, 16, 24, 48)))


def implied_requirements(filter_input: FilterInput, pool: ScalablePool) -> Iterator[Requirement]:
    """What Karpenter has to choose for the pod besides what the pod selects. Other pools choose nothing."""
    if pool.node_pool is None:
        return
    if zones := zones_of_volumes(filter_input):
        yield Requirement(ZONE_LABEL, "In", zones)
    for key in _CATEGORY_LABELS if filter_input.requests.get("nvidia.com/gpu") else ():
        with_gpus = Requirement(key, "In", _CATEGORIES_WITH_NVIDIA_GPUS)
        if not allowed_values(key, [*pool.requirements, with_gpus]):
            yield with_gpus

    def holds_the_pod(size: str | None) -> bool:
        most = most_cpu_of_size(size)
        return most is None or most > filter_input.requests.get("cpu", 0)

    for key in SIZE_NAME_LABELS:
        allowed = named_values(key, pool.requirements)
        if allowed and not any(map(holds_the_pod, allowed)) and (larger := tuple(filter(holds_the_pod, _COMMON_SIZES))):
            yield Requirement(key, "In", larger)


def zones_of_volumes(filter_input: FilterInput) -> tuple[str, ...]:
    """The zones from which the pod's first zonal volume can be reached. A regional disk has several."""
    for claim in pod_claims(filter_input)[0] if filter_input.spec.volumes else ():
        if volume := claim.volume:
            terms = volume.node_affinity.node_selector_terms if volume.node_affinity else ()
            named = [
                (each.key, *each.values) for term in terms for each in term.match_expressions if each.operator == "In"
            ]
            places = (values for key, *values in (*named, *volume.labels.items()) if key.endswith("/zone"))
            if zones := [zone for values in places for value in values for zone in value.split("__") if zone]:
                return tuple(dict.fromkeys(zones))
    return ()
