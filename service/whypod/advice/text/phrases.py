"""Helpers for English sentences: counts, lists, durations and times."""

from collections.abc import Iterable

from whypod.core.time import DAY, HOUR, MINUTE, SECOND, Millis, to_datetime


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def agree(count: int, singular: str, plural: str) -> str:
    return singular if count == 1 else plural


def ordinal(number: int) -> str:
    """A place in a ranking, as in `third` or `22nd`."""
    if number <= 5:
        return ("first", "second", "third", "fourth", "fifth")[number - 1]
    return f"{number:,}{'th' if number % 100 in (11, 12, 13) else {1: 'st', 2: 'nd', 3: 'rd'}.get(number % 10, 'th')}"


def listed(items: Iterable[object], most: int = 3, conjunction: str = "and") -> str:
    """Join items as in "a, b and c", or "a, b, c and 4 more"."""
    every = list(items)
    texts = [str(item) for item in every[:most]]
    if len(every) > most:
        texts.append(f"{len(every) - most:,} more")
    return "".join(texts) if len(texts) < 2 else f"{', '.join(texts[:-1])} {conjunction} {texts[-1]}"


def is_ambiguous(name: str) -> str:
    return f"{name!r} can mean several things."


def did_you_mean(names: Iterable[str]) -> str:
    """A question that suggests these names, to append to a sentence. Empty if there are none."""
    choices = listed(names, conjunction="or")
    return choices and f" Did you mean {choices}?"


def duration(length: Millis) -> str:
    if length < MINUTE:
        return f"{max(length, 0) // SECOND} s"
    if length < 2 * HOUR:
        return f"{length // MINUTE} min"
    return f"{length // HOUR} h" if length < 2 * DAY else f"{length // DAY} days"


def clock_time(moment: Millis, seen_from: Millis) -> str:
    """The time of day, with the date unless it is the reader's own."""
    time = to_datetime(moment)
    same_day = time.date() == to_datetime(seen_from).date()
    return f"at {time:%H:%M} UTC" if same_day else f"on {time:%Y-%m-%d} at {time:%H:%M} UTC"


def clock_range(first: Millis, last: Millis, seen_from: Millis) -> str:
    """The times of day from one moment to another, or one time if both fall into the same minute."""
    start, end = clock_time(first, seen_from), clock_time(last, seen_from)
    if start == end:
        return start
    start = start.partition(" ")[2].removesuffix(" UTC")
    return f"from {start} to {clock_time(last, first).partition(' ')[2]}"


def sentence(text: str) -> str:
    """Capitalize a text and end it with a full stop. A first word such as worker-1 keeps its spelling."""
    first_word = text.partition(" ")[0]
    start = text[:1].upper() if first_word.isalpha() and first_word.islower() else text[:1]
    return f"{start}{text[1:]}{'' if text.endswith(('.', ':', '?')) else '.'}"


def quoted(value: str) -> str:
    return f'"{value}"'


def excerpt(message: str, most: int = 200) -> str:
    """Another program's message, on one line and cut short."""
    line = " ".join(message.split())
    return line if len(line) <= most else f"{line[: most - 3]}..."
