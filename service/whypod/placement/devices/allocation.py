"""Decides for every node whether a pod's unallocated claims can get their devices there, and if not, at which step.

Counting decides most nodes, for all of them at once. The rest are searched, once for each group of nodes whose devices
the claims cannot tell apart.
"""

import dataclasses
from collections.abc import Hashable, Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from itertools import islice, repeat
from typing import NamedTuple

import numpy as np
from msgspec.structs import replace
from numpy.typing import NDArray

from whypod.core.deadlines import check_deadline
from whypod.core.lazy import lazy
from whypod.kube import releases
from whypod.kube.devices import MOST_DEVICES_PER_CLAIM, DeviceClaim, DeviceConstraint, DeviceRequest, ExactRequest
from whypod.placement.devices import search
from whypod.placement.devices.candidates import Candidates, DevicesLeft, DeviceStep
from whypod.placement.devices.search import Fit, Option, Pick, Request, Search, Unit
from whypod.placement.devices.table import DevicesOnNodes, PoolFault
from whypod.placement.devices.usage import DeviceUsage
from whypod.placement.state.columns import Indexes, Mask, Numbers, has_any, rows

_STEPS_PER_SEARCH, _STEPS_FOR_ALL_NODES = 100_000, 1_000_000
_UNLIMITED = 2**30


@dataclass(frozen=True, eq=False, slots=True)
class Shortfall:
    """Why some nodes cannot serve the claims."""

    step: DeviceStep
    nodes: Mask
    claim: int
    """The index of the claim."""
    candidates: Candidates
    """The request at which it shows. Of alternatives, it is the one that gets furthest."""
    selector: str = ""
    constraint: DeviceConstraint | None = None
    device_row: int | None = None
    """For an error, the device at which the allocator stops."""
    fault: PoolFault | None = None
    """For an error, the pool at which it stops."""


class _Outcome(NamedTuple):
    """What the search finds for a group of nodes."""

    picks: list[Pick] | None = None
    step: DeviceStep | None = None
    constraint: int | None = None
    error: Pick | None = None


_UNDECIDED = _Outcome()
"""The outcome of a search that has reached its bound."""


def _renumbered(codes: Numbers) -> Indexes:
    """Replace each code with the position at which it first occurs."""
    _, first_positions, inverse = np.unique(codes, return_index=True, return_inverse=True)
    return first_positions[inverse]


@dataclass(eq=False)
class Verdicts:
    """The nodes that cannot serve the claims. All others can, unless they are undecided."""

    shortfalls: list[Shortfall] = field(default_factory=list)
    undecided: list[int] = field(default_factory=list)
    """The rows of the nodes on which the search has reached its bound."""


