"""Lists a workload's next replicas for as long as their claims differ, and sorts them into a few groups.

A replica's volume is known beforehand if its claim was kept from a scale-down, or would bind a free volume at once.
Replicas that differ only in where such volumes are form one group, of which one is evaluated.
"""

import re
from collections.abc import Collection, Hashable, Iterator
from itertools import chain, count, islice, takewhile
from typing import NamedTuple

import msgspec
from msgspec.structs import replace

from whypod.core.deadlines import in_steps
from whypod.core.lazy import lazy
from whypod.kube.admission import admit_claim
from whypod.kube.replicas import Replica, next_replica
from whypod.kube.storage import NO_PROVISIONER, PersistentVolume, PersistentVolumeClaim, StorageClass
from whypod.kube.workloads import Workload, WorkloadKey
from whypod.placement.filters import FilterInput, Rejection, Rule
from whypod.placement.headroom.allowances import is_checked
from whypod.placement.hypothetical_volumes import waits_for_consumer, with_new_claims
from whypod.placement.replica_fit import replicas_of
from whypod.placement.rules.volume_binding import (
    BindingProblem,
    nodes_for_bound,
    suitable_volumes,
    volumes_by_claim,
    volumes_open_to,
)
from whypod.placement.rules.volume_zone import nodes_outside, zone_labels
from whypod.placement.state.cluster_state import ClusterState
from whypod.placement.state.columns import bits

# Others are not a StatefulSet's, such as a date, which no number of replicas would reach.
_ORDINAL = re.compile("0|[1-9][0-9]{0,4}")


class Upcoming(NamedTuple):
    """A replica that has yet to be created."""

    name: str
    group: Hashable
    volumes: dict[str, PersistentVolume]
    """Its volumes that are known beforehand, by the names of their claims."""

    def depends_on_volume(self, rejection: Rejection) -> bool:
        """Whether a rejection of this replica is only about where one of those volumes is."""
        claim, _, problem = rejection.cause.removeprefix("claim ").partition(": ")
        is_elsewhere = rejection.rule is Rule.VOLUME_ZONE or problem == BindingProblem.VOLUME_ELSEWHERE.value
        return is_elsewhere and claim in self.volumes


