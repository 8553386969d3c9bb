"""The tables. docs/internals/storage.md explains them, and a change here needs a revision in migrations/."""

from typing import Any

import sqlalchemy as sa
from sqlalchemy import BigInteger, Boolean, Column, Double, Index, Integer, LargeBinary, SmallInteger, Table

from whypod.store.db.columns import Text, Uid

metadata = sa.MetaData()


def _row_key() -> list[Column[Any]]:
    """The primary key. Ids count up within a cluster, across all its tables, from `clusters.next_id`."""
    return [Column("cluster_id", Integer, primary_key=True), Column("id", BigInteger, primary_key=True)]


def _interval() -> list[Column[Any]]:
    return [
        Column("start_at", BigInteger, nullable=False),
        Column("end_at", BigInteger),
        Column("duration_class", SmallInteger, nullable=False),
    ]


def _partial_index(name: str, *columns: Column[Any], where: sa.ColumnElement[bool]) -> Index:
    return Index(name, *columns, sqlite_where=where, postgresql_where=where)


clusters = Table(
    "clusters",
    metadata,
    Column("id", Integer, primary_key=True),
    Column("name", Text, nullable=False),
    Column("snapshot_interval", BigInteger),  # Null for an imported cluster.
    Column("sequence", BigInteger, nullable=False),
    Column("revision", BigInteger, nullable=False),
    Column("next_id", BigInteger, nullable=False),
    Column("staging", Boolean, nullable=False),  # There are rows from next_id on, and they are not published.
    Column("first_at", BigInteger),
    Column("as_of", BigInteger),
    Column("nodes_seen_at", BigInteger),
    Column("failure", Text),
    Column("lease_holder", Text),
    Column("lease_expires_at", BigInteger),
    Column("horizon", BigInteger),  # Null until it is first pruned.
    Column("cleared_to", BigInteger),  # The last horizon whose deletions were finished.
    Column("pruned_sequence", BigInteger),  # The newest of any fact or pod that was deleted.
    Column("spared_until", BigInteger),
    Column("terms", Text),  # Its last few lease epochs, as name:sequence.
    Column("clock_skew", BigInteger),  # How far its writer's clock was ahead of the API server's.
    Column("devices_since", BigInteger),  # When ResourceSlices were first listed or imported.
    Column("totalled_until", BigInteger),  # The newest `at` in `taint_totals`.
    Column("taints_revision", BigInteger),  # The last snapshot that began or ended a taint span, if it is known.
    Column("audit_revision", BigInteger),  # Rises whenever `node_writes` gains rows. Null until it first does.
    Index("clusters_by_name", "name", unique=True),
    sqlite_autoincrement=True,
)

salts = Table(
    "salts",
    metadata,
    Column("id", Integer, primary_key=True, autoincrement=False),
    Column("salt", LargeBinary, nullable=False),  # For the aliases of node names and label values.
)

retention = Table(
    "retention",
    metadata,
    Column("setting", Text, primary_key=True),  # detail_days or rollup_months.
    Column("amount", Integer, nullable=False),
    Column("is_chosen", Boolean, nullable=False),  # Otherwise it is what the database held when it was upgraded.
)

collectors = Table(
    "collectors",
    metadata,
    Column("identity", Text, primary_key=True),
    Column("cluster", Text, primary_key=True),  # The name of one that it could collect.
    Column("expires_at", BigInteger, nullable=False),
    Column("failed_at", BigInteger),  # When it gave up on reaching that cluster.
)

gaps = Table(
    "gaps",
    metadata,
    Column("cluster_id", Integer, primary_key=True),
    Column("end_at", BigInteger, primary_key=True),
    Column("start_at", BigInteger, nullable=False),
    Column("reason", Text, nullable=False),
    sqlite_with_rowid=False,
)

contents = Table(
    "contents",
    metadata,
    *_row_key(),
    Column("digest", LargeBinary, nullable=False),
    Column("body", LargeBinary, nullable=False),
)
contents_by_digest = Index("contents_by_digest", contents.c.digest, contents.c.cluster_id, unique=True)

