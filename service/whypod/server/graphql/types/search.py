"""GraphQL types for the results of searching by name."""

import strawberry

from whypod.fleet.questions.search import Hit, SearchResult
from whypod.history.search import Match
from whypod.server.graphql.declarations import DateTime, attribute, described_enum, from_source, object_type, resolver
from whypod.server.graphql.types.common import FleetConnection
from whypod.server.graphql.types.explanation import Explanation
from whypod.server.graphql.types.nodes import Node
from whypod.server.graphql.types.workloads import Pod, Workload

_MOST_CANDIDATES = 50


described_enum(
    Match,
    "How a name matches the search text, ignoring case.",
    name="SearchMatch",
    EXACT="The name equals the text. A ReplicaSet counts for its Deployment, a Job for its CronJob.",
    BACKSTAGE_ID="The workload's label `backstage.io/kubernetes-id` equals the text.",
    PREFIX="The name starts with the text.",
    PART="The name contains the text.",
    NAMESPACE="The workload has waiting pods, and its namespace starts with the text.",
    WORDS="Each word of the text begins a word of the name, the namespace or the Backstage id.",
    TYPO="The words of the text match as for `WORDS`, but for typos.",
)


@object_type
class SearchHit:
    """A workload, pod, node or pool that a search found."""

    source: strawberry.Private[Hit]
    cluster_name: str = from_source("The name of the cluster in which the hit was found.")
    kind: str = from_source("The hit's kind: that of a workload, or `Pod`, `Node` or `Pool`.")
    namespace: str | None = from_source("The hit's namespace. Null for a node or a pool.")
    name: str = from_source("The name of the workload, pod, node or pool.")
    path: str = from_source("A search text that selects exactly this hit, such as `prod-eu/payments/deployment/api`.")
    match: Match = from_source("How the hit's name matches the search text.")
    pending_pod_count: int = from_source("How many of the hit's pods have not started. 0 for a node or a pool.")
    waiting_since: DateTime | None = from_source("When the hit's longest current wait began. Null when no pod waits.")
    gone: bool = from_source("Whether the hit no longer exists. A deleted object is found only by its whole name.")
    at: DateTime | None = from_source(
        "The time that the hit describes: the search's `at` or, if the hit is gone, a time at which it waited or "
        "existed. Null means now."
    )

    @resolver
    def explanation(self) -> Explanation | None:
        """The explanation for the workload or pod, as of `at`. Null for a node or a pool."""
        explanation = self.source.explanation()
        return Explanation(source=explanation) if explanation else None

    @resolver
    def workload(self) -> Workload | None:
        """The workload that was found, or the found pod's top-level owner, as of `at`. Null for a node or a pool."""
        view = self.source.workload()
        return Workload.of(view) if view else None

    @resolver
    def pod(self) -> Pod | None:
        """The pod that was found, as of `at`. Null for other kinds."""
        view = self.source.pod()
        return Pod.of(view) if view else None

    @resolver
    def node(self) -> Node | None:
        """The node that was found, as of `at`. Null for other kinds."""
        node = self.source.node()
        return Node.of(self.source.cluster, node) if node else None


@object_type
class SearchHitConnection(FleetConnection):
    """A page of search results. A very common text finds only the closest several hundred names."""

    result: strawberry.Private[SearchResult]
    items: list[SearchHit] = attribute("The hits on this page: what is stuck first, then the closest names.")
    meant: SearchHit | None = attribute(
        "The hit that the text identifies. Null unless there is exactly one candidate, and its match is no `TYPO`."
    )
    candidates: list[SearchHit] = attribute(
        f"The likeliest hits of all pages, up to {_MOST_CANDIDATES}, to offer as choices when `meant` is null. A whole"
        " name goes before a part of it, stuck before not stuck, and existing before gone."
    )

    @resolver
    def suggestions(self) -> list[str]:
        """The `path` of a few hits that the text may mean but for a typo or a word, if nothing matches as typed."""
        return self.result.suggestions()

    @resolver
    def correction(self) -> str | None:
        """A sentence that says what the text was taken for. Null unless the only candidate has another name."""
        return self.result.correction

    @classmethod
    def of_result(cls, result: SearchResult) -> "SearchHitConnection":
        return cls(
            page=result.page,
            result=result,
            stale_clusters=result.stale_clusters,
            items=[SearchHit(source=hit) for hit in result.page.items],
            meant=SearchHit(source=result.meant) if result.meant else None,
            candidates=[SearchHit(source=hit) for hit in result.candidates[:_MOST_CANDIDATES]],
        )
