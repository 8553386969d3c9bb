"""The `timeline` question: what happened to nodes, as a list of events and gaps with the newest beginning first.

Events are grouped when they are read, and are not stored, because the filter decides which changes belong together.
"""

from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

from whypod.advice.node_history.events import PERIOD, NodeEvent, deciding_window, find_events
from whypod.advice.node_history.phrases import describe_event
from whypod.advice.taint_catalogue import TaintCategory
from whypod.advice.text.phrases import duration
from whypod.core import cursors
from whypod.core.time import MINUTE, SECOND, Millis, format_time
from whypod.fleet.paging import checked_size
from whypod.fleet.questions.gaps import open_gaps
from whypod.fleet.questions.spans import ANY_CATEGORY, Categories, stale_for
from whypod.fleet.request_context import RequestContext
from whypod.history.clusters import ClusterRecord
from whypod.history.gaps import NO_DEVICES_YET, ClusterGap
from whypod.history.spans import SpanFilter
from whypod.kube.transitions import Subject, Transition

_GAP_SERIAL, _DEVICE_GAP_SERIAL = -1, -2
_FIRST_STEP, _SHORTEST_STEP = 2 * PERIOD, 20 * MINUTE


@dataclass(frozen=True, slots=True)
class TimelineFilter:
    """Which changes count: those of some nodes in a window, to taints of some categories or to some subjects."""

    spans: SpanFilter
    categories: Categories = ANY_CATEGORY
    subjects: Collection[Subject] | None = None

    def possible_subjects(self) -> set[Subject]:
        """Returns the subjects that can match. A filter on an effect leaves only taints.

        The taints of devices must be asked for, so that no program takes them for those of nodes.
        """
        if self.spans.devices:
            return {Subject.DEVICE_TAINT}.intersection(Subject if self.subjects is None else self.subjects)
        subjects = set(Subject) - {Subject.DEVICE_TAINT} if self.subjects is None else set(self.subjects)
        if self.spans.key is not None or self.spans.value is not None:
            subjects &= {Subject.TAINT, Subject.DEVICE_TAINT, Subject.LABEL}
        if self.spans.effect is not None or self.categories.only is not None:
            subjects &= {Subject.TAINT, Subject.DEVICE_TAINT}
        return subjects


class _EntryPosition(NamedTuple):
    """An entry's sort key, which a cursor holds too."""

    at: Millis
    cluster: str
    serial: int


@dataclass(frozen=True, slots=True)
class TimelineEntry:
    """One line of a timeline: an event on some nodes, or a gap."""

    position: _EntryPosition
    what: NodeEvent | ClusterGap
    gaps: Sequence[ClusterGap]
    """The gaps that overlap it, whether they hide one of its changes or only lie between two."""

    @property
    def overlaps_gap(self) -> bool:
        return bool(self.gaps)

    @property
    def last_at(self) -> Millis | None:
        """When the last change was seen, or the gap ended."""
        return self.what.last_at if isinstance(self.what, NodeEvent) else self.what.end

    @property
    def description(self) -> str:
        """What happened, in one line and without the time."""
        if isinstance(self.what, NodeEvent):
            return describe_event(self.what) + _remark_on_gaps(self.what, self.gaps)
        gap = self.what
        if gap.reason == NO_DEVICES_YET:
            ending = "so far" if gap.end is None else f"until {format_time(gap.end)}"
            return f"The taints of devices are unknown {ending}: no ResourceSlices had been collected or imported"
        length = "since then" if gap.end is None else f"for {duration(max(gap.end - gap.start, SECOND))}"
        return f"Nothing was observed {length}: {gap.reason.removesuffix('.')}"


def _remark_on_gaps(event: NodeEvent, gaps: Sequence[ClusterGap]) -> str:
    if not gaps:
        return ""
    unseen = [any(gap.overlaps(each.not_before, each.at) for gap in gaps) for each in event.transitions]
    return ", during a gap" if all(unseen) else ", partly during a gap" if any(unseen) else ", with a gap in between"


@dataclass(frozen=True, slots=True)
class TimelinePage:
    entries: list[TimelineEntry]
    has_next: bool
    end_cursor: str | None
    stale_clusters: list[str]


def timeline(request: RequestContext, wanted: TimelineFilter, first: int, after: str | None) -> TimelinePage:
    chosen = request.clusters_during(wanted.spans)
    spans = replace(wanted.spans, devices=wanted.spans.devices or wanted.possible_subjects() == {Subject.DEVICE_TAINT})
    narrowed = replace(wanted, spans=wanted.categories.narrow(request, spans))
    records, gaps = [view.record for view in chosen.views], open_gaps(chosen.views)
    if spans.devices:
        gaps += filter(None, (record.gap_before_devices for record in records))
    return _TimelineReader(request, records, gaps, narrowed).page(checked_size(first), after, stale_for(chosen, spans))


