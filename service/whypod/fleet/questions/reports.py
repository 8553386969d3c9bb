"""The `reports` query: sums of waits, stages, taints, evictions and requests over a window, and what limits them."""

from collections.abc import Iterator, Mapping, Sequence
from copy import copy
from dataclasses import replace
from datetime import date, timedelta, tzinfo
from functools import lru_cache, partial

from whypod.advice.prevention import remedy_for
from whypod.advice.text.phrases import agree, duration, listed
from whypod.core import cursors
from whypod.core.errors import ForbiddenError, InvalidInputError, OutOfRangeError
from whypod.core.lazy import lazy
from whypod.core.time import HOUR, MINUTE, SECOND, Millis, format_time, to_datetime
from whypod.fleet.paging import checked_size
from whypod.fleet.questions.report_rows import Row, to_row, with_previous
from whypod.fleet.questions.report_window import DEFAULT_DAYS, ReportWindow, TeamChoice
from whypod.fleet.request_context import RequestContext
from whypod.fleet.scope.scope import names_a_node
from whypod.history.pages import Page
from whypod.history.reports import (
    GROUPINGS,
    CountedWaits,
    Dimension,
    Extent,
    Figures,
    Grouping,
    Periods,
    Report,
    ReportQuery,
    keys_of,
)
from whypod.history.spans import UserTaintChanges
from whypod.history.teams import NO_TEAM, UNKNOWN_TEAM, Teams

_SAME_START: Millis = HOUR  # The clusters of a fleet get their first snapshots one after another.
_USUAL_LAG: Millis = 10 * MINUTE  # While nothing changes, the recorder writes only now and then.


_ALL_TEAMS = TeamChoice()


@lru_cache(maxsize=1024)  # Thousands of rows share each period.
def _date_in(zone: tzinfo, moment: Millis) -> date:
    return to_datetime(moment).astimezone(zone).date()


def has_teams(report: Report) -> bool:
    return Dimension.TEAM in GROUPINGS[report]


