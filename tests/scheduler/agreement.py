"""The long comparison with the real scheduler: `make agreement`."""

import argparse
import sys
import tempfile
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

from tests.scheduler import generator
from tests.scheduler.comparison import Tally, compare_filters, compare_preemption, compare_scores
from tests.scheduler.loading import load
from tests.support.control_plane import ControlPlane

_RELEASES = ("1.34.3", "1.31.4", "1.29.4")
_PODS_PER_CLUSTER = 480
# After this many clusters for the filters comes one for scores and one for preemption.
_CYCLE = 5
_ROWS = (
    "pods",
    "pod-node pairs",
    "messages",
    "nominated",
    "ephemeral",
    "in-tree volumes",
    "scored pods",
    "pods without room",
    "preemptions",
    "choices of node",
)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("releases", nargs="*", default=_RELEASES)
    parser.add_argument("--clusters", type=int, default=14, help=f"per release, of {_PODS_PER_CLUSTER} waiting pods")
    parser.add_argument("--seed", type=int, default=1000, help="of the first cluster; the others count up from it")
    options = parser.parse_args()
    jobs = [
        (release, options.seed + number * len(options.releases) + index, number % _CYCLE == 0)
        for number in range(options.clusters)
        for index, release in enumerate(options.releases)
    ]
    totals = {release: Tally() for release in options.releases}
    with ProcessPoolExecutor(2) as pool:
        for (release, seed, _), tally in zip(jobs, pool.map(_compare, jobs), strict=True):
            print(f"{release}, seed {seed}: {len(tally.disagreements)} disagreements", *tally.disagreements, sep="\n")
            sys.stdout.flush()
            totals[release].counts.update(tally.counts)
            totals[release].disagreements += tally.disagreements
    table = {"": list(totals)} | {row: [each.counts[row] for each in totals.values()] for row in _ROWS}
    table["disagreements"] = [len(each.disagreements) for each in totals.values()]
    for title, cells in table.items():
        print(f"{title:<20}", *(f"{cell:>8}" for cell in cells))
    return int(any(table["disagreements"]))


def _compare(job):
    release, seed, everything = job
    rounds = [(generator.cluster(seed, _PODS_PER_CLUSTER), compare_filters)]
    if everything:
        rounds[:0] = [
            (generator.scoring_cluster(seed, 100), compare_scores),
            (generator.preemption_cluster(seed, 200), compare_preemption),
        ]
    tally = Tally()
    with tempfile.TemporaryDirectory() as folder, ControlPlane(Path(folder), version=release) as plane:
        for number, (objects, compare) in enumerate(rounds):
            if number:
                plane.reset()
            load(plane, objects)
            compare(plane, tally)
    return tally


if __name__ == "__main__":
    sys.exit(main())