@dataclass(frozen=True, slots=True)
class _TimelineReader:
    """Merges the entries of several clusters."""

    request: RequestContext
    clusters: Sequence[ClusterRecord]
    unstored_gaps: Sequence[ClusterGap]
    wanted: TimelineFilter

    def page(self, first: int, after: str | None, stale_clusters: list[str]) -> TimelinePage:
        """Reads back in time in growing steps, until the page is full or the history begins."""
        newest = max((record.as_of or 0 for record in self.clusters), default=0)
        # Later pages see the history as the first did, or newer changes could regroup the older ones.
        horizon, last = (newest, None) if after is None else _read_cursor(after)
        window = self.wanted.spans
        until = horizon if window.until is None else min(horizon, window.until)
        starts = {
            record.name: max(record.history_since, window.since or 0)
            for record in self.clusters
            if record.history_since is not None
        }
        readers = [_ClusterReader(self, name, start, until) for name, start in starts.items()]
        since = min(starts.values(), default=until)

        entries: list[TimelineEntry] = []
        high = max(since, until) if last is None else min(max(since, until), last.at)
        # A node's whole history is one short index range, and many clusters fill a page sooner than one.
        is_one_node = window.node_uids or window.node_name
        step = high - since if is_one_node else max(_FIRST_STEP // max(len(readers), 1), _SHORTEST_STEP)
        while high >= since and len(entries) <= first:
            low = max(since, high - step)
            found = (entry for reader in readers for entry in reader.entries(low, high))
            entries += (entry for entry in found if last is None or entry.position < last)
            high, step = low - 1, 3 * step
        entries.sort(key=lambda entry: entry.position, reverse=True)
        chosen = entries[:first]
        cursor = cursors.encode("timeline", horizon, *chosen[-1].position) if chosen else None
        return TimelinePage(chosen, len(entries) > first, cursor, stale_clusters)


class _ClusterReader:
    """Reads one cluster backwards through a window, and no transition twice."""

    def __init__(self, timeline: _TimelineReader, cluster: str, since: Millis, until: Millis) -> None:
        self._timeline = timeline
        self._cluster = cluster
        self._since = since
        self._unread_until = until
        self._transitions: list[Transition] = []
        self._gaps_read: tuple[Millis, Millis, list[ClusterGap]] | None = None

    def entries(self, low: Millis, high: Millis) -> Iterator[TimelineEntry]:
        """Yields the entries that begin from `low` to `high`."""
        events = list(find_events(self._around(low, high), low, high))
        gaps = self._gaps(
            min([low, *(event.not_before for event in events)]), max([high, *(event.last_at for event in events)])
        )
        for event in events:
            overlaps = [gap for gap in gaps if gap.overlaps(event.not_before, event.last_at)]
            yield TimelineEntry(_EntryPosition(event.first.at, self._cluster, event.first.serial), event, overlaps)
        for gap in gaps:
            # One that began before the window is listed at the window's start.
            at = max(gap.start, self._since)
            if low <= at <= high and gap.overlaps(self._since, self._timeline.wanted.spans.until):
                # The time before devices were known may begin together with a gap in collecting.
                serial = _DEVICE_GAP_SERIAL if gap.reason == NO_DEVICES_YET else _GAP_SERIAL
                yield TimelineEntry(_EntryPosition(at, self._cluster, serial), gap, [gap])

    def _around(self, low: Millis, high: Millis) -> list[Transition]:
        """Returns the transitions in a range, with those nearby that may belong to the same events."""
        store, wanted = self._timeline.request.reader, self._timeline.wanted
        start, end = deciding_window(low, high)
        start = max(start, self._since)
        self._transitions = [each for each in self._transitions if each.at <= end]
        if start <= self._unread_until:
            unread = replace(wanted.spans, since=start, until=min(end, self._unread_until))
            with_startup = wanted.categories.includes(TaintCategory.STARTUP)
            subjects = wanted.possible_subjects()
            self._transitions[:0] = store.transitions(self._cluster, unread, subjects, with_startup=with_startup)
            self._unread_until = start - 1
        return self._transitions

    def _gaps(self, since: Millis, until: Millis) -> list[ClusterGap]:
        """Returns the gaps in a range and some nearby, which mostly spares the next step a read."""
        if self._gaps_read is None or since < self._gaps_read[0] or until > self._gaps_read[1]:
            self._gaps_read = since - PERIOD, until + PERIOD, self._read_gaps(since - PERIOD, until + PERIOD)
        return self._gaps_read[2]

    def _read_gaps(self, since: Millis, until: Millis) -> list[ClusterGap]:
        closed = self._timeline.request.reader.gaps(self._cluster, since, until + 1)
        gaps = [gap for gap in self._timeline.unstored_gaps if gap.cluster == self._cluster]
        gaps += (ClusterGap(self._cluster, gap.start, gap.end, gap.reason) for gap in closed)
        # A snapshot may just have closed the open one.
        return list({gap.start: gap for gap in gaps}.values())


def _read_cursor(cursor: str) -> tuple[Millis, _EntryPosition]:
    horizon, at, cluster, serial = cursors.decode(cursor, "timeline", int, int, str, int)
    if max(abs(horizon), abs(at)) >= 2**62:  # Sums with them must still fit into 64 bits.
        raise cursors.UnknownCursorError
    return horizon, _EntryPosition(at, cluster, serial)
