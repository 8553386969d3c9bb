"""Every method of the reader, also one that is added later, keeps to the scope and redacts its result."""

import inspect
import re
from collections.abc import Iterator

import pytest
import sqlalchemy as sa

from tests.fleet.scope.neighbours import NOW, write_history
from whypod.history.gaps import Window
from whypod.history.pages import Page
from whypod.history.pending import PendingFilter
from whypod.history.reports import Periods, Report, ReportQuery
from whypod.history.risks import RiskFilter
from whypod.history.search import NameSearch
from whypod.history.spans import SpanFilter
from whypod.history.stages import StageFilter
from whypod.history.waits import EvictionFilter, WaitFilter
from whypod.kube.pods import Pod
from whypod.kube.podspec import PodSpec
from whypod.kube.selectors import LabelSelector
from whypod.kube.taints import Taint
from whypod.kube.transitions import Subject
from whypod.kube.visibility import VisibleNamespaces
from whypod.kube.workloads import WorkloadKey
from whypod.store.db.tables import metadata
from whypod.store.feed.events import write_cursor
from whypod.store.reader import HistoryReader
from whypod.store.store import Store

MARKER = "only-the-scope-names-this"
KEY, POD = WorkloadKey("Deployment", "shop", "brief"), Pod(uid="u", name="p", namespace="shop", spec=PodSpec())
REPORTS = [[ReportQuery(report, Periods((0, NOW)), ["prod"])] for report in Report if report is not Report.FLAPPING]
PENDING = [[PendingFilter()], [PendingFilter(), NOW - 1]]

# The arguments of one or more calls of each method. A new method fails the tests until it is in one of these tables.
LISTS = {
    "clusters": [[]],
    "heads": [[]],
    "cluster": [["prod"]],
    "gaps": [["prod"]],
    "gap_page": [[Window(), [], 1, None]],
    "waiting_pods": PENDING,
    "waiting_workloads": PENDING,
    "find_names": [[[NameSearch(text)], NOW - 1] for text in ("brief", "brief-1", "agent-1", "nothing")],
    "recorded_until": [[]],
    "waits": [[WaitFilter(), 1], [WaitFilter(workload_name="brief"), 1], [WaitFilter(since=0, open=True), 1]],
    "latest_waits": [[[("prod", KEY)], None, None, 1]],
    "risks": [[RiskFilter(), 1]],
    "assessments": [[]],
    "stages": [[StageFilter(), 1]],
    "stage_events": [[StageFilter(), None, write_cursor("stage", {}), 1]],
    "evictions": [[EvictionFilter(), 1]],
    "wait_events": [[WaitFilter(), None, write_cursor("wait", {}), 1]],
    "taint_events": [[SpanFilter(), None, write_cursor("taint", {}), 1]],
    "taint_spans": [[SpanFilter(), 1]],
    "label_spans": [[SpanFilter(), 1]],
    "node_spans": [[SpanFilter(), 1]],
    "open_taint_spans": [["prod", Taint(key="a", effect="NoSchedule")]],
    "removed_labels": [["prod", "pool", None]],
    "past_nodes": [["prod", None]],
    "removed_nodes": [["prod", None]],
    "taint_keys": [[]],
    "transitions": [["prod", SpanFilter(since=0, until=NOW), list(Subject)]],
    "report": REPORTS,
    "report_rows": [[ReportQuery(Report.WAITS, Periods((0, NOW)), ["prod"])]],
    "report_tables": [[ReportQuery(Report.WAITS, Periods((0, NOW)), ["prod"]), [([], 1)]]],
    "counted_waits": [[ReportQuery(Report.WAITS, Periods((0, NOW)), ["prod"]), 0, True, 1, None]],
    "teams": [[["prod"], "team", 0, NOW]],
    "taint_changes_by_user": [[["prod"], 0, NOW]],
    "estimated_times": [[["prod"], 0, NOW]],
    "report_extents": [[["prod"]]],
}
# These return no namespace, or ask about objects that the caller has taken from a state.
LOOKUPS = {
    "cluster_info": [["prod"]],
    "cluster_uid": [["prod"]],
    "nodes": [["prod"]],
    "clusters_that_may_match": [[["prod"], LabelSelector({"app": "brief"}), None]],
    "bound_at": [["prod", POD]],
    "bound_since": [["prod", 0, NOW]],
    "pods_at": [["prod", [POD.uid], NOW]],
    "preempted_sibling": [["prod", POD, 0, NOW, None]],
    "wait_end": [["prod", POD]],
    "statuses_of": [["prod", POD, None, 5]],
    "unchanged_since": [["prod", POD]],
    "versions_of": [["prod", KEY, None, None, 1]],
    "ended_versions": [["prod", "ResourceSlice", 0, NOW, 1]],
    "latest_versions": [["prod", [KEY], NOW, 1]],
}
NAMESPACED = "|".join(name for name, table in metadata.tables.items() if "namespace" in table.c)


@pytest.fixture(scope="module")
def store(tmp_path_factory):
    with Store.open(f"sqlite:///{tmp_path_factory.mktemp('reader') / 'whypod.db'}") as store:
        write_history(store)
        yield store


def call(reader, name, arguments):
    result = getattr(reader, name)(*arguments, **({"with_startup": True} if name == "transitions" else {}))
    return list(result) if isinstance(result, Iterator) else result


def test_every_method_is_listed():
    public = {name for name, _ in inspect.getmembers(HistoryReader, inspect.isfunction) if not name.startswith("_")}

    assert public - {"redact"} == {*LISTS, *LOOKUPS}


@pytest.mark.parametrize("name", LISTS)
def test_each_statement_on_a_table_with_namespaces_has_the_scope(store, name):
    visible = VisibleNamespaces(frozenset(["shop", MARKER]))
    reader, unscoped = HistoryReader(store.database, lambda _: visible), []

    def check(_connection, _cursor, statement, parameters, *_):
        is_about_clusters = statement.startswith("SELECT clusters.id")
        if (
            re.search(rf"(FROM|JOIN) ({NAMESPACED})\b", statement)
            and MARKER not in parameters
            and not is_about_clusters
        ):
            unscoped.append(statement)

    sa.event.listen(store.database.engine, "before_cursor_execute", check)
    try:
        for arguments in LISTS[name]:
            if isinstance(result := call(reader, name, arguments), Page):
                assert result.total_count >= len(result.items)  # Counting may run statements of its own.
    finally:
        sa.event.remove(store.database.engine, "before_cursor_execute", check)

    assert unscoped == []


@pytest.mark.parametrize("name", LISTS | LOOKUPS)
def test_each_result_is_redacted(store, name):
    class Redacting(HistoryReader):
        def redact(self, value):
            return ["redacted"]

    result = call(Redacting(store.database), name, (LISTS | LOOKUPS)[name][0])

    assert result in ("redacted", ["redacted"]) or (result and all(each == ["redacted"] for each in result))