class UpcomingReplicas:
    """The replicas from `first` on, up to the one that all later ones are like."""

    def __init__(self, state: ClusterState, first: Replica, workload: Workload) -> None:
        self._state, self._first, self._workload = state, first, workload
        self._present, self._kept = pod_names(state, workload), with_kept_claims(state, workload)
        self._filter_input = FilterInput.of(state, first.pod)
        self._new_claims = [
            admit_claim(c, state.catalog) for c in next_replica(workload, first.pod.own_spec, ()).claims
        ]
        self._claim_name_parts = [(f"{volume}-", "") for volume in workload.claim_templates]
        self._claim_name_parts += [("", f"-{volume.name}") for volume in first.pod.spec.volumes if volume.ephemeral]
        self._reserved = volumes_by_claim(state) if self._new_claims else {}
        self._bound_at_once: set[str] = set()
        self._free = [self._free_volumes(claim) for claim in self._new_claims]
        self._nodes_by_place: dict[Hashable, int] = {}
        self.listed = list(self._listed())
        """The last of them has only new claims, whose volumes are not known."""

    def claim_names(self, pod_name: str) -> list[str]:
        """The names of the claims that a replica has to itself, in the order of `Replica.claims`."""
        return [before + pod_name + after for before, after in self._claim_name_parts]

    def created(self, some: list[Upcoming]) -> tuple[ClusterState, list[Replica]]:
        """These replicas, and a state that has their claims."""
        replicas, claims = [self._replica(each.name) for each in some], []
        own = {volume.name for each in some for volume in each.volumes.values()}
        for each, replica in zip(some, replicas, strict=True):
            for claim in replica.claims:
                volume = each.volumes.get(claim.name)
                claims.append(replace(claim, spec=replace(claim.spec, volume_name=volume.name)) if volume else claim)
        return with_new_claims(self._state, claims, self._bound_at_once - own), replicas

    def nodes_for(self, replica: Upcoming) -> int:
        """The nodes on which a replica can use its known volumes, as bits."""
        nodes = -1
        for claim, volume in replica.volumes.items():
            # The scheduler does not read the labels of an ephemeral claim's volume.
            has_labels = volume.labels and claim.endswith(f"-{replica.name}")
            nodes &= self._nodes_for_volume(volume, tuple(zone_labels(volume)) if has_labels else ())
        return nodes

    def _nodes_for_volume(self, volume: PersistentVolume, zones: tuple[tuple[str, tuple[str, ...]], ...]) -> int:
        state = self._state
        plugin = volume.disk and volume.disk.in_tree_plugin
        place = volume.node_affinity, zones, plugin and (plugin, *volume.labels.items())
        if (nodes := self._nodes_by_place.get(place)) is None:
            nodes = bits(nodes_for_bound(state, volume)) if is_checked(self._filter_input, Rule.VOLUME_BINDING) else -1
            for label, allowed in zones if zones and is_checked(self._filter_input, Rule.VOLUME_ZONE) else ():
                nodes &= ~bits(nodes_outside(state.nodes, label, allowed))
            self._nodes_by_place[place] = nodes
        return nodes

    def _names(self) -> Iterator[str]:
        first, names = self._first.pod.name, (f"{self._workload.name}-{ordinal}" for ordinal in count())
        return chain([first], (name for name in names if name != first and name not in self._present))

    def _replica(self, name: str) -> Replica:
        if name == self._first.pod.name:
            return self._first
        earlier = takewhile(name.__ne__, self._names())
        return next(islice(replicas_of(self._first.pod, self._workload, chain(self._present, earlier)), 1, None))

    def _listed(self) -> Iterator[Upcoming]:
        kept = self._kept.copy()
        for name in in_steps(self._names(), 50):
            group, volumes = list[Hashable](), {}
            for position, claim in enumerate(self.claim_names(name)):
                likeness, volume = self._likeness(claim, position)
                group.append(likeness)
                if volume:
                    volumes[claim] = volume
            yield Upcoming(name, tuple(group), volumes)
            if not kept and not any(group):
                return
            kept.discard(name)

    def _likeness(self, name: str, position: int) -> tuple[Hashable, PersistentVolume | None]:
        """What the rules read of a claim, or None if it is like any new one, and its volume if that is known."""
        catalog, new = self._state.catalog, self._new_claims[position]
        claim = catalog.get(PersistentVolumeClaim, name, new.namespace)
        reserved = self._reserved.get((new.namespace, name))
        if claim is None:
            own = [volume for _, volume in reserved or () if volume.phase != "Bound"]
            suitable = suitable_volumes(replace(new, name=name), own) if own else []
            if suitable and self._would_provision_on_node(new):
                return name, None  # The rules let it have a new volume on a node that does not reach the reserved one.
            if volume := own[suitable[0]] if suitable else next(self._free[position], None):
                self._bound_at_once.add(volume.name)
            return volume and ("bound at once", _driver(volume)), volume
        if "ReadWriteOncePod" in claim.spec.access_modes and name in self._claims_in_use:
            return name, None
        condition = claim.phase, claim.deleting, claim.owner_uid
        if claim.is_bound and (volume := catalog.get(PersistentVolume, claim.spec.volume_name)):
            return (condition, _driver(volume)), volume
        is_like_new = claim.spec == new.spec and waits_for_consumer(self._state, claim)
        if is_like_new and condition == ("Pending", False, "") and not (claim.selected_node or reserved):
            return None, None
        return (condition, msgspec.json.encode(claim.spec), claim.selected_node, name if reserved else ""), None

    def _would_provision_on_node(self, claim: PersistentVolumeClaim) -> bool:
        found = self._state.catalog.get(StorageClass, claim.spec.storage_class_name or "")
        return found is not None and found.waits_for_consumer and found.provisioner not in ("", NO_PROVISIONER)

    @lazy
    def _claims_in_use(self) -> set[str]:
        keys = [(self._workload.namespace, claim) for name in self._kept for claim in self.claim_names(name)]
        users = self._state.pods.select(lambda batch: [s for key in keys for s in batch.claim_users.get(key, ())])
        return {claim for pod, _ in users.located() for claim in pod.claim_names}

    def _free_volumes(self, claim: PersistentVolumeClaim) -> Iterator[PersistentVolume]:
        """Yield the volumes that new claims like this one would bind at once, in their order."""
        if not claim.spec.volume_name and not waits_for_consumer(self._state, claim):
            volumes = volumes_open_to(self._state, [])
            claim = replace(claim, spec=replace(claim.spec, storage_class_name=claim.spec.storage_class_name or ""))
            suitable = map(volumes.__getitem__, suitable_volumes(claim, volumes))
            yield from (each for each in suitable if each.name not in self._bound_at_once)


def _driver(volume: PersistentVolume) -> tuple[str, str] | None:
    return (volume.disk.driver, volume.disk.in_tree_plugin) if volume.disk else None


def pod_names(state: ClusterState, workload: Workload) -> set[str]:
    return {pod.name for pod in state.pods_of(WorkloadKey(workload.kind, workload.namespace, workload.name))}


def with_kept_claims(state: ClusterState, workload: Workload) -> set[str]:
    """The names of a StatefulSet's absent pods whose claims exist, as they do after it has been scaled down."""
    claims = _claim_names(state, workload.namespace)
    prefixes = [f"{volume}-{workload.name}-" for volume in workload.claim_templates]
    ordinals = (name.removeprefix(prefix) for prefix in prefixes for name in claims if name.startswith(prefix))
    names = {f"{workload.name}-{ordinal}" for ordinal in ordinals if _ORDINAL.fullmatch(ordinal)}
    return names and names - pod_names(state, workload)


def kept_templates(state: ClusterState, workload: Workload) -> Iterator[list[str]]:
    """Yield for each next replica the templates whose claims exist already, up to the last replica that has any."""
    claims, present = _claim_names(state, workload.namespace), pod_names(state, workload)
    last = max((int(name.rpartition("-")[2]) for name in with_kept_claims(state, workload)), default=-1)
    for ordinal in range(last + 1):
        if (name := f"{workload.name}-{ordinal}") not in present:
            yield [template for template in workload.claim_templates if f"{template}-{name}" in claims]


def _claim_names(state: ClusterState, namespace: str) -> Collection[str]:
    return (state.catalog.section(PersistentVolumeClaim.__name__) or {}).get(namespace, ())
