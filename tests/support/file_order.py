"""The order in which pytest-xdist's workers take the test files.

Left to itself, it takes the files with the fewest tests last. Those are the longest, and mostly wait for a cluster, so
cores would stand idle.
"""

from collections import defaultdict
from pathlib import Path

import pytest

_CLUSTER_FIXTURES = {"_shared_control_plane", "start_control_plane"}


@pytest.hookimpl(trylast=True)  # After the marks are set, and the tests are selected.
def pytest_collection_modifyitems(items: list[pytest.Function]) -> None:
    """Spread the files that wait evenly among the slow ones that compute, and end with the quick ones."""
    by_file: defaultdict[Path, list[pytest.Function]] = defaultdict(list)
    for item in items:
        by_file[item.path].append(item)
    waiting, computing, quick = [], [], []
    for path, tests in by_file.items():
        if any(_CLUSTER_FIXTURES.intersection(test.fixturenames) for test in tests):
            waiting.append(path)
        elif any(test.get_closest_marker("slow") for test in tests):
            computing.append(path)
        else:
            quick.append(path)
    place = {path: index / len(paths) for paths in (waiting, computing) for index, path in enumerate(paths)}
    # Of the quick files, the shortest come last, so that the workers end together.
    place |= {path: 1 + 1 / len(by_file[path]) for path in quick}
    items[:] = [item for path in sorted(by_file, key=place.__getitem__) for item in by_file[path]]