facts = Table(
    "facts",
    metadata,
    *_row_key(),
    *_interval(),
    Column("sequence", BigInteger, nullable=False),  # Of the last snapshot that touched the row.
    Column("kind", Text, nullable=False),
    Column("uid", Uid, nullable=False),
    Column("namespace", Text, nullable=False),
    Column("name", Text, nullable=False),
    Column("body", LargeBinary, nullable=False),  # The small fields.
    Column("parts", LargeBinary, nullable=False),  # The content id of each bulky field.
    sqlite_with_rowid=False,
)
facts_by_moment = Index("facts_by_moment", *facts.c["cluster_id", "duration_class", "end_at", "start_at"])
facts_by_sequence = Index("facts_by_sequence", *facts.c["cluster_id", "sequence"])
facts_by_name = Index("facts_by_name", *facts.c["cluster_id", "name", "namespace", "kind"])
# With the name, a search reads only the rows that match.
facts_open = _partial_index("facts_open", *facts.c["cluster_id", "kind", "uid", "name"], where=facts.c.end_at.is_(None))
fact_is_namespace = facts.c.kind == sa.literal_column("'Namespace'")
facts_of_namespaces = _partial_index("facts_of_namespaces", *facts.c["cluster_id", "end_at"], where=fact_is_namespace)

pods = Table(
    "pods",
    metadata,
    # The widest columns come first, so that PostgreSQL pads none.
    Column("id", BigInteger, nullable=False),
    Column("start_at", BigInteger, nullable=False),
    Column("end_at", BigInteger),
    Column("sequence", BigInteger, nullable=False),
    Column("created_at", BigInteger, nullable=False),
    Column("spec_id", BigInteger, nullable=False),
    Column("labels_id", BigInteger, nullable=False),
    Column("traits_id", BigInteger, nullable=False),  # Every field that has no column.
    Column("pinned_node_id", BigInteger),
    Column("workload_id", BigInteger),  # Null if it never waited.
    # Each of these values is set once, and holds from the moment after it.
    Column("node_id", BigInteger),
    Column("bound_at", BigInteger),  # Null if it was first seen bound.
    Column("start_time", BigInteger),
    Column("accepted_at", BigInteger),
    Column("deletion_time", BigInteger),
    Column("terminating_at", BigInteger),
    Column("running_at", BigInteger),
    Column("cluster_id", Integer, nullable=False),
    Column("ordinal", Integer),
    Column("duration_class", SmallInteger, nullable=False),
    Column("owner_name_length", SmallInteger),  # Set when the owner's name is the start of the pod's.
    Column("uid", Uid, nullable=False),
    Column("controller_uid", Uid),
    Column("namespace", Text, nullable=False),
    Column("name", Text, nullable=False),
    sa.PrimaryKeyConstraint("cluster_id", "id"),
    sqlite_with_rowid=False,
)
pod_waits_now = sa.and_(pods.c.end_at.is_(None), pods.c.running_at.is_(None), pods.c.terminating_at.is_(None))
pods_by_moment = Index("pods_by_moment", *pods.c["cluster_id", "duration_class", "end_at", "start_at"])
pods_by_sequence = Index("pods_by_sequence", *pods.c["cluster_id", "sequence"])
pods_by_uid = Index("pods_by_uid", *pods.c["cluster_id", "uid"])
pods_waiting = _partial_index("pods_waiting", *pods.c["cluster_id", "namespace"], where=pod_waits_now)

pod_statuses = Table(
    "pod_statuses",
    metadata,
    Column("cluster_id", Integer, primary_key=True),
    Column("pod_id", BigInteger, primary_key=True),
    Column("start_at", BigInteger, primary_key=True),  # It holds until the next one, or until the pod runs.
    Column("status_id", BigInteger),
    Column("since", BigInteger),
    sqlite_with_rowid=False,
)

