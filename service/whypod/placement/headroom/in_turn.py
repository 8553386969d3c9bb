"""Places the replicas whose claims differ, or whose choice of volumes or devices matters, one after another."""

from collections.abc import Hashable
from itertools import chain, filterfalse
from typing import NamedTuple

import numpy as np

from whypod.core.deadlines import in_steps
from whypod.core.grouping import grouped
from whypod.kube.replicas import Replica
from whypod.kube.workloads import Workload
from whypod.placement.evaluation import Evaluation, evaluate
from whypod.placement.filters import Rule
from whypod.placement.headroom.allowances import UNLIMITED, Allowance, NotCountableError, allowances, lasting_rejections
from whypod.placement.headroom.placer import Placer, Remainder
from whypod.placement.headroom.upcoming import Upcoming, UpcomingReplicas
from whypod.placement.state.cluster_state import ClusterState
from whypod.placement.state.columns import Mask, bits, has_any

_MOST_GROUPS = 20


class PlacedInTurn(NamedTuple):
    """The nodes of some replicas, and what is left for the next one."""

    rows: list[int]
    evaluation: Evaluation
    """That of the next replica, in a state without the placed ones."""
    allowances: list[Allowance]
    can_fill: bool
    """Whether the allowances say how many of the remaining replicas fit, and not only whether the next one does."""


class _Group(NamedTuple):
    """Replicas that differ only in where their volumes are, with the evaluation of one of them."""

    example: Upcoming
    evaluation: Evaluation
    allowances: list[Allowance]
    """Those that another group has too are the same objects."""
    rows: list[int]
    """The nodes of those that have been placed."""

    @property
    def usable(self) -> Mask:
        """The nodes that may take one of them whose volumes are there."""
        lasting = lasting_rejections(self.evaluation, self.allowances)
        return ~self.evaluation.blocked_by(filterfalse(self.example.depends_on_volume, lasting))


def place_in_turn(state: ClusterState, first: Replica, workload: Workload, nodes: Mask, steps: int) -> PlacedInTurn:
    """Place replicas on these nodes until one finds none, or the rest can be counted. Raises `NotCountableError`.

    Replicas that take from a supply are placed up to `steps` in all.
    """
    upcoming = UpcomingReplicas(state, first, workload)
    groups, (*differing, following) = _groups(upcoming), upcoming.listed
    can_fill = not any(each.supply for each in groups[following.group].allowances)
    replicas = [*differing, *[following] * (0 if can_fill else steps - len(differing))]
    rows = _place(upcoming, groups, replicas, nodes) if replicas else []
    if len(rows) < len(replicas):
        following, can_fill = replicas[len(rows)], False
    example, evaluation, found, _ = groups[following.group]
    if following is not example:
        state, [replica] = upcoming.created([following])
        evaluation = evaluate(state, replica.pod)

    def what_is_left(allowance: Allowance) -> Allowance:
        taking = [row for group in groups.values() if allowance in group.allowances for row in group.rows]
        return allowance.after(np.bincount(np.array(taking, np.intp), minlength=len(nodes)))

    return PlacedInTurn(rows, evaluation, list(map(what_is_left, found)) if replicas else found, can_fill)


def _place(
    upcoming: UpcomingReplicas, groups: dict[Hashable, _Group], replicas: list[Upcoming], nodes: Mask
) -> list[int]:
    """Return the rows of the replicas' nodes, up to the first replica that finds none."""
    every = {each for group in groups.values() for each in group.allowances}
    remainders = {each: Remainder(each) for each in every if not each.supply}
    usable = {key: bits(group.usable) for key, group in groups.items()}
    taken_from = {
        key: (
            [remainders[e] for e in group.allowances if not e.supply],
            [e.supply for e in group.allowances if e.supply],
        )
        for key, group in groups.items()
    }
    placer, allowed, rows, key = Placer(len(nodes)), bits(nodes), list[int](), upcoming.listed[-1].group
    for replica in in_steps(replicas, 100):
        candidates = allowed & usable[replica.group] & upcoming.nodes_for(replica)
        if (row := placer.place(candidates, *taken_from[replica.group])) is None:
            key = replica.group
            break
        rows.append(row)
        groups[replica.group].rows.append(row)
    # A supply closes a node only once it is asked about it, so it is asked for the next replica too.
    placer.choose(usable[key], *taken_from[key])
    return rows


def _groups(upcoming: UpcomingReplicas) -> dict[Hashable, _Group]:
    examples = list({each.group: each for each in upcoming.listed}.values())
    if len(examples) > _MOST_GROUPS:
        raise NotCountableError
    state, replicas = upcoming.created(examples)
    groups, by_cause = {}, dict[Hashable, list[Allowance]]()
    for example, replica in zip(examples, replicas, strict=True):
        evaluation = evaluate(state, replica.pod)
        found = _shared(allowances(evaluation, upcoming.claim_names(example.name)), by_cause)
        groups[example.group] = _Group(example, evaluation, found, [])
    for limit in chain.from_iterable(by_cause.values()):
        if limit.rule is Rule.NODE_VOLUME_LIMITS and not _is_limit_countable(limit, upcoming.listed[:-1], groups):
            raise NotCountableError
    return groups


def _shared(own: list[Allowance], by_cause: dict[Hashable, list[Allowance]]) -> list[Allowance]:
    """One group's allowances, of which those that an earlier group has too are replaced with that group's."""
    shared = []
    for cause, alike in grouped(own, lambda each: (each.rule, each.cause, each.message)).items():
        known = by_cause.setdefault(cause, alike)
        # Groups that take different amounts of one thing have no common unit to count it in.
        if known is not alike and not (len(known) == len(alike) and all(map(_is_same, known, alike))):
            raise NotCountableError
        shared += known
    return shared


def _is_same(one: Allowance, other: Allowance) -> bool:
    has_volumes_to_choose = one.rule is Rule.VOLUME_BINDING and (one.supply or other.supply)
    return not has_volumes_to_choose and np.array_equal(one.left, other.left)


def _is_limit_countable(limit: Allowance, replicas: list[Upcoming], groups: dict[Hashable, _Group]) -> bool:
    """Whether these replicas take from a driver's limit what their groups' evaluations say.

    They do not if pods share a disk, or if a replica gets a free volume, whose driver is known only afterwards.
    """
    if not has_any(limit.left < UNLIMITED):
        return True
    disks = (volume.disk for each in replicas for volume in each.volumes.values())
    ids = [disk.handle for disk in disks if disk and disk.driver == limit.cause]
    found = (each for key in {replica.group for replica in replicas} for each in groups[key].allowances)
    gets_free_volume = any(each.rule is Rule.VOLUME_BINDING and not each.cause for each in found)
    return not gets_free_volume and len(set(ids).difference(limit.disks_in_use)) == len(ids)
