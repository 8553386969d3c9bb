"""Parses the times, durations and time zones that people type, such as "2h ago", "7d" or "europe/berlin"."""

import re
from datetime import UTC, datetime, timedelta, tzinfo
from functools import cache
from zoneinfo import ZoneInfo, available_timezones

import durationpy

from whypod.core.errors import InvalidInputError
from whypod.core.time import Millis, to_datetime, to_millis

_UNITS = {
    spelling: spellings[0]
    for spellings in (
        ("ms",),
        ("s", "sec", "secs", "second", "seconds"),
        ("m", "min", "mins", "minute", "minutes"),
        ("h", "hr", "hrs", "hour", "hours"),
        ("d", "day", "days"),
        ("w", "week", "weeks"),
    )
    for spelling in spellings
}
_PART = re.compile(r"([0-9]{1,12}(?:\.[0-9]{1,9})?) ?([a-z]+) ?")
_DURATION = re.compile(f"(?:{_PART.pattern}){{1,6}}")
_AGO = re.compile(r"(?:now ?- ?|-)?(.+?)(?: ago)?")
_CLOCK = re.compile(r"([01]?[0-9]|2[0-3]):([0-5][0-9])(?::([0-5][0-9]))?(z| utc)?")
_DATED = re.compile(r"[0-9]{4}-[0-9]{2}-[0-9]{2}(?:[t ].+)?")
_EPOCH_MILLIS = re.compile(r"[0-9]{13}")
# In a URL, an offset's plus sign turns into a space.
_LOST_PLUS = re.compile(r"(:[0-9]{2}(?:\.[0-9]+)?) ([0-9]{2}:?[0-9]{2})$")
_DAYS_BACK = {"today": 0, "yesterday": 1}


def parse_duration(text: str) -> Millis:
    """Parse a duration such as 90s, 1h30m or 7 days."""
    length = _duration(_normalized(text))
    if length is None:
        raise InvalidInputError(f"{text[:100]!r} is not a length of time, such as 90s, 15m, 2h or 7d.")
    return length


def parse_moment(text: str, now: Millis, zone: tzinfo = UTC) -> Millis:
    """Parse a time. A duration counts back from `now`, and a date or time without a zone is read in `zone`."""
    try:
        moment = _moment(_normalized(text), now, zone)
        if moment is not None:
            to_datetime(moment)
            return moment
    except (ValueError, OverflowError):
        pass
    raise InvalidInputError(
        f"{text[:100]!r} is not a time. Write how long ago, such as 90m, 2h or 7d, "
        "yesterday, a date, such as 2026-03-01, or a time, such as 2026-03-01T09:30:00Z."
    )


def parse_zone(text: str | None) -> tzinfo:
    """Parse the name of an IANA time zone, in any letter case. None stands for UTC."""
    if text is None:
        return UTC
    if name := _zone_names().get(_normalized(text).replace(" ", "_")):
        return ZoneInfo(name)
    raise InvalidInputError(f"{text[:100]!r} is not an IANA time zone, such as Europe/Berlin.")


@cache
def _zone_names() -> dict[str, str]:
    return {name.lower(): name for name in available_timezones()}


def is_dated(text: str) -> bool:
    """Whether a time names its date, so that `parse_moment` gives the same for it at any time."""
    return any(each.fullmatch(_normalized(text)) for each in (_DATED, _EPOCH_MILLIS))


def _normalized(text: str) -> str:
    return " ".join(text.lower().split())


def _duration(text: str) -> Millis | None:
    parts = _PART.findall(text) if _DURATION.fullmatch(text) else []
    if not parts or any(unit not in _UNITS for _, unit in parts):
        return None
    try:
        length: timedelta = durationpy.from_str("".join(number + _UNITS[unit] for number, unit in parts))
    except ValueError:
        return None
    return length // timedelta(milliseconds=1)


def _moment(text: str, now: Millis, zone: tzinfo) -> Millis | None:
    if text == "now":
        return now
    if _EPOCH_MILLIS.fullmatch(text):
        return int(text)
    if text in _DAYS_BACK:
        day = to_datetime(now).astimezone(zone).date() - timedelta(days=_DAYS_BACK[text])
        return to_millis(datetime(day.year, day.month, day.day, tzinfo=zone))
    if clock := _CLOCK.fullmatch(text):
        local = to_datetime(now).astimezone(UTC if clock[4] else zone)
        today = local.replace(hour=int(clock[1]), minute=int(clock[2]), second=int(clock[3] or 0), microsecond=0)
        return to_millis(today if today <= local else today - timedelta(days=1))
    if _DATED.fullmatch(text):
        written = datetime.fromisoformat(_LOST_PLUS.sub(r"\1+\2", text).replace(" utc", "z").upper())
        return to_millis(written if written.tzinfo else written.replace(tzinfo=zone))
    ago = _AGO.fullmatch(text)
    length = _duration(ago[1]) if ago else None
    return None if length is None else now - length
