"""Measures the placement engine alone: evaluating all rules on all nodes and grouping them, in this process."""

import statistics
import time
from collections import defaultdict

from benchmarks.cluster import NAME
from benchmarks.cluster.pending import FAMILIES
from benchmarks.databases import url_of
from benchmarks.parts import headroom
from benchmarks.questions import WaitingPod, waiting_pods
from benchmarks.run import Run, WrongAnswerError
from whypod.placement.evaluation import evaluate
from whypod.placement.state.cluster_state import ClusterState
from whypod.store.store import Store


def measure(run: Run) -> None:
    state = _load(run)
    warm_ups, first, second = waiting_pods(run.cluster)
    run.note("engine.warm_up_ms", sum(_time(state, waiting) for waiting in warm_ups))
    times = defaultdict(list)
    for waiting in first + second:
        times[waiting.family].append(_time(state, waiting))
    for family, each in times.items():
        run.note(f"engine.{family}.median_ms", statistics.median(each))
    headroom.measure(run, lambda: _load(run))


def _load(run: Run) -> ClusterState:
    with Store.open(url_of(run.database())) as store:
        return ClusterState.of(store.load(NAME).entries)


def _time(state: ClusterState, waiting: WaitingPod) -> float:
    pod = state.pods.find(waiting.namespace, waiting.name)
    if pod is None:
        raise WrongAnswerError(f"The database lacks {waiting}. Was it written with this seed and generator?")
    start = time.perf_counter()
    groups = evaluate(state, pod).groups
    seconds = time.perf_counter() - start
    rules = [{rejection.rule for rejection in group.rejections} for group in groups]
    if sum(group.count for group in groups) != len(state.nodes) or {FAMILIES[waiting.family]} not in rules:
        raise WrongAnswerError(f"{waiting} is not held by its family's rule")
    return seconds * 1000