pod_labels = Table(
    "pod_labels",
    metadata,
    *_row_key(),  # The id is that of the label set in contents.
    Column("key", Text, primary_key=True),
    Column("source", SmallInteger),  # Where on the pod's row the value is, when it is not here.
    Column("value", Text),
    Column("number", BigInteger),
    sqlite_with_rowid=False,
)
pod_labels_by_value = Index("pod_labels_by_value", *pod_labels.c["key", "value", "cluster_id"])

node_labels = Table(
    "node_labels",
    metadata,
    *_row_key(),  # The id is that of the set in contents. A set leaves out the hostname, so that nodes share it.
    Column("key", Text, primary_key=True),
    Column("value", Text, nullable=False),
    sqlite_with_rowid=False,
)
node_labels_by_value = Index("node_labels_by_value", *node_labels.c["key", "value", "cluster_id", "id"])


class SpanTable:
    """A table of spans, with its indexes. Taints, labels, node states and device taints share one layout."""

    def __init__(self, name: str, *own_columns: Column[Any]) -> None:
        self.table = Table(
            name,
            metadata,
            *_row_key(),
            *_interval(),
            Column("last_seen_absent_at", BigInteger),
            Column("last_seen_at", BigInteger),
            Column("end_reason", Text),
            Column("node_uid", Uid, nullable=False),
            Column("node_name", Text, nullable=False),
            Column("pool", Text),  # The node's, when the span began.
            Column("key", Text, nullable=False),
            Column("value", Text, nullable=False),
            Column("effect", Text, nullable=False),
            Column("added_by_manager", Text),
            *own_columns,
            # The node's resourceVersions in which the span began and ended. Null unless a watch saw that very write.
            Column("start_version", Text),
            Column("end_version", Text),
            sqlite_with_rowid=False,
        )
        c = self.table.c
        # The last columns let a count be answered from the index alone.
        self.by_start = Index(f"{name}_by_start", *c["start_at", "cluster_id", "id", "end_at", "effect"])
        self.by_cluster = Index(f"{name}_by_cluster", *c["cluster_id", "start_at", "id", "end_at", "effect"])
        self.by_key = Index(f"{name}_by_key", *c["key", "start_at", "cluster_id", "id", "end_at", "effect"])
        self.by_end = Index(f"{name}_by_end", *c["cluster_id", "end_at", "end_reason"])
        self.by_node_name = Index(f"{name}_by_node_name", c.node_name)
        self.by_node_uid = Index(f"{name}_by_node_uid", *c["node_uid", "end_at", "start_at", "cluster_id", "key"])
        self.open = _partial_index(f"{name}_open", *c["start_at", "cluster_id", "id"], where=c.end_at.is_(None))


taint_spans = SpanTable("taint_spans", Column("node_labels_id", BigInteger, nullable=False))  # When the span began.
label_spans = SpanTable("label_spans")
node_spans = SpanTable("node_spans")
NODE_SPAN_TABLES = (taint_spans, label_spans, node_spans)
# The node's columns are empty for a device that belongs to no one node, and `rule` for a taint that its driver set.
device_taint_spans = SpanTable(
    "device_taint_spans", *(Column(name, Text, nullable=False) for name in ("driver", "device_pool", "device", "rule"))
)
SPAN_TABLES = (*NODE_SPAN_TABLES, device_taint_spans)
_MOMENT = ("cluster_id", "duration_class", "end_at", "start_at")
# Counts and reports read these indexes by moment, and not the rows.
taint_spans_by_moment = Index(
    "taint_spans_by_moment",
    *taint_spans.table.c[*_MOMENT, "key", "effect", "pool", "value", "added_by_manager", "last_seen_absent_at"],
    taint_spans.table.c.node_labels_id,
)
device_taint_spans_by_moment = Index("device_taint_spans_by_moment", *device_taint_spans.table.c[*_MOMENT])
label_spans_by_value = Index(
    "label_spans_by_value", *label_spans.table.c["key", "value", "cluster_id", "start_at", "end_at", "node_uid"]
)
# Nearly all labels come and go with their nodes. An explanation looks for the others.
label_was_taken_off = label_spans.table.c.end_reason != sa.literal_column("'NODE_DELETED'")
label_spans_changed = _partial_index(
    "label_spans_changed",
    *label_spans.table.c["cluster_id", "key", "end_at"],
    where=label_spans.table.c.last_seen_absent_at.is_not(None) | label_was_taken_off,
)
_COUNTED = taint_spans.table.c["start_at", "cluster_id", "id", "end_at", "effect", "key"]
taint_spans_by_pool = Index("taint_spans_by_pool", taint_spans.table.c.pool, *_COUNTED)
taint_spans_by_manager = Index("taint_spans_by_manager", taint_spans.table.c.added_by_manager, *_COUNTED)

