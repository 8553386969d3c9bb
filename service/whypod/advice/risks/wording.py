"""Words the cause of a risk, and the fix that an operator would choose."""

import dataclasses
from dataclasses import dataclass

from whypod.advice.autoscaling.labels import selector_terms
from whypod.advice.context import AdviceContext
from whypod.advice.explanation import Explanation
from whypod.advice.fixes.edit import Risk
from whypod.advice.fixes.fix import Fix
from whypod.advice.fixes.kubectl import Kubectl, operand, resource_name
from whypod.advice.fixes.search import find_fixes
from whypod.advice.fixes.side_effects import SideEffectKind
from whypod.advice.fixes.target import PatchTarget
from whypod.advice.pod_under_review import PodUnderReview
from whypod.advice.refusals.quotas import describe_shortage
from whypod.advice.risks.risk import Deadlock, Loss, Stranded, StuckRun, WorkloadRisk
from whypod.advice.root_cause import WaitOrigin, find_origin
from whypod.advice.summary.short_cause import short_cause
from whypod.advice.text.phrases import agree, counted, listed, sentence
from whypod.core.lazy import lazy
from whypod.history.risks import RiskKind
from whypod.kube.nodes import HOSTNAME_LABEL, ZONE_LABEL
from whypod.kube.podspec import PodSpec
from whypod.placement.filters import Rule
from whypod.placement.state.columns import has_any
from whypod.placement.webhooks import mutating_webhooks

_VOLUME_RULES = (Rule.VOLUME_BINDING, Rule.VOLUME_ZONE)


@dataclass(frozen=True, slots=True)
class RiskFix:
    description: str
    commands: tuple[str, ...] = ()


class RiskAdvice:
    """What to tell about a risk. `context` has the history. Each part is worked out when it is first asked for."""

    def __init__(self, risk: WorkloadRisk, context: AdviceContext) -> None:
        self.risk = risk
        self._context = context

    @lazy
    def explanation(self) -> Explanation:
        """The explanation of the pod that would be stuck once the risk has come true."""
        risk = self.risk
        return Explanation(dataclasses.replace(risk.review, context=self._context, excluded_pods=tuple(risk.pods)))

    @lazy
    def cause(self) -> str:
        """What would happen and why, in two or three sentences."""
        if isinstance(self.risk, Stranded):
            return self._cause_of_stranding(self.risk)
        if isinstance(self.risk, StuckRun):
            return self._cause_of_stuck_run(self.risk)
        if isinstance(self.risk, Deadlock):
            return self._cause_of_deadlock(self.risk)
        return self._cause_of_loss(self.risk)

    @lazy
    def fix(self) -> RiskFix:
        if isinstance(self.risk, Deadlock):
            return self._fix_for_deadlock(self.risk)
        if isinstance(self.risk, Loss):
            return self._fix_for_loss(self.risk)
        if self.risk.review.workload_key.kind == "Job":
            return self._fix_for_job()
        return self._best_fix()

    def _cause_of_stranding(self, risk: Stranded) -> str:
        count, total = len(risk.stranded), len(risk.pods)
        which = _all_pods(total) if count == total else f"{count:,} of its {total:,} pods"
        runs = f"{which} {agree(count, 'runs', 'run')}, but could not be scheduled again."
        return f"{sentence(runs)} {short_cause(self.explanation)}{self._what_changed()}"

    def _cause_of_stuck_run(self, risk: StuckRun) -> str:
        names = mutating_webhooks(risk.review.state, risk.review.pod)
        unless = f", unless the mutating webhook {listed(names, conjunction='or')} changes its pod" if names else ""
        # Only of a replacement is the cause given. Of an idle workload's next pod, it says that none is wanted now.
        as_replacement = Explanation(dataclasses.replace(self.explanation.review, replaces=risk.review.pod.name))
        return f"Its next run could not be scheduled{unless}. {short_cause(as_replacement)}{self._what_changed()}"

    def _what_changed(self) -> str:
        return f" {self._origin.summary}" if self._origin and self._origin.changes else ""

    @lazy
    def _origin(self) -> WaitOrigin | None:
        """The recorded change that stranded the pods. The other risks lie in a cluster that never was."""
        if self.risk.kind is not RiskKind.STRANDED:
            return None
        return find_origin(dataclasses.replace(self.explanation.review, replaces=""))

    def _cause_of_deadlock(self, risk: Deadlock) -> str:
        controller, review = risk.rollouts.controllers[0], risk.review
        stop = f"Its next rollout would stop with {controller.placed:,} of {counted(controller.wanted, 'pod')} updated"
        if len(controller.old) + controller.placed >= controller.wanted:
            stop += ", since it stops no old pod before a new one is ready"
        if controller.first_waiting() is None:
            return f"{stop}. The new pod cannot be created: {describe_shortage(review.state, review.pod, 1)}."
        return f"{stop}. The new pod fits nowhere. {short_cause(self.explanation)}"

    def _cause_of_loss(self, risk: Loss) -> str:
        count = len(risk.pods)
        where = f"on node {risk.name}" if risk.kind is RiskKind.NODE_LOSS else f"in zone {risk.name}"
        runs = sentence(f"{_all_pods(count)} {agree(count, 'runs', 'run')} {where}, and would fit nowhere else")
        confinement = _confinement(risk)
        return f"{runs} {confinement[0] if confinement else short_cause(self.explanation)}"

    def _fix_for_deadlock(self, risk: Deadlock) -> RiskFix:
        is_refused = risk.rollouts.controllers[0].first_waiting() is None
        make_room = "raise the quota by one pod" if is_refused else "make room for one more pod"
        if not risk.ends_with_one_unavailable:
            return RiskFix("Raise the quota, or lower its pods' requests.") if is_refused else self._best_fix()
        review = risk.review
        kind, namespace, name = review.workload_key
        if any(each.rule is Rule.VOLUME_RESTRICTIONS for each in review.evaluation.rejections):
            make_room = ""  # No room lets two pods have a volume that only one may use.
        if kind == "DaemonSet":
            change, field, bounds = "maxSurge to 0 and maxUnavailable to 1", "updateStrategy", '"maxSurge":0,'
            make_room, price = "", "Each node is then without its pod for a moment."
        else:
            change, field, bounds = "maxUnavailable to 1", "strategy", ""
            price = "It then runs one pod short during a rollout."
            if len(risk.pods) == 1:
                price = "Its only pod is then down for a moment during a rollout."
        how = f"Set {change} under spec.{field}.rollingUpdate"
        rest = f"{price} Or {make_room}." if make_room else price
        target = PatchTarget.of(review)
        if target.is_managed:
            source = target.workload.source if target.workload else None
            manager = source.tool if source else "its operator"
            return RiskFix(f"{how}. Do that in its source, since {manager} would undo a patch. {rest}")
        patch = f'{{"spec":{{"{field}":{{"rollingUpdate":{{{bounds}"maxUnavailable":1}}}}}}}}'
        command = Kubectl(self._context.kube_context, namespace)(
            "patch", resource_name(kind), operand(name), "-p", patch
        )
        return RiskFix(f"{how}. {rest}", (command,))

    def _fix_for_loss(self, risk: Loss) -> RiskFix:
        if confinement := _confinement(risk):
            return RiskFix(confinement[1])
        # Nothing is broken yet, so a change that has a price is worse than a spare node.
        if safe := next((each for each in self._fixes if each.verified and each.risk is Risk.LOW), None):
            return _as_risk_fix(safe)
        where = "another node" if risk.kind is RiskKind.NODE_LOSS else "a node in another zone"
        return RiskFix(f"Add {where} that takes its pods, or make room for one of them on such a node.")

    def _fix_for_job(self) -> RiskFix:
        """A Job's template changes only if the Job is created again, which would lose the work that is at risk."""
        for fix in self._fixes:
            if all(each.kind is not SideEffectKind.PODS_RESTARTED for each in fix.side_effects):
                return _as_risk_fix(fix)
        return RiskFix("Let it finish before its pods are evicted, or add a node that takes them.")

    def _best_fix(self) -> RiskFix:
        return _as_risk_fix(self._fixes[0]) if self._fixes else RiskFix("Add a node that takes its pods.")

    @lazy
    def _fixes(self) -> list[Fix]:
        return find_fixes(self.explanation.review, self._origin)


