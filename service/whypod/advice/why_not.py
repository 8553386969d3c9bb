"""Answers "why not this node?": for a placed pod as of its binding, and for any other as things stand."""

from dataclasses import dataclass
from enum import Enum, auto

from whypod.advice.explanation import Explanation
from whypod.advice.node_choice import NodeChoice
from whypod.advice.text.lines import Line, Style
from whypod.advice.text.phrases import clock_time, counted, excerpt, ordinal
from whypod.core.errors import InvalidInputError
from whypod.core.time import Millis
from whypod.placement.evaluation import Evaluation
from whypod.placement.filters import Blocker, Rejection
from whypod.placement.scores import rank

MOST_NODES = 5

_NONE_FITTED = "This is approximate, since no node fitted by these facts. The scheduler may have seen others."
_WHAT_PLUGINS_SCORE = {
    "TaintToleration": "PreferNoSchedule taints",
    "NodeAffinity": "preferred node affinity",
    "NodeResourcesFit": "how full the node is",
    "VolumeBinding": "storage capacity",
    "PodTopologySpread": "the spread of its replicas",
    "InterPodAffinity": "preferred pod affinity",
    "DynamicResources": "which of its alternative devices it would get",
    "NodeResourcesBalancedAllocation": "the balance of CPU and memory",
    "ImageLocality": "images already on the node",
}


class NodeOutcome(Enum):
    OWN_NODE = auto()
    FITS = auto()
    BLOCKED = auto()
    ABSENT = auto()


@dataclass(frozen=True, slots=True)
class NodeAnswer:
    """How one node fared for a pod."""

    node_name: str
    outcome: NodeOutcome
    blockers: list[tuple[Rejection, Blocker]]
    scored_row: int | None
    """The node's row in the ranking of its `WhyNot`, or None if it has no score."""
    summary: str


