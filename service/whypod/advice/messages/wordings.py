"""Every wording that is recognised, with the releases that use it.

Those that the engine predicts are in `placement.reasons`. Only the rest are spelt out here.
"""

import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from string import Formatter

from whypod.advice.messages import causes
from whypod.advice.messages.causes import ReasonMeaning
from whypod.advice.messages.cleanup import NUMBER, unwrap, wrapped_pattern
from whypod.core.lazy import lazy
from whypod.kube import releases
from whypod.kube.releases import Releases
from whypod.placement import reasons

# What the plugins that run after the filters add to the list of reasons.
CLAIMS_REMARK = wrapped_pattern("no new claims to deallocate", "still not schedulable")
PREEMPTION = wrapped_pattern("preemption:")
# A dot inside a name is none, even where the line was wrapped after it.
FULL_STOP = rf"\.(?:(?=\s?(?:{CLAIMS_REMARK}|{PREEMPTION}))|(?!\w|\n(?-i:[a-z0-9])))"

_NAME = r"\w(?:\n?[\w./-]){0,320}"
# Nothing closes it, so a line that begins with a capital is taken to be the next sentence.
_LAST_NAME = r"\w(?:(?:\n(?-i:(?![A-Z])))?[\w./-]){0,320}"
_COMMON_RESOURCE = wrapped_pattern("cpu", "memory", "pods", "ephemeral-storage")
_SLOTS = {
    "value": rf"(?:{_NAME})?",
    "plugins": r"[\w\s]{1,200}",
    "features": rf"{_LAST_NAME}(?:,\s?(?-i:[A-Z])\w{{0,80}}){{0,20}}",
    "times": NUMBER,
    # Nothing closes these, so they reach over a line break only when the list then goes on or ends.
    "resource": rf"{_COMMON_RESOURCE}(?![\w/-]|\.\w)|{_NAME}?(?=\n?(?:,|{FULL_STOP}))|[\w./-]{{0,320}}\w",
    "plugin": rf"{_NAME}?(?=\n?{FULL_STOP})|\w{{1,80}}",
    **dict.fromkeys(("number", "total"), r"[0-9](?:\n?[0-9]){0,18}"),
    # Some clouds name a node group by its URL.
    "group": r"\w(?:\n?[\w./:-]){0,400}",
    "image": r'[^"]{0,500}',
    "taint": r"[\w./=:\n-]{1,400}",
    **dict.fromkeys(("wanted", "used", "limited"), r"[\w./=-](?:\n?[\w./=-]|,\n?(?=[\w./-]{1,320}=)){0,2000}"),
}
# The slots that hold several words: up to the template's next words, to the next item of a list, or to the end.
_TEXT_SLOTS = {
    "detail": r"(?s:.{1,300}?)",
    "words": r"\w(?:[\w\s/-]|\.(?=\w)){0,100}",
    "requirement": r"[^;,\[]{1,400}(?:\[[^\]]{0,2000}\])?",
    "requirements": r"[^;(]*",
    "rest": r"[^;]*",
    "all": r"(?s:.+)",
}


@dataclass(frozen=True, eq=False)
class Phrase:
    """One wording of a reason, as a template whose slots, such as `{resource}`, match any name."""

    template: str
    cause: ReasonMeaning
    releases: Releases = field(default_factory=Releases)

    @lazy
    def keyword(self) -> str:
        """Its longest fixed words, in lower case and without spaces. Looking for those is quicker than `find`."""
        return max((unwrap(literal).lower() for literal, *_ in Formatter().parse(self.template)), key=len)

    def find(self, text: str) -> Iterator[tuple[int, int, dict[str, str]]]:
        """The start, the end and the values of the slots for each place where the phrase occurs in a text."""
        for match in self._compiled.finditer(text):
            # A slot at the end of the phrase also takes the sentence's full stop.
            yield match.start(), match.end(), {slot: value.rstrip(".") for slot, value in _slots(match).items()}

    def match(self, text: str, start: int) -> tuple[dict[str, str], int] | None:
        """Match the phrase at a position. Returns the values of its slots and where it ends."""
        match = self._compiled.match(text, start)
        return (_slots(match), match.end()) if match else None

    @lazy
    def _compiled(self) -> re.Pattern[str]:
        parts = []
        for literal, slot, _, _ in Formatter().parse(self.template):
            if literal.strip():
                parts.append(wrapped_pattern(literal))
            if slot:
                name = _LAST_NAME if self.template.endswith(f"{{{slot}}}") else _NAME
                parts.append(f"(?P<{slot}>{_TEXT_SLOTS.get(slot) or _SLOTS.get(slot, name)})")
        # A phrase does not begin in the middle of a word or a name.
        start = r"(?<![\w./-])" if self.template.startswith("{") else "(?<![a-z])" if self.template[0].isalpha() else ""
        return re.compile(start + r"\s?".join(parts), re.IGNORECASE)


def _slots(match: re.Match[str]) -> dict[str, str]:
    slots = {
        slot: value.replace("\n", " ").strip(" :") if slot in _TEXT_SLOTS else unwrap(value)
        for slot, value in match.groupdict().items()
    }
    if "plugins" in slots:
        slots["plugins"] = match["plugins"].replace("\n", "").strip()
    return slots


