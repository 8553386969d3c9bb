"""Moves one rule on, and queues its messages in the same transaction."""

import hashlib
import uuid
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, field, replace

import msgspec
import structlog

from whypod.errors import ConflictError, InvalidInputError, OutOfRangeError
from whypod.fleet import ClusterView, Fleet, Inquiry, Scope
from whypod.kube.base import Millis
from whypod.kube.selectors import LabelSelector, parse_selector
from whypod.notify.bursts import Burst
from whypod.notify.notices import Draft
from whypod.notify.taints import Gathered, gather, tell_of_taints
from whypod.notify.workloads import Episodes, review_workloads
from whypod.settings import Settings
from whypod.store import SpanFilter
from whypod.store.outbox import Outbox

KEPT: Millis = 86_400_000
"""For so long a message is tried, and a rule that does not run is remembered."""
_OLDEST_NEWS: Millis = 3_600_000
_HEARTBEAT: Millis = 600_000
_MOST_POLLS = 50
_SUBJECT_MATTER = {"events", "scope", "clusters", "cluster_selector", "namespaces", "include_placed", "stuck_minutes"}
_log = structlog.get_logger()


@dataclass(slots=True)
class _State:
    began_at: Millis
    episodes: Episodes = field(default_factory=dict)
    cursor: str | None = None
    gathered: Gathered = field(default_factory=dict)
    burst: Burst = field(default_factory=Burst)


_DECODER = msgspec.msgpack.Decoder(_State)


class Notifier:
    """Any number of processes may run the same rule."""

    def __init__(self, fleet: Fleet, outbox: Outbox, name: str) -> None:
        self.name = name
        self._fleet = fleet
        self._outbox = outbox
        self._rule = rule = fleet.settings.notifications.rules[name]
        self._scope, self._selector = _reach_of(fleet.settings, name)
        # A rule that watches something else starts afresh. Otherwise what it no longer sees would seem to recover.
        watched = rule.model_dump_json(include=_SUBJECT_MATTER)
        if scope := fleet.settings.scopes.get(rule.scope):
            watched += scope.model_dump_json(exclude={"groups"})
        self._key = f"{name} {hashlib.sha256(watched.encode()).hexdigest()[:12]}"
        self._missing: set[str] = set()

    def advance(self) -> None:
        # In this order, the inquiry knows at least as much as whoever wrote the progress.
        progress = self._outbox.progress(self._key)
        inquiry = self._fleet.inquiry(self._scope)
        now = inquiry.now
        stored = _DECODER.decode(progress.state) if progress and now - progress.written_at < KEPT else None
        state = _DECODER.decode(progress.state) if progress and stored else _State(now)
        is_due = progress is None or now - progress.written_at >= _HEARTBEAT
        letters = [
            (destination, f"msg_{uuid.uuid4().hex}", msgspec.json.encode(replace(notice, rule=self.name)))
            for notice in state.burst.admit(self._drafts(inquiry, state, is_due), self._rule.burst, now)
            for destination in dict.fromkeys(self._rule.destinations)
        ]
        if is_due or letters or state != stored:
            with suppress(ConflictError):
                self._outbox.advance(self._key, progress, msgspec.msgpack.encode(state), letters, now)

    def _drafts(self, inquiry: Inquiry, state: _State, is_due: bool) -> Iterator[Draft]:
        rule, clusters = self._rule, self._clusters(inquiry)
        if {"no_execute_taint", "uncatalogued_taint"}.intersection(rule.events):
            self._follow_taints(inquiry, state, SpanFilter([view.name for view in clusters]), is_due)
            yield from tell_of_taints(rule, inquiry.taints, state.gathered, inquiry.now)
        if {"stuck", "recovered"}.intersection(rule.events):
            yield from review_workloads(inquiry, rule, clusters, state.episodes, state.began_at)

    def _clusters(self, inquiry: Inquiry) -> list[ClusterView]:
        """One that is named may not have been collected yet, and that must not silence the others."""
        named, views = self._rule.clusters, inquiry.clusters()
        for name in set(named or ()) - self._missing - {view.name for view in views}:
            self._missing.add(name)
            _log.warning("a notification rule names a cluster that is not there", rule=self.name, cluster=name)
        return [
            view
            for view in views
            if not view.record.imported
            and (named is None or view.name in named)
            and self._selector.matches(view.labels)
        ]

    def _follow_taints(self, inquiry: Inquiry, state: _State, wanted: SpanFilter, is_due: bool) -> None:
        for _ in range(_MOST_POLLS):
            try:
                events = inquiry.taint_events(wanted, state.cursor)
            except OutOfRangeError as error:
                _log.warning("a notification rule skips to the present", rule=self.name, reason=str(error))
                state.cursor = None
                continue
            news = (event for event in events.items if event.at > inquiry.now - _OLDEST_NEWS)
            gather(news, self._rule, inquiry.taints, state.gathered, inquiry.now)
            # Every snapshot moves the cursor, which alone is not worth a write.
            if is_due or events.items or events.has_more or state.cursor is None:
                state.cursor = events.cursor
            if not events.has_more:
                return


def check_rules(settings: Settings) -> None:
    for name in settings.notifications.rules:
        _reach_of(settings, name)


def _reach_of(settings: Settings, name: str) -> tuple[Scope, LabelSelector]:
    rule = settings.notifications.rules[name]
    try:
        return Scope.named(settings, [rule.scope]), parse_selector(rule.cluster_selector)
    except InvalidInputError as error:
        raise InvalidInputError(f"Bad notification rule {name}. {error}") from None
