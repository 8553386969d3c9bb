"""The stored result of assessing a cluster for workloads that run now, but could not come back."""

from collections.abc import Sequence
from dataclasses import dataclass
from enum import StrEnum

from whypod.core import cursors
from whypod.core.time import Millis
from whypod.kube.text_types import Public
from whypod.kube.workloads import WorkloadKey

LIST_NAME = "risks"


class RiskKind(StrEnum):
    """What would keep a running workload from coming back, the most urgent first. Its `rank` is what is stored."""

    STRANDED = "STRANDED"
    ROLLOUT_DEADLOCK = "ROLLOUT_DEADLOCK"
    NODE_LOSS = "NODE_LOSS"
    ZONE_LOSS = "ZONE_LOSS"

    @property
    def rank(self) -> int:
        return list(RiskKind).index(self)


SortKey = tuple[int, str, str, str, str]


@dataclass(frozen=True, slots=True)
class ListedRisk:
    """One risk of one workload. It has no wording, which depends on the reader's scope."""

    cluster: Public
    workload: WorkloadKey
    kind: RiskKind
    since: Millis | None
    """The first of the unbroken run of assessments that found it. None if it was found just for this answer."""

    @property
    def sort_key(self) -> SortKey:
        return self.kind.rank, self.cluster, self.workload.namespace, self.workload.name, self.workload.kind

    @property
    def cursor(self) -> str:
        return cursors.encode(LIST_NAME, *self.sort_key)


def sort_key_in(cursor: str) -> SortKey:
    return tuple(cursors.decode(cursor, LIST_NAME, int, str, str, str, str))


@dataclass(frozen=True, slots=True)
class Assessment:
    """Which snapshot of a cluster its risks are about."""

    cluster: Public
    at: Millis
    sequence: int
    missing_kinds: tuple[Public, ...] = ()
    """The kinds of objects that were needed and not all known, so that risks may have been missed."""


@dataclass(frozen=True, slots=True)
class RiskFilter:
    clusters: Sequence[Public] | None = None
    namespaces: Sequence[Public] | None = None
    kinds: Sequence[RiskKind] | None = None

    def includes(self, risk: ListedRisk) -> bool:
        """Whether a risk passes the conditions other than that on clusters."""
        is_of_kind = self.kinds is None or risk.kind in self.kinds
        return is_of_kind and (self.namespaces is None or risk.workload.namespace in self.namespaces)
