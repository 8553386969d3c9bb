"""Many transitions as a few events: one change to many nodes is one, and so is flapping.

Changes are merged only if their spans all overlap, so a list of events never tells of a removal before its addition.

Events never reach across an episode, which is an unbroken run of transitions of one attribute in one pool. An episode
that has lasted a whole period is cut at each further period's start. So the events of a stretch of time follow from a
bounded stretch around it, and come out the same whichever page asks.
"""

import math
import re
from collections import Counter
from collections.abc import Callable, Hashable, Iterable, Iterator, Sequence
from dataclasses import dataclass

from whypod.core.grouping import grouped
from whypod.core.time import HOUR, MINUTE, Millis
from whypod.kube.audit import Actor
from whypod.kube.transitions import AttributeChange, Subject, Transition

PERIOD = 3 * HOUR
_EPISODE_PAUSE = 15 * MINUTE
_EVENT_PAUSE = 10 * MINUTE
_LEAST_REPEATS = 3
"""How often a node must get to the same state for that to be flapping. Using a taint twice is not."""
# Autoscalers put the time into a taint's value, so it differs from node to node.
_UNIX_TIME = re.compile("[0-9]{10}")


@dataclass(frozen=True, slots=True)
class NodeEvent:
    transitions: Sequence[Transition]
    """The transitions that make up the event, oldest first."""
    is_flapping: bool = False

    @property
    def first(self) -> Transition:
        return self.transitions[0]

    @property
    def not_before(self) -> Millis:
        return min(each.not_before for each in self.transitions)

    @property
    def last_at(self) -> Millis:
        return self.transitions[-1].at

    @property
    def outcomes(self) -> list[Transition]:
        """The last transition of each node, by the nodes' names."""
        last = {each.node_uid: each for each in self.transitions if each.node_name}
        return sorted(last.values(), key=lambda each: each.node_name)

    @property
    def device_outcomes(self) -> list[Transition]:
        """The last transition of each device, by the devices' ids."""
        last = {each.device: each for each in self.transitions if each.device}
        return [last[device] for device in sorted(last)]

    @property
    def rule_name(self) -> str | None:
        """The DeviceTaintRule behind every change, if there is a single one."""
        return _only_value(each.rule_name for each in self.transitions)

    @property
    def manager(self) -> str | None:
        """The client that wrote every value, if a single one is known to have."""
        return _only_value(each.manager for each in self.transitions if each.change.after is not None)

    @property
    def actors(self) -> list[Actor | None]:
        """Who made each change, where that is known."""
        return [each.actor for each in self.transitions]

    @property
    def known_managers(self) -> list[str]:
        """The clients that are known to have written a value, in the order of their first writes."""
        return list(dict.fromkeys(each.manager for each in self.transitions if each.manager))

    @property
    def value(self) -> str | None:
        """The value that was set, or else the one that was removed, if it is the same on every node."""
        changes = (each.change for each in self.transitions)
        return _only_value(change.before if change.after is None else change.after for change in changes)


def deciding_window(since: Millis, until: Millis) -> tuple[Millis, Millis]:
    """The time range whose transitions decide the events that begin from `since` to `until`."""
    return (since // PERIOD - 1) * PERIOD - _EPISODE_PAUSE, (until // PERIOD + 2) * PERIOD


def find_events(transitions: Iterable[Transition], since: float = 0, until: float = math.inf) -> Iterator[NodeEvent]:
    """Group one cluster's transitions, which must come oldest first, into the events that begin in a range."""
    return (event for event in _events(transitions, since, until) if since <= event.first.at <= until)


def _events(transitions: Iterable[Transition], since: float, until: float) -> Iterator[NodeEvent]:
    for alike in grouped(transitions, lambda each: (each.pool, each.change.attribute)).values():
        for run in _runs(alike):
            if run[-1].at < since or run[0].at > until:
                continue
            for episode in grouped(run, _period_key(run[0].at)).values():
                flaps = _flaps(episode)
                yield from flaps
                flapping = {each.serial for event in flaps for each in event.transitions}
                yield from _bursts(each for each in episode if each.serial not in flapping)


def _period_key(began: Millis) -> Callable[[Transition], int]:
    return lambda each: max(each.at // PERIOD, began // PERIOD + 1)


def _flaps(episode: list[Transition]) -> list[NodeEvent]:
    """Finds the runs in which a node kept returning to one state. Nodes that did so at the same time share an event."""
    if len(episode) < 2 * _LEAST_REPEATS - 1 or episode[0].change.attribute.subject is Subject.NODE:
        return []
    runs = [
        run
        for of_node in grouped(episode, lambda each: each.holder).values()
        if len(of_node) >= _LEAST_REPEATS
        for run in _runs(of_node)
        if max(Counter(_without_timestamps(each.change).after for each in run).values()) >= _LEAST_REPEATS
    ]
    together: list[_Overlapping] = []
    for run in sorted(runs, key=lambda run: run[0].at):
        if not (together and together[-1].join(run, run[0].at, run[-1].at)):
            together.append(_Overlapping(run, run[0].at, run[-1].at))
    return [
        NodeEvent(sorted(group.transitions, key=lambda each: (each.at, each.serial)), is_flapping=True)
        for group in together
    ]


def _bursts(transitions: Iterable[Transition]) -> list[NodeEvent]:
    """Merges the same change by the same client on several nodes, if their spans all overlap."""
    bursts: list[_Overlapping] = []
    newest_of_change: dict[tuple[AttributeChange, str | None], int] = {}
    newest_of_node: dict[Hashable, int] = {}
    for each in transitions:
        key = _without_timestamps(each.change), each.manager
        index = newest_of_change.get(key, -1)
        start, end = each.span_start, math.inf if each.span_end is None else each.span_end
        if not (
            # Joining an event from before the node's previous one would tell its changes in the wrong order.
            index > newest_of_node.get(each.holder, -1)
            and each.at - bursts[index].transitions[-1].at <= _EVENT_PAUSE
            and bursts[index].join([each], start, end)
        ):
            index = newest_of_change[key] = len(bursts)
            bursts.append(_Overlapping([each], start, end))
        newest_of_node[each.holder] = index
    return [NodeEvent(burst.transitions) for burst in bursts]


@dataclass(slots=True)
class _Overlapping:
    """The transitions of an event that is being put together, and the time that all its parts have in common."""

    transitions: list[Transition]
    start: float
    end: float

    def join(self, transitions: list[Transition], start: float, end: float) -> bool:
        """Adds a part that lasted from `start` to `end`, and returns True, if it overlaps all the others."""
        common = max(start, self.start), min(end, self.end)
        # A span has no length if both its changes were seen within one millisecond.
        if common[0] >= common[1] and (start, end) != (self.start, self.end):
            return False
        self.transitions += transitions
        self.start, self.end = common
        return True


def _without_timestamps(change: AttributeChange) -> AttributeChange:
    before, after = ("" if value and _UNIX_TIME.fullmatch(value) else value for value in (change.before, change.after))
    return AttributeChange(change.attribute, before, after)


def _runs(transitions: list[Transition]) -> list[list[Transition]]:
    runs: list[list[Transition]] = []
    for each in transitions:
        if not runs or each.at - runs[-1][-1].at > _EPISODE_PAUSE:
            runs.append([])
        runs[-1].append(each)
    return runs


def _only_value(values: Iterable[str | None]) -> str | None:
    distinct = set(values)
    return distinct.pop() if len(distinct) == 1 else None
