"""GraphQL types for a pod's explanation, with the reasons why each node rejects the pod."""

from typing import Annotated

import strawberry

from whypod.advice import explanation, why_not
from whypod.advice.explanation import Verdict
from whypod.advice.summary import summarize
from whypod.advice.summary.not_waiting import status_if_not_waiting
from whypod.advice.summary.short_cause import short_cause
from whypod.advice.text.lines import TextFormat
from whypod.fleet.paging import checked_size, page_of
from whypod.placement.evaluation import Evaluation, RejectedNodes
from whypod.placement.state.columns import Mask, rows
from whypod.server.graphql.arguments import PAGE_SIZE, After, First, argument, size
from whypod.server.graphql.declarations import attribute, described_enum, from_source, object_type, resolver
from whypod.server.graphql.types.autoscaling import Outlook
from whypod.server.graphql.types.blockers import Blocker, to_blockers
from whypod.server.graphql.types.common import Connection, Finding
from whypod.server.graphql.types.fixes import Fix
from whypod.server.graphql.types.node_choice import NodeChoice, Preemption, WhyNot
from whypod.server.graphql.types.queues import Gang, QueueWait
from whypod.server.graphql.types.wait_origin import WaitEnding, WaitOrigin
from whypod.server.graphql.types.workload_state import WorkloadState

_GROUPS_SHOWN, _NODES_SHOWN_PER_GROUP = 10, 5


described_enum(
    Verdict,
    "The overall answer to whether a pod can be scheduled.",
    PLACED="The pod has a node. If it is still Pending, `findings` names the cause.",
    SCHEDULABLE="The pod fits on at least one node.",
    UNSCHEDULABLE="No node fits the pod, its gang cannot start whole or no scheduler answers for it, "
    "and nothing is known to be under way.",
    AWAITING_CAPACITY="No node fits yet, but an autoscaler is bringing one.",
    PREEMPTING="No node fits yet, but evicting pods of lower priority makes room.",
    GATED="The scheduler ignores the pod until its scheduling gates are removed.",
    QUEUED="A queue of Kueue, Volcano or KAI has not let it in. `queue` says why.",
    REFUSED="Admission does not let the workload's next pod be created.",
    UNKNOWN="Nothing that was evaluated blocks the pod, but `unchecked` is not empty or the scheduler has refused it.",
)


described_enum(
    TextFormat,
    "The markup language of a text. Whatever came from a cluster is escaped for it.",
    PLAIN="Plain text without markup.",
    MARKDOWN="Markdown, as CommonMark defines it.",
    SLACK="Slack's mrkdwn format.",
)


Format = Annotated[TextFormat | None, argument("The markup language to write the text in.")]


def text_format(format: TextFormat | None) -> TextFormat:
    return format or TextFormat.PLAIN


@object_type
class NodeVerdict:
    """One node, with every reason why a pod does not fit on it."""

    evaluation: strawberry.Private[Evaluation]
    row: strawberry.Private[int]
    node_name: str = attribute("The node's name.")

    @resolver
    def blockers(self) -> list[Blocker]:
        """The reasons why the pod does not fit on the node.

        Empty when it fits. A reason that holds for the whole cluster, such as a missing claim, appears on every node.
        """
        return to_blockers(self.evaluation.blockers(self.row))


@object_type
class NodeVerdictConnection(Connection):
    """A page of nodes, each with the reasons why a pod does not fit on it."""

    items: list[NodeVerdict] = attribute("The nodes on this page, sorted by name.")

    @classmethod
    def of(cls, evaluation: Evaluation, mask: Mask, first: int, after: str | None) -> "NodeVerdictConnection":
        nodes = evaluation.filter_input.nodes
        page = page_of(rows(mask), lambda row: nodes[row].name, first, after)
        items = [NodeVerdict(evaluation=evaluation, row=row, node_name=nodes[row].name) for row in page.items]
        return cls(page=page, items=items)


@object_type
class NodeGroup:
    """A group of nodes that reject a pod for the same reasons."""

    evaluation: strawberry.Private[Evaluation]
    group: strawberry.Private[RejectedNodes]
    node_count: int = attribute("How many nodes the group has.")
    meant: bool = attribute("Whether the pod's selectors, affinity and volumes allow these nodes.")

    @resolver
    def nodes(self, first: First = _NODES_SHOWN_PER_GROUP, after: After = None) -> NodeVerdictConnection:
        """The nodes of the group, sorted by name."""
        return NodeVerdictConnection.of(self.evaluation, self.group.mask, size(first, _NODES_SHOWN_PER_GROUP), after)

    @resolver
    def blockers(self) -> list[Blocker]:
        """The reasons why the group rejects the pod.

        The fields hold the evidence from the node that is closest to fitting, and each message gives the range over the
        group.
        """
        return to_blockers(self.group.evidence)