node_writes = Table(
    "node_writes",
    metadata,
    Column("cluster_id", Integer, primary_key=True),
    # The resourceVersion in the response, or "deleted". It comes first so that a log's rows are stored side by side.
    Column("version", Text, primary_key=True),
    Column("node_uid", Uid, primary_key=True),
    Column("received_micros", BigInteger, primary_key=True),
    Column("answered_micros", BigInteger, nullable=False),
    Column("fields", BigInteger, nullable=False),  # The bits of kube/audit.py for what the request named.
    Column("user_name", Text, nullable=False),
    Column("real_user_name", Text),
    Column("client", Text),
    sqlite_with_rowid=False,
)

STAGED_TABLES = (contents, pod_labels, node_labels, facts, pods, *(spans.table for spans in SPAN_TABLES))
"""The tables whose new rows may be written ahead of their snapshot's last transaction."""


def _pod_identity() -> list[Column[Any]]:
    names = ("namespace", "pod_name", "workload_kind", "workload_name")
    return [Column("pod_uid", Uid, nullable=False), *(Column(name, Text, nullable=False) for name in names)]


# The tables below hold what only the engine can tell. `ingest.recorder` fills them, behind the snapshots.

waits = Table(
    "waits",
    metadata,
    *_row_key(),
    *_interval(),  # From the pod's creation until it is bound or deleted.
    *_pod_identity(),
    Column("outcome", Text),  # PLACED or DELETED.
    Column("node_name", Text),
    Column("pool", Text),  # That of the nodes that it was meant for, if they are all in one.
    Column("cause", Text, nullable=False),  # The one of its causes that held longest.
    Column("taint", Text),  # As key=value:Effect, if that cause is a taint.
    Column("message", Text),  # The scheduler's last.
    Column("detail", Text),  # Of that cause.
    Column("stuck_at", BigInteger),  # A moment at which it held.
    Column("causes", Integer, nullable=False, server_default="0"),  # A bit for each code in its `wait_causes`.
    sqlite_with_rowid=False,
)
# These let a filtered count be answered from an index alone.
_wait_traits = waits.c["end_at", "cause", "causes", "outcome", "workload_kind"]
waits_by_moment = Index(
    "waits_by_moment", *waits.c[*_MOMENT], *_wait_traits[1:], *waits.c["namespace", "workload_name", "taint", "pool"]
)
waits_by_start = Index("waits_by_start", *waits.c["start_at", "cluster_id", "id"], *_wait_traits)
waits_by_workload = Index(
    "waits_by_workload",
    *waits.c["workload_name", "cluster_id", "end_at", "start_at", "id", "namespace", "workload_kind"],
)
waits_by_cluster = Index("waits_by_cluster", *waits.c["cluster_id", "start_at", "id"], *_wait_traits)
waits_by_namespace = Index("waits_by_namespace", *waits.c["namespace", "start_at", "cluster_id", "id"], *_wait_traits)
waits_open = _partial_index("waits_open", *waits.c["cluster_id", "start_at"], where=waits.c.end_at.is_(None))

