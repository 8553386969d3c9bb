"""The scores for a node's own properties: PreferNoSchedule taints, preferred labels, and the images that it has."""

import numpy as np

from whypod.kube import releases
from whypod.kube.nodes import image_id
from whypod.placement.filters import FilterInput
from whypod.placement.state.columns import Mask, Numbers

_SMALLEST_THAT_COUNTS = 23 * 2**20
_LARGEST_PER_CONTAINER = 1000 * 2**20


def taint_toleration(filter_input: FilterInput, feasible: Mask) -> Numbers:
    """Score a node higher the fewer untolerated PreferNoSchedule taints it has."""
    lists, tolerated = filter_input.nodes.taint_lists, filter_input.nodes.tolerated(filter_input.spec.tolerations)
    counts = [sum(not t.is_hard and t not in tolerated for t in taints) for taints in lists.values]
    return 100 - share_of_highest(np.array(counts, np.int64)[lists.codes], feasible)


def node_affinity(filter_input: FilterInput, feasible: Mask) -> Numbers | None:
    preferred = filter_input.spec.affinity.node_affinity.preferred + filter_input.profile.added_affinity.preferred
    if not preferred:
        return None
    weights = np.zeros(len(filter_input.nodes), np.int64)
    for term in preferred:
        weights += term.weight * filter_input.nodes.matching_term(term.preference)
    return share_of_highest(weights, feasible)


def share_of_highest(values: Numbers, feasible: Mask) -> Numbers:
    return 100 * values // max(int(values[feasible].max()), 1)


def image_locality(filter_input: FilterInput, feasible: Mask) -> Numbers:
    """Score a node higher for each of the pod's images that it has, the more so the larger and commoner they are."""
    spec, node_count = filter_input.spec, len(filter_input.nodes)
    counts_init_containers = filter_input.release in releases.INIT_CONTAINER_IMAGES_SCORED
    containers = spec.containers + (spec.init_containers if counts_init_containers else ())
    images = [container.image for container in containers]
    if filter_input.release in releases.IMAGE_VOLUMES_SCORED:
        images += (volume.image.reference for volume in spec.volumes if volume.image)
    ids, sizes, node_rows = filter_input.nodes.images
    total = np.zeros(node_count, np.int64)
    for image in images:
        wanted = image_id(_with_tag(image))
        start, end = np.searchsorted(ids, wanted, "left"), np.searchsorted(ids, wanted, "right")
        total[node_rows[start:end]] += (sizes[start:end] * ((end - start) / node_count)).astype(np.int64)
    counted = images if filter_input.release in releases.IMAGE_VOLUMES_COUNTED else containers
    largest = _LARGEST_PER_CONTAINER * max(len(counted), 1)
    above_smallest: Numbers = np.clip(total, _SMALLEST_THAT_COUNTS, largest) - _SMALLEST_THAT_COUNTS
    return 100 * above_smallest // (largest - _SMALLEST_THAT_COUNTS)


def _with_tag(image: str) -> str:
    return image if image.rfind(":") > image.rfind("/") else f"{image}:latest"
