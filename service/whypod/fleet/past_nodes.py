"""Finding the last node that met some requirements, in the history of labels."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, replace

from whypod.advice.context import PastNode
from whypod.kube.base import Labels, Millis
from whypod.kube.nodes import Node
from whypod.kube.selectors import LabelSelector, Requirement
from whypod.placement.node_table import NodeTable
from whypod.store import LabelSpan, SpanFilter, Store

# Only the nodes that got the label most recently are looked at.
_MOST_NODES = 500
_MOST_SPANS = 5000


@dataclass(frozen=True, slots=True)
class PastNodes:
    store: Store
    cluster: str
    at: Millis | None
    present: NodeTable

    def last_meeting(self, alternatives: Sequence[Sequence[Requirement]]) -> PastNode | None:
        ends = [span for requirements in alternatives for span in self._ends_of_matches(requirements)]
        last = max(ends, key=lambda span: span.last_seen_at, default=None)
        if last is None:
            return None
        labels = _labels_before_end(last, self._spans(SpanFilter(node_uids=[last.node_uid]), _MOST_SPANS))
        return PastNode(Node(uid=last.node_uid, name=last.node_name, labels=labels), last.last_seen_at)

    def _ends_of_matches(self, requirements: Sequence[Requirement]) -> list[LabelSpan]:
        """The spans at whose end a node stopped meeting the requirements."""
        uids = self._candidates(requirements)
        by_node = defaultdict(list)
        for key in {each.key for each in requirements} if uids else ():
            for span in self._spans(SpanFilter(node_uids=uids, key=key), _MOST_SPANS):
                by_node[span.node_uid].append(span)
        selector = LabelSelector(match_expressions=tuple(requirements))
        return [
            span
            for spans in by_node.values()
            for span in spans
            if span.ended_at is not None
            and (self.at is None or span.ended_at <= self.at)
            and selector.matches(_labels_before_end(span, spans))
        ]

    def _candidates(self, requirements: Sequence[Requirement]) -> list[str]:
        """The nodes that ever had the label that is rarest now."""
        positive = [each for each in requirements if not each.accepts(None)]
        rarest = min(positive, key=lambda each: int(self.present.labels.meeting(each).sum()), default=None)
        if rarest is None:
            return []
        values: Sequence[str | None] = rarest.values if rarest.operator == "In" else [None]
        spans = [span for value in values for span in self._spans(SpanFilter(key=rarest.key, value=value), _MOST_NODES)]
        spans.sort(key=lambda span: -span.first_seen_at)
        return list(dict.fromkeys(span.node_uid for span in spans if rarest.accepts(span.value)))[:_MOST_NODES]

    def _spans(self, wanted: SpanFilter, most: int) -> Sequence[LabelSpan]:
        return self.store.label_spans(replace(wanted, clusters=[self.cluster], until=self.at), most).items


def _labels_before_end(ending: LabelSpan, spans: Sequence[LabelSpan]) -> Labels:
    end = ending.ended_at or ending.last_seen_at
    return {span.key: span.value for span in spans if span.first_seen_at < end <= (span.ended_at or end)}
