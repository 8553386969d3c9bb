"""The text of the questions about pools."""

from whypod.advice.text.lines import Line, Style
from whypod.advice.text.phrases import agree, counted, listed
from whypod.core.grouping import grouped
from whypod.kube.quantity import amount as parse_amount
from whypod.kube.quantity import describe_amount
from whypod.questions.pools import (
    IdleRow,
    Pool,
    PoolConnection,
    PoolHistory,
    Quantity,
    TaintMismatchConnection,
    Workloads,
)
from whypod.render.numbers import amount, percent
from whypod.render.questions.footers import footer_lines, stale_lines

GIB = 2**30
NOTHING_IDLE = "No waiting pod was seen that only one taint kept off a node."


def pool_lines(page: PoolConnection) -> list[Line]:
    lines = [line for pool in page.items for line in _pool_lines(pool)]
    return [*(lines or [Line("There is no pool.", Style.HEADLINE)]), *footer_lines(page, len(page.items))]


def _pool_lines(pool: Pool) -> list[Line]:
    name = f"Pool {pool.name}" if pool.name else "Outside any pool"
    states = ((pool.not_ready_count, "not ready"), (pool.cordoned_count, "cordoned"))
    size = [counted(pool.node_count, "node"), *(f"{count:,} {state}" for count, state in states if count)]
    size += [] if pool.max_size is None else [f"at most {pool.max_size:,}"]
    size += [f"scaled by {pool.autoscaler}"] if pool.autoscaler else []
    details = [
        f"taint {each.taint.text} {f'on {each.node_count:,} of them' if each.node_count else 'on new nodes'}"
        for each in pool.taints[:10]
    ]
    details += [f"and {counted(len(pool.taints) - 10, 'more taint')}"] if pool.taints[10:] else []
    details += [
        f"{each.resource}: {_part(each.resource, each.requested, each.allocatable)} requested"
        for each in pool.resources
        if each.allocatable.value
    ]
    details += [f"GPUs: {pool.used_gpu_count:,} of {pool.gpu_count:,} in use"] if pool.gpu_count else []
    details += [
        f"limit on {each.resource}: {_part(each.resource, each.provisioned, each.limit)} provisioned"
        for each in pool.limits
    ]
    lines = [Line(f"{name} in {pool.cluster_name}: {', '.join(size)}.", Style.HEADLINE)]
    lines += (Line(each, Style.DETAIL) for each in details)
    if (workloads := pool.workloads) is not None:
        count = workloads.total_count
        heading = f"{counted(count, 'workload')} may run there, by selectors and tolerations:"
        lines.append(Line(heading if count else "No workload's selectors and tolerations allow it.", Style.PARAGRAPH))
        lines += (Line(f"{each.kind} {each.namespace}/{each.name}", Style.DETAIL) for each in workloads.items)
        if left_out := count - len(workloads.items):
            lines.append(Line(f"and {left_out:,} more", Style.DETAIL))
    return lines


def _part(resource: str, part: Quantity, whole: Quantity) -> str:
    text = part_of(resource, *(parse_amount(resource, each.text) for each in (part, whole)))
    return f"{text} ({part.value / whole.value:.0%})" if whole.value else text


def part_of(resource: str, part: int, whole: int) -> str:
    """Words two amounts, as in "6.9 of 24 cores". Kubernetes' own notation would mix cores and millicores."""
    if resource == "cpu":
        return f"{part / 1000:,.10g} of {whole / 1000:,.10g} cores"
    return f"{describe_amount(resource, part)} of {describe_amount(resource, whole)}"


def history_lines(history: PoolHistory) -> list[Line]:
    idle = history.idle
    headline = "What stood idle while pods waited that only one taint kept out:" if idle.items else NOTHING_IDLE
    lines = [Line(headline, Style.HEADLINE), *(Line(_idle_text(row), Style.DETAIL) for row in idle.items)]
    if left_out := idle.total_count - len(idle.items):
        lines.append(Line(f"and {left_out:,} more", Style.DETAIL))
    lines += usage_lines(history)
    return [*lines, *(Line(note, Style.PARAGRAPH) for note in history.notes)]


def usage_lines(history: PoolHistory) -> list[Line]:
    lines = []
    for cluster, rows in sorted(grouped(history.usage, lambda row: row.cluster_name).items()):
        lines.append(Line(f"Requested of what was allocatable in {cluster}, by UTC day:", Style.PARAGRAPH))
        for day, of_day in grouped(rows, lambda row: row.day).items():
            shares = sorted(f"{row.resource} {percent(row.requested_share)}" for row in of_day)
            lines.append(Line(f"{day}: {', '.join(shares)}", Style.DETAIL))
    return lines


def _idle_text(row: IdleRow) -> str:
    idle = [f"{amount(row.cpu_hours)} core-hours", f"{amount(row.memory_hours / GIB)} GiB-hours"]
    idle += [f"{amount(row.gpu_hours)} GPU-hours"] if row.gpu_hours else []
    place = f"{f'pool {row.pool}' if row.pool else 'no pool'} of {row.cluster_name}"
    return f"{row.taint} in {place}: {listed(idle)}, with {amount(row.pod_hours)} pod-hours of waiting"


def mismatch_lines(page: TaintMismatchConnection) -> list[Line]:
    count, bound = len(page.items), "At least " if page.total_count is None else ""
    subject = agree(count, "taint or toleration matches", "taints and tolerations match")
    headline = f"{bound}{count:,} {subject} nothing."
    lines = [Line(headline if count else "No taint or toleration was found that matches nothing.", Style.HEADLINE)]
    for each in page.items:
        owners = f" It is in {workload_names(each.workloads)}." if each.kind == "UNMATCHED_TOLERATION" else ""
        lines.append(Line(f"{each.cluster_name}: {each.message}{owners}", Style.DETAIL))
    return [*lines, *stale_lines(page.stale_clusters)]


def workload_names(workloads: Workloads) -> str:
    names = [f"{each.namespace}/{each.name}" for each in workloads.items[:3]]
    left_out = workloads.total_count - len(names)
    return f"{', '.join(names)} and {left_out:,} more" if left_out else listed(names)
