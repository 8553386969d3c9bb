"""Narrows the devices down, step by step, to those that one request could get if it were the only one."""

from dataclasses import dataclass
from enum import Enum
from typing import NamedTuple

import numpy as np

from whypod.core.deadlines import in_steps
from whypod.core.lazy import lazy
from whypod.kube import releases
from whypod.kube.device_selectors import SelectorFailure, UnsupportedSelectorError
from whypod.kube.devices import DeviceClass, DeviceTaint, ExactRequest
from whypod.kube.quantity import thousandths
from whypod.placement.devices.table import SelectorResults
from whypod.placement.devices.usage import DeviceUsage, consumed_amount
from whypod.placement.state.columns import Mask, rows


class DeviceStep(Enum):
    """The step at which too few devices are left, in the order in which they are taken."""

    CLASS = "no device of the class"
    POOL = "pool not usable"
    SELECTOR = "selector"
    CAPACITY = "capacity"
    COUNT = "too few devices"
    TAINT = "device taint"
    TAKEN = "devices taken"
    COUNTERS = "partitions taken"
    CONSTRAINT = "constraint"
    TOGETHER = "requests together"
    DEFECT = "missed by the allocator"
    ERROR = "allocator error"


class DevicesLeft(NamedTuple):
    """The devices that are left for a request after one step."""

    step: DeviceStep
    devices: Mask
    selector: str = ""
    """For the step `SELECTOR`, its expression."""


