"""Applies what-if changes to a cluster, giving its state before any pod has moved."""

from collections.abc import Container, Sequence
from itertools import count, islice

from msgspec.structs import replace
from rapidfuzz import fuzz, process

from whypod.advice.autoscaling.candidate_nodes import candidate_nodes
from whypod.advice.autoscaling.pools import pools_of
from whypod.advice.context import AdviceContext
from whypod.advice.findings.finding import Finding, Severity
from whypod.advice.text.phrases import listed, sentence
from whypod.advice.what_if.changes import NewNodes, NodeChange, NodeEdit
from whypod.advice.what_if.scaling import scaled_workload, surplus_pods
from whypod.core.deadlines import check_deadline, in_steps
from whypod.core.errors import InvalidInputError, NotFoundError
from whypod.kube.devices import ResourceSlice
from whypod.kube.nodes import HOSTNAME_LABEL, Node
from whypod.kube.podspec import PodSpec
from whypod.kube.selectors import equalities, parse_selector
from whypod.kube.storage import CSINode
from whypod.kube.taints import CORDON, Taint
from whypod.kube.workloads import WorkloadKey
from whypod.placement.devices.demands import slices_like
from whypod.placement.rollout import without_pods_and_claims
from whypod.placement.state.cluster_state import ClusterState
from whypod.placement.state.columns import rows

MOST_CHANGES, MOST_NEW_NODES = 100, 1000
# Each may be put on every node, so memory grows with their number times the nodes.
MOST_TAINTS_AND_LABELS = 200
_MOST_POOLS_NAMED = 10


class Scenario:
    """A cluster before and after some changes, which apply in order with no time passing between them."""

    def __init__(self, before: ClusterState, context: AdviceContext, changes: Sequence[NodeChange]) -> None:
        if len(changes) > MOST_CHANGES:
            raise InvalidInputError(f"At most {MOST_CHANGES} changes can be tried at once, not {len(changes)}.")
        if (edits := sum(len(change.taints) + len(change.labels) for change in changes)) > MOST_TAINTS_AND_LABELS:
            raise InvalidInputError(
                f"At most {MOST_TAINTS_AND_LABELS} taints and labels can be tried at once, not {edits:,}."
            )
        self.before = before
        self.context = context
        self.edited: set[str] = set()
        self.added: set[str] = set()
        self.drained: set[str] = set()
        self.removed: set[str] = set()
        self.scaled: dict[WorkloadKey, int] = {}
        self.findings: list[Finding] = []
        # The taints that were put on each node, even if it had them at the start: that restarts the timers.
        self.fresh_taints: dict[str, set[Taint]] = {}
        self._nodes = before.nodes
        self._of_new_nodes: list[CSINode | ResourceSlice] = []
        for index, change in enumerate(changes):
            try:
                self._apply(change, f"changes[{index}]")
            except (InvalidInputError, NotFoundError) as error:
                raise type(error)(f"changes[{index}]: {error}" if len(changes) > 1 else sentence(str(error))) from None
        catalog = before.catalog.changed(self._of_new_nodes)
        after = ClusterState(self._nodes, before.pods.for_nodes(self._nodes.row_of), catalog)
        surplus = [pod for key, replicas in self.scaled.items() for pod in surplus_pods(before, key, replicas)]
        self.scaled_away = {pod.uid for pod in surplus}
        self.after = without_pods_and_claims(after, surplus)

    def _apply(self, change: NodeChange, path: str) -> None:
        check_deadline()
        if change.scale:
            if change != NodeChange(scale=change.scale):
                raise InvalidInputError("scale cannot go with a change to nodes. Give two changes.")
            self.scaled[scaled_workload(self.before, change.scale)] = change.scale.replicas
            return
        edit = NodeEdit(change)
        old = self._new_nodes(change, change.add) if change.add else self._chosen(change)
        new = [edit(node) for node in in_steps(old)]
        differing = [(was, node) for was, node in zip(old, new, strict=True) if was != node]
        for was, node in in_steps(differing):
            self.edited.add(node.name)
            self.fresh_taints.setdefault(node.name, set()).update(edit.taints_added_to(was))
        if change.drain:
            self.drained.update(node.name for node in old)
        if change.remove:
            self.removed.update(node.name for node in old)
            self._nodes = self._nodes.changed([], [node.key for node in old])
        else:
            self._nodes = self._nodes.changed(new)
        if not (differing or change.add or change.drain or change.remove):
            message = f"{path} leaves {listed(node.name for node in old)} unchanged. Check the spelling of its keys."
            self.findings.append(Finding("CHANGE_HAS_NO_EFFECT", Severity.WARNING, message, path))

    def _chosen(self, change: NodeChange) -> list[Node]:
        if change.pool is not None:
            if change.node_names or change.selector is not None:
                raise InvalidInputError("a pool cannot go with nodeNames or a selector. Give one of them.")
            return self._of_pool(change.pool)
        if not change.node_names and change.selector is None:
            raise InvalidInputError("it names no nodes. Give nodeNames, a selector, or addNodes.")
        mask = self._nodes.labels.meeting_all(parse_selector(change.selector or "").requirements)
        if change.node_names:
            mask &= self._nodes.named([self._existing(name).name for name in change.node_names])
        if not mask.any():
            among = "none of its nodeNames" if change.node_names else "no node"
            raise InvalidInputError(f"the selector {change.selector!r} matches {among}.")
        return [self._nodes[row] for row in rows(mask)]

    def _of_pool(self, name: str) -> list[Node]:
        pools = self._nodes.pools(self.context.pool_labels)
        mask = self._nodes.labels.meeting_all(equalities({"pool": name})) | pools.among([name])
        if not mask.any():
            known = listed(sorted(filter(None, pools.values)), 10)
            raise NotFoundError(f"no node is in a pool {name!r}. The cluster has {known or 'no pools'}.")
        return [self._nodes[row] for row in rows(mask)]

    def _existing(self, name: str) -> Node:
        if node := self._nodes.find(name):
            return node
        if name in self.removed:
            raise NotFoundError(f"an earlier change removed the node {name!r}.")
        nearest = process.extractOne(name[:253], list(self._nodes.row_of), scorer=fuzz.ratio, score_cutoff=60)
        raise NotFoundError(f"there is no node {name!r}.{f' Did you mean {nearest[0]!r}?' if nearest else ''}")

    def _new_nodes(self, change: NodeChange, wanted: NewNodes) -> list[Node]:
        if change.node_names or change.selector is not None or change.pool is not None:
            raise InvalidInputError("addNodes cannot go with nodeNames or a selector. Give two changes.")
        if wanted.count < 1 or len(self.added) + wanted.count > MOST_NEW_NODES:
            raise InvalidInputError(f"addNodes adds at least 1 node, and all changes at most {MOST_NEW_NODES:,}.")
        if wanted.like and not wanted.pool:
            # A node that was just removed can still be the model for its successors.
            gone = self.before.nodes.find(wanted.like) if wanted.like in self.removed else None
            model = gone or self._existing(wanted.like)
        elif wanted.pool and not wanted.like:
            model = _pool_model(self.before, self.context, wanted.pool)
        else:
            raise InvalidInputError("addNodes needs either `like` or `pool`.")
        nodes = _copies(model, wanted, self.context, {*self._nodes.row_of, *self.removed})
        self.added.update(node.name for node in nodes)
        if limits := self.before.catalog.get(CSINode, model.name):
            self._of_new_nodes += (replace(limits, uid=node.uid, name=node.name) for node in nodes)
        self._of_new_nodes += slices_like(self.before, model.name, [node.name for node in nodes])
        return nodes


