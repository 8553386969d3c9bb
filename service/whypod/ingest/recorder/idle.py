"""Measures what stands idle on the nodes from which one taint alone keeps a waiting pod."""

from collections import defaultdict
from collections.abc import Iterable
from itertools import compress
from typing import NamedTuple

import numpy as np

from whypod.ingest.recorder.kept_out import KeptOut
from whypod.ingest.recorder.meter import Amounts
from whypod.kube.taints import STAMPED_TAINTS
from whypod.placement.devices.gpus import gpus_per_node
from whypod.placement.state.cluster_state import ClusterState
from whypod.placement.state.columns import Fractions, Indexes


class _Part(NamedTuple):
    """The nodes of one pool from which one taint keeps pods."""

    rows: Indexes
    keys: list[tuple[str, str, str]]
    """The pool and the taint, with each namespace of those pods."""
    shares: Fractions
    """For each key and node, the share of the node's room that counts for the key."""
    pod_counts: list[float]


class IdleShares:
    """How the nodes' room is divided among taints and namespaces, while the same pods are kept off the same nodes.

    Nothing counts twice: a node's room is divided evenly among the taints that keep pods from it, and then among those
    pods' namespaces. A pod is divided evenly among its nodes.
    """

    def __init__(
        self, state: ClusterState, waiting: Iterable[tuple[KeptOut, int]], pool_labels: tuple[str, ...]
    ) -> None:
        """`waiting` has each distinct waiting pod with the number of those that are like it."""
        pods_by_taint = _pods_per_node(len(state.nodes), waiting)
        pods = {taint: np.array(list(by_namespace.values())) for taint, by_namespace in pods_by_taint.items()}
        namespace_counts = {taint: np.count_nonzero(each, axis=0) for taint, each in pods.items()}
        taint_counts = sum(np.sign(each) for each in namespace_counts.values())
        self._parts: list[_Part] = []
        for taint, by_namespace in pods_by_taint.items():
            all_rows, divisors = namespace_counts[taint].nonzero()[0], taint_counts * namespace_counts[taint]
            groups, group_of_row = _groups(state, pool_labels, taint, all_rows)
            for number, group in enumerate(groups):
                rows = all_rows[group_of_row == number]
                there = pods[taint][:, rows]
                has_pods = np.count_nonzero(there, axis=1) > 0
                keys = [(*group, namespace) for namespace in compress(by_namespace, has_pods.tolist())]
                there = there[has_pods]
                self._parts.append(_Part(rows, keys, (there > 0) / divisors[rows], there.sum(axis=1).tolist()))

    def measure(self, state: ClusterState) -> Amounts:
        """Return the idle CPU, memory and GPUs and the number of waiting pods, by pool, taint and namespace."""
        if not self._parts:
            return {}
        gpus, used_gpus = gpus_per_node(state)
        free = (state.nodes.allocatable(name) - state.pods.used(name) for name in ("cpu", "memory"))
        room = np.maximum([*free, gpus - used_gpus], 0.0).T
        return {
            key: (*amounts, pod_count)
            for rows, keys, shares, pod_counts in self._parts
            for key, amounts, pod_count in zip(keys, (shares @ room[rows]).tolist(), pod_counts, strict=True)
        }


def _pods_per_node(node_count: int, waiting: Iterable[tuple[KeptOut, int]]) -> dict[str, dict[str, Fractions]]:
    """Each node's share of the waiting pods, by the taint's key and effect, and then by namespace."""
    found: dict[str, dict[str, Fractions]] = defaultdict(lambda: defaultdict(lambda: np.zeros(node_count)))
    for kept_out, pod_count in waiting:
        masks = {
            taint: np.unpackbits(np.frombuffer(bits, np.uint8), count=node_count)
            for taint, bits in kept_out.nodes_by_taint
        }
        pairs = sum(map(np.count_nonzero, masks.values()))
        for taint, mask in masks.items():
            found[taint][kept_out.pod.namespace] += mask * (pod_count / pairs)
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
