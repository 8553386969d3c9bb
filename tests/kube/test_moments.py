from zoneinfo import ZoneInfo

import pytest
from hypothesis import given
from hypothesis import strategies as st

from whypod.core.errors import InvalidInputError
from whypod.core.time import format_time, parse_time
from whypod.kube.moments import parse_duration, parse_moment, parse_zone

NOW = parse_time("2026-03-01T12:00:00Z")


@pytest.mark.parametrize(
    ("typed", "meant"),
    [
        ("now", "2026-03-01T12:00:00Z"),
        ("2h", "2026-03-01T10:00:00Z"),
        (" 1H30M ", "2026-03-01T10:30:00Z"),
        ("1.5h", "2026-03-01T10:30:00Z"),
        ("90m ago", "2026-03-01T10:30:00Z"),
        ("1 hour 30 minutes ago", "2026-03-01T10:30:00Z"),
        ("now-2h", "2026-03-01T10:00:00Z"),
        ("-7d", "2026-02-22T12:00:00Z"),
        ("1w", "2026-02-22T12:00:00Z"),
        ("today", "2026-03-01T00:00:00Z"),
        ("yesterday", "2026-02-28T00:00:00Z"),
        ("9:41", "2026-03-01T09:41:00Z"),
        ("14:02 UTC", "2026-02-28T14:02:00Z"),
        ("2026-02-10", "2026-02-10T00:00:00Z"),
        ("2026-02-10 09:30", "2026-02-10T09:30:00Z"),
        ("2026-02-10 09:30 UTC", "2026-02-10T09:30:00Z"),
        ("2026-02-10T09:30:00.250Z", "2026-02-10T09:30:00.250Z"),
        ("2026-02-10T09:30:00+02:00", "2026-02-10T07:30:00Z"),
        ("2026-02-10T09:30:00 02:00", "2026-02-10T07:30:00Z"),
    ],
)
def test_moments(typed, meant):
    assert parse_moment(typed, NOW) == parse_time(meant)


@pytest.mark.parametrize(
    ("typed", "meant"),
    [("2026-02-10", "2026-02-09T23:00:00Z"), ("12:30", "2026-03-01T11:30:00Z"), ("11:30z", "2026-03-01T11:30:00Z")],
)
def test_what_names_no_zone_is_read_in_the_given_one(typed, meant):
    assert parse_moment(typed, NOW, ZoneInfo("Europe/Berlin")) == parse_time(meant)


@pytest.mark.parametrize("typed", ["", "2", "1mm", "h", "2026-02-30", "25:00", "999999999999w", "999999w", "node-1"])
def test_anything_else_is_refused_with_examples(typed):
    with pytest.raises(InvalidInputError, match=r"is not a time\. Write how long ago"):
        parse_moment(typed, NOW)


def test_lengths():
    assert [parse_duration(text) for text in ("90s", "15 min", "1d12h")] == [90_000, 900_000, 129_600_000]
    with pytest.raises(InvalidInputError, match="not a length of time"):
        parse_duration("-5m")


@given(st.text("0123456789-:.+ TZhmdw", max_size=26))
def test_a_text_is_refused_or_gives_a_moment_that_can_be_written(text):
    try:
        moment = parse_moment(text, NOW)
    except InvalidInputError:
        return
    assert parse_time(format_time(moment)) == moment


def test_a_time_zone_is_read_in_any_letter_case():
    assert parse_zone(" europe/BERLIN ") == ZoneInfo("Europe/Berlin")
    assert parse_zone("america/new york") == ZoneInfo("America/New_York")
    for wrong in ("", "Europe", "Mars/Olympus"):
        with pytest.raises(InvalidInputError, match="is not an IANA time zone"):
            parse_zone(wrong)
