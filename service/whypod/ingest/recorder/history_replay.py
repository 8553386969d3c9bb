"""Replays a cluster's history change by change, and decides when the waiting pods are evaluated again."""

from collections.abc import Iterable, Sequence

from whypod.core.time import SECOND, Millis
from whypod.history.gaps import Gap
from whypod.history.stages import StagePeriod
from whypod.history.waits import Period, Wait
from whypod.ingest.recorder.evictions import EvictionTracker
from whypod.ingest.recorder.pools import PoolTracker
from whypod.ingest.recorder.replayed_state import ReplayedState
from whypod.ingest.recorder.stages import StageTracker
from whypod.ingest.recorder.waits import WaitTracker, is_waiting
from whypod.kube.events import Event
from whypod.kube.pods import Pod
from whypod.kube.workloads import Workload
from whypod.placement.state.cluster_state import ClusterState
from whypod.store.snapshots.replay import ReplayStep
from whypod.store.store import Store
from whypod.store.waits.recording import RecordedRows

# The delay between a change and the review, in which all waiting pods are diagnosed again. Pods change all the time,
# and other objects seldom. The shorter delay grows with the cost of a review, which is one evaluation per distinct pod.
_AFTER_PODS, _AFTER_OTHERS, _PER_DISTINCT_POD = 30 * SECOND, SECOND, 50


class HistoryReplay:
    def __init__(
        self,
        store: Store,
        cluster: str,
        state: ClusterState,
        pool_labels: tuple[str, ...],
        at: Millis,
        next_id: int,
        open_waits: Iterable[tuple[Wait, list[Period]]],
        open_stages: Iterable[StagePeriod],
        watched: bool,
    ) -> None:
        self.next_id = next_id
        self._state = ReplayedState(state)
        self._pools = PoolTracker(self._state, pool_labels, at)
        self._waits = WaitTracker(cluster, self._state, pool_labels, self._new_id, self._pools.count_as_waiting)
        self._stages = StageTracker(cluster, self._state, pool_labels, self._new_id, watched)
        self._evictions = EvictionTracker(store, cluster, self._state, pool_labels, self._new_id)
        self._gaps: Sequence[Gap] = ()
        # The changes since the last review: when the first and the last were, and when the next review is due.
        self._first_change = self._last_change = at
        self._review_at: Millis | None = None
        self._waits.resume(at, open_waits)
        self._stages.resume(at, open_stages)

    @property
    def state(self) -> ClusterState:
        """The cluster's state after the last step."""
        return self._state.current

    @property
    def deadline(self) -> Millis | None:
        """The next time at which there is something to write even if nothing changes."""
        return min((at for at in (self._waits.deadline, self._stages.deadline) if at is not None), default=None)

    def play(self, steps: Iterable[ReplayStep], until: Millis, gaps: Sequence[Gap]) -> RecordedRows:
        """Apply the steps, advance to `until`, and return the rows to store."""
        self._gaps = self._pools.gaps = gaps
        for step in steps:
            self._advance_clock(step.at - 1)
            self._apply(step)
        self._advance_clock(until)
        self._review(until)
        self._stages.review(until)
        entries = RecordedRows()
        self._stages.write(entries)
        self._waits.write(until, entries)
        self._evictions.write(until, entries)
        self._pools.write(until, entries)
        return entries

    def _advance_clock(self, until: Millis) -> None:
        while (deadline := self._waits.deadline) is not None:
            if (deadline := self._outside_gaps(deadline)) > until:
                break
            self._waits.mark_overdue(max(deadline, self._last_change))
        if self._review_at is not None and self._review_at <= until:
            self._review(until)
        while (due := self._stages.deadline) is not None and (due := self._outside_gaps(due)) <= until:
            self._diagnose_new(due)
            self._stages.review(due)

    def _outside_gaps(self, deadline: Millis) -> Millis:
        """Put off a deadline to the end of its gap. Whether a pod still waited during a gap is not known."""
        return next((gap.end for gap in self._gaps if gap.start < deadline < gap.end), deadline)

    def _apply(self, step: ReplayStep) -> None:
        at, fact, gone, is_on_node = step
        self._stages.observe(fact, at)
        if not is_on_node and not isinstance(fact, Workload | Event):
            self._pools.observe(fact, at, gone)
        if is_on_node:
            pass  # What a pod does on its node changes nothing for the pods that wait for one.
        elif not isinstance(fact, Pod):
            if not isinstance(fact, Workload | Event):  # These two do not affect placement.
                self._schedule_review(
                    at, min(_AFTER_PODS, _AFTER_OTHERS + _PER_DISTINCT_POD * self._waits.distinct_count)
                )
                self._waits.forget_diagnoses()
        elif is_waiting(fact) and not gone:
            self._waits.observe(fact, at)
        else:
            self._schedule_review(at, _AFTER_PODS)
            self._waits.end(fact, at, self._first_change - 1)
            self._evictions.observe(fact, at, gone)
        self._state.apply(fact, gone=gone)

    def _schedule_review(self, at: Millis, delay: Millis) -> None:
        self._diagnose_new(at - 1)
        if self._review_at is None:
            self._first_change, self._review_at = at, at + delay
        self._last_change, self._review_at = at, min(self._review_at, at + delay)

    def _review(self, now: Millis) -> None:
        if self._review_at is not None:
            self._diagnose_new(min(now, self._review_at))
            self._waits.review(self._last_change, self._first_change - 1)
            self._review_at = None
        self._diagnose_new(now)

    def _diagnose_new(self, until: Millis) -> None:
        """Diagnose the newly waiting pods. Call it before a change, so that they get the state the scheduler saw."""
        while (first := self._waits.next_undiagnosed) is not None and first <= until:
            self._waits.diagnose_new(min(until, first + _AFTER_PODS))

    def _new_id(self) -> int:
        self.next_id += 1
        return self.next_id - 1
