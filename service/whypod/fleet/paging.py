"""The limit on a page's size, and paging through lists in memory. A cursor is an item's key, not an offset."""

from bisect import bisect_right
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Generic, TypeVar

from whypod.core import cursors
from whypod.core.errors import InvalidInputError, LimitExceededError
from whypod.history.pages import LARGEST_PAGE, Page

T = TypeVar("T")

_LIST_NAME = "after"


@dataclass(frozen=True, slots=True)
class FleetPage(Generic[T]):
    """A page of a list that spans clusters, with the names of the clusters whose data is not current."""

    page: Page[T]
    stale_clusters: list[str]


def checked_size(first: int) -> int:
    if not 0 <= first <= LARGEST_PAGE:
        error = InvalidInputError if first < 0 else LimitExceededError
        raise error(f"A page holds 0 to {LARGEST_PAGE} items, not {first}. Use its end cursor for more.")
    return first


def key_in(cursor: str) -> str:
    """Returns the key of the last item before a cursor that `page_of` has made."""
    key: str = cursors.decode(cursor, _LIST_NAME, str)[0]
    return key


def page_of(items: Sequence[T], key: Callable[[T], str], first: int, after: str | None) -> Page[T]:
    """Returns the page of `items` after a cursor. The items must be sorted by their keys, which must differ."""
    start = 0 if after is None else bisect_right(items, key_in(after), key=key)
    chosen = list(items[start : start + checked_size(first)])
    cursor = cursors.encode(_LIST_NAME, key(chosen[-1])) if chosen else None
    return Page(chosen, len(items), start + len(chosen) < len(items), cursor)
