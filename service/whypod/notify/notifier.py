"""Runs one notification rule, and stores its new state and its messages in one transaction.

The state is stored as MessagePack, so the field names of the classes in it are part of the stored format.
"""

import hashlib
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from functools import partial

import msgspec
import structlog

from whypod.core.errors import ConflictError, InvalidInputError, OutOfRangeError, UnavailableError
from whypod.core.time import HOUR, MINUTE, Millis
from whypod.fleet.fleet import Fleet
from whypod.fleet.questions.feed import taint_events
from whypod.fleet.request_context import RequestContext
from whypod.fleet.scope.scope import EVERYTHING, Scope
from whypod.fleet.views import ClusterView
from whypod.history.outbox import NewMessage, Outbox
from whypod.history.spans import SpanFilter
from whypod.kube.selectors import LabelSelector, parse_selector
from whypod.notify.alerts import Alert, HeardAlerts, draft_alert_notices, open_incidents
from whypod.notify.bursts import Burst
from whypod.notify.notices import STATE_LIFETIME, NoticeDraft, new_message_id
from whypod.notify.taints import Gathered, draft_taint_notices, gather_additions
from whypod.notify.workloads import Episodes, RuleTargets, draft_workload_notices
from whypod.settings import Settings

_OLDEST_EVENT: Millis = HOUR
_HEARTBEAT: Millis = 10 * MINUTE
_MOST_POLLS = 50
_MOST_ATTEMPTS = 5
_TAINT_EVENTS = {False: {"no_execute_taint", "uncatalogued_taint"}, True: {"device_taint"}}
"""The events about taints, by whether they are about devices."""
_VERSIONED_SETTINGS = {"events", "scope", "clusters", "cluster_selector", "namespaces"}
_log = structlog.get_logger()


@dataclass(slots=True)
class _RuleVersion:
    """The progress of one version of a rule's settings. During a rolling update, two versions run side by side."""

    ran_at: Millis
    reach: RuleTargets | None = None
    """What this version covered when it last ran."""
    hidden: tuple[bool, ...] = ()
    """Whether the scope hid node names, and whether it hid taint values, when `gathered` was filled."""
    cursor: str | None = None
    gathered: Gathered = field(default_factory=dict)
    device_cursor: str | None = None


@dataclass(slots=True)
class _RuleState:
    """Everything that is stored under a rule's name. It outlasts changes to the rule, so each alarm is followed up."""

    began_at: Millis
    episodes: Episodes = field(default_factory=dict)
    burst: Burst = field(default_factory=Burst)
    watches: dict[str, _RuleVersion] = field(default_factory=dict)
    alerts: HeardAlerts = field(default_factory=dict)


_DECODER = msgspec.msgpack.Decoder(_RuleState)


