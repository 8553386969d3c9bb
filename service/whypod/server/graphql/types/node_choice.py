"""GraphQL types for the scheduler's choice of a node among those that fit, and of preemption victims when none does."""

from typing import Annotated

import strawberry

from whypod.advice import why_not
from whypod.advice.node_choice import NodeChoice as EngineChoice
from whypod.advice.text.lines import TextFormat, render
from whypod.advice.why_not import NodeOutcome
from whypod.fleet.paging import checked_size
from whypod.placement import preemption
from whypod.placement.preemption import PreemptionOutcome
from whypod.server.graphql.arguments import First, argument, size
from whypod.server.graphql.declarations import DateTime, attribute, described_enum, from_source, object_type, resolver
from whypod.server.graphql.types.blockers import Blocker, to_blockers
from whypod.server.graphql.types.common import PodReference

_NODES_SHOWN = 10


@object_type
class PluginScore:
    """The score that one of kube-scheduler's score plugins gives a node."""

    plugin: str = attribute("The plugin's name in kube-scheduler.")
    score: int = attribute("The plugin's score for the node, from 0 to 100.")
    weight: int = attribute("The factor by which the score is multiplied in the node's total.")


@object_type
class NodeScore:
    """The scheduler's score for a node that fits the pod."""

    node_name: str = attribute("The name of the scored node.")
    rank: int = attribute("The node's place in the ranking, where 1 is best. Equal totals share a rank.")
    total: int = attribute("The weighted sum of the plugins' scores. The scheduler picks the highest.")
    plugins: list[PluginScore] = attribute("The score from each plugin. Plugins that skip this pod are left out.")

    @classmethod
    def of(cls, choice: EngineChoice, row: int) -> "NodeScore":
        return cls(
            node_name=choice.evaluation.filter_input.nodes[row].name,
            rank=choice.rank_of(row),
            total=int(choice.ranking.totals[row]),
            plugins=[
                PluginScore(plugin=each.plugin, score=int(each.scores[row]), weight=each.weight)
                for each in choice.ranking.plugins
            ],
        )


@object_type
class NodeChoice:
    """The ranking of the nodes that fit a pod, by the scheduler's default score plugins.

    The real scheduler may choose differently, since it breaks ties at random and may score only a sample of the nodes.
    """

    source: strawberry.Private[EngineChoice]
    summary: str = from_source(
        "A plain-text account of which node is best, by which plugin, and how surely the scheduler picks it."
    )
    before_binding: bool = from_source(
        "Whether these are a placed pod's scores from just before it was bound. False if that was not observed."
    )

    @resolver
    def actual(self) -> NodeScore | None:
        """The score of the node that the pod is on. Null when the pod has no node, or that node does not fit."""
        row = self.source.actual_row
        return None if row is None else NodeScore.of(self.source, row)

    @resolver
    def nodes(
        self, names: Annotated[list[str] | None, argument("The nodes to include.")] = None, first: First = _NODES_SHOWN
    ) -> list[NodeScore]:
        """The scores of the nodes that fit, best first."""
        rows = self.source.ranking.rows
        if names is not None:
            rows = rows[self.source.evaluation.filter_input.nodes.named(names)[rows]]
        return [NodeScore.of(self.source, row) for row in rows[: checked_size(size(first, _NODES_SHOWN))].tolist()]


described_enum(
    NodeOutcome,
    "How a node fared for a pod.",
    OWN_NODE="The pod is on this node.",
    FITS="Nothing that was evaluated kept the pod off the node.",
    BLOCKED="The pod did not fit on the node. `blockers` says why.",
    ABSENT="The node was not in the cluster when the pod was bound.",
)


@object_type
class NodeAnswer:
    """How one node fared for a pod, at the time that its `WhyNot` names."""

    node_name: str = attribute("The node's name.")
    outcome: NodeOutcome = attribute("Whether the pod fitted on the node, or is on it.")
    blockers: list[Blocker] = attribute("The reasons why the pod did not fit. Empty if it did, or the node was absent.")
    score: NodeScore | None = attribute("The node's rank and scores. Null unless the pod fitted there.")
    summary: str = attribute("The answer in plain text. It adds how the node stands later, if that has changed.")


@object_type
class WhyNot:
    """Why a pod is not on some nodes: as of its binding if that was observed, and else as of the explanation."""

    source: strawberry.Private[why_not.WhyNot]
    before_binding: bool = from_source("Whether the answers are about the time just before the pod got its node.")
    approximate: bool = from_source(
        "Whether the scheduler may have seen other scores, as when waiting pods were all bound at once."
    )
    as_of: DateTime = from_source("The time of the binding, or else that of the explanation.")
    node_count: int = from_source("How many nodes the name can mean. It is 1 if a node has exactly that name.")

    @resolver
    def summary(self) -> str:
        """The whole answer in plain text, which begins by saying what time it is about."""
        return render(self.source.lines, TextFormat.PLAIN)

    @resolver
    def nodes(self) -> list[NodeAnswer]:
        """The answers for the first five of those nodes, sorted by name."""
        choice = self.source.choice
        return [
            NodeAnswer(
                node_name=each.node_name,
                outcome=each.outcome,
                blockers=to_blockers(each.blockers),
                score=NodeScore.of(choice, each.scored_row) if choice and each.scored_row is not None else None,
                summary=each.summary,
            )
            for each in self.source.nodes
        ]


described_enum(
    PreemptionOutcome,
    "Whether evicting pods of lower priority makes room for a pod.",
    HELPS="Evicting the victims makes room for the pod.",
    UNDER_WAY="The scheduler has evicted the victims, and waits for them to terminate.",
    NOT_ALLOWED="The pod's preemptionPolicy is Never, or its scheduler profile has DefaultPreemption off.",
    NO_VICTIMS="No pod of lower priority runs where evictions could help.",
    NOT_HELPFUL="The pod would not fit even without the pods of lower priority.",
)


@object_type
class Victim:
    """A pod that preemption would evict."""

    pod: PodReference = attribute("The pod that would be evicted.")
    priority: int = attribute("The priority of the evicted pod.")
    violated_budgets: list[str] = attribute("The PodDisruptionBudgets that the eviction violates. They do not stop it.")


@object_type
class Preemption:
    """What the scheduler's preemption does for a pod that fits nowhere."""

    outcome: PreemptionOutcome = attribute("Whether preemption makes room for the pod.")
    node_name: str | None = attribute("The node on which the scheduler would preempt. Null when none would help.")
    victims: list[Victim] = attribute("The pods that would be evicted from the chosen node, most important first.")
    victim_count: int = attribute("How many pods would be evicted, including those hidden from the caller's scope.")
    candidate_count: int = attribute("How many nodes were found on which preemption would make room.")
    certain: bool = attribute(
        "Whether the choice of node is certain. False when nodes tie, or the scheduler looks at only some of them."
    )

    @classmethod
    def of(cls, found: preemption.Preemption) -> "Preemption":
        best = found.candidates[0] if found.candidates else None
        return cls(
            outcome=found.outcome,
            node_name=best.node_name if best else None,
            victims=[
                Victim(pod=PodReference.of(v.pod), priority=v.pod.priority, violated_budgets=list(v.violated_budgets))
                for v in (best.named_victims if best else ())
            ],
            victim_count=len(best.victims) if best else 0,
            candidate_count=len(found.candidates),
            certain=found.is_certain,
        )
