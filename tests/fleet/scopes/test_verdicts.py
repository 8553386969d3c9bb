"""A scope changes what is told, and never what is found. The unscoped engine is compared with the scheduler."""

import pytest

from tests.scheduler import generator
from tests.support.objects import facts
from whypod.fleet.veil import Hidden, Veil
from whypod.kube.sight import Sight
from whypod.placement.evaluation import evaluate
from whypod.placement.state import State
from whypod.store import Store


def verdicts(state, pod, rename):
    found = {rename(node.name): set() for node in state.nodes.nodes}
    for block in evaluate(state, pod).blocks:
        for name in state.nodes.names(block.mask):
            found[rename(name)].add(block.rule)
    return found


@pytest.mark.parametrize("seed", range(3))
def test_the_same_rules_object_on_the_same_nodes(tmp_path, seed):
    real = facts(*generator.cluster(seed))
    with Store.open(f"sqlite:///{tmp_path / 'whypod.db'}") as store:
        drawn = Veil(store, Hidden(True, True)).drawn
        plain, veiled = State.of(real), State.of(drawn(real)).seen_with(Sight(frozenset(["default"]), True))
    waiting = [pod for pod in plain.pods if not pod.node_name]

    assert len(waiting) > 50
    assert not plain.nodes.row_of.keys() & veiled.nodes.row_of.keys()
    for pod in waiting:
        assert verdicts(veiled, veiled.pods.find(pod.namespace, pod.name), str) == verdicts(plain, pod, drawn.node)
