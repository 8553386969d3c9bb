from dataclasses import replace

from tests.advice.helpers import CONTEXT, explain
from tests.support.objects import deployment, node, pod, state
from whypod.advice.context import ClusterPast

SHUNNED = node("a", taints=["spot:PreferNoSchedule"])


def test_summary_names_the_decisive_plugin_and_its_doubts():
    summary = explain(pod("p"), SHUNNED, node("b")).choice.summary

    assert all(part in summary for part in ("b scores highest", "through TaintToleration", "ties", "sample"))


def test_tied_nodes_share_a_rank():
    choice = explain(pod("p"), SHUNNED, node("b"), node("c")).choice

    assert [choice.rank_of(row) for row in range(3)] == [3, 1, 1]
    assert "and 1 other score highest" in choice.summary


def test_placed_pod_is_scored_before_its_binding_if_that_was_seen():
    class Remembering(ClusterPast):
        def bound_at(self, _):
            return 1000

        def state_before(self, _):
            return state(node("a"), node("b", taints=["spot:PreferNoSchedule"]), pod("p"))

    objects = pod("p", on="a"), SHUNNED, node("b")
    seen, unseen = explain(*objects, context=replace(CONTEXT, history=Remembering())).choice, explain(*objects).choice

    assert (seen.before_binding, seen.rank_of(seen.actual_row)) == (True, 1)
    assert (unseen.before_binding, unseen.rank_of(unseen.actual_row)) == (False, 2)
    assert "not observed" in unseen.summary


def test_there_is_no_choice_without_a_fitting_node_or_a_scheduler():
    assert explain(pod("p", cpu="100"), node("a")).choice is None
    assert explain(deployment("api", nodeName="a"), node("a"), node("b")).choice is None
