"""Sums over any window, from the detail and from the daily roll-ups that outlive it."""

from whypod.store.reports.extents import Extent
from whypod.store.reports.measures import FLAPS_PER_DAY
from whypod.store.reports.periods import DAY, Periods
from whypod.store.reports.questions import GROUPINGS, Dimension, Figures, Group, Question, Report

__all__ = [
    "DAY",
    "FLAPS_PER_DAY",
    "GROUPINGS",
    "Dimension",
    "Extent",
    "Figures",
    "Group",
    "Periods",
    "Question",
    "Report",
]
