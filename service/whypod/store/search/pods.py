"""Finds pods by name: the pending ones, those with a recorded wait and, at a higher cost, all the others."""

from collections import defaultdict
from collections.abc import Collection, Iterator
from operator import attrgetter
from typing import Any

import sqlalchemy as sa

from whypod.history.pending import PendingFilter
from whypod.history.search import POD, Match, NameMatch
from whypod.kube.workloads import top_owner
from whypod.store.codec.contents import Contents
from whypod.store.codec.encoding import decoding
from whypod.store.codec.pod_rows import PodDecoder, pods_at
from whypod.store.db import tables
from whypod.store.db.database import Condition, chunks, using
from whypod.store.db.id_lists import one_of
from whypod.store.db.intervals import holding
from whypod.store.db.tables import pods, waits
from whypod.store.present.cluster_index import ClusterIndex
from whypod.store.present.pod_names import MOST_PAST_ROWS
from whypod.store.present.waiting import PendingPod
from whypod.store.search.lookup import MOST_ROWS, Lookup
from whypod.store.waits.recorded import to_wait


def waiting(lookup: Lookup) -> Iterator[NameMatch]:
    """The workloads whose pods wait or do not exist, and those pending pods whose own name was typed."""
    text, typed = lookup.wanted.text, []
    for cluster in lookup.sources.waiting(lookup.clusters, PendingFilter(namespaces=lookup.wanted.namespaces)):
        if text not in cluster.text:
            continue
        is_wanted, by_owner = lookup.namespace_test(cluster.cluster_id), set()
        for pod in cluster.pods:
            if text in pod.name.lower() and is_wanted(pod.workload.namespace):
                if _means_this_pod(lookup, pod):
                    typed.append(pod)
                else:
                    by_owner.add(pod.workload_id)
        for since, cluster_id, workload_id, key, count in cluster.workloads:
            match = lookup.match(key.name)
            if match is None and (workload_id in by_owner or key.namespace.startswith(text)):
                match = Match.PART if workload_id in by_owner else Match.NAMESPACE
            if match is not None and is_wanted(key.namespace):
                yield from lookup.named(cluster_id, *key, match, waiting_count=count, waiting_since=since)
    for pod in lookup.closest(typed, attrgetter("name", "cluster_id", "row_id")):
        identity = pod.cluster_id, POD, pod.workload.namespace, pod.name
        yield from lookup.named(*identity, lookup.match(pod.name), waiting_count=1, waiting_since=pod.created_at)


def _means_this_pod(lookup: Lookup, pod: PendingPod) -> bool:
    """Whether a text that is in a pod's name means this one pod, and not all the pods of its owner."""
    text, name = lookup.wanted.text, pod.name.lower()
    if set(lookup.wanted.kinds or ()) == {POD}:
        return True
    return name == text if pod.owner_name_length is None else text not in name[: pod.owner_name_length + 1]


def _is_own_name(lookup: Lookup, c: sa.ColumnCollection[str, Any]) -> Condition:
    """`_means_this_pod` as a condition, for the pods that are not in memory."""
    if set(lookup.wanted.kinds or ()) == {POD}:
        return sa.true()
    owner = sa.func.substr(c.name, 1, c.owner_name_length + 1, type_=c.name.type)
    without_owner = sa.func.lower(c.name) == lookup.wanted.text
    return sa.case((c.owner_name_length.is_(None), without_owner), else_=~lookup.contains(owner))


def recorded(lookup: Lookup) -> Iterator[NameMatch]:
    """The pods and workloads of exactly that name that have waited. A pod's name starts with its workload's."""
    text, c = lookup.wanted.text, waits.c
    stems = [text[:end] for end, character in enumerate(text) if character == "-"]
    its_rows = sa.select(pods.c.id).where(pods.c.cluster_id == c.cluster_id, pods.c.uid == c.pod_uid)
    exists = using(tables.pods_by_uid, its_rows.where(lookup.holds(pods))).exists()
    query = sa.select(waits).where(
        one_of(c.cluster_id, lookup.heads), *lookup.in_namespaces(waits), lookup.begun(waits)
    )
    query = query.where(c.workload_name.in_([*stems, text]), (c.pod_name == text) | (c.workload_name == text))
    query = using(tables.waits_by_workload, query).add_columns(exists.label("pod_exists"))
    for row in lookup.connection.execute(query.order_by(c.start_at.desc(), c.id.desc()).limit(MOST_ROWS)):
        kind = POD if row.pod_name == text else row.workload_kind
        wait = to_wait(row, lookup.heads[row.cluster_id].name)
        gone = {} if row.pod_exists else {"last_moment": wait.stuck_at, "wait": wait}
        yield from lookup.named(row.cluster_id, kind, row.namespace, text, Match.EXACT, **gone)


