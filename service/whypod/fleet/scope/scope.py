"""Works out from the settings which clusters and namespaces a caller may see, and what is hidden of nodes."""

import re
from collections.abc import Iterable
from dataclasses import dataclass

from whypod.advice.configuration import pool_labels
from whypod.core.errors import InvalidInputError
from whypod.core.lazy import lazy
from whypod.history.tokens import AUDIT_SCOPE
from whypod.kube.nodes import HOSTNAME_LABEL
from whypod.kube.pods import NODE_NAME_FIELD
from whypod.kube.selectors import parse_selector
from whypod.kube.visibility import VisibleNamespaces, wildcard_pattern
from whypod.settings import Settings
from whypod.settings.scopes import WHOLE_FLEET, ScopeSettings

WELL_KNOWN_LABELS = (
    "kubernetes.io/arch",
    "kubernetes.io/os",
    "kubernetes.io/role",
    "beta.kubernetes.io/arch",
    "beta.kubernetes.io/os",
    "beta.kubernetes.io/instance-type",
    "node.kubernetes.io/instance-type",
    "node.kubernetes.io/windows-build",
    "node.openshift.io/os_id",
    # Each CSI driver repeats these under a key of its own, and the volume rules compare values across those keys.
    "*/zone",
    "*/region",
    "topology.k8s.aws/zone-id",
    "karpenter.sh/capacity-type",
    "karpenter.k8s.aws/instance-*",
    "karpenter.azure.com/sku-*",
    "eks.amazonaws.com/capacityType",
    "eks.amazonaws.com/compute-type",
    "eks.amazonaws.com/instance-*",
    "cloud.google.com/gke-accelerator",
    "cloud.google.com/machine-family",
    "kubernetes.azure.com/scalesetpriority",
    "nvidia.com/gpu.product",
)
"""The keys of node labels whose values describe a kind of machine or a place, and are shown to every scope."""

_KEY_THAT_NAMES_A_NODE = re.compile(r"(^|[/._-])((host|node|machine)[._-]?(name|id)?|instance[._-]?(name|id))$", re.I)


def names_a_node(label_key: str) -> bool:
    """Whether a label's key says that its value identifies a node, as kubernetes.io/hostname does."""
    return label_key in (HOSTNAME_LABEL, NODE_NAME_FIELD) or _KEY_THAT_NAMES_A_NODE.search(label_key) is not None


@dataclass(frozen=True)
class RedactionPolicy:
    """What is hidden from a caller. Scopes with equal policies share their redacted states."""

    hides_node_names: bool
    hides_taint_values: bool
    visible_labels: frozenset[str] = frozenset()
    """The keys of the node labels that are shown besides the well-known ones. `*` stands for any text."""

    def shows_label(self, key: str) -> bool:
        if names_a_node(key):
            return not self.hides_node_names
        return self._visible_keys.fullmatch(key) is not None

    @lazy
    def _visible_keys(self) -> re.Pattern[str]:
        return wildcard_pattern([*WELL_KNOWN_LABELS, *self.visible_labels])


@dataclass(frozen=True, slots=True)
class Scope:
    """What a caller may see: the union of some named scopes in the settings."""

    names: frozenset[str]
    namespaces: frozenset[str] = frozenset()
    """The namespaces that it sees in every cluster, beside what the named scopes see."""

    @classmethod
    def named(cls, settings: Settings, names: Iterable[str]) -> "Scope":
        chosen, known = frozenset(names), [WHOLE_FLEET, *settings.scopes]
        if unknown := sorted(chosen.difference(known)):
            raise InvalidInputError(f"There is no scope {unknown[0]!r}. The settings have: {', '.join(known)}.")
        return cls(chosen)

    @classmethod
    def of_namespaces(cls, namespaces: Iterable[str]) -> "Scope":
        """A scope that is not in the settings, and sees these namespaces of every cluster."""
        return cls(frozenset(), frozenset(namespaces))

    @classmethod
    def of_groups(cls, settings: Settings, groups: Iterable[str]) -> "Scope":
        """The scope of a caller in these groups. It has no names if none of the groups has a scope."""
        held = set(groups)
        return cls(frozenset(name for name, scope in settings.scopes.items() if held.intersection(scope.groups)))

    def visible_in(self, settings: Settings, cluster: str) -> VisibleNamespaces | None:
        """The namespaces that the caller may see in a cluster, or None if it may not know of the cluster."""
        labels = settings.cluster(cluster).labels
        namespaces = frozenset(
            namespace
            for each in self._parts(settings)
            if wildcard_pattern(each.clusters).fullmatch(cluster)
            and parse_selector(each.cluster_selector).matches(labels)
            for namespace in each.namespaces
        )
        if not namespaces:
            return None
        return VisibleNamespaces(
            frozenset("*") if "*" in namespaces else namespaces, self.redaction_policy(settings) is not None
        )

    def redaction_policy(self, settings: Settings) -> RedactionPolicy | None:
        """What is hidden of nodes, or None if nothing is.

        What one of the scopes hides is hidden everywhere, unless a scope over the whole fleet shows it.
        """
        parts = self._parts(settings)
        widest = [each for each in parts if each.is_whole_fleet]

        hides_node_names, hides_taint_values = not _shows(parts, "node_names"), not _shows(parts, "taint_values")
        if not (hides_node_names or hides_taint_values):
            return None
        listed = frozenset.intersection(*(frozenset(each.visible_labels) for each in parts if each.hides_something))
        visible = listed.union(pool_labels(settings), *(each.visible_labels for each in widest))
        return RedactionPolicy(hides_node_names, hides_taint_values, visible)

    def shows_users(self, settings: Settings) -> bool:
        """Whether the caller may see who made a change. Several scopes combine as for `redaction_policy`."""
        return _shows(self._parts(settings), "user_names")

    def is_whole_fleet(self, settings: Settings) -> bool:
        """Whether it has every namespace of every cluster."""
        return any(each.is_whole_fleet for each in self._parts(settings))

    def _parts(self, settings: Settings) -> list[ScopeSettings]:
        known = settings.scopes | {WHOLE_FLEET: ScopeSettings(namespaces=["*"], user_names=True)}
        unnamed = [ScopeSettings(namespaces=sorted(self.namespaces))] if self.namespaces else []
        return [known[name] for name in self.names if name in known] + unnamed


EVERYTHING = Scope(frozenset([WHOLE_FLEET]))


def _shows(parts: list[ScopeSettings], setting: str) -> bool:
    shown = [getattr(each, setting) for each in parts]
    return all(shown) or any(is_shown and each.is_whole_fleet for is_shown, each in zip(shown, parts, strict=True))


def check_scopes(settings: Settings) -> None:
    for name, scope in settings.scopes.items():
        if name.startswith(AUDIT_SCOPE):
            raise InvalidInputError(f"Bad setting scopes.{name}: names that begin with {AUDIT_SCOPE} are reserved.")
        try:
            parse_selector(scope.cluster_selector)
        except InvalidInputError as error:
            raise InvalidInputError(f"Bad setting scopes.{name}.cluster_selector: {error}") from None
        if not scope.node_names and (key := next(filter(names_a_node, settings.pool_labels), None)):
            raise InvalidInputError(
                f"Bad setting scopes.{name}.node_names: pools are shown to every scope, and pool_labels names them"
                f" after their nodes. Take {key} out of pool_labels."
            )
    for name, integration in settings.chat.items():
        try:
            Scope.named(settings, [integration.scope])
        except InvalidInputError as error:
            raise InvalidInputError(f"Bad setting chat.{name}.scope: {error}") from None
