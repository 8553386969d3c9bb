"""The whole answer about some changes to nodes. Each part is worked out when it is first asked for."""

from collections.abc import Sequence
from functools import cached_property

from whypod.advice.context import Context
from whypod.advice.findings.finding import Finding, Severity
from whypod.advice.what_if.aftermath import Aftermath
from whypod.advice.what_if.budgets import BudgetConflict, budget_conflicts
from whypod.advice.what_if.changes import NodeChange
from whypod.advice.what_if.daemons import Daemons
from whypod.advice.what_if.evictions import caused_by
from whypod.advice.what_if.scenario import Scenario
from whypod.advice.what_if.stranded import Stranded, stranded_workloads
from whypod.kube.pods import Pod
from whypod.placement.state import State


class Impact:
    def __init__(self, state: State, context: Context, changes: Sequence[NodeChange]) -> None:
        self.scenario = Scenario(state, context, changes)
        self.daemons = Daemons(state, self.scenario.after, context)

    @cached_property
    def aftermath(self) -> Aftermath:
        scenario = self.scenario
        return Aftermath(scenario.after, scenario.context, self.daemons, caused_by(scenario, self.daemons))

    @cached_property
    def unplaced(self) -> list[Pod]:
        """The evicted pods whose replacements find no node."""
        aftermath = self.aftermath
        pods = (each.pod for each in aftermath.evictions)
        return [pod for pod in pods if aftermath.is_replaced(pod) and not aftermath.node_for(pod)]

    @cached_property
    def budgets(self) -> list[BudgetConflict]:
        return budget_conflicts(self.scenario.before, self.aftermath)

    @cached_property
    def stranded(self) -> list[Stranded]:
        return stranded_workloads(self.scenario, self.aftermath)

    @cached_property
    def newly_placed(self) -> list[Pod]:
        """The waiting pods that get a node, and would get none without the change."""
        before, context = self.scenario.before, self.scenario.context
        otherwise = Aftermath(before, context, Daemons(before, before, context), [])
        placed = (
            pod for pod in self.aftermath.waiting if self.aftermath.node_for(pod) not in (None, pod.nominated_node)
        )
        return [pod for pod in placed if otherwise.node_for(pod) in (None, pod.nominated_node)]

    @cached_property
    def findings(self) -> list[Finding]:
        info, found = self.scenario.before.info, list(self.scenario.findings)
        for kind in ("DaemonSet", *(["PodDisruptionBudget"] if self.scenario.drained else [])):
            if kind in info.unreadable:
                message = f"{kind} objects cannot be read ({info.unreadable[kind]}), so they are left out."
                found.append(Finding("KIND_UNREADABLE", Severity.WARNING, message))
            elif info.known_kinds and kind not in info.known_kinds:
                found.append(Finding("KIND_NOT_IMPORTED", Severity.INFO, f"No {kind} objects have been imported."))
        return found
