"""Bounded caches that live exactly as long as the immutable object that their results depend on."""

from collections import OrderedDict
from collections.abc import Callable, Hashable
from functools import wraps
from threading import Lock
from typing import Any, Generic, ParamSpec, TypeVar, cast

from whypod.core.lazy import lazy

P = ParamSpec("P")
T = TypeVar("T")
_MISSING: Any = object()


class CacheOwner:
    """An immutable object that holds the results of `cached` functions, in a separate cache for each function."""

    @lazy
    def _caches(self) -> dict[object, OrderedDict[Hashable, Any]]:
        # An explanation makes over a hundred look-ups, and an `LRUCache` takes several times as long for each.
        return {}

    def drop_results(self) -> None:
        """Empty the caches. Results refer to their owner, so only the garbage collector could free them otherwise."""
        self._caches.clear()


class Latest(Generic[T]):
    """The place for one result, with the inputs that it was computed from. A `cached` function can hand it out."""

    _kept: tuple[object, T] | None = None

    def find(self, inputs: object) -> T | None:
        """Return the result if its inputs equal these, which need not be hashable."""
        kept = self._kept
        return kept[1] if kept and kept[0] == inputs else None

    def keep(self, inputs: object, result: T) -> None:
        self._kept = inputs, result


def cached(
    *,
    on: Callable[[Any], CacheOwner] | None = None,
    key: Callable[..., Hashable] | None = None,
    size: int | Callable[[Any], int] = 192,
) -> Callable[[Callable[P, T]], Callable[P, T]]:
    """Cache a function's results on a `CacheOwner`. A result must depend only on that owner and on its key.

    The owner is the function's first argument, or what `on` finds from that argument. The key is the other arguments,
    or what `key` makes of them. Each owner keeps the `size` results that were used last, where `size` may be a function
    of the owner. Arguments are passed by position. Two threads may compute the same result at once.
    """

    def decorate(compute: Callable[..., T]) -> Callable[P, T]:
        lock, unordered_up_to = Lock(), size // 2 if isinstance(size, int) else 0

        @wraps(compute)
        def look_up(first: Any, *arguments: Any) -> T:
            owner = on(first) if on else first
            cache_key = key(*arguments) if key else arguments
            if (cache := owner._caches.get(compute)) is None:
                cache = owner._caches.setdefault(compute, OrderedDict())
            result: T = cache.get(cache_key, _MISSING)
            if result is not _MISSING:
                # Most caches stay far from full, and keeping their order would double the cost of a look-up.
                if len(cache) > unordered_up_to:
                    with lock:
                        if cache_key in cache:
                            cache.move_to_end(cache_key)
                return result
            result = compute(first, *arguments)
            with lock:
                cache[cache_key] = result
                if len(cache) > (size if isinstance(size, int) else size(owner)):
                    cache.popitem(last=False)
            return result

        return cast("Callable[P, T]", look_up)

    return decorate
