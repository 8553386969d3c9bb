"""The search for a set of devices on one node that serves all of a pod's claims, in the order of Kubernetes' allocator.

That allocator tries every permutation. This search counts first, and tries only one of any devices that are equal. It
can also run `literally`, step for step like the allocator and with its defects, for the claims that those affect.
"""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from enum import IntEnum
from typing import NamedTuple

from whypod.kube import releases
from whypod.kube.cluster import Release
from whypod.kube.devices import MOST_DEVICES_PER_CLAIM

MISSING = -1
"""The code of an attribute that a device lacks."""


class Fit(IntEnum):
    """How one device suits one request, apart from what the pod's other requests take."""

    NO = 0
    YES = 1
    TAINTED = 2
    TAKEN = 3
    """Used only for `All`, which must not pass over such a device."""
    FAILS = 4
    """A selector ends in an error on it, or its pool is invalid."""


class Option(NamedTuple):
    """A request's `exactly`, or one of its `firstAvailable`."""

    column: int
    """Its place in a device's `fits`."""
    size: int | None
    """How many devices it needs. None for all that match."""
    is_admin: bool
    constraints: tuple[tuple[int, bool], ...]
    """The constraints that bind it: the place of each in a device's `values`, and whether values must differ."""


class Request(NamedTuple):
    claim: int
    options: tuple[Option, ...]


class Unit(NamedTuple):
    """A device, reduced to what the search reads. Equal units can stand in for each other."""

    fits: tuple[int, ...]
    values: tuple[int, ...]
    counters: tuple[tuple[int, int], ...] = ()
    capacity_left: tuple[int, ...] | None = None
    """None unless the device can be shared."""
    consumption: tuple[tuple[int, ...] | None, ...] = ()
    """For each option, what it would use of a shared device's capacities."""


class Pick(NamedTuple):
    option: Option
    unit: int


class BoundReachedError(Exception):
    """The search has used up its steps."""


@dataclass
class AllocatorError(Exception):
    """The allocator ends in an error at this device: for a failing selector, or else for `All` against a constraint."""

    pick: Pick


