"""Finds names that a person could mistake for one another, to suggest what a misspelt one was meant to be."""

import re
from collections.abc import Iterable
from functools import lru_cache

import numpy as np
from rapidfuzz import process
from rapidfuzz.distance import DamerauLevenshtein

from whypod.core.deadlines import check_deadline, in_steps

_MOST_TYPOS = 2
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
# Such as zone-a and zone-b, or worker-1 and worker-2: members of a series, and not typos.
_SERIAL = re.compile(r"\d+|(?<=[-\d])[a-z]$")
_WORD_BREAK = re.compile("[-_.]")


@lru_cache(1024)
def resemblance(written: str, actual: str) -> str | None:
    """How two different names are alike, in a few words. None when they are not."""
    if written == actual or not written or not actual:
        return None
    if written.lower() == actual.lower():
        return "letter case differs"
    if any({written, actual} <= names for names in _RENAMED):
        return "another name for the same thing"
    if _folded(written) == _folded(actual):
        ours, theirs = next((a, b) for a, b in zip(written.lower(), actual.lower(), strict=False) if a != b)
        return f"{_character(ours)} for {_character(theirs)}"
    if _unprefixed(written) == _unprefixed(actual):
        return "a beta label" if "beta." in written + actual else "the prefix differs"
    if _series(written) == _series(actual):
        return None
    length = _length_compared(written, actual)
    # One other letter makes a short word another word, as with cpu and gpu, but two swapped letters seldom do.
    shortest = 3 if sorted(written) == sorted(actual) else 4
    allowed = 0 if length < shortest else 1 if length < 9 else _MOST_TYPOS
    close = DamerauLevenshtein.distance(written, actual, score_cutoff=allowed) <= allowed
    return "probably a typo" if close else None


def lookalike(written: str, names: Iterable[str | None]) -> tuple[str, str] | None:
    """The name that was most likely meant, and how it is alike. To ask about the same names again, use `NameIndex`."""
    alike = [(name, how) for name in in_steps(names) if name and (how := resemblance(written, name))]
    return min(alike, key=lambda each: (DamerauLevenshtein.distance(written, each[0]), each[0]), default=None)


class NameIndex:
    """Names, indexed so that `lookalike` has to compare only the few that can be alike.

    It has a look-up for each way in which `resemblance` finds two names alike.
    """

    def __init__(self, names: Iterable[str | None]) -> None:
        self._names = list(dict.fromkeys(filter(None, names)))
        self._by_folded: dict[str, list[str]] = {}
        self._by_unprefixed: dict[str, list[str]] = {}
        self._series_codes: dict[str, int] = {}
        series, parities = [], []
        for name in in_steps(self._names):
            self._by_folded.setdefault(_folded(name), []).append(name)
            self._by_unprefixed.setdefault(_unprefixed(name), []).append(name)
            series.append(self._series_codes.setdefault(_series(name), len(self._series_codes)))
            parities.append(_parities(name))
        self._series = np.array(series, np.int32)
        self._parities = np.array(parities, np.uint64)

    def lookalike(self, written: str) -> tuple[str, str] | None:
        """The indexed name that was most likely meant, and how it is alike."""
        check_deadline()
        renamed = (name for names in _RENAMED if written in names for name in names)
        candidates = {
            *self._by_folded.get(_folded(written), ()),
            *self._by_unprefixed.get(_unprefixed(written), ()),
            *(name for name in renamed if name in self._by_folded.get(_folded(name), ())),
            *self._within_typos(written),
        }
        return lookalike(written, candidates) if candidates else None

    def _within_typos(self, written: str) -> list[str]:
        """The names outside its own series that a few typing errors turn it into."""
        # A typing error changes the count of at most two characters.
        possible = np.bitwise_count(self._parities ^ np.uint64(_parities(written))) <= 2 * _MOST_TYPOS
        possible &= self._series != self._series_codes.get(_series(written), -1)
        names = [self._names[row] for row in possible.nonzero()[0].tolist()]
        close = process.extract_iter(written, names, scorer=DamerauLevenshtein.distance, score_cutoff=_MOST_TYPOS)
        return [name for name, _, _ in close]


def _length_compared(written: str, actual: str) -> int:
    """The length of the words that differ, since what is shared must not make payments-eu look like payments-us."""
    if written.rpartition("/")[0] != actual.rpartition("/")[0]:
        return max(len(written), len(actual))
    ours, theirs = (_WORD_BREAK.split(_unprefixed(name)) for name in (written, actual))
    if len(ours) != len(theirs):
        return max(len(_unprefixed(written)), len(_unprefixed(actual)))
    return sum(max(len(one), len(other)) for one, other in zip(ours, theirs, strict=True) if one != other)


def _folded(name: str) -> str:
    return name.lower().translate(_CONFUSABLE)


def _unprefixed(name: str) -> str:
    return name.rpartition("/")[2]


def _series(name: str) -> str:
    """What the names of one series have in common."""
    return _SERIAL.sub("#", name)


def _parities(name: str) -> int:
    """A bit for each character that occurs an odd number of times. Some characters share a bit."""
    bits = 0
    for character in name:
        bits ^= 1 << ord(character) % 61
    return bits


def _character(character: str) -> str:
    kind = "digit " if character.isdigit() else "letter " if character.isalpha() else ""
    return f"{kind}{character}" if kind else f"'{character}'"
