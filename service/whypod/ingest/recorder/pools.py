"""Measures the pools' usage, and what their taints keep idle, at each change during a replay of a cluster's history."""

from collections import Counter
from collections.abc import Hashable, Sequence

from whypod.core.time import MINUTE, Millis
from whypod.history.gaps import Gap
from whypod.ingest.recorder.idle import IdleShares
from whypod.ingest.recorder.kept_out import KeptOut, PodChange, can_affect_others
from whypod.ingest.recorder.meter import Meter
from whypod.ingest.recorder.replayed_state import ReplayedState
from whypod.ingest.recorder.usage import measure_usage
from whypod.ingest.recorder.waits import is_waiting
from whypod.kube.base import Fact
from whypod.kube.pods import Pod
from whypod.placement.equivalence import diagnosis_key
from whypod.store.waits.recording import RecordedRows

# The recorder must not fall behind in a storm. Each measurement, and each evaluation of a pod in it, uses up this much
# of the history's time. Once that is further ahead than the reserve, changes are measured together, and
# reports on that time say that they are estimates.
_TIME_PER_STEP, _RESERVE = 10, 10 * MINUTE
_MOST_POD_CHANGES = 100
"""With more changed pods than this, evaluating every waiting pod is cheaper than finding those that they affect."""


class PoolTracker:
    """A moment is measured when the first change of a later one arrives, and before that change is applied."""

    def __init__(self, state: ReplayedState, pool_labels: tuple[str, ...], at: Millis) -> None:
        self.gaps: Sequence[Gap] = ()
        self._state = state
        self._pool_labels = pool_labels
        self._usage, self._idle = Meter(at, {}), Meter(at, {})
        self._measured = state.current
        self._changed_at: Millis | None = at
        self._changed_pods: list[Pod] = []
        self._others_changed = True
        self._busy_until = at - _RESERVE
        self._estimated: tuple[Millis, Millis] | None = None
        # Waiting pods that are alike share a key, and are evaluated once.
        self._keys: dict[str, Hashable] = {}
        self._pod_counts: Counter[Hashable] = Counter()
        self._unevaluated: dict[Hashable, Pod] = {}
        self._kept_out: dict[Hashable, KeptOut] = {}
        self._shares: IdleShares | None = None

    def count_as_waiting(self, pod: Pod, at: Millis) -> None:
        if (key := diagnosis_key(pod)) != self._keys.get(pod.uid):
            self._note_change(at)
            self._stop_counting(pod)
            self._keys[pod.uid] = key
            self._pod_counts[key] += 1
            if key not in self._kept_out:
                self._unevaluated[key] = pod
            elif self._kept_out[key].nodes_by_taint:
                self._shares = None

    def observe(self, fact: Fact, at: Millis, gone: bool) -> None:
        """Note a change that can affect placement. Call it before the change is applied to the state."""
        if not isinstance(fact, Pod):
            self._note_change(at)
            self._others_changed = True
            return
        versions = (self._state.version_of(fact), fact)
        relevant = [each for each in versions if each and can_affect_others(each)]
        if relevant or gone or not is_waiting(fact):
            self._note_change(at)
            self._changed_pods += relevant
        if gone or not is_waiting(fact):
            self._stop_counting(fact)

    def write(self, now: Millis, entries: RecordedRows) -> None:
        if self._changed_at is not None:
            self._measure(self._changed_at)
        entries.usage, entries.usage_steps = self._usage.rows(now, self.gaps)
        entries.idle, entries.idle_steps = self._idle.rows(now, self.gaps)
        entries.estimated, self._estimated = self._estimated, None

    def _stop_counting(self, pod: Pod) -> None:
        if (key := self._keys.pop(pod.uid, None)) is None:
            return
        if key in self._kept_out and self._kept_out[key].nodes_by_taint:
            self._shares = None
        self._pod_counts[key] -= 1
        if not self._pod_counts[key]:
            del self._pod_counts[key]
            self._kept_out.pop(key, None)
            self._unevaluated.pop(key, None)

    def _note_change(self, at: Millis) -> None:
        if self._changed_at is not None and at > self._changed_at:
            if at > self._busy_until:
                self._measure(self._changed_at)
            else:
                self._estimated = (self._estimated[0] if self._estimated else self._changed_at), at
        self._changed_at = max(at, self._changed_at or at)

    def _measure(self, at: Millis) -> None:
        state, outdated = self._state.current, self._unevaluated | self._affected_pods()
        for key, pod in outdated.items():
            before, now = self._kept_out.get(key), KeptOut.of(state, pod)
            self._kept_out[key] = now
            if now.nodes_by_taint != (before.nodes_by_taint if before else ()):
                self._shares = None
        if self._shares is None or state.nodes is not self._measured.nodes:
            waiting = ((self._kept_out[key], count) for key, count in self._pod_counts.items())
            self._shares = IdleShares(state, waiting, self._pool_labels)
        self._usage.change(at, measure_usage(state, self._pool_labels), self.gaps)
        self._idle.change(at, self._shares.measure(state), self.gaps)
        self._busy_until = min(max(self._busy_until, at - _RESERVE), at) + _TIME_PER_STEP * (1 + len(outdated))
        self._measured, self._changed_at = state, None
        self._unevaluated, self._changed_pods, self._others_changed = {}, [], False

    def _affected_pods(self) -> dict[Hashable, Pod]:
        """The waiting pods whose last evaluation may no longer hold."""
        if not self._kept_out or self._others_changed or len(self._changed_pods) > _MOST_POD_CHANGES:
            return {key: each.pod for key, each in self._kept_out.items()}
        state = self._state.current
        changes = [PodChange.of(pod, self._measured, state) for pod in self._changed_pods]
        return {
            key: each.pod
            for key, each in self._kept_out.items()
            if each.candidates is not None and any(each.can_be_altered_by(change, state) for change in changes)
        }
