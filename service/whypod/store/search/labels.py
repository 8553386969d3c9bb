"""Finds the clusters in which a workload or a pod may have certain labels, so that no other's state is loaded."""

from collections.abc import Sequence

import sqlalchemy as sa
from sqlalchemy.dialects.postgresql import JSON

from whypod.core.time import Millis
from whypod.kube.selectors import LabelSelector, Requirement
from whypod.kube.workloads import WORKLOAD_KINDS
from whypod.store.codec import encoding
from whypod.store.db import tables
from whypod.store.db.database import Condition, using
from whypod.store.db.intervals import holding
from whypod.store.db.tables import contents, facts, pod_labels
from whypod.store.present.cluster_index import LabelHashes
from whypod.store.present.names import LABEL_FIELDS
from whypod.store.present.sources import Sources

_label = pod_labels.c
_with_key = using(tables.pod_labels_by_value, sa.select(_label.cluster_id).where(_label.key == sa.bindparam("key")))
_WITH_PODS = sa.union(
    _with_key.where(_label.value.in_(sa.bindparam("values", expanding=True))),
    _with_key.where(_label.value.is_(None)),  # Such a value is on the pod's row.
)


def clusters_that_may_match(sources: Sources, names: Sequence[str], selector: LabelSelector) -> list[str]:
    """The named clusters, without those in which nothing can match. Labels that are gone may still count."""
    clusters = sources.clusters(names)
    indexed, stored = set(clusters.indexes), set(clusters.unindexed)
    for wanted in selector.requirements:
        if wanted.operator == "In":
            hashes = LabelHashes.wanted_by(wanted)
            indexed = {each for each in indexed if any(map(clusters.indexes[each].labels.has, hashes))}
            if stored:
                label = {"key": wanted.key, "values": list(wanted.values)}
                with_pods = stored.intersection(sources.connection.scalars(_WITH_PODS, label))
                stored = with_pods | _with_workloads(sources.connection, stored - with_pods, wanted, sources.at)
    return sorted(clusters.heads[each].name for each in indexed | stored)


def _with_workloads(connection: sa.Connection, ids: set[int], wanted: Requirement, at: Millis | None) -> set[int]:
    """The clusters with such a workload at that moment."""
    conditions = facts.c.cluster_id.in_(ids), facts.c.kind.in_(WORKLOAD_KINDS)
    rows = holding(tables.facts_by_moment, at, *conditions).subquery()
    query = sa.select(rows.c.cluster_id).where(may_have_label(connection, rows, wanted.key, wanted.values))
    return set(connection.scalars(query.distinct()))


def may_have_label(connection: sa.Connection, rows: sa.Subquery, key: str, values: Sequence[str]) -> Condition:
    """Whether a row of `facts` holds such a label. A label always has the same bytes, so SQL can find it."""
    return labels_may_contain(connection, rows, [encoding.encode({key: value})[2:-1] for value in values])


def labels_may_contain(connection: sa.Connection, rows: sa.Subquery, texts: Sequence[bytes]) -> Condition:
    """Whether one of the texts is in a row of `facts`, or in the labels that are stored apart from it."""
    is_sqlite = connection.dialect.name == "sqlite"

    def has_text(body: sa.ColumnElement[bytes]) -> Condition:
        find = sa.func.instr if is_sqlite else sa.func.pg_catalog.position
        return sa.or_(sa.false(), *(find(body, sa.literal(text, sa.LargeBinary)) > 0 for text in texts))

    c = rows.c
    parts = sa.func.substr(c.parts, 2)
    places: list[sa.ColumnElement[int]]
    if is_sqlite:
        places = [sa.func.json_extract(sa.cast(parts, sa.Text), f"$.{field}") for field in LABEL_FIELDS]
    else:
        document = sa.cast(sa.func.convert_from(parts, "UTF8"), JSON)
        places = [sa.cast(document[field].astext, sa.BigInteger) for field in LABEL_FIELDS]
    bulky = sa.exists().where(
        contents.c.cluster_id == c.cluster_id, contents.c.id.in_(places), has_text(contents.c.body)
    )
    return has_text(c.body) | bulky