class Reports:
    """All the reports of some clusters over one window. Each is read only when it is asked for.

    The window is cut to what is kept and to the present, and `notes` says so. If nothing is left of it, the constructor
    raises.
    """

    def __init__(
        self,
        request: RequestContext,
        asked: ReportWindow,
        clusters: Sequence[str] | None,
        team_choice: TeamChoice = _ALL_TEAMS,
    ) -> None:
        self.team_label, self.chosen_teams = team_choice.label or request.team_label, team_choice.teams
        if request.reader.redactor and names_a_node(self.team_label):
            raise ForbiddenError(f"Your scope hides the values of the label {self.team_label}.")
        self._remedy_for = partial(remedy_for, request.taints)
        chosen = request.clusters_at(clusters)
        self.clusters = chosen.names
        self.stale_clusters = chosen.stale()
        self._gaps_before_devices = [view.record.gap_before_devices for view in chosen.views]
        self.zone = asked.zone
        self.request = request
        self._reader = request.reader
        self._asked = asked
        self._teams_from: Reports | None = None
        self._extents = request.reader.report_extents(self.clusters)
        if not self._extents:
            raise OutOfRangeError("There is nothing to report: no cluster with a snapshot was found.")
        first = min(each.kept_from for each in self._extents)
        # One millisecond more, where that is all that a first snapshot has.
        present = max(first + 1, *(each.as_of for each in self._extents))
        # An answer that has read the clock is not kept, and a window that ended by the newest snapshot needs none.
        if asked.until is None or asked.until > present:
            present = max(present, request.present)
        if asked.since is not None and asked.until is not None and asked.since >= asked.until:
            raise InvalidInputError("The window must end after it begins.")
        if asked.since is not None and asked.since >= present:
            raise OutOfRangeError(f"The window begins in the future, at {format_time(asked.since)}.")
        self.until = present if asked.until is None else min(asked.until, present)
        if self.until <= first:
            raise OutOfRangeError(f"Nothing is kept of that window: the history begins at {format_time(first)}.")
        since = asked.since
        if since is None:
            since = Periods.start_of(self.date_of(self.until - 1) - timedelta(DEFAULT_DAYS - 1), self.zone)
        self.since = max(since, first)
        self._check_known()

    def _check_known(self) -> None:
        """Raises if no cluster has data that could answer for the window."""
        begun = [each for each in self._extents if each.kept_from < self.until]
        kept = [each for each in begun if each.as_of >= self.since]
        if not kept:
            newest = format_time(max(each.as_of for each in begun))
            raise OutOfRangeError(f"Nothing is known of that window: the newest snapshot before it is of {newest}.")
        if all(each.edge_for(self.since) == each.edge_for(self.until) for each in kept):
            raise OutOfRangeError("Of that time only whole UTC days are kept. Choose a window of a day or more.")

    @lazy
    def days(self) -> Periods:
        return Periods.days(self.since, self.until, self.zone)

    @property
    def reaches_present(self) -> bool:
        """Whether the window takes in every cluster's newest snapshot, and so counts all that still lasts."""
        return all(each.as_of <= self.until for each in self._extents)

    @lazy
    def previous(self) -> "Reports | None":
        """The same reports on the window before. None unless the history reaches back to its beginning."""
        since, until = self._window_before()
        first = min(each.kept_from for each in self._extents)
        if first > since + min(_SAME_START, (until - since) // 100):
            return None
        before = copy(self)
        for name in ("days", "previous", "teams"):
            vars(before).pop(name, None)
        before.since, before.until = max(since, first), until
        before._asked, before._teams_from = ReportWindow(before.since, until, self.zone), self
        try:
            before._check_known()
        except OutOfRangeError:
            return None
        return before

    def _window_before(self) -> tuple[Millis, Millis]:
        """As many days before, or the month before. Of a last day or month that is not over, as much is taken."""
        first_day, length = self.date_of(self.since), self.until - self.since
        if self.since != Periods.start_of(first_day, self.zone):
            return self.since - length, self.since
        is_whole = self.until == Periods.start_of(self.date_of(self.until), self.zone)
        if self._asked.is_month:
            start, is_whole = (first_day - timedelta(1)).replace(day=1), is_whole and self.date_of(self.until).day == 1
        else:
            start = first_day - timedelta(len(self.days.edges) - 1)
        since = Periods.start_of(start, self.zone)
        return since, self.since if is_whole else min(since + length, self.since)

    def previous_for(self, report: Report) -> "Reports | None":
        """The window before, unless this report was not recorded then. Its figures would read as an increase."""
        before = self.previous
        return None if before and before._lacks(report) else before

    def _lacks(self, report: Report) -> bool:
        """Whether a part of the window is from before whypod recorded what this report counts."""
        if report is Report.STAGES:
            return any(each.lacks_at(self.since, each.stages_since) for each in self._extents)
        if report in (Report.DEVICE_TAINTS, Report.DEVICE_EVICTIONS):
            return bool(self.device_notes)
        return report is Report.IDLE and bool(self.idle_notes)

    @property
    def comparison_note(self) -> str:
        """Says what the figures are compared with, or why they are not."""
        if (before := self.previous) is None:
            return "There is no comparison with the window before, since the history does not cover it."
        note = f"The window before runs from {self.time_of(before.since)} until {self.time_of(before.until)}."
        if late := [each.cluster for each in self._extents if each.kept_from > before.since + _SAME_START]:
            note += f" {listed(late, 5)} {agree(len(late), 'is', 'are')} known for only a part of it, if any."
        return note if self.previous_for(Report.STAGES) else f"{note} Stages were not recorded for all of it."

    @lazy
    def teams(self) -> Teams:
        """The teams of the namespaces. One reading serves this window and the one before."""
        if self._teams_from:
            return self._teams_from.teams
        return self._reader.teams(self.clusters, self.team_label, self._window_before()[0], self.until)

    @property
    def rolled_up_until(self) -> Millis | None:
        """The moment before which only daily sums are kept, or None if the whole window has the detail."""
        ends = (
            each.detail_from
            for each in self._extents
            if max(each.kept_from, self.since) < min(each.detail_from, self.until)
        )
        return max(ends, default=None)

    @property
    def notes(self) -> list[str]:
        """What a reader must know to trust the figures."""
        notes = []
        if self._asked.since is not None and self._asked.since < self.since:
            notes.append(f"The window was cut to begin at {self.time_of(self.since)}: nothing earlier is kept.")
        if self._asked.until is not None and self._asked.until > self.until:
            notes.append(f"The window was cut to end now, at {self.time_of(self.until)}.")
        return notes + self.data_notes

    @property
    def data_notes(self) -> list[str]:
        """Those of the `notes` that are about the data, for a page that shows the window itself."""
        notes = []
        if (rolled_up_until := self.rolled_up_until) is not None:
            notes.append(
                f"Before {self.time_of(rolled_up_until)} only sums of UTC days are kept. Each counts whole, in the"
                " window and on the day that hold its middle, and its waits' percentiles are within 5%."
            )
        if self.team_label != self.request.team_label and not self._teams_seen():
            notes.append(f"No namespace had the label {self.team_label}.")
        if self.chosen_teams is not None:
            notes.append(
                f"Waits, stages and evictions are only those of namespaces whose label {self.team_label} was"
                f" {' or '.join(self.chosen_teams) or 'in an empty list'} at the time. The other figures are"
                " not limited to teams."
            )
            seen = self._teams_seen()
            if unseen := [team for team in self.chosen_teams if team not in {*seen, NO_TEAM, UNKNOWN_TEAM}]:
                choices = f" The teams are {listed(sorted(seen), 10)}." if seen else ""
                notes.append(f"No namespace had {listed(unseen, 5)} as its label {self.team_label}.{choices}")
        known = {each.cluster for each in self._extents}
        remarks = {
            "without a snapshot so far": [name for name in self.clusters if name not in known],
            "known for only the later part of the window, if any": [
                each.cluster for each in self._extents if each.kept_from > self.since + _SAME_START
            ],
            "not fully recorded yet, so waits, stages, evictions and requests are incomplete": [
                each.cluster for each in self._extents if self._is_behind(each)
            ],
            "without recorded stages for the earlier part of the window, or all of it": [
                each.cluster for each in self._extents if each.lacks_at(self.since, each.stages_since)
            ],
            "imported, so only instants were observed": [each.cluster for each in self._extents if each.imported],
            "not being watched now, so figures end at the newest snapshot": [
                each.cluster
                for each in self._extents
                if each.cluster in self.stale_clusters and each.as_of < self.until
            ],
        }
        for remark, names in remarks.items():
            if names:
                notes.append(f"{listed(names, 5)} {agree(len(names), 'is', 'are')} {remark}.")
        return notes + self.estimate_notes

    def _teams_seen(self) -> set[str]:
        return {team for changes in self.teams.changes.values() for _, team in changes} - {NO_TEAM, UNKNOWN_TEAM}

    @property
    def estimate_notes(self) -> list[str]:
        """Says where requests and idle resources are not the exact sums over the history. `notes` includes these."""
        notes = []
        # A day that is rolled up counts whole, with all its estimates.
        since = min(self.since, *(each.edge_for(self.since) for each in self._extents))
        until = max(self.until, *(each.edge_for(self.until) for each in self._extents))
        if estimated := self._reader.estimated_times(self.clusters, since, until):
            names = [f"{name} ({duration(max(length, SECOND))})" for name, length in estimated.items()]
            notes.append(
                f"Requests and idle resources are estimates for some of the time in {listed(names, 5)}: changes came"
                " too fast to measure each one."
            )
        cuts = [edge for edge in self.days.edges if edge % HOUR]
        if names := [each.cluster for each in self._extents if any(map(each.has_only_hourly_usage_at, cuts))]:
            notes.append(
                f"Release 0.1.0 kept the requests in {listed(names, 5)} as hourly means, so they are estimates where"
                " the window or one of its days begins or ends within such an hour."
            )
        return notes

    @property
    def device_notes(self) -> list[str]:
        """What a reader must also know to trust the figures about devices."""
        names = [gap.cluster for gap in self._gaps_before_devices if gap and gap.overlaps(self.since, self.until)]
        unknown = f"The devices of {listed(names, 5)} are known for only the later part of the window, if any."
        return [unknown] if names else []

    @property
    def idle_notes(self) -> list[str]:
        """What a reader must also know to trust the figures about idle resources."""
        names = [each.cluster for each in self._extents if each.lacks_at(self.since, each.idle_since)]
        unknown = f"What stood idle in {listed(names, 5)} is known for only the later part of the window, if any."
        return [unknown] if names else []

    def notes_on(self, report: Report, compare: bool = False) -> list[str]:
        """All that a reader must know to trust one report, and its comparison with the window before."""
        notes = self.notes + (self.idle_notes if report is Report.IDLE else [])
        notes += self.device_notes if report in (Report.DEVICE_TAINTS, Report.DEVICE_EVICTIONS) else []
        if not compare:
            return notes
        if self.previous and self.previous._lacks(report):
            return [*notes, "There is no comparison, since this report does not cover all of the window before."]
        if self.previous and report in (Report.USAGE, Report.IDLE):
            notes += (f"For the window before: {note}" for note in self.previous.estimate_notes)
        return [*notes, self.comparison_note]

    def _is_behind(self, extent: Extent) -> bool:
        recorded = extent.recorded_until
        return recorded is None or recorded < min(extent.as_of - _USUAL_LAG, self.until)

    def page(
        self, report: Report, group_by: Sequence[Dimension], first: int, after: str | None = None, compare: bool = False
    ) -> Page[Row]:
        """Returns a page of a report's rows, or with `compare` of its `compared_rows`."""
        if not compare or Dimension.DAY in group_by:
            return self.page_of(self.query(report, group_by), first, after)
        # The cursor holds a row's place, since its group may be a name that the scope hides.
        list_name, size = f"compared {report} by {' '.join(keys_of(group_by))}", checked_size(first)
        start = 0 if after is None else max(cursors.decode(after, list_name, int)[0], 0)
        rows = list(self.compared_rows(report, group_by))
        shown = rows[start : start + size]
        cursor = cursors.encode(list_name, start + len(shown)) if shown else None
        return Page(shown, len(rows), start + size < len(rows), cursor)

    def page_of(self, query: ReportQuery, first: int, after: str | None = None) -> Page[Row]:
        page = self._reader.report(query, checked_size(first), after)
        return page.with_items([self._row(query, figures) for figures in page.items])

    def tables(self, report: Report, groupings: Sequence[Grouping], *, percentiles: bool = True) -> list[Page[Row]]:
        """Returns the first rows of several groupings. If the report has teams, it is read once for them all."""
        if not has_teams(report):
            return [
                self._all_rows(report, group_by) if first is None else self.page(report, group_by, first)
                for group_by, first in groupings
            ]
        query = self.query(report, [dimension for group_by, _ in groupings for dimension in group_by])
        pages = self._reader.report_tables(replace(query, percentiles=percentiles), groupings)
        return [page.with_items([self._row(query, figures) for figures in page.items]) for page in pages]

    def _all_rows(self, report: Report, group_by: Sequence[Dimension]) -> Page[Row]:
        rows = list(self.rows(self.query(report, group_by)))
        return Page(rows, len(rows), False, None)

    def compared_rows(self, report: Report, group_by: Sequence[Dimension]) -> Iterator[Row]:
        """Yields all the rows with their `previous`, and then the groups that occur only in the window before.

        Nothing is compared if there is no such window, or by day, since the windows have no day in common.
        """
        query = self.query(report, group_by)
        if Dimension.DAY in group_by or (before := self.previous_for(report)) is None:
            return self.rows(query)
        earlier = list(before.rows(before.query(report, group_by)))
        return with_previous(report, self.rows(query), earlier)

    def counted_waits(
        self,
        among: Mapping[str, Sequence[str]],
        least_duration: Millis,
        with_later: bool,
        first: int,
        after: str | None,
    ) -> CountedWaits:
        """Returns the waits that the report counts in the groups with these values, by field of `Group`."""
        query = self.query(Report.WAITS, [])
        query = replace(query, among={**query.among, **among})
        return self._reader.counted_waits(query, least_duration, with_later, checked_size(first), after)

    def rows(self, query: ReportQuery) -> Iterator[Row]:
        """Yields all the rows of a query. A database connection is held until the last."""
        return (self._row(query, figures) for figures in self._reader.report_rows(query))

    def query(self, report: Report, group_by: Sequence[Dimension]) -> ReportQuery:
        as_of = {each.cluster: each.as_of for each in self._extents}
        query = ReportQuery(report, self.days, self.clusters, group_by, as_of=as_of, remedy_for=self._remedy_for)
        if has_teams(report) and self.chosen_teams is not None:
            return replace(query, teams=self.teams, among={"team": self.chosen_teams})
        return replace(query, teams=self.teams) if Dimension.TEAM in group_by else query

    def taint_changes_by_user(self) -> list[UserTaintChanges]:
        """Who added and removed taints. Names are not rolled up, so this covers only the days that have the detail."""
        return self._reader.taint_changes_by_user(self.clusters, self.since, self.until)

    def date_of(self, moment: Millis) -> date:
        return _date_in(self.zone, moment)

    def time_of(self, moment: Millis) -> str:
        return f"{to_datetime(moment).astimezone(self.zone):%Y-%m-%d %H:%M %Z}"

    def _row(self, query: ReportQuery, figures: Figures) -> Row:
        period = figures.group.period
        day = None if period is None else self.date_of(query.periods.edges[period])
        return to_row(query.report, figures, day)
