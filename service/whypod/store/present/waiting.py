"""What waits in one cluster at one moment: its pending pods, and the stages in which its workloads are held."""

from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import msgspec
import sqlalchemy as sa

from whypod.core.lazy import lazy
from whypod.core.time import Millis
from whypod.history.pending import PendingFilter
from whypod.history.stages import PodProgress, Stage
from whypod.kube.base import Labels
from whypod.kube.workloads import WorkloadKey
from whypod.store.codec.contents import read_contents
from whypod.store.codec.encoding import decoding
from whypod.store.codec.pod_labels import STORED_LABEL_SET, LabelValueSource, join_labels
from whypod.store.codec.pod_rows import pods_at
from whypod.store.db import tables
from whypod.store.db.database import Query, Row, using
from whypod.store.db.id_lists import one_of
from whypod.store.db.intervals import holding, rows_holding
from whypod.store.db.scope_filter import scoped_rows
from whypod.store.db.tables import contents, pods, stage_periods
from whypod.store.present.names import Named
from whypod.store.present.words import WordIndex
from whypod.store.snapshots.clusters import published, to_record
from whypod.store.waits.stages import held_at

POD_COLUMNS = (
    *("cluster_id", "id", "workload_id", "labels_id", "node_id"),
    *("created_at", "name", "uid", "owner_name_length", "controller_uid", "ordinal"),
)


class PendingPod(NamedTuple):
    """A pod that has not started and is not terminating. Its first four fields are its place in a list."""

    created_at: Millis
    cluster_id: int
    name: str
    uid: str
    row_id: int
    workload_id: int
    workload: WorkloadKey
    owner_name_length: int | None
    is_placed: bool
    labels: Labels


class HeldWorkload(NamedTuple):
    """A recorded period in which a workload is held in a stage."""

    workload_id: int
    """The id that the workload's pending pods have. If none ever was pending, it is minus the period's own id."""
    workload: WorkloadKey
    stage: Stage
    lacks_pods: bool
    waiting_since: Millis
    encoded_pod_labels: bytes


class PendingWorkload(NamedTuple):
    """A workload whose pods are pending or do not exist. Its first three fields are its place in a list."""

    since: Millis
    cluster_id: int
    workload_id: int
    workload: WorkloadKey
    pod_count: int


@dataclass(frozen=True)
class Waiting:
    """One cluster's pending pods and held workloads. Its methods leave it to the caller to choose namespaces."""

    cluster_id: int
    pods: Sequence[PendingPod]
    held: Sequence[HeldWorkload]

    def pods_passing(self, wanted: PendingFilter) -> Sequence[PendingPod]:
        found = self.pods
        if wanted.placed is not None:
            found = [pod for pod in found if pod.is_placed == wanted.placed]
        if wanted.stage is not None:
            in_stage = {each.workload_id for each in self.held if each.stage is wanted.stage}
            found = [pod for pod in found if pod.workload_id in in_stage]
        if wanted.selector is not None:
            found = [pod for pod in found if wanted.selector.matches(pod.labels)]
        return found

    def workloads_passing(self, wanted: PendingFilter) -> Sequence[PendingWorkload]:
        if wanted.placed is None and wanted.stage is None and wanted.selector is None:
            return self.workloads
        return self._grouped(self.pods_passing(wanted), (each for each in self.held if _passes(each, wanted)))

    @lazy
    def workloads(self) -> Sequence[PendingWorkload]:
        return self._grouped(self.pods, self.held)

    @lazy
    def text(self) -> str:
        """All its names and namespaces in lower case, so that a search can skip the cluster."""
        names = {name for each in self.workloads for name in (each.workload.namespace, each.workload.name)}
        return "\n".join(names.union(pod.name for pod in self.pods)).lower()

    @lazy
    def words(self) -> WordIndex:
        """Its workloads, some of which are of kinds that are not stored."""
        keys = (each.workload for each in self.workloads)
        return WordIndex(Named(self.cluster_id, key.kind, key.name, key.namespace) for key in keys)

    def _grouped(self, pending: Iterable[PendingPod], held: Iterable[HeldWorkload]) -> list[PendingWorkload]:
        parts = defaultdict(list)
        for pod in pending:
            parts[pod.workload_id, pod.workload].append((pod.created_at, 1))
        for each in held:
            if each.lacks_pods:
                parts[each.workload_id, each.workload].append((each.waiting_since, 0))
        return [
            PendingWorkload(min(waits)[0], self.cluster_id, *whose, sum(count for _, count in waits))
            for whose, waits in parts.items()
        ]


