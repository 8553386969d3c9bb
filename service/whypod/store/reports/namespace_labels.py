"""Reads the history of namespaces' labels. Their versions are kept for as long as the roll-ups that need them."""

from collections import defaultdict
from collections.abc import Callable, Sequence
from functools import cache
from typing import TypeVar

import sqlalchemy as sa

from whypod.core.time import DAY, MINUTE, Millis
from whypod.history.teams import NO_TEAM, UNKNOWN_TEAM, Teams
from whypod.store.codec import encoding
from whypod.store.codec.contents import read_contents
from whypod.store.db.database import using
from whypod.store.db.id_lists import one_of
from whypod.store.db.intervals import FAR, overlapping
from whypod.store.db.scope_filter import scope_condition
from whypod.store.db.tables import fact_is_namespace, facts, facts_of_namespaces
from whypod.store.snapshots.clusters import ids_by_name, published, read_heads

T = TypeVar("T")

MARGIN: Millis = MINUTE
"""How long before a namespace was first seen, and after it was last seen, its labels count.

A wait begins at its pod's creation, in whole seconds, and pods and namespaces arrive on different watches.
"""


def read_teams(connection: sa.Connection, clusters: Sequence[str], label: str, since: Millis, until: Millis) -> Teams:
    def team(labels: dict[str, str] | None) -> str:
        return UNKNOWN_TEAM if labels is None else labels.get(label) or NO_TEAM

    # A rolled-up day counts whole, so it can reach beyond the window.
    return Teams(label, label_changes(connection, clusters, since - DAY, until + DAY, team))


def label_changes(
    connection: sa.Connection,
    clusters: Sequence[str],
    since: Millis,
    until: Millis,
    value_of: Callable[[dict[str, str] | None], T],
) -> dict[tuple[str, str], list[tuple[Millis, T]]]:
    """When a value that depends on a namespace's labels changed, by cluster and namespace, as far as a window needs.

    `value_of` takes the labels, or None for the time after the namespace was deleted.
    """
    heads, c = read_heads(connection, clusters), facts.c
    columns = c.cluster_id, c.name.label("namespace"), c.id, c.start_at, c.end_at, c.body, c.parts
    in_window = overlapping(facts, since - MARGIN, until + MARGIN)
    query = sa.select(*columns).where(fact_is_namespace, one_of(c.cluster_id, heads), *in_window)
    versions = using(facts_of_namespaces, query.where(published(facts, heads.values()))).subquery()
    in_scope = scope_condition(connection, versions, ids_by_name(heads))
    rows = connection.execute(sa.select(versions).where(in_scope).order_by(versions.c.id)).all()

    decode = cache(encoding.decode)  # Most namespaces are alike in many clusters.
    bulky = defaultdict(list)
    for cluster_id, *_, parts in rows:
        if (content_id := decode(parts).get("labels")) is not None:
            bulky[cluster_id].append(content_id)
    contents = read_contents(connection, bulky)

    changes: dict[tuple[str, str], list[tuple[Millis, T]]] = defaultdict(list)
    ends: dict[tuple[str, str], Millis] = {}

    def change(key: tuple[str, str], at: Millis, labels: dict[str, str] | None) -> None:
        found, value = changes[key], value_of(labels)
        if not found or found[-1][1] != value:
            found.append((max(at, found[-1][0]) if found else at, value))

    names = {cluster_id: head.name for cluster_id, head in heads.items()}
    for cluster_id, namespace, _, start, end, body, parts in rows:
        key, content_id = (names[cluster_id], namespace), decode(parts).get("labels")
        labels = decode(body).get("labels", {}) if content_id is None else contents[cluster_id].get(content_id, dict)
        if key in ends and ends[key] + MARGIN < start - MARGIN:
            change(key, ends[key] + MARGIN, None)
        change(key, min(max(start - MARGIN, ends.get(key, -FAR)), start), labels)
        ends[key] = FAR if end is None else end
    for key, end in ends.items():
        if end < FAR:
            change(key, end + MARGIN, None)
    return dict(changes)