class Search:
    """One search. Devices are taken and given back in place, by generators that yield while they hold them."""

    def __init__(
        self,
        requests: Sequence[Request],
        units: Sequence[Unit],
        counters_left: Mapping[int, int],
        release: Release,
        steps: int,
        *,
        literally: bool = False,
    ) -> None:
        self.steps_left = steps
        self._requests, self._units, self._literally = requests, units, literally
        self._repeats_devices = release not in releases.DEVICES_TRIED_IN_ORDER
        self._confuses_subrequests = literally and release in releases.ALL_DEVICES_MISREAD_IN_SUBREQUESTS
        self._leaks_counters = literally and release in releases.DEVICE_COUNTERS_LEAKED
        self._forgets_values = literally and release in releases.DISTINCT_VALUES_FORGOTTEN
        self._pays_once = release in releases.SHARED_DEVICES_USE_COUNTERS_ONCE
        self._counters_left = dict(counters_left)
        self._capacity_left = [unit.capacity_left for unit in units]
        self._users: list[tuple[int, ...]] = [()] * len(units)
        self._values: dict[int, list[int]] = {}
        self._last_values: dict[int, dict[int, int]] = {}
        self._claim_sizes = dict.fromkeys((request.claim for request in requests), 0)
        self._picks: list[Pick] = []
        self._matches = {
            option.column: [index for index, unit in enumerate(units) if unit.fits[option.column]]
            for request in requests
            for option in request.options
        }

    def run(self) -> list[Pick] | None:
        """Return the first solution, or None. Raises `AllocatorError` and `BoundReachedError`."""
        try:
            return self._picks if self._from_request(0) else None
        except RecursionError:
            raise BoundReachedError from None

    def _from_request(self, turn: int) -> bool:
        return turn == len(self._requests) or any(self._fill(turn, each, 0, 0) for each in self._requests[turn].options)

    def _fill(self, turn: int, option: Option, filled: int, start: int) -> bool:
        """Find the rest of an option's devices among its matches from `start`, and then those of later requests."""
        request, matches = self._requests[turn], self._matches[option.column]
        missing = (len(matches) if option.size is None else option.size) - filled
        if missing <= 0:
            return bool(matches or option.size) and self._from_request(turn + 1)
        if self._claim_sizes[request.claim] + missing > MOST_DEVICES_PER_CLAIM:
            return False
        if option.size is None:
            following = request.options[0] if self._confuses_subrequests else option
            taking = self._taking(turn, Pick(option, matches[filled]))
            return any(self._fill(turn, following, filled + 1, 0) for _ in taking)

        self._spend(len(matches) - start + 1)
        free = [place for place in range(start, len(matches)) if self._is_free(request, option, matches[place])]
        if not self._literally and len(free) < missing and not any(self._is_unusual(option, matches[p]) for p in free):
            return False
        tried = set()
        for place in free:
            index = matches[place]
            if not self._literally:
                if (likeness := (self._units[index], self._users[index], self._capacity_left[index])) in tried:
                    continue
                tried.add(likeness)
            following_start = place + 1 if not self._repeats_devices else 0 if self._literally else place
            if any(
                self._fill(turn, option, filled + 1, following_start) for _ in self._taking(turn, Pick(option, index))
            ):
                return True
        return False

    def _spend(self, steps: int) -> None:
        self.steps_left -= steps
        if self.steps_left < 0:
            raise BoundReachedError

    def _is_free(self, request: Request, option: Option, index: int) -> bool:
        users = self._users[index]
        if not users or self._units[index].capacity_left is not None:
            return True
        return option.is_admin and request.claim not in users

    def _is_unusual(self, option: Option, index: int) -> bool:
        """Whether a device counts for more than one, or must be reached even if too few devices are left."""
        return self._units[index].capacity_left is not None or self._units[index].fits[option.column] == Fit.FAILS

    def _taking(self, turn: int, pick: Pick) -> Iterator[None]:
        """Yield once while the device is taken, if it can be. It is given back only if the caller asks for more."""
        option, index = pick
        request, unit, left = self._requests[turn], self._units[index], self._capacity_left[index]
        fit, users = unit.fits[option.column], self._users[index]
        self._spend(4)
        if fit == Fit.FAILS:
            raise AllocatorError(pick)
        if fit == Fit.TAKEN or not self._is_free(request, option, index):
            return
        rest = left and tuple(map(int.__sub__, left, unit.consumption[option.column] or ()))
        counters = () if left is not None and users and self._pays_once else unit.counters
        if (rest and min(rest) < 0) or any(self._counters_left[counter] < amount for counter, amount in counters):
            return
        self._pay(counters, 1)
        is_allowed = fit != Fit.TAINTED and self._constrain(turn, pick)
        if is_allowed:
            self._users[index], self._capacity_left[index] = (*users, request.claim), rest
            self._claim_sizes[request.claim] += 1
            self._picks.append(pick)
            yield
            self._picks.pop()
            self._claim_sizes[request.claim] -= 1
            self._users[index], self._capacity_left[index] = users, left
            self._unconstrain(turn, option.constraints)
        # The allocator forgets to give the counters back for a device that it refuses, and for a shared one.
        if not self._leaks_counters or (is_allowed and left is None):
            self._pay(counters, -1)

    def _pay(self, counters: tuple[tuple[int, int], ...], sign: int) -> None:
        for counter, amount in counters:
            self._counters_left[counter] -= sign * amount

    def _constrain(self, turn: int, pick: Pick) -> bool:
        """Add a device to the constraints that bind its request, unless it breaks one."""
        constraints = pick.option.constraints
        for position, (column, is_distinct) in enumerate(constraints):
            value, values = self._units[pick.unit].values[column], self._values.setdefault(column, [])
            # For `distinctAttribute`, older allocators remember only the last device of each request.
            last_values = self._last_values.setdefault(column, {})
            if is_distinct:
                breaks = bool(values) and value in (last_values.values() if self._forgets_values else values)
            else:
                breaks = bool(values) and value != values[0]
            if breaks or value == MISSING:
                if pick.option.size is None:
                    raise AllocatorError(pick)
                self._unconstrain(turn, constraints[:position])
                return False
            values.append(value)
            last_values[turn] = value
        return True

    def _unconstrain(self, turn: int, constraints: tuple[tuple[int, bool], ...]) -> None:
        for column, _ in constraints:
            self._values[column].pop()
            self._last_values[column].pop(turn, None)