wait_causes = Table(
    "wait_causes",
    metadata,
    Column("cluster_id", Integer, primary_key=True),
    Column("wait_id", BigInteger, primary_key=True),
    Column("start_at", BigInteger, primary_key=True),
    Column("rank", SmallInteger, primary_key=True),  # The leading cause of the period has 0.
    Column("end_at", BigInteger),
    Column("cause", Text, nullable=False),
    Column("detail", Text),
    Column("pool", Text),  # That of the nodes on which it held, if they are all in one.
    sqlite_with_rowid=False,
)
wait_causes_by_detail = Index("wait_causes_by_detail", *wait_causes.c["cluster_id", "detail", "end_at"])


def _events(name: str) -> Table:
    """The beginnings and ends of waits or stage periods, in the order that subscriptions follow."""
    return Table(
        name,
        metadata,
        Column("cluster_id", Integer, primary_key=True),
        Column("at", BigInteger, primary_key=True),  # Within the chunk of history whose recording wrote it.
        Column("serial", BigInteger, primary_key=True),  # Twice the row's id, plus one for its end.
        sqlite_with_rowid=False,
    )


wait_events = _events("wait_events")

stage_periods = Table(
    "stage_periods",
    metadata,
    *_row_key(),
    *_interval(),
    Column("waiting_since", BigInteger, nullable=False),
    Column("namespace", Text, nullable=False),
    Column("workload_kind", Text, nullable=False),
    Column("workload_name", Text, nullable=False),
    Column("workload_digest", LargeBinary, nullable=False),  # Finds the key in `contents`, if a pod of it has waited.
    Column("pod_group", Text, nullable=False),
    Column("stage", Text, nullable=False),
    Column("cause", Text, nullable=False),
    Column("pod_labels", LargeBinary, nullable=False),  # JSON. Only for pods that do not exist.
    Column("detail", Text),
    sqlite_with_rowid=False,
)
stage_periods_by_moment = Index("stage_periods_by_moment", *stage_periods.c[*_MOMENT])
stage_periods_by_start = Index("stage_periods_by_start", *stage_periods.c["start_at", "cluster_id", "id"])
stage_periods_by_workload = Index(
    "stage_periods_by_workload", *stage_periods.c["workload_name", "cluster_id", "start_at"]
)

stage_events = _events("stage_events")

evictions = Table(
    "evictions",
    metadata,
    *_row_key(),
    Column("at", BigInteger, nullable=False),
    *_pod_identity(),
    Column("node_uid", Uid, nullable=False),
    Column("node_name", Text, nullable=False),
    Column("pool", Text),
    Column("taint", Text, nullable=False),  # Empty if it was never seen.
    Column("tainted_at", BigInteger),  # The start of its span.
    Column("device", Text),  # As driver/pool/name. Null for a node's taint, and empty if the device is not known.
    sqlite_with_rowid=False,
)
evictions_by_time = Index("evictions_by_time", *evictions.c["at", "cluster_id", "id"])
evictions_by_node = Index("evictions_by_node", evictions.c.node_uid)

recorders = Table(
    "recorders",
    metadata,
    Column("cluster_id", Integer, primary_key=True, autoincrement=False),
    Column("until", BigInteger, nullable=False),
    Column("sequence", BigInteger, nullable=False),
    Column("next_id", BigInteger, nullable=False),  # For waits, stages and evictions.
    Column("stages_since", BigInteger),  # Null until a release that records stages has recorded the cluster.
    # The snapshot that the cluster's rows in `risks` are about. Null until it is first assessed.
    Column("assessed_at", BigInteger),
    Column("assessed_sequence", BigInteger),
    Column("assessed_without", Text),  # The kinds that the assessment needed and lacked, with spaces between them.
    Column("idle_since", BigInteger),  # Like `stages_since`, for `pool_idle`.
)

risks = Table(
    "risks",
    metadata,
    Column("cluster_id", Integer, primary_key=True),
    Column("kind", SmallInteger, primary_key=True),  # The position in `RiskKind`.
    Column("namespace", Text, primary_key=True),
    Column("workload_name", Text, primary_key=True),
    Column("workload_kind", Text, primary_key=True),
    Column("since", BigInteger, nullable=False),
    sqlite_with_rowid=False,
)