@dataclass(frozen=True, eq=False)
class Candidates:
    """The devices for a request's `exactly`, or for one of its `firstAvailable`."""

    usage: DeviceUsage
    request_name: str
    exact: ExactRequest

    @property
    def device_class(self) -> DeviceClass:
        return self.usage.table.classes[self.exact.device_class_name]

    @property
    def name(self) -> str:
        return f"{self.request_name}/{self.exact.name}" if self.exact.name else self.request_name

    @property
    def wants_all(self) -> bool:
        """Whether it needs every match. If the matches are not known, it is only taken to need one."""
        return self.exact.wants_all and not self.unsupported

    @property
    def least_count(self) -> int:
        return 1 if self.exact.wants_all else self.exact.count or 1

    @lazy
    def _results(self) -> list[tuple[str, SelectorResults | UnsupportedSelectorError]]:
        """Each selector of the class and then of the request, with its results."""
        found: list[tuple[str, SelectorResults | UnsupportedSelectorError]] = []
        for selector in (*self.device_class.selectors, *self.exact.selectors):
            try:
                found.append((selector.cel.expression, self.usage.table.select(selector.cel.expression)))
            except UnsupportedSelectorError as error:
                found.append((selector.cel.expression, error))
        return found

    @lazy
    def _taint_lists(self) -> list[tuple[DeviceTaint, ...]] | UnsupportedSelectorError:
        try:
            return self.usage.table.taints.values
        except UnsupportedSelectorError as error:
            return error

    @lazy
    def unsupported(self) -> list[str]:
        """Why selectors could not be evaluated, each as a clause. Such a selector is taken to keep no device out."""
        results: list[tuple[str, object]] = [("a selector", result) for _, result in self._results]
        results.append(("the selector of a DeviceTaintRule", self._taint_lists))
        return [f"{what} was not evaluated: {each}" for what, each in results if isinstance(each, Exception)]

    @lazy
    def _selected(self) -> list[Mask]:
        """All devices, and then those that are left after each selector."""
        masks = [~self.usage.table.mask_of([])]
        for _, result in self._results:
            masks.append(masks[-1] & result.matching if isinstance(result, SelectorResults) else masks[-1])
        return masks

    @lazy
    def _passed_over(self) -> Mask:
        table = self.usage.table
        faults = table.faults if table.release in releases.DEVICE_POOLS_CHECKED_WHOLE else []
        return table.mask_of([row for fault in faults for row in fault.rows])

    @lazy
    def failing(self) -> Mask:
        """The devices on which a selector ends in an error."""
        mask = self.usage.table.mask_of([])
        for (_, result), reaching in zip(self._results, self._selected, strict=False):
            if not isinstance(result, SelectorResults):
                break
            mask |= reaching & result.failing
        return mask & ~self._passed_over

    def failure(self, row: int) -> tuple[int, str, SelectorFailure]:
        """The selector that fails on a device: its index after those of the class, its expression, and the error."""
        return next(
            (index - len(self.device_class.selectors), expression, failure)
            for index, (expression, result) in enumerate(self._results)
            if isinstance(result, SelectorResults) and (failure := result.failure(row))
        )

    def consumption(self, row: int) -> tuple[int, ...] | None:
        """How much it would use of each of a device's capacities. None if the device can never give that much."""
        requests, capacities = self.exact.capacity.requests, self.usage.table.devices[row].capacity
        amounts = []
        for name, capacity in capacities.items():
            amount = consumed_amount(requests.get(name), capacity)
            if amount is None or amount > thousandths(capacity.value):
                return None
            amounts.append(amount)
        return tuple(amounts) if requests.keys() <= capacities.keys() else None

    @lazy
    def _capacity_checks(self) -> tuple[Mask, Mask]:
        """The selected devices that are large enough, and those of them that have enough left."""
        usage, table = self.usage, self.usage.table
        large = self._selected[-1] & ~self._passed_over
        with_room, by_capacity = large.copy(), dict[int, tuple[int, ...] | None]()
        for row in in_steps(rows(large if self.exact.capacity.requests else large & table.shareable)):
            # Equal capacities are most often one object.
            if (key := id(table.devices[row].capacity)) not in by_capacity:
                by_capacity[key] = self.consumption(row)
            if (amounts := by_capacity[key]) is None:
                large[row] = with_room[row] = False
            elif usage.holds.get(row):
                with_room[row] = all(map(int.__le__, amounts, usage.capacity_left(row)))
        return large, with_room

    @property
    def with_room(self) -> Mask:
        """The devices that match and have capacity left. `All` stands for those, and from 1.37 for full ones too."""
        large, with_room = self._capacity_checks
        return large if self.wants_all and self.usage.table.release in releases.ALL_DEVICES_NEED_CAPACITY else with_room

    def untolerated(self, taints: tuple[DeviceTaint, ...]) -> list[DeviceTaint]:
        tolerations = self.exact.tolerations
        return [taint for taint in taints if taint.is_hard and not any(each.tolerates(taint) for each in tolerations)]

    @lazy
    def tainted(self) -> Mask:
        table, lists = self.usage.table, self._taint_lists
        blocking = [each for each in lists if self.untolerated(each)] if isinstance(lists, list) else []
        return table.taints.among(blocking) if blocking else table.mask_of([])

    @lazy
    def taken(self) -> Mask:
        """The devices that it may not use because other claims hold them."""
        return self.usage.taken & (not self.exact.admin_access)

    @lazy
    def remaining(self) -> list[DevicesLeft]:
        """The devices that are left after each step."""
        class_size, usable, large = len(self.device_class.selectors), ~self._passed_over, self._capacity_checks[0]
        own = zip(self.exact.selectors, self._selected[class_size + 1 :], strict=True)
        free = self._capacity_checks[1] & ~self.tainted & ~self.taken
        return [
            DevicesLeft(DeviceStep.CLASS, self._selected[class_size]),
            DevicesLeft(DeviceStep.POOL, self._selected[class_size] & usable),
            *(DevicesLeft(DeviceStep.SELECTOR, mask & usable, selector.cel.expression) for selector, mask in own),
            DevicesLeft(DeviceStep.CAPACITY, large),
            DevicesLeft(DeviceStep.COUNT, large),
            DevicesLeft(DeviceStep.TAINT, large & ~self.tainted),
            DevicesLeft(DeviceStep.TAKEN, free),
            DevicesLeft(DeviceStep.COUNTERS, free & ~self.usage.lacks_counters),
        ]

    @property
    def available(self) -> Mask:
        return self.remaining[-1].devices

    def left_after(self, step: DeviceStep) -> Mask:
        return next(left.devices for left in self.remaining if left.step is step)

    @lazy
    def unusual(self) -> Mask:
        """The matching devices that are partitions or can be shared, and so cannot simply be counted."""
        table = self.usage.table
        partitions = np.bincount(table.counters.flat_uses[0], minlength=len(table)) > 0
        return self.with_room & (table.shareable | partitions)
