"""whypod's first answer to public reports of Pending pods, against what resolved each. See docs/using/fixes.md."""

import re

import pytest

from tests.advice.public_reports import first_round, second_round, third_round
from whypod.advice.fixes.edit import ADD_NODE
from whypod.advice.summary import summarize

REPORTS = {each.source: each for each in (*first_round.REPORTS, *second_round.REPORTS, *third_round.REPORTS)}
OTHER_FIX_FIRST = {
    # These turn on what no object shows: that a port, a selector or a part of a request is not needed.
    "kubernetes/kubernetes/issues/14586",
    "kubernetes/kubernetes/issues/116982",
    "kubernetes/ingress-nginx/issues/9900",
    "lsst-sqre/phalanx/pull/6535",
    "devantler-tech/platform/pull/1702",
    # Or that a taint is stale.
    "www.airesumefit.com/blog/kubernetes-scheduler-explained",
    # Here another or a larger node would help too, and that comes before weakening the workload.
    "kubernetes/kubernetes/issues/33777",
    "aws-samples/aws-do-eks/pull/48",
    "ceph/ceph-csi/pull/1492",
    "Panfactum/stack/issues/41",
    "kubevirt/cluster-network-addons-operator/pull/1604",
    "EMCECS/charts/pull/807",
    "aptos-labs/aptos-core/pull/3722",
    "2i2c-org/infrastructure/pull/2281",
}


@pytest.mark.parametrize("source", REPORTS)
def test_the_cause_and_the_first_fix_are_those_of_the_thread(source):
    report = REPORTS[source]
    cause, fix = report.answer()

    assert re.search(report.cause, cause, re.DOTALL), report.resolution
    assert bool(re.search(report.fix, fix)) != (source in OTHER_FIX_FIRST), f"{report.resolution}\n{fix}"


def test_no_fix_that_weakens_a_workload_comes_before_one_that_adds_a_node():
    compared = 0
    for report in REPORTS.values():
        fixes = [fix.attempt.edits for fix in report.explanation().fixes]
        weakening = [n for n, edits in enumerate(fixes) if any(edit.weakens for edit in edits)]
        adding = [n for n, edits in enumerate(fixes) if n not in weakening and ADD_NODE in {e.topic for e in edits}]
        if weakening and adding:
            compared += 1
            assert max(adding) < min(weakening), report.source
    assert compared >= 20


@pytest.mark.parametrize("source", sorted(OTHER_FIX_FIRST - {"kubernetes/kubernetes/issues/14586"}))
def test_where_another_fix_is_first_the_summary_has_the_threads_as_an_alternative(source):
    report = REPORTS[source]
    summary = summarize(report.explanation())

    assert re.search(report.fix, summary.splitlines()[-1]), summary
