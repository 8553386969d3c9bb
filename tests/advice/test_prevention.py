from pathlib import Path

import pytest

from whypod.advice.prevention import Remedy, remedy_for
from whypod.advice.taint_catalogue import KnownTaint, TaintCatalogue, TaintCategory, Tolerance
from whypod.history.stages import StageCause
from whypod.history.waits import CauseCode

CATALOGUE = TaintCatalogue([KnownTaint("example.com/patching", TaintCategory.DRAIN, "", Tolerance.NEVER)])


def test_every_cause_has_a_remedy_and_every_remedy_is_in_the_manual():
    assert {cause for cause in (*CauseCode, *StageCause) if remedy_for(CATALOGUE, "", cause, "") == "UNKNOWN"} == {
        "UNKNOWN"
    }
    manual = (Path(__file__).parents[2] / "docs/using/reports.md").read_text()
    assert [remedy for remedy in Remedy if f"| `{remedy}` | {remedy.advice} |" not in manual] == []


@pytest.mark.parametrize(
    ("taint", "remedy"),
    [
        ("dedicated=payments:NoSchedule", "TOLERATE_TAINT"),
        ("nvidia.com/gpu=present:NoSchedule", "TOLERATE_TAINT"),
        ("node.kubernetes.io/disk-pressure:NoSchedule", "REPAIR_NODES"),
        ("node.cilium.io/agent-not-ready=true:NoExecute", "START_NODES_SOONER"),
        ("karpenter.sh/disrupted:NoSchedule", "REPLACE_BEFORE_DRAINING"),
        ("example.com/patching=kernel:NoSchedule", "REPLACE_BEFORE_DRAINING"),
        ("node-role.kubernetes.io/control-plane:NoSchedule", "ADD_CAPACITY"),
    ],
)
def test_only_a_taint_that_may_be_tolerated_has_that_remedy(taint, remedy):
    assert remedy_for(CATALOGUE, "", "TAINT", taint) == remedy


def test_a_stage_whose_pods_have_waits_leaves_the_remedy_to_them():
    assert remedy_for(CATALOGUE, "SCHEDULING", "TAINT", "") == ""
    assert remedy_for(CATALOGUE, "REFUSED", "QUOTA", "") == "RAISE_QUOTA"