@object_type
class Explanation:
    """Why a pod waits, where it could run, and what would help."""

    source: strawberry.Private[explanation.Explanation]
    verdict: Verdict = from_source("The overall answer to whether the pod can be scheduled.")

    @resolver
    def workload_state(self) -> WorkloadState | None:
        """The workload's state if nothing of it waits, and else null. If set, the rest is about one more replica."""
        status = status_if_not_waiting(self.source)
        return status.state if status else None

    @resolver
    def summary(
        self,
        format: Format = TextFormat.PLAIN,
        next_replica: Annotated[
            bool, argument("Whether to give the causes and fixes for one more replica when nothing waits.")
        ] = False,
    ) -> str:
        """The cause and the best fix in a few lines, ready to show to a person. If nothing waits, the state."""
        return summarize(self.source, text_format(format), next_replica=next_replica)

    @resolver
    def short_cause(self) -> str:
        """The cause in one plain-text sentence, for a row of a list. Cheaper than `summary`: it seeks no fix."""
        return short_cause(self.source)

    @resolver
    def node_count(self) -> int:
        """How many nodes the cluster has."""
        return len(self.source.overview.filter_input.nodes)

    @resolver
    def feasible_node_count(self) -> int:
        """How many of the cluster's nodes fit the pod."""
        return self.source.overview.feasible_count

    @resolver
    def feasible_nodes(self, first: First = PAGE_SIZE, after: After = None) -> NodeVerdictConnection:
        """The nodes that fit the pod, sorted by name."""
        overview = self.source.overview
        return NodeVerdictConnection.of(overview, overview.feasible, size(first), after)

    @resolver
    def group_count(self) -> int:
        """How many groups of rejecting nodes there are, including any that `groups` cuts off."""
        return len(self.source.overview.groups)

    @resolver
    def groups(self, first: First = _GROUPS_SHOWN) -> list[NodeGroup]:
        """The nodes that reject the pod, grouped by their reasons.

        The groups that the pod's selectors allow and that are closest to fitting come first.
        """
        overview = self.source.overview
        return [
            NodeGroup(evaluation=overview, group=group, node_count=group.count, meant=group.is_meant)
            for group in overview.groups[: checked_size(size(first, _GROUPS_SHOWN))]
        ]

    @resolver
    def nodes(
        self,
        names: Annotated[list[str] | None, argument("The names of the nodes to include. Unset means all.")] = None,
        first: First = PAGE_SIZE,
        after: After = None,
    ) -> NodeVerdictConnection:
        """Every node of the cluster with all the reasons why the pod does not fit on it, sorted by name.

        For a pod that has a node, this is about placing it again. `whyNot` says how a node fared when it was bound.
        """
        overview = self.source.overview
        table = overview.filter_input.nodes
        return NodeVerdictConnection.of(
            overview, table.everywhere() if names is None else table.named(names), size(first), after
        )

    @resolver
    def queue(self) -> QueueWait | None:
        """Why a queue holds the pod or its workload. Null unless the verdict is QUEUED."""
        return QueueWait(source=self.source.queue) if self.source.queue else None

    @resolver
    def gang(self) -> Gang | None:
        """The group of pods that this one must start with. Null when it has a node, or is in no such group."""
        return Gang(source=self.source.gang) if self.source.gang else None

    @resolver
    def preemption(self) -> Preemption | None:
        """Whether evicting pods of lower priority would make room. Null when the pod has a node, or one fits."""
        return Preemption.of(self.source.preemption) if self.source.preemption else None

    @resolver
    def outlook(self) -> Outlook | None:
        """What autoscaling could do for the pod. Null when the pod has a node, or one fits."""
        return Outlook(source=self.source.outlook) if self.source.outlook else None

    @resolver
    def choice(self) -> NodeChoice | None:
        """The scheduler's ranking of the nodes that fit. Null when none fits, or the pod names its node itself."""
        return NodeChoice(source=self.source.choice) if self.source.choice else None

    @resolver
    def why_not(self, node: Annotated[str, argument("A node's name, or a part of one.")]) -> WhyNot | None:
        """Why the pod is not on a node, with ranks and scores. For a placed pod, it is as of the binding."""
        return WhyNot(source=why_not.WhyNot(self.source, node))

    @resolver
    def origin(self) -> WaitOrigin | None:
        """The recorded changes that caused the wait. Null if the pod has a node, one fits, or history is lacking."""
        return WaitOrigin.of(self.source.origin) if self.source.origin else None

    @resolver
    def ending(self) -> WaitEnding | None:
        """How the wait later ended, in an answer about a past time. Null while the wait lasts."""
        ending = self.source.ending
        return WaitEnding(at=ending.at, node_name=ending.node_name, summary=ending.summary) if ending else None

    @resolver
    def fixes(self) -> list[Fix]:
        """The changes that would let the pod run, safest first. Empty when it has a node or nothing blocks it."""
        return [Fix(source=fix) for fix in self.source.fixes]

    @resolver
    def findings(self) -> list[Finding]:
        """Remarks about the pod that are not blockers, most severe first."""
        return [Finding.of(finding) for finding in self.source.findings]

    @resolver
    def stale_reason(self) -> str | None:
        """Why the data on which this answer rests is not current. Null when it is."""
        return self.source.review.stale_reason

    @resolver
    def unchecked(self) -> list[Finding]:
        """The things that affect this pod but could not be evaluated. Empty when the answer is complete."""
        return [Finding.of(finding) for finding in self.source.unchecked]

    reported_message: str | None = from_source(
        "The PodScheduled message that the cluster's scheduler wrote. Null when the pod has none."
    )
    predicted_message: str | None = from_source(
        "The message that this release of kube-scheduler would write, up to the end of its list of reasons. Null "
        "when a node fits, or the pod has or names a node."
    )
