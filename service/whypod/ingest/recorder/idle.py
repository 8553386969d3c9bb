"""Measures what stands idle on the nodes from which one taint alone keeps a waiting pod."""

from collections import defaultdict
from collections.abc import Mapping

import numpy as np

from whypod.advice.wait_causes import KeptOut
from whypod.ingest.recorder.meter import Amounts
from whypod.kube.taints import STAMPED_TAINTS
from whypod.placement.devices.gpus import gpus_per_node
from whypod.placement.state.cluster_state import ClusterState
from whypod.placement.state.columns import Fractions, Indexes


def measure_idle(
    state: ClusterState, waiting: Mapping[tuple[str, KeptOut], int], pool_labels: tuple[str, ...]
) -> Amounts:
    """Return the idle CPU, memory and GPUs and the number of waiting pods, by pool, taint and namespace.

    `waiting` counts the pods by their namespace and by what keeps them out, which must have been found in this state.
    Nothing counts twice: a node's room is divided evenly among the taints that keep pods from it, and then among those
    pods' namespaces. A pod is divided evenly among its nodes.
    """
    if not waiting:
        return {}
    pods_by_taint = _pods_per_node(len(state.nodes), waiting)
    namespace_counts = {taint: np.count_nonzero(list(pods.values()), axis=0) for taint, pods in pods_by_taint.items()}
    taint_counts = np.count_nonzero(list(namespace_counts.values()), axis=0)
    gpus, used_gpus = gpus_per_node(state)
    room = [*(state.nodes.allocatable(name) - state.pods.used(name) for name in ("cpu", "memory")), gpus - used_gpus]

    found: dict[tuple[str, ...], tuple[float, ...]] = {}
    for taint, by_namespace in pods_by_taint.items():
        rows = namespace_counts[taint].nonzero()[0]
        groups, group_of_row = _groups(state, pool_labels, taint, rows)
        shares = [np.maximum(each[rows], 0) / (taint_counts[rows] * namespace_counts[taint][rows]) for each in room]
        for namespace, per_node in by_namespace.items():
            pods = per_node[rows]
            sums = (np.bincount(group_of_row, each * (pods > 0)).tolist() for each in (*shares, pods))
            for group, *amounts in zip(groups, *sums, strict=True):
                if amounts[-1]:
                    found[(*group, namespace)] = tuple(amounts)
    return found


def _pods_per_node(node_count: int, waiting: Mapping[tuple[str, KeptOut], int]) -> dict[str, dict[str, Fractions]]:
    """Each node's share of the waiting pods, by the taint's key and effect, and then by namespace."""
    found: dict[str, dict[str, Fractions]] = defaultdict(lambda: defaultdict(lambda: np.zeros(node_count)))
    for (namespace, kept_out), pod_count in waiting.items():
        masks = {taint: np.unpackbits(np.frombuffer(bits, np.uint8), count=node_count) for taint, bits in kept_out}
        share = pod_count / sum(map(np.count_nonzero, masks.values()))
        for taint, mask in masks.items():
            found[taint][namespace] += mask * share
    return found


def _groups(
    state: ClusterState, pool_labels: tuple[str, ...], key_and_effect: str, rows: Indexes
) -> tuple[list[tuple[str, str]], Indexes]:
    """Group some nodes by pool and by the whole text of one of their taints. Returns the groups, and each node's."""
    pools, taint_lists = state.nodes.pools(pool_labels), state.nodes.taint_lists
    codes = pools.codes[rows] * len(taint_lists.values) + taint_lists.codes[rows]
    _, firsts, alike = np.unique(codes, return_index=True, return_inverse=True)
    groups: dict[tuple[str, str], int] = {}
    numbers = []
    for row in rows[firsts].tolist():
        taint = next(each for each in taint_lists[row] if f"{each.key}:{each.effect}" == key_and_effect)
        text = key_and_effect if taint.key in STAMPED_TAINTS else str(taint)
        numbers.append(groups.setdefault((pools[row] or "", text), len(groups)))
    return list(groups), np.array(numbers, np.intp)[alike]
