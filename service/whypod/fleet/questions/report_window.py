"""What a caller chooses for a report: its window, and its teams."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import UTC, date, timedelta, tzinfo

from whypod.core.errors import InvalidInputError
from whypod.core.time import Millis
from whypod.fleet.request_context import RequestContext
from whypod.history.reports import (
    Periods,
)
from whypod.history.teams import NO_TEAM, UNKNOWN_TEAM
from whypod.kube.moments import is_dated, parse_moment, parse_zone
from whypod.kube.selectors import is_label_key, is_label_value

DEFAULT_DAYS = 30
_MONTH = re.compile(r"\d{4}-\d\d")


@dataclass(frozen=True, slots=True)
class ReportWindow:
    """The window that a caller asks for: from `since` up to, but not at, `until`.

    Without them, it is the last `DEFAULT_DAYS` days.
    """

    since: Millis | None = None
    until: Millis | None = None
    zone: tzinfo = UTC
    is_month: bool = False
    """Whether it was asked for as a month, and so is compared with the month before."""

    @classmethod
    def read(
        cls,
        since: Millis | None = None,
        until: Millis | None = None,
        month: str | None = None,
        time_zone: str | None = None,
    ) -> "ReportWindow":
        """Makes a window from two moments, or from a month such as `2026-03` in the time zone."""
        zone = parse_zone(time_zone)
        if month is None:
            return cls(since, until, zone)
        if since is not None or until is not None:
            raise InvalidInputError("Give either a month, or since and until.")
        try:
            first = date.fromisoformat(f"{month}-01" if _MONTH.fullmatch(month) else "")
            following = (first + timedelta(31)).replace(day=1)
        except (ValueError, OverflowError):
            raise InvalidInputError(f"{month!r} is not a month, such as 2026-03.") from None
        return cls(Periods.start_of(first, zone), Periods.start_of(following, zone), zone, is_month=True)

    @classmethod
    def read_relative(
        cls,
        request: RequestContext,
        since: str | None,
        until: str | None,
        month: str | None,
        time_zone: str | None,
        at: Millis | None = None,
    ) -> "ReportWindow":
        """Parses a window as a person types it. An end is such as `7d`, `yesterday` or a date in the time zone.

        One without a date counts back from `at`, or else from the present.
        """
        zone = parse_zone(time_zone)
        start, end = (
            None if text is None else parse_moment(text, 0 if is_dated(text) else at or request.present, zone)
            for text in (since, until)
        )
        return cls.read(start, end, month, time_zone)


@dataclass(frozen=True, slots=True)
class TeamChoice:
    """How a report tells teams apart, and which it keeps."""

    label: str | None = None
    """The namespace label that names a team, or None for that of the settings."""
    teams: Sequence[str] | None = None
    """The teams to keep, or None for all."""

    def __post_init__(self) -> None:
        if self.label is not None and not is_label_key(self.label):
            raise InvalidInputError(f"{self.label[:100]!r} is not a label's key, such as team or example.com/owner.")
        for team in self.teams or ():
            if team not in (NO_TEAM, UNKNOWN_TEAM) and not (team and is_label_value(team)):
                raise InvalidInputError(
                    f"{team[:100]!r} is not a team. Give the label's value, such as payments, or {NO_TEAM} or"
                    f" {UNKNOWN_TEAM}."
                )
