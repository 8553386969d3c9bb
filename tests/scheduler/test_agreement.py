"""The engine must agree with the real scheduler. `make agreement` does the same at length, on three releases."""

from tests.scheduler import generator
from tests.scheduler.comparison import Tally, compare_filters, compare_preemption, compare_scores
from tests.scheduler.loading import load
from tests.scheduler.oracle import FILTERS
from tests.scheduler.profile_agreement import compare_under_profiles
from whypod.placement.scores import PLUGINS


def _compared(plane, compare, clusters):
    tally = Tally()
    for number, objects in enumerate(clusters):
        if number:
            plane.reset()
        load(plane, objects)
        compare(plane, tally)
    assert not tally.disagreements, "\n".join(tally.disagreements)
    return tally.counts


def test_filters_and_messages(control_plane):
    counts = _compared(control_plane, compare_filters, [generator.cluster(seed, 170) for seed in (1, 5, 6)])
    assert counts["pods"] >= 500
    assert 0.2 < counts["messages"] / counts["pods"] < 0.8
    assert counts["in-tree volumes"] > 0
    assert min(counts["nominated"], counts["ephemeral"]) >= 5
    for rule in FILTERS:
        advice = f"Let tests/scheduler/generator/ make pods that pass and fail {rule}."
        assert 0.01 < counts[rule, "fails"] / counts["pod-node pairs"] < 0.5, advice
        assert counts[rule, "tells nodes apart"] >= 15, advice


def test_scores(control_plane):
    counts = _compared(control_plane, compare_scores, [generator.scoring_cluster(seed) for seed in (1, 2)])
    # test_storage_scores.py has the first, and no release that can be run has the second.
    for plugin in PLUGINS.keys() - {"VolumeBinding", "DynamicResources"}:
        assert counts[plugin, "scores nodes apart"] >= 15, plugin


def test_profiles(control_plane):
    tally = Tally()
    compare_under_profiles(control_plane, tally, 1, filtered=120, scored=60, preempting=0)
    assert not tally.disagreements, "\n".join(tally.disagreements)
    assert min(tally.counts[each] for each in ("added affinity", "default spread", "scored pods")) > 0


def test_preemption(control_plane):
    counts = _compared(control_plane, compare_preemption, [generator.preemption_cluster(seed, 120) for seed in (2, 9)])
    assert min(counts["choices of node"], counts["broken budgets"]) >= 10
