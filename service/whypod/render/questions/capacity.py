"""The text of the `capacity` question. The lines for one workload are made in `advice.headroom.summary`."""

from whypod.advice.text.lines import Line
from whypod.questions.capacity import CapacityConnection, CapacityQuery, WorkloadCapacity
from whypod.render.questions.footers import footer_lines

NO_WORKLOAD = "There is no such workload that can be scaled."


def capacity_lines(page: CapacityConnection, query: CapacityQuery) -> list[Line]:
    """The whole summary of a workload that was named, and otherwise a line for each."""
    lines = [line for each in page.items for line in (_summary(each) if query.name else [_one_line(each)])]
    lines = [Line(page.correction), *lines] if page.correction else lines
    return [*lines, *footer_lines(page, len(page.items))] or [Line(NO_WORKLOAD)]


def _summary(workload: WorkloadCapacity) -> list[Line]:
    if workload.headroom is None:
        return [Line(f"Only the pods of {workload.path} are known, and not the object that makes them.")]
    return workload.headroom.summary_lines


def _one_line(workload: WorkloadCapacity) -> Line:
    limit = workload.headroom and workload.headroom.limited_by
    headline = _summary(workload)[0].text
    return Line(f"{headline.removesuffix('.')}: {limit.message}." if limit else headline)
