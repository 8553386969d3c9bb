"""The `search` question: from a loosely typed name to everything that it may mean, and to the one that it does."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

from whypod.advice.explanation import Explanation
from whypod.advice.text.phrases import excerpt
from whypod.core.time import Millis
from whypod.fleet import links
from whypod.fleet.paging import page_of
from whypod.fleet.questions.name_syntax import SEARCHED_KINDS, interpretations, read_kinds, with_a_word_less
from whypod.fleet.questions.waits import ViewAt, WaitView
from whypod.fleet.request_context import RequestContext
from whypod.fleet.views import ClusterView, PodView, WorkloadView
from whypod.history.pages import Page
from whypod.history.search import NODE, POD, POOL, Match, NameMatch
from whypod.kube.nodes import Node
from whypod.kube.workloads import WORKLOAD_KINDS

_MOST_SUGGESTIONS = 3
_REASONS = {Match.BACKSTAGE_ID: ", which has that Backstage id", Match.TYPO: ", assuming a typo"}


def path_of(cluster: str, kind: str, namespace: str | None, name: str) -> str:
    """Returns a full name, such as `prod/shop/deployment/web`. A search for that text means exactly that thing."""
    # An operator's own kind may own pods, and could not be told from a namespace.
    return "/".join(filter(None, (cluster, namespace, kind.lower() if kind in SEARCHED_KINDS else None, name)))


@dataclass(frozen=True, slots=True)
class Hit:
    """A workload, pod, node or pool that a search found. Only its methods load a cluster's state."""

    cluster_name: str
    kind: str
    namespace: str | None
    name: str
    match: Match
    pending_pod_count: int
    waiting_since: Millis | None
    gone: bool
    at: Millis | None
    """The moment at which to look at it: that of the search or, if it is gone, one at which it waited or existed."""
    _view_at: ViewAt
    _wait: WaitView | None

    @classmethod
    def of(cls, found: NameMatch, at: Millis | None, view_at: ViewAt) -> "Hit":
        if found.last_moment is not None:
            at = max(found.last_moment, view_at(found.cluster, None).record.history_since or 0)
        wait = WaitView(found.wait, [], view_at, lambda _: []) if found.wait else None
        identity = found.cluster, found.kind, found.namespace or None, found.name
        waiting = found.waiting_count, found.waiting_since
        return cls(*identity, found.match, *waiting, found.last_moment is not None, at, view_at, wait)

    @property
    def stuck(self) -> bool:
        return self.waiting_since is not None

    @property
    def explainable(self) -> bool:
        return self.kind not in (NODE, POOL)

    @property
    def path(self) -> str:
        return path_of(self.cluster_name, self.kind, self.namespace, self.name)

    @property
    def link(self) -> str:
        """The path of its web page."""
        if self.kind == POD:
            return links.pod(self.cluster_name, self.namespace or "", self.name, self.at)
        if self.explainable:
            return links.workload(self.cluster_name, self.kind, self.namespace or "", self.name, self.at)
        return (links.node if self.kind == NODE else links.pool)(self.cluster_name, self.name, self.at)

    @property
    def cluster(self) -> ClusterView:
        return self._view_at(self.cluster_name, self.at)

    def pod(self) -> PodView | None:
        return self.cluster.pod(self.namespace or "", self.name) if self.kind == POD else None

    def workload(self) -> WorkloadView | None:
        """Returns the workload that it is or, for a pod, the one that owns it."""
        if self.kind == POD:
            return pod.workload if (pod := self.pod()) else None
        return self.cluster.workload(self.kind, self.namespace or "", self.name) if self.explainable else None

    def node(self) -> Node | None:
        return self.cluster.node(self.name) if self.kind == NODE else None

    def explanation(self) -> Explanation | None:
        """Explains a workload or pod, as of `at` if it is gone. A node or a pool has no explanation."""
        if self._wait:
            return self._wait.explanation(None)
        subject = self.pod() if self.kind == POD else self.workload()
        return subject.explanation() if subject else None


