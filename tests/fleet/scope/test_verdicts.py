"""A scope changes what is told, and never what is found. The unscoped engine is compared with the scheduler."""

from functools import partial

import pytest

from tests.scheduler import generator
from tests.support.databases import new_store
from tests.support.objects import facts
from whypod.fleet.scope.redactor import Redactor
from whypod.fleet.scope.scope import RedactionPolicy
from whypod.kube.text_types import Holds
from whypod.kube.visibility import VisibleNamespaces
from whypod.placement.evaluation import evaluate
from whypod.placement.state.cluster_state import ClusterState


def verdicts(state, pod, rename):
    found = {rename(node.name): set() for node in state.nodes.nodes}
    for rejection in evaluate(state, pod).rejections:
        for name in state.nodes.names(rejection.mask):
            found[rename(name)].add(rejection.rule)
    return found


@pytest.mark.parametrize("seed", range(3))
def test_the_same_rules_object_on_the_same_nodes(tmp_path, seed):
    real = facts(*generator.cluster(seed))
    with new_store(tmp_path) as store:
        redactor = Redactor(store, RedactionPolicy(hides_node_names=True, hides_taint_values=True))
        plain, redacted = (
            ClusterState.of(real),
            ClusterState.of(redactor.redact(real)).restricted_to(VisibleNamespaces(frozenset(["default"]), True)),
        )
    waiting = [pod for pod in plain.pods if not pod.node_name]

    assert len(waiting) > 50
    assert not plain.nodes.row_of.keys() & redacted.nodes.row_of.keys()
    alias = partial(redactor.redact_input, holds=Holds.NODE_NAME)
    for pod in waiting:
        assert verdicts(redacted, redacted.pods.find(pod.namespace, pod.name), str) == verdicts(plain, pod, alias)
