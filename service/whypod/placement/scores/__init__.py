"""kube-scheduler's score plugins, which rank the nodes that fit."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import lru_cache

import numpy as np

from whypod.kube.schedulers import SchedulerProfile
from whypod.placement.evaluation import Evaluation
from whypod.placement.filters import FilterInput
from whypod.placement.scores import (
    device_alternatives,
    inter_pod_affinity,
    node_preferences,
    resources,
    storage_capacity,
    topology_spread,
)
from whypod.placement.state.columns import Indexes, Mask, Numbers

Scorer = Callable[[FilterInput, Mask], Numbers | None]
"""Gives 0 to 100 for every node, of which only the feasible ones count, or None if the plugin is skipped."""

PLUGINS: dict[str, tuple[int, Scorer]] = {
    "TaintToleration": (3, node_preferences.taint_toleration),
    "NodeAffinity": (2, node_preferences.node_affinity),
    "NodeResourcesFit": (1, resources.fit),
    "VolumeBinding": (1, storage_capacity.score),
    "PodTopologySpread": (2, topology_spread.score),
    "InterPodAffinity": (2, inter_pod_affinity.score),
    "DynamicResources": (2, device_alternatives.score),
    "NodeResourcesBalancedAllocation": (1, resources.balanced_allocation),
    "ImageLocality": (1, node_preferences.image_locality),
}

# From this many nodes on, the scheduler stops looking once it has found enough that fit.
_FEWEST_SAMPLED = 100


@dataclass(frozen=True, eq=False, slots=True)
class PluginScores:
    """One score plugin's weight, and its score for every node."""

    plugin: str
    weight: int
    scores: Numbers


@dataclass(frozen=True, eq=False, slots=True)
class Ranking:
    """The feasible nodes in the order of their total scores."""

    rows: Indexes
    """The nodes that fit, best first."""
    totals: Numbers
    plugins: tuple[PluginScores, ...]
    sample_size: int | None
    """How many of the nodes that fit the scheduler scores, when that is not all of them."""

    @property
    def tied_for_first(self) -> int:
        return int(np.count_nonzero(self.totals[self.rows] == self.totals[self.rows[0]]))


@lru_cache(256)
def scorers_of(profile: SchedulerProfile) -> dict[str, tuple[int, Scorer]]:
    """Return the score plugins that a profile runs, with its weights in place of the defaults."""
    weights = profile.plugins_at("score", {name: weight for name, (weight, _) in PLUGINS.items()})
    return {name: (weight, PLUGINS[name][1]) for name, weight in weights.items()}


def rank(evaluation: Evaluation) -> Ranking | None:
    """Score the feasible nodes as the scheduler would. Returns None if no node fits."""
    filter_input, feasible = evaluation.filter_input, evaluation.feasible
    if not evaluation.feasible_count:
        return None
    plugins = tuple(
        PluginScores(name, weight, scores)
        for name, (weight, scorer) in scorers_of(filter_input.profile).items()
        if (scores := scorer(filter_input, feasible)) is not None
    )
    totals = sum((each.weight * each.scores for each in plugins), np.zeros(len(filter_input.nodes), np.int64))
    rows = np.flatnonzero(feasible)
    percentage = filter_input.profile.percentage_of_nodes_to_score or max(5, 50 - len(filter_input.nodes) // 125)
    enough = max(_FEWEST_SAMPLED, len(filter_input.nodes) * percentage // 100)
    best_first = rows[np.argsort(-totals[rows], kind="stable")]
    return Ranking(best_first, totals, plugins, enough if enough < len(rows) else None)
