"""Phrases that name nodes, pods and workloads."""

import re
from collections.abc import Sequence

import numpy as np

from whypod.advice.pod_under_review import PodUnderReview
from whypod.advice.text.phrases import counted, listed
from whypod.core.caches import cached
from whypod.kube.pods import Pod
from whypod.kube.visibility import pods_elsewhere
from whypod.kube.workloads import WorkloadKey
from whypod.placement.state.columns import Mask, first_rows
from whypod.placement.state.node_table import NodeTable
from whypod.placement.visible_pods import AnyPod

_MOST_BY_NAME = 3
_LONGEST_HOST, _KEPT_AT_EACH_END = 40, 14
_SHORTEST_LONG_NAME = 25
_QUOTATION_OR_LONG_NAME = re.compile(
    r'"[^"]*"|(?<![\w.=/-])(?<!nodeName: )(?<! in \()([a-z0-9][a-z0-9.-]{23,}[a-z0-9])'
)


def name_nodes(review: PodUnderReview, mask: Mask) -> str:
    """Name nodes individually when there are three or fewer, and otherwise by their count and pools."""
    nodes, count = review.state.nodes, int(np.count_nonzero(mask))
    if count <= _MOST_BY_NAME:
        return listed(nodes.names(mask))
    pools = nodes.pools(review.context.pool_labels).counts(mask)
    named = [pool for pool in pools if pool]
    if not named:
        return f"{counted(count, 'node')} ({', '.join(nodes[row].name for row in first_rows(mask, 2))}, …)"
    others = ", and some in none" if None in pools else ""
    return f"{counted(count, 'node')} ({'pool' if len(named) == 1 else 'pools'} {listed(named)}{others})"


def shorten_node_names(text: str, nodes: NodeTable) -> str:
    """Shorten the long node names in a sentence. Quotations and the values of labels and fields stay whole."""
    if max(map(len, text.split()), default=0) < _SHORTEST_LONG_NAME:
        return text
    return _QUOTATION_OR_LONG_NAME.sub(lambda match: _short_name(nodes, match[1]) if match[1] else match[0], text)


@cached()
def _short_name(nodes: NodeTable, name: str) -> str:
    """A node's name without its domain, or else without its middle, as long as that still tells it from all others."""
    if name not in nodes.row_of:
        return name
    host = name.partition(".")[0]
    row = nodes.row_of[name]
    neighbours = (nodes[each].name for each in (row - 1, row + 1) if 0 <= each < len(nodes))
    if host != name and (host in nodes.row_of or any(other.startswith(f"{host}.") for other in neighbours)):
        return name
    if len(host) <= _LONGEST_HOST:
        return host
    start, end = host[:_KEPT_AT_EACH_END], host[-_KEPT_AT_EACH_END:]
    alike = (other for other in nodes.row_of if other.startswith(start) and other.partition(".")[0].endswith(end))
    return host if any(other != name for other in alike) else f"{start}…{end}"


def name_pods(pods: Sequence[AnyPod]) -> str:
    names = [pod.full_name for pod in pods if isinstance(pod, Pod)]
    if others := len(pods) - len(names):
        return f"{listed(names)}, and {pods_elsewhere(others)}" if names else pods_elsewhere(others)
    return listed(names)


def name_workload(key: WorkloadKey) -> str:
    return f"{key.kind} {key.namespace}/{key.name}"