@dataclass(frozen=True, slots=True)
class SearchResult:
    page: Page[Hit]
    """The hits with pending pods come first, and then the closest names."""
    candidates: list[Hit]
    """The best hits of all pages, between which only the person can choose. It is empty if nothing was found."""
    stale_clusters: list[str]
    text: str
    _nearest: Callable[[], list[Hit]]

    def suggestions(self) -> list[str]:
        """Returns the paths of similar names, if none matches as it was typed. This may take further searches."""
        hits = [hit for hit in self.candidates if hit.match is Match.TYPO] if self.candidates else self._nearest()
        return [hit.path for hit in hits[:_MOST_SUGGESTIONS]]

    @property
    def likeliest(self) -> Hit | None:
        """The only candidate, if there is exactly one. Whoever shows it must show the `correction` too."""
        return self.candidates[0] if len(self.candidates) == 1 else None

    @property
    def meant(self) -> Hit | None:
        """The only candidate, unless a typo had to be assumed to find it."""
        return hit if (hit := self.likeliest) and hit.match is not Match.TYPO else None

    @property
    def correction(self) -> str | None:
        """A sentence that says what the text was taken for, if the only candidate does not have exactly that name."""
        if (hit := self.likeliest) is None or hit.match is Match.EXACT:
            return None
        return f"Took {excerpt(self.text, 100)!r} for {hit.path}{_REASONS.get(hit.match, '')}."


def search(
    request: RequestContext,
    text: str,
    *,
    clusters: Sequence[str] | None = None,
    namespace: str | None = None,
    kinds: Sequence[str] | None = None,
    at: Millis | None = None,
    first: int = 20,
    after: str | None = None,
) -> SearchResult:
    """Finds what a text may name, without loading a state. Kinds are spelt as for kubectl, and `pool` is one too."""
    chosen = request.clusters_at(clusters, at)
    wanted_kinds = None if kinds is None else read_kinds(kinds)
    workload_kinds = frozenset(kind for kind in (*WORKLOAD_KINDS, POD) if wanted_kinds is None or kind in wanted_kinds)

    def find(typed: str, among: frozenset[str] | None = workload_kinds) -> list[Hit]:
        found = chosen.read(
            lambda names: request.reader.find_names(interpretations(typed, names, namespace, among), at)
        )
        return [Hit.of(each, at, request.view) for each in found]

    ranked = sorted(find(text, wanted_kinds), key=_rank)
    page = page_of(ranked, _rank, first, after)
    return SearchResult(page, _candidates(ranked), chosen.stale(), text, lambda: _nearest(text, find))


def _nearest(text: str, find: Callable[[str], list[Hit]]) -> list[Hit]:
    """Finds what the text would name without one of its words, such as a wrong namespace."""
    for shorter in with_a_word_less(text):
        if hits := [hit for hit in find(shorter) if hit.match is not Match.NAMESPACE and not hit.gone]:
            return sorted(_candidates(hits), key=_rank)
    return []


_PREFERENCES: tuple[Callable[[Hit], bool], ...] = (
    lambda hit: hit.match is Match.EXACT and hit.explainable,
    lambda hit: hit.match is Match.BACKSTAGE_ID,
    # A pool is often named after the team whose workload is stuck.
    lambda hit: hit.stuck and hit.match is not Match.NAMESPACE,
    lambda hit: hit.stuck,
    lambda hit: hit.match is Match.EXACT,
    lambda hit: not hit.gone,
    lambda hit: hit.explainable,
)


def _candidates(hits: list[Hit]) -> list[Hit]:
    """Narrows the hits by each preference in turn, skipping a preference that none of them meets."""
    for preferred in _PREFERENCES:
        hits = list(filter(preferred, hits)) or hits
    return hits


def _rank(hit: Hit) -> str:
    """Returns a hit's sort key, which is also its cursor."""
    order = not hit.stuck, hit.match, hit.gone, not hit.explainable
    return f"{''.join(f'{each:d}' for each in order)}{len(hit.name):04} {hit.name} {hit.path}"