def _tally(name: str, *traits: Column[Any]) -> Table:
    """How many alike rows ended in a week, or in the part of it that is tallied. See store/spans/tallies.py."""
    return Table(
        name,
        metadata,
        Column("cluster_id", Integer, primary_key=True),
        Column("at", BigInteger, primary_key=True),  # Where that week or part begins.
        Column("serial", Integer, primary_key=True),
        Column("duration_class", SmallInteger, nullable=False),
        Column("count", Integer, nullable=False),
        *traits,
        sqlite_with_rowid=False,
    )


def _taint_traits() -> list[Column[Any]]:
    texts = (Column(name, Text) for name in ("key", "effect", "pool", "value", "added_by_manager"))
    return [*texts, Column("last_seen_absent_at", SmallInteger)]  # Only whether it is null.


taint_tallies = _tally("taint_tallies", *_taint_traits())
# It has several times the rows, so only a count by node selector reads it.
labelled_taint_tallies = _tally("labelled_taint_tallies", *_taint_traits(), Column("node_labels_id", BigInteger))
wait_tallies = _tally(
    "wait_tallies",
    Column("cause", Text),
    Column("causes", Integer),
    Column("outcome", Text),
    Column("workload_kind", Text),
)

taint_totals = Table(
    "taint_totals",
    metadata,
    Column("cluster_id", Integer, primary_key=True),
    Column("at", BigInteger, primary_key=True),  # A UTC midnight.
    Column("serial", Integer, primary_key=True),
    *(Column(name, Text) for name in ("key", "effect", "pool")),
    # How many such spans had begun, and had ended, before then. See store/spans/totals.py.
    Column("begun", BigInteger, nullable=False),
    Column("ended", BigInteger, nullable=False),
    sqlite_with_rowid=False,
)

tally_ranges = Table(
    "tally_ranges",
    metadata,
    Column("cluster_id", Integer, primary_key=True, autoincrement=False),
    Column("start_at", BigInteger, nullable=False),
    Column("end_at", BigInteger, nullable=False),
)

notifiers = Table(
    "notifiers",
    metadata,
    Column("rule", Text, primary_key=True),
    Column("written_at", BigInteger, nullable=False),
    Column("state", LargeBinary, nullable=False),
)

outbox = Table(
    "outbox",
    metadata,
    Column("id", Integer, primary_key=True),
    Column("destination", Text, nullable=False),  # Its name. The URL is a credential, and stays in the settings.
    Column("message_id", Text, nullable=False),
    Column("queued_at", BigInteger, nullable=False),
    Column("due_at", BigInteger, nullable=False),  # Of the next attempt. A claim moves it on too.
    Column("attempts", Integer, nullable=False),
    Column("body", LargeBinary, nullable=False),
    Column("incident", Text),  # The same in a workload's `stuck` and `recovered`, and null in other messages.
    Column("is_rejected", Boolean),  # The destination refused this very message, so others may overtake it.
    Index("outbox_by_destination", "destination", "id"),
    Index("outbox_by_incident", "destination", "incident"),
    sqlite_autoincrement=True,
)

pool_usage = Table(
    "pool_usage",
    metadata,
    Column("cluster_id", Integer, primary_key=True),
    Column("start_at", BigInteger, primary_key=True),
    Column("pool", Text, primary_key=True),  # Empty for the nodes that are in none.
    Column("resource", Text, primary_key=True),
    Column("end_at", BigInteger, nullable=False),  # In the same UTC hour, or the same day if nothing changed.
    # Means over the interval, in the scheduler's units.
    Column("requested", Double, nullable=False),
    Column("allocatable", Double, nullable=False),
    sqlite_with_rowid=False,
)

pool_idle = Table(
    "pool_idle",
    metadata,
    Column("cluster_id", Integer, primary_key=True),
    Column("start_at", BigInteger, primary_key=True),
    *(Column(key, Text, primary_key=True) for key in ("pool", "taint", "namespace")),
    Column("end_at", BigInteger, nullable=False),  # As in `pool_usage`.
    # Means over the interval: idle millicores, bytes and GPUs, and waiting pods.
    *(Column(name, Double, nullable=False) for name in ("cpu", "memory", "gpus", "pods")),
    sqlite_with_rowid=False,
)


