"""The nodes that a pod's author meant, in sets that are held by the same things."""

from dataclasses import dataclass
from functools import cached_property

from whypod.advice import remedies
from whypod.advice.case import Case
from whypod.advice.findings.finding import Finding
from whypod.advice.fixes.target import Target
from whypod.advice.fixes.trial import Trial
from whypod.advice.remedies.obstacle import Obstacle, obstacles, sites
from whypod.advice.taint_catalogue import TaintCategory
from whypod.placement.columns import Mask


@dataclass(frozen=True, eq=False)
class Site:
    trial: Trial
    nodes: Mask

    @cached_property
    def obstacles(self) -> list[Obstacle]:
        return obstacles(self.trial, self.nodes)

    @cached_property
    def remarks(self) -> list[tuple[Obstacle, list[Finding]]]:
        """Each obstacle with its near misses and reasons."""
        return [(obstacle, list(remedies.notes(obstacle))) for obstacle in self.obstacles]

    @property
    def notes(self) -> list[Finding]:
        return [note for _, notes in self.remarks for note in notes]


def meant_sites(case: Case) -> list[Site]:
    """The nearest to fitting first. When the pod's selectors leave no node, all nodes stand in."""
    trial, meant = Trial(case, Target.of(case)), case.evaluation.meant
    found = sites(case.evaluation, meant if meant.any() else None)
    # Nobody means the control plane without saying so.
    known = {
        taint: case.context.taints.find(taint) for taint in case.state.nodes.untolerated(case.pod.spec.tolerations)
    }
    system = case.state.nodes.tainted(
        t for t, entry in known.items() if entry and entry.category is TaintCategory.SYSTEM
    )
    return [Site(trial, nodes) for nodes in sorted(found, key=lambda nodes: bool(system[nodes].all()))]
