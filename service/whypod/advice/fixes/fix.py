"""The Fix type: a set of edits that helps a pod, with its risk, its effect, its cautions and its commands."""

from collections.abc import Iterator
from dataclasses import dataclass

from msgspec.structs import replace

from whypod.advice.fixes.attempt import FixAttempt
from whypod.advice.fixes.edit import Risk
from whypod.advice.fixes.patches import Patch, patches_of, replacement_commands
from whypod.advice.fixes.side_effects import SideEffect, side_effects_of
from whypod.advice.fixes.source_change import SourceChange
from whypod.advice.text.phrases import sentence
from whypod.core.lazy import lazy
from whypod.placement.quotas import quota_room, quotas_for
from whypod.placement.replica_fit import ReplicaFit, count_placed, fit_replicas


@dataclass(frozen=True, eq=False)
class Fix:
    attempt: FixAttempt
    was_tried: bool = True
    """Whether the edits were evaluated. False for advice whose effect cannot be put on an overlay."""

    @lazy
    def risk(self) -> Risk:
        least = Risk.MEDIUM if any(each.is_disruptive for each in self.side_effects) else Risk.LOW
        return max(least, *(edit.risk for edit in self.attempt.edits))

    @lazy
    def side_effects(self) -> list[SideEffect]:
        return list(side_effects_of(self.attempt))

    @lazy
    def is_all_patches(self) -> bool:
        """Whether the patches alone are enough. They are not if admission would refuse the new pod."""
        return self.was_tried and not any(edit.by_hand for edit in self.attempt.edits) and not self.attempt.refusal

    @property
    def verified(self) -> bool:
        return self.is_all_patches and not (self.attempt.review.caveats or self.attempt.evaluation.unchecked)

    @property
    def feasible_node_count(self) -> int | None:
        return self.attempt.evaluation.feasible_count if self.was_tried else None

    @property
    def replica_count(self) -> int:
        review = self.attempt.review
        if review.from_manifest:
            return self._replica_fit.wanted or 1
        return len(review.waiting_replicas) or 1

    @lazy
    def _replica_fit(self) -> ReplicaFit:
        workload, template = self.attempt.review.workload, self.attempt.template
        edited = workload and replace(workload, template=template.spec)
        return fit_replicas(self.attempt.state, self.attempt.pod, edited)

    @lazy
    def replicas_placed(self) -> int | None:
        """How many of the waiting pods are admitted and get a node after the fix."""
        attempt = self.attempt
        if not self.was_tried:
            return None
        if attempt.refusal:
            return 0
        if attempt.keeps_pod or not quotas_for(attempt.state, attempt.pod):
            return self._replicas_fitting()
        room = quota_room(attempt.without_pods(attempt.review.waiting_replicas), attempt.pod)
        return self._replicas_fitting() if room is None else min(self._replicas_fitting(), room)

    def _replicas_fitting(self) -> int:
        attempt, review = self.attempt, self.attempt.review
        if self.replica_count == 1:
            return min(attempt.evaluation.feasible_count, 1)
        if review.from_manifest:
            return self._replica_fit.fitting
        state, replacements = attempt.state, []
        for pod in review.waiting_replicas:
            state, replacement = attempt.applied_to(state, pod)
            replacements.append(replacement)
        return count_placed(state, replacements)

    @property
    def may_place_more(self) -> bool:
        """Whether the counting behind `replicas_placed` stopped early."""
        return self.was_tried and self.attempt.review.from_manifest is not None and not self._replica_fit.is_exact

    @lazy
    def _all_patches(self) -> list[Patch]:
        return patches_of(self.attempt)

    @lazy
    def _needs_hidden_names(self) -> bool:
        """Whether a patch holds a redacted name or value. It would not apply, and the rest would not help."""
        visible = self.attempt.state.visible
        return visible.is_redacted and visible.is_redacted_within(repr(self._all_patches))

    @property
    def patches(self) -> list[Patch]:
        return [] if self._needs_hidden_names else self._all_patches

    @property
    def commands(self) -> list[str]:
        if not self._all_patches and self.attempt.needs_new_pod:
            return replacement_commands(self.attempt)
        return [patch.script for patch in self.patches if patch.script]

    @lazy
    def source_changes(self) -> list[SourceChange]:
        """What to commit in place of those patches that Helm, Argo CD, Flux or an operator would undo."""
        return list(filter(None, (patch.source_change for patch in self.patches)))

    @property
    def lasting_commands(self) -> list[str]:
        """The commands that remain to be run beside `source_changes`."""
        if not self.source_changes:
            return self.commands
        return [patch.script for patch in self.patches if patch.script and not patch.source_change]

    @property
    def action(self) -> str:
        return ", and ".join(edit.action for edit in self.attempt.edits)

    @lazy
    def cautions(self) -> list[str]:
        own = (edit.caution for edit in self.attempt.edits)
        effects = (each.message for each in self.side_effects)
        said = [*effects, *dict.fromkeys(filter(None, own)), *self._what_remains(), *self._how_it_reaches_the_pod()]
        return [*said, *(each.instruction for each in self.source_changes)]

    @property
    def description(self) -> str:
        return " ".join([sentence(self.action), *self.cautions])

    def _what_remains(self) -> Iterator[str]:
        if self._needs_hidden_names:
            yield "It needs names that your scope hides, so ask whoever runs the cluster."
        if self.was_tried and self.attempt.refusal:
            yield sentence(f"Admission would refuse the new pod: {self.attempt.refusal}")
        elif self.was_tried and not self.attempt.keeps_pod and "ResourceQuota" in self.attempt.state.info.unreadable:
            yield "Quotas cannot be read, so one might refuse the new pod."
        if self.was_tried and self.attempt.pod.spec.scheduling_gates:
            yield "It then fits, but still waits for its scheduling gates."
        if (partition := self.attempt.lowered_partition) is not None:
            yield f"Its partition has to go down to {partition}, which updates every pod from that ordinal up."
        if any(patch.kind == "PersistentVolumeClaim" for patch in self.patches):
            yield "The scheduler may take up to five minutes to try it again."

    def _how_it_reaches_the_pod(self) -> Iterator[str]:
        attempt, target = self.attempt, self.attempt.target
        own = next((each for each in self.patches if (each.kind, each.name) == (target.kind, target.key.name)), None)
        if own is None:
            if self.patches and attempt.is_outdated and attempt.needs_new_pod:
                yield "The stuck pod is from an earlier template, so it has to be deleted too."
            return
        if target.kind == "Pod" and target.operator:
            yield "Delete the stuck pod afterwards, if its owner does not replace it."
        elif not own.in_place:
            of_job = "The template of a Job that is not suspended, or has started,"
            what = "That part of a Pod" if target.kind == "Pod" else of_job
            yield f"{what} cannot be changed, so the {target.kind} has to be deleted and created again."
        elif attempt.review.hypothetical or attempt.template == target.template:
            pass
        elif target.kind == "Deployment" and target.workload and target.workload.suspended:
            how = "It has to be resumed" if own.source_change else "The command resumes it"
            yield f"The Deployment is paused. {how}, which rolls out whatever else has changed since."
        elif target.kind == "CronJob":
            yield "Only new Jobs get the change, so the stuck Job has to be deleted and run again."
        elif target.kind == "DeploymentConfig":
            yield "Without a ConfigChange trigger, follow it with: oc rollout latest."
        elif target.kind not in ("Pod", "Job") and not target.replaces_stuck_pods:
            yield f"A {target.kind} does not replace a stuck pod by itself, so the pod has to be deleted too."
