"""Cuts a result down to what an assistant's context can hold, and says what is left out."""

from typing import TypeVar

from msgspec.structs import replace

from whypod.advice.text.phrases import counted, listed
from whypod.questions.base import FirstItems, PageInfo, Result
from whypod.questions.check import ManifestCheck

R = TypeVar("R", bound=Result)

MOST_ITEMS = 20
_MOST_EXPLANATIONS = 3
_WORST_FIRST = ["FAILED", "UNKNOWN", "PASSED"]


def shortened(result: R) -> tuple[R, str | None]:
    """Returns the result without its long lists, and a note on how to get the rest, if there is more."""
    notes = []
    for name in result.__struct_fields__:
        match value := getattr(result, name):
            case PageInfo(has_next_page=True):
                notes.append(f'For the next page, repeat the call with "after": "{value.end_cursor}".')
            case FirstItems() if len(value.items) > MOST_ITEMS:  # Its `totalCount` says how many there are.
                result = replace(result, **{name: replace(value, items=value.items[:MOST_ITEMS])})
    if isinstance(result, ManifestCheck):
        changes, notes = _of_check(result)
        result = replace(result, **changes)
    return result, " ".join(notes) or None


def _of_check(check: ManifestCheck) -> tuple[dict[str, object], list[str]]:
    """The fields to replace in a check, which has an explanation for each workload in each cluster, and the notes."""
    changes: dict[str, object] = {}
    notes = []
    if len(check.findings) > MOST_ITEMS:
        changes["findings"] = sorted(check.findings, key=lambda each: each.severity != "ERROR")[:MOST_ITEMS]
        notes.append(f"{MOST_ITEMS} of {len(check.findings):,} findings are shown, errors first.")
    if len(check.placements) > _MOST_EXPLANATIONS:
        ordered = sorted(check.placements, key=lambda each: _WORST_FIRST.index(each.outcome))
        explained, others = ordered[:_MOST_EXPLANATIONS], ordered[_MOST_EXPLANATIONS:]
        changes["placements"] = [*explained, *(replace(each, explanation=None) for each in others)][:MOST_ITEMS]
        notes.append(f"Of {counted(len(ordered), 'placement')}, only the worst {len(explained)} are explained.")
        for outcome, words in (("FAILED", "fail"), ("UNKNOWN", "cannot be judged")):
            names = [
                f"{each.kind} {each.namespace}/{each.name} in {each.cluster_name}"
                for each in others
                if each.outcome == outcome
            ]
            if names:
                notes.append(f"Others that {words}: {listed(names, MOST_ITEMS)}.")
    return changes, [*notes, "For the rest, check fewer objects or name one cluster."] if notes else []
