"""The risks that an assessment can find, each with the evidence from which it is worded."""

from dataclasses import dataclass

from whypod.advice.pod_under_review import PodUnderReview
from whypod.history.risks import RiskKind
from whypod.kube.pods import Pod
from whypod.placement.rollout import Rollouts
from whypod.placement.state.columns import Mask


@dataclass(frozen=True, eq=False, slots=True)
class Stranded:
    """Some pods of a workload keep running, but their replacements would fit nowhere."""

    review: PodUnderReview
    """The replacement of the first of `stranded`."""
    pods: list[Pod]
    stranded: list[Pod]
    kind: RiskKind = RiskKind.STRANDED


@dataclass(frozen=True, eq=False, slots=True)
class StuckRun:
    """A CronJob's next run would fit nowhere, however many other pods had ended by then."""

    review: PodUnderReview
    """The pod of that run."""
    pods: tuple[Pod, ...] = ()
    """Empty, since a run replaces no pod."""
    kind: RiskKind = RiskKind.STRANDED


@dataclass(frozen=True, eq=False, slots=True)
class Deadlock:
    """A workload's next rollout would stop before it has replaced all pods."""

    review: PodUnderReview
    """The new pod that gets no node, or that a quota refuses, in the state at which the rollout stops."""
    pods: list[Pod]
    rollouts: Rollouts
    ends_with_one_unavailable: bool
    kind: RiskKind = RiskKind.ROLLOUT_DEADLOCK


@dataclass(frozen=True, eq=False, slots=True)
class Loss:
    """All pods of a workload are on one node or in one zone, and no replacement would fit anywhere else."""

    review: PodUnderReview
    """A replacement, after the loss."""
    pods: list[Pod]
    kind: RiskKind
    name: str
    """The name of the node or of the zone."""
    lost: Mask
    before: PodUnderReview
    """The same replacement in a state that still has the `lost` nodes, but none of the workload's pods."""


WorkloadRisk = Stranded | StuckRun | Deadlock | Loss