_CONDITIONS = (
    "had memory pressure",
    "had disk pressure",
    "had pid pressure",
    "had unavailable network",
    "had unknown conditions",
    "were not ready",
    "were out of disk space",
)
_UNBOUND_OLD = "pod has unbound PersistentVolumeClaims"
_REPEATED = " (repeated {times} times)"

_PHRASES = (
    Phrase(reasons.NO_NODES, causes.NO_NODES),
    Phrase("Scheduling is blocked due to non-empty scheduling gates", causes.GATED, releases.SCHEDULING_GATES),
    Phrase("skip schedule deleting pod: {pod}", causes.DELETING),
    *(Phrase(f"node(s) {condition}", causes.CONDITION, releases.TAINTS_NAMED.earlier) for condition in _CONDITIONS),
    Phrase("node(s) didn't have the requested labels", causes.POLICY),
    Phrase("node(s) didn't match service affinity", causes.POLICY),
    Phrase("node(s) didn't match scheduler-enforced node affinity", causes.POLICY),
    Phrase(reasons.NO_DEVICES, causes.DEVICES),
    Phrase(reasons.INVALID_POOLS, causes.INVALID_POOLS, releases.DEVICE_POOLS_CHECKED_WHOLE),
    Phrase(reasons.DEVICE_CLASS_MISSING, causes.DEVICE_CLASS),
    Phrase(
        'waiting for dynamic resource controller to create the resourceclaim "{claim}"', causes.DEVICE_CLAIM_AWAITED
    ),
    Phrase("ResourceClaim not created yet", causes.DEVICE_CLAIM_UNMADE),
    Phrase('pod "{pod}": ResourceClaim not created yet', causes.DEVICE_CLAIM_UNMADE),
    Phrase('could not find ResourceClaim "{claim}"', causes.DEVICE_CLAIM_MISSING),
    Phrase('resourceclaim "{claim}" is being deleted', causes.DEVICE_CLAIM_MISSING),
    Phrase(reasons.DEVICES_ELSEWHERE, causes.DEVICES_ELSEWHERE),
    Phrase(reasons.DEVICE_CLAIM_FULL, causes.DEVICE_CLAIM_FULL),
    Phrase(reasons.DEVICE_ERROR, causes.DEVICE_ERROR),
    Phrase(reasons.DEVICE_SEARCH_TIMED_OUT, causes.DEVICES_TIMED_OUT),
    Phrase(
        reasons.DEVICE_ERROR.format(error=f"node {{node}}: {reasons.DEVICE_SEARCH_TIMED_OUT}"),
        causes.DEVICES_TIMED_OUT,
        releases.DEVICE_TIMEOUT_ENDS_ATTEMPT,
    ),
    Phrase('resourceclaim "{claim}" not found', causes.DEVICE_CLAIM_MISSING),
    Phrase('resourceclaim.resource.k8s.io "{claim}" not found', causes.DEVICE_CLAIM_MISSING),
    Phrase("waiting for resource driver", causes.DEVICE_DRIVER_AWAITED),
    Phrase("waiting for resource driver to allocate resource", causes.DEVICE_DRIVER_AWAITED),
    Phrase("waiting for resource driver to provide information", causes.DEVICE_DRIVER_AWAITED),
    Phrase(
        "pre-filter pod {pod} cannot find enough sibling pods, current pods number: {times}, "
        "minMember of group: {total}",
        causes.GANG_INCOMPLETE,
    ),
    Phrase(reasons.CORDONED, causes.CORDON),
    Phrase(reasons.OTHER_NAME, causes.NODE_NAME),
    Phrase("node(s) didn't match the requested hostname", causes.NODE_NAME),
    Phrase("node(s) had taints that the pod didn't tolerate", causes.TAINT, releases.TAINTS_NAMED.earlier),
    Phrase(reasons.TAINT_NAMED_OLD, causes.TAINT, releases.TAINTS_NAMED & releases.TAINTS_REWORDED.earlier),
    Phrase(reasons.TAINT_NAMED, causes.TAINT, releases.TAINTS_REWORDED & releases.TAINTS_HIDDEN.earlier),
    Phrase(reasons.TAINT_HIDDEN, causes.TAINT, releases.TAINTS_HIDDEN),
    Phrase(reasons.NODE_SELECTOR, causes.SELECTOR, releases.NODE_SELECTOR_CALLED_AFFINITY.earlier),
    Phrase(
        reasons.NODE_AFFINITY_OLD,
        causes.SELECTOR,
        releases.NODE_SELECTOR_CALLED_AFFINITY & releases.AFFINITY_REWORDED.earlier,
    ),
    Phrase(reasons.NODE_AFFINITY, causes.SELECTOR, releases.AFFINITY_REWORDED),
    Phrase(reasons.TERMS_CONFLICT, causes.TERMS_CONFLICT),
    Phrase(reasons.NARROWED_OUT, causes.NARROWED, releases.NARROWED_NODES_COUNTED),
    Phrase("node is filtered out by the prefilter result", causes.NARROWED),
    Phrase(reasons.NARROWED_APART, causes.NARROWED_TO_NONE),
    Phrase(reasons.NARROWED_TO_NONE, causes.NARROWED_TO_NONE),
    Phrase(reasons.ABSENT_NODE, causes.ABSENT_NODE, releases.ABSENT_NODES_IGNORED.earlier),
    Phrase(reasons.PORTS, causes.PORTS),
    Phrase(reasons.TOO_MANY_PODS, causes.POD_LIMIT),
    Phrase("Insufficient pods", causes.POD_LIMIT),
    Phrase(reasons.INSUFFICIENT, causes.RESOURCE),
    Phrase(reasons.DISK_IN_USE, causes.DISK_IN_USE),
    Phrase(reasons.CLAIM_IN_USE_OLD, causes.CLAIM_IN_USE, releases.CLAIM_IN_USE_REWORDED.earlier),
    Phrase(reasons.CLAIM_IN_USE, causes.CLAIM_IN_USE, releases.CLAIM_IN_USE_REWORDED),
    Phrase(reasons.VOLUME_LIMIT, causes.VOLUME_LIMIT),
    Phrase(reasons.DRIVER_MISSING, causes.DRIVER_MISSING, releases.FEATURES_AND_DRIVERS_REPORTED),
    Phrase(
        reasons.FEATURES_NAMED,
        causes.FEATURES,
        releases.FEATURES_AND_DRIVERS_REPORTED & releases.FEATURES_HIDDEN.earlier,
    ),
    Phrase(reasons.FEATURES, causes.FEATURES, releases.FEATURES_HIDDEN),
    Phrase(reasons.CLAIM_MISSING, causes.CLAIM_MISSING),
    Phrase(reasons.CLAIM_DELETING, causes.CLAIM_DELETING),
    Phrase(reasons.CLAIM_AWAITED, causes.CLAIM_AWAITED),
    Phrase(reasons.CLAIM_NOT_OWNED, causes.CLAIM_NOT_OWNED),
    *(
        Phrase(unbound + ending, causes.CLAIM_UNBOUND)
        for unbound in (reasons.CLAIM_UNBOUND, _UNBOUND_OLD)
        for ending in ("", _REPEATED)
    ),
    Phrase(reasons.CLAIM_LOST, causes.VOLUME_MISSING),
    Phrase(reasons.VOLUME_MISSING, causes.VOLUME_MISSING),
    Phrase(reasons.VOLUMES_MISSING, causes.VOLUME_MISSING),
    Phrase("pvc(s) bound to non-existent pv(s)", causes.VOLUME_MISSING),
    Phrase(reasons.VOLUME_ELSEWHERE_OLD, causes.VOLUME_ELSEWHERE, releases.VOLUME_AFFINITY_REWORDED.earlier),
    Phrase(reasons.VOLUME_ELSEWHERE, causes.VOLUME_ELSEWHERE, releases.VOLUME_AFFINITY_REWORDED),
    Phrase(reasons.NO_VOLUME, causes.NO_VOLUME),
    Phrase(reasons.NO_STORAGE, causes.NO_STORAGE),
    Phrase(reasons.VOLUME_ZONE, causes.VOLUME_ZONE),
    Phrase(reasons.SPREAD, causes.SPREAD),
    Phrase(reasons.SPREAD_LABEL, causes.SPREAD_LABEL),
    Phrase(reasons.POD_AFFINITY, causes.POD_AFFINITY),
    Phrase(reasons.POD_ANTI_AFFINITY, causes.ANTI_AFFINITY),
    Phrase(reasons.EXISTING_ANTI_AFFINITY, causes.EXISTING_ANTI_AFFINITY),
    Phrase(reasons.ANY_POD_AFFINITY_OLDER, causes.ANY_POD_AFFINITY, releases.AFFINITY_REWORDED.earlier),
    Phrase(
        reasons.ANY_POD_AFFINITY_OLD,
        causes.ANY_POD_AFFINITY,
        releases.AFFINITY_REWORDED & releases.POD_AFFINITY_COUNTED_ONCE.earlier,
    ),
    Phrase("No preemption victims found for incoming pod", causes.NO_VICTIMS),
    Phrase("No victims found on node {node} for preemptor pod {pod}", causes.NO_VICTIMS),
    Phrase("Preemption is not helpful for scheduling", causes.NOT_HELPFUL),
    Phrase("not eligible due to preemptionPolicy=Never", causes.NEVER_PREEMPTS),
    Phrase("not eligible due to a terminating pod on the nominated node", causes.VICTIMS_LEAVING),
    Phrase(
        "found a potential placement for pod on node {node}, preempting {total} victims",
        causes.VICTIMS_CHOSEN,
        releases.PREEMPTION_SUCCESS_REPORTED,
    ),
)

# Some begin with another, so the one with more fixed words is tried first.
PHRASES = sorted(_PHRASES, key=lambda phrase: -len(phrase.template.replace("{resource}", "")))
