"""Rollouts that can start, and that a spread of each revision by itself stops midway."""

import pytest

from tests.advice.risks.helpers import advice_by_risk, rolling, running
from tests.support.objects import deployment, node, spread, state


@pytest.mark.parametrize(("cpu", "expected"), [("1", ["ROLLOUT_DEADLOCK"]), ("2", [])])
def test_the_second_new_pod_needs_the_zone_that_an_old_pod_may_fill(cpu, expected):
    constraints = [spread({"app": "web"}, matchLabelKeys=["pod-template-hash"])]
    web = rolling(deployment("web", replicas=2, cpu="1", topologySpreadConstraints=constraints))

    found = advice_by_risk(state(node("a", zone="a"), node("b", zone="b", cpu=cpu), *running(web, "a", "b")))

    assert [kind.name for _, kind in found] == expected