class Allocator:
    """The allocation of some claims, on all nodes of a cluster. It names no claim, so pods that are alike share it."""

    def __init__(self, devices: DevicesOnNodes, usage: DeviceUsage, claims: Sequence[DeviceClaim]) -> None:
        self.devices, self.usage, self._table = devices, usage, devices.table
        self.constraints = [(index, each) for index, claim in enumerate(claims) for each in claim.constraints]
        self.candidates: list[Candidates] = []
        """The candidates of every option, in the order of the options' columns."""
        self.requests: list[Request] = []
        self._picks_by_fits: dict[Hashable, list[Pick] | None] = {}
        for index, claim in enumerate(claims):
            for request in claim.requests:
                own = [Candidates(usage, request.name, each) for each in self._as_read(request)]
                self.requests.append(Request(index, tuple(self._option(index, each) for each in own)))

    def _as_read(self, request: DeviceRequest) -> list[ExactRequest]:
        """A request's alternatives. By a defect, a second `All` selects the devices of a first."""
        options = list(request.alternatives)
        is_misread = self._table.release in releases.ALL_DEVICES_MISREAD_IN_SUBREQUESTS
        if is_misread and options[1:] and options[0].wants_all and options[1].wants_all:
            first = options[0]
            options[1] = replace(options[1], device_class_name=first.device_class_name, selectors=first.selectors)
        return options

    def _option(self, claim: int, candidates: Candidates) -> Option:
        names = {candidates.request_name, candidates.name}
        binding = tuple(
            (column, not each.match_attribute)
            for column, (owner, each) in enumerate(self.constraints)
            if owner == claim and (not each.requests or names.intersection(each.requests))
        )
        self.candidates.append(candidates)
        count = None if candidates.wants_all else candidates.least_count
        return Option(len(self.candidates) - 1, count, candidates.exact.admin_access, binding)

    @lazy
    def options(self) -> list[tuple[int, Option]]:
        """Every option, after the index of its claim."""
        return [(request.claim, option) for request in self.requests for option in request.options]

    def is_met_elsewhere(self, shortfall: Shortfall) -> bool:
        """Whether a shortfall is about the sort of device, and some node has the sort that is wanted."""
        if shortfall.step not in (DeviceStep.SELECTOR, DeviceStep.CAPACITY):
            return False
        return has_any(self.devices.count(shortfall.candidates.left_after(DeviceStep.COUNT)) > 0)

    def as_met_on(self, shortfall: Shortfall, nodes: Mask) -> Shortfall:
        """The shortfall with a failing device of these nodes, since a selector may fail in another way elsewhere."""
        candidates, row = shortfall.candidates, shortfall.device_row
        if row is None or shortfall.fault or not candidates.failing[row]:
            return shortfall
        on_nodes = self.devices.devices_of(nodes)
        failing = candidates.failing & on_nodes & (candidates.wants_all | ~candidates.taken)
        if on_nodes[row] or not has_any(failing):
            return shortfall
        return dataclasses.replace(shortfall, device_row=int(failing.argmax()))

    def allocate(self, node_row: int) -> list[tuple[int, Candidates, int]] | None:
        """The devices that the claims get on a node: for each, its claim's index, its request and its row."""
        device_rows = self._rows_on(node_row)
        picks = self._search(device_rows, _STEPS_PER_SEARCH)[0].picks
        if picks is None:
            return None
        return [(self.options[o.column][0], self.candidates[o.column], int(device_rows[unit])) for o, unit in picks]

    def served_requests(self, nodes: Mask) -> Iterator[tuple[list[int], set[tuple[int, str]]]]:
        """Yield groups of these nodes, with the requests and alternatives that get devices there, by claim and name."""
        for node_rows, _, outcome in self._outcomes(nodes):
            columns = {pick.option.column for pick in outcome.picks or ()}
            yield node_rows, {(self.options[each][0], self.candidates[each].name) for each in columns}

    @lazy
    def verdicts(self) -> Verdicts:
        results = Verdicts(list(self._errors_before_search()))
        open_nodes = self.devices.nodes.everywhere()
        for error in results.shortfalls:
            open_nodes &= ~error.nodes
        counted = [each for request in self.requests for each in self._count(request, open_nodes)]
        short = np.logical_or.reduce([self.devices.nodes.nowhere(), *(each.nodes for each in counted)])
        # Where the allocator can fail, only the search tells whether it does so before it gives up.
        must_search = self.devices.count(self._irregular) > 0
        to_search = open_nodes & (must_search if self._counting_suffices else must_search | ~short)
        searched = self._search_nodes(to_search, results.undecided)
        overruled = self.devices.nodes.nowhere()
        for outcome, nodes in searched.items():
            if outcome.step in (None, DeviceStep.ERROR):
                overruled |= nodes
            if outcome.step is DeviceStep.ERROR:
                results.shortfalls.append(self._error(outcome, nodes))
            elif outcome.step and has_any(nodes := nodes & ~short):
                results.shortfalls.append(self._searched_shortfall(outcome, nodes))
        for each in counted:
            each.nodes[overruled] = False
        results.shortfalls += (each for each in counted if has_any(each.nodes))
        results.undecided[:] = [row for row in results.undecided if not short[row]]
        return results

    def _errors_before_search(self) -> Iterator[Shortfall]:
        """The errors that the allocator finds while it works out how many devices each request needs."""
        left = self.devices.nodes.everywhere()
        sizes: dict[int, Numbers | int] = {}

        def error(nodes: Mask, claim: int, candidates: Candidates, **details: object) -> Iterator[Shortfall]:
            if has_any(nodes := nodes & left):
                left[nodes] = False
                yield Shortfall(DeviceStep.ERROR, nodes, claim, candidates, **details)  # type: ignore[arg-type]

        for claim, options in self.requests:
            own = [self.candidates[option.column] for option in options]
            for each in (each for each in own if each.wants_all):
                for fault, nodes in self.devices.faults:
                    yield from error(nodes, claim, each, fault=fault)
                if has_any(nodes := left & (self.devices.count(each.failing) > 0)):
                    row = int((each.failing & self.devices.devices_of(nodes)).argmax())
                    yield from error(nodes, claim, each, device_row=row)
            counts = [self.devices.count(each.with_room) if each.wants_all else each.least_count for each in own]
            if counts:
                least = np.minimum.reduce(np.broadcast_arrays(*(np.minimum(each, _UNLIMITED) for each in counts)))
                sizes[claim] = sizes.get(claim, 0) + least
                yield from error(left & (sizes[claim] > MOST_DEVICES_PER_CLAIM), claim, own[0])

    def usable_count(self, candidates: Candidates, devices: Mask) -> Numbers:
        """For each node, how many devices a request could get out of these. Some releases repeat a shared one."""
        counts = self.devices.count(devices)
        if self._table.release in releases.DEVICES_TRIED_IN_ORDER or candidates.wants_all or not self._has_shareable:
            return counts
        return np.where(self.devices.count(devices & self._table.shareable) > 0, _UNLIMITED, counts)

    @lazy
    def _has_shareable(self) -> bool:
        return has_any(self._table.shareable)

    def _passes(self, candidates: Candidates, left: DevicesLeft) -> Mask:
        """The nodes on which a request has enough devices left after a step."""
        if left.step in (DeviceStep.CLASS, DeviceStep.POOL, DeviceStep.SELECTOR, DeviceStep.CAPACITY):
            return self.devices.count(left.devices) > 0
        enough = self.usable_count(candidates, left.devices) >= min(candidates.least_count, _UNLIMITED)
        if not candidates.wants_all:
            return enough
        enough[self.devices.count(candidates.with_room & ~left.devices) > 0] = False
        return enough

    def _count(self, request: Request, nodes: Mask) -> Iterator[Shortfall]:
        """Yield the nodes on which a request cannot be served even by itself, by the step at which it fails."""
        own = [self.candidates[option.column] for option in request.options]
        for candidates in own:
            nodes = nodes & ~self._passes(candidates, candidates.remaining[-1])
        if not has_any(nodes):
            return
        failures = []
        for position, candidates in enumerate(own):
            passing, previous = nodes, None
            for left in candidates.remaining:
                if left.step is DeviceStep.COUNT or previous is None or has_any(left.devices != previous):
                    failing, previous = passing & ~self._passes(candidates, left), left.devices
                    failures.append((list(DeviceStep).index(left.step), -position, failing, candidates, left))
                    passing = passing & ~failing
        for _, _, failing, candidates, left in sorted(failures, key=lambda each: each[:2], reverse=True):
            if has_any(failing := failing & nodes):
                nodes = nodes & ~failing
                yield Shortfall(left.step, failing, request.claim, candidates, left.selector)

    @lazy
    def _counting_suffices(self) -> bool:
        """Whether a node with enough available devices for each request surely serves them all."""
        if self.constraints or len(self.requests) > 1:
            return False
        return all(
            option.size == 1 or ((option.size or _UNLIMITED) <= MOST_DEVICES_PER_CLAIM and not has_any(each.unusual))
            for (_, option), each in zip(self.options, self.candidates, strict=True)
        )

    @lazy
    def _invalid(self) -> Mask:
        """The devices in invalid pools, in the releases for which such a pool is an error."""
        faults = [] if self._table.release in releases.DEVICE_POOLS_CHECKED_WHOLE else self._table.faults
        return self._table.mask_of([row for fault in faults if fault.is_invalid for row in fault.rows])

    @lazy
    def _fits(self) -> list[NDArray[np.int32]]:
        """For each option, the `Fit` of every device."""
        columns = []
        for each in self.candidates:
            fits = each.with_room * (each.tainted + np.int32(Fit.YES))
            fits[each.failing] = Fit.FAILS
            if each.wants_all:
                fits[each.taken & (fits > 0)] = Fit.TAKEN
            else:
                fits *= ~each.taken  # Quicker than assigning `Fit.NO` to devices that are scattered at random.
            fits[self._invalid] = Fit.FAILS
            columns.append(fits)
        return columns

    @lazy
    def _irregular(self) -> Mask:
        """The devices at which the allocator can end in an error, or stray from what counting predicts."""
        mask = self._invalid.copy()
        for (_, option), each in zip(self.options, self.candidates, strict=True):
            mask |= each.failing & ~each.taken
            if has_any(each.tainted):
                mask |= each.tainted & each.unusual
            if option.size is None and (option.constraints or self._misreads_subrequests):
                mask |= each.with_room
        return mask

    @lazy
    def _misreads_subrequests(self) -> bool:
        is_affected = any(option.size is None for request in self.requests for option in request.options[1:])
        return is_affected and self._table.release in releases.ALL_DEVICES_MISREAD_IN_SUBREQUESTS

    @lazy
    def _matrix(self) -> Numbers:
        """A row for each device, with all that the search reads: its fits, its attributes, and a key to the rest."""
        table, columns = self._table, list(self._fits)
        for _, constraint in self.constraints:
            column = table.qualified_attribute(constraint.match_attribute or constraint.distinct_attribute)
            is_compared = constraint.match_attribute or table.release in releases.DISTINCT_ATTRIBUTES_COMPARED
            codes = column.codes if is_compared else np.arange(len(table))
            columns.append(np.where(column.among([None]), search.MISSING, codes))
        unusual = np.logical_or.reduce([each.unusual for each in self.candidates])
        return np.stack([*columns, unusual * np.arange(1, len(table) + 1, dtype=np.int32)], axis=1, dtype=np.int32)

    @lazy
    def _relevant(self) -> Mask:
        relevant: Mask = np.logical_or.reduce(self._fits)
        return relevant

    def _rows_on(self, node_row: int) -> Indexes:
        on_node = self.devices.devices_of(np.arange(len(self.devices.nodes)) == node_row)
        return (on_node & self._relevant).nonzero()[0]

    def _alike_nodes(self, nodes: Mask) -> Iterator[tuple[list[int], Indexes]]:
        """Yield the rows of these nodes in groups that have equal devices, each with the devices of its first node."""
        devices = self.devices
        local = devices.by_node.compress(self._relevant.take(devices.by_node))
        starts = np.searchsorted(devices.node_rows[local], np.arange(len(nodes) + 1)).tolist()
        packed, width = self._matrix.take(local, axis=0).tobytes(), self._matrix[:1].nbytes
        shared = self._shared
        reaches = np.packbits(np.stack(shared, axis=1), axis=1) if shared else None
        alike: dict[object, list[int]] = {}
        for row in rows(nodes):
            own_devices = packed[starts[row] * width : starts[row + 1] * width]
            alike.setdefault((own_devices, reaches is None or reaches[row].tobytes()), []).append(row)
        for node_rows in alike.values():
            check_deadline()
            first = node_rows[0]
            yield node_rows, self._rows_on(first) if shared else local[starts[first] : starts[first + 1]]

    @lazy
    def _shared(self) -> list[Mask]:
        """For each group of matching devices that several nodes can use, those nodes."""
        return [reached for reached, own in self.devices.shared if has_any(self._relevant[own])]

    @lazy
    def interchangeable(self) -> tuple[Mask, int] | None:
        """The free devices and how many of them the claims use up, if any that many on a node serve them."""
        if len(self.options) != 1 or not self._counting_suffices or has_any(self.candidates[0].unusual):
            return None
        [(_, option)] = self.options
        return (self.candidates[0].available, option.size) if option.size and not option.is_admin else None

    @lazy
    def free_whole_devices(self) -> Mask | None:
        """The devices that the claims could get. None unless each request takes a number of whole ones for itself."""
        unusual = np.logical_or.reduce([each.unusual for each in self.candidates]) & self._relevant
        if has_any(unusual | self._irregular) or any(each.is_admin or not each.size for _, each in self.options):
            return None
        free: Mask = np.logical_or.reduce([each.available for each in self.candidates])
        return free

    def choose(self, free: Iterable[int]) -> list[int] | None:
        """Some of these `free_whole_devices` that serve the claims together, or None.

        It looks no further than it must, so among many devices its choice may differ from the allocator's.
        """
        if self._must_all_match:
            return self._first_matching(free)
        # A later alternative may be taken only if no devices at all serve an earlier one.
        step = 2 * sum(each.size or 0 for _, each in self.options) if len(self.options) == len(self.requests) else None
        remaining, seen = iter(free), list[int]()
        while more := list(islice(remaining, step and max(step, len(seen)))):
            seen += more
            if picks := self._search(np.array(seen), _STEPS_PER_SEARCH)[0].picks:
                return [seen[pick.unit] for pick in picks]
        return None

    @lazy
    def _must_all_match(self) -> bool:
        """Whether no request has alternatives, and every constraint asks all of the devices for one value."""
        matches = tuple((column, False) for column in range(len(self.constraints)))
        return len(self.options) == len(self.requests) and all(each.constraints == matches for _, each in self.options)

    def _first_matching(self, free: Iterable[int]) -> list[int] | None:
        """Sort the devices by their values, until those with one value serve the claims."""
        needed, by_values = (
            sum(each.size or 0 for _, each in self.options),
            dict[Hashable, tuple[list[int], list[Hashable]]](),
        )
        for row in free:
            fit, values = self._fits_and_values[row]
            alike, fits = by_values.setdefault(values, ([], []))
            if search.MISSING in values or fits.count(fit) == needed:
                continue
            alike.append(row)
            fits.append(fit)
            if len(alike) >= needed:
                if (key := tuple(fits)) not in self._picks_by_fits:
                    self._picks_by_fits[key] = self._search(np.array(alike), _STEPS_PER_SEARCH)[0].picks
                if picks := self._picks_by_fits[key]:
                    return [alike[pick.unit] for pick in picks]
        return None

    @lazy
    def _fits_and_values(self) -> list[tuple[tuple[int, ...], tuple[int, ...]]]:
        """For each device, how it suits each option, and the attributes that the constraints compare."""
        columns, first_value = self._matrix.T.tolist(), len(self.candidates)
        values = zip(*columns[first_value:-1], strict=True) if self.constraints else repeat(())
        return list(zip(zip(*columns[:first_value], strict=True), values, strict=False))

    def copies_per_node(self, nodes: Mask, most: int) -> Numbers | None:
        """How often each of these nodes can serve such claims, one after another. None if nodes share devices."""
        if not self.candidates or all(option.is_admin for _, option in self.options):
            return nodes * most
        if self._shared:
            return None
        copies, by_layout = np.zeros(len(nodes), np.int64), dict[Hashable, int]()
        for node_rows, device_rows in self._alike_nodes(nodes):
            if (layout := self._layout(device_rows)) not in by_layout:
                by_layout[layout] = self._copies_among(device_rows, most)
            copies[node_rows] = by_layout[layout]
        return copies

    def _copies_among(self, device_rows: Indexes, most: int) -> int:
        """Allocate among these devices again and again, and count how often that succeeds."""
        units, counters = self._units(device_rows)
        for copies in range(most):
            check_deadline()
            if (picks := self._search_units(units, counters, _STEPS_PER_SEARCH)[0].picks) is None:
                return copies
            for option, index in (pick for pick in picks if not pick.option.is_admin):
                for counter, amount in units[index].counters:
                    counters[counter] -= amount
                units[index] = self._once_allocated(units[index], option)
        return most

    def _once_allocated(self, unit: Unit, option: Option) -> Unit:
        """A device as later claims find it, after it has been allocated for this option."""
        if unit.capacity_left is None:
            fits = (
                fit if other.is_admin or not fit else Fit.TAKEN if other.size is None else Fit.NO
                for fit, (_, other) in zip(unit.fits, self.options, strict=True)
            )
            return unit._replace(fits=tuple(fits))
        left = tuple(map(int.__sub__, unit.capacity_left, unit.consumption[option.column] or ()))
        fits = (
            fit if all(map(int.__le__, needed or (), left)) else Fit.NO
            for fit, needed in zip(unit.fits, unit.consumption, strict=True)
        )
        is_paid = self._table.release in releases.SHARED_DEVICES_USE_COUNTERS_ONCE
        return unit._replace(fits=tuple(fits), capacity_left=left, counters=() if is_paid else unit.counters)

    def _search_nodes(self, nodes: Mask, undecided: list[int]) -> dict[_Outcome, Mask]:
        """Search on these nodes, and group them by outcome, without the picks. Adds to the undecided ones."""
        found: dict[_Outcome, Mask] = {}
        for node_rows, device_rows, outcome in self._outcomes(nodes):
            if outcome == _UNDECIDED:
                undecided += node_rows
                continue
            error = outcome.error and outcome.error._replace(unit=int(device_rows[outcome.error.unit]))
            # Errors of one option are reported together, by the first device.
            same = next((each for each in found if error and each.error and each.error.option == error.option), None)
            key = same or outcome._replace(picks=None, error=error)
            found.setdefault(key, self.devices.nodes.nowhere())[node_rows] = True
        return found

    def _outcomes(self, nodes: Mask) -> Iterator[tuple[list[int], Indexes, _Outcome]]:
        """Yield each group of these nodes that are alike, with the devices of the first and what the search finds."""
        if not has_any(nodes) or not self.candidates:
            return
        searched: dict[Hashable, _Outcome] = {}
        steps_left = _STEPS_FOR_ALL_NODES
        for node_rows, device_rows in self._alike_nodes(nodes):
            if (outcome := searched.get(layout := self._layout(device_rows))) is None:
                outcome, spent = self._search(device_rows, min(steps_left, _STEPS_PER_SEARCH))
                searched[layout] = outcome
                # One search that reaches its bound is most often the first of many.
                steps_left -= spent if outcome != _UNDECIDED else _STEPS_FOR_ALL_NODES // 2
            yield node_rows, device_rows, outcome

    def _layout(self, device_rows: Indexes) -> Hashable:
        """A key that is equal for two nodes if the search cannot tell their devices apart.

        Every node has counters of its own, and often attribute values too, such as the UUID of a partition's card. The
        search only asks which of them are the same, so they are numbered afresh.
        """
        lines, first_value = self._matrix[device_rows], len(self.candidates)
        is_unusual = lines[:, -1] > 0
        values = [np.where(each == search.MISSING, each, _renumbered(each)) for each in lines[:, first_value:-1].T]
        key: list[Hashable] = [each.tobytes() for each in (lines[:, :first_value], is_unusual, *values)]
        if has_any(is_unusual):
            users, counters, amounts = self._table.counters.flat_uses
            starts, ends = (np.searchsorted(users, device_rows, side) for side in ("left", "right"))
            sizes = (ends - starts) * (is_unusual & ~self.usage.counters_paid[device_rows])
            uses = np.repeat(starts - sizes.cumsum() + sizes, sizes) + np.arange(sizes.sum())
            columns = sizes, _renumbered(counters[uses]), amounts[uses], self.usage.counters_left[counters[uses]]
            is_shareable = is_unusual & self._table.shareable[device_rows]
            key += (each.tobytes() for each in (*columns, is_shareable))
            key += ((unit.capacity_left, unit.consumption) for unit in map(self._unit, lines[is_shareable].tolist()))
        return tuple(key)

    def _search(self, device_rows: Indexes, steps: int) -> tuple[_Outcome, int]:
        """Search among these devices. Also returns the steps that it took."""
        return self._search_units(*self._units(device_rows), steps) if steps > 0 else (_UNDECIDED, 0)

    def _units(self, device_rows: Indexes) -> tuple[list[Unit], dict[int, int]]:
        """These devices as the search reads them, and what is left of their counters."""
        units = [self._unit(line) for line in self._matrix[device_rows].tolist()] if self.candidates else []
        left = self.usage.counters_left
        return units, {counter: int(left[counter]) for unit in units for counter, _ in unit.counters}

    def _search_units(self, units: list[Unit], counters: dict[int, int], steps: int) -> tuple[_Outcome, int]:
        spent = 0

        def run(requests: Sequence[Request], literally: bool = False) -> list[Pick] | None:
            nonlocal spent
            attempt = Search(requests, units, counters, self._table.release, steps, literally=literally)
            try:
                return attempt.run()
            finally:
                spent += steps - attempt.steps_left

        def is_solvable(requests: Sequence[Request]) -> bool:
            try:
                return run(requests) is not None
            except (search.AllocatorError, search.BoundReachedError):
                return False

        try:
            # Two of the allocator's defects can find a set where none exists. Leaked counters can only lose one.
            can_gain = self._misreads_subrequests or (
                self._forgets_distinct_values and is_solvable(self._unconstrained(None))
            )
            picks = run(self.requests, literally=can_gain)
            if picks is not None and not can_gain and self._leaks_counters(units):
                if (picks := run(self.requests, literally=True)) is None:
                    return _Outcome(step=DeviceStep.DEFECT), spent
            elif picks is None and can_gain and is_solvable(self.requests):
                return _Outcome(step=DeviceStep.DEFECT), spent
        except search.AllocatorError as error:
            return _Outcome(step=DeviceStep.ERROR, error=error.pick), spent
        except search.BoundReachedError:
            return _UNDECIDED, spent
        if picks is not None:
            return _Outcome(picks), spent
        indexes = range(len(self.constraints))
        blamed = next((index for index in indexes if is_solvable(self._unconstrained(index))), None)
        if blamed is None and len(indexes) > 1 and is_solvable(self._unconstrained(None)):
            blamed = 0
        return _Outcome(step=DeviceStep.TOGETHER if blamed is None else DeviceStep.CONSTRAINT, constraint=blamed), spent

    def _unit(self, line: list[int]) -> Unit:
        fits, values, row = tuple(line[: len(self.candidates)]), tuple(line[len(self.candidates) : -1]), line[-1] - 1
        if row < 0:
            return Unit(fits, values)
        counters = () if self.usage.counters_paid[row] else self._table.counters.uses.get(row, ())
        if not self._table.shareable[row]:
            return Unit(fits, values, counters)
        consumption = tuple(each.consumption(row) for each in self.candidates)
        return Unit(fits, values, counters, self.usage.capacity_left(row), consumption)

    @lazy
    def _forgets_distinct_values(self) -> bool:
        """Whether the allocator's defect in `distinctAttribute` applies, which takes several devices of one request."""
        return self._table.release in releases.DISTINCT_VALUES_FORGOTTEN and any(
            option.size != 1 and is_distinct for _, option in self.options for _, is_distinct in option.constraints
        )

    def _leaks_counters(self, units: Sequence[Unit]) -> bool:
        """Whether the allocator can lose counters to a partition that it tries and does not keep."""
        return self._table.release in releases.DEVICE_COUNTERS_LEAKED and any(
            unit.counters and (self.constraints or Fit.TAINTED in unit.fits or unit.capacity_left is not None)
            for unit in units
        )

    def _unconstrained(self, dropped: int | None) -> list[Request]:
        """The requests without one constraint, or without any."""

        def freed(option: Option) -> Option:
            return option._replace(constraints=tuple(e for e in option.constraints if dropped not in (None, e[0])))

        return [Request(claim, tuple(map(freed, options))) for claim, options in self.requests]

    def _error(self, outcome: _Outcome, nodes: Mask) -> Shortfall:
        assert outcome.error
        (claim, option), row = self.options[outcome.error.option.column], outcome.error.unit
        invalid = (each for each in self._table.faults if each.is_invalid and row in each.rows)
        fault = next(invalid) if self._invalid[row] else None
        return Shortfall(DeviceStep.ERROR, nodes, claim, self.candidates[option.column], device_row=row, fault=fault)

    def _searched_shortfall(self, outcome: _Outcome, nodes: Mask) -> Shortfall:
        assert outcome.step
        if outcome.constraint is None:
            return Shortfall(outcome.step, nodes, self.options[0][0], self.candidates[0])
        claim, constraint = self.constraints[outcome.constraint]
        options = (option for _, option in self.options if outcome.constraint in dict(option.constraints))
        bound = [self.candidates[option.column] for option in options]
        served = (each for each in bound if has_any(nodes & self._passes(each, each.remaining[-1])))
        return Shortfall(outcome.step, nodes, claim, next(served, self.candidates[0]), constraint=constraint)
