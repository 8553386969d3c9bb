"""The table of what differs between Kubernetes releases. Code asks `release in releases.SOMETHING`.

The entries after `NEWEST_RELEASE` follow the upstream source alone, and hold under the default feature gates.
"""

from dataclasses import dataclass

from whypod.kube.cluster import Release


@dataclass(frozen=True, slots=True)
class Releases:
    """A range of Kubernetes releases. None leaves that end open."""

    since: Release | None = None
    before: Release | None = None
    backports: tuple[Release, ...] = ()
    """The first patch release that belongs to it in each of the minor releases before `since`."""

    def __contains__(self, release: Release) -> bool:
        if self.since is not None and release < self.since:
            return any(release[:2] == first[:2] and release >= first for first in self.backports)
        return self.before is None or release < self.before

    def __and__(self, other: "Releases") -> "Releases":
        return Releases(
            max(filter(None, (self.since, other.since)), default=None),
            min(filter(None, (self.before, other.before)), default=None),
        )

    @property
    def first(self) -> Release:
        return self.since or Release(0, 0)

    @property
    def earlier(self) -> "Releases":
        """The releases before the first of these."""
        return Releases(before=self.since)

    @property
    def is_empty(self) -> bool:
        return self.since is not None and self.before is not None and self.since >= self.before

    def __str__(self) -> str:
        ends = [
            f"{word} {str(release).removesuffix('.0')}"
            for word, release in (("since", self.since), ("before", self.before))
            if release
        ]
        return " and ".join(ends) or "of any release"


def _since(minor: int, patch: int = 0, backports: tuple[tuple[int, int], ...] = ()) -> Releases:
    return Releases(Release(1, minor, patch), backports=tuple(Release(1, *each) for each in backports))


NEWEST_KNOWN = "1.37"
UNKNOWN = _since(38)
"""The releases whose source has not been read. They are evaluated like `NEWEST_KNOWN`, and the answer says so."""

# The API server's validation and admission

FIELD_NAMES_CHECKED = _since(25)
"""The API server can refuse unknown fields, and kubectl asks it to."""
SELECTOR_VALUES_CHECKED = _since(27)
LABEL_KEYS_MERGED_INTO_AFFINITY = _since(31)
NODE_SELECTOR_VALUES_CHECKED = _since(33)
PROC_MOUNT_KEPT = _since(33)
"""Earlier API servers reset the field before admission sees it."""
LABEL_KEYS_MERGED_INTO_SPREAD = _since(34)
"""Before that, the scheduler applied a spread constraint's `matchLabelKeys` itself."""
POD_LEVEL_RESOURCES = _since(34)
COMPARING_TOLERATIONS = _since(35)
"""The operators Gt and Lt exist, behind a feature gate. A pod that has one shows that the gate is on."""

# Filters

FILTERS_REORDERED = _since(20)
NODE_AFFINITY_NARROWS = _since(24)
"""A required node affinity that lists node names keeps the scheduler from looking at other nodes."""
LOCAL_VOLUMES_NARROW = _since(27) & _since(31).earlier
"""So does a bound volume whose node affinity lists host names."""
ABSENT_NODES_IGNORED = _since(29, 5, backports=((27, 14), (28, 10)))
"""It no longer ends the attempt if one of those names is not a node's."""
VOLUME_ATTACHMENTS_COUNTED = _since(32)
IN_TREE_VOLUME_LIMITS = _since(32).earlier
CONTAINER_RESIZE_COUNTED = _since(33)
"""A running container is charged what the kubelet has granted it, if that is more or its resize is infeasible."""
SIDECAR_PORTS_COUNTED = _since(34)
NAMESPACE_SELECTOR_TRIED_WITHOUT_LABELS = _since(34)
"""A bug, by which NotIn and DoesNotExist in the namespaceSelector of a pod's own affinity exclude nothing."""
NODE_DECLARED_FEATURES = _since(36)
"""A pod needs a node that declares the features which it uses. 1.35 has this behind a feature gate."""
POD_LEVEL_RESIZE_COUNTED = _since(36)
"""Pod-level requests are charged like a container's while they are being resized."""
RESIZE_COUNTED_BY_POD = _since(37)
"""A pod is charged the larger of its whole request and its whole grant, no longer container by container."""
CSI_DRIVERS_CAN_BE_REQUIRED = _since(36)
"""A CSIDriver has `preventPodSchedulingIfMissing`. Before 1.37 the API server keeps it only with a feature gate."""

# Dynamic resource allocation