class Notifier:
    """Runs one notification rule. Any number of processes may run the same one."""

    def __init__(self, fleet: Fleet, outbox: Outbox, name: str) -> None:
        self.name = name
        self._fleet = fleet
        self._outbox = outbox
        self._rule = rule = fleet.settings.notifications.rules[name]
        self._scope, self._selector = _scope_and_selector(fleet.settings, name)
        versioned = rule.model_dump_json(include=_VERSIONED_SETTINGS)
        if rule.scope and (scope := fleet.settings.scopes.get(rule.scope)):
            versioned += scope.model_dump_json(exclude={"groups"})
        self._version_id = hashlib.sha256(versioned.encode()).hexdigest()[:12]
        self._quiet = round(rule.quiet_minutes * MINUTE)
        self._missing: set[str] = set()

    def advance(self) -> None:
        """Run the rule once. If another process has stored its result meanwhile, this run's is dropped."""
        with suppress(ConflictError):
            self._run(self._drafts)

    def explain(self, alerts: Sequence[Alert]) -> int:
        """Queue an explanation for each incident that these alerts begin. Returns the number of messages."""
        for _ in range(_MOST_ATTEMPTS):
            with suppress(ConflictError):
                return self._run(partial(self._alert_drafts, alerts))
        raise UnavailableError("Too many alerts are being noted at once. Send these again.")

    def _run(self, drafts_of: Callable[[RequestContext, _RuleState], Iterator[NoticeDraft]]) -> int:
        """Change the rule's state and queue the messages, or raise `ConflictError`. Returns their number."""
        # In this order, the request context knows at least as much as whoever wrote the progress.
        progress = self._outbox.progress(self.name)
        request_context = self._fleet.request_context(self._scope, fresh=True)
        now = request_context.now
        stored = _DECODER.decode(progress.state) if progress and now - progress.written_at < STATE_LIFETIME else None
        state = _DECODER.decode(progress.state) if progress and stored else _RuleState(now)
        messages = []
        for draft in state.burst.throttle(drafts_of(request_context, state), self._rule.burst, now):
            body = msgspec.json.encode(replace(draft.finish(), rule=self.name))
            incident = draft.incident and hashlib.sha256(f"{self.name} {draft.incident}".encode()).hexdigest()
            messages += [
                NewMessage(destination, new_message_id(), body, incident)
                for destination in dict.fromkeys(self._rule.destinations)
                if draft.destinations is None or destination in draft.destinations
            ]
        if messages or state != stored:
            self._outbox.advance(self.name, progress, msgspec.msgpack.encode(state), messages, now)
        return len(messages)

    def _alert_drafts(
        self, alerts: Sequence[Alert], request_context: RequestContext, state: _RuleState
    ) -> Iterator[NoticeDraft]:
        clusters = {view.name: view for view in self._clusters(request_context)}
        targets = self._targets(clusters)
        covered = [each for each in alerts if targets.covers(each.cluster, each.subject.namespace)]
        announced = {key for key, each in state.episodes.items() if each.phase == "told" and each.told_to != []}
        return draft_alert_notices(covered, clusters, state.alerts, announced, self._quiet, request_context.now)

    def _targets(self, clusters: Iterable[str]) -> RuleTargets:
        visible_by_cluster = {name: self._scope.visible_in(self._fleet.settings, name) for name in clusters}
        return RuleTargets(
            {name: sorted(visible.namespaces) for name, visible in visible_by_cluster.items() if visible},
            self._rule.namespaces,
        )

    def _drafts(self, request_context: RequestContext, state: _RuleState) -> Iterator[NoticeDraft]:
        rule, clusters = self._rule, self._clusters(request_context)
        targets = self._targets(view.name for view in clusters)
        is_changed = self._version_id not in state.watches
        version = (
            self._begin_version(state, targets, request_context.now) if is_changed else state.watches[self._version_id]
        )
        # What a changed rule did not cover before is new to it, and nothing of that is replayed.
        earlier = version.reach if is_changed and version.reach else targets
        is_due = is_changed or request_context.now - version.ran_at >= _HEARTBEAT
        if is_due:
            version.ran_at = request_context.now
        version.reach = targets
        for devices, events in _TAINT_EVENTS.items():
            cursor = version.device_cursor if devices else version.cursor
            if events.intersection(rule.events):
                wanted = SpanFilter(list(targets.clusters), devices=devices)
                cursor = self._follow_taints(request_context, version.gathered, cursor, wanted, earlier, is_due)
            else:
                cursor = None
                version.gathered = {key: each for key, each in version.gathered.items() if key.on_devices != devices}
            setattr(version, "device_cursor" if devices else "cursor", cursor)
        yield from draft_taint_notices(request_context, rule, version.gathered)
        if {"stuck", "recovered"}.intersection(rule.events):
            alerted = open_incidents(state.alerts, 0, request_context.now)
            yield from draft_workload_notices(
                request_context, rule, clusters, state.episodes, state.began_at, targets, earlier, alerted
            )

    def _begin_version(self, state: _RuleState, targets: RuleTargets, now: Millis) -> _RuleVersion:
        """Add this version of the rule to the state, starting where the version that ran last stopped."""
        last = max(state.watches.values(), key=lambda each: each.ran_at, default=_RuleVersion(now))
        policy = self._scope.redaction_policy(self._fleet.settings)
        hidden = (policy.hides_node_names, policy.hides_taint_values) if policy else (False, False)
        version = _RuleVersion(now, last.reach, hidden, last.cursor, device_cursor=last.device_cursor)
        if last.hidden in ((), version.hidden):
            kept = [taint for taint in last.gathered if taint.cluster in targets.clusters]
            version.gathered = {taint: last.gathered.pop(taint) for taint in kept}
        state.watches = {key: each for key, each in state.watches.items() if now - each.ran_at < STATE_LIFETIME}
        state.watches[self._version_id] = version
        return version

    def _clusters(self, request_context: RequestContext) -> list[ClusterView]:
        """Return the live clusters that the rule covers. A named one that is missing is logged once, and skipped."""
        named, views = self._rule.clusters, request_context.clusters()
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

    def _follow_taints(
        self,
        request_context: RequestContext,
        gathered: Gathered,
        cursor: str | None,
        wanted: SpanFilter,
        earlier: RuleTargets,
        is_due: bool,
    ) -> str | None:
        """Read the taint events after a cursor, gather the recent additions, and return the cursor to keep."""
        oldest = {
            view.name: view.record.cluster_time(request_context.now) - _OLDEST_EVENT
            for view in request_context.clusters()
        }
        for _ in range(_MOST_POLLS):
            try:
                events = taint_events(request_context, wanted, cursor)
            except OutOfRangeError as error:
                _log.warning("a notification rule skips to the present", rule=self.name, reason=str(error))
                cursor = None
                continue
            recent = (
                event
                for event in events.items
                if event.subject.cluster in earlier.clusters and event.at > oldest[event.subject.cluster]
            )
            gather_additions(recent, self._rule, request_context.taints, gathered, request_context.now)
            # Every snapshot moves the cursor, which alone is not worth a write.
            if is_due or events.items or events.has_more or cursor is None:
                cursor = events.cursor
            if not events.has_more:
                break
        return cursor


def check_rules(settings: Settings) -> None:
    """Raise if a rule names an unknown scope, or has a malformed cluster selector."""
    for name in settings.notifications.rules:
        _scope_and_selector(settings, name)


def _scope_and_selector(settings: Settings, name: str) -> tuple[Scope, LabelSelector]:
    """Return a rule's scope and cluster selector. Without a named scope, its namespaces are its scope."""
    rule = settings.notifications.rules[name]
    try:
        if rule.scope is not None:
            scope = Scope.named(settings, [rule.scope])
        else:
            scope = Scope.of_namespaces(rule.namespaces) if rule.namespaces else EVERYTHING
        return scope, parse_selector(rule.cluster_selector)
    except InvalidInputError as error:
        raise InvalidInputError(f"Bad notification rule {name}. {error}") from None
