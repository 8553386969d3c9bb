"""The history of every cluster, in SQLite or PostgreSQL."""

from whypod.store.clusters import ClusterRecord
from whypod.store.database import default_database_url
from whypod.store.gaps import ClusterGap, Gap, Window
from whypod.store.paging import Page
from whypod.store.span_filters import SpanFilter, TaintSet
from whypod.store.spans import EndReason, LabelSpan, NodeState, Span, TaintSpan
from whypod.store.states import Delta, Loaded
from whypod.store.store import Store
from whypod.store.waiting import WaitFilter, WaitingPod, WaitingWorkload
from whypod.store.writing.histories import CommitCounts, Counts
from whypod.store.writing.writer import ClusterWriter

__all__ = [
    "ClusterGap",
    "ClusterRecord",
    "ClusterWriter",
    "CommitCounts",
    "Counts",
    "Delta",
    "EndReason",
    "Gap",
    "LabelSpan",
    "Loaded",
    "NodeState",
    "Page",
    "Span",
    "SpanFilter",
    "Store",
    "TaintSet",
    "TaintSpan",
    "WaitFilter",
    "WaitingPod",
    "WaitingWorkload",
    "Window",
    "default_database_url",
]