DEVICE_ALLOCATION = _since(32)
"""Before that it was in alpha, and a driver's own controller could allocate."""
DEVICE_API_STABLE = _since(34)
"""Version v1 is served. The patches of fixes are written for it."""
DEVICE_POOLS_CHECKED_WHOLE = _since(35)
"""Incomplete and invalid pools are passed over. Before, the first were used, and the second ended the attempt."""
SHARED_DEVICES_USE_COUNTERS_ONCE = _since(35)
DISTINCT_ATTRIBUTES_COMPARED = _since(35)
"""Before that, by a bug, `distinctAttribute` only asked for different devices."""
EMPTY_DEVICE_PLUGINS_IGNORED = _since(35)
"""A DeviceClass provides an extended resource on a node that lists it as 0, and not only on one that lacks it."""
INIT_CONTAINERS_SHARE_DEVICES = _since(35)
"""For extended resources, an init container reuses the devices of the containers that run after it."""
CLASSES_HAVE_IMPLICIT_RESOURCES = _since(35)
"""A pod can request any class as deviceclass.resource.kubernetes.io/NAME."""
EXTENDED_RESOURCES_FROM_CLASSES = _since(36)
DEVICES_TRIED_IN_ORDER = _since(36)
"""The allocator no longer tries permutations, so one request cannot get two shares of the same device."""
BINDING_SLICES_TRIED_LAST = _since(36).earlier
"""Within a pool, the slices with binding conditions come last. In every release, so do the pools that have any."""
ALL_DEVICES_NEED_CAPACITY = _since(37)
"""`All` fails for a shared device with too little capacity left. Before, by a bug, it passed over that device."""
DISTINCT_VALUES_FORGOTTEN = _since(37).earlier
"""A bug: `distinctAttribute` remembers only the last device of each request."""
TAINT_RULES_NEED_SELECTOR = _since(37, 1)
"""A DeviceTaintRule without a selector taints no device. Before, by a bug, it kept all from being allocated."""
DEVICE_COUNTERS_LEAKED = _since(36, 3).earlier
"""A bug: the allocator does not give back the counters of a partition that it tries and refuses."""
ALL_DEVICES_MISREAD_IN_SUBREQUESTS = _since(36).earlier
"""A bug: after the first device of an `All` in `firstAvailable`, the allocator goes on with the first alternative."""

# Scores and preemption

INIT_CONTAINER_IMAGES_SCORED = _since(30)
VICTIMS_SORTED = _since(31, 3, backports=((29, 11), (30, 7)))
SIDECARS_SCORED = _since(32)
BEST_EFFORT_BALANCE_SKIPPED = _since(33)
SMALL_NODES_NOT_PREEMPTED = _since(34)
"""Preemption is not tried on a node that is smaller than the request."""
DEVICE_ALTERNATIVES_SCORED = _since(35)
"""DynamicResources prefers the nodes on which a claim gets an earlier alternative of its `firstAvailable`."""
CLASS_DEVICES_SCORED = _since(35)
"""The scores for resources count a node's devices for an extended resource that a DeviceClass provides."""
BALANCE_CHANGE_SCORED = _since(36)
"""NodeResourcesBalancedAllocation scores how the pod changes a node's balance, instead of the balance with it."""
IMAGE_VOLUMES_SCORED = _since(36)
IMAGE_VOLUMES_COUNTED = _since(37)
"""An image volume also raises the total size that earns the full score, as a container does."""
STORAGE_CAPACITY_SCORED = _since(37)
"""VolumeBinding prefers the nodes on which the pod's new volumes leave the most room."""

# The scheduler's message

TAINTS_NAMED = _since(18)
"""Also, a node's conditions are no longer reasons of their own."""
NODE_SELECTOR_CALLED_AFFINITY = _since(20)
AFFINITY_REWORDED = _since(21)
POD_AFFINITY_COUNTED_ONCE = _since(22)
"""Before that, a node was counted under a general reason as well as the particular one."""
TAINTS_REWORDED = _since(24)
PREEMPTION_REPORTED = _since(24)
ALL_FAILED_RULES_COUNTED = _since(24)
"""A bug, by which a node is counted under every rule that it fails, until `FIRST_FAILED_RULE_COUNTED_AGAIN`."""
SCHEDULING_GATES = _since(26)
PREFILTER_REASON_UNCOUNTED = _since(26)
FIRST_FAILED_RULE_COUNTED_AGAIN = _since(26, 1, backports=((24, 10), (25, 6)))
"""These patch releases were not run."""
NARROWED_NODES_COUNTED = _since(32)
VOLUME_AFFINITY_REWORDED = _since(33)
CLAIM_IN_USE_REWORDED = _since(34)
RESOURCE_CLAIMS_REPORTED = _since(34)
TAINTS_HIDDEN = _since(34, 3)
FEATURES_AND_DRIVERS_REPORTED = _since(35)
"""The reasons for a missing node feature and a missing CSI driver exist, at first behind feature gates."""
FEATURES_HIDDEN = _since(36)
"""The reason for a missing node feature no longer names it."""
DEVICE_TIMEOUT_ENDS_ATTEMPT = _since(36)
PREEMPTION_SUCCESS_REPORTED = _since(37)
