"""What all the questions of one request share: the current time, the caller's scope and the views of the clusters."""

import difflib
import time
from collections.abc import Callable, Container, Hashable, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import partial
from typing import TypeVar

from whypod.advice.configuration import taint_catalogue
from whypod.advice.imported_data import NODES_AND_PODS
from whypod.advice.text.phrases import listed
from whypod.core.errors import DatabaseUnavailableError, InvalidInputError, NotFoundError, OutOfRangeError
from whypod.core.lazy import lazy
from whypod.core.time import Millis, format_time, parse_time
from whypod.fleet.cache.answers import AnswerCache, Dependencies
from whypod.fleet.cache.heads import OLDEST_SECONDS, Heads
from whypod.fleet.paging import checked_size, key_in, page_of
from whypod.fleet.scope.scoped_reader import ScopedReader
from whypod.fleet.views import ClusterView
from whypod.history.clusters import CLOCK_TOLERANCE, ClusterRecord, Progress, UnreadableClusterError
from whypod.history.gaps import Window
from whypod.history.pages import Page
from whypod.history.spans import SpanFilter
from whypod.kube.moments import parse_moment
from whypod.kube.selectors import parse_selector
from whypod.questions.base import Query
from whypod.settings import Settings

T = TypeVar("T")


def from_readable(clusters: Sequence[ClusterView], read: Callable[[Sequence[ClusterView]], T]) -> T:
    """Call `read`, and again without each cluster that it cannot decode. Those clusters get their `failure` set."""
    views = {view.name: view for view in clusters}
    return _without_unreadable(list(views), views.__getitem__, lambda names: read([views[name] for name in names]))


def page_by_cluster(
    clusters: Sequence[ClusterView],
    items_of: Callable[[ClusterView], Sequence[T]],
    key: Callable[[T], str],
    first: int,
    after: str | None,
    count_of: Callable[[ClusterView], int] | None = None,
) -> Page[T]:
    """Returns a page of a list that is sorted by cluster, and reads only the clusters that the page needs.

    An item's key begins with its cluster's name and a newline. `count_of` may count more cheaply than `items_of` lists.
    """
    start, items = "" if after is None else key_in(after), list[T]()
    for cluster in sorted(clusters, key=lambda each: each.name):
        if len(items) > checked_size(first):
            break
        if cluster.name >= start.partition("\n")[0]:
            found = from_readable([cluster], lambda readable: [item for each in readable for item in items_of(each)])
            items += sorted((each for each in found if key(each) > start), key=key)

    def count_all(readable: Sequence[ClusterView]) -> int:
        return sum(count_of(each) if count_of else len(items_of(each)) for each in readable)

    page = page_of(items, key, first, None)
    is_whole = after is None and not page.has_next
    return page if is_whole else replace(page, total=lambda: from_readable(clusters, count_all))


def _without_unreadable(names: list[str], view_of: Callable[[str], ClusterView], read: Callable[[list[str]], T]) -> T:
    while True:
        try:
            return read(names)
        except UnreadableClusterError as error:
            if error.cluster not in names:
                raise
            unreadable = view_of(error.cluster)
            unreadable.failure = unreadable.failure or error
            names = [name for name in names if name != error.cluster]


@dataclass(frozen=True)
class ChosenClusters:
    """The clusters that a question is about. A view is made only for those that the answer looks into."""

    records: list[ClusterRecord]
    at: Millis | None
    """The moment that is asked about, or the end of the window. None is the present."""
    view: Callable[[str], ClusterView]
    _keeps_up: Callable[[ClusterRecord], bool]

    @lazy
    def views(self) -> list[ClusterView]:
        return list(map(self.view, self.names))

    @property
    def names(self) -> list[str]:
        return [record.name for record in self.records]

    def with_history_among(self, names: Container[str]) -> list[ClusterView]:
        """Those of the named clusters whose history had begun by the moment."""
        return [self.view(each.name) for each in self.records if each.name in names and self._has_history(each)]

    @property
    def with_history(self) -> list[ClusterView]:
        return self.with_history_among(set(self.names))

    def stale(self, kinds: Sequence[str] = NODES_AND_PODS) -> list[str]:
        """Names the clusters in which the kinds that an answer needs are not current, or not all known."""
        return [
            each.name
            for each in self.records
            if not self._has_history(each)
            or (not self._keeps_up(each) and self.view(each.name).stale_reason_for(kinds))
        ]

    def read(self, read: Callable[[list[str]], T]) -> T:
        """Calls `read` with the clusters' names, leaving out any cluster whose stored data turns out to be damaged."""
        return _without_unreadable(self.names, self.view, read)

    def _has_history(self, record: ClusterRecord) -> bool:
        return self.at is None or (record.first_at is not None and self.at >= record.first_at)


