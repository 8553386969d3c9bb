"""Explains which of the nodes that fit a pod the scheduler prefers, by its scores."""

from dataclasses import dataclass

import numpy as np

from whypod.advice.binding import Binding
from whypod.advice.pod_under_review import PodUnderReview
from whypod.advice.text.phrases import counted, ordinal
from whypod.placement.evaluation import Evaluation
from whypod.placement.profiles import GKE_PROFILE, has_unknown_scheduler
from whypod.placement.scores import PluginScores, Ranking, rank


@dataclass(frozen=True, slots=True)
class NodeChoice:
    """The ranking of the nodes that fit a pod, and where the pod's own node stands in it."""

    evaluation: Evaluation
    ranking: Ranking
    node_name: str
    """The pod's node, or empty if it has none."""
    binding: Binding | None

    @classmethod
    def of(cls, review: PodUnderReview, binding: Binding | None) -> "NodeChoice | None":
        if review.bypassed_scheduler:
            return None
        evaluation = binding.evaluation if binding else review.evaluation
        ranking = rank(evaluation)
        return cls(evaluation, ranking, review.pod.node_name, binding) if ranking else None

    @property
    def before_binding(self) -> bool:
        return self.binding is not None

    @property
    def doubt(self) -> str:
        """Says why the scheduler may have seen other scores at the binding. Empty if nothing suggests that."""
        if self.binding is None:
            return ""
        if not self.binding.is_certain:
            return (
                "These figures are approximate. Other pods were bound or nodes changed at about the same time, and"
                " which of that the scheduler had counted is not known."
            )
        may_pass_over = self.binding.was_nominated or self.ranking.sample_size
        if self.actual_row is None or (self.rank_of(self.actual_row) > 1 and not may_pass_over):
            return (
                "These figures are approximate, since they would have led to another node. The scheduler may have"
                " other weights, or had not yet seen a change."
            )
        return ""

    @property
    def actual_row(self) -> int | None:
        row = self.evaluation.filter_input.nodes.row_of.get(self.node_name)
        return row if row is not None and self.evaluation.feasible[row] else None

    def rank_of(self, row: int) -> int:
        totals = self.ranking.totals
        return 1 + int(np.count_nonzero(totals[self.ranking.rows] > totals[row]))

    def decisive_plugin(self, better: int, worse: int) -> PluginScores:
        """The plugin that does most to put one node, by its row, ahead of another."""
        return max(self.ranking.plugins, key=lambda each: each.weight * int(each.scores[better] - each.scores[worse]))

    @property
    def summary(self) -> str:
        sentences = self._basis(), self._winner(), self._actual(), self._certainty(), self.assumption, self.doubt
        return " ".join(filter(None, sentences))

    def _basis(self) -> str:
        if not self.node_name:
            return ""
        if self.before_binding:
            return "These are the scores just before it was bound."
        return "Its binding was not observed, so these are the scores if it were placed again now."

    def _winner(self) -> str:
        ranking, nodes = self.ranking, self.evaluation.filter_input.nodes
        best, tied = int(ranking.rows[0]), ranking.tied_for_first
        if len(ranking.rows) == 1:
            return f"Only {nodes[best].name} fits, so no score decides."
        leaders = (
            f"{nodes[best].name} scores" if tied == 1 else f"{nodes[best].name} and {counted(tied - 1, 'other')} score"
        )
        text = f"Of {len(ranking.rows):,} nodes that fit, {leaders} highest, with {ranking.totals[best]}"
        if tied == len(ranking.rows):
            return f"{text}."
        next_best = int(ranking.rows[tied])
        decisive = self.decisive_plugin(best, next_best)
        return (
            f"{text} against {ranking.totals[next_best]} for {nodes[next_best].name}, mostly through {decisive.plugin}."
        )

    def _actual(self) -> str:
        row = self.actual_row
        if row is None:
            return f"Its own node {self.node_name} is not among them." if self.node_name else ""
        return (
            f"Its own node {self.node_name} ranks {ordinal(self.rank_of(row))}." if len(self.ranking.rows) > 1 else ""
        )

    @property
    def assumption(self) -> str:
        """Says that the scores are guessed, if the pod's scheduler is not known."""
        filter_input = self.evaluation.filter_input
        is_assumed = filter_input.profile is GKE_PROFILE or has_unknown_scheduler(filter_input.state, filter_input.spec)
        if not is_assumed or len(self.ranking.rows) == 1:
            return ""
        strategy = filter_input.profile.scoring_strategy.type
        return (
            f"How {filter_input.spec.scheduler_name} scores is not known, so the defaults with {strategy} are assumed."
        )

    def _certainty(self) -> str:
        ranking = self.ranking
        if len(ranking.rows) == 1:
            return ""
        if ranking.sample_size:
            sampling = f"here it scores only a sample of {ranking.sample_size:,} nodes"
        else:
            sampling = "in large clusters it scores only a sample of the nodes"
        return f"The scheduler's choice is not certain: it breaks ties at random, and {sampling}."