def _interval_columns() -> list[Column[Any]]:
    return [
        Column("cluster_id", Integer, primary_key=True),
        Column("start_at", BigInteger, primary_key=True),
        Column("end_at", BigInteger, nullable=False),
    ]


# The amounts behind the means, change by change, within one UTC hour. See store/reports/steps.py.
pool_usage_steps, pool_idle_steps = (
    Table(name, metadata, *_interval_columns(), Column("steps", LargeBinary, nullable=False))
    for name in ("pool_usage_steps", "pool_idle_steps")
)

# The times in which the recorder measured several changes together, so that usage and idle resources are not exact.
pool_estimates = Table("pool_estimates", metadata, *_interval_columns(), sqlite_with_rowid=False)

seen_requests = Table(
    "seen_requests",
    metadata,
    Column("digest", LargeBinary, primary_key=True),  # SHA-256 of what identifies a chat request.
    Column("expires_at", BigInteger, nullable=False),
)

revoked_tokens = Table("revoked_tokens", metadata, Column("digest", LargeBinary, primary_key=True))

api_tokens = Table(
    "api_tokens",
    metadata,
    Column("name", Text, primary_key=True),
    Column("digest", LargeBinary, nullable=False),  # SHA-256.
    Column("scopes", Text, nullable=False),  # A JSON list of names.
    Column("created_at", BigInteger, nullable=False),
    Column("expires_at", BigInteger),
)


rollup_ranges = Table(
    "rollup_ranges",
    metadata,
    Column("cluster_id", Integer, primary_key=True, autoincrement=False),
    Column("start_at", BigInteger, nullable=False),
    Column("end_at", BigInteger, nullable=False),  # A UTC midnight. The detail is kept from here on.
    Column("summed_until", BigInteger),  # A later one, up to which some reports are rolled up beside their detail.
)


def _rollup(name: str, keys: list[str], numbers: list[str], number_type: Any = BigInteger) -> Table:
    """A table of daily roll-ups. It has no primary key, since PostgreSQL refuses long texts in an index."""
    return Table(
        name,
        metadata,
        Column("cluster_id", Integer, nullable=False),
        Column("at", BigInteger, nullable=False),  # The middle of the UTC day, or of its recorded part.
        *(Column(key, Text, nullable=False) for key in keys),  # An empty key stands for none.
        *(Column(number, number_type, nullable=False) for number in numbers),
        # A moment at which the namespace had the labels that it had for this row. Null from an earlier release.
        *([Column("labelled_at", BigInteger)] if "workload_name" in keys else []),
        Index(f"{name}_by_day", "cluster_id", "at"),
    )


_WORKLOAD = ["namespace", "workload_kind", "workload_name"]

daily_taints = _rollup("daily_taints", ["pool", "taint"], ["node_time", "additions"])
daily_flaps = _rollup("daily_flaps", ["pool", "node", "taint"], ["additions"])
daily_waits = _rollup("daily_waits", ["pool", *_WORKLOAD, "cause", "taint"], ["seconds", "waited", "waits"])
daily_stages = _rollup("daily_stages", [*_WORKLOAD, "stage", "cause", "detail"], ["held", "periods"])
daily_evictions = _rollup("daily_evictions", ["pool", *_WORKLOAD, "taint"], ["evictions"])
daily_device_taints = _rollup("daily_device_taints", ["pool", "taint"], ["device_time", "additions"])
daily_device_evictions = _rollup("daily_device_evictions", ["pool", *_WORKLOAD, "taint"], ["evictions"])
daily_usage = _rollup("daily_usage", ["pool", "resource"], ["requested", "allocatable"], Double)
daily_idle = _rollup("daily_idle", ["pool", "taint", "namespace"], ["cpu", "memory", "gpus", "pods"], Double)
daily_observation = _rollup("daily_observation", [], ["observed", "elapsed"])
