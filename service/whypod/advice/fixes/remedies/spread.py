"""Findings and edits for a pod that a topology spread constraint blocks."""

from collections.abc import Iterator
from functools import partial
from typing import Any

from msgspec.structs import replace

from whypod.advice.findings.finding import Finding
from whypod.advice.fixes.edit import Edit, PodTemplate, Risk, replaced
from whypod.advice.fixes.remedies.blocker_on_nodes import BlockerOnNodes, note
from whypod.advice.fixes.remedies.registry import edits_for, notes_for
from whypod.advice.fixes.remedies.selectors import similar_label_key
from whypod.advice.text.phrases import agree, listed
from whypod.kube.replicas import REVISION_LABELS
from whypod.kube.selectors import LabelSelector
from whypod.placement.rules.pod_topology_spread import SpreadBlocker


@notes_for(SpreadBlocker)
def notes(blocked: BlockerOnNodes, blocker: SpreadBlocker) -> Iterator[Finding]:
    path = "spec.schedulerName" if blocker.profile else f"spec.topologySpreadConstraints[{blocker.index}]"
    if alike := similar_topology_key(blocked, blocker.constraint.topology_key):
        yield note("TOPOLOGY_KEY_NEAR_MISS", f"no node has that label, but they have {alike[0]} ({alike[1]})", path)
    if closed := _closed_domains(blocked, blocker):
        message = (
            f"{listed(closed)} {agree(len(closed), 'counts as a domain', 'count as domains')} although taints keep the "
            "pod out, because nodeTaintsPolicy is Ignore by default"
        )
        yield note("SPREAD_COUNTS_TAINTED_NODES", message, path)


@edits_for(SpreadBlocker)
def edits(blocked: BlockerOnNodes, blocker: SpreadBlocker) -> Iterator[Edit]:
    key = blocker.constraint.topology_key
    if blocker.profile:
        yield _in_place_of_defaults(blocker)
        return

    def setting(action: str, risk: Risk, breadth: float, **fields: Any) -> Edit:
        change_template = partial(_changed, key, fields)
        action = f"{action} in its spread over {key}"
        return Edit(action=action, risk=risk, breadth=breadth, change_template=change_template, weakens=risk > Risk.LOW)

    if alike := similar_topology_key(blocked, key):
        yield setting(f"correct the topologyKey to {alike[0]}", Risk.LOW, 0.5, topology_key=alike[0])
    if _closed_domains(blocked, blocker):
        yield setting("set nodeTaintsPolicy to Honor", Risk.LOW, 1, node_taints_policy="Honor")
    if blocker.domain is not None and blocker.lacks_domains and blocker.domain_count:
        yield setting(f"lower minDomains to {blocker.domain_count}", Risk.MEDIUM, 1, min_domains=blocker.domain_count)
    # With many pods waiting, one step more of skew would place only a few.
    if blocker.domain is not None and len(blocked.review.waiting_replicas) <= 1:
        yield setting(f"raise maxSkew to {blocker.skew}", Risk.MEDIUM, 1.2, max_skew=blocker.skew)
    soft = {"when_unsatisfiable": "ScheduleAnyway", "min_domains": None}
    yield setting("set whenUnsatisfiable to ScheduleAnyway", Risk.MEDIUM, 1.5, **soft)


def _in_place_of_defaults(blocker: SpreadBlocker) -> Edit:
    """Give the pod a soft copy of its profile's constraint. The defaults hold only for a pod that has none."""
    derived = blocker.constraint.label_selector or LabelSelector()
    lasting = tuple(each for each in derived.requirements if each.key not in REVISION_LABELS.values())
    soft = replace(
        blocker.constraint,
        when_unsatisfiable="ScheduleAnyway",
        min_domains=None,
        label_selector=LabelSelector(match_expressions=lasting),
    )
    return Edit(
        action=f"give it a spread over {soft.topology_key} of its own, with ScheduleAnyway",
        risk=Risk.MEDIUM,
        breadth=1.5,
        change_template=lambda template: template.with_spec(
            topology_spread_constraints=(*template.spec.topology_spread_constraints, soft)
        ),
        weakens=True,
        caution=f"That replaces all the default constraints of scheduler profile {blocker.profile}.",
    )


def similar_topology_key(blocked: BlockerOnNodes, key: str) -> tuple[str, str] | None:
    nodes = blocked.state.nodes
    return None if nodes.labels[key].present.any() else similar_label_key(nodes, key)


def _closed_domains(blocked: BlockerOnNodes, blocker: SpreadBlocker) -> list[str]:
    """The emptiest domains, if taints keep the pod out of all of them."""
    if blocker.domain is None or blocker.lacks_domains or blocker.constraint.node_taints_policy == "Honor":
        return []
    nodes = blocked.state.nodes
    open_nodes = ~nodes.tainted(nodes.untolerated(blocked.spec.tolerations)) & nodes.selected_by(blocked.spec)
    open_domains = nodes.labels[blocker.constraint.topology_key].counts(open_nodes)
    emptiest = [each.domain for each in blocker.counts if each.pod_count == blocker.minimum]
    return [] if any(domain in open_domains for domain in emptiest) else emptiest


def _changed(key: str, fields: dict[str, Any], template: PodTemplate) -> PodTemplate:
    constraints = template.spec.topology_spread_constraints
    for old in constraints:
        if (old.topology_key, old.when_unsatisfiable) == (key, "DoNotSchedule"):
            new = replace(old, **fields)
            # A key may stand only once as hard and once as soft.
            taken = {(each.topology_key, each.when_unsatisfiable) for each in constraints if each is not old}
            kept = () if (new.topology_key, new.when_unsatisfiable) in taken else (new,)
            return template.with_spec(topology_spread_constraints=replaced(constraints, old, *kept))
    return template