def _as_risk_fix(fix: Fix) -> RiskFix:
    to_commit = (change.one_line for change in fix.source_changes)
    return RiskFix(" ".join([fix.description, *to_commit]), tuple(fix.lasting_commands))


def _all_pods(count: int) -> str:
    return {1: "its only pod", 2: "both its pods"}.get(count, f"all its {count:,} pods")


def _confinement(risk: Loss) -> tuple[str, str] | None:
    """The cause and the fix, if the pod's own selectors or volumes allow no node but the lost ones.

    The usual fixes would take a selector that matches no node for a mistake, and would advise giving up a volume.
    """
    review, survivors = risk.before, ~risk.lost
    if has_any(review.evaluation.meant & survivors):
        return None
    unit = "node" if risk.kind is RiskKind.NODE_LOSS else "zone"
    selecting = [each for each in review.evaluation.rejections if each.selects_nodes]
    of_volumes = [each for each in selecting if each.rule in _VOLUME_RULES]
    if not has_any(survivors & ~review.evaluation.blocked_by(of_volumes)):
        claims = f"{agree(len(review.pod.claim_names), 'claim', 'claims')} {listed(review.pod.claim_names)}"
        return (
            f"Its data ({claims}) cannot be reached from another {unit}.",
            f"Run a replica with a copy of the data {'on' if unit == 'node' else 'in'} another {unit}, "
            f"or move the data to storage that several {unit}s can attach.",
        )
    if _names_nodes(review.pod.own_spec):
        return (
            f"Its template names {'that node' if unit == 'node' else 'only nodes there'}.",
            f"Select nodes by a label that {'several nodes' if unit == 'node' else 'nodes in several zones'} have.",
        )
    if not all(each.rule in (Rule.NODE_AFFINITY, *_VOLUME_RULES) for each in selecting):
        return None
    if unit == "zone" and all(any(each.key == ZONE_LABEL for each in term) for term in selector_terms(review.pod.spec)):
        return "Its template selects that zone.", "Let it select a second zone, and keep a node for it there."
    wanted = _selected_nodes(review)
    other = "No other node" if unit == "node" else "No node in another zone"
    add = "a second node" if unit == "node" else "a node in another zone"
    return f"{other} {wanted}.", f"Add {add} that {wanted}, or let it select more nodes."


def _names_nodes(spec: PodSpec) -> bool:
    """Whether a pod asks for nodes by their names, so that no new node could suit it."""
    by_hostname = (
        any(each.key == HOSTNAME_LABEL and each.operator == "In" for each in term) for term in selector_terms(spec)
    )
    return bool(spec.node_name) or all(by_hostname)


def _selected_nodes(review: PodUnderReview) -> str:
    """What a node needs in order to be selected by the pod, to follow "a node that"."""
    spec = review.pod.spec
    labels = [f"{key}={value}" for key, value in spec.node_selector.items()]
    needs = [f"has {listed(labels, 5)}"] if labels else []
    needs += ["meets its node affinity"] if spec.affinity.node_affinity.required or not labels else []
    needs += ["reaches its volumes"] if review.pod.claim_names else []
    return listed(needs)
