"""The text of the `pending` question: a line for each workload, with its cause in one sentence."""

from collections.abc import Sequence

from whypod.advice.text.code_words import stage_words
from whypod.advice.text.lines import Line, Style
from whypod.advice.text.phrases import agree, counted, duration, listed
from whypod.core.time import SECOND
from whypod.questions.pending import PendingQuery, Workload, WorkloadConnection
from whypod.render.questions.footers import footer_lines


def pending_lines(page: WorkloadConnection, query: PendingQuery) -> list[Line]:
    rows = (_workload_line(each, names_cluster=len(query.cluster) != 1) for each in page.items)
    footers = footer_lines(page, len(page.items))
    if note := unrecorded_note(page.unrecorded_clusters):
        footers.append(Line(note, Style.PARAGRAPH))
    return [Line(pending_headline(page, query), Style.HEADLINE), *rows, *footers]


def unrecorded_note(clusters: Sequence[str]) -> str:
    """Says that a list lacks the workloads without pods in these clusters. Empty if there are none."""
    text = f"No stages were recorded in {listed(clusters, 5)} at that time, so workloads without pods are missing here."
    return text if clusters else ""


def pending_headline(page: WorkloadConnection, query: PendingQuery) -> str:
    """Says how many workloads wait. It repeats the query, so that a misspelt namespace does not read as all well."""
    namespaces = query.namespace
    places = [f"the {agree(len(namespaces), 'namespace', 'namespaces')} {listed(namespaces)}"] if namespaces else []
    places += [listed(query.cluster)] if query.cluster else []
    places += [f"the clusters with {query.cluster_selector}"] if query.cluster_selector else []
    where = (f" in {' of '.join(places)}" if places else "") + (" with those labels" if query.selector else "")
    where += f" in the stage {stage_words(query.stage)}" if query.stage else ""
    subject = counted(page.total_count, "workload") if page.total_count else "No workload"
    is_unsure = (page.stale_clusters or page.unrecorded_clusters) and not page.total_count
    return f"{subject} {'is known to wait' if is_unsure else 'wait' if page.total_count > 1 else 'waits'}{where}."


def _workload_line(workload: Workload, *, names_cluster: bool) -> Line:
    name = f"{workload.kind} {workload.namespace}/{workload.name}"
    cluster = f" in {workload.cluster_name}" if names_cluster else ""
    pods = counted(workload.pod_count, "pod" if workload.pending_pod_count else "missing pod")
    waited = round((workload.waited_seconds or 0) * SECOND)
    length = f" for {duration(waited)}" if waited >= SECOND else ""
    return Line(f"{name}{cluster}: {pods}{length}. {workload.cause}".rstrip(), Style.DETAIL)
