"""The answer to a what-if question: evictions, replacements, disruption budgets, DaemonSets and stranded workloads."""

from collections.abc import Sequence

from msgspec.structs import replace

from whypod.advice.context import AdviceContext
from whypod.advice.findings.finding import Finding, Severity
from whypod.advice.imported_data import NODES_AND_PODS, absent_kinds_note, incomplete_import
from whypod.advice.unknown_release import release_caveats
from whypod.advice.what_if.budgets import BudgetConflict, budget_conflicts
from whypod.advice.what_if.changes import NodeChange
from whypod.advice.what_if.daemons import DaemonSetChange, DaemonSetController
from whypod.advice.what_if.evictions import PredictedEviction, caused_by
from whypod.advice.what_if.outages import Outage, outages
from whypod.advice.what_if.rescheduling import ReschedulingResult
from whypod.advice.what_if.scaling import Scaling, scalings
from whypod.advice.what_if.scenario import Scenario
from whypod.advice.what_if.stranded import StrandedWorkload, stranded_workloads
from whypod.core.lazy import lazy
from whypod.kube.pods import Pod
from whypod.placement.state.cluster_state import ClusterState


class Impact:
    """The effects of changes to nodes. All pods are simulated, but only those in the caller's scope are reported."""

    def __init__(self, state: ClusterState, context: AdviceContext, changes: Sequence[NodeChange]) -> None:
        self.scenario = Scenario(state, context, changes)
        self.daemons = DaemonSetController(state, self.scenario.after, context)
        self._includes = state.visible.includes

    @lazy
    def rescheduling(self) -> ReschedulingResult:
        scenario = self.scenario
        return ReschedulingResult(scenario.after, scenario.context, self.daemons, caused_by(scenario, self.daemons))

    @lazy
    def evictions(self) -> list[PredictedEviction]:
        return [each for each in self.rescheduling.evictions if self._includes(each.pod.namespace)]

    @lazy
    def daemon_sets(self) -> list[DaemonSetChange]:
        return [each for each in self.daemons.changes if self._includes(each.key.namespace)]

    @lazy
    def unplaced(self) -> list[Pod]:
        """The evicted pods whose replacements find no node."""
        rescheduling = self.rescheduling
        pods = (each.pod for each in self.evictions)
        return [pod for pod in pods if rescheduling.is_replaced(pod) and not rescheduling.node_for(pod)]

    @lazy
    def budgets(self) -> list[BudgetConflict]:
        conflicts = budget_conflicts(self.scenario.before, self.rescheduling)
        return [each for each in conflicts if self._includes(each.budget.namespace)]

    @lazy
    def outages(self) -> list[Outage]:
        found = outages(self.scenario.before, self.rescheduling, self.budgets)
        return [each for each in found if self._includes(each.key.namespace)]

    @lazy
    def stranded(self) -> list[StrandedWorkload]:
        found = stranded_workloads(self.scenario, self.rescheduling)
        return [each for each in found if self._includes(each.key.namespace)]

    @lazy
    def newly_placed(self) -> list[Pod]:
        """The waiting pods that get a node, and would get none without the change."""
        before, context = self.scenario.before, self.scenario.context
        otherwise = ReschedulingResult(before, context, DaemonSetController(before, before, context), [])
        changed = self.rescheduling
        placed = (pod for pod in changed.waiting if changed.node_for(pod) not in (None, pod.nominated_node))
        return [pod for pod in before.visible.seen(placed) if otherwise.node_for(pod) in (None, pod.nominated_node)]

    @lazy
    def scalings(self) -> list[Scaling]:
        """How far the scaled workloads get. Their new pods queue behind those that wait and those that are replaced."""
        if not self.scenario.scaled:
            return []
        rescheduling = self.rescheduling
        # Pods without a node still count against the quotas.
        left_over = [pod for pod in rescheduling.waiting if not rescheduling.node_for(pod)]
        state = rescheduling.settled.changed([*left_over, *(replace(pod, node_name="") for pod in self.unplaced)])
        return list(scalings(state, self.scenario.context, self.scenario.scaled))

    @lazy
    def findings(self) -> list[Finding]:
        info, found = self.scenario.before.info, list(self.scenario.findings)
        if not self.scenario.before.visible.has_all_namespaces:
            message = "Only the namespaces of your scope are listed and counted. Pods in others may be hit too."
            found.append(Finding("OTHER_NAMESPACES_LEFT_OUT", Severity.WARNING, message))
        for kind in (*NODES_AND_PODS, *self._other_kinds):
            if kind in info.unreadable:
                message = f"{kind} objects cannot be read ({info.unreadable[kind]}), so they are left out."
                found.append(Finding("KIND_UNREADABLE", Severity.WARNING, message))
        if reason := incomplete_import(info, NODES_AND_PODS):
            found.append(Finding("KIND_NOT_IMPORTED", Severity.WARNING, f"{reason} More may be hit than is listed."))
        if note := absent_kinds_note(info, self._other_kinds):
            found.append(Finding("KIND_NOT_IMPORTED", Severity.INFO, note))
        return found + release_caveats(self.scenario.before.release)

    @property
    def knows_all_pods(self) -> bool:
        return self.scenario.before.info.knows_all_pods

    @property
    def stale_reason(self) -> str | None:
        """Why the data that the answer needs is not current, if it is not."""
        return self.scenario.context.stale_reason_for(self.scenario.before.info, self._other_kinds)

    @property
    def _other_kinds(self) -> list[str]:
        """The kinds that the answer needs besides nodes and pods."""
        return ["DaemonSet", *(["PodDisruptionBudget"] if self.scenario.drained else [])]