class RequestContext:
    """One request's fixed current time and scope, and its choice of clusters. It is not thread-safe.

    The functions in `fleet.questions` take it as their first argument. It makes one view of a cluster for each moment,
    so that all the answers of a request agree.
    """

    def __init__(
        self,
        reader: ScopedReader,
        settings: Settings,
        now: Millis,
        read_heads: Callable[[], Heads],
        answers: AnswerCache,
    ) -> None:
        self.reader = reader
        self.limits = settings.limits
        self.team_label = settings.team_label
        self.taints = taint_catalogue(settings)
        self._settings = settings
        self._now = now
        self._read_heads = read_heads
        self._answers = answers
        self._dependencies = Dependencies()
        self._views: dict[tuple[str, Millis | None], ClusterView] = {}

    def kept(
        self, key: Hashable, compute: Callable[[], bytes], *, about: str | None = None, key_bytes: int = 0
    ) -> bytes:
        """Returns an encoded answer, and computes it only if none is kept for this scope that still holds.

        The key must hold all that the caller chose. The clusters that `compute` asks this context for are noted, and
        the answer is dropped when one of them changes. `about` names a cluster whose view it has got already.
        """
        try:
            heads, key = self._heads, (self.reader.scope, key)
        except DatabaseUnavailableError:
            return compute()  # It reports the outage in its own format, if it needs the database at all.
        if (answer := self._answers.find(key, heads)) is None:
            with self._answers.computing(key):
                if (answer := self._answers.find(key, heads)) is None:
                    content, read = self._noting_dependencies(compute, about)
                    self._answers.keep(key, key_bytes, content, read, heads)
                    return content
        self._dependencies.add(Dependencies(set(answer.clusters or ()), whole_fleet=answer.clusters is None))
        return answer.content

    def wait_for_heads(self) -> None:
        """Waits until every process's heads know all that is stored now, and answers from such heads from then on."""
        time.sleep(OLDEST_SECONDS)
        self.do_not_keep()
        for name in ("_heads", "_records", "recorded_until"):
            vars(self).pop(name, None)
        self._views = {key: view for key, view in self._views.items() if view.failure}

    def do_not_keep(self) -> None:
        """Says that the answers being computed could change while no cluster does."""
        self._dependencies.is_volatile = True

    def _noting_dependencies(self, compute: Callable[[], bytes], about: str | None) -> tuple[bytes, Dependencies]:
        outer, inner = self._dependencies, Dependencies({about} if about else set())
        self._dependencies = inner
        try:
            content = compute()
            inner.is_volatile |= any(view.failure for view in self._views.values())
            return content, inner
        finally:
            outer.add(inner)
            self._dependencies = outer

    @property
    def now(self) -> Millis:
        """The current time by this machine's clock."""
        self.do_not_keep()
        return self._now

    @property
    def present(self) -> Millis:
        """The current time by the clocks of the histories, from which a time such as "10m ago" counts back.

        It differs from `now` only as far as all the collected clusters agree.
        """
        self.do_not_keep()
        return self._present

    @lazy
    def _present(self) -> Millis:
        collected = [each for each in self._records.values() if not each.imported and not each.clock_fault(self._now)]
        # The skew of a cluster that is no longer collected may have been corrected since.
        current = [each for each in collected if not each.stale_reason(self._now)]
        return self._now - min((each.clock_skew for each in current or collected), key=abs, default=0)

    def select_clusters(self, names: Sequence[str] | None, selector: str | None) -> list[str] | None:
        """Returns the named clusters whose labels match the selector. None stands for all, in the result too."""
        if not selector or not selector.strip():
            return None if names is None else self.known_names(names)
        parsed, candidates = parse_selector(selector), self.known_names(names)
        chosen = [name for name in candidates if parsed.matches(self._settings.cluster(name).labels)]
        if candidates and not chosen:
            among = "cluster" if names is None else "cluster of those named"
            raise NotFoundError(f"No {among} matches {selector!r}. Set `clusters.NAME.labels` in the config file.")
        return chosen

    def clusters_of(self, query: Query) -> list[str] | None:
        """Returns the clusters that a query is about. None stands for all."""
        return self.select_clusters(query.cluster or None, query.cluster_selector)

    def moment(self, text: str | None) -> Millis | None:
        """Parses a query's `at`. None stands for the present."""
        return None if text is None or text == "now" else self.time_of(text)

    def time_of(self, text: str) -> Millis:
        """Parses a time as a person types it. Only one that is not RFC 3339 depends on the clock."""
        with suppress(InvalidInputError):
            return parse_time(text)
        return parse_moment(text, self.present)

    def clusters(self, names: Sequence[str] | None = None) -> list[ClusterView]:
        """Returns the named clusters, or all, as they are now."""
        return self.clusters_at(names).views

    def cluster(self, name: str, at: Millis | None = None) -> ClusterView:
        return self.clusters_at([name], at).views[0]

    def clusters_at(self, names: Sequence[str] | None, at: Millis | None = None) -> ChosenClusters:
        """Chooses the clusters for a question about one moment. Raises if the moment is outside their history."""
        names = self.known_names(names)
        self._check_not_future(at, names)
        self._check_kept(at, names)
        return self._chosen(names, at, at)

    def clusters_during(self, window: Window | SpanFilter) -> ChosenClusters:
        """Chooses the clusters for a question about a window. Raises if it is reversed, in the future or pruned."""
        if window.since is not None and window.until is not None and window.since > window.until:
            raise InvalidInputError(
                f"The window ends ({format_time(window.until)}) before it begins ({format_time(window.since)})."
            )
        names = self.known_names(window.clusters)
        self._check_not_future(window.since, names)
        # A window before the first snapshot has lost nothing, so it is no error. The cluster counts as stale.
        if window.until is not None:
            for name in names:
                self._records[name].check_not_pruned(window.until)
        return self._chosen(names, window.until, None)

    def _chosen(self, names: list[str], at: Millis | None, viewed_at: Millis | None) -> ChosenClusters:
        def keeps_up(record: ClusterRecord) -> bool:
            """Whether the head alone shows that the cluster is not stale. A view that exists may have met damage."""
            is_plain = viewed_at is None and not record.imported and (record.name, None) not in self._views
            return is_plain and record.stale_reason(self._now) is None

        return ChosenClusters([self._records[name] for name in names], at, partial(self.view, at=viewed_at), keeps_up)

    def view(self, name: str, at: Millis | None) -> ClusterView:
        """Returns the view of a cluster without checking the name or the moment, as for those that the store gave."""
        self._dependencies.clusters.add(name)
        if (name, at) not in self._views:
            # The store can name a cluster that began after the heads were read.
            if (record := self._records.get(name) or self.reader.cluster(name)) is None:
                raise NotFoundError(f"There is no cluster {name!r}.")
            self._views[name, at] = ClusterView(self.reader, self._settings, record, self._now, at)
        return self._views[name, at]

    def check_not_future(self, at: Millis | None) -> None:
        """Raises for a future moment. The end of a window would otherwise be cut to the present without a word."""
        self._check_not_future(at, list(self._records))

    def failures(self) -> list[UnreadableClusterError]:
        """Returns the errors of the unreadable clusters that this request's answers have left out so far."""
        return list({view.name: view.failure for view in self._views.values() if view.failure}.values())

    @lazy
    def recorded_until(self) -> dict[str, Millis]:
        """The moment up to which each cluster's waits and evictions are recorded."""
        return {name: until for name in self._records if (until := self.progress(name).recorded_until) is not None}

    def progress(self, cluster: str) -> Progress:
        """How far the recorder has come in one of the `known_names`."""
        return self._heads.progress[cluster]

    @lazy
    def _heads(self) -> Heads:
        return self._read_heads()

    @lazy
    def _records(self) -> dict[str, ClusterRecord]:
        return self.reader.records_in(self._heads)

    def known_names(self, names: Sequence[str] | None) -> list[str]:
        """Returns the names, or all for None. An unknown one is an error, or it would read as a quiet cluster."""
        self._dependencies.whole_fleet |= names is None
        self._dependencies.clusters.update(names or ())
        for name in names or ():
            if name not in self._records:
                nearest = difflib.get_close_matches(name[:200], self._records, n=1, cutoff=0.5)
                known = f"Choose among: {listed(self._records, 10, 'or')}." if self._records else "None is known yet."
                hint = f"Did you mean {nearest[0]!r}?" if nearest else known
                raise NotFoundError(f"There is no cluster {name!r}. {hint}")
        return list(self._records if names is None else dict.fromkeys(names))

    def _check_not_future(self, at: Millis | None, names: list[str]) -> None:
        if at is None or any(at <= (self._records[name].as_of or 0) for name in names):
            return
        if at > max(self._now, self._present) + CLOCK_TOLERANCE:
            raise OutOfRangeError(f"{format_time(at)} is in the future: it is now {format_time(self.present)}.")

    def _check_kept(self, at: Millis | None, names: list[str]) -> None:
        """Raises if nothing is known about the moment, so that it never reads as an empty cluster."""
        if at is None or not names:
            return
        records = [self._records[name] for name in names]
        for record in records:
            record.check_not_pruned(at)
        first = min((since for record in records if (since := record.history_since) is not None), default=None)
        if first is None or at < first:
            begins = "there is no snapshot yet" if first is None else f"the history begins at {format_time(first)}"
            raise OutOfRangeError(f"Nothing is known about {format_time(at)}: {begins}.")