def _passes(held: HeldWorkload, wanted: PendingFilter) -> bool:
    """Whether the pods that a workload lacks pass the filter."""
    # Pods that a kubelet refuses had a node, although they are gone at once.
    if wanted.placed not in (None, held.stage is Stage.STARTING) or wanted.stage not in (None, held.stage):
        return False
    return wanted.selector is None or wanted.selector.matches(msgspec.json.decode(held.encoded_pod_labels))


def read_waiting(
    connection: sa.Connection, heads: dict[int, Row], at: Millis | None, wanted: PendingFilter | None = None
) -> list[Waiting]:
    """Read what waited in each cluster at that moment, within the connection's scope.

    With a filter, it reads only what that needs: its namespaces, and the pods' labels only if it has a selector.
    """
    namespaces, with_labels = (wanted.namespaces, wanted.selector is not None) if wanted else (None, True)
    query = scoped_rows(connection, pods, heads).where(
        one_of(pods.c.cluster_id, heads), published(pods, heads.values())
    )
    period_conditions = []
    if namespaces is not None:
        query = query.where(pods.c.namespace.in_(namespaces))
        period_conditions.append(stage_periods.c.namespace.in_(namespaces))
    if at is None:
        query = using(tables.pods_waiting, query.where(tables.pod_waits_now))
    else:
        for head in heads.values():
            to_record(head).check_not_pruned(at)
        query = query.where(*(each.is_(None) | (each > at) for each in (pods.c.running_at, pods.c.terminating_at)))
        query = pods_at(rows_holding(tables.pods_by_moment, at, query).subquery(), at)
    pending, held = defaultdict(list), defaultdict(list)
    rows = connection.execute(query.with_only_columns(*query.selected_columns[POD_COLUMNS])).all()
    for pod in pending_pods(connection, heads, rows, with_labels=with_labels):
        pending[pod.cluster_id].append(pod)
    for row in connection.execute(_periods(held_at(connection, heads, at, *period_conditions))).all():
        held[row.cluster_id].append(_held_workload(row))
    return [Waiting(each, pending[each], held[each]) for each in heads]


def pending_pods(
    connection: sa.Connection, heads: Mapping[int, Row], rows: Iterable[Row], *, with_labels: bool = True
) -> list[PendingPod]:
    """Decode rows of pending pods that begin with the `POD_COLUMNS`."""
    by_cluster: defaultdict[int, list[Any]] = defaultdict(list)
    for row in rows:
        by_cluster[row[0]].append(row[1 : len(POD_COLUMNS)])
    content_ids = slice(1, 3 if with_labels else 2)
    ids = {cluster_id: {each for row in some for each in row[content_ids]} for cluster_id, some in by_cluster.items()}
    found: list[PendingPod] = []
    labels: Labels = {}
    for cluster_id, stored in read_contents(connection, ids).items():
        with decoding(heads[cluster_id].name):
            for values in by_cluster[cluster_id]:
                row_id, workload_id, labels_id, node_id, created_at, name, uid, owner_length, *own_values = values
                if with_labels:
                    [shared] = stored.get(labels_id, STORED_LABEL_SET)
                    has_own = LabelValueSource in map(type, shared.values())
                    labels = join_labels(shared, name, name[:owner_length], *own_values) if has_own else shared
                whose = workload_id, stored.get(workload_id, WorkloadKey), owner_length
                found.append(PendingPod(created_at, cluster_id, name, uid, row_id, *whose, node_id is not None, labels))
    return found


def _periods(rows: sa.Subquery) -> Query:
    c, stored = rows.c, contents.c
    its_key = sa.select(stored.id).where(stored.digest == c.workload_digest, stored.cluster_id == c.cluster_id)
    columns = c["workload_kind", "namespace", "workload_name", "stage", "pod_group", "waiting_since", "pod_labels"]
    return sa.select(c.cluster_id, sa.func.coalesce(its_key.scalar_subquery(), -c.id), *columns)


def _held_workload(row: Row) -> HeldWorkload:
    _, workload_id, kind, namespace, name, stage, group, since, labels = row
    lacks_pods = group == PodProgress.MISSING.value
    return HeldWorkload(workload_id, WorkloadKey(kind, namespace, name), Stage(stage), lacks_pods, since, labels)


_OPEN_PERIODS = _periods(
    holding(tables.stage_periods_by_moment, None, stage_periods.c.cluster_id == sa.bindparam("cluster")).subquery()
)


def held_now(connection: sa.Connection, cluster_id: int) -> list[HeldWorkload]:
    return list(map(_held_workload, connection.execute(_OPEN_PERIODS, {"cluster": cluster_id})))
