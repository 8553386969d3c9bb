"""The entrances to the schema."""

from typing import Annotated

from whypod.graphql.declare import PAGE_SIZE, After, At, First, Info, argument, object_type, resolver, size
from whypod.graphql.types.cluster import Cluster, PodConnection, WorkloadConnection
from whypod.graphql.types.filters import LabelFilter, PodFilter, TaintFilter
from whypod.graphql.types.history import LabelSpanConnection, TaintSpanConnection

_WHICH = "All of its fields must match."


@object_type
class Query:
    """Lists are paged, and enums are open: expect new values. Every error has an `extensions.code`."""

    @resolver
    def clusters(self, info: Info) -> list[Cluster]:
        """Every cluster that has been collected or imported, by name."""
        return [Cluster(view=view) for view in info.context.clusters()]

    @resolver
    def cluster(self, info: Info, name: Annotated[str, argument("As in `clusters`.")], at: At = None) -> Cluster | None:
        """The cluster now or, with `at`, as it was then. Everything reached through it is as of that moment."""
        return Cluster(view=info.context.cluster(name, at))

    @resolver
    def pending_pods(
        self,
        info: Info,
        filter: Annotated[PodFilter | None, argument(_WHICH)] = None,
        at: At = None,
        first: First = PAGE_SIZE,
        after: After = None,
    ) -> PodConnection:
        """Pods that wait, across the fleet, longest wait first."""
        found = info.context.pending_pods((filter or PodFilter()).read(), at, size(first), after)
        return PodConnection.of(found.page, found.stale_clusters)

    @resolver
    def pending_workloads(
        self,
        info: Info,
        filter: Annotated[PodFilter | None, argument(_WHICH)] = None,
        at: At = None,
        first: First = PAGE_SIZE,
        after: After = None,
    ) -> WorkloadConnection:
        """The same, with one row for all the replicas of a workload."""
        found = info.context.pending_workloads((filter or PodFilter()).read(), at, size(first), after)
        return WorkloadConnection.of(found.page, found.stale_clusters)

    @resolver
    def taint_history(
        self,
        info: Info,
        filter: Annotated[TaintFilter | None, argument(_WHICH)] = None,
        first: First = PAGE_SIZE,
        after: After = None,
    ) -> TaintSpanConnection:
        """Which taint stood on which node, and when. Newest first."""
        return TaintSpanConnection.of(info.context.taint_history((filter or TaintFilter()).read(), size(first), after))

    @resolver
    def label_history(
        self,
        info: Info,
        filter: Annotated[LabelFilter | None, argument(_WHICH)] = None,
        first: First = PAGE_SIZE,
        after: After = None,
    ) -> LabelSpanConnection:
        """Which label stood on which node, and when. Newest first."""
        return LabelSpanConnection.of(info.context.label_history((filter or LabelFilter()).read(), size(first), after))
