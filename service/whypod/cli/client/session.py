"""One command's connection to its source: which clusters and namespace it is about, and how current their data is."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import Any, cast

from msgspec.structs import replace

from whypod.advice.text.phrases import duration, listed, sentence
from whypod.cli.client.source import R, Source
from whypod.cli.screen import Screen, note, short_time, warn
from whypod.core.errors import NotFoundError
from whypod.core.lazy import lazy
from whypod.core.time import Millis, format_time, parse_time
from whypod.kube.moments import parse_moment
from whypod.questions.base import Query
from whypod.questions.clusters import Cluster, Clusters, ClustersQuery


@dataclass(frozen=True, slots=True)
class ContextDefaults:
    """The cluster and namespace of kubectl's current context."""

    cluster: str
    namespace: str


@dataclass(frozen=True)
class Session:
    """What every question command needs: its source, its screen, and the moment and clusters of its flags."""

    source: Source
    screen: Screen
    typed_moment: str | None = None
    defaults: ContextDefaults | None = None
    named_clusters: Sequence[str] = ()
    all_clusters: bool = False
    named_namespace: str | None = None
    all_namespaces: bool = False
    cluster_selector: str | None = None
    check_context: Callable[[str], None] = field(kw_only=True)
    """Raises if the kubeconfig means another cluster by that name. A printed command would then go there."""

    @property
    def now(self) -> Millis:
        """The current time by the clusters' clocks. This machine's may be wrong."""
        return parse_time(self._overview.now)

    @lazy
    def moment(self) -> Millis | None:
        return None if self.typed_moment is None else parse_moment(self.typed_moment, self.now)

    @property
    def at(self) -> str | None:
        return None if self.moment is None else format_time(self.moment)

    @lazy
    def _overview(self) -> Clusters:
        return self.source.ask(ClustersQuery(cluster_selector=self.cluster_selector), Clusters)

    @lazy
    def known(self) -> dict[str, Cluster]:
        """The clusters that the source has, by name."""
        known = {cluster.name: cluster for cluster in self._overview.items}
        if not known:
            raise NotFoundError("There is no cluster to ask about: none is collected, imported or in your scope.")
        return known

    @lazy
    def clusters(self) -> list[str]:
        """The clusters to ask about: those that the flags name, or else the context's, or else all."""
        if self.named_clusters:
            return list(dict.fromkeys(self.named_clusters))
        if self.defaults and not self.all_clusters:
            if self.defaults.cluster in self.known:
                return [self.defaults.cluster]
            note(f"The context {self.defaults.cluster} is not collected, so this is about {listed(self.known)}.")
        return list(self.known)

    @property
    def is_context_cluster(self) -> bool:
        """Whether the command is about the context's own cluster alone, where the context's namespace applies."""
        return self.defaults is not None and self.clusters == [self.defaults.cluster] and not self.all_clusters

    @property
    def namespace(self) -> str | None:
        """The namespace to ask about. None stands for all."""
        if self.all_namespaces:
            return None
        return self.named_namespace or (self.defaults.namespace if self.defaults and self.is_context_cluster else None)

    @property
    def place(self) -> str:
        return f"{f'the namespace {self.namespace} of ' if self.namespace else ''}{listed(self.clusters)}"

    def ask(self, query: Query, result: type[R]) -> R:
        """Asks a question about the session's clusters, unless the query names its own."""
        return self.source.ask(self.narrowed(query), result)

    def ask_all_pages(self, query: Any, result: type[R]) -> R:
        """Asks a question that has pages. The result is the first page, with the items of all."""
        whole: Any = self.ask(query, result)
        page: Any = whole
        while after := page.page_info.next_cursor:
            page = self.ask(replace(query, after=after), result)
            whole.items.extend(page.items)
        return cast(R, whole)

    def narrowed(self, query: Query) -> Query:
        """The query about the session's clusters, unless it names its own."""
        if query.cluster:
            return query
        if self.clusters != list(self.known):
            return replace(query, cluster=self.clusters)
        # The names of a whole fleet could make a URL too long.
        selectors = dict.fromkeys(filter(None, (self.cluster_selector, query.cluster_selector)))
        return replace(query, cluster_selector=",".join(selectors) or None)

    def warn_if_stale(self, cluster: str | None = None, *, only_nodes: bool = False) -> list[str]:
        """Prints a warning for each cluster whose data may not be that of the moment, and returns their names."""
        names = {cluster} if cluster else set(self.clusters)
        then = self.ask(ClustersQuery(cluster=[cluster] if cluster else [], at=self.at), Clusters) if self.at else None
        stale = (each for each in (then or self._overview).items if each.stale and each.name in names)
        warnings = {each.name: warning for each in stale if (warning := self._stale_warning(each, only_nodes))}
        for warning in warnings.values():
            warn(warning)
        return list(warnings)

    def _stale_warning(self, then: Cluster, only_nodes: bool) -> str | None:
        name, newest = then.name, self.known[then.name].as_of
        reason = then.nodes_stale_reason if only_nodes else then.stale_reason
        if newest is None or then.history_since is None:
            return f"{name} has no data yet. {sentence(reason or '')}"
        if self.moment is not None and (not then.imported or self.moment < parse_time(then.history_since)):
            return f"{name} was not watched at {short_time(self.moment)}."
        if not reason:
            return None
        age = self.now - parse_time(newest)
        if then.imported or age < 0:
            return f"{name} is stale. {sentence(reason)}"
        return f"{name} is stale, and its data is {duration(age)} old. {sentence(reason)}"
