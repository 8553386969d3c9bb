"""The catalogue of taints, with the operator's own entries from the config file."""

from whypod.advice.taint_catalogue import TRANSIENT_CATEGORIES, KnownTaint, TaintCatalogue, TaintCategory, Tolerance
from whypod.settings import Settings
from whypod.settings.clusters import TaintSettings


def taint_catalogue(settings: Settings) -> TaintCatalogue:
    return TaintCatalogue(map(_known_taint, settings.taints))


def _known_taint(entry: TaintSettings) -> KnownTaint:
    category = TaintCategory(entry.category)
    tolerance = Tolerance.NEVER if category in TRANSIENT_CATEGORIES else Tolerance(entry.tolerance)
    return KnownTaint(entry.key, category, entry.meaning, tolerance, entry.value, entry.set_by, entry.remedy)
