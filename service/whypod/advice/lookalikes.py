"""Names that a person could mistake for one another."""

import re
from collections.abc import Iterable
from functools import lru_cache

from rapidfuzz.distance import DamerauLevenshtein

_CONFUSABLE = str.maketrans("1i05_.", "llos--")
_RENAMED = (
    {"node-role.kubernetes.io/master", "node-role.kubernetes.io/control-plane", "node-role.kubernetes.io/controlplane"},
    {"master", "control-plane"},
    {"beta.kubernetes.io/instance-type", "node.kubernetes.io/instance-type"},
    {"karpenter.sh/provisioner-name", "karpenter.sh/nodepool"},
    {"x86_64", "x86-64", "amd64"},
    {"aarch64", "arm64"},
    {"true", "yes"},
)
# Such as zone-a and zone-b, or worker-1 and worker-2: neighbours in a series, and not slips.
_SERIAL = re.compile(r"\d+|(?<=[-\d])[a-z]$")


@lru_cache(maxsize=4096)
def resemblance(written: str, actual: str) -> str | None:
    """How two different names are alike, in a few words. None when they are not."""
    if written == actual or not written or not actual:
        return None
    if written.lower() == actual.lower():
        return "letter case differs"
    if any({written, actual} <= names for names in _RENAMED):
        return "another name for the same thing"
    if written.lower().translate(_CONFUSABLE) == actual.lower().translate(_CONFUSABLE):
        ours, theirs = next((a, b) for a, b in zip(written.lower(), actual.lower(), strict=False) if a != b)
        return f"{_character(ours)} for {_character(theirs)}"
    if written.rpartition("/")[2] == actual.rpartition("/")[2]:
        return "a beta label" if "beta." in written + actual else "the prefix differs"
    if _SERIAL.sub("#", written) == _SERIAL.sub("#", actual):
        return None
    # A long shared prefix must not make two different short names look close.
    same_prefix = written.rpartition("/")[0] == actual.rpartition("/")[0]
    length = max(len(name.rpartition("/")[2] if same_prefix else name) for name in (written, actual))
    allowed = 0 if length < 4 else 1 if length < 9 else 2
    close = DamerauLevenshtein.distance(written, actual, score_cutoff=allowed) <= allowed
    return "probably a typo" if close else None


def lookalike(written: str, names: Iterable[str | None]) -> tuple[str, str] | None:
    """The name that was most likely meant, and how it is alike."""
    alike = [(name, how) for name in names if name and (how := resemblance(written, name))]
    return min(alike, key=lambda each: (DamerauLevenshtein.distance(written, each[0]), each[0]), default=None)


def _character(character: str) -> str:
    kind = "digit " if character.isdigit() else "letter " if character.isalpha() else ""
    return f"{kind}{character}" if kind else f"'{character}'"
