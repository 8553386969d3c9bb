"""The `explain` question, which chat and the terminal call `why`: from a loosely typed name to an explanation."""

from typing import Annotated

from msgspec import Meta

from whypod.questions.base import At, DateTime, Query, Result, StaleClusters, value_of
from whypod.questions.explanation import Blocker, Explanation, SummaryLines

_NAME_FORMS = "Part of a name, its words in any order, `namespace/name`, `deploy/name`, or a pod that is gone."
Correction = Annotated[
    str | None, Meta(description="What the name was taken for, if nothing has exactly that name. Show it to people.")
]


class ExplainQuery(Query, frozen=True, kw_only=True):
    path = "/why"
    name: Annotated[str, Meta(description=_NAME_FORMS, examples=["payments/api"])]
    namespace: Annotated[str | None, Meta(description="Only this namespace.")] = None
    default_namespace: Annotated[
        str | None, Meta(description="A name in this namespace goes before an equally close one elsewhere.")
    ] = None
    kind: Annotated[list[str], Meta(description="Only these kinds, as kubectl spells them, or `pool`.")] = []
    at: At = None
    next_replica: Annotated[
        bool, Meta(description="If nothing of the workload waits, give the causes and fixes for one more replica.")
    ] = False
    node: Annotated[
        str | None, Meta(description="Also answer why the pod is not on this node. Part of a name will do.")
    ] = None


class NodeAnswer(Result, frozen=True):
    """How one node fared for the pod."""

    node_name: str
    outcome: Annotated[str, value_of("NodeOutcome")]
    blockers: list[Blocker]
    rank: Annotated[int | None, Meta(description="Its place among the nodes that fit, where 1 is best.")]
    total: Annotated[int | None, Meta(description="The sum of its scores. Like `rank`, null unless it fits.")]
    summary: str


class WhyNot(Result, frozen=True):
    """Why the pod is not on the nodes that a name can mean."""

    before_binding: Annotated[bool, Meta(description="Whether it is about the time when the pod got its node.")]
    approximate: Annotated[bool, Meta(description="Whether the scheduler may have seen other scores.")]
    as_of: DateTime
    node_count: int
    nodes: Annotated[list[NodeAnswer], Meta(description="The first few, by name.")]
    summary: str
    summary_lines: SummaryLines


class Candidate(Result, frozen=True, kw_only=True):
    """A workload, pod, node or pool that a name can mean."""

    path: Annotated[str, Meta(description="A name that means only this, such as `prod/shop/deployment/web`.")]
    link: Annotated[str, Meta(description="The path of its web page.")]
    match: Annotated[str, value_of("SearchMatch")]
    cluster_name: str
    kind: str
    namespace: Annotated[str | None, Meta(description="Null for a node or a pool.")]
    name: str
    pending_pod_count: int
    waiting_since: DateTime | None
    gone: Annotated[bool, Meta(description="It no longer exists, and is explained as of a moment when it did.")]
    at: Annotated[DateTime | None, Meta(description="That moment, or the one that was asked about.")]


class Explained(Candidate, frozen=True, kw_only=True):
    """The workload or pod that the name was taken to mean."""

    as_of: DateTime
    explanation: Explanation
    stale_clusters: StaleClusters
    correction: Correction = None
    why_not: Annotated[WhyNot | None, Meta(description="Null unless `node` was given.")] = None


class ExplainResult(Result, frozen=True):
    """What a name can mean, with the explanation if that is one workload or pod."""

    candidates: Annotated[list[Candidate], Meta(description="The best matches, between which a person must choose.")]
    suggestions: Annotated[list[str], Meta(description="The paths of similar names, if none matches as typed.")]
    explained: Explained | None
    stale_clusters: StaleClusters
    correction: Correction = None

    @property
    def meant(self) -> Candidate | None:
        return self.candidates[0] if len(self.candidates) == 1 else None
