"""The text of the `risks` question: each risk with its cause and its fix, and how much of the fleet is known."""

from collections.abc import Iterator

from whypod.advice.text.lines import Line, Style
from whypod.advice.text.phrases import agree, clock_time, counted, listed
from whypod.core.grouping import grouped
from whypod.core.time import Millis, parse_time
from whypod.questions.risks import RisksQuery, WorkloadRisk, WorkloadRiskConnection
from whypod.render.questions.footers import footer_lines

KIND_TITLES = {
    "STRANDED": "Stranded",
    "ROLLOUT_DEADLOCK": "Rollout would deadlock",
    "NODE_LOSS": "Depends on one node",
    "ZONE_LOSS": "Depends on one zone",
}
_NOT_ASSESSED = (
    "Not assessed: bare pods, pods that an unfamiliar custom resource owns directly, and whether admission would "
    "refuse new pods for another reason than a quota."
)


def risk_lines(page: WorkloadRiskConnection, query: RisksQuery, now: Millis) -> list[Line]:
    return [
        Line(risks_headline(page, query, now), Style.HEADLINE),
        *(line for each in page.items for line in _lines_of(each)),
        *footer_lines(page, len(page.items)),
        *(Line(note, Style.PARAGRAPH) for note in assessment_notes(page)),
    ]


def risks_headline(page: WorkloadRiskConnection, query: RisksQuery, now: Millis) -> str:
    """Says how many risks there are. It repeats the query, so that a misspelt namespace does not read as all well."""
    if page.as_of is None:
        return "The risks are unknown."
    namespaces = f"the {agree(len(query.namespace), 'namespace', 'namespaces')} {listed(query.namespace)} of "
    where = f"{namespaces if query.namespace else ''}{listed(each.cluster_name for each in page.assessments)}"
    count = (
        counted(page.total_count, "risk") if page.total_count else "No risk" if page.is_complete else "No known risk"
    )
    of_kinds = f" of the {agree(len(query.kind), 'kind', 'kinds')} {listed(query.kind, 4)}" if query.kind else ""
    return f"{count}{of_kinds} in {where}, as things stood {clock_time(parse_time(page.as_of), now)}."


def assessment_notes(page: WorkloadRiskConnection) -> Iterator[str]:
    """Says which clusters were not assessed, or not with all that is needed, and what an empty list leaves out."""
    if names := page.unassessed_clusters:
        has, their = agree(len(names), "has", "have"), agree(len(names), "its", "their")
        yield f"{listed(names, 5)} {has} not been assessed, so {their} risks are unknown."
    for kinds, alike in grouped(page.assessments, lambda each: tuple(each.missing_kinds)).items():
        if kinds:
            clusters = listed((each.cluster_name for each in alike), 5)
            yield f"Not all {listed(kinds, 8)} objects of {clusters} are known, so risks may be missing."
    if page.assessments and not page.total_count:
        yield _NOT_ASSESSED


def _lines_of(risk: WorkloadRisk) -> Iterator[Line]:
    name = f"{risk.workload_kind} {risk.namespace}/{risk.workload_name} in {risk.cluster_name}"
    yield Line(f"{KIND_TITLES.get(risk.kind, risk.kind)}: {name}", Style.PARAGRAPH)
    yield Line(risk.cause, Style.DETAIL)
    if risk.fix:
        yield Line(f"Fix: {risk.fix}", Style.DETAIL)
    if risk.commands:
        yield Line(" && ".join(risk.commands), Style.COMMAND)
