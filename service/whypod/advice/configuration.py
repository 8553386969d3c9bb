"""Converts settings to what advice takes: pool templates, scheduler profiles, taints and admission plugins."""

from collections.abc import Iterator
from dataclasses import replace
from fnmatch import fnmatchcase

from whypod.advice.autoscaling.startup_taints import with_startup_taints
from whypod.advice.context import AdviceContext
from whypod.advice.taint_catalogue import (
    TRANSIENT_CATEGORIES,
    WELL_KNOWN,
    KnownTaint,
    TaintCatalogue,
    TaintCategory,
    Tolerance,
)
from whypod.core.caches import cached
from whypod.core.errors import InvalidInputError
from whypod.core.time import Millis
from whypod.kube.admission.opt_in import OPENSHIFT, OptIn
from whypod.kube.base import Fact
from whypod.kube.decoding.common import checked
from whypod.kube.decoding.schedulers import read_profiles
from whypod.kube.nodes import POOL_LABELS
from whypod.kube.policies import Namespace
from whypod.kube.pools import PoolTemplate
from whypod.kube.schedulers import SchedulerConfiguration
from whypod.kube.selectors import Requirement
from whypod.kube.taints import parse_taint
from whypod.placement.state.cluster_state import ClusterState
from whypod.settings import Settings
from whypod.settings.clusters import ClusterSettings, TaintSettings

_OPENSHIFT_NAMESPACES = ("openshift-apiserver", "openshift-config", "openshift-infra")
_OPENSHIFT_NODE = Requirement("node.openshift.io/os_id", "Exists")


def pool_labels(settings: Settings) -> tuple[str, ...]:
    return (*settings.pool_labels, *POOL_LABELS)


def pool_templates(settings: Settings, cluster: str) -> tuple[PoolTemplate, ...]:
    templates = []
    for name, pool in settings.cluster(cluster).pools.items():
        try:
            taints, allocatable = tuple(map(parse_taint, pool.taints)), checked({**pool.allocatable}, "allocatable")
        except InvalidInputError as error:
            raise InvalidInputError(f"Bad setting clusters.{cluster}.pools.{name}: {error}") from None
        templates.append(PoolTemplate(name, pool.labels, taints, allocatable, pool.max_size))
    return tuple(templates)


def check_pool_templates(settings: Settings) -> None:
    """Parse every cluster's pool templates, so that a mistake stops the start instead of a later answer."""
    for cluster in settings.clusters:
        pool_templates(settings, cluster)


def configured_facts(settings: Settings) -> dict[str, tuple[Fact, ...]]:
    """The facts that the settings add to each state of a cluster, by its name: the profiles of its scheduler."""
    facts: dict[str, tuple[Fact, ...]] = {}
    for name, cluster in settings.clusters.items():
        if cluster.scheduler_config:
            try:
                profiles = read_profiles(cluster.read_scheduler_config())
            except InvalidInputError as error:
                setting = f"clusters.{name}.scheduler_config"
                raise InvalidInputError(f"Bad setting {setting}: {cluster.scheduler_config}: {error}") from None
            facts[name] = (SchedulerConfiguration(uid="settings", name="settings", profiles=profiles),)
    return facts


def settings_context(settings: Settings, cluster: str, state: ClusterState, moment: Millis) -> AdviceContext:
    """The context for work outside a request, which has no scope and reads no history."""
    return AdviceContext(
        cluster_name=cluster,
        moment=moment,
        pool_labels=pool_labels(settings),
        pool_templates=pool_templates(settings, cluster),
        opt_in=opt_in(settings.cluster(cluster), state),
        taints=with_startup_taints(taint_catalogue(settings), state),
    )


def opt_in(settings: ClusterSettings, state: ClusterState) -> OptIn:
    """The opt-in admission plugins of a cluster: those in its settings, and OpenShift's if it looks like OpenShift."""
    plugins = frozenset[str](settings.admission_plugins or ())
    if _is_openshift(state):
        plugins |= {OPENSHIFT}
    return OptIn(plugins, settings.default_node_selector, is_stated=settings.admission_plugins is not None)


@cached()
def _is_openshift(state: ClusterState) -> bool:
    has_namespace = any(state.catalog.get(Namespace, name) for name in _OPENSHIFT_NAMESPACES)
    return has_namespace or bool(state.nodes.labels.meeting_all([_OPENSHIFT_NODE]).any())


def taint_catalogue(settings: Settings) -> TaintCatalogue:
    return TaintCatalogue(
        known for entry in settings.taints for known in (*_kept_transient(entry), _known_taint(entry))
    )


def _kept_transient(entry: TaintSettings) -> Iterator[KnownTaint]:
    """The built-in health, drain and start-up taints that an entry covers, with its words and their own category.

    An entry that only words a taint, or whose pattern happens to match one, must not make tolerating it a fix.
    """
    if entry.model_fields_set & {"category", "tolerance"}:
        return
    for known in WELL_KNOWN:
        key = known.key if fnmatchcase(known.key, entry.key) else entry.key
        is_covered = fnmatchcase(key, known.key) and (None in (entry.value, known.value) or entry.value == known.value)
        if known.category in TRANSIENT_CATEGORIES and is_covered:
            yield replace(
                known,
                key=key,
                value=known.value if entry.value is None else entry.value,
                meaning=entry.meaning,
                set_by=entry.set_by or known.set_by,
                remedy=entry.remedy or known.remedy,
            )


def _known_taint(entry: TaintSettings) -> KnownTaint:
    category = TaintCategory(entry.category)
    tolerance = Tolerance.NEVER if category in TRANSIENT_CATEGORIES else Tolerance(entry.tolerance)
    return KnownTaint(entry.key, category, entry.meaning, tolerance, entry.value, entry.set_by, entry.remedy)