def _pool_model(state: ClusterState, context: AdviceContext, name: str) -> Node:
    """A model for new nodes of a pool, from its template or, if none is known, from one of its nodes."""
    pools = {pool.name: pool for pool in pools_of(state, context)}
    if name in pools:
        model = candidate_nodes(state, pools[name], PodSpec())[0].node
        if "cpu" not in model.allocatable:
            raise InvalidInputError(
                f"the size of a node of {pools[name]} is not known, since it has none. "
                "Configure a template for the pool, or add nodes like an existing one."
            )
        return model
    members = state.nodes.pools(context.pool_labels)
    if name not in members.code_of:
        known = listed(sorted({*pools, *filter(None, members.values)}), _MOST_POOLS_NAMED)
        raise NotFoundError(f"there is no pool {name!r}. The cluster has {known or 'no pools'}.")
    return state.nodes[members.first_rows[members.code_of[name]]]


def _copies(model: Node, wanted: NewNodes, context: AdviceContext, taken: Container[str]) -> list[Node]:
    """New nodes like the model, but ready, uncordoned and without its transient taints."""
    taints = tuple(each for each in model.taints if each != CORDON and not context.taints.must_not_be_tolerated(each))
    names = (name for number in count(1) if (name := f"{wanted.like or wanted.pool}-new-{number}") not in taken)
    fresh = replace(model, taints=taints, unschedulable=False, ready=True, images=b"", created_at=context.moment)
    return [
        replace(fresh, uid=f"new {name}", name=name, labels=model.labels | {HOSTNAME_LABEL: name})
        for name in islice(names, wanted.count)
    ]
