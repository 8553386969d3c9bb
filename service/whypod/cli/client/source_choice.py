"""Deciding where an answer comes from. docs/using/terminal.md gives the order."""

from dataclasses import dataclass, replace
from enum import Enum, auto

import platformdirs

from whypod.advice.text.phrases import listed
from whypod.cli.client.announcement import running_server
from whypod.core.errors import InvalidInputError, NotFoundError
from whypod.core.lazy import lazy
from whypod.ingest.live.targets import ClusterTarget, find_kubeconfig, find_targets, look_up
from whypod.kube.selectors import parse_selector
from whypod.settings import Settings

_NO_SOURCE = """{lack}, no server is set or running, and nothing has been collected.

  --server URL          ask a whypod server (or set WHYPOD_SERVER)
  --kubeconfig FILE     read a cluster directly, which knows no history
  --demo                look around a sample fleet
  whypod serve          collect a history from your cluster"""


class Origin(Enum):
    SERVER = auto()
    DATABASE = auto()
    DIRECT = auto()
    DEMO = auto()


@dataclass(frozen=True, slots=True)
class ChosenSource:
    origin: Origin
    url: str = ""
    is_sample: bool = False
    was_found: bool = False
    """No flag or setting asked for it."""


@dataclass(frozen=True)
class SourceOptions:
    """What the command line says about the source."""

    settings: Settings
    flagged: Origin | None = None
    names_kubeconfig: bool = False
    context: str | None = None
    clusters: tuple[str, ...] = ()
    all_clusters: bool = False
    cluster_selector: str | None = None
    """It narrows `all_clusters`."""
    needs_history: bool = False

    @lazy
    def home(self) -> ClusterTarget | None:
        """The context that kubectl would use."""
        kubeconfig, named = self.settings.kubeconfig, [self.context] if self.context else []
        config = find_kubeconfig(kubeconfig)
        if not named and config.contexts and config.current_context not in config.contexts:
            return None
        return next(iter(find_targets(kubeconfig, named, aliases=self.settings.aliases)), None)

    def targets(self) -> list[ClusterTarget]:
        """The clusters to read directly. A cluster's name is that of a context, or an alias for one."""
        settings = self.settings
        if self.home and self.clusters in ((), (self.home.name,)) and not self.all_clusters:
            return [self.home]
        contexts = [settings.cluster(name).context or name for name in self.clusters]
        if targets := find_targets(settings.kubeconfig, contexts, self.all_clusters, settings.aliases):
            return self._selected(targets)
        raise InvalidInputError("No kubeconfig was found. Name one with --kubeconfig.")

    def context_named(self, cluster: str) -> ClusterTarget | None:
        """The context that the commands in an answer about that cluster would name."""
        context = self.settings.cluster(cluster).context or cluster
        try:
            [target] = find_targets(self.settings.kubeconfig, [context])
            look_up(target)
        except InvalidInputError:  # There is no such context, or it leads nowhere.
            return None
        return replace(target, name=cluster)

    def _selected(self, targets: list[ClusterTarget]) -> list[ClusterTarget]:
        selector = parse_selector(self.cluster_selector or "")
        if chosen := [each for each in targets if selector.matches(self.settings.cluster(each.name).labels)]:
            return chosen
        raise NotFoundError(
            f"No context matches {self.cluster_selector!r}. Set `clusters.NAME.labels` in the config file."
        )

    def choose(self) -> ChosenSource:
        origin = self.flagged or self._configured()
        if origin is None:
            return self._found()
        if origin is Origin.DIRECT and self.needs_history:
            raise InvalidInputError("A cluster keeps no history. Ask a server or a database that has collected one.")
        return ChosenSource(origin, self.settings.server or "", is_sample=origin is Origin.DEMO)

    def _configured(self) -> Origin | None:
        settings = self.settings
        if self.names_kubeconfig and not self.needs_history:
            return Origin.DIRECT
        if settings.server:
            return Origin.SERVER
        return Origin.DEMO if settings.demo else Origin.DATABASE if settings.database_url else None

    def _found(self) -> ChosenSource:
        """Whatever is current goes before the default database, which may have been left weeks ago."""
        server, can_read = running_server(), self._can_read_directly()
        if server:
            meant = self.clusters or ([self.home.name] if self.home and not self.all_clusters else [])
            if not can_read or (not server.is_sample and set(meant) <= set(server.collected)):
                return ChosenSource(Origin.SERVER, server.url, server.is_sample, was_found=True)
        if can_read:
            return ChosenSource(Origin.DIRECT)
        if (platformdirs.user_data_path("whypod", appauthor=False) / "whypod.db").exists():
            return ChosenSource(Origin.DATABASE)
        lack = f"No kubeconfig has {listed(self.clusters)}" if self.clusters else "No kubeconfig was found"
        lack = "This needs a history" if self.needs_history else lack
        raise InvalidInputError(_NO_SOURCE.format(lack=lack))

    def _can_read_directly(self) -> bool:
        if self.needs_history:
            return False
        contexts = find_kubeconfig(self.settings.kubeconfig).contexts
        if self.clusters:
            return all((self.settings.cluster(name).context or name) in contexts for name in self.clusters)
        return bool(contexts or self.home)
