"""Turns measured figures into the rows of a Markdown table, each with its target."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass

from benchmarks.cluster.pending import FAMILIES
from benchmarks.parts.devices import FAMILIES as DEVICE_FAMILIES
from benchmarks.parts.headroom import FAMILIES as HEADROOM_FAMILIES

Figures = Mapping[str, float]


@dataclass(frozen=True)
class Row:
    name: str
    measured: str
    target: str = ""
    met: bool | None = None
    """Whether the target is met. None without a target, or without the figure that it follows from."""


def markdown(rows: list[Row]) -> str:
    words = {True: "yes", False: "**no**", None: ""}
    lines = [("Row", "Measured", "Target", "Met"), ("---",) * 4]
    lines += [(row.name, row.measured, row.target, words[row.met]) for row in rows]
    return "\n".join(f"| {' | '.join(line)} |" for line in lines)


def rows(main: Figures, base: Figures, base_nodes: int) -> list[Row]:
    """The rows for the figures that were measured. `base` holds the figures of the smaller cluster."""
    made = (*_references(main), *_answers(main, base, base_nodes), *_starts(main), *_sizes(main, base, base_nodes))
    return [row for row in made if row]


def _references(main: Figures) -> Iterator[Row | None]:
    for family in FAMILIES:
        yield _plain(f"kube-scheduler's attempt: {family}", main.get(f"scheduler.{family}.median_ms"), "ms")
    for family in DEVICE_FAMILIES:
        attempt = main.get(f"scheduler.devices.{family}.median_ms")
        yield _plain(f"kube-scheduler's attempt: devices by {family}", attempt, "ms")
    yield _plain("kube-scheduler's peak memory", main.get("scheduler.peak_mb"), "MB")
    slices = f", in {count:g} slices" if (count := main.get("kubectl.slices", 1)) > 1 else ""
    yield _plain(f"`kubectl get nodes,pods -A -o json`{slices}", main.get("kubectl.get_s"), "s")


def _answers(main: Figures, base: Figures, base_nodes: int) -> Iterator[Row | None]:
    attempts = {family: main.get(f"scheduler.{family}.median_ms") for family in FAMILIES}
    for family, attempt in attempts.items():
        value = main.get(f"engine.{family}.median_ms")
        yield _share(f"All rules, grouped: {family}", value, "ms", 1 / 25, attempt, "1/25 of the attempt")
    for family, attempt in attempts.items():
        value = main.get(f"idle.{family}.p95_ms")
        yield _share(f"Request, p95: {family}", value, "ms", 1 / 2, attempt, "half of the attempt")
    yield _plain("Pod changes a second, of 200 intended", main.get("churn.changes_per_s"), "")
    for family, attempt in attempts.items():
        value = main.get(f"churn.{family}.p95_ms")
        yield _share(f"Request during those, p95: {family}", value, "ms", 1, attempt, "the attempt")
    for family in FAMILIES:
        if (large := main.get(f"idle.{family}.median_ms")) and (small := base.get(f"idle.{family}.median_ms")):
            measured = f"{large / small:.1f} times ({_amount(large, 'ms')} to {_amount(small, 'ms')})"
            yield Row(f"Request against {base_nodes} nodes, median: {family}", measured, "3 times", large <= 3 * small)
    for family in DEVICE_FAMILIES:
        value, attempt = (main.get(f"{whose}devices.{family}.median_ms") for whose in ("", "scheduler."))
        yield _share(f"All rules, grouped: devices by {family}", value, "ms", 1 / 25, attempt, "1/25 of the attempt")
    yield at_most("All rules, grouped: 13 of 12 devices", main.get("devices.too_many_ms"), "ms", 10)
    for family in HEADROOM_FAMILIES:
        name = f"engine.headroom.{family}"
        yield _plain(f"Any first question after loading: {family}", main.get(f"{name}.loaded_ms"), "ms")
        yield at_most(f"Headroom, the first time: {family}", main.get(f"{name}.first_ms"), "ms", 50)
        yield at_most(f"Headroom: {family}", main.get(f"{name}.median_ms"), "ms", 50)
    yield at_most("What-if: NoExecute on 5% of the nodes", main.get("what_if.median_s"), "s", 2)


def _starts(main: Figures) -> Iterator[Row | None]:
    value, kubectl = main.get("live.start_s"), main.get("kubectl.get_s")
    yield _share("Start to first answer, empty database", value, "s", 1 / 3, kubectl, "1/3 of kubectl's")
    yield at_most("Restart to first answer", main.get("live.restart_s"), "s", 3)
    yield at_most("Restart to first answer, collecting nothing", main.get("uncollected.restart_s"), "s", 3)
    short, long = main.get("history.9_days.first_answer_s"), main.get("history.90_days.first_answer_s")
    yield at_most("First answer about a past moment, 9 days kept", short, "s", 1.5)
    yield at_most("First answer about a past moment, 90 days kept", long, "s", 1.5)
    if short and long:
        name = f"90 days against 9, with {main['history.daily_turnover_percent']:g}% of the pods replaced a day"
        yield Row(name, f"{long / short:.2f} times", "no slower, within 10%", long <= 1.1 * short)


def _sizes(main: Figures, base: Figures, base_nodes: int) -> Iterator[Row | None]:
    for name, figure in (("all processes", "live"), ("collecting nothing", "uncollected"), ("import", "import")):
        value, scheduler = main.get(f"{figure}.peak_mb"), main.get("scheduler.peak_mb")
        yield _share(f"Peak memory: {name}", value, "MB", 1 / 4, scheduler, "1/4 of the scheduler's")
    yield at_most("Unchanged snapshot: growth of the database", main.get("quiet.growth_bytes"), "bytes", 200)
    if (large := main.get("quiet.cpu_ms")) and (small := base.get("quiet.cpu_ms")):
        steps, base_steps = main["quiet.sqlite_steps"], base["quiet.sqlite_steps"]
        measured = f"{_amount(large, 'ms')} to {_amount(small, 'ms')}; {steps:,.0f} to {base_steps:,.0f} SQLite steps"
        is_level = steps <= 1.1 * base_steps and large <= 1.5 * small
        yield Row(f"Unchanged snapshot: work against {base_nodes} nodes", measured, "no growth", is_level)
    where = f", at {base_nodes} nodes" if base else ""
    for name in ("SQLite", "PostgreSQL"):
        value = (base or main).get(f"storage.{name.lower()}.lifetime_bytes")
        yield at_most(f"Storage per pod lifetime{where}: {name}", value, "bytes", 300)


def _plain(name: str, value: float | None, unit: str) -> Row | None:
    return None if value is None else Row(name, _amount(value, unit))


def at_most(name: str, value: float | None, unit: str, limit: float) -> Row | None:
    return None if value is None else Row(name, _amount(value, unit), _amount(limit, unit), value <= limit)


def _share(name: str, value: float | None, unit: str, share: float, whole: float | None, words: str) -> Row | None:
    if value is None:
        return None
    if whole is None:
        return Row(name, _amount(value, unit), words)
    return Row(name, _amount(value, unit), f"{_amount(share * whole, unit)}, {words}", value <= share * whole)


def _amount(value: float, unit: str) -> str:
    return f"{value:,.0f} {unit}".strip() if value >= 100 else f"{value:.3g} {unit}".strip()
