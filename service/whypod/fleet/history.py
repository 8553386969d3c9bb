"""The recorded past of one cluster, as advice asks for it."""

from collections.abc import Sequence
from dataclasses import dataclass

from whypod.advice.context import PastNode, TaintAddition
from whypod.fleet.past_nodes import PastNodes
from whypod.fleet.states import StateCache
from whypod.kube.base import Fact, Millis
from whypod.kube.pods import Pod
from whypod.kube.selectors import Requirement
from whypod.kube.taints import Taint
from whypod.placement.state import State
from whypod.store import ClusterRecord, Store


@dataclass(frozen=True, slots=True)
class StoredHistory:
    store: Store
    states: StateCache
    record: ClusterRecord
    at: Millis | None
    state: State

    def additions(self, taint: Taint) -> Sequence[TaintAddition]:
        def read() -> list[TaintAddition]:
            return [
                TaintAddition(span.node_name, span.last_seen_absent_at, span.first_seen_at, span.added_by_manager)
                for span in self.store.open_taint_spans(self.record.name, taint, self.at)
                if span.last_seen_absent_at is not None
            ]

        return self.state.remember(("additions", taint), read)

    def last_node_meeting(self, alternatives: Sequence[Sequence[Requirement]]) -> PastNode | None:
        past = PastNodes(self.store, self.record.name, self.at, self.state.nodes)
        # In a list, since None is not remembered.
        return self.state.remember(("last node", *map(tuple, alternatives)), lambda: [past.last_meeting(alternatives)])[
            0
        ]

    def unchanged_since(self, fact: Fact) -> Millis | None:
        return self.store.unchanged_since(self.record.name, fact, self.at)

    def before_binding(self, pod: Pod) -> State | None:
        bound_at = self.store.bound_at(self.record.name, pod)
        if bound_at is None or self.record.first_at is None or bound_at <= self.record.first_at:
            return None
        return self.states.state(self.record, bound_at - 1)