class WhyNot:
    """The answers for the nodes that a name, or a part of one, can mean."""

    def __init__(self, explanation: Explanation, text: str) -> None:
        if not (text := text.strip()):
            raise InvalidInputError("Give a node's name, or a part of one.")
        self._text, self._review, self._present = text, explanation.review, explanation.overview
        binding = self._binding = explanation.binding
        self.before_binding = binding is not None
        self.as_of: Millis = binding.at if binding else self._review.context.moment
        self._evaluation = binding.evaluation if binding else self._present
        ranking = None if self._review.bypassed_scheduler else rank(self._evaluation)
        self._own_name = self._review.pod.node_name
        self.choice = NodeChoice(self._evaluation, ranking, self._own_name, binding) if ranking else None
        # If no node fitted, the pod was bound by facts that the history lacks.
        self._doubt = self.choice.doubt if self.choice else _NONE_FITTED if binding else ""
        self.approximate = bool(self._doubt)
        names = self._evaluation.filter_input.nodes.row_of.keys() | self._present.filter_input.nodes.row_of.keys()
        matching = [text] if text in names else sorted(name for name in names if text.lower() in name.lower())
        self.node_count = len(matching)
        self.nodes = [self._answer(name) for name in matching[:MOST_NODES]]

    @property
    def basis(self) -> str:
        """Which moment the answers are about, and whether they can explain the scheduler's choice."""
        review, moment = self._review, clock_time(self.as_of, self._review.context.moment)
        if self._binding:
            bound = f"Pod {review.pod.name} was bound to {self._own_name} {moment}."
            return f"{bound} This is how things stood just before. {self._doubt}".strip()
        now = f"as things stand {moment}"
        if review.hypothetical:
            return (
                f"This is about one more replica, {now}. To learn why a running one went elsewhere, ask about its pod."
            )
        if review.bypassed_scheduler:
            return f"Pod {review.pod.name} names its node itself, so the scheduler chose nothing. This is {now}."
        if self._own_name:
            return (
                f"The binding of pod {review.pod.name} to {self._own_name} is not in the observed history, so this does"
                f" not say why it went there. It is about placing the pod again, {now}."
            )
        return f"Pod {review.pod.name} has no node. This is {now}."

    @property
    def lines(self) -> list[Line]:
        if not self.nodes:
            cluster, moment = self._review.context.cluster_name, self._review.context.moment
            nor = ", and had none when the pod was bound" if self._binding else ""
            missing = f"{cluster} has no node like {excerpt(self._text, 100)!r} {clock_time(moment, moment)}{nor}."
            return [Line(missing, Style.HEADLINE)]
        lines = [Line(self.basis, Style.HEADLINE), *(Line(each.summary, Style.DETAIL) for each in self.nodes)]
        if more := self.node_count - len(self.nodes):
            lines.append(Line(f"And {counted(more, 'more node')} like that. Give more of the name.", Style.DETAIL))
        if stale := self._review.stale_reason:
            lines.append(Line(self._review.context.stale_notice(stale), Style.PARAGRAPH))
        return lines

    def _answer(self, name: str) -> NodeAnswer:
        row = self._evaluation.filter_input.nodes.row_of.get(name)
        blockers = _blockers(self._evaluation, name)
        if row is None:
            outcome, text = NodeOutcome.ABSENT, "was not in the cluster."
        elif blockers:
            outcome, text = NodeOutcome.BLOCKED, f"{self._tense('did', 'does')} not fit: {_reasons(blockers)}."
        else:
            outcome, text = NodeOutcome.FITS, self._standing(row)
        if name == self._own_name:
            outcome, subject = NodeOutcome.OWN_NODE, f"Its own node {name}"
        else:
            subject = name
        scored_row = row if self.choice and not blockers else None
        return NodeAnswer(name, outcome, blockers, scored_row, f"{subject} {text}{self._change_since(name)}")

    def _standing(self, row: int) -> str:
        """Says where a node that fits stands in the ranking, against the pod's own node or else the best one."""
        fits, choice = self._tense("fitted", "fits"), self.choice
        if self._evaluation.unchecked:
            fits += " as far as could be checked"
        if choice is None:
            return f"{fits}."
        ranking, nodes = choice.ranking, self._evaluation.filter_input.nodes
        if len(ranking.rows) == 1:
            return f"{fits}, as the only node."
        own_row = choice.actual_row
        rival = next(int(each) for each in (own_row, *ranking.rows[:2]) if each is not None and each != row)
        total, rival_total = int(ranking.totals[row]), int(ranking.totals[rival])
        place = f"{self._tense('ranked', 'ranks')} {ordinal(choice.rank_of(row))} of {len(ranking.rows):,}"
        if total == rival_total:
            text = f"{fits} and {place}, tied with {nodes[rival].name} at {total}. Chance decides between equals."
        else:
            plugin = choice.decisive_plugin(*((row, rival) if total > rival_total else (rival, row)))
            points = [plugin.weight * int(plugin.scores[each]) for each in (row, rival)]
            text = (
                f"{fits}{' and' if total > rival_total else ', but'} {place}, {total} against {rival_total} for"
                f" {nodes[rival].name}, mostly on {_WHAT_PLUGINS_SCORE[plugin.plugin]}"
                f" ({plugin.plugin}, {points[0]} against {points[1]})."
            )
        outscores_own = rival == own_row and total > rival_total
        return " ".join(filter(None, (text, self._why_passed_over(choice) if outscores_own else "", choice.assumption)))

    def _why_passed_over(self, choice: NodeChoice) -> str:
        """Says what is known to make the scheduler take another node than the one with the highest score."""
        if self._binding is None:
            return ""
        if self._binding.was_nominated:
            return f"But {self._own_name} was nominated for the pod, and the scheduler tries such a node first."
        if size := choice.ranking.sample_size:
            return f"But the scheduler scores only a sample of {size:,} nodes here."
        return ""

    def _change_since(self, name: str) -> str:
        """Says how the node stands at the explanation's own moment, if that differs from the time of the binding."""
        if self._binding is None:
            return ""
        moment = self._review.context.moment
        now = f" As things stand {clock_time(moment, moment)},"
        if name not in self._present.filter_input.nodes.row_of:
            return f"{now} it is gone."
        then, present = _blockers(self._evaluation, name), _blockers(self._present, name)
        existed = name in self._evaluation.filter_input.nodes.row_of
        if name == self._own_name or (existed and _causes(then) == _causes(present)):
            return ""
        return f"{now} it would not fit: {_reasons(present)}." if present else f"{now} it would fit."

    def _tense(self, past: str, present: str) -> str:
        return past if self._binding else present


def _blockers(evaluation: Evaluation, name: str) -> list[tuple[Rejection, Blocker]]:
    row = evaluation.filter_input.nodes.row_of.get(name)
    return [] if row is None else evaluation.blockers(row)


def _causes(blockers: list[tuple[Rejection, Blocker]]) -> set[object]:
    return {(rejection.rule, rejection.cause) for rejection, _ in blockers}


def _reasons(blockers: list[tuple[Rejection, Blocker]]) -> str:
    return "; ".join(blocker.message for rejection, blocker in blockers if not rejection.is_duplicate)