def existing(lookup: Lookup, cluster_ids: Collection[int]) -> Iterator[NameMatch]:
    """The matching pods, or their workloads. This reads the name of every pod in a cluster that may have one."""
    if not (cluster_ids := _that_may_have(lookup, cluster_ids)):
        return
    conditions = *lookup.within(pods, cluster_ids), lookup.contains(pods.c.name)
    rows = holding(tables.pods_by_moment, lookup.at, *conditions).subquery()
    c, is_own = rows.c, _is_own_name(lookup, rows.c)
    stem = sa.case((is_own, c.name), else_=sa.func.coalesce(sa.func.substr(c.name, 1, c.owner_name_length), c.name))
    marked = sa.select(c.cluster_id, c.id, c.namespace, stem.label("name"), is_own.label("is_own")).subquery()
    m = marked.c
    groups = m.cluster_id, m.namespace, m.name, m.is_own
    query = sa.select(*groups, sa.func.min(m.id).label("id")).group_by(*groups)
    replicas = defaultdict(list)
    for row in lookup.connection.execute(query.order_by(*lookup.closest_first(m.name), *groups).limit(MOST_ROWS)).all():
        if row.is_own:
            yield from lookup.named(row.cluster_id, POD, row.namespace, row.name, lookup.match(row.name))
        else:
            replicas[row.cluster_id].append(row.id)
    for cluster_id, ids in replicas.items():
        chosen = pods_at(pods, lookup.at).where(
            pods.c.cluster_id == cluster_id, *lookup.in_namespaces(pods), pods.c.id.in_(ids)
        )
        its_rows = lookup.connection.execute(chosen).all()
        with decoding(lookup.heads[cluster_id].name):
            decoded = PodDecoder(Contents(cluster_id), lookup.at).decode(lookup.connection, its_rows)
        for pod in decoded:
            key = top_owner(pod, lambda _: None)
            match = lookup.match(key.name)
            yield from lookup.named(cluster_id, *key, Match.PART if match is None else match)


def _that_may_have(lookup: Lookup, cluster_ids: Collection[int], past_rows: int = 0) -> list[int]:
    """The clusters whose index does not rule out such a pod, at present and in so many rows that changed last."""

    def may_have(index: ClusterIndex | None) -> bool:
        if index is None or index.pod_names.past_rows < past_rows:
            return True
        return index.pod_names.may_contain(lookup.wanted.text, lookup.wanted.namespaces)

    return [each for each in cluster_ids if may_have(lookup.clusters.indexes.get(each))]


def ended(lookup: Lookup, cluster_ids: Collection[int], sharing_clusters: int) -> Iterator[NameMatch]:
    """The pods of exactly that name among the rows that changed last, of which each cluster has an equal share."""
    if not cluster_ids or not lookup.wants(POD):
        return
    columns = pods.c["cluster_id", "namespace", "name", "start_at", "end_at"]
    latest = using(tables.pods_by_sequence, sa.select(*columns)).order_by(pods.c.sequence.desc())
    share = MOST_PAST_ROWS // sharing_clusters
    for chunk in chunks(sorted(_that_may_have(lookup, cluster_ids, share)), 100):
        parts = (sa.select(latest.where(pods.c.cluster_id == each).limit(share).subquery()) for each in chunk)
        rows = sa.union_all(*parts).subquery()
        c = rows.c
        is_over = c.end_at.is_not(None) if lookup.at is None else c.end_at <= lookup.at
        query = sa.select(rows).where(c.name == lookup.wanted.text, is_over, *lookup.in_namespaces(rows))
        for row in lookup.connection.execute(query.order_by(c.end_at.desc()).limit(MOST_ROWS)):
            moment = max(row.start_at, row.end_at - 1)
            yield from lookup.named(row.cluster_id, POD, row.namespace, row.name, Match.EXACT, last_moment=moment)
