"""Sorts a snapshot's listings and changes by object, and passes them to the writer of their kind."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from itertools import chain
from typing import NamedTuple, Protocol

from whypod.core.time import Millis
from whypod.kube.base import Fact
from whypod.kube.snapshot import Change, FieldManagers, Listing
from whypod.store.db.database import chunks
from whypod.store.writing.batch import Batch


@dataclass(frozen=True, slots=True)
class Counts:
    """How many objects a snapshot changed. One that came and went within it is both added and removed."""

    added: int = 0
    changed: int = 0
    removed: int = 0
    unchanged: int = 0

    @property
    def has_changes(self) -> bool:
        return bool(self.added or self.changed or self.removed)


class ObjectObservation(NamedTuple):
    """What was observed of one object at one moment. `fact` is None if it was absent or deleted."""

    position: int
    at: Millis
    fact: Fact | None
    writers: FieldManagers | None = None
    part: str = ""
    """The part of its kind that the listing covers, if it is not the whole."""
    resource_version: str | None = None
    """Set if this is one write to a node. A listing has none, since it may show the result of many writes."""


class _Object(NamedTuple):
    uid: str
    may_be_stored: bool
    observations: list[ObjectObservation]


class KindWriter(Protocol):
    """Writes the history of one kind, for a chunk of objects at a time."""

    def live_uids(self) -> Iterable[str]: ...

    def begin_chunk(self, uids: list[str]) -> None:
        """Begin a chunk by reading the stored versions of these objects."""

    def is_live(self, uid: str) -> bool: ...

    def record(self, uid: str, observation: ObjectObservation) -> bool:
        """Write one observation, and return whether it changed anything."""

    def finish_chunk(self) -> None: ...


class KindObservations:
    """One kind's observations, with their times held within the bounds and kept from going backwards."""

    def __init__(
        self, received: Iterable[Listing | Change], earliest: Millis | None, latest: Millis, clock_skew: Millis
    ) -> None:
        self._listings: list[tuple[int, Millis, Listing]] = []
        self._changes: defaultdict[str, list[ObjectObservation]] = defaultdict(list)
        at = earliest
        for position, each in enumerate(received):
            observed_at = each.at - clock_skew
            at = min(observed_at if at is None else max(at, observed_at), latest)
            if isinstance(each, Listing):
                self._listings.append((position, at, each))
            else:
                seen = ObjectObservation(position, at, each.fact, each.writers, resource_version=each.resource_version)
                self._changes[each.uid].append(seen)

    @property
    def first_listed_at(self) -> Millis | None:
        return self._listings[0][1] if self._listings else None

    def record_in(self, writer: KindWriter, batch: Batch) -> Counts:
        tally: Counter[str] = Counter()
        stored = dict.fromkeys(writer.live_uids() if self._listings else self._changes, True)
        for objects in chunks(self._objects(stored)):
            writer.begin_chunk([each.uid for each in objects if each.may_be_stored])
            for uid, _, observations in objects:
                was_live = writer.is_live(uid)
                differences = sum(writer.record(uid, observation) for observation in observations)
                for outcome in _outcomes(was_live, writer.is_live(uid), differences > 0):
                    tally[outcome] += 1
            writer.finish_chunk()
            batch.stage_if_large()
        return Counts(**tally)

    def _objects(self, stored: dict[str, bool]) -> Iterator[_Object]:
        """Each object once, with its observations. The first listing, usually the only one, is streamed."""
        first = (fact for _, _, listing in self._listings[:1] for fact in listing.facts)
        later = [{fact.uid: fact for fact in listing.facts} for _, _, listing in self._listings[1:]]
        done = set()

        def describe(uid: str, as_first_listed: Fact | None) -> _Object:
            done.add(uid)
            as_listed = (as_first_listed, *(facts.get(uid) for facts in later))
            observations = [
                ObjectObservation(position, at, fact, None, listing.part)
                for (position, at, listing), fact in zip(self._listings, as_listed, strict=False)
                if uid not in listing.skipped
            ]
            if uid in self._changes:
                observations = sorted(observations + self._changes[uid])
            return _Object(uid, stored.pop(uid, False), observations)

        yield from (describe(fact.uid, fact) for fact in first if fact.uid not in done)
        yield from (describe(uid, None) for uid in chain(*later, self._changes, list(stored)) if uid not in done)


def _outcomes(was_live: bool, is_live: bool, differed: bool) -> tuple[str, ...]:
    if not differed:
        return ("unchanged",) if is_live else ()
    if was_live:
        return ("changed",) if is_live else ("removed",)
    return ("added",) if is_live else ("added", "removed")
